//! Links the program so that it starts sooner on Linux: a small render takes about as long as loading it.
//!
//! Each measure is tried on an empty program first, and left out where the linker or the C library cannot do it.

#![expect(clippy::disallowed_methods, reason = "a build script speaks to Cargo and the linker itself")]

use std::path::{Path, PathBuf};
use std::process::Command;

const FUNCTION_ORDER: &str = "benches/function-order.ld";
const EMPTY_PROGRAM: &str = "fn main() {}";
/// Before 2.34, which brought this function, a static glibc could not look up host names by itself.
const NEEDS_RECENT_GLIBC: &str = "unsafe extern \"C\" { fn close_range(); } fn main() { std::hint::black_box(close_range as unsafe extern \"C\" fn()); }";

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn links(program: &str, arguments: &[String], scratch: &Path) -> bool {
    let source = scratch.join("trial.rs");
    std::fs::write(&source, program).expect("Cargo made this folder for us");
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(source).args(["--edition=2024", "--target", &setting("TARGET"), "--out-dir"]).arg(scratch);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(std::env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    rustc.output().is_ok_and(|output| output.status.success())
}

/// rustc asks for the shared libraries, and a build script cannot change that. These stand-ins lead to the archives.
fn static_libraries(scratch: &Path) -> Vec<String> {
    let write = |library: &str, archives: &str| {
        std::fs::write(scratch.join(format!("lib{library}.so")), format!("GROUP({archives})"))
            .expect("Cargo made this folder for us");
    };
    write("m", "-l:libm.a");
    for library in ["c", "dl", "gcc_s", "pthread", "rt", "util"] {
        write(library, "-l:libc.a -l:libgcc_eh.a -l:libgcc.a");
    }
    vec!["-static".into(), format!("-L{}", scratch.display())]
}

fn main() {
    println!("cargo::rerun-if-changed={FUNCTION_ORDER}");
    println!("cargo::rerun-if-env-changed=PATTERN_STATIC");
    println!("cargo::rerun-if-env-changed=PATTERN_DYNAMIC");
    if setting("CARGO_CFG_TARGET_OS") != "linux" || setting("CARGO_CFG_TARGET_ENV") != "gnu" {
        return;
    }
    let scratch = PathBuf::from(setting("OUT_DIR"));
    let mut measures = Vec::new();
    if setting("PROFILE") == "release" {
        let order = format!("{}/{FUNCTION_ORDER}", setting("CARGO_MANIFEST_DIR"));
        measures.push((EMPTY_PROGRAM, vec!["-T".into(), order]));
    }
    // The sidecar's build faces other people's repositories, so it keeps its random address.
    if setting("PATTERN_STATIC").is_empty() && !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        // At a fixed address, 27,000 pointers need no relocation.
        measures.push((EMPTY_PROGRAM, vec!["-no-pie".into()]));
        if setting("PATTERN_DYNAMIC").is_empty() {
            measures.push((NEEDS_RECENT_GLIBC, static_libraries(&scratch)));
        }
    }
    let mut chosen = Vec::new();
    for (program, arguments) in measures {
        if links(program, &[&chosen[..], &arguments].concat(), &scratch) {
            chosen.extend(arguments);
        }
    }
    chosen.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
}
