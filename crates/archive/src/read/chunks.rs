//! Decodes a part's streams into chunks, and checks them against the index where there is one.

use toc::{DumpId, Entry, Kind, Oid};

use super::Archive;
use super::layout::Streams;
use super::objects::{ObjectReader, listed_objects};
use super::rows::RowReader;
use crate::codec::Decoder;
use crate::error::{Error, Result};
use crate::index::{Digest, Frame, Record};
use crate::wire::checksum;
use crate::{CHUNK_BYTES, Chunk, Rows};

/// The chunks of one part.
///
/// A chunk that has a checksum is checked before it is given out, but other damage can show as
/// late as the end: commit nothing until [`Chunks::next_chunk`] has returned `None`.
pub struct Chunks<'a> {
    /// `None` after the end or an error, so that a pipe is free for the next entry.
    stream: Option<Stream<'a>>,
    reader: Reader<'a>,
    /// For a pipe: who is to be told what was read.
    unchecked: Option<(&'a Archive, DumpId, Digest)>,
}

enum Reader<'a> {
    Rows(RowReader<'a>),
    Objects(ObjectReader<'a>),
}

impl<'a> Chunks<'a> {
    pub(super) fn whole(
        archive: &'a Archive,
        streams: Box<dyn Streams + 'a>,
        entry: &Entry<'_>,
        record: Option<&'a Record>,
    ) -> Result<Self> {
        let reader = match (entry.kind, record) {
            (Kind::Blobs, Some(record)) => Reader::Objects(ObjectReader::indexed(&record.frames)),
            (Kind::Blobs, None) => {
                Reader::Objects(ObjectReader::unindexed(listed_objects(archive, entry)))
            }
            (_, Some(record)) => {
                Reader::Rows(RowReader::indexed(&record.frames, Rows::terminator(entry)))
            }
            (_, None) => Reader::Rows(RowReader::unindexed(entry)),
        };
        let unchecked = archive.is_pipe().then(|| (archive, entry.id, Digest::default()));
        Ok(Chunks { stream: Some(Stream::new(streams)?), reader, unchecked })
    }

    pub(super) fn slice(
        streams: Box<dyn Streams + 'a>,
        entry: &Entry<'_>,
        frames: &'a [Frame],
    ) -> Result<Self> {
        let reader = match entry.kind {
            Kind::Blobs => Reader::Objects(ObjectReader::indexed(frames)),
            _ => Reader::Rows(RowReader::indexed(frames, b"")),
        };
        Ok(Chunks { stream: Some(Stream::new(streams)?), reader, unchecked: None })
    }

    /// The next chunk, which is never empty. After an error there are no more.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let Some(mut stream) = self.stream.take() else { return Ok(None) };
        let chunk = match &mut self.reader {
            Reader::Rows(rows) => rows.next(&mut stream)?.map(Chunk::Rows),
            Reader::Objects(objects) => objects.next(&mut stream)?.map(Chunk::Objects),
        };
        if let Some((archive, id, digest)) = &mut self.unchecked {
            let mut add = |oid, bytes: &[u8]| digest.add(oid, bytes.len() as u64, checksum(bytes));
            match &chunk {
                Some(Chunk::Rows(rows)) => add(Oid::NONE, &rows.bytes),
                Some(Chunk::Objects(objects)) => {
                    objects.iter().for_each(|(piece, bytes)| add(piece.oid, bytes))
                }
                None => archive.digests.lock().push((*id, *digest)),
            }
        }
        self.stream = chunk.is_some().then_some(stream);
        Ok(chunk)
    }
}

/// An entry's streams, decompressed.
pub(super) struct Stream<'a> {
    streams: Box<dyn Streams + 'a>,
    decoder: Decoder,
}

impl<'a> Stream<'a> {
    fn new(streams: Box<dyn Streams + 'a>) -> Result<Self> {
        Ok(Stream { decoder: Decoder::new(streams.framing())?, streams })
    }

    pub(super) fn next_object(&mut self) -> Result<Option<Oid>> {
        let oid = self.streams.next_object()?;
        if oid.is_some() {
            self.decoder.restart(self.streams.framing())?;
        }
        Ok(oid)
    }

    /// Appends `most` bytes, or all that are left of the current stream, and returns how many.
    pub(super) fn append(&mut self, into: &mut Vec<u8>, most: usize) -> Result<usize> {
        self.decoder.append(&mut *self.streams, into, most)
    }

    /// Appends the contents of `frame`, which must come next.
    pub(super) fn append_frame(&mut self, into: &mut Vec<u8>, frame: &Frame) -> Result<()> {
        let (start, size) = (into.len(), usize::try_from(frame.size).unwrap_or(usize::MAX));
        into.reserve(size.min(2 * CHUNK_BYTES));
        if self.append(into, size)? < size {
            return Err(Error::Incomplete("The data is shorter than the index says.".into()));
        }
        if checksum(&into[start..]) == frame.checksum { Ok(()) } else { Err(wrong_checksum()) }
    }

    /// Fails unless the rest of the current stream is `expected`.
    pub(super) fn expect_end(&mut self, expected: &[u8]) -> Result<()> {
        let mut rest = Vec::new();
        self.append(&mut rest, expected.len() + 1)?;
        match expected.strip_prefix(&rest[..]) {
            Some([]) => Ok(()),
            Some(_) => Err(no_terminator()),
            None => Err(Error::Damaged("The data does not end where the index says.".into())),
        }
    }
}

pub(super) fn no_terminator() -> Error {
    Error::Incomplete("The data stops before its end marker.".into())
}

pub(super) fn wrong_checksum() -> Error {
    Error::Damaged("The data does not match its checksum.".into())
}
