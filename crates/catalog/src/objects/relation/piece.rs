//! What the pieces of a relation, such as its constraints and triggers, use to find and name it.

use super::{Relation, RelationKind};
use crate::framework::prelude::*;

impl Database {
    pub(in crate::objects) fn find_relation(&self, oid: Oid) -> Result<Id> {
        self.require(catalogs::PG_CLASS, oid, "relation")
    }

    pub(in crate::objects) fn relation(&self, id: Id) -> Result<&Relation> {
        self.get(id).ok_or(Error::MissingObject("relation", self[id].object.oid))
    }

    pub(in crate::objects) fn relation_mut(&mut self, id: Id) -> Result<&mut Relation> {
        let oid = self[id].object.oid;
        self.get_mut(id).ok_or(Error::MissingObject("relation", oid))
    }

    /// Appends `ALTER TABLE name`, with `FOREIGN` if it is, and `only` before the name.
    pub(in crate::objects) fn alter_table<'s>(
        &self,
        sql: &'s mut Sql,
        only: &'static str,
        id: Id,
    ) -> &'s mut Sql {
        let is_foreign =
            self.get::<Relation>(id).is_some_and(|r| r.class.kind == RelationKind::Foreign);
        sql.raw(if is_foreign { "ALTER FOREIGN TABLE " } else { "ALTER TABLE " });
        sql.raw(only).text(&self.qualified(id))
    }
}

impl Output<'_> {
    /// Writes the main entry of a constraint of `table` that `ALTER TABLE` adds.
    pub(in crate::objects) fn define_constraint(
        &mut self,
        table: Id,
        only: &'static str,
        entry: Entry<'_>,
    ) -> Result<()> {
        let mut drop = self.sql();
        self.db.alter_table(&mut drop, only, table);
        drop.raw(" DROP CONSTRAINT ").ident(&self.node.name).raw(";\n");
        self.define_piece(table, Entry { drop: Some(&drop), ..entry })
    }

    /// Appends the start of the command that adds the node to `table` as a constraint.
    pub(in crate::objects) fn add_constraint<'s>(
        &self,
        sql: &'s mut Sql,
        only: &'static str,
        table: Id,
    ) -> &'s mut Sql {
        self.db
            .alter_table(sql, only, table)
            .raw("\n    ADD CONSTRAINT ")
            .ident(&self.node.name)
            .raw(" ")
    }

    /// Writes the main entry of a piece of `table`, which is tagged with both their names.
    pub(in crate::objects) fn define_piece(&mut self, table: Id, entry: Entry<'_>) -> Result<()> {
        let tag = [&self.db[table].name[..], b" ", entry.tag].concat();
        self.define(Entry { tag: &tag, ..entry })
    }
}
