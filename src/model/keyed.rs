//! Values under keys of text, in the order in which the keys came. Both kinds of map in this crate store their entries so.
//!
//! Nearly every map of a manifest or a values file has only a few keys. Looking through those is quicker than hashing one,
//! and needs no table, so only a larger map gets an index.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Text;

/// A map with at most this many keys has no index.
const FEW: usize = 12;

#[derive(Clone, Debug)]
pub struct Keyed<V> {
    entries: Vec<(Text, V)>,
    index: Option<Box<Index>>,
}

/// The position of each key among the entries.
#[derive(Clone, Debug)]
struct Index {
    positions: HashTable<u32>,
    hasher: RandomState,
}

impl Index {
    /// For entries whose keys are distinct, with room for `capacity` of them.
    fn of<V>(entries: &[(Text, V)], capacity: usize) -> Box<Index> {
        let mut index = Index { positions: HashTable::with_capacity(capacity), hasher: RandomState::default() };
        (0..entries.len()).for_each(|position| index.add(entries, position));
        Box::new(index)
    }

    fn add<V>(&mut self, entries: &[(Text, V)], position: usize) {
        let hash_at = |position: &u32| self.hasher.hash_one(&*entries[*position as usize].0);
        self.positions.insert_unique(hash_at(&(position as u32)), position as u32, hash_at);
    }

    /// Takes the entry at a position out of the index.
    fn remove(&mut self, key: &[u8], position: usize) {
        if let Ok(found) = self.positions.find_entry(self.hasher.hash_one(key), |other| *other as usize == position) {
            found.remove();
        }
    }
}

impl<V> Default for Keyed<V> {
    fn default() -> Self {
        Keyed::with_capacity(0)
    }
}

impl<V> Keyed<V> {
    pub fn with_capacity(capacity: usize) -> Self {
        let entries = Vec::with_capacity(capacity);
        let index = (capacity > FEW).then(|| Index::of(&entries, capacity));
        Keyed { entries, index }
    }

    /// The keys with their values, in order.
    #[inline]
    pub fn entries(&self) -> &[(Text, V)] {
        &self.entries
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Where a key stands among the entries.
    #[inline]
    pub fn position(&self, key: &[u8]) -> Option<usize> {
        let Some(index) = &self.index else { return self.entries.iter().position(|(own, _)| **own == *key) };
        let is_wanted = |position: &u32| *self.entries[*position as usize].0 == *key;
        index.positions.find(index.hasher.hash_one(key), is_wanted).map(|position| *position as usize)
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    /// The value at a position, to change.
    pub fn value_mut(&mut self, position: usize) -> &mut V {
        &mut self.entries[position].1
    }

    /// A key that is there already keeps its position.
    #[inline]
    pub fn insert(&mut self, key: Text, value: V) {
        if let Some(position) = self.position(&key) {
            self.entries[position].1 = value;
            return;
        }
        self.entries.push((key, value));
        match &mut self.index {
            Some(index) => index.add(&self.entries, self.entries.len() - 1),
            None if self.entries.len() > FEW => self.index = Some(Index::of(&self.entries, self.entries.capacity())),
            None => {}
        }
    }

    /// Removes the entry at a position, and keeps the order of the others.
    pub fn remove(&mut self, position: usize) -> V {
        let (key, value) = self.entries.remove(position);
        if let Some(index) = &mut self.index {
            index.remove(&key, position);
            if position < self.entries.len() {
                index.positions.iter_mut().for_each(|other| *other -= u32::from(*other as usize > position));
            }
        }
        value
    }

    /// Removes the entry at a position in constant time. The last entry takes its place.
    pub fn swap_remove(&mut self, position: usize) -> V {
        let (key, value) = self.entries.swap_remove(position);
        if let Some(index) = &mut self.index {
            index.remove(&key, position);
            if let Some((moved, _)) = self.entries.get(position) {
                index.remove(moved, self.entries.len());
                index.add(&self.entries, position);
            }
        }
        value
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut V) -> bool) {
        let count = self.entries.len();
        self.entries.retain_mut(|(key, value)| keep(key, value));
        if self.entries.len() < count {
            self.index = (self.entries.len() > FEW).then(|| Index::of(&self.entries, self.entries.len()));
        }
    }
}

/// A repeated key keeps its first position and its last value.
impl<V> FromIterator<(Text, V)> for Keyed<V> {
    fn from_iter<I: IntoIterator<Item = (Text, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut keyed = Keyed::with_capacity(pairs.size_hint().0);
        pairs.for_each(|(key, value)| keyed.insert(key, value));
        keyed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::{OrderedMap, seeded};

    proptest! {
        #![proptest_config(seeded::config(300))]

        #[test]
        fn it_agrees_with_a_plain_ordered_map(
            capacity in 0..2 * FEW,
            steps in prop::collection::vec((0..20, 0..4 * FEW), 0..150),
        ) {
            let mut ours = Keyed::with_capacity(capacity);
            let mut plain = OrderedMap::<Text, usize>::default();
            for (round, (action, number)) in steps.into_iter().enumerate() {
                let key = Text::from(format!("key{number}"));
                match (action, ours.position(&key)) {
                    (0, _) => {
                        ours.retain(|_, value| *value % 5 != number % 5);
                        plain.retain(|_, value| *value % 5 != number % 5);
                    }
                    (1..=3, Some(position)) => prop_assert_eq!(Some(ours.remove(position)), plain.shift_remove(&key)),
                    (4..=6, Some(position)) => prop_assert_eq!(Some(ours.swap_remove(position)), plain.swap_remove(&key)),
                    _ => {
                        ours.insert(key.clone(), round);
                        plain.insert(key.clone(), round);
                    }
                }

                prop_assert!(ours.entries().iter().map(|(key, value)| (key, value)).eq(&plain));
                prop_assert_eq!(ours.get(&key), plain.get(&key));
                prop_assert!(plain.keys().enumerate().all(|(position, key)| ours.position(key) == Some(position)));
            }
        }
    }
}
