//! Turns a chunk into a frame that owes nothing to the chunks before it.

use std::fmt::Display;
use std::io::Write;

use zlib_rs::{Deflate, DeflateFlush};
use zstd::zstd_safe::CParameter;

use crate::error::{Error, Result};
use crate::{Compression, Method};

// The fastest levels whose output is within a tenth of zlib's at its default level.
const LIBDEFLATE_LEVEL: i32 = 1;
const ZLIB_LEVEL: i32 = 2;

/// One thread's compressor. Its frames, joined in order, make a valid `.gz`, `.lz4` or `.zst` file.
pub struct Compressor {
    codec: Codec,
    /// Room for the worst case, kept so that a frame holds no more memory than it needs.
    scratch: Vec<u8>,
}

enum Codec {
    None,
    GzipMembers(libdeflater::Compressor),
    /// Raw deflate that stops at a byte boundary with no final block, which libdeflate cannot do.
    Stitched(Box<Deflate>),
    Lz4(lz4::EncoderBuilder),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    /// Fails if the level is not one of the method's.
    pub fn new(compression: Compression) -> Result<Compressor> {
        let level = checked_level(compression)?;
        let codec = match compression.method {
            Method::None => Codec::None,
            Method::Gzip => {
                let level = libdeflater::CompressionLvl::new(level.unwrap_or(LIBDEFLATE_LEVEL));
                let level = level.map_err(|_| failed("invalid level"))?;
                Codec::GzipMembers(libdeflater::Compressor::new(level))
            }
            Method::Lz4 => {
                let mut builder = lz4::EncoderBuilder::new();
                builder.level(level.unwrap_or(0).unsigned_abs());
                builder.block_checksum(lz4::liblz4::BlockChecksum::NoBlockChecksum);
                Codec::Lz4(builder)
            }
            Method::Zstd => {
                let mut zstd = zstd::bulk::Compressor::new(level.unwrap_or(0)).map_err(failed)?;
                zstd.set_parameter(CParameter::ChecksumFlag(true)).map_err(failed)?;
                if compression.long {
                    let long = CParameter::EnableLongDistanceMatching(true);
                    zstd.set_parameter(long).map_err(failed)?;
                }
                Codec::Zstd(zstd)
            }
        };
        Ok(Compressor { codec, scratch: Vec::new() })
    }

    /// For the custom format, where the gzip frames of a stream must join into one zlib stream.
    pub(crate) fn stitched(compression: Compression) -> Result<Compressor> {
        if compression.method != Method::Gzip {
            return Compressor::new(compression);
        }
        let deflate = Deflate::new(checked_level(compression)?.unwrap_or(ZLIB_LEVEL), false, 15);
        Ok(Compressor { codec: Codec::Stitched(Box::new(deflate)), scratch: Vec::new() })
    }

    /// Makes one frame of `chunk`, which is best about 1 MiB. With no codec that costs no copy.
    pub fn compress(&mut self, chunk: Vec<u8>) -> Result<Vec<u8>> {
        if let Codec::None = self.codec {
            return Ok(chunk);
        }
        let frame = self.frame(&chunk)?.to_vec();
        if self.scratch.len() > 8 << 20 {
            self.scratch = Vec::new();
        }
        Ok(frame)
    }

    /// Like [`Compressor::compress`], with the frame lent until the next call.
    pub(crate) fn frame<'a>(&'a mut self, chunk: &'a [u8]) -> Result<&'a [u8]> {
        // Deflate's fixed codes, at nine bits a byte, are the worst that any of the codecs does.
        let worst = chunk.len() + chunk.len() / 7 + 1024;
        if self.scratch.len() < worst && !matches!(self.codec, Codec::None) {
            self.scratch = vec![0; worst];
        }
        let room = &mut self.scratch[..];
        let length = match &mut self.codec {
            Codec::None => return Ok(chunk),
            Codec::GzipMembers(gzip) => gzip.gzip_compress(chunk, room).map_err(failed)?,
            Codec::Stitched(deflate) => deflate_and_flush(deflate, chunk, room)?,
            Codec::Lz4(builder) => lz4_frame(builder, chunk, room).map_err(failed)?,
            Codec::Zstd(zstd) => zstd.compress_to_buffer(chunk, room).map_err(failed)?,
        };
        Ok(&self.scratch[..length])
    }
}

fn checked_level(Compression { method, level, .. }: Compression) -> Result<Option<i32>> {
    match level {
        Some(level) if !method.levels().contains(&level) => {
            Err(failed(format!("{} has no level {level}", method.name())))
        }
        _ => Ok(level),
    }
}

fn deflate_and_flush(deflate: &mut Deflate, chunk: &[u8], room: &mut [u8]) -> Result<usize> {
    deflate.reset();
    deflate.compress(chunk, room, DeflateFlush::SyncFlush).map_err(|e| failed(e.as_str()))?;
    let length = deflate.total_out() as usize;
    if deflate.total_in() != chunk.len() as u64 || length == room.len() {
        return Err(failed("the chunk is too large"));
    }
    Ok(length)
}

fn lz4_frame(
    builder: &lz4::EncoderBuilder,
    chunk: &[u8],
    room: &mut [u8],
) -> std::io::Result<usize> {
    let capacity = room.len();
    let mut encoder = builder.build(room)?;
    encoder.write_all(chunk)?;
    let (rest, finished) = encoder.finish();
    finished.map(|()| capacity - rest.len())
}

fn failed(cause: impl Display) -> Error {
    Error::Compress(cause.to_string())
}
