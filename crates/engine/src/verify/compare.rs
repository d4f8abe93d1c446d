//! Compares an archive's rows and large objects with a database's, read as a dump would read them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use foldhash::{HashMap, HashSet};
use pg::Connector;
use toc::{DumpId, Entry, Kind, Oid, Section, Toc, shown};

use super::rows::{CopyTarget, RowHash, RowSum};
use super::summary::{Hashing, Summaries, summarize};
use super::{Problem, Report};
use crate::error::data_of;
use crate::ordered::Limits;
use crate::source::Source;
use crate::source::database::DatabaseSource;
use crate::{Context, InsertStyle, ReadSettings, Resources, Result};

/// Beyond this many, large objects that differ are only counted.
const MOST_NAMED: usize = 20;

type TableName<'a> = (&'a [u8], &'a [u8]);

fn name_of<'a>(entry: &Entry<'a>) -> TableName<'a> {
    (entry.schema.unwrap_or_default(), entry.tag)
}

fn tables(toc: &Toc) -> impl Iterator<Item = Entry<'_>> {
    toc.iter().filter(|entry| entry.has_data && entry.kind == Kind::TableData)
}

pub(super) struct Comparison<'a> {
    toc: &'a Toc,
    pub(super) connector: Connector,
    groups: Vec<Group<'a>>,
    group_of: HashMap<TableName<'a>, usize>,
}

/// A table, or all partitions that load through one root, which may place a row in any of them.
struct Group<'a> {
    entries: Vec<Entry<'a>>,
    /// `None` if the rows are `INSERT` commands.
    target: Option<CopyTarget<'a>>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(toc: &'a Toc, connector: Connector) -> Self {
        let (mut groups, mut group_of, mut roots) =
            (Vec::new(), HashMap::default(), HashMap::default());
        for entry in tables(toc).filter(|entry| is_comparable(toc, entry)) {
            let index = match entry.definition.filter(|_| entry.loads_via_partition_root()) {
                Some(root) => *roots.entry(root).or_insert(groups.len()),
                None => groups.len(),
            };
            if index == groups.len() {
                groups.push(Group { entries: Vec::new(), target: CopyTarget::of(&entry) });
            }
            groups[index].entries.push(entry);
            group_of.insert(name_of(&entry), index);
        }
        Comparison { toc, connector, groups, group_of }
    }

    /// How to hash the tables of either side. One whose columns differ is left out.
    pub(super) fn hashing(&self, toc: &Toc) -> Hashing {
        let hash = |entry: Entry<'_>| {
            let Some(ours) = &self.groups[*self.group_of.get(&name_of(&entry))?].target else {
                return Some(RowHash::Tuples);
            };
            let theirs = CopyTarget::of(&entry)?.columns;
            if theirs == ours.columns {
                return Some(RowHash::Lines);
            }
            let order =
                ours.columns.iter().map(|name| theirs.iter().position(|other| other == name));
            order
                .collect::<Option<Vec<_>>>()
                .filter(|order| order.len() == theirs.len())
                .map(RowHash::Reordered)
        };
        tables(toc).filter_map(|entry| Some((entry.id, hash(entry)?))).collect()
    }

    /// `archived` lacks the entries that are damaged, which are not compared.
    pub(super) fn run(
        self,
        context: &Context,
        archived: &Summaries,
        resources: Resources,
        report: &mut Report,
    ) -> Result<()> {
        let settings = self.read_settings();
        let source =
            DatabaseSource::open(context, &self.connector, &settings, resources.jobs, |server| {
                server
            })?;
        let hashing = self.hashing(source.toc());
        let is_wanted =
            |entry: &Entry<'_>| entry.kind == Kind::Blobs || hashing.contains_key(&entry.id);
        let entries: Vec<DumpId> =
            source.toc().iter().filter(is_wanted).map(|entry| entry.id).collect();
        let limits = Limits { readers: source.connections(), memory: resources.max_memory };
        let stored = summarize(context, &source, &entries, Some(&hashing), limits)?;

        let found: HashMap<TableName<'_>, DumpId> =
            tables(source.toc()).map(|entry| (name_of(&entry), entry.id)).collect();
        for group in &self.groups {
            report.problems.extend(group.difference(archived, &found, &stored));
        }
        let mut object_entries = self.toc.iter().filter(|entry| entry.kind == Kind::Blobs);
        if object_entries.all(|entry| archived.contains_key(&entry.id)) {
            report.problems.extend(object_differences(archived, &stored));
        }
        for entry in tables(self.toc).filter(|entry| !is_comparable(self.toc, entry)) {
            report.notes.push(format!("{} cannot be compared with a database", data_of(entry)));
        }
        for entry in
            tables(source.toc()).filter(|entry| !self.group_of.contains_key(&name_of(entry)))
        {
            report
                .notes
                .push(format!("{} is in the database, but not in the archive", data_of(entry)));
        }
        Ok(())
    }

    /// Only the archive's schemas are read, since the user may have no right to read the others.
    fn read_settings(&self) -> ReadSettings {
        let mut settings = ReadSettings::default();
        // Some pattern has to match, and `pg_toast` always does without selecting a table.
        let schemas: HashSet<&[u8]> =
            self.group_of.keys().map(|name| name.0).chain([&b"pg_toast"[..]]).collect();
        let quoted = toc::Dialect { quote_all: true, ..Default::default() };
        let pattern = |schema| std::mem::take(quoted.sql().ident(schema)).into_bytes();
        settings.objects.patterns.schemas = schemas.into_iter().map(pattern).collect();
        settings.objects.sections = vec![Section::Data];
        settings.objects.large_objects =
            Some(self.toc.iter().any(|entry| entry.kind == Kind::Blobs));
        let encoding = self
            .toc
            .iter()
            .find(|entry| entry.kind == Kind::Encoding)
            .and_then(|entry| entry.definition);
        settings.session.encoding =
            encoding.and_then(|sql| sql.split(|&byte| byte == b'\'').nth(1)).map(Vec::from);
        let inserts = self.groups.iter().any(|group| group.target.is_none());
        settings.inserts = inserts.then(|| InsertStyle {
            rows_per_command: NonZeroU32::MIN,
            name_columns: false,
            on_conflict_do_nothing: false,
        });
        settings
    }
}

