//! A directory archive, or a tar file taken as one.

use std::ops::Range;
use std::sync::Arc;

use toc::{Entry, Kind, Oid};

use super::layout::{Layout, Streams, has_envelope};
use crate::bytes::{Bytes, Reader};
use crate::codec::{Framing, expand, expansion_limit};
use crate::contents::{Contents, Place};
use crate::error::{Error, Result};
use crate::index::{Frame, Index, Record};
use crate::store::{Folder, Object};
use crate::wire::{checksum, decimal};
use crate::{Method, names};

/// An OID, a space, a file name and a newline.
const LONGEST_LINE: usize = 10 + 1 + 255 + 1;

pub(super) struct Files {
    pub(super) folder: Box<dyn Folder>,
    pub(super) contents: Arc<Contents>,
    /// What was wrong with the tar file that holds the files.
    pub(super) fault: Option<String>,
}

/// A file, and the method that its suffix names. Its owner may have compressed it by hand.
pub(super) struct Found {
    object: Arc<dyn Object>,
    method: Method,
}

impl Found {
    pub(super) fn in_folder(folder: &dyn Folder, name: &str) -> Result<Option<Found>> {
        for method in Method::ALL {
            if let Some(object) = folder.open(&[name, method.suffix()].concat())? {
                return Ok(Some(Found { object, method }));
            }
        }
        Ok(None)
    }

    /// For a table of contents or a list.
    pub(super) fn expanded(self) -> Result<Reader> {
        let limit = expansion_limit(self.object.size());
        expand(self.object, self.method, limit)
    }

    /// Returns `None` if the file is no index. One that is compressed cannot be read by the page.
    pub(super) fn index(self) -> Result<Option<Index>> {
        let object = match self.method {
            Method::None => self.object,
            _ => {
                let mut bytes = Vec::new();
                self.expanded()?.append(&mut bytes, usize::MAX)?;
                Arc::new(bytes)
            }
        };
        let end = object.size();
        Index::open(object, end)
    }
}

impl Files {
    fn find(&self, name: &str) -> Result<Found> {
        Found::in_folder(&*self.folder, name)?.ok_or_else(|| {
            let fault = self.fault.as_ref().map_or(String::new(), |fault| format!(" {fault}"));
            Error::Incomplete(format!("The file \"{name}\" is missing.{fault}"))
        })
    }

    /// The file with the entry's rows, or with the list of its large objects.
    fn file_of(&self, entry: &Entry<'_>) -> Result<Found> {
        let version = self.contents.header.version;
        // A tar archive, even an unpacked one, misnames its lists, and the name of an older list
        // was never taken from its entry.
        let is_true = |name: &[u8]| {
            entry.kind != Kind::Blobs
                || (version.groups_large_objects() && !name.ends_with(b".dat"))
        };
        match self.contents.places.get(&entry.id) {
            Some(Place::File(name)) if is_true(name) => self.find(safe_name(name)?),
            _ => self.find(&names::data_file(entry, version)),
        }
    }

    fn rows(&self, found: Found, range: Range<u64>) -> Box<dyn Streams + '_> {
        let reader = Reader::range(found.object, range).eager();
        Box::new(FileStreams { files: self, reader, method: found.method, list: nothing() })
    }

    fn objects(&self, list: Reader) -> Box<dyn Streams + '_> {
        Box::new(FileStreams { files: self, reader: nothing(), method: Method::None, list })
    }
}

fn nothing() -> Reader {
    Reader::whole(Arc::new(Vec::new()))
}

fn safe_name(name: &[u8]) -> Result<&str> {
    names::safe(name).ok_or_else(|| {
        Error::Damaged(format!(
            "\"{}\" is not the name of a file in the archive.",
            name.escape_ascii()
        ))
    })
}

impl Layout for Files {
    fn whole(&self, entry: &Entry<'_>, _: Option<&Record>) -> Result<Box<dyn Streams + '_>> {
        let found = self.file_of(entry)?;
        Ok(match entry.kind {
            Kind::Blobs => self.objects(found.expanded()?),
            _ => self.rows(found, 0..u64::MAX),
        })
    }

    fn is_as_indexed(&self, entry: &Entry<'_>, record: &Record) -> Result<bool> {
        let found = self.file_of(entry)?;
        if entry.kind == Kind::Blobs {
            let most = usize::try_from(record.tail).unwrap_or(0).saturating_add(1);
            return Ok(checksum(found.expanded()?.peek(most)?) == record.envelope);
        }
        Ok(found.method == self.contents.header.method
            && found.object.size() == record.envelope_ranges()[1].end
            && has_envelope(&*found.object, record)?)
    }

    fn slice(
        &self,
        entry: &Entry<'_>,
        frames: &[Frame],
        stored: Range<u64>,
    ) -> Result<Box<dyn Streams + '_>> {
        Ok(match entry.kind {
            Kind::Blobs => self.objects(Reader::whole(Arc::new(names::object_list(frames)))),
            _ => self.rows(self.file_of(entry)?, stored),
        })
    }

    fn stored_size(&self, entry: &Entry<'_>) -> Option<u64> {
        // A list says nothing of the size of its large objects.
        (entry.kind != Kind::Blobs).then(|| Some(self.file_of(entry).ok()?.object.size()))?
    }

    fn is_known_complete(&self, entry: &Entry<'_>, record: Option<&Record>) -> Result<bool> {
        let Some(record) = record else { return Ok(false) };
        if entry.kind == Kind::Blobs {
            for object in record.frames.chunk_by(|a, b| a.oid == b.oid) {
                let size = self.find(&names::object_file(object[0].oid))?.object.size();
                if size != object.iter().map(|frame| frame.stored).sum::<u64>() {
                    return Ok(false);
                }
            }
        }
        self.is_as_indexed(entry, record)
    }

    fn check_structure(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), |fault| Err(Error::Damaged(fault)))
    }
}

struct FileStreams<'a> {
    files: &'a Files,
    reader: Reader,
    method: Method,
    /// The large objects that are still to come.
    list: Reader,
}

impl Bytes for FileStreams<'_> {
    fn fill(&mut self) -> Result<&[u8]> {
        self.reader.fill()
    }

    fn consume(&mut self, count: usize) {
        self.reader.consume(count);
    }
}

impl Streams for FileStreams<'_> {
    fn framing(&self) -> Framing {
        Framing::File(self.method)
    }

    fn next_object(&mut self) -> Result<Option<Oid>> {
        let rest = self.list.peek(LONGEST_LINE)?;
        let Some(line) = rest.split_inclusive(|&byte| byte == b'\n').next() else {
            return Ok(None);
        };
        let invalid = || Error::Damaged("The list of large objects has an invalid line.".into());
        let mut fields = line
            .strip_suffix(b"\n")
            .ok_or_else(invalid)?
            .trim_ascii()
            .splitn(2, |&byte| byte == b' ');
        let oid = fields.next().and_then(decimal).filter(|&oid| oid != 0).ok_or_else(invalid)?;
        let found = self.files.find(safe_name(fields.next().ok_or_else(invalid)?)?)?;
        let length = line.len();
        self.list.consume(length);
        (self.reader, self.method) = (Reader::whole(found.object).eager(), found.method);
        Ok(Some(Oid(oid)))
    }
}
