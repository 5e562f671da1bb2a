//! Regions, stages and the flags that choose clusters, on the example fleet.

use serde_json::Value;

use crate::diff::assert_holds;
use crate::sandbox::{Sandbox, commit_all};

pub fn fleet() -> Sandbox {
    let sandbox = Sandbox::copy_of("examples/fleet");
    commit_all(sandbox.path());
    sandbox
}

fn chosen(sandbox: &Sandbox, flags: &str) -> String {
    let answer: Value = serde_json::from_str(&sandbox.run(&format!("clusters -o json {flags}")).output()).unwrap();
    answer["clusters"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_stage_lies_above_the_region_and_the_platform_and_below_the_cluster() {
    let sandbox = fleet();
    let version = || sandbox.run("values --cluster dublin --app web").objects()[0]["web"]["version"].clone();
    let files = ["values-dublin.yaml", "values-stage-prod.yaml", "values-region-emea.yaml", "values-AWS.yaml"];
    files.iter().for_each(|file| sandbox.write(file, format!("web: {{version: {file}}}")));
    for file in files {
        assert_eq!(version(), file);
        sandbox.remove(file);
    }
}

#[test]
fn an_unknown_or_missing_value_is_refused_with_the_nearest() {
    let sandbox = fleet();
    sandbox.edit("clusters/emea/madrid.yaml", "stage: prod", "stage: prd");
    sandbox.run("render --cluster madrid").refused(&["clusters/emea/madrid.yaml:2", "did you mean `prod`?"]);
    sandbox.edit("clusters/emea/madrid.yaml", "stage: prd", "stag: prod");
    sandbox.run("render --cluster madrid").refused(&["has no label `stage`", "for `stag`"]);
    assert_eq!(sandbox.run("diff").code, Some(2));
    sandbox.run("render --cluster dublin").output();
}

#[test]
fn a_broken_facts_file_in_a_folder_fails_its_cluster_and_does_not_drop_it() {
    let sandbox = fleet();
    sandbox.write("clusters/emea/notes/manifest.yaml", "apiVersion: v1\nkind: Namespace\n");
    sandbox.write("clusters/emea/notes/owners.yaml", "owners: [platform]\n");
    assert_eq!(chosen(&sandbox, "").split(' ').count(), 12);

    for (path, text) in [
        ("emea/madrid", "a: ["),
        ("emea/madrid", "owner: platform"),
        ("apac/tokyo", "clusterGroup: shop\n\tlabels: {}"),
    ] {
        let sandbox = fleet();
        sandbox.write(&format!("clusters/{path}.yaml"), text);
        assert_holds(&sandbox.run("lint").differences(), &[&format!("clusters/{path}.yaml:")]);
    }
}

#[test]
fn an_application_that_argo_cd_renders_itself_is_said_to_miss_the_layers() {
    let sandbox = fleet();
    sandbox.write("values-shop.yaml", sandbox.read("values-shop.yaml") + "      plugin: false\n");
    let run = sandbox.run("render --cluster madrid --app web");
    let has_stage = run.output().contains("replicas: 3");
    assert!(has_stage != run.stderr.contains("`values-stage-prod.yaml` does not reach"), "{run:?}");
}

#[test]
fn clusters_are_chosen_by_names_globs_labels_and_facts() {
    let sandbox = fleet();
    assert_eq!(chosen(&sandbox, "--cluster madrid --cluster '*-dev'"), "amer-dev emea-dev madrid");
    assert_eq!(chosen(&sandbox, "--where 'region=amer,stage in (dev,staging)'"), "amer-dev amer-staging");
    assert_eq!(chosen(&sandbox, "--where clusterPlatform!=AWS"), "warsaw");
    assert_eq!(chosen(&sandbox, "--cluster 'd*' --where region=emea"), "dublin");

    sandbox.run("clusters --where stage=prd").refused(&["no cluster fits"]);
    sandbox.run("clusters --where stag!=prod").refused(&["did you mean `stage`?"]);
    sandbox.run("values --where stage=dev").refused(&["amer-dev, emea-dev", "--cluster NAME"]);
}

#[test]
fn a_group_means_its_real_clusters() {
    let sandbox = fleet();
    sandbox.edit("values-dublin.yaml", "2.4.1", "2.5.0");
    assert_holds(&sandbox.run("diff -g shop").differences(), &["web on dublin"]);
    let run = sandbox.run("render -g shop");
    assert_holds(&(run.output() + &run.stderr), &["apps.amer-dev.example.com", "the first of them"]);
}

#[test]
fn an_application_out_of_reach_is_touched_by_the_layers_and_not_by_other_charts() {
    let sandbox = fleet();
    let far = "    far: {name: far, namespace: shop, chart: far, repoURL: 'https://charts.example.com', chartVersion: 1.0.0}\n";
    sandbox.write("values-shop.yaml", sandbox.read("values-shop.yaml") + far);
    commit_all(sandbox.path());
    let status = || sandbox.run("diff --offline --cluster dublin").code;

    sandbox.write("README.md", "new");
    sandbox.edit("charts/web/templates/deployment.yaml", "PUBLIC_URL", "URL");
    assert_eq!(status(), Some(1));
    sandbox.edit("values-dublin.yaml", "2.4.1", "2.5.0");
    assert_eq!(status(), Some(2));
}

#[test]
fn a_root_out_of_reach_may_lead_to_any_chart() {
    let global = "global: {pattern: shop}\nmain: {clusterGroupName: hub, multiSourceConfig: {enabled: true}}";
    let sandbox = Sandbox::with(&[("values-global.yaml", global), ("values-hub.yaml", "clusterGroup: {name: hub}")]);
    commit_all(sandbox.path());
    sandbox.write("README.md", "new");
    sandbox.run("diff --offline").output();
    sandbox.write("charts/web/templates/a.yaml", "kind: A");
    assert_eq!(sandbox.run("diff --offline").code, Some(2));
}

#[test]
fn a_report_names_clusters_by_their_labels() {
    let sandbox = fleet();
    sandbox.edit("values-stage-prod.yaml", "replicas: 3", "replicas: 4");
    assert_holds(&sandbox.run("diff").differences(), &["stage=prod"]);
}

#[test]
fn a_spoke_whose_file_has_lost_its_group_is_not_taken_for_the_hub() {
    let sandbox = crate::diff::shop();
    sandbox.edit("values/clusters/oslo.yaml", "clusterGroup: edge\n", "");
    sandbox.run("render --cluster oslo").refused(&["states no `clusterGroup`", "values/clusters/oslo.yaml:2"]);
}

#[test]
fn an_error_points_to_the_line_that_the_user_wrote() {
    let sandbox = fleet();
    sandbox.edit("values-shop.yaml", "charts/web", "charts/wbe");
    sandbox.run("render --cluster madrid").refused(&["values-shop.yaml:10", "did you mean `web`?"]);

    sandbox.edit("values-shop.yaml", "charts/wbe", "charts/web\n      targetRevision: v9");
    sandbox.run("render --cluster madrid --offline").refused(&["values-shop.yaml:11", "`v9`"]);

    sandbox.edit("values-shop.yaml", "      targetRevision: v9\n", "");
    sandbox.write("values-madrid.yaml", "web: big\n");
    sandbox.run("render --cluster madrid").refused(&["values-madrid.yaml:1 sets `web` to a string"]);
}

#[test]
fn a_list_that_replaces_a_default_map_is_shown_where_it_stands() {
    let sandbox = fleet();
    sandbox.write("charts/web/values.yaml", sandbox.read("charts/web/values.yaml") + "  ports: {http: 80}\n");
    sandbox.write("values-madrid.yaml", "web:\n  ports: [80]\n");
    assert_holds(&sandbox.run("render --cluster madrid").stderr, &["`web.ports` is a list", "values-madrid.yaml:2"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs /bin/sh")]
fn the_example_runs() {
    let runs = crate::sandbox::run_page("examples/fleet/README.md");
    assert_holds(&runs[0].output(), &["region=emea,stage=prod (4)", "PAYMENT_KEY: \"made-up-key-for-the-example\""]);
}
