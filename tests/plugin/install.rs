//! `cmp install`. `.ci/check-installers` checks the same output against the real charts and schemas.

use serde_json::{Value, json};

use super::{Sidecar, shown};
use crate::sandbox::{Run, Sandbox, run};

const FLAGS: &str = "--helm-version 3 --image example.com/p:1 -g hub --fact hubClusterDomain=apps.a.example";

fn install(flags: &str) -> Run {
    let recorded = "{clusterGroup: hub, clusterPlatform: AWS, clusterVersion: 4.17, kubeVersion: 1.30.0}";
    Sandbox::with(&[("recorded.yaml", recorded)]).run(&format!("cmp install {flags}"))
}

fn parsed(text: &Value) -> Value {
    serde_yaml::from_str(text.as_str().unwrap()).unwrap()
}

/// What a chart sees behind the plugin's `spec`, in the sidecar `container`.
fn seen_through(spec: &Value, container: &Value) -> Value {
    let expression = "list .Capabilities.HelmVersion.Version .Values.clusterGroup.name .Values.global.hubClusterDomain";
    let mut command = Sidecar::with_pattern(expression);
    // Kubernetes fills in the seed, and ACM its own templates.
    let is_given = |variable: &&Value| variable["value"].as_str().is_some_and(|value| !value.contains("{{"));
    for variable in container["env"].as_array().unwrap().iter().filter(is_given) {
        command = command.variable(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap());
    }
    let words = ["command", "args"].into_iter().filter_map(|key| spec["generate"][key].as_array()).flatten();
    shown(&run(&mut command.command(), words.skip(1).map(|word| word.as_str().unwrap())))
}

#[test]
fn the_plugin_has_no_version_and_no_discovery_rule_unless_asked() {
    let plugin = install("--for plugin").objects().remove(0);
    assert_eq!([&plugin["kind"], &plugin["metadata"]["name"]], ["ConfigManagementPlugin", "pattern"]);
    let expected = json!({
        "generate": {"command": ["pattern", "cmp", "generate"]},
        "parameters": {"dynamic": {"command": ["pattern", "cmp", "parameters"]}},
    });
    assert_eq!(plugin["spec"], expected);
    assert_eq!(install("--discover").objects()[0]["spec"]["discover"]["find"]["command"][2], "discover");
}

#[test]
fn each_installer_passes_on_the_helm_version_the_group_and_the_facts() {
    let objects = |installer: &str| install(&format!("--for {installer} {FLAGS}")).objects();
    let in_image = &install("--for plugin").objects()[0]["spec"];
    let (helm, operator) = (&objects("argo-helm")[0], objects("argocd-operator"));
    let overlay = parsed(&objects("patterns-operator")[0]["data"]["gitops.customArgoYaml"]);
    for (spec, container) in [
        (&helm["configs"]["cmp"]["plugins"]["pattern"], &helm["repoServer"]["extraContainers"][0]),
        (&parsed(&operator[0]["data"]["plugin.yaml"])["spec"], &operator[1]["spec"]["repo"]["sidecarContainers"][0]),
        (in_image, &overlay["repo"]["sidecarContainers"][0]),
        (in_image, &objects("acm")[0][3]["value"][0]),
    ] {
        assert_eq!(container["image"], "example.com/p:1");
        assert_eq!(seen_through(spec, container), json!(["v3.19.0", "hub", "apps.a.example"]), "{container}");
    }
}

#[test]
fn the_clustergroup_chart_fills_in_the_group_and_the_facts() {
    let values = install("--for clustergroup --helm-version 4 --image a --allow-host a.example,b.example").objects();
    let entry = &values[0]["clusterGroup"]["argoCD"]["configManagementPlugins"][0];
    assert_eq!(entry["env"][0], json!({"name": "PATTERN_ALLOW_HOSTS", "value": "a.example,b.example"}));
    let sidecar = Sidecar::with_chart("tpl .Values.config $ | fromYaml");
    let values = json!({"config": entry["pluginConfig"], "clusterGroup": {"name": "edge"}, "global": {"clusterPlatform": "AWS"}});
    let plugin = shown(&sidecar.parameters(json!({"values": values.to_string()})).generate());
    let arguments = plugin["spec"]["generate"]["args"].as_array().unwrap();
    for expected in ["--helm-version=4", "--cluster-group=edge", "--fact=clusterPlatform=AWS", "--fact=originURL="] {
        assert!(arguments.contains(&expected.into()), "{expected} in {arguments:?}");
    }
}

#[test]
fn of_a_facts_file_only_what_cannot_go_stale_is_kept() {
    let plugin = install("--facts recorded.yaml").objects().remove(0);
    assert_eq!(plugin["spec"]["generate"]["args"], json!(["--cluster-group=hub", "--fact=clusterPlatform=AWS"]));
}

#[test]
fn what_would_not_work_is_refused() {
    for (flags, word) in [
        ("--for argo-helm --image a", "--helm-version"),
        ("--for acm --helm-version 3", "--cluster-group"),
        ("--for plugin --allow-host a.example", "--for"),
    ] {
        let run = install(flags);
        assert!(run.code == Some(2) && run.stdout.is_empty() && run.stderr.contains(word), "{run:?}");
    }
    install("--for acm --helm-version 3 -g edge").refused(&["hubClusterDomain"]);
    install("--fact platform=AWS").refused(&["no fact `platform`"]);
    install(&format!("--for patterns-operator {FLAGS} --discover")).refused(&["no discovery rule"]);
    install(&format!("--for argo-helm {FLAGS} --fact 'pattern={{{{ a }}}}'")).refused(&["as a template"]);
    install(&format!("--for argo-helm {FLAGS} --allow-host https://a.example/b")).refused(&["no host"]);
}
