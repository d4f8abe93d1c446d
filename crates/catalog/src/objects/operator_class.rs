//! Operator classes and families, which have members of the same two sorts.

use foldhash::HashMap;
use toc::CatalogId;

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
        family_oid: Oid = "opcfamily",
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

row! {
    /// `$oids` are the catalog and OID of the class or family that holds it, and its family.
    ///
    /// Members of one number have no order of their own. To list them as `pg_dump` does, the
    /// server has to be given the same join for each holder.
    struct OperatorMember from "pg_amop o \
        JOIN pg_depend ON classid = 'pg_amop'::regclass AND objid = o.oid \
        LEFT JOIN pg_opfamily f ON f.oid = amopsortfamily \
        LEFT JOIN pg_namespace n ON n.oid = opfnamespace \
        WHERE refclassid = ($oids)[1] AND refobjid = ($oids)[2] AND amopfamily = ($oids)[3] \
        ORDER BY amopstrategy" {
        holder: Oid = "refobjid",
        strategy: i16 = "amopstrategy",
        operator: Text = "amopopr::regoperator",
        sort_family: Option<Qualified> = "CASE WHEN f.oid <> 0 THEN ARRAY[nspname, opfname] END",
    }
}

row! {
    /// As [`OperatorMember`].
    struct FunctionMember from "pg_amproc p, pg_depend \
        WHERE refclassid = ($oids)[1] AND refobjid = ($oids)[2] \
        AND classid = 'pg_amproc'::regclass AND objid = p.oid ORDER BY amprocnum" {
        holder: Oid = "refobjid",
        number: i16 = "amprocnum",
        left: Text = "amproclefttype::regtype",
        right: Text = "amprocrighttype::regtype",
        function: Text = "amproc::regprocedure",
    }
}

/// A class or a family, with each of its members as SQL.
struct Holder<R> {
    row: R,
    members: Vec<Sql>,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    let classes = reader.rows_with_built_ins::<ClassRow>()?.into_iter().map(|row| {
        let node = Node::new(Rank::OperatorClass, catalogs::PG_OPCLASS, row.oid, row.name.clone());
        (node.owned_by(row.owner), row.schema, row.family_oid, row)
    });
    add_holders(reader, classes)?;
    let families = reader.rows_with_built_ins::<FamilyRow>()?.into_iter().map(|row| {
        let name = row.name.clone();
        let node = Node::new(Rank::OperatorFamily, catalogs::PG_OPFAMILY, row.oid, name);
        (node.owned_by(row.owner), row.schema, row.oid, row)
    });
    add_holders(reader, families)
}

/// Adds each node, given with its schema, family and row. Members are read for those dumped.
fn add_holders<R: 'static>(
    reader: &mut Reader<'_>,
    holders: impl Iterator<Item = (Node, Oid, Oid, R)>,
) -> Result<()>
where
    Holder<R>: Object,
{
    let (mut ids, mut keys) = (HashMap::default(), Vec::new());
    for (node, schema, family, row) in holders {
        let CatalogId { catalog, oid } = node.object;
        let node = node.in_schema(reader.db.schema(schema)?);
        let id = reader.add(node, Holder { row, members: Vec::new() });
        if reader.db[id].is_defined() {
            ids.insert(oid, id);
            keys.push([catalog, oid, family]);
        }
    }
    for (holder, member) in read_members(reader, &keys)? {
        if let Some(holder) = ids.get(&holder).and_then(|&id| reader.db.get_mut::<Holder<R>>(id)) {
            holder.members.push(member);
        }
    }
    Ok(())
}

fn read_members(reader: &mut Reader<'_>, keys: &[[Oid; 3]]) -> Result<Vec<(Oid, Sql)>> {
    let mut members = Vec::new();
    for member in reader.rows_in_union::<OperatorMember>(keys)? {
        let mut sql = reader.db.sql();
        sql.raw("OPERATOR ").number(member.strategy).raw(" ").text(&member.operator);
        sql.name_clause(" FOR ORDER BY ", &member.sort_family);
        members.push((member.holder, sql));
    }
    for member in reader.rows_in_union::<FunctionMember>(keys)? {
        let mut sql = reader.db.sql();
        sql.raw("FUNCTION ").number(member.number).raw(" (").text(&member.left).raw(", ");
        sql.text(&member.right).raw(") ").text(&member.function);
        members.push((member.holder, sql));
    }
    Ok(members)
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
        sql.list(BETWEEN_MEMBERS, members, |sql, member| sql.text(member)).raw(";\n");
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
            sql.list(BETWEEN_MEMBERS, &self.members, |sql, member| sql.text(member)).raw(";\n");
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
