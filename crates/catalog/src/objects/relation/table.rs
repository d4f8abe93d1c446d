//! The definition of a table, a foreign table or a materialized view.

use toc::Major;

use super::{Persistence, Relation, RelationKind, ReplicaIdentity, table_upgrade, view};
use crate::array;
use crate::framework::prelude::*;
use crate::objects::check::Check;
use crate::objects::column::{Column, Generated, NotNull};
use crate::objects::column_default::ColumnDefault;

/// The first major that takes `NOT NULL column` in the list of a table's constraints.
const NOT_NULL_AS_CONSTRAINT: Major = Major(18);

pub(super) fn write_create(
    out: &Output<'_>,
    table: &Relation,
    subject: &Subject<'_>,
    sql: &mut Sql,
) -> Result<()> {
    let class = &table.class;
    let is_unlogged =
        class.persistence == Persistence::Unlogged && class.kind != RelationKind::Partitioned;
    subject.write(sql.raw(if is_unlogged { "CREATE UNLOGGED " } else { "CREATE " }));
    if class.kind == RelationKind::MaterializedView {
        write_options(table, sql);
        sql.raw(" AS\n").text(view::query(table)).raw("\n  WITH NO DATA;\n");
        out.extension_dependencies(out.id, subject, sql);
    } else {
        write_elements(out.db, table, sql);
        write_clauses(out.db, table, sql);
    }
    if let Some(files) = &table.files {
        table_upgrade::write(out, table, files, sql)?;
    }
    for column in table.live_columns() {
        if inherited_column_not_null(out.db, table, column).is_some() && !lists_not_null(out.db) {
            column.alter(out, sql).raw(" SET NOT NULL;\n");
        }
        column.write_settings(out, sql);
    }
    write_settings(out, table, sql);
    Ok(())
}

/// The composite type that gives the table its columns. A binary upgrade ties them afterwards.
fn of_type<'a>(db: &Database, table: &'a Relation) -> Option<&'a [u8]> {
    table.details.of_type.as_deref().filter(|_| !db.options.binary_upgrade)
}

/// Appends the list of columns and constraints.
fn write_elements(db: &Database, table: &Relation, sql: &mut Sql) {
    if let Some(type_name) = of_type(db, table) {
        sql.raw(" OF ").text(type_name);
    }
    let mut list = Elements { sql, is_empty: true };
    for column in &table.columns {
        if table.declares(column, db) {
            write_column(db, table, column, &mut list);
        } else if let Some(not_null) = inherited_column_not_null(db, table, column)
            && lists_not_null(db)
        {
            write_not_null(list.next(), not_null, Some(column.name()));
        }
    }
    for (id, check) in Check::inline_ones(db, table) {
        // A partition must have its parent's constraints before it can be attached.
        if check.is_local || table.class.is_partition {
            list.next().raw("CONSTRAINT ").ident(&db[id].name).raw(" ").text(&check.definition);
        }
    }
    match (list.is_empty, of_type(db, table)) {
        (false, _) => sql.raw("\n)"),
        (true, None) => sql.raw(" (\n)"),
        (true, Some(_)) => sql,
    };
}

struct Elements<'s> {
    sql: &'s mut Sql,
    is_empty: bool,
}

impl Elements<'_> {
    fn next(&mut self) -> &mut Sql {
        let is_first = std::mem::replace(&mut self.is_empty, false);
        self.sql.raw(if is_first { " (\n    " } else { ",\n    " })
    }
}

