-- Something for every option of a restore to select, leave out or reword. It loads on 12 to 18.
DO $$ BEGIN
    CREATE ROLE "script Owner";
    CREATE ROLE script_reader;
EXCEPTION WHEN duplicate_object OR unique_violation THEN
END $$;
COMMENT ON SCHEMA public IS 'changed';
ALTER SCHEMA public OWNER TO "script Owner";
CREATE SCHEMA other AUTHORIZATION "script Owner";
GRANT USAGE ON SCHEMA other TO script_reader;
ALTER DEFAULT PRIVILEGES IN SCHEMA other GRANT SELECT ON TABLES TO script_reader;
SELECT format('COMMENT ON DATABASE %1$I IS ''ours''; ALTER DATABASE %1$I SET work_mem = ''5MB'';
               GRANT CREATE ON DATABASE %1$I TO script_reader', current_database()) \gexec

CREATE TYPE mood AS ENUM ('fine', 'low');
CREATE DOMAIN positive AS int;
ALTER DOMAIN positive ADD CONSTRAINT above_zero CHECK (VALUE > 0) NOT VALID;
CREATE COLLATION bytewise (LOCALE = 'C');
CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 1; SELECT 2 * $1';
CREATE PROCEDURE rest() LANGUAGE sql AS '';
CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int);
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = int4pl);
CREATE OPERATOR CLASS by_value FOR TYPE int USING hash AS OPERATOR 1 =, FUNCTION 1 hashint4(int);
CREATE CAST (mood AS bytea) WITH INOUT;

CREATE TABLE item (id serial PRIMARY KEY, name text DEFAULT 'a;b', mood mood);
INSERT INTO item (name) VALUES (E'it''s;\n\\'), (NULL);
ALTER TABLE item ALTER name SET STATISTICS 5, OWNER TO "script Owner", ENABLE ROW LEVEL SECURITY;
CREATE INDEX item_name ON item (lower(name));
CREATE STATISTICS item_pairs ON id, name FROM item;
COMMENT ON TABLE item IS 'things';
COMMENT ON INDEX item_name IS 'by name';
GRANT SELECT ON item TO PUBLIC;
GRANT UPDATE (name) ON item TO script_reader;
CREATE POLICY own ON item USING (true);
COMMENT ON POLICY own ON item IS 'all';
CREATE TRIGGER quiet BEFORE UPDATE ON item FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE RULE keep AS ON DELETE TO item DO INSTEAD NOTHING;
CREATE TABLE other.item (id int REFERENCES public.item);
CREATE TABLE U&"line\000Abreak" ();

CREATE TABLE parted (n int PRIMARY KEY) PARTITION BY RANGE (n);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (10);
INSERT INTO parted VALUES (1);
SELECT 'ALTER TABLE parted SET ACCESS METHOD heap' WHERE current_setting('server_version_num')::int >= 170000 \gexec
CREATE VIEW looped AS SELECT id, name FROM item GROUP BY id;
CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM item;
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
CREATE USER MAPPING FOR PUBLIC SERVER far;
CREATE FOREIGN TABLE remote (n int) SERVER far;
CREATE PUBLICATION news FOR TABLE item;
COMMENT ON PUBLICATION news IS 'daily';
CREATE FUNCTION notice() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION notice();
COMMENT ON EVENT TRIGGER watch IS 'drops';

SELECT lo_from_bytea(n, convert_to(repeat('x', size), 'UTF8'))
FROM (VALUES (9001, 0), (9002, 16384), (9003, 40000), (4000000000, 1)) AS object (n, size);
GRANT SELECT ON LARGE OBJECT 9001, 9002 TO script_reader;
ALTER LARGE OBJECT 9003 OWNER TO "script Owner";
COMMENT ON LARGE OBJECT 9002 IS 'one write exactly';
ANALYZE;
