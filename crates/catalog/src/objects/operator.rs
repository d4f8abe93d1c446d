//! Operators.

use toc::Major;

use super::types::TypeOrder;
use crate::framework::prelude::*;

letters! {
    /// In the order that operators of one name are dumped in.
    enum Position {
        Postfix = "r",
        Prefix = "l",
        Infix = "b",
    }
}

row! {
    struct OperatorRow from "pg_operator o WHERE oid >= 16384 OR oprnamespace = ANY ($oids)" {
        oid: Oid = "oid",
        name: Name = "oprname",
        schema: Oid = "oprnamespace",
        owner: Oid = "oprowner",
        position: Position = "oprkind",
        types: Vec<Oid> = "ARRAY[oprleft, oprright]",
        left: Option<Text> = "nullif(oprleft, 0)::regtype",
        right: Option<Text> = "nullif(oprright, 0)::regtype",
        /// A shell, which another operator made by naming it, has none.
        function: Option<Text> = "nullif(oprcode::oid, 0)::regprocedure",
        commutator: Option<Qualified> = (name_of!("pg_operator", "opr", "o.oprcom")),
        negator: Option<Qualified> = (name_of!("pg_operator", "opr", "o.oprnegate")),
        merges: bool = "oprcanmerge",
        hashes: bool = "oprcanhash",
        restrict: Option<Text> = "nullif(oprrest::oid, 0)::regprocedure",
        join: Option<Text> = "nullif(oprjoin::oid, 0)::regprocedure",
    }
}

struct Operator {
    row: OperatorRow,
    order: Text,
}

pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    let rows = reader.rows_with_built_ins::<OperatorRow>()?;
    let types = TypeOrder::read(reader, rows.iter().flat_map(|row| &row.types).copied())?;
    for row in rows {
        let node = Node::new(Rank::Operator, catalogs::PG_OPERATOR, row.oid, row.name.clone());
        let node = node.in_schema(reader.db.schema(row.schema)?).owned_by(row.owner);
        let order = types.key(row.position as u16, &row.types);
        reader.add(node, Operator { row, order });
    }
    Ok(())
}

impl Object for Operator {
    fn write(&self, out: &mut Output<'_>) -> Result<()> {
        let row = &self.row;
        let Some(function) = &row.function else { return Ok(()) };
        let is_refused = row.position == Position::Postfix && out.db.session.target >= Major(14);
        if is_refused && out.node.is_defined() && out.db.options.content.schema {
            let name = shown(function);
            out.warn(format!("postfix operators are not supported anymore (operator \"{name}\")"));
        }

        // An operator's name is never quoted.
        let mut subject = Subject { name: out.sql(), ..out.subject("OPERATOR") };
        subject.name.text(&row.name).raw(" (");
        let mut sql = out.sql();
        subject.write(sql.raw("CREATE ")).raw("\n    FUNCTION = ").text(function_name(function));
        row.write_attributes(&mut sql).raw("\n);\n");

        let types = [&row.left, &row.right].map(|name| name.as_deref().unwrap_or(b"NONE"));
        subject.name.list(", ", types, Sql::text).raw(")");
        out.object(Kind::Operator, &subject, sql)
    }

    fn tiebreak(&self, _database: &Database) -> Vec<u8> {
        self.order.to_vec()
    }
}

impl OperatorRow {
    fn write_attributes<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        sql.clause(",\n    LEFTARG = ", &self.left).clause(",\n    RIGHTARG = ", &self.right);
        if let Some(operator) = &self.commutator {
            operator.write_operator(sql.raw(",\n    COMMUTATOR = "));
        }
        if let Some(operator) = &self.negator {
            operator.write_operator(sql.raw(",\n    NEGATOR = "));
        }
        sql.raw_if(self.merges, ",\n    MERGES").raw_if(self.hashes, ",\n    HASHES");
        if let Some(function) = &self.restrict {
            sql.raw(",\n    RESTRICT = ").text(function_name(function));
        }
        if let Some(function) = &self.join {
            sql.raw(",\n    JOIN = ").text(function_name(function));
        }
        sql
    }
}

/// A `regprocedure` without its arguments.
fn function_name(signature: &[u8]) -> &[u8] {
    let mut quoted = false;
    let end = signature.iter().position(|&byte| {
        quoted ^= byte == b'"';
        byte == b'(' && !quoted
    });
    &signature[..end.unwrap_or(signature.len())]
}
