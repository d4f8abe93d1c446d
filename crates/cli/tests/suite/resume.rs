//! `restore --resume` after the client, a backend or the server was killed.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use testkit::{Cluster, Command, Database, NEWEST, Running, Scratch, assert_same, check};

use crate::restore::{errors_ignored, shared, stock_archive};
use crate::restore_split::{GATED, OURS};

/// The gate is near the end of `big`, after several commits.
const ROWS: &str = "
    INSERT INTO big SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 11000) AS n;
    INSERT INTO big VALUES (-1, 'gate');";

/// Whatever is done twice, or at the wrong time, changes these.
const TOUCHY: &str = "
    CREATE UNLOGGED TABLE scratch (id serial PRIMARY KEY, n integer REFERENCES big);
    INSERT INTO scratch (n) VALUES (1), (2);
    CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO public.other VALUES ('echo'); RETURN NEW; END $$;
    CREATE TRIGGER echo AFTER INSERT ON scratch FOR EACH ROW EXECUTE FUNCTION echo();
    COMMENT ON TRIGGER echo ON scratch IS 'loud';
    CREATE MATERIALIZED VIEW last AS SELECT count(*) FROM scratch WHERE gate();
    SELECT count(lo_from_bytea(0, int4send(n))) FROM generate_series(1, 300) AS n;
    CREATE FUNCTION spy() RETURNS event_trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO public.other VALUES (TG_TAG); END $$;
    CREATE EVENT TRIGGER spy ON ddl_command_end WHEN TAG IN ('DROP SCHEMA') EXECUTE FUNCTION spy();";

#[derive(Clone, Copy, Debug)]
enum Kill {
    Client,
    Backend,
    Server,
}

impl Kill {
    fn strike(self, mut restore: Running, target: &Database) -> bool {
        match self {
            Kill::Client => restore.signal("KILL"),
            Kill::Backend => {
                _ = target
                    .sql(format!("SELECT pg_terminate_backend(pid) {OURS} AND state = 'active'"))
            }
            Kill::Server => {
                target.cluster().crash();
                target.cluster().start();
            }
        }
        restore.wait().is_success()
    }
}

fn resume(target: &Database, options: &[&str]) -> Command {
    target.pghaul(&["restore", "--resume", "-d", target.name()]).args(options)
}

/// Starts `restore`, and returns once it waits at the gate.
fn held_at_gate(target: &Database, restore: Command) -> (Running, impl Drop + use<>) {
    let mut gate = target.session();
    gate.execute("SELECT pg_advisory_lock(1)").unwrap();
    let restore = restore.spawn();
    target.wait_until(&format!("SELECT count(*) > 0 {OURS} AND wait_event = 'advisory'"));
    (restore, gate)
}

#[test]
fn it_carries_on_in_the_middle_of_a_table_and_refuses_other_runs() {
    let (source, dir) = (shared().load([GATED, ROWS].concat()), Scratch::new());
    let archive = stock_archive(&source, &dir, &["-Fc", "-Z1"]);
    let other = stock_archive(&source, &dir, &["-Fc", "-Z0", "-T", "other"]);
    for (piped, kill) in [(false, Kill::Client), (true, Kill::Backend)] {
        let target = source.empty_twin();
        let restore = |jobs| match piped {
            true => resume(&target, &[jobs]).input(fs::read(&archive).unwrap()),
            false => resume(&target, &[jobs, &archive]),
        };
        let (running, gate) = held_at_gate(&target, restore("-j1"));
        if !piped {
            restore("-j1").fails_with("still running");
        }
        assert!(!kill.strike(running, &target));
        drop(gate);
        resume(&target, &[&other]).fails_with("another archive or other options");
        resume(&target, &["--no-owner", &archive]).fails_with("another archive or other options");
        let first_rows = "SELECT count(*), min(xmin::text) FROM big WHERE n BETWEEN 1 AND 4000";
        let committed = target.sql(first_rows);
        assert!(committed.starts_with("4000|"), "{committed}");

        restore("-j2").succeeds();
        assert_eq!(target.sql(first_rows), committed);
        restore("-j2").fails_with("table \"public.big\" holds rows");
        check::same_contents(&source, &target);
    }
}

