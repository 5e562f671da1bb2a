//! Compares one cluster with itself: which applications and objects come, go or change.

use std::cell::LazyCell;

use super::edited::{Causes, EditedLine};
use super::ignore::Ignored;
use super::outline::Outline;
use crate::fleet::{AppRender, ClusterRender};
use crate::inspect::cluster::{is_copy_of_values, namespace_of, sync};
use crate::inspect::mask;
use crate::kube::{Scope, group_of};
use crate::manifests::documents::Document;
use crate::model::{FastMap, FastSet, Limits, OrderedMap, Result, Value};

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
    /// The changed fields that its Application lists under `ignoreDifferences`, as JSON pointers.
    pub unwatched: Vec<String>,
    /// It only repeats other changes, so a report for people leaves its lines out.
    pub is_folded: bool,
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
    /// The Application's own object.
    pub declaration: &'a Value,
}

impl<'a> Manifests<'a> {
    pub fn of(render: &'a ClusterRender, app: &'a AppRender) -> Manifests<'a> {
        let namespace = &app.application().destination.namespace;
        Manifests {
            application: app.name(),
            column: render.common_name(app),
            namespace,
            documents: app.documents(),
            declaration: &app.application().object,
        }
    }

    /// Whether both have the same texts in the same order, for the same namespace.
    fn is_same(&self, other: &Manifests<'_>) -> bool {
        (self.application, self.namespace, self.documents.len())
            == (other.application, other.namespace, other.documents.len())
            && self.documents.iter().zip(other.documents).all(|(one, other)| one.has_same_text(other))
    }

    fn diff(&self, action: Action, changes: Vec<ObjectChange>, hidden: usize) -> ApplicationDiff {
        let [application, column, namespace] = [self.application, self.column, self.namespace].map(String::from);
        ApplicationDiff { application, column, namespace, action, changes, hidden }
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
    /// How many changed fields were left out because the user ignores them.
    pub hidden: usize,
}

/// What makes two documents the same object. The API's version is not part of it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity<'a> {
    group: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    /// Counts earlier namesakes.
    repeat: usize,
}

type Objects<'a> = OrderedMap<Identity<'a>, &'a Document>;

/// What a comparison needs beside its two sides.
pub struct Comparing<'a> {
    /// Reads a document as it may be shown.
    pub read: &'a dyn Fn(&Document) -> Result<Value>,
    /// The scope of a group's kind. One that is not known is taken to have a namespace, as most have.
    pub scope_of: &'a dyn Fn(&str, &str) -> Option<Scope>,
    pub ignored: &'a Ignored,
    pub causes: Option<&'a Causes<'a>>,
}

/// The object, with its secrets masked unless they are asked for.
pub fn read_object(document: &Document, shows_secrets: bool, limits: &Limits) -> Result<Value> {
    let mut object = document.object(limits)?;
    if !shows_secrets {
        mask::secrets_in(&mut object);
    }
    Ok(object)
}

/// Every application of either side, the new side's order first.
pub fn compare<'a>(
    before: &'a [Manifests<'a>],
    after: &'a [Manifests<'a>],
    comparing: &Comparing<'_>,
) -> Result<Vec<ApplicationDiff>> {
    let mut pairs = OrderedMap::<&str, Pair<'_>>::default();
    for new in after {
        pairs.entry(new.application).or_default().new = Some(new);
    }
    for old in before {
        pairs.entry(old.application).or_default().old = Some(old);
    }

    let owners = LazyCell::new(|| {
        let owned = |new: &Manifests<'a>| {
            let column = new.column;
            index(new, comparing).into_keys().map(move |identity| (identity, column))
        };
        after.iter().flat_map(owned).collect::<FastMap<_, _>>()
    });
    let heir_of = |identity: &Identity<'a>| owners.get(identity).copied();
    let mut applications: Vec<ApplicationDiff> =
        pairs.values().map(|pair| pair.compare(comparing, &heir_of)).collect::<Result<_>>()?;

    // A value that reaches no other object shows only in the copy of all values.
    let mut changes: Vec<&mut ObjectChange> = applications.iter_mut().flat_map(|one| &mut one.changes).collect();
    if changes.iter().all(|change| change.is_folded) {
        changes.iter_mut().for_each(|change| change.is_folded = false);
    }
    Ok(applications)
}

/// One application, on the sides that have it.
#[derive(Default)]
struct Pair<'a> {
    old: Option<&'a Manifests<'a>>,
    new: Option<&'a Manifests<'a>>,
}

