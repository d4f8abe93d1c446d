//! The `CHECK` and `NOT NULL` constraints of tables.
//!
//! A valid one is part of `CREATE TABLE`. One that is `NOT VALID` is added after the data, which
//! may hold rows that break it.

use foldhash::HashSet;
use toc::Major;

use super::column::NotNull;
use super::relation::{self, Relation};
use crate::framework::prelude::*;

row! {
    struct ConstraintRow from "\
        pg_constraint c WHERE c.conrelid = ANY ($oids) AND c.contype IN ('c', 'n') \
        ORDER BY c.conrelid, c.conname" {
        oid: Oid = "c.oid",
        name: Name = "c.conname",
        relation: Oid = "c.conrelid",
        not_null_column: Option<i32> = "CASE c.contype WHEN 'n' THEN c.conkey[1] END",
        definition: Text = "CASE WHEN c.contype = 'n' AND c.convalidated THEN '' \
                            ELSE pg_get_constraintdef(c.oid) END",
        is_valid: bool = "c.convalidated",
        is_local: bool = "c.conislocal",
        no_inherit: bool = "c.connoinherit",
    }
}

row! {
    /// Read even if comments are left out, since `pg_dump` names these constraints all the same.
    struct Commented from "pg_description WHERE classoid = 'pg_constraint'::regclass" since 18 {
        constraint: Oid = "objoid",
    }
}

/// A `CHECK` constraint, or a `NOT NULL` constraint that is not valid.
pub(super) struct Check {
    table: Id,
    kind: Kind,
    pub(super) definition: Text,
    pub(super) is_local: bool,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    if !reader.db.options.content.schema {
        return Ok(());
    }
    let tables =
        relation::oids(&reader.db, |_, relation| relation.is_needed && relation.is_table());
    let commented =
        HashSet::from_iter(reader.rows::<Commented>()?.iter().map(|row| row.constraint));
    for row in reader.rows_of::<ConstraintRow>(&tables)? {
        let db = &mut reader.db;
        let table = db.find_relation(row.relation)?;
        match row.not_null_column {
            Some(column) if row.is_valid => add_not_null(db, table, column, row, &commented)?,
            Some(_) => add_check(db, table, Kind::Constraint, row)?,
            None => add_check(db, table, Kind::CheckConstraint, row)?,
        }
    }
    let db = &mut reader.db;
    for child in relation::select(db, |node, r| !node.parts.is_empty() && !r.parents.is_empty()) {
        settle_inherited_not_nulls(db, child)?;
    }
    Ok(())
}

fn add_check(db: &mut Database, table: Id, kind: Kind, row: ConstraintRow) -> Result<()> {
    let node = Node::new(Rank::Constraint, catalogs::PG_CONSTRAINT, row.oid, row.name);
    let node = db.piece_of(table, node);
    let check = Check { table, kind, definition: row.definition, is_local: row.is_local };
    let id = if row.is_valid { db.insert_inline(node, check) } else { db.insert(node, check) };
    db.relation_mut(table)?.checks.push(id);
    Ok(())
}

fn add_not_null(
    db: &mut Database,
    table: Id,
    column: i32,
    row: ConstraintRow,
    commented: &HashSet<Oid>,
) -> Result<()> {
    let ConstraintRow { oid, name, is_local, no_inherit, .. } = row;
    let relation = db.relation(table)?;
    let usual_name =
        [&db[table].name[..], b"_", relation.column(column)?.name(), b"_not_null"].concat();
    // A binary upgrade marks the constraint as inherited afterwards, and finds it by its name.
    let is_referred_to = commented.contains(&oid)
        || (db.options.binary_upgrade && !relation.class.is_partition && !is_local);
    let name = (is_referred_to || *name != *usual_name).then_some(name);
    db.relation_mut(table)?.column_mut(column)?.not_null =
        Some(NotNull { name, oid, is_local, no_inherit });
    Ok(())
}

/// A table has to declare a `NOT NULL` that no parent will hand down as the table is created.
fn settle_inherited_not_nulls(db: &mut Database, table: Id) -> Result<()> {
    let relation = db.relation(table)?;
    let handed_down: Vec<bool> = (relation.columns.iter())
        .map(|column| relation.inherited_from(column, db).any(|parent| parent.not_null.is_some()))
        .collect();
    // Older servers do not record whether the table declared it as well.
    let is_recorded = db.session.major >= Major(18);
    for (column, handed_down) in db.relation_mut(table)?.columns.iter_mut().zip(handed_down) {
        if let Some(not_null) = &mut column.not_null {
            not_null.is_local = !handed_down || (is_recorded && not_null.is_local);
        }
    }
    Ok(())
}

impl Check {
    /// The constraints that are part of `table`'s own entry.
    pub(super) fn inline_ones<'a>(
        db: &'a Database,
        table: &'a Relation,
    ) -> impl Iterator<Item = (Id, &'a Check)> {
        table.checks.iter().filter(|&&id| db[id].inline).filter_map(|&id| Some((id, db.get(id)?)))
    }
}

impl Object for Check {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        if out.node.inline {
            return Ok(());
        }
        // Adding it to the parent adds it to the children.
        if self.is_local {
            let mut sql = out.sql();
            out.add_constraint(&mut sql, "", self.table).text(&self.definition).raw(";\n");
            out.define_constraint(
                self.table,
                "",
                Entry { definition: Some(&sql), ..out.entry(self.kind) },
            )?;
        }
        out.comment(&out.subject_on("CONSTRAINT", " ON", self.table))
    }
}
