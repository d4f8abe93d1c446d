//! An entry's data on its way from the source, and what is known of its size.

use std::collections::VecDeque;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::LoadJob;
use crate::Result;
use crate::source::{Access, CHUNK_BYTES, Chunk, Cut, Demand, Part, Parts, Source};

/// Data up to this size may be loaded in a batch.
pub(super) const SMALL_BYTES: u64 = 256 << 10;
/// The size assumed for data that turned out not to be small, when the source cannot tell.
const LARGE_BYTES: u64 = 256 << 20;
const LARGEST_PART_BYTES: u64 = 8 << 20;
/// With this many parts for each reader, none is left working long after the others.
const PARTS_PER_READER: u64 = 16;

/// What decides where data is cut into parts. A resumed run must cut where the first one did.
#[derive(Clone, Copy)]
pub(super) struct Cutting {
    pub(super) readers: usize,
    pub(super) largest_part: u64,
}

/// Opens the data of entries, which are known by their positions.
pub(super) struct Feeds<'a> {
    source: &'a dyn Source,
    /// Estimates, until an entry has been read.
    sizes: Mutex<HashMap<usize, u64>>,
    /// The estimates of all wanted entries, added up.
    pub(super) total: u64,
    pub(super) cutting: Mutex<Cutting>,
    /// What was taken from a source that cannot go back, and is not loaded yet.
    returned: Mutex<HashMap<usize, Result<Feed<'a>>>>,
}

/// The parts of one entry. Those that were read ahead are held in memory.
#[derive(Default)]
pub(super) struct Feed<'a> {
    held: VecDeque<Held>,
    rest: Option<Box<dyn Parts<'a> + 'a>>,
}

struct Held(Vec<Chunk>);

impl Part for Held {
    fn read(self: Box<Self>, receive: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        self.0.into_iter().try_for_each(receive)
    }
}

impl<'a> Feeds<'a> {
    pub(super) fn new(source: &'a dyn Source, job: &LoadJob<'_>, readers: usize) -> Self {
        let toc = source.toc();
        let sizes: HashMap<usize, u64> = (0..toc.len())
            .filter(|&position| toc.at(position).has_data)
            .filter_map(|position| Some((position, source.size(toc.at(position).id)?)))
            .collect();
        let wanted = sizes.iter().filter(|&(&position, _)| job.selected.wanted(position).data);
        // Besides its part, a reader holds what the source decodes it from.
        let share = job.resources.max_memory / readers as u64 / 3;
        let largest_part = share.clamp(SMALL_BYTES, LARGEST_PART_BYTES);
        Feeds {
            source,
            total: wanted.fold(0, |total: u64, (_, &size)| total.saturating_add(size)),
            sizes: Mutex::new(sizes),
            cutting: Mutex::new(Cutting { readers, largest_part }),
            returned: Mutex::default(),
        }
    }

    pub(super) fn size(&self, position: usize) -> Option<u64> {
        self.sizes.lock().get(&position).copied()
    }

    pub(super) fn note_size(&self, position: usize, bytes: u64) {
        self.sizes.lock().insert(position, bytes);
    }

    pub(super) fn open(&self, position: usize, cut: Cut) -> Result<Feed<'a>> {
        if let Some(feed) = self.returned.lock().remove(&position) {
            return feed;
        }
        let id = self.source.toc().at(position).id;
        let Cutting { readers, largest_part } = *self.cutting.lock();
        let even = self.source.size(id).map(|size| size / readers as u64 / PARTS_PER_READER);
        let chunk = CHUNK_BYTES as u64;
        let part_bytes = even.unwrap_or(2 * chunk).max(chunk).min(largest_part);
        let rest = self.source.open(id, Demand { part_bytes, readers, cut })?;
        Ok(Feed { held: VecDeque::new(), rest: Some(rest) })
    }

    /// Reads rows into memory if they prove to be small and sound. Either way, their size is
    /// known well enough afterwards. An error shows when the entry is next opened.
    pub(super) fn read_if_small(&self, position: usize) -> Option<Feed<'a>> {
        match self.open(position, Cut::Anywhere).and_then(Feed::read_ahead) {
            Ok(feed) if feed.rest.is_none() => {
                self.note_size(position, feed.held_bytes());
                Some(feed)
            }
            other => {
                let at_least = |estimate: u64| estimate.max(SMALL_BYTES + 1);
                self.note_size(position, self.size(position).map_or(LARGE_BYTES, at_least));
                self.put_back(position, other);
                None
            }
        }
    }

    /// Has the next [`Feeds::open`] start from the beginning again.
    pub(super) fn put_back(&self, position: usize, feed: Result<Feed<'a>>) {
        if self.source.access() == Access::Forward {
            self.returned.lock().insert(position, feed);
        }
    }

    /// Lets go of an entry that will not be loaded.
    pub(super) fn discard(&self, position: usize) {
        self.returned.lock().remove(&position);
    }
}

impl<'a> Feed<'a> {
    fn read_ahead(mut self) -> Result<Self> {
        while self.held_bytes() <= SMALL_BYTES
            && let Some(rest) = &mut self.rest
        {
            let Some(part) = rest.next()? else {
                self.rest = None;
                break;
            };
            let mut chunks = Vec::new();
            part.read(&mut |mut chunk| {
                // A batch holds hundreds of these, and each may have room for a whole chunk.
                if let Chunk::Rows(rows) = &mut chunk {
                    rows.bytes.shrink_to_fit();
                }
                chunks.push(chunk);
                Ok(())
            })?;
            self.held.push_back(Held(chunks));
        }
        Ok(self)
    }

    pub(super) fn held(&self) -> impl Iterator<Item = &[u8]> {
        self.held.iter().flat_map(|part| &part.0).map(Chunk::bytes)
    }

    pub(super) fn held_bytes(&self) -> u64 {
        self.held().map(|bytes| bytes.len() as u64).sum()
    }

    pub(super) fn next(&mut self) -> Result<Option<Box<dyn Part + 'a>>> {
        if let Some(held) = self.held.pop_front() {
            return Ok(Some(Box::new(held)));
        }
        let Some(mut rest) = self.rest.take() else { return Ok(None) };
        let part = rest.next()?;
        self.rest = part.is_some().then_some(rest);
        Ok(part)
    }
}
