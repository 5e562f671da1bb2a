//! Each change in `diff` names the edited lines that led to it.

use serde_json::Value;

use crate::diff::{GLOBAL, assert_holds, shop};
use crate::sandbox::{Sandbox, commit_all};
use crate::trace_patches::{FLAGS, application, repository};

/// Each change as `KIND FILE:LINE…`, with a minus before a line that is gone. Applications are left out.
fn causes(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(&sandbox.run(&format!("diff -o json {flags}")).differences()).unwrap();
    let cause = |cause: &Value| {
        format!(
            " {}{}:{}",
            if cause["isRemoved"] == true { "-" } else { "" },
            cause["file"].as_str().unwrap(),
            cause["line"]
        )
    };
    let change = |change: &Value| {
        change["kind"].as_str().unwrap().to_owned()
            + &change["causes"].as_array().unwrap().iter().map(cause).collect::<String>()
    };
    let changes = report["changes"].as_array().unwrap().iter().filter(|change| change["kind"] != "Application");
    let mut all: Vec<String> = changes.map(change).collect();
    all.sort();
    all.dedup();
    all
}

#[test]
fn of_several_edits_each_change_names_its_own() {
    let sandbox = shop();
    sandbox.edit(GLOBAL, "2.4.1", "2.5.0");
    sandbox.edit("values/clusters/oslo.yaml", "apps.oslo", "apps.norway");
    sandbox.edit("charts/storefront/templates/service.yaml", "port: 80", "port: 81");
    assert_holds(
        &causes(&sandbox, "").join("\n"),
        &[
            "Deployment values/values-global.yaml:15\n",
            "Ingress values/clusters/oslo.yaml:2",
            "Service charts/storefront/templates/service.yaml:9",
        ],
    );
    assert_holds(&sandbox.run("diff").differences(), &["← values/values-global.yaml:15\n"]);
    assert_holds(&sandbox.run("diff -o markdown").differences(), &["by <code>values/values-global.yaml&#58;15"]);
    assert_holds(&sandbox.run("diff -o html").differences(), &["values/values-global.yaml:15"]);
}

#[test]
fn a_removed_line_lets_a_lower_layer_win() {
    let sandbox = shop();
    sandbox.edit("values/values-hub.yaml", "  replicas: 3\n", "  version: \"2.4.1\"\n");
    assert_eq!(causes(&sandbox, ""), ["Deployment values/values-hub.yaml:18"]);
    sandbox.edit("values/values-hub.yaml", "storefront:\n  version: \"2.4.1\"\n\n", "");
    assert_eq!(causes(&sandbox, ""), ["Deployment -values/values-hub.yaml:18"]);
}

#[test]
fn an_object_that_comes_names_the_value_of_its_condition() {
    let sandbox = repository("chart", "");
    let object = "{apiVersion: v1, kind: Service, metadata: {name: s}}";
    sandbox.write("chart/templates/s.yaml", format!("{{{{ if eq .Values.c \"on\" }}}}\n{object}\n{{{{ end }}}}\n"));
    commit_all(sandbox.path());
    sandbox.write("chart/values.yaml", "a: other\nb: two\nc: \"on\"\n");
    assert_eq!(
        causes(&sandbox, FLAGS),
        ["ConfigMap chart/values.yaml:1 chart/values.yaml:3", "Service chart/values.yaml:3"]
    );
}

#[test]
fn an_edit_that_a_patch_overrides_is_no_cause() {
    let sandbox = repository("prod", "");
    commit_all(sandbox.path());
    sandbox.edit("base/web.yaml", "replicas: 1", "replicas: 2");
    sandbox.edit("prod/kustomization.yaml", "newTag: '2'", "newTag: '3'");
    assert_eq!(causes(&sandbox, FLAGS), ["Deployment prod/kustomization.yaml:4"]);
}

#[test]
fn an_edit_is_followed_through_each_application_that_passes_it_on() {
    let passes_on = |name: &str, path: &str| {
        let source = "    helm:\n      valuesObject:\n        a: {{ .Values.a }}\n";
        application(path, source).replace("name: app", &format!("name: {name}"))
    };
    let sandbox = repository("outer", "");
    for (chart, template) in [("outer", passes_on("second", "inner")), ("inner", passes_on("third", "chart"))] {
        sandbox.write(&format!("{chart}/Chart.yaml"), "{apiVersion: v2, name: c, version: 1.0.0}\n");
        sandbox.write(&format!("{chart}/templates/app.yaml"), template);
    }
    sandbox.write("outer/values.yaml", "# The text.\na: first\n");
    commit_all(sandbox.path());

    sandbox.edit("outer/values.yaml", "first", "later");
    assert_eq!(causes(&sandbox, FLAGS), ["ConfigMap outer/values.yaml:2"]);
}

#[test]
fn one_change_names_the_line_that_caused_it_on_each_cluster() {
    let sandbox = shop();
    let files = ["values/values-hub.yaml", "values/values-edge.yaml"];
    sandbox.edit(files[0], "  replicas: 3\n", "  replicas: 3\n  version: '9.0'\n");
    sandbox.write(files[1], sandbox.read(files[1]) + "storefront: {version: '9.0'}\n");
    let found = causes(&sandbox, "");
    let is_shared = |change: &String| files.iter().all(|file| change.contains(file));
    assert!(found.iter().any(|change| change.starts_with("Deployment") && is_shared(change)), "{found:?}");
}
