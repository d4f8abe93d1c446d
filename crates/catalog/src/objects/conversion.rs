//! Conversions between character encodings.

use crate::framework::prelude::*;

row! {
    struct Conversion from "pg_conversion WHERE oid >= 16384 OR connamespace = ANY ($oids)" {
        oid: Oid = "oid",
        name: Name = "conname",
        schema: Oid = "connamespace",
        owner: Oid = "conowner",
        is_default: bool = "condefault",
        source: Text = "pg_encoding_to_char(conforencoding)",
        target: Text = "pg_encoding_to_char(contoencoding)",
        function: Text = "conproc",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows_with_built_ins::<Conversion>()? {
        let node = Node::new(Rank::Conversion, catalogs::PG_CONVERSION, row.oid, row.name.clone());
        reader.add(node.in_schema(reader.db.schema(row.schema)?).owned_by(row.owner), row);
    }
    Ok(())
}

impl Object for Conversion {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("CONVERSION");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ").raw_if(self.is_default, "DEFAULT "));
        sql.raw(" FOR ").literal(&self.source).raw(" TO ").literal(&self.target);
        sql.raw(" FROM ").text(&self.function).raw(";\n");
        out.object(Kind::Conversion, &subject, sql)
    }
}
