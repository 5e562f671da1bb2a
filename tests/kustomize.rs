//! `pattern kustomize` against the recorded output of the real kustomize, and what it has beyond kustomize.

use std::env;
use std::process::Command;

use crate::bundle::{Bundle, Call, assert_each};
use crate::sandbox::{Sandbox, command, run, run_page};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

fn check(is_wanted: impl Fn(&str) -> bool) {
    let real = |sandbox: &Sandbox, call: &Call| {
        let mut command = Command::new("kustomize");
        run(command.current_dir(sandbox.path()).env("HOME", sandbox.path()).arg("build"), &call.arguments)
    };
    let ours = |sandbox: &Sandbox, call: &Call| {
        run(command(sandbox.path()).env("PATTERN_OFFLINE", "1").arg("kustomize"), &call.arguments)
    };
    assert_each(&Bundle::all("tests/kustomize", is_wanted), |bundle| {
        if env::var_os("RECORD_KUSTOMIZE").is_some() {
            bundle.record(real)?;
        }
        bundle.check(ours)
    });
}

#[test]
fn builds_match_kustomize() {
    check(|name| !name.starts_with("policies"));
}

#[test]
fn policies_match_the_policy_generator() {
    check(|name| name.starts_with("policies"));
}

#[test]
fn a_failing_patch_names_its_place_its_object_and_its_path() {
    let patches = "resources: [a.yaml]\npatches:\n- {path: p.yaml, target: {kind: ConfigMap}}\n";
    let patch = "- {op: add, path: /data, value: {}}\n- {op: remove, path: /data/absent}\n";
    let sandbox = Sandbox::with(&[("kustomization.yaml", patches), ("a.yaml", CONFIG_MAP), ("p.yaml", patch)]);
    sandbox.run("kustomize").refused(&["p.yaml:2", "kustomization.yaml:3", "ConfigMap", "/data/absent"]);
}

#[test]
fn a_patch_that_matches_nothing_lists_the_nearest_objects() {
    let patch = CONFIG_MAP.replace("name: a", "name: settngs");
    let object = CONFIG_MAP.replace("name: a", "name: settings");
    let patches = "resources: [a.yaml]\npatches: [{path: p.yaml}]\n";
    let sandbox = Sandbox::with(&[("kustomization.yaml", patches), ("a.yaml", &object), ("p.yaml", &patch)]);
    sandbox.run("kustomize").refused(&["settngs", "settings"]);
}

#[test]
fn plugins_are_refused_by_name_whatever_the_flags() {
    for sort in ["container", "exec"] {
        let plugin = format!(
            "apiVersion: example.com/v1\nkind: Homemade\nmetadata:\n  name: a\n  annotations:\n    \
             config.kubernetes.io/function: '{sort}: {{}}'\n"
        );
        let sandbox = Sandbox::with(&[("kustomization.yaml", "transformers: [t.yaml]\n"), ("t.yaml", &plugin)]);
        sandbox.run("kustomize --enable-alpha-plugins --enable-exec").refused(&["Homemade", sort]);
    }
}

#[test]
fn bases_that_multiply_end_at_a_limit() {
    let sandbox = Sandbox::with(&[("0/kustomization.yaml", "resources: []\n")]);
    for level in 1..=40 {
        let below = format!("../{}", level - 1);
        sandbox.write(&format!("{level}/kustomization.yaml"), format!("resources: [{below}, {below}]\n"));
    }
    sandbox.run("kustomize 40 --limit bytes=1M").refused(&["bytes="]);
}

#[test]
fn an_output_folder_gets_a_file_for_each_object() {
    let sandbox =
        Sandbox::with(&[("kustomization.yaml", "resources: [a.yaml]\n"), ("a.yaml", CONFIG_MAP), ("out/kept", "")]);
    assert_eq!(sandbox.run("kustomize -o out").output(), "");
    assert_eq!(sandbox.read("out/v1_configmap_a.yaml"), sandbox.run("kustomize").output());
}

#[test]
fn a_kustomization_over_a_chart_equals_building_its_output() {
    let chart = [("Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"), ("templates/a.yaml", CONFIG_MAP)];
    let sandbox = Sandbox::with(&chart);
    sandbox.write("kustomization.yaml", "namePrefix: p-\nresources: [helm.yaml]\n");
    let direct = sandbox.run("template r . --kustomize .").output();
    assert!(direct.contains("name: p-a"), "{direct}");
    sandbox.write("helm.yaml", sandbox.run("template r .").output());
    assert_eq!(direct, sandbox.run("kustomize").output());

    sandbox.write("helm.yaml", CONFIG_MAP.replace("name: a", "name: stale"));
    assert_eq!(direct, sandbox.run("template r . --kustomize .").output());
    sandbox.write("kustomization.yaml", "resources: [one.yaml, two.yaml]\n");
    sandbox.run("template r . --kustomize .").refused(&["one.yaml", "two.yaml"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn a_policy_generator_needs_no_flag_and_cannot_read_itself() {
    let policies = run_page("examples/policies/README.md")[0].output();
    assert_eq!(policies.matches("\nkind: Policy\n").count(), 2);

    let generator = "apiVersion: policy.open-cluster-management.io/v1\nkind: PolicyGenerator\nmetadata: {name: g}\n\
                     policyDefaults: {namespace: ns}\npolicies: [{name: p, manifests: [{path: a/b}]}]\n";
    let sandbox = Sandbox::with(&[
        ("kustomization.yaml", "generators: [g.yaml]\n"),
        ("g.yaml", generator),
        ("a/b/kustomization.yaml", "generators: [g.yaml]\n"),
        ("a/b/g.yaml", generator),
    ]);
    sandbox.run("kustomize").refused(&["PolicyGenerator cannot run in a kustomization that another one reads"]);
}
