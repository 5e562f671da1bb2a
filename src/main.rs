//! The `pattern` program. A small render takes about as long as starting a process, so little is done around it.

// Rust's own start-up reads `/proc/self/maps`, and sets each thread up to report a stack overflow, which limits prevent.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    pattern::main().into()
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
mod with_glibc {
    // With the unwinder linked in, libgcc_s is one library less to load.
    #[link(name = "gcc_eh", kind = "static")]
    unsafe extern "C" {}

    // SAFETY: with `no_main` nothing else has this name.
    #[unsafe(no_mangle)]
    extern "C" fn main() -> ! {
        // SAFETY: ignoring a signal runs no code. A closed pipe is then an error that a write returns.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        let status = pattern::main();
        // SAFETY: all output is flushed. This only skips the C library's clean-up, which the system does anyway.
        unsafe { libc::_exit(status.into()) }
    }
}
