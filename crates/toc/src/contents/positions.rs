//! Finds an entry's position from its id.

use foldhash::HashMap;

use crate::DumpId;

/// Ids are handed out from 1, so a table serves nearly all. It is bounded, as an archive may lie.
const TABLE_SIZE: usize = 1 << 22;
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub(super) struct Positions {
    table: Vec<u32>,
    beyond: HashMap<DumpId, u32>,
}

impl Positions {
    #[inline]
    pub(super) fn get(&self, id: DumpId) -> Option<usize> {
        let position = self.table.get(id.get() as usize).or_else(|| self.beyond.get(&id));
        position.filter(|&&position| position != ABSENT).map(|&position| position as usize)
    }

    #[inline]
    pub(super) fn set(&mut self, id: DumpId, position: usize) {
        let index = id.get() as usize;
        if index >= TABLE_SIZE {
            self.beyond.insert(id, position as u32);
            return;
        }
        if index >= self.table.len() {
            self.table.resize((index + 1).next_power_of_two(), ABSENT);
        }
        self.table[index] = position as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_found_on_both_sides_of_the_tables_end() {
        let end = TABLE_SIZE as u32;
        let ids = [end, 7, end - 1, 1, i32::MAX as u32].map(|id| DumpId::new(id).unwrap());
        let mut positions = Positions::default();
        for (position, id) in ids.into_iter().enumerate() {
            assert_eq!(positions.get(id), None);
            positions.set(id, position);
        }
        assert_eq!(ids.map(|id| positions.get(id)), [0, 1, 2, 3, 4].map(Some));
    }
}
