//! The root of an own pattern: its Application, and what the cluster group chart is told under `pattern.root`.

use super::Pattern;
use super::helm_block::release_name;
use super::operator::application_object;
use crate::argocd::IN_CLUSTER_SERVER;
use crate::fleet::facts::{Facts, Origin};
use crate::fleet::{Cluster, PLUGIN_NAME, REFERENCE, entries, is_true, scalar_text};
use crate::model::{Map, Result, Text, Value};

const ARGO_NAMESPACE: &str = "argocd";
/// The application that takes a served cluster's namespaces and subscriptions to it.
pub(super) const CLUSTER_PART: &str = "clustergroup";
/// The facts that an Application does not pass to the plugin. Argo CD tells it the first four, and the group has a parameter of its own.
pub(super) const NOT_PASSED_ON: [&str; 5] = ["kubeVersion", "apiVersions", "repoURL", "targetRevision", "clusterGroup"];

/// The plugin parameters that name the cluster. A made-up fact is never among them.
fn cluster_parameters(cluster: &Cluster) -> Result<Vec<Value>> {
    let string = |name: &str, text: &str| Value::from(Map::new().with("name", name).with("string", text));
    let in_fleet = cluster.selection.cluster.as_deref();
    let mut parameters =
        vec![in_fleet.map_or_else(|| string("clusterGroup", &cluster.group), |name| string("cluster", name))];
    let mut facts = Map::new();
    for (name, fact) in cluster.facts.iter().filter(|(_, fact)| fact.origin.is_given()) {
        let is_in_file = in_fleet.is_some() && matches!(fact.origin, Origin::File(_));
        if name == "clusterGroup" && in_fleet.is_some() && !is_in_file {
            parameters.push(string("clusterGroup", &cluster.group));
        } else if !is_in_file && !NOT_PASSED_ON.contains(&name) {
            facts.insert(name, fact.to_line()?);
        }
    }
    if !facts.is_empty() {
        parameters.push(Map::new().with("name", "facts").with("map", facts).into());
    }
    Ok(parameters)
}

/// `repository` has the address and the revision to follow.
fn root_application(cluster: &Cluster, repository: &Facts, argo_namespace: &str) -> Result<Value> {
    let plugin = Map::new().with("name", PLUGIN_NAME).with("parameters", cluster_parameters(cluster)?);
    let source = Map::new()
        .with("repoURL", repository.text("repoURL"))
        .with("targetRevision", repository.text("targetRevision"))
        .with("path", ".")
        .with("plugin", plugin);
    let destination = Map::new().with("server", IN_CLUSTER_SERVER).with("namespace", argo_namespace);
    let spec = Map::new().with("project", "default").with("source", source).with("destination", destination);
    Ok(application_object(&cluster.root_name(), argo_namespace, spec))
}

impl Pattern {
    pub(super) fn own_root_application(&self, cluster: &Cluster) -> Result<Value> {
        // A served cluster's Applications live with the hub's.
        let hub = match cluster.destination() {
            Some(_) => self.serving_hub()?,
            None => None,
        };
        root_application(cluster, &cluster.facts, &self.argo_namespace(hub.as_ref().unwrap_or(cluster))?)
    }

    pub(super) fn argo_namespace(&self, cluster: &Cluster) -> Result<String> {
        let values = self.group_values(cluster)?.all;
        let given = cluster.facts.get("vpArgoNamespace").filter(|fact| fact.origin.is_given()).map(|fact| &fact.value);
        let stated = Some(values.dig("clusterGroup.argoCD.namespace")).filter(|name| !name.is_null()).or(given);
        Ok(stated.map_or(ARGO_NAMESPACE.into(), scalar_text))
    }

    /// The values under `pattern.root`. `values` are the root's own, and `namespace` is Argo CD's.
    pub(super) fn root_context(
        &self,
        cluster: &Cluster,
        values: &Map,
        namespace: &str,
        is_cluster_part: bool,
        random_scope: &[Text],
    ) -> Result<Map> {
        let is_served = cluster.destination().is_some();

        // The chart cannot evaluate Go templates, so the `helm` block of each entry that Argo CD renders is made here.
        let mut helm_blocks = Map::new();
        let mut remote = Vec::new();
        for entry in entries(values) {
            let is_remote = entry.is_remote(cluster.facts.text("repoURL"));
            if is_remote {
                remote.push(Value::from(&entry.name));
            }
            if entry.fields.dig("plugin").as_bool() == Some(false) && !is_true(entry.fields.dig("kustomize")) {
                let prefix = if is_remote { format!("${REFERENCE}") } else { String::new() };
                let block = self.helm_block(
                    cluster,
                    values,
                    &entry,
                    &prefix,
                    &[random_scope, &[(&entry.name).into()]].concat(),
                )?;
                helm_blocks.insert(&entry.name, block.with("releaseName", release_name(&entry.name)));
            }
        }

        let mut served = Vec::new();
        if cluster.is_hub() && !is_served {
            for other in self.served_clusters()? {
                served.push(root_application(other, &cluster.facts, namespace)?);
            }
        }

        let local = || Map::new().with("server", IN_CLUSTER_SERVER).into();
        let root = Map::new()
            .with("emitsApplications", !is_cluster_part)
            .with("emitsClusterObjects", is_cluster_part || !is_served)
            .with("namePrefix", cluster.prefix())
            .with("destination", cluster.facts.get("destination").map_or_else(local, |fact| fact.value.clone()))
            .with("parameters", cluster_parameters(cluster)?)
            .with("remote", remote)
            .with("helm", helm_blocks)
            .with("servedClusters", served);
        Ok(Map::new().with("pattern", Map::new().with("root", root)))
    }
}
