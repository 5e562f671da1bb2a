//! From what the user said about a cluster to its group and its complete facts.

use super::Repository;
use super::facts::{Basis, Facts, Origin};
use crate::argocd::Destination;
use crate::model::{Code, Error, Map, Result, error, warning};

/// Each set of facts beats those after it.
#[derive(Clone, Default)]
pub struct Selection {
    pub group: Option<String>,
    /// A cluster of the fleet, whose file then replaces `recorded`.
    pub cluster: Option<String>,
    /// From flags, or an Application's parameters.
    pub stated: Facts,
    /// What Argo CD tells a plugin.
    pub known: Facts,
    pub recorded: Facts,
    /// From variables, and from the cluster itself.
    pub ambient: Facts,
    /// See [`Basis::varied`].
    pub varied: Vec<&'static str>,
}

impl Selection {
    /// The group, if a flag, a parameter or a fact names it.
    pub(super) fn stated_group(&self) -> Option<&str> {
        let facts = [&self.stated, &self.recorded, &self.ambient].map(|facts| facts.text("clusterGroup"));
        self.group.as_deref().or_else(|| facts.into_iter().find(|group| !group.is_empty()))
    }
}

#[derive(Clone)]
pub struct Cluster {
    /// Its name in the fleet, else its group's.
    pub name: String,
    /// Empty outside a pattern.
    pub group: String,
    pub facts: Facts,
    /// The group's entry among the hub's `managedClusterGroups`, if ACM places the root Application.
    pub(super) management: Option<Map>,
    /// As it was resolved: `cluster` is set only if that has a file, which is then in `recorded`.
    pub(super) selection: Selection,
}

impl Cluster {
    /// Where its applications go, if the hub's Argo CD serves it.
    pub fn destination(&self) -> Option<Destination> {
        let address = &self.facts.get("destination")?.value;
        let text = |key: &str| address.dig(key).as_str().unwrap_or_default().trim_end_matches('/').to_owned();
        Some(Destination { name: text("name"), server: text("server"), namespace: String::new() })
            .filter(|destination| !destination.is_local())
    }

    /// A name that the laptop and the plugin agree on, and that no stand-in changes.
    pub(super) fn identity(&self) -> &str {
        match (&self.selection.cluster, self.facts.get("localClusterName")) {
            (Some(name), _) => name,
            (None, Some(fact)) if !matches!(fact.origin, Origin::MadeUp(_)) => self.facts.text("localClusterName"),
            _ => &self.group,
        }
    }

    /// What the names of its Applications start with.
    pub fn prefix(&self) -> String {
        self.destination().map(|_| format!("{}-", self.identity())).unwrap_or_default()
    }

    pub fn root_name(&self) -> String {
        let own = if self.destination().is_some() { self.identity() } else { &self.group };
        format!("{}-{own}", self.facts.text("pattern"))
    }

    pub fn is_hub(&self) -> bool {
        self.group == self.facts.text("hubClusterGroup")
    }

    /// That is what a failed `pattern facts --live > FILE` leaves.
    pub(super) fn empty_file_warning(&self) -> Option<Error> {
        let name = self.selection.cluster.as_ref().filter(|_| self.selection.recorded.iter().next().is_none())?;
        Some(
            error!("the file of the cluster `{name}` states no facts, so it is rendered in the group `{}`", self.group)
                .hint("write at least its `clusterGroup` there"),
        )
    }

    pub fn made_up_warning(&self) -> Option<Error> {
        let names = Some(self.facts.made_up()).filter(|names| !names.is_empty())?;
        let shown: Vec<String> = names.iter().map(|name| format!("{name}={}", self.facts.text(name))).collect();
        Some(
            warning!("made-up facts stand in: {}", shown.join(", "))
                .with_code(Code::MadeUpFacts)
                .hint("state a real cluster's with `--cluster NAME`, `--facts FILE`, `--fact NAME=VALUE` or `--live`"),
        )
    }
}

impl Repository {
    pub fn cluster(&self, selection: &Selection) -> Result<Cluster> {
        let mut cluster = self.unmanaged_cluster(self.with_fleet_file(selection)?)?;
        let hub = cluster.facts.text("hubClusterGroup");
        if self.layout.is_none() || hub.is_empty() || cluster.is_hub() {
            return Ok(cluster);
        }
        let facts = self.facts(&cluster.selection, true)?;
        if self.is_upstream() {
            cluster.management = self.management_entry(&cluster.group, &facts)?;
        }
        if !self.is_upstream() || cluster.management.is_some() {
            cluster.facts = facts;
        }
        Ok(cluster)
    }

    /// The same, but with no need for a cluster group.
    pub fn any_cluster(&self, selection: &Selection) -> Result<Cluster> {
        let plain = self.plain_cluster(self.with_fleet_file(selection)?)?;
        let is_whole = ["pattern", "clusterGroup"].iter().all(|name| !plain.facts.text(name).is_empty());
        if is_whole { self.cluster(selection) } else { Ok(plain) }
    }

    /// The cluster as if it ran the operator itself. `selection` must have its fleet file already.
    pub(super) fn unmanaged_cluster(&self, selection: Selection) -> Result<Cluster> {
        let cluster = self.plain_cluster(selection)?;
        let Cluster { facts, group, .. } = &cluster;
        if let Some(layout) = &self.layout {
            let missing = |key: &str, example: &str| {
                let file = layout.global_file();
                error!("`{}` sets no `{key}`", &file[1..]).hint(example.to_owned())
            };
            if facts.text("pattern").is_empty() {
                return Err(missing("global.pattern", "name the pattern there: `global: {pattern: shop}`"));
            }
            if group.is_empty() {
                return Err(missing("main.clusterGroupName", "name the hub's group there, or pass `--cluster-group`"));
            }
        }
        Ok(cluster)
    }

    /// The same, with no check that a pattern could render it.
    pub(super) fn plain_cluster(&self, selection: Selection) -> Result<Cluster> {
        let facts = self.facts(&selection, false)?;
        let group = facts.text("clusterGroup").to_owned();
        let fallback = if group.is_empty() { "cluster" } else { &group };
        let name = selection.cluster.as_deref().unwrap_or(fallback).to_owned();
        Ok(Cluster { name, group, facts, management: None, selection })
    }

    fn facts(&self, selection: &Selection, is_managed: bool) -> Result<Facts> {
        let mut given = selection.stated.clone().or(&selection.known).or(&selection.recorded);
        if let Some(group) = &selection.group {
            given.replace("clusterGroup", group, Origin::Flag);
        }
        if let Some(name) = selection.cluster.as_ref().filter(|_| given.get("localClusterName").is_none()) {
            given.replace("localClusterName", name, Origin::FileName);
        }
        let mut facts = self.complete(given.or(&selection.ambient), selection, is_managed)?;
        if let (None, Some(hub)) = (facts.get("clusterGroup"), facts.get("hubClusterGroup")) {
            facts.replace("clusterGroup", hub.value.clone(), Origin::Derived("hubClusterGroup"));
        }
        Ok(facts)
    }

    pub(super) fn complete(&self, given: Facts, selection: &Selection, is_managed: bool) -> Result<Facts> {
        let none = Map::new();
        let global = self.layout.as_ref().map_or(&none, |layout| &layout.global);
        let recorded_kube_version = selection.recorded.text("kubeVersion");
        given.complete(&Basis {
            global,
            git: &|| self.git_state(),
            is_managed,
            varied: &selection.varied,
            recorded_kube_version,
        })
    }
}
