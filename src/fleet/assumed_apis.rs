//! The APIs that a chart is told the cluster has.
//!
//! Argo CD passes Helm every group, version and kind that the cluster serves. With no cluster to ask, we pass those that
//! its Kubernetes serves by default, those of OpenShift for a Validated Pattern, those that the facts state, and those
//! that a CustomResourceDefinition of the cluster's own render provides.

use std::sync::Arc;

use super::facts::{Facts, Origin};
use super::{AppRender, Repository, Walked};
use crate::formats::yaml::{Dialect, Reader};
use crate::kube;
use crate::manifests::documents::Document;
use crate::model::{FastMap, FastSet, Limits, Text};

/// The APIs of a cluster, beyond those that Helm always lists. `provided` are those of its own definitions.
pub(super) fn of_cluster(repository: &Repository, facts: &Facts, provided: &[String]) -> Arc<[String]> {
    let mut apis = facts.api_versions();
    let is_from_cluster =
        facts.get("apiVersions").is_some_and(|fact| matches!(fact.origin, Origin::Live | Origin::ArgoCd));
    if !is_from_cluster {
        let served = repository.default_apis(facts.text("kubeVersion"));
        if apis.is_empty() && provided.is_empty() {
            return served;
        }
        let stated: FastSet<String> = apis.iter().cloned().collect();
        apis.extend(served.iter().filter(|api| !stated.contains(*api)).cloned());
    }
    apis.extend_from_slice(provided);
    apis.into()
}

impl Repository {
    /// What a cluster with this version of Kubernetes serves before anything is installed.
    fn default_apis(&self, kube_version: &str) -> Arc<[String]> {
        let minor = kube::Minor::parse(kube_version).unwrap_or(kube::Minor::NEWEST);
        self.default_apis.get(minor, || {
            let mut apis = kube::default_apis(kube::Provider::Kubernetes, minor);
            if self.is_upstream() {
                apis.extend(kube::default_apis(kube::Provider::OpenShift, minor));
            }
            apis.into()
        })
    }
}

/// The APIs that an application's charts asked for in vain. `None` if any further API may change its objects: a template
/// went through the whole list, or it is not known what was asked.
fn denied_apis(app: &AppRender) -> Option<Vec<&Text>> {
    if app.uses.may_inflate_charts {
        return None;
    }
    let mut denied = Vec::new();
    for used in &app.uses.charts {
        let questions = &used.dependence.get().filter(|dependence| !dependence.apis.has_listed_all)?.apis;
        denied.extend(questions.denied());
    }
    Some(denied)
}

/// Whether the application's objects may change if its cluster turns out to have more APIs.
pub(super) fn may_lack_one(app: &AppRender) -> bool {
    denied_apis(app).is_none_or(|denied| !denied.is_empty())
}

/// Whether they may change if it turns out to have these.
pub(super) fn may_notice(app: &AppRender, apis: &FastSet<String>) -> bool {
    denied_apis(app).is_none_or(|denied| denied.iter().any(|api| apis.contains(&*api.lossy())))
}

/// Adds the APIs that a walk's CustomResourceDefinitions provide, and gives the new ones, both by the key of a cluster.
///
/// Definitions are large, so only those are read whose group a chart has asked for.
pub(super) fn learn(
    walked: &Walked,
    provided: &mut FastMap<String, Vec<String>>,
    repository: &Repository,
) -> FastMap<String, FastSet<String>> {
    let mut on_cluster = FastMap::<&String, Vec<&AppRender>>::default();
    for visited in &walked.visited {
        on_cluster.entry(&visited.cluster).or_default().push(&visited.render);
    }

    let mut news = FastMap::<String, FastSet<String>>::default();
    for (cluster, applications) in on_cluster {
        let known = provided.entry(cluster.clone()).or_default();
        let mut seen: FastSet<String> = known.iter().cloned().collect();
        for api in wanted_apis(&applications, repository.limits()) {
            if seen.insert(api.clone()) {
                known.push(api.clone());
                news.entry(cluster.clone()).or_default().insert(api);
            }
        }
    }
    news
}

fn wanted_apis(applications: &[&AppRender], limits: &Limits) -> Vec<String> {
    let denied: Option<Vec<Vec<&Text>>> = applications.iter().map(|app| denied_apis(app)).collect();
    let wanted_groups: Option<FastSet<&[u8]>> =
        denied.map(|all| all.into_iter().flatten().filter_map(|api| api.split(|byte| *byte == b'/').next()).collect());
    if wanted_groups.as_ref().is_some_and(FastSet::is_empty) {
        return Vec::new();
    }

    let is_wanted = |definition: &&Document| {
        // A definition's name is `PLURAL.GROUP`.
        let Some((_, group)) = definition.field("metadata.name").split_once('.') else { return false };
        wanted_groups.as_ref().is_none_or(|groups| groups.contains(group.as_bytes()))
    };
    let documents = applications.iter().flat_map(|app| app.documents());
    let definitions = documents.filter(|document| document.field("kind") == "CustomResourceDefinition");
    definitions.filter(is_wanted).flat_map(|definition| apis_of(definition, limits)).collect()
}

/// `GROUP/VERSION` and `GROUP/VERSION/KIND` for each version that is served.
fn apis_of(definition: &Document, limits: &Limits) -> Vec<String> {
    let is_not_schema = |_depth: usize, key: &[u8]| key != b"openAPIV3Schema";
    let read = Reader::new(Dialect::Kubernetes, limits).only(&is_not_schema).first(&definition.text);
    let Ok(object) = read else { return Vec::new() };

    let mut apis = Vec::new();
    for version in object.dig("spec.versions").items() {
        if let (Some(name), Some(true)) = (version.dig("name").as_str(), version.dig("served").as_bool()) {
            apis.push(format!("{}/{name}", object.str_at("spec.group")));
            apis.push(format!("{}/{name}/{}", object.str_at("spec.group"), object.str_at("spec.names.kind")));
        }
    }
    apis
}
