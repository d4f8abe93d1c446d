//! The unit in which data moves from a source to a sink.

use toc::Oid;

/// About how large a chunk is. It is also the unit of compression.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;

pub(crate) enum Chunk {
    Rows(Rows),
    Objects(Objects),
}

impl Chunk {
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Chunk::Rows(rows) => &rows.bytes,
            Chunk::Objects(objects) => &objects.bytes,
        }
    }
}

/// Whole rows of COPY, or whole SQL statements. The sink adds the `\.` and newlines that end data.
#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) bytes: Vec<u8>,
    /// How many rows, or statements, they are.
    pub(crate) count: u64,
}

/// Pieces of large objects, end to end. An object's pieces follow one another within one part.
#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) bytes: Vec<u8>,
    pub(crate) pieces: Vec<ObjectPiece>,
}

/// Some or all of one large object. Only its last piece can be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ObjectPiece {
    pub(crate) oid: Oid,
    /// Where in the object it starts.
    pub(crate) offset: u64,
    pub(crate) length: usize,
    pub(crate) is_last: bool,
}

impl Objects {
    pub(crate) fn push(&mut self, oid: Oid, offset: u64, bytes: &[u8], is_last: bool) {
        self.bytes.extend_from_slice(bytes);
        self.pieces.push(ObjectPiece { oid, offset, length: bytes.len(), is_last });
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ObjectPiece, &[u8])> {
        self.pieces.iter().scan(0, |end, &piece| {
            *end += piece.length;
            Some((piece, &self.bytes[*end - piece.length..*end]))
        })
    }
}
