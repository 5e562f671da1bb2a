//! Deep input meets a limit, and not the end of the stack.

use std::process::Command;

use crate::helmfile::with_echo_chart;
use crate::sandbox::run;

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
