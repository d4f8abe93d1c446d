-- Roles, memberships, settings and tablespaces. :first and :second name two empty directories.
SET client_min_messages = error;
CREATE ROLE "two
lines" SUPERUSER NOINHERIT CREATEROLE CREATEDB LOGIN REPLICATION BYPASSRLS CONNECTION LIMIT 3
    PASSWORD 'md5ffffffffffffffffffffffffffffffff' VALID UNTIL '2040-01-02 03:04:05+00';
ALTER ROLE "two
lines" SET search_path = "$user", "a, b";
ALTER ROLE :odd SET my.path = 'c:\temp';
ALTER ROLE :odd SET role = objects_reader;
COMMENT ON ROLE :odd IS 'it''s \ odd';

CREATE ROLE team;
CREATE ROLE a_member;
CREATE ROLE z_admin;
GRANT pg_monitor TO team;
GRANT objects_reader TO :odd;
GRANT team TO z_admin WITH ADMIN OPTION;
-- It sorts before the grant that allows it.
GRANT team TO a_member GRANTED BY z_admin;
\if :since_16
GRANT team TO a_member WITH INHERIT FALSE, SET FALSE;
\endif
\if :since_15
GRANT SET ON PARAMETER log_statement, "my.Own" TO team WITH GRANT OPTION;
GRANT ALTER SYSTEM ON PARAMETER log_statement TO PUBLIC;
\endif

CREATE TABLESPACE "Slow" OWNER objects_owner LOCATION :'first' WITH (random_page_cost = 8, seq_page_cost = 2);
CREATE TABLESPACE "Fast" LOCATION :'second';
GRANT CREATE ON TABLESPACE "Slow" TO team;
COMMENT ON TABLESPACE "Slow" IS 'disks';

CREATE DATABASE "Elsewhere" TABLESPACE "Slow";
CREATE DATABASE closed ALLOW_CONNECTIONS false;
