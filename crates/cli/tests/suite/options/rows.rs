//! Command lines for both tools. `;` parts the rows of a line, `~` stands for a space within an
//! argument, and what follows `<` is standard input, with `|` for a line end.

pub(super) const DUMP: &str = r#"
--data-only; --schema-only; --statistics-only; --statistics; --no-statistics; --no-data; --no-schema
--no-data --no-schema; --no-data --statistics; --no-schema --statistics; -s --sequence-data
--section=pre-data; --section=data; --section=post-data; --section data --section post-data
--section=pre-data --statistics; --section=data --statistics; --section=post-data --statistics
--clean; -c --if-exists; --create; -Cc; -Cc --if-exists; -Ca; -C --no-tablespaces -x --no-comments
-c --section=data; -c --no-schema; --no-owner; --no-privileges; --no-acl; -Ox; -R; --no-reconnect
--use-set-session-authorization; -Cc --use-set-session-authorization; -O --use-set-session-authorization
-a --disable-triggers; --disable-triggers; -a --disable-triggers --superuser=boss; -a -S boss
--section=data --disable-triggers; -a --disable-triggers -S boss --use-set-session-authorization
--no-comments; --no-policies; --no-publications; --no-security-labels; --no-subscriptions
--no-table-access-method; --no-tablespaces; --no-toast-compression; --no-unlogged-table-data
--schema=sales; -n sales -n public; -n s* -N sales; --exclude-schema=sales; -n "Old~Sales"; -cn public
--table=note; -t sales.customer; -t *.note -T public.*; --exclude-table=sales.sale*; -t shop.sales.sale
-t names -t totals -c; -t sales.customer_id_seq; -t note -n sales; -t note -t nothing; -at sales.*
--table-and-children=sales.sale; --exclude-table-and-children=note; --exclude-table-data=sales.customer
--exclude-table-data-and-children=sales.sale; --exclude-table-data=totals; --exclude-table-data=*_seq
--extension=citext; -e citext -n public; --exclude-extension=citext; -e * --exclude-extension=c*
--include-foreign-data=files; --include-foreign-data=f* --inserts; --strict-names -t note -T nothing
--large-objects; -t note -b; -t note --blobs; --no-large-objects; --no-blobs; -bB; -Bb; -sb; -aB
--inserts; --column-inserts; --attribute-inserts; --rows-per-insert=2; --rows-per-insert 2 --inserts
--inserts --on-conflict-do-nothing; --column-inserts --rows-per-insert=2 --on-conflict-do-nothing
--load-via-partition-root; --load-via-partition-root --inserts; --extra-float-digits=-2
--quote-all-identifiers; --quote-all-identifiers -Cc --column-inserts; --disable-dollar-quoting
--encoding=LATIN1; -E sql_ascii; --binary-upgrade; --binary-upgrade -s --quote-all-identifiers
--binary-upgrade --no-data --sequence-data --statistics; --verbose; -vCc; --format=plain; -FP
--role=auditor --enable-row-security -t sales.customer; --enable-row-security; --serializable-deferrable
--lock-wait-timeout=10s; --no-sync; --sync-method=syncfs; --compress=0; -Z none; --jobs=1; --file=-
--dbname=scratch; scratch -C; -d dbname=scratch~user=clerk; --host=127.0.0.1 --username=clerk scratch
-U clerk; --no-password; --schema-o --no-own; -s -- scratch; --restrict-key=other
--filter=- < include schema sales|exclude table_data sales.customer|exclude table sales.sale_2024
--filter=- -t cache < include table_and_children note # both|include table "Old~Sales" . note
--filter - < exclude table_and_children note|exclude table_data_and_children sales.sale|exclude schema p*
--filter=- < include extension citext|include foreign_data files|exclude extension file_fdw
"#;

pub(super) const DUMP_REFUSED: &str = r#"
-as; -a --statistics-only; -s --statistics-only; -a --no-data; -s --no-schema; -ac; -a --statistics
-s --statistics; --statistics --no-statistics; --statistics-only --no-statistics; --if-exists
-s --include-foreign-data=files; --on-conflict-do-nothing; a b; -d a b; -Fx; -Fd; -Ft -Z1
--bogus; -y; --clean=1; -f; --file; -j0; -jx; -j99999999999; --rows-per-insert=0; --extra-float-digits=4
--section=x; --sync-method=x; --restrict-key=a-b; --restrict-key=; -Fc --restrict-key=a
-Zx; -ZGZIP; -Zgzip:; -Zgzip:x; -Zgzip:level; -Zgzip:level=x; -Zgzip:long; -Zgzip:workers=2; -Znone:1
-Zzstd:long=x; -Zzstd:1,long; -Zzstd:level=1,; --port=x; -U nobody; nowhere
-t nothing; -n nothing; -e nothing; --include-foreign-data=nothing; -t a.b.c.d; -t other.sales.sale
--strict-names -t note -t nothing; --strict-names -n sales -n nothing; -n a.b.c; -e a.b
--filter=missing; --filter=- < keep table note; --filter=- < |include view names; --filter=- < include
--filter=- < include table; --filter=- < include table_data note; --filter=- < exclude index i
"#;

