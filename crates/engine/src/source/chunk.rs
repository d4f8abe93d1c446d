//! Gathers rows into the chunks in which data moves from a source to a sink.

pub(crate) use archive::{CHUNK_BYTES, Chunk, ObjectPiece, Objects, Rows};

use crate::Result;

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
