//! Writes what any object can have: a comment, security labels, privileges and ties to extensions.

use toc::{CatalogId, DumpId, Entry, Kind, Section, Sql, shown};

use super::{Id, Output, Parts};
use crate::acl::{Acl, ObjectType, Target};
use crate::error::{Error, Result};

/// An object as `COMMENT ON`, `DROP` and their like name it.
#[derive(Clone)]
pub(crate) struct Subject<'a> {
    /// What comes before the name: `TYPE`, or `TRIGGER t ON`.
    pub(crate) keyword: Sql,
    /// The schema that qualifies the name.
    pub(crate) schema: Option<&'a [u8]>,
    /// The quoted name, with whatever follows it: arguments, or `USING btree`.
    pub(crate) name: Sql,
    /// The catalog row that its comment, labels and initial privileges are filed under.
    pub(crate) object: CatalogId,
    /// The entry that those depend on.
    pub(crate) after: DumpId,
}

impl Subject<'_> {
    /// Appends `KEYWORD schema.name`.
    pub(crate) fn write<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        sql.text(&self.keyword).raw(" ");
        if let Some(schema) = self.schema {
            sql.ident(schema).raw(".");
        }
        sql.text(&self.name)
    }

    /// The command that drops the object.
    pub(crate) fn drop(&self) -> Sql {
        let mut sql = self.name.dialect().sql();
        self.write(sql.raw("DROP ")).raw(";\n");
        sql
    }

    /// Column `name` of this relation or type.
    pub(crate) fn column(&self, name: &[u8]) -> Self {
        let mut column = self.clone();
        column.keyword.clear();
        column.keyword.raw("COLUMN");
        column.name.raw(".").ident(name);
        column
    }

    /// Appends the command that gives the object a security label.
    pub(crate) fn write_label(&self, sql: &mut Sql, provider: &[u8], label: &[u8]) {
        self.write(sql.raw("SECURITY LABEL FOR ").ident(provider).raw(" ON "));
        sql.raw(" IS ").literal(label).raw(";\n");
    }

    pub(crate) fn tag(&self) -> Vec<u8> {
        [&self.keyword[..], b" ", &self.name].concat()
    }
}

impl<'a> Output<'a> {
    /// The node as `KEYWORD schema.name`.
    pub(crate) fn subject(&self, keyword: &'static str) -> Subject<'a> {
        let mut subject = Subject {
            keyword: self.sql(),
            schema: self.schema,
            name: self.sql(),
            object: self.node.object,
            after: self.id.entry(),
        };
        subject.keyword.raw(keyword);
        subject.name.ident(&self.node.name);
        subject
    }

    /// The node as `KEYWORD name ON schema.parent`, where `on` is ` ON` or ` ON DOMAIN`.
    pub(crate) fn subject_on(
        &self,
        keyword: &'static str,
        on: &'static str,
        parent: Id,
    ) -> Subject<'a> {
        let mut subject = self.subject(keyword);
        subject.keyword.raw(" ").text(&subject.name).raw(on);
        subject.name.clear();
        subject.name.ident(&self.db[parent].name);
        subject
    }

    /// Writes the subject's comment, if it has one and the node's is selected.
    pub(crate) fn comment(&mut self, subject: &Subject<'_>) -> Result<()> {
        match self.db.notes.comment(subject.object) {
            Some(text) => self.comment_text(subject, text),
            None => Ok(()),
        }
    }

    /// Writes `text` as the subject's comment, if the node's is selected.
    pub(crate) fn comment_text(&mut self, subject: &Subject<'_>, text: &[u8]) -> Result<()> {
        if !self.node.parts.contains(Parts::COMMENT) || self.db.options.omit.comments {
            return Ok(());
        }
        let mut sql = self.sql();
        subject.write(sql.raw("COMMENT ON ")).raw(" IS ").literal(text).raw(";\n");
        self.annotate(Kind::Comment, &subject.tag(), &sql, &[subject.after])
    }

