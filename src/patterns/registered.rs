//! The fleet as Argo CD's list of clusters, which an ApplicationSet's `clusters` generator reads.

use super::layout::scalar_text;
use super::{Cluster, Repository, Selection};
use crate::argocd::application_set::Registered;
use crate::argocd::{Destination, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use crate::model::{Map, Result};

impl Cluster {
    /// A served cluster's destination. If that is only a server, Argo CD is taken to know it by its file's name.
    pub(super) fn address(&self) -> Option<Destination> {
        let destination = self.destination()?;
        Some(if destination.name.is_empty() {
            Destination { name: self.name.clone(), ..destination }
        } else {
            destination
        })
    }

    /// `None` for Argo CD's own cluster, unless it has metadata: it needs no Secret.
    fn registration(&self) -> Option<Registered> {
        let strings = |key: &str| -> Map {
            let pairs = self.facts.get("extra").and_then(|extra| extra.value.dig(key).as_map());
            pairs.into_iter().flat_map(Map::iter).map(|(key, value)| (key, scalar_text(value))).collect()
        };
        let (labels, annotations) = (strings("labels"), strings("annotations"));
        let (name, server) = match self.address() {
            Some(Destination { name, server, .. }) => (name, server),
            None if labels.is_empty() && annotations.is_empty() => return None,
            None => (IN_CLUSTER_NAME.into(), IN_CLUSTER_SERVER.into()),
        };
        Some(Registered { name, server, labels, annotations })
    }
}

impl Repository {
    /// The clusters of the Argo CD that deploys to `cluster`.
    pub(super) fn registered_clusters(&self, cluster: &Cluster) -> Result<Vec<Registered>> {
        let is_served = cluster.destination().is_some();
        let mut all = vec![cluster.clone()];
        if is_served || cluster.is_hub() {
            for member in self.recorded_clusters()?.into_iter().filter(|member| member.name != cluster.name) {
                let other = self.any_cluster(&Selection { cluster: Some(member.name), ..Selection::default() })?;
                all.extend(other.destination().is_some().then_some(other));
            }
        }
        if is_served {
            all.extend(self.serving_hub()?);
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all.iter().filter_map(Cluster::registration).collect())
    }
}
