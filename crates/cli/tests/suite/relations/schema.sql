-- Every sort of relation and all that can hang on one. It loads on each supported major.
SELECT v >= 130000 AS v13, v >= 140000 AS v14, v >= 150000 AS v15, v >= 160000 AS v16,
       v >= 170000 AS v17, v >= 180000 AS v18
FROM CAST(current_setting('server_version_num') AS int) AS v \gset
SELECT format('GRANT CREATE ON DATABASE %I TO relations_owner', current_database()) \gexec
GRANT ALL ON SCHEMA public TO relations_owner;
CREATE EXTENSION btree_gist;
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER "far away" FOREIGN DATA WRAPPER nowhere;
GRANT USAGE ON FOREIGN SERVER "far away" TO relations_owner;
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
SET ROLE relations_owner;
CREATE SCHEMA "Odd ""one""";
CREATE SCHEMA shop;

-- Columns and their settings.
CREATE TABLE shop.item (
    id serial PRIMARY KEY WITH (fillfactor = 80),
    gone numeric,
    name text COLLATE "C" NOT NULL DEFAULT 'it''s \ new' CHECK (name <> ''),
    price numeric(8, 2) CONSTRAINT "Positive" CHECK (price > 0),
    doubled numeric GENERATED ALWAYS AS (price * 2) STORED,
    "select" int[],
    during int4range
) WITH (fillfactor = 70, autovacuum_enabled = off, toast.autovacuum_enabled = off);
INSERT INTO shop.item (name, price, "select", during)
SELECT 'item ' || n % 7, n, ARRAY[n % 3, n % 5], int4range(2 * n, 2 * n + 1) FROM generate_series(1, 60) AS n;
ALTER TABLE shop.item DROP gone, ADD late text DEFAULT 'it''s "late"', ALTER name SET STATISTICS 5,
    ALTER name SET STORAGE EXTERNAL, ALTER price SET (n_distinct = -0.5), REPLICA IDENTITY FULL,
    ADD CONSTRAINT cheap CHECK (price < 10) NOT VALID,
    ADD CONSTRAINT apart EXCLUDE USING gist (during WITH &&) WHERE (id > 0),
    ADD CONSTRAINT one_price UNIQUE (price) INCLUDE (name) DEFERRABLE INITIALLY DEFERRED;
CREATE INDEX by_name ON shop.item (lower(name), id) WHERE price > 1;
ALTER INDEX shop.by_name ALTER 1 SET STATISTICS 7;
ALTER INDEX shop.by_name DEPENDS ON EXTENSION btree_gist;
ALTER TABLE shop.item CLUSTER ON item_pkey;
CREATE STATISTICS "Odd ""one""".together (ndistinct) ON name, price FROM shop.item;
COMMENT ON STATISTICS "Odd ""one""".together IS 'statistics';
COMMENT ON TABLE shop.item IS E'two\nlines';
COMMENT ON COLUMN shop.item."select" IS 'column';
COMMENT ON CONSTRAINT "Positive" ON shop.item IS 'inline';
COMMENT ON CONSTRAINT cheap ON shop.item IS 'separate';
COMMENT ON CONSTRAINT item_pkey ON shop.item IS 'key';
COMMENT ON INDEX shop.item_pkey IS 'index of a key';
COMMENT ON INDEX shop.by_name IS 'index';
COMMENT ON SEQUENCE shop.item_id_seq IS 'sequence';
GRANT SELECT, UPDATE (price), REFERENCES ("select", ctid) ON shop.item TO relations_reader WITH GRANT OPTION;
GRANT USAGE ON shop.item_id_seq TO PUBLIC;
CREATE TABLE no_columns ();
CREATE TABLE elsewhere (n int) USING other_heap;
CREATE UNLOGGED TABLE fleeting (id int GENERATED ALWAYS AS IDENTITY (START 5 INCREMENT 3), n int NOT NULL);
INSERT INTO fleeting (n) VALUES (1);
CREATE UNIQUE INDEX fleeting_n ON fleeting (n);
ALTER TABLE fleeting REPLICA IDENTITY USING INDEX fleeting_n;
ALTER INDEX fleeting_n DEPENDS ON EXTENSION btree_gist;
CREATE TYPE pair AS (a int, b text);
CREATE TABLE typed OF pair (a NOT NULL DEFAULT 1, CHECK (a > 0));
CREATE TABLE bare_typed OF pair;
CREATE TABLE holds_rows (one shop.item, many no_columns[]);
CREATE FOREIGN TABLE remote (a int OPTIONS (z '1', "B" 'it''s') NOT NULL DEFAULT 4, b text CHECK (b <> ''))
    SERVER "far away" OPTIONS (name 'a\b', "from" 'x');
