//! Operator classes and families, which have members of the same two sorts.

use crate::framework::prelude::*;

row! {
    struct ClassRow from "pg_opclass c JOIN pg_am a ON a.oid = opcmethod \
                          WHERE c.oid >= 16384 OR opcnamespace = ANY ($oids)" {
        oid: Oid = "c.oid",
        name: Name = "opcname",
        schema: Oid = "opcnamespace",
        owner: Oid = "opcowner",
        method: Name = "amname",
        is_default: bool = "opcdefault",
        indexed_type: Text = "opcintype::regtype",
        stored_type: Option<Text> = "nullif(opckeytype, 0)::regtype",
        family: Qualified = (name_of!("pg_opfamily", "opf", "opcfamily")),
    }
}

row! {
    struct FamilyRow from "pg_opfamily f JOIN pg_am a ON a.oid = opfmethod \
                           WHERE f.oid >= 16384 OR opfnamespace = ANY ($oids)" {
        oid: Oid = "f.oid",
        name: Name = "opfname",
        schema: Oid = "opfnamespace",
        owner: Oid = "opfowner",
        method: Name = "amname",
    }
}

/// Every class and family, with the family that holds its members.
macro_rules! holders {
    () => {
        "(SELECT tableoid, oid, opcfamily FROM pg_opclass \
          UNION ALL SELECT tableoid, oid, oid FROM pg_opfamily) h (catalog, oid, family)"
    };
}

row! {
    /// A member belongs to the class or family that it depends on. Each one's are sorted by
    /// themselves, so that those of one number come out as they do in `pg_dump`.
    struct OperatorMember from (concat!(holders!(), ", LATERAL ( \
            SELECT amopstrategy, amopopr, amopsortfamily FROM pg_amop o JOIN pg_depend \
            ON classid = 'pg_amop'::regclass AND objid = o.oid \
            WHERE refclassid = h.catalog AND refobjid = h.oid AND amopfamily = h.family \
            ORDER BY amopstrategy) m WHERE h.oid = ANY ($oids)")) {
        holder: Oid = "h.oid",
        strategy: i16 = "amopstrategy",
        catalog: Oid = "h.catalog",
        operator: Text = "amopopr::regoperator",
        sort_family: Option<Qualified> = (name_of!("pg_opfamily", "opf", "amopsortfamily")),
    }
}

row! {
    struct FunctionMember from (concat!(holders!(), ", LATERAL ( \
            SELECT amprocnum, amproc, amproclefttype, amprocrighttype FROM pg_amproc p \
            JOIN pg_depend ON classid = 'pg_amproc'::regclass AND objid = p.oid \
            WHERE refclassid = h.catalog AND refobjid = h.oid \
            ORDER BY amprocnum) m WHERE h.oid = ANY ($oids)")) {
        holder: Oid = "h.oid",
        number: i16 = "amprocnum",
        catalog: Oid = "h.catalog",
        left: Text = "amproclefttype::regtype",
        right: Text = "amprocrighttype::regtype",
        function: Text = "amproc::regprocedure",
    }
}

struct Member {
    holder: Oid,
    sql: Sql,
}

/// A class or a family.
struct Holder<R> {
    row: R,
    members: Vec<Member>,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    let classes = reader.rows_with_built_ins::<ClassRow>()?;
    let mut members = read_members(reader, catalogs::PG_OPCLASS, classes.iter().map(|c| c.oid))?;
    for row in classes {
        let node = Node::new(Rank::OperatorClass, catalogs::PG_OPCLASS, row.oid, row.name.clone());
        let node = node.in_schema(reader.db.schema(row.schema)?).owned_by(row.owner);
        reader.add(node, Holder { members: members.take(row.oid), row });
    }
    let families = reader.rows_with_built_ins::<FamilyRow>()?;
    let mut members = read_members(reader, catalogs::PG_OPFAMILY, families.iter().map(|f| f.oid))?;
    for row in families {
        let node = Node::new(Rank::OperatorFamily, catalogs::PG_OPFAMILY, row.oid, row.name.clone());
        let node = node.in_schema(reader.db.schema(row.schema)?).owned_by(row.owner);
        reader.add(node, Holder { members: members.take(row.oid), row });
    }
    Ok(())
}

/// Reads the members of rows of `catalog`.
fn read_members(
    reader: &mut Reader<'_>,
    catalog: Oid,
    holders: impl Iterator<Item = Oid>,
) -> Result<Grouped<Member>> {
    let holders = Vec::from_iter(holders);
    let mut members = Vec::new();
    for member in reader.rows_of::<OperatorMember>(&holders)? {
        let mut sql = reader.db.sql();
        sql.raw("OPERATOR ").number(member.strategy).raw(" ").text(&member.operator);
        sql.name_clause(" FOR ORDER BY ", &member.sort_family);
        members.extend((member.catalog == catalog).then_some(Member { holder: member.holder, sql }));
    }
    for member in reader.rows_of::<FunctionMember>(&holders)? {
        let mut sql = reader.db.sql();
        sql.raw("FUNCTION ").number(member.number).raw(" (").text(&member.left).raw(", ");
        sql.text(&member.right).raw(") ").text(&member.function);
        members.extend((member.catalog == catalog).then_some(Member { holder: member.holder, sql }));
    }
    Ok(Grouped::new(members, |member| member.holder))
}

const BETWEEN_MEMBERS: &str = " ,\n    ";

impl Object for Holder<ClassRow> {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let (row, members) = (&self.row, &self.members);
        let mut sql = out.sql();
        sql.raw("CREATE OPERATOR CLASS ").text(&out.qualified()).raw("\n    ");
        sql.raw_if(row.is_default, "DEFAULT ").raw("FOR TYPE ").text(&row.indexed_type);
        row.family.write(sql.raw(" USING ").ident(&row.method).raw(" FAMILY ")).raw(" AS\n    ");
        // The list may not be empty, and storing the indexed type is what a class does anyway.
        let filler = members.is_empty().then_some(&row.indexed_type);
        if let Some(stored) = row.stored_type.as_ref().or(filler) {
            sql.raw("STORAGE ").text(stored).raw_if(!members.is_empty(), BETWEEN_MEMBERS);
        }
        sql.list(BETWEEN_MEMBERS, members, |sql, member| sql.text(&member.sql)).raw(";\n");
        out.object(Kind::OperatorClass, &subject(out, "OPERATOR CLASS", &row.method), sql)
    }

    fn tiebreak(&self, _database: &Database) -> Vec<u8> {
        self.row.method.to_vec()
    }
}

impl Object for Holder<FamilyRow> {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let subject = subject(out, "OPERATOR FAMILY", &self.row.method);
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw(";\n");
        if !self.members.is_empty() {
            subject.write(sql.raw("ALTER ")).raw(" ADD\n    ");
            sql.list(BETWEEN_MEMBERS, &self.members, |sql, member| sql.text(&member.sql)).raw(";\n");
        }
        out.object(Kind::OperatorFamily, &subject, sql)
    }

    fn tiebreak(&self, _database: &Database) -> Vec<u8> {
        self.row.method.to_vec()
    }
}

fn subject<'a>(out: &Output<'a>, keyword: &'static str, method: &[u8]) -> Subject<'a> {
    let mut subject = out.subject(keyword);
    subject.name.raw(" USING ").ident(method);
    subject
}
