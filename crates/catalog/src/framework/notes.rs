//! Reads what any object can have: a comment, security labels and initial privileges.

use foldhash::{HashMap, HashSet};
use toc::{CatalogId, Name, Oid};

use super::{Reader, Row, Text, row};
use crate::acl::{Acl, ObjectType};
use crate::error::Result;

row! {
    pub(crate) struct Comment from "\
        (SELECT classoid, objoid, objsubid, description FROM pg_description UNION ALL \
         SELECT classoid, objoid, 0, description FROM pg_shdescription) d \
        WHERE objoid >= 16384 OR classoid <> ALL ('{pg_proc,pg_operator}'::regclass[]) \
        OR 'pg_catalog'::regnamespace = ANY ($oids)" {
        catalog: Oid = "classoid",
        oid: Oid = "objoid",
        /// 0 for the object itself.
        pub(crate) column: i32 = "objsubid",
        pub(crate) text: Text = "description",
    }
}

row! {
    pub(crate) struct Label from "\
        (SELECT classoid, objoid, objsubid, provider, label FROM pg_seclabel UNION ALL \
         SELECT classoid, objoid, 0, provider, label FROM pg_shseclabel) l" {
        catalog: Oid = "classoid",
        oid: Oid = "objoid",
        pub(crate) column: i32 = "objsubid",
        pub(crate) provider: Name = "provider",
        pub(crate) text: Text = "label",
    }
}

row! {
    struct InitialPrivileges from "pg_init_privs" {
        catalog: Oid = "classoid",
        oid: Oid = "objoid",
        column: i32 = "objsubid",
        acl: Text = "initprivs",
        from_extension: bool = "privtype = 'e'",
    }
}

row! {
    struct DefaultPrivileges from "unnest($oids) AS owner, \
                                   unnest('{r,s,f,l,n,d,t,T,F,S,L}'::\"char\"[]) AS letter" {
        owner: Oid = "owner",
        letter: i32 = "letter::int",
        acl: Text = "acldefault(letter, owner)",
    }
}

/// The comments, labels and initial privileges of all objects. Those left out are not read.
#[derive(Default)]
pub(crate) struct Notes {
    comments: ByObject<Comment>,
    labels: ByObject<Label>,
    initial: ByObject<InitialPrivileges>,
    defaults: HashMap<(Oid, u8), Text>,
}

/// Rows sorted by object and then by column.
struct ByObject<R>(Vec<((CatalogId, i32), R)>);

impl<R> Default for ByObject<R> {
    fn default() -> Self {
        ByObject(Vec::new())
    }
}

impl<R: Row> ByObject<R> {
    fn read(reader: &mut Reader<'_>, key: fn(&R) -> (Oid, Oid, i32)) -> Result<Self> {
        let keyed = |row| {
            let (catalog, oid, column) = key(&row);
            ((CatalogId { catalog, oid }, column), row)
        };
        let mut rows: Vec<_> = reader.rows_with_built_ins()?.into_iter().map(keyed).collect();
        rows.sort_by_key(|(key, _)| *key);
        Ok(ByObject(rows))
    }

    fn of(&self, object: CatalogId) -> impl Iterator<Item = &R> {
        let start = self.0.partition_point(|((other, _), _)| *other < object);
        self.0[start..].iter().take_while(move |((other, _), _)| *other == object).map(|(_, r)| r)
    }
}

impl Notes {
    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Notes> {
        let omit = reader.db.options.omit;
        let mut notes = Notes::default();
        if !omit.comments {
            notes.comments = ByObject::read(reader, |r: &Comment| (r.catalog, r.oid, r.column))?;
        }
        if !omit.security_labels {
            notes.labels = ByObject::read(reader, |r: &Label| (r.catalog, r.oid, r.column))?;
        }
        if !omit.privileges {
            notes.initial =
                ByObject::read(reader, |r: &InitialPrivileges| (r.catalog, r.oid, r.column))?;
            let db = &reader.db;
            let owners: HashSet<Oid> = db.ids().filter_map(|id| db[id].owner).collect();
            for row in reader.rows_of::<DefaultPrivileges>(&Vec::from_iter(owners))? {
                notes.defaults.insert((row.owner, row.letter as u8), row.acl);
            }
        }
        Ok(notes)
    }

    /// The comments on an object and on its columns.
    pub(crate) fn comments(&self, object: CatalogId) -> impl Iterator<Item = &Comment> {
        self.comments.of(object)
    }

    /// The comment on the object itself.
    pub(crate) fn comment(&self, object: CatalogId) -> Option<&[u8]> {
        self.comments(object).find(|comment| comment.column == 0).map(|comment| &*comment.text)
    }

    /// The labels on an object and on its columns.
    pub(crate) fn labels(&self, object: CatalogId) -> impl Iterator<Item = &Label> {
        self.labels.of(object)
    }

    /// The privileges of an object (`column` 0) or a column, with those that it started with.
    pub(crate) fn acl<'a>(&'a self, object: CatalogId, column: i32, current: &'a [u8]) -> Acl<'a> {
        let initial = self.initial.of(object).find(|row| row.column == column);
        Acl {
            current,
            default: b"",
            initial: initial.map_or(b"", |row| &row.acl),
            initial_from_extension: initial.is_some_and(|row| row.from_extension),
        }
    }

    /// The privileges of a new object that `owner` owns.
    pub(crate) fn default_acl(&self, object_type: ObjectType, owner: Oid) -> &[u8] {
        let letter = match object_type {
            ObjectType::Table => b'r',
            ObjectType::Sequence => b's',
            ObjectType::Function | ObjectType::Procedure => b'f',
            ObjectType::Language => b'l',
            ObjectType::Schema => b'n',
            ObjectType::Database => b'd',
            ObjectType::Tablespace => b't',
            ObjectType::Type => b'T',
            ObjectType::ForeignDataWrapper => b'F',
            ObjectType::ForeignServer => b'S',
            ObjectType::Parameter => b'p',
            ObjectType::LargeObject => b'L',
        };
        self.defaults.get(&(owner, letter)).map_or(b"", |acl| acl)
    }
}
