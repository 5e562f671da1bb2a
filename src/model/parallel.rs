//! Runs independent tasks on the spare cores, with results in input order.
//!
//! No thread is started before it has work, and none steals any: that deadlocks when a task that is filling a
//! [`Memo`](super::Memo) picks up another task that waits for the same entry.

use std::cmp::Reverse;
use std::panic;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Scope, ScopedJoinHandle};

use super::other_side::{Watched, watch};
use super::{Result, error, panics, tracing};

/// The stack of each thread that renders. The limit `depth` is sized for it. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 16 << 20;
/// How many tasks may wait for servers at a time.
const WAITING_AT_ONCE: usize = 8;

/// What the user allows.
static THREADS: OnceLock<usize> = OnceLock::new();
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
static USES_NETWORK: AtomicBool = AtomicBool::new(false);
/// Threads at work, and not waiting for others.
static BUSY: AtomicIsize = AtomicIsize::new(1);

/// Caps the threads of this process. Only the first call has an effect.
pub fn limit_threads(count: usize) {
    THREADS.get_or_init(|| count.max(1));
}

/// From now on a task may be waiting for a download, and so more of them run than there are cores.
pub fn expect_waiting() {
    USES_NETWORK.store(true, Ordering::Relaxed);
}

/// The right to run one more thread.
struct Permit;

impl Permit {
    fn take() -> Option<Permit> {
        let fewest = if USES_NETWORK.load(Ordering::Relaxed) { WAITING_AT_ONCE } else { 1 };
        let may_join = |busy: usize| match THREADS.get() {
            Some(threads) => busy < *threads,
            None => busy < fewest || busy < *CORES,
        };
        let one_more = |busy: isize| may_join(busy.try_into().unwrap_or(0)).then_some(busy + 1);
        BUSY.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok().map(|_| Permit)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Starts `work` on a new thread, unless no core is spare or the system has no thread to give.
fn start_helper<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> R + Send + 'scope,
) -> Option<ScopedJoinHandle<'scope, Watched<R>>> {
    let permit = Permit::take()?;
    let traces = tracing::choice();
    let run = move || {
        let _held = permit;
        watch(|| tracing::with_traces(traces, work))
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).ok()
}

/// Waits for a helper. If it panicked, the panic goes on in this thread.
fn result_of<R>(helper: ScopedJoinHandle<'_, Watched<R>>) -> R {
    // The helper may have work to share, so it gets this thread's core.
    BUSY.fetch_sub(1, Ordering::Relaxed);
    let outcome = helper.join();
    BUSY.fetch_add(1, Ordering::Relaxed);
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)).into_inner()
}

/// Runs `work` on a thread with [`STACK_BYTES`] of stack, and turns a panic into an error.
///
/// Every way into this crate starts here, so that deep input meets a limit whatever stack the caller's thread has.
pub fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || panics::catch(work));
        let thread = thread.map_err(|cause| error!("cannot start a thread: {cause}"))?;
        thread.join().expect("its panics are caught")
    })
}

/// `items.iter().map(task).collect()`, shared between this thread and any that are spare.
pub fn map<T: Sync, R: Send>(items: &[T], task: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if items.len() < 2 {
        return items.iter().map(task).collect();
    }
    let next = AtomicUsize::new(0);
    let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < items.len());
    let run = |index: usize| (index, task(&items[index]));
    let run_rest = || std::iter::from_fn(claim).map(run).collect::<Vec<_>>();

    let mut done = Vec::with_capacity(items.len());
    thread::scope(|scope| {
        let mut helpers = Vec::new();
        while let Some(index) = claim() {
            // Cores come free while we work, so ask again before each task.
            let wanted = items.len().saturating_sub(index + 1 + helpers.len());
            helpers.extend((0..wanted).map_while(|_| start_helper(scope, run_rest)));
            done.push(run(index));
        }
        done.extend(helpers.into_iter().flat_map(result_of));
    });

    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// [`map`] where the work repays starting a thread. Otherwise all runs on this one.
pub fn map_if<T: Sync, R: Send>(is_worth_a_thread: bool, items: &[T], task: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if is_worth_a_thread { map(items, task) } else { items.iter().map(task).collect() }
}

/// [`map`] for tasks of very different sizes. The largest start first, so that no core is left alone with one at the end.
pub fn map_largest_first<T: Sync, R: Send>(
    items: &[T],
    size_of: impl Fn(&T) -> usize,
    task: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_cached_key(|index| Reverse(size_of(&items[*index])));

    let mut done = map(&order, |index| (*index, task(&items[*index])));
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs `own` on this thread, and `other` on a spare one or else on this one too.
pub fn beside<A, B: Send>(own: impl FnOnce() -> A, other: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| match start_helper(scope, &other) {
        Some(helper) => (own(), result_of(helper)),
        None => {
            let early = other();
            (own(), early)
        }
    })
}

/// `items.iter().find_map(task)`, shared in the same way.
pub fn find_map<'a, T: Sync, R: Send>(items: &'a [T], task: impl Fn(&'a T) -> Option<R> + Sync) -> Option<R> {
    let first = AtomicUsize::new(usize::MAX);
    let results = map(&(0..items.len()).collect::<Vec<_>>(), |&index| {
        let found = (index < first.load(Ordering::Relaxed)).then(|| task(&items[index]))??;
        first.fetch_min(index, Ordering::Relaxed);
        Some(found)
    });
    results.into_iter().flatten().next()
}

/// `items.iter().find(test)`, shared in the same way.
pub fn find<T: Sync>(items: &[T], test: impl Fn(&T) -> bool + Sync) -> Option<&T> {
    find_map(items, |item| test(item).then_some(item))
}

/// [`map`] for tasks that each start by asking a server.
pub fn map_waiting<T: Sync, R: Send>(items: &[T], task: impl Fn(&T) -> R + Sync) -> Vec<R> {
    expect_waiting();
    map(items, task)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_match_is_found() {
        let numbers: Vec<usize> = (1..500).collect();
        assert!((1..600).all(|by| super::find(&numbers, |n| n % by == 0) == numbers.iter().find(|n| *n % by == 0)));
    }

    #[test]
    fn results_keep_input_order_when_the_largest_go_first() {
        let numbers: Vec<usize> = (0..50).map(|n| n * 7 % 11).collect();
        assert_eq!(super::map_largest_first(&numbers, |n| *n, |n| *n), numbers);
    }

    #[test]
    fn results_keep_input_order_when_nested() {
        let numbers: Vec<usize> = (0..50).collect();
        let sums = super::map(&numbers, |n| super::map(&numbers, |m| n * m).iter().sum::<usize>());
        assert_eq!(sums, numbers.iter().map(|n| n * 1225).collect::<Vec<_>>());
    }
}
