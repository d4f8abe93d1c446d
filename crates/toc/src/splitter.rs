//! Finds where statements end in INSERT data and in the definitions of relations.
//!
//! Such text has quoted strings, quoted names and `--` comments, but no `E''` strings,
//! dollar quotes or block comments.

use crate::Dialect;

/// Scans text that arrives in pieces cut anywhere, even inside a character.
#[derive(Clone, Debug)]
pub struct StatementSplitter {
    dialect: Dialect,
    inside: Inside,
    /// The last byte was the first of a character whose second may look like ASCII.
    mid_character: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Inside {
    Statement,
    /// After a dash, which a second one makes a comment.
    Dash,
    Comment,
    Name,
    String,
    /// After a backslash in a string, where backslashes escape.
    Escape,
}

impl StatementSplitter {
    /// A splitter at the start of a statement.
    pub fn new(dialect: Dialect) -> Self {
        StatementSplitter { dialect, inside: Inside::Statement, mid_character: false }
    }

    /// Scans up to the next statement's end and returns the length scanned, semicolon included.
    /// Returns `None` if it scanned all of `text` and found none.
    pub fn next_end(&mut self, text: &[u8]) -> Option<usize> {
        text.iter().position(|&byte| self.ends_with(byte)).map(|at| at + 1)
    }

    #[inline]
    fn ends_with(&mut self, byte: u8) -> bool {
        if std::mem::take(&mut self.mid_character) && byte >= b'0' {
            return false;
        }
        self.mid_character = self.dialect.encoding.hides_next(byte);
        self.inside = match (self.inside, byte) {
            (Inside::Dash, b'-') => Inside::Comment,
            (Inside::Statement | Inside::Dash, b'\'') => Inside::String,
            (Inside::Statement | Inside::Dash, b'"') => Inside::Name,
            (Inside::Statement, b'-') => Inside::Dash,
            (Inside::String, b'\\') if !self.dialect.standard_strings => Inside::Escape,
            (Inside::Escape, _) => Inside::String,
            (Inside::Dash, _)
            | (Inside::Comment, b'\n')
            | (Inside::Name, b'"')
            | (Inside::String, b'\'') => Inside::Statement,
            (inside, _) => inside,
        };
        byte == b';' && self.inside == Inside::Statement
    }
}

/// Cuts `sql` after each statement; what follows the last one is a final piece.
pub(crate) fn statements(mut sql: &[u8], dialect: Dialect) -> impl Iterator<Item = &[u8]> {
    let mut splitter = StatementSplitter::new(dialect);
    std::iter::from_fn(move || {
        let length = splitter.next_end(sql).unwrap_or(sql.len());
        sql.split_off(..length).filter(|piece| !piece.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Encoding;

    /// `first` is one whole statement, however it is cut.
    fn check(dialect: Dialect, first: &[u8]) {
        for cut in 0..first.len() {
            let mut splitter = StatementSplitter::new(dialect);
            assert_eq!(splitter.next_end(&first[..cut]), None);
            let rest = [&first[cut..], b"\nSELECT ';"].concat();
            assert_eq!(splitter.next_end(&rest), Some(first.len() - cut));
        }
    }

    #[test]
    fn semicolons_in_quotes_and_comments_end_nothing() {
        let standard = Dialect::default();
        check(standard, b"INSERT INTO \"a;\"\"'\" VALUES (-1, 'b;''\n;', '\\');");
        check(standard, b"-- the heap's; size\nSELECT 1-'1;';");
        check(Dialect { standard_strings: false, ..standard }, b"SELECT '\\';', '\\\\';");
    }

    #[test]
    fn half_a_character_is_no_backslash() {
        let encoding = Encoding::ShiftJis;
        check(Dialect { encoding, standard_strings: false, quote_all: false }, b"SELECT '\x95\\';");
    }
}
