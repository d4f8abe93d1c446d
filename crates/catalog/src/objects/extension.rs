//! Extensions, whose selection decides that of their members.

use crate::framework::prelude::*;

row! {
    struct Extension from "pg_extension x JOIN pg_namespace n ON n.oid = x.extnamespace" {
        oid: Oid = "x.oid",
        name: Name = "extname",
        /// Where its members go. The extension itself is in no schema.
        schema: Name = "nspname",
        relocatable: bool = "extrelocatable",
        version: Text = "extversion",
        config_tables: Option<Text> = "nullif(extconfig, '{}')",
        config_conditions: Option<Text> = "nullif(extcondition, '{}')",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows::<Extension>()? {
        let node = Node::new(Rank::Extension, catalogs::PG_EXTENSION, row.oid, row.name.clone());
        let selection = &reader.selection;
        let parts = match node.is_built_in() {
            true => Parts::PRIVILEGES,
            false => selection.extensions.parts(row.oid, Parts::all_if(selection.is_everything)),
        };
        reader.db.insert(Node { parts, contents: parts, ..node }, row);
    }
    Ok(())
}

impl Object for Extension {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let mut sql = out.sql();
        if out.db.options.binary_upgrade {
            self.write_empty(&mut sql, out);
        } else {
            // No version is named, so that the target installs the one that it has.
            sql.raw("CREATE EXTENSION IF NOT EXISTS ").ident(&self.name);
            sql.raw(" WITH SCHEMA ").ident(&self.schema).raw(";\n");
        }
        out.object(Kind::Extension, &out.subject("EXTENSION"), sql)
    }
}

impl Extension {
    /// An upgrade runs no script: each member is created as it was, and then added.
    fn write_empty(&self, sql: &mut Sql, out: &Output<'_>) {
        sql.raw("-- For binary upgrade, create an empty extension and insert objects into it\n");
        sql.raw("DROP EXTENSION IF EXISTS ").ident(&self.name).raw(";\n");
        sql.raw("SELECT pg_catalog.binary_upgrade_create_empty_extension(").literal(&self.name);
        sql.raw(", ").literal(&self.schema);
        sql.raw(if self.relocatable { ", true, " } else { ", false, " }).literal(&self.version);
        for array in [&self.config_tables, &self.config_conditions] {
            sql.raw(", ").literal_clause("", array).raw_if(array.is_none(), "NULL");
        }
        let dependencies = out.node.dependencies.iter().map(|&id| &out.db[id]);
        let required = dependencies.filter(|node| node.rank == Rank::Extension);
        sql.raw(", ARRAY[").list(",", required, |sql, extension| sql.literal(&extension.name));
        sql.raw("]::pg_catalog.text[]);\n");
    }
}
