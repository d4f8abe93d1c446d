//! Text search templates.

use crate::framework::prelude::*;

row! {
    struct Template from "pg_ts_template WHERE oid >= 16384 OR tmplnamespace = ANY ($oids)" {
        oid: Oid = "oid",
        name: Name = "tmplname",
        schema: Oid = "tmplnamespace",
        init: Option<Text> = "nullif(tmplinit::text, '-')",
        lexize: Text = "tmpllexize",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows_with_built_ins::<Template>()? {
        let name = row.name.clone();
        let node = Node::new(Rank::TextSearchTemplate, catalogs::PG_TS_TEMPLATE, row.oid, name);
        reader.add(node.in_schema(reader.db.schema(row.schema)?), row);
    }
    Ok(())
}

impl Object for Template {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("TEXT SEARCH TEMPLATE");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(" (");
        sql.clause("\n    INIT = ", &self.init).raw_if(self.init.is_some(), ",");
        sql.raw("\n    LEXIZE = ").text(&self.lexize).raw(" );\n");
        out.object(Kind::TextSearchTemplate, &subject, sql)
    }
}
