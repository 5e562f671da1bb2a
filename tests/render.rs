//! `pattern render` against the recorded objects of the real helm and kustomize, and what it does beyond them.

use std::env;
use std::process::Command;

use serde_json::Value;

use crate::bundle::{Bundle, Call, assert_each};
use crate::sandbox::{Sandbox, as_sorted_json, command, commit_all, project, run, run_in};

const GLOBAL: &str = "global: {pattern: demo}\nmain: {clusterGroupName: hub}\ncolour: grey\n";
const HUB: &str = "clusterGroup:\n  name: hub\n  namespaces: [apps]\n  applications:\n    \
                   web: {name: web, namespace: apps, path: charts/web}\n    \
                   api: {name: api, namespace: apps, path: charts/web}\n";
const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  \
                        colour: {{ .Values.colour }}\n";

/// A pattern whose hub has the applications `web` and `api`, each one ConfigMap with the value `colour`.
pub fn small_pattern() -> Sandbox {
    Sandbox::with(&[
        ("values-global.yaml", GLOBAL),
        ("values-hub.yaml", HUB),
        ("charts/web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
        ("charts/web/templates/settings.yaml", TEMPLATE),
    ])
}

/// The objects of a render that must succeed.
#[track_caller]
pub fn items(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(&sandbox.run(&format!("render -o json {flags}")).output()).unwrap();
    assert_eq!(list["kind"], "List");
    list["items"].as_array().unwrap().clone()
}

#[track_caller]
pub fn colour(sandbox: &Sandbox, flags: &str) -> Value {
    items(sandbox, &format!("--app web {flags}"))[0]["data"]["colour"].clone()
}

#[test]
fn patterns_match_helm_and_kustomize_as_argo_cd_runs_them() {
    let real = |sandbox: &Sandbox, call: &Call| {
        let mut command = Command::new(project("tests/patterns/reference_render.py"));
        as_sorted_json(run(command.current_dir(sandbox.path()), &call.arguments))
    };
    let ours = |sandbox: &Sandbox, call: &Call| {
        as_sorted_json(run(command(sandbox.path()).env("PATTERN_OFFLINE", "1").arg("render"), &call.arguments))
    };
    assert_each(&Bundle::all("tests/patterns", |_| true), |bundle| {
        if env::var_os("RECORD_PATTERNS").is_some() {
            bundle.record(real)?;
        }
        bundle.check(ours)
    });
}

#[test]
fn the_projects_own_pattern_renders_each_group_the_same_at_any_thread_count() {
    for (group, replicas) in [("hub", "replicas: 3"), ("edge", "replicas: 1")] {
        let render = |jobs| run_in(&project(""), &format!("render --offline -g {group} -j {jobs}")).output();
        assert!(render(1).contains(replicas));
        assert_eq!(render(1), render(8));
    }
}

#[test]
fn later_layers_win_and_a_what_if_layer_wins_over_all() {
    let sandbox = small_pattern();
    let facts = "--fact clusterPlatform=AWS --fact clusterVersion=4.20";
    assert_eq!(colour(&sandbox, facts), "grey");
    for layer in ["AWS", "AWS-4.20", "AWS-hub", "4.20-hub"] {
        sandbox.write(&format!("values-{layer}.yaml"), format!("colour: from-{layer}\n"));
        assert_eq!(colour(&sandbox, facts), format!("from-{layer}"));
    }
    sandbox.write("values-4.20-hub.yaml.j2", "colour: {{ values.colour }}-on-{{ facts.clusterPlatform }}\n");
    assert_eq!(colour(&sandbox, facts), "from-4.20-hub-on-AWS");
    sandbox.write("mine.yaml", "colour: red\n");
    assert_eq!(colour(&sandbox, &format!("{facts} -f mine.yaml")), "red");
    assert_eq!(colour(&sandbox, &format!("{facts} --set colour=blue -f mine.yaml")), "blue");
}

#[test]
fn a_skipped_application_keeps_its_application_object() {
    let names = |flags| -> Vec<String> {
        let name = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]).replace('"', "");
        items(&small_pattern(), flags).iter().map(name).collect()
    };
    assert_eq!(names("--skip-app api"), ["Namespace apps", "Application web", "Application api", "ConfigMap web"]);
    assert_eq!(names("--app api"), ["ConfigMap api"]);
    small_pattern().run("render --app wbe").refused(&["no application `wbe`", "`web`"]);
}

#[test]
fn every_failing_application_is_reported_with_its_line_and_its_includes() {
    let sandbox = small_pattern();
    sandbox.write("charts/web/templates/_parts.tpl", "{{ define \"part\" }}\n{{ .Values.no.such }}\n{{ end }}\n");
    sandbox.write("charts/web/templates/broken.yaml", "a: {{ include \"part\" . }}\n");
    let places = ["_parts.tpl:2", "{{ .Values.no.such }}", "broken.yaml:1", "it leaves out `web`, `api`"];
    sandbox.run("render").refused(&places);
}

#[test]
fn invalid_yaml_is_traced_to_the_line_of_the_template() {
    let sandbox = small_pattern();
    sandbox.write("charts/web/templates/broken.yaml", "{{/*\n\n\n*/ -}}\nkind: A\nb: {{ \"c: d\" }}\n");
    sandbox.run("render --app web").refused(&["broken.yaml:6", "application `web`"]);
}

#[test]
fn a_revision_is_read_with_no_checkout() {
    let sandbox = small_pattern();
    commit_all(sandbox.path());
    sandbox.write("values-global.yaml", GLOBAL.replace("grey", "green"));
    assert_eq!(colour(&sandbox, ""), "green");
    assert_eq!(colour(&sandbox, "--rev HEAD"), "grey");
    sandbox.run("render --rev no-such-branch").refused(&["no-such-branch"]);
}

#[test]
fn the_pattern_is_found_from_a_folder_inside_it_and_missed_outside() {
    let sandbox = small_pattern();
    assert_eq!(run_in(&sandbox.path().join("charts/web"), "render").output(), sandbox.run("render").output());
    Sandbox::new().run("render").refused(&["values-global.yaml"]);
    sandbox.run("render -g hbu").refused(&["hbu", "`hub`"]);
}

#[test]
fn what_helm_reads_otherwise_than_it_looks_is_rendered_as_helm_would_with_a_warning() {
    let sandbox = small_pattern();
    sandbox.write("values-None.yaml", "image: {tag: 1.10}\nratio: 0.50\nversion: 2.5\nchannel: \"4.20\"\n");
    sandbox.write("charts/web/values.yml", "size: large\n");
    sandbox.write("charts/web/templates/a.yaml", "kind: A\nb: {{ .Values.image.tag }} {{ .Values.size }}.\n");
    for line in ["render --app web", "template charts/web -f values-None.yaml"] {
        let run = sandbox.run(line);
        assert!(run.output().contains("b: 1.1 .\n"));
        assert_eq!(run.stderr.matches("is read as the number").count(), 1, "{}", run.stderr);
        assert!(["`1.10`", "values-None.yaml:1", "values.yml"].iter().all(|words| run.stderr.contains(words)));
    }
}
