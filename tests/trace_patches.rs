//! The trace beyond templates: through kustomize, patches, plain folders and the values of an Application.

use serde_json::Value;

use crate::diff::shop;
use crate::sandbox::Sandbox;
use crate::trace::{field, traced};

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  paused: true
  template:
    spec:
      containers:
        - name: web
          image: web:1
";

const OVERLAY: &str = "\
resources: [../base]
namePrefix: prod-
images:
  - {name: web, newTag: '2'}
patches:
  - path: first.yaml
  - target: {kind: Deployment}
    patch: |
      - {op: remove, path: /spec/paused}
      - {op: replace, path: /spec/replicas, value: 5}
configMapGenerator:
  - name: settings
    envs: [settings.env]
";

const PATCH: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: helper
          image: helper:1
";

const CHART_TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: c
data:
  a: {{ .Values.a }}
  b: {{ .Values.b }}
  c: {{ .Values.c }}
";

/// An Application whose source has these further lines, the first of which is line 10.
pub fn application(path: &str, source: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: app}}\nspec:\n  project: default\n  \
         destination: {{name: in-cluster, namespace: ns}}\n  source:\n    repoURL: https://git.example.com/r\n    \
         path: {path}\n{source}"
    )
}

/// A repository with one Application, a base with an overlay, and a chart.
pub fn repository(path: &str, source: &str) -> Sandbox {
    Sandbox::with(&[
        ("apps/app.yaml", &application(path, source)),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("base/web.yaml", DEPLOYMENT),
        ("plain/all.yaml", &format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: ns}}}}\n---\n{DEPLOYMENT}")),
        ("prod/kustomization.yaml", OVERLAY),
        ("prod/first.yaml", PATCH),
        ("prod/settings.env", "# levels\nLEVEL=info\n"),
        ("chart/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"),
        ("chart/values.yaml", "a: one\nb: two\nc: three\n"),
        ("chart/templates/c.yaml", CHART_TEMPLATE),
    ])
}

pub const FLAGS: &str = "--application apps/app.yaml --fact repoURL=https://git.example.com/r --offline";

fn rendered(sandbox: &Sandbox) -> Value {
    traced(sandbox, &format!("render . {FLAGS}"))
}

/// `FILE:LINE` of what wrote a field, then those of its values after `=`, and those of its patches after `>`.
#[track_caller]
fn story(trace: &Value, kind: &str, path: &str) -> String {
    let object = trace["objects"].as_array().unwrap().iter().rfind(|object| object["kind"] == kind).unwrap();
    let field = field(object, path);
    let place = |entry: &Value| match entry["file"].as_str() {
        Some(file) => format!("{}:{}", file.trim_start_matches("./"), entry["line"]),
        None => "nowhere".into(),
    };
    let all = |key: &str, mark: &str| {
        field[key].as_array().unwrap().iter().map(|entry| format!(" {mark} {}", place(entry))).collect::<String>()
    };
    place(field) + &all("values", "=") + &all("patches", ">")
}

#[test]
fn a_kustomized_field_has_its_file_and_each_step_that_changed_it() {
    let trace = rendered(&repository("prod", ""));
    let of = |path: &str| story(&trace, "Deployment", path);
    assert_eq!(of("/kind"), "base/web.yaml:2");
    assert_eq!(of("/spec/replicas"), "base/web.yaml:6 > prod/first.yaml:5 > prod/kustomization.yaml:10");
    assert_eq!(of("/metadata/name"), "base/web.yaml:4 > prod/kustomization.yaml:2");
    assert_eq!(story(&trace, "ConfigMap", "/data/LEVEL"), "prod/settings.env:2");
}

#[test]
fn an_item_that_a_patch_moves_keeps_its_own_line() {
    let trace = rendered(&repository("prod", ""));
    let image = |index: usize| story(&trace, "Deployment", &format!("/spec/template/spec/containers/{index}/image"));
    assert!(image(0).starts_with("prod/first.yaml:10"), "{}", image(0));
    assert_eq!(image(1), "base/web.yaml:12 > prod/kustomization.yaml:3");
}

#[test]
fn the_kustomize_block_of_an_application_is_a_step_too() {
    let trace = rendered(&repository("base", "    kustomize:\n      replicas: [{name: web, count: 4}]\n"));
    assert_eq!(story(&trace, "Deployment", "/spec/replicas"), "base/web.yaml:6 > apps/app.yaml:11");
}

#[test]
fn a_plain_folder_s_field_is_at_its_line_in_any_document() {
    assert_eq!(story(&rendered(&repository("plain", "")), "Deployment", "/spec/replicas"), "plain/all.yaml:8");
}

#[test]
fn the_values_of_an_application_are_at_their_lines_in_it() {
    for inline in ["values: |", "valuesObject:"] {
        let helm = format!(
            "    helm:\n      {inline}\n        x: 1\n        a: inline\n      parameters:\n        - {{name: b, value: given}}\n"
        );
        let trace = rendered(&repository("chart", &helm));
        assert_eq!(story(&trace, "ConfigMap", "/data/a"), "chart/templates/c.yaml:6 = apps/app.yaml:13");
        assert_eq!(story(&trace, "ConfigMap", "/data/b"), "chart/templates/c.yaml:7 = apps/app.yaml:15");
        assert_eq!(story(&trace, "ConfigMap", "/data/c"), "chart/templates/c.yaml:8 = chart/values.yaml:3");
    }
}

#[test]
fn a_chart_s_trace_goes_on_through_kustomize() {
    let sandbox = repository("chart", "");
    let patch =
        "patches:\n  - target: {kind: ConfigMap}\n    patch: |\n      - {op: replace, path: /data/a, value: x}\n";
    sandbox.write("chart/kustomization.yaml", format!("resources: [helm.yaml]\n{patch}"));
    let trace = traced(&sandbox, "template chart --kustomize chart");
    assert_eq!(
        story(&trace, "ConfigMap", "/data/a"),
        "chart/templates/c.yaml:6 = chart/values.yaml:1 > chart/kustomization.yaml:5"
    );

    sandbox.remove("chart/kustomization.yaml");
    sandbox.write(
        "kustomization.yaml",
        "helmGlobals: {chartHome: .}\nhelmCharts:\n  - name: chart\n    valuesInline:\n      b: inline\n",
    );
    sandbox.write("apps/app.yaml", application(".", ""));
    assert_eq!(story(&rendered(&sandbox), "ConfigMap", "/data/b"), "chart/templates/c.yaml:7 = kustomization.yaml:5");
}

#[test]
fn a_patch_among_a_pattern_s_values_is_at_its_line() {
    let trace = traced(&shop(), "render --cluster oslo --app storefront");
    assert!(story(&trace, "Deployment", "/spec/strategy/type").starts_with("values/values-edge.yaml:20"));
    assert_eq!(
        story(&trace, "Deployment", "/spec/replicas"),
        "charts/storefront/templates/deployment.yaml:8 = charts/storefront/values.yaml:6"
    );
}
