//! How the workers that load one entry divide its parts, and agree on whether to commit.
//!
//! Parts are taken in order, and a worker reads to its end each one that it takes. So when one
//! fails, the rows of all before it have been counted, and a bad row's line in the entry is known.

use parking_lot::{Condvar, Mutex};
use toc::{DumpId, Entry};

use super::feed::Feed;
use super::method::Method;
use super::resume::Record;
use super::run::Run;
use super::{LoadError, copy};
use crate::source::{Access, Chunk, Part};
use crate::{Context, Error, Result};

/// One entry's data, being loaded.
pub(super) struct Load<'a> {
    pub(super) position: usize,
    pub(super) method: Method,
    feed: Mutex<Feed<'a>>,
    tally: Mutex<Tally>,
    changed: Condvar,
}

#[derive(Default)]
struct Tally {
    /// The rows of each part that has been taken.
    part_rows: Vec<u64>,
    bytes: u64,
    /// The rows that the server says it took.
    rows: u64,
    /// Members that may still fail.
    sending: usize,
    /// Members that have not ended their transaction.
    present: usize,
    /// The failure in the earliest part, which is the one that a single COPY would meet.
    failure: Option<(usize, Failure)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

pub(super) enum Failure {
    /// The server refused the row in this line of the part, counted from 1.
    Row(u64, pg::Error),
    Other(Error),
}

/// One worker's place in a load.
///
/// A helper becomes a member when it takes a part, by when it holds its lock on the table. So no
/// member ever waits for a worker that waits for a lock, which the server could not see.
#[derive(Default)]
pub(super) struct Share {
    is_member: bool,
    is_over: bool,
}

impl Share {
    pub(super) fn is_over(&self) -> bool {
        self.is_over
    }

    pub(super) fn is_member(&self) -> bool {
        self.is_member
    }
}

/// The parts that one worker sent together, by their numbers.
#[derive(Default)]
pub(super) struct Segment(Vec<(usize, Amount)>);

impl Segment {
    /// The part that holds a line of the segment, and the line in that part.
    pub(super) fn locate(&self, mut line: u64) -> Option<(usize, u64)> {
        for &(number, amount) in &self.0 {
            if line <= amount.rows {
                return Some((number, line));
            }
            line -= amount.rows;
        }
        None
    }

    pub(super) fn records(&self, entry: DumpId) -> impl Iterator<Item = Record> {
        self.0.iter().map(move |&(number, amount)| Record::Part { entry, number, amount })
    }
}

impl<'a> Load<'a> {
    /// Also returns the owner's share.
    pub(super) fn start(position: usize, method: Method, feed: Feed<'a>) -> (Self, Share) {
        let tally = Mutex::new(Tally { sending: 1, present: 1, ..Tally::default() });
        let load =
            Load { position, method, feed: Mutex::new(feed), tally, changed: Condvar::new() };
        (load, Share { is_member: true, is_over: false })
    }

