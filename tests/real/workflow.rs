//! The GitHub workflow that `pattern init` writes.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{output_of, tool_in};
use crate::diff::{GLOBAL, assert_holds, shop};
use crate::sandbox::{commit_all, run};

const WORKFLOW: &str = ".github/workflows/pattern.yaml";

#[test]
#[ignore = "needs actionlint and shellcheck"]
fn actionlint_accepts_it() {
    // Without shellcheck, actionlint passes over the scripts in silence.
    output_of(&mut Command::new("shellcheck"), ["--version"]);
    assert_eq!(tool_in(&shop(), &format!("actionlint {WORKFLOW}")), "");
}

#[test]
#[ignore = "needs git"]
fn its_diff_step_passes_a_difference_and_stops_at_a_failure() {
    let sandbox = shop();
    let workflow: Value = serde_yaml::from_str(&sandbox.read(WORKFLOW)).unwrap();
    let step =
        workflow["jobs"]["pattern"]["steps"].as_array().unwrap().iter().find(|step| step["id"] == "diff").unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_pattern")).parent().unwrap();
    let run_after = |version: &str| {
        sandbox.edit(GLOBAL, "2.4.1", version);
        commit_all(sandbox.path());
        let mut shell = Command::new("bash");
        shell
            .current_dir(sandbox.path())
            .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("GITHUB_BASE_REF", "trunk").env("RUNNER_TEMP", ".git").env("GITHUB_STEP_SUMMARY", ".git/summary.md");
        shell.env("GITHUB_OUTPUT", ".git/outputs");
        run(&mut shell, ["-ec", step["run"].as_str().unwrap()])
    };
    run_after("2.4.10").output();
    assert_holds(&sandbox.read(".git/summary.md"), &["2 objects changed across 2 clusters", "<code>trunk</code>"]);
    assert_holds(&sandbox.read(".git/diff.html"), &["<mark>10</mark>"]);
    assert_eq!(sandbox.read(".git/outputs"), "has-report=true\n");
    run_after("\"[").refused(&["invalid YAML"]);
}
