//! Reads the text that the server prints for a one-dimensional array.

use std::borrow::Cow;

use toc::{Encoding, Sql};

/// The elements of `{a,"b c"}`, without their quotes. Empty text, which stands for NULL, has none.
///
/// The text is the server's own, so it is taken to be well formed. A NULL element reads as `NULL`.
pub(crate) fn elements(
    array: &[u8],
    encoding: Encoding,
) -> impl Iterator<Item = Cow<'_, [u8]>> + Clone {
    let start = array.iter().position(|&byte| byte == b'{').map_or(array.len(), |at| at + 1);
    let mut rest = array[start..].strip_suffix(b"}").unwrap_or_default();
    std::iter::from_fn(move || {
        let (element, length) = match rest {
            [] => return None,
            [b'"', quoted @ ..] => unquote(quoted, encoding),
            _ => {
                let length = rest.iter().position(|&byte| byte == b',').unwrap_or(rest.len());
                (Cow::Borrowed(&rest[..length]), length)
            }
        };
        rest = rest.get(length + 1..).unwrap_or_default();
        Some(element)
    })
}

/// Reads up to the closing quote. Returns the element and its length with both quotes.
fn unquote(quoted: &[u8], encoding: Encoding) -> (Cow<'_, [u8]>, usize) {
    let (mut element, mut length, mut escaped) = (Vec::new(), 1, false);
    for unit in encoding.units(quoted) {
        length += unit.len();
        match (unit, std::mem::take(&mut escaped)) {
            (b"\"", false) => break,
            (b"\\", false) => escaped = true,
            _ => element.extend_from_slice(unit),
        }
    }
    (Cow::Owned(element), length)
}

/// Splits a `name=value` element of an options or settings array.
pub(crate) fn name_and_value(option: &[u8]) -> (&[u8], &[u8]) {
    match option.iter().position(|&byte| byte == b'=') {
        Some(at) => (&option[..at], &option[at + 1..]),
        None => (option, b""),
    }
}

/// Appends a `reloptions` array as `a='1', b=word`, with `prefix` (`toast.`) before each name.
pub(crate) fn reloptions<'s>(sql: &'s mut Sql, array: &[u8], prefix: &'static str) -> &'s mut Sql {
    sql.list(", ", elements(array, sql.dialect().encoding), |sql, option| {
        let (name, value) = name_and_value(&option);
        sql.raw(prefix).ident(name).raw("=");
        let is_bare_word = **sql.dialect().sql().ident(value) == *value;
        if is_bare_word { sql.text(value) } else { sql.literal(value) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_lose_their_quotes() {
        let cases: [(&str, &[&str]); 5] = [
            ("", &[]),
            ("{}", &[]),
            ("{a,b}", &["a", "b"]),
            (r#"{"a,\"}\\","",c}"#, &[r#"a,"}\"#, "", "c"]),
            ("[0:1]={1,2}", &["1", "2"]),
        ];
        for (array, expected) in cases {
            let expected = expected.iter().map(|element| element.as_bytes());
            assert!(elements(array.as_bytes(), Encoding::AsciiSafe).eq(expected), "{array}");
        }
    }

    #[test]
    fn option_values_are_quoted_unless_they_are_words() {
        let mut sql = Sql::default();
        reloptions(&mut sql, b"{fillfactor=70,vacuum_truncate=off,x=true}", "toast.");
        assert_eq!(&*sql, b"toast.fillfactor='70', toast.vacuum_truncate=off, toast.x='true'");
    }
}
