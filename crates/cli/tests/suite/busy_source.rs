//! Dumps of a database that other sessions are using, and dumps that are cut short.

use std::io::{PipeReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io, thread};

use testkit::check::{self, RESTRICT_KEY};
use testkit::{Cluster, Database, Link, NEWEST, Proxy, Running, Scratch, assert_same};

const TWO_TABLES: &str = "
    CREATE TABLE early AS SELECT n, repeat(md5(n::text), 8) AS pad FROM generate_series(1, 40000) AS n;
    CREATE TABLE late AS TABLE early;";

const OURS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'pg%'";

fn shared() -> &'static Cluster {
    Cluster::shared(NEWEST)
}

/// Starts a dump that stops in the middle of `early`, until its output is read.
fn stalled_dump(db: &Database, options: &[&str]) -> (Running, PipeReader) {
    let (output, pipe) = io::pipe().unwrap();
    let dump = db
        .pghaul(&["dump", "-j3", "--max-memory=1MB", RESTRICT_KEY])
        .args(options)
        .stdout(pipe)
        .spawn();
    db.wait_until(&format!("SELECT count(*) > 0 {OURS} AND query LIKE 'COPY%early%'"));
    (dump, output)
}

fn drain(mut output: PipeReader) -> Vec<u8> {
    let mut text = Vec::new();
    output.read_to_end(&mut text).unwrap();
    text
}

#[test]
fn money_that_moves_during_the_dump_adds_up() {
    let db = shared().load(
        "CREATE TABLE account AS SELECT id, 100 AS balance, md5(id::text) FROM generate_series(1, 20000) AS id;
         ALTER TABLE account ADD PRIMARY KEY (id)",
    );
    let done = AtomicBool::new(false);
    let dumps = thread::scope(|scope| {
        scope.spawn(|| {
            let mut teller = db.session();
            for payer in
                (1..=10_000).cycle().take_while(|_| !done.load(Ordering::Relaxed)).take(1_000_000)
            {
                let payee = 20_001 - payer;
                let transfer = format!(
                    "UPDATE account SET balance = balance + CASE id WHEN {payer} THEN -7 ELSE 7 END
                     WHERE id IN ({payer}, {payee})"
                );
                teller.execute(transfer).unwrap();
            }
        });
        db.wait_until("SELECT min(balance) < 100 FROM account");
        let dumps =
            [(); 3].map(|()| db.pghaul(&["dump", "-j4", "--huge-table-chunk-pages=1"]).run());
        done.store(true, Ordering::Relaxed);
        dumps
    });
    for dump in dumps {
        let copy = shared().load(dump.assert_success().stdout);
        assert_eq!(copy.sql("SELECT count(*), sum(balance) FROM account"), "20000|2000000");
    }
}

#[test]
fn every_connection_reads_the_one_table() {
    let db = shared().load(TWO_TABLES);
    let proxy =
        Proxy::start(shared().port(), Link { bytes_per_second: Some(100_000), ..Link::default() });
    let _dump = db.pghaul(&["dump", "-j8", "-t", "early", "-p", &proxy.port().to_string()]).spawn();
    db.wait_until(&format!("SELECT count(*) = 8 AND bool_and(query LIKE 'COPY%ctid%') {OURS}"));
}

#[test]
fn an_alter_table_that_queues_behind_the_dump_does_not_stop_it() {
    for splitting in ["--huge-table-chunk-pages=50", "--huge-table-chunk-pages=0"] {
        let db = shared().load(TWO_TABLES);
        let expected =
            db.stock("pg_dump", &[RESTRICT_KEY, "-t", "early", "-t", "late"]).succeeds().stdout;
        // Enough tables between the two that no worker has reached `late` when the dump stalls.
        db.sql("CREATE TABLE f AS TABLE early; CREATE TABLE g AS TABLE early; CREATE TABLE h AS TABLE early");
        let (dump, output) = stalled_dump(&db, &[splitting]);
        let alter = db.psql().input("ALTER TABLE late ADD COLUMN extra integer").spawn();
        db.wait_until(
            "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'late'::regclass AND NOT granted",
        );
        let copy = shared().load(drain(output));
        dump.wait().assert_success();
        alter.wait().assert_success();
        let actual =
            copy.stock("pg_dump", &[RESTRICT_KEY, "-t", "early", "-t", "late"]).succeeds().stdout;
        assert_same("the tables", &expected, &actual);
    }
}

