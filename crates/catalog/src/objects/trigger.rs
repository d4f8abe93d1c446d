//! Triggers on relations.

use super::relation;
use crate::framework::prelude::*;

letters! {
    /// When a trigger or rule fires.
    pub(super) enum Firing {
        OnOrigin = "O",
        OnReplica = "R",
        Always = "A",
        Never = "D",
    }
}

impl Firing {
    /// The words of the `ALTER` command that brings it about.
    pub(super) fn keywords(self) -> &'static str {
        match self {
            Firing::OnOrigin => " ENABLE",
            Firing::OnReplica => " ENABLE REPLICA",
            Firing::Always => " ENABLE ALWAYS",
            Firing::Never => " DISABLE",
        }
    }
}

row! {
    /// A partition's copy of its parent's trigger is read only if it fires differently.
    struct Trigger from "\
        pg_trigger t WHERE t.tgrelid = ANY ($oids) AND CASE t.tgparentid \
        WHEN 0 THEN NOT t.tgisinternal \
        ELSE t.tgenabled <> (SELECT p.tgenabled FROM pg_trigger p WHERE p.oid = t.tgparentid) END"
    since 13 else "\
        pg_trigger t WHERE t.tgrelid = ANY ($oids) AND (NOT t.tgisinternal OR t.tgenabled <> ANY (\
        SELECT p.tgenabled FROM pg_depend d JOIN pg_trigger p ON p.oid = d.refobjid \
        WHERE (d.classid, d.objid, d.refclassid) = (t.tableoid, t.oid, t.tableoid)))" {
        oid: Oid = "t.oid",
        name: Name = "t.tgname",
        table: Oid = "t.tgrelid",
        definition: Text = "pg_get_triggerdef(t.oid, false)",
        firing: Firing = "t.tgenabled",
        is_copy: bool = "t.tgparentid <> 0" since 13 else "t.tgisinternal",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    if !reader.db.options.content.schema {
        return Ok(());
    }
    let tables = relation::oids(&reader.db, |node, r| node.is_defined() && r.class.has_triggers);
    for mut trigger in reader.rows_of::<Trigger>(&tables)? {
        let db = &mut reader.db;
        let name = std::mem::take(&mut trigger.name);
        let node = Node::new(Rank::Trigger, catalogs::PG_TRIGGER, trigger.oid, name);
        db.insert(db.piece_of(db.find_relation(trigger.table)?, node), trigger);
    }
    Ok(())
}

impl Object for Trigger {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let table = out.db.find_relation(self.table)?;
        let subject = out.subject_on("TRIGGER", " ON", table);
        let mut sql = out.sql();
        if !self.is_copy {
            out.extension_dependencies(out.id, &subject, sql.text(&self.definition).raw(";\n"));
        }
        if self.is_copy || self.firing != Firing::OnOrigin {
            out.db.alter_table(sql.raw("\n"), "", table).raw(self.firing.keywords());
            sql.raw(" TRIGGER ").ident(&out.node.name).raw(";\n");
        }
        // A copy can only be dropped with the trigger that it is a copy of.
        let drop = if self.is_copy { out.sql() } else { subject.drop() };
        let entry = Entry { definition: Some(&sql), drop: Some(&drop), ..out.entry(Kind::Trigger) };
        out.define_piece(table, entry)?;
        out.comment(&subject)
    }
}
