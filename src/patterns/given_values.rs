//! The values of a root or an application, worked out from the files alone, for when no chart is at hand.

use super::entry::{Entry, entries};
use super::group::GroupValues;
use super::{Cluster, Repository};
use crate::argocd::{HelmOptions, Variables};
use crate::model::{Map, Result};
use crate::values::Stack;

impl Repository {
    pub fn values_of_group(&self, cluster: &Cluster) -> Result<GroupValues> {
        self.group_values(cluster, &self.site_of(cluster))
    }

    /// What the plugin would give the application. `root` holds all of the root's values.
    pub fn values_of_entry(&self, cluster: &Cluster, root: &Map, entry: &Entry) -> Result<Stack> {
        let variables = Variables {
            name: format!("{}{}", cluster.prefix(), entry.name),
            namespace: entry.text("namespace"),
            url: cluster.facts.text("repoURL").into(),
            target_revision: cluster.facts.text("targetRevision").into(),
            ..Variables::default()
        };
        let site = self.site_of(cluster);
        let block = self.helm_block(cluster, root, entry, "", &site.values_scope(&variables))?;
        let options = HelmOptions::read(&block.into(), &self.helm)?;
        let is_ours = !self.is_upstream() || !entry.fields.dig("plugin").is_null();
        let env = is_ours.then(Map::new);
        self.with_job(&site, (&variables, &self.root), &options, env.as_ref(), |job| job.values())
    }
}

impl Cluster {
    /// The entry among the root's values that an Application comes from. The name may lack the cluster's prefix.
    pub fn entry(&self, root: &Map, application: &str) -> Option<Entry> {
        let prefix = self.prefix();
        let short = application.strip_prefix(&prefix).unwrap_or(application);
        entries(root).into_iter().find(|entry| entry.name == short || entry.name == application)
    }

    /// The group's entry among the hub's `managedClusterGroups`, if ACM places the root Application.
    pub fn management(&self) -> Option<&Map> {
        self.management.as_ref()
    }
}
