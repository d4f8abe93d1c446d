//! Rewrite rules, among them the one that is a view's query.

use super::relation::view;
use super::trigger::Firing;
use crate::framework::prelude::*;

row! {
    /// Views that are not dumped have their rules read too, since dependencies pass through them.
    struct RuleRow from "pg_rewrite r WHERE r.oid >= 16384 OR r.ev_class IN \
        (SELECT oid FROM pg_class WHERE oid < 16384 AND relnamespace = ANY ($oids)) ORDER BY r.oid" {
        oid: Oid = "r.oid",
        name: Name = "r.rulename",
        relation: Oid = "r.ev_class",
        is_view: bool = "r.ev_type = '1' AND r.is_instead",
        firing: Firing = "r.ev_enabled",
    }
}

row! {
    struct Definition from "pg_rewrite r WHERE r.oid = ANY ($oids)" {
        oid: Oid = "r.oid",
        text: Text = "pg_get_ruledef(r.oid)",
    }
}

struct Rule {
    relation: Id,
    firing: Firing,
    /// Missing for a view's query, which the view has.
    definition: Option<Text>,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    let mut to_define = Vec::new();
    for RuleRow { oid, name, relation, is_view, firing } in reader.rows_with_built_ins()? {
        let db = &mut reader.db;
        let relation = db.find_relation(relation)?;
        let node = db.piece_of(relation, Node::new(Rank::Rule, catalogs::PG_REWRITE, oid, name));
        let rule = Rule { relation, firing, definition: None };
        if is_view {
            let id = db.insert_inline(node, rule);
            db.relation_mut(relation)?.view_rule = Some(id);
        } else {
            to_define.extend((node.is_defined() && db.options.content.schema).then_some(oid));
            db.insert(node, rule);
        }
    }
    for Definition { oid, text } in reader.rows_of(&to_define)? {
        let id = reader.db.find(catalogs::PG_REWRITE, oid);
        if let Some(rule) = id.and_then(|id| reader.db.get_mut::<Rule>(id)) {
            rule.definition = Some(text);
        }
    }
    Ok(())
}

impl Object for Rule {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        if out.node.inline {
            return Ok(());
        }
        let subject = out.subject_on("RULE", " ON", self.relation);
        let name = out.db.qualified(self.relation);
        let (mut create, mut drop) = (out.sql(), out.sql());
        if let Some(definition) = &self.definition {
            create.text(definition).raw("\n");
            drop = subject.drop();
        } else {
            let view = out.db.relation(self.relation)?;
            view::write_body(view, create.raw("CREATE OR REPLACE VIEW ").text(&name));
            view::write_stand_in(view, drop.raw("CREATE OR REPLACE VIEW ").text(&name));
        }
        if self.firing != Firing::OnOrigin {
            create.raw("ALTER TABLE ").text(&name).raw(self.firing.keywords());
            create.raw(" RULE ").ident(&out.node.name).raw(";\n");
        }
        let entry = Entry { definition: Some(&create), drop: Some(&drop), ..out.entry(Kind::Rule) };
        out.define_piece(self.relation, entry)?;
        out.comment(&subject)
    }
}