#[test]
fn a_crash_has_unlogged_tables_loaded_again_and_takes_nothing_once_it_is_done() {
    let (cluster, dir) = (Cluster::private(NEWEST, &["wal_writer_delay = 10s"]), Scratch::new());
    let source = shared().load([GATED, "INSERT INTO big VALUES (1), (2);", TOUCHY].concat());
    let (archive, target) = (stock_archive(&source, &dir, &["-Fc"]), cluster.database());
    let (running, _gate) = held_at_gate(&target, resume(&target, &["-j2", &archive]));
    target.sql("CHECKPOINT");
    assert!(!Kill::Server.strike(running, &target));
    assert_eq!(target.sql("SELECT count(*), (SELECT count(*) FROM big) FROM scratch"), "0|2");
    resume(&target, &[&archive]).succeeds();
    check::same_contents(&source, &target);
    assert_eq!(target.sql("TABLE last"), "2");

    let target = cluster.database();
    target.pghaul(&["restore", "-t", "other", "-d", target.name(), &archive]).succeeds();
    cluster.crash();
    cluster.start();
    assert_eq!(target.sql("TABLE other"), "kept");
}

#[test]
fn entries_that_failed_are_tried_again_and_the_others_are_not() {
    let source = shared().load("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS TABLE a");
    let (target, dir) = (shared().load("CREATE VIEW b AS SELECT 2 AS n"), Scratch::new());
    let archive = stock_archive(&source, &dir, &["-Fc"]);
    let outcome = resume(&target, &[&archive]).fails_with("the ledger stays");
    assert_eq!(errors_ignored(&outcome), Some("2"));
    target.sql("DROP VIEW b");
    resume(&target, &[&archive]).succeeds();
    check::same_contents(&source, &target);
}

/// `PGHAUL_KILL_ROUNDS` asks for more rounds.
#[test]
fn kills_at_seeded_moments_change_nothing() {
    let rounds: u64 = env::var("PGHAUL_KILL_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap());
    let (cluster, dir) = (Cluster::private(NEWEST, &[]), Scratch::new());
    let source = cluster.load_workload("many-objects", &["tenants=2"]);
    source.sql([GATED, ROWS, TOUCHY].concat());
    let ours = dir.path("ours");
    source.pghaul(&["dump", "-Fc", "-Zlz4", "--no-sync", "-f", &ours]).succeeds();
    let archives = [
        ours,
        stock_archive(&source, &dir, &["-Fd", "-Z0"]),
        stock_archive(&source, &dir, &["-Ft"]),
    ];
    let expected = check::contents(&source);
    let (start, target) = (Instant::now(), source.empty_twin());
    resume(&target, &["-j2", &archives[0]]).succeeds();
    let whole: Duration = start.elapsed();

    for round in 0..rounds {
        let mut seed = round;
        let mut draw = |below: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) % below
        };
        let (target, archive) = (source.empty_twin(), &archives[draw(3) as usize]);
        let kill = [Kill::Client, Kill::Backend, Kill::Server][round as usize % 3];
        let extra =
            [&[][..], &["--clean", "--if-exists"], &["--transaction-size=50"]][draw(3) as usize];
        let restore = |jobs: u64| resume(&target, &[&format!("-j{jobs}"), archive]).args(extra);
        let running = restore(1 + draw(3)).spawn();
        thread::sleep(whole.mul_f64(draw(100) as f64 / 100.0));
        let finished = kill.strike(running, &target);
        // A crash also empties the unlogged table of a restore that is over.
        let is_over = || {
            target.sql("SELECT to_regclass('last') IS NOT NULL AND to_regnamespace('pghaul_resume') IS NULL")
        };
        if !finished && is_over() == "f" {
            restore(1 + draw(3)).succeeds();
        } else if matches!(kill, Kill::Server) {
            continue;
        }
        assert_same(&format!("round {round}, {kill:?}"), &expected, check::contents(&target));
    }
}
