//! `pattern clusters`: what the fleet has. A fact that was made up is left blank.

use super::{FORMAT_VERSION, optional, with_left_out};
use crate::fleet::facts::Origin;
use crate::fleet::{Cluster, Fleet, LeftOut, scalar_text};
use crate::inspect::table::Table;
use crate::model::{Map, Result, Value};

/// The facts that the table shows, each with its heading.
const SHOWN_FACTS: [(&str, &str); 4] = [
    ("clusterPlatform", "PLATFORM"),
    ("clusterVersion", "VERSION"),
    ("kubeVersion", "KUBERNETES"),
    ("localClusterDomain", "DOMAIN"),
];

/// The applications that were left out, and that may lead to clusters of which nothing is known.
///
/// All clusters count, whichever were asked for. Where files list the clusters, as in a pattern, none can be missing.
pub fn left_out(fleet: &Fleet) -> Result<LeftOut> {
    let members = fleet.all_members()?;
    let mut left_out = LeftOut::default();
    if !fleet.layout.gaps().is_empty() {
        for member in &members {
            left_out.merge(LeftOut::of(&fleet.render(member, None)));
        }
    }
    Ok(left_out)
}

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

pub fn to_json(clusters: &[Cluster], left_out: &LeftOut) -> Value {
    let one = |cluster: &Cluster| {
        Map::for_struct()
            .with("name", &cluster.name)
            .with("group", optional(&cluster.group))
            .with("labels", cluster.facts.all_labels())
            .with("facts", real_facts(cluster))
    };
    let clusters: Value = clusters.iter().map(one).collect();
    with_left_out(Map::for_struct().with("formatVersion", FORMAT_VERSION).with("clusters", clusters), left_out).into()
}
