//! `pattern lint`: whatever is dead or misspelt in a pattern, whichever way it is named.

use crate::lint::{CLUSTER, GLOBAL, HUB, TEMPLATE, config_map, finds, finds_with, pattern, with_hub};
use crate::sandbox::commit_all;

fn reading_replicas() -> String {
    config_map("  replicas: '{{ .Values.replicas }}'")
}

#[test]
fn a_key_that_never_wins_is_found() {
    let template = reading_replicas();
    let shared = "  sharedValueFiles: [/prod.yaml]\n";
    let sandbox = with_hub(
        shared,
        &[(TEMPLATE, &template), ("values-one.yaml", "replicas: 1\n"), ("prod.yaml", "replicas: 3\n")],
    );
    finds(&sandbox, &["warning overridden-key values-one.yaml:1 `replicas` never counts … prod.yaml:1"]);
    finds_with(&sandbox, "--cluster one", &[]);

    let by_override = "      overrides: [{name: replicas, value: '3'}]\nreplicas: 1\n";
    finds(
        &with_hub(by_override, &[(TEMPLATE, &template)]),
        &["overridden-key values-hub.yaml:11 … values-hub.yaml:10"],
    );
}

#[test]
fn a_default_that_one_cluster_keeps_and_a_placeholder_are_not() {
    let template = reading_replicas();
    let files = [(TEMPLATE, &*template), ("values-one.yaml", "replicas: 3\n")];
    finds(&with_hub("replicas: 1\n", &[&files[..], &[("clusters/two.yaml", CLUSTER)]].concat()), &[]);
    finds(&with_hub("replicas: ''\n", &files), &[]);
}

#[test]
fn an_override_that_no_template_reads_is_found() {
    let overrides = "      overrides:\n        - {name: replicas, value: '3'}\n        - {name: replcas, value: '5'}\n";
    let sandbox = with_hub(overrides, &[(TEMPLATE, &reading_replicas())]);
    finds(&sandbox, &["unused-key values-hub.yaml:12 no template reads `replcas` … did you mean `replicas`?"]);
}

#[test]
fn has_key_hides_no_slip_and_a_longer_name_gets_its_hint() {
    let template = config_map("  a: '{{ hasKey .Values.clusterGroup \"isHubCluster\" }}'");
    let defaults = "clusterGroup: {subscriptions: {sso: {source: a}}}";
    let subscription = "  isHubCluster: true\n  subscriptions:\n    sso: {name: sso, namespace: openshift-operators, catalogSource: b}\n";
    let sandbox = with_hub(subscription, &[(TEMPLATE, &template), ("charts/web/values.yaml", defaults)]);
    finds(&sandbox, &["unused-key values-hub.yaml:12 … did you mean `clusterGroup.subscriptions.sso.source`?"]);
}

#[test]
fn a_pinned_application_earns_no_false_findings() {
    let more = "      targetRevision: v1\n      patches: {a: {target: {kind: ConfigMap}, patch: {data: {b: c}}}}\nreplicas: 2\n";
    let sandbox = with_hub(more, &[(TEMPLATE, &reading_replicas())]);
    commit_all(sandbox.path());
    let git = git2::Repository::open(sandbox.path()).unwrap();
    git.tag_lightweight("v1", &git.revparse_single("HEAD").unwrap(), false).unwrap();
    finds(&sandbox, &[]);

    sandbox.edit("values-hub.yaml", "replicas: 2", "replcas: 2");
    finds(&sandbox, &["unused-key values-hub.yaml:12 … did you mean `replicas`?"]);
}

