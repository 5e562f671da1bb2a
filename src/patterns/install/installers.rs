//! Where each installer wants the sidecar.

use super::{CONFIG_VOLUME, Mounts, NAME, PluginSettings, Sidecar, TMP_VOLUME, record, to_yaml, variable};
use crate::model::{Map, Result, Value, error};

/// Argo CD packs the whole checkout for each request, and the history is most of it.
const EXCLUSIONS: &str = ".git/*";
/// The facts that the operator gives the clustergroup chart under `global`, and that Argo CD does not give a plugin.
#[rustfmt::skip]
const CHART_FACTS: [&str; 11] = [
    "pattern", "localClusterDomain", "hubClusterDomain", "clusterDomain", "localClusterName", "clusterPlatform",
    "clusterVersion", "originURL", "privateRepo", "gitOpsSubNamespace", "vpArgoNamespace",
];
/// The facts that ACM can read on each managed cluster: the object's kind, its name and the field.
const MANAGED_FACTS: [(&str, &str, &str); 2] =
    [("localClusterDomain", "Ingress", "spec.domain"), ("clusterPlatform", "Infrastructure", "spec.platformSpec.type")];

fn exclusions() -> Vec<Value> {
    vec![variable("ARGOCD_REPO_SERVER_PLUGIN_TAR_EXCLUSIONS", EXCLUSIONS)]
}

fn tmp_volume() -> Map {
    record! { "name": TMP_VOLUME, "emptyDir": Map::new() }
}

fn volumes(config_map: &str, key: &str) -> Value {
    let file = Value::from_iter([record! { "key": key, "path": "plugin.yaml" }]);
    let configuration = record! { "name": CONFIG_VOLUME, "configMap": record! { "name": config_map, "items": file } };
    Value::from_iter([tmp_volume(), configuration])
}

fn text(yaml: Vec<u8>) -> Value {
    Value::Str(yaml.into())
}

/// Values for the chart `argo-cd` of argoproj/argo-helm.
pub fn argo_helm(sidecar: &Sidecar) -> Result<Vec<u8>> {
    let values = record! {
        "configs": record! {
            "cmp": record! { "create": true, "plugins": Map::new().with(NAME, sidecar.plugin.spec()) },
            "params": record! { "reposerver.plugin.tar.exclusions": EXCLUSIONS },
        },
        "repoServer": record! {
            "extraContainers": Value::from_iter([sidecar.container(Mounts::Both)]),
            "volumes": volumes("argocd-cmp-cm", &format!("{NAME}.yaml")),
        },
    };
    // The chart runs both through `tpl`.
    refuse_template_syntax(sidecar)?;
    let comment = "Values for the argo-cd chart. Helm replaces lists: add any other sidecars and volumes to these.";
    to_yaml(comment, [values.into()])
}

/// A ConfigMap, and the part of the `ArgoCD` resource `instance` that mounts it.
pub fn argocd_operator(sidecar: &Sidecar, instance: &str) -> Result<Vec<u8>> {
    let name = format!("argocd-cmp-{NAME}");
    let config_map = record! {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": record! { "name": &name },
        "data": record! { "plugin.yaml": text(sidecar.plugin.configuration()?) },
    };
    let repo = record! {
        "env": exclusions(),
        "sidecarContainers": Value::from_iter([sidecar.container(Mounts::Both)]),
        "volumes": volumes(&name, "plugin.yaml"),
    };
    let argocd = record! {
        "apiVersion": "argoproj.io/v1beta1",
        "kind": "ArgoCD",
        "metadata": record! { "name": instance },
        "spec": record! { "repo": repo },
    };
    let comment = "Apply with `kubectl apply --server-side -n NAMESPACE -f -`, which keeps the resource's other fields.\n\
                   If it has any of these three lists already, add their items here.";
    to_yaml(comment, [config_map.into(), argocd.into()])
}

/// Values for Validated Patterns' clustergroup chart, which fills in the group and the facts.
pub fn clustergroup(sidecar: &Sidecar) -> Result<Vec<u8>> {
    refuse_template_syntax(sidecar)?;
    let mut plugin = sidecar.plugin.clone();
    plugin.cluster_group.get_or_insert_with(|| "{{ $.Values.clusterGroup.name }}".into());
    // An empty fact counts as not given.
    add_missing_facts(&mut plugin, CHART_FACTS.map(|name| (name, format!("{{{{ $.Values.global.{name} }}}}"))));
    let entry = record! {
        "name": NAME,
        "image": &sidecar.image,
        "imagePullPolicy": "IfNotPresent",
        "env": sidecar.variables(),
        "pluginConfig": text(plugin.configuration()?),
    };
    let argocd = record! { "env": exclusions(), "configManagementPlugins": Value::from_iter([entry]) };
    let comment = "For a group's values file. With `global.singleArgoCD` the chart adds no sidecar:\n\
                   use `--for patterns-operator` for the hub, and `--for acm` for its managed clusters.";
    to_yaml(comment, [record! { "clusterGroup": record! { "argoCD": argocd } }.into()])
}

