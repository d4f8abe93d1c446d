//! Row, array and multirange types, which come into being with a relation or another type.
//!
//! They have no entries, but whatever uses one must follow what creates it. Most are used by
//! nothing, and those are left out of the graph.

use crate::framework::prelude::*;

row! {
    struct ImplicitType from "\
        pg_type t WHERE t.oid IN (\
            SELECT unnest(ARRAY[u.oid, u.typelem]) FROM pg_type u WHERE u.oid IN (\
                SELECT refobjid FROM pg_depend WHERE refclassid = 'pg_type'::regclass \
                AND refobjid >= 16384 AND deptype <> 'i') \
            AND (u.typtype IN ('c', 'm') OR u.typelem <> 0)) \
        AND t.oid >= 16384 AND (t.typtype = 'm' \
            OR (SELECT relkind <> 'c' FROM pg_class c WHERE c.oid = t.typrelid) \
            OR (SELECT e.typarray = t.oid FROM pg_type e WHERE e.oid = t.typelem))" {
        oid: Oid = "t.oid",
        name: Name = "t.typname",
        schema: Oid = "t.typnamespace",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for ImplicitType { oid, name, schema } in reader.rows()? {
        let node = Node::new(Rank::ImplicitType, catalogs::PG_TYPE, oid, name);
        reader.add_selected(node.in_schema(reader.db.schema(schema)?), ());
    }
    Ok(())
}
