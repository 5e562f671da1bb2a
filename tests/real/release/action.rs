//! The steps of `action.yml`, run as GitHub's runner would, against the release and a stand-in for GitHub's API.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{download, git, isolated, shop_with_change};
use crate::diff::assert_holds;
use crate::real::workflow::read_yaml;
use crate::sandbox::{Sandbox, commit_all, project, run};
use crate::web::{Reply, Web};

const PAGE: &str = "https://github.example.com/artifacts/1";

/// A server with the release, and with the comments of pull request 7.
struct GitHub {
    web: Web,
    comments: Arc<Mutex<Vec<Value>>>,
}

impl GitHub {
    /// A whole page of people's comments comes first, and each of them imitates the action's.
    fn start() -> GitHub {
        let imitation = |id| json!({"id": id, "user": {"type": "User"}, "body": "<!-- pattern-diff -->"});
        let comments = Arc::new(Mutex::new((0..100).map(imitation).collect::<Vec<_>>()));
        let shared = comments.clone();
        let web = Web::start(move |request| {
            let Some(path) = request.path.strip_prefix("/repos/acme/shop/issues/") else { return download(request) };
            if request.header("authorization") != "Bearer the-token" {
                return Reply::status(401);
            }
            let mut comments = shared.lock().unwrap();
            let body = || serde_json::from_slice::<Value>(&request.body).unwrap()["body"].take();
            let number_after = |start: &str| path.strip_prefix(start).unwrap().parse::<usize>().unwrap();
            match (request.method.as_str(), comments.len()) {
                ("GET", _) => {
                    let page = comments.chunks(100).nth(number_after("7/comments?per_page=100&page=") - 1);
                    return Reply::ok(json!(page.unwrap_or_default()).to_string());
                }
                ("POST", id) if path == "7/comments" => {
                    comments.push(json!({"id": id, "user": {"type": "Bot"}, "body": body()}));
                }
                ("PATCH", _) => comments[number_after("comments/")]["body"] = body(),
                _ => return Reply::status(404),
            }
            Reply::ok("{}")
        });
        GitHub { web, comments }
    }

    fn posted(&self) -> Vec<String> {
        self.comments.lock().unwrap()[100..].iter().map(|one| one["body"].as_str().unwrap().to_owned()).collect()
    }
}

/// One run of the action.
struct Job {
    /// What expressions can name, such as `inputs.base`.
    context: BTreeMap<String, String>,
    temporary: Sandbox,
    /// The names of the steps that failed.
    failed: Vec<String>,
    log: String,
    artifact: String,
}

impl Job {
    /// Runs the action for a pull request. `changes` replaces parts of the context.
    fn run(github: &GitHub, workspace: &Sandbox, changes: &[(&str, &str)]) -> Job {
        let temporary = Sandbox::with(&[("summary", ""), ("path", "")]);
        let mut job = Job {
            context: BTreeMap::new(),
            temporary,
            failed: Vec::new(),
            log: String::new(),
            artifact: String::new(),
        };
        job.set(&[
            ("github.token", "the-token"),
            ("github.repository", "acme/shop"),
            ("github.ref", "refs/pull/7/merge"),
            ("github.base_ref", "trunk"),
            ("github.sha", &git(workspace, "rev-parse HEAD")),
            ("github.api_url", &github.web.url),
            ("github.event.pull_request.number", "7"),
            ("github.event.pull_request.head.repo.full_name", "acme/shop"),
        ]);

        let action = read_yaml("action.yml");
        for (name, input) in action["inputs"].as_object().unwrap() {
            job.set(&[(&format!("inputs.{name}"), &job.expand(&input["default"]))]);
        }
        job.set(&[("inputs.address", &github.web.url)]);
        job.set(changes);

        for step in action["runs"]["steps"].as_array().unwrap() {
            if job.should_run(step) {
                job.run_step(step, workspace);
            }
        }
        job
    }

