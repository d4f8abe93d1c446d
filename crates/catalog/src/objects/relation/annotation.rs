//! The comments, security labels and privileges of a relation and of its columns.

use toc::CatalogId;

use super::Relation;
use crate::framework::prelude::*;
use crate::objects::check::Check;

row! {
    /// Read apart from the columns, since a system table's are dumped without its definition.
    pub(super) struct ColumnPrivileges from "\
        pg_attribute a WHERE a.attrelid = ANY ($oids) AND NOT a.attisdropped \
        AND (a.attacl IS NOT NULL OR (a.attrelid, a.attnum::int) IN (\
            SELECT objoid, objsubid FROM pg_init_privs WHERE classoid = 'pg_class'::regclass)) \
        ORDER BY a.attrelid, a.attnum" {
        relation: Oid = "a.attrelid",
        name: Name = "a.attname",
        number: i32 = "a.attnum",
        acl: Option<Text> = "a.attacl",
    }
}

pub(super) fn read_column_privileges(reader: &mut Reader<'_>) -> Result<()> {
    if reader.db.options.omit.privileges {
        return Ok(());
    }
    let relations = super::oids(&reader.db, |node, _| node.parts.contains(Parts::PRIVILEGES));
    for column in reader.rows_of::<ColumnPrivileges>(&relations)? {
        let id = reader.db.find_relation(column.relation)?;
        reader.db.relation_mut(id)?.column_privileges.push(column);
    }
    Ok(())
}

pub(super) fn write_comments_and_labels(
    out: &mut Output<'_>,
    relation: &Relation,
    subject: &Subject<'_>,
) -> Result<()> {
    let db = out.db;
    let part = |number| match number {
        0 => Ok(subject.clone()),
        _ => relation.column(number).map(|column| subject.column(column.name())),
    };
    for comment in db.notes.comments(subject.object) {
        out.comment_text(&part(comment.column)?, &comment.text)?;
    }
    let mut labels = out.sql();
    for label in db.notes.labels(subject.object) {
        part(label.column)?.write_label(&mut labels, &label.provider, &label.text);
    }
    out.annotate(Kind::SecurityLabel, &subject.tag(), &labels, &[subject.after])?;

    let not_nulls = relation.columns.iter().filter_map(|column| {
        let not_null = column.not_null.as_ref()?;
        Some((not_null.oid, not_null.name.as_ref()?))
    });
    let checks = Check::inline_ones(db, relation).filter(|(_, check)| check.is_local);
    for (oid, name) in not_nulls.chain(checks.map(|(id, _)| (db[id].object.oid, &db[id].name))) {
        let object = CatalogId { catalog: catalogs::PG_CONSTRAINT, oid };
        if let Some(text) = db.notes.comment(object) {
            let mut constraint = subject.clone();
            constraint.keyword.clear();
            constraint.keyword.raw("CONSTRAINT ").ident(name).raw(" ON");
            out.comment_text(&constraint, text)?;
        }
    }
    Ok(())
}

pub(super) fn write_privileges(
    out: &mut Output<'_>,
    relation: &Relation,
    subject: &Subject<'_>,
) -> Result<()> {
    let object_type = if relation.is_sequence() { ObjectType::Sequence } else { ObjectType::Table };
    let mut dependencies = vec![subject.after];
    // Revoking from the table revokes from its columns too, so theirs must come after.
    let table_entry = out.grant(subject, object_type, None, out.acl(object_type), &dependencies)?;
    dependencies.extend(table_entry);
    for ColumnPrivileges { name, number, acl, .. } in &relation.column_privileges {
        let acl = out.db.notes.acl(subject.object, *number, acl.as_deref().unwrap_or_default());
        out.grant(subject, ObjectType::Table, Some(name), acl, &dependencies)?;
    }
    Ok(())
}
