//! Range types, each of which brings its multirange type.

use std::cell::RefCell;
use std::rc::Rc;

use crate::framework::prelude::*;

row! {
    struct RangeRow from "pg_range r JOIN pg_type t ON t.oid = rngtypid \
                          WHERE rngtypid = ANY ($oids)" {
        oid: Oid = "rngtypid",
        array: Oid = "typarray",
        subtype: Text = "format_type(rngsubtype, NULL)",
        multirange: Option<Text> = "format_type(rngmultitypid, NULL)" since 14,
        /// Those of the multirange type and of its array type.
        multirange_oids: Vec<Oid> =
            "(SELECT ARRAY[oid, typarray] FROM pg_type WHERE oid = r.rngmultitypid)" since 14,
        operator_class: Option<Qualified> =
            (name_of!("pg_opclass", "opc", "r.rngsubopc AND NOT opcdefault")),
        collation: Option<Qualified> = (name_of!(
            "pg_collation",
            "coll",
            "nullif(r.rngcollation, (SELECT typcollation FROM pg_type WHERE oid = r.rngsubtype))"
        )),
        canonical: Option<Text> = "nullif(rngcanonical::text, '-')",
        difference: Option<Text> = "nullif(rngsubdiff::text, '-')",
    }
}

row! {
    /// An upgrade from before 14 makes multirange types, for which it needs OIDs that no type has.
    struct FreeOid from "\
        generate_series(16385, 16385 + 3 * (SELECT count(*) FROM pg_type)) AS candidate \
        WHERE NOT EXISTS (SELECT FROM pg_type WHERE oid = candidate::oid) \
        ORDER BY candidate LIMIT 2 * (SELECT count(*) FROM pg_range)" {
        oid: Oid = "candidate",
    }
}

struct Range {
    row: RangeRow,
    /// Shared by all ranges, which take from it in the order of the dump.
    free_oids: Rc<RefCell<std::vec::IntoIter<FreeOid>>>,
}

pub(super) fn read(reader: &mut Reader<'_>, oids: &[Oid]) -> Result<()> {
    let rows = reader.rows_of::<RangeRow>(oids)?;
    let lacks_multirange = rows.iter().any(|row| row.multirange.is_none());
    let needs_oids = lacks_multirange && reader.db.options.binary_upgrade;
    let free_oids = if needs_oids { reader.rows()? } else { Vec::new() };
    let free_oids = Rc::new(RefCell::new(free_oids.into_iter()));
    for row in rows {
        let free_oids = Rc::clone(&free_oids);
        reader.db.complete(catalogs::PG_TYPE, row.oid, Range { row, free_oids });
    }
    Ok(())
}

impl Object for Range {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let row = &self.row;
        let mut sql = super::begin(out, row.oid, row.array);
        if out.db.options.binary_upgrade && out.node.is_defined() {
            self.keep_multirange(&mut sql);
        }
        sql.raw("CREATE TYPE ").text(&out.qualified()).raw(" AS RANGE (");
        sql.raw("\n    subtype = ").text(&row.subtype);
        sql.clause(",\n    multirange_type_name = ", &row.multirange);
        sql.name_clause(",\n    subtype_opclass = ", &row.operator_class);
        sql.name_clause(",\n    collation = ", &row.collation);
        sql.clause(",\n    canonical = ", &row.canonical);
        sql.clause(",\n    subtype_diff = ", &row.difference).raw("\n);\n");
        super::finish(out, sql)
    }
}

impl Range {
    fn keep_multirange(&self, sql: &mut Sql) {
        const PRESETS: [(&str, &str); 2] = [
            ("multirange pg_type oid", "multirange_pg_type_oid"),
            ("multirange pg_type array oid", "multirange_array_pg_type_oid"),
        ];
        let mut free = self.free_oids.borrow_mut();
        let oids = self.row.multirange_oids.iter().copied().chain(free.by_ref().map(|row| row.oid));
        for ((description, what), oid) in PRESETS.into_iter().zip(oids) {
            sql.raw("\n-- For binary upgrade, must preserve ").raw(description).raw("\n");
            upgrade::set_next(sql, what, oid).raw("\n");
        }
    }
}
