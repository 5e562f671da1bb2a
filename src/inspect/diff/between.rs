//! Two clusters of one revision side by side, with what merely follows from their own facts set aside.
//!
//! Wherever a text of the first cluster becomes that of the second by exchanging their facts, such as their domains, it
//! is replaced by the second's. The usual comparison then shows only the rest.

use std::cmp::Reverse;

use super::objects::{Action, Manifests};
use super::sharing::{FactNames, TELLING_FACTS};
use super::{ClusterDiff, Effects, Options};
use crate::fleet::{AppRender, Cluster, ClusterRender, Effect, Reason, Uncompared};
use crate::manifests::documents::Document;
use crate::model::{FastMap, Limits, Map, Result, Text, Value};

/// The facts in which two clusters differ: each one's name, and its two values. The longest come first.
struct OwnFacts(Vec<(String, [String; 2])>);

impl OwnFacts {
    fn of(clusters: [&Cluster; 2]) -> OwnFacts {
        let mut facts = Vec::new();
        let mut add = |name: &str, value_of: &dyn Fn(&Cluster) -> String| {
            let values = clusters.map(value_of);
            let is_new = facts.iter().all(|(_, known)| *known != values);
            if values[0] != values[1] && values.iter().all(|value| !value.is_empty()) && is_new {
                facts.push((name.to_owned(), values));
            }
        };
        add("name", &|cluster| cluster.name.clone());
        add("server", &|cluster| cluster.address().unwrap_or_default().server);
        add("destination", &|cluster| cluster.address().unwrap_or_default().name);
        for name in TELLING_FACTS {
            add(name, &|cluster| cluster.facts.text(name).to_owned());
        }
        for name in clusters[0].facts.labels().keys() {
            add(&name.lossy(), &|cluster| {
                cluster.facts.labels().get(name).and_then(Value::as_str).unwrap_or_default().to_owned()
            });
        }
        facts.sort_by_key(|(_, [first, _])| Reverse(first.len()));
        OwnFacts(facts)
    }

    /// Whether two texts are the same but for facts, each of which must be a word of its own.
    fn are_alike(&self, mut one: &str, mut other: &str) -> bool {
        fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
            text.strip_prefix(word).filter(|rest| !rest.starts_with(char::is_alphanumeric))
        }
        let mut is_in_word = false;
        while let Some(character) = one.chars().next().filter(|_| one != other) {
            let mut facts = self.0.iter().filter(|_| !is_in_word);
            let exchanged =
                facts.find_map(|(_, [first, second])| after_word(one, first).zip(after_word(other, second)));
            let Some(rests) = exchanged.or_else(|| one.strip_prefix(character).zip(other.strip_prefix(character)))
            else {
                return false;
            };
            (one, other) = rests;
            is_in_word = character.is_alphanumeric();
        }
        one == other
    }

    /// The item of `others` with this very name, else one whose name is alike.
    fn counterpart<T: Copy>(&self, name: &str, others: &[T], name_of: impl Fn(&T) -> &str) -> Option<T> {
        let same = others.iter().find(|other| name_of(other) == name);
        same.or_else(|| others.iter().find(|other| self.are_alike(name, name_of(other)))).copied()
    }

    /// `one`, with each key and each line that is like that of `other` taken from there.
    fn aligned(&self, one: &Value, other: &Value) -> Value {
        match (one, other) {
            (Value::Map(own), Value::Map(others)) => {
                let unmatched: Vec<&Text> = others.keys().filter(|key| !own.contains(key)).collect();
                let entry = |(key, value): (&Text, &Value)| {
                    let renamed =
                        || self.counterpart(key.as_str()?, &unmatched, |key| key.as_str().unwrap_or_default());
                    let key = if others.contains(key) { key } else { renamed().unwrap_or(key) };
                    (key.clone(), others.get(key).map_or_else(|| value.clone(), |theirs| self.aligned(value, theirs)))
                };
                own.iter().map(entry).collect::<Map>().into()
            }
            (Value::List(own), Value::List(_)) => {
                // An item more or less shifts those after it, so each may stand a little off its own position.
                let shift = own.len().abs_diff(other.items().len());
                let item = |(index, item): (usize, &Value)| {
                    let mut near = other.items().iter().take(index + shift + 1).skip(index.saturating_sub(shift));
                    let alike = near.find(|theirs| shift > 0 && self.aligned(item, theirs) == **theirs);
                    alike.or(other.items().get(index)).map_or_else(|| item.clone(), |theirs| self.aligned(item, theirs))
                };
                own.iter().enumerate().map(item).collect()
            }
            _ => match one.as_str().zip(other.as_str()) {
                Some((own, others)) => self.aligned_lines(own, others).into(),
                None => one.clone(),
            },
        }
    }

    fn aligned_lines(&self, own: &str, others: &str) -> String {
        let mut others = others.split_inclusive('\n');
        own.split_inclusive('\n')
            .map(|line| others.next().filter(|other| self.are_alike(line, other)).unwrap_or(line))
            .collect()
    }

    /// The documents of `one`, each aligned with its counterpart in `other`.
    fn aligned_documents(&self, one: &AppRender, other: &AppRender, limits: &Limits) -> Result<Vec<Document>> {
        let mut by_kind = FastMap::<&str, Vec<&Document>>::default();
        other.documents().iter().for_each(|document| by_kind.entry(document.field("kind")).or_default().push(document));

        let align = |document: &Document| {
            let is_beside = |other: &&Document| {
                self.are_alike(document.field("metadata.namespace"), other.field("metadata.namespace"))
            };
            let candidates: Vec<&Document> =
                by_kind.get(document.field("kind")).into_iter().flatten().copied().filter(is_beside).collect();
            match self.counterpart(document.field("metadata.name"), &candidates, |other| other.field("metadata.name")) {
                Some(theirs) if theirs.text != document.text => {
                    Document::write(&self.aligned(&document.object(limits)?, &theirs.object(limits)?))
                }
                _ => Ok(document.clone()),
            }
        };
        one.documents().iter().map(align).collect()
    }

    fn note(&self) -> Option<String> {
        let facts: Vec<String> =
            self.0.iter().map(|(name, [first, second])| format!("{name} (`{first}`, `{second}`)")).collect();
        (!facts.is_empty())
            .then(|| format!("a text that differs only by these facts counts as equal: {}", facts.join(", ")))
    }
}

