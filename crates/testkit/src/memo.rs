//! Values that are made once per test process and then shared.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;

/// A map whose values are made on first use. Different keys are made concurrently.
pub(crate) struct Memo<K, V: 'static>(Mutex<BTreeMap<K, &'static OnceLock<V>>>);

impl<K: Ord, V> Memo<K, V> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn get(&self, key: K, make: impl FnOnce() -> V) -> &'static V {
        let cell = *self.0.lock().entry(key).or_insert_with(|| Box::leak(Box::default()));
        cell.get_or_init(make)
    }
}
