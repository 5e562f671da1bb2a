//! One cluster: what the user said about it, and its complete facts.

use super::facts::{Basis, Facts, Origin};
use super::{Entry, Repository, entry_named, scalar_text};
use crate::argocd::application_set::Registered;
use crate::argocd::{Destination, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use crate::model::{Code, Diagnostic, Map, Result, Value, Warnings, warning};

/// The facts that tell one cluster from another.
const IDENTIFYING_FACTS: [&str; 4] = ["localClusterDomain", "clusterDomain", "localClusterName", "destination"];

/// What is said about a cluster. Each set of facts beats those after it.
#[derive(Clone, Default)]
pub struct Selection {
    pub group: Option<String>,
    /// A cluster of the fleet, whose file then replaces `recorded`.
    pub cluster: Option<String>,
    /// From flags, or an Application's parameters.
    pub stated: Facts,
    /// What Argo CD tells a plugin.
    pub known: Facts,
    /// From a facts file.
    pub recorded: Facts,
    /// From variables, and from the cluster itself.
    pub ambient: Facts,
    /// See [`Basis::varied`].
    pub varied: Vec<&'static str>,
}

impl Selection {
    fn is_like(&self, other: &Selection) -> bool {
        let Selection { group, cluster, stated, known, recorded, ambient, varied } = self;
        let facts =
            [(stated, &other.stated), (known, &other.known), (recorded, &other.recorded), (ambient, &other.ambient)];
        (group, cluster, varied) == (&other.group, &other.cluster, &other.varied)
            && facts.iter().all(|(one, other)| one.is_like(other))
    }

    /// The group, if a flag, a parameter or a fact names it.
    pub fn stated_group(&self) -> Option<&str> {
        let mut in_facts = [&self.stated, &self.recorded, &self.ambient].into_iter();
        self.group.as_deref().or_else(|| in_facts.find_map(|facts| facts.optional_text("clusterGroup")))
    }

    /// Whether the facts alone tell which cluster this is, so that none of the fleet may be taken for it.
    pub fn describes_a_cluster(&self) -> bool {
        let identifies = |facts: &Facts| IDENTIFYING_FACTS.iter().any(|name| facts.get(name).is_some());
        // Plain Kubernetes has none of those facts, and is one certain cluster all the same.
        let is_live = self.ambient.iter().any(|(_, fact)| fact.origin == Origin::Live);
        is_live || !self.recorded.is_empty() || identifies(&self.stated) || identifies(&self.ambient)
    }
}

/// A cluster with its complete facts.
#[derive(Clone)]
pub struct Cluster {
    /// Its name in the fleet, else its group's.
    pub name: String,
    /// A name that the laptop and the plugin agree on, and that no made-up fact changes. Seeded passwords derive from it.
    pub identity: String,
    /// Empty outside a pattern.
    pub group: String,
    pub facts: Facts,
    /// The group's entry among the hub's `managedClusterGroups`, if ACM places the root Application.
    pub management: Option<Map>,
    /// As it was resolved: `cluster` is set only if that has a file, which is then in `recorded`.
    pub selection: Selection,
    /// What is doubtful about its facts.
    pub warnings: Warnings,
}

impl Cluster {
    /// A cluster whose facts could not be worked out.
    pub(super) fn unknown(name: &str) -> Cluster {
        Cluster::with_facts(Facts::default(), Selection { cluster: Some(name.to_owned()), ..Selection::default() })
    }

    /// The cluster that has these complete facts.
    pub(super) fn with_facts(facts: Facts, selection: Selection) -> Cluster {
        let group = facts.text("clusterGroup").to_owned();
        let unnamed = if group.is_empty() { "cluster" } else { &group };
        let name = selection.cluster.as_deref().unwrap_or(unnamed).to_owned();

        let mut cluster =
            Cluster { name, identity: String::new(), group, facts, management: None, selection, warnings: Vec::new() };
        cluster.identity = cluster.identity_by_facts().to_owned();
        cluster
    }

    /// Whether an application renders alike for both.
    pub(super) fn is_like(&self, other: &Cluster) -> bool {
        let Cluster { name, identity, group, facts, management, selection, warnings: _ } = self;
        (name, identity, group, management) == (&other.name, &other.identity, &other.group, &other.management)
            && facts.is_like(&other.facts)
            && selection.is_like(&other.selection)
    }

    /// The name of its file, else a real `localClusterName`, else its group's name.
    pub fn identity_by_facts(&self) -> &str {
        match (&self.selection.cluster, self.facts.get("localClusterName")) {
            (Some(name), _) => name,
            (None, Some(fact)) if !matches!(fact.origin, Origin::MadeUp(_)) => self.facts.text("localClusterName"),
            _ => &self.group,
        }
    }

    /// Where its applications go, if another cluster's Argo CD serves it.
    pub fn destination(&self) -> Option<Destination> {
        self.facts.destination().filter(|destination| !destination.is_local())
    }

    /// The same, with a name. If the facts give only a server, Argo CD is taken to know it by its file's name.
    pub fn address(&self) -> Option<Destination> {
        let mut destination = self.destination()?;
        if destination.name.is_empty() {
            destination.name.clone_from(&self.name);
        }
        Some(destination)
    }

    /// What the names of its Applications start with in a pattern.
    pub fn prefix(&self) -> String {
        self.destination().map(|_| format!("{}-", self.identity)).unwrap_or_default()
    }

    /// The name of its root Application in a pattern.
    pub fn root_name(&self) -> String {
        let own = if self.destination().is_some() { &self.identity } else { &self.group };
        format!("{}-{own}", self.facts.text("pattern"))
    }

    pub fn is_hub(&self) -> bool {
        self.group == self.facts.text("hubClusterGroup")
    }

    /// The entry among a root's values that an application comes from. The name may lack the cluster's prefix.
    pub fn entry(&self, root_values: &Map, application: &str) -> Option<Entry> {
        let short_name = application.strip_prefix(&self.prefix()).unwrap_or(application);
        entry_named(root_values, short_name).or_else(|| entry_named(root_values, application))
    }

    /// What Argo CD's Secret for it would hold. `None` for Argo CD's own cluster if that needs no Secret.
    pub fn registration(&self) -> Option<Registered> {
        let labels = self.facts.all_labels();
        let annotations = self.facts.extra_texts("annotations");
        let (name, server) = match self.address() {
            Some(Destination { name, server, .. }) => (name, server),
            // Stating the server of Argo CD's own cluster is how one gives it a name.
            None if self.facts.destination().is_some_and(|own| own.name.is_empty()) => {
                (self.name.clone(), IN_CLUSTER_SERVER.into())
            }
            None if labels.is_empty() && annotations.is_empty() => return None,
            None => (IN_CLUSTER_NAME.into(), IN_CLUSTER_SERVER.into()),
        };
        Some(Registered { name, server, labels, annotations })
    }

    /// Warns of the facts that nobody has stated, if there are any.
    pub fn made_up_warning(&self) -> Option<Diagnostic> {
        let names = Some(self.facts.made_up()).filter(|names| !names.is_empty())?;
        let shown: Vec<String> = names.iter().map(|name| format!("{name}={}", self.facts.text(name))).collect();
        let warning = warning!("made-up facts stand in: {}", shown.join(", "))
            .with_code(Code::MadeUpFacts)
            .hint("state a real cluster's with `--cluster NAME`, `--facts FILE`, `--fact NAME=VALUE` or `--live`");
        Some(warning)
    }
}

impl Facts {
    /// The fact `destination`, which may also be Argo CD's own cluster.
    pub fn destination(&self) -> Option<Destination> {
        let address = &self.get("destination")?.value;
        let text = |key: &str| address.str_at(key).trim_end_matches('/').to_owned();
        Some(Destination { name: text("name"), server: text("server"), namespace: String::new() })
    }

    /// The fact `labels`.
    pub fn labels(&self) -> Map {
        self.get("labels").and_then(|fact| fact.value.as_map()).cloned().unwrap_or_default()
    }

    /// The labels that selectors see: the fact `labels`, over those under `extra.labels`.
    pub fn all_labels(&self) -> Map {
        let mut labels = self.extra_texts("labels");
        self.labels().iter().for_each(|(key, value)| labels.insert(key, value.clone()));
        labels
    }

    fn extra_texts(&self, key: &str) -> Map {
        let pairs = self.get("extra").and_then(|extra| extra.value.dig(key).as_map());
        pairs.into_iter().flat_map(Map::iter).map(|(key, value)| (key, Value::from(scalar_text(value)))).collect()
    }
}

impl Repository {
    /// The cluster that a selection describes, with no check that a pattern could render it. The selection must have
    /// its file already.
    pub fn plain_cluster(&self, selection: Selection) -> Result<Cluster> {
        Ok(Cluster::with_facts(self.facts(&selection, false)?, selection))
    }

    /// The complete facts of a selection. A managed cluster never borrows the hub's domain.
    pub fn facts(&self, selection: &Selection, is_managed: bool) -> Result<Facts> {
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

    /// Derives or makes up each fact that was not given.
    pub fn complete(&self, given: Facts, selection: &Selection, is_managed: bool) -> Result<Facts> {
        let none = Map::new();
        given.complete(&Basis {
            global: self.values.as_ref().map_or(&none, |values| &values.global),
            git: &|| self.git_state(),
            is_managed,
            varied: &selection.varied,
            recorded_kube_version: selection.recorded.text("kubeVersion"),
        })
    }
}
