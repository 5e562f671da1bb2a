//! `pattern init`. `real/workflow.rs` checks the workflow that it writes.

use std::fs;
use std::path::Path;

use crate::diff::assert_holds;
use crate::sandbox::{Sandbox, project, run_in};

fn count(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn the_new_pattern_is_the_projects_own_and_passes_its_tests() {
    let sandbox = Sandbox::new();
    assert_holds(&sandbox.run("init \"new/my café's\"").output(), &["Wrote 24 files", "cd 'new/my café'\\''s'\n"]);
    let folder = sandbox.path().join("new/my café's");
    let test = run_in(&folder, "test");
    assert_eq!((test.output().as_str(), test.stderr.as_str()), ("ok: 6 golden files of 2 clusters\n", ""));
    let render = "render --all --fact repoURL=https://git.example.com/a --fact targetRevision=main";
    assert_eq!(run_in(&folder, render).output(), run_in(&project(""), render).output());
}

#[test]
fn the_commands_in_its_readme_work() {
    let sandbox = crate::diff::shop();
    let readme = sandbox.read("README.md");
    let commands: Vec<&str> =
        readme.lines().filter_map(|line| line.strip_prefix("pattern ")?.split(['#', '|']).next()).collect();
    assert_eq!(commands.len(), 5);
    commands.iter().for_each(|line| assert_ne!(sandbox.run(line).output(), ""));
}

#[test]
fn nothing_is_overwritten() {
    for (path, in_the_way) in [
        ("values/values-hub.yaml", "`values/values-hub.yaml`"),
        (".github/workflows/pattern.yaml", "`.github/workflows/pattern.yaml`"),
        ("charts", "`charts/site-config/Chart.yaml`"),
    ] {
        let sandbox = Sandbox::with(&[(path, "mine")]);
        sandbox.run("init").refused(&[in_the_way, "nothing was written"]);
        assert_eq!((sandbox.read(path).as_str(), count(sandbox.path())), ("mine", 1));
    }
    Sandbox::with(&[("shop", "mine")]).run("init shop").refused(&["`shop` is a file"]);
}

#[test]
fn a_readme_stays_and_a_second_run_only_adds_the_workflow() {
    let sandbox = Sandbox::with(&[("README.md", "mine")]);
    let run = sandbox.run("init");
    assert_holds(&(run.output() + &run.stderr), &["Wrote 23 files", "`README.md` is there already"]);
    sandbox.remove("values/values-AWS.yaml");
    sandbox.remove(".github/workflows/pattern.yaml");
    assert_holds(&sandbox.run("init").output(), &["Found a pattern", "wrote `.github/workflows/pattern.yaml`."]);
    assert!(!sandbox.path().join("values/values-AWS.yaml").exists());
    assert_eq!(sandbox.read("README.md"), "mine");
}

#[test]
fn a_folder_below_a_repositorys_root_earns_a_warning() {
    let sandbox = Sandbox::new();
    git2::Repository::init(sandbox.path()).unwrap();
    assert_holds(&sandbox.run("init inner").stderr, &["look only at the root"]);
    let run = sandbox.run("init");
    assert!(run.stderr.is_empty() && !run.output().contains("git init"));
}
