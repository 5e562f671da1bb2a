//! How host names are looked up.

/// Keeps a statically linked program, which `.ci/build-dist` makes, to `/etc/hosts` and DNS, which glibc has built in. For any other source in
/// `nsswitch.conf` it would load a module made for the shared library, and may crash.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn prepare() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    static PREPARED: std::sync::Once = std::sync::Once::new();
    // SAFETY: both strings end in a zero, and every lookup waits for this call.
    PREPARED.call_once(|| unsafe {
        let has_loader = libc::getauxval(libc::AT_BASE) != 0;
        if !has_loader {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        }
    });
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare() {}
