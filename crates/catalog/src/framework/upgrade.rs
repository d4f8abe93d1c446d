//! The calls by which a binary upgrade has new objects keep their old OIDs and files.

use toc::{Oid, Sql};

/// The comment before the calls for a relation.
pub(crate) const RELATION: &str =
    "\n-- For binary upgrade, must preserve pg_class oids and relfilenodes\n";

/// Appends a call of `binary_upgrade_set_next_<what>`.
pub(crate) fn set_next<'s>(sql: &'s mut Sql, what: &'static str, oid: Oid) -> &'s mut Sql {
    sql.raw("SELECT pg_catalog.binary_upgrade_set_next_").raw(what);
    sql.raw("('").number(oid).raw("'::pg_catalog.oid);\n")
}

/// Keeps the OIDs of a type and of its array type, which may be [`Oid::NONE`].
pub(crate) fn keep_type(sql: &mut Sql, oid: Oid, array: Oid) {
    sql.raw("\n-- For binary upgrade, must preserve pg_type oid\n");
    set_next(sql, "pg_type_oid", oid).raw("\n");
    if array != Oid::NONE {
        sql.raw("\n-- For binary upgrade, must preserve pg_type array oid\n");
        set_next(sql, "array_pg_type_oid", array).raw("\n");
    }
}

/// Keeps the OID of a relation that has no files, such as that of a composite type.
pub(crate) fn keep_relation(sql: &mut Sql, oid: Oid) {
    set_next(sql.raw(RELATION), "heap_pg_class_oid", oid).raw("\n");
}
