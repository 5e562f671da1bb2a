//! The plugin and `render`, against Argo CD's real repo-server and plugin server.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::output_of;
use crate::sandbox::{Run, Sandbox, project, run};

/// A script of `.ci`, in the sandbox and with the program under test on its `PATH`.
pub fn script(name: &str, sandbox: &Sandbox) -> Command {
    let folder = Path::new(env!("CARGO_BIN_EXE_pattern")).parent().unwrap();
    let mut command = Command::new(project(".ci").join(name));
    command.current_dir(sandbox.path()).env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    command
}

/// The project's own pattern, in `repo`.
fn own_pattern() -> Sandbox {
    let sandbox = Sandbox::with(&[("repo/README.md", "")]);
    output_of(Command::new("cp").arg("-r"), [project("values"), project("charts"), sandbox.path().join("repo")]);
    sandbox
}

/// The Applications that got the same objects both with `.git` and without, each with the tool that rendered it.
#[track_caller]
fn same(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let report = output_of(&mut script("argocd-compare", sandbox), shlex::split(line).unwrap());
    let names = |ending: &str| -> Vec<String> {
        let lines = report.lines().filter(|line| line.ends_with(ending));
        lines.map(|line| line.strip_prefix("same: ").unwrap().split(',').next().unwrap().replace('(', "")).collect()
    };
    assert_eq!(names("with .git)"), names("without .git)"));
    names("with .git)")
}

#[test]
#[ignore = "needs argocd, redis-server, grpcurl and helm"]
fn the_own_pattern_gets_what_render_shows() {
    let sandbox = own_pattern();
    assert_eq!(same(&sandbox, "repo -- --cluster hub"), ["shop-hub Plugin", "site-config Plugin", "storefront Plugin"]);
    assert_eq!(
        same(&sandbox, "repo -- --cluster oslo"),
        ["shop-edge Plugin", "site-config Plugin", "storefront Plugin"]
    );
}

#[test]
#[ignore = "needs argocd, redis-server, grpcurl and helm"]
fn a_served_cluster_and_an_application_that_opts_out_do_too() {
    let sandbox = own_pattern();
    let cluster = sandbox.read("repo/values/clusters/oslo.yaml");
    sandbox.write("repo/values/clusters/oslo.yaml", cluster + "destination: https://oslo.example.com\n");
    let applications =
        "    native: {path: echo, namespace: a, plugin: false}\n    random: {path: random, namespace: a}\n";
    let group = sandbox
        .read("repo/values/values-edge.yaml")
        .replace("  applications:\n", &format!("  applications:\n{applications}"));
    sandbox.write("repo/values/values-edge.yaml", group);
    for (chart, expression) in [("echo", "list .Values .Release"), ("random", "randAlphaNum 20")] {
        sandbox.write(&format!("repo/{chart}/Chart.yaml"), "{apiVersion: v2, name: a, version: 1.0.0}");
        let template =
            format!("apiVersion: v1\nkind: A\nmetadata: {{name: a}}\nshown: {{{{ {expression} | toJson }}}}");
        sandbox.write(&format!("repo/{chart}/templates/a.yaml"), template);
    }
    let expected = "shop-oslo Plugin, oslo-native Helm, oslo-random Plugin, oslo-site-config Plugin, \
        oslo-storefront Plugin, oslo-clustergroup Plugin";
    assert_eq!(same(&sandbox, "repo -- --cluster oslo").join(", "), expected);
}

#[test]
#[ignore = "needs argocd, redis-server, grpcurl and helm"]
fn the_layers_of_regions_and_stages_reach_the_plugin() {
    let fleet = Sandbox::copy_of("examples/fleet");
    for cluster in ["dublin", "amer-staging"] {
        let line = format!("'{}' -- --cluster {cluster}", fleet.path().display());
        assert_eq!(same(&Sandbox::new(), &line), ["shop-shop Plugin", "web Plugin"]);
    }
}

#[test]
#[ignore = "needs argocd, redis-server, grpcurl, helm and kustomize"]
fn the_examples_do_too() {
    let compare = |example: &str, file: &str, name: &str| {
        let folder = project("examples").join(example).display().to_string();
        same(
            &Sandbox::new(),
            &format!("'{folder}' --application '{folder}/{file}' --url https://git.example.com/{name}"),
        )
    };
    let expected = ["platform Directory", "monitor Directory", "quotas Kustomize", "web-in-cluster Helm"];
    assert_eq!(compare("app-of-apps", "root.yaml", "platform"), expected);
    assert_eq!(compare("argocd-plugin", "application.yaml", "greeter"), ["greeter Plugin"]);
}

/// One request for the own pattern's `storefront`, with the `plugin.yaml` that `cmp install` prints for `install`.
fn ask(install: &str, flags: &[&str], variables: &[(&str, &str)]) -> Run {
    let sandbox = own_pattern();
    sandbox.write("plugin.yaml", sandbox.run(&format!("cmp install {install}")).output());
    let line =
        "--repo repo --path charts/storefront --app team_storefront --plugin-config plugin.yaml --plugin-name pattern";
    run(script("argocd-generate", &sandbox).envs(variables.iter().copied()).args(line.split(' ')), flags)
}

const ON_HUB: [&str; 2] = ["--parameters", r#"[{"name": "cluster", "string": "hub"}]"#];

#[test]
#[ignore = "needs argocd, redis-server and grpcurl"]
fn many_requests_at_once_all_get_the_same_objects() {
    let run = ask("", &[ON_HUB, ["--repeat", "200"], ["--parallel", "8"]].concat(), &[]);
    assert_eq!(run.output().lines().count(), 3);
    let figures: Value = serde_json::from_str(&run.stderr).unwrap();
    assert_eq!([&figures["requests"], &figures["distinct_replies"]], [200, 1]);
}

#[test]
#[ignore = "needs argocd, redis-server and grpcurl"]
fn discovery_announcements_and_errors_reach_argo_cd() {
    assert_eq!(ask("--discover", &ON_HUB, &[]).output().lines().count(), 3);

    let announced: Value =
        serde_json::from_str(ask("", &["--announce"], &[]).output().lines().next().unwrap()).unwrap();
    assert_eq!(announced["tooltip"], json!("A cluster of the fleet: hub, oslo"));

    ask("-g hub", &[], &[]).refused(&["`localClusterDomain`", "nobody has stated"]);
    let narrowed = ["--request", r#"{"annotationManifestGeneratePaths": "."}"#];
    let narrowing = [("ARGOCD_REPO_SERVER_PLUGIN_USE_MANIFEST_GENERATE_PATHS", "true")];
    ask("", &[ON_HUB, narrowed].concat(), &narrowing).refused(&["manifest-generate-paths"]);
}
