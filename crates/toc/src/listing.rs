//! The listing of `restore -l`, which is also the format of a list file.

use std::slice;

use crate::{Entry, Selected, Toc};

/// Text is given in pieces of about this size.
const PIECE: usize = 256 << 10;

/// What a listing says about the archive itself.
#[derive(Clone, Debug, Default)]
pub struct ListingHeader<'a> {
    /// When the archive was made, as `2026-01-31 12:00:00 UTC`.
    pub created: String,
    /// The database that was dumped.
    pub database: &'a [u8],
    /// `none`, `gzip`, `lz4` or `zstd`.
    pub compression: &'a str,
    /// The archive's major and minor version, and its revision.
    pub version: [u8; 3],
    /// `custom`, `directory` or `tar`.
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

/// The text of a listing, piece by piece.
pub struct Listing<'a> {
    toc: &'a Toc,
    selected: &'a Selected,
    verbose: bool,
    positions: slice::Iter<'a, usize>,
    /// The header, until the first piece takes it.
    text: Vec<u8>,
}

impl<'a> Listing<'a> {
    /// Lists the wanted entries or, if `verbose`, all of them with their dependencies.
    pub fn new(
        header: &ListingHeader<'_>,
        toc: &'a Toc,
        selected: &'a Selected,
        verbose: bool,
    ) -> Self {
        let (positions, text) = (selected.order().iter(), header.text(toc.len()));
        Listing { toc, selected, verbose, positions, text }
    }
}

impl Iterator for Listing<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut text = std::mem::take(&mut self.text);
        text.reserve(2 * PIECE);
        while text.len() < PIECE
            && let Some(&position) = self.positions.next()
        {
            if self.verbose || self.selected.wanted(position).any() {
                push_entry(&mut text, &self.toc.at(position), self.verbose);
            }
        }
        (!text.is_empty()).then_some(text)
    }
}

impl ListingHeader<'_> {
    fn text(&self, entries: usize) -> Vec<u8> {
        let [major, minor, revision] = self.version;
        let shown = |text: String| Some(text.into_bytes());
        let facts = [
            ("dbname", Some(self.database.to_vec())),
            ("TOC Entries", shown(entries.to_string())),
            ("Compression", shown(self.compression.into())),
            ("Dump Version", shown(format!("{major}.{minor}-{revision}"))),
            ("Format", shown(self.format.to_uppercase())),
            ("Integer", shown(format!("{} bytes", self.integer_size))),
            ("Offset", shown(format!("{} bytes", self.offset_size))),
            ("Dumped from database version", self.server_version.map(Vec::from)),
            ("Dumped by pg_dump version", self.program_version.map(Vec::from)),
        ];
        let mut text = format!(";\n; Archive created at {}\n", self.created).into_bytes();
        for (label, value) in facts {
            if let Some(value) = value {
                text.extend(format!(";     {label}: ").bytes());
                push_one_line(&mut text, &value);
                text.push(b'\n');
            }
        }
        text.extend(b";\n;\n; Selected TOC Entries:\n;\n");
        text
    }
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
