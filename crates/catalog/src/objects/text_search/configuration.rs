//! Text search configurations, with the dictionaries for each type of token.

use crate::framework::prelude::*;

row! {
    struct ConfigurationRow from "pg_ts_config WHERE oid >= 16384 OR cfgnamespace = ANY ($oids)" {
        oid: Oid = "oid",
        name: Name = "cfgname",
        schema: Oid = "cfgnamespace",
        owner: Oid = "cfgowner",
        parser: Qualified = (name_of!("pg_ts_parser", "prs", "cfgparser")),
    }
}

row! {
    struct Mapping from "pg_ts_config_map JOIN pg_ts_config c ON c.oid = mapcfg \
        WHERE mapcfg = ANY ($oids) GROUP BY mapcfg, cfgparser, maptokentype ORDER BY maptokentype" {
        configuration: Oid = "mapcfg",
        token: Name = "(SELECT alias FROM ts_token_type(cfgparser) WHERE tokid = maptokentype)",
        dictionaries: Text = "string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno)",
    }
}

struct Configuration {
    parser: Qualified,
    mappings: Vec<Mapping>,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    // Naming the tokens runs the parser's code, which is left alone unless it is needed.
    let mut selected = Vec::new();
    for row in reader.rows_with_built_ins::<ConfigurationRow>()? {
        let ConfigurationRow { oid, name, schema, owner, parser } = row;
        let node = Node::new(Rank::TextSearchConfiguration, catalogs::PG_TS_CONFIG, oid, name);
        let node = node.in_schema(reader.db.schema(schema)?).owned_by(owner);
        let id = reader.add_deferred(node, Text::default());
        if !reader.db[id].parts.is_empty() {
            selected.push((oid, parser));
        }
    }
    let oids = Vec::from_iter(selected.iter().map(|(oid, _)| *oid));
    let mut mappings = Grouped::new(reader.rows_of(&oids)?, |row: &Mapping| row.configuration);
    for (oid, parser) in selected {
        let configuration = Configuration { parser, mappings: mappings.take(oid) };
        reader.db.complete(catalogs::PG_TS_CONFIG, oid, configuration);
    }
    Ok(())
}

impl Object for Configuration {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("TEXT SEARCH CONFIGURATION");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(" (\n    PARSER = ");
        self.parser.write(&mut sql).raw(" );\n");
        for Mapping { token, dictionaries, .. } in &self.mappings {
            subject.write(sql.raw("\nALTER ")).raw("\n    ADD MAPPING FOR ").ident(token);
            sql.raw(" WITH ").text(dictionaries).raw(";\n");
        }
        out.object(Kind::TextSearchConfiguration, &subject, sql)
    }
}
