//! `--resume`: finds out what interrupted runs did, and leaves it out of this one.
//!
//! The [`ledger`] lives in the target, and each record is written in the same transaction as the
//! work that it stands for. The [`guard`] sees to it that nobody else is still writing.

mod guard;
mod ledger;
mod redo;

use foldhash::HashMap;
pub(super) use guard::Guard;
pub(super) use ledger::Record;
use pg::Connector;
use toc::{DumpId, Entry, Kind, Oid};
use xxhash_rust::xxh3::xxh3_64;

use super::LoadError;
use super::error::qualified;
use super::run::Run;
use super::server::Existing;
use super::share::Amount;
use super::stages::{Action, Agenda};
use super::tables::Creator;
use super::worker::Worker;
use crate::Result;

/// What interrupted runs committed.
#[derive(Default)]
pub(super) struct Earlier {
    /// With the number of errors that each had.
    done: HashMap<(DumpId, Action), u64>,
    parts: HashMap<DumpId, HashMap<usize, Amount>>,
    refused_objects: Vec<Oid>,
    errors: u64,
}

impl Earlier {
    fn note(&mut self, record: Record, errors: u64) {
        self.errors += errors;
        match record {
            Record::Done { entry, action } => _ = self.done.insert((entry, action), errors),
            Record::Part { entry, number, amount } => {
                self.parts.entry(entry).or_default().insert(number, amount);
            }
            Record::RefusedObject(oid) => self.refused_objects.push(oid),
        }
    }

    pub(super) fn has_parts_of(&self, entry: DumpId) -> bool {
        self.parts.contains_key(&entry)
    }

    pub(super) fn part(&self, entry: DumpId, number: usize) -> Option<Amount> {
        self.parts.get(&entry)?.get(&number).copied()
    }

    fn is_restored(&self, entry: &Entry<'_>) -> bool {
        self.done.contains_key(&(entry.id, Action::Create))
    }

    fn has_begun(&self, entry: &Entry<'_>) -> bool {
        self.is_restored(entry) || self.has_parts_of(entry.id)
    }
}

/// Whether an interrupted run created the database `name`. It may have died before the ledger.
pub(super) fn made_earlier(
    worker: &mut Worker<'_, '_>,
    connector: &Connector,
    name: &[u8],
) -> Result<bool> {
    let mut sql = worker.sql();
    // A drop that was cut short leaves a database to which nobody can connect.
    sql.raw("SELECT FROM pg_catalog.pg_database WHERE datconnlimit <> -2 AND datname = ");
    if worker.connection.query(sql.literal(name))?.is_empty() {
        return Ok(false);
    }
    let mut connection = worker.run.context.connect(&connector.for_database(name))?;
    let is_blank = Existing::matching(&mut connection, "c.oid >= 16384")?.is_empty();
    Ok(ledger::exists(&mut connection)? || (is_blank && !worker.run.settings.options.clean))
}

impl<'a> Worker<'_, 'a> {
    /// Starts a ledger, or takes out of `agenda` what the one that is there has recorded.
    pub(super) fn take_up(&mut self, agenda: &mut Agenda) -> Result<()> {
        let run = self.run;
        let fingerprint = fingerprint(run, agenda);
        let earlier = if ledger::exists(&mut self.connection)? {
            self.check_ledger(fingerprint)?;
            self.undo_what_must_be_redone(&agenda.creations)?;
            self.adopt_records()?
        } else {
            self.refuse_loaded_tables(agenda)?;
            self.start_ledger(fingerprint)?;
            Earlier::default()
        };
        for (positions, action) in
            [(&mut agenda.drops, Action::Drop), (&mut agenda.creations, Action::Create)]
        {
            positions
                .retain(|&position| !earlier.done.contains_key(&(run.toc.at(position).id, action)));
        }
        run.earlier.get_or_init(|| earlier);
        Ok(())
    }

    /// Keeps a second run of a restore that has finished from loading every row again.
    fn refuse_loaded_tables(&mut self, agenda: &Agenda) -> Result<()> {
        if self.run.settings.options.clean {
            return Ok(());
        }
        let condition = "CASE WHEN c.relkind = 'r' AND c.oid >= 16384 THEN pg_catalog.pg_relation_size(c.oid) > 0 END";
        let loaded = Existing::matching(&mut self.connection, condition)?;
        let mut entries = agenda.creations.iter().map(|&position| self.run.toc.at(position));
        match entries.find(|entry| entry.kind == Kind::Table && loaded.has(entry)) {
            Some(table) => Err(LoadError::NoLedger(qualified(&table)).into()),
            None => Ok(()),
        }
    }

    /// Has this run know what the earlier ones knew.
    fn adopt_records(&mut self) -> Result<Earlier> {
        let run = self.run;
        let earlier = self.read_records()?;
        let errors = earlier.errors;
        run.refused_objects.lock().extend(&earlier.refused_objects);
        for (position, entry) in run.toc.iter().enumerate().filter(|(_, it)| it.kind == Kind::Table)
        {
            let Some(&errors) = earlier.done.get(&(entry.id, Action::Create)) else { continue };
            run.tables.note_created(position, Creator::ResumedRun);
            if errors > 0 {
                run.tables.note_error(position);
            }
        }
        run.context.info(format_args!("resuming after {} entries", earlier.done.len()));
        if errors > 0 {
            run.context
                .warn(&format!("errors carried over from before the interruption: {errors}"), None);
            run.count_errors(errors);
        }
        Ok(earlier)
    }
}

/// Stands for the archive and for every option that changes the result.
fn fingerprint(run: &Run<'_>, agenda: &Agenda) -> u64 {
    let sizes: Vec<_> = (0..run.toc.len()).filter_map(|at| run.feeds.size(at)).collect();
    let source = (run.job.resume, sizes, run.source.access());
    let options = (&run.settings.options, run.settings.no_data_for_failed_tables);
    // Another release may cut data in other places.
    let release = env!("CARGO_PKG_VERSION");
    let whole = (release, source, options, &agenda.drops, &agenda.creations);
    xxh3_64(format!("{whole:?}").as_bytes())
}
