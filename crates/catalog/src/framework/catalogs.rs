//! The OIDs of the system catalogs that hold objects. They are the same in every version.

use toc::Oid;

/// The first OID that initdb does not use. Objects below it are built in.
pub(crate) const FIRST_USER_OID: Oid = Oid(16384);

macro_rules! catalogs {
    ($($name:ident = $oid:literal,)*) => {
        $(pub(crate) const $name: Oid = Oid($oid);)*

        /// An object in any other catalog makes the dump fail.
        pub(super) const KNOWN: &[Oid] = &[$($name),*];
    };
}

catalogs! {
    PG_AM = 2601,
    PG_AMOP = 2602,
    PG_AMPROC = 2603,
    PG_ATTRDEF = 2604,
    PG_CAST = 2605,
    PG_CLASS = 1259,
    PG_COLLATION = 3456,
    PG_CONSTRAINT = 2606,
    PG_CONVERSION = 2607,
    PG_DATABASE = 1262,
    PG_DEFAULT_ACL = 826,
    PG_EVENT_TRIGGER = 3466,
    PG_EXTENSION = 3079,
    PG_FOREIGN_DATA_WRAPPER = 2328,
    PG_FOREIGN_SERVER = 1417,
    PG_LANGUAGE = 2612,
    PG_LARGEOBJECT = 2613,
    PG_NAMESPACE = 2615,
    PG_OPCLASS = 2616,
    PG_OPERATOR = 2617,
    PG_OPFAMILY = 2753,
    PG_POLICY = 3256,
    PG_PROC = 1255,
    PG_PUBLICATION = 6104,
    PG_PUBLICATION_NAMESPACE = 6237,
    PG_PUBLICATION_REL = 6106,
    PG_REWRITE = 2618,
    PG_STATISTIC_EXT = 3381,
    PG_SUBSCRIPTION = 6100,
    PG_TRANSFORM = 3576,
    PG_TRIGGER = 2620,
    PG_TS_CONFIG = 3602,
    PG_TS_DICT = 3600,
    PG_TS_PARSER = 3601,
    PG_TS_TEMPLATE = 3764,
    PG_TYPE = 1247,
    PG_USER_MAPPING = 1418,
}
