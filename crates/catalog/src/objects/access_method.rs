//! Access methods for indexes and tables.

use crate::framework::prelude::*;

letters! {
    enum Purpose {
        Index = "i",
        Table = "t",
    }
}

row! {
    struct AccessMethod from "pg_am WHERE oid >= 16384" {
        oid: Oid = "oid",
        name: Name = "amname",
        purpose: Purpose = "amtype",
        handler: Text = "amhandler",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows::<AccessMethod>()? {
        reader.add(Node::new(Rank::AccessMethod, catalogs::PG_AM, row.oid, row.name.clone()), row);
    }
    Ok(())
}

impl Object for AccessMethod {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("ACCESS METHOD");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(match self.purpose {
            Purpose::Index => " TYPE INDEX",
            Purpose::Table => " TYPE TABLE",
        });
        sql.raw(" HANDLER ").text(&self.handler).raw(";\n");
        out.object(Kind::AccessMethod, &subject, sql)
    }
}
