//! Finds the objects that the user's patterns match.

use foldhash::HashSet;
use toc::{Oid, shown};

use super::Parts;
use super::session::Session;
use crate::error::{Error, Result};
use crate::{Pattern, Patterns, Server, pattern};

/// What the patterns matched.
pub(crate) struct Selection {
    /// Whether no pattern names what to include, so that objects outside any schema are dumped.
    pub(crate) is_everything: bool,
    pub(crate) schemas: Matches,
    pub(crate) tables: Matches,
    pub(crate) extensions: Matches,
    pub(crate) tables_without_data: HashSet<Oid>,
    pub(crate) foreign_servers: HashSet<Oid>,
}

/// The objects of one kind that are included and excluded by name.
pub(crate) struct Matches {
    /// Empty only if no pattern includes objects of this kind.
    pub(crate) included: HashSet<Oid>,
    pub(crate) excluded: HashSet<Oid>,
}

impl Matches {
    /// What to dump of an object, which is `unnamed` if no pattern has a say.
    pub(crate) fn parts(&self, oid: Oid, unnamed: Parts) -> Parts {
        if self.excluded.contains(&oid) {
            Parts::empty()
        } else if self.included.is_empty() {
            unnamed
        } else {
            Parts::all_if(self.included.contains(&oid))
        }
    }
}

#[derive(Clone, Copy)]
enum Target {
    Schemas,
    Tables,
    TablesAndChildren,
    Extensions,
    ForeignServers,
}

impl Target {
    fn plural(self) -> &'static str {
        match self {
            Target::Schemas => "schemas",
            Target::Tables | Target::TablesAndChildren => "tables",
            Target::Extensions => "extensions",
            Target::ForeignServers => "foreign servers",
        }
    }
}

/// Patterns, and what each list of them is to match.
type Lists<'a> = &'a [(Target, &'a [Pattern])];

impl Selection {
    pub(super) fn read(
        server: &mut dyn Server,
        patterns: &Patterns,
        session: &Session,
    ) -> Result<Selection> {
        use Target::*;
        let mut search = Search { server, session, strict: patterns.strict };
        let schemas = Matches {
            included: search.include(&[(Schemas, &patterns.schemas)])?,
            excluded: search.find(&[(Schemas, &patterns.exclude_schemas)], false)?,
        };
        let tables = Matches {
            included: search.include(&[
                (Tables, &patterns.tables),
                (TablesAndChildren, &patterns.tables_and_children),
            ])?,
            excluded: search.find(
                &[
                    (Tables, &patterns.exclude_tables),
                    (TablesAndChildren, &patterns.exclude_tables_and_children),
                ],
                false,
            )?,
        };
        let tables_without_data = search.find(
            &[
                (Tables, &patterns.exclude_table_data),
                (TablesAndChildren, &patterns.exclude_table_data_and_children),
            ],
            false,
        )?;
        let foreign_servers = search.find(&[(ForeignServers, &patterns.foreign_servers)], true)?;
        let extensions = Matches {
            included: search.include(&[
                (Extensions, &patterns.extensions),
                (Extensions, &patterns.filtered_extensions),
            ])?,
            excluded: search.find(&[(Extensions, &patterns.exclude_extensions)], false)?,
        };
        let is_everything = schemas.included.is_empty()
            && tables.included.is_empty()
            && patterns.extensions.is_empty();
        Ok(Selection {
            is_everything,
            schemas,
            tables,
            extensions,
            tables_without_data,
            foreign_servers,
        })
    }
}

struct Search<'a> {
    server: &'a mut dyn Server,
    session: &'a Session,
    strict: bool,
}

impl Search<'_> {
    /// Matches patterns that say what to dump, of which at least one must match.
    fn include(&mut self, lists: Lists<'_>) -> Result<HashSet<Oid>> {
        let found = self.find(lists, self.strict)?;
        match lists.iter().find(|(_, patterns)| !patterns.is_empty()) {
            Some((target, _)) if found.is_empty() => Err(Error::NoMatch(target.plural())),
            _ => Ok(found),
        }
    }

    fn find(&mut self, lists: Lists<'_>, each_must_match: bool) -> Result<HashSet<Oid>> {
        let mut found = HashSet::default();
        for &(target, patterns) in lists {
            for pattern in patterns {
                let rows = self.run(target, pattern)?;
                if each_must_match && rows.is_empty() {
                    let (objects, pattern) = (target.plural(), shown(pattern));
                    return Err(Error::NoMatchForPattern { objects, pattern });
                }
                for row in rows.iter() {
                    found.insert(row.parse(0)?);
                }
            }
        }
        Ok(found)
    }

    fn run(&mut self, target: Target, pattern: &[u8]) -> Result<pg::Rows> {
        let mut sql = self.session.dialect.sql();
        match target {
            Target::Schemas => {
                let sql = sql.raw("SELECT n.oid FROM pg_namespace n WHERE ");
                pattern::schema_condition(sql, pattern)?;
            }
            Target::Extensions => {
                let sql = sql.raw("SELECT oid FROM pg_extension WHERE ");
                pattern::name_condition(sql, pattern, "extname")?;
            }
            Target::ForeignServers => {
                let sql = sql.raw("SELECT oid FROM pg_foreign_server WHERE ");
                pattern::name_condition(sql, pattern, "srvname")?;
            }
            Target::Tables => return self.relations(pattern, false),
            Target::TablesAndChildren => return self.relations(pattern, true),
        }
        Ok(self.server.query(&sql)?)
    }

    /// Runs under the user's own `search_path`, so every name and operator has its schema.
    fn relations(&mut self, pattern: &[u8], with_children: bool) -> Result<pg::Rows> {
        let mut sql = self.session.dialect.sql();
        sql.raw(
            "RESET search_path; WITH RECURSIVE matched (oid) AS (\
             SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n \
             ON n.oid OPERATOR(pg_catalog.=) c.relnamespace \
             WHERE c.relkind OPERATOR(pg_catalog.=) ANY ('{r,S,v,m,f,p}'::pg_catalog.\"char\"[]) AND ",
        );
        pattern::relation_condition(&mut sql, pattern, &self.session.database)?;
        if with_children {
            sql.raw(
                " UNION SELECT i.inhrelid FROM matched m JOIN pg_catalog.pg_inherits i \
                 ON i.inhparent OPERATOR(pg_catalog.=) m.oid",
            );
        }
        let rows = self.server.query(sql.raw(") SELECT oid FROM matched"))?;
        sql.clear();
        self.server.query(sql.raw("SELECT pg_catalog.set_config('search_path', '', false)"))?;
        Ok(rows)
    }
}
