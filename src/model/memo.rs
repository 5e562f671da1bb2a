//! Work that applications and clusters share.
//!
//! What is read from a tree must be cached in one of these two types, and in no plain `OnceLock`: they tell each user of
//! a value whether it differs on the [other side](super::other_side) of a comparison.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use super::other_side::{Watched, watch};
use super::{FastMap, locked};

/// Computes one value once. Threads that want it in the making wait for it.
pub struct MemoCell<V>(OnceLock<Watched<V>>);

impl<V> Default for MemoCell<V> {
    fn default() -> Self {
        MemoCell(OnceLock::new())
    }
}

impl<V> MemoCell<V> {
    /// `compute` must not ask for the same cell again, which would wait for ever.
    pub fn get_or_init(&self, compute: impl FnOnce() -> V) -> &V {
        self.0.get_or_init(|| watch(compute)).get()
    }

    /// The value, if it has been computed.
    pub fn get(&self) -> Option<&V> {
        self.0.get().map(Watched::get)
    }
}

/// Computes each key's value once. Threads that want a value in the making wait for it.
pub struct Memo<K, V>(Mutex<FastMap<K, Arc<MemoCell<V>>>>);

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

    /// The same as [`Memo::get`], for a key that is mostly known already, and so need not be copied.
    pub fn get_by<Q>(&self, key: &Q, compute: impl FnOnce() -> V) -> V
    where
        K: Borrow<Q>,
        Q: ToOwned<Owned = K> + Eq + Hash + ?Sized,
    {
        self.peek(key).unwrap_or_else(|| self.get(key.to_owned(), compute))
    }

    /// The key's value, if it has been computed.
    pub fn peek<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        locked(&self.0).get(key)?.get().cloned()
    }
}
