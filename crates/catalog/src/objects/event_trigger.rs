//! Event triggers.

use super::trigger::Firing;
use crate::framework::prelude::*;

row! {
    struct EventTrigger from "pg_event_trigger" {
        oid: Oid = "oid",
        name: Name = "evtname",
        owner: Oid = "evtowner",
        event: Name = "evtevent",
        tags: Vec<Text> = "evttags",
        function: Text = "evtfoid::regproc",
        firing: Firing = "evtenabled",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows::<EventTrigger>()? {
        let name = row.name.clone();
        let node = Node::new(Rank::EventTrigger, catalogs::PG_EVENT_TRIGGER, row.oid, name);
        reader.add(node.owned_by(row.owner), row);
    }
    Ok(())
}

impl Object for EventTrigger {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("EVENT TRIGGER");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(" ON ").ident(&self.event);
        if !self.tags.is_empty() {
            sql.raw("\n         WHEN TAG IN (");
            sql.list(", ", &self.tags, |sql, tag| sql.literal(tag)).raw(")");
        }
        sql.raw("\n   EXECUTE FUNCTION ").text(&self.function).raw("();\n");
        if self.firing != Firing::OnOrigin {
            subject.write(sql.raw("\nALTER ")).raw(self.firing.keywords()).raw(";\n");
        }
        out.object(Kind::EventTrigger, &subject, sql)
    }
}
