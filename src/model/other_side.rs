//! Tells whether a piece of work has read anything that differs on the other side of a comparison.
//!
//! Work that has not would give the same result there, so `diff` does it once. The tree of the new side calls
//! [`note_difference`] whenever the old one would answer otherwise, about a file, an absent file or a folder's entries.
//!
//! Two things could hide such a read from the work that depends on it:
//! - A cache answers in its place. So [`Memo`](super::Memo) and [`MemoCell`](super::MemoCell) note the difference again
//!   for everybody who gets the cached value, and no other cache may hold what was read from a tree.
//! - It happens on another thread. [`parallel`](super::parallel) hands it on. On any other thread nobody knows whose
//!   read it was, so from then on all work counts as having read a difference.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    /// Whether the innermost [`watch`] of this thread has met a difference. `None` outside of any.
    static HAS_MET_ONE: Cell<Option<bool>> = const { Cell::new(None) };
}

static HAS_UNWATCHED_ONE: AtomicBool = AtomicBool::new(false);

/// The result of some work, and whether it can be another on the other side.
#[derive(Clone)]
pub struct Watched<T> {
    value: T,
    has_met_difference: bool,
}

impl<T> Watched<T> {
    /// The result, for work that goes on with it and so depends on all that it depends on.
    pub fn get(&self) -> &T {
        if self.has_met_difference {
            note_difference();
        }
        &self.value
    }

    /// The same as [`Watched::get`], by value.
    pub fn into_inner(self) -> T {
        self.get();
        self.value
    }

    /// The result, for work that serves one side alone.
    pub fn ignoring_differences(self) -> T {
        self.value
    }

    /// The result, if the same work gives it on the other side too.
    pub fn if_same_on_other_side(self) -> Option<T> {
        self.holds_on_other_side().then_some(self.value)
    }

    /// Whether the same work gives the same result on the other side.
    pub fn holds_on_other_side(&self) -> bool {
        !self.has_met_difference && !HAS_UNWATCHED_ONE.load(Ordering::Relaxed)
    }
}

/// Notes that the running work has read something that differs on the other side.
pub fn note_difference() {
    match HAS_MET_ONE.get() {
        Some(_) => HAS_MET_ONE.set(Some(true)),
        None => HAS_UNWATCHED_ONE.store(true, Ordering::Relaxed),
    }
}

/// Runs `work`, and finds out whether it reads a difference. If it does, so has any work around it.
pub fn watch<T>(work: impl FnOnce() -> T) -> Watched<T> {
    /// Goes back to the outer watch, after a panic too.
    struct Outer(Option<bool>);

    impl Drop for Outer {
        fn drop(&mut self) {
            let has_met_one = HAS_MET_ONE.get() == Some(true);
            HAS_MET_ONE.set(self.0.map(|earlier| earlier || has_met_one));
        }
    }

    let _outer = Outer(HAS_MET_ONE.replace(Some(false)));
    let value = work();
    Watched { value, has_met_difference: HAS_MET_ONE.get() == Some(true) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Memo, MemoCell, parallel};

    #[test]
    fn a_difference_reaches_the_work_around_it_and_no_other() {
        let outer = watch(|| [watch(note_difference).has_met_difference, watch(|| ()).has_met_difference]);
        assert_eq!((outer.value, outer.has_met_difference), ([true, false], true));
    }

    #[test]
    fn a_cached_value_carries_its_difference_to_every_user() {
        let memo = Memo::<&str, ()>::default();
        let cell = MemoCell::default();
        for _ in 0..2 {
            assert!(watch(|| memo.get("edited", note_difference)).has_met_difference);
            assert!(!watch(|| memo.get("same", || ())).has_met_difference);
            assert!(watch(|| *cell.get_or_init(note_difference)).has_met_difference);
        }
        assert!(watch(|| memo.peek(&"edited")).has_met_difference);
    }

    #[test]
    fn a_difference_comes_back_from_any_thread() {
        let numbers: Vec<usize> = (0..2_000).collect();
        for chosen in [0, 1_000, 1_999] {
            let task = |number: &usize| (*number == chosen).then(note_difference);
            assert!(watch(|| parallel::map(&numbers, task)).has_met_difference);
        }
        assert!(watch(|| parallel::beside(|| (), note_difference)).has_met_difference);
    }
}
