//! An index, as it is and as the one page of an index whose checksums are right.

#![no_main]

use std::fs;

use pghaul_fuzz::{fixture, read_bytes, read_directory, varint};

const FOOTER: usize = 32;

fn number_at(bytes: &[u8], from_end: usize) -> usize {
    u64::from_le_bytes(*bytes[bytes.len() - from_end..].first_chunk().unwrap()) as usize
}

/// An index for the same table of contents as that which ends `original`.
fn index_of(page: &[u8], original: &[u8]) -> Vec<u8> {
    let checksum = |bytes: &[u8]| zlib_rs::crc32::crc32(0, bytes).to_le_bytes();
    let contents = &original[original.len() - FOOTER - number_at(original, 24)..][..4];
    let root = [contents, &[1], &varint(page.len()), &checksum(page)].concat();
    let sizes = [page.len() + root.len() + FOOTER, root.len()].map(|n| (n as u64).to_le_bytes());
    [page, &root, &sizes.concat(), &checksum(&root), &original[original.len() - 12..]].concat()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let sealed = index_of(input, &fs::read(fixture("index-1-compact/pghaul.index")).unwrap());
    let index = if input.ends_with(b"PGHAULIX") { input } else { &sealed };
    read_directory("index-1-compact", |_| true, &[("pghaul.index".into(), index)]);

    let custom = fs::read(fixture("index-1-gzip.dump")).unwrap();
    let (body, end) = custom.split_at(custom.len() - 5);
    let index = index_of(input, body);
    let before_size = &body[..body.len() - number_at(body, FOOTER) - 4];
    read_bytes(&[before_size, &(index.len() as u32).to_le_bytes(), &index, end].concat());
});
