//! The project's workflows, its action and its scripts, and the workflow that `pattern init` writes, under the linters.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{output_of, tool_in};
use crate::diff::shop;
use crate::sandbox::{Sandbox, project};

/// Without shellcheck, actionlint passes over the scripts in silence.
fn require_shellcheck() {
    output_of(&mut Command::new("shellcheck"), ["--version"]);
}

fn actionlint(folder: &std::path::Path, workflow: &str) {
    require_shellcheck();
    let linted = Command::new("actionlint").current_dir(folder).arg(workflow).output().unwrap();
    assert!(linted.status.success(), "{}", String::from_utf8_lossy(&[linted.stdout, linted.stderr].concat()));
}

pub fn read_yaml(path: &str) -> Value {
    serde_yaml::from_slice(&fs::read(project(path)).unwrap()).unwrap()
}

#[test]
#[ignore = "needs actionlint and shellcheck"]
fn actionlint_accepts_the_projects_workflows() {
    let names: Vec<_> = fs::read_dir(project(".github/workflows")).unwrap().map(|one| one.unwrap().path()).collect();
    assert!(names.len() >= 2);
    for name in names {
        actionlint(&project(""), name.to_str().unwrap());
    }
}

#[test]
#[ignore = "needs actionlint, shellcheck and git"]
fn actionlint_accepts_the_workflow_of_init_and_the_inputs_that_it_gives() {
    const WORKFLOW: &str = ".github/workflows/pattern.yaml";
    let sandbox = shop();
    actionlint(sandbox.path(), WORKFLOW);

    // It knows an action's inputs only if the action lies in the same repository.
    let action = env!("CARGO_PKG_REPOSITORY").trim_start_matches("https://github.com/");
    sandbox.edit(WORKFLOW, &format!("uses: {action}@v{}\n", env!("CARGO_PKG_VERSION")), "uses: ./\n");
    sandbox.write("action.yml", fs::read(project("action.yml")).unwrap());
    actionlint(sandbox.path(), WORKFLOW);
}

/// actionlint reads no action's steps, so they become those of a workflow with the same inputs.
#[test]
#[ignore = "needs actionlint and shellcheck"]
fn actionlint_accepts_the_steps_of_the_action() {
    let action = read_yaml("action.yml");
    let names = action["inputs"].as_object().unwrap().keys();
    let inputs: Value = names.map(|name| (name.clone(), json!({"type": "string"}))).collect();
    let job = json!({"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]});
    let workflow = json!({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}});
    let sandbox = Sandbox::with(&[("action.yaml", &serde_yaml::to_string(&workflow).unwrap())]);
    actionlint(sandbox.path(), "action.yaml");
}

/// The `script` of the GitLab job, as the one shell script that a runner makes of it.
pub fn gitlab_script(job: &Value) -> String {
    job["script"].as_array().unwrap().iter().map(|part| part.as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs shellcheck"]
fn shellcheck_accepts_the_scripts_that_users_run() {
    let sandbox = Sandbox::copy_of("packaging");
    sandbox
        .write("gitlab.sh", format!("#!/bin/sh\n{}", gitlab_script(&read_yaml("packaging/gitlab-ci.yml")["pattern"])));
    let scripts = "hook install.sh install-own-release.sh comment-on-github.sh try-installed.sh gitlab.sh";
    assert_eq!(tool_in(&sandbox, &format!("sh -c 'shellcheck {scripts} >&2'")), "");
}
