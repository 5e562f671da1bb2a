//! `lock` and `vendor`, on a pattern whose applications are remote charts.

use super::{archive, assert_version, images, publish, run, sha256, with_charts};
use crate::sandbox::Sandbox;
use crate::web::Web;

const GLOBAL: &str = "global: {pattern: shop}\nmain: {clusterGroupName: hub}\n";

/// Makes the sandbox a pattern with a cluster for the group. Each application is a name and the rest of its entry.
pub fn write_group(sandbox: &Sandbox, group: &str, applications: &[(&str, String)]) {
    let entry = |(name, rest): &(&str, String)| format!("    {name}: {{name: {name}, namespace: shop, {rest}}}\n");
    let entries: String = applications.iter().map(entry).collect();
    sandbox.write("values-global.yaml", GLOBAL);
    sandbox
        .write(&format!("values-{group}.yaml"), format!("clusterGroup:\n  name: {group}\n  applications:\n{entries}"));
    let facts = "hubClusterDomain: apps.a.example.com\nlocalClusterDomain: apps.a.example.com\nclusterPlatform: AWS";
    sandbox
        .write(&format!("clusters/{group}.yaml"), format!("clusterGroup: {group}\n{facts}\nclusterVersion: '4.21'\n"));
}

pub fn chart(web: &Web, range: &str) -> String {
    format!("chart: app, repoURL: '{}', chartVersion: '{range}'", web.url)
}

/// The hub has the chart at `1.*`, and the edge at `2.*`, with a values file by its URL.
fn fleet() -> (Sandbox, Web) {
    let sandbox = with_charts(&["1.0.0", "2.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    sandbox.write("repository/extra.yaml", "a: 1\n");
    write_group(&sandbox, "hub", &[("one", chart(&web, "1.*"))]);
    let with_file = format!("{}, extraValueFiles: ['{}/extra.yaml']", chart(&web, "2.*"), web.url);
    write_group(&sandbox, "edge", &[("two", with_file)]);
    (sandbox, web)
}

#[test]
fn the_lock_covers_the_fleet_and_holds_until_it_is_updated() {
    let (sandbox, web) = fleet();
    run(&sandbox, "lock --check").refused(&["`pattern.lock` does not exist", "add the chart"]);
    assert_eq!(run(&sandbox, "lock").output().lines().count(), 3);
    let (url, [one, two]) = (&web.url, ["1.0.0", "2.0.0"].map(|version| sha256(archive(version))));
    let expected = format!(
        "# Written by `pattern lock`.\nformatVersion: 1\nsources:\n  charts:
  - source: {url}/app\n    wanted: 1.*\n    version: 1.0.0\n    digest: sha256:{one}
  - source: {url}/app\n    wanted: 2.*\n    version: 2.0.0\n    digest: sha256:{two}
  files:\n  - source: {url}/extra.yaml\n    digest: sha256:{}\n",
        sha256("a: 1\n")
    );
    assert_eq!(sandbox.read("pattern.lock"), expected);

    publish(&sandbox, &["1.0.0", "1.1.0", "2.0.0"]);
    sandbox.write("repository/extra.yaml", "a: 2\n");
    web.requests();
    let all = run(&sandbox, "render --all");
    assert_version(&all, "1.0.0");
    assert_eq!((run(&sandbox, "lock").output() + &run(&sandbox, "lock --check").output() + &all.stderr), "");
    assert_eq!((web.paths(), sandbox.read("pattern.lock")), (vec![], expected));

    run(&sandbox, "lock --check --update").refused(&["1.0.0", "-> 1.1.0", "update the file"]);
    run(&sandbox, "lock --update ap").refused(&["no entry `ap`", "did you mean `app`"]);
    assert_eq!(run(&sandbox, "lock --update app").output().lines().count(), 1);
    assert_version(&run(&sandbox, "render --app one"), "1.1.0");
    assert!(run(&sandbox, "lock --update").output().starts_with("update the file"));
}

#[test]
fn unused_entries_go_unless_an_application_was_skipped() {
    let (sandbox, web) = fleet();
    run(&sandbox, "lock").output();
    assert_eq!(run(&sandbox, "lock --skip-app two").output(), "");
    write_group(&sandbox, "edge", &[("two", chart(&web, "1.*"))]);
    run(&sandbox, "lock --check").refused(&["is out of date", "drop the chart", "drop the file"]);
    run(&sandbox, "lock").output();
    assert!(!sandbox.read("pattern.lock").contains("2.*"));
}

#[test]
fn a_lock_that_windows_saved_is_obeyed_and_left_alone() {
    let (sandbox, _web) = fleet();
    run(&sandbox, "lock").output();
    let text = format!("\u{feff}{}", sandbox.read("pattern.lock").replace('\n', "\r\n"));
    publish(&sandbox, &["1.0.0", "1.1.0", "2.0.0"]);
    for saved in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        sandbox.write("pattern.lock", &saved);
        assert_version(&run(&sandbox, "render --app one"), "1.0.0");
        assert_eq!(run(&sandbox, "lock").output(), "");
        assert_eq!(std::fs::read(sandbox.path().join("pattern.lock")).unwrap(), saved);
    }
}

#[test]
fn a_failure_leaves_the_lock_as_it_was() {
    let (sandbox, web) = fleet();
    run(&sandbox, "lock").output();
    let before = sandbox.read("pattern.lock");
    web.stop();
    run(&sandbox, "lock --update").refused(&[&web.host]);
    assert_eq!(sandbox.read("pattern.lock"), before);
}

#[test]
fn a_vendored_pattern_needs_no_server_and_no_cache() {
    let (sandbox, web) = fleet();
    let online = run(&sandbox, "render --all").output();
    sandbox.write("values-global.yaml", format!("{GLOBAL}pattern: {{mirrors: {{'*': vendor}}}}\n"));
    run(&sandbox, "lock").output();
    assert_eq!(run(&sandbox, "vendor vendor").output().lines().count(), 3);
    let isolated = |line: &str| sandbox.run(&format!("PATTERN_CACHE_DIR=empty {line}"));
    web.requests();
    assert_eq!(isolated("render --all").output(), online);
    isolated("lock --check").output();
    assert_version(
        &isolated(
            "ARGOCD_APP_NAME=a cmp generate --cluster hub --app one --chart app --chart-version 1.* --chart-repo URL"
                .replace("URL", &web.url)
                .as_str(),
        ),
        "1.0.0",
    );
    assert_eq!(web.paths(), [""; 0]);

    // The two commands look past the copy, or it could never be renewed.
    publish(&sandbox, &["1.1.0", "2.0.0"]);
    run(&sandbox, "lock --update app").output();
    isolated("render --app one").refused(&["1.1.0", "`pattern.lock` names that version"]);
    run(&sandbox, "vendor vendor").output();
    assert_version(&isolated("render --app one --offline"), "1.1.0");
}

#[test]
fn a_repository_that_is_no_pattern_is_locked_by_its_folders() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    let dependency = format!("dependencies: [{{name: app, version: 1.x, repository: '{}'}}]", web.url);
    sandbox.write("charts/top/Chart.yaml", format!("apiVersion: v2\nname: top\nversion: 1.0.0\n{dependency}\n"));
    run(&sandbox, "lock").refused(&["--path DIR"]);
    run(&sandbox, "lock --path charts/top").output();
    publish(&sandbox, &["1.0.0", "1.1.0"]);
    assert_version(&run(&sandbox, "template charts/top --dependency-update"), "1.0.0");
    assert!(run(&sandbox, "lock charts/top").output().contains("1.1.0"));
}

