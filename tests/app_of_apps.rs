//! `render --application`: ApplicationSets, Jsonnet and cycles.

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, project, run_in, run_page};

const URL: &str = "https://git.example.com/sets";

fn application(name: &str, mut source: Value) -> Value {
    source["repoURL"] = URL.into();
    let spec =
        json!({"project": "default", "source": source, "destination": {"name": "in-cluster", "namespace": "ns"}});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec})
}

fn set(generator: Value, destination: Value) -> String {
    let mut template = application("{{name}}", json!({"path": "leaf"}));
    template["spec"]["destination"] = destination;
    let spec = json!({"generators": [generator], "template": template});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "many"}, "spec": spec})
        .to_string()
}

fn render(root: &str, files: &[(&str, &str)], flags: &str) -> Run {
    let sandbox = Sandbox::with(&[("root.yaml", root), ("repo/leaf/a.yaml", "{kind: Leaf, metadata: {name: a}}")]);
    files.iter().for_each(|(path, text)| sandbox.write(&format!("repo/{path}"), text));
    sandbox.run(&format!("render repo --application root.yaml --fact repoURL={URL} --offline {flags}"))
}

/// The controller writes its Go types, which leaves out what is empty.
fn without_empty_fields(value: &mut Value) {
    if let Value::Object(map) = value {
        map.values_mut().for_each(without_empty_fields);
        map.retain(|_, value| *value != json!({}) && *value != json!(""));
    }
}

#[test]
fn sets_give_the_applications_that_the_real_controller_made() {
    let recorded = std::fs::read_to_string(project("tests/application_sets/recorded.jsonl")).unwrap();
    assert!(recorded.lines().count() > 20);
    for case in recorded.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let name = case["set"]["metadata"]["name"].as_str().unwrap();
        let sandbox = Sandbox::with(&[("set.json", &case["set"].to_string())]);
        let file = sandbox.path().join("set.json");
        let flags = format!(
            "--application {} --fact repoURL={URL} --app ApplicationSet-{name}",
            crate::sandbox::slashed(&file)
        );
        let run = run_in(&project("tests/application_sets/repo"), &format!("render . {flags}"));
        if let Some(words) = case["refusal"].as_str() {
            run.refused(&[words, name]);
            continue;
        }
        let [ours, real] = [run.objects(), case["applications"].as_array().unwrap().clone()].map(|mut all| {
            all.iter_mut().for_each(without_empty_fields);
            all.sort_by_key(|application| application["metadata"]["name"].to_string());
            all
        });
        assert_eq!(ours, real, "{name}");
    }
}

#[test]
fn a_set_among_an_applications_objects_is_expanded_and_followed() {
    let root = application("root", json!({"path": "apps"})).to_string();
    let set = set(json!({"list": {"elements": [{"name": "one"}, {"name": "two"}]}}), json!({"name": "in-cluster"}));
    let names = |flags| render(&root, &[("apps/set.json", &set)], flags).names();
    assert_eq!(names(""), ["ApplicationSet/many", "Application/one", "Application/two", "Leaf/a", "Leaf/a"]);
    assert_eq!(names("--app root"), ["ApplicationSet/many"]);
    assert_eq!(names("--app two"), ["Leaf/a"]);
    assert_eq!(names("--skip-app many"), ["ApplicationSet/many"]);
}

#[test]
fn generators_that_need_a_service_are_refused_by_name() {
    for kind in ["scmProvider", "pullRequest", "clusterDecisionResource", "plugin"] {
        let nested = json!({"matrix": {"generators": [{"list": {"elements": [{"name": "a"}]}}, {kind: {}}]}});
        for generator in [json!({kind: {}}), nested] {
            render(&set(generator, json!({})), &[], "").refused(&[&format!("`{kind}`"), "`many`", "--skip-app"]);
        }
    }
}

#[test]
fn the_fleet_is_the_list_of_clusters() {
    let fleet = [
        ("clusters/eu.yaml", "destination: https://eu.example.com\nextra: {labels: {tier: 1}}"),
        ("clusters/home.yaml", "extra: {labels: {tier: 1}}"),
    ];
    let first_tier = json!({"clusters": {"selector": {"matchLabels": {"tier": "1"}}}});
    for destination in [json!({"name": "{{name}}"}), json!({"server": "{{server}}"})] {
        let set = set(first_tier.clone(), destination);
        let at_home = render(&set, &fleet, "--cluster home");
        assert_eq!(at_home.names(), ["Application/eu", "Application/in-cluster", "Leaf/a"]);
        assert!(render(&set, &fleet, "").stderr.contains("go to other clusters"));
        assert_eq!(render(&set, &fleet, "--cluster eu --app eu").names(), ["Leaf/a"]);
        render(&set, &fleet, "--cluster home --app eu").refused(&["goes to another cluster"]);
    }
    let by_server = set(json!({"clusters": {}}), json!({"server": "{{server}}"}));
    render(&by_server, &[("clusters/us.yaml", "destination: us")], "").refused(&["`us`", "{server: URL}"]);
}

