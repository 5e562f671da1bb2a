//! Sets of the keys and tests that something depends on. Each set is stored once and named by a number, so a value
//! carries its set in four bytes, and joining two sets a second time is one look-up.

use indexmap::IndexSet;

use super::Spot;
use super::keys::{KeyId, Keys};
use crate::model::FastMap;

/// A larger set names the keys above its deepest ones instead, which stand for all below them. That keeps the
/// memory linear when a loop adds a key in each round.
const MOST_ATOMS: usize = 512;

type Interned<T> = IndexSet<T, foldhash::fast::RandomState>;

/// A set of [`Atom`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cause(u32);

impl Cause {
    pub const NONE: Cause = Cause(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Atom {
    /// The content was made from this key.
    Value(KeyId),
    /// This key decided whether the content is there, or which content it is.
    Condition(KeyId),
    /// This test did. The keys that it read are in the set too, as conditions.
    Test(TestId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TestId(u32);

/// One outcome of an `if`, a `with` or a loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Test {
    pub spot: Spot,
    pub holds: bool,
    /// The keys that it read, as conditions.
    pub reads: Cause,
}

pub struct Causes {
    pub keys: Keys,
    /// Each is sorted. The first is empty.
    sets: Interned<Box<[Atom]>>,
    tests: Interned<Test>,
    unions: FastMap<(Cause, Cause), Cause>,
    /// What [`Causes::as_condition`] has worked out.
    conditions: FastMap<Cause, Cause>,
}

impl Default for Causes {
    fn default() -> Causes {
        Causes {
            keys: Keys::default(),
            sets: Interned::from_iter([Box::default()]),
            tests: Interned::default(),
            unions: FastMap::default(),
            conditions: FastMap::default(),
        }
    }
}

/// The atoms of two sorted sets, sorted and each once.
fn merged(mut one: &[Atom], mut other: &[Atom]) -> Vec<Atom> {
    let mut atoms = Vec::with_capacity(one.len() + other.len());
    while let (Some(left), Some(right)) = (one.first(), other.first()) {
        let order = left.cmp(right);
        atoms.push(if order.is_le() { *left } else { *right });
        one = &one[usize::from(order.is_le())..];
        other = &other[usize::from(order.is_ge())..];
    }
    atoms.extend_from_slice(one);
    atoms.extend_from_slice(other);
    atoms
}

impl Causes {
    pub fn atoms(&self, cause: Cause) -> &[Atom] {
        &self.sets[cause.0 as usize]
    }

    pub fn test(&self, id: TestId) -> Test {
        self.tests[id.0 as usize]
    }

    /// Each outcome of each test so far.
    pub fn all_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter()
    }

    /// The set of one atom.
    pub fn of(&mut self, atom: Atom) -> Cause {
        let known = self.sets.get_index_of(&[atom][..]);
        Cause(known.unwrap_or_else(|| self.sets.insert_full([atom].into()).0) as u32)
    }

    fn intern(&mut self, mut atoms: Vec<Atom>, most: usize) -> Cause {
        atoms.sort();
        atoms.dedup();
        self.intern_sorted(atoms, most)
    }

    fn intern_sorted(&mut self, mut atoms: Vec<Atom>, most: usize) -> Cause {
        if atoms.len() > most {
            self.coarsen(&mut atoms, most / 2);
        }
        Cause(self.sets.insert_full(atoms.into()).0 as u32)
    }

    /// Drops the later tests, and replaces the deepest keys by their parents, until at most `wanted` atoms are left.
    fn coarsen(&self, atoms: &mut Vec<Atom>, wanted: usize) {
        let keys = atoms.partition_point(|atom| !matches!(atom, Atom::Test(_)));
        atoms.truncate(keys + wanted / 4);

        let depth_of = |atom: &Atom| match atom {
            Atom::Value(key) | Atom::Condition(key) => self.keys.depth(*key),
            Atom::Test(_) => 0,
        };
        while atoms.len() > wanted {
            let deepest = atoms.iter().map(depth_of).max().unwrap_or(0);
            for atom in atoms.iter_mut().filter(|atom| depth_of(atom) == deepest) {
                if let Atom::Value(key) | Atom::Condition(key) = atom {
                    *key = self.keys.parent(*key);
                }
            }
            atoms.sort_unstable();
            atoms.dedup();
        }
    }

    /// The same set, or a coarser one with at most `most` atoms, of which there must be room for eight.
    pub fn at_most(&mut self, cause: Cause, most: usize) -> Cause {
        if self.atoms(cause).len() <= most { cause } else { self.intern(self.atoms(cause).to_vec(), most) }
    }

    #[inline]
    pub fn union(&mut self, one: Cause, other: Cause) -> Cause {
        match (one.min(other), one.max(other)) {
            (low, high) if low == Cause::NONE || low == high => high,
            pair => self.union_of_pair(pair),
        }
    }

    fn union_of_pair(&mut self, pair: (Cause, Cause)) -> Cause {
        if let Some(known) = self.unions.get(&pair) {
            return *known;
        }
        let (one, other) = (self.atoms(pair.0), self.atoms(pair.1));
        let atoms = merged(one, other);
        let union = match atoms.len() {
            count if count == one.len() => pair.0,
            count if count == other.len() => pair.1,
            _ => self.intern_sorted(atoms, MOST_ATOMS),
        };
        self.unions.insert(pair, union);
        union
    }

    /// The union of many sets, without storing those on the way.
    pub fn union_of(&mut self, causes: impl IntoIterator<Item = Cause>) -> Cause {
        const FEW: usize = 4;
        let mut causes: smallvec::SmallVec<[Cause; 8]> = causes.into_iter().collect();
        causes.sort_unstable();
        causes.dedup();
        if causes.len() <= FEW {
            return causes.into_iter().fold(Cause::NONE, |all, next| self.union(all, next));
        }
        let atoms = causes.iter().flat_map(|cause| self.atoms(*cause)).copied().collect();
        self.intern(atoms, MOST_ATOMS)
    }

    /// The set with each value turned into a condition, for something that they choose and do not make.
    pub fn as_condition(&mut self, cause: Cause) -> Cause {
        if !matches!(self.atoms(cause).first(), Some(Atom::Value(_))) {
            return cause;
        }
        if let Some(known) = self.conditions.get(&cause) {
            return *known;
        }
        let turned = |atom: &Atom| if let Atom::Value(key) = atom { Atom::Condition(*key) } else { *atom };
        let conditions = self.intern(self.atoms(cause).iter().map(turned).collect(), MOST_ATOMS);
        self.conditions.insert(cause, conditions);
        conditions
    }

    /// The set without its values.
    pub fn only_conditions(&mut self, cause: Cause) -> Cause {
        let atoms = self.atoms(cause);
        match atoms.partition_point(|atom| matches!(atom, Atom::Value(_))) {
            0 => cause,
            values => self.intern(atoms[values..].to_vec(), MOST_ATOMS),
        }
    }

    /// The keys of a set as conditions, without its tests.
    pub fn keys_read(&mut self, cause: Cause) -> Cause {
        let cause = self.as_condition(cause);
        let atoms = self.atoms(cause);
        match atoms.partition_point(|atom| !matches!(atom, Atom::Test(_))) {
            keys if keys == atoms.len() => cause,
            keys => self.intern(atoms[..keys].to_vec(), MOST_ATOMS),
        }
    }

    /// What stands under a test, given the result of [`Causes::keys_read`] for its subject.
    pub fn under_test(&mut self, spot: Spot, holds: bool, reads: Cause) -> Cause {
        let (index, _) = self.tests.insert_full(Test { spot, holds, reads });
        let test = self.of(Atom::Test(TestId(index as u32)));
        self.union(reads, test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::templating::observer::Step;

    #[test]
    fn a_set_that_grows_without_end_still_covers_every_key() {
        let mut causes = Causes::default();
        let list = causes.keys.below(KeyId::ROOT, ["list"]);
        let mut all = Cause::NONE;
        for index in 0..3 * MOST_ATOMS {
            let item = causes.keys.child(list, Step::Index(index));
            let own = causes.of(Atom::Value(item));
            all = causes.union(all, own);
        }
        assert!(causes.atoms(all).len() <= MOST_ATOMS);
        assert!(causes.atoms(all).contains(&Atom::Value(list)));
    }
}
