//! Sets of the keys and tests that something depends on. Each set is stored once and named by a number, so a value
//! carries its set in four bytes, and joining two sets a second time is one look-up.

use indexmap::IndexSet;

use super::Spot;
use super::keys::{KeyId, Keys, Step};
use crate::model::{FastMap, OrderedMap};

/// A larger set names the keys above its deepest ones instead, which stand for all below them. That keeps the
/// memory linear when a loop adds a key in each round.
const MOST_ATOMS: usize = 512;

/// A set of [`Atom`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cause(u32);

impl Cause {
    pub const NONE: Cause = Cause(0);
}

/// One thing that something depends on.
#[derive(Clone, Copy, PartialEq)]
pub enum Atom {
    /// The content was made from this key.
    Value(KeyId),
    /// This key decided whether the content is there, or which content it is.
    Condition(KeyId),
    /// This test did. The keys that it read are in the set too, as conditions.
    Test(TestId),
}

/// An [`Atom`] as a plain number, so that a set is hashed, compared and merged quickly. The top two bits tell its kind,
/// so values sort before conditions, and those before tests.
type Packed = u32;

const FIRST_CONDITION: Packed = 1 << 30;
const FIRST_TEST: Packed = 2 << 30;

impl Atom {
    fn pack(self) -> Packed {
        match self {
            Atom::Value(key) => key.0,
            Atom::Condition(key) => FIRST_CONDITION + key.0,
            Atom::Test(test) => FIRST_TEST + test.0,
        }
    }

