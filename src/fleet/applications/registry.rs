//! The clusters that one Argo CD knows: from facts files, from the setting `clusters`, and from the Secrets that it renders.
//!
//! Any other destination is a cluster too, with nothing known about it but its address.

use data_encoding::BASE64;

use super::scan::SECRET_TYPE;
use crate::argocd::application_set::Registered;
use crate::argocd::{Destination, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use crate::fleet::facts::{Facts, Origin};
use crate::fleet::settings::StatedCluster;
use crate::fleet::walk::OWN_CLUSTER;
use crate::fleet::{Cluster, Destinations, Repository, Role, Selection, Walked, scalar_text};
use crate::manifests::documents::Document;
use crate::model::{FastMap, Limits, Map, RepoUrl, Result};

/// What is known about one cluster.
#[derive(Clone, Default)]
pub(super) struct Record {
    /// What the user calls it: the name of its file or its entry. Empty for one that only a Secret tells of.
    pub user_name: String,
    /// What Argo CD knows it as. `None` for its own cluster if that has no Secret.
    pub registered: Option<Registered>,
    /// Whether Argo CD runs on it.
    pub is_own: bool,
    /// Its own facts.
    pub selection: Selection,
}

impl Record {
    /// A cluster with a facts file, or one that flags describe.
    pub fn of_facts(cluster: &Cluster) -> Record {
        Record {
            user_name: cluster.selection.cluster.clone().unwrap_or_default(),
            registered: cluster.registration(),
            is_own: cluster.destination().is_none(),
            selection: cluster.selection.clone(),
        }
    }

    /// An entry of the setting `clusters`.
    pub fn of_setting(stated: &StatedCluster) -> Record {
        let StatedCluster { name, server, labels, annotations, facts } = stated.clone();
        Record {
            user_name: name.clone(),
            is_own: server == IN_CLUSTER_SERVER || name == IN_CLUSTER_NAME,
            registered: Some(Registered { name, server, labels, annotations }),
            selection: Selection { recorded: facts, ..Selection::default() },
        }
    }

    /// The cluster that a Secret registers, if it is such a Secret.
    fn of_secret(document: &Document, limits: &Limits) -> Option<Record> {
        if document.field("kind") != "Secret" || memchr::memmem::find(&document.text, SECRET_TYPE.as_bytes()).is_none()
        {
            return None;
        }
        let secret = document.object(limits).ok()?;
        let strings = |path: &str| -> Map {
            secret
                .dig(path)
                .as_map()
                .into_iter()
                .flat_map(Map::iter)
                .map(|(key, value)| (key, scalar_text(value)))
                .collect()
        };
        let labels = strings("metadata.labels");
        labels.get(SECRET_TYPE).filter(|sort| sort.as_str() == Some("cluster"))?;

        let field = |key: &str| {
            let decoded =
                || String::from_utf8(BASE64.decode(secret.dig("data").get(key)?.as_text()?.trim_ascii()).ok()?).ok();
            secret.dig("stringData").get(key).map(scalar_text).or_else(decoded).unwrap_or_default()
        };
        let server = field("server").trim().trim_end_matches('/').to_owned();
        let registered =
            Registered { name: field("name"), server, labels, annotations: strings("metadata.annotations") };
        let is_own = registered.server == IN_CLUSTER_SERVER;
        (!registered.server.is_empty()).then(|| Record { registered: Some(registered), is_own, ..Record::default() })
    }

    /// The key under which a walk knows it.
    pub fn key(&self) -> &str {
        match &self.registered {
            Some(registered) if !self.is_own => either(&registered.name, &registered.server),
            _ => OWN_CLUSTER,
        }
    }
}

fn either<'a>(first: &'a str, second: &'a str) -> &'a str {
    if first.is_empty() { second } else { first }
}

/// The clusters of one Argo CD.
#[derive(Clone)]
pub(super) struct Registry<'a> {
    repository: &'a Repository,
    /// The facts that hold for every cluster.
    given: &'a Selection,
    instance: &'a str,
    records: Vec<Record>,
    /// The position of each record, by its name and by its server.
    by_address: FastMap<String, usize>,
    /// A destination that has turned out to be Argo CD's own cluster.
    own_alias: Option<String>,
}

impl<'a> Registry<'a> {
    /// Of two records for one cluster, the earlier wins.
    pub fn new(repository: &'a Repository, given: &'a Selection, instance: &'a str, records: Vec<Record>) -> Self {
        let mut registry = Registry {
            repository,
            given,
            instance,
            records: Vec::new(),
            by_address: FastMap::default(),
            own_alias: None,
        };
        records.into_iter().for_each(|record| _ = registry.add(record));
        registry
    }

    /// Adds a record, or fills in what an earlier one for that cluster lacks. Tells whether that is news.
    fn add(&mut self, mut record: Record) -> bool {
        if record.is_own
            && let Some(registered) = &mut record.registered
        {
            registered.server = IN_CLUSTER_SERVER.into();
        }
        let registered = record.registered.iter();
        let addresses = registered.flat_map(|one| [one.name.clone(), one.server.clone()]);
        let addresses: Vec<String> = addresses
            .chain(record.is_own.then(|| IN_CLUSTER_SERVER.to_owned()))
            .filter(|one| !one.is_empty())
            .collect();

        let known = addresses.iter().find_map(|address| self.by_address.get(address).copied());
        let index = known.unwrap_or(self.records.len());
        let mut is_news = false;
        for address in addresses {
            is_news |= !self.by_address.contains_key(&address);
            self.by_address.entry(address).or_insert(index);
        }

        match (self.records.get_mut(index), record.registered.clone()) {
            (None, _) => self.records.push(record),
            (Some(Record { registered: earlier @ None, .. }), later) => {
                is_news |= later.is_some();
                *earlier = later;
            }
            (Some(Record { registered: Some(earlier), is_own, .. }), Some(later)) if earlier.server.is_empty() => {
                earlier.server = later.server;
                *is_own |= record.is_own;
            }
            _ => {}
        }
        is_news
    }

