//! A cache whose memory is bounded, for what many clusters of a fleet have in common.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Mutex;

use super::{FastMap, locked};

/// Remembers values until they take `MOST_BYTES` together, and then forgets them all.
///
/// What the clusters share is back after the next of them, so there is no need to know which entry was used last.
/// Unlike a [`Memo`](super::Memo), it does not tell whether a value differs on the other side of a comparison.
pub struct Recent<K, V, const MOST_BYTES: usize>(Mutex<Entries<K, V>>);

struct Entries<K, V> {
    values: FastMap<K, V>,
    bytes: usize,
}

impl<K, V, const MOST_BYTES: usize> Default for Recent<K, V, MOST_BYTES> {
    fn default() -> Self {
        Recent(Mutex::new(Entries { values: FastMap::default(), bytes: 0 }))
    }
}

impl<K: Eq + Hash, V: Clone, const MOST_BYTES: usize> Recent<K, V, MOST_BYTES> {
    /// The value of a key, if it is still remembered.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        locked(&self.0).values.get(key).cloned()
    }

    /// Remembers a value, which adds about `bytes` to the memory in use.
    pub fn insert(&self, key: K, value: V, bytes: usize) {
        let mut entries = locked(&self.0);
        if entries.bytes > MOST_BYTES {
            *entries = Entries { values: FastMap::default(), bytes: 0 };
        }
        entries.bytes += bytes;
        entries.values.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_is_forgotten_past_the_bound() {
        let recent = Recent::<&str, u8, 10>::default();
        recent.insert("first", 1, 6);
        recent.insert("second", 2, 6);
        assert_eq!([recent.get("first"), recent.get("second")], [Some(1), Some(2)]);

        recent.insert("third", 3, 6);
        assert_eq!([recent.get("first"), recent.get("second"), recent.get("third")], [None, None, Some(3)]);
    }
}
