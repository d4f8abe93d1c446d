//! Transforms, which pass values of a type to and from a language.

use crate::framework::prelude::*;

row! {
    struct Transform from "pg_transform t JOIN pg_language l ON l.oid = trflang" {
        oid: Oid = "t.oid",
        type_name: Name = "(SELECT typname FROM pg_type WHERE oid = trftype)",
        transformed: Text = "format_type(trftype, NULL)",
        language: Name = "lanname",
        from_sql: Option<Qualified> = (name_of!("pg_proc", "pro", "trffromsql")),
        to_sql: Option<Qualified> = (name_of!("pg_proc", "pro", "trftosql")),
        /// The one argument that either function must take, as the server writes it.
        argument: Text = "format_type('internal'::regtype, NULL)",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows::<Transform>()? {
        // It has no name, and is sorted by this instead.
        let name =
            Name::from(&**reader.db.sql().text(&row.type_name).raw(" ").ident(&row.language));
        reader.add(Node::new(Rank::Transform, catalogs::PG_TRANSFORM, row.oid, name), row);
    }
    Ok(())
}

impl Object for Transform {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let mut subject = Subject { name: out.sql(), ..out.subject("TRANSFORM") };
        subject.name.raw("FOR ").text(&self.transformed).raw(" LANGUAGE ").ident(&self.language);
        let functions = [("FROM", &self.from_sql), ("TO", &self.to_sql)];
        let functions = functions.into_iter().filter_map(|(way, name)| Some((way, name.as_ref()?)));
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(" (");
        sql.list(", ", functions, |sql, (way, function)| {
            function.write(sql.raw(way).raw(" SQL WITH FUNCTION "));
            sql.raw("(").text(&self.argument).raw(")")
        });
        sql.raw(");\n");
        out.object_from(Entry { tag: &subject.tag(), ..out.entry(Kind::Transform) }, &subject, sql)
    }
}
