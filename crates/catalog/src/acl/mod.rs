//! The `GRANT` and `REVOKE` commands that take a new object to the privileges it has now.

mod item;
mod object_type;

use toc::Sql;

use self::item::Item;
pub(crate) use self::object_type::ObjectType;
use self::object_type::{COLUMN_PRIVILEGES, Privilege};
use crate::array;

/// An item of an access control list that is malformed, or holds an unknown privilege.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("could not parse ACL item ({0})")]
pub struct AclError(String);

/// An object's access control lists, each as the text of an `aclitem[]`. Empty text is NULL.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Acl<'a> {
    /// The catalog's column. NULL stands for `default`.
    pub(crate) current: &'a [u8],
    /// What `acldefault()` gives for this kind of object and this owner. Empty for a column.
    pub(crate) default: &'a [u8],
    /// What initdb or the object's extension left it with: `pg_init_privs.initprivs`.
    pub(crate) initial: &'a [u8],
    /// Whether `initial` is an extension's: `privtype = 'e'`.
    pub(crate) initial_from_extension: bool,
}

/// What privileges are granted on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a> {
    pub(crate) object_type: ObjectType,
    pub(crate) schema: Option<&'a [u8]>,
    /// Already SQL: the quoted name, with the arguments of a routine.
    pub(crate) name: &'a [u8],
    /// The column's own name, not quoted.
    pub(crate) column: Option<&'a [u8]>,
    pub(crate) owner: &'a [u8],
}

impl Acl<'_> {
    /// Appends the commands, of which there are none if the object has what it is created with.
    pub(crate) fn write_commands(
        &self,
        sql: &mut Sql,
        target: &Target<'_>,
        binary_upgrade: bool,
    ) -> Result<(), AclError> {
        if self.current.is_empty() && self.initial.is_empty() {
            return Ok(());
        }
        let mut on = sql.dialect().sql();
        on.raw(target.object_type.keyword()).raw(" ");
        if let Some(schema) = target.schema {
            on.ident(schema).raw(".");
        }
        on.text(target.name);
        let Target { object_type, column, owner, .. } = *target;
        let commands = Commands { prefix: b"", on: &on, object_type, column, owner };

        // An upgrade does not run the extension's script, which would have recorded these.
        if binary_upgrade && self.initial_from_extension && !self.initial.is_empty() {
            sql.raw("SELECT pg_catalog.binary_upgrade_set_record_init_privs(true);\n");
            commands.write_change(sql, self.default, self.initial)?;
            sql.raw("SELECT pg_catalog.binary_upgrade_set_record_init_privs(false);\n");
        }
        let or_default = |acl| if <[u8]>::is_empty(acl) { self.default } else { acl };
        commands.write_change(sql, or_default(self.initial), or_default(self.current))
    }

    /// Appends the `ALTER DEFAULT PRIVILEGES` commands for what `role` creates in `schema`.
    pub(crate) fn write_default_commands(
        &self,
        sql: &mut Sql,
        object_type: ObjectType,
        role: &[u8],
        schema: Option<&[u8]>,
    ) -> Result<(), AclError> {
        let mut prefix = sql.dialect().sql();
        prefix.raw("ALTER DEFAULT PRIVILEGES FOR ROLE ").ident(role).raw(" ");
        if let Some(schema) = schema {
            prefix.raw("IN SCHEMA ").ident(schema).raw(" ");
        }
        let on = [object_type.keyword().as_bytes(), b"S"].concat();
        Commands { prefix: &prefix, on: &on, object_type, column: None, owner: role }.write_change(
            sql,
            self.default,
            self.current,
        )
    }
}

/// What all the commands for one object share.
struct Commands<'a> {
    prefix: &'a [u8],
    on: &'a [u8],
    object_type: ObjectType,
    column: Option<&'a [u8]>,
    owner: &'a [u8],
}

