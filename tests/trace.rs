//! `template --trace`: the line, the values and the conditions of each field.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const CHART: &str = "apiVersion: v2\nname: c\nversion: 1.0.0\n";

const VALUES: &str = r#"replicas: 3
auto: true
name: web
image: {repo: nginx, tag: ""}
labels: {team: shop, self: "{{ .Values.name }}"}
env:
  - {name: A}
  - {name: B, skip: true}
  - {name: C}
ports: [80, 443]
"#;

const HELPERS: &str = r#"{{- define "labels" -}}
app: {{ .Values.name }}
fixed: here
{{ tpl (toYaml .Values.labels) . }}
{{- end }}
"#;

const MACROS: &str = "{% macro common(role, count) -%}\nrole: {{ role }}\ncount: {{ count }}\n{%- endmacro %}\n";

fn chart(file: &str, template: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[
        ("c/Chart.yaml", CHART),
        ("c/values.yaml", VALUES),
        ("c/templates/_h.tpl", HELPERS),
        ("c/templates/_m.j2", MACROS),
    ]);
    sandbox.write(&format!("c/templates/{file}"), template);
    sandbox
}

/// The trace of a command, whose output must be the same without it.
pub fn traced(sandbox: &Sandbox, command: &str) -> Value {
    let output = sandbox.run(&format!("{command} --trace trace.json")).output();
    assert_eq!(output, sandbox.run(command).output());
    serde_json::from_str(&sandbox.read("trace.json")).unwrap()
}

/// The keys of a list of origins, sorted and with dots.
pub fn keys(origins: &Value) -> Vec<String> {
    let step = |step: &Value| step.as_str().map_or_else(|| step.to_string(), String::from);
    let key = |origin: &Value| origin["key"].as_array().unwrap().iter().map(step).collect::<Vec<_>>().join(".");
    let mut keys: Vec<String> = origins.as_array().unwrap().iter().map(key).collect();
    keys.sort();
    keys
}

