//! A database's schema as the entries of a table of contents.

mod acl;
mod array;
mod pattern;

pub use acl::AclError;
pub use pattern::PatternError;
