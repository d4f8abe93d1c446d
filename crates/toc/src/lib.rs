//! The table of contents of a dump: its entries, their order and selection, and their SQL text.
//!
//! This crate knows nothing of files or servers. Names and SQL are bytes in the dump's encoding.

mod contents;
mod encoding;
mod entry;
mod id;
mod keyword;
mod kind;
mod sql;

pub use contents::{DuplicateId, Toc};
pub use encoding::Encoding;
pub use entry::{Entry, RelKind, Section};
pub use id::{CatalogId, DumpId, Major, Oid};
pub use kind::Kind;
pub use sql::{Dialect, Name, Sql};
