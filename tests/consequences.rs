//! The consequences at the top of `pattern diff`, and the flags that shape its report.

use serde_json::{Value, json};

use crate::lint_cluster::{application, deployment, object, repository};
use crate::sandbox::{Sandbox, commit_all};

const OBJECTS: &str = "web/all.yaml";

fn report(sandbox: &Sandbox, flags: &str) -> Value {
    let run = sandbox.run(&format!("diff -o json {flags}"));
    serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr))
}

/// Exactly these consequences, in order. Each must hold all the parts of its line, which ` … ` separates.
#[track_caller]
fn has(sandbox: &Sandbox, expected: &[&str]) {
    let line = |one: &Value| {
        let parts = [&one["kind"], &one["object"]["kind"], &one["object"]["name"], &one["message"]];
        parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(" ")
    };
    let found: Vec<String> = report(sandbox, "")["consequences"].as_array().unwrap().iter().map(line).collect();
    let fits = |(found, expected): (&String, &&str)| expected.split(" … ").all(|part| found.contains(part));
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
}

#[track_caller]
fn editing(objects: &str, old: &str, new: &str, expected: &[&str]) {
    let sandbox = repository(objects);
    sandbox.edit(OBJECTS, old, new);
    has(&sandbox, expected);
}

fn claim() -> String {
    object(
        "v1",
        "PersistentVolumeClaim",
        "data",
        "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}",
    )
}

#[test]
fn what_the_server_would_refuse_is_told_apart_from_what_cannot_change() {
    let web = deployment("", "");
    editing(
        &web,
        "selector:",
        "replicas: three, selector:",
        &["refused Deployment web `spec.replicas` must be a whole number"],
    );
    editing(&web, "app: web", "app: shop", &["immutable Deployment web `spec.selector.matchLabels.app`", "restart"]);
    editing(&claim(), "2Gi", "3Gi", &[]);
    editing(&claim(), "2Gi", "1Gi", &["immutable PersistentVolumeClaim data … cannot shrink"]);

    let forced = claim()
        .replace("name: data", "name: data, annotations: {argocd.argoproj.io/sync-options: 'Force=true,Replace=true'}");
    editing(&forced, "2Gi", "1Gi", &["data-loss … deletes it and makes it again"]);
    let job = object(
        "batch/v1",
        "Job",
        "a",
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}",
    );
    editing(&job, "a:1", "a:2", &["immutable Job a"]);
    editing(&job.replacen("name: a", "name: a, annotations: {argocd.argoproj.io/hook: PreSync}", 1), "a:1", "a:2", &[]);
}

