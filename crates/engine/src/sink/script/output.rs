//! The file or pipe that a script goes to, compressed or not.

use archive::{Compression, Compressor, Location, Method, Output, SyncMode};

use crate::Result;
use crate::source::CHUNK_BYTES;

/// Takes free text and any number of databases' scripts. Dropped uncommitted, it leaves no file.
pub(crate) struct ScriptOutput {
    output: Output,
    compression: Compression,
    compressor: Compressor,
    /// Short texts wait here to be compressed together.
    pending: Vec<u8>,
}

impl ScriptOutput {
    pub(crate) fn create(
        location: &Location,
        compression: Compression,
        sync: SyncMode,
    ) -> Result<ScriptOutput> {
        let compressor = Compressor::new(compression)?;
        let output = Output::create(location, sync)?;
        Ok(ScriptOutput { output, compression, compressor, pending: Vec::new() })
    }

    pub(super) fn compression(&self) -> Compression {
        self.compression
    }

    pub(crate) fn write(&mut self, text: &[u8]) -> Result<()> {
        if self.compression.method == Method::None {
            return Ok(self.output.write(text)?);
        }
        self.pending.extend_from_slice(text);
        if self.pending.len() >= CHUNK_BYTES {
            self.compress_pending()?;
        }
        Ok(())
    }

    /// Appends a frame that was made with [`ScriptOutput::compression`].
    pub(super) fn write_compressed(&mut self, frame: &[u8]) -> Result<()> {
        self.compress_pending()?;
        Ok(self.output.write(frame)?)
    }

    fn compress_pending(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            let frame = self.compressor.compress(std::mem::take(&mut self.pending))?;
            self.output.write(&frame)?;
        }
        Ok(())
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        self.compress_pending()?;
        Ok(self.output.commit()?)
    }
}