ALTER FOREIGN TABLE remote ALTER b SET STATISTICS 3, ADD CONSTRAINT later CHECK (a > 0) NOT VALID;

-- Sequences.
CREATE SEQUENCE down AS smallint INCREMENT -2 CYCLE CACHE 3;
CREATE SEQUENCE bounded MINVALUE -5 MAXVALUE 99 START 7 OWNED BY elsewhere.n;
SELECT nextval('down');

-- Inheritance.
CREATE TABLE parent (a int NOT NULL DEFAULT 1, b text DEFAULT 'b', c int CHECK (c > 0),
                     g int GENERATED ALWAYS AS (a + 1) STORED, CHECK (a > 0) NO INHERIT);
CREATE TABLE second_parent (z int, a int);
CREATE TABLE "Odd ""one"""."child.1" (b text, own int) INHERITS (parent, second_parent);
ALTER TABLE "Odd ""one"""."child.1" ALTER b DROP DEFAULT, ALTER a DROP DEFAULT, ALTER c SET DEFAULT 9,
    ALTER z SET NOT NULL;
CREATE TABLE grandchild (a int DEFAULT 5) INHERITS ("Odd ""one"""."child.1");
ALTER TABLE parent ADD CONSTRAINT small CHECK (c < 100) NOT VALID;
CREATE INDEX ON parent (a);
INSERT INTO parent (c) VALUES (1);
INSERT INTO grandchild (a, z) VALUES (2, 3);

-- Partitions, with indexes, keys and triggers that they have from their parents.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TABLE sale (id int, day date NOT NULL, item int REFERENCES shop.item ON DELETE CASCADE,
                   PRIMARY KEY (id, day), CHECK (id > 0)) PARTITION BY RANGE (day);
CREATE TABLE sale_old PARTITION OF sale FOR VALUES FROM (MINVALUE) TO ('2020-01-01') PARTITION BY LIST (id);
CREATE TABLE shop.sale_old_1 PARTITION OF sale_old FOR VALUES IN (1, 2);
CREATE TABLE sale_rest (item int, day date NOT NULL, id int NOT NULL, CONSTRAINT sale_id_check CHECK (id > 0));
ALTER TABLE sale ATTACH PARTITION sale_rest DEFAULT;
CREATE INDEX ON sale (item);
CREATE INDEX unfinished ON ONLY sale (day);
CREATE TRIGGER watch AFTER UPDATE ON sale FOR EACH ROW EXECUTE FUNCTION nothing();
CREATE TABLE a_refund (id int, day date, CONSTRAINT of_sale FOREIGN KEY (id, day) REFERENCES sale);
COMMENT ON CONSTRAINT of_sale ON a_refund IS 'foreign key';
INSERT INTO sale VALUES (1, '2019-01-01', 1), (2, '2021-01-01', 2);
INSERT INTO a_refund VALUES (1, '2019-01-01');
CREATE TYPE mood AS ENUM ('up', 'down');
CREATE TABLE hashed (m mood) PARTITION BY HASH (m);
CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO hashed VALUES ('up');

-- Foreign keys that decide the order of a data-only dump, and two that leave it none.
CREATE TABLE z_first (id int PRIMARY KEY);
CREATE TABLE a_second (id int REFERENCES z_first DEFERRABLE);
CREATE TABLE hen (id int PRIMARY KEY, egg int);
CREATE TABLE egg (id int PRIMARY KEY, hen int REFERENCES hen);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg NOT VALID;