    /// Writes the subject's security labels, if the node's are selected.
    pub(crate) fn labels(&mut self, subject: &Subject<'_>) -> Result<()> {
        if !self.node.parts.contains(Parts::LABELS) {
            return Ok(());
        }
        let mut sql = self.sql();
        for label in self.db.notes.labels(subject.object).filter(|label| label.column == 0) {
            subject.write_label(&mut sql, &label.provider, &label.text);
        }
        self.annotate(Kind::SecurityLabel, &subject.tag(), &sql, &[subject.after])
    }

    /// The node's privileges, with those that it started with.
    pub(crate) fn acl(&self, object_type: ObjectType) -> Acl<'a> {
        let notes = &self.db.notes;
        let default = notes.default_acl(object_type, self.node.owner.unwrap_or_default());
        Acl { default, ..notes.acl(self.node.object, 0, &self.node.acl) }
    }

    /// Writes the node's privileges, if they are selected and have changed since its creation.
    pub(crate) fn privileges(
        &mut self,
        subject: &Subject<'_>,
        object_type: ObjectType,
    ) -> Result<()> {
        self.grant(subject, object_type, None, self.acl(object_type), &[subject.after])?;
        Ok(())
    }

    /// Writes `acl` as the privileges of the subject, or of its `column`. Returns the entry.
    pub(crate) fn grant(
        &mut self,
        subject: &Subject<'_>,
        object_type: ObjectType,
        column: Option<&[u8]>,
        acl: Acl<'_>,
        dependencies: &[DumpId],
    ) -> Result<Option<DumpId>> {
        let options = &self.db.options;
        if !self.node.parts.contains(Parts::PRIVILEGES) || options.omit.privileges {
            return Ok(None);
        }
        let (schema, name, owner) =
            (subject.schema, &*subject.name, self.owner.unwrap_or_default());
        let mut sql = self.sql();
        let target = Target { object_type, schema, name, column, owner };
        acl.write_commands(&mut sql, &target, options.binary_upgrade)
            .map_err(|source| Error::Acl { object: shown(&subject.tag()), source })?;
        if sql.is_empty() {
            return Ok(None);
        }
        let tag = match column {
            Some(column) => subject.column(column).tag(),
            None => [object_type.keyword().as_bytes(), b" ", name].concat(),
        };
        let entry = self.extra_entry(Kind::Acl, Section::None, &tag);
        self.push(Entry { definition: Some(&sql), dependencies, ..entry })?;
        Ok(Some(entry.id))
    }

    /// Writes a comment, label or ACL entry, unless `sql` is empty.
    pub(crate) fn annotate(
        &mut self,
        kind: Kind,
        tag: &[u8],
        sql: &[u8],
        dependencies: &[DumpId],
    ) -> Result<()> {
        if sql.is_empty() {
            return Ok(());
        }
        let entry = self.extra_entry(kind, Section::None, tag);
        let owner = Some(self.owner.unwrap_or_default());
        self.push(Entry { definition: Some(sql), owner, dependencies, ..entry })
    }

    /// In a binary upgrade, appends the command that puts the node back into its extension.
    pub(crate) fn extension_member(&self, subject: &Subject<'_>, sql: &mut Sql) {
        if let (Some(extension), true) = (self.node.extension, self.db.options.binary_upgrade) {
            sql.raw("\n-- For binary upgrade, handle extension membership the hard way\n");
            sql.raw("ALTER EXTENSION ").ident(&self.db[extension].name).raw(" ADD ");
            subject.write(sql).raw(";\n");
        }
    }

    /// Appends `ALTER ... DEPENDS ON EXTENSION` for each extension that `node` was tied to.
    pub(crate) fn extension_dependencies(&self, node: Id, subject: &Subject<'_>, sql: &mut Sql) {
        for &extension in self.db.needed_extensions.get(&node).into_iter().flatten() {
            subject.write(sql.raw("\nALTER "));
            sql.raw(" DEPENDS ON EXTENSION ").ident(&self.db[extension].name).raw(";");
        }
    }
}
