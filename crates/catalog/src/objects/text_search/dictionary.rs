//! Text search dictionaries.

use crate::framework::prelude::*;

row! {
    struct Dictionary from "pg_ts_dict WHERE oid >= 16384 OR dictnamespace = ANY ($oids)" {
        oid: Oid = "oid",
        name: Name = "dictname",
        schema: Oid = "dictnamespace",
        owner: Oid = "dictowner",
        template: Qualified = (name_of!("pg_ts_template", "tmpl", "dicttemplate")),
        /// Stored as the SQL that sets them.
        options: Option<Text> = "dictinitoption",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows_with_built_ins::<Dictionary>()? {
        let name = row.name.clone();
        let node = Node::new(Rank::TextSearchDictionary, catalogs::PG_TS_DICT, row.oid, name);
        reader.add(node.in_schema(reader.db.schema(row.schema)?).owned_by(row.owner), row);
    }
    Ok(())
}

impl Object for Dictionary {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("TEXT SEARCH DICTIONARY");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(" (\n    TEMPLATE = ");
        self.template.write(&mut sql).clause(",\n    ", &self.options).raw(" );\n");
        out.object(Kind::TextSearchDictionary, &subject, sql)
    }
}
