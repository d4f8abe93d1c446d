//! The files of a directory archive that has no index. What the input starts with decides whether
//! it is the table of contents, or else all of the others, and how it is compressed.

#![no_main]

use pghaul_fuzz::read_directory;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let suffix = match input {
        [0x1f, ..] => ".gz",
        [0x04 | 0x50, ..] => ".lz4",
        [0x28, ..] => ".zst",
        _ => "",
    };
    let names: &[&str] = match input {
        [b'P', b'G', ..] => &["toc.dat"],
        [b'0'..=b'9', b' ', ..] => &["blobs_40.toc"],
        _ => &["30.dat", "21.dat", "blob_8.dat"],
    };
    let files: Vec<_> = names.iter().map(|name| (format!("{name}{suffix}"), input)).collect();
    let keep = |file: &str| {
        file != "pghaul.index" && !names.iter().any(|replaced| file.starts_with(replaced))
    };
    read_directory("index-1-gzip", keep, &files);
});
