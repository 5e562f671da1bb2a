//! Makes Ctrl-C and `kill` wait for the moment in which files are moved into place.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::model::locked;

const SIGNALS: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

/// The signal that came while they were held back, or zero.
static PENDING: AtomicI32 = AtomicI32::new(0);
/// The handlers belong to the whole process, so only one thread may change them at a time.
static TURN: Mutex<()> = Mutex::new(());

/// When this is dropped, a signal that came meanwhile has its usual effect.
pub struct HeldBack {
    earlier: [libc::sighandler_t; SIGNALS.len()],
    _turn: MutexGuard<'static, ()>,
}

pub fn hold_back() -> HeldBack {
    extern "C" fn note(signal: c_int) {
        PENDING.store(signal, Ordering::Relaxed);
    }
    let turn = locked(&TURN);
    let handler = note as extern "C" fn(c_int) as libc::sighandler_t;
    // SAFETY: the handler only stores into an atomic, which is allowed at any moment.
    HeldBack { earlier: SIGNALS.map(|signal| unsafe { libc::signal(signal, handler) }), _turn: turn }
}

impl Drop for HeldBack {
    fn drop(&mut self) {
        for (signal, handler) in SIGNALS.into_iter().zip(self.earlier) {
            // SAFETY: this is the handler that the signal had before.
            unsafe { libc::signal(signal, handler) };
        }
        let pending = PENDING.swap(0, Ordering::Relaxed);
        if pending != 0 {
            // SAFETY: raising a signal has no precondition.
            unsafe { libc::raise(pending) };
        }
    }
}
