//! The commands of `--clean`, with `--if-exists` worked into the stored text.

use memchr::memmem;

use super::{Command, MalformedEntry, Renderer, large_object, present};
use crate::{Entry, Kind};

impl Renderer<'_> {
    /// The command that drops the object of `entry`, if it has one.
    pub fn drop(&self, entry: &Entry<'_>) -> Result<Option<Command>, MalformedEntry> {
        let Some(drop) = present(entry.drop) else { return Ok(None) };
        let (unlink, end) = large_object::UNLINK_IF_EXISTS;
        Ok(Some(match (entry.kind, self.options.if_exists) {
            (Kind::BlobMetadata, false) => {
                large_object::for_each(entry, b"SELECT pg_catalog.lo_unlink('", b"')")?
            }
            (Kind::BlobMetadata, true) => large_object::for_each(entry, unlink, end)?,
            (Kind::Blob, true) => Command::Once(Self::drop_large_object(entry.object.oid)),
            (kind, true) if !drop.starts_with(b"--") => Command::Once(with_if_exists(kind, drop)),
            _ => Command::Once(drop.to_vec()),
        }))
    }
}

fn with_if_exists(kind: Kind, drop: &[u8]) -> Vec<u8> {
    let (alter, rest) = match drop.strip_prefix(b"ALTER TABLE") {
        Some(rest) => (&b"ALTER TABLE IF EXISTS"[..], rest),
        None => (&b""[..], drop),
    };
    let object = match kind {
        Kind::Default | Kind::DatabaseProperties => None,
        // A view in a dependency loop is "dropped" by replacing it with a stub.
        _ if rest.starts_with(b"CREATE OR REPLACE VIEW") => None,
        Kind::Constraint | Kind::CheckConstraint | Kind::FkConstraint => Some("CONSTRAINT"),
        kind => Some(kind.name()),
    };
    match object.and_then(|object| end_of_keywords(rest, format!("DROP {object}").as_bytes())) {
        Some(end) => [alter, &rest[..end], b" IF EXISTS", &rest[end..]].concat(),
        None => [alter, rest].concat(),
    }
}

/// Where the first `keywords` in `sql` that are not part of a quoted name end.
pub(super) fn end_of_keywords(sql: &[u8], keywords: &[u8]) -> Option<usize> {
    let unquoted = |&at: &usize| memchr::memchr_iter(b'"', &sql[..at]).count().is_multiple_of(2);
    memmem::find_iter(sql, keywords).find(unquoted).map(|at| at + keywords.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_looks_like_the_keywords_is_left_alone() {
        let drop = b"ALTER TABLE ONLY \"DROP CONSTRAINT\" DROP CONSTRAINT c;\n";
        assert_eq!(
            with_if_exists(Kind::FkConstraint, drop),
            b"ALTER TABLE IF EXISTS ONLY \"DROP CONSTRAINT\" DROP CONSTRAINT IF EXISTS c;\n"
        );
    }
}
