//! The tables in the target that say what is committed.

use pg::{Connection, Row};
use toc::{DumpId, Entry, Oid, Sql};

use super::Earlier;
use crate::Result;
use crate::sink::database::LoadError;
use crate::sink::database::share::Amount;
use crate::sink::database::stages::Action;
use crate::sink::database::worker::Worker;

/// The canary is unlogged, so it loses its row exactly when restored unlogged tables lose theirs.
/// The key lets records be deleted where a publication takes in all tables.
const CREATE: &str = "
    CREATE SCHEMA pghaul_resume;
    COMMENT ON SCHEMA pghaul_resume IS 'The progress of an unfinished pghaul restore --resume';
    CREATE TABLE pghaul_resume.restore (fingerprint text, part_bytes bigint);
    CREATE TABLE pghaul_resume.ledger (
        kind text, id bigint, part bigint, rows bigint, bytes bigint, errors bigint,
        PRIMARY KEY (id, kind, part));
    CREATE UNLOGGED TABLE pghaul_resume.canary AS SELECT true AS alive;";

/// Something that is committed.
#[derive(Clone, Copy)]
pub(in crate::sink::database) enum Record {
    Done { entry: DumpId, action: Action },
    Part { entry: DumpId, number: usize, amount: Amount },
    RefusedObject(Oid),
}

impl Record {
    pub(in crate::sink::database) fn restored(entry: &Entry<'_>) -> Record {
        Record::Done { entry: entry.id, action: Action::Create }
    }

    /// Appends all of the record's columns but the last.
    fn write(self, sql: &mut Sql) -> &mut Sql {
        let (kind, id, part, amount) = match self {
            Record::Done { entry, action: Action::Drop } => ("dropped", entry.get(), 0, None),
            Record::Done { entry, action: Action::Create } => ("restored", entry.get(), 0, None),
            Record::Part { entry, number, amount } => ("part", entry.get(), number, Some(amount)),
            Record::RefusedObject(oid) => ("refused", oid.0, 0, None),
        };
        let Amount { rows, bytes } = amount.unwrap_or_default();
        sql.raw("'").raw(kind).raw("', ").list(
            ", ",
            [id.into(), part as u64, rows, bytes],
            Sql::number,
        )
    }

    fn read(row: Row<'_>) -> Result<Record, pg::Error> {
        Ok(match row.bytes(0)? {
            b"dropped" => Record::Done { entry: row.parse(1)?, action: Action::Drop },
            b"restored" => Record::Done { entry: row.parse(1)?, action: Action::Create },
            b"part" => {
                let amount = Amount { rows: row.parse(3)?, bytes: row.parse(4)? };
                Record::Part { entry: row.parse(1)?, number: row.parse(2)?, amount }
            }
            b"refused" => Record::RefusedObject(row.parse(1)?),
            _ => return Err(pg::Error::Unexpected("a ledger record of an unknown kind".into())),
        })
    }
}

pub(super) fn exists(connection: &mut Connection) -> Result<bool> {
    let query = "SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'pghaul_resume'";
    Ok(!connection.query(query)?.is_empty())
}

impl Worker<'_, '_> {
    pub(super) fn start_ledger(&mut self, fingerprint: u64) -> Result<()> {
        let feeds = &self.run.feeds;
        let part_bytes = feeds.fixed_part_bytes.get_or_init(|| feeds.part_bytes(None));
        Ok(self.connection.execute(format!(
            "{}{CREATE}
             INSERT INTO pghaul_resume.restore VALUES ('{fingerprint}', {part_bytes})",
            self.hush_event_triggers()
        ))?)
    }

    pub(super) fn check_ledger(&mut self, fingerprint: u64) -> Result<()> {
        let rows = self.connection.query("SELECT * FROM pghaul_resume.restore")?;
        let row = rows.only()?;
        if row.parse::<u64>(0)? != fingerprint {
            return Err(LoadError::OtherRestore.into());
        }
        let part_bytes = row.parse(1)?;
        self.run.feeds.fixed_part_bytes.get_or_init(|| part_bytes);
        Ok(())
    }

