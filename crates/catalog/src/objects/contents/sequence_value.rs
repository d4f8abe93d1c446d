//! The values that sequences have reached.

use toc::CatalogId;

use crate::framework::prelude::*;

/// A sequence can only be read by name. Planning a longer union takes more than its share of time.
const SEQUENCES_PER_QUERY: usize = 100;

struct Value {
    sequence: Id,
    last: i64,
    is_called: bool,
}

pub(super) fn read(reader: &mut Reader<'_>, sequences: &[Id]) -> Result<()> {
    let db = &reader.db;
    let query = |batch: &[Id]| {
        let mut sql = db.sql();
        sql.list(" UNION ALL ", batch, |sql, &id| {
            sql.raw("SELECT tableoid, last_value, is_called FROM ").text(&db.qualified(id))
        });
        sql
    };
    let queries: Vec<Sql> = sequences.chunks(SEQUENCES_PER_QUERY).map(query).collect();
    let values = reader.spread(&queries, |rows| {
        rows.iter().map(|row| Ok((row.parse(0)?, row.parse(1)?, row.bool(2)?))).collect()
    })?;
    for (oid, last, is_called) in values {
        let sequence = reader.db.find_relation(oid)?;
        super::add(
            &mut reader.db,
            sequence,
            Rank::SequenceValue,
            Value { sequence, last, is_called },
        )?;
    }
    Ok(())
}

impl Object for Value {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let mut sql = out.sql();
        sql.raw("SELECT pg_catalog.setval(").literal(&out.qualified());
        sql.raw(", ").number(self.last).raw(if self.is_called {
            ", true);\n"
        } else {
            ", false);\n"
        });
        out.push(Entry {
            object: CatalogId::default(),
            definition: Some(&sql),
            dependencies: &[self.sequence.entry()],
            ..out.entry(Kind::SequenceSet)
        })
    }
}
