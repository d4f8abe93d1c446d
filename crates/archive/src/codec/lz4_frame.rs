//! The LZ4 frame format, around `lz4_flex`'s block decoder.
//!
//! The crates' own frame readers either read past the end of a frame or take a cut for its end.

use xxhash_rust::xxh32::{Xxh32, xxh32};

use super::{corrupt, unfinished};
use crate::bytes::Bytes;
use crate::error::Result;

const MAGIC: u32 = 0x184d_2204;
/// Any of the 16 numbers from here starts a frame that is to be passed over.
const SKIPPABLE: u32 = 0x184d_2a50;
const UNCOMPRESSED: u32 = 1 << 31;
/// How far back a linked block may refer.
const WINDOW: usize = 64 << 10;

const VERSION_MASK: u8 = 0xc3;
const VERSION: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;

#[derive(Default)]
pub(super) struct Lz4 {
    frame: Option<Frame>,
    stored: Vec<u8>,
    /// What linked blocks refer back to, then the latest block.
    decoded: Vec<u8>,
    unread: std::ops::Range<usize>,
}

struct Frame {
    flags: u8,
    largest_block: usize,
    content: Xxh32,
}

impl Lz4 {
    pub(super) fn read(&mut self, input: &mut dyn Bytes, into: &mut [u8]) -> Result<usize> {
        while self.unread.is_empty() {
            self.frame = match self.frame.take() {
                Some(frame) => self.read_block(input, frame)?,
                None if input.fill()?.is_empty() => return Ok(0),
                None => self.read_header(input)?,
            };
        }
        let count = self.unread.len().min(into.len());
        into[..count].copy_from_slice(&self.decoded[self.unread.start..][..count]);
        self.unread.start += count;
        Ok(count)
    }

    /// Returns `None` for a skippable frame.
    fn read_header(&mut self, input: &mut dyn Bytes) -> Result<Option<Frame>> {
        self.unread = 0..0;
        match self.word(input)? {
            MAGIC => {}
            magic if magic & !0xf == SKIPPABLE => {
                let mut left = self.word(input)? as usize;
                while left > 0 {
                    left -= self.take(input, left.min(WINDOW))?.len();
                }
                return Ok(None);
            }
            _ => return Err(corrupt("not an LZ4 frame")),
        }
        let mut descriptor = self.take(input, 2)?.to_vec();
        let (flags, size_code) = (descriptor[0], descriptor[1] >> 4);
        if flags & CONTENT_SIZE != 0 {
            descriptor.extend_from_slice(self.take(input, 8)?);
        }
        let intact = self.take(input, 1)? == [(xxh32(&descriptor, 0) >> 8) as u8];
        if !intact || flags & VERSION_MASK != VERSION || !(4..=7).contains(&size_code) {
            return Err(corrupt("invalid LZ4 frame header"));
        }
        Ok(Some(Frame { flags, largest_block: 1 << (8 + 2 * size_code), content: Xxh32::new(0) }))
    }

    /// Returns the frame unless it has ended.
    fn read_block(&mut self, input: &mut dyn Bytes, mut frame: Frame) -> Result<Option<Frame>> {
        let header = self.word(input)?;
        if header == 0 {
            if frame.flags & CONTENT_CHECKSUM != 0 && self.word(input)? != frame.content.digest() {
                return Err(corrupt("incorrect LZ4 content checksum"));
            }
            return Ok(None);
        }
        let length = (header & !UNCOMPRESSED) as usize;
        if length > frame.largest_block {
            return Err(corrupt("an LZ4 block is too large"));
        }
        self.take(input, length)?;
        self.decode(&frame, header & UNCOMPRESSED != 0)?;
        if frame.flags & BLOCK_CHECKSUMS != 0 && xxh32(&self.stored, 0) != self.word(input)? {
            return Err(corrupt("incorrect LZ4 block checksum"));
        }
        if frame.flags & CONTENT_CHECKSUM != 0 {
            frame.content.update(&self.decoded[self.unread.clone()]);
        }
        Ok(Some(frame))
    }

    fn decode(&mut self, frame: &Frame, uncompressed: bool) -> Result<()> {
        let end = self.unread.end;
        let kept = if frame.flags & INDEPENDENT_BLOCKS == 0 { end.min(WINDOW) } else { 0 };
        self.decoded.copy_within(end - kept..end, 0);
        self.decoded.resize(self.decoded.len().max(kept + frame.largest_block), 0);
        let (window, room) = self.decoded[..kept + frame.largest_block].split_at_mut(kept);
        let length = if uncompressed {
            room[..self.stored.len()].copy_from_slice(&self.stored);
            self.stored.len()
        } else {
            lz4_flex::block::decompress_into_with_dict(&self.stored, room, window)
                .map_err(corrupt)?
        };
        self.unread = kept..kept + length;
        Ok(())
    }

    fn take(&mut self, input: &mut dyn Bytes, length: usize) -> Result<&[u8]> {
        self.stored.clear();
        if input.append(&mut self.stored, length)? < length {
            return Err(unfinished());
        }
        Ok(&self.stored)
    }

    fn word(&mut self, input: &mut dyn Bytes) -> Result<u32> {
        let bytes = self.take(input, 4)?;
        Ok(u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
    }
}