#[test]
fn a_table_rewritten_between_snapshot_and_lock_is_not_dumped_empty() {
    let db = shared().load("CREATE TABLE price AS SELECT 'old' AS tag");
    let mut exporter = db.session();
    let exported = exporter
        .query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()")
        .unwrap();
    let snapshot: String = exported.only().unwrap().parse(0).unwrap();

    let mut writer = db.session();
    writer.execute("BEGIN; TRUNCATE price; INSERT INTO price VALUES ('new')").unwrap();
    let dump = db.pghaul(&["dump"]).spawn();
    db.wait_until(&format!("SELECT count(*) > 0 {OURS} AND wait_event_type = 'Lock'"));
    writer.execute("COMMIT").unwrap();
    assert!(dump.wait().assert_success().text().contains("FROM stdin;\nnew\n"));

    db.pghaul(&["dump", "--snapshot", &snapshot]).fails_with("truncated, rewritten or replaced");
}

#[test]
fn losing_any_connection_fails_the_dump() {
    let db = shared().load(TWO_TABLES);
    for victim in ["ORDER BY backend_start", "ORDER BY backend_start DESC"] {
        let (dump, output) = stalled_dump(&db, &[]);
        db.sql(format!(
            "SELECT pg_terminate_backend(pid) FROM (SELECT pid {OURS} {victim} LIMIT 1) AS victim"
        ));
        assert!(!String::from_utf8(drain(output)).unwrap().contains("dump complete"));
        dump.wait().assert_failure("connection");
        db.wait_until(&format!("SELECT count(*) = 0 {OURS}"));
    }
}

#[test]
fn an_interrupted_dump_leaves_no_file_and_no_query() {
    let db = shared().load(TWO_TABLES);
    let proxy = Proxy::start(
        shared().port(),
        Link { bytes_per_second: Some(1_000_000), ..Link::default() },
    );
    for format in ["-Fp", "-Fc", "-Fd", "-Ft"] {
        let scratch = Scratch::new();
        let options =
            ["dump", "-j3", format, "-f", &scratch.path("out"), "-p", &proxy.port().to_string()];
        let mut dump = db.pghaul(&options).spawn();
        db.wait_until(&format!("SELECT count(*) > 0 {OURS} AND query LIKE 'COPY%'"));
        dump.signal("INT");
        dump.wait().assert_failure("terminated by user");
        assert_eq!(fs::read_dir(scratch.dir()).unwrap().count(), 0, "{format} left something");
        db.wait_until(&format!("SELECT count(*) = 0 {OURS}"));
    }
}

#[test]
fn only_auto_makes_do_with_fewer_connections() {
    let db = shared().load(TWO_TABLES);
    db.sql("CREATE ROLE busy_source_frugal LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data");
    let script = db.pghaul(&["dump", "-U", "busy_source_frugal", "-j", "auto"]).succeeds().stdout;
    check::same_contents(&db, &shared().load(script));
    db.wait_until(&format!("SELECT count(*) = 0 {OURS}"));
    db.pghaul(&["dump", "-U", "busy_source_frugal", "-j2"]).fails_with("too many connections");
}

#[test]
fn a_standby_that_may_lack_the_snapshot_fix_is_read_over_one_connection() {
    let primary = Cluster::private(NEWEST, &[]);
    primary.sql(format!("{TWO_TABLES} CREATE UNLOGGED TABLE cache AS SELECT 1 AS n"));
    let standby = primary.standby(&["log_statement = all"]);
    let options = ["dump", RESTRICT_KEY, "-d", "postgres"];

    let ours = standby.pghaul(&options).arg("-j4").succeeds();
    let stock = standby.stock("pg_dump", &options[1..]).succeeds();
    assert_same("the script", check::comparable(&stock.stdout), check::comparable(&ours.stdout));
    assert!(
        ours.stderr.contains("over one connection") && ours.stderr.contains("cache"),
        "{}",
        ours.stderr
    );
    assert!(!standby.log().contains("SET TRANSACTION SNAPSHOT"));

    standby
        .pghaul(&options)
        .arg("--snapshot=00000003-00000002-1")
        .fails_with("cannot import a snapshot");
}
