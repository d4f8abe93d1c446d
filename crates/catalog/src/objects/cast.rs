//! Casts.

use crate::framework::prelude::*;

letters! {
    enum Method {
        Function = "f",
        Text = "i",
        Binary = "b",
    }
}

letters! {
    enum Context {
        Explicit = "e",
        Assignment = "a",
        Implicit = "i",
    }
}

row! {
    /// The cast from a range to its multirange comes with the range.
    struct Cast from "pg_cast c WHERE oid >= 16384 AND NOT EXISTS \
        (SELECT FROM pg_range WHERE rngtypid = castsource AND rngmultitypid = casttarget)" since 14
        else "pg_cast c WHERE oid >= 16384" {
        oid: Oid = "oid",
        /// It has no name, and is sorted by this instead.
        type_names: Name = "(SELECT typname FROM pg_type WHERE oid = castsource) || ' ' \
            || (SELECT typname FROM pg_type WHERE oid = casttarget)",
        source: Text = "format_type(castsource, NULL)",
        target: Text = "format_type(casttarget, NULL)",
        method: Method = "castmethod",
        function: Option<Qualified> = (name_of!("pg_proc", "pro", "castfunc")),
        arguments: Option<Text> =
            "(SELECT oidvectortypes(proargtypes) FROM pg_proc WHERE oid = castfunc)",
        context: Context = "castcontext",
    }
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    for row in reader.rows::<Cast>()? {
        reader.add(Node::new(Rank::Cast, catalogs::PG_CAST, row.oid, row.type_names.clone()), row);
    }
    Ok(())
}

impl Object for Cast {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let mut subject = Subject { name: out.sql(), ..out.subject("CAST") };
        subject.name.raw("(").text(&self.source).raw(" AS ").text(&self.target).raw(")");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE "));
        match self.method {
            Method::Function => sql
                .name_clause(" WITH FUNCTION ", &self.function)
                .clause("(", &self.arguments)
                .raw(")"),
            Method::Text => sql.raw(" WITH INOUT"),
            Method::Binary => sql.raw(" WITHOUT FUNCTION"),
        };
        sql.raw(match self.context {
            Context::Explicit => ";\n",
            Context::Assignment => " AS ASSIGNMENT;\n",
            Context::Implicit => " AS IMPLICIT;\n",
        });
        out.object_from(Entry { tag: &subject.tag(), ..out.entry(Kind::Cast) }, &subject, sql)
    }
}
