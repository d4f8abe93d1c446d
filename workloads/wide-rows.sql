-- :rows rows (default 5,000) of 128 kB, each of which pg_dump writes as one block of a custom archive.
\if :{?rows} \else \set rows 5000 \endif
CREATE TABLE wide AS SELECT repeat(md5(n::text), 4096) AS body FROM generate_series(1, :rows) AS n;
VACUUM (FREEZE, ANALYZE) wide;
