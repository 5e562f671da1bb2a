//! One Argo CD, rendered as a whole and sorted by cluster.

use std::sync::Arc;

use super::Context;
use super::registry::{Record, Registry};
use super::search::Instance;
use crate::argocd::{Application, Destination};
use crate::fleet::render::ROOTS;
use crate::fleet::walk::OWN_CLUSTER;
use crate::fleet::{App, AppRender, Cluster, Destinations, Outcome, Reach, Role};
use crate::manifests::documents::Document;
use crate::model::{FastMap, FastSet, Map, OrderedMap, Result, Value, Warnings};

/// What one Argo CD deploys.
pub(super) struct InstanceRender {
    /// By their keys. Argo CD's own cluster is always there.
    pub clusters: OrderedMap<String, ClusterPart>,
    /// The roots and applications that were left out.
    pub gaps: Vec<Arc<AppRender>>,
    /// The warnings about Applications that are defined twice.
    pub duplicates: Warnings,
    pub assumes_helm_version: bool,
    /// The key of the cluster for each name and server that flags can choose one by.
    keys_by_address: FastMap<String, String>,
}

/// What one Argo CD deploys to one cluster.
pub(super) struct ClusterPart {
    pub cluster: Cluster,
    pub applications: Vec<Arc<AppRender>>,
}

impl InstanceRender {
    /// Renders `instance`, which is one of `all`.
    pub fn of(context: &Context, instance: &Instance, all: &[Instance]) -> Result<InstanceRender> {
        let records = records_of(instance, all, context.records()?);
        let mut registry = Registry::new(&context.repository, &context.given, &instance.name, records);
        let roots: Vec<App> = instance.roots.iter().map(|root| root.app.clone()).collect();
        let walked = context.controller(&instance.promoted).run(&roots, &mut registry, Reach::Everything)?;

        let mut by_key = OrderedMap::<String, Vec<AppRender>>::default();
        by_key.entry(OWN_CLUSTER.to_owned()).or_default();
        for mut visited in walked.visited {
            context.repository.locate_failure(&mut visited.render);
            by_key.entry(visited.cluster).or_default().push(visited.render);
        }
        // A cluster that the user describes is one even if nothing goes there. With several Argo CDs it is not known whose.
        let chosen_by_flags =
            [&context.given.stated, &context.given.ambient].into_iter().find_map(|facts| facts.destination());
        let described = registry.described_keys().filter(|_| all.len() == 1).map(String::from);
        for key in
            described.chain(chosen_by_flags.iter().filter_map(|destination| registry.route(OWN_CLUSTER, destination)))
        {
            by_key.entry(key).or_default();
        }

        let mut keys_by_address = FastMap::default();
        for destination in chosen_by_flags.into_iter().chain(context.given.recorded.destination()) {
            let key = registry.route(OWN_CLUSTER, &destination).unwrap_or_default();
            by_key.entry(key.clone()).or_default();
            keys_by_address.insert(address_of(&destination), key);
        }

        let mut clusters = OrderedMap::default();
        for (key, renders) in by_key {
            let applications = join_roots(renders).into_iter().map(Arc::new).collect();
            clusters.insert(key.clone(), ClusterPart { cluster: registry.described(&key)?, applications });
        }
        let everything = clusters.values().flat_map(|part: &ClusterPart| &part.applications);
        let gaps = everything.filter(|app| !app.is_rendered()).cloned().collect();

        let assumes_helm_version = walked.assumes_helm_version;
        Ok(InstanceRender { clusters, gaps, duplicates: walked.duplicates, assumes_helm_version, keys_by_address })
    }

    /// The key of the cluster that the fact `destination` of a flag names.
    pub fn key_of(&self, destination: &Destination) -> Option<&str> {
        self.keys_by_address.get(&address_of(destination)).map(String::as_str)
    }

    /// The applications of all its clusters.
    pub fn applications(&self) -> impl Iterator<Item = &AppRender> {
        self.clusters.values().flat_map(|part| &part.applications).map(Arc::as_ref)
    }
}

fn address_of(destination: &Destination) -> String {
    format!("{}{}", destination.name, destination.server)
}

/// The records that hold for one instance. One that is named after an instance describes that one's own cluster.
fn records_of(instance: &Instance, all: &[Instance], records: Vec<Record>) -> Vec<Record> {
    let mut kept = Vec::new();
    for mut record in records {
        let has_server = record.registered.as_ref().is_some_and(|registered| !registered.server.is_empty());
        let is_named_after = |instance: &Instance| !instance.name.is_empty() && instance.name == record.user_name;
        let may_be_own = record.is_own || !has_server;

        if may_be_own && is_named_after(instance) {
            record.is_own = true;
            kept.insert(0, record);
        } else if !(may_be_own && all.iter().any(is_named_after)) {
            kept.push(record);
        }
    }
    kept
}

/// Gives each cluster whose facts file names no `destination` an Argo CD of its own, with the repository's one set of roots.
pub(super) fn with_own_argo_cds(context: &Context, instances: Vec<Instance>) -> Result<Vec<Instance>> {
    let [only] = &instances[..] else { return Ok(instances) };
    let has_no_destination =
        |record: &Record| record.selection.cluster.is_some() && record.selection.recorded.destination().is_none();
    let names: Vec<String> =
        context.records()?.into_iter().filter(has_no_destination).map(|record| record.user_name).collect();
    if names.len() < 2 || !only.name.is_empty() || !context.given.recorded.is_empty() {
        return Ok(instances);
    }
    Ok(names.into_iter().map(|name| Instance { name, ..only.clone() }).collect())
}

/// Joins the roots that rendered into one entry, [`ROOTS`], at the front.
///
/// An object that an application has too is left to that: a root that manages itself is applied by hand only once.
fn join_roots(renders: Vec<AppRender>) -> Vec<AppRender> {
    let (roots, others): (Vec<_>, Vec<_>) =
        renders.into_iter().partition(|app| app.app.role == Role::Root && app.is_rendered());
    let Some(first) = roots.first() else { return others };

    fn identity(document: &Document) -> [&str; 2] {
        [document.field("kind"), document.field("metadata.name")]
    }
    let managed: FastSet<[&str; 2]> = others.iter().flat_map(AppRender::documents).map(identity).collect();
    let by_hand = roots.iter().flat_map(AppRender::documents).filter(|document| !managed.contains(&identity(document)));

    let sources: Value = roots.iter().flat_map(|root| root.application().written_sources()).cloned().collect();
    let mut application = Application::named(ROOTS);
    application.destination = first.application().destination.clone();
    application.object = Map::new().with("spec", Map::new().with("sources", sources)).into();

    let app = Arc::new(App { role: Role::Root, ..App::new(application) });
    let mut joined = AppRender::new(app, Outcome::Rendered(by_hand.cloned().collect()), first.own.clone());
    for root in &roots {
        joined.uses.charts.extend(root.uses.charts.iter().cloned());
        joined.warnings.extend(root.warnings.iter().cloned());
    }
    std::iter::once(joined).chain(others).collect()
}
