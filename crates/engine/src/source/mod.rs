//! Where entries and their data come from: a database or an archive.
//!
//! An entry's data is a series of **parts**, which several threads may read at once, and a part is
//! a series of **chunks**. Joined in order, the chunks are the data.

pub(crate) mod archive;
mod chunk;
pub(crate) mod database;

pub(crate) use chunk::{CHUNK_BYTES, Chunk, ObjectPiece, Objects};
use toc::{DumpId, Toc};

use crate::Result;

pub(crate) trait Source: Sync {
    fn toc(&self) -> &Toc;

    fn access(&self) -> Access;

    /// An estimate of an entry's data before compression, if the source can tell.
    fn size(&self, id: DumpId) -> Option<u64>;

    /// How the rows of an entry that has a COPY statement are encoded.
    fn row_format(&self, _id: DumpId) -> RowFormat {
        RowFormat::Text
    }

    /// Where an archive keeps an entry's data, for the comments of a verbose script.
    fn location(&self, _id: DumpId) -> Option<toc::DataLocation> {
        None
    }

    /// Says which entries will be opened, in which order, so that a pipe need keep no others.
    fn expect(&self, _entries: &[DumpId]) {}

    /// Starts on an entry that has data. A [`Access::Random`] source can do so more than once.
    fn open(&self, id: DumpId, demand: Demand) -> Result<Box<dyn Parts<'_> + '_>>;

    /// Makes the checks that have to wait until all wanted entries are read.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// The order in which a source can give its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Any order, and several at once.
    Random,
    /// The order of the table of contents, once. Opening an entry may wait for the one before it.
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowFormat {
    Text,
    /// COPY's binary tuples, without its header and trailer.
    Binary,
}

/// How a sink would like an entry divided. The source comes as near as it can.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    /// The size of a part.
    pub(crate) part_bytes: u64,
    /// How many threads read parts. The last parts shrink, so that all end together.
    pub(crate) readers: usize,
    pub(crate) cut: Cut,
}

/// What to do with data that can only be read from start to end, such as a stock archive's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    /// Give it as one part.
    WhereFree,
    /// Read it in [`Parts::next`], and give parts that are held in memory.
    Anywhere,
}

/// Hands out one entry's parts, in order. Threads share it under a lock.
pub(crate) trait Parts<'source>: Send {
    /// A part may hold a connection, so read or drop it before waiting for anything else.
    fn next(&mut self) -> Result<Option<Box<dyn Part + 'source>>>;
}

/// Whole rows, or whole large objects.
pub(crate) trait Part: Send {
    /// Gives each chunk to `receive`, and passes on its errors unchanged. No chunk is empty.
    ///
    /// Nothing that was received may be committed unless this, and [`Parts::next`] to its end,
    /// succeeds: damage can show late.
    fn read(self: Box<Self>, receive: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()>;
}
