//! Compares one cluster with itself: which applications and objects come, go or change.

use super::outline::Outline;
use crate::inspect::mask;
use crate::inspect::subject::Manifests;
use crate::manifests::Gvk;
use crate::manifests::documents::Document;
use crate::model::{FastMap, Limits, OrderedMap, Result, Text, Value};

/// In the order in which a reader should meet them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Action {
    Removed,
    Added,
    Changed,
}

impl Action {
    pub const ALL: [Action; 3] = [Action::Changed, Action::Added, Action::Removed];

    pub fn between(was_there: bool, is_there: bool) -> Action {
        match (was_there, is_there) {
            (true, false) => Action::Removed,
            (false, true) => Action::Added,
            _ => Action::Changed,
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct ObjectChange {
    pub action: Action,
    pub api_version: String,
    pub kind: String,
    /// Empty if the object names none, unless it moves because its application's destination does.
    pub namespace: String,
    pub name: String,
    /// For a removed object: why it may stay on the cluster all the same.
    pub reprieve: Option<Reprieve>,
    pub outline: Outline,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reprieve {
    /// This application has the object now.
    MovesTo(String),
    /// Its sync options hold `Prune=false`.
    NeverPruned,
}

pub struct ApplicationDiff {
    pub application: String,
    pub column: String,
    /// `Changed` if it is on both sides, even with no changes.
    pub action: Action,
    pub changes: Vec<ObjectChange>,
}

/// What makes two documents the same object. The API's version is not part of it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity<'a> {
    group: Text,
    kind: Text,
    namespace: &'a str,
    name: &'a str,
    /// Counts earlier namesakes.
    repeat: usize,
}

type Objects<'a> = OrderedMap<Identity<'a>, &'a Document>;

/// Reads a document as it may be shown.
pub type Read<'a> = &'a dyn Fn(&Document) -> Result<Value>;

/// The object, with its secrets masked unless they are asked for.
pub fn read_object(document: &Document, shows_secrets: bool, limits: &Limits) -> Result<Value> {
    let mut object = document.object(limits)?;
    if !shows_secrets {
        mask::secrets_in(&mut object);
    }
    Ok(object)
}

/// Every application of either side, the new side's order first.
pub fn compare(before: &[Manifests], after: &[Manifests], read: Read<'_>) -> Result<Vec<ApplicationDiff>> {
    let mut pairs = OrderedMap::<&str, (&Manifests, [Option<Objects<'_>>; 2])>::default();
    for (side, manifests) in after.iter().map(|new| (1, new)).chain(before.iter().map(|old| (0, old))) {
        pairs.entry(&manifests.application).or_insert((manifests, [None, None])).1[side] = Some(index(manifests));
    }
    let mut owners = FastMap::default();
    for (manifests, [_, new]) in pairs.values() {
        owners.extend(new.iter().flat_map(Objects::keys).map(|identity| (identity, &manifests.column)));
    }
    let none = Objects::default();
    let one = |(manifests, [old, new]): &(&Manifests, [Option<Objects<'_>>; 2])| {
        let action = Action::between(old.is_some(), new.is_some());
        let (old, new) = (old.as_ref().unwrap_or(&none), new.as_ref().unwrap_or(&none));
        let mut changes = Vec::new();
        for identity in new.keys().chain(old.keys().filter(|identity| !new.contains_key(*identity))) {
            if let Some(mut change) = change_of(identity, old, new, read)? {
                let heir = owners.get(identity).filter(|_| change.action == Action::Removed);
                change.reprieve = heir.map(|&heir| Reprieve::MovesTo(heir.clone())).or(change.reprieve);
                changes.push(change);
            }
        }
        Ok(ApplicationDiff {
            application: manifests.application.clone(),
            column: manifests.column.clone(),
            action,
            changes,
        })
    };
    pairs.values().map(one).collect()
}

fn index(manifests: &Manifests) -> Objects<'_> {
    let (mut objects, mut repeats) = (Objects::default(), FastMap::default());
    for (document, destination) in &manifests.documents {
        let gvk = Gvk::of(&document.head);
        // Without a cluster to ask, the name is the only sign that a custom kind has no namespace.
        let is_cluster_wide = gvk.is_cluster_wide() || gvk.kind.starts_with(b"Cluster");
        let namespace = match document.field("metadata.namespace") {
            _ if gvk.is_cluster_wide() => "",
            "" if !is_cluster_wide => destination,
            written => written,
        };
        let name = Some(document.field("metadata.name")).filter(|name| !name.is_empty());
        let name = name.unwrap_or(document.field("metadata.generateName"));
        let first = Identity { group: gvk.group, kind: gvk.kind, namespace, name, repeat: 0 };
        let repeat = *repeats.entry(first.clone()).and_modify(|count| *count += 1).or_insert(0);
        objects.insert(Identity { repeat, ..first }, document);
    }
    objects
}

fn change_of(
    identity: &Identity<'_>,
    old: &Objects<'_>,
    new: &Objects<'_>,
    read: Read<'_>,
) -> Result<Option<ObjectChange>> {
    let (was, is) = (old.get(identity).copied(), new.get(identity).copied());
    let Some(document) = is.or(was).filter(|_| was.map(|was| &was.text) != is.map(|is| &is.text)) else {
        return Ok(None);
    };
    let (before, after) = (was.map(read).transpose()?, is.map(read).transpose()?);
    if before == after {
        return Ok(None);
    }
    let action = Action::between(was.is_some(), is.is_some());
    let is_namesake = |other: &Identity<'_>| other.name == identity.name && other.kind == identity.kind;
    let has_moved = action != Action::Changed && if is.is_some() { old } else { new }.keys().any(is_namesake);
    Ok(Some(ObjectChange {
        action,
        api_version: document.field("apiVersion").to_owned(),
        kind: document.field("kind").to_owned(),
        namespace: if has_moved { identity.namespace } else { document.field("metadata.namespace") }.to_owned(),
        name: identity.name.to_owned(),
        reprieve: (action == Action::Removed && is_never_pruned(document)).then_some(Reprieve::NeverPruned),
        outline: Outline::of(before.as_ref(), after.as_ref()),
    }))
}

fn is_never_pruned(document: &Document) -> bool {
    let options = document.head.dig("metadata.annotations").get("argocd.argoproj.io/sync-options");
    options
        .and_then(Value::as_str)
        .is_some_and(|options| options.split(',').any(|option| option.trim() == "Prune=false"))
}
