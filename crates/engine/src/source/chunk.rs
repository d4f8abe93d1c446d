//! The unit in which data moves from a source to a sink.

use toc::Oid;

use crate::Result;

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

/// Gathers rows into chunks, and passes each on when it is full.
pub(crate) struct RowGatherer<'a> {
    rows: Rows,
    bytes_seen: u64,
    rows_seen: u64,
    receive: &'a mut dyn FnMut(Chunk) -> Result<()>,
}

impl<'a> RowGatherer<'a> {
    /// `expected_bytes` only spares small tables a large buffer.
    pub(crate) fn new(
        expected_bytes: u64,
        receive: &'a mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Self {
        let bytes = Vec::with_capacity(CHUNK_BYTES.min(expected_bytes as usize));
        RowGatherer { rows: Rows { bytes, count: 0 }, bytes_seen: 0, rows_seen: 0, receive }
    }

    #[inline]
    pub(crate) fn push(&mut self, row: &[u8]) -> Result<()> {
        if self.rows.bytes.len() + row.len() > CHUNK_BYTES && self.rows.count > 0 {
            self.pass_on()?;
            self.rows.bytes.reserve_exact(CHUNK_BYTES.max(row.len()));
        }
        self.rows.bytes.extend_from_slice(row);
        self.rows.count += 1;
        Ok(())
    }

    pub(crate) fn bytes_seen(&self) -> u64 {
        self.bytes_seen + self.rows.bytes.len() as u64
    }

    pub(crate) fn rows_seen(&self) -> u64 {
        self.rows_seen + self.rows.count
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if self.rows.count == 0 {
            return Ok(());
        }
        // The memory budget counts lengths, not capacities.
        self.rows.bytes.shrink_to_fit();
        self.pass_on()
    }

    fn pass_on(&mut self) -> Result<()> {
        self.bytes_seen += self.rows.bytes.len() as u64;
        self.rows_seen += self.rows.count;
        (self.receive)(Chunk::Rows(std::mem::take(&mut self.rows)))
    }
}
