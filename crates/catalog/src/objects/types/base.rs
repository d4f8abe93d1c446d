//! Base types, which functions read and write.

use crate::framework::prelude::*;

letters! {
    enum Alignment {
        Char = "c",
        Short = "s",
        Int = "i",
        Double = "d",
    }
}

letters! {
    enum Storage {
        Plain = "p",
        External = "e",
        Extended = "x",
        Main = "m",
    }
}

row! {
    struct BaseType from "pg_type WHERE oid = ANY ($oids)" {
        oid: Oid = "oid",
        array: Oid = "typarray",
        length: Text = "CASE typlen WHEN -1 THEN 'variable' ELSE typlen::text END",
        input: Text = "typinput",
        output: Text = "typoutput",
        receive: Option<Text> = "nullif(typreceive::text, '-')",
        send: Option<Text> = "nullif(typsend::text, '-')",
        modifier_input: Option<Text> = "nullif(typmodin::text, '-')",
        modifier_output: Option<Text> = "nullif(typmodout::text, '-')",
        analyze: Option<Text> = "nullif(typanalyze::text, '-')",
        collatable: bool = "typcollation <> 0",
        default: Option<Text> = "typdefault",
        subscript: Option<Text> = "nullif(typsubscript::text, '-')" since 14,
        element: Option<Text> = "format_type(nullif(typelem, 0), NULL)",
        category: Option<Text> = "nullif(typcategory, 'U')",
        preferred: bool = "typispreferred",
        delimiter: Option<Text> = "nullif(typdelim, ',')",
        alignment: Alignment = "typalign",
        storage: Storage = "typstorage",
        by_value: bool = "typbyval",
    }
}

pub(super) fn read(reader: &mut Reader<'_>, oids: &[Oid]) -> Result<()> {
    for row in reader.rows_of::<BaseType>(oids)? {
        reader.db.complete(catalogs::PG_TYPE, row.oid, row);
    }
    Ok(())
}

impl Object for BaseType {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = out.subject("TYPE");
        let mut sql = super::begin(out, self.oid, self.array);
        subject.write(sql.raw("CREATE ")).raw(" (");
        self.write_attributes(&mut sql).raw("\n);\n");

        // The type and its functions depend on each other, so neither can go alone.
        let mut drop = out.sql();
        subject.write(drop.raw("DROP ")).raw(" CASCADE;\n");
        out.object_from(Entry { drop: Some(&drop), ..out.entry(Kind::Type) }, &subject, sql)?;
        out.privileges(&subject, ObjectType::Type)
    }
}

impl BaseType {
    fn write_attributes<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        sql.raw("\n    INTERNALLENGTH = ").text(&self.length);
        sql.raw(",\n    INPUT = ").text(&self.input);
        sql.raw(",\n    OUTPUT = ").text(&self.output);
        sql.clause(",\n    RECEIVE = ", &self.receive);
        sql.clause(",\n    SEND = ", &self.send);
        sql.clause(",\n    TYPMOD_IN = ", &self.modifier_input);
        sql.clause(",\n    TYPMOD_OUT = ", &self.modifier_output);
        sql.clause(",\n    ANALYZE = ", &self.analyze);
        sql.raw_if(self.collatable, ",\n    COLLATABLE = true");
        sql.literal_clause(",\n    DEFAULT = ", &self.default);
        sql.clause(",\n    SUBSCRIPT = ", &self.subscript);
        sql.clause(",\n    ELEMENT = ", &self.element);
        sql.literal_clause(",\n    CATEGORY = ", &self.category);
        sql.raw_if(self.preferred, ",\n    PREFERRED = true");
        sql.literal_clause(",\n    DELIMITER = ", &self.delimiter);
        sql.raw(",\n    ALIGNMENT = ").raw(match self.alignment {
            Alignment::Char => "char",
            Alignment::Short => "int2",
            Alignment::Int => "int4",
            Alignment::Double => "double",
        });
        sql.raw(",\n    STORAGE = ").raw(match self.storage {
            Storage::Plain => "plain",
            Storage::External => "external",
            Storage::Extended => "extended",
            Storage::Main => "main",
        });
        sql.raw_if(self.by_value, ",\n    PASSEDBYVALUE")
    }
}
