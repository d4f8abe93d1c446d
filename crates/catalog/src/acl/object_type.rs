//! The kinds of object that have privileges, and which each has.

/// What follows `ON` in a `GRANT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectType {
    /// Views and foreign tables too.
    Table,
    Sequence,
    /// Aggregates too.
    Function,
    Procedure,
    Language,
    Schema,
    Database,
    Tablespace,
    /// Domains too.
    Type,
    ForeignDataWrapper,
    ForeignServer,
    Parameter,
    LargeObject,
}

/// A privilege's letter in an ACL, and its keyword.
pub(super) type Privilege = (u8, &'static str);

const SELECT: Privilege = (b'r', "SELECT");
const INSERT: Privilege = (b'a', "INSERT");
const UPDATE: Privilege = (b'w', "UPDATE");
const REFERENCES: Privilege = (b'x', "REFERENCES");
const USAGE: Privilege = (b'U', "USAGE");
const CREATE: Privilege = (b'C', "CREATE");

/// Those of a table's privileges that can be granted on one column.
pub(super) const COLUMN_PRIVILEGES: &[Privilege] = &[SELECT, INSERT, REFERENCES, UPDATE];

impl ObjectType {
    /// The words in a `GRANT`, and at the start of an ACL entry's tag.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            ObjectType::Table => "TABLE",
            ObjectType::Sequence => "SEQUENCE",
            ObjectType::Function => "FUNCTION",
            ObjectType::Procedure => "PROCEDURE",
            ObjectType::Language => "LANGUAGE",
            ObjectType::Schema => "SCHEMA",
            ObjectType::Database => "DATABASE",
            ObjectType::Tablespace => "TABLESPACE",
            ObjectType::Type => "TYPE",
            ObjectType::ForeignDataWrapper => "FOREIGN DATA WRAPPER",
            ObjectType::ForeignServer => "FOREIGN SERVER",
            ObjectType::Parameter => "PARAMETER",
            ObjectType::LargeObject => "LARGE OBJECT",
        }
    }

    /// Everything that `ALL` stands for, in the order that pg_dump lists it.
    pub(super) fn privileges(self) -> &'static [Privilege] {
        match self {
            ObjectType::Table => &[
                SELECT,
                INSERT,
                REFERENCES,
                (b'd', "DELETE"),
                (b't', "TRIGGER"),
                (b'D', "TRUNCATE"),
                (b'm', "MAINTAIN"),
                UPDATE,
            ],
            ObjectType::Sequence => &[SELECT, USAGE, UPDATE],
            ObjectType::Function | ObjectType::Procedure => &[(b'X', "EXECUTE")],
            ObjectType::Schema => &[CREATE, USAGE],
            ObjectType::Database => &[CREATE, (b'c', "CONNECT"), (b'T', "TEMPORARY")],
            ObjectType::Tablespace => &[CREATE],
            ObjectType::Language
            | ObjectType::Type
            | ObjectType::ForeignDataWrapper
            | ObjectType::ForeignServer => &[USAGE],
            ObjectType::Parameter => &[(b's', "SET"), (b'A', "ALTER SYSTEM")],
            ObjectType::LargeObject => &[SELECT, UPDATE],
        }
    }
}
