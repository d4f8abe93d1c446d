//! The order of nodes where no dependency says otherwise: by kind, schema and name.

use std::cmp::Ordering;

use crate::framework::{Database, Id, Rank};

pub(super) fn sort(db: &Database) -> Vec<Id> {
    let schema_places = schema_places(db);
    let schema_place = |id: Id| db[id].schema.map_or(u32::MAX, |s| schema_places[s.index()]);
    let mut keyed: Vec<_> =
        db.ids().map(|id| ((db[id].rank.group(), schema_place(id)), id)).collect();
    keyed.sort_unstable_by(|(a_key, a), (b_key, b)| {
        a_key.cmp(b_key).then_with(|| compare_in_schema(db, *a, *b))
    });
    keyed.into_iter().map(|(_, id)| id).collect()
}

/// Each schema's place among the schemas, so that most comparisons need not look at names.
fn schema_places(db: &Database) -> Vec<u32> {
    let mut schemas: Vec<Id> = db.ids().filter(|&id| db[id].rank == Rank::Schema).collect();
    schemas.sort_unstable_by_key(|&id| &db[id].name);
    let mut places = vec![0; db.ids().len()];
    for (place, id) in schemas.into_iter().enumerate() {
        places[id.index()] = place as u32;
    }
    places
}

fn compare_in_schema(db: &Database, a: Id, b: Id) -> Ordering {
    let tiebreak = |id: Id| db.object(id).tiebreak(db);
    // Ranking the parent puts a domain's constraint before a table's of the same name.
    let parent = |id: Id| db[id].parent.map(|parent| (db[parent].rank, &db[parent].name));
    (&db[a].name, db[a].rank)
        .cmp(&(&db[b].name, db[b].rank))
        .then_with(|| tiebreak(a).cmp(&tiebreak(b)))
        .then_with(|| parent(a).cmp(&parent(b)))
        .then_with(|| (db[a].object.oid, a).cmp(&(db[b].object.oid, b)))
}