    pub(super) fn read_records(&mut self) -> Result<Earlier> {
        let mut earlier = Earlier::default();
        self.connection.for_each_row("SELECT * FROM pghaul_resume.ledger", |row| {
            earlier.note(Record::read(row)?, row.parse(5)?);
            Ok::<_, pg::Error>(())
        })?;
        Ok(earlier)
    }

    /// Adds records to the ledger, if there is one, in the transaction that is open.
    pub(in crate::sink::database) fn record(
        &mut self,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<()> {
        let mut sql = self.sql();
        self.write_records(records, &mut sql);
        if sql.is_empty() { Ok(()) } else { Ok(self.connection.execute(sql)?) }
    }

    /// Appends the command that does so. The errors since the last record go with the first.
    pub(in crate::sink::database) fn write_records(
        &mut self,
        records: impl IntoIterator<Item = Record>,
        sql: &mut Sql,
    ) {
        let mut records = records.into_iter().peekable();
        if !self.run.keeps_ledger() || records.peek().is_none() {
            return;
        }
        self.as_ledger_owner(sql).raw("INSERT INTO pghaul_resume.ledger VALUES ");
        sql.list(", ", records, |sql, record| {
            record.write(sql.raw("(")).raw(", ").number(std::mem::take(&mut self.errors)).raw(")")
        });
        sql.raw(" ON CONFLICT DO NOTHING;\n");
    }

    /// Strikes out what is recorded as restored of these entries.
    pub(in crate::sink::database) fn forget(&mut self, entries: &[DumpId]) -> Result<()> {
        let mut sql = self.sql();
        self.as_ledger_owner(&mut sql).raw("DELETE FROM pghaul_resume.ledger");
        sql.raw(" WHERE kind IN ('restored', 'part') AND id = ANY ('{");
        Ok(self.connection.execute(sql.list(",", entries, Sql::number).raw("}')"))?)
    }

    pub(super) fn canary_lives(&mut self) -> Result<bool> {
        Ok(!self.connection.query("SELECT FROM pghaul_resume.canary")?.is_empty())
    }

    pub(super) fn rearm_canary(&mut self) -> Result<()> {
        Ok(self.connection.execute("INSERT INTO pghaul_resume.canary VALUES (true)")?)
    }

    /// The commands that drop the ledger, if there is one and nothing is left to try again.
    pub(in crate::sink::database) fn close_ledger(&mut self) -> Result<Vec<u8>> {
        let mut sql = self.sql();
        if !self.run.keeps_ledger() {
            return Ok(Vec::new());
        }
        self.as_ledger_owner(&mut sql);
        self.connection.execute(&sql)?;
        if self.run.errors() > 0 {
            self.run.context.warn(
                "the ledger stays in the schema \"pghaul_resume\", since there were errors",
                Some("Run the same command to try the entries that failed again, or drop that schema."),
            );
            return Ok(Vec::new());
        }
        Ok([self.hush_event_triggers(), "DROP SCHEMA pghaul_resume CASCADE"].concat().into())
    }

    /// Appends what makes the session a user that may write the ledger.
    fn as_ledger_owner<'s>(&mut self, sql: &'s mut Sql) -> &'s mut Sql {
        let options = &self.run.settings.options;
        if options.use_set_session_authorization || options.superuser.is_some() {
            self.session.forget();
            sql.raw("RESET SESSION AUTHORIZATION;\n");
        }
        sql
    }

    /// Event triggers, such as those just restored, should not see the ledger come and go.
    fn hush_event_triggers(&self) -> &'static str {
        match self.connection.parameter(c"is_superuser") {
            Some(b"on") if self.connection.server_version() >= 170_000 => {
                "SET LOCAL event_triggers = off;"
            }
            Some(b"on") => "SET LOCAL session_replication_role = replica;",
            _ => "",
        }
    }
}
