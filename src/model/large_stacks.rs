//! Shares out the large stacks that Jinja and Jsonnet run on. Only the pages that are touched cost memory, but each
//! takes its whole size out of a limited address space (`ulimit -v`), so there the threads take turns.

use std::sync::{Condvar, LazyLock, Mutex};

use super::locked;

const MOST_BYTES: usize = 256 << 20;
/// The stacks may take this part of a limited address space.
const SHARE: usize = 8;

static FREE: LazyLock<Mutex<usize>> = LazyLock::new(|| Mutex::new((address_space() / SHARE / MOST_BYTES).max(1)));
static FREED: Condvar = Condvar::new();

/// Where the address space is limited, keeps glibc from reserving 64 MiB of it for each thread that allocates.
///
/// This changes the whole process, so it is for the program to call, before it starts a thread.
pub fn spare_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if address_space() != usize::MAX {
        // SAFETY: the call only sets a number, and a refusal changes nothing.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// The size of one stack. It is smaller where the address space could not hold a whole one beside the program.
pub fn bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| MOST_BYTES.min(address_space() / SHARE));
    *BYTES
}

#[cfg(unix)]
fn address_space() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only to `limit`, which stays as it is on a failure.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn address_space() -> usize {
    usize::MAX
}

/// Runs `work` once there is room for one more stack of [`bytes`]. It must not ask for a second one.
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    struct Room;

    impl Drop for Room {
        fn drop(&mut self) {
            *locked(&FREE) += 1;
            FREED.notify_one();
        }
    }

    *FREED.wait_while(locked(&FREE), |free| *free == 0).unwrap_or_else(|poisoned| poisoned.into_inner()) -= 1;
    let _room = Room;
    work()
}
