//! Each command in a repository that is no pattern.

use super::{HERE, Repo, URL, app, application, chart, map};
use crate::diff::assert_holds;

/// `web` is a chart, and its Application holds `helm`, which starts on line 11.
fn with_helm_block(helm: &str) -> Repo {
    let source = format!("source:\n    repoURL: '{URL}'\n    path: chart\n    helm:\n{helm}");
    Repo::with_web(&[
        ("apps/web.yaml", &application("web", "", HERE).replace("source: {}\n", &source)),
        ("chart/Chart.yaml", &chart("web")),
        ("chart/values.yaml", "colour: red\n"),
        ("chart/templates/map.yaml", &map("web", "{{ .Values.colour }} ")),
    ])
}

/// Each finding as its rule, place and message.
fn findings(repo: &Repo) -> Vec<String> {
    let line = |one: &serde_json::Value| {
        let [rule, file, message] = ["rule", "file", "message"].map(|key| one[key].as_str().unwrap_or("nowhere"));
        format!("{rule} {file}:{} {message}", one["line"])
    };
    repo.json("lint")["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn golden_files_catch_an_edit() {
    let repo = Repo::with_web(&[]);
    repo.run("test --update").output();
    repo.run("test").output();
    repo.write("web/map.yaml", map("web", "blue"));
    assert_holds(&repo.run("test").differences(), &["differs  tests/golden/in-cluster/web.yaml"]);
}

#[test]
fn explain_and_lint_point_into_the_application() {
    for helm in [
        "      values: |\n        colour: blue\n",
        "      valuesObject:\n        colour: blue\n",
        "      parameters:\n        - {name: colour, value: blue}\n",
    ] {
        let repo = with_helm_block(helm);
        assert_holds(&repo.run("explain colour --app web").output(), &["> apps/web.yaml:13"]);
        assert_eq!(repo.run("values --app web").output(), "colour: blue\n");
        assert_eq!(findings(&repo), [""; 0]);

        repo.edit("apps/web.yaml", "colour", "color");
        assert_eq!(findings(&repo), ["unused-key apps/web.yaml:13 no template reads `color`"]);
    }
}

#[test]
fn a_hint_comes_only_from_a_chart_that_loads_the_file() {
    let repo = with_helm_block("      valueFiles: [values.yaml]\n");
    repo.write("chart/values.yaml", "colour: red\nport: 1\n");
    repo.write("apps/other.yaml", app("other", "other"));
    repo.write("other/Chart.yaml", chart("other"));
    repo.write("other/templates/map.yaml", map("other", "'{{ (.Values.database).port }}'"));
    assert_eq!(repo.json("lint")["findings"][0]["fixes"][0], "remove it");
}

#[test]
fn lint_checks_the_applications_themselves() {
    let repo = Repo::with_web(&[("apps/copy.yaml", &app("web", "apps"))]);
    assert_holds(&findings(&repo).join("\n"), &["duplicate-application", "`web` is defined twice"]);

    repo.remove("apps/copy.yaml");
    repo.edit("apps/web.yaml", "destination", "destinaton");
    let expected = [
        "render-failure apps/web.yaml:4 the destination has neither a `name` nor a `server`",
        "invalid-resource apps/web.yaml:5 `spec.destination` of the Application `web` is required",
        "invalid-resource apps/web.yaml:7 `spec.destinaton` of the Application `web` is not a known field",
    ];
    assert_eq!(findings(&repo), expected);
    assert_holds(&repo.run("lint --application apps/web.yaml").differences(), &["neither a `name` nor a `server`"]);
}

#[test]
fn one_cause_is_one_finding() {
    let many = |source: &str| {
        ["a", "b", "c"]
            .map(|name| application(name, source, HERE).replace("project: default", "project: shop"))
            .concat()
    };
    let repo = Repo::with_web(&[
        ("apps/many.yaml", &many(&format!("repoURL: '{URL}', path: empty"))),
        ("empty/README.md", ""),
    ]);
    assert_eq!(findings(&repo), ["undeclared-project apps/many.yaml:6 the project `shop` is not declared"]);
    assert!(!repo.run("lint").output().contains("clusterGroup"));

    repo.write("apps/many.yaml", many("repoURL: 'https://git.example.com/other', path: ., targetRevision: main"));
    repo.write("apps/kustomization.yaml", "resources: [many.yaml]\nnameSuffix: -prod\n");
    let expected =
        "floating-version apps/many.yaml:8 `a-prod` and 2 other applications follow `main` of another repository";
    assert_eq!(findings(&repo)[1..], [expected]);
}

#[test]
fn a_change_to_many_applications_shows_once() {
    let overlay = |name: &str| format!("namespace: {name}\nresources: [../../web]\n");
    let repo = Repo::with_web(&[
        ("apps/web.yaml", &(app("web-dev", "envs/dev") + &app("web-prod", "envs/prod"))),
        ("envs/dev/kustomization.yaml", &overlay("dev")),
        ("envs/prod/kustomization.yaml", &overlay("prod")),
        ("web/kustomization.yaml", "resources: [map.yaml]"),
    ]);
    repo.write("web/map.yaml", map("web", "blue"));
    let report = repo.run("diff").differences();
    assert!(report.matches("colour: blue").count() == 1 && report.contains("web-dev, web-prod"), "{report}");
}

#[test]
fn an_application_that_is_named_after_each_cluster_is_one_column() {
    let set = super::set_of("{list: {elements: [{name: east}, {name: west}]}}");
    let repo = Repo::with_web(&[("apps/web.yaml", &set)]);
    repo.write("web/map.yaml", map("web", "blue"));
    assert!(repo.run("diff").differences().starts_with("web on east, west\n"));
    assert_eq!(repo.json("diff")["changes"][0]["places"][1]["application"], "web-west");
}

#[test]
fn vendor_needs_no_flags() {
    let remote = Repo::new(&[("map.yaml", &map("far", "red"))]);
    let far = application("far", "repoURL: 'https://git.example.com/far', path: ., targetRevision: main", HERE);
    let repo = Repo::with_web(&[("apps/far.yaml", &far)]);
    repo.run(&format!("vendor vendor --mirror https://git.example.com/far={}", crate::sandbox::slashed(remote.path())))
        .output();
    assert_holds(&repo.run("render --mirror '*=vendor'").output(), &["name: far"]);
}

#[test]
fn init_adds_the_workflow_and_settings_only_for_what_it_had_to_guess() {
    let repo = Repo::with_web(&[]);
    assert_holds(&repo.run("init").output(), &["wrote `.github/workflows/pattern.yaml`."]);
    assert_holds(&repo.read(".github/workflows/pattern.yaml"), &["pattern lint"]);
    assert_eq!(repo.git.statuses(None).unwrap().len(), 1);

    repo.write("apps/set.yaml", super::set_of("{clusters: {}}"));
    repo.run("init").output();
    assert_holds(&repo.read("pattern.yaml"), &["# clusters:"]);
    repo.run("render").output();
}
