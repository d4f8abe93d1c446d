//! Deals catalog queries out to connections, in runs.
//!
//! Each round of queries goes through the objects in the same order. A connection that gets the
//! same stretch every time finds those objects in its server process's caches.

use std::ops::Range;

use parking_lot::Mutex;

/// The indexes of the queries that each connection has yet to run.
pub(super) struct Shares(Mutex<Vec<Range<usize>>>);

impl Shares {
    pub(super) fn new(queries: usize, connections: usize) -> Shares {
        let start = |connection| connection * queries / connections;
        Shares(Mutex::new((0..connections).map(|at| start(at)..start(at + 1)).collect()))
    }

    /// The next of a connection's own queries, or else the last of whoever has most left.
    pub(super) fn take(&self, connection: usize) -> Option<usize> {
        let mut shares = self.0.lock();
        let own = shares.get_mut(connection)?.next();
        own.or_else(|| shares.iter_mut().max_by_key(|share| share.len())?.next_back())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_runs_its_own_queries_and_then_everyone_elses() {
        let shares = Shares::new(7, 3);
        assert_eq!(shares.take(0), Some(0));
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| shares.take(1))), [2, 3, 6, 5, 4, 1]);
    }
}