fn write_column(db: &Database, table: &Relation, column: &Column, list: &mut Elements<'_>) {
    let default = (column.default)
        .filter(|&id| db[id].inline && !db[id].parts.is_empty())
        .and_then(|id| db.get::<ColumnDefault>(id));
    let not_null = column.not_null.as_ref().filter(|not_null| {
        not_null.is_local || table.class.is_partition || db.options.binary_upgrade
    });
    let is_typed = of_type(db, table).is_some();
    if is_typed && default.is_none() && not_null.is_none() {
        return;
    }
    let sql = list.next().ident(column.name());
    if column.attribute.is_dropped {
        sql.raw(" INTEGER /* dummy */");
        return;
    }
    if !is_typed {
        sql.raw(" ").text(&column.attribute.type_name);
    }
    if let Some(ColumnDefault { expression, .. }) = default {
        match column.attribute.generated {
            Generated::No => sql.raw(" DEFAULT ").text(expression),
            Generated::Stored => sql.raw(" GENERATED ALWAYS AS (").text(expression).raw(") STORED"),
            Generated::Virtual => sql.raw(" GENERATED ALWAYS AS (").text(expression).raw(")"),
        };
    }
    if let Some(not_null) = not_null {
        write_not_null(sql.raw(" "), not_null, None);
    }
    column.write_collation(sql);
}

fn write_not_null(sql: &mut Sql, not_null: &NotNull, column: Option<&[u8]>) {
    if let Some(name) = &not_null.name {
        sql.raw("CONSTRAINT ").ident(name).raw(" ");
    }
    sql.raw("NOT NULL");
    if let Some(column) = column {
        sql.raw(" ").ident(column);
    }
    if not_null.no_inherit {
        sql.raw(" NO INHERIT");
    }
}

/// The table's own `NOT NULL` on a column that it does not declare.
fn inherited_column_not_null<'c>(
    db: &Database,
    table: &Relation,
    column: &'c Column,
) -> Option<&'c NotNull> {
    let is_inherited = !column.attribute.is_dropped && !table.declares(column, db);
    column.not_null.as_ref().filter(|not_null| is_inherited && not_null.is_local)
}

fn lists_not_null(db: &Database) -> bool {
    db.session.major.max(db.session.target) >= NOT_NULL_AS_CONSTRAINT
}

/// Appends what follows the list of columns, and ends the command.
fn write_clauses(db: &Database, table: &Relation, sql: &mut Sql) {
    let details = &table.details;
    if !table.parents.is_empty() && !table.class.is_partition && !db.options.binary_upgrade {
        sql.raw("\nINHERITS (");
        sql.list(", ", &table.parents, |sql, &parent| sql.text(&db.qualified(parent))).raw(")");
    }
    match table.class.kind {
        RelationKind::Partitioned => sql.raw("\nPARTITION BY ").text(&details.body),
        RelationKind::Foreign => sql.raw("\nSERVER ").ident(&details.body),
        _ => sql,
    };
    write_options(table, sql);
    if let Some(options) = &details.foreign_options {
        sql.raw("\nOPTIONS (\n    ").text(options).raw("\n)");
    }
    sql.raw(";\n");
}

fn write_options(table: &Relation, sql: &mut Sql) {
    let lists = [(&table.details.options, ""), (&table.details.toast_options, "toast.")];
    let mut lists =
        lists.into_iter().filter_map(|(list, prefix)| Some((list.as_ref()?, prefix))).peekable();
    if lists.peek().is_some() {
        sql.raw("\nWITH (");
        sql.list(", ", lists, |sql, (list, prefix)| array::reloptions(sql, list, prefix)).raw(")");
    }
}

fn write_settings(out: &Output<'_>, table: &Relation, sql: &mut Sql) {
    let replica_identity = match table.class.replica_identity {
        _ if table.class.kind == RelationKind::Foreign => None,
        ReplicaIdentity::DefaultOrIndex => None,
        ReplicaIdentity::Nothing => Some(" REPLICA IDENTITY NOTHING;\n"),
        ReplicaIdentity::Full => Some(" REPLICA IDENTITY FULL;\n"),
    };
    let row_security = table.class.forces_row_security.then_some(" FORCE ROW LEVEL SECURITY;\n");
    for setting in [replica_identity, row_security].into_iter().flatten() {
        sql.raw("\nALTER TABLE ONLY ").text(&out.qualified()).raw(setting);
    }
}