    fn unpack(packed: Packed) -> Atom {
        match packed {
            ..FIRST_CONDITION => Atom::Value(KeyId(packed)),
            FIRST_CONDITION..FIRST_TEST => Atom::Condition(KeyId(packed - FIRST_CONDITION)),
            FIRST_TEST.. => Atom::Test(TestId(packed - FIRST_TEST)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TestId(u32);

/// One outcome of an `if`, a `with` or a loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Test {
    pub spot: Spot,
    pub holds: bool,
    /// The keys that it read, as conditions.
    pub reads: Cause,
}

/// All the sets of one release.
pub struct Causes {
    pub keys: Keys,
    /// Each is sorted. The first is empty.
    sets: IndexSet<Box<[Packed]>, foldhash::fast::RandomState>,
    /// Each with what stands under it.
    tests: OrderedMap<Test, Cause>,
    unions: FastMap<(Cause, Cause), Cause>,
    /// What [`Causes::as_condition`] has worked out.
    conditions: FastMap<Cause, Cause>,
}

impl Default for Causes {
    fn default() -> Causes {
        Causes {
            keys: Keys::default(),
            sets: IndexSet::from_iter([Box::default()]),
            tests: OrderedMap::default(),
            unions: FastMap::default(),
            conditions: FastMap::default(),
        }
    }
}

/// The atoms of two sorted sets, sorted and each once.
fn merged(mut one: &[Packed], mut other: &[Packed]) -> Vec<Packed> {
    let mut atoms = Vec::with_capacity(one.len() + other.len());
    while let (Some(&left), Some(&right)) = (one.first(), other.first()) {
        atoms.push(left.min(right));
        one = &one[usize::from(left <= right)..];
        other = &other[usize::from(right <= left)..];
    }
    atoms.extend_from_slice(one);
    atoms.extend_from_slice(other);
    atoms
}

impl Causes {
    fn packed(&self, cause: Cause) -> &[Packed] {
        &self.sets[cause.0 as usize]
    }

    /// The values of a set, then its conditions, then its tests in the order in which they first ran.
    pub fn atoms(&self, cause: Cause) -> impl DoubleEndedIterator<Item = Atom> + ExactSizeIterator {
        self.packed(cause).iter().copied().map(Atom::unpack)
    }

    /// The paths of the keys that are conditions in a set.
    pub fn paths_of_conditions(&self, cause: Cause) -> Vec<Vec<Step>> {
        let path = |atom: Atom| if let Atom::Condition(key) = atom { Some(self.keys.path(key)) } else { None };
        self.atoms(cause).filter_map(path).collect()
    }

    pub fn test(&self, id: TestId) -> Test {
        *self.tests.get_index(id.0 as usize).expect("only `under_test` makes ids").0
    }

    /// Each outcome of each test so far.
    pub fn all_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.keys()
    }

    /// The set of one atom.
    pub fn of(&mut self, atom: Atom) -> Cause {
        let only = [atom.pack()];
        Cause(self.sets.get_index_of(&only[..]).unwrap_or_else(|| self.sets.insert_full(only.into()).0) as u32)
    }

    fn intern(&mut self, mut atoms: Vec<Packed>, most: usize) -> Cause {
        atoms.sort_unstable();
        atoms.dedup();
        self.intern_sorted(atoms, most)
    }

    fn intern_sorted(&mut self, mut atoms: Vec<Packed>, most: usize) -> Cause {
        if atoms.len() > most {
            self.coarsen(&mut atoms, most / 2);
        }
        Cause(self.sets.insert_full(atoms.into()).0 as u32)
    }

    /// Drops the later tests, and replaces the deepest keys by their parents, until at most `wanted` atoms are left.
    fn coarsen(&self, atoms: &mut Vec<Packed>, wanted: usize) {
        let keys = atoms.partition_point(|atom| *atom < FIRST_TEST);
        atoms.truncate(keys + wanted / 4);

        let depth_of = |atom: &Packed| match Atom::unpack(*atom) {
            Atom::Value(key) | Atom::Condition(key) => self.keys.depth(key),
            Atom::Test(_) => 0,
        };
        while atoms.len() > wanted {
            let deepest = atoms.iter().map(depth_of).max().unwrap_or(0);
            for packed in atoms.iter_mut().filter(|atom| depth_of(atom) == deepest) {
                let mut atom = Atom::unpack(*packed);
                if let Atom::Value(key) | Atom::Condition(key) = &mut atom {
                    *key = self.keys.parent(*key);
                }
                *packed = atom.pack();
            }
            atoms.sort_unstable();
            atoms.dedup();
        }
    }

    /// The same set, or a coarser one with at most `most` atoms, of which there must be room for eight.
    pub fn at_most(&mut self, cause: Cause, most: usize) -> Cause {
        if self.packed(cause).len() <= most { cause } else { self.intern_sorted(self.packed(cause).to_vec(), most) }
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
        let one = self.packed(pair.0);
        let other = self.packed(pair.1);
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
        self.intern_sorted(self.merged_by_halves(&causes), MOST_ATOMS)
    }

    /// The atoms of several sets. Those mostly have much in common, so merging them leaves far less to do than sorting.
    fn merged_by_halves(&self, causes: &[Cause]) -> Vec<Packed> {
        match causes {
            [only] => self.packed(*only).to_vec(),
            [one, other] => merged(self.packed(*one), self.packed(*other)),
            _ => {
                let (first, second) = causes.split_at(causes.len() / 2);
                merged(&self.merged_by_halves(first), &self.merged_by_halves(second))
            }
        }
    }

    /// The set with each value turned into a condition, for something that they choose and do not make.
    pub fn as_condition(&mut self, cause: Cause) -> Cause {
        if self.packed(cause).first().is_none_or(|first| *first >= FIRST_CONDITION) {
            return cause;
        }
        if let Some(known) = self.conditions.get(&cause) {
            return *known;
        }
        let turned = |atom: Atom| if let Atom::Value(key) = atom { Atom::Condition(key) } else { atom };
        let conditions = self.intern(self.atoms(cause).map(turned).map(Atom::pack).collect(), MOST_ATOMS);
        self.conditions.insert(cause, conditions);
        conditions
    }

    /// The set without its values.
    pub fn only_conditions(&mut self, cause: Cause) -> Cause {
        let atoms = self.packed(cause);
        match atoms.partition_point(|atom| *atom < FIRST_CONDITION) {
            0 => cause,
            values => self.intern_sorted(atoms[values..].to_vec(), MOST_ATOMS),
        }
    }

    /// The keys of a set as conditions, without its tests.
    pub fn keys_read(&mut self, cause: Cause) -> Cause {
        let cause = self.as_condition(cause);
        let atoms = self.packed(cause);
        match atoms.partition_point(|atom| *atom < FIRST_TEST) {
            keys if keys == atoms.len() => cause,
            keys => self.intern_sorted(atoms[..keys].to_vec(), MOST_ATOMS),
        }
    }

    /// What stands under a test, given the result of [`Causes::keys_read`] for its subject.
    pub fn under_test(&mut self, spot: Spot, holds: bool, reads: Cause) -> Cause {
        let test = Test { spot, holds, reads };
        if let Some(known) = self.tests.get(&test) {
            return *known;
        }
        let own = Atom::Test(TestId(self.tests.len() as u32)).pack();
        let cause = self.intern_sorted(merged(self.packed(reads), &[own]), MOST_ATOMS);
        self.tests.insert(test, cause);
        cause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert!(causes.atoms(all).any(|atom| atom == Atom::Value(list)));
    }
}