#[track_caller]
pub fn field<'a>(object: &'a Value, path: &str) -> &'a Value {
    let found = object["fields"].as_array().unwrap().iter().find(|field| field["path"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {object}"))
}

/// Asserts of each field its path, and then `FILE:LINE VALUES | CONDITIONS`.
#[track_caller]
fn assert_fields(file: &str, template: &str, expected: &[(&str, &str)]) {
    let trace = traced(&chart(file, template), "template c");
    for (path, expected) in expected {
        let field = field(&trace["objects"][0], path);
        let file = field["file"].as_str().unwrap().strip_prefix("c/templates/").unwrap();
        let [values, conditions] = ["values", "conditions"].map(|sort| keys(&field[sort]).join(" "));
        let found = format!("{file}:{} {values} | {conditions}", field["line"]);
        assert_eq!(found.split_whitespace().collect::<Vec<_>>().join(" "), *expected, "{path}");
    }
}

const GO: &str = r#"kind: Deployment
labels:
  {{- include "labels" . | nindent 2 }}
{{- if .Values.auto }}
replicas: {{ .Values.replicas }}
{{- end }}
image: "{{ .Values.image.repo }}:{{ .Values.image.tag | default "v1" }}"
merged: {{ merge (dict "app" .Values.replicas) (include "labels" . | fromYaml) | toYaml | nindent 2 }}
env:
{{- range .Values.env }}
{{- if .skip }}{{ continue }}{{ end }}
- {{ .name }}
{{- end }}
ports: {{ toJson .Values.ports }}
{{- $mode := "plain" }}
{{- $flags := dict "a" "x" "b" "z" }}
{{- if not .Values.auto }}{{ $mode = "manual" }}{{ $_ := set $flags "a" "w" }}{{ end }}
mode: {{ $mode }}
flags: {{ toJson $flags }}
script: |
  start
  {{- if gt (int .Values.replicas) 3 }}
  scale
  {{- end }}
last: 1
{{- if not .Values.auto }}
absent: 2
{{- end }}
sum: {{ include "labels" . | sha256sum }}
nothing: {{ .Values.unset }}
after: {{ first (append (list) .Values.name) }}
"#;

#[test]
fn a_text_without_actions_takes_nothing_from_the_context_of_tpl() {
    let sandbox = chart("t.yaml", "kind: Plain\nname: {{ tpl .Values.name . }}\n");
    let trace = traced(&sandbox, "template r c");
    assert_eq!(keys(&field(&trace["objects"][0], "/name")["values"]), ["name"]);
}

#[test]
fn the_definitions_of_a_subchart_stand_under_its_condition() {
    let sandbox = Sandbox::with(&[
        ("c/Chart.yaml", &format!("{CHART}dependencies: [{{name: sub, version: 1.0.0, condition: sub.enabled}}]\n")),
        ("c/values.yaml", "sub: {enabled: true}\n"),
        ("c/charts/sub/Chart.yaml", "apiVersion: v2\nname: sub\nversion: 1.0.0\n"),
        ("c/charts/sub/crds/a.yaml", "kind: CustomResourceDefinition\n"),
    ]);
    assert_eq!(keys(&traced(&sandbox, "template r c --include-crds")["objects"][0]["conditions"]), ["sub.enabled"]);
}

#[test]
fn go_values_are_followed_through_definitions_and_functions() {
    let expected = [
        ("/kind", "t.yaml:1 |"),
        ("/labels/app", "_h.tpl:2 name |"),
        ("/labels/fixed", "_h.tpl:3 |"),
        ("/labels/team", "_h.tpl:4 labels.team |"),
        ("/labels/self", "_h.tpl:4 labels.self name |"),
        ("/replicas", "t.yaml:5 replicas | auto"),
        ("/image", "t.yaml:7 image.repo | image.tag"),
        ("/merged/app", "t.yaml:8 replicas |"),
        ("/merged/team", "_h.tpl:4 labels.team |"),
        ("/env/1", "t.yaml:12 env.2.name | env env.0.skip env.1.skip env.2.skip"),
        ("/ports/1", "t.yaml:14 ports.1 |"),
        ("/sum", "t.yaml:29 labels.self labels.team name |"),
        ("/nothing", "t.yaml:30 unset |"),
        ("/after", "t.yaml:31 name |"),
    ];
    assert_fields("t.yaml", GO, &expected);
}

#[test]
fn a_branch_that_did_not_run_is_a_condition_only_of_what_it_would_have_changed() {
    let expected = [
        ("/mode", "t.yaml:18 | auto"),
        ("/flags/a", "t.yaml:16 | auto"),
        ("/flags/b", "t.yaml:16 |"),
        ("/script", "t.yaml:20 | replicas"),
        ("/last", "t.yaml:25 |"),
    ];
    assert_fields("t.yaml", GO, &expected);
}

const JINJA: &str = r#"{% import "_m.j2" as m -%}
{% set image = values.image -%}
{% set total = namespace(sum=0) -%}
kind: Job
name: x-{{ values.name }}-z
labels:
  {{ m.common("web", values.replicas) | indent(2) }}
  {{ include("labels") | indent(2) }}
{%- if not values.auto %}
a: 1
{%- elif values.replicas > 2 %}
image: {{ image.tag or image.repo }}
{%- endif %}
pick: {{ "a" if values.name == "web" else image.repo }}
env: {{ values.env }}
ports:
{%- for port in values.ports %}
{%- set total.sum = total.sum + port %}
- {{ port }}
{%- endfor %}
sum: {{ total.sum }}
{%- set block %}t-{{ values.name }}{% endset %}
block: {{ block | upper }}
{%- set mode = "plain" %}
{%- if not values.auto %}{% set mode = "manual" %}{% endif %}
mode: {{ mode }}
raw: {% raw %}"{{ x }}"{% endraw %}
"#;

#[test]
fn jinja_values_are_followed_through_variables_macros_and_loops() {
    let expected = [
        ("/name", "t.yaml.j2:5 name |"),
        ("/labels/count", "_m.j2:3 replicas |"),
        ("/labels/team", "_h.tpl:4 labels.team |"),
        ("/image", "t.yaml.j2:12 image.repo | auto image.tag replicas"),
        ("/pick", "t.yaml.j2:14 | name"),
        ("/env/2/name", "t.yaml.j2:15 env.2.name |"),
        ("/ports/1", "t.yaml.j2:19 ports.1 | ports"),
        ("/sum", "t.yaml.j2:21 ports.0 ports.1 | ports"),
        ("/block", "t.yaml.j2:23 name |"),
        ("/mode", "t.yaml.j2:26 | auto"),
        ("/raw", "t.yaml.j2:27 |"),
    ];
    assert_fields("t.yaml.j2", JINJA, &expected);
}

fn leaves(value: &Value, pointer: String, found: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            map.iter().for_each(|(key, inner)| leaves(inner, format!("{pointer}/{key}"), found))
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().for_each(|(index, inner)| leaves(inner, format!("{pointer}/{index}"), found))
        }
        leaf => drop(found.insert(pointer, leaf.clone())),
    }
}

#[test]
fn each_field_that_a_changed_value_moves_names_that_value() {
    let changes = ["replicas=4", "auto=false", "name=api", "image.repo=caddy", "image.tag=v2", "labels.team=x"];
    for (file, template) in [("t.yaml", GO), ("t.yaml.j2", JINJA)] {
        let sandbox = chart(file, template);
        let fields_with = |flags: &str| {
            let mut found = BTreeMap::new();
            leaves(&sandbox.run(&format!("template c {flags}")).objects()[0], String::new(), &mut found);
            found
        };
        let trace = traced(&sandbox, "template c");
        let before = fields_with("");
        for change in changes {
            let key = change.split('=').next().unwrap().to_owned();
            let after = fields_with(&format!("--set {change}"));
            for (path, _) in before.iter().filter(|(path, value)| after.get(*path) != Some(value)) {
                let field = field(&trace["objects"][0], path);
                assert!(
                    keys(&field["values"]).contains(&key) || keys(&field["conditions"]).contains(&key),
                    "{key}: {field}"
                );
            }
        }
    }
}

