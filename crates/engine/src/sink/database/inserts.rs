//! Loads data that is SQL statements, where each statement that fails is an error of its own.

use toc::{Entry, StatementSplitter};

use super::worker::Worker;
use crate::Result;

/// The server holds the parse trees of a whole message, and a failure repeats all of it.
const MESSAGE_BYTES: usize = 64 << 10;

impl Worker<'_, '_> {
    /// `text` is whole statements.
    pub(super) fn run_statements(&mut self, entry: &Entry<'_>, text: &[u8]) -> Result<()> {
        for message in self.cut(text, MESSAGE_BYTES) {
            if self.attempt_sql(message)?.is_err() {
                self.cut(message, 1).try_for_each(|statement| self.command(entry, statement))?;
            }
        }
        Ok(())
    }

    /// Cuts `text` at the first end of a statement after every `bytes`.
    fn cut<'t>(
        &self,
        mut text: &'t [u8],
        bytes: usize,
    ) -> impl Iterator<Item = &'t [u8]> + use<'t> {
        let mut splitter = StatementSplitter::new(self.run.renderer.dialect());
        std::iter::from_fn(move || {
            let mut length = 0;
            while length < bytes.min(text.len()) {
                length += splitter.next_end(&text[length..]).unwrap_or(text.len() - length);
            }
            text.split_off(..length).filter(|piece| !piece.is_empty())
        })
    }
}
