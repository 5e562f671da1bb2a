//! The clusters of a pattern: the files in `clusters/`, else one for each cluster group.

use super::Pattern;
use crate::argocd::application_set::Registered;
use crate::fleet::facts::{Facts, Origin};
use crate::fleet::{Cluster, Selection, members, no_such};
use crate::model::{Code, Result, error, warning};
use crate::values::sops;

impl Pattern {
    /// The names of the fleet's clusters, sorted.
    pub(super) fn cluster_names(&self) -> Result<&[String]> {
        self.cluster_names.get_or_init(|| self.list_clusters()).as_deref().map_err(Clone::clone)
    }

    fn list_clusters(&self) -> Result<Vec<String>> {
        let files = self.repository.cluster_files()?;
        if !files.is_empty() {
            return Ok(files.iter().map(|file| file.name.clone()).collect());
        }

        let mut names = self.groups()?;
        names.extend(self.managed_groups());
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            return Err(error!("`{}` has no clusters", self.repository.root)
                .hint("add `clusters/NAME.yaml`, or a `values-GROUP.yaml` that sets `clusterGroup.name` to GROUP"));
        }
        Ok(names)
    }

    /// The groups that the hub manages and that have a values file. ACM loads that whatever name it gives the group.
    fn managed_groups(&self) -> Vec<String> {
        // If the hub's values cannot be read, rendering the hub says so.
        let hub = self.repository.plain_cluster(Selection::default());
        let Ok(values) = hub.and_then(|hub| self.hub_values(&hub.facts)) else { return Vec::new() };

        let has_file = |group: &&str| {
            self.repository.root.join(&self.values.layer_file(group, group)).is_ok_and(|file| file.is_file())
        };
        let groups = members(values.dig("clusterGroup.managedClusterGroups"));
        groups
            .iter()
            .filter_map(|(_, group, _)| group.dig("name").as_str())
            .filter(has_file)
            .map(String::from)
            .collect()
    }

    /// Each G whose `values-G.yaml` sets `clusterGroup.name` to G.
    pub(super) fn groups(&self) -> Result<Vec<String>> {
        let values = &self.values;
        let folder = if values.has_variants { values.folder.join("variants")? } else { values.folder.clone() };
        let listed = folder.list()?;

        let group_of = |name: &'_ String| match values.has_variants {
            true => Some(name.clone()),
            false => name.strip_prefix("values-")?.trim_end_matches(".j2").strip_suffix(".yaml").map(String::from),
        };
        let mut names: Vec<String> = listed.iter().filter_map(|(name, _)| group_of(name)).collect();
        names.retain(|name| name != "global" && !name.contains(['*', '?', '[', '$']));
        names.sort_unstable();
        names.dedup();

        let mut groups = Vec::new();
        for name in names {
            if self.declared_group(&name)?.as_ref() == Some(&name) {
                groups.push(name);
            }
        }
        Ok(groups)
    }

    /// The `clusterGroup.name` that `values-NAME.yaml` sets.
    fn declared_group(&self, name: &str) -> Result<Option<String>> {
        let repository = &self.repository;
        let path = self.values.layer_file(name, name);
        let plain = repository.root.join(&path)?;
        let file = if plain.is_file() { plain.clone() } else { repository.root.join(&format!("{path}.j2"))? };
        if !file.is_file() {
            return Ok(None);
        }

        // Other files may be no YAML at all, such as the templates for secrets that patterns keep beside these. One with
        // zero bytes is UTF-16, in which the word cannot be searched for.
        let text = file.read()?;
        if memchr::memmem::find(&text, b"clusterGroup").is_none() && !text.contains(&0) {
            return Ok(None);
        }

        let as_written = plain.is_file().then(|| repository.helm.values_file(&plain)).transpose()?;
        let values = match as_written.filter(|values| !sops::is_encrypted(values)) {
            Some(values) => values,
            None => {
                let mut given = Facts::default();
                given.replace("clusterGroup", name, Origin::Flag);
                let facts = repository.complete(given, &Selection::default(), false)?;
                repository.read_layers(&repository.site(name, &facts), vec![self.values.global_file(), path])?.merged
            }
        };
        Ok(values.dig("clusterGroup.name").as_str().map(String::from))
    }

    /// The selection with the facts of the fleet's cluster that it names, or with the group that this stands for.
    pub(super) fn with_fleet_file(&self, selection: &Selection) -> Result<Selection> {
        let Some(name) = &selection.cluster else { return Ok(selection.clone()) };
        if !self.repository.cluster_files()?.is_empty() {
            return self.repository.with_cluster_file(selection);
        }
        let names = self.cluster_names()?;
        match names.contains(name) {
            true => Ok(Selection { cluster: None, group: Some(name.clone()), ..selection.clone() }),
            false => Err(no_such("cluster", name, names)),
        }
    }

    /// The cluster that a selection names or describes, with its complete facts.
    pub(super) fn cluster(&self, selection: &Selection) -> Result<Cluster> {
        let mut cluster = self.unmanaged_cluster(self.with_fleet_file(selection)?)?;
        self.check_group_is_stated(&mut cluster)?;
        if cluster.facts.text("hubClusterGroup").is_empty() || cluster.is_hub() {
            return Ok(cluster);
        }

        let facts = self.repository.facts(&cluster.selection, true)?;
        if self.values.is_upstream {
            cluster.management = self.management_entry(&cluster.group, &facts)?;
        }
        if !self.values.is_upstream || cluster.management.is_some() {
            cluster.facts = facts;
            cluster.identity = cluster.identity_by_facts().to_owned();
        }
        if cluster.management.is_some() {
            name_as_acm_does(&mut cluster);
        }
        Ok(cluster)
    }

    /// The cluster as if it ran the operator itself. `selection` must have its fleet file already.
    pub(super) fn unmanaged_cluster(&self, selection: Selection) -> Result<Cluster> {
        let cluster = self.repository.plain_cluster(selection)?;
        let missing = |key: &str, hint: &str| {
            error!("`{}` sets no `{key}`", &self.values.global_file()[1..])
                .with_code(Code::IncompletePattern)
                .hint(hint)
        };
        if cluster.facts.text("pattern").is_empty() {
            return Err(missing("global.pattern", "name the pattern there: `global: {pattern: shop}`"));
        }
        if cluster.group.is_empty() {
            return Err(missing("main.clusterGroupName", "name the hub's group there, or pass `--cluster-group`"));
        }
        Ok(cluster)
    }

    /// A file that names no group is taken for the hub's. That must not happen to a spoke whose file has lost the line.
    fn check_group_is_stated(&self, cluster: &mut Cluster) -> Result<()> {
        let Some(name) = cluster.selection.cluster.as_ref().filter(|_| cluster.selection.stated_group().is_none())
        else {
            return Ok(());
        };
        let recorded = &cluster.selection.recorded;
        let hint = "write its `clusterGroup` in its file";

        let hub_domain = recorded.get("hubClusterDomain");
        let has_other_hub =
            hub_domain.is_some() && recorded.text("hubClusterDomain") != cluster.facts.text("localClusterDomain");
        if has_other_hub && self.groups()?.len() > 1 {
            return Err(error!(
                "the cluster `{name}` states no `clusterGroup`, and is not the hub: that has another domain"
            )
            .at_span(hub_domain.map(|fact| fact.origin.span()).unwrap_or_default())
            .hint(hint));
        }

        let files = self.repository.cluster_files()?.iter();
        let mut all_facts = files.filter_map(|file| file.facts(self.repository.limits()).ok());
        let what = if recorded.is_empty() { "no facts" } else { "no `clusterGroup`" };
        if recorded.is_empty() || all_facts.any(|facts| facts.optional_text("clusterGroup").is_some()) {
            let warning = warning!(
                "the file of the cluster `{name}` states {what}, so it is rendered in the group `{}`",
                cluster.group
            );
            let file = self.repository.cluster_file(name)?.and_then(|found| found.file.source().ok());
            cluster
                .warnings
                .push(warning.with_code(Code::DoubtfulFacts).at(file.map(|file| file.place(0..0))).hint(hint));
        }
        Ok(())
    }

    /// The clusters that have a `destination`, which the hub's Argo CD serves.
    pub(super) fn served_clusters(&self) -> Result<&[Cluster]> {
        let list = || {
            let mut served = Vec::new();
            for file in self.repository.cluster_files()? {
                if file
                    .facts(self.repository.limits())?
                    .destination()
                    .is_some_and(|destination| !destination.is_local())
                {
                    served.push(self.cluster(&Selection { cluster: Some(file.name.clone()), ..Selection::default() })?);
                }
            }
            Ok(served)
        };
        self.served_clusters.get_or_init(list).as_deref().map_err(Clone::clone)
    }

    /// The cluster whose Argo CD serves those that have a `destination`.
    pub(super) fn serving_hub(&self) -> Result<Option<Cluster>> {
        for file in self.repository.cluster_files()? {
            let facts = file.facts(self.repository.limits())?;
            if facts.destination().is_none_or(|destination| destination.is_local()) {
                let cluster = self.cluster(&Selection { cluster: Some(file.name.clone()), ..Selection::default() })?;
                if cluster.is_hub() {
                    return Ok(Some(cluster));
                }
            }
        }
        Ok(self.cluster(&Selection::default()).ok())
    }

    /// The clusters of the Argo CD that deploys to `cluster`, as an ApplicationSet's `clusters` generator sees them.
    pub(super) fn registered_clusters(&self, cluster: &Cluster) -> Result<Vec<Registered>> {
        let is_served = cluster.destination().is_some();
        let hub = if is_served { self.serving_hub()? } else { None };
        let served = if is_served || cluster.is_hub() { self.served_clusters()? } else { &[] };

        let mut all: Vec<&Cluster> = served.iter().filter(|other| other.name != cluster.name).chain(&hub).collect();
        all.push(cluster);
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all.into_iter().filter_map(Cluster::registration).collect())
    }
}

