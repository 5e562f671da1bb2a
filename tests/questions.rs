//! `clusters`, `apps`, `images`, `get`, `explain --all` and `diff --between`. Their tables are tested with the manual.

use serde_json::{Value, json};

use crate::diff::assert_holds;
use crate::dimensions::fleet;
use crate::sandbox::Sandbox;

#[track_caller]
fn answer(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("{line} -o json")).output()).unwrap()
}

#[test]
fn images_are_found_in_any_resource_that_runs_them() {
    let sandbox = fleet();
    let objects = "apiVersion: example.com/v1\nkind: Database\nmetadata: {name: a, labels: {image: none}}\nspec: {imageName: 'db@sha256:12'}\n---\n\
        apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {image: logo.png}\n";
    sandbox.write("charts/web/templates/more.yaml", objects);
    let expected = json!([
        {"image": "db@sha256:12", "name": "db", "tag": null, "digest": "sha256:12", "application": "web", "clusters": ["emea-dev"]},
        {"image": "emea.registry.example.com/web:2.6.0", "name": "emea.registry.example.com/web", "tag": "2.6.0", "digest": null,
            "application": "web", "clusters": ["emea-dev"]},
    ]);
    assert_eq!(answer(&sandbox, "images --cluster emea-dev")["images"], expected);
}

#[test]
fn get_takes_kinds_as_kubectl_does_and_fields_with_lists() {
    let sandbox = fleet();
    for kind in ["Deployment", "deployments", "deploy/w*", "deployment.apps/web"] {
        let found =
            answer(&sandbox, &format!("get '{kind}' 'spec.template.spec.containers[*].name' --where stage=dev"));
        assert_eq!(
            (&found["objects"][0]["value"], &found["objects"][0]["clusters"]),
            (&json!(["web"]), &json!(["amer-dev", "emea-dev"]))
        );
    }
    let partly_set =
        sandbox.run("get deploy 'spec.template.spec.containers[0].envFrom' --cluster 's*' --cluster dallas").output();
    assert_holds(&partly_set, &["not set", "payment"]);
}

#[test]
fn a_slip_in_a_question_is_no_empty_answer() {
    let sandbox = fleet();
    for (line, hint) in [
        ("get deploymnt", "`Deployment`"),
        ("get deploy/wbe", "`web`"),
        ("get deploy spec.replcas", "`spec.replicas`"),
        ("explain web.versoin", "`web.version`"),
        ("images --app wbe", "`web`"),
        ("apps --why wbe", "`web`"),
    ] {
        sandbox.run(&format!("{line} --cluster 'd*'")).refused(&[&format!("did you mean {hint}?")]);
    }
}

#[test]
fn no_question_needs_a_key_or_shows_a_secret() {
    let sandbox = fleet();
    sandbox.write("values-dallas.yaml", "web: {paymentKey: in-the-clear}");
    let shown = sandbox.run("get secret stringData").output();
    assert!(shown.matches("masked-").count() == 2 && !shown.contains("in-the-clear"), "{shown}");
    assert_holds(&sandbox.run("get secret stringData --cluster dallas --show-secrets").output(), &["in-the-clear"]);
    assert_holds(
        &sandbox.run("explain web.paymentKey --cluster 's*'").output(),
        &["encrypted-", "values-santiago.yaml"],
    );
}

#[test]
fn an_application_that_sees_another_value_has_a_row_of_its_own() {
    let sandbox = fleet();
    sandbox.write(
        "values-shop.yaml",
        sandbox.read("values-shop.yaml") + "      overrides: [{name: web.replicas, value: '9'}]\n",
    );
    let rows = answer(&sandbox, "explain web.replicas --where stage=staging")["values"].clone();
    let brief = |row: &Value| json!([row["application"], row["value"], row["source"]]);
    let expected = [json!([null, 2, "values-stage-staging.yaml:3"]), json!(["web", 9, "values-shop.yaml:11"])];
    assert_eq!(rows.as_array().unwrap().iter().map(brief).collect::<Vec<_>>(), expected);
}

#[test]
fn a_broken_cluster_does_not_hide_the_others() {
    let sandbox = fleet();
    let answers_despite = |line: &str, other: &str| {
        let run = sandbox.run(line);
        assert_holds(&(run.differences() + &run.stderr), &[other, "dallas.yaml:1"]);
    };
    sandbox.write("values-dallas.yaml", "a: [");
    answers_despite("images", "amer-dev");
    answers_despite("explain web.version --all", "dublin");
    sandbox.write("clusters/amer/dallas.yaml", "clusterGrup: shop");
    answers_despite("clusters", "toronto");
}

#[test]
fn two_clusters_differ_only_in_what_their_own_facts_do_not_explain() {
    let sandbox = fleet();
    let named = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.global.localClusterName }}-site\n\
        data:\n  capital: madrid\n  file: |\n    host {{ .Values.global.localClusterDomain }}\n    replicas {{ .Values.web.replicas }}\n";
    sandbox.write("charts/web/templates/site.yaml", named);
    assert_holds(&sandbox.run("diff --between madrid frankfurt").output(), &["No changes", "`madrid`, `frankfurt`"]);

    let changes = answer_of_difference(&sandbox, "diff --between madrid emea-staging -o json")["changes"].clone();
    let lines: Vec<&str> =
        changes[0]["diff"].as_str().unwrap().lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(
        (&changes[0]["name"], lines),
        (&json!("emea-staging-site"), vec!["-     replicas 3", "+     replicas 2"])
    );

    assert_holds(&sandbox.run("diff --between toronto santiago").differences(), &["+ Secret payment"]);
    assert_eq!(sandbox.run("diff --between madrid frankfrut").code, Some(2));
    sandbox.write("values-madrid.yaml", "web: big");
    assert_eq!(sandbox.run("diff --between madrid frankfurt").code, Some(2));
}

fn answer_of_difference(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.run(line).differences()).unwrap()
}
