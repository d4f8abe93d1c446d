//! What a binary upgrade does to a new table so that it fits the old table's files.
//!
//! The table was created with all its columns and without parents. These commands bring back the
//! dropped columns, the inheritance and the state that only the catalogs hold.

use super::files::Files;
use super::{Relation, RelationKind};
use crate::framework::prelude::*;
use crate::objects::check::Check;
use crate::objects::column::Column;

pub(super) fn write(
    out: &Output<'_>,
    table: &Relation,
    files: &Files,
    sql: &mut Sql,
) -> Result<()> {
    let mut regclass = out.sql();
    regclass.literal(&out.qualified()).raw("::pg_catalog.regclass");
    let upgrade = Upgrade { out, table, regclass: &regclass };
    for (number, value) in files.missing_values() {
        sql.raw("\n-- set missing value.\nSELECT pg_catalog.binary_upgrade_set_missing_value(");
        sql.text(&regclass).raw(",").literal(table.column(number)?.name());
        sql.raw(",").literal(value).raw(");\n\n");
    }
    let kind = table.class.kind;
    if kind != RelationKind::MaterializedView {
        upgrade.write_dropped_columns(files, sql);
        upgrade.write_inherited_columns(sql);
        upgrade.write_inherited_not_nulls(sql);
        upgrade.write_inherited_checks(sql);
        upgrade.write_parents(sql);
    }
    if matches!(kind, RelationKind::Table | RelationKind::MaterializedView) {
        files.write_horizons(&regclass, sql);
    }
    if kind == RelationKind::MaterializedView && table.class.is_populated {
        sql.raw("\n-- For binary upgrade, mark materialized view as populated\n");
        sql.raw("UPDATE pg_catalog.pg_class\nSET relispopulated = 't'\nWHERE oid = ");
        sql.text(&regclass).raw(";\n");
    }
    Ok(())
}

struct Upgrade<'a> {
    out: &'a Output<'a>,
    table: &'a Relation,
    /// The table's name as a `regclass` constant.
    regclass: &'a [u8],
}

impl Upgrade<'_> {
    fn alter<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        self.out.db.alter_table(sql, "ONLY ", self.out.id)
    }

    fn write_dropped_columns(&self, files: &Files, sql: &mut Sql) {
        if files.dropped_layouts.is_empty() {
            return;
        }
        let dropped = self.table.columns.iter().filter(|column| column.attribute.is_dropped);
        sql.raw("\n-- For binary upgrade, recreate dropped columns.\n");
        sql.raw("UPDATE pg_catalog.pg_attribute\n");
        sql.raw("SET attlen = v.dlen, attalign = v.dalign, attbyval = false\nFROM (VALUES ");
        sql.list(
            ",\n             ",
            dropped.clone().zip(&files.dropped_layouts),
            |sql, (column, layout)| {
                sql.raw("(").literal(column.name()).raw(", ").text(layout).raw(")")
            },
        );
        sql.raw(") v(dname, dlen, dalign)\nWHERE attrelid = ").text(self.regclass);
        sql.raw("\n  AND attname = v.dname;\n");
        for column in dropped {
            self.alter(sql).raw(" DROP COLUMN ").ident(column.name()).raw(";\n");
        }
    }

    fn write_inherited_columns(&self, sql: &mut Sql) {
        let inherited = self.table.live_columns().filter(|column| !column.attribute.is_local);
        let names: Vec<&[u8]> = inherited.map(Column::name).collect();
        if !names.is_empty() {
            sql.raw("\n-- For binary upgrade, recreate inherited columns.\n");
            sql.raw("UPDATE pg_catalog.pg_attribute\nSET attislocal = false\nWHERE attrelid = ");
            sql.text(self.regclass).raw("\n  AND attname IN (");
            sql.list(", ", names, Sql::literal).raw(");\n");
        }
    }

    fn write_inherited_not_nulls(&self, sql: &mut Sql) {
        let (mut names, mut keys) = (Vec::new(), Vec::new());
        for (column, number) in self.table.columns.iter().zip(1..) {
            match column.not_null.as_ref().filter(|not_null| !not_null.is_local).map(|n| &n.name) {
                Some(Some(name)) => names.push(name.to_vec()),
                Some(None) => keys.push(format!("{{{number}}}").into_bytes()),
                None => {}
            }
        }
        for (condition, values) in [(" AND\nconname", names), (" AND\nconkey", keys)] {
            self.mark_inherited(sql, "n", condition, &values);
        }
    }

    fn write_inherited_checks(&self, sql: &mut Sql) {
        let db = self.out.db;
        let mut names = Vec::new();
        for (id, check) in Check::inline_ones(db, self.table) {
            if check.is_local || self.table.class.is_partition {
                continue;
            }
            if names.is_empty() {
                sql.raw("\n-- For binary upgrade, set up inherited constraints.\n");
            }
            self.alter(sql).raw(" ADD CONSTRAINT ").ident(&db[id].name);
            sql.raw(" ").text(&check.definition).raw(";\n");
            names.push(db[id].name.to_vec());
        }
        self.mark_inherited(sql, "c", "\n  AND conname", &names);
    }

    fn mark_inherited(
        &self,
        sql: &mut Sql,
        letter: &'static str,
        condition: &'static str,
        values: &[Vec<u8>],
    ) {
        if !values.is_empty() {
            sql.raw("UPDATE pg_catalog.pg_constraint\nSET conislocal = false\nWHERE contype = '");
            sql.raw(letter).raw("' AND conrelid = ").text(self.regclass).raw(condition);
            sql.raw(" IN (").list(", ", values, |sql, value| sql.literal(value)).raw(");\n");
        }
    }

    fn write_parents(&self, sql: &mut Sql) {
        if !self.table.parents.is_empty() && !self.table.class.is_partition {
            sql.raw("\n-- For binary upgrade, set up inheritance this way.\n");
            for &parent in &self.table.parents {
                self.alter(sql).raw(" INHERIT ").text(&self.out.db.qualified(parent)).raw(";\n");
            }
        }
        if let Some(type_name) = &self.table.details.of_type {
            sql.raw("\n-- For binary upgrade, set up typed tables this way.\n");
            self.alter(sql).raw(" OF ").text(type_name).raw(";\n");
        }
    }
}
