//! Procedural languages.

use crate::framework::prelude::*;

row! {
    struct Language from "pg_language WHERE lanispl ORDER BY oid" {
        oid: Oid = "oid",
        name: Name = "lanname",
        owner: Oid = "lanowner",
        acl: Option<Text> = "lanacl",
        trusted: bool = "lanpltrusted",
        handler: Oid = "lanplcallfoid",
        inline: Oid = "laninline",
        validator: Oid = "lanvalidator",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows::<Language>()? {
        let node = Node::new(Rank::Language, catalogs::PG_LANGUAGE, row.oid, row.name.clone());
        let parts = if node.is_built_in() { Parts::PRIVILEGES } else { Parts::all() };
        let parts = parts & Parts::all_if(reader.selection.is_everything);
        let node = node.owned_by(row.owner).with_acl(row.acl.clone()).with_parts(parts);
        reader.add_selected(node, row);
    }
    Ok(())
}

impl Object for Language {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let [mut sql, mut drop] = [out.sql(), out.sql()];
        let functions = self.functions(out.db);
        if functions.is_none() && out.node.is_defined() && out.db.options.content.schema {
            let name = shown(&self.name);
            out.warn(format!(
                "language \"{name}\" may not restore, because its functions are not in the dump"
            ));
        }
        match functions {
            Some(functions) => {
                sql.raw("CREATE ").raw_if(self.trusted, "TRUSTED ").raw("PROCEDURAL LANGUAGE ");
                sql.ident(&self.name).text(&functions)
            }
            // This form installs the extension, or on 12 the template, of the language's name.
            None => sql.raw("CREATE OR REPLACE PROCEDURAL LANGUAGE ").ident(&self.name),
        }
        .raw(";\n");
        drop.raw("DROP PROCEDURAL LANGUAGE ").ident(&self.name).raw(";\n");

        let subject = out.subject("LANGUAGE");
        let entry = Entry { drop: Some(&drop), ..out.entry(Kind::ProceduralLanguage) };
        out.object_from(entry, &subject, sql)?;
        if self.trusted { out.privileges(&subject, ObjectType::Language) } else { Ok(()) }
    }
}

impl Language {
    /// The clauses that name its functions, unless one of those is not in the dump.
    fn functions(&self, db: &Database) -> Option<Sql> {
        let all = [
            (" HANDLER ", self.handler),
            (" INLINE ", self.inline),
            (" VALIDATOR ", self.validator),
        ];
        let mut sql = db.sql();
        for (keyword, oid) in all.into_iter().filter(|&(_, oid)| oid != Oid::NONE) {
            let function =
                db.find(catalogs::PG_PROC, oid).filter(|&id| !db[id].parts.is_empty())?;
            sql.raw(keyword).text(&db.qualified(function));
        }
        Some(sql)
    }
}
