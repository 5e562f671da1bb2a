//! `pattern why`, and `explain --uses`, which goes the other way.

use serde_json::{Value, json};

use crate::diff::{assert_holds, shop};
use crate::sandbox::{Sandbox, commit_all};
use crate::trace_patches::{FLAGS, repository};

fn answers(sandbox: &Sandbox, arguments: &str) -> Value {
    let document: Value = serde_json::from_str(&sandbox.run(&format!("why {arguments} -o json")).output()).unwrap();
    document["answers"].clone()
}

fn with_replicas_patched() -> Sandbox {
    let sandbox = shop();
    sandbox.edit("values/values-edge.yaml", "{spec: {strategy", "{spec: {replicas: 2, strategy");
    sandbox
}

#[test]
fn the_story_has_the_line_the_layers_and_the_patch() {
    let text = with_replicas_patched().run("why Deployment/storefront spec.replicas --cluster oslo").output();
    assert_holds(
        &text,
        &["spec.replicas = 2", "deployment.yaml:8", "charts/storefront/values.yaml:6", "values-edge.yaml:20"],
    );
    assert!(text.lines().count() < 20, "{text}");
}

#[test]
fn a_condition_comes_with_the_value_that_it_read() {
    let answer = &answers(&shop(), "ingress/storefront /spec/ingressClassName --cluster hub")[0];
    assert_eq!((&answer["value"], &answer["line"]), (&json!("alb"), &json!(7)));
    assert_eq!(answer["tests"][0]["reads"], json!(["storefront.ingressClass"]));
    assert_eq!(answer["values"][0]["file"], "values/values-AWS.yaml");
}

#[test]
fn clusters_share_an_answer_only_if_it_is_the_same() {
    let clusters = |field: &str| {
        let all = answers(&shop(), &format!("Deployment/storefront {field} --all"));
        all.as_array().unwrap().iter().map(|answer| answer["clusters"].clone()).collect::<Value>()
    };
    assert_eq!(clusters("spec.replicas"), json!([["hub"], ["oslo"]]));
    assert_eq!(clusters("kind"), json!([["hub", "oslo"]]));
}

#[test]
fn a_field_that_a_patch_removed_names_that_patch() {
    let text = repository("prod", "").run(&format!("why Deployment/prod-web spec.paused . {FLAGS}")).output();
    assert_holds(&text, &["has no spec.paused", "prod/kustomization.yaml:9"]);
}