    fn record(&self, key: &str) -> Option<&Record> {
        let address = if key == OWN_CLUSTER { IN_CLUSTER_SERVER } else { key };
        let alias =
            || self.by_address.get(self.own_alias.as_deref().unwrap_or(self.instance)).filter(|_| key == OWN_CLUSTER);
        self.by_address.get(address).or_else(alias).map(|index| &self.records[*index])
    }

    /// The keys of the clusters that the user has described.
    pub fn described_keys(&self) -> impl Iterator<Item = &str> {
        self.records.iter().filter(|record| !record.user_name.is_empty()).map(Record::key)
    }

    /// What reports call the cluster with this key, unless another has that name too.
    pub fn name_of(&self, key: &str) -> String {
        let record = self.record(key);
        let user_name = record.map_or("", |record| &record.user_name);
        let registered_name = record.and_then(|record| record.registered.as_ref()).map_or("", |one| &one.name);
        let known_name = either(user_name, registered_name);

        if key == OWN_CLUSTER {
            let alias = self.own_alias.as_deref().map_or(IN_CLUSTER_NAME, host_or_name);
            return either(self.instance, either(known_name, alias)).to_owned();
        }
        either(known_name, host_or_name(key)).to_owned()
    }

    /// The same as [`Destinations::cluster`], with the name and the labels that selectors and reports see.
    pub fn described(&self, key: &str) -> Result<Cluster> {
        let mut cluster = self.cluster(key)?;
        cluster.name = self.name_of(key);

        let registered = self.record(key).and_then(|record| record.registered.as_ref());
        let mut labels = registered.map(|one| one.labels.clone()).unwrap_or_default();
        labels.remove(SECRET_TYPE);
        if !labels.is_empty() {
            let mut from_argo_cd = Facts::default();
            from_argo_cd.replace("labels", labels, Origin::ArgoCd);
            cluster.facts = cluster.facts.or(&from_argo_cd);
        }
        Ok(cluster)
    }

    /// If all Applications land on one cluster that is not known to be Argo CD's own, then it is: they work only there.
    fn learn_own_alias(&mut self, walked: &Walked) -> bool {
        let parents =
            walked.visited.iter().filter(|one| one.render.app.role == Role::Application && one.has_children());
        let mut clusters = parents.map(|visited| &visited.cluster);
        let Some(first) = clusters.next().filter(|key| *key != OWN_CLUSTER) else { return false };

        // A facts file with a `destination` says that the cluster is another one.
        let is_stated_elsewhere = self.record(first).is_some_and(|record| record.selection.cluster.is_some());
        let is_alias = self.own_alias.is_none() && !is_stated_elsewhere && clusters.all(|other| other == first);
        if is_alias {
            self.own_alias = Some(first.clone());
        }
        is_alias
    }
}

/// The host of a server's address, or a name as it is.
fn host_or_name(address: &str) -> &str {
    if address.contains("://") { RepoUrl::split(address).0 } else { address }
}

impl Destinations for Registry<'_> {
    fn route(&self, home: &str, destination: &Destination) -> Option<String> {
        if destination.is_local() {
            return Some(home.to_owned());
        }
        let address = either(&destination.name, &destination.server);
        let key = self.by_address.get(address).map_or(address, |index| self.records[*index].key());
        // The root in `clusters/prod` and the destination `prod` mean one cluster.
        let is_own = Some(key) == self.own_alias.as_deref() || key == self.instance;
        Some(if is_own { OWN_CLUSTER } else { key }.to_owned())
    }

    fn cluster(&self, key: &str) -> Result<Cluster> {
        let own_facts = self.record(key).map(|record| record.selection.clone()).unwrap_or_default();
        let mut selection =
            Selection { cluster: own_facts.cluster, recorded: own_facts.recorded, ..self.given.clone() };
        // That fact chooses a cluster. It is not true of the others.
        selection.stated.remove("destination");
        selection.ambient.remove("destination");

        let mut cluster = self.repository.plain_cluster(selection)?;
        let is_described_by_flags = self.given.describes_a_cluster();
        if cluster.identity.is_empty() && !is_described_by_flags {
            // Without this, a seeded password would be the same on every cluster.
            cluster.identity =
                [self.instance, key].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        }
        Ok(cluster)
    }

    fn registered(&self) -> Result<Vec<Registered>> {
        let mut all: Vec<Registered> = self.records.iter().filter_map(|record| record.registered.clone()).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    fn learn(&mut self, walked: &Walked) -> bool {
        let mut is_news = self.learn_own_alias(walked);
        let documents =
            walked.visited.iter().filter(|one| one.cluster == OWN_CLUSTER).flat_map(|one| one.render.documents());
        for record in documents.filter_map(|document| Record::of_secret(document, self.repository.limits())) {
            is_news |= self.add(record);
        }
        is_news
    }
}
