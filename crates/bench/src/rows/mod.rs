//! The rows of the benchmark, by topic.

mod contents;
mod dump;
mod large_objects;
mod restore;
mod transfer;

use crate::row::{Check, Row, Script};

const HUGE: Script = Script::HugeTable { rows: 4_000_000 };
const TOASTED: Script = Script::Toasted { rows: 30_000 };
/// 28,200 entries.
const MANY: Script = Script::ManyObjects { tenants: 200 };
/// 454,000 entries.
const VERY_MANY: Script = Script::ManyObjects { tenants: 3220 };
/// Small enough for one capped connection.
const HUGE_FOR_CAP: Script = Script::HugeTable { rows: 1_200_000 };

/// Stock reads in pghaul's archive what it would have dumped itself.
const ARCHIVE: Check = Check { actual: "pg_restore -f - $OUT", expected: "pg_dump $SOURCE" };
/// The target dumps as the source does.
const COPY: Check = Check { actual: "pg_dump $TARGET", expected: "pg_dump $SOURCE" };
/// For databases that `pg_dump` is too slow on, or has too few locks for with default settings.
const SAME_OBJECTS: Check = Check {
    actual: "psql -XAt -f $WORKLOADS/list-objects.sql $TARGET",
    expected: "psql -XAt -f $WORKLOADS/list-objects.sql $SOURCE",
};

pub(crate) fn all() -> Vec<Row> {
    [dump::rows, restore::rows, large_objects::rows, contents::rows, transfer::rows]
        .iter()
        .flat_map(|rows| rows())
        .collect()
}
