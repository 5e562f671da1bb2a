//! The script of the release's GitLab job, run in `sh` against the release and a stand-in for GitLab's API.

use std::fs;

use serde_json::{Value, json};

use super::{RELEASE, download, git, isolated, shop_with_change};
use crate::diff::assert_holds;
use crate::real::workflow::gitlab_script;
use crate::sandbox::{Run, Sandbox, run};
use crate::web::{Reply, Web};

const NOTES: &str = "/api/projects/3/merge_requests/7/notes";

/// The token's user has the id 1, and `author` wrote the only note so far.
fn gitlab(author: u32) -> Web {
    let notes = json!([{"id": 40, "author": {"id": author}, "body": "<!-- pattern diff -->\nearlier"}]);
    Web::start(move |request| match request.path.as_str() {
        path if !path.starts_with("/api/") => download(request),
        _ if request.header("private-token") != "the-token" => Reply::status(401),
        "/api/user" => Reply::ok(r#"{"id": 1}"#),
        _ => Reply::ok(notes.to_string()),
    })
}

fn run_job(web: &Web, sandbox: &Sandbox, variables: &[(&str, &str)]) -> Run {
    let file: Value = serde_yaml::from_slice(&fs::read(RELEASE.join("gitlab-ci.yml")).unwrap()).unwrap();
    let job = &file["pattern"];
    let home = Sandbox::new();
    let mut shell = isolated("sh", sandbox.path(), &home);
    shell.envs(job["variables"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    shell.env("PATTERN_ADDRESS", &web.url).env("CI_API_V4_URL", format!("{}/api", web.url));
    shell.env("CI_MERGE_REQUEST_PROJECT_ID", "3").env("CI_MERGE_REQUEST_IID", "7");
    shell.env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "trunk");
    shell.env("CI_MERGE_REQUEST_DIFF_BASE_SHA", git(sandbox, "rev-parse start"));
    run(shell.envs(variables.iter().copied()), ["-ec", &gitlab_script(job)])
}

/// The method and the path of each request that posted the report.
fn posts(web: &Web) -> Vec<String> {
    let has_report = |body: &[u8]| String::from_utf8_lossy(body).contains("storefront%3A2.4.10");
    let requests = web.requests().into_iter().filter(|request| has_report(&request.body));
    requests.map(|request| format!("{} {}", request.method, request.path)).collect()
}

#[test]
#[ignore = "needs python3, curl, jq and git"]
fn the_job_reports_a_change_and_replaces_only_its_own_comment() {
    let sandbox = shop_with_change("2.4.10");
    let token = ("PATTERN_GITLAB_TOKEN", "the-token");

    let web = gitlab(2);
    assert_holds(&run_job(&web, &sandbox, &[]).output(), &["no findings", "ok: 6 golden files", "storefront:2.4.10"]);
    assert_holds(&sandbox.read("pattern-report/junit.xml"), &["<testsuite"]);
    assert_holds(&sandbox.read("pattern-report/diff.html"), &["<mark>10</mark>"]);
    run_job(&web, &sandbox, &[token]).output();
    assert_eq!(posts(&web), [format!("POST {NOTES}")]);

    let web = gitlab(1);
    let forbidding = run_job(&web, &sandbox, &[token, ("PATTERN_FAIL_ON", "restart")]);
    assert_holds(&forbidding.differences(), &["failed: diff"]);
    assert_eq!(posts(&web), [format!("PUT {NOTES}/40")]);

    sandbox.write("values/values-oslo.yaml", "storefront: {replicas: three}");
    assert_holds(&run_job(&web, &sandbox, &[("CI_MERGE_REQUEST_IID", "")]).differences(), &["failed: lint test"]);
}
