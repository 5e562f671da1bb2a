//! `pattern unittest`: helm-unittest's suites, their snapshots and reports, and coverage.

use crate::sandbox::{Run, Sandbox, project, run_in};

const SUITE: &str = "web/tests/a_test.yaml";
const SNAPSHOTS: &str = "web/tests/__snapshot__/a_test.yaml.snap";

const OBJECTS: &str = r#"kind: Deployment
apiVersion: apps/v1
metadata:
  name: {{ .Release.Name }}
  labels: {app.example.com/tier: {{ .Values.tier }}}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.paused }}
  paused: true
  {{- end }}
  ports: [{name: http, port: 80}, {name: admin, port: 81}]
  empty: []
  token: {{ b64enc "abc" }}
---
kind: Service
apiVersion: v1
metadata: {name: other, namespace: {{ .Release.Namespace }}}
"#;

fn chart() -> Sandbox {
    Sandbox::with(&[
        ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("web/values.yaml", "tier: front\nreplicas: 2\n"),
        ("web/templates/a.yaml", OBJECTS),
        ("web/templates/NOTES.txt", "Hello, {{ .Release.Name }}."),
    ])
}

/// Runs a suite of one test, which has these keys beside its name.
fn run_test(sandbox: &Sandbox, test: &str, flags: &str) -> Run {
    sandbox.write(SUITE, format!("suite: s\ntests:\n  - {{it: t, {test}}}\n"));
    sandbox.run(&format!("unittest web {flags}"))
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
}

#[test]
fn the_projects_own_charts_pass_their_suites() {
    let charts = "charts/clustergroup charts/site-config charts/storefront";
    assert_holds(&run_in(&project(""), &format!("unittest --strict {charts}")).output(), &["3 passed, 3 total"]);
    run_in(&project(""), "unittest --fail-under 100 charts/site-config charts/storefront").output();
}

