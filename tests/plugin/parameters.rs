//! What an Application tells the plugin.

use serde_json::{Value, json};

use super::{HUB, Sidecar, shown};

#[test]
fn each_kind_of_values_wins_over_the_one_before() {
    let from = |layer: &str, keys: &str| keys.chars().map(|key| format!("{key}: {layer}\n")).collect::<String>();
    let sidecar = Sidecar::with_pattern(r#"pick .Values "a" "b" "c" "d" "e" "f""#)
        .file("values-hub.yaml", &format!("{HUB}{}", from("group", "abcdef")))
        .file("web/near.yaml", &from("near", "bcdef"))
        .file("far.yaml", &from("far", "cdef"))
        .variable("ARGOCD_ENV_HELM_VALUES", &from("env", "def"))
        .parameters(
            json!({"valueFiles": ["near.yaml", "/far.yaml"], "values": from("values", "ef"), "set": {"f": "set"}}),
        );
    let expected = json!({"a": "group", "b": "near", "c": "far", "d": "env", "e": "values", "f": "set"});
    assert_eq!(shown(&sidecar.generate()), expected);
}

#[test]
fn the_sidecars_flags_are_only_defaults() {
    let sidecar = Sidecar::with_chart("list .Release.Name .Values.a .Values.b");
    let line = "generate --release-name flag --set a=flag,b=flag";
    assert_eq!(shown(&sidecar.cmp(line)), json!(["flag", "flag", "flag"]));
    let sidecar = sidecar.parameters(json!({"releaseName": "own", "values": "a: own"}));
    assert_eq!(shown(&sidecar.cmp(line)), json!(["own", "own", "flag"]));
}

#[test]
fn set_keeps_dollars_and_commas_and_has_helms_types() {
    let set = json!({"a.text": "$HOME, $$ and ${ARGOCD_APP_NAME}", "a.count": "3", "a.list": "{x,y}"});
    let expected = json!({"text": "$HOME, $$ and ${ARGOCD_APP_NAME}", "count": 3, "list": ["x", "y"]});
    assert_eq!(shown(&Sidecar::with_chart(".Values.a").parameters(json!({"set": set})).generate()), expected);
}

#[test]
fn jinja_sees_the_applications_variables_and_none_of_the_sidecars() {
    let sidecar = Sidecar::with_chart("1").file("web/templates/a.yaml", "");
    let sidecar = sidecar.file("web/templates/b.yaml.j2", "kind: A\nshown: {{ env }}").variable("TOKEN", "private");
    let sidecar = sidecar.variable("ARGOCD_ENV_COLOUR", "red").variable("ARGOCD_ENV_ARGOCD_APP_NAME", "forged");
    let env = shown(&sidecar.generate());
    assert_eq!([&env["COLOUR"], &env["ARGOCD_APP_NAME"], &env["KUBE_VERSION"]], ["red", "web", "1.33.4"]);
    assert!(!env.to_string().contains("private"), "{env}");
}

#[test]
fn bad_parameters_are_named() {
    for (parameters, words) in [
        (json!({"clustergroup": "hub"}), ["no parameter `clustergroup`", "`clusterGroup`"]),
        (json!({"valueFiles": "a.yaml"}), ["`valueFiles`", "`array`"]),
        (json!({"valueFiles": ["absent.yaml"]}), ["absent.yaml", "does not exist"]),
        (json!({"allowEmpty": "maybe"}), ["`allowEmpty`", "`true` or `false`"]),
        (json!({"values": "a: ["}), ["the parameter `values`", "1"]),
        (json!({"chartVersion": "1"}), ["`chartVersion`", "`chart`"]),
        (json!({"facts": {"platform": "AWS"}}), ["no fact `platform`", "clusterPlatform"]),
        (json!({"cluster": "hubb"}), ["no cluster `hubb`", "`hub`"]),
        (json!({"clusterGroup": "edge"}), ["no cluster group `edge`", "values-edge.yaml"]),
        (json!({"app": "webb"}), ["no application `webb`", "`web`"]),
    ] {
        Sidecar::with_pattern("1").parameters(parameters).generate().refused(&words);
    }
    Sidecar::with_chart("1").variable("ARGOCD_APP_PARAMETERS", "[{").generate().refused(&["ARGOCD_APP_PARAMETERS"]);
    Sidecar::with_chart("1").variable("ARGOCD_ENV_HELM_VALUES", "- a").generate().refused(&["HELM_VALUES"]);
}

#[test]
fn a_sidecar_with_a_group_renders_nothing_without_its_values() {
    let sidecar = Sidecar::with_chart("1");
    sidecar.cmp("generate -g hub").refused(&["in no pattern", "standalone"]);
    let sidecar = sidecar.variable("PATTERN_FACT_CLUSTER_GROUP", "hub");
    sidecar.generate().refused(&["in no pattern", "standalone"]);
    assert_eq!(shown(&sidecar.parameters(json!({"standalone": "true"})).generate()), 1);
    let in_pattern = Sidecar::with_pattern(".Values.from").parameters(json!({"standalone": "true"}));
    assert_eq!(shown(&in_pattern.generate()), Value::Null);
}

#[test]
fn the_group_is_never_guessed_among_several() {
    let edge = HUB.replace("hub", "edge");
    let sidecar = Sidecar::with_pattern(".Values.clusterGroup.name").file("values-edge.yaml", &edge);
    sidecar.generate().refused(&["several cluster groups: edge, hub", "clusterGroup"]);
    assert_eq!(shown(&sidecar.cmp("generate -g edge")), "edge");
    let sidecar = sidecar.file("values-hub.yaml", "clusterGroup: {name: hub}");
    assert_eq!(shown(&sidecar.generate()), "edge");
}

#[test]
fn the_announcement_names_the_repositorys_groups_and_clusters() {
    let sidecar = Sidecar::with_pattern("1").file("clusters/oslo.yaml", "clusterGroup: hub");
    let announced: Vec<Value> = serde_json::from_str(&sidecar.cmp("parameters").output()).unwrap();
    let entry = |name: &str| announced.iter().find(|entry| entry["name"] == name).unwrap();
    assert!(entry("cluster")["tooltip"].as_str().unwrap().ends_with(": oslo"));
    assert!(entry("clusterGroup")["tooltip"].as_str().unwrap().ends_with(": hub"));
    assert_eq!([&entry("set")["collectionType"], &entry("valueFiles")["collectionType"]], ["map", "array"]);
}