impl<'a> Pair<'a> {
    /// `heir_of` names the application that has an object on the new side.
    fn compare(
        &self,
        comparing: &Comparing<'_>,
        heir_of: &dyn Fn(&Identity<'a>) -> Option<&'a str>,
    ) -> Result<ApplicationDiff> {
        let manifests = self.new.or(self.old).expect("a pair has at least one side");
        let action = Action::between(self.old.is_some(), self.new.is_some());
        if self.old.zip(self.new).is_some_and(|(old, new)| old.is_same(new)) {
            return Ok(manifests.diff(action, Vec::new(), 0));
        }

        let old = self.old.map(|old| index(old, comparing)).unwrap_or_default();
        let new = self.new.map(|new| index(new, comparing)).unwrap_or_default();
        let names_in = |objects: &Objects<'a>| objects.keys().map(|one| (one.kind, one.name)).collect::<FastSet<_>>();
        let on_both_sides = LazyCell::new(|| &names_in(&old) & &names_in(&new));

        let mut changes = Vec::new();
        let mut hidden = 0;
        for identity in new.keys().chain(old.keys().filter(|identity| !new.contains_key(*identity))) {
            let was = old.get(identity).copied();
            let is = new.get(identity).copied();
            let Some(document) = is.or(was).filter(|_| was.map(|was| &was.text) != is.map(|is| &is.text)) else {
                continue;
            };
            let mut before = was.map(comparing.read).transpose()?;
            let mut after = is.map(comparing.read).transpose()?;
            if let (Some(before), Some(after)) = (&mut before, &after) {
                hidden += comparing.ignored.hide(before, after);
            }
            if before == after {
                continue;
            }
            mask::number(before.iter_mut().chain(&mut after));

            let mut change = change_of(document, identity, before.as_ref(), after.as_ref(), manifests.declaration);
            if change.action != Action::Changed && on_both_sides.contains(&(identity.kind, identity.name)) {
                identity.namespace.clone_into(&mut change.namespace);
            }
            if let Some(causes) = comparing.causes {
                change.causes = causes.of_object(before.as_ref().zip(was), after.as_ref().zip(is));
            }
            if change.action == Action::Removed
                && let Some(heir) = heir_of(identity)
            {
                change.reprieve = Some(Reprieve::MovesTo(heir.to_owned()));
            }
            changes.push(change);
        }
        Ok(manifests.diff(action, changes, hidden))
    }
}

fn index<'a>(manifests: &Manifests<'a>, comparing: &Comparing<'_>) -> Objects<'a> {
    let mut objects = Objects::default();
    let mut repeats = FastMap::default();
    for document in manifests.documents {
        let group = group_of(document.field("apiVersion"));
        let kind = document.field("kind");
        let namespace = namespace_of(document, (comparing.scope_of)(group, kind), manifests.namespace);
        let name = Some(document.field("metadata.name")).filter(|name| !name.is_empty());
        let name = name.unwrap_or(document.field("metadata.generateName"));
        let first = Identity { group, kind, namespace, name, repeat: 0 };
        let repeat = *repeats.entry(first.clone()).and_modify(|count| *count += 1).or_insert(0);
        objects.insert(Identity { repeat, ..first }, document);
    }
    objects
}

fn change_of(
    document: &Document,
    identity: &Identity<'_>,
    before: Option<&Value>,
    after: Option<&Value>,
    application: &Value,
) -> ObjectChange {
    let action = Action::between(before.is_some(), after.is_some());
    let outline = Outline::of(before, after);
    let is_unwatched =
        |pointer: &&String| sync::ignoring_rules(application, &document.head).any(|rule| sync::covers(rule, pointer));
    let is_never_pruned = sync::option(&document.head, &Value::Null, "Prune") == Some("false");
    ObjectChange {
        action,
        api_version: document.field("apiVersion").to_owned(),
        kind: identity.kind.to_owned(),
        namespace: document.field("metadata.namespace").to_owned(),
        name: identity.name.to_owned(),
        reprieve: (action == Action::Removed && is_never_pruned).then_some(Reprieve::NeverPruned),
        unwatched: outline.fields.iter().map(|field| &field.pointer).filter(is_unwatched).cloned().collect(),
        is_folded: is_copy_of_values(identity.kind, identity.name),
        outline,
        causes: Vec::new(),
    }
}
