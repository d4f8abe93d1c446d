//! What the fuzz targets share. An error is a right answer; a panic, a hang or a flood of memory is not.

use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use archive::{Archive, Detail, Error, Location, ReadOptions};
use toc::{
    DumpId, Listing, ListingHeader, Major, Renderer, RestoreOptions, Script, ScriptOptions,
    Selection, Toc,
};

/// No more than this fits in a pipe that nobody reads yet.
const PIPE_BUFFER: usize = 64 << 10;

/// The path of one of the archives that the tests keep.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/archive/tests/fixtures").join(name)
}

/// `value` as the index and the compact table of contents write it.
pub fn varint(value: usize) -> Vec<u8> {
    match value {
        ..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

/// Reads `bytes` as an archive in a file, and then on a pipe.
pub fn read_bytes(bytes: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    read_path(file.path());

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&bytes[..bytes.len().min(PIPE_BUFFER)]).unwrap();
    drop(writer);
    if let Ok(archive) = open(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref(), Detail::Full) {
        // Backwards, so that entries go through the spool.
        let entries: Vec<DumpId> = with_data(archive.toc()).rev().collect();
        archive.expect(&entries);
        entries.iter().for_each(|&id| drop(read_entry(&archive, id)));
        drop(archive.finish_strictly());
    }
}

/// Reads a directory that holds `files`, after those of the fixture `base` that `keep` accepts.
pub fn read_directory(base: &str, keep: impl Fn(&str) -> bool, files: &[(String, &[u8])]) {
    let directory = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture(base)).unwrap().map(Result::unwrap) {
        if keep(file.file_name().to_str().unwrap()) {
            fs::copy(file.path(), directory.path().join(file.file_name())).unwrap();
        }
    }
    files.iter().for_each(|(name, bytes)| fs::write(directory.path().join(name), bytes).unwrap());
    read_path(directory.path());
}

/// Opens the archive at `path`.
pub fn open(path: &Path, detail: Detail) -> Result<Archive, Error> {
    Archive::open(&Location::Path(path.into()), &ReadOptions { detail, ..ReadOptions::default() })
}

/// Makes the listing and the script of what `selection` picks.
pub fn render(toc: &Toc, selection: &Selection) {
    let Ok(selected) = selection.apply(toc) else { return };
    Listing::new(&ListingHeader::default(), toc, &selected, true).for_each(drop);
    let options = RestoreOptions { clean: true, if_exists: true, ..RestoreOptions::default() };
    if let Ok(renderer) = Renderer::new(toc, &options, Major::NEWEST) {
        let layout = ScriptOptions::default();
        Script::new(&renderer, selection, &selected, &layout).map_while(Result::ok).for_each(drop);
    }
}

fn read_path(path: &Path) {
    drop(open(path, Detail::Listing));
    let Ok(archive) = open(path, Detail::Full) else { return };
    drop(archive.header().created.to_string());
    render(archive.toc(), &Selection { create_database: true, ..Selection::default() });
    for id in with_data(archive.toc()) {
        drop((archive.size(id), archive.check_complete(id), read_entry(&archive, id)));
    }
    drop(archive.finish_strictly());
}

fn with_data(toc: &Toc) -> impl DoubleEndedIterator<Item = DumpId> {
    toc.iter().filter(|entry| entry.has_data).map(|entry| entry.id)
}

fn read_entry(archive: &Archive, id: DumpId) -> Result<(), Error> {
    for part in archive.parts(id, 1)? {
        let mut chunks = archive.read(&part)?;
        while chunks.next_chunk()?.is_some() {}
    }
    Ok(())
}
