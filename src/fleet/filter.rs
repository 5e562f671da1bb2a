//! Which clusters a command is about: `--cluster`, `--cluster-group`, `--where` and `--shard`.

use std::str::FromStr;

use super::cluster_files::no_such;
use super::{Cluster, Fleet, LayoutKind, Selection, counted, scalar_text};
use crate::formats::glob::Glob;
use crate::manifests::Selector;
use crate::model::{FastSet, Map, Result, Warnings, error, warning};

/// One cluster that a command will render.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    /// If not, it is made up from a group or from facts alone.
    pub is_in_fleet: bool,
    /// A group that the user puts it in.
    group: Option<String>,
    /// The command leaves out other clusters of the fleet, and so would not meet their failures.
    pub(super) is_taken_apart: bool,
}

impl Member {
    /// The cluster of the fleet with this name.
    pub fn named(name: &str) -> Member {
        Member { name: name.to_owned(), is_in_fleet: true, group: None, is_taken_apart: false }
    }

    /// What is said about it, given the facts that hold for every cluster.
    pub fn selection(&self, given: &Selection) -> Selection {
        Selection { cluster: self.is_in_fleet.then(|| self.name.clone()), group: self.group.clone(), ..given.clone() }
    }
}

/// One of several equal parts of the fleet, counted from one.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = numbers.map(|(index, count)| Shard { index, count });
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("write it as I/N, with I from 1 to N")
    }
}

/// What the flags say about which clusters to take. With nothing set, it takes the whole fleet.
#[derive(Clone, Default)]
pub struct ClusterFilter {
    /// Names and globs, of which a cluster must match one.
    pub names: Vec<String>,
    pub group: Option<String>,
    /// A Kubernetes label selector over labels and facts.
    pub selector: Option<String>,
    pub shard: Option<Shard>,
}

impl ClusterFilter {
    /// Whether it leaves out no cluster.
    pub fn takes_all(&self) -> bool {
        self.names.is_empty() && self.group.is_none() && self.selector.is_none() && self.shard.is_none()
    }

    /// Whether it may take any number of clusters, so that output must say which is which.
    pub fn may_take_several(&self) -> bool {
        self.names.len() > 1
            || self.names.iter().any(|name| is_glob(name))
            || self.selector.is_some()
            || self.shard.is_some()
    }

    /// The clusters that a command over many takes from any of `fleets`, sorted. The first is the one that messages
    /// speak of. `leftovers` are names that count too, although no fleet has them.
    ///
    /// A group means its clusters. One is made up only if the fleet has none, or if a facts file describes it.
    pub fn members(&self, fleets: &[&Fleet], leftovers: &[String]) -> Result<Vec<Member>> {
        if !fleets[0].given.recorded.is_empty() && self.names.is_empty() {
            return Ok(vec![self.described(fleets[0])?]);
        }
        let members = self.in_fleet(fleets, leftovers)?;
        if members.is_empty() && self.shard.is_none() {
            return Ok(vec![self.described(fleets[0])?]);
        }
        Ok(members)
    }

    /// The same, but only of the fleet's own clusters. It is empty if just a group is asked for, and has none.
    pub fn in_fleet(&self, fleets: &[&Fleet], leftovers: &[String]) -> Result<Vec<Member>> {
        // A cluster that is named outright is taken as it is, and a group beside it says which group to put it in.
        let are_outright = !self.names.is_empty() && !self.names.iter().any(|name| is_glob(name));
        let group = self.group.as_deref().filter(|_| !are_outright);

        let mut names = self.names_in(fleets, leftovers, are_outright)?;
        if group.is_some() || self.selector.is_some() {
            let mut fitting = FastSet::default();
            for fleet in fleets {
                fitting.extend(self.fitting(fleet, &names, group)?);
            }
            names.retain(|name| fitting.contains(name));
            if names.is_empty() && (self.selector.is_some() || !self.names.is_empty()) {
                return Err(error!("no {} fits {}", fleets[0].noun(), self.to_flags())
                    .hint("`pattern clusters` shows the groups and labels"));
            }
        }

        let (skipped, step) = self.shard.map_or((0, 1), |shard| (shard.index - 1, shard.count));
        let group = self.group.clone().filter(|_| are_outright);
        let member = |name| Member { name, is_in_fleet: true, group: group.clone(), is_taken_apart: !self.takes_all() };
        Ok(names.into_iter().skip(skipped).step_by(step).map(member).collect())
    }

