//! The unit in which data goes into an archive and comes out of one.

use toc::{Entry, Oid};

/// About how large a chunk is. It is also the unit of compression.
pub const CHUNK_BYTES: usize = 1 << 20;

/// Some of one entry's data.
pub enum Chunk {
    /// From a table.
    Rows(Rows),
    /// From a `BLOBS` entry.
    Objects(Objects),
}

impl Chunk {
    /// The data itself.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Chunk::Rows(rows) => &rows.bytes,
            Chunk::Objects(objects) => &objects.bytes,
        }
    }
}

/// Whole rows of COPY, or whole SQL statements, without the [`Rows::terminator`].
#[derive(Default)]
pub struct Rows {
    /// The text.
    pub bytes: Vec<u8>,
    /// How many rows, or statements, they are.
    pub count: u64,
}

impl Rows {
    pub(crate) const END_OF_COPY: &[u8] = b"\\.\n\n\n";
    pub(crate) const END_OF_STATEMENTS: &[u8] = b"\n\n";

    /// What follows the last of an entry's rows, in an archive and in a script.
    pub fn terminator(entry: &Entry<'_>) -> &'static [u8] {
        if entry.is_copy() { Rows::END_OF_COPY } else { Rows::END_OF_STATEMENTS }
    }
}

/// Pieces of large objects, end to end. An object's pieces follow one another.
#[derive(Default)]
pub struct Objects {
    /// The contents of all the pieces.
    pub bytes: Vec<u8>,
    /// Whose they are.
    pub pieces: Vec<ObjectPiece>,
}

/// Some or all of one large object. Only its last piece can be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectPiece {
    /// The object.
    pub oid: Oid,
    /// Where in the object it starts.
    pub offset: u64,
    /// Its size in bytes.
    pub length: usize,
    /// Whether the object ends with it.
    pub is_last: bool,
}

impl Objects {
    /// Appends a piece.
    pub fn push(&mut self, oid: Oid, offset: u64, bytes: &[u8], is_last: bool) {
        self.bytes.extend_from_slice(bytes);
        self.pieces.push(ObjectPiece { oid, offset, length: bytes.len(), is_last });
    }

    /// Each piece with its contents.
    pub fn iter(&self) -> impl Iterator<Item = (ObjectPiece, &[u8])> {
        self.pieces.iter().scan(0, |end, &piece| {
            *end += piece.length;
            Some((piece, &self.bytes[*end - piece.length..*end]))
        })
    }
}
