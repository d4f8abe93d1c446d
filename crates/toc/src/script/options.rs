//! What shapes a script, beyond the selection and the SQL of its entries.

use std::num::NonZeroU32;

use crate::Major;

/// How a script is laid out.
#[derive(Clone, Debug, Default)]
pub struct ScriptOptions {
    /// The key of the `\restrict` that guards the script; without one there is no guard.
    pub restrict_key: Option<RestrictKey>,
    /// `-1` and `--transaction-size`.
    pub transactions: Transactions,
    /// With `-v`: when the dump began, as `2026-01-31 12:00:00 UTC`. Entries then show their ids.
    pub verbose_since: Option<String>,
    /// The version of the server that was dumped.
    pub server_version: Option<Vec<u8>>,
    /// The version of the program that dumped it.
    pub program_version: Option<Vec<u8>>,
    /// Where the script takes data from.
    pub data: DataForm,
}

/// How a restore is cut into transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transactions {
    /// Each command commits by itself.
    #[default]
    PerCommand,
    /// `-1`: all or nothing.
    Single,
    /// `--transaction-size`: a commit after this many objects.
    Sized(NonZeroU32),
}

/// Where a script takes data from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DataForm {
    /// The data is part of the script.
    #[default]
    Inline,
    /// From the files of an unpacked tar archive, as its `restore.sql` does.
    TarMembers,
}

/// Where an archive keeps an entry's data, which a verbose script shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataLocation {
    /// The position in a custom archive, or 0.
    Offset(u64),
    /// The file in a directory or tar archive.
    File(Vec<u8>),
}

/// The key that lifts psql's `\restrict`: letters and digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestrictKey(Box<[u8]>);

impl RestrictKey {
    /// The oldest major whose psql, in its last minor release, knows `\restrict`.
    pub const SINCE: Major = Major(13);

    /// Returns `None` unless `key` is one or more ASCII letters and digits.
    pub fn new(key: &[u8]) -> Option<RestrictKey> {
        let valid = !key.is_empty() && key.iter().all(u8::is_ascii_alphanumeric);
        valid.then(|| RestrictKey(key.into()))
    }

    /// A key that is as hard to guess as `random` is.
    pub fn from_random(random: [u8; 63]) -> RestrictKey {
        const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        RestrictKey(random.map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()]).into())
    }

    /// The line after which psql refuses meta-commands.
    pub fn restrict(&self) -> Vec<u8> {
        [b"\\restrict ", &*self.0, b"\n"].concat()
    }

    /// The line after which it accepts them again.
    pub fn unrestrict(&self) -> Vec<u8> {
        [b"\\unrestrict ", &*self.0, b"\n"].concat()
    }
}
