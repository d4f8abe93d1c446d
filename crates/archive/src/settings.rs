//! The choices that shape an archive.

use std::ops::RangeInclusive;

use toc::Major;

/// How an archive is laid out. A plain script is not an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One file of blocks.
    Custom,
    /// A file for each table and large object.
    Directory,
    /// The files of an uncompressed directory archive in one tar file.
    Tar,
}

impl Format {
    /// The name that `--format` takes.
    pub fn name(self) -> &'static str {
        match self {
            Format::Custom => "custom",
            Format::Directory => "directory",
            Format::Tar => "tar",
        }
    }
}

/// A compression method. Its number is the one in an archive's header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// The bytes as they are.
    #[default]
    None = 0,
    /// Deflate, which every `pg_restore` reads.
    Gzip = 1,
    /// LZ4 frames.
    Lz4 = 2,
    /// Zstandard frames.
    Zstd = 3,
}

impl Method {
    /// Every method, in the order in which a directory's files are looked for.
    pub const ALL: [Method; 4] = [Method::None, Method::Gzip, Method::Lz4, Method::Zstd];

    /// The name that `--compress` takes and listings show.
    pub fn name(self) -> &'static str {
        match self {
            Method::None => "none",
            Method::Gzip => "gzip",
            Method::Lz4 => "lz4",
            Method::Zstd => "zstd",
        }
    }

    /// The levels that may be named.
    pub fn levels(self) -> RangeInclusive<i32> {
        match self {
            Method::None => 0..=0,
            Method::Gzip => 1..=9,
            Method::Lz4 => 0..=12,
            Method::Zstd => zstd::compression_level_range(),
        }
    }

    /// The oldest major whose `pg_restore` reads an archive compressed this way.
    pub fn oldest_major(self) -> Major {
        match self {
            Method::None | Method::Gzip => Major::OLDEST,
            Method::Lz4 | Method::Zstd => Major(16),
        }
    }

    /// What ends the name of a file compressed this way.
    pub fn suffix(self) -> &'static str {
        match self {
            Method::None => "",
            Method::Gzip => ".gz",
            Method::Lz4 => ".lz4",
            Method::Zstd => ".zst",
        }
    }
}

/// A method and its tuning. The default is no compression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compression {
    /// The codec.
    pub method: Method,
    /// One of [`Method::levels`], or `None` for a fast default.
    pub level: Option<i32>,
    /// Zstandard's long-distance matching.
    pub long: bool,
}

impl From<Method> for Compression {
    fn from(method: Method) -> Compression {
        Compression { method, level: None, long: false }
    }
}

/// How the table of contents is encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TocKind {
    /// As `pg_dump` writes it.
    #[default]
    Standard,
    /// Small and quick to list, but only pghaul reads it.
    Compact,
}

/// How finished output is made to survive a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncMode {
    /// Sync the files that were written.
    #[default]
    Fsync,
    /// Sync the whole file system that holds a directory archive.
    Syncfs,
    /// Leave it to the operating system.
    Off,
}
