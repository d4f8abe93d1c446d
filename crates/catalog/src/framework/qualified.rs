//! The name of an object that a row refers to.
//!
//! The server could quote it, but by its own key words, and a newer server may have more.

use toc::{Encoding, Name, Sql};

use super::Field;

/// An expression for the [`Qualified`] name of row `$oid` of `$catalog`, whose columns start with
/// `$prefix`. It is NULL if there is no such row.
macro_rules! name_of {
    ($catalog:literal, $prefix:literal, $oid:literal) => {
        concat!(
            "(SELECT ARRAY[(SELECT nspname FROM pg_namespace WHERE oid = named.",
            $prefix,
            "namespace), named.",
            $prefix,
            "name] FROM ",
            $catalog,
            " named WHERE named.oid = ",
            $oid,
            ")"
        )
    };
}
pub(crate) use name_of;

/// A name with its schema.
pub(crate) struct Qualified {
    pub(crate) schema: Name,
    pub(crate) name: Name,
}

impl Qualified {
    /// Appends `schema.name`.
    pub(crate) fn write<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        sql.qualified(&self.schema, &self.name)
    }

    /// Appends `OPERATOR(schema.name)`.
    pub(crate) fn write_operator<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        sql.raw("OPERATOR(").ident(&self.schema).raw(".").text(&self.name).raw(")")
    }
}

impl Field for Qualified {
    fn parse(text: &[u8], encoding: Encoding) -> Option<Qualified> {
        let [schema, name] = Vec::parse(text, encoding)?.try_into().ok()?;
        Some(Qualified { schema, name })
    }
}
