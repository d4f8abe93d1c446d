//! What pghaul dumps from a major goes back into it with that major's own tools.

use testkit::{Cluster, Database, MAJORS, Scratch, check, stock};

const SAMPLE: &str = "
    CREATE TYPE mood AS ENUM ('low', 'high');
    CREATE TABLE reading (id serial, mood mood, note text, PRIMARY KEY (id)) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF reading FOR VALUES FROM (0) TO (2000);
    CREATE TABLE late PARTITION OF reading DEFAULT;
    INSERT INTO reading (mood, note) SELECT 'high', md5(n::text) FROM generate_series(1, 3000) n;
    CREATE TABLE remark (
        id integer GENERATED ALWAYS AS IDENTITY,
        reading integer NOT NULL REFERENCES reading,
        twice integer GENERATED ALWAYS AS (reading * 2) STORED);
    INSERT INTO remark (reading) VALUES (7);
    CREATE MATERIALIZED VIEW moods AS SELECT mood, count(*) FROM reading GROUP BY mood;
    CREATE FUNCTION one() RETURNS integer LANGUAGE sql AS 'SELECT 1';
    COMMENT ON TABLE remark IS 'Remarks';
    GRANT SELECT ON remark TO PUBLIC;
    SELECT lo_from_bytea(5000, 'one'), lo_from_bytea(5001, '');
    GRANT SELECT ON LARGE OBJECT 5000 TO PUBLIC;";

fn restore_with_own_tools(source: &Database, format: &str) {
    let (dir, target) = (Scratch::new(), source.empty_twin());
    let path = dir.path("dump");
    source.pghaul(&["dump", "-j2", "--huge-table-chunk-pages=4", format, "-f", &path]).succeeds();
    let major = source.cluster().major();
    let restore = match format {
        "-Fp" => stock(major, "psql", &["-Xq", "-v", "ON_ERROR_STOP=1", "-f", &path]),
        _ => stock(major, "pg_restore", &["-d", target.name(), &path]),
    };
    let outcome = target.connect(restore).succeeds();
    assert_eq!(outcome.stderr, "", "{outcome}");
    check::same_contents(source, &target);
}

#[test]
fn each_major_restores_its_own_dump() {
    for major in MAJORS {
        let source = Cluster::shared(major).load(SAMPLE);
        for format in ["-Fp", "-Fc", "-Fd", "-Ft"] {
            restore_with_own_tools(&source, format);
        }
    }
}
