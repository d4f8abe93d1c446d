//! Which relations an entry works on, and how they hang together. Relations are known by the
//! position of the entry that creates them.

use foldhash::HashMap;
use toc::{Entry, Kind, Toc};

pub(super) struct Relations<'a> {
    toc: &'a Toc,
    /// The tables that each partition or heir is directly under.
    parents: HashMap<usize, Vec<usize>>,
    /// For each table that has a parent or a child, the family that it is in.
    memberships: HashMap<usize, Membership>,
    families: Vec<Vec<usize>>,
}

/// A table's place among tables that are joined by partitioning or inheritance.
#[derive(Clone, Copy)]
pub(super) struct Membership {
    pub(super) family: usize,
    pub(super) has_children: bool,
}

impl<'a> Relations<'a> {
    pub(super) fn new(toc: &'a Toc) -> Self {
        let mut parents = HashMap::<usize, Vec<usize>>::default();
        let mut children = HashMap::<usize, Vec<usize>>::default();
        for (child, parent) in (0..toc.len()).flat_map(|position| links(toc, position)) {
            parents.entry(child).or_default().push(parent);
            children.entry(parent).or_default().push(child);
        }
        let mut memberships = HashMap::default();
        let mut families = Vec::new();
        for &founder in children.keys() {
            let (family, mut members, mut unvisited) = (families.len(), Vec::new(), vec![founder]);
            while let Some(table) = unvisited.pop() {
                memberships.entry(table).or_insert_with(|| {
                    members.push(table);
                    unvisited.extend(parents.get(&table).into_iter().flatten());
                    unvisited.extend(children.get(&table).into_iter().flatten());
                    Membership { family, has_children: children.contains_key(&table) }
                });
            }
            families.push(members);
        }
        Relations { toc, parents, memberships, families }
    }

    /// The relations that restoring `entry` locks by name.
    pub(super) fn used_by(&self, entry: &Entry<'_>) -> Vec<usize> {
        let named = |entry: &Entry<'_>| -> Vec<usize> {
            dependencies(self.toc, entry).filter(|&at| is_relation(self.toc.at(at).kind)).collect()
        };
        let annotates = matches!(
            entry.kind,
            Kind::Comment | Kind::SecurityLabel | Kind::StatisticsData | Kind::IndexAttach
        );
        let mut relations = named(entry);
        if relations.is_empty() && annotates {
            relations.extend(dependencies(self.toc, entry).flat_map(|at| named(&self.toc.at(at))));
        }
        relations.sort_unstable();
        relations.dedup();
        relations
    }

    /// The table that a `TABLE DATA` entry is for, if the archive defines it.
    pub(super) fn table_of(&self, data: &Entry<'_>) -> Option<usize> {
        let is_its_table = |&table: &usize| is_namesake(&self.toc.at(table), data);
        tables(self.toc, data).find(is_its_table).filter(|_| data.kind == Kind::TableData)
    }

    pub(super) fn membership(&self, table: usize) -> Option<Membership> {
        self.memberships.get(&table).copied()
    }

    /// All the tables of `table`'s family, or none if it stands alone.
    pub(super) fn family(&self, table: usize) -> &[usize] {
        self.membership(table).map_or(&[], |membership| &self.families[membership.family])
    }

    /// The tables above `table`.
    pub(super) fn ancestors(&self, table: usize) -> Vec<usize> {
        let mut found = vec![table];
        let mut visited = 0;
        while let Some(child) = found.get(visited) {
            for &parent in self.parents.get(child).into_iter().flatten() {
                if !found.contains(&parent) {
                    found.push(parent);
                }
            }
            visited += 1;
        }
        found.split_off(1)
    }

    /// Whether the rows of a `TABLE DATA` entry may end up in other partitions than its own.
    pub(super) fn is_routed(&self, data: &Entry<'_>) -> bool {
        // Archives from before 2023 do not say so. Their COPY just names another table.
        let names_another_table = || {
            let mut own = toc::Sql::default();
            own.raw("COPY ").qualified(data.schema.unwrap_or_default(), data.tag).raw(" ");
            !data.copy.is_some_and(|copy| copy.starts_with(&own))
        };
        let has_parent = self.table_of(data).is_some_and(|table| self.parents.contains_key(&table));
        data.loads_via_partition_root() || (has_parent && names_another_table())
    }
}

/// The positions of the entries that `entry` depends on.
pub(super) fn dependencies(toc: &Toc, entry: &Entry<'_>) -> impl Iterator<Item = usize> {
    entry.dependencies.iter().filter_map(|&id| toc.position(id))
}

fn tables(toc: &Toc, entry: &Entry<'_>) -> impl Iterator<Item = usize> {
    let is_table = |&at: &usize| matches!(toc.at(at).kind, Kind::Table | Kind::ForeignTable);
    dependencies(toc, entry).filter(is_table)
}

/// The pairs of child and parent that the entry at `position` makes.
fn links(toc: &Toc, position: usize) -> Vec<(usize, usize)> {
    let entry = toc.at(position);
    let child = match entry.kind {
        // A column of another table's row type looks the same, and only costs some parallelism.
        Kind::Table | Kind::ForeignTable => Some(position),
        Kind::TableAttach => tables(toc, &entry).find(|&at| is_namesake(&toc.at(at), &entry)),
        _ => None,
    };
    let Some(child) = child else { return Vec::new() };
    tables(toc, &entry).filter(|&parent| parent != child).map(|parent| (child, parent)).collect()
}

fn is_namesake(one: &Entry<'_>, other: &Entry<'_>) -> bool {
    (one.schema, one.tag) == (other.schema, other.tag)
}

fn is_relation(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Table | ForeignTable | View | MaterializedView | Sequence)
}