/// A foreign table's rows are not the database's, and an upgrade's catalogs are not user data.
fn is_comparable(toc: &Toc, entry: &Entry<'_>) -> bool {
    let table = entry.dependencies.first().and_then(|&id| toc.get(id));
    entry.schema != Some(b"pg_catalog")
        && table.is_none_or(|table| table.kind != Kind::ForeignTable)
}

impl Group<'_> {
    fn difference(
        &self,
        archived: &Summaries,
        found: &HashMap<TableName<'_>, DumpId>,
        stored: &Summaries,
    ) -> Option<Problem> {
        let problem = |entry: &Entry<'_>, subject: String, detail: String| {
            let message = format!("{subject} differs from the database");
            Some(Problem { entry: Some(entry.id), message, detail: Some(detail) })
        };
        let (mut ours, mut theirs) = (RowSum::default(), RowSum::default());
        for entry in &self.entries {
            let Some(id) = found.get(&name_of(entry)) else {
                return problem(entry, data_of(*entry), "The database has no such table.".into());
            };
            let Some(summary) = stored.get(id) else {
                return problem(
                    entry,
                    data_of(*entry),
                    "The table has other columns there.".into(),
                );
            };
            ours += archived.get(&entry.id)?.row_sum;
            theirs += summary.row_sum;
        }
        let detail = match (ours.count, theirs.count) {
            _ if ours == theirs => return None,
            (ours, theirs) if ours == theirs => {
                format!("Both have {ours} rows, but not the same ones.")
            }
            (ours, theirs) => {
                format!("The archive has {ours} rows, and the database has {theirs}.")
            }
        };
        let first = &self.entries[0];
        let subject = match &self.target {
            Some(root) if self.entries.len() > 1 => {
                format!("data of table \"{}\"", shown(root.table))
            }
            _ => data_of(*first),
        };
        problem(first, subject, detail)
    }
}

fn object_differences(archived: &Summaries, stored: &Summaries) -> Vec<Problem> {
    let mut hashes: BTreeMap<Oid, [Option<u64>; 2]> = BTreeMap::new();
    for (side, summaries) in [archived, stored].into_iter().enumerate() {
        for &(oid, hash) in summaries.values().flat_map(|summary| &summary.object_hashes) {
            hashes.entry(oid).or_default()[side] = Some(hash);
        }
    }
    let mut differing = hashes.into_iter().filter(|(_, [ours, theirs])| ours != theirs);
    let problem = |(oid, sides): (Oid, [Option<u64>; 2])| {
        let detail = match sides {
            [None, _] => "The archive does not have it.",
            [_, None] => "The database does not have it.",
            _ => "Its contents are not the same.",
        };
        let message = format!("large object {oid} differs from the database");
        Problem { entry: None, message, detail: Some(detail.into()) }
    };
    let mut problems: Vec<Problem> = differing.by_ref().take(MOST_NAMED).map(problem).collect();
    if let more @ 1.. = differing.count() {
        let message = format!("{more} more large objects differ from the database");
        problems.push(Problem { entry: None, message, detail: None });
    }
    problems
}
