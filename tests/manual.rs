//! The README and the docs: their commands run and print what they show, and their links lead somewhere.
//!
//! In a `console` block, `$ ` starts a command, and the lines after it are its output, where `…` stands for any lines.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::{Sandbox, commit_all, project, run};

struct Step {
    command: String,
    shown: Vec<String>,
}

fn pages() -> Vec<PathBuf> {
    let listed = |folder: &str| fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path());
    let all = listed("docs").chain(listed("examples").map(|example| example.join("README.md")));
    all.chain([project("README.md")]).filter(|path| path.is_file() && path.extension().unwrap() == "md").collect()
}

fn steps(page: &Path) -> Vec<Step> {
    let (text, mut steps) = (fs::read_to_string(page).unwrap(), Vec::<Step>::new());
    for block in text.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match (line.strip_prefix("$ "), steps.last_mut()) {
                (Some(command), _) => steps.push(Step { command: command.into(), shown: Vec::new() }),
                (None, last) => last.unwrap().shown.push(line.into()),
            }
        }
    }
    steps
}

fn matches(shown: &[String], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line == "…" => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(&line.as_str()) && matches(rest, &printed[1..]),
    }
}

/// Runs the page's commands in a shell, in order. Standard error counts as output, as it does on a terminal.
fn check(page: &str, start: &Path) {
    let (steps, home, mut folder) = (steps(&project(page)), Sandbox::new(), start.to_owned());
    assert!(!steps.is_empty(), "{page} has no console block");
    let programs = Path::new(env!("CARGO_BIN_EXE_pattern")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    for Step { command, shown } in steps {
        if let Some(inner) = command.strip_prefix("cd ") {
            folder.push(inner);
            continue;
        }
        let mut shell = Command::new("sh");
        shell.current_dir(&folder).env_clear().env("PATH", &path).env("HOME", home.path()).env("PATTERN_OFFLINE", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let script = format!("exec 2>&1; {}", command.replace("cargo run --release --", "pattern"));
        let printed = String::from_utf8(run(&mut shell, ["-c", &script]).stdout).unwrap();
        let lines: Vec<&str> = printed.lines().map(str::trim_end).collect();
        assert!(matches(&shown, &lines), "{page}: `{command}` prints\n{printed}");
    }
}

#[test]
fn the_readme_and_the_docs_show_real_output() {
    // `init` writes this project's own pattern, and here it has a history that no uncommitted work disturbs.
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    commit_all(sandbox.path());
    for page in [
        "README.md",
        "docs/values-and-facts.md",
        "docs/ci.md",
        "docs/diff.md",
        "docs/explain.md",
        "docs/trace.md",
        "docs/lint.md",
        "docs/validate.md",
    ] {
        check(page, sandbox.path());
    }
}

#[test]
fn the_pages_about_the_example_fleet_show_real_output() {
    for page in ["docs/fleet.md", "docs/questions.md"] {
        let sandbox = Sandbox::copy_of("examples/fleet");
        commit_all(sandbox.path());
        check(page, sandbox.path());
    }
}

#[test]
fn the_tutorial_shows_real_output() {
    check("docs/tutorial.md", Sandbox::new().path());
}

#[test]
fn dots_stand_for_any_lines_and_nothing_else_does() {
    let shown = ["a", "…", "d"].map(String::from);
    assert!(matches(&shown, &["a", "d"]) && matches(&shown, &["a", "b", "c", "d"]));
    assert!(!matches(&shown, &["a", "b"]) && !matches(&shown, &["a", "d", "e"]) && !matches(&shown, &["d"]));
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(heading.is_empty() || anchors(&target).iter().any(|anchor| anchor == heading)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    headings.map(|heading| heading.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")).collect()
}
