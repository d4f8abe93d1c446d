//! The definition of a view.
//!
//! A view that is in a dependency loop is created as a stand-in with the right columns, and its
//! rule's entry later replaces that with the real query.

use super::Relation;
use crate::array;
use crate::framework::prelude::*;

pub(super) fn write_create(out: &Output<'_>, view: &Relation, sql: &mut Sql) {
    sql.raw("CREATE VIEW ").text(&out.qualified());
    match view.view_rule.is_none_or(|rule| out.db[rule].inline) {
        true => write_body(view, sql),
        false => write_stand_in(view, sql),
    }
}

/// Appends what follows a view's name.
pub(in crate::objects) fn write_body(view: &Relation, sql: &mut Sql) {
    if let Some(options) = &view.details.options {
        array::reloptions(sql.raw(" WITH ("), options, "").raw(")");
    }
    sql.raw(" AS\n").text(query(view));
    if let Some(level) = &view.details.check_option {
        sql.raw("\n  WITH ").text(level).raw(" CHECK OPTION");
    }
    sql.raw(";\n");
}

/// As [`write_body`], for a view that has the same columns and depends only on their types.
pub(in crate::objects) fn write_stand_in(view: &Relation, sql: &mut Sql) {
    sql.raw(" AS\nSELECT").list(",", &view.columns, |sql, column| {
        column.write_collation(sql.raw("\n    NULL::").text(&column.attribute.type_name));
        sql.raw(" AS ").ident(column.name())
    });
    sql.raw(";\n");
}

/// The query of a view or materialized view, without its semicolon.
pub(super) fn query(view: &Relation) -> &[u8] {
    view.details.body.strip_suffix(b";").unwrap_or(&view.details.body)
}
