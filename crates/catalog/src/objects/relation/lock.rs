//! Locks tables, so that nobody can alter, empty or drop them while they are dumped.

use crate::framework::prelude::*;

/// Many tables share a command to save round trips; the timeout applies to each command.
const TABLES_PER_COMMAND: usize = 2000;

/// Takes the locks on the leading connection, where they last until the dump ends.
pub(in crate::objects) fn lock(reader: &mut Reader<'_>, tables: &[Id]) -> Result<()> {
    for batch in tables.chunks(TABLES_PER_COMMAND) {
        let db = &reader.db;
        let timeout = db.options.lock_wait_timeout.as_ref();
        let mut sql = db.sql();
        if let Some(timeout) = timeout {
            sql.raw("SET statement_timeout = ").literal(timeout).raw("; ");
        }
        sql.raw("LOCK TABLE ").list(", ", batch, |sql, &id| sql.text(&db.qualified(id)));
        sql.raw(" IN ACCESS SHARE MODE");
        if timeout.is_some() {
            sql.raw("; SET statement_timeout = 0");
        }
        reader.query(&sql)?;
    }
    Ok(())
}
