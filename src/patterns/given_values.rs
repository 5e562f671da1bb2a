//! The values of an application, worked out from the files alone, for when no chart is at hand.

use super::Pattern;
use crate::argocd::{HelmOptions, Variables};
use crate::fleet::{Cluster, Entry};
use crate::model::{Map, Result};
use crate::values::Stack;

impl Pattern {
    /// What the plugin would give the application. `root` holds all of the root's values.
    pub(super) fn values_of_entry(&self, cluster: &Cluster, root: &Map, entry: &Entry) -> Result<Stack> {
        let variables = Variables {
            name: format!("{}{}", cluster.prefix(), entry.name),
            namespace: entry.text("namespace"),
            url: cluster.facts.text("repoURL").into(),
            target_revision: cluster.facts.text("targetRevision").into(),
            ..Variables::default()
        };
        let site = self.repository.site_of(cluster);
        let block = self.helm_block(cluster, root, entry, "", &site.values_scope(&variables))?;
        let options = HelmOptions::read(&block.into(), &self.repository.helm)?;
        let is_ours = !self.repository.is_upstream() || !entry.fields.dig("plugin").is_null();
        let env = is_ours.then(Map::new);
        self.repository.with_job(&site, (&variables, &self.repository.root), &options, env.as_ref(), |job| job.values())
    }
}
