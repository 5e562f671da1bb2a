//! Where the plugin takes a cluster's facts from.

use serde_json::json;

use super::{Sidecar, shown};

#[test]
fn output_that_depends_on_a_made_up_fact_is_refused() {
    let sidecar = Sidecar::with_pattern(".Values.global.localClusterDomain");
    let run = sidecar.generate();
    run.refused(&["`localClusterDomain`", "--fact"]);
    assert!(!run.stderr.contains("clusterPlatform"), "{}", run.stderr);
    assert_eq!(shown(&sidecar.cmp("generate --fact localClusterDomain=apps.a.example")), "apps.a.example");
    Sidecar::with_pattern(".Values.global.clusterPlatform").generate().refused(&["`clusterPlatform`"]);
}

#[test]
fn a_layer_that_an_unstated_platform_would_choose_is_not_missed_in_silence() {
    let sidecar = Sidecar::with_pattern(".Values.from").file("values-None.yaml", "from: none");
    sidecar.generate().refused(&["`clusterPlatform`"]);
}

#[test]
fn outside_a_pattern_a_laptop_warns_of_what_the_sidecar_refuses() {
    let sidecar =
        Sidecar::with_chart("1").file("web/templates/b.yaml.j2", "kind: A\nshown: {{ facts.clusterPlatform }}");
    sidecar.generate().refused(&["`clusterPlatform`"]);
    let spec = json!({"source": {"repoURL": "here", "path": "web", "plugin": {"name": "pattern"}}});
    let application =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "web"}, "spec": spec});
    sidecar.sandbox.write("application.json", application.to_string());
    let run = sidecar.render("--application application.json --fact repoURL=here");
    assert!(run.code == Some(0) && run.stderr.contains("clusterPlatform=None"), "{run:?}");
}

#[test]
fn random_values_and_the_clock_are_not_taken_for_made_up_facts() {
    let run = Sidecar::with_pattern("list (randAlphaNum 9) (now | toString) uuidv4").generate();
    assert_eq!(shown(&run).as_array().unwrap().len(), 3);
}

#[test]
fn a_parameter_beats_the_clusters_file_which_beats_the_sidecar() {
    let sidecar = Sidecar::with_pattern(".Values.global.clusterPlatform").file("clusters/a.yaml", "clusterGroup: hub");
    let platform = |sidecar: &Sidecar| shown(&sidecar.cmp("generate --fact clusterPlatform=AWS"));
    let sidecar = sidecar.parameters(json!({"cluster": "a"}));
    assert_eq!(platform(&sidecar), "AWS");
    let sidecar = sidecar.file("clusters/a.yaml", "clusterPlatform: GCP");
    assert_eq!(platform(&sidecar), "GCP");
    assert_eq!(platform(&sidecar.parameters(json!({"cluster": "a", "facts": {"clusterPlatform": "Azure"}}))), "Azure");
}

#[test]
fn what_argo_cd_knows_beats_a_recorded_file() {
    let expression = r#"list .Capabilities.KubeVersion.Version (.Capabilities.APIVersions.Has "new/v1")
        (.Capabilities.APIVersions.Has "old/v1") .Values.global.clusterVersion .Values.global.repoURL"#;
    let sidecar = Sidecar::with_pattern(expression).parameters(json!({"cluster": "a"}));
    let sidecar = sidecar.file("clusters/a.yaml", "{kubeVersion: 1.30.0, apiVersions: [old/v1], repoURL: old}");
    let sidecar = sidecar.variable("KUBE_API_VERSIONS", "new/v1,new/v1/Thing");
    assert_eq!(shown(&sidecar.generate()), json!(["v1.33.4", true, false, "4.20", "https://git.example.com/shop"]));
    let stale = sidecar.file("clusters/a.yaml", "clusterVersion: 4.17");
    stale.generate().refused(&["4.17 does not fit", "a.yaml:1", "4.20"]);
}

#[test]
fn the_root_passes_on_given_facts_and_never_made_up_ones() {
    let application = &Sidecar::with_pattern("1").render("--app shop-hub --fact clusterPlatform=AWS").objects()[0];
    let expected = json!([
        {"name": "clusterGroup", "string": "hub"},
        {"name": "facts", "map": {"clusterPlatform": "AWS"}},
        {"name": "app", "string": "web"},
    ]);
    assert_eq!(application["spec"]["source"]["plugin"]["parameters"], expected);
}