#[test]
fn a_cycle_renders_each_application_once() {
    let [a, b] = ["a", "b"].map(|name| application(name, json!({"path": name})).to_string());
    let run = render(&a, &[("a/b.json", &b), ("b/a.json", &a), ("b/b.json", &b)], "");
    assert_eq!(run.names(), ["Application/b", "Application/a", "Application/b"]);
    assert_eq!(run.stderr, "");

    let other = application("a", json!({"path": "leaf"})).to_string();
    let run = render(&a, &[("a/a.json", &other)], "");
    assert_eq!(run.names(), ["Application/a"]);
    assert!(run.stderr.contains("again, with other sources"), "{}", run.stderr);
}

#[test]
fn applications_that_breed_without_end_are_stopped() {
    let helm = json!({"path": "chart", "helm": {"releaseName": "r", "parameters": [{"name": "n", "value": "NEXT"}]}});
    let template = application("a-NEXT", helm).to_string().replace("NEXT", "{{ add1 .Values.n }}");
    let chart =
        [("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"), ("chart/templates/a.yaml", &template)];
    render(&application("a", json!({"path": "chart"})).to_string(), &chart, "--limit applications=20")
        .refused(&["the applications multiply"]);
}

fn jsonnet(program: &str, flags: &str) -> Run {
    let options = json!({
        "libs": ["first", "second"],
        "extVars": [{"name": "app", "value": "$ARGOCD_APP_NAME"}, {"name": "sum", "value": "1 + 2", "code": true}],
        "tlas": [{"name": "text", "value": "1 + 2"}],
    });
    let root = application("app", json!({"path": "app", "directory": {"jsonnet": options}})).to_string();
    let files = [
        ("app/main.jsonnet", program),
        ("first/which.libsonnet", "'first'"),
        ("second/which.libsonnet", "'second'"),
        ("../outside.txt", "private"),
    ];
    render(&root, &files, flags)
}

#[test]
fn jsonnet_gets_its_variables_and_libraries() {
    let program =
        "function(text) {kind: 'A', got: [text, std.extVar('app'), std.extVar('sum'), import 'which.libsonnet']}";
    assert_eq!(jsonnet(program, "").objects(), [json!({"kind": "A", "got": ["1 + 2", "app", 3, "second"]})]);
    assert_eq!(
        jsonnet("[{kind: 'A'}, null, {kind: 'List', items: [{kind: 'B'}]}]", "").objects(),
        [json!({"kind": "A"}), json!({"kind": "B"})]
    );
    assert_eq!(jsonnet("// +argocd:skip-file-rendering\nerror 'read'", "").output(), "");
}

/// The expected values are those of Argo CD 3.4.3.
#[test]
fn jsonnet_parses_yaml_as_argo_cds_does() {
    for (text, expected) in [
        ("a: 0644\nb: yes", json!({"a": 420, "b": true})),
        ("---\na: 1", json!([{"a": 1}])),
        ("a: 1\n---\n", json!([{"a": 1}])),
        ("# c\n---\na: 1", json!([null, {"a": 1}])),
        ("a: |\n  ---\n  b", json!({"a": "---\nb\n"})),
    ] {
        assert_eq!(
            jsonnet(&format!("{{kind: 'A', got: std.parseYaml({text:?})}}"), "").objects()[0]["got"],
            expected,
            "{text}"
        );
    }
}

/// The expected values are those of go-jsonnet.
#[test]
fn jsonnets_library_takes_what_argo_cds_does() {
    let program = "{kind: 'A', got: [std.foldl(function(a, b) b + a, 'abc', ''), std.exp(x=0)]}";
    assert_eq!(jsonnet(program, "").objects()[0]["got"], json!(["cba", 1]));
    jsonnet("{kind: 'A', got: std.strReplace('a', '', 'b')}", "").refused(&["empty string", "main.jsonnet:1"]);
    jsonnet("{kind: 'A', got: std.xor(1, true)}", "").refused(&["boolean"]);
}

#[test]
fn bad_jsonnet_is_refused() {
    jsonnet("local a = 1;\n{kind: b}", "").refused(&["there is no variable `b`", "main.jsonnet:2:8"]);
    jsonnet("{\n  kind: 'A',\n  a: error 'no luck',\n}", "").refused(&["no luck", "main.jsonnet:3"]);
    jsonnet("{kind: ", "").refused(&["invalid Jsonnet", "main.jsonnet"]);
    jsonnet("{a: {kind: 'A'}}", "").refused(&["objectValues"]);
    jsonnet("{kind: 'A', a: importstr '../../outside.txt'}", "").refused(&["outside.txt"]);
    jsonnet("local f(n) = 1 + f(n + 1); {kind: 'A', a: f(0)}", "").refused(&["stack overflow"]);
    let slow = "local f(n) = if n == 0 then 1 else f(n - 1) + f(n - 1); {kind: 'A', a: f(60)}";
    jsonnet(slow, "--limit steps=500000").refused(&["Jsonnet runs"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_example_runs() {
    let [all, prod] = &run_page("examples/app-of-apps/README.md")[..] else { panic!("it has two commands") };
    let expected = "Application/monitor Application/quotas ApplicationSet/web ConfigMap/probe-web \
        ConfigMap/probe-argocd ResourceQuota/pods Application/web-prod Application/web-in-cluster Deployment/web";
    assert_eq!(all.names().join(" "), expected);
    assert_eq!(prod.objects()[0]["spec"]["replicas"], 5);
}