    /// The cluster for a command that is about one. With no flag, that is the hub. Outside a pattern it is the first
    /// that has the `wanted` application, or else Argo CD's own.
    pub fn one(&self, fleet: &Fleet, wanted: Option<&str>, warnings: &mut Warnings) -> Result<Member> {
        let is_unchosen = self.names.is_empty() && self.selector.is_none();
        if is_unchosen && fleet.given.describes_a_cluster() {
            return self.described(fleet);
        }
        if is_unchosen {
            return match (fleet.kind(), wanted) {
                (LayoutKind::Pattern, _) => self.first_in_group(fleet, warnings),
                (_, Some(application)) if self.group.is_none() => self.first_with(fleet, application, warnings),
                _ => self.described(fleet),
            };
        }

        let mut members = self.in_fleet(&[fleet], &[])?;
        if members.len() > 1 {
            let names: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
            return Err(error!(
                "{} fit {}, and this command is about one",
                counted(names.len(), fleet.noun()),
                self.to_flags()
            )
            .note(format!("they are {}", names.join(", ")))
            .hint("name it with `--cluster NAME`"));
        }
        Ok(members.remove(0))
    }

    /// The first cluster of the fleet in the group that is asked for, or else in the hub's.
    fn first_in_group(&self, fleet: &Fleet, warnings: &mut Warnings) -> Result<Member> {
        let without_file = Selection { group: self.group.clone(), ..fleet.given.clone() };
        let group = fleet.repository.plain_cluster(without_file)?.group;

        let files: Vec<String> = fleet.repository.cluster_files()?.iter().map(|file| file.name.clone()).collect();
        let group_of =
            |name: &String| fleet.repository.with_cluster_file(&Member::named(name).selection(&Selection::default()));
        let is_in_group = |name: &&String| {
            group_of(name)
                .and_then(|selection| fleet.repository.plain_cluster(selection))
                .is_ok_and(|found| found.group == group)
        };
        let mut fitting = files.iter().filter(is_in_group);
        let Some(first) = fitting.next() else { return self.described(fleet) };

        if fitting.next().is_some() {
            let warning =
                warning!("the group `{group}` has several clusters, and this is the first of them, `{first}`");
            warnings.push(warning.hint("choose another with `--cluster NAME`"));
        }
        Ok(Member::named(first))
    }

    /// The first cluster that has an application.
    fn first_with(&self, fleet: &Fleet, application: &str, warnings: &mut Warnings) -> Result<Member> {
        let has_it = |member: &Member| {
            let render = fleet.cluster(member).and_then(|cluster| fleet.layout.render(&cluster, Some(application)));
            render.is_ok_and(|render| render.find(application).is_some())
        };
        let mut having = fleet.all_members()?.into_iter().filter(has_it);
        let Some(first) = having.next() else { return self.described(fleet) };

        if having.next().is_some() {
            let warning =
                warning!("several clusters have `{application}`, and this is the first of them, `{}`", first.name);
            warnings.push(warning.hint("choose another with `--cluster NAME`"));
        }
        Ok(first)
    }

    /// The cluster that a group or facts describe.
    fn described(&self, fleet: &Fleet) -> Result<Member> {
        let mut member =
            Member { name: String::new(), is_in_fleet: false, group: self.group.clone(), is_taken_apart: true };
        member.name = fleet.cluster(&member)?.name;
        Ok(member)
    }

