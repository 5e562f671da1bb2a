//! Stops a thread that runs foreign code before that code takes too much memory.
//!
//! An allocation cannot fail with an error: it ends the process. So the program's allocator asks [`admit`] before it
//! turns to the system, and a thread that is refused sleeps for good. Whoever waits for it reports the limit.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

pub struct MemoryGate {
    largest_request: AtomicUsize,
    has_stopped: AtomicBool,
}

thread_local! {
    /// It has no destructor, since registering one would allocate.
    static GATE: Cell<*const MemoryGate> = const { Cell::new(ptr::null()) };
}

impl MemoryGate {
    pub fn new(largest_request: usize) -> MemoryGate {
        MemoryGate { largest_request: largest_request.into(), has_stopped: false.into() }
    }

    /// Runs `work`, which must take any lock that other threads need only inside [`lifted`].
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> T {
        with_gate(self, work)
    }

    /// Refuses every further request.
    pub fn close(&self) {
        self.largest_request.store(0, Ordering::Relaxed);
    }

    pub fn has_stopped_its_thread(&self) -> bool {
        self.has_stopped.load(Ordering::Relaxed)
    }
}

/// Runs `work` with no gate.
pub fn lifted<T>(work: impl FnOnce() -> T) -> T {
    with_gate(ptr::null(), work)
}

fn with_gate<T>(gate: *const MemoryGate, work: impl FnOnce() -> T) -> T {
    struct Restore(*const MemoryGate);

    impl Drop for Restore {
        fn drop(&mut self) {
            GATE.set(self.0);
        }
    }

    let _restore = Restore(GATE.replace(gate));
    work()
}

/// Returns only if this thread may take so many bytes from the system.
#[inline]
pub fn admit(bytes: usize) {
    // SAFETY: the pointer is set only while `guard` runs, which borrows the gate.
    let Some(gate) = (unsafe { GATE.get().as_ref() }) else { return };
    if bytes > gate.largest_request.load(Ordering::Relaxed) {
        gate.has_stopped.store(true, Ordering::Relaxed);
        loop {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }
}
