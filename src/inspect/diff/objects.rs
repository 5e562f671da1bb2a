//! Compares one cluster with itself: which applications and objects come, go or change.

use std::cell::LazyCell;

use super::edited::{Causes, EditedLine};
use super::outline::Outline;
use crate::fleet::{AppRender, ClusterRender};
use crate::inspect::mask;
use crate::manifests::Gvk;
use crate::manifests::documents::Document;
use crate::model::{FastMap, FastSet, Limits, OrderedMap, Result, Text, Value};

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
    /// The edited lines that led to it, as far as the traces tell.
    pub causes: Vec<EditedLine>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reprieve {
    /// This application has the object now.
    MovesTo(String),
    /// Its sync options hold `Prune=false`.
    NeverPruned,
}

/// The objects of one application on one side.
#[derive(Clone, Copy)]
pub struct Manifests<'a> {
    pub application: &'a str,
    /// The name that the application has on every cluster.
    pub column: &'a str,
    /// Where an object goes that names no namespace.
    pub namespace: &'a str,
    pub documents: &'a [Document],
}

impl<'a> Manifests<'a> {
    pub fn of(render: &'a ClusterRender, app: &'a AppRender) -> Manifests<'a> {
        let namespace = &app.application().destination.namespace;
        Manifests { application: app.name(), column: render.common_name(app), namespace, documents: app.documents() }
    }
}

pub struct ApplicationDiff {
    pub application: String,
    pub column: String,
    /// That of its destination.
    pub namespace: String,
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
pub fn compare(
    before: &[Manifests<'_>],
    after: &[Manifests<'_>],
    read: Read<'_>,
    causes: Option<&Causes<'_>>,
) -> Result<Vec<ApplicationDiff>> {
    let mut pairs = OrderedMap::<&str, (&Manifests<'_>, [Option<Objects<'_>>; 2])>::default();
    for (side, manifests) in after.iter().map(|new| (1, new)).chain(before.iter().map(|old| (0, old))) {
        pairs.entry(manifests.application).or_insert((manifests, [None, None])).1[side] = Some(index(manifests));
    }
    let mut owners = FastMap::default();
    for (manifests, [_, new]) in pairs.values() {
        owners.extend(new.iter().flat_map(Objects::keys).map(|identity| (identity, manifests.column)));
    }
    let none = Objects::default();
    let one = |(manifests, [old, new]): &(&Manifests<'_>, [Option<Objects<'_>>; 2])| {
        let action = Action::between(old.is_some(), new.is_some());
        let (old, new) = (old.as_ref().unwrap_or(&none), new.as_ref().unwrap_or(&none));
        let names_in =
            |objects: &Objects<'_>| objects.keys().map(|one| (one.kind.clone(), one.name.to_owned())).collect();
        let on_both_sides = LazyCell::new(|| {
            let (old_names, new_names): (FastSet<_>, FastSet<_>) = (names_in(old), names_in(new));
            old_names.intersection(&new_names).cloned().collect::<FastSet<_>>()
        });
        let has_namesake =
            |identity: &Identity<'_>| on_both_sides.contains(&(identity.kind.clone(), identity.name.to_owned()));

        let mut changes = Vec::new();
        for identity in new.keys().chain(old.keys().filter(|identity| !new.contains_key(*identity))) {
            if let Some(mut change) = change_of(identity, old, new, &has_namesake, read, causes)? {
                let heir = owners.get(identity).filter(|_| change.action == Action::Removed);
                change.reprieve = heir.map(|&heir| Reprieve::MovesTo(heir.to_owned())).or(change.reprieve);
                changes.push(change);
            }
        }
        Ok(ApplicationDiff {
            application: manifests.application.to_owned(),
            column: manifests.column.to_owned(),
            namespace: manifests.namespace.to_owned(),
            action,
            changes,
        })
    };
    pairs.values().map(one).collect()
}

fn index<'a>(manifests: &Manifests<'a>) -> Objects<'a> {
    let (mut objects, mut repeats) = (Objects::default(), FastMap::default());
    for document in manifests.documents {
        let gvk = Gvk::of(&document.head);
        // Without a cluster to ask, the name is the only sign that a custom kind has no namespace.
        let is_cluster_wide = gvk.is_cluster_wide() || gvk.kind.starts_with(b"Cluster");
        let namespace = match document.field("metadata.namespace") {
            _ if gvk.is_cluster_wide() => "",
            "" if !is_cluster_wide => manifests.namespace,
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
    has_namesake: &dyn Fn(&Identity<'_>) -> bool,
    read: Read<'_>,
    causes: Option<&Causes<'_>>,
) -> Result<Option<ObjectChange>> {
    let (was, is) = (old.get(identity).copied(), new.get(identity).copied());
    let Some(document) = is.or(was).filter(|_| was.map(|was| &was.text) != is.map(|is| &is.text)) else {
        return Ok(None);
    };
    let mut before = was.map(read).transpose()?;
    let mut after = is.map(read).transpose()?;
    if before == after {
        return Ok(None);
    }
    mask::number(before.iter_mut().chain(&mut after));

    let action = Action::between(was.is_some(), is.is_some());
    let has_moved = action != Action::Changed && has_namesake(identity);
    Ok(Some(ObjectChange {
        action,
        api_version: document.field("apiVersion").to_owned(),
        kind: document.field("kind").to_owned(),
        namespace: if has_moved { identity.namespace } else { document.field("metadata.namespace") }.to_owned(),
        name: identity.name.to_owned(),
        reprieve: (action == Action::Removed && is_never_pruned(document)).then_some(Reprieve::NeverPruned),
        outline: Outline::of(before.as_ref(), after.as_ref()),
        causes: causes
            .map_or_else(Vec::new, |causes| causes.of_object(before.as_ref().zip(was), after.as_ref().zip(is))),
    }))
}

fn is_never_pruned(document: &Document) -> bool {
    let options = document.head.dig("metadata.annotations").get("argocd.argoproj.io/sync-options");
    options
        .and_then(Value::as_str)
        .is_some_and(|options| options.split(',').any(|option| option.trim() == "Prune=false"))
}
