//! Compression in independent frames, so that any thread can take any chunk.

mod compress;
mod decompress;
mod lz4_frame;

pub use compress::Compressor;
pub(crate) use decompress::{Decoder, Framing, expand, expansion_limit};

use crate::error::Error;

/// What starts a zlib stream.
pub(crate) const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];
/// An empty final block, which ends a run of stitched deflate frames.
pub(crate) const DEFLATE_END: [u8; 2] = [0x03, 0x00];

fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("Compressed data is corrupt: {cause}."))
}

fn unfinished() -> Error {
    Error::Incomplete("Compressed data stops in the middle of a frame.".into())
}
