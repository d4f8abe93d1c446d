//! The header's bytes.

use memchr::memmem;

use crate::bytes::Reader;
use crate::error::{Error, Result};
use crate::wire::{Cursor, Fault, INT_SIZE, OFFSET_SIZE, Parsed, Put};
use crate::{Format, Header, Method, Timestamp, TocKind, Version};

pub(crate) const MAGIC: &[u8] = b"PGDMP";

const STANDARD_MAJOR: u8 = 1;
/// Every `pg_restore` refuses a major version that it does not know, before it reads any further.
const COMPACT_MAJOR: u8 = 101;
const CUSTOM: u8 = 1;
const TAR_OR_DIRECTORY: u8 = 3;
const DEFAULT_LEVEL: i32 = -1;
/// Found in the program version of every archive that pghaul writes.
const MARK: &[u8] = b"(pghaul ";

/// Also returns whether pghaul wrote the archive. A directory's header says that it is a tar.
pub(super) fn read(reader: &mut Reader) -> Result<(Header, bool)> {
    let start = reader.peek(MAGIC.len() + 2)?;
    if let Some(&[major, minor, ..]) = start.strip_prefix(MAGIC) {
        let known = (Version::OLDEST..=Version::NEWEST).contains(&Version(minor));
        if !known || ![STANDARD_MAJOR, COMPACT_MAJOR].contains(&major) {
            return Err(Error::Version(major, minor));
        }
    }
    let mut header = reader.parse("The header", parse)?;
    let Some(program) = &mut header.program_version else { return Ok((header, false)) };
    let is_ours = program.windows(MARK.len()).any(is_nearly_the_mark);
    program.truncate(memchr::memchr(0, program).unwrap_or(program.len()));
    Ok((header, is_ours))
}

/// Damage to the mark itself must not keep a pipe's checksums from being waited for.
fn is_nearly_the_mark(text: &[u8]) -> bool {
    text.iter().zip(MARK).filter(|(found, expected)| found != expected).count() <= 1
}

fn parse(cursor: &mut Cursor<'_>) -> Parsed<Header> {
    if cursor.take(MAGIC.len())? != MAGIC {
        return Err(Fault::Bad("no magic string"));
    }
    let [major, minor, revision, int_size, offset_size, format] = cursor.array()?;
    if !(1..=8).contains(&int_size) || !(1..=8).contains(&offset_size) {
        return Err(Fault::Bad("an impossible integer size"));
    }
    cursor.int_size = int_size;
    let version = Version(minor);
    Ok(Header {
        version,
        revision,
        int_size,
        offset_size,
        format: match format {
            CUSTOM => Format::Custom,
            TAR_OR_DIRECTORY => Format::Tar,
            _ => return Err(Fault::Bad("an unknown format")),
        },
        toc_kind: if major == COMPACT_MAJOR { TocKind::Compact } else { TocKind::Standard },
        method: parse_method(cursor, version)?,
        created: {
            let mut fields = [0; 7];
            fields.iter_mut().try_for_each(|field| cursor.int().map(|value| *field = value))?;
            Timestamp(fields)
        },
        database: cursor.string()?.map(Vec::from),
        server_version: cursor.string()?.map(Vec::from),
        program_version: cursor.string()?.map(Vec::from),
    })
}

fn parse_method(cursor: &mut Cursor<'_>, version: Version) -> Parsed<Method> {
    if !version.names_method() {
        return Ok(if cursor.int()? == 0 { Method::None } else { Method::Gzip });
    }
    let number = cursor.byte()?;
    let method = Method::ALL.into_iter().find(|&method| method as u8 == number);
    method.ok_or(Fault::Bad("an unknown compression method"))
}

pub(super) fn encode(header: &Header, level: Option<i32>) -> Vec<u8> {
    let major = match header.toc_kind {
        TocKind::Standard => STANDARD_MAJOR,
        TocKind::Compact => COMPACT_MAJOR,
    };
    let format = if header.format == Format::Custom { CUSTOM } else { TAR_OR_DIRECTORY };
    let mut bytes = MAGIC.to_vec();
    bytes.extend([major, header.version.0, header.revision, INT_SIZE, OFFSET_SIZE, format]);
    match header.method {
        method if header.version.names_method() => bytes.push(method as u8),
        Method::None => bytes.put_int(0),
        _ => bytes.put_int(level.unwrap_or(DEFAULT_LEVEL)),
    }
    header.created.0.into_iter().for_each(|field| bytes.put_int(field));
    bytes.put_string(header.database.as_deref());
    bytes.put_string(header.server_version.as_deref());
    bytes.put_string(Some(&marked(header.program_version.as_deref().unwrap_or_default())));
    bytes
}

/// A converted archive keeps the version of the program that dumped it, so that its script stays
/// the same. Our own name follows a NUL, where C programs stop printing.
fn marked(program: &[u8]) -> Vec<u8> {
    match memmem::find(program, MARK) {
        Some(_) => program.into(),
        None => [program, b"\0", Header::PROGRAM_VERSION.as_bytes()].concat(),
    }
}