/// The overlay for the Argo CD that the patterns operator runs.
pub fn patterns_operator(sidecar: &Sidecar) -> Result<Vec<u8>> {
    refuse_discovery(sidecar)?;
    // A list in the overlay replaces the operator's, whose volumes hold its CA bundles. So this names no volume.
    let repo =
        record! { "env": exclusions(), "sidecarContainers": Value::from_iter([sidecar.container(Mounts::Neither)]) };
    let config_map = record! {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": record! { "name": "patterns-operator-config" },
        "data": record! { "gitops.customArgoYaml": text(to_yaml("", [record! { "repo": repo }.into()])?) },
    };
    let comment = "Apply in the operator's namespace with `kubectl apply --server-side -n patterns-operator -f -`,\n\
                   which keeps the ConfigMap's other keys.";
    to_yaml(comment, [config_map.into()])
}

/// A JSON patch for the policy with which the acm chart installs Argo CD on the clusters of `group`.
pub fn acm(sidecar: &Sidecar, group: &str) -> Result<Vec<u8>> {
    const ARGOCD: &str = "/spec/policy-templates/0/objectDefinition/spec/object-templates/0/objectDefinition";
    refuse_discovery(sidecar)?;
    refuse_template_syntax(sidecar)?;
    if !sidecar.plugin.facts.iter().any(|(name, _)| name == "hubClusterDomain") {
        return Err(
            error!("a managed cluster cannot look up its hub's domain").hint("add `--fact hubClusterDomain=DOMAIN`")
        );
    }
    let mut plugin = sidecar.plugin.clone();
    let lookup = |kind, field| format!(r#"{{{{ (lookup "config.openshift.io/v1" "{kind}" "" "cluster").{field} }}}}"#);
    add_missing_facts(&mut plugin, MANAGED_FACTS.map(|(name, kind, field)| (name, lookup(kind, field))));
    let container = Sidecar { plugin, ..sidecar.clone() }.container(Mounts::Tmp);
    let operation =
        |op, path: &str, value: Value| record! { "op": op, "path": format!("{ARGOCD}/{path}"), "value": value };
    let patch = Value::from_iter([
        operation("test", "kind", "ArgoCD".into()),
        operation("add", "spec/repo/env", exclusions().into()),
        operation("add", "spec/repo/volumes/-", tmp_volume().into()),
        operation("add", "spec/repo/sidecarContainers", Value::from_iter([container])),
    ]);
    let comment = format!(
        "Save this as patches/sidecar-{group}.yaml. In the hub's values, replace the acm application's `chart` and
`chartVersion` with the lines below. The hub's own sidecar must be allowed to reach the chart repository.

  path: .
  plugin:
    name: {NAME}
    parameters:
      - {{name: chart, string: acm}}
      - {{name: chartRepo, string: \"https://charts.validatedpatterns.io/\"}}
      - {{name: chartVersion, string: \"0.2.*\"}}
  patches:
    sidecar-{group}:
      target: {{kind: Policy, name: {group}-gitops-policy-argocd}}
      path: patches/sidecar-{group}.yaml"
    );
    to_yaml(&comment, [patch])
}

/// Adds the facts that the user has not given.
fn add_missing_facts<'a>(plugin: &mut PluginSettings, facts: impl IntoIterator<Item = (&'a str, String)>) {
    for (name, value) in facts {
        if plugin.facts.iter().all(|(given, _)| given != name) {
            plugin.facts.push((name.into(), value));
        }
    }
}

fn refuse_discovery(sidecar: &Sidecar) -> Result<()> {
    if sidecar.plugin.discovers {
        return Err(error!("this installer uses the image's `plugin.yaml`, which has no discovery rule")
            .hint("leave out `--discover`, and write `plugin: {name: pattern}` in each application"));
    }
    Ok(())
}

fn refuse_template_syntax(sidecar: &Sidecar) -> Result<()> {
    let PluginSettings { cluster_group, facts, .. } = &sidecar.plugin;
    let mut texts = facts.iter().map(|(_, value)| value).chain(cluster_group).chain([&sidecar.image]);
    match texts.find(|text| text.contains("{{")) {
        Some(text) => Err(error!("this installer would run `{text}` as a template").hint("leave out the `{{`")),
        None => Ok(()),
    }
}