/// ACM takes a managed cluster's name and base domain from its ingress domain, whatever anybody else calls it.
fn name_as_acm_does(cluster: &mut Cluster) {
    let facts = &mut cluster.facts;
    let domain = facts.text("localClusterDomain").to_owned();
    let origin = match facts.get("localClusterDomain").map(|fact| fact.origin) {
        Some(made_up @ Origin::MadeUp(_)) => made_up,
        _ => Origin::Derived("localClusterDomain"),
    };

    let by_acm = [
        ("localClusterName", domain.split('.').nth(1).unwrap_or_default().to_owned()),
        ("clusterDomain", domain.replace("apps.", "")),
    ];
    for (name, value) in by_acm {
        let Some(fact) = facts.get(name).filter(|_| facts.text(name) != value) else { continue };
        if fact.origin.is_given() || fact.origin == Origin::FileName {
            let warning = warning!(
                "ACM gives the cluster `{}` the `{name}` `{value}`, and not `{}`",
                cluster.name,
                facts.text(name)
            )
            .with_code(Code::DoubtfulFacts)
            .at_span(fact.origin.span())
            .at_span(facts.get("localClusterDomain").map(|domain| domain.origin.span()).unwrap_or_default())
            .note(format!("it takes that from the domain `{domain}`, and a cluster's own values file is found by it"))
            .hint("name the cluster's files after the second label of its domain, or correct the domain");
            cluster.warnings.push(warning);
        }
        facts.replace(name, value, origin);
    }
}
