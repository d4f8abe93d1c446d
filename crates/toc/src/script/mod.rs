//! Lays a restore out as a script for psql: text, with places marked where data goes.

mod large_object;
mod options;
mod psql;
mod writer;

use std::collections::VecDeque;
use std::vec;

pub use large_object::LargeObjectText;
pub use options::{DataForm, DataLocation, RestrictKey, ScriptOptions, Transactions};
pub use psql::connect_command;
use writer::Writer;

use crate::{DumpId, MalformedEntry, Renderer, Selected, Selection};

/// Text is gathered until there is about this much of it.
const TEXT_SIZE: usize = 256 << 10;

/// One stretch of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Text to write as it is.
    Text(Vec<u8>),
    /// The data of this entry: its rows and the marker that ends them, or for large objects their
    /// [`LargeObjectText`].
    Data(DumpId),
}

/// The steps of a script, made as they are asked for. Its data comes in the order of
/// [`Selected::data_entries`], and [`Script::footer`] follows the last step.
pub struct Script<'a> {
    writer: Writer<'a>,
    drops: vec::IntoIter<usize>,
    entries: vec::IntoIter<usize>,
    ready: VecDeque<Step>,
}

impl<'a> Script<'a> {
    /// The script that restores what `selection` has `selected`.
    pub fn new(
        renderer: &'a Renderer<'a>,
        selection: &Selection,
        selected: &'a Selected,
        options: &'a ScriptOptions,
    ) -> Script<'a> {
        let toc = renderer.toc();
        let clean = renderer.options().clean;
        let drops = if clean { selected.drop_order(toc, selection) } else { Vec::new() };
        let mut writer = Writer::new(renderer, selected, options, selected.is_data_only(selection));
        writer.header();
        Script {
            writer,
            drops: drops.into_iter(),
            entries: selected.restore_order(toc).into_iter(),
            ready: VecDeque::new(),
        }
    }

    /// Has a verbose script show where the archive keeps each entry's data.
    pub fn with_locations(
        mut self,
        locate: &'a (dyn Fn(DumpId) -> Option<DataLocation> + Sync),
    ) -> Self {
        self.writer.locate = locate;
        self
    }

    /// The text that ends the script. A verbose one says when it was `completed`.
    pub fn footer(mut self, completed: &str) -> Vec<u8> {
        self.writer.footer(completed);
        self.writer.take_text()
    }

    /// Writes the next drop or entry, and returns whether there was one.
    fn advance(&mut self) -> Result<bool, MalformedEntry> {
        if let Some(position) = self.drops.next() {
            self.writer.drop(position, self.drops.len() == 0)?;
        } else if let Some(position) = self.entries.next() {
            self.writer.entry(position, &mut self.ready)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Iterator for Script<'_> {
    type Item = Result<Step, MalformedEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && self.writer.text_len() < TEXT_SIZE {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => return Some(Err(error)),
            }
        }
        let text = || (self.writer.text_len() > 0).then(|| Step::Text(self.writer.take_text()));
        self.ready.pop_front().or_else(text).map(Ok)
    }
}