const OPTIONAL_PARTS: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  {{- with .Values.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if not .Values.autoscaling }}
  replicas: 1
  {{- end }}
  {{- if .Values.fast }}
  minReadySeconds: 0
  {{- else }}
  paused: true
  {{- end }}
  template:
    spec:
      hostname: web
      {{- include \"c.pod\" . | nindent 6 }}
      {{- with .Values.podSpec }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  {{- if .Values.strategy }}
  strategy:
    type: Recreate
  {{- end }}
";

#[test]
fn an_absent_field_names_the_test_that_left_it_out() {
    let sandbox = repository("chart", "");
    sandbox.write("chart/values.yaml", "autoscaling: true\nfast: true\n");
    sandbox.write("chart/templates/c.yaml", OPTIONAL_PARTS);
    let pod = "{{ define \"c.pod\" -}}\ndnsPolicy: None\n{{- if .Values.account }}\nserviceAccountName: web\n{{- end }}\n{{- end }}\n";
    sandbox.write("chart/templates/_pod.tpl", pod);

    let omitted_by = |field: &str| {
        let answer = &answers(&sandbox, &format!("Deployment/web {field} . {FLAGS}"))[0];
        let test = |test: &Value| format!("{} {} {}", test["line"], test["holds"], test["reads"][0].as_str().unwrap());
        answer["omittedBy"].as_array().unwrap().iter().map(test).collect::<Vec<_>>()
    };
    assert_eq!(omitted_by("spec.replicas"), ["9 false autoscaling"]);
    assert_eq!(omitted_by("spec.paused"), ["12 true fast"]);
    assert_eq!(omitted_by("spec.strategy.type"), ["24 false strategy"]);
    assert_eq!(omitted_by("metadata.annotations"), ["5 false annotations"]);
    assert_eq!(omitted_by("spec.template.spec.serviceAccountName"), ["3 false account"]);
    assert_eq!(omitted_by("spec.template.spec.nodeName"), ["21 false podSpec"]);
    // No branch writes the first two there, and the last one is not absent.
    for field in ["spec.type", "metadata.replicas", "spec.minReadySeconds"] {
        assert_eq!(omitted_by(field), [""; 0], "{field}");
    }

    let text = sandbox.run(&format!("why Deployment/web spec.replicas . {FLAGS}")).output();
    assert_holds(&text, &["has no spec.replicas", "c.yaml:9", "if not .Values.autoscaling", "autoscaling = true"]);
}

#[test]
fn of_many_keys_behind_a_test_its_own_is_shown_and_the_rest_are_counted() {
    let sandbox = repository("chart", "");
    let mode = "{{ $mode := print .Values.k1 .Values.k2 .Values.k3 .Values.k4 .Values.k5 }}";
    let object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n{{- if and $mode .Values.frozen }}\nimmutable: true\n{{- end }}\n";
    sandbox.write("chart/templates/c.yaml", format!("{mode}\n{object}"));

    let text = sandbox.run(&format!("why ConfigMap/c immutable . {FLAGS}")).output();
    assert_holds(&text, &["frozen is not set", "and 3 more"]);
}

#[test]
fn a_patch_that_adds_a_field_is_named_once() {
    let text = shop().run("why Deployment/storefront spec.strategy.type --cluster oslo").output();
    assert_eq!((text.matches("values-edge.yaml:20").count(), text.matches("one-at-a-time").count()), (1, 1), "{text}");
}

#[test]
fn an_unknown_object_is_refused_with_the_nearest_one() {
    shop().run("why Deployment/storefrnt --cluster hub").refused(&["no object", "Deployment/storefront"]);
    shop().run("why storefront --cluster hub").refused(&["KIND/NAME"]);
}

#[test]
fn an_object_of_a_broken_application_is_answered_with_the_failure() {
    let sandbox = shop();
    sandbox.write("charts/storefront/values.yaml", "a: 1\n\tb: 2\n");
    sandbox.run("why Deployment/storefront --cluster hub").refused(&["charts/storefront/values.yaml:2"]);
}

#[test]
fn the_data_of_a_secret_and_the_values_behind_it_stay_masked() {
    let sandbox = repository("chart", "");
    sandbox.write("chart/values.yaml", "password: hunter2\n");
    let data = "stringData:\n  given: {{ .Values.password }}\n  fixed: swordfish\n";
    sandbox.write("chart/templates/c.yaml", format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n{data}"));
    commit_all(sandbox.path());
    for field in ["", "stringData", "stringData.given", "stringData.fixed"] {
        for format in ["text", "json"] {
            let output = sandbox.run(&format!("why Secret/s {field} -o {format} {FLAGS}")).output();
            assert!(!output.contains("hunter2") && !output.contains("swordfish"), "{output}");
        }
    }
    let shown = sandbox.run(&format!("why Secret/s stringData.given --show-secrets {FLAGS}")).output();
    assert_holds(&shown, &["hunter2"]);
}

#[test]
fn explain_lists_the_fields_that_a_key_reaches() {
    let output = shop().run("explain global.registry --uses --cluster hub --app storefront -o json").output();
    let uses = &serde_json::from_str::<Value>(&output).unwrap()["uses"];
    assert_eq!(uses.as_array().unwrap().len(), 1);
    assert_eq!((&uses[0]["field"], &uses[0]["line"]), (&json!("spec.template.spec.containers[0].image"), &json!(19)));
}

#[test]
fn explain_tells_when_a_patch_overrides_the_winner() {
    let sandbox = with_replicas_patched();
    let explain = |cluster: &str| {
        sandbox.run(&format!("explain storefront.replicas --cluster {cluster} --app storefront")).output()
    };
    assert_holds(&explain("oslo"), &["A patch overrides it", "one-at-a-time", "values/values-edge.yaml:20"]);
    assert!(!explain("hub").contains("patch"));
}
