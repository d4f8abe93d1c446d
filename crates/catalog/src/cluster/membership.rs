//! The grants of one role to another.

use foldhash::HashSet;

use super::Script;
use crate::Warning;
use crate::framework::prelude::*;

/// The role that initdb made, which may grant any role.
const BOOTSTRAP_SUPERUSER: Oid = Oid(10);

row! {
    /// A name is missing where a role was dropped at the very time that it was granted.
    struct Membership from "pg_auth_members m LEFT JOIN pg_roles r ON r.oid = m.roleid \
        LEFT JOIN pg_roles u ON u.oid = m.member LEFT JOIN pg_roles g ON g.oid = m.grantor \
        WHERE NOT (r.rolname ~ '^pg_' AND u.rolname ~ '^pg_') \
        ORDER BY r.rolname, u.rolname, g.rolname" {
        role_oid: Oid = "m.roleid",
        member_oid: Oid = "m.member",
        role: Option<Name> = "r.rolname",
        member: Option<Name> = "u.rolname",
        /// Before 16 the grantor was not checked, so naming it could make the restore fail.
        grantor_oid: Option<Oid> = "m.grantor" since 16,
        grantor: Option<Name> = "g.rolname" since 16,
        admin: bool = "m.admin_option",
        inherit: Option<bool> = "m.inherit_option" since 16,
        set: bool = "m.set_option" since 16 else "true",
    }
}

pub(super) fn write(script: &mut Script<'_>) -> Result<()> {
    let memberships = script.rows::<Membership>(&[])?;
    script.begin("Role memberships", &memberships);
    for of_one_role in memberships.chunk_by(|a, b| a.role_oid == b.role_oid) {
        write_in_order(script, of_one_role)?;
    }
    script.end();
    Ok(())
}

/// Holds each grant back until its grantor has been given the right to make it.
fn write_in_order(script: &mut Script<'_>, memberships: &[Membership]) -> Result<()> {
    let mut admins = HashSet::from_iter([BOOTSTRAP_SUPERUSER]);
    let mut waiting = Vec::from_iter(memberships);
    while let Some(&first) = waiting.first() {
        let before = waiting.len();
        waiting.retain(|grant| {
            let grantor = grant.grantor_oid.filter(|_| grant.grantor.is_some());
            let must_wait = grantor.is_some_and(|grantor| !admins.contains(&grantor));
            if !must_wait || grant.role.is_none() || grant.member.is_none() {
                admins.extend(grant.admin.then_some(grant.member_oid));
                grant.write(script);
                return false;
            }
            true
        });
        if waiting.len() == before {
            return Err(Error::MembershipOrder(shown(first.role.as_deref().unwrap_or_default())));
        }
    }
    Ok(())
}

impl Membership {
    fn write(&self, script: &mut Script<'_>) {
        let (role, member) = match (&self.role, &self.member) {
            (Some(role), Some(member)) => (role, member),
            (None, _) => return warn_of_missing(script, "for", self.role_oid),
            (_, None) => return warn_of_missing(script, "to", self.member_oid),
        };
        let options = [
            self.admin.then_some("ADMIN OPTION"),
            self.inherit.map(|inherit| if inherit { "INHERIT TRUE" } else { "INHERIT FALSE" }),
            (!self.set).then_some("SET FALSE"),
        ];
        let sql = script.sql.raw("GRANT ").ident(role).raw(" TO ").ident(member);
        sql.raw_if(options.iter().any(Option::is_some), " WITH ");
        sql.list(", ", options.into_iter().flatten(), Sql::raw);
        match (&self.grantor, self.grantor_oid) {
            (Some(grantor), _) => _ = sql.raw(" GRANTED BY ").ident(grantor),
            (None, Some(oid)) => script.warnings.push(Warning {
                details: vec!["This grant will be dumped without GRANTED BY.".into()],
                ..Warning::from(format!(
                    "grant of role \"{}\" to \"{}\" has invalid grantor OID {oid}",
                    shown(role),
                    shown(member)
                ))
            }),
            (None, None) => {}
        }
        script.sql.raw(";\n");
    }
}

fn warn_of_missing(script: &mut Script<'_>, preposition: &str, oid: Oid) {
    let message = format!("ignoring role grant {preposition} missing role with OID {oid}");
    script.warnings.push(message.into());
}
