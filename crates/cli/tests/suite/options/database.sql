-- Something for every option to act on. It needs a cluster of its own.
CREATE ROLE clerk LOGIN PASSWORD 'secret';
CREATE ROLE auditor;
GRANT auditor TO clerk;
GRANT pg_read_all_data TO auditor;
ALTER ROLE clerk SET work_mem = '8MB';
COMMENT ON ROLE clerk IS 'Takes orders';
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE cold LOCATION '';
CREATE DATABASE scratch;
CREATE DATABASE shop;
ALTER DATABASE shop SET statement_timeout = '1h';
COMMENT ON DATABASE shop IS 'The shop';
\connect shop

CREATE EXTENSION file_fdw;
CREATE EXTENSION citext;
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE SCHEMA sales AUTHORIZATION clerk;
CREATE SCHEMA "Old Sales";

CREATE TABLE sales.customer (
    id serial PRIMARY KEY,
    name text COMPRESSION pglz NOT NULL,
    score float8,
    initial text GENERATED ALWAYS AS (left(name, 1)) STORED
);
INSERT INTO sales.customer (name, score) VALUES ('Zoë', 1 / 3.0), ('O''Neil \', 'NaN'), ('Al', NULL);
CREATE INDEX customer_name ON sales.customer (name) TABLESPACE cold;
ALTER TABLE sales.customer OWNER TO clerk, ENABLE ROW LEVEL SECURITY;
CREATE POLICY scored ON sales.customer USING (score IS NOT NULL);
COMMENT ON POLICY scored ON sales.customer IS 'Only rated customers';
COMMENT ON TABLE sales.customer IS 'Who buys';
GRANT SELECT ON sales.customer TO auditor;
-- No label provider is loaded, so the label goes straight into the catalog.
INSERT INTO pg_seclabel VALUES ('sales.customer'::regclass, 'pg_class'::regclass, 0, 'test', 'top');

CREATE TABLE sales.sale (
    id bigint GENERATED ALWAYS AS IDENTITY,
    customer integer REFERENCES sales.customer,
    year integer
) PARTITION BY LIST (year);
CREATE TABLE sales.sale_2024 PARTITION OF sales.sale FOR VALUES IN (2024) TABLESPACE cold;
CREATE TABLE sales.sale_2025 PARTITION OF sales.sale FOR VALUES IN (2025) USING other_heap;
INSERT INTO sales.sale (customer, year) VALUES (1, 2024), (2, 2025), (2, 2025);

CREATE TABLE note (body citext);
CREATE TABLE "Old Sales".note (kept boolean) INHERITS (note);
INSERT INTO note VALUES (E'two\nlines');
INSERT INTO "Old Sales".note VALUES ('old', true);
CREATE UNLOGGED TABLE cache AS SELECT 1 AS n;
CREATE VIEW names AS SELECT name FROM sales.customer;
CREATE MATERIALIZED VIEW totals AS SELECT year, count(*) FROM sales.sale GROUP BY year;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE version (major integer) SERVER files OPTIONS (filename 'PG_VERSION');

CREATE FUNCTION twice(n integer, label text) RETURNS integer LANGUAGE sql AS $$SELECT n * 2 -- it's \ $$;
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NEW; END$$;
CREATE TRIGGER keep BEFORE INSERT ON sales.customer FOR EACH ROW EXECUTE FUNCTION keep();

SET client_min_messages = error;
CREATE PUBLICATION outbound FOR TABLE note;
CREATE SUBSCRIPTION inbound CONNECTION 'dbname=elsewhere' PUBLICATION p WITH (connect = false);

SELECT lo_from_bytea(5000, 'large');
GRANT SELECT ON LARGE OBJECT 5000 TO auditor;
COMMENT ON LARGE OBJECT 5000 IS 'A picture';
ANALYZE;
