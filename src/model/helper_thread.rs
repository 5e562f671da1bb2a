//! Threads that borrow from their starter, and that begin at once on another core.
//!
//! Starting a thread costs as much as parsing several templates, so a helper stays for the next job. It runs only what
//! it is handed. Linux may queue a thread behind its starter and move it milliseconds later, when a render is over, so
//! helpers are told where to run.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use placement::allowed_cores;

use super::locked;
use super::parallel::STACK_BYTES;

/// Waking a core that went to sleep takes longer than most jobs.
const WAIT_AWAKE: Duration = Duration::from_millis(1);

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;
/// A job for whoever takes it first: its helper, or its starter if the helper is late.
type Offer = Arc<Mutex<Option<Job<'static>>>>;

struct Helper {
    thread: JoinHandle<()>,
    offers: Sender<Offer>,
}

/// Each with the end of its last job.
static IDLE: Mutex<Vec<(Arc<Helper>, Instant)>> = Mutex::new(Vec::new());

fn take_up(offer: &Offer) {
    let job = locked(offer).take();
    job.into_iter().for_each(|job| job());
}

fn receive<T>(from: &Receiver<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < WAIT_AWAKE {
        match from.try_recv() {
            Ok(message) => return Some(message),
            Err(_) => thread::yield_now(),
        }
    }
    from.recv().ok()
}

/// Whether a job would begin at once, and at almost no cost.
pub fn is_one_awake() -> bool {
    locked(&IDLE).last().is_some_and(|(_, since)| since.elapsed() < WAIT_AWAKE)
}

impl Helper {
    /// A helper, and whether it is running already. `None` if the system has no thread to give.
    fn hire() -> Option<(Arc<Helper>, bool)> {
        if let Some((helper, since)) = locked(&IDLE).pop() {
            return Some((helper, since.elapsed() < WAIT_AWAKE));
        }
        let (offers, incoming) = mpsc::channel();
        let serve = move || std::iter::from_fn(|| receive(&incoming)).for_each(|offer| take_up(&offer));
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).ok()?;
        Some((Arc::new(Helper { thread, offers }), false))
    }
}

/// The jobs of one [`scope`].
pub struct Helpers<'a, R> {
    running: Vec<(Offer, Receiver<thread::Result<R>>)>,
    borrowed: PhantomData<&'a mut &'a ()>,
}

/// Every job that `work` starts is done when this returns or unwinds.
pub fn scope<'a, R, T>(work: impl FnOnce(&mut Helpers<'a, R>) -> T) -> T {
    work(&mut Helpers { running: Vec::new(), borrowed: PhantomData })
}

impl<'a, R: Send + 'a> Helpers<'a, R> {
    /// Does nothing if the system has no thread to give.
    pub fn start(&mut self, work: impl FnOnce() -> R + Send + 'a) {
        let Some((helper, is_running)) = Helper::hire() else { return };
        let (core, hired, (sender, result)) = (placement::current_core(), helper.clone(), mpsc::sync_channel(1));
        let job: Job<'a> = Box::new(move || {
            if thread::current().id() == hired.thread.thread().id() {
                placement::leave(core);
            }
            let outcome = panic::catch_unwind(AssertUnwindSafe(work));
            locked(&IDLE).push((hired, Instant::now()));
            drop(sender.send(outcome));
        });
        // SAFETY: `scope` owns every `Helpers` and drops it within `'a`. A job is let go only once it has sent its
        // outcome, and by then all that it borrowed is used up.
        let offer = Arc::new(Mutex::new(Some(unsafe { std::mem::transmute::<Job<'a>, Job<'static>>(job) })));
        self.running.push((offer.clone(), result));
        drop(helper.offers.send(offer));
        if !is_running {
            placement::send_away(&helper.thread, core);
        }
    }

    pub fn started(&self) -> usize {
        self.running.len()
    }

    /// The result of one job, while there is any.
    pub fn finish_one(&mut self) -> Option<R> {
        self.outcome_of_one().map(|outcome| outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    }
}

impl<R> Helpers<'_, R> {
    fn outcome_of_one(&mut self) -> Option<thread::Result<R>> {
        let (offer, result) = self.running.pop()?;
        take_up(&offer);
        Some(receive(&result).expect("a job always sends its outcome"))
    }
}

impl<R> Drop for Helpers<'_, R> {
    fn drop(&mut self) {
        while self.outcome_of_one().is_some() {}
    }
}

#[cfg(target_os = "linux")]
mod placement {
    use std::os::unix::thread::JoinHandleExt;
    use std::sync::LazyLock;
    use std::thread::JoinHandle;

    // SAFETY: the set is plain bits, of the size given.
    static ALLOWED: LazyLock<Option<libc::cpu_set_t>> = LazyLock::new(|| unsafe {
        let mut allowed = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) == 0).then_some(allowed)
    });

    pub fn current_core() -> Option<usize> {
        // SAFETY: it takes no argument and has no precondition.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|core| *core < libc::CPU_SETSIZE as usize)
    }

    pub fn send_away<R>(helper: &JoinHandle<R>, core: Option<usize>) {
        core.into_iter().for_each(|core| move_off(helper.as_pthread_t() as libc::pthread_t, core));
    }

    /// For a helper that got to run before its starter could send it away.
    pub fn leave(core: Option<usize>) {
        if let Some(core) = core.filter(|core| Some(*core) == current_core()) {
            // SAFETY: it takes no argument and has no precondition.
            move_off(unsafe { libc::pthread_self() }, core);
        }
    }

    pub fn allowed_cores() -> Option<usize> {
        // SAFETY: the set is plain bits.
        ALLOWED.as_ref().map(|allowed| unsafe { libc::CPU_COUNT(allowed) } as usize)
    }

    /// Forbidding the core moves the thread; allowing it again leaves the scheduler free. A failure costs only time.
    fn move_off(thread: libc::pthread_t, core: usize) {
        let Some(allowed) = &*ALLOWED else { return };
        let mut others = *allowed;
        // SAFETY: the sets have the size given, `core` lies within them, and the thread is not yet joined.
        unsafe {
            libc::CPU_CLR(core, &mut others);
            libc::pthread_setaffinity_np(thread, size_of_val(allowed), &others);
            libc::pthread_setaffinity_np(thread, size_of_val(allowed), allowed);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod placement {
    pub fn current_core() -> Option<usize> {
        None
    }

    pub fn send_away<R>(_: &std::thread::JoinHandle<R>, _: Option<usize>) {}

    pub fn allowed_cores() -> Option<usize> {
        None
    }

    pub fn leave(_: Option<usize>) {}
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_job_runs_beside_its_starter() {
        let meeting = Barrier::new(2);
        let other = scope(|helpers| {
            helpers.start(|| (meeting.wait(), thread::current().id()).1);
            meeting.wait();
            helpers.finish_one()
        });
        assert!(other.is_some_and(|other| other != thread::current().id()));
    }

    #[test]
    fn every_job_runs_once_before_its_scope_ends() {
        let done = AtomicUsize::new(0);
        for round in 1..=200 {
            scope(|helpers| (0..3).for_each(|_| helpers.start(|| done.fetch_add(1, Ordering::Relaxed))));
            assert_eq!(done.load(Ordering::Relaxed), round * 3);
        }
    }

    #[test]
    #[should_panic(expected = "in the job")]
    fn a_panic_reaches_the_starter() {
        scope(|helpers| {
            helpers.start(|| panic!("in the job"));
            helpers.finish_one()
        });
    }
}
