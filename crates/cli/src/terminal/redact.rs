//! Keeps passwords out of messages.
//!
//! They get there when libpq quotes a connection string that it cannot parse, when an argument is
//! misplaced, and when a failed `CREATE SUBSCRIPTION` or `CREATE USER MAPPING` is shown.

use std::sync::LazyLock;

use regex_lite::Regex;

/// In each, the first group is kept and the rest is the secret.
const PATTERNS: [&str; 4] = [
    r#"(\w://[^\s:/@]*:)[^\s]*(@)"#,
    r#"(?i)(password\s*=\s*)(?:''.*?''|'(?:\\.|[^'])*'|[^\s&'"]+)"#,
    r#"(?i)(password"?\s+E?')(?:''|[^'])*(')"#,
    r#"((?:percent-encoded (?:token|value):|unexpected spaces found in) ")[^\n]*(")"#,
];

static SECRETS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| PATTERNS.into_iter().flat_map(Regex::new).collect());

pub(crate) fn without_passwords(text: &str) -> String {
    SECRETS.iter().fold(text.to_owned(), |text, secret| secret.replace_all(&text, "$1***$2").into())
}

#[test]
fn secrets_go_and_the_rest_stays() {
    for (text, expected) in [
        (r#"in URI: "postgresql://me:p@s/s@[::1/db""#, r#"in URI: "postgresql://me:***@[::1/db""#),
        ("postgres://h/db?password=pw&port=1", "postgres://h/db?password=***&port=1"),
        (r"host=h sslpassword = 'a \' b' port=1", "host=h sslpassword = *** port=1"),
        ("CONNECTION 'password=''a b''' PUBLICATION p", "CONNECTION 'password=***' PUBLICATION p"),
        ("OPTIONS (\n password 'it''s',\n x 'y')", "OPTIONS (\n password '***',\n x 'y')"),
        (r#"invalid percent-encoded token: "a%zz""#, r#"invalid percent-encoded token: "***""#),
        (r#"password authentication failed for "a""#, r#"password authentication failed for "a""#),
        ("http://localhost:9000/bucket", "http://localhost:9000/bucket"),
    ] {
        assert_eq!(without_passwords(text), expected);
    }
}
