//! Buffered reading, alike from a range of a stored object and from a pipe.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::store::Object;
use crate::wire::{Cursor, Fault, Parsed};

/// The first read is this small, and each is twice the last, so that little is read in vain.
const FIRST_READ: usize = 16 << 10;

/// Bytes in order. Like `BufRead`, but with this crate's errors.
pub(crate) trait Bytes: Send {
    /// Some of the next bytes, which are none only at the end.
    fn fill(&mut self) -> Result<&[u8]>;

    fn consume(&mut self, count: usize);

    /// Copies some of the next bytes, and returns how many.
    fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        let bytes = self.fill()?;
        let count = bytes.len().min(into.len());
        into[..count].copy_from_slice(&bytes[..count]);
        self.consume(count);
        Ok(count)
    }

    /// Appends `most` bytes, or all that are left, and returns how many.
    fn append(&mut self, into: &mut Vec<u8>, most: usize) -> Result<usize> {
        let mut count = 0;
        while count < most {
            let bytes = self.fill()?;
            let step = bytes.len().min(most - count);
            if step == 0 {
                break;
            }
            into.extend_from_slice(&bytes[..step]);
            self.consume(step);
            count += step;
        }
        Ok(count)
    }
}

/// Fills the start of a buffer and returns how far, which is 0 only at the end.
pub(crate) type Pull = Box<dyn FnMut(&mut [u8]) -> Result<usize> + Send>;

enum Origin {
    Object { object: Arc<dyn Object>, end: u64 },
    Pipe(Pull),
}

pub(crate) struct Reader {
    origin: Origin,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// The position of the start of the buffer.
    base: u64,
    next_read: usize,
    /// While one is wanted: the checksum of all that came before the buffer.
    checksum: Option<u32>,
}

impl Reader {
    pub(crate) fn whole(object: Arc<dyn Object>) -> Reader {
        Reader::range(object, 0..u64::MAX)
    }

    /// Reads as much of `range` as the object has.
    pub(crate) fn range(object: Arc<dyn Object>, range: Range<u64>) -> Reader {
        let end = range.end.min(object.size());
        Reader::new(Origin::Object { object, end }, range.start)
    }

    /// For a range that is wanted to its end, where small first reads would only add round trips.
    pub(crate) fn eager(mut self) -> Reader {
        if let Origin::Object { object, .. } = &self.origin {
            self.next_read = object.best_read();
        }
        self
    }

    pub(crate) fn pulling(pull: Pull) -> Reader {
        Reader::new(Origin::Pipe(pull), 0)
    }

    pub(crate) fn pipe(
        mut pipe: Box<dyn Read + Send>,
        name: String,
        stop: impl Fn() -> bool + Send + 'static,
    ) -> Reader {
        Reader::pulling(Box::new(move |buffer| {
            while !stop() {
                match pipe.read(buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    read => return read.map_err(Error::io("read from input file", &name)),
                }
            }
            Err(Error::Interrupted)
        }))
    }

    fn new(origin: Origin, base: u64) -> Reader {
        let (buffer, next_read) = (Vec::new(), FIRST_READ);
        Reader { origin, buffer, unread: 0..0, base, next_read, checksum: None }
    }

    pub(crate) fn position(&self) -> u64 {
        self.base + self.unread.start as u64
    }

    /// How many bytes are left, if that can be known.
    pub(crate) fn remaining(&self) -> Option<u64> {
        match self.origin {
            Origin::Object { end, .. } => Some(end.saturating_sub(self.position())),
            Origin::Pipe(_) => None,
        }
    }

    /// Starts a checksum. Nothing has been consumed yet.
    pub(crate) fn start_checksum(&mut self) {
        self.checksum = Some(0);
    }

    /// Ends the checksum of all that has been consumed.
    pub(crate) fn take_checksum(&mut self) -> u32 {
        self.discard_consumed();
        self.checksum.take().unwrap_or(0)
    }

    /// Makes the next read from the origin ask for `size` bytes.
    pub(crate) fn set_next_read(&mut self, size: usize) {
        self.next_read = size;
    }

    /// At least `count` bytes, or all that are left. Memory grows only as bytes really arrive.
    #[inline]
    pub(crate) fn peek(&mut self, count: usize) -> Result<&[u8]> {
        while self.unread.len() < count && self.read_more()? {}
        Ok(&self.buffer[self.unread.clone()])
    }

