//! Work that applications and clusters share.

use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use super::{FastMap, locked};

/// Computes each key's value once. Threads that want a value in the making wait for it.
pub struct Memo<K, V>(Mutex<FastMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// `compute` must not ask for the same key again, which would wait for ever.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let slot = locked(&self.0).entry(key).or_default().clone();
        slot.get_or_init(compute).clone()
    }

    /// The key's value, if it has been computed.
    pub fn peek(&self, key: &K) -> Option<V> {
        locked(&self.0).get(key)?.get().cloned()
    }
}
