//! `pattern values` and `pattern explain`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, run_in};
use crate::sops::{PASSWORD, example};

const GLOBAL: &str = "\
global:
  pattern: shop
main:
  clusterGroupName: hub
web:
  replicas: 2
  labels: {app.kubernetes.io/name: web}
  ports: [{port: 80}, {port: 443}]
";
const HUB: &str = "\
clusterGroup:
  name: hub
  applications:
    web:
      name: web
      path: charts/web
      overrides:
        - name: web.replicas
          value: 5
web:
  probe: null
  ports: [{port: 8080}]
";

fn pattern() -> Sandbox {
    Sandbox::with(&[
        ("values-global.yaml", GLOBAL),
        ("values-hub.yaml", HUB),
        ("values-AWS.yaml", "web:\n  replicas: '3'\n"),
        (
            "clusters/one.yaml",
            "clusterGroup: hub\nclusterPlatform: AWS\nclusterVersion: 4.20\nlocalClusterDomain: a.b.c\n",
        ),
        ("charts/web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
        ("charts/web/values.yaml", "web:\n  replicas: 1\n  probe:\n    path: /health\n  image: nginx\n"),
        (
            "charts/web/templates/a.yaml",
            "kind: Dump\napiVersion: v1\nmetadata: {name: a}\nvalues: {{ toJson .Values }}\n",
        ),
        ("charts/web/charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n"),
        ("charts/web/charts/db/values.yaml", "size: 1Gi\nglobal:\n  pattern: none\n"),
    ])
}

fn json_of(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("{line} --cluster one -o json")).output()).unwrap()
}

