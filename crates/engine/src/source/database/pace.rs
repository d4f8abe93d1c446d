//! Decides how much of a table, or how many large objects, the next part should take.
//!
//! Only sizes on disk, called *weights* here, are known in advance. What they turn into is learnt
//! from the parts that have finished.

use parking_lot::Mutex;

use crate::source::Demand;

/// Below this, a part's round trip costs more than an even finish gains.
const SMALLEST_PART: u64 = 128 << 10;

/// Dead rows produce nothing, but the pages after them may be full.
const LOWEST_YIELD: f64 = 0.25;

/// Whether a weight says much about the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Plain,
    /// It may expand a hundredfold, so parts start small and double.
    Compressed,
}

pub(super) struct Pace {
    storage: Storage,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    total_weight: u64,
    /// Sums in which each part halves the share of those before it.
    recent_weight: f64,
    recent_bytes: f64,
}

impl Pace {
    pub(super) fn new(storage: Storage) -> Pace {
        Pace { storage, seen: Mutex::default() }
    }

    pub(super) fn record(&self, weight: u64, bytes: u64) {
        let mut seen = self.seen.lock();
        seen.total_weight += weight;
        seen.recent_weight = seen.recent_weight / 2.0 + weight as f64;
        seen.recent_bytes = seen.recent_bytes / 2.0 + bytes as f64;
    }

    /// The weight of the next part, when `weight_left` of the whole dump is yet to be handed out.
    pub(super) fn next_weight(&self, demand: Demand, weight_left: u64) -> u64 {
        let seen = self.seen.lock();
        let bytes_per_weight = match seen.total_weight {
            0 => 1.0,
            _ => (seen.recent_bytes / seen.recent_weight).max(LOWEST_YIELD),
        };
        let weight_of = |bytes: u64| (bytes as f64 / bytes_per_weight) as u64;
        let fair_share = weight_left / (2 * demand.readers as u64);
        let proven = match self.storage {
            Storage::Plain => u64::MAX,
            Storage::Compressed => seen.total_weight.max(SMALLEST_PART),
        };
        fair_share
            .max(weight_of(SMALLEST_PART))
            .min(weight_of(demand.part_bytes))
            .min(proven)
            .max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Cut;

    const MB: u64 = 1 << 20;
    const DEMAND: Demand = Demand { part_bytes: 8 * MB, readers: 4, cut: Cut::WhereFree };

    #[test]
    fn parts_shrink_toward_the_end() {
        let pace = Pace::new(Storage::Plain);
        let weights = [1000 * MB, 16 * MB, 0].map(|left| pace.next_weight(DEMAND, left));
        assert_eq!(weights, [8 * MB, 2 * MB, SMALLEST_PART]);
    }

    #[test]
    fn data_that_expands_is_taken_in_lighter_parts() {
        let pace = Pace::new(Storage::Compressed);
        assert_eq!(pace.next_weight(DEMAND, 1000 * MB), SMALLEST_PART);
        pace.record(MB, 16 * MB);
        assert_eq!(pace.next_weight(DEMAND, 1000 * MB), MB / 2);
    }

    #[test]
    fn empty_pages_do_not_make_parts_boundless() {
        let pace = Pace::new(Storage::Plain);
        pace.record(8 * MB, 0);
        assert_eq!(pace.next_weight(DEMAND, 1000 * MB), 32 * MB);
    }
}
