//! What scripts and `pg_upgrade` rely on in a program named `pg_dump`, and how signals stop it.

use std::fs;
use std::os::unix::fs::symlink;

use testkit::{Cluster, Command, NEWEST, Scratch, bin_dir, check, drop_in, pghaul_binary};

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

/// A directory of the newest major's programs, in which pghaul stands in for its three.
fn installation_with_links() -> Scratch {
    let dir = Scratch::new();
    // The server's account may not be able to read the build directory.
    fs::copy(pghaul_binary(), dir.path("pghaul")).unwrap();
    for program in fs::read_dir(bin_dir(NEWEST)).unwrap().flatten() {
        let name = program.file_name();
        let is_ours = ["pg_dump", "pg_restore", "pg_dumpall"].iter().any(|ours| name == *ours);
        let target = if is_ours { "pghaul".into() } else { program.path() };
        symlink(target, dir.dir().join(name)).unwrap();
    }
    dir
}

#[test]
fn pg_upgrade_works_through_the_links() {
    let (old, new) = (Cluster::private(15, &[]), Cluster::private(NEWEST, &[]));
    old.sql(
        "CREATE ROLE keeper; CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('low', 'high');
         CREATE TABLE diary (id serial PRIMARY KEY, gone integer, mood mood, body citext);
         INSERT INTO diary (mood, body) SELECT 'high', repeat(md5(n::text), 9000) FROM generate_series(1, 3) n;
         ALTER TABLE diary DROP gone, ADD seen boolean DEFAULT true, OWNER TO keeper;
         CREATE MATERIALIZED VIEW moods AS SELECT mood FROM diary;
         SELECT lo_from_bytea(5000, 'large'); GRANT SELECT ON LARGE OBJECT 5000 TO keeper; ANALYZE",
    );
    let contents = |cluster: &Cluster| {
        let script = cluster.stock("pg_dumpall", &[check::RESTRICT_KEY]).succeeds().text();
        script.lines().filter(|line| !line.starts_with("--")).collect::<Vec<_>>().join("\n")
    };
    let expected = contents(&old);
    old.stop();
    new.stop();
    // initdb 18 turns checksums on, and the two clusters must agree.
    new.server_tool("pg_checksums").args(["--disable", "--no-sync"]).succeeds();

    let programs = installation_with_links();
    new.server_tool("pg_upgrade")
        .args(["--username=postgres", "--no-sync", "--new-bindir", &programs.path("")])
        .args([format!("--old-port={}", old.port()), format!("--new-port={}", new.port())])
        .env("PGBINOLD", bin_dir(old.major()))
        .env("PGDATAOLD", old.data_dir())
        .env("PGDATANEW", new.data_dir())
        .current_dir(new.socket_dir())
        .succeeds();
    new.start();
    testkit::assert_same("the upgraded cluster", expected, contents(&new));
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
