//! Bounds the work of many releases together, where each already has a limit of its own.
//!
//! One chart that runs away, listed a thousand times, would otherwise take a thousand times as long to be refused.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Limit, Limits, Result};

/// A task may spend the limit `steps` divided by this for free, so that any number of ordinary ones fit.
const FREE_PART: usize = 50;
/// Beyond that, all tasks together may spend this many times the limit.
const SHARED_MULTIPLE: usize = 3;

thread_local! {
    /// The steps of all work that has ended on this thread.
    static SPENT_ON_THREAD: Cell<usize> = const { Cell::new(0) };
}

/// Tells every [`SharedSteps::run`] that is under way on this thread of steps that were spent.
pub fn report_steps(steps: usize) {
    SPENT_ON_THREAD.set(SPENT_ON_THREAD.get().wrapping_add(steps));
}

/// The account of tasks that belong together, such as the releases of one helmfile.
#[derive(Default)]
pub struct SharedSteps(AtomicUsize);

impl SharedSteps {
    /// Runs a task and adds its steps to the account, or refuses it because the earlier ones have used that up.
    pub fn run<T>(&self, limits: &Limits, task: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_used_up(limits) {
            let error = limits.exceeded(Limit::Steps, "the templates before this one have run");
            return Err(error.note(format!("together they may take {SHARED_MULTIPLE} times the limit")));
        }

        let before = SPENT_ON_THREAD.get();
        let result = task();
        // One huge request is refused without being worked on, so no task counts for more than the limit.
        let limit = limits.get(Limit::Steps);
        let spent = SPENT_ON_THREAD.get().wrapping_sub(before).min(limit);
        self.0.fetch_add(spent.saturating_sub(limit / FREE_PART), Ordering::Relaxed);
        result
    }

    /// Whether further tasks are refused.
    pub fn is_used_up(&self, limits: &Limits) -> bool {
        self.0.load(Ordering::Relaxed) / SHARED_MULTIPLE > limits.get(Limit::Steps)
    }
}
