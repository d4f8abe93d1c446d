//! The meta-commands of psql.

use crate::Dialect;

/// The lines that connect psql to `database`, or `None` if its name has a line end, which no
/// meta-command can hold.
pub fn connect_command(database: &[u8], dialect: Dialect) -> Option<Vec<u8>> {
    if database.iter().any(|byte| matches!(byte, b'\n' | b'\r')) {
        return None;
    }
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
    let mut sql = Dialect { encoding: Default::default(), ..dialect }.sql();
    if database.iter().all(is_plain) {
        sql.raw("\\connect ").ident(database);
    } else {
        // Bare, the name could pass for a connection string. SQL_ASCII keeps its bytes as they are.
        let mut conninfo = b"dbname='".to_vec();
        for &byte in database {
            conninfo.extend(matches!(byte, b'\'' | b'\\').then_some(b'\\'));
            conninfo.push(byte);
        }
        conninfo.push(b'\'');
        sql.raw("\\encoding SQL_ASCII\n\\connect -reuse-previous=on ").ident(&conninfo);
    }
    sql.raw("\n");
    Some(sql.into_bytes())
}