/// These fail for one reason in both tools, which word it differently.
pub(super) const DUMP_REFUSED_IN_OTHER_WORDS: &str = "
-E bogus; -Z10; -Zgzip:0; -Zlz4:13; -Zzstd:23; --no-s; --snapshot=1-1-1; --role=nobody; --lock-wait-timeout=x
--role=auditor -t sales.customer; -f missing/out; -Fc -f missing/out; -Fd -f missing/out
";

/// Each is run with `--list` and with `--file=-`.
pub(super) const RESTORE: &str = r#"
--data-only; --schema-only; --statistics-only; --statistics; --no-statistics; --no-data; --no-schema
--no-data --no-schema; --section=pre-data; --section=data; --section=post-data --section=data
--clean; -c --if-exists; --create; -Cc; -Cc --if-exists; -Ca; -C -t note; -c --section=data
--no-owner; --no-privileges; --no-acl; -R; --use-set-session-authorization; --role=auditor
-a --disable-triggers; -a --disable-triggers --superuser=boss; --section=data --disable-triggers
--no-comments; --no-policies; --no-publications; --no-security-labels; --no-subscriptions
--no-table-access-method; --no-tablespaces; --enable-row-security; --no-data-for-failed-tables
--schema=sales; -n Old~Sales -n public; --exclude-schema=sales; -n sales -N sales; -cn sales
--table=note; -t note -n public; -t names -t totals; -t customer_id_seq; -at customer; -t sales.customer
--index=customer_name; --function=twice(integer,~text); --trigger=customer~keep; -t cache -I customer_name
--statistics-only -t totals -t customer; --statistics-only -I customer_name -I customer_pkey
-t customer_pkey -t sale; --no-schema -n sales; --no-schema -N sales; --section=post-data -t totals
--strict-names -t note; --use-list=reversed; -L reversed -c; -L reversed -n sales; --verbose; -vCc
--single-transaction; -1c; --transaction-size=3; --transaction-size=2 -Cc; --exit-on-error; --jobs=2
--format=custom; -Fc; --host=unused --port=1 --username=unused --no-password; --restrict-key=other
--filter=- < include table note|include function twice( integer,text )|include index customer_name
--filter=- < include schema sales|include trigger customer keep; --filter=- < exclude schema sales
"#;

pub(super) const RESTORE_REFUSED: &str = "
archive; -f- a b; -f- -dx; --dbname=x --restrict-key=a; -f- -as; -f- -ac; -f- -a --no-data; -f- -C1
-f- -s --no-schema; -f- -s --statistics; -f- --statistics --no-statistics; -f- --if-exists; -f- -1 -j2
-f- -1 --transaction-size=1; -f- --transaction-size=0; -f- -j0; -l -Fp; -l -Fx; -l missing
-f- --section=x; -f- --restrict-key=-; -l -L missing archive; -d nowhere archive
-f- --strict-names -t nothing archive; -f- --strict-names -n nothing archive; -l --bogus
-f- --strict-names -I nothing archive; -f- --strict-names -P f() archive; -f- --strict-names -T t archive
-l --filter=- < exclude table note; -l --filter=- < include extension citext
";

pub(super) const RESTORE_REFUSED_IN_OTHER_WORDS: &str = "
-l -Fd archive; -l -Ft archive; -l reversed; -l .; -l < ; -f missing/out archive
";

pub(super) const DUMPALL: &str = "
--globals-only; --roles-only; --tablespaces-only; -gc; -gc --if-exists; -g --no-role-passwords
-g --no-comments --no-privileges --no-owner; -g --no-tablespaces; -g --quote-all-identifiers
-g --binary-upgrade; -g --encoding=LATIN1; -g --database=scratch; -g --dbname=user=postgres; -gv
-g --role=postgres --host=127.0.0.1 --username=postgres --no-password --no-sync
--clean --if-exists --exclude-database=scratch; --data-only --disable-triggers --superuser=boss
--schema-only --sequence-data --use-set-session-authorization --disable-dollar-quoting --no-acl
--statistics-only; --no-schema --statistics --column-inserts --rows-per-insert=2 --on-conflict-do-nothing
--no-data --no-statistics --no-policies --no-publications --no-security-labels --no-subscriptions
--inserts --load-via-partition-root --extra-float-digits=0 --no-unlogged-table-data --lock-wait-timeout=9s
--no-table-access-method --no-toast-compression --no-tablespaces -Ox; --binary-upgrade -s; -c
--filter=- < exclude database s*|exclude database template1; --restrict-key=other --verbose
";

pub(super) const DUMPALL_REFUSED: &str = "
-gr; -gt; -rt; -g --exclude-database=x; --if-exists; extra; --restrict-key=-; --port=x
--exclude-database=a.b; --filter=- < include database shop; -g --filter=- < exclude database shop
";

pub(super) const DUMPALL_REFUSED_IN_OTHER_WORDS: &str = "
-l nowhere; -as; -ac; --rows-per-insert=0; --file=missing/out; -U nobody; --filter=- < exclude table note
";