#[test]
fn a_setting_that_is_misspelt_or_in_the_wrong_file_is_found() {
    let sandbox = with_hub("pattern:\n  pathces: {}\n  helmVersion: 3\n  pinImages: false\n", &[]);
    let expected = [
        "unknown-setting values-hub.yaml:11 … did you mean `patches`?",
        "unknown-setting values-hub.yaml:12 … move it to `values-global.yaml`",
    ];
    finds(&sandbox, &expected);
    pattern(&[("values-global.yaml", &format!("{GLOBAL}pattern: {{pathces: {{}}}}"))])
        .run("lint")
        .refused(&["did you mean `patches`?"]);
}

#[test]
fn a_listed_file_that_is_absent_beside_a_namesake_is_found() {
    let lists = "      extraValueFiles: ['/overides/{{ $.Values.global.clusterPlatform }}.yaml', /optional.yaml]\n  \
        sharedValueFiles:\n    - /overrides/dev1.yaml\n    - /overrides/dev2.yaml\n    - /overrides/producton.yaml\n";
    let sandbox = with_hub(lists, &[("overrides/production.yaml", ""), ("overrides/dev1.yaml", "")]);
    let expected = [
        "missing-file values-hub.yaml:10 … `overrides`, for `overides`",
        "missing-file values-hub.yaml:14 … `production.yaml`",
    ];
    finds(&sandbox, &expected);
}

#[test]
fn clusters_and_groups_that_do_not_fit_together_are_found() {
    let with_domain = format!("{CLUSTER}localClusterDomain: apps.one.example.com\n");
    let copied = pattern(&[("clusters/one.yaml", &with_domain), ("clusters/two.yaml", &with_domain)]);
    finds(
        &copied,
        &["doubtful-cluster clusters/two.yaml:4 the clusters `one` and `two` have the same `localClusterDomain`"],
    );

    let no_group = pattern(&[("clusters/two.yaml", "clusterPlatform: AWS\n")]);
    finds(&no_group, &["doubtful-cluster clusters/two.yaml:1 … states no `clusterGroup`"]);
}

#[test]
fn a_managed_group_needs_a_file_and_a_spoke_needs_a_hub() {
    let sandbox = pattern(&[
        ("common/clustergroup/Chart.yaml", "{apiVersion: v2, name: clustergroup, version: 1.0.0}"),
        ("common/clustergroup/templates/all.yaml", &config_map("  all: {{ toJson .Values.clusterGroup | quote }}")),
        ("values-hub.yaml", "clusterGroup:\n  name: hub\n  managedClusterGroups:\n    a: {name: egde}\n"),
        ("values-edge.yaml", "clusterGroup:\n  name: edge\n  isHubCluster: false\n"),
        ("clusters/two.yaml", &CLUSTER.replace("hub", "edge")),
    ]);
    let expected = [
        "doubtful-cluster values-edge.yaml:3 the group `edge` is for spokes",
        "doubtful-cluster values-hub.yaml:4 … has no `values-egde.yaml` … did you mean `edge`?",
    ];
    finds(&sandbox, &expected);
}

#[test]
fn a_secrets_file_in_the_clear_is_an_error_that_shows_none_of_it() {
    let sandbox = crate::dimensions::fleet();
    sandbox.write("values-santiago.yaml", "web: {paymentKey: hunter2, unread: hunter2}");
    let flags = "--cluster santiago";
    finds_with(&sandbox, flags, &["error unencrypted-secrets values-santiago.yaml:1 … a rule in `.sops.yaml`"]);
    assert!(!sandbox.run("lint").differences().contains("hunter2"));

    sandbox.remove(".sops.yaml");
    finds_with(&sandbox, flags, &["unencrypted-secrets … encrypted in the last commit"]);

    let by_name = HUB.to_owned() + "  sharedValueFiles: [/a.enc.yaml, /external-secrets.yaml]\n";
    let sandbox = pattern(&[
        ("values-hub.yaml", &by_name),
        ("a.enc.yaml", "a: b"),
        ("external-secrets.yaml", ""),
        (".sops.yaml", ""),
    ]);
    finds(&sandbox, &["unencrypted-secrets a.enc.yaml:1 … its name says"]);
}
