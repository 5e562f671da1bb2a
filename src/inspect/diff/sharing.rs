//! Finds the changes that several clusters or applications have in common, so that each is shown once.
//!
//! A change often holds its cluster's own name or domain, or its application's name or namespace. Where that is all
//! that differs, the shared text has the name of that fact.

use std::cmp::Reverse;

use super::objects::{Action, ObjectChange, Reprieve};
use super::outline::Sign;
use crate::fleet::Cluster;
use crate::model::FastMap;

/// The facts that tell clusters apart. Of two with the same value, the earlier gives its name to the shared text.
pub(super) const TELLING_FACTS: [&str; 7] = [
    "localClusterDomain",
    "hubClusterDomain",
    "clusterDomain",
    "localClusterName",
    "clusterGroup",
    "clusterPlatform",
    "clusterVersion",
];

/// A change that fits no earlier one in all its lines is tried against this many that have the same shape.
const MOST_TRIED: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sharing {
    /// For people: the values of facts are replaced by their names, and context that differs is dropped.
    #[default]
    Alike,
    /// For programs.
    Identical,
}

/// The facts of one place, as value and name, the longest value first.
#[derive(Clone, Default)]
pub struct FactNames(Vec<(String, String)>);

impl FactNames {
    /// A fact that the change itself alters must stay readable, so the sides have to agree.
    pub fn of(before: &Cluster, after: &Cluster) -> FactNames {
        let mut fact_names = FactNames::default();
        for name in TELLING_FACTS.into_iter().filter(|name| before.facts.text(name) == after.facts.text(name)) {
            fact_names.add(after.facts.text(name), name);
        }
        fact_names.add(&after.name, "cluster");

        let old_labels = before.facts.labels();
        for (name, value) in after.facts.labels().iter().filter(|(name, value)| old_labels.get(name) == Some(value)) {
            fact_names.add(value.as_str().unwrap_or_default(), &name.lossy());
        }
        fact_names
    }

    /// These, with the name and the destination's namespace of one application.
    pub fn with_application(&self, name: &str, namespace: &str) -> FactNames {
        let mut fact_names = self.clone();
        fact_names.add(name, "application");
        fact_names.add(namespace, "namespace");
        fact_names
    }

    fn add(&mut self, value: &str, name: &str) {
        if !value.is_empty() {
            self.0.push((value.to_owned(), name.to_owned()));
            self.0.sort_by_key(|(value, _)| Reverse(value.len()));
        }
    }

