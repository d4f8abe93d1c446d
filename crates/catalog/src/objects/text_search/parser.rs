//! Text search parsers.

use crate::framework::prelude::*;

row! {
    struct Parser from "pg_ts_parser WHERE oid >= 16384 OR prsnamespace = ANY ($oids)" {
        oid: Oid = "oid",
        name: Name = "prsname",
        schema: Oid = "prsnamespace",
        start: Text = "prsstart",
        token: Text = "prstoken",
        end: Text = "prsend",
        headline: Option<Text> = "nullif(prsheadline::text, '-')",
        token_types: Text = "prslextype",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows_with_built_ins::<Parser>()? {
        let name = row.name.clone();
        let node = Node::new(Rank::TextSearchParser, catalogs::PG_TS_PARSER, row.oid, name);
        reader.add(node.in_schema(reader.db.schema(row.schema)?), row);
    }
    Ok(())
}

impl Object for Parser {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("TEXT SEARCH PARSER");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(" (\n    START = ").text(&self.start);
        sql.raw(",\n    GETTOKEN = ").text(&self.token);
        sql.raw(",\n    END = ").text(&self.end);
        sql.clause(",\n    HEADLINE = ", &self.headline);
        sql.raw(",\n    LEXTYPES = ").text(&self.token_types).raw(" );\n");
        out.object(Kind::TextSearchParser, &subject, sql)
    }
}