    fn set(&mut self, pairs: &[(&str, &str)]) {
        self.context.extend(pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    }

    /// A quoted text, or a name in the context. As on GitHub, what is absent is empty.
    fn value_of(&self, term: &str) -> String {
        let quoted = term.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        quoted.or(self.context.get(term).map(String::as_str)).unwrap_or_default().to_owned()
    }

    fn expand(&self, written: &Value) -> String {
        let text = written.as_str().unwrap();
        expression_in(text).map_or_else(|| text.to_owned(), |term| self.value_of(term))
    }

    /// Knows only the conditions that the action has: comparisons and `!cancelled()`, joined by `&&`.
    fn should_run(&self, step: &Value) -> bool {
        let Some(condition) = step["if"].as_str().map(|text| expression_in(text).unwrap()) else {
            return self.failed.is_empty();
        };
        let holds = |part: &str| match part.split_whitespace().collect::<Vec<_>>()[..] {
            ["!cancelled()"] => true,
            [left, "==", right] => self.value_of(left) == self.value_of(right),
            [left, "!=", right] => self.value_of(left) != self.value_of(right),
            _ => panic!("the test cannot evaluate `{part}`"),
        };
        (self.failed.is_empty() || condition.contains("!cancelled()")) && condition.split("&&").all(holds)
    }

    fn run_step(&mut self, step: &Value, workspace: &Sandbox) {
        let id = step["id"].as_str().unwrap_or_default();
        let Some(script) = step["run"].as_str() else {
            assert!(step["uses"].as_str().unwrap().starts_with("actions/upload-artifact@"));
            self.artifact = fs::read_to_string(self.expand(&step["with"]["path"])).unwrap();
            return self.set(&[(&format!("steps.{id}.outputs.artifact-url"), PAGE)]);
        };
        assert!(!script.contains("${{"), "an expression in a script lets an input run commands");

        let inner = step.get("working-directory").map(|folder| self.expand(folder)).unwrap_or_default();
        let mut shell = isolated("bash", &workspace.path().join(inner), &self.temporary);
        let added: String = self.temporary.read("path").lines().map(|folder| format!("{folder}:")).collect();
        shell.env("PATH", added + &std::env::var("PATH").unwrap());
        shell.env("RUNNER_TEMP", self.temporary.path()).env("GITHUB_ACTION_PATH", project(""));
        for (name, file) in [("GITHUB_OUTPUT", "output"), ("GITHUB_PATH", "path"), ("GITHUB_STEP_SUMMARY", "summary")] {
            shell.env(name, self.temporary.path().join(file));
        }
        for name in ["repository", "ref", "base_ref", "sha", "api_url"] {
            shell.env(format!("GITHUB_{}", name.to_uppercase()), self.value_of(&format!("github.{name}")));
        }
        shell.envs(step["env"].as_object().into_iter().flatten().map(|(name, value)| (name, self.expand(value))));

        self.temporary.write("output", "");
        let ran = run(&mut shell, ["--noprofile", "--norc", "-eo", "pipefail", "-c", script]);
        self.log += &(String::from_utf8_lossy(&ran.stdout) + ran.stderr.as_str());
        for (name, value) in self.temporary.read("output").lines().map(|line| line.split_once('=').unwrap()) {
            self.set(&[(&format!("steps.{id}.outputs.{name}"), value)]);
        }
        self.set(&[(&format!("steps.{id}.outcome"), if ran.code == Some(0) { "success" } else { "failure" })]);
        if ran.code != Some(0) {
            self.failed.push(step["name"].as_str().unwrap().to_owned());
        }
    }

    #[track_caller]
    fn assert(&self, failed: &[&str], in_log: &[&str]) {
        assert_eq!(self.failed, failed, "{}", self.log);
        assert_holds(&self.log, in_log);
    }
}

fn expression_in(text: &str) -> Option<&str> {
    text.strip_prefix("${{")?.strip_suffix("}}").map(str::trim)
}

/// Commits the edits, and checks out their merge into `start`, as GitHub does for a pull request.
fn merge(sandbox: &Sandbox) {
    commit_all(sandbox.path());
    let merge = git(sandbox, "commit-tree -p start -p HEAD -m Merge HEAD^{tree}");
    git(sandbox, &format!("checkout -q --detach {merge}"));
}

#[test]
#[ignore = "needs python3, curl, jq and git"]
fn a_pull_request_gets_one_comment_that_later_pushes_replace() {
    let github = GitHub::start();
    let sandbox = shop_with_change("2.4.10");
    merge(&sandbox);
    let job = Job::run(&github, &sandbox, &[]);
    job.assert(&[], &["Installed pattern", "no findings", "ok: 6 golden files"]);
    assert_holds(&job.temporary.read("summary"), &["2 objects changed across 2 clusters", "<code>trunk</code>"]);
    assert_holds(&job.artifact, &["<mark>10</mark>"]);
    assert_holds(&github.posted().concat(), &["storefront:2.4.10", PAGE]);

    // Each check fails by itself, and the report is posted all the same.
    sandbox.write("values/values-oslo.yaml", "storefront: {replicas: three}");
    merge(&sandbox);
    let job = Job::run(&github, &sandbox, &[("inputs.fail-on", "refused, data-loss")]);
    job.assert(&["Lint", "Test", "Diff"], &["::error file=", "`--fail-on` lists: refused"]);
    let [comment] = &github.posted()[..] else { panic!("{:?}", github.posted()) };
    assert_holds(comment, &["replicas: three"]);

    Job::run(&github, &sandbox, &[("inputs.commands", "diff"), ("inputs.name", "other")]).assert(&[], &[]);
    assert_eq!(github.posted().len(), 2);
}

#[test]
#[ignore = "needs python3, curl, jq and git"]
fn a_fork_and_a_push_get_no_comment() {
    let github = GitHub::start();
    let sandbox = shop_with_change("2.4.10");
    merge(&sandbox);
    let origin = "github.event.pull_request.head.repo.full_name";
    let fork = Job::run(&github, &sandbox, &[(origin, "stranger/shop")]);
    fork.assert(&[], &[]);
    assert_holds(&fork.temporary.read("summary"), &["storefront:2.4.10"]);

    fs::remove_dir_all(sandbox.path().join("tests")).unwrap();
    let push = Job::run(&github, &sandbox, &[(origin, ""), ("github.base_ref", "")]);
    push.assert(&[], &["no findings", "'pattern test' did not run", "There is no diff"]);
    assert_eq!(github.posted(), [""; 0]);
}

#[test]
#[ignore = "needs python3, curl, jq and git"]
fn what_would_check_nothing_or_the_wrong_thing_fails() {
    let github = GitHub::start();
    let sandbox = shop_with_change("\"[");
    let only_diff = ("inputs.commands", "diff");
    Job::run(&github, &sandbox, &[("inputs.commands", "lint tset")]).assert(&["Install pattern"], &["has 'tset'"]);
    Job::run(&github, &sandbox, &[("inputs.strict", "yes")]).assert(&["Install pattern"], &["one is 'yes'"]);
    Job::run(&github, &sandbox, &[("inputs.sha256", "00")]).assert(&["Install pattern"], &["should have 00"]);

    // The parent of the branch's own last commit is not the base.
    Job::run(&github, &sandbox, &[only_diff]).assert(&["Diff"], &["fetch-depth: 2"]);
    Job::run(&github, &sandbox, &[only_diff, ("inputs.base", "start")]).assert(&["Diff"], &["invalid YAML"]);
}
