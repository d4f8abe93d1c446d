//! What is known of each table, by the position of the entry that creates it.

use foldhash::{HashMap, HashSet};
use memchr::memmem;
use parking_lot::Mutex;
use toc::{Kind, Toc};

use super::relations::Relations;

/// Which run created a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Creator {
    ThisRun,
    /// The table may already have rows and indexes, but all of them come from this archive.
    ResumedRun,
}

pub(super) struct Tables {
    data: HashMap<usize, usize>,
    order_matters: HashSet<usize>,
    creators: Mutex<HashMap<usize, Creator>>,
    with_errors: Mutex<HashSet<usize>>,
}

impl Tables {
    pub(super) fn new(toc: &Toc, relations: &Relations<'_>) -> Tables {
        let (mut data, mut order_matters) = (HashMap::default(), HashSet::default());
        for (position, entry) in toc.iter().enumerate() {
            let says =
                |words: &[u8]| memmem::find(entry.definition.unwrap_or_default(), words).is_some();
            match entry.kind {
                Kind::TableData => data.extend(relations.table_of(&entry).zip(Some(position))),
                Kind::Index | Kind::Constraint
                    if says(b" CLUSTER ON ") || says(b" USING brin ") =>
                {
                    order_matters.extend(relations.used_by(&entry));
                }
                _ => {}
            }
        }
        Tables { data, order_matters, creators: Mutex::default(), with_errors: Mutex::default() }
    }

    /// The position of the table's data, if the archive has any.
    pub(super) fn data(&self, table: usize) -> Option<usize> {
        self.data.get(&table).copied()
    }

    /// Whether the table is clustered or has a BRIN index, which both rely on where rows lie.
    pub(super) fn order_matters(&self, table: usize) -> bool {
        self.order_matters.contains(&table)
    }

    pub(super) fn note_created(&self, table: usize, creator: Creator) {
        self.creators.lock().insert(table, creator);
    }

    pub(super) fn note_error(&self, table: usize) {
        self.with_errors.lock().insert(table);
    }

    /// Whether the table holds nothing but what this restore puts in it.
    pub(super) fn is_ours(&self, table: usize) -> bool {
        self.creators.lock().contains_key(&table)
    }

    pub(super) fn is_new(&self, table: usize) -> bool {
        self.creators.lock().get(&table) == Some(&Creator::ThisRun)
    }

    pub(super) fn had_errors(&self, table: usize) -> bool {
        self.with_errors.lock().contains(&table)
    }
}
