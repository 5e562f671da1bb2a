//! A cluster's facts, from the objects that the Validated Patterns operator reads.

use super::Cluster;
use crate::model::{Map, ObjectQuery, Result, Value, error, parallel};

const OPENSHIFT: &str = "config.openshift.io/v1";
const PATTERNS: &str = "gitops.hybrid-cloud-patterns.io/v1alpha1";
/// The name and the namespace of the Argo CD that older installations use.
const LEGACY_ARGO: &str = "openshift-gitops";

/// The scheme of a Node's `providerID`, with OpenShift's name for that platform.
const PROVIDERS: [(&str, &str); 6] = [
    ("aws", "AWS"),
    ("azure", "Azure"),
    ("gce", "GCP"),
    ("ibm", "IBMCloud"),
    ("vsphere", "VSphere"),
    ("openstack", "OpenStack"),
];

/// What the cluster does not know is left out.
pub fn read(cluster: &Cluster<'_>) -> Result<Map> {
    let version = cluster.get("/version", None)?;
    let version = version.ok_or_else(|| error!("`{}` is not a Kubernetes API server", cluster.connection.server))?;
    let numbers = version.str_at("gitVersion").trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    let mut facts = Map::new().with("kubeVersion", numbers);
    if cluster.resources(OPENSHIFT)?.is_empty() {
        add_platform_of_nodes(cluster, &mut facts)?;
    } else {
        add_openshift(cluster, &mut facts)?;
    }
    add_pattern(cluster, &mut facts)?;
    facts.retain(|_, value| value.as_str() != Some(""));
    Ok(facts.with("apiVersions", Value::from_iter(api_versions(cluster)?)))
}

fn query<'a>(api_version: &'a str, kind: &'a str, name: &'a str) -> ObjectQuery<'a> {
    ObjectQuery { api_version, kind, namespace: "", name }
}

fn add_platform_of_nodes(cluster: &Cluster<'_>, facts: &mut Map) -> Result<()> {
    let nodes = cluster.find(query("v1", "Node", ""), "?limit=1")?;
    let provider = nodes.dig("items").items().first().and_then(|node| node.str_at("spec.providerID").split(':').next());
    let platform = PROVIDERS.iter().find(|(scheme, _)| Some(*scheme) == provider);
    facts.insert("clusterPlatform", platform.map_or("None", |(_, name)| name));
    Ok(())
}

fn add_openshift(cluster: &Cluster<'_>, facts: &mut Map) -> Result<()> {
    let ingress = cluster.find(query(OPENSHIFT, "Ingress", "cluster"), "")?;
    let domain = ingress.str_at("spec.domain");
    facts.insert("localClusterDomain", domain);
    facts.insert("clusterDomain", domain.split_once('.').map_or("", |(_, rest)| rest));
    facts.insert("localClusterName", domain.split('.').nth(1).unwrap_or_default());

    let infrastructure = cluster.find(query(OPENSHIFT, "Infrastructure", "cluster"), "")?;
    facts.insert("clusterPlatform", infrastructure.str_at("spec.platformSpec.type"));

    let versions = cluster.find(query(OPENSHIFT, "ClusterVersion", "version"), "")?;
    let completed = versions.dig("status.history").items().iter().find(|entry| entry.str_at("state") == "Completed");
    let version = completed.unwrap_or(versions.dig("status.desired")).str_at("version");
    facts.insert("clusterVersion", version.split('.').take(2).collect::<Vec<_>>().join("."));

    let legacy = ObjectQuery { namespace: LEGACY_ARGO, ..query("argoproj.io/v1beta1", "ArgoCD", LEGACY_ARGO) };
    facts.insert("vpArgoNamespace", if cluster.find(legacy, "")?.is_null() { "vp-gitops" } else { LEGACY_ARGO });
    Ok(())
}

fn add_pattern(cluster: &Cluster<'_>, facts: &mut Map) -> Result<()> {
    let patterns = cluster.find(query(PATTERNS, "Pattern", ""), "")?;
    let pattern = match patterns.dig("items").items() {
        [] => return Ok(()),
        [only] => only,
        several => {
            let names: Vec<&str> = several.iter().map(|pattern| pattern.str_at("metadata.name")).collect();
            let warning = error!("the cluster has several Patterns ({}), so none gives facts", names.join(", "));
            (cluster.host.warn)(warning.hint("give `pattern`, `repoURL` and `targetRevision` with `--fact`"));
            return Ok(());
        }
    };
    for (fact, path) in [
        ("pattern", "metadata.name"),
        ("namespace", "metadata.namespace"),
        ("originURL", "spec.gitSpec.originRepo"),
        ("repoURL", "spec.gitSpec.targetRepo"),
        ("targetRevision", "spec.gitSpec.targetRevision"),
    ] {
        facts.insert(fact, pattern.str_at(path));
    }
    let variant = pattern.str_at("spec.variant");
    facts.insert("hubClusterGroup", if variant.is_empty() { pattern.str_at("spec.clusterGroupName") } else { variant });
    facts.insert("privateRepo", (!pattern.str_at("spec.gitSpec.tokenSecret").is_empty()).to_string());
    Ok(())
}

/// Each `GROUP/VERSION` and `GROUP/VERSION/Kind`, sorted.
fn api_versions(cluster: &Cluster<'_>) -> Result<Vec<String>> {
    let groups = cluster.get("/apis", None)?.unwrap_or(Value::Null);
    let versions = groups.dig("groups").items().iter().flat_map(|group| group.dig("versions").items());
    let versions: Vec<&str> =
        ["v1"].into_iter().chain(versions.map(|version| version.str_at("groupVersion"))).collect();
    let mut all: Vec<String> = versions.iter().map(|version| version.to_string()).collect();
    for (version, resources) in
        versions.iter().zip(parallel::map_waiting(&versions, |version| cluster.resources(version)))
    {
        match resources {
            Ok(resources) => {
                all.extend(resources.iter().map(|resource| format!("{version}/{}", resource.str_at("kind"))))
            }
            // An add-on's API server, such as that for metrics, is often down or refuses. Helm and Argo CD go on too.
            Err(failure) if failure.is_outage() || *version != "v1" => {
                (cluster.host.warn)(failure.prefixed(format!("the kinds of `{version}` are unknown")))
            }
            Err(failure) => return Err(failure),
        }
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}
