//! An archive as a source.

mod parts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use archive::{Archive, Detail, Format, Header, Location, ReadOptions};
use parking_lot::Mutex;
use toc::{DataLocation, DumpId, Toc};

use super::{Access, Demand, Parts, Source};
use crate::{Context, Error, Event, Jobs, Phase, Result};

/// Which archive to read.
#[derive(Clone, Debug, Default)]
pub struct InputSettings {
    /// A file, a directory or standard input.
    pub location: Location,
    /// `--format`. The format is found out either way; this only refuses the others.
    pub format: Option<Format>,
}

/// What an archive is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Its SQL is cut short, and its data cannot be read.
    Listing,
    Reading,
    /// Reading after [`ArchiveSource::check_complete`], for which a pipe goes to a temporary file.
    CheckingFirst,
    /// Reading, with a lost index left for the caller to report.
    Verifying,
}

pub(crate) struct ArchiveSource<'a> {
    context: &'a Context,
    pub(crate) archive: Archive,
    /// Whether the user is still to be warned, should the index turn out to be lost.
    may_warn: AtomicBool,
}

impl<'a> ArchiveSource<'a> {
    pub(crate) fn open(
        context: &'a Context,
        input: &InputSettings,
        purpose: Purpose,
    ) -> Result<Self> {
        context.emit(Event::Phase(Phase::Reading));
        let watched = context.clone();
        let options = ReadOptions {
            detail: if purpose == Purpose::Listing { Detail::Listing } else { Detail::Full },
            format: input.format,
            spool: purpose == Purpose::CheckingFirst,
            stop: Some(Arc::new(move || watched.check().is_err())),
        };
        let archive = Archive::open(&input.location, &options)?;
        let source =
            ArchiveSource { context, archive, may_warn: (purpose != Purpose::Verifying).into() };
        source.warn_of_lost_index();
        Ok(source)
    }

    pub(crate) fn header(&self) -> &Header {
        self.archive.header()
    }

    /// Fails, naming an entry, unless the data of all `entries` is there.
    pub(crate) fn check_complete(&self, entries: &[DumpId], jobs: Jobs) -> Result<()> {
        let unchecked = Mutex::new(entries.iter().copied());
        let next = || unchecked.lock().next();
        self.context.in_parallel(0..jobs.limit().min(entries.len()), |_| {
            std::iter::from_fn(next).try_for_each(|id| {
                self.context.check()?;
                self.archive.check_complete(id).map_err(|error| self.blame(id, error))
            })
        })?;
        Ok(())
    }

    /// Names the entry in an error from reading its data.
    pub(crate) fn blame(&self, id: DumpId, error: archive::Error) -> Error {
        match (error, self.toc().get(id)) {
            (archive::Error::Interrupted, _) => Error::Cancelled,
            (error, Some(entry)) => Error::from(error).reading(entry),
            (error, None) => error.into(),
        }
    }

    fn warn_of_lost_index(&self) {
        if let Some(fault) = self.archive.index_fault()
            && self.may_warn.swap(false, Ordering::Relaxed)
        {
            let message = "the archive has lost its index, so only its structure can be checked";
            self.context
                .warn(message, Some(&format!("{fault} Check that all of the archive was copied.")));
        }
    }
}

impl Source for ArchiveSource<'_> {
    fn toc(&self) -> &Toc {
        self.archive.toc()
    }

    fn access(&self) -> Access {
        if self.archive.is_pipe() { Access::Forward } else { Access::Random }
    }

    fn size(&self, id: DumpId) -> Option<u64> {
        self.archive.size(id)
    }

    fn location(&self, id: DumpId) -> Option<DataLocation> {
        self.archive.location(id)
    }

    fn expect(&self, entries: &[DumpId]) {
        self.archive.expect(entries);
    }

    fn open(&self, id: DumpId, demand: Demand) -> Result<Box<dyn Parts<'_> + '_>> {
        parts::open(self, id, demand)
    }

    fn finish(&self) -> Result<()> {
        let findings = self.archive.finish();
        self.warn_of_lost_index();
        let mut errors: Vec<Error> =
            findings?.damaged.into_iter().map(|(id, error)| self.blame(id, error)).collect();
        let last = errors.pop();
        errors.iter().for_each(|error| self.context.emit(Event::Error(error)));
        last.map_or(Ok(()), Err)
    }
}
