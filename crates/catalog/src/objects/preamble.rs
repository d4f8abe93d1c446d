//! The three entries that every dump starts with, which say how the rest is to be read.

use crate::framework::prelude::*;

struct Setting(Kind, Sql);

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    let db = &mut reader.db;
    let [mut encoding, mut strings, mut path] = [db.sql(), db.sql(), db.sql()];
    encoding.raw("SET client_encoding = ").literal(&db.session.client_encoding).raw(";\n");
    let standard = if db.session.dialect.standard_strings { "on" } else { "off" };
    strings.raw("SET standard_conforming_strings = '").raw(standard).raw("';\n");
    path.raw("SELECT pg_catalog.set_config('search_path', '', false);\n");
    for (kind, sql) in
        [(Kind::Encoding, encoding), (Kind::StdStrings, strings), (Kind::SearchPath, path)]
    {
        let node = Node::synthetic(Rank::Preamble, Name::default()).with_parts(Parts::DEFINITION);
        db.insert(node, Setting(kind, sql));
    }
    Ok(())
}

impl Object for Setting {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let Setting(kind, sql) = self;
        out.define(Entry { tag: kind.name().as_bytes(), definition: Some(sql), ..out.entry(*kind) })
    }
}
