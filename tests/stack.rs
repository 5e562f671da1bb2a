//! The program under the limits that a system sets on its stack and its address space.

use std::process::Command;

use crate::helmfile::with_echo_chart;
use crate::sandbox::{Sandbox, run};

#[test]
fn the_main_threads_stack_does_not_matter() {
    let nested = |depth: usize| format!("a: {}{}", "[".repeat(depth), "]".repeat(depth));
    let sandbox = with_echo_chart(&[("deep.yaml", &nested(1_900)), ("deeper.yaml", &nested(2_100))]);
    let with_small_stack = |file: &str| {
        let script = format!("ulimit -s 512 && exec \"$0\" template echo -f {file} --limit depth=2000");
        run(Command::new("/bin/sh").current_dir(sandbox.path()), ["-c", &script, env!("CARGO_BIN_EXE_pattern")])
    };
    assert!(with_small_stack("deep.yaml").output().contains(&"[".repeat(1_900)));
    with_small_stack("deeper.yaml").refused(&["depth=2000"]);
}

#[test]
fn the_starter_renders_in_a_small_address_space() {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();

    // The program's own code takes room too, and there is far more of that in a debug build.
    let program = env!("CARGO_BIN_EXE_pattern");
    let kibibytes = 225_000 + std::fs::metadata(program).unwrap().len() / 1024;
    let script = format!("ulimit -v {kibibytes} && exec \"$0\" render -j 2");
    let limited = run(Command::new("/bin/sh").current_dir(sandbox.path()), ["-c", &script, program]);
    assert_eq!(limited.names(), sandbox.run("render").names());
}