    /// The names that `--cluster` leaves, sorted. Each of its arguments must match something.
    fn names_in(&self, fleets: &[&Fleet], leftovers: &[String], are_outright: bool) -> Result<Vec<String>> {
        let is_known = |name: &String| fleets.iter().any(|fleet| fleet.layout.has(name).unwrap_or(false));
        let mut names = if are_outright && self.names.iter().all(is_known) {
            self.names.clone()
        } else {
            let mut all = leftovers.to_vec();
            for fleet in fleets {
                all.extend_from_slice(fleet.layout.names()?);
            }
            all
        };
        names.sort_unstable();
        names.dedup();

        let mut globs = Vec::new();
        for written in &self.names {
            let glob = Glob::new(written, None)?;
            if !names.iter().any(|name| name == written || glob.matches(name)) {
                return Err(no_such(fleets[0].noun(), written, &names));
            }
            globs.push(glob);
        }
        names.retain(|name| {
            globs.is_empty() || self.names.contains(name) || globs.iter().any(|glob| glob.matches(name))
        });
        Ok(names)
    }

    /// Those of `names` that the fleet has, and that are in the group and match the selector.
    fn fitting(&self, fleet: &Fleet, names: &[String], group: Option<&str>) -> Result<Vec<String>> {
        let selector = Selector::parse(self.selector.as_deref().unwrap_or_default())?;
        let mut known_keys = FastSet::<String>::default();
        let mut fitting = Vec::new();
        for name in fleet.layout.names()? {
            let cluster = fleet.layout.cluster(&Member::named(name).selection(&Selection::default()));
            let fits = match &cluster {
                Ok(cluster) => {
                    let labels = cluster.selectable();
                    known_keys.extend(labels.keys().map(|key| key.to_string()));
                    group.is_none_or(|group| cluster.group == group) && selector.matches(Some(&labels))
                }
                // Nobody can tell whether a cluster with a broken file is meant. It stays, so that it is reported.
                Err(_) => true,
            };
            if fits && names.binary_search(name).is_ok() {
                fitting.push(name.clone());
            }
        }

        // With `!=` or `!`, a misspelt key would match every cluster.
        let is_slip = |key: &&str| !known_keys.contains(*key) && crate::model::nearest(key, &known_keys).is_some();
        match selector.keys().find(is_slip) {
            Some(key) => Err(error!("no {} has a label or a fact `{key}`", fleet.noun()).suggest(key, &known_keys)),
            None => Ok(fitting),
        }
    }

    fn to_flags(&self) -> String {
        let names = self.names.iter().map(|name| format!("--cluster {name}"));
        let group = self.group.iter().map(|group| format!("--cluster-group {group}"));
        let selector = self.selector.iter().map(|selector| format!("--where {selector}"));
        format!("`{}`", names.chain(group).chain(selector).collect::<Vec<_>>().join(" "))
    }
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '{'])
}

impl Cluster {
    /// What a selector sees of a cluster: its facts that are text, those under `extra` as `extra.KEY`, and its labels.
    pub fn selectable(&self) -> Map {
        let mut all = Map::new();
        for (name, fact) in self.facts.iter() {
            if let Some(text) = fact.value.as_text() {
                all.insert(name, text);
            }
        }
        let extra = self.facts.get("extra").and_then(|fact| fact.value.as_map());
        for (key, value) in extra.into_iter().flat_map(Map::iter) {
            all.insert(format!("extra.{key}"), scalar_text(value));
        }
        self.facts.all_labels().iter().for_each(|(key, value)| all.insert(key, value.clone()));
        all
    }
}

impl Fleet {
    /// Every cluster of the fleet.
    pub fn all_members(&self) -> Result<Vec<Member>> {
        Ok(self.layout.names()?.iter().map(|name| Member::named(name)).collect())
    }
}
