//! What holds for every command.

use std::io::Read;
use std::process::Stdio;

use crate::render::small_pattern;
use crate::sandbox::{Sandbox, command};

#[test]
fn each_command_has_an_example_in_its_help() {
    let sandbox = Sandbox::new();
    let mut waiting = vec![String::new()];
    let mut checked = 0;
    while let Some(name) = waiting.pop() {
        let help = sandbox.run(&format!("{name} --help")).output();
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let words = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        let inner: Vec<String> = words.filter(|word| *word != "help").map(|word| format!("{name} {word}")).collect();
        if !help.contains("\nExample") {
            assert!(!inner.is_empty(), "`pattern{name} --help` has no example");
            waiting.extend(inner);
        } else if name.is_empty() {
            waiting.extend(inner);
        }
        checked += 1;
    }
    assert!(checked > 10, "only {checked} commands were found");
}

#[test]
fn wrong_usage_exits_with_2() {
    for line in ["", "rendre", "render --no-such-flag", "render --all --cluster a", "render --shard 0/2"] {
        let run = small_pattern().run(line);
        assert_eq!((run.code, run.stdout.len()), (Some(2), 0), "{line}");
    }
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().run(&format!("completions {shell}")).output();
        assert!(script.contains("kustomize") && script.contains("cluster-group"), "{shell}");
    }
}

#[test]
fn no_color_wins() {
    let has_colour = |variables| Sandbox::new().run(&format!("{variables} render")).stderr.contains('\x1b');
    assert_eq!(["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(has_colour), [false, true, false]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = small_pattern();
    sandbox.write("mine.yaml", format!("colour: {}\n", "x".repeat(1 << 20)));
    for flags in [&["render", "-f", "mine.yaml"][..], &["render", "-f", "mine.yaml", "--all"]] {
        let mut child =
            command(sandbox.path()).args(flags).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 3]).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(0));
    }
}
