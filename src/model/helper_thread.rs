//! A thread that borrows from its starter, and that starts at once on another core.
//!
//! Linux may queue a new thread behind its starter and move it only milliseconds later, when a render is over.

use std::marker::PhantomData;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use placement::allowed_cores;

const STACK_BYTES: usize = 8 << 20;
/// Waking a core that went to sleep takes longer than most helpers still need.
const WAIT_AWAKE: Duration = Duration::from_millis(1);

/// The threads of one [`scope`]. Unlike the standard library's scoped threads, they can be told where to run.
pub struct Helpers<'a, R> {
    running: Vec<(JoinHandle<()>, Receiver<R>)>,
    borrowed: PhantomData<&'a mut &'a ()>,
}

/// Every helper that `work` starts has done its work when this returns or unwinds.
pub fn scope<'a, R, T>(work: impl FnOnce(&mut Helpers<'a, R>) -> T) -> T {
    work(&mut Helpers { running: Vec::new(), borrowed: PhantomData })
}

impl<'a, R: Send + 'a> Helpers<'a, R> {
    /// Does nothing if the system has no thread to give.
    pub fn start(&mut self, work: impl FnOnce() -> R + Send + 'a) {
        let (core, (sender, result)) = (placement::current_core(), mpsc::sync_channel(1));
        let placed = move || {
            placement::leave(core);
            drop(sender.send(work()));
        };
        // SAFETY: `scope` owns every `Helpers` and drops it within `'a`. A handle is let go only once `placed` has ended.
        if let Ok(helper) = unsafe { thread::Builder::new().stack_size(STACK_BYTES).spawn_unchecked(placed) } {
            placement::send_away(&helper, core);
            self.running.push((helper, result));
        }
    }

    pub fn started(&self) -> usize {
        self.running.len()
    }

    /// The result of one helper, while there is any. It does not wait for the system to take the thread down.
    pub fn finish_one(&mut self) -> Option<R> {
        let ((helper, result), start) = (self.running.pop()?, Instant::now());
        while !helper.is_finished() && start.elapsed() < WAIT_AWAKE {
            thread::yield_now();
        }
        helper.is_finished().then(|| result.try_recv().ok()).flatten().or_else(|| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result.try_recv().ok()
        })
    }
}

impl<R> Drop for Helpers<'_, R> {
    fn drop(&mut self) {
        self.running.drain(..).for_each(|(helper, _)| drop(helper.join()));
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