#[test]
fn each_assertion_holds_or_fails_and_its_negation_does_the_opposite() {
    let mut tests = Vec::new();
    for (kind, holding, failing) in [
        ("equal", "{path: spec.replicas, value: 2}", "{path: spec.replicas, value: '2'}"),
        ("equal", "{path: spec.token, value: abc, decodeBase64: true}", "{path: spec.token, value: abc}"),
        (
            "equal",
            r#"{path: 'spec.ports[?(@.name == "admin")].port', value: 81}"#,
            "{path: 'spec.ports[-1].port', value: 80}",
        ),
        ("exists", r#"{path: 'metadata.labels["app.example.com/tier"]'}"#, "{path: spec.paused}"),
        ("isNullOrEmpty", "{path: spec.empty}", "{path: spec.ports}"),
        ("isKind", "{of: Deployment}", "{of: Service}"),
        ("isAPIVersion", "{of: apps/v1}", "{of: v1}"),
        ("isType", "{path: spec.replicas, type: int}", "{path: spec.replicas, type: float64}"),
        ("matchRegex", "{path: metadata.name, pattern: ^RELEASE}", "{path: metadata.name, pattern: ^NAME}"),
        ("contains", "{path: spec.ports, content: {port: 80}, any: true}", "{path: spec.ports, content: {port: 80}}"),
        ("isSubset", "{path: spec, content: {replicas: 2}}", "{path: spec, content: {replicas: 3}}"),
        ("lengthEqual", "{path: spec.ports, count: 2}", "{path: spec.ports, count: 1}"),
        ("lessOrEqual", "{path: spec.replicas, value: 3}", "{path: spec.replicas, value: 1}"),
        ("hasDocuments", "{count: 2}", "{count: 1}"),
        ("containsDocument", "{kind: Deployment, apiVersion: apps/v1}", "{kind: Job, apiVersion: apps/v1}"),
    ] {
        for (options, is_negated, passes) in
            [(holding, false, true), (holding, true, false), (failing, false, false), (failing, true, true)]
        {
            let assertion = format!("{{{kind}: {options}, not: {is_negated}}}");
            tests.push((
                format!("  - {{it: test{}., documentIndex: 0, asserts: [{assertion}]}}\n", tests.len()),
                passes,
            ));
        }
    }

    let sandbox = chart();
    let listed: String = tests.iter().map(|(test, _)| test.as_str()).collect();
    sandbox.write(SUITE, format!("suite: s\ntemplates: [a.yaml]\ntests:\n{listed}"));
    let report = sandbox.run("unittest web").differences();
    for (index, (test, passes)) in tests.iter().enumerate() {
        assert_eq!(!report.contains(&format!("- test{index}.\n")), *passes, "{test}");
    }
}

#[test]
fn a_test_sets_the_release_the_chart_the_capabilities_and_the_cluster() {
    let sandbox = chart();
    sandbox.write(
        "web/templates/NOTES.txt",
        r#"{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Chart.Version }} {{ .Capabilities.KubeVersion.Version }}
        {{- " " }}{{ .Capabilities.APIVersions }} {{ (lookup "v1" "Secret" "shop" "key").type }}"#,
    );
    let notes = |text: &str| format!("template: NOTES.txt, asserts: [{{equalRaw: {{value: '{text}'}}}}]");
    run_test(&sandbox, &notes("0 false 1.0.0 v1.20.0 [] "), "").output();

    let setup = "release: {revision: 4, upgrade: true}, chart: {version: 2.0.0}, \
        capabilities: {minorVersion: 31, apiVersions: [a/v1]}, kubernetesProvider: {\
        scheme: {v1/Secret: {gvr: {version: v1, resource: secrets}, namespaced: true}}, \
        objects: [{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}, type: Opaque}]}";
    run_test(&sandbox, &format!("{setup}, {}", notes("4 true 2.0.0 v1.31.0 [a/v1] Opaque")), "").output();
}

/// The messages are those of Helm 3.19.0.
#[test]
fn an_expected_failure_is_compared_in_helms_words() {
    let sandbox = chart();
    let expect = |message: &str, setup: &str| {
        let test = format!("{setup} template: a.yaml, asserts: [{{failedTemplate: {{errorMessage: {message:?}}}}}]");
        run_test(&sandbox, &test, "")
    };
    assert_holds(&expect("any", "").differences(), &["should fail to render"]);
    for (template, message) in [
        (r#"{{ required "set it" .Values.absent }}"#, "set it"),
        ("{{ .Values.absent.name }}", "nil pointer evaluating interface {}.name"),
        ("{{ .Values.tier.name }}", "can't evaluate field name in type interface {}"),
    ] {
        sandbox.write("web/templates/a.yaml", template);
        expect(message, "").output();
        assert_holds(&expect("another", "").differences(), &[message]);
    }

    // Under `include` the message names the way. Under `template` it belongs to the partial, and so to every file.
    sandbox.write("web/templates/_h.tpl", r#"{{ define "h" }}{{ .Values.absent.name }}{{ end }}"#);
    sandbox.write("web/templates/a.yaml", r#"{{ include "h" . }}"#);
    let pattern = r#"'^error calling include: .* executing "h" at <.Values.absent.name>: nil pointer'"#;
    run_test(&sandbox, &format!("asserts: [{{failedTemplate: {{errorPattern: {pattern}}}}}]"), "").output();
    sandbox.write("web/templates/b.yaml", r#"{{ template "h" . }}"#);
    expect("nil pointer evaluating interface {}.name", "").output();
    sandbox.write("web/templates/b.yaml", r#"{{ fail "no" }}"#);
    assert_holds(&expect("no", "").differences(), &["`web/templates/b.yaml` did"]);

    let heading = "values don't meet the specifications of the schema(s) in the following chart(s):\nweb:\n";
    for (rule, line) in [
        (r#"{"type": ["object", "null"]}"#, "got number, want null or object"),
        (r#"{"minimum": 3000}"#, "minimum: got 2, want 3,000"),
        (r#"{"enum": ["x", 1, null]}"#, "value must be one of 'x', 1, <nil>"),
        (r#"{"anyOf": [{"const": "k"}]}"#, "'anyOf' failed\n  - at '/replicas': value must be 'k'"),
    ] {
        sandbox.write("web/values.schema.json", format!(r#"{{"properties": {{"replicas": {rule}}}}}"#));
        expect(&format!("{heading}- at '/replicas': {line}\n"), "").output();
    }
}

#[test]
fn a_failure_names_the_assertion_the_template_line_and_the_values() {
    let test = "template: a.yaml, documentIndex: 0, asserts: [{equal: {path: spec.replicas, value: 3}}]";
    let report = run_test(&chart(), test, "").differences();
    let origins = ["a_test.yaml:3", "written at web/templates/a.yaml:7", "`replicas` (web/values.yaml:2)"];
    assert_holds(&report, &origins);
    assert_holds(&report, &["expected: 3", "found: 2"]);
}

#[test]
fn snapshots_are_added_compared_and_updated() {
    let sandbox = chart();
    let test = "template: a.yaml, documentIndex: 0, asserts: [{matchSnapshot: {path: metadata}}]";
    let stored = "t:\n  1: |\n    labels:\n      app.example.com/tier: front\n    name: RELEASE-NAME\n";
    assert_holds(&run_test(&sandbox, test, "").output(), &["1 added"]);
    assert_eq!(sandbox.read(SNAPSHOTS), stored);

    sandbox.edit("web/values.yaml", "front", "back");
    run_test(&sandbox, test, "").differences();
    assert_eq!(sandbox.read(SNAPSHOTS), stored);

    // A malformed suite changes no snapshot, not even that of another file.
    sandbox.write("web/tests/b_test.yaml", "suite: b\ntests:\n  - it: t\n    asserts: [{equals: {}}]\n");
    assert_holds(&run_test(&sandbox, test, "-u").differences(), &["b_test.yaml:4"]);
    assert_eq!(sandbox.read(SNAPSHOTS), stored);

    sandbox.remove("web/tests/b_test.yaml");
    run_test(&sandbox, test, "-u").output();
    assert_eq!(sandbox.read(SNAPSHOTS), stored.replace("front", "back"));
}

#[test]
fn the_suites_of_subcharts_and_templated_suites_run_too() {
    let sandbox = chart();
    let suite = |name: &str, value: &str| {
        format!(
            "suite: {name}\ntests: [{{it: t, set: {{a: 1}}, template: b.yaml, asserts: [{{equal: {{path: a, value: {value}}}}}]}}]"
        )
    };
    sandbox.write("web/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    sandbox.write("web/charts/sub/templates/b.yaml", "a: {{ .Values.a }}");
    sandbox.write("web/charts/sub/tests/b_test.yaml", suite("inner", "1"));
    assert_holds(&sandbox.run("unittest web").output(), &["PASS  inner"]);
    sandbox.run("unittest web --with-subchart=false").refused(&["no test", "web/tests/*_test.yaml"]);

    sandbox.write("web/templates/b.yaml", "a: {{ .Values.a }}");
    sandbox.write("web/made/Chart.yaml", "{apiVersion: v2, name: made, version: 1.0.0}");
    sandbox.write("web/made/templates/c.yaml", suite("made", "{{ add 1 1 }} "));
    assert_holds(&sandbox.run("unittest web --chart-tests-path made").differences(), &["FAIL  made", "expected: 2"]);
}

#[test]
fn any_three_dashes_at_the_start_of_a_line_end_a_document() {
    let sandbox = chart();
    sandbox.write("web/templates/a.yaml", "kind: A\n---kind: B\n");
    run_test(&sandbox, "template: a.yaml, documentIndex: 1, asserts: [{isKind: {of: B}}]", "").output();
}

#[test]
fn a_post_renderer_fails_its_own_test_only() {
    let sandbox = chart();
    let asserts = "template: a.yaml, asserts: [{hasDocuments: {count: 2}}]";
    sandbox.write(
        SUITE,
        format!("suite: s\ntests: [{{it: a, postRenderer: {{cmd: cat}}, {asserts}}}, {{it: b, {asserts}}}]"),
    );
    assert_holds(
        &sandbox.run("unittest web").differences(),
        &["`postRenderer` is not supported", "1 failed, 1 passed"],
    );
}

#[test]
fn each_report_format_keeps_a_name_as_text() {
    let sandbox = chart();
    sandbox.write(SUITE, "suite: s\ntests: [{it: '<a> & b', template: a.yaml, asserts: [{hasDocuments: {count: 9}}]}]");
    for (format, root) in
        [("JUnit", "<testsuites"), ("NUnit", "<test-results"), ("XUnit", "<assemblies"), ("Sonar", "<testExecutions")]
    {
        sandbox.run(&format!("unittest web -t {format} -o report.xml")).differences();
        assert_holds(&sandbox.read("report.xml"), &[root, "&#60;a&#62; &#38; b", "<failure"]);
    }
}

#[test]
fn coverage_counts_lines_and_branches_of_all_templates() {
    let sandbox = chart();
    sandbox.write("web/templates/b.yaml.j2", "{% if values.tier == 'back' %}\nkind: A\n{% endif %}\n");
    sandbox.write("web/templates/c.yaml.j2", "kind: B\n");
    let suite = |set: &str| {
        let test = format!("{{it: t, set: {set}, template: a.yaml, asserts: [{{hasDocuments: {{count: 2}}}}]}}");
        sandbox.write(SUITE, format!("suite: s\nexcludeTemplates: [c.yaml.j2]\ntests: [{test}]"));
    };
    suite("{}");
    let table = sandbox.run("unittest web --coverage --coverage-file lcov.info").output();
    let row = table.lines().find(|line| line.starts_with("web/templates/a.yaml")).unwrap();
    assert_eq!(row.split_whitespace().skip(1).collect::<Vec<_>>(), ["15/16", "93.7%", "1/2", "50.0%", "9"]);
    assert_holds(
        &sandbox.read("lcov.info"),
        &[
            "SF:web/templates/a.yaml\nBRDA:8,0,0,0\nBRDA:8,0,1,1\n",
            "DA:9,0\n",
            "DA:1,1\nDA:2,0\n",
            "BRH:0\nDA:1,0\nLF:1\n",
        ],
    );
    let short = sandbox.run("unittest web --fail-under 90");
    assert_eq!(short.code, Some(1));
    assert_holds(&short.stderr, &["less than 90%"]);

    suite("{paused: true, tier: back}");
    sandbox.run("unittest web --fail-under 90").output();
}

#[test]
fn the_coverage_of_a_fleet_shows_what_no_cluster_uses() {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    sandbox.run("test --fail-under 80").output();

    sandbox.write("charts/storefront/templates/rare.yaml", "{{ if .Values.rare }}\nkind: A\n{{ end }}\n");
    sandbox.write("charts/unused/Chart.yaml", "{apiVersion: v2, name: unused, version: 1.0.0}");
    sandbox.write("charts/unused/templates/a.yaml", "kind: A\n");
    sandbox.run("test --coverage-file lcov.info").output();
    assert_holds(
        &sandbox.read("lcov.info"),
        &["rare.yaml\nBRDA:1,0,0,0\n", "unused/templates/a.yaml\nBRF:0\nBRH:0\nDA:1,0\n"],
    );
    assert_eq!(sandbox.run("test --fail-under 100").code, Some(1));
}
