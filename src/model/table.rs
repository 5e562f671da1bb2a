//! Entries by text key, in the order they came.
//!
//! Most maps have a few keys, which are searched sooner than hashed and need no index beside them.

use super::{OrderedMap, Text};

const FEW: usize = 12;

#[derive(Clone, Debug)]
pub enum Table<V> {
    Few(Vec<(Text, V)>),
    Many(Box<OrderedMap<Text, V>>),
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Table::Few(Vec::new())
    }
}

/// Keys that are alike, such as `podLabels` and `podAffinity`, mostly differ in their length or their end.
#[inline]
fn position<V>(entries: &[(Text, V)], key: &[u8]) -> Option<usize> {
    entries.iter().position(|(own, _)| own.len() == key.len() && own.last() == key.last() && **own == *key)
}

impl<V> Table<V> {
    pub fn with_capacity(capacity: usize) -> Self {
        match capacity {
            ..=FEW => Table::Few(Vec::with_capacity(capacity)),
            _ => Table::Many(Box::new(OrderedMap::with_capacity_and_hasher(capacity, Default::default()))),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Table::Few(entries) => entries.len(),
            Table::Many(map) => map.len(),
        }
    }

    /// The key's position and its value.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<(usize, &V)> {
        match self {
            Table::Few(entries) => position(entries, key).map(|index| (index, &entries[index].1)),
            Table::Many(map) => map.get_full(key).map(|(index, _, value)| (index, value)),
        }
    }

    pub fn value_mut(&mut self, index: usize) -> &mut V {
        match self {
            Table::Few(entries) => &mut entries[index].1,
            Table::Many(map) => &mut map[index],
        }
    }

    /// An existing key keeps its position.
    #[inline]
    pub fn insert(&mut self, key: Text, value: V) {
        match self {
            Table::Few(entries) => match position(entries, &key) {
                Some(index) => entries[index].1 = value,
                None if entries.len() < FEW => entries.push((key, value)),
                None => *self = Table::Many(Box::new(entries.drain(..).chain([(key, value)]).collect())),
            },
            Table::Many(map) => drop(map.insert(key, value)),
        }
    }

    /// Keeps the order of the other keys.
    pub fn remove(&mut self, index: usize) -> V {
        match self {
            Table::Few(entries) => entries.remove(index).1,
            Table::Many(map) => map.shift_remove_index(index).expect("the position is of this table").1,
        }
    }

    /// Takes constant time, as the last entry fills the gap.
    pub fn swap_remove(&mut self, index: usize) -> V {
        match self {
            Table::Few(entries) => entries.swap_remove(index).1,
            Table::Many(map) => map.swap_remove_index(index).expect("the position is of this table").1,
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut V) -> bool) {
        match self {
            Table::Few(entries) => entries.retain_mut(|(key, value)| keep(key, value)),
            Table::Many(map) => map.retain(keep),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &V)> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| match self {
            Table::Few(entries) => (&entries[index].0, &entries[index].1),
            Table::Many(map) => map.get_index(index).expect("the position is of this table"),
        })
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut V)> {
        let (few, many) = match self {
            Table::Few(entries) => (entries.iter_mut(), Default::default()),
            Table::Many(map) => (Default::default(), map.iter_mut()),
        };
        few.map(|(key, value)| (&*key, value)).chain(many)
    }
}

impl<V> FromIterator<(Text, V)> for Table<V> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (Text, V)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut table = Table::with_capacity(entries.size_hint().0);
        entries.for_each(|(key, value)| table.insert(key, value));
        table
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::seeded::config;

    proptest! {
        #![proptest_config(config(300))]

        #[test]
        fn it_behaves_as_an_ordered_map(steps in prop::collection::vec((0..16u8, "[ab]{0,4}"), 0..80)) {
            let (mut table, mut plain) = (Table::default(), OrderedMap::<Text, usize>::default());
            for (number, (action, key)) in steps.into_iter().enumerate() {
                let key = Text::from(key);
                let found = table.find(&key).map(|(index, value)| (index, *value));
                prop_assert_eq!(found, plain.get_full(&key).map(|(index, _, value)| (index, *value)));
                match (action, found) {
                    (0, Some((index, _))) => prop_assert_eq!(Some(table.remove(index)), plain.shift_remove(&key)),
                    (1, Some((index, _))) => prop_assert_eq!(Some(table.swap_remove(index)), plain.swap_remove(&key)),
                    (2, Some(_)) => {
                        table.retain(|_, value| *value % 5 != 0);
                        plain.retain(|_, value| *value % 5 != 0);
                    }
                    _ => {
                        table.insert(key.clone(), number);
                        plain.insert(key, number);
                    }
                }
                prop_assert!(table.iter().eq(plain.iter()) && table.iter_mut().eq(plain.iter_mut()));
            }
        }
    }
}
