//! Sums up a script so that the order of rows and the grouping of large objects do not matter.

use std::io::{BufRead, BufReader, Read};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Comments, guards and transaction boundaries, which vary between equal scripts.
const VARYING: [&[u8]; 7] =
    [b"--", b";", b"\n", b"\\restrict ", b"\\unrestrict ", b"BEGIN;", b"COMMIT;"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    pub(crate) lines: u64,
    sum: u64,
}

impl Digest {
    pub(crate) fn of(script: impl Read) -> Digest {
        let mut script = BufReader::with_capacity(1 << 20, script);
        let (mut digest, mut line) = (Digest::default(), Vec::new());
        // The table or large object that the lines belong to, or 0.
        let mut within = 0;
        while script.read_until(b'\n', &mut line).expect("read a script") > 0 {
            if within != 0 || !VARYING.iter().any(|start| line.starts_with(start)) {
                digest.lines += 1;
                digest.sum = digest.sum.wrapping_add(xxh3_64_with_seed(&line, within));
            }
            if line.starts_with(b"COPY ") || line.starts_with(b"SELECT pg_catalog.lo_open(") {
                within = xxh3_64(&line);
            } else if line == b"\\.\n" || line.starts_with(b"SELECT pg_catalog.lo_close(") {
                within = 0;
            }
            line.clear();
        }
        digest
    }
}
