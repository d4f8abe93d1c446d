//! Archives of versions 1.10 to 1.13, made here byte by byte since no program at hand writes them.

use std::fs;

use testkit::{Cluster, NEWEST, Scratch, assert_same, check, pghaul};

use super::{stock_script, text_of};

/// `kind`, `tag`, section, definition, drop and data. The data of `BLOBS` is large object 77.
type Entry = (&'static str, &'static str, i32, &'static str, &'static str, Option<&'static str>);

fn entries(minor: u8) -> Vec<Entry> {
    let create = "SELECT pg_catalog.lo_create('77');\n";
    let comment = "COMMENT ON LARGE OBJECT 77 IS 'a;b';\n";
    let search_path = "SELECT pg_catalog.set_config('search_path', 'public', false);\n";
    let all: [(bool, Entry); 10] = [
        (true, ("ENCODING", "ENCODING", 2, "SET client_encoding = 'UTF8';\n", "", None)),
        (
            true,
            ("STDSTRINGS", "STDSTRINGS", 2, "SET standard_conforming_strings = 'on';\n", "", None),
        ),
        (minor >= 13, ("SEARCHPATH", "SEARCHPATH", 2, search_path, "", None)),
        (true, ("TABLE", "t", 2, "CREATE TABLE t (a integer);\n", "DROP TABLE public.t;\n", None)),
        (minor >= 12, ("BLOB", "77", 2, create, "SELECT pg_catalog.lo_unlink('77');\n", None)),
        (minor >= 12, ("COMMENT", "LARGE OBJECT 77", 1, comment, "", None)),
        (true, ("TABLE DATA", "t", 3, "", "", Some("1\n2\n\\.\n\n\n"))),
        (true, ("BLOBS", "BLOBS", 3, "", "", Some("bytes"))),
        (
            minor < 12,
            (
                "BLOB COMMENTS",
                "BLOB COMMENTS",
                3,
                "",
                "",
                Some("\nCOMMENT ON LARGE OBJECT 77 IS 'a;b';\n\n\n"),
            ),
        ),
        (true, ("INDEX", "i", 4, "CREATE INDEX i ON t (a);\n", "DROP INDEX public.i;\n", None)),
    ];
    all.into_iter().filter_map(|(present, entry)| present.then_some(entry)).collect()
}

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn int(&mut self, value: i32) -> &mut Self {
        self.raw(&[u8::from(value < 0)]).raw(&value.unsigned_abs().to_le_bytes())
    }

    fn strings(&mut self, texts: &[&str]) -> &mut Self {
        texts.iter().fold(self, |bytes, text| bytes.int(text.len() as i32).raw(text.as_bytes()))
    }
}

/// Writes a custom archive without offsets, or a directory, and returns its path.
fn write(dir: &Scratch, minor: u8, is_custom: bool) -> String {
    let (mut toc, mut blocks, entries) = (Bytes::default(), Bytes::default(), entries(minor));
    toc.raw(b"PGDMP").raw(&[1, minor, 0, 4, 8, if is_custom { 1 } else { 3 }]).int(0);
    [5, 4, 3, 2, 1, 110, 0].into_iter().fold(&mut toc, Bytes::int);
    toc.strings(&["old", "8.3.0", "8.3.0"]).int(entries.len() as i32);
    for (id, (kind, tag, section, definition, drop, data)) in (1..).zip(entries) {
        let (catalog, oid) = if kind == "BLOB" { ("2613", tag) } else { ("0", "0") };
        toc.int(id).int(data.is_some().into()).strings(&[catalog, oid, tag, kind]);
        if minor >= 11 {
            toc.int(section);
        }
        let copy = if kind == "TABLE DATA" { "COPY t (a) FROM stdin;\n" } else { "" };
        let schema = if ["t", "i"].contains(&tag) { "public" } else { "" };
        toc.strings(&[definition, drop, copy, schema, "", "", "false"]).int(-1);
        let file = format!("{id}.dat");
        match data {
            _ if is_custom => toc.raw(&[if data.is_some() { 1 } else { 3 }]).raw(&[0; 8]),
            _ => toc.strings(&[data.map_or("", |_| &file)]),
        };
        match data {
            Some(data) if kind == "BLOBS" => {
                blocks.raw(&[3]).int(id).int(77).strings(&[data]).int(0).int(0);
                dir.write("blobs.toc", "77 blob_77.dat\n");
                dir.write("blob_77.dat", data);
            }
            Some(data) => {
                blocks.raw(&[1]).int(id).strings(&[data]).int(0);
                dir.write(&file, data);
            }
            None => {}
        }
    }
    if is_custom {
        return dir.write("archive", &toc.raw(&blocks.0).0);
    }
    fs::write(dir.path("toc.dat"), toc.0).unwrap();
    dir.path("")
}

#[test]
fn old_archives_are_listed_restored_and_converted() {
    for (minor, is_custom) in [(10, true), (11, false), (12, true), (13, false)] {
        let (dir, db) = (Scratch::new(), Cluster::shared(NEWEST).database());
        let path = write(&dir, minor, is_custom);
        check::same_listing_and_script(&path, &[]);

        db.pghaul(&["restore", "-d", db.name(), &path]).succeeds();
        let query = "SELECT sum(a), encode(lo_get(77), 'escape'), obj_description(77, 'pg_largeobject') FROM t";
        assert_eq!(db.sql(query).trim(), "3|bytes|a;b", "1.{minor}");

        let converted = pghaul(&["convert", &path, "-f-"]).succeeds().stdout;
        let expected = text_of(stock_script().arg(&path));
        assert_same(&format!("1.{minor}"), expected, text_of(stock_script().input(converted)));
    }
}
