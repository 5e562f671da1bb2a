//! Clusters with a `destination`, which the hub's Argo CD serves.

use serde_json::json;

use super::{HUB, Sidecar, UNPACKED, shown};

fn fleet(expression: &str) -> Sidecar {
    Sidecar::with_pattern(expression)
        .file("values-hub.yaml", &format!("{HUB}  argoCD: {{namespace: gitops}}\n"))
        .file("values-edge.yaml", &format!("{}  namespaces: [ns]\n", HUB.replace("hub", "edge")))
        .file("clusters/main.yaml", "clusterGroup: hub")
        .file("clusters/oslo.yaml", "{clusterGroup: edge, destination: 'https://oslo.example.com'}")
}

#[test]
fn the_hub_emits_the_root_that_bootstrap_prints() {
    let sidecar = fleet("1");
    let hub = sidecar.render("--cluster main --app shop-hub");
    assert_eq!(hub.names(), ["Application/web", "Application/shop-oslo"]);
    let root = sidecar.sandbox.run(&format!("bootstrap {UNPACKED} --cluster oslo")).objects().remove(0);
    assert_eq!(root, hub.objects()[1]);
    assert_eq!(root["metadata"]["namespace"], "gitops");
    assert_eq!(root["spec"]["destination"]["server"], "https://kubernetes.default.svc");
}

#[test]
fn its_children_carry_its_name_and_go_to_it() {
    let run = fleet(".Release.Name").render("--cluster oslo");
    assert_eq!(run.names(), ["Application/oslo-web", "Application/oslo-clustergroup", "ConfigMap/a", "Namespace/ns"]);
    let objects = run.objects();
    assert_eq!(objects[0]["spec"]["destination"], json!({"server": "https://oslo.example.com", "namespace": "ns"}));
    assert_eq!(objects[2]["shown"], "web");
}

#[test]
fn it_gets_none_of_the_facts_of_the_hubs_sidecar() {
    let sidecar = fleet(".Values.global.clusterPlatform").variable("ARGOCD_APP_NAME", "oslo-web");
    let sidecar = sidecar.parameters(json!({"cluster": "oslo", "app": "web"}));
    let line = "generate -g hub --fact clusterPlatform=AWS";
    sidecar.cmp(line).refused(&["`clusterPlatform`"]);
    assert_eq!(shown(&sidecar.showing(".Values.clusterGroup.name").cmp(line)), "edge");
}

#[test]
fn argo_cds_namespace_is_the_groups_or_a_given_one_or_argocd() {
    let namespace = |sidecar: Sidecar, flags: &str| {
        sidecar.sandbox.run(&format!("bootstrap {UNPACKED} {flags}")).objects()[0]["metadata"]["namespace"].clone()
    };
    assert_eq!(namespace(Sidecar::with_pattern("1"), ""), "argocd");
    assert_eq!(namespace(Sidecar::with_pattern("1"), "--fact vpArgoNamespace=given"), "given");
    assert_eq!(namespace(fleet("1"), "--fact vpArgoNamespace=given"), "gitops");
}
