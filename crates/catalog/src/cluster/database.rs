//! Lists the databases of a cluster.

use toc::shown;

use super::{Database, Script};
use crate::error::Result;
use crate::pattern;

/// The databases by name. One whose drop was cut short has a connection limit of -2, and is lost.
pub(super) fn read(script: &mut Script<'_>) -> Result<Vec<Database>> {
    let mut sql = script.options.dialect.sql();
    sql.raw("SELECT datname, false");
    for excluded in &script.options.exclude_databases {
        pattern::name_condition(sql.raw(" OR "), excluded, "datname")?;
    }
    sql.raw(" FROM pg_database WHERE datallowconn AND datconnlimit <> -2");
    let rows = script.connection.query(sql.raw(" AND datname <> 'template0' ORDER BY datname"))?;
    rows.iter()
        .map(|row| Ok(Database { name: row.bytes(0)?.into(), excluded: row.bool(1)? }))
        .collect()
}

/// `postgres` and `template1` are dropped by their own dumps, each while the other is there.
pub(super) fn write_drops(script: &mut Script<'_>, databases: &[Database]) {
    script.begin("Drop databases (except postgres and template1)", databases);
    for Database { name, excluded } in databases {
        if matches!(&**name, b"postgres" | b"template1") {
            continue;
        }
        script.drop("DATABASE", name);
        if *excluded {
            let name = shown(name);
            let message =
                format!("the script drops database \"{name}\", which it does not restore");
            script.warnings.push(message.into());
        }
    }
    script.end();
}
