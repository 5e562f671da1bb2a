//! `pattern clusters`: what the fleet has. A stand-in is no fact, so made-up ones are left blank.

use super::{FORMAT_VERSION, optional};
use crate::fleet::facts::Origin;
use crate::fleet::{Cluster, scalar_text};
use crate::inspect::table::Table;
use crate::model::{Map, Value};

/// The facts that the table shows, each with its heading.
const SHOWN_FACTS: [(&str, &str); 4] = [
    ("clusterPlatform", "PLATFORM"),
    ("clusterVersion", "VERSION"),
    ("kubeVersion", "KUBERNETES"),
    ("localClusterDomain", "DOMAIN"),
];

fn real_facts(cluster: &Cluster) -> Map {
    let real = cluster.facts.iter().filter(|(_, fact)| !matches!(fact.origin, Origin::MadeUp(_) | Origin::Default));
    real.map(|(name, fact)| (name, fact.value.clone())).collect()
}

/// One row for each cluster. `width` is the terminal's.
pub fn to_text(clusters: &[Cluster], width: Option<usize>) -> String {
    let row = |cluster: &Cluster| {
        let facts = real_facts(cluster);
        let labels = cluster.facts.all_labels();
        let labels: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={}", scalar_text(value))).collect();

        let mut cells = vec![cluster.name.clone(), cluster.group.clone(), labels.join(",")];
        cells.extend(SHOWN_FACTS.map(|(name, _)| scalar_text(facts.dig(name))));
        cells
    };
    let headings = [&["CLUSTER", "GROUP", "LABELS"][..], &SHOWN_FACTS.map(|(_, heading)| heading)].concat();
    Table { headings, rows: clusters.iter().map(row).collect() }.to_text(width)
}

pub fn to_json(clusters: &[Cluster]) -> Value {
    let one = |cluster: &Cluster| {
        Map::for_struct()
            .with("name", &cluster.name)
            .with("group", optional(&cluster.group))
            .with("labels", cluster.facts.all_labels())
            .with("facts", real_facts(cluster))
    };
    Map::for_struct()
        .with("formatVersion", FORMAT_VERSION)
        .with("clusters", clusters.iter().map(one).collect::<Value>())
        .into()
}
