//! Links the program so that it starts sooner. A small render takes about as long as loading it.

#![expect(clippy::disallowed_methods, reason = "Cargo speaks to a build script through variables")]

fn main() {
    let setting = |name: &str| std::env::var_os(name).unwrap_or_default();
    println!("cargo::rerun-if-env-changed=PATTERN_STATIC");
    let is_static = !setting("PATTERN_STATIC").is_empty()
        || setting("CARGO_CFG_TARGET_FEATURE").to_string_lossy().contains("crt-static");
    if setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu" && !is_static {
        // At a fixed address, 27,000 pointers need no relocation. The static build, which serves as the sidecar and so
        // faces other people's repositories, keeps its random address.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
