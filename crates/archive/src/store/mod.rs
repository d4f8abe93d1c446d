//! Where bytes are kept. The formats see only the traits here, so a new kind of store is a new
//! [`Location`] and an implementation of each.

mod directory;
mod file;
mod input;
mod output;
mod replace;
#[cfg(feature = "s3")]
mod s3;

use std::ffi::OsStr;
use std::fmt;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use input::LocalFile;
pub use output::Output;

use crate::SyncMode;
use crate::error::{Error, Result};

/// Where an archive or a script is, or is to go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// Standard input or standard output.
    #[default]
    Standard,
    /// A file, directory, device or FIFO.
    Path(PathBuf),
    /// An object in S3, or the objects under a prefix.
    #[cfg(feature = "s3")]
    S3(s3::ObjectUrl),
}

impl Location {
    /// Reads a command-line operand. `-` is a file of that name: what it means is the caller's call.
    pub fn parse(operand: &OsStr) -> Result<Location, Error> {
        match operand.as_encoded_bytes().strip_prefix(b"s3://") {
            None => Ok(Location::Path(operand.into())),
            #[cfg(feature = "s3")]
            Some(rest) => s3::ObjectUrl::parse(rest).map(Location::S3),
            #[cfg(not(feature = "s3"))]
            Some(_) => Err(Error::Unsupported("this build does not support S3".into())),
        }
    }

    /// Takes from `budget` the memory that writing here may hold, and returns the rest.
    pub fn reserve_memory(&mut self, budget: u64) -> u64 {
        match self {
            Location::Standard | Location::Path(_) => budget,
            #[cfg(feature = "s3")]
            Location::S3(url) => url.reserve_memory(budget),
        }
    }

    /// The budget with which a file of `size` bytes can be written here, if it needs a larger one.
    #[cfg_attr(not(feature = "s3"), expect(unused_variables, reason = "only S3 has such a limit"))]
    pub fn memory_needed(&self, size: u64) -> Option<u64> {
        match self {
            Location::Standard | Location::Path(_) => None,
            #[cfg(feature = "s3")]
            Location::S3(url) => url.memory_needed(size),
        }
    }

    pub(crate) fn open(&self) -> Result<Input> {
        match self {
            Location::Standard => input::standard(),
            Location::Path(path) => input::open(path),
            #[cfg(feature = "s3")]
            Location::S3(url) => url.open(),
        }
    }

    pub(crate) fn create_object(&self, sync: SyncMode) -> Result<Box<dyn NewObject>> {
        Ok(Box::new(match self {
            Location::Standard => file::NewFile::standard()?,
            Location::Path(path) => file::NewFile::create(path, sync)?,
            #[cfg(feature = "s3")]
            Location::S3(url) => return url.create_object(),
        }))
    }

    pub(crate) fn create_folder(&self, sync: SyncMode) -> Result<Arc<dyn NewFolder>> {
        match self {
            Location::Standard => Err(Error::Unsupported("no output directory specified".into())),
            Location::Path(path) => Ok(Arc::new(directory::NewDirectory::create(path, sync)?)),
            #[cfg(feature = "s3")]
            Location::S3(url) => url.create_folder(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Standard => f.write_str("-"),
            Location::Path(path) => path.display().fmt(f),
            #[cfg(feature = "s3")]
            Location::S3(url) => url.fmt(f),
        }
    }
}

/// What was found at a location.
pub(crate) enum Input {
    Object(Arc<dyn Object>),
    Folder(Box<dyn Folder>),
    /// Bytes that can be read only once, in order.
    Pipe(Box<dyn Read + Send>),
}

/// Stored bytes, which any number of threads may read at any offset.
pub(crate) trait Object: Send + Sync {
    fn size(&self) -> u64;

    /// Fills `buffer` from `offset`. The caller keeps within [`Object::size`].
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// How much a long sequential read should ask for at a time.
    fn best_read(&self) -> usize {
        256 << 10
    }
}

/// Objects with names. A name never holds a `/`.
pub(crate) trait Folder: Send + Sync {
    /// Returns `None` if there is no such object.
    fn open(&self, name: &str) -> Result<Option<Arc<dyn Object>>>;
}

/// An object being written. Dropped before its commit, it leaves what was there before.
pub(crate) trait NewObject: Send {
    /// Appends `bytes`. [`Output`] does the buffering.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Replaces the first bytes written, and returns `false` if this object cannot go back.
    fn rewrite_start(&mut self, _bytes: &[u8]) -> Result<bool> {
        Ok(false)
    }

    fn commit(self: Box<Self>) -> Result<()>;
}

/// Takes objects with names.
pub(crate) trait Container: Send + Sync {
    fn create(&self, name: &str) -> Result<Box<dyn NewObject>>;

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut object = self.create(name)?;
        object.write(bytes)?;
        object.commit()
    }
}

/// A folder being filled, by several threads at once. Dropped before its commit, it removes what
/// it was given.
pub(crate) trait NewFolder: Container {
    /// Makes all objects durable, and only then adds the one that marks the folder as finished.
    fn commit(&self, last_name: &str, last_bytes: &[u8]) -> Result<()>;
}
