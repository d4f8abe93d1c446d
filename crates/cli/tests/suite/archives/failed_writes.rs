//! A full disk and a closed pipe, at the first write and at the last, fail every command.

use std::fs::{self, File};
use std::io::Read;

use testkit::check::RESTRICT_KEY;
use testkit::{Cluster, Command, Database, NEWEST, Scratch, pghaul_binary};

use super::{files, largest_file};

/// Both the data and the table of contents exceed a pipe's buffer, even compressed. The second is
/// the larger, so that in a directory the largest file is the last.
const SOURCE: &str = "
    CREATE TABLE t AS SELECT md5(n::text) FROM generate_series(1, 6000) n;
    SELECT format('COMMENT ON TABLE t IS %L', string_agg(md5, '  ')) FROM t \\gexec";

/// More than a pipe holds.
const UNREAD: usize = 70_000;

/// Gives `check` each command that writes, without its `-f`.
fn for_each_writer(check: impl Fn(&Database<'_>, &[&str])) {
    // A server of its own, so that `dumpall` writes the same each time.
    let cluster = Cluster::private(NEWEST, &[]);
    let (db, dir) = (cluster.load(SOURCE), Scratch::new());
    let archive = dir.write("archive", db.pghaul(&["dump", "-Fc"]).succeeds().stdout);
    for format in ["-Fc", "-Fd", "-Ft"] {
        check(&db, &["dump", "--no-sync", format]);
        check(&db, &["convert", &archive, "--no-sync", format]);
    }
    for script in [
        &["dump", "--no-sync"][..],
        &["dump", "--no-sync", "-Zgzip"],
        &["dumpall", "--no-sync"],
        &["convert", &archive, "--no-sync", "-Fp"],
        &["restore", &archive],
    ] {
        check(&db, &[script, &[RESTRICT_KEY]].concat());
    }
    check(&db, &["restore", &archive, "-l"]);
}

#[test]
fn a_full_disk_fails_and_leaves_what_was_there() {
    for_each_writer(|db, words| {
        let dir = Scratch::new();
        let (whole, cut) = (dir.path("whole"), dir.path("cut"));
        db.pghaul(words).args(["-f", &whole]).succeeds();
        let size = largest_file(&whole).metadata().unwrap().len();
        let is_file = !words.contains(&"-Fd");
        if is_file {
            fs::write(&cut, "older").unwrap();
        }
        for blocks in [0, (size - 1) / 512] {
            let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
            let shell = Command::new("sh").args(["-c", &limited, "sh"]).arg(pghaul_binary());
            db.connect(shell).args(words).args(["-f", &cut]).fails_with("File too large");
            assert_eq!(fs::read(&cut).ok(), is_file.then(|| b"older".into()), "{words:?}");
            assert_eq!(files(&dir.path("")).len(), 1 + usize::from(is_file), "{words:?}");
        }
    });
}

#[test]
fn a_closed_pipe_fails() {
    for_each_writer(|db, words| {
        if words.contains(&"-Fd") {
            return;
        }
        let command = || db.pghaul(words).arg("-f-");
        let output = command().succeeds().stdout;
        // A reader may leave once it has the data, and a tar's script comes after that.
        let script = output.windows(11).position(|name| name == b"restore.sql");
        let needed = script.unwrap_or(output.len());
        for wanted in [0, needed.saturating_sub(UNREAD)] {
            let (reader, writer) = std::io::pipe().unwrap();
            let reader = (wanted > 0).then_some(reader);
            let running = command().stdout(writer).spawn();
            reader.into_iter().for_each(|mut it| it.read_exact(&mut vec![0; wanted]).unwrap());
            running.wait().assert_failure("Broken pipe");
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_report_that_cannot_be_printed_fails_verify() {
    let archive = super::sample().pghaul(&["dump", "-Fc", "-s"]).succeeds().stdout;
    for words in [&["verify", "-"][..], &["verify", "-", "--json"]] {
        let full = File::create("/dev/full").unwrap();
        testkit::pghaul(words).input(&archive[..]).stdout(full).fails_with("No space left");
    }
}
