//! Creates and writes large objects by the set, and one by one only to find those that fail.

use std::borrow::Cow;
use std::fmt::Display;

use pg::Param;
use toc::{Command, Entry, Oid, Renderer, Sql};

use super::LoadError;
use super::resume::Record;
use super::worker::Worker;
use crate::Result;
use crate::source::{ObjectPiece, Objects};

/// Writes pieces that lie end to end in `$1`.
const WRITE: &str = "
    SELECT pg_catalog.count(pg_catalog.lo_put(object, at, pg_catalog.substr($1::pg_catalog.bytea, start, length)))
      FROM ROWS FROM (pg_catalog.unnest($2::pg_catalog.oid[]), pg_catalog.unnest($3::pg_catalog.int8[]),
                      pg_catalog.unnest($4::pg_catalog.int4[]), pg_catalog.unnest($5::pg_catalog.int4[]))
        AS piece (object, at, start, length)";

/// The command that creates `oids`.
pub(super) fn creation(oids: Vec<Oid>) -> Command {
    let (before, after) = (b"SELECT pg_catalog.lo_create('".into(), b"')".into());
    Command::PerLargeObject { before, after, oids }
}

/// All of a command in as few statements as can be.
pub(super) fn as_one_text(command: &Command) -> Cow<'_, [u8]> {
    let Command::PerLargeObject { before, after, oids } = command else {
        return command.texts().next().unwrap_or_default();
    };
    let mut sql = Sql::default();
    let function = before.strip_prefix(b"SELECT ").and_then(|call| call.strip_suffix(b"('"));
    let is_privilege = before.starts_with(b"GRANT ") || before.starts_with(b"REVOKE ");
    match function {
        _ if oids.is_empty() => {}
        Some(function) => {
            sql.raw("SELECT pg_catalog.count(").text(function).raw("(object))");
            sql.raw(" FROM pg_catalog.unnest('")
                .text(&array(oids))
                .raw("'::pg_catalog.oid[]) object");
        }
        None if before.ends_with(b" oid = '") => {
            let query = &before[..before.len() - 1];
            sql.text(query).raw("ANY ('").text(&array(oids)).raw("')");
        }
        None if is_privilege => _ = sql.text(before).list(", ", oids, Sql::number).text(after),
        None => command.texts().for_each(|text| _ = sql.text(&text)),
    }
    sql.into_bytes().into()
}

fn array(numbers: impl IntoIterator<Item = impl Display>) -> Sql {
    let mut sql = Sql::default();
    sql.raw("{").list(",", numbers, Sql::number).raw("}");
    sql
}

impl Worker<'_, '_> {
    /// Runs a command for each of its objects, and returns those for which it failed.
    pub(super) fn for_each_object(&mut self, command: &Command) -> Result<Vec<Oid>> {
        let Command::PerLargeObject { oids, .. } = command else { return Ok(Vec::new()) };
        let mut failed = Vec::new();
        if self.attempt_sql(&as_one_text(command))?.is_err() {
            for (&oid, sql) in oids.iter().zip(command.texts()) {
                if let Err(cause) = self.attempt_sql(&sql)? {
                    self.report(LoadError::LargeObject { oid, cause })?;
                    failed.push(oid);
                }
            }
        }
        Ok(failed)
    }

    /// Creates the objects of an entry. One whose OID is taken keeps its owner and its bytes.
    pub(super) fn create_large_objects(
        &mut self,
        entry: &Entry<'_>,
        definition: Vec<Command>,
    ) -> Result<()> {
        let oids = match definition.into_iter().next() {
            Some(Command::PerLargeObject { oids, .. }) => oids,
            Some(Command::Once(_)) => vec![entry.object.oid],
            None => Vec::new(),
        };
        let count = oids.len();
        let refused = self.create_each(oids)?;
        if refused.len() == count || self.is_finished_once_defined(entry) {
            return Ok(());
        }
        let mut commands = self.run.renderer.finish(entry)?;
        for command in &mut commands {
            if let Command::PerLargeObject { oids, .. } = command {
                oids.retain(|oid| !refused.contains(oid));
            }
        }
        self.run_commands(entry, commands)
    }

    /// Returns the objects that could not be created.
    fn create_each(&mut self, oids: Vec<Oid>) -> Result<Vec<Oid>> {
        let refused = self.for_each_object(&creation(oids))?;
        self.run.refused_objects.lock().extend(&refused);
        self.record(refused.iter().copied().map(Record::RefusedObject))?;
        Ok(refused)
    }

    pub(super) fn write_objects(&mut self, objects: &Objects) -> Result<()> {
        if self.run.job.data_creates_objects {
            self.create_from_data(objects)?;
        }
        let is_wanted = |piece: &ObjectPiece| {
            piece.length > 0 && !self.run.refused_objects.lock().contains(&piece.oid)
        };
        let mut end = 0;
        let placed = objects.pieces.iter().map(|&piece| {
            end += piece.length;
            (piece, end - piece.length)
        });
        let pieces: Vec<_> = placed.filter(|(piece, _)| is_wanted(piece)).collect();
        if pieces.is_empty() || self.put(&objects.bytes, &pieces)?.is_ok() {
            return Ok(());
        }
        for (piece, start) in pieces {
            let bytes = &objects.bytes[start..][..piece.length];
            if let Err(cause) = self.put(bytes, &[(piece, 0)])?
                && self.run.refused_objects.lock().insert(piece.oid)
            {
                self.report(LoadError::LargeObject { oid: piece.oid, cause })?;
            }
        }
        Ok(())
    }

    /// Writes pieces, each of which is given with its start in `bytes`.
    fn put(
        &mut self,
        bytes: &[u8],
        pieces: &[(ObjectPiece, usize)],
    ) -> Result<Result<(), pg::Error>> {
        let columns = [
            array(pieces.iter().map(|(piece, _)| piece.oid)),
            array(pieces.iter().map(|(piece, _)| piece.offset)),
            array(pieces.iter().map(|(_, start)| start + 1)),
            array(pieces.iter().map(|(piece, _)| piece.length)),
        ];
        let texts = columns.iter().map(|column| Param::Text(column));
        let params: Vec<_> = [Param::Binary(bytes)].into_iter().chain(texts).collect();
        self.attempt(|connection| connection.execute_with(WRITE, &params))
    }

    fn create_from_data(&mut self, objects: &Objects) -> Result<()> {
        let firsts = objects.pieces.iter().filter(|piece| piece.offset == 0);
        let oids: Vec<Oid> = firsts.map(|piece| piece.oid).collect();
        if self.run.settings.options.clean {
            let drops: Vec<_> = oids.iter().copied().map(Renderer::drop_large_object).collect();
            // An object that stays is reported when it cannot be created.
            let _ = self.attempt_sql(&drops.concat())?;
        }
        self.create_each(oids).map(drop)
    }
}
