-- What takes a label provider or an extension's script to make, written straight into the catalogs.
-- It can be dumped but not restored.
CREATE EXTENSION tcn;
CREATE TABLE a_setting (id serial PRIMARY KEY, kind int, built_in bool);
CREATE TABLE z_kind (id int PRIMARY KEY);
ALTER TABLE a_setting ADD FOREIGN KEY (kind) REFERENCES z_kind;
CREATE VIEW settings AS TABLE a_setting;
INSERT INTO z_kind VALUES (1);
INSERT INTO a_setting (kind, built_in) VALUES (1, true), (1, false);
ALTER EXTENSION tcn ADD TABLE a_setting;
ALTER EXTENSION tcn ADD SEQUENCE a_setting_id_seq;
ALTER EXTENSION tcn ADD TABLE z_kind;
ALTER EXTENSION tcn ADD VIEW settings;
UPDATE pg_extension
SET extconfig = '{a_setting, z_kind, a_setting_id_seq}'::regclass[], extcondition = '{WHERE NOT built_in,"",""}'
WHERE extname = 'tcn';
GRANT SELECT, UPDATE (kind) ON a_setting TO PUBLIC;
GRANT SELECT (proname) ON pg_proc TO PUBLIC;
REVOKE SELECT ON pg_am FROM PUBLIC;

CREATE TABLE labelled (id serial, secret text);
INSERT INTO pg_seclabel
SELECT object, 'pg_class'::regclass, part, 'a provider', 'it''s secret'
FROM (VALUES ('labelled'::regclass, 0), ('labelled', 2), ('labelled_id_seq', 0)) AS labels (object, part);