-- Views, rules, triggers and policies.
CREATE VIEW dear WITH (security_barrier) AS SELECT id, name FROM shop.item WHERE price > 5 WITH LOCAL CHECK OPTION;
ALTER VIEW dear ALTER name SET DEFAULT 'dear';
COMMENT ON COLUMN dear.name IS 'column of a view';
CREATE TRIGGER instead INSTEAD OF DELETE ON dear FOR EACH ROW EXECUTE FUNCTION nothing();
CREATE TRIGGER "On Item" BEFORE UPDATE OF price ON shop.item FOR EACH ROW WHEN (NEW.price > 1) EXECUTE FUNCTION nothing('a');
CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON shop.item DEFERRABLE FOR EACH ROW EXECUTE FUNCTION nothing();
ALTER TABLE shop.item ENABLE REPLICA TRIGGER "On Item";
ALTER TRIGGER "On Item" ON shop.item DEPENDS ON EXTENSION btree_gist;
COMMENT ON TRIGGER "On Item" ON shop.item IS 'trigger';
CREATE RULE keep AS ON DELETE TO parent DO INSTEAD NOTHING;
CREATE RULE keep AS ON DELETE TO elsewhere DO ALSO NOTIFY gone;
ALTER TABLE parent ENABLE ALWAYS RULE keep;
COMMENT ON RULE keep ON parent IS 'rule';
ALTER TABLE z_first ENABLE ROW LEVEL SECURITY;
CREATE TABLE forced (n int) PARTITION BY LIST (n);
ALTER TABLE forced FORCE ROW LEVEL SECURITY, REPLICA IDENTITY NOTHING;
CREATE POLICY mine ON z_first AS RESTRICTIVE FOR UPDATE TO relations_reader, relations_owner USING (id > 0) WITH CHECK (id < 9);
CREATE POLICY mine ON forced USING (n IN (SELECT id FROM dear));
COMMENT ON POLICY mine ON z_first IS 'policy';

-- Materialized views, one of which reads another through a view.
CREATE MATERIALIZED VIEW z_totals WITH (fillfactor = 50) AS SELECT name, count(*) FROM shop.item GROUP BY name;
CREATE UNIQUE INDEX ON z_totals (name);
ALTER MATERIALIZED VIEW z_totals DEPENDS ON EXTENSION btree_gist;
CREATE VIEW totals AS TABLE z_totals;
CREATE MATERIALIZED VIEW a_totals AS TABLE totals;
CREATE MATERIALIZED VIEW emptied AS SELECT 1 AS n;
CREATE MATERIALIZED VIEW reads_emptied AS TABLE emptied;
REFRESH MATERIALIZED VIEW emptied WITH NO DATA;

-- Dependency loops: through a primary key, and through a table's own row type.
CREATE VIEW grouped WITH (security_barrier) AS SELECT id, name FROM shop.item GROUP BY id;
CREATE MATERIALIZED VIEW grouped_stored AS SELECT id, name FROM shop.item GROUP BY id;
CREATE INDEX ON grouped_stored (id);
CREATE FUNCTION of_grouped(grouped_stored) RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE TABLE selfish (n int);
CREATE FUNCTION is_fine(selfish) RETURNS bool LANGUAGE sql AS 'SELECT true';
ALTER TABLE selfish ADD CONSTRAINT fine CHECK (is_fine(selfish)), ALTER n SET DEFAULT is_fine(NULL)::int;
COMMENT ON CONSTRAINT fine ON selfish IS 'in a loop';

\if :v13
ALTER STATISTICS "Odd ""one""".together SET STATISTICS 9;
\endif
\if :v14
ALTER TABLE shop.item ALTER late SET COMPRESSION pglz;
CREATE FUNCTION by_key() RETURNS text LANGUAGE sql RETURN (SELECT name FROM shop.item GROUP BY id LIMIT 1);
\endif
\if :v15
CREATE UNLOGGED SEQUENCE fleeting_numbers;
ALTER SEQUENCE fleeting_id_seq SET LOGGED;
ALTER TABLE a_second ADD UNIQUE NULLS NOT DISTINCT (id);
\endif
\if :v16
ALTER TABLE grandchild ALTER own SET STORAGE PLAIN;
\endif
\if :v17
ALTER TABLE sale SET ACCESS METHOD other_heap;
\endif
\if :v18
CREATE TABLE lease (id int, during daterange, twice int GENERATED ALWAYS AS (id * 2) VIRTUAL,
                    a int CONSTRAINT named NOT NULL NO INHERIT, b int NOT NULL, c int,
                    PRIMARY KEY (id, during WITHOUT OVERLAPS),
                    CHECK (a > 0) NOT ENFORCED, FOREIGN KEY (a) REFERENCES z_first NOT ENFORCED);
CREATE TABLE sublease (CONSTRAINT own_c NOT NULL c) INHERITS (lease);
ALTER TABLE lease ADD CONSTRAINT unproven NOT NULL c NOT VALID;
COMMENT ON CONSTRAINT lease_b_not_null ON lease IS 'valid';
COMMENT ON CONSTRAINT unproven ON lease IS 'not valid';
CREATE TABLE late_lease () INHERITS (lease);
\endif
RESET ROLE;
ALTER TABLE sale_rest DISABLE TRIGGER watch;
ANALYZE shop.item, parent, sale, z_totals;
