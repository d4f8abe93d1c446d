//! The framing of `COPY ... (FORMAT binary)`.

use crate::Result;

/// The signature, no flags and no extension. It arrives in one message with the first tuple.
pub(crate) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(crate) const TRAILER: &[u8] = b"\xff\xff";

/// The tuple in a message, unless it holds only framing.
pub(super) fn tuple(message: &[u8]) -> Option<&[u8]> {
    // No tuple starts like the header: it would have 20,551 columns.
    Some(message.strip_prefix(HEADER).unwrap_or(message)).filter(|&tuple| tuple != TRAILER)
}

/// The values of a tuple of `N` columns, none of them NULL.
pub(super) fn values<const N: usize>(tuple: &[u8]) -> Result<[&[u8]; N]> {
    let mut rest = tuple.get(2..).unwrap_or_default();
    let mut values = [&[][..]; N];
    for value in &mut values {
        let (length, after) = rest.split_first_chunk().ok_or_else(malformed)?;
        (*value, rest) =
            after.split_at_checked(u32::from_be_bytes(*length) as usize).ok_or_else(malformed)?;
    }
    Ok(values)
}

pub(super) fn malformed() -> pg::Error {
    pg::Error::Unexpected("a malformed row of binary COPY".into())
}
