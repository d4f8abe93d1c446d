//! PostgreSQL's dump archives: their formats, codecs and index, and where their bytes are stored.
//!
//! This crate knows nothing of PostgreSQL servers, and starts threads only to talk to S3. `docs/formats.md` has the bytes.

mod codec;
mod error;
mod header;
mod settings;
mod store;

pub use codec::Compressor;
pub use error::{Error, Lookalike};
pub use header::{Header, Timestamp, Version};
pub use settings::{Compression, Format, Method, SyncMode, TocKind};
pub use store::{Location, Output};
