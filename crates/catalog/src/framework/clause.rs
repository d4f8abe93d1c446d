//! Appends the optional clauses that most of a `CREATE` command consists of.

use toc::Sql;

use super::{Qualified, Text};

/// Each method appends nothing if its clause does not apply.
pub(crate) trait Clauses {
    /// Appends `text` if `condition` holds.
    fn raw_if(&mut self, condition: bool, text: &'static str) -> &mut Sql;

    /// Appends `prefix` and `value`, which is already SQL.
    fn clause(&mut self, prefix: &'static str, value: &Option<Text>) -> &mut Sql;

    /// Appends `prefix` and `value` as a string.
    fn literal_clause(&mut self, prefix: &'static str, value: &Option<Text>) -> &mut Sql;

    /// Appends `prefix` and `name`.
    fn name_clause(&mut self, prefix: &'static str, name: &Option<Qualified>) -> &mut Sql;
}

impl Clauses for Sql {
    fn raw_if(&mut self, condition: bool, text: &'static str) -> &mut Sql {
        if condition { self.raw(text) } else { self }
    }

    fn clause(&mut self, prefix: &'static str, value: &Option<Text>) -> &mut Sql {
        match value {
            Some(value) => self.raw(prefix).text(value),
            None => self,
        }
    }

    fn literal_clause(&mut self, prefix: &'static str, value: &Option<Text>) -> &mut Sql {
        match value {
            Some(value) => self.raw(prefix).literal(value),
            None => self,
        }
    }

    fn name_clause(&mut self, prefix: &'static str, name: &Option<Qualified>) -> &mut Sql {
        match name {
            Some(name) => name.write(self.raw(prefix)),
            None => self,
        }
    }
}
