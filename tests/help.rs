//! What `--help` says.

use crate::sandbox::Sandbox;

/// Each command that a help text lists, with its summary.
fn listed_commands(help: &str) -> Vec<(String, String)> {
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let entries = listing.filter_map(|line| line.strip_prefix("  ")?.split_once("  "));
    let entries = entries.filter(|(name, _)| !matches!(*name, "" | "help"));
    entries.map(|(name, summary)| (name.to_owned(), summary.trim().to_owned())).collect()
}

/// A doc comment on a flattened struct of flags would take the place of the command's own.
#[test]
fn each_commands_help_starts_with_what_the_command_does() {
    let sandbox = Sandbox::new();
    let mut waiting = listed_commands(&sandbox.run("--help").output());
    assert!(waiting.len() > 15);

    while let Some((command, summary)) = waiting.pop() {
        let help = sandbox.run(&format!("{command} --help")).output();
        assert!(help.starts_with(&summary), "`{command}` does not start with {summary:?}:\n{help}");
        let inner = listed_commands(&help).into_iter();
        waiting.extend(inner.map(|(name, summary)| (format!("{command} {name}"), summary)));
    }
}
