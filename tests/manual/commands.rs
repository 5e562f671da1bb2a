//! Follows each page as a reader would, and compares what the commands print with what the page shows.
//!
//! In a `console` block, `$ ` starts a command, and the lines after it are its output, where `…` stands for any lines.
//! A block that opens with `LANGUAGE file=PATH` is a file that the reader is told to write.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{pages, read};
use crate::sandbox::{Sandbox, commit_all, run};

/// The folder that the reader of a page is in.
#[derive(Clone, Copy)]
enum Start {
    /// What `pattern init` writes, committed. It is this project's own pattern, with no uncommitted work in the way.
    Starter,
    Empty,
    /// One of the project's folders, committed as a repository of its own.
    Copy(&'static str),
}

/// The pages that do not start in [`Start::Starter`].
const STARTS: &[(&str, Start)] = &[
    ("docs/adopt-argo-cd.md", Start::Copy("examples/app-of-apps")),
    ("docs/adopt-validated-pattern.md", Start::Copy("tests/manual/validated-pattern")),
    ("docs/find-a-value.md", Start::Copy("examples/fleet")),
    ("docs/fleet.md", Start::Copy("examples/fleet")),
    ("docs/images.md", Start::Copy("examples/pin-images")),
    ("docs/kustomize.md", Start::Copy("examples")),
    ("docs/questions.md", Start::Copy("examples/fleet")),
    ("docs/repositories.md", Start::Copy("examples/app-of-apps")),
    ("docs/tutorial.md", Start::Empty),
];

/// One thing that a page tells its reader to do.
enum Step<'a> {
    Run { command: &'a str, shown: Vec<&'a str> },
    Write { path: &'a str, text: String },
}

impl Start {
    fn prepare(self) -> Sandbox {
        let sandbox = match self {
            Start::Empty => return Sandbox::new(),
            Start::Copy(folder) => Sandbox::copy_of(folder),
            Start::Starter => {
                let sandbox = Sandbox::new();
                sandbox.run("init").output();
                sandbox
            }
        };

        // The pages name the branch, so it must not depend on the configuration of whoever runs the tests.
        git2::Repository::init_opts(sandbox.path(), git2::RepositoryInitOptions::new().initial_head("main")).unwrap();
        commit_all(sandbox.path());
        sandbox
    }
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        let Some(label) = line.trim_start().strip_prefix("```") else { continue };
        let block: Vec<&str> = lines.by_ref().take_while(|line| line.trim_start() != "```").collect();

        if let Some((_, path)) = label.split_once(" file=") {
            steps.push(Step::Write { path, text: block.join("\n") + "\n" });
        } else if label == "console" {
            for lines in block.chunk_by(|_, next| !next.starts_with("$ ")) {
                let command = lines[0].strip_prefix("$ ").expect("a console block starts with a command");
                steps.push(Step::Run { command, shown: lines[1..].to_vec() });
            }
        }
    }
    steps
}

fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((&"…", rest)) => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

/// What a command prints in a shell. Standard error counts as output, as it does on a terminal.
fn printed_by(command: &str, folder: &Path, home: &Path) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_pattern")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());

    let mut shell = Command::new("sh");
    shell.current_dir(folder).env_clear().env("PATH", path).env("HOME", home).env("PATTERN_OFFLINE", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }

    let script = format!("exec 2>&1; {}", command.replace("cargo run --release --", "pattern"));
    String::from_utf8(run(&mut shell, ["-c", &script]).stdout).unwrap()
}

/// Takes the steps in order, and describes the first command that prints something else than the page shows.
fn first_mismatch(steps: &[Step<'_>], start: Start) -> Option<String> {
    let sandbox = start.prepare();
    let home = Sandbox::new();
    let mut folder = sandbox.path().to_owned();

    for step in steps {
        match step {
            Step::Write { path, text } => {
                let file = folder.join(path);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, text).unwrap();
            }
            Step::Run { command, .. } if command.starts_with("cd ") => folder.push(&command["cd ".len()..]),
            Step::Run { command, shown } => {
                let printed = printed_by(command, &folder, home.path());
                let lines: Vec<&str> = printed.lines().map(str::trim_end).collect();
                if !matches(shown, &lines) {
                    return Some(format!("`{command}` prints\n{printed}"));
                }
            }
        }
    }
    None
}

#[test]
fn every_page_shows_real_output() {
    let mut followed = Vec::new();
    let mut mismatches = Vec::new();
    for page in pages() {
        let text = read(&page);
        let steps = steps(&text);
        if steps.is_empty() {
            continue;
        }

        let start = STARTS.iter().find(|(name, _)| *name == page).map_or(Start::Starter, |(_, start)| *start);
        if let Some(mismatch) = first_mismatch(&steps, start) {
            mismatches.push(format!("{page}: {mismatch}"));
        }
        followed.push(page);
    }

    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    for name in STARTS.iter().map(|(name, _)| *name).chain(["README.md"]) {
        assert!(followed.iter().any(|page| page == name), "{name} has no command to run");
    }
}

#[test]
fn a_page_that_shows_other_output_is_noticed() {
    let page = "```text file=a/b.txt\nyes\n```\n```sh\nfalse\n```\n```console\n$ cd a\n$ cat b.txt\nyes\n```\n";
    assert_eq!(first_mismatch(&steps(page), Start::Empty), None);

    let outdated = page.replacen("yes", "no", 1);
    assert_eq!(first_mismatch(&steps(&outdated), Start::Empty).unwrap(), "`cat b.txt` prints\nno\n");
}

#[test]
fn dots_stand_for_any_lines_and_nothing_else_does() {
    let shown = ["a", "…", "d"];
    assert!(matches(&shown, &["a", "d"]) && matches(&shown, &["a", "b", "c", "d"]));
    assert!(!matches(&shown, &["a", "b"]) && !matches(&shown, &["a", "d", "e"]) && !matches(&shown, &["d"]));
}
