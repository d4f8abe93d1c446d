//! The session state that entries need, and the SETs that move a session from one to the next.

use super::{Renderer, present};
use crate::{Entry, Pass, RelKind, Sql};

/// What one session is known to have set. Each method returns the statements that it takes, which
/// the caller must send. After a reconnect or a rollback, call [`Session::forget`].
#[derive(Clone, Debug)]
pub struct Session<'a> {
    renderer: &'a Renderer<'a>,
    user: Setting<'a>,
    schema: Setting<'a>,
    tablespace: Setting<'a>,
    access_method: Setting<'a>,
}

/// A setting's value, if it is known.
#[derive(Clone, Copy, Debug, Default)]
struct Setting<'a>(Option<&'a [u8]>);

impl<'a> Setting<'a> {
    /// Takes the value `wanted`, and returns it if that is a change.
    fn change(&mut self, wanted: Option<&'a [u8]>) -> Option<&'a [u8]> {
        let changed = wanted.filter(|_| wanted != self.0)?;
        self.0 = wanted;
        Some(changed)
    }
}

impl<'a> Session<'a> {
    /// A session that has had only [`Renderer::preamble`].
    pub fn new(renderer: &'a Renderer<'a>) -> Self {
        let unknown = Setting(None);
        Session {
            renderer,
            user: unknown,
            schema: unknown,
            tablespace: unknown,
            access_method: unknown,
        }
    }

    /// Assumes nothing of the session any more.
    pub fn forget(&mut self) {
        *self = Session::new(self.renderer);
    }

    /// Prepares for [`Renderer::create`].
    pub fn before_create(&mut self, entry: &Entry<'a>) -> Vec<Sql> {
        let sets = [
            self.as_owner(entry),
            self.in_schema(entry.schema),
            self.in_tablespace(entry),
            self.with_access_method(entry),
        ];
        // An ACL switches to its grantors and then back to the default user.
        if Pass::of(entry) == Pass::Acl {
            self.user = Setting(None);
        }
        sets.into_iter().flatten().collect()
    }

    /// Prepares for [`Renderer::drop`], or for loading the entry's data.
    pub fn before_use(&mut self, entry: &Entry<'a>) -> Vec<Sql> {
        [self.as_owner(entry), self.in_schema(entry.schema)].into_iter().flatten().collect()
    }

    /// Notes that `--clean` is done: the schema in the search path may have gone with the rest.
    pub fn after_drops(&mut self) {
        self.schema = Setting(None);
    }

    /// Prepares for disabling or enabling triggers.
    pub fn as_superuser(&mut self) -> Option<Sql> {
        self.as_user(self.renderer.options.superuser.as_deref())
    }

    fn as_owner(&mut self, entry: &Entry<'a>) -> Option<Sql> {
        let options = self.renderer.options;
        if options.no_owner || !options.use_set_session_authorization {
            return None;
        }
        self.as_user(entry.owner)
    }

    fn as_user(&mut self, user: Option<&'a [u8]>) -> Option<Sql> {
        let user = self.user.change(Some(user.unwrap_or_default()))?;
        Some(self.set("SESSION AUTHORIZATION ", |sql| match user {
            b"" => sql.raw("DEFAULT"),
            user => sql.literal(user),
        }))
    }

    pub(crate) fn in_schema(&mut self, schema: Option<&'a [u8]>) -> Option<Sql> {
        if self.renderer.search_path.is_some() {
            return None;
        }
        let schema = self.schema.change(present(schema))?;
        let rest = if schema == b"pg_catalog" { "" } else { ", pg_catalog" };
        Some(self.set("search_path = ", |sql| sql.ident(schema).raw(rest)))
    }

    fn in_tablespace(&mut self, entry: &Entry<'a>) -> Option<Sql> {
        let wanted = entry.tablespace.filter(|_| !self.renderer.options.no_tablespaces);
        let tablespace = self.tablespace.change(wanted)?;
        Some(self.set("default_tablespace = ", |sql| match tablespace {
            b"" => sql.raw("''"),
            tablespace => sql.ident(tablespace),
        }))
    }

    fn with_access_method(&mut self, entry: &Entry<'a>) -> Option<Sql> {
        // A partitioned table ignores the default, so it gets an ALTER TABLE instead.
        let applies = !self.renderer.options.no_table_access_method
            && entry.relkind != Some(RelKind::Partitioned);
        let method = self.access_method.change(entry.access_method.filter(|_| applies))?;
        Some(self.set("default_table_access_method = ", |sql| sql.ident(method)))
    }

    fn set(&self, setting: &'static str, value: impl FnOnce(&mut Sql) -> &mut Sql) -> Sql {
        let mut sql = self.renderer.dialect.sql();
        value(sql.raw("SET ").raw(setting)).raw(";\n\n");
        sql
    }
}
