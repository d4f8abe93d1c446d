//! The commands that fill materialized views, each after those that it reads.

use crate::framework::prelude::*;

row! {
    /// The materialized views that one reads, directly or through any number of views.
    struct Input from "(\
        WITH RECURSIVE reached (view, input, kind) AS (\
            SELECT oid, oid, relkind FROM pg_class WHERE oid = ANY ($oids) \
            UNION SELECT reached.view, c.oid, c.relkind FROM reached \
            JOIN pg_rewrite r ON r.ev_class = reached.input \
            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid \
                AND d.refclassid = 'pg_class'::regclass \
            JOIN pg_class c ON c.oid = d.refobjid AND c.relkind IN ('m', 'v')) \
        SELECT view, input FROM reached WHERE kind = 'm' AND input <> view) inputs" {
        view: Oid = "view",
        input: Oid = "input",
    }
}

struct Refresh {
    view: Id,
}

pub(super) fn read(reader: &mut Reader<'_>, views: &[Id]) -> Result<()> {
    for &view in views {
        super::add(&mut reader.db, view, Rank::Refresh, Refresh { view })?;
    }
    let oids: Vec<Oid> = views.iter().map(|&id| reader.db[id].object.oid).collect();
    for Input { view, input } in reader.rows_of(&oids)? {
        let db = &mut reader.db;
        let (view, input) = (db.find_relation(view)?, db.relation(db.find_relation(input)?)?);
        let is_populated = input.class.is_populated;
        if let (Some(refresh), Some(first)) = (db.relation(view)?.data, input.data) {
            db.depend(refresh, first);
            // Refreshing a view that reads an unpopulated one would fail.
            db.relation_mut(view)?.class.is_populated &= is_populated;
        }
    }
    Ok(())
}

impl Object for Refresh {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        if !out.db.relation(self.view)?.class.is_populated {
            return Ok(());
        }
        let mut sql = out.sql();
        sql.raw("REFRESH MATERIALIZED VIEW ").text(&out.qualified()).raw(";\n");
        let dependencies = out.direct_dependencies();
        let entry = out.entry(Kind::MaterializedViewData);
        out.push(Entry { definition: Some(&sql), dependencies: &dependencies, ..entry })
    }
}
