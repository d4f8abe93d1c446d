//! The objects of `CREATE STATISTICS`.

use crate::framework::prelude::*;

row! {
    struct StatisticsRow from "pg_statistic_ext" {
        oid: Oid = "oid",
        name: Name = "stxname",
        schema: Oid = "stxnamespace",
        owner: Oid = "stxowner",
        table: Oid = "stxrelid",
    }
}

row! {
    #[derive(Default)]
    struct Statistics from "pg_statistic_ext WHERE oid = ANY ($oids)" {
        oid: Oid = "oid",
        definition: Text = "pg_get_statisticsobjdef(oid)",
        target: Option<i32> = "CASE WHEN stxstattarget >= 0 THEN stxstattarget END" since 13,
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    if !reader.db.options.content.schema {
        return Ok(());
    }
    let mut defined = Vec::new();
    for StatisticsRow { oid, name, schema, owner, table } in reader.rows()? {
        let db = &reader.db;
        let schema = db.schema(schema)?;
        let parts = db[schema].contents & Parts::all_if(db[db.find_relation(table)?].is_defined());
        let node = Node::new(Rank::ExtendedStatistics, catalogs::PG_STATISTIC_EXT, oid, name);
        let node = node.in_schema(schema).owned_by(owner).with_parts(parts);
        let id = reader.add_selected(node, Statistics::default());
        defined.extend(reader.db[id].is_defined().then_some(oid));
    }
    for row in reader.rows_of::<Statistics>(&defined)? {
        let id = reader.db.find(catalogs::PG_STATISTIC_EXT, row.oid);
        if let Some(statistics) = id.and_then(|id| reader.db.get_mut(id)) {
            *statistics = row;
        }
    }
    Ok(())
}

impl Object for Statistics {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("STATISTICS");
        let mut create = out.sql();
        create.text(&self.definition).raw(";\n");
        if let Some(target) = self.target {
            subject.write(create.raw("ALTER ")).raw(" SET STATISTICS ").number(target).raw(";\n");
        }
        out.object(Kind::Statistics, &subject, create)
    }
}
