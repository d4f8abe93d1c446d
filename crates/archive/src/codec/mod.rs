//! Compression in independent frames, so that any thread can take any chunk.

mod compress;

pub use compress::Compressor;