/// Each layer's place, value and outcome.
fn history(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let line = |layer: &Value| {
        let place =
            layer["file"].as_str().map_or(layer["name"].to_string(), |file| format!("{file}:{}", layer["line"]));
        format!("{place} {} {}", layer["value"], layer["outcome"].as_str().unwrap())
    };
    json_of(sandbox, &format!("explain {arguments}"))["layers"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn values_are_those_that_the_templates_see() {
    let sandbox = pattern();
    let values = json_of(&sandbox, "values --app web --set web.image=caddy");
    assert_eq!(values, json_of(&sandbox, "render --app web --set web.image=caddy")["items"][0]["values"]);
    assert_eq!((&values["web"]["replicas"], &values["db"]["size"]), (&json!(5), &json!("1Gi")));
    assert!(json_of(&sandbox, "values --app web --no-defaults")["web"].get("image").is_none());
    let root = sandbox.run("values --cluster one").output();
    assert!(root.contains("\n  replicas: \"3\"\n") && !root.contains("emitsApplications"), "{root}");
}

#[test]
fn every_layer_shows_with_its_line_and_the_winner_is_marked() {
    let expected = "\
web.replicas = 5
for the application `web` on the cluster `one`

Set by, lowest layer first:
    charts/web/values.yaml:2  1    default of the chart `web`
    values-global.yaml:6      2
    values-AWS.yaml:2         \"3\"
  > values-hub.yaml:8         5    wins (in `overrides`)

Looked for, and absent:
  values-AWS-4.20.yaml
  values-AWS-hub.yaml
  values-4.20-hub.yaml
  values-one.yaml
";
    assert_eq!(pattern().run("explain web.replicas --app web --cluster one").output(), expected);
}

#[test]
fn a_null_or_a_list_above_the_key_deletes_it() {
    let sandbox = pattern();
    let deleted = ["charts/web/values.yaml:4 \"/health\" overridden", "values-hub.yaml:11 null deletes"];
    assert_eq!(history(&sandbox, "web.probe.path --app web"), deleted);
    let text = sandbox.run("explain web.probe.path --app web --cluster one").output();
    assert!(text.starts_with("web.probe.path is not set\n") && text.contains("web.probe = null  deletes it"), "{text}");
    let replaced = ["values-global.yaml:8 443 overridden", "values-hub.yaml:12 [{\"port\":8080}] deletes"];
    assert_eq!(history(&sandbox, "web.ports[1].port"), replaced);
}

#[test]
fn set_changes_one_item_and_leaves_the_others() {
    let sandbox = pattern();
    assert_eq!(history(&sandbox, "web.ports.0.port --set web.ports[1].port=1")[1..], ["values-hub.yaml:12 8080 wins"]);
    assert_eq!(history(&sandbox, "web.ports[0].port --set web.ports[0].port=1")[2..], ["\"--set\" 1 wins"]);
}

#[test]
fn facts_subcharts_and_dotted_names_are_traced() {
    let sandbox = pattern();
    assert_eq!(history(&sandbox, "global.clusterPlatform --app web"), ["clusters/one.yaml:2 \"AWS\" wins"]);
    assert_eq!(history(&sandbox, "db.size --app web"), ["charts/web/charts/db/values.yaml:1 \"1Gi\" wins"]);
    let inherited = history(&sandbox, "db.global.pattern --app web");
    assert_eq!(inherited[0], "charts/web/charts/db/values.yaml:3 \"none\" overridden");
    assert_eq!(inherited.last().unwrap(), "values-global.yaml:2 \"shop\" wins");
    assert_eq!(history(&sandbox, ".Values.web.labels.app.kubernetes.io/name"), ["values-global.yaml:7 \"web\" wins"]);
}

#[test]
fn a_disabled_subchart_sets_nothing() {
    let sandbox = pattern();
    let chart =
        sandbox.read("charts/web/Chart.yaml") + "dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]\n";
    sandbox.write("charts/web/Chart.yaml", chart);
    sandbox.run("explain db.size --app web --set db.enabled=false").refused(&["no layer sets `db.size`"]);
}

#[test]
fn a_map_shows_where_each_of_its_values_comes_from() {
    let answer = json_of(&pattern(), "explain web --app web");
    let leaf = |leaf: &Value| format!("{} {}", leaf["key"].as_str().unwrap(), leaf["file"].as_str().unwrap());
    let mut leaves: Vec<String> = answer["leaves"].as_array().unwrap().iter().map(leaf).collect();
    leaves.sort();
    let expected = [
        "web.image charts/web/values.yaml",
        "web.labels.app\\.kubernetes\\.io/name values-global.yaml",
        "web.ports values-hub.yaml",
        "web.replicas values-hub.yaml",
    ];
    assert_eq!(leaves, expected);
}

#[test]
fn without_an_application_those_that_differ_are_named() {
    let sandbox = pattern();
    let answer = json_of(&sandbox, "explain web.replicas");
    assert_eq!((&answer["value"], &answer["formatVersion"]), (&json!("3"), &json!(1)));
    assert_eq!(answer["differingApplications"], json!([{"name": "web", "value": 5}]));
    assert!(sandbox.run("explain web.image").output().contains("web  \"nginx\"  charts/web/values.yaml:5"));
}

#[test]
fn an_unknown_key_or_application_suggests_the_nearest() {
    let sandbox = pattern();
    sandbox.run("explain web.replcas").refused(&["no layer sets `web.replcas`", "did you mean `web.replicas`?"]);
    sandbox.run("explain web.colour").refused(&["`web` has the keys replicas, labels"]);
    sandbox.run("explain web..a").refused(&["is not a key"]);
    sandbox.run("values --app wbe").refused(&["did you mean `web`?"]);
}

#[test]
fn with_no_key_the_layers_are_listed_in_order() {
    let sandbox = pattern();
    let answer = json_of(&sandbox, "explain --app web");
    let named = |layer: &Value| format!("{} {}", layer["kind"].as_str().unwrap(), layer["name"].as_str().unwrap());
    let layers: Vec<String> = answer["layers"].as_array().unwrap().iter().map(named).collect();
    let first = [
        "chart-defaults charts/web/charts/db/values.yaml",
        "chart-defaults charts/web/values.yaml",
        "file values-global.yaml",
        "file values-hub.yaml",
        "file values-AWS.yaml",
        "absent values-AWS-4.20.yaml",
    ];
    assert_eq!(layers[..6], first);
    assert_eq!(layers.last().unwrap(), "override web.replicas");
    let from_outside =
        run_in(Sandbox::new().path(), &format!("explain {}", crate::sandbox::slashed(sandbox.path()))).output();
    assert!(from_outside.starts_with("The layers of the cluster `one`\n"), "{from_outside}");
}

#[test]
fn a_chart_that_fails_is_still_explained() {
    let sandbox = pattern();
    sandbox.write("charts/web/templates/a.yaml", "{{ fail \"broken\" }}");
    let run = sandbox.run("explain web.image --app web");
    assert!(run.output().starts_with("web.image = \"nginx\"") && run.stderr.contains("`web` does not render: broken"));
}

#[test]
fn a_validated_pattern_is_explained_even_with_its_charts_out_of_reach() {
    let sandbox = pattern();
    sandbox.write("values-global.yaml", GLOBAL.replace("Name: hub", "Name: hub\n  multiSourceConfig: {enabled: true}"));
    assert_eq!(history(&sandbox, "web.replicas --app web --offline").last().unwrap(), "values-hub.yaml:8 5 wins");
    assert!(sandbox.run("values --offline").stderr.contains("the chart's defaults are left out"));
}

#[test]
fn the_data_of_a_secret_among_the_values_is_masked() {
    let sandbox = pattern();
    sandbox.write("values-AWS.yaml", "extra: {kind: Secret, stringData: {key: hunter1}}");
    sandbox.write("values-one.yaml", "extra: {stringData: {key: hunter2}}");
    for line in [
        "values",
        "explain extra",
        "explain extra.stringData.key -o json",
        "explain extra --set extra.stringData.key=hunter2",
        "explain --app web",
    ] {
        let output = sandbox.run(&format!("{line} --cluster one")).output();
        assert!(!output.contains("hunter"), "{line}: {output}");
    }
    assert!(sandbox.run("values --cluster one --show-secrets").output().contains("hunter2"));
}

#[test]
fn encrypted_values_need_no_key_and_show_only_on_request() {
    let sandbox = pattern();
    sandbox.write("values-one.yaml", example("secrets.yaml"));
    sandbox.write("key.txt", example("example-key.txt"));
    // A number's stand-in must not pass for the number.
    let port = json_of(&sandbox, "explain database.port --app web");
    assert!(port["value"].as_str().unwrap().starts_with("encrypted-") && port["layers"][0]["value"] == port["value"]);
    for command in ["values", "explain database", "lint --skip-rule invalid-resource"] {
        let run =
            |flags: &str| sandbox.run(&format!("SOPS_AGE_KEY_FILE=key.txt {command} --cluster one {flags}")).output();
        assert!(!run("").contains(PASSWORD));
        assert_eq!(run("--show-secrets").contains(PASSWORD), !command.starts_with("lint"));
    }
}
