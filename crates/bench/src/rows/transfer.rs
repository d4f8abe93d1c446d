//! Moving a database without local disk: clones and object storage.

use super::{COPY, HUGE, MANY, TOASTED};
use crate::row::Target::{Faster, MemoryMb, Time};
use crate::row::{Check, Row};

/// The major that Debian's pgcopydb supports.
const PGCOPYDB_MAJOR: u32 = 15;
const PGCOPYDB: &str = "timeout 60 pgcopydb clone --dir $OUT --source $SOURCE --target $TARGET \
    --table-jobs 2 --index-jobs 2 --split-tables-larger-than 100MB";

const UPLOADED: Check = Check { actual: "pghaul restore -f - $OBJECT", ..COPY };

pub(super) fn rows() -> Vec<Row> {
    let clones = [("huge", HUGE), ("toasted", TOASTED), ("many", MANY)].map(|(name, script)| {
        Row::new(format!("clone-{name}"), script, COPY)
            .on(PGCOPYDB_MAJOR)
            .ours("pghaul clone -j2 --from $SOURCE --to $TARGET")
            .against("pg_dump into psql", "pg_dump $SOURCE | psql -Xq -v ON_ERROR_STOP=1 $TARGET")
            .against("pgcopydb", PGCOPYDB)
            .target(Faster(1.15))
    });
    let uploads = ["custom", "directory"].map(|format| {
        Row::new(format!("dump-s3-{format}"), HUGE, UPLOADED)
            .ours(format!("pghaul dump -j2 -F {format} -f $OBJECT $SOURCE"))
            .against("local disk", format!("pghaul dump -j2 -F {format} -f $OUT $SOURCE"))
            .target(Time(1.3))
            .target(MemoryMb(400))
    });
    clones.into_iter().chain(uploads).collect()
}
