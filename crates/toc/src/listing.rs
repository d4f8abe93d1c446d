//! The listing of `restore -l`, which is also the format of a list file.

use std::io::{self, Write};

use crate::{Entry, Selected, Toc};

/// Text is handed to the writer in pieces of about this size.
const PIECE: usize = 64 << 10;

/// What a listing says about the archive itself.
#[derive(Clone, Debug, Default)]
pub struct ListingHeader<'a> {
    /// When the archive was made, as `2026-01-31 12:00:00 UTC`.
    pub created: &'a str,
    /// The database that was dumped.
    pub database: &'a [u8],
    /// `none`, `gzip`, `lz4` or `zstd`.
    pub compression: &'a str,
    /// The archive's major and minor version, and its revision.
    pub version: [u8; 3],
    /// `CUSTOM`, `DIRECTORY` or `TAR`.
    pub format: &'a str,
    /// The width of the archive's integers, in bytes.
    pub integer_size: u8,
    /// The width of its offsets.
    pub offset_size: u8,
    /// The version of the server that was dumped.
    pub server_version: Option<&'a [u8]>,
    /// The version of the program that dumped it.
    pub program_version: Option<&'a [u8]>,
}

/// Lists the wanted entries or, if `verbose`, all of them with their dependencies.
pub fn write_listing(
    out: &mut impl Write,
    header: &ListingHeader<'_>,
    toc: &Toc,
    selected: &Selected,
    verbose: bool,
) -> io::Result<()> {
    let mut text = Vec::with_capacity(2 * PIECE);
    push_header(&mut text, header, toc.len())?;
    for position in selected.all_positions() {
        if verbose || selected.wanted(position).any() {
            push_entry(&mut text, &toc.at(position), verbose);
        }
        if text.len() >= PIECE {
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)
}

fn push_header(text: &mut Vec<u8>, header: &ListingHeader<'_>, entries: usize) -> io::Result<()> {
    let [major, minor, revision] = header.version;
    write!(text, ";\n; Archive created at {}\n;     dbname: ", header.created)?;
    push_one_line(text, header.database);
    writeln!(text, "\n;     TOC Entries: {entries}")?;
    writeln!(text, ";     Compression: {}", header.compression)?;
    writeln!(text, ";     Dump Version: {major}.{minor}-{revision}")?;
    writeln!(text, ";     Format: {}", header.format)?;
    writeln!(text, ";     Integer: {} bytes", header.integer_size)?;
    writeln!(text, ";     Offset: {} bytes", header.offset_size)?;
    for (label, version) in
        [("from database", header.server_version), ("by pg_dump", header.program_version)]
    {
        if let Some(version) = version {
            write!(text, ";     Dumped {label} version: ")?;
            push_one_line(text, version);
            text.push(b'\n');
        }
    }
    write!(text, ";\n;\n; Selected TOC Entries:\n;\n")
}

fn push_entry(text: &mut Vec<u8>, entry: &Entry<'_>, verbose: bool) {
    let start = text.len();
    let mut digits = itoa::Buffer::new();
    text.extend_from_slice(digits.format(entry.id.get()).as_bytes());
    text.push(b';');
    for oid in [entry.object.catalog, entry.object.oid] {
        push_word(text, digits.format(oid.0).as_bytes());
    }
    push_word(text, entry.kind.name().as_bytes());
    push_word(text, entry.schema.unwrap_or(b"-"));
    push_word(text, entry.tag);
    push_word(text, entry.owner.unwrap_or_default());
    flatten(&mut text[start..]);
    text.push(b'\n');

    if verbose && !entry.dependencies.is_empty() {
        text.extend_from_slice(b";\tdepends on:");
        for id in entry.dependencies {
            push_word(text, digits.format(id.get()).as_bytes());
        }
        text.push(b'\n');
    }
}

fn push_word(text: &mut Vec<u8>, word: &[u8]) {
    text.push(b' ');
    text.extend_from_slice(word);
}

/// Appends `name` so that it cannot end the line, and with it a comment.
pub(crate) fn push_one_line(text: &mut Vec<u8>, name: &[u8]) {
    let start = text.len();
    text.extend_from_slice(name);
    flatten(&mut text[start..]);
}

fn flatten(line: &mut [u8]) {
    if memchr::memchr2(b'\n', b'\r', line).is_some() {
        line.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    }
}
