//! Chooses how one entry's data is loaded.

use toc::{Entry, Kind};

use super::copy::CopyCommand;
use super::feed::SMALL_BYTES;
use super::run::Run;
use crate::source::{Access, Cut};

/// Less than this is not worth a second connection, or a commit half way.
const DIVISIBLE_BYTES: u64 = 4 << 20;
/// A bad row shows when its COPY ends, but each COPY may leave some empty pages behind.
const SEGMENT_BYTES: u64 = 64 << 20;
/// An interruption loses no more than about this share of an entry for each connection.
const SEGMENTS_TO_RESUME: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Method {
    /// Whether free workers join in.
    pub(super) shared: bool,
    pub(super) commits: Commits,
    /// How much a connection loads with one COPY.
    pub(super) segment_bytes: u64,
    pub(super) copy: CopyCommand,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Commits {
    /// Every connection commits once all of them have loaded all of it.
    AtEnd,
    /// With a record in the ledger. A failure has to empty the table.
    EachSegment,
}

impl Method {
    /// With `confined`, the data has to stay inside a transaction that is open.
    pub(super) fn choose(run: &Run<'_>, position: usize, confined: bool) -> Method {
        let entry = run.toc.at(position);
        let size = run.feeds.size(position);
        let table = run.relations.table_of(&entry);
        let is_ours = entry.kind == Kind::Blobs || table.is_some_and(|it| run.tables.is_ours(it));
        // Rows that went to other partitions cannot be taken back once they are committed.
        let irrevocable = run.keeps_ledger() && run.relations.is_routed(&entry);
        let is_large = size.is_none_or(|size| size >= DIVISIBLE_BYTES);
        let begun = run.earlier.get().is_some_and(|earlier| earlier.has_parts_of(entry.id));
        let divisible = begun || (is_large && is_ours && !irrevocable && !confined);

        let shared = divisible && run.connections > 1 && is_worth_sharing(run, &entry, size);
        let plain = CopyCommand { truncate: false, freeze: false };
        if divisible && run.keeps_ledger() {
            let segment = size.map_or(0, |size| size / SEGMENTS_TO_RESUME);
            let segment_bytes = segment.clamp(DIVISIBLE_BYTES, SEGMENT_BYTES);
            return Method { shared, commits: Commits::EachSegment, segment_bytes, copy: plain };
        }
        if shared {
            return Method {
                shared,
                commits: Commits::AtEnd,
                segment_bytes: SEGMENT_BYTES,
                copy: plain,
            };
        }
        let truncate = run.may_truncate(&entry);
        let copy = CopyCommand { truncate, freeze: truncate && size > Some(SMALL_BYTES) };
        Method { shared, commits: Commits::AtEnd, segment_bytes: u64::MAX, copy }
    }

    pub(super) fn cut(&self) -> Cut {
        if self.segment_bytes == u64::MAX { Cut::WhereFree } else { Cut::Anywhere }
    }
}

/// A table keeps its order unless the other connections would run out of data long before it ends.
fn is_worth_sharing(run: &Run<'_>, entry: &Entry<'_>, size: Option<u64>) -> bool {
    let order_matters = |&table: &usize| run.tables.order_matters(table);
    let table = run.relations.table_of(entry);
    let filled = match table {
        Some(table) if run.relations.is_routed(entry) => run.relations.family(table),
        _ => table.as_slice(),
    };
    let fair_share = run.feeds.total / run.connections as u64;
    let holds_others_up = run.source.access() == Access::Forward;
    !filled.iter().any(order_matters)
        && (holds_others_up || size.is_none_or(|size| size >= fair_share / 2))
}
