//! The `pattern` program.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// With the unwinder linked in, libgcc_s is one library less to load at each start.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static")]
unsafe extern "C" {}

fn main() {
    let status = pattern::main();
    // SAFETY: all output is flushed. This only skips the allocator's clean-up, which the system does anyway.
    unsafe { libc::_exit(status.into()) }
}
