//! Entries in restore order, stored without an allocation for each.

use std::collections::hash_map;
use std::ops::Range;

use foldhash::HashMap;

use crate::{CatalogId, DumpId, Entry, Kind, RelKind, Section};

/// A table of contents. An entry's place in it is its *position*, counted from 0.
#[derive(Clone, Debug, Default)]
pub struct Toc {
    records: Vec<Record>,
    positions: HashMap<DumpId, u32>,
    text: Vec<u8>,
    dependencies: Vec<DumpId>,
    /// Schemas, owners, tablespaces and access methods, which many entries share.
    names: Vec<Box<[u8]>>,
    name_ids: HashMap<Box<[u8]>, NameId>,
}

/// Two entries have the same id.
#[derive(Debug, thiserror::Error)]
#[error("two entries have the id {0}")]
pub struct DuplicateId(pub DumpId);

type NameId = u32;
/// The length of a text that is missing.
const MISSING: u32 = u32::MAX;

#[derive(Clone, Debug)]
struct Record {
    id: DumpId,
    object: CatalogId,
    kind: Kind,
    section: Section,
    relkind: Option<RelKind>,
    has_data: bool,
    with_oids: bool,
    /// Schema, owner, tablespace and access method.
    names: [Option<NameId>; 4],
    /// Tag, definition, drop and copy lie end to end from here.
    text_start: usize,
    text_lengths: [u32; 4],
    dependencies: Range<usize>,
}

impl Toc {
    /// Appends a copy of `entry`, each of whose texts is under 4 GiB.
    pub fn push(&mut self, entry: Entry<'_>) -> Result<(), DuplicateId> {
        match self.positions.entry(entry.id) {
            hash_map::Entry::Occupied(_) => return Err(DuplicateId(entry.id)),
            hash_map::Entry::Vacant(slot) => slot.insert(self.records.len() as u32),
        };
        let text_start = self.text.len();
        let text_lengths =
            [Some(entry.tag), entry.definition, entry.drop, entry.copy].map(|text| {
                self.text.extend_from_slice(text.unwrap_or_default());
                text.map_or(MISSING, |text| text.len() as u32)
            });
        let names = [entry.schema, entry.owner, entry.tablespace, entry.access_method]
            .map(|name| name.map(|name| self.intern(name)));
        let first_dependency = self.dependencies.len();
        self.dependencies.extend_from_slice(entry.dependencies);
        self.records.push(Record {
            id: entry.id,
            object: entry.object,
            kind: entry.kind,
            section: entry.section,
            relkind: entry.relkind,
            has_data: entry.has_data,
            with_oids: entry.with_oids,
            names,
            text_start,
            text_lengths,
            dependencies: first_dependency..self.dependencies.len(),
        });
        Ok(())
    }

    /// Makes room for `entries` more.
    pub fn reserve(&mut self, entries: usize) {
        self.records.reserve(entries);
        self.positions.reserve(entries);
    }

    fn intern(&mut self, name: &[u8]) -> NameId {
        if let Some(&id) = self.name_ids.get(name) {
            return id;
        }
        let id = self.names.len() as NameId;
        self.names.push(name.into());
        self.name_ids.insert(name.into(), id);
        id
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The entry at `position`, which must be less than [`Toc::len`].
    #[inline]
    pub fn at(&self, position: usize) -> Entry<'_> {
        let record = &self.records[position];
        let mut rest = &self.text[record.text_start..];
        let [tag, definition, drop, copy] = record.text_lengths.map(|length| match length {
            MISSING => None,
            length => rest.split_off(..length as usize),
        });
        let [schema, owner, tablespace, access_method] =
            record.names.map(|id| id.map(|id| &*self.names[id as usize]));
        Entry {
            id: record.id,
            object: record.object,
            kind: record.kind,
            section: record.section,
            tag: tag.unwrap_or_default(),
            schema,
            owner,
            tablespace,
            access_method,
            relkind: record.relkind,
            definition,
            drop,
            copy,
            has_data: record.has_data,
            with_oids: record.with_oids,
            dependencies: &self.dependencies[record.dependencies.clone()],
        }
    }

    /// Where the entry with this id is, if there is one.
    pub fn position(&self, id: DumpId) -> Option<usize> {
        self.positions.get(&id).map(|&position| position as usize)
    }

    /// The entry with this id, if there is one.
    pub fn get(&self, id: DumpId) -> Option<Entry<'_>> {
        self.position(id).map(|position| self.at(position))
    }

    /// All entries, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> + ExactSizeIterator + Clone {
        (0..self.len()).map(|position| self.at(position))
    }
}
