//! Enum types.

use crate::framework::prelude::*;

row! {
    struct Enum from "pg_type t, LATERAL ( \
            SELECT array_agg(enumlabel ORDER BY enumsortorder) AS labels, \
                array_agg(oid ORDER BY enumsortorder) AS oids \
            FROM pg_enum WHERE enumtypid = t.oid) e \
        WHERE t.oid = ANY ($oids)" {
        oid: Oid = "t.oid",
        array: Oid = "typarray",
        labels: Vec<Text> = "labels",
        label_oids: Vec<Oid> = "oids",
    }
}

pub(super) fn read(reader: &mut Reader<'_>, oids: &[Oid]) -> Result<()> {
    for row in reader.rows_of::<Enum>(oids)? {
        reader.db.complete(catalogs::PG_TYPE, row.oid, row);
    }
    Ok(())
}

impl Object for Enum {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let name = out.qualified();
        let mut sql = super::begin(out, self.oid, self.array);
        sql.raw("CREATE TYPE ").text(&name).raw(" AS ENUM (");
        if out.db.options.binary_upgrade {
            // Rows hold the labels' OIDs, and each needs a command of its own to keep its OID.
            let comment = "\n-- For binary upgrade, must preserve pg_enum oids\n";
            sql.raw("\n);\n").raw_if(!self.labels.is_empty(), comment);
            for (label, &oid) in self.labels.iter().zip(&self.label_oids) {
                upgrade::set_next(&mut sql, "pg_enum_oid", oid);
                sql.raw("ALTER TYPE ").text(&name).raw(" ADD VALUE ").literal(label).raw(";\n\n");
            }
        } else {
            sql.list(",", &self.labels, |sql, label| sql.raw("\n    ").literal(label));
            sql.raw("\n);\n");
        }
        super::finish(out, sql)
    }
}
