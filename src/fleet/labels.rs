//! Names a set of clusters by its labels, such as `stage=prod`, where that describes the set exactly.

use super::{Fleet, Member};
use crate::model::{FastMap, Map, Text};

/// A set of fewer clusters is told as well by their names.
const FEWEST_CLUSTERS: usize = 2;

/// The labels of every cluster of a fleet, also of those that a run leaves out: a label must describe a set within
/// the whole fleet.
#[derive(Clone, Default)]
pub struct FleetLabels {
    by_cluster: FastMap<String, Map>,
}

impl FleetLabels {
    /// The labels in the fleets that are compared. Where they differ, those of the first count.
    pub fn of(fleets: &[&Fleet]) -> FleetLabels {
        let mut by_cluster = FastMap::default();
        for fleet in fleets.iter().rev() {
            for name in fleet.layout.names().unwrap_or_default() {
                let cluster = fleet.cluster(&Member::named(name));
                by_cluster.insert(name.clone(), cluster.map(|cluster| cluster.facts.labels()).unwrap_or_default());
            }
        }
        FleetLabels { by_cluster }
    }

    /// A selector of one or two labels that exactly these clusters match. The whole fleet needs none.
    pub fn selector_for(&self, clusters: &[&str]) -> Option<String> {
        if clusters.len() < FEWEST_CLUSTERS || clusters.len() >= self.by_cluster.len() {
            return None;
        }
        let members: Vec<&Map> = clusters.iter().map(|name| self.by_cluster.get(*name)).collect::<Option<_>>()?;
        let is_shared = |(key, value): &(&Text, _)| members.iter().all(|labels| labels.get(key) == Some(*value));
        let shared: Vec<_> = members[0].iter().filter(is_shared).collect();

        let singles = shared.iter().map(|label| vec![*label]);
        let pairs = (0..shared.len()).flat_map(|first| {
            let shared = &shared;
            shared[first + 1..].iter().map(move |second| vec![shared[first], *second])
        });
        let exact = singles.chain(pairs).find(|wanted| {
            let matches = |labels: &&Map| wanted.iter().all(|(key, value)| labels.get(key) == Some(*value));
            self.by_cluster.values().filter(matches).count() == clusters.len()
        })?;

        let clauses: Vec<String> =
            exact.iter().map(|(key, value)| format!("{key}={}", super::scalar_text(value))).collect();
        Some(clauses.join(","))
    }
}
