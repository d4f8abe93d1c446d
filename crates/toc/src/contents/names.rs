//! Schemas, owners, tablespaces and access methods, which many entries share.

use std::num::NonZeroU32;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug)]
pub(super) struct NameId(NonZeroU32);

#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    names: Vec<Box<[u8]>>,
    ids: HashMap<Box<[u8]>, NameId>,
}

impl Names {
    /// `likely` is tried first, which spares most entries a hash: neighbours share their names.
    #[inline]
    pub(super) fn intern(&mut self, name: &[u8], likely: Option<NameId>) -> NameId {
        likely.filter(|&id| self.get(id) == name).unwrap_or_else(|| self.look_up(name))
    }

    fn look_up(&mut self, name: &[u8]) -> NameId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = NameId(NonZeroU32::MIN.saturating_add(self.names.len() as u32));
        self.names.push(name.into());
        self.ids.insert(name.into(), id);
        id
    }

    #[inline]
    pub(super) fn get(&self, id: NameId) -> &[u8] {
        &self.names[id.0.get() as usize - 1]
    }
}