#[test]
fn one_warning_names_what_argo_cd_fetches_itself() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    let dependency = format!("dependencies: [{{name: app, version: 1.x, repository: '{}'}}]", web.url);
    sandbox.write("top/Chart.yaml", format!("apiVersion: v2\nname: top\nversion: 1.0.0\n{dependency}\n"));
    sandbox.write("repository/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    sandbox.write("base/kustomization.yaml", format!("resources: ['{}/a.yaml']\n", web.url));
    let applications = [
        ("base", "path: base, kustomize: true, plugin: false".to_owned()),
        ("dependent", "path: top, plugin: false".to_owned()),
        ("exact", chart(&web, "1.0.0") + ", plugin: false"),
        ("ours", chart(&web, "1.*")),
        ("range", chart(&web, "1.*") + ", plugin: false"),
    ];
    write_group(&sandbox, "hub", &applications);
    assert_eq!(run(&sandbox, "render --cluster hub").stderr, "");
    for line in ["lock", "render --cluster hub"] {
        let stderr = run(&sandbox, line).stderr;
        assert_eq!(stderr.matches("warning").count(), 1, "{stderr}");
        assert!(stderr.contains("it does so for `base`, `dependent`, `range`;"), "{stderr}");
    }
}

#[test]
fn the_plugin_pins_images_last_and_needs_no_registry_once_they_are_locked() {
    let (sandbox, registry) = (Sandbox::new(), images::registry());
    let host = &registry.host;
    sandbox.write(
        "pod/a.yaml",
        format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{image: '{host}/a:1'}}\n"),
    );
    let patch = format!("patches: [{{target: {{kind: Pod}}, patch: {{spec: {{image: '{host}/a:2'}}}}}}]");
    let applications = [
        ("argo", "path: pod, kustomize: true, plugin: false".to_owned()),
        ("exempt", "path: pod, plugin: {parameters: [{name: pinImages, string: 'false'}]}".to_owned()),
        ("patched", format!("path: pod, {patch}")),
    ];
    write_group(&sandbox, "hub", &applications);
    let images = |line: &str| -> Vec<String> {
        let found = run(&sandbox, line).objects();
        found.iter().filter_map(|object| Some(object["spec"]["image"].as_str()?.replace(host, ""))).collect()
    };
    let pinned = format!("/a@{}", images::digest("2"));
    assert_eq!(images("render --cluster hub"), ["/a:1", "/a:1", "/a:2"]);
    assert_eq!(images("render --cluster hub --pin-images"), ["/a:1", "/a:1", &pinned]);

    sandbox.write("values-global.yaml", format!("{GLOBAL}pattern: {{pinImages: true}}\n"));
    let in_sidecar = || {
        crate::sandbox::run_in(
            &sandbox.path().join("pod"),
            "PATTERN_CACHE_DIR=../cold cmp generate --cluster hub --app patched",
        )
    };
    in_sidecar().refused(&["is not allowed"]);
    let stderr = run(&sandbox, "lock").stderr;
    assert!(
        stderr.contains("images does not reach the applications that Argo CD renders itself: `argo`\n"),
        "{stderr}"
    );
    registry.requests();
    assert!(in_sidecar().output().contains(&pinned));
    assert_eq!(registry.paths(), [""; 0]);

    sandbox.write("values-global.yaml", format!("{GLOBAL}pattern: {{pinImages: sometimes}}\n"));
    in_sidecar().refused(&["must be `true` or `false`", "values-global.yaml:3"]);
}
