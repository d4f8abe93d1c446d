//! What is written comes back, however it is read.

use std::fs;
use std::io::Read;

use pghaul_archive::{
    Archive, CHUNK_BYTES, Compressor, Detail, Format, Location, Method, ReadOptions,
};

use crate::sample::{Dump, Shape, files, id, open, open_piped, path_of, read_entry, scratch};

#[test]
fn every_shape_comes_back_whole_in_parts_and_from_a_pipe() {
    let dump = Dump::sample(CHUNK_BYTES + 100_000);
    for shape in Shape::all() {
        let (_directory, path) = scratch();
        dump.write(&path, shape, 300_000).unwrap();
        let archive = open(&path).unwrap();
        assert_eq!(archive.index_fault(), None, "{shape:?}");
        assert_eq!(archive.parts(id(30), 1).unwrap().len(), 4, "{shape:?}");
        assert_eq!(archive.size(id(30)), Some(dump.data[0].1[0].1.len() as u64), "{shape:?}");
        for part_bytes in [1, u64::MAX] {
            assert!(Dump::read(&archive, part_bytes).unwrap().equals(&dump), "{shape:?}");
        }
        if shape.0 != Format::Directory {
            let piped = open_piped(&path).unwrap();
            assert!(Dump::read(&piped, 1).unwrap().equals(&dump), "{shape:?}");
            assert!(piped.is_pipe() && piped.index_fault().is_none(), "{shape:?}");
        }
    }
}

#[test]
fn a_pipe_can_be_read_in_any_order() {
    let dump = Dump::sample(5000);
    for shape in Shape::all().into_iter().filter(|shape| shape.0 != Format::Directory) {
        let (_directory, path) = scratch();
        dump.write(&path, shape, 1000).unwrap();
        for order in [[3, 2, 1, 0], [2, 3, 0, 1]] {
            let archive = open_piped(&path).unwrap();
            archive.expect(&order.map(|index| dump.data[index].0));
            for (id, data) in order.map(|index| &dump.data[index]) {
                assert!(read_entry(&archive, *id, 1).unwrap() == *data, "{shape:?} {id}");
            }
            let findings = archive.finish().unwrap();
            assert!(findings.indexed && findings.damaged.is_empty(), "{shape:?}");
        }
    }
}

#[test]
fn an_archive_written_to_a_pipe_is_read_by_its_index_or_else_by_a_walk() {
    let dump = Dump::sample(50_000);
    let (mut reader, writer) = std::io::pipe().unwrap();
    let collector = std::thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes)
    });
    dump.write(&path_of(&writer), Shape::standard(Format::Custom, Method::None), 9000).unwrap();
    drop(writer);
    let bytes = collector.join().unwrap().unwrap();
    for (cut, parts) in [(0, 6), (1, 1)] {
        let (_directory, path) = scratch();
        fs::write(&path, &bytes[..bytes.len() - cut]).unwrap();
        let archive = open(&path).unwrap();
        assert_eq!(archive.index_fault().is_some(), cut > 0);
        assert_eq!(archive.parts(id(30), 1).unwrap().len(), parts);
        for (id, data) in dump.data.iter().rev() {
            archive.check_complete(*id).unwrap();
            assert!(read_entry(&archive, *id, 1).unwrap() == *data, "{id}");
        }
    }
}

#[test]
fn files_compressed_by_hand_keep_their_checksums() {
    let dump = Dump::sample(5000);
    for method in [Method::Gzip, Method::Lz4, Method::Zstd] {
        let (_directory, path) = scratch();
        dump.write(&path, Shape::standard(Format::Directory, Method::None), 1000).unwrap();
        let mut compressor = Compressor::new(method.into()).unwrap();
        let mut replace = |name: &str, bytes: &[u8]| {
            let frames = bytes
                .chunks(77)
                .chain([&[][..]])
                .map(|chunk| compressor.compress(chunk.into()).unwrap());
            fs::write(format!("{name}{}", method.suffix()), frames.collect::<Vec<_>>().concat())
                .unwrap();
        };
        let mut rows = fs::read(path.join("30.dat")).unwrap();
        for file in files(&path) {
            replace(file.to_str().unwrap(), &fs::read(&file).unwrap());
            fs::remove_file(file).unwrap();
        }
        assert!(Dump::read(&open(&path).unwrap(), 1).unwrap().equals(&dump), "{method:?}");

        rows[0] ^= 1;
        replace(path.join("30.dat").to_str().unwrap(), &rows);
        let error = read_entry(&open(&path).unwrap(), id(30), 1).unwrap_err();
        assert_eq!(error.detail().unwrap(), "The data does not match its checksum.");
    }
}

#[test]
fn a_listing_keeps_all_but_the_sql() {
    let dump = Dump::sample(10);
    for shape in Shape::all() {
        let (_directory, path) = scratch();
        dump.write(&path, shape, 10).unwrap();
        let options = ReadOptions { detail: Detail::Listing, ..ReadOptions::default() };
        let archive = Archive::open(&Location::Path(path), &options).unwrap();
        let expected = toc::Entry { definition: Some(b"C"), ..dump.toc.at(0) };
        assert_eq!(archive.toc().at(0), expected, "{shape:?}");
    }
}
