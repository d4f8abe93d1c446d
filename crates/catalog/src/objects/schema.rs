//! Schemas, whose selection decides that of the objects in them.

use crate::acl::Acl;
use crate::framework::prelude::*;

row! {
    struct SchemaRow from "pg_namespace" {
        oid: Oid = "oid",
        name: Name = "nspname",
        owner: Oid = "nspowner",
        acl: Option<Text> = "nspacl",
        public_acl: Option<Text> = "CASE nspname WHEN 'public' THEN \
            acldefault('n', nspowner) || makeaclitem(0, nspowner, 'USAGE', false) END",
    }
}

/// The role `pg_database_owner`, which initdb gives `public` to.
const DATABASE_OWNER: Oid = Oid(6171);
const PUBLIC_COMMENT: &[u8] = b"standard public schema";

struct Schema {
    /// Whether it is taken to be there already, as `public` is unless a pattern asks for it.
    from_initdb: bool,
    /// For `public`, what today's initdb grants. A restore finds that, whatever the source had.
    public_acl: Option<Text>,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for SchemaRow { oid, name, owner, acl, public_acl } in reader.rows()? {
        let selection = &reader.selection;
        let contents = match selection.tables.included.is_empty() {
            true => selection.schemas.parts(oid, usual_contents(&name)),
            false => Parts::empty(),
        };
        let from_initdb = public_acl.is_some() && selection.schemas.included.is_empty();
        let mut parts = contents;
        if from_initdb && owner == DATABASE_OWNER {
            parts.remove(Parts::DEFINITION);
        }
        let node = Node::new(Rank::Schema, catalogs::PG_NAMESPACE, oid, name);
        let node = Node { parts, contents, ..node.owned_by(owner).with_acl(acl) };
        reader.add_selected(node, Schema { from_initdb, public_acl });
    }
    Ok(())
}

fn usual_contents(schema: &[u8]) -> Parts {
    match schema {
        b"pg_catalog" => Parts::PRIVILEGES,
        _ => Parts::all_if(!schema.starts_with(b"pg_") && schema != b"information_schema"),
    }
}

impl Object for Schema {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("SCHEMA");
        if self.from_initdb {
            write_changes_to_public(out, &subject)?;
        } else {
            let mut create = out.sql();
            subject.write(create.raw("CREATE ")).raw(";\n");
            out.object(Kind::Schema, &subject, create)?;
        }
        let mut acl = out.acl(ObjectType::Schema);
        if let Some(initial) = &self.public_acl {
            acl = Acl { initial, initial_from_extension: false, ..acl };
        }
        out.grant(&subject, ObjectType::Schema, None, acl, &[subject.after])?;
        Ok(())
    }
}

/// The entry creates nothing: it is there to give the schema its owner.
fn write_changes_to_public(out: &mut Output<'_>, subject: &Subject<'_>) -> Result<()> {
    let mut create = out.sql();
    out.extension_member(
        subject,
        create.raw("-- *not* creating schema, since initdb creates it\n"),
    );
    out.define(Entry {
        definition: Some(&create),
        drop: Some(b"-- *not* dropping schema, since initdb creates it\n"),
        ..out.entry(Kind::Schema)
    })?;
    match out.db.notes.comment(subject.object) {
        // pg_dump knows the schema by its quoted name, and so not when all names are quoted.
        _ if out.db.options.quote_all_identifiers => out.comment(subject)?,
        Some(PUBLIC_COMMENT) => {}
        comment => out.comment_text(subject, comment.unwrap_or_default())?,
    }
    out.labels(subject)
}
