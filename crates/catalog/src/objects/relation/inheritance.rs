//! Inheritance and partitioning: which tables are whose parents, and attaching partitions.

use crate::framework::prelude::*;

row! {
    struct Inherits from "pg_inherits ORDER BY inhrelid, inhseqno" {
        child: Oid = "inhrelid",
        parent: Oid = "inhparent",
    }
}

row! {
    struct Bound from "pg_class c WHERE c.oid = ANY ($oids) ORDER BY c.oid" {
        partition: Oid = "c.oid",
        values: Text = "pg_get_expr(c.relpartbound, c.oid)",
    }
}

/// A partition is created as a table of its own, and then attached.
struct Attach {
    partition: Id,
    parent: Id,
    values: Text,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for Inherits { child, parent } in reader.rows()? {
        let db = &mut reader.db;
        // Indexes have parents too, and are not in the graph yet.
        let Some(child) = db.find(catalogs::PG_CLASS, child) else { continue };
        let parent = db.find_relation(parent)?;
        db.relation_mut(child)?.parents.push(parent);
        if !db[child].parts.is_empty() {
            db.relation_mut(parent)?.is_needed = true;
        }
    }
    if !reader.db.options.content.schema {
        return Ok(());
    }
    let partitions = super::oids(&reader.db, |node, r| node.is_defined() && r.class.is_partition);
    for Bound { partition: oid, values } in reader.rows_of(&partitions)? {
        let db = &mut reader.db;
        let partition = db.find_relation(oid)?;
        let parent = db.relation(partition)?.parents.first().copied();
        let parent = parent.ok_or(Error::MissingObject("the parent of the partition", oid))?;
        let node = Node::synthetic(Rank::TableAttach, db[partition].name.clone());
        let node = Node { dependencies: vec![partition, parent], ..db.piece_of(partition, node) };
        db.insert(node, Attach { partition, parent, values });
    }
    Ok(())
}

impl Object for Attach {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let mut sql = out.sql();
        sql.raw("ALTER TABLE ONLY ").text(&out.db.qualified(self.parent));
        sql.raw(" ATTACH PARTITION ").text(&out.db.qualified(self.partition));
        sql.raw(" ").text(&self.values).raw(";\n");
        out.define(Entry { definition: Some(&sql), ..out.entry(Kind::TableAttach) })
    }
}
