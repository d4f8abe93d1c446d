//! A `-L` file.

#![no_main]

use std::sync::LazyLock;

use archive::{Archive, Detail};
use pghaul_fuzz::{fixture, open, render};
use toc::{ListFile, Selection};

static ARCHIVE: LazyLock<Archive> =
    LazyLock::new(|| open(&fixture("index-1-gzip.dump"), Detail::Full).unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    render(
        ARCHIVE.toc(),
        &Selection { list: Some(ListFile::parse(input)), ..Selection::default() },
    );
});
