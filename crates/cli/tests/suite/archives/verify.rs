//! `verify -d` names what differs from a database, and nothing else.

use testkit::{Cluster, NEWEST, Scratch};

const SOURCE: &str = r#"
    CREATE TABLE t AS SELECT n, md5(n::text) AS hash FROM generate_series(1, 500) n;
    CREATE SCHEMA "a.B";
    CREATE TABLE "a.B"."x (y" ("c, d" int, e text);
    INSERT INTO "a.B"."x (y" VALUES (1, E'\t(');
    CREATE TABLE nothing ();
    INSERT INTO nothing DEFAULT VALUES;
    CREATE TABLE whole (n int) PARTITION BY RANGE (n);
    CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (5);
    CREATE TABLE high PARTITION OF whole DEFAULT;
    INSERT INTO whole VALUES (1), (9);
    SELECT lo_from_bytea(5000, 'one'), lo_from_bytea(5001, '');"#;

#[test]
fn each_change_to_the_database_is_named() {
    let (db, dir) = (Cluster::shared(NEWEST).load(SOURCE), Scratch::new());
    let dump = |name: &str, options: &[&str]| {
        dir.write(name, db.stock("pg_dump", &["-Fc"]).args(options).succeeds().stdout)
    };
    let verify = |path: &str| db.pghaul(&["verify", path, "-d", db.name()]);
    let plain = dump("plain", &[]);
    let others = [
        dump("inserts", &["--rows-per-insert=9", "--column-inserts"]),
        dump("quoted", &["--quote-all-identifiers", "--load-via-partition-root", "-ELATIN1"]),
    ];
    db.sql("UPDATE t SET n = n WHERE n % 3 = 0");
    others.iter().for_each(|path| drop(verify(path).succeeds()));
    db.sql("UPDATE t SET hash = 'other' WHERE n = 7");
    others.iter().for_each(|path| drop(verify(path).fails_with("Both have 500 rows, but not")));

    // The same columns in another order are no difference.
    db.sql(
        r#"UPDATE t SET hash = md5('7') WHERE n = 7;
        ALTER TABLE "a.B"."x (y" DROP "c, d", ADD "c, d" int DEFAULT 1"#,
    );
    verify(&plain).succeeds();

    db.sql(
        "DELETE FROM t WHERE n = 1; DROP TABLE nothing; ALTER TABLE \"a.B\".\"x (y\" ADD f int;
        SELECT lo_put(5000, 0, 'O'), lo_unlink(5001), lo_create(5002)",
    );
    let outcome = verify(&plain).fails_with("data of table \"public.t\" differs");
    let expected = [
        "The archive has 500 rows, and the database has 499.",
        "The database has no such table.",
        "The table has other columns there.",
        "large object 5000 differs",
        "large object 5001 differs",
        "large object 5002 differs",
    ];
    assert!(expected.iter().all(|text| outcome.stderr.contains(text)), "{outcome}");
    assert_eq!(outcome.stderr.matches("error:").count(), expected.len(), "{outcome}");
}

#[test]
fn settings_that_change_only_how_values_are_written_are_no_difference() {
    let db = Cluster::shared(NEWEST).load(
        r"CREATE TABLE t (n int, twice int GENERATED ALWAYS AS (2 * n) STORED, at timestamptz[], b bytea);
        INSERT INTO t (n, at, b) VALUES (1, '{2024-02-29 23:30:00.5Z, 0044-03-15 12:00Z BC}', '\x005c41');
        CREATE TABLE s AS SELECT 'a\b' AS text",
    );
    let elsewhere =
        "-c timezone=Asia/Kolkata -c bytea_output=escape -c standard_conforming_strings=off";
    let archives = ["--no-sync", "--inserts", "--column-inserts"].map(|rows| {
        db.stock("pg_dump", &["-Fc", rows]).env("PGOPTIONS", elsewhere).succeeds().stdout
    });
    let verify = |archive: &[u8]| db.pghaul(&["verify", "-", "-d", db.name()]).input(archive);
    db.sql("SELECT lo_create(0)");
    for archive in &archives {
        let report = verify(archive).succeeds().text();
        assert!(report.contains("as instants") && report.contains("has large objects"), "{report}");
    }
    for change in ["at[1] = at[1] + '1 h'", "at[1] = at[1] - interval '1 h', b = 'A'"] {
        db.sql(format!("UPDATE t SET {change}"));
        archives.iter().for_each(|archive| drop(verify(archive).fails_with("not the same ones")));
    }
}