    /// Runs `parse` on the next bytes, again with more of them for as long as it falls short.
    /// `place` starts the sentence of an error, and after one nothing has been consumed.
    #[inline]
    pub(crate) fn parse<T>(
        &mut self,
        place: &str,
        mut parse: impl FnMut(&mut Cursor<'_>) -> Parsed<T>,
    ) -> Result<T> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.unread.clone()]);
            match parse(&mut cursor) {
                Ok(value) => {
                    self.unread.start = self.unread.end - cursor.rest.len();
                    return Ok(value);
                }
                Err(Fault::Short(more)) => self.demand(place, more)?,
                Err(fault) => {
                    return Err(fault.within(&format!("{place} at byte {}", self.position())));
                }
            }
        }
    }

    #[cold]
    fn demand(&mut self, place: &str, more: usize) -> Result<()> {
        let held = self.unread.len();
        let needed = held.saturating_add(more);
        let left = match self.remaining() {
            Some(left) if left < needed as u64 => left,
            // Asking for twice as much keeps the retries on a huge item linear.
            _ => {
                self.peek(if held > 1 << 20 { needed.max(2 * held) } else { needed })?.len() as u64
            }
        };
        if left >= needed as u64 {
            return Ok(());
        }
        let at = self.position();
        Err(Error::Incomplete(format!(
            "{place} at byte {at} needs {needed} bytes or more, but only {left} remain."
        )))
    }

    /// Passes over `count` bytes, or all that are left, and returns how many.
    #[inline]
    pub(crate) fn skip(&mut self, count: u64) -> Result<u64> {
        if count <= self.unread.len() as u64 {
            self.unread.start += count as usize;
            return Ok(count);
        }
        if let Some(left) = self.remaining() {
            self.base = self.position() + count.min(left);
            self.unread = 0..0;
            return Ok(count.min(left));
        }
        self.read_past(count)
    }

    /// Like [`Reader::skip`], but never by seeking.
    pub(crate) fn read_past(&mut self, count: u64) -> Result<u64> {
        let mut skipped = 0;
        while skipped < count && !self.fill()?.is_empty() {
            let step = (count - skipped).min(self.unread.len() as u64);
            self.unread.start += step as usize;
            skipped += step;
        }
        Ok(skipped)
    }

    fn discard_consumed(&mut self) {
        if self.unread.start == 0 {
            return;
        }
        if let Some(sum) = &mut self.checksum {
            *sum = zlib_rs::crc32::crc32(*sum, &self.buffer[..self.unread.start]);
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.base += self.unread.start as u64;
        self.unread = 0..self.unread.len();
    }

    /// Returns `false` at the end.
    fn read_more(&mut self) -> Result<bool> {
        self.discard_consumed();
        let held = self.unread.end;
        let offset = self.base + held as u64;
        let (wanted, best) = match &self.origin {
            Origin::Object { object, end } => {
                (end.saturating_sub(offset).min(self.next_read as u64) as usize, object.best_read())
            }
            Origin::Pipe(_) => (self.next_read, 256 << 10),
        };
        self.next_read = best.min(self.next_read * 2);
        if self.buffer.len() < held + wanted {
            self.buffer.resize(held + wanted, 0);
        }
        let room = &mut self.buffer[held..held + wanted];
        self.unread.end += match &mut self.origin {
            Origin::Object { .. } if wanted == 0 => 0,
            Origin::Object { object, .. } => object.read_at(offset, room).map(|()| wanted)?,
            Origin::Pipe(pull) => pull(room)?,
        };
        Ok(self.unread.end > held)
    }
}

impl Bytes for Reader {
    #[inline]
    fn fill(&mut self) -> Result<&[u8]> {
        self.peek(1)
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

/// The bytes of `range`, or `None` if the object does not have them all.
pub(crate) fn read_range(object: &dyn Object, range: Range<u64>) -> Result<Option<Vec<u8>>> {
    if range.start > range.end || range.end > object.size() {
        return Ok(None);
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    object.read_at(range.start, &mut bytes)?;
    Ok(Some(bytes))
}

impl Object for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// A range within another object.
pub(crate) struct Window {
    pub(crate) object: Arc<dyn Object>,
    pub(crate) range: Range<u64>,
}

impl Object for Window {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.object.read_at(self.range.start + offset, buffer)
    }

    fn best_read(&self) -> usize {
        self.object.best_read()
    }
}