impl Commands<'_> {
    fn write_change(&self, sql: &mut Sql, from: &[u8], to: &[u8]) -> Result<(), AclError> {
        let encoding = sql.dialect().encoding;
        let [from, to] = [from, to].map(|acl| Vec::from_iter(array::elements(acl, encoding)));
        for text in from.iter().filter(|text| !to.contains(text)) {
            let item = Item::parse(text, self.object_type)?;
            self.write_command(sql, Action::Revoke, &item);
        }
        let mut granted = (to.iter().filter(|text| !from.contains(text)))
            .map(|text| Item::parse(text, self.object_type))
            .collect::<Result<Vec<_>, _>>()?;
        // The owner's own come first. The rest keep their order, in which a grantor has been given
        // the grant option before using it.
        granted.sort_by_key(|item| {
            item.grantor != self.owner || item.grantee.as_deref() != Some(self.owner)
        });
        granted.iter().for_each(|item| self.write_grants(sql, item));
        Ok(())
    }

    fn write_grants(&self, sql: &mut Sql, item: &Item<'_>) {
        let by_another_role = item.grantor != self.owner;
        if by_another_role {
            sql.raw("SET SESSION AUTHORIZATION ").ident(&item.grantor).raw(";\n");
        }
        self.write_command(sql, Action::Grant, item);
        self.write_command(sql, Action::GrantWithOption, item);
        if by_another_role {
            sql.raw("RESET SESSION AUTHORIZATION;\n");
        }
    }

    fn write_command(&self, sql: &mut Sql, action: Action, item: &Item<'_>) {
        let all = self.column.map_or(self.object_type.privileges(), |_| COLUMN_PRIVILEGES);
        let chosen = all.iter().filter(|&&(letter, _)| action.covers(item, letter));
        let privileges: Vec<&Privilege> = match chosen.clone().count() {
            0 => return,
            count if count == all.len() => vec![&(b'*', "ALL")],
            _ => chosen.collect(),
        };
        let [verb, preposition, end] = match action {
            Action::Revoke => ["REVOKE ", " FROM ", ";\n"],
            Action::Grant => ["GRANT ", " TO ", ";\n"],
            Action::GrantWithOption => ["GRANT ", " TO ", " WITH GRANT OPTION;\n"],
        };
        sql.text(self.prefix).raw(verb).list(",", privileges, |sql, (_, keyword)| {
            match self.column {
                Some(column) => sql.raw(keyword).raw("(").ident(column).raw(")"),
                None => sql.raw(keyword),
            }
        });
        sql.raw(" ON ").text(self.on).raw(preposition);
        match &item.grantee {
            Some(role) => sql.ident(role).raw(end),
            None => sql.raw("PUBLIC").raw(end),
        };
    }
}

#[derive(Clone, Copy)]
enum Action {
    Revoke,
    Grant,
    GrantWithOption,
}

impl Action {
    fn covers(self, item: &Item<'_>, letter: u8) -> bool {
        match self {
            Action::Revoke => item.holds(letter),
            Action::Grant => item.holds(letter) && !item.may_grant(letter),
            Action::GrantWithOption => item.may_grant(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(current: &str) -> Result<String, AclError> {
        let acl = Acl { current: current.as_bytes(), default: b"{o=rwU/o}", ..Acl::default() };
        let object_type = ObjectType::Sequence;
        let target = Target { object_type, schema: None, name: b"s", column: None, owner: b"o" };
        let mut sql = Sql::default();
        acl.write_commands(&mut sql, &target, false)?;
        Ok(String::from_utf8_lossy(&sql).into_owned())
    }

    #[test]
    fn a_grant_is_made_by_its_grantor() {
        let expected = "REVOKE ALL ON SEQUENCE s FROM o;\n\
            GRANT SELECT ON SEQUENCE s TO o;\n\
            GRANT USAGE ON SEQUENCE s TO \"a=\"\"b\";\n\
            GRANT SELECT ON SEQUENCE s TO \"a=\"\"b\" WITH GRANT OPTION;\n\
            SET SESSION AUTHORIZATION \"a=\"\"b\";\n\
            GRANT SELECT ON SEQUENCE s TO PUBLIC;\n\
            RESET SESSION AUTHORIZATION;\n";
        let acl = r#"{"\"a=\"\"b\"=r*U/o","=r/\"a=\"\"b\"",o=r/o}"#;
        assert_eq!(commands(acl).as_deref(), Ok(expected));
    }

    #[test]
    fn an_unknown_privilege_is_refused() {
        assert_eq!(commands("{o=rwUQ/o}"), Err(AclError("o=rwUQ/o".into())));
    }
}