    /// Gives `receive` the chunks of a segment. Its errors end the run.
    pub(super) fn read_segment(
        &self,
        run: &Run<'a>,
        share: &mut Share,
        receive: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<Segment> {
        let (mut segment, mut bytes) = (Segment::default(), 0);
        let entry = run.toc.at(self.position);
        let limit = self.method.segment_bytes(self.tally.lock().bytes);
        while bytes < limit
            && let Some((number, part)) = self.take(&entry, share)?
        {
            let amount = match run.earlier.get().and_then(|it| it.part(entry.id, number)) {
                Some(amount) => self.pass_over(run, number, part, amount)?,
                None => {
                    let amount = self.read(run, number, part, receive)?;
                    segment.0.push((number, amount));
                    bytes += amount.bytes;
                    amount
                }
            };
            let mut tally = self.tally.lock();
            tally.part_rows[number] = amount.rows;
            tally.bytes += amount.bytes;
        }
        Ok(segment)
    }

    fn take(
        &self,
        entry: &Entry<'_>,
        share: &mut Share,
    ) -> Result<Option<(usize, Box<dyn Part + 'a>)>> {
        // The feed stays locked until the worker is a member, so none joins after one is over.
        let mut feed = self.feed.lock();
        let next = if self.has_failed() { Ok(None) } else { feed.next() };
        let number = self.tally.lock().part_rows.len();
        let part = next.or_else(|error| {
            damage(error, entry)
                .map(|error| self.fail(number, Failure::Other(error)))
                .map(|()| None)
        })?;
        let Some(part) = part else {
            share.is_over = true;
            return Ok(None);
        };
        let mut tally = self.tally.lock();
        tally.part_rows.push(0);
        if !std::mem::replace(&mut share.is_member, true) {
            tally.sending += 1;
            tally.present += 1;
        }
        Ok(Some((number, part)))
    }

    fn read(
        &self,
        run: &Run<'a>,
        number: usize,
        part: Box<dyn Part + 'a>,
        receive: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<Amount> {
        let (mut amount, mut was_received) = (Amount::default(), true);
        let outcome = part.read(&mut |chunk| {
            let bytes = chunk.bytes().len() as u64;
            amount.bytes += bytes;
            if let Chunk::Rows(rows) = &chunk {
                amount.rows += rows.count;
            }
            run.advance(bytes, 0);
            receive(chunk).inspect_err(|_| was_received = false)
        });
        match outcome {
            Err(error) if was_received => {
                self.fail(number, Failure::Other(damage(error, &run.toc.at(self.position))?));
            }
            outcome => outcome?,
        }
        Ok(amount)
    }

    /// Deals with a part of which an earlier run committed `amount`.
    fn pass_over(
        &self,
        run: &Run<'a>,
        number: usize,
        part: Box<dyn Part + 'a>,
        amount: Amount,
    ) -> Result<Amount> {
        if run.source.access() == Access::Random {
            run.advance(amount.bytes, 0);
        } else if self.read(run, number, part, &mut |_| Ok(()))? != amount && !self.has_failed() {
            // A stream has no sizes by which to know it beforehand.
            return Err(LoadError::OtherRestore.into());
        }
        Ok(amount)
    }

    pub(super) fn note_rows(&self, rows: u64) {
        self.tally.lock().rows += rows;
    }

    pub(super) fn fail(&self, part: usize, failure: Failure) {
        let mut tally = self.tally.lock();
        if tally.failure.as_ref().is_none_or(|(known, _)| part < *known) {
            tally.failure = Some((part, failure));
        }
    }

    /// Ends a share before the feed does. That fails the load, unless it was only about to help.
    pub(super) fn give_up(&self, share: &mut Share, error: Error) {
        let _feed = self.feed.lock();
        if share.is_member {
            self.fail(usize::MAX, Failure::Other(error));
        }
        share.is_over = true;
    }

    pub(super) fn has_failed(&self) -> bool {
        self.tally.lock().failure.is_some()
    }

    /// Waits until all members have sent their share, and returns whether to commit.
    pub(super) fn agree(&self, context: &Context, share: &Share) -> Result<bool> {
        if !share.is_member {
            return Ok(false);
        }
        let mut tally = self.tally.lock();
        tally.sending -= 1;
        self.changed.notify_all();
        while tally.sending > 0 {
            context.wait(&self.changed, &mut tally)?;
        }
        Ok(tally.failure.is_none())
    }

    /// Notes that a worker's transaction has ended.
    pub(super) fn leave(&self, share: Share) {
        self.tally.lock().present -= usize::from(share.is_member);
        self.changed.notify_all();
    }

    /// Waits until all members have left. The inner error is the entry's; the outer ends the run.
    pub(super) fn outcome(&self, run: &Run<'a>) -> Result<Result<()>> {
        let entry = run.toc.at(self.position);
        // A helper that comes late must find nothing to take, and the source may move on.
        *self.feed.lock() = Feed::default();
        let mut tally = self.tally.lock();
        while tally.present > 0 {
            run.context.wait(&self.changed, &mut tally)?;
        }
        Ok(match tally.failure.take() {
            None => {
                run.feeds.note_size(self.position, tally.bytes);
                if entry.is_copy() {
                    run.note_rows(&entry, tally.rows);
                }
                Ok(())
            }
            Some((part, Failure::Row(line, cause))) => {
                let before: u64 = tally.part_rows[..part].iter().sum();
                Err(LoadError::copy(&entry, copy::at_line(cause, &entry, before + line)).into())
            }
            Some((_, Failure::Other(error))) => Err(error),
        })
    }
}

/// Tells a source's error that spoils only `entry` from one that ends the run.
pub(super) fn damage(error: Error, entry: &Entry<'_>) -> Result<Error> {
    let error = error.reading(*entry);
    match &error {
        Error::Data { cause, .. } if !matches!(**cause, Error::Server(_)) => Ok(error),
        _ => Err(error),
    }
}
