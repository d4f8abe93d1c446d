//! One table loaded over several connections.

use std::fs;

use testkit::{Database, Running, Scratch, check};

use crate::archives::largest_file;
use crate::restore::{errors_ignored, shared, stock_archive};

/// `big` has 6 MB of rows. Loading the row `-1` waits while a test holds advisory lock 1.
pub(crate) const GATED: &str = "
    CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL';
    CREATE TABLE big (n integer PRIMARY KEY CHECK (n >= 0 OR gate()), pad text);
    CREATE TABLE other AS SELECT 'kept' AS word;";
const ROWS: &str = "
    INSERT INTO big VALUES (-1, E'\\\\.\\n\\\\.');
    INSERT INTO big SELECT n, repeat(md5(n::text), 30) FROM generate_series(2, 6500) AS n;";

pub(crate) const OURS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pghaul'";

/// Starts a restore, and returns once it waits at the gate and a second connection has written.
fn held_at_gate(target: &Database, restore: testkit::Command) -> (Running, impl Drop + use<>) {
    let mut gate = target.session();
    gate.execute("SELECT pg_advisory_lock(1)").unwrap();
    // TCP's buffers could take the whole table before a second connection is open.
    let restore = restore.env("PGHOST", target.cluster().socket_dir());
    let restore = restore.args(["-j2", "-d", target.name()]).spawn();
    target.wait_until(&format!(
        "SELECT bool_or(wait_event = 'advisory') AND bool_or(backend_xid IS NOT NULL AND wait_event = 'ClientRead'
                AND pid IN (SELECT pid FROM pg_locks WHERE relation = to_regclass('big'))) {OURS}"
    ));
    (restore, gate)
}

#[test]
fn every_kind_of_input_is_split() {
    let (source, dir) = (shared().load([GATED, ROWS].concat()), Scratch::new());
    let ours = dir.path("ours");
    source.pghaul(&["dump", "-Fc", "-Zlz4", "--no-sync", "-f", &ours]).succeeds();
    let stock = |options| stock_archive(&source, &dir, options);
    for (archive, piped) in [
        (ours, false),
        (stock(&["-Fd", "-Zzstd"]), false),
        (stock(&["-Ft"]), false),
        (stock(&["-Fc", "-Z1"]), true),
        (stock(&["-Fc", "-Z0", "--rows-per-insert=10"]), false),
    ] {
        let target = source.empty_twin();
        let restore = target.pghaul(&["restore"]);
        let restore =
            if piped { restore.input(fs::read(&archive).unwrap()) } else { restore.arg(&archive) };
        let (restore, gate) = held_at_gate(&target, restore);
        drop(gate);
        restore.wait().assert_success();
        check::same_contents(&source, &target);
    }
}

#[test]
fn a_bad_row_empties_its_table_and_is_named_by_its_line() {
    let (source, dir) = (shared().load([GATED, ROWS].concat()), Scratch::new());
    let archive = stock_archive(&source, &dir, &["-Fd", "-Z0"]);
    let data = largest_file(&archive);
    let rows = fs::read_to_string(&data).unwrap();
    fs::write(&data, rows.replace("\n5555\t", "\nfive\t").replace("\n6400\t", "\nsix\t")).unwrap();
    for options in [&["-j3"][..], &["-j1"], &["-j2", "--resume"]] {
        let target = source.empty_twin();
        let restore = target.pghaul(&["restore", "-d", target.name(), &archive]).args(options);
        let outcome = restore.fails_with("COPY failed for table \"big\"");
        assert!(outcome.stderr.contains("COPY big, line 5555, column n: \"five\""), "{outcome}");
        assert_eq!(errors_ignored(&outcome), Some("1"));
        let left = "SELECT (SELECT count(*) FROM big), word, to_regclass('big_pkey') FROM other";
        assert_eq!(target.sql(left), "0|kept|big_pkey");
    }
}

#[test]
fn damage_at_the_end_of_an_entry_commits_none_of_its_rows() {
    let (source, dir) = (shared().load([GATED, ROWS].concat()), Scratch::new());
    let archive = stock_archive(&source, &dir, &["-Fd", "-Z1"]);
    let data = largest_file(&archive);
    let mut bytes = fs::read(&data).unwrap();
    let checksum = bytes.len() - 6;
    bytes[checksum] ^= 1;
    fs::write(&data, bytes).unwrap();
    for jobs in ["-j1", "-j2"] {
        let target = source.empty_twin();
        target.pghaul(&["restore", jobs, "-d", target.name(), &archive]).fails_with("public.big");
        assert_eq!(target.sql("SELECT (SELECT count(*) FROM big), word FROM other"), "0|kept");
    }
}

#[test]
fn a_table_whose_order_matters_or_that_was_there_is_not_split() {
    let (source, dir) = (shared().load([GATED, ROWS].concat()), Scratch::new());
    let is_in_order = "SELECT bool_and(n > previous), count(DISTINCT writer)
        FROM (SELECT n, xmin::text AS writer, lag(n) OVER (ORDER BY ctid) AS previous FROM big) AS t";
    for (change, setup, option) in [
        ("ALTER TABLE big CLUSTER ON big_pkey", "", "-Z0"),
        (
            "ALTER TABLE big SET WITHOUT CLUSTER; CREATE INDEX rough ON big USING brin (n)",
            "",
            "-Z1",
        ),
        ("DROP INDEX rough", GATED, "--data-only"),
    ] {
        source.sql(change);
        let (target, archive) =
            (shared().load(setup), stock_archive(&source, &dir, &["-Fc", option]));
        target.pghaul(&["restore", "-j3", "-d", target.name(), &archive]).succeeds();
        assert_eq!(target.sql(is_in_order), "t|1", "{change}");
    }
}

#[test]
fn awkward_rows_are_not_cut_in_the_wrong_place() {
    // In SJIS, the second byte of this character is a backslash.
    let source = shared().load(
        "CREATE TABLE empty AS SELECT FROM generate_series(1, 3000);
         CREATE TABLE t AS SELECT n, repeat(E'表\\n\\\\.\\n'';', CASE n WHEN 900 THEN 300000 ELSE 200 END) || '表' AS text
         FROM generate_series(1, 1500) AS n",
    );
    let dir = Scratch::new();
    for options in [&["-Fc", "-Z0", "-ESJIS"][..], &["-Ft", "-ESJIS", "--rows-per-insert=7"]] {
        let (target, archive) = (source.empty_twin(), stock_archive(&source, &dir, options));
        target
            .pghaul(&["restore", "-j3", "--max-memory=1MB", "-d", target.name(), &archive])
            .succeeds();
        check::same_contents(&source, &target);
    }
}

#[test]
fn a_lost_connection_or_an_interrupt_ends_the_run_and_commits_no_rows() {
    let (source, dir) = (shared().load([GATED, ROWS].concat()), Scratch::new());
    let archive = stock_archive(&source, &dir, &["-Fc", "-Z0"]);
    for interrupt in [true, false] {
        let target = source.empty_twin();
        let (mut restore, _gate) = held_at_gate(&target, target.pghaul(&["restore", &archive]));
        if interrupt {
            restore.signal("INT");
            restore.wait().assert_failure("terminated by user");
        } else {
            target.sql(format!(
                "SELECT pg_terminate_backend(pid) {OURS} AND wait_event = 'advisory'"
            ));
            restore.wait().assert_failure("lost the connection");
        }
        target.wait_until(&format!("SELECT count(*) = 0 {OURS}"));
        assert_eq!(target.sql("SELECT count(*) FROM big"), "0");
    }
}
