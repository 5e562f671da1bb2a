//! `doubtful-cluster`: clusters and groups of a pattern that do not fit together.

use super::places::View;
use super::{Finding, Rule};
use crate::fleet::facts::Origin;
use crate::fleet::{ValuesFolder, members};
use crate::formats::json;
use crate::model::{Error, OrderedMap, Span, error};

const MANAGED_GROUPS: &str = "clusterGroup.managedClusterGroups";
/// No two clusters can have the same value for one of these.
const UNIQUE_FACTS: [&str; 2] = ["localClusterDomain", "destination"];

/// For each unique fact and its value, the clusters whose files state it, with the line of each.
#[derive(Default)]
pub struct Addresses(OrderedMap<(&'static str, String), OrderedMap<String, Span>>);

impl Addresses {
    pub fn note(&mut self, view: &View<'_>) {
        let cluster = &view.render.cluster;
        for name in UNIQUE_FACTS.into_iter().filter(|name| *name != "destination" || cluster.destination().is_some()) {
            let Some(fact) = cluster.facts.get(name).filter(|fact| matches!(fact.origin, Origin::File(_))) else {
                continue;
            };
            let text = json::to_bytes(&fact.value, json::Formatting::RAW).unwrap_or_default();
            let key = (name, String::from_utf8_lossy(&text).to_lowercase());
            self.0.entry(key).or_default().insert(cluster.name.clone(), fact.origin.span());
        }
    }

    pub fn add(&mut self, other: Addresses) {
        other.0.into_iter().for_each(|(key, clusters)| self.0.entry(key).or_default().extend(clusters));
    }

    /// One file that is given to every cluster, as by `--facts`, is no copy.
    pub fn findings(&self) -> Vec<Finding> {
        let finding = |((name, _), clusters): (&(&str, String), &OrderedMap<String, Span>)| {
            let (first, origin) = clusters.first()?;
            let (second, other_origin) = clusters.iter().find(|(_, other)| *other != origin)?;
            let report = error!("the clusters `{first}` and `{second}` have the same `{name}`")
                .at_span(*other_origin)
                .note(format!("`{first}` has it from {}", origin.place()?))
                .hint("correct the file that was copied from the other");
            Some(Rule::DoubtfulCluster.warning(report))
        };
        self.0.iter().filter_map(finding).collect()
    }
}

/// What one cluster's own render shows.
pub fn check(view: &View<'_>) -> Vec<Finding> {
    let Some(folder) = view.linter.repository.values.as_ref().filter(|_| view.is_pattern()) else { return Vec::new() };
    let reports = groups_without_file(view, folder).into_iter().chain(unmanaged_spoke(view, folder));
    reports.map(|report| Rule::DoubtfulCluster.warning(report)).collect()
}

fn groups_without_file(view: &View<'_>, folder: &ValuesFolder) -> Vec<Error> {
    let root = &view.linter.repository.root;
    let mut reports = Vec::new();
    for (_, group, _) in members(view.values.dig(MANAGED_GROUPS)) {
        let Some(name) = group.dig("name").as_str() else { continue };
        let path = folder.layer_file(name, name);
        if ["", ".j2"].iter().any(|ending| root.join(&format!("{path}{ending}")).is_ok_and(|file| file.is_file())) {
            continue;
        }

        let files = folder.folder.list().unwrap_or_default().into_iter().map(|(file, _)| file);
        let others = files.filter_map(|file| Some(file.strip_prefix("values-")?.strip_suffix(".yaml")?.to_owned()));
        let report = error!("the hub manages the group `{name}`, which has no `{}`", &path[1..])
            .at_span(group.origin("name"))
            .note("its clusters get none of the applications that were meant for them")
            .suggest(name, others);
        reports.push(report.hint("add that file, or correct the name"));
    }
    reports
}

/// In a Validated Pattern, only the hub's policy puts a root Application on a spoke.
fn unmanaged_spoke(view: &View<'_>, folder: &ValuesFolder) -> Option<Error> {
    let cluster = &view.render.cluster;
    if !folder.is_upstream || cluster.is_hub() || cluster.management.is_some() {
        return None;
    }

    let recorded = &cluster.selection.recorded;
    let has_other_hub =
        recorded.optional_text("hubClusterDomain").is_some_and(|hub| hub != recorded.text("localClusterDomain"));
    let origin = match view.values.dig("clusterGroup.isHubCluster").as_bool() {
        _ if has_other_hub => recorded.get("clusterGroup").map(|fact| fact.origin.span()).unwrap_or_default(),
        Some(false) => view.values.origin_at("clusterGroup.isHubCluster"),
        _ => return None,
    };
    let report = error!("the group `{}` is for spokes, and the hub does not manage it", cluster.group)
        .at_span(origin)
        .note("it is rendered as if each of its clusters ran the patterns operator itself")
        .hint(format!("add it to the hub's `{MANAGED_GROUPS}`, which needs the application `acm`"));
    Some(report)
}