impl ClusterDiff {
    /// What would have to change for the cluster `from` to be like the cluster `to`.
    pub fn between(from: &ClusterRender, to: &ClusterRender, options: &Options<'_>) -> Result<Self> {
        let facts = OwnFacts::of([&from.cluster, &to.cluster]);
        let theirs: Vec<(&str, &AppRender)> = to.applications.iter().map(|app| (to.common_name(app), &**app)).collect();

        let mut uncompared = Vec::new();
        let mut old = Vec::new();
        for app in &from.applications {
            let counterpart = facts.counterpart(from.common_name(app), &theirs, |(name, _)| name);
            let column = counterpart.map_or(from.common_name(app), |(name, _)| name);
            match counterpart {
                _ if !app.is_rendered() => uncompared.push(left_out(column, app)),
                Some((_, other)) if !other.is_rendered() => {}
                Some((_, other)) => {
                    let [own, others] = [&**app, other].map(|app| app.application().destination.namespace.as_str());
                    let namespace = if facts.are_alike(own, others) { others } else { own };
                    old.push((column, namespace, facts.aligned_documents(app, other, options.limits)?));
                }
                None => old.push((column, &app.application().destination.namespace, app.documents().to_vec())),
            }
        }

        let mut after = Vec::new();
        for (column, app) in theirs {
            if uncompared.iter().any(|(name, _)| name == column) {
                continue;
            }
            match app.is_rendered() {
                true => after.push(Manifests { application: column, ..Manifests::of(to, app) }),
                false => uncompared.push(left_out(column, app)),
            }
        }

        let before: Vec<Manifests<'_>> = old
            .iter()
            .map(|(column, namespace, documents)| Manifests {
                application: column,
                column,
                namespace,
                documents,
                declaration: &Value::Null,
            })
            .collect();
        let applications = options.compare(&before, &after, [to, from], None)?;
        let notes = Vec::from_iter(facts.note());
        Ok(ClusterDiff {
            action: Action::Changed,
            applications,
            fact_names: FactNames::default(),
            uncompared,
            notes,
            effects: Effects::default(),
            behind_changes: Vec::new(),
        })
    }
}

/// Nobody can tell whether it is the same on both clusters, so only skipping it lets the comparison pass.
fn left_out(column: &str, app: &AppRender) -> (String, Uncompared) {
    let effect = if app.outcome.reason() == Some(Reason::Skipped) { Effect::None } else { Effect::Unknown };
    (column.to_owned(), Uncompared { app: app.app.clone(), outcome: app.outcome.clone(), effect })
}