#[test]
fn a_stricter_project_or_a_newer_version_refuses_objects_that_do_not_change() {
    let sandbox = repository(&object("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "a", ""));
    let project = "spec: {sourceRepos: ['*'], destinations: [{name: '*', namespace: '*'}], clusterResourceWhitelist: [{group: '*', kind: '*'}]}";
    sandbox.write(
        "apps/project.yaml",
        object("argoproj.io/v1alpha1", "AppProject", "default, namespace: argocd", project),
    );
    sandbox.write("pattern.yaml", "roots: [root.yaml]\nclusters: {in-cluster: {kubeVersion: '1.31.0'}}\n");
    commit_all(sandbox.path());

    sandbox.edit("pattern.yaml", "1.31", "1.32");
    has(&sandbox, &["refused FlowSchema a … Kubernetes 1.32 removed"]);
    sandbox.edit("pattern.yaml", "1.32", "1.31");
    sandbox.edit("apps/project.yaml", "kind: '*'", "kind: Namespace");
    has(&sandbox, &["refused FlowSchema a the project `default` does not allow"]);
}

#[test]
fn an_object_is_said_to_be_deleted_only_if_argo_cd_deletes_it() {
    let settings = object("v1", "ConfigMap", "a", "");
    let both = claim() + &settings;
    editing(&both, &claim(), "", &["data-loss PersistentVolumeClaim data Argo CD deletes it"]);
    editing(&both, &settings, "", &["removal ConfigMap a Argo CD deletes it"]);
    editing(&claim(), &claim(), "", &["removal … does not empty an application"]);
    let kept = claim().replace("name: data", "name: data, annotations: {argocd.argoproj.io/sync-options: Prune=false}");
    editing(&(kept.clone() + &settings), &kept, "", &["removal … it stays, since it has `Prune=false`"]);

    let sandbox = repository(&both);
    sandbox.write(OBJECTS, &settings);
    sandbox.edit("apps/web.yaml", "prune: true", "selfHeal: true");
    has(
        &sandbox,
        &[
            "removal PersistentVolumeClaim data it stays behind",
            "sync Application web pruning is turned off, self-healing is turned on",
        ],
    );
}

#[test]
fn the_objects_of_a_removed_application_go_only_with_its_finalizer() {
    for (finalizers, expected) in [
        ("", ["removal Application web Argo CD deletes it", "removal PersistentVolumeClaim data … no finalizer"]),
        (
            ", finalizers: [resources-finalizer.argocd.argoproj.io]",
            ["data-loss PersistentVolumeClaim data … with its Application", "removal Application web"],
        ),
    ] {
        let sandbox = repository(&claim());
        sandbox.write("apps/other.yaml", object("v1", "ConfigMap", "a", ""));
        sandbox.edit("apps/web.yaml", "namespace: argocd", &format!("namespace: argocd{finalizers}"));
        commit_all(sandbox.path());
        sandbox.remove("apps/web.yaml");
        has(&sandbox, &expected);
    }
}

#[test]
fn scope_comes_from_the_definition_so_a_database_that_moves_is_lost() {
    let definition = |scope: &str| {
        let spec =
            format!("spec: {{group: postgresql.cnpg.io, scope: {scope}, names: {{kind: Cluster, plural: clusters}}}}");
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "clusters.postgresql.cnpg.io", &spec)
    };
    for (scope, expected) in
        [("Namespaced", &["data-loss Cluster orders a new one is made in `till`"][..]), ("Cluster", &[])]
    {
        let sandbox = repository(&(definition(scope) + &object("postgresql.cnpg.io/v1", "Cluster", "orders", "")));
        sandbox.edit("apps/web.yaml", "namespace: shop", "namespace: till");
        let consequences = report(&sandbox, "")["consequences"].as_array().unwrap().clone();
        let lost = consequences.iter().filter(|one| one["kind"] == "data-loss");
        let lost: Vec<String> = lost
            .map(|one| {
                format!(
                    "data-loss Cluster {} {}",
                    one["object"]["name"].as_str().unwrap(),
                    one["message"].as_str().unwrap()
                )
            })
            .collect();
        assert!(
            lost.len() == expected.len() && lost.iter().zip(expected).all(|(found, start)| found.starts_with(start)),
            "{lost:?}"
        );
    }
}

#[test]
fn only_a_gain_of_access_is_a_consequence() {
    let role = object(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "a",
        "rules: [{apiGroups: [''], resources: [pods, services], verbs: [get, list]}]",
    );
    editing(
        &role,
        "get, list",
        "get, delete",
        &["access Role a it now allows `delete` on `pods`, `delete` on `services`"],
    );
    editing(&role, "pods, services", "pods", &[]);
    let binding = object(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        "a",
        "roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: a}]",
    );
    editing(
        &binding,
        "subjects: [",
        "subjects: [{kind: Group, name: all}, ",
        &["access RoleBinding a it gives `admin` to the Group `all`"],
    );

    let web = deployment("securityContext: {runAsNonRoot: true}", "");
    editing(
        &web,
        "runAsNonRoot",
        "privileged",
        &["access Deployment web its pods gain `privileged`, freedom from `runAsNonRoot: true`", "restart"],
    );
    let service = object("v1", "Service", "a", "spec: {type: ClusterIP, ports: [{port: 80}]}");
    editing(&service, "ClusterIP", "LoadBalancer", &["access Service a … a load balancer for port 80"]);
    editing(
        &object("route.openshift.io/v1", "Route", "a", "spec: {host: a.example.com, to: {name: a}}"),
        "a.example",
        "b.example",
        &["access … `b.example.com`"],
    );
}

#[test]
fn pods_restart_for_their_template_and_go_stale_for_what_they_read_at_start() {
    let settings = object("v1", "ConfigMap", "settings", "data: {colour: red, size: small}");
    let web =
        deployment("env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]", "") + &settings;
    editing(&web, "web:1", "web:2", &["restart Deployment web its pods are replaced, for a change of `image`"]);
    editing(&web, "image:", "imagePullPolicy: IfNotPresent, image:", &[]);
    editing(&web, "red", "blue", &["stale Deployment web … the ConfigMap `settings`"]);
    editing(&web, "small", "large", &[]);
    editing(
        &web.replacen("name: web", "name: web, annotations: {reloader.stakater.com/auto: 'true'}", 1),
        "red",
        "blue",
        &["restart … a reloader"],
    );

    let mounted = |more: &str| {
        deployment(
            &format!("volumeMounts: [{{name: a, mountPath: /a, {more}}}]"),
            "volumes: [{name: a, configMap: {name: settings}}]",
        ) + &settings
    };
    editing(&mounted(""), "red", "blue", &[]);
    editing(&mounted("subPath: colour"), "red", "blue", &["stale"]);
}

#[test]
fn what_was_not_read_is_unknown_or_counted() {
    editing(
        &object("v1", "Secret", "a", "stringData: {a: '<path:secret/data/a#old>'}"),
        "#old",
        "#new",
        &["unknown Secret a"],
    );

    let sandbox = repository(&object("example.com/v1", "Cache", "a", "size: 1"));
    sandbox.edit(OBJECTS, "1}", "2}");
    assert_eq!(report(&sandbox, "")["unchecked"], json!({"Cache": 1}));
    assert!(sandbox.run("diff").differences().contains("1 object could not be wholly checked"));

    sandbox.edit("pattern.yaml", "roots:", "skipApps: [web]\nroots:");
    has(&sandbox, &["unknown it could not be rendered"]);
}

#[test]
fn every_format_opens_with_the_worst_and_fail_on_decides_the_status() {
    let sandbox = repository(&deployment("", ""));
    sandbox.edit(OBJECTS, "app: web", "app: shop");
    for format in ["text", "markdown", "html"] {
        let text = sandbox.run(&format!("diff -o {format}")).differences();
        let body = text.split_once("<body>").map_or(&*text, |(_, body)| body);
        let positions = ["Consequences", "cannot be changed", "pods are replaced", "app: "]
            .map(|part| body.find(part).unwrap_or_else(|| panic!("{part}\n{text}")));
        assert!(positions.is_sorted(), "{text}");
    }

    assert_eq!(sandbox.run("diff --fail-on refused,data-loss").code, Some(1));
    let failed = sandbox.run("diff --fail-on refused --fail-on immutable");
    assert!(
        failed.code == Some(3) && !failed.stdout.is_empty() && failed.stderr.contains("lists: immutable"),
        "{failed:?}"
    );
    assert_eq!(sandbox.run("diff --fail-on dataloss").code, Some(2));
}

#[test]
fn stat_has_the_images_and_no_diffs() {
    let sandbox = repository(&deployment("", ""));
    sandbox.edit(OBJECTS, "web:1", "web:2");
    assert!(sandbox.run("diff --stat").differences().contains("web:1 → web:2 in web on "));
    for format in ["text", "markdown", "html", "json"] {
        let text = sandbox.run(&format!("diff --stat -o {format}")).differences();
        assert!(
            text.contains("restart") && text.replace("&#58;", ":").contains("web:2") && !text.contains("containers"),
            "{text}"
        );
    }
}

#[test]
fn ignored_fields_are_counted_and_hide_no_consequence() {
    let settings = object("v1", "ConfigMap", "a, labels: {helm.sh/chart: shop-1}", "data: {chart: shop-1}");
    let sandbox = repository(&(settings + &deployment("", "")));
    sandbox.edit(OBJECTS, "chart: shop-1}}, ", "chart: shop-2}}, ");
    for field in [
        "helm.sh/chart",
        "'metadata.labels[\"helm.sh/chart\"]'",
        "/metadata/labels/helm.sh~1chart",
        "ConfigMap:labels",
        "'helm.sh/*'",
    ] {
        let text = sandbox.run(&format!("diff --ignore {field}")).output();
        assert!(text.starts_with("No other changes on 1 cluster; 1 changed field hidden"), "{field}: {text}");
    }
    for field in ["chart", "Secret:labels", "/labels"] {
        assert_eq!(report(&sandbox, &format!("--ignore {field}"))["objects"]["changed"], 1, "{field}");
    }

    sandbox.write("pattern.yaml", "roots: [root.yaml]\nignore: [helm.sh/chart, 'containers[*].image']\n");
    sandbox.edit(OBJECTS, "web:1", "web:2");
    let found = report(&sandbox, "");
    assert_eq!(
        (&found["changes"], &found["hiddenFields"], &found["consequences"][0]["kind"]),
        (&json!([]), &json!(2), &json!("restart"))
    );
    assert_eq!([sandbox.run("diff").code, sandbox.run("diff --ignore '*'").code], [Some(1), Some(2)]);
}

#[test]
fn a_field_under_ignore_differences_is_shown_as_such() {
    let sandbox = repository(&deployment("", ""));
    sandbox.write(
        "apps/web.yaml",
        application("web", "ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]"),
    );
    commit_all(sandbox.path());
    sandbox.edit(OBJECTS, "selector:", "replicas: 5, selector:");
    assert!(
        sandbox.run("diff").differences().contains("(Argo CD does not compare /spec/replicas, by ignoreDifferences)")
    );
    assert_eq!(report(&sandbox, "")["changes"][0]["ignoreDifferences"], json!(["/spec/replicas"]));
}

#[test]
fn the_copy_of_all_values_is_folded_beside_other_changes_and_long_lines_are_cut() {
    let copy = object("v1", "ConfigMap", "helm-values-configmap-hub", "data: {values.yaml: 'copied: old'}");
    let sandbox = repository(&copy);
    sandbox.edit(OBJECTS, "old", "new");
    assert!(sandbox.run("diff").differences().contains("copied: "));

    sandbox.write("web/more.yaml", object("v1", "ConfigMap", "a", &format!("data: {{a: {}}}", "x".repeat(5_000))));
    for format in ["text", "markdown"] {
        let text = sandbox.run(&format!("diff -o {format}")).differences();
        assert!(text.contains("a copy of all values") && !text.contains("copied: ") && text.len() < 1_500, "{text}");
        let text = sandbox.run(&format!("diff -o {format} --full")).differences();
        assert!(text.contains("copied: ") && text.len() > 5_000, "{text}");
    }
}
