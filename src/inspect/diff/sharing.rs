//! Finds the changes that several clusters have in common, so that each is shown once.
//!
//! A change often holds its cluster's own name or domain. Where that is all that differs, the name of the fact
//! stands in the shared text.

use std::cmp::Reverse;

use super::objects::{Action, ObjectChange, Reprieve};
use super::outline::Sign;
use crate::model::FastMap;
use crate::patterns::facts::Facts;

/// Of two with the same value, the earlier stands in.
const TELLING_FACTS: [&str; 7] = [
    "localClusterDomain",
    "hubClusterDomain",
    "clusterDomain",
    "localClusterName",
    "clusterGroup",
    "clusterPlatform",
    "clusterVersion",
];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sharing {
    /// For people: facts stand in for their values, and context that differs is dropped.
    #[default]
    Alike,
    /// For programs.
    Identical,
}

/// The facts of one cluster, as value and name, the longest value first.
#[derive(Default)]
pub struct StandIns(Vec<(String, &'static str)>);

impl StandIns {
    /// A fact that the change itself alters must stay readable, so the sides have to agree.
    pub fn of(before: &Facts, after: &Facts) -> StandIns {
        let agreed =
            TELLING_FACTS.iter().filter(|name| !after.text(name).is_empty() && before.text(name) == after.text(name));
        let mut facts: Vec<_> = agreed.map(|name| (after.text(name).to_owned(), *name)).collect();
        facts.sort_by_key(|(value, _)| Reverse(value.len()));
        StandIns(facts)
    }

    /// The text with each value that is a word of its own replaced.
    fn apply(&self, text: &str) -> String {
        let (mut general, mut rest, mut is_in_word) = (String::with_capacity(text.len()), text, false);
        while let Some(character) = rest.chars().next() {
            let starts_here = |(value, _): &&(String, &str)| {
                !is_in_word && rest.strip_prefix(value).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
            };
            if let Some((value, name)) = self.0.iter().find(starts_here) {
                general.extend(["‹", name, "›"]);
                rest = &rest[value.len()..];
            } else {
                general.push(character);
                rest = &rest[character.len_utf8()..];
            }
            is_in_word = character.is_alphanumeric();
        }
        general
    }
}

/// A change, with the clusters that it hits.
pub struct Shared {
    pub change: ObjectChange,
    pub column: usize,
    /// Ascending.
    pub clusters: Vec<usize>,
    /// One for each of the change's [`texts`].
    agreements: Vec<Agreement>,
}

/// What all the clusters so far have in common in one text.
struct Agreement {
    is_exact: bool,
    /// The text with stand-ins, while that is the same for all.
    general: Option<String>,
}

/// What must be equal in changes that are shared.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    column: usize,
    action: Action,
    kind: [String; 2],
    reprieve: Option<Reprieve>,
    signs: Vec<Sign>,
}

#[derive(Default)]
pub struct Pool {
    pub sharing: Sharing,
    pub changes: Vec<Shared>,
    by_shape: FastMap<Shape, Vec<usize>>,
}

/// The texts that may differ between clusters, each with whether it can be dropped.
fn texts(change: &mut ObjectChange) -> impl Iterator<Item = (&mut String, bool)> {
    let lines = change.outline.lines.iter_mut().map(|line| (&mut line.text, line.sign == Sign::Context));
    [(&mut change.namespace, false), (&mut change.name, false)].into_iter().chain(lines)
}

impl Pool {
    pub fn new(sharing: Sharing) -> Pool {
        Pool { sharing, ..Pool::default() }
    }

    /// Clusters must come in ascending order.
    pub fn add(&mut self, mut change: ObjectChange, cluster: usize, column: usize, stand_ins: &StandIns) {
        let shape = Shape {
            column,
            action: change.action,
            kind: [change.api_version.clone(), change.kind.clone()],
            reprieve: change.reprieve.clone(),
            signs: change.outline.lines.iter().map(|line| line.sign).collect(),
        };
        let generals: Vec<String> = texts(&mut change).map(|(text, _)| stand_ins.apply(text)).collect();
        let candidates = self.by_shape.entry(shape).or_default();
        for &index in candidates.iter() {
            let shared = &mut self.changes[index];
            let fits = shared.clusters.last() != Some(&cluster)
                && match self.sharing {
                    Sharing::Alike => shared.is_like(&mut change, &generals),
                    Sharing::Identical => shared.change == change,
                };
            if fits {
                return shared.take_in(change, &generals, cluster);
            }
        }
        candidates.push(self.changes.len());
        let agreements = generals.into_iter().map(|general| Agreement { is_exact: true, general: Some(general) });
        self.changes.push(Shared { change, column, clusters: vec![cluster], agreements: agreements.collect() });
    }
}

impl Shared {
    fn is_like(&mut self, other: &mut ObjectChange, generals: &[String]) -> bool {
        let ours = texts(&mut self.change).zip(&self.agreements);
        ours.zip(texts(other).zip(generals)).all(|(((text, can_drop), agreed), ((other, _), general))| {
            can_drop || (agreed.is_exact && text == other) || agreed.general.as_ref() == Some(general)
        })
    }

    fn take_in(&mut self, mut other: ObjectChange, generals: &[String], cluster: usize) {
        let ours = texts(&mut self.change).zip(&mut self.agreements);
        for (((text, _), agreed), ((other, _), general)) in ours.zip(texts(&mut other).zip(generals)) {
            agreed.is_exact &= text == other;
            agreed.general.take_if(|ours| ours != general);
            if !agreed.is_exact {
                let start = text.len() - text.trim_start_matches([' ', '-']).len();
                *text = agreed.general.clone().unwrap_or_else(|| format!("{}…", &text[..start]));
            }
        }
        self.clusters.push(cluster);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::diff::outline::{Line, Outline};

    /// Each cluster has a name and one line. Returns the shared lines, with their clusters.
    fn shared(sign: Sign, clusters: &[(&str, &str)]) -> Vec<(String, Vec<usize>)> {
        let mut pool = Pool::default();
        for (cluster, (name, text)) in clusters.iter().enumerate() {
            let outline = Outline { lines: vec![Line { sign, text: (*text).into() }], fields: Vec::new() };
            let [api_version, kind, namespace] = Default::default();
            let change = ObjectChange {
                action: Action::Changed,
                api_version,
                kind,
                namespace,
                name: "a".into(),
                reprieve: None,
                outline,
            };
            pool.add(change, cluster, 0, &StandIns(vec![((*name).into(), "name")]));
        }
        pool.changes.into_iter().map(|shared| (shared.change.outline.lines[0].text.clone(), shared.clusters)).collect()
    }

    #[test]
    fn a_fact_stands_in_only_where_clusters_differ_by_it() {
        assert_eq!(
            shared(Sign::Added, &[("hub", "hub.github"), ("rim", "rim.github")]),
            [("‹name›.github".into(), vec![0, 1])]
        );
        assert_eq!(shared(Sign::Added, &[("hub", "to hub"), ("rim", "to hub")]), [("to hub".into(), vec![0, 1])]);
    }

    #[test]
    fn a_shared_line_is_true_of_every_cluster() {
        let (hub, rim, far) = (("hub", "to hub"), ("rim", "to hub"), ("far", "to far"));
        assert_eq!(shared(Sign::Added, &[hub, rim, far]), [("to hub".into(), vec![0, 1]), ("to far".into(), vec![2])]);
        assert_eq!(
            shared(Sign::Added, &[hub, far, rim]),
            [("to ‹name›".into(), vec![0, 1]), ("to hub".into(), vec![2])]
        );
    }

    #[test]
    fn context_that_differs_is_dropped() {
        assert_eq!(shared(Sign::Context, &[("hub", "  - a: 1"), ("rim", "  - a: 2")]), [("  - …".into(), vec![0, 1])]);
    }
}
