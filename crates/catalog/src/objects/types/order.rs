//! Orders overloaded functions and operators by the names of their argument types.

use foldhash::{HashMap, HashSet};

use crate::framework::prelude::*;

row! {
    struct TypeName from "unnest($oids) AS wanted" {
        oid: Oid = "wanted",
        name: Option<Qualified> = (name_of!("pg_type", "typ", "wanted")),
    }
}

/// The names of some types.
pub(in crate::objects) struct TypeOrder(HashMap<Oid, Qualified>);

impl TypeOrder {
    pub(in crate::objects) fn read(
        reader: &mut Reader<'_>,
        types: impl Iterator<Item = Oid>,
    ) -> Result<TypeOrder> {
        let distinct = Vec::from_iter(types.collect::<HashSet<_>>());
        let rows = reader.rows_of::<TypeName>(&distinct)?;
        Ok(TypeOrder(rows.into_iter().filter_map(|row| Some((row.oid, row.name?))).collect()))
    }

    /// Bytes that compare as `first` does, and then as the schema and name of each of `types`.
    pub(in crate::objects) fn key(&self, first: u16, types: &[Oid]) -> Text {
        let mut key = first.to_be_bytes().to_vec();
        for Qualified { schema, name } in types.iter().filter_map(|oid| self.0.get(oid)) {
            key.extend([&**schema, b"\0", name, b"\0"].into_iter().flatten());
        }
        key.into()
    }
}