#[test]
fn a_key_points_to_the_layer_that_wins() {
    let sandbox = chart("t.yaml", "a: {{ .Values.name }}\nb: {{ .Values.replicas }}\nc: {{ .Values.auto }}\n");
    sandbox.write("prod.yaml", "# production\nreplicas: 5\n");
    let object = &traced(&sandbox, "template c -f prod.yaml --set auto=false")["objects"][0];
    assert_eq!(field(object, "/a")["values"], json!([{"key": ["name"], "file": "c/values.yaml", "line": 3}]));
    assert_eq!(field(object, "/b")["values"], json!([{"key": ["replicas"], "file": "prod.yaml", "line": 2}]));
    assert_eq!(field(object, "/c")["values"], json!([{"key": ["auto"], "file": null, "line": null}]));
}

#[test]
fn keys_of_a_subchart_start_at_the_root_and_its_switch_is_a_condition() {
    let dependency = "dependencies:\n  - {name: db, version: 1.0.0, alias: store, condition: store.enabled}\n";
    let sandbox = Sandbox::with(&[
        ("c/Chart.yaml", &format!("{CHART}{dependency}")),
        ("c/values.yaml", "store: {enabled: true}\nglobal: {domain: example.com}\n"),
        ("c/charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n"),
        ("c/charts/db/values.yaml", "size: 1\nglobal: {domain: local, zone: a}\n"),
        (
            "c/charts/db/templates/t.yaml",
            "kind: A\na: {{ .Values.size }}\nb: {{ .Values.global.domain }}\nc: {{ .Values.global.zone }}",
        ),
    ]);
    let object = &traced(&sandbox, "template c")["objects"][0];
    assert_eq!(keys(&object["conditions"]), ["store.enabled"]);
    assert_eq!(
        field(object, "/a")["values"],
        json!([{"key": ["store", "size"], "file": "c/charts/db/values.yaml", "line": 1}])
    );
    assert_eq!(keys(&field(object, "/b")["values"]), ["global.domain"]);
    assert_eq!(keys(&field(object, "/c")["values"]), ["store.global.zone"]);
}

#[test]
fn the_objects_are_those_of_the_output_in_its_order() {
    let sandbox = chart("t.yaml", "kind: Job\nmetadata: {name: j}\n---\n# nothing\n---\nkind: Secret\nempty: {}\n");
    sandbox.write("c/crds/a.yaml", "kind: One\n---\nkind: Two\nlist:\n- a\n- b\n");
    let kinds = |flags: &str| {
        let trace = traced(&sandbox, &format!("template c {flags}"));
        trace["objects"].as_array().unwrap().iter().map(|object| object["kind"].to_string()).collect::<String>()
    };
    assert_eq!(kinds("--include-crds -s templates/t.yaml"), r#""Secret""Job""#);
    assert_eq!(kinds("--include-crds"), r#""One""Two""Secret""Job""#);
    let trace = traced(&sandbox, "template c --include-crds");
    assert_eq!(field(&trace["objects"][1], "/list/1")["line"], 6);
    assert_eq!(field(&trace["objects"][2], "/empty")["line"], 7);
}

#[test]
fn the_trace_tells_what_did_not_run_and_what_each_test_read() {
    for (file, template, not_run, test_line) in
        [("t.yaml", GO, json!([23, 27]), 4), ("t.yaml.j2", JINJA, json!([10]), 9)]
    {
        let trace = traced(&chart(file, template), "template c");
        let own =
            trace["templates"].as_array().unwrap().iter().find(|one| one["file"] == format!("c/templates/{file}"));
        let own = own.unwrap();
        assert_eq!(own["linesNotRun"], not_run);
        let holds = usize::from(file == "t.yaml");
        assert_eq!(
            own["tests"][0],
            json!({"line": test_line, "held": holds, "failed": 1 - holds, "reads": [["auto"]]})
        );
    }
}

#[test]
fn a_jinja_template_fails_under_the_trace_as_it_does_without() {
    let sandbox = chart("t.yaml.j2", "{% if values.auto %}\na: {{ values.replcas }}\n{% endif %}\n");
    sandbox.run("template c --trace t.json").refused(&["`values.replcas` is not defined", "t.yaml.j2:2"]);
}

#[test]
fn a_runaway_template_meets_its_limit_under_the_trace_too() {
    let nested = "{{ $a := list }}{{ range until 100000 }}{{ $a = list $a }}{{ end }}{{ $m := dict }}{{ $_ := set $m \"m\" $m }}";
    chart("t.yaml", &format!("{nested}a: {{{{ toYaml $m }}}}"))
        .run("template c --trace t.json")
        .refused(&["holds itself"]);
    let endless = "{{ range until 100000 }}{{ range until 100000 }}{{ if $.Values.x }}a{{ end }}{{ end }}{{ end }}";
    chart("t.yaml", endless).run("template c --trace t.json --limit steps=1M").refused(&["steps"]);
}
