//! What scripts rely on in a program named `pg_dump`, and how signals stop it.

use std::fs;

use testkit::{Cluster, Command, NEWEST, Scratch, drop_in, pghaul_binary};

#[test]
fn the_version_reads_like_stocks() {
    for tool in ["pg_dump", "pg_restore", "pg_dumpall"] {
        let version = drop_in(tool, &["--version"]).succeeds().text();
        assert!(version.starts_with(&format!("{tool} (PostgreSQL) 18.")), "{version}");
        drop_in(tool, &["--xyzzy"]).fails_with(&format!("{tool}: hint: Try \"{tool} --help\""));
    }
}

#[test]
fn a_link_makes_one_connection_unless_told_otherwise() {
    let cluster = Cluster::private(NEWEST, &["log_connections = on"]);
    let db = cluster.load("CREATE TABLE t AS SELECT generate_series(1, 50000) AS n");
    let connections = || cluster.log().matches("application_name=pg_dump\n").count();
    let dump = || db.connect(drop_in("pg_dump", &["--huge-table-chunk-pages=1"]));
    dump().succeeds();
    assert_eq!(connections(), 1);
    dump().arg("-j2").succeeds();
    assert_eq!(connections(), 3);
}

#[test]
fn signals_cancel_the_queries_and_remove_the_output() {
    let db = Cluster::shared(NEWEST).load("CREATE TABLE t ()");
    let mut blocker = db.session();
    blocker.execute("BEGIN; LOCK TABLE t").unwrap();
    let waiting = "EXISTS (SELECT FROM pg_stat_activity \
                   WHERE datname = current_database() AND wait_event_type = 'Lock')";
    let dir = Scratch::new();
    // Whoever started the tests may have been under nohup.
    let start = |hangups| {
        let dump = Command::new("env").arg(hangups).arg(pghaul_binary());
        let dump = db.connect(dump).args(["dump", "-f", &dir.path("out")]).spawn();
        db.wait_until(&format!("SELECT {waiting}"));
        dump
    };
    for signal in ["INT", "TERM", "HUP"] {
        let mut dump = start("--default-signal=HUP");
        dump.signal(signal);
        dump.wait().assert_failure("terminated by user");
        db.wait_until(&format!("SELECT NOT {waiting}"));
        assert_eq!(fs::read_dir(dir.dir()).unwrap().count(), 0);
    }

    let mut under_nohup = start("--ignore-signal=HUP");
    under_nohup.signal("HUP");
    drop(blocker);
    under_nohup.wait().assert_success();
}