    /// The text with each value that is a word of its own replaced.
    pub fn apply(&self, text: &str) -> String {
        let mut general = String::with_capacity(text.len());
        let mut rest = text;
        let mut is_in_word = false;
        while let Some(character) = rest.chars().next() {
            let starts_here = |(value, _): &&(String, String)| {
                !is_in_word && rest.strip_prefix(value).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
            };
            if let Some((value, name)) = self.0.iter().find(starts_here) {
                general.extend(["‹", name.as_str(), "›"]);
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

/// One application on one cluster, by their positions in the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GridPosition {
    pub cluster: usize,
    pub column: usize,
}

/// A change, with the places that it hits.
pub struct Shared {
    pub change: ObjectChange,
    /// Cluster by cluster.
    pub places: Vec<GridPosition>,
    /// One for each of the change's [`texts`].
    agreements: Vec<Agreement>,
}

/// What all the places so far have in common in one text.
struct Agreement {
    is_exact: bool,
    /// Each general form of the text, while that is the same for all.
    general: [Option<String>; 2],
}

/// A text with names for its cluster's facts, and with names for its application's too. The first is easier to read.
type General = [String; 2];

/// What must be equal in changes that are shared.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    action: Action,
    kind: [String; 2],
    reprieve: Option<Reprieve>,
    unwatched: Vec<String>,
    is_folded: bool,
    signs: Vec<Sign>,
}

#[derive(Default)]
pub struct Pool {
    pub sharing: Sharing,
    pub changes: Vec<Shared>,
    by_shape: FastMap<Shape, Candidates>,
}

/// The positions of the changes that have one shape.
#[derive(Default)]
struct Candidates {
    all: Vec<usize>,
    /// By the texts that must agree, both as they are and with the names of facts. This keeps the search linear.
    by_texts: FastMap<Vec<String>, Vec<usize>>,
}

/// The texts that may differ between places, each with whether it can be dropped.
fn texts(change: &mut ObjectChange) -> impl Iterator<Item = (&mut String, bool)> {
    let lines = change.outline.lines.iter_mut().map(|line| (&mut line.text, line.sign == Sign::Context));
    [(&mut change.namespace, false), (&mut change.name, false)].into_iter().chain(lines)
}

impl Pool {
    pub fn new(sharing: Sharing) -> Pool {
        Pool { sharing, ..Pool::default() }
    }

    /// The changes of one place must come together, and clusters in ascending order.
    /// `application` is the name of the place's application, and its destination's namespace.
    /// Returns the position of the shared change.
    pub fn add(
        &mut self,
        mut change: ObjectChange,
        place: GridPosition,
        of_cluster: &FactNames,
        application: (&str, &str),
    ) -> usize {
        let shape = Shape {
            action: change.action,
            kind: [change.api_version.clone(), change.kind.clone()],
            reprieve: change.reprieve.clone(),
            unwatched: change.unwatched.clone(),
            is_folded: change.is_folded,
            signs: change.outline.lines.iter().map(|line| line.sign).collect(),
        };

        // Overlays for two environments often differ in nothing but the namespace that they set.
        let mut all = of_cluster.with_application(application.0, application.1);
        all.add(&change.namespace, "namespace");
        let mut generals: Vec<General> =
            texts(&mut change).map(|(text, _)| [of_cluster.apply(text), all.apply(text)]).collect();
        if generals[0][1].contains("‹application›") {
            generals[0][1] = "‹namespace›".into();
        }

        let mut keys: [Vec<String>; 3] = Default::default();
        for ((text, _), general) in texts(&mut change).zip(&generals).filter(|((_, can_drop), _)| !can_drop) {
            keys.iter_mut().zip([&*text, &general[0], &general[1]]).for_each(|(key, form)| key.push(form.clone()));
        }

        let candidates = self.by_shape.entry(shape).or_default();
        let likely = keys.iter().filter_map(|key| candidates.by_texts.get(key)).flatten();
        let fitting = likely.chain(candidates.all.iter().take(MOST_TRIED)).copied().find(|index| {
            let shared = &mut self.changes[*index];
            shared.places.last() != Some(&place)
                && match self.sharing {
                    Sharing::Alike => shared.is_like(&mut change, &generals),
                    Sharing::Identical => shared.change == change,
                }
        });
        if let Some(index) = fitting {
            self.changes[index].take_in(change, &generals, place);
            return index;
        }

        candidates.all.push(self.changes.len());
        keys.into_iter().for_each(|key| candidates.by_texts.entry(key).or_default().push(self.changes.len()));
        let agreements = generals.into_iter().map(|general| Agreement { is_exact: true, general: general.map(Some) });
        self.changes.push(Shared { change, places: vec![place], agreements: agreements.collect() });
        self.changes.len() - 1
    }
}

impl Shared {
    fn is_like(&mut self, other: &mut ObjectChange, generals: &[General]) -> bool {
        let ours = texts(&mut self.change).zip(&self.agreements);
        ours.zip(texts(other).zip(generals)).all(|(((text, can_drop), agreed), ((other, _), general))| {
            let mut forms = agreed.general.iter().zip(general);
            can_drop || (agreed.is_exact && text == other) || forms.any(|(ours, theirs)| ours.as_ref() == Some(theirs))
        })
    }

    fn take_in(&mut self, mut other: ObjectChange, generals: &[General], place: GridPosition) {
        let ours = texts(&mut self.change).zip(&mut self.agreements);
        for (((text, _), agreed), ((other, _), general)) in ours.zip(texts(&mut other).zip(generals)) {
            agreed.is_exact &= text == other;
            for (ours, theirs) in agreed.general.iter_mut().zip(general) {
                ours.take_if(|ours| ours != theirs);
            }
            if !agreed.is_exact {
                let start = text.len() - text.trim_start_matches([' ', '-']).len();
                *text =
                    agreed.general.iter().flatten().next().cloned().unwrap_or_else(|| format!("{}…", &text[..start]));
            }
        }
        self.places.push(place);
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
                unwatched: Vec::new(),
                is_folded: false,
                outline,
                causes: Vec::new(),
            };
            pool.add(
                change,
                GridPosition { cluster, column: 0 },
                &FactNames(vec![((*name).into(), "name".into())]),
                ("", ""),
            );
        }
        let clusters = |shared: &Shared| shared.places.iter().map(|place| place.cluster).collect();
        pool.changes.iter().map(|shared| (shared.change.outline.lines[0].text.clone(), clusters(shared))).collect()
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
