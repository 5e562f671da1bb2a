//! A second run of a command that failed, made only for its error. It decrypts nothing, asks no Vault, and writes and
//! prints nothing, so its error can show no secret in any form.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// From now until the process ends, whatever it runs is a rehearsal.
pub fn begin() {
    IS_ON.store(true, Ordering::Relaxed);
}

pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}
