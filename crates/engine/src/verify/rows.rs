//! A hash of a table's rows that does not depend on their order: the sum of the rows' hashes.

use std::ops::AddAssign;

use toc::Entry;
use xxhash_rust::xxh3::xxh3_128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RowSum {
    pub(super) count: u64,
    hash: u128,
}

impl RowSum {
    fn add_row(&mut self, row: &[u8]) {
        *self += RowSum { count: 1, hash: xxh3_128(row) };
    }
}

impl AddAssign for RowSum {
    fn add_assign(&mut self, other: RowSum) {
        self.count += other.count;
        self.hash = self.hash.wrapping_add(other.hash);
    }
}

/// How to find the rows in an entry's text.
pub(super) enum RowHash {
    Lines,
    /// Lines whose fields are to be taken in this order. A restored table that inherits can have
    /// its columns in another order than the original.
    Reordered(Vec<usize>),
    /// The tuples of `INSERT` commands, however many each has.
    Tuples,
}

impl RowHash {
    /// `text` is whole rows or whole commands.
    pub(super) fn sum(&self, text: &[u8]) -> RowSum {
        let mut sum = RowSum::default();
        let lines = memchr::memchr_iter(b'\n', text)
            .scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end]));
        match self {
            RowHash::Lines => lines.for_each(|line| sum.add_row(line)),
            RowHash::Reordered(order) => {
                for line in lines {
                    let fields: Vec<&[u8]> = line.split(|&byte| byte == b'\t').collect();
                    let reordered =
                        order.iter().map(|&index| fields.get(index).copied().unwrap_or_default());
                    sum.add_row(&reordered.collect::<Vec<_>>().join(&b'\t'));
                }
            }
            RowHash::Tuples => add_tuples(text, &mut sum),
        }
        sum
    }
}

/// The bytes of SQL that are outside quotes, each with its position.
fn unquoted(sql: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut quote = None;
    sql.iter().copied().enumerate().filter(move |&(_, byte)| {
        let was_outside = quote.is_none();
        quote = match quote {
            None => matches!(byte, b'\'' | b'"').then_some(byte),
            Some(open) => (byte != open).then_some(open),
        };
        was_outside && quote.is_none()
    })
}

/// Values are literals, so there are no parentheses within a tuple but in quotes.
fn add_tuples(commands: &[u8], sum: &mut RowSum) {
    let mut start = None;
    for (at, byte) in unquoted(commands) {
        let follows = |words: &[u8]| commands[..at].ends_with(words);
        match byte {
            b'(' if follows(b" VALUES ") || follows(b"\n\t") => start = Some(at),
            b')' => start.take().into_iter().for_each(|start| sum.add_row(&commands[start..at])),
            b';' if follows(b" DEFAULT VALUES") => sum.add_row(b""),
            _ => {}
        }
    }
}

/// What an entry's `COPY table (columns) FROM stdin;` names.
pub(super) struct CopyTarget<'a> {
    pub(super) table: &'a [u8],
    /// Without quotes.
    pub(super) columns: Vec<Vec<u8>>,
}

impl<'a> CopyTarget<'a> {
    /// Returns `None` if the rows are `INSERT` commands.
    pub(super) fn of(entry: &Entry<'a>) -> Option<Self> {
        let command = entry.copy?.strip_prefix(b"COPY ")?;
        let mut marks = unquoted(command).filter(|(_, byte)| b" (,)".contains(byte));
        let table = &command[..marks.next()?.0];
        let marks: Vec<usize> = marks.filter(|&(_, byte)| byte != b' ').map(|(at, _)| at).collect();
        let name = |pair: &[usize]| {
            let name = command[pair[0] + 1..pair[1]].trim_ascii();
            name.strip_prefix(b"\"")
                .and_then(|name| name.strip_suffix(b"\""))
                .unwrap_or(name)
                .to_vec()
        };
        Some(CopyTarget { table, columns: marks.windows(2).map(name).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_rows_have_the_same_sum_however_they_are_written() {
        let one_each = b"INSERT INTO t VALUES (1, 'a'')(');\nINSERT INTO t VALUES (2, '\n\t(');\n";
        let together = b"INSERT INTO \"t (\" (a, b) VALUES\n\t(2, '\n\t('),\n\t(1, 'a'')(') ON CONFLICT DO NOTHING;\n";
        assert_eq!(RowHash::Tuples.sum(one_each).count, 2);
        assert_eq!(RowHash::Tuples.sum(one_each), RowHash::Tuples.sum(together));
        let lines = RowHash::Lines.sum(b"1\ta\n2\tb\n");
        assert_eq!(lines, RowHash::Reordered(vec![1, 0]).sum(b"b\t2\na\t1\n"));
        assert_ne!(lines, RowHash::Lines.sum(b"1\tb\n2\ta\n"));
    }
}
