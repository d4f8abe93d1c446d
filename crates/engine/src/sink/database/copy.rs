//! Loads rows with COPY.

use std::ops::Range;

use toc::{Entry, Sql};

use super::LoadError;
use super::run::Run;
use super::share::{Failure, Load, Segment, Share};
use super::worker::{Worker, survivable};
use crate::Result;
use crate::source::RowFormat;
use crate::source::database::binary;

#[derive(Clone, Copy, Default)]
pub(super) struct CopyCommand {
    /// Gives the table a new file first. Rows then lie in the order of the entry, and are not
    /// logged where `wal_level` is `minimal`.
    pub(super) truncate: bool,
    /// Spares index builds and the first vacuum from writing every page again. Needs `truncate`.
    pub(super) freeze: bool,
}

impl CopyCommand {
    pub(super) fn sql(self, run: &Run<'_>, entry: &Entry<'_>) -> Sql {
        let mut sql = run.renderer.dialect().sql();
        if self.truncate {
            sql.raw("TRUNCATE TABLE ONLY ").text(&run.renderer.qualified_name(entry)).raw(";\n");
        }
        let copy = entry.copy.unwrap_or_default().trim_ascii_end();
        sql.text(copy.strip_suffix(b";").unwrap_or(copy));
        sql.raw(match (self.freeze, run.source.row_format(entry.id)) {
            (false, RowFormat::Text) => ";\n",
            (true, RowFormat::Text) => " (FREEZE);\n",
            (false, RowFormat::Binary) => " (FORMAT binary);\n",
            (true, RowFormat::Binary) => " (FORMAT binary, FREEZE);\n",
        });
        sql
    }
}

/// What goes before and after the rows of each COPY.
pub(super) fn frame(run: &Run<'_>, entry: &Entry<'_>) -> (&'static [u8], &'static [u8]) {
    match run.source.row_format(entry.id) {
        RowFormat::Text => (b"", b""),
        RowFormat::Binary => (binary::HEADER, binary::TRAILER),
    }
}

impl<'a> Worker<'_, 'a> {
    pub(super) fn copy_segment(
        &mut self,
        entry: &Entry<'a>,
        load: &Load<'a>,
        share: &mut Share,
    ) -> Result<Segment> {
        let run = self.run;
        let sql = load.method.copy.sql(run, entry);
        let mut copy = match survivable(self.connection.copy_in(&sql))? {
            Ok(copy) => copy,
            Err(cause) => {
                load.give_up(share, LoadError::query(entry, &sql, cause).into());
                return Ok(Segment::default());
            }
        };
        let (header, trailer) = frame(run, entry);
        copy.write(header)?;
        let segment = load.read_segment(run, share, &mut |chunk| Ok(copy.write(chunk.bytes())?))?;
        copy.write(trailer)?;
        match survivable(copy.finish())? {
            Ok(rows) => load.note_rows(rows),
            Err(cause) => {
                let error = LoadError::copy(entry, cause.clone());
                let place = line_of(&cause, entry).and_then(|(_, line)| segment.locate(line));
                if let Some((part, line)) = place {
                    load.fail(part, Failure::Row(line, cause));
                }
                load.give_up(share, error.into());
            }
        }
        Ok(segment)
    }
}

/// Finds the number in a context such as `COPY t, line 7, column c: "x"`, in any language.
fn line_of(error: &pg::Error, entry: &Entry<'_>) -> Option<(Range<usize>, u64)> {
    let context = error.server()?.context.as_deref()?;
    let own_table = format!("COPY {}", String::from_utf8_lossy(entry.tag));
    let after_name = match context.find(&own_table) {
        Some(at) => at + own_table.len(),
        // Rows that go through a partition root are blamed on the root.
        None => context.find("COPY ").and_then(|at| Some(at + context[at..].find(',')?))?,
    };
    let start = after_name + context[after_name..].find(',')?;
    let start = start + context[start..].find(|it: char| it.is_ascii_digit())?;
    let digits = start..start + context[start..].bytes().take_while(u8::is_ascii_digit).count();
    Some((digits.clone(), context[digits].parse().ok()?))
}

/// The same error, with `line` for the line that the server counted from the start of its COPY.
pub(super) fn at_line(mut error: pg::Error, entry: &Entry<'_>, line: u64) -> pg::Error {
    if let Some((digits, _)) = line_of(&error, entry)
        && let pg::Error::Server(server) = &mut error
        && let Some(context) = &mut server.context
    {
        context.replace_range(digits, &line.to_string());
    }
    error
}
