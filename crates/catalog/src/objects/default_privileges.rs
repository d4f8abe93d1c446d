//! What `ALTER DEFAULT PRIVILEGES` has set up. It comes last, so as not to touch what is restored.

use crate::acl::Acl;
use crate::framework::prelude::*;

letters! {
    enum Covered {
        Tables = "r",
        Sequences = "S",
        Functions = "f",
        Types = "T",
        Schemas = "n",
        LargeObjects = "L",
    }
}

row! {
    struct DefaultPrivileges from "pg_default_acl" {
        oid: Oid = "oid",
        /// They have no names, and are sorted by this instead.
        letter: Name = "defaclobjtype",
        covered: Covered = "defaclobjtype",
        role: Oid = "defaclrole",
        schema: Option<Oid> = "nullif(defaclnamespace, 0)",
        acl: Text = "defaclacl",
        /// Those for a schema only add to the rest, so they start from nothing.
        base: Text = "CASE WHEN defaclnamespace <> 0 THEN '{}' ELSE \
            acldefault(translate(defaclobjtype::text, 'S', 's')::\"char\", defaclrole) END",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    if reader.db.options.omit.privileges {
        return Ok(());
    }
    for row in reader.rows::<DefaultPrivileges>()? {
        let catalog = catalogs::PG_DEFAULT_ACL;
        let node = Node::new(Rank::DefaultPrivileges, catalog, row.oid, row.letter.clone());
        let schema = row.schema.map(|oid| reader.db.schema(oid)).transpose()?;
        reader.add(Node { schema, ..node.owned_by(row.role) }, row);
    }
    Ok(())
}

impl Object for DefaultPrivileges {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let object_type = match self.covered {
            Covered::Tables => ObjectType::Table,
            Covered::Sequences => ObjectType::Sequence,
            Covered::Functions => ObjectType::Function,
            Covered::Types => ObjectType::Type,
            Covered::Schemas => ObjectType::Schema,
            Covered::LargeObjects => ObjectType::LargeObject,
        };
        let tag = format!("DEFAULT PRIVILEGES FOR {}S", object_type.keyword());
        let mut sql = out.sql();
        Acl { current: &self.acl, default: &self.base, ..Acl::default() }
            .write_default_commands(&mut sql, object_type, out.db.role(self.role)?, out.schema)
            .map_err(|source| Error::Acl { object: tag.clone(), source })?;
        if sql.is_empty() {
            return Ok(());
        }
        let dependencies = out.dependencies();
        out.push(Entry {
            tag: tag.as_bytes(),
            definition: Some(&sql),
            dependencies: &dependencies,
            ..out.entry(Kind::DefaultAcl)
        })
    }

    fn tiebreak(&self, database: &Database) -> Vec<u8> {
        database.role(self.role).unwrap_or_default().to_vec()
    }
}
