//! The syntax of `--filter` files: one rule a line, as in `exclude table_data audit.*`.
//!
//! A file may have a byte-order mark, CRLF line ends, blank lines and `#` comments. A quoted name
//! may run over several lines.

/// Whether a rule adds objects or takes them away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// `include`.
    Include,
    /// `exclude`.
    Exclude,
}

/// The words that may follow the action. Each command allows only some.
const OBJECT_TYPES: [&str; 11] = [
    "database",
    "extension",
    "foreign_data",
    "function",
    "index",
    "schema",
    "table",
    "table_and_children",
    "table_data",
    "table_data_and_children",
    "trigger",
];

/// One line of a filter file.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// The line on which it starts, from 1.
    pub line: usize,
    /// Its first word.
    pub action: Action,
    /// Its second word, in lower case.
    pub object_type: &'static str,
    /// The rest, spaced as the server would print a name or a function's signature.
    pub pattern: Vec<u8>,
}

/// A line that is no rule.
#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// Its number, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

/// Reads all rules of a filter file.
pub fn parse(text: &[u8]) -> Result<Vec<Rule>, SyntaxError> {
    let mut reader = Reader { rest: text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text), line: 1 };
    let mut rules = Vec::new();
    while !reader.rest.is_empty() {
        reader.skip_spaces();
        if !reader.is_at_rule_end() {
            rules.push(reader.rule()?);
        }
        reader.take_while(|byte| byte != b'\n');
        reader.next();
    }
    Ok(rules)
}

struct Reader<'a> {
    rest: &'a [u8],
    line: usize,
}

/// What a pattern ends with so far, which decides whether a space may follow.
#[derive(PartialEq)]
enum Last {
    Name,
    Punctuation,
}

impl<'a> Reader<'a> {
    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, message: message.into() }
    }

    fn next(&mut self) -> Option<u8> {
        let byte = *self.rest.split_off_first()?;
        self.line += usize::from(byte == b'\n');
        Some(byte)
    }

    /// `keep` must refuse line ends, which are not counted here.
    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| keep(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn skip_spaces(&mut self) -> bool {
        !self.take_while(|byte| is_space(byte) && byte != b'\n').is_empty()
    }

    fn is_at_rule_end(&self) -> bool {
        matches!(self.rest.first(), None | Some(b'\n' | b'#'))
    }

    fn word(&mut self) -> &'a [u8] {
        let word = self.take_while(|byte| !is_space(byte));
        self.skip_spaces();
        word
    }

    fn rule(&mut self) -> Result<Rule, SyntaxError> {
        Ok(Rule {
            line: self.line,
            action: self.action()?,
            object_type: self.object_type()?,
            pattern: self.pattern()?,
        })
    }

    fn action(&mut self) -> Result<Action, SyntaxError> {
        match &self.word().to_ascii_lowercase()[..] {
            b"include" => Ok(Action::Include),
            b"exclude" => Ok(Action::Exclude),
            _ => Err(self.error(r#"invalid filter command (expected "include" or "exclude")"#)),
        }
    }

    fn object_type(&mut self) -> Result<&'static str, SyntaxError> {
        let word = String::from_utf8_lossy(self.word());
        if word.is_empty() {
            return Err(self.error("missing filter object type"));
        }
        let known = OBJECT_TYPES.into_iter().find(|name| name.eq_ignore_ascii_case(&word));
        known.ok_or_else(|| self.error(format!("unsupported filter object type: \"{word}\"")))
    }

    fn pattern(&mut self) -> Result<Vec<u8>, SyntaxError> {
        if self.is_at_rule_end() {
            return Err(self.error("missing object name pattern"));
        }
        let (mut pattern, mut last) = (Vec::new(), Last::Punctuation);
        loop {
            let is_spaced = self.skip_spaces();
            let Some(&byte) = self.rest.first().filter(|_| !self.is_at_rule_end()) else {
                return Ok(pattern);
            };
            self.next();
            if matches!(byte, b',' | b'.' | b'(' | b')') {
                pattern.push(byte);
                pattern.extend((byte == b',').then_some(b' '));
                last = Last::Punctuation;
                continue;
            }
            pattern.extend((is_spaced && last == Last::Name).then_some(b' '));
            pattern.push(byte);
            if byte == b'"' {
                self.copy_quoted(&mut pattern)?;
            }
            last = Last::Name;
        }
    }

    /// Copies up to and with the closing quote. A doubled quote reads as two names in a row.
    fn copy_quoted(&mut self, pattern: &mut Vec<u8>) -> Result<(), SyntaxError> {
        let unclosed = self.error("unexpected end of file");
        while let Some(byte) = self.next() {
            match byte {
                b'\r' => {}
                b'\\' => pattern.push(self.escaped()?),
                _ => pattern.push(byte),
            }
            if byte == b'"' {
                return Ok(());
            }
        }
        Err(unclosed)
    }

    fn escaped(&mut self) -> Result<u8, SyntaxError> {
        let unknown = self.error(r"a backslash in quotes must be followed by n or \");
        match self.next() {
            Some(b'n') => Ok(b'\n'),
            Some(b'\\') => Ok(b'\\'),
            _ => Err(unknown),
        }
    }
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'\x0b'
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn patterns_are_spaced_as_the_server_prints_them() {
        for (written, expected) in [
            ("a . b*   # why", "a.b*"),
            ("f ( integer,text ,  double   precision )", "f(integer, text, double precision)"),
            (r#""a  #""b" . "c""#, r#""a  #""b"."c""#),
            ("\"two\r\nlines\"", "\"two\nlines\""),
            (r#""a\nb\\""#, "\"a\nb\\\""),
        ] {
            let rules = parse(format!("\u{feff}\r\n INCLUDE Table {written} \r\n").as_bytes());
            assert_eq!(rules.unwrap()[0].pattern, expected.as_bytes(), "{written}");
        }
    }

    #[test]
    fn a_bad_line_is_reported_by_its_number() {
        for (text, line, message) in [
            ("# a\n\nadd table t", 3, "invalid filter command"),
            ("include table \"a\nb\"\nexclude", 3, "missing filter object type"),
            ("include view v", 1, "unsupported filter object type: \"view\""),
            ("include table # none", 1, "missing object name pattern"),
            ("\ninclude table \"a\n\n", 2, "unexpected end of file"),
            ("include table \"a\\", 1, "a backslash"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err();
            assert!(error.line == line && error.message.contains(message), "{text}: {error:?}");
        }
    }
}
