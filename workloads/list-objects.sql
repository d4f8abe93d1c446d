-- Not a workload: a line for each object of one, to compare databases that pg_dump is too slow for.
SELECT oid, lomowner::regrole, lomacl, md5(lo_get(oid)) FROM pg_largeobject_metadata;
SELECT oid::regclass, relkind, relacl FROM pg_class WHERE oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace;
SELECT conrelid::regclass, conname FROM pg_constraint WHERE oid >= 16384;
SELECT oid::regprocedure FROM pg_proc WHERE oid >= 16384;
SELECT description FROM pg_description WHERE objoid >= 16384;
