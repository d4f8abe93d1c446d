-- What does not come back from a dump exactly as it was: a default that a domain took from its base
-- type, and changes to extensions that their scripts do not make.
CREATE DOMAIN inherits_default AS "Types".word;

COMMENT ON EXTENSION bloom IS NULL;
CREATE TYPE added AS ENUM ('later');
CREATE TYPE added_range AS RANGE (SUBTYPE = int);
CREATE COLLATION added FROM "C";
CREATE CONVERSION added FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TEXT SEARCH CONFIGURATION added (COPY = simple);
CREATE SERVER added FOREIGN DATA WRAPPER dblink_fdw;
CREATE USER MAPPING FOR PUBLIC SERVER added;
CREATE PROCEDURE added() LANGUAGE sql AS '';
CREATE FUNCTION on_event() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER added ON sql_drop EXECUTE FUNCTION on_event();
CREATE TRANSFORM FOR bigint LANGUAGE sql (TO SQL WITH FUNCTION int8recv(internal));
ALTER EXTENSION dblink ADD TYPE added;
ALTER EXTENSION dblink ADD TYPE added_range;
ALTER EXTENSION dblink ADD COLLATION added;
ALTER EXTENSION dblink ADD CONVERSION added;
ALTER EXTENSION dblink ADD TEXT SEARCH CONFIGURATION added;
ALTER EXTENSION dblink ADD SERVER added;
ALTER EXTENSION dblink ADD PROCEDURE added;
ALTER EXTENSION dblink ADD FUNCTION on_event;
ALTER EXTENSION dblink ADD EVENT TRIGGER added;
ALTER EXTENSION dblink ADD TRANSFORM FOR bigint LANGUAGE sql;
