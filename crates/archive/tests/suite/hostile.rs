//! Input that is no archive, or that is made to mislead a reader.

use std::fs;

use pghaul_archive::{Compressor, Error, Format, Method, TocKind};

use crate::sample::{Dump, Shape, id, open, read_entry, scratch};

fn described(error: Error) -> String {
    [Some(error.to_string()), error.detail(), error.hint()].map(Option::unwrap_or_default).join("|")
}

#[test]
fn what_is_not_an_archive_is_named() {
    let cases: [(&[u8], &str); 7] = [
        (b"", "too short (read 0, expected 5)"),
        (b"--\n-- PostgreSQL database dump\n", "text format dump. Please use psql."),
        (b"\x1f\x8b\x08\0\0\0", "\"gzip -dc FILE\""),
        (b"\x28\xb5\x2f\xfd\0\0", "\"zstd -dc FILE\""),
        (b"PGDMP\x01\x11\0", "unsupported version (1.17)"),
        (b"PGDMP\x01\x10\0\x04", "archive is incomplete"),
        (b"\x89PNG\r\n", "does not appear to be a valid archive"),
    ];
    for (bytes, expected) in cases {
        let (_directory, path) = scratch();
        fs::write(&path, bytes).unwrap();
        let message = described(open(&path).err().unwrap());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_directory_that_lies_is_refused() {
    let cases: [(&str, &[u8], &[u8], &str); 9] = [
        ("toc.dat", b"\x06\0\0\x0030.dat", b"\x06\0\0\0../toc", "not the name of a file"),
        ("toc.dat", b")\0\x05\0\0\0", b")\0\xff\xff\xff\x7f", "counts 2147483647 entries"),
        ("toc.dat", b")\0\x05\0\0\0", b")\0\x04\0\0\0", "more entries than it counts"),
        ("toc.dat", b"\x05\0\0\0TABLE", b"\xff\xff\xff\x3fTABLE", "needs 1073741"),
        ("toc.dat", b"\x05\0\0\0TABLE", b"\xff\xff\xff\x7fTABLE", "impossible length"),
        ("toc.dat", b"\x01\0\0\09", b"\x03\0\0\0999", "depends on an impossible table"),
        ("blobs_40.toc", b"blob_8.dat", b"/etc/passwd", "not the name of a file"),
        ("blobs_40.toc", b"8 blob", b"x blob", "invalid line"),
        ("20.dat", b"\\.\n", b"\\.\n1\t2\n", "data after the end marker"),
    ];
    for (name, old, new, expected) in cases {
        let (_directory, path) = scratch();
        Dump::sample(10)
            .write(&path, Shape::standard(Format::Directory, Method::None), 10)
            .unwrap();
        fs::remove_file(path.join("pghaul.index")).unwrap();
        let mut bytes = fs::read(path.join(name)).unwrap();
        let at = memchr::memmem::find(&bytes, old).unwrap();
        bytes.splice(at..at + old.len(), new.iter().copied());
        fs::write(path.join(name), bytes).unwrap();
        let message =
            described(open(&path).and_then(|archive| Dump::read(&archive, 1)).err().unwrap());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_compressed_table_of_contents_may_not_expand_without_limit() {
    let (_directory, path) = scratch();
    Dump::sample(10).write(&path, Shape::standard(Format::Directory, Method::None), 10).unwrap();
    let toc = fs::read(path.join("toc.dat")).unwrap();
    let kind = memchr::memmem::find(&toc, b"\x05\0\0\0TABLE").unwrap();
    let mut compressor = Compressor::new(Method::Zstd.into()).unwrap();
    let mut bomb = compressor.compress([&toc[..kind], b"\xff\xff\xff\x3f"].concat()).unwrap();
    bomb.extend(compressor.compress(vec![b'x'; 1 << 20]).unwrap().repeat(1024));
    fs::remove_file(path.join("toc.dat")).unwrap();
    fs::write(path.join("toc.dat.zst"), bomb).unwrap();
    assert!(matches!(open(&path), Err(Error::Expansion(_))));
}

#[test]
fn a_compact_table_of_contents_may_not_claim_more_than_the_limit() {
    let (_directory, path) = scratch();
    Dump::sample(10)
        .write(&path, Shape(Format::Custom, Method::None, TocKind::Compact), 10)
        .unwrap();
    assert!(read_entry(&open(&path).unwrap(), id(30), 1).is_ok());
    let mut bytes = fs::read(&path).unwrap();
    let count = memchr::memmem::find(&bytes, b")\x05").unwrap() + 1;
    bytes.splice(count..=count, *b"\xff\xff\xff\x7f");
    fs::write(&path, bytes).unwrap();
    assert!(matches!(open(&path), Err(Error::Expansion(_))));
}
