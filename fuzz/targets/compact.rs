//! A compact table of contents, before compression: a byte for the number of entries, a byte for
//! the size of the SQL, the SQL, and the outline.

#![no_main]

use archive::{Compressor, Method};
use pghaul_fuzz::{read_bytes, varint};

/// Version 101.16, custom, uncompressed; then a time and three strings, all zero.
const HEADER: [&[u8]; 2] = [b"PGDMP\x65\x10\0\x04\x08\x01\0", &[0; 50]];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [entries, sql_size, ref rest @ ..] = *input else { return };
    let (sql, outline) = rest.split_at(rest.len().min(sql_size.into()));
    let mut zstd = Compressor::new(Method::Zstd.into()).unwrap();
    let stored = [outline, sql].map(|section| zstd.compress(section.into()).unwrap());
    let sizes = [entries.into(), outline.len(), sql.len(), stored[0].len(), stored[1].len()];
    read_bytes(&[HEADER.concat(), sizes.map(varint).concat(), stored.concat()].concat());
});
