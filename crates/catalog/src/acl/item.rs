//! Reads one `aclitem`: `grantee=letters/grantor`.

use super::{AclError, ObjectType};

/// What one role granted to another.
pub(super) struct Item<'a> {
    /// `None` for `PUBLIC`.
    pub(super) grantee: Option<Vec<u8>>,
    pub(super) grantor: Vec<u8>,
    /// A letter for each privilege, followed by `*` if it may be passed on.
    letters: &'a [u8],
}

impl Item<'_> {
    /// Refuses a letter that `object_type` is not known to have, rather than lose a privilege.
    pub(super) fn parse(text: &[u8], object_type: ObjectType) -> Result<Item<'_>, AclError> {
        let error = || AclError(String::from_utf8_lossy(text).into_owned());
        let (grantee, rest) = role_name(text);
        let rest = rest.strip_prefix(b"=").ok_or_else(error)?;
        let slash = rest.iter().position(|&byte| byte == b'/').ok_or_else(error)?;
        let (letters, (grantor, _)) = (&rest[..slash], role_name(&rest[slash + 1..]));
        let known = |letter: &u8| object_type.privileges().iter().any(|(own, _)| own == letter);
        if !letters.iter().all(|letter| *letter == b'*' || known(letter)) {
            return Err(error());
        }
        Ok(Item { grantee: Some(grantee).filter(|name| !name.is_empty()), grantor, letters })
    }

    /// Whether the privilege is held at all.
    pub(super) fn holds(&self, letter: u8) -> bool {
        self.letters.contains(&letter)
    }

    /// Whether the privilege is held with its grant option.
    pub(super) fn may_grant(&self, letter: u8) -> bool {
        self.letters.windows(2).any(|pair| pair == [letter, b'*'])
    }
}

/// Reads a name, quoted or not, up to `=` or the end. Returns it with what follows.
fn role_name(mut text: &[u8]) -> (Vec<u8>, &[u8]) {
    let mut name = Vec::new();
    let mut quoted = false;
    loop {
        text = match text {
            [b'"', b'"', rest @ ..] if quoted => {
                name.push(b'"');
                rest
            }
            [b'"', rest @ ..] => {
                quoted = !quoted;
                rest
            }
            [byte, rest @ ..] if quoted || *byte != b'=' => {
                name.push(*byte);
                rest
            }
            _ => return (name, text),
        };
    }
}
