//! One object on its way through a build: its fields, and what it was called before.

use bstr::ByteSlice;

use std::sync::Arc;

use super::id::{Gvk, Id, names_of};
use super::trace::{Editor, FieldTrace};
use super::{linked, scalar};
use crate::formats::yaml::REPEATED_KEY;
use crate::model::{Annotate, Map, Result, Span, Text, Value, error};

/// Stands in for the annotations in which kustomize keeps an object's history, while a patch runs.
const HISTORY_NOTE: &str = "internal.config.kubernetes.io/previousNames";

#[derive(Clone, Debug)]
pub struct Object {
    /// Always a map. Whoever changes it outside [`Objects`](super::Objects) must call [`Object::refresh_id`].
    pub body: Value,
    id: Id,
    pub history: History,
    /// How many groups of [linked](super::linked) entries have been made.
    pub links: u32,
    /// In a build that is traced: the body as it was at the last step, and its trace.
    pub trace: Option<Box<(Value, Arc<FieldTrace>)>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// Oldest first. Each has its scope for a namespace.
    pub earlier_ids: Vec<Id>,
    pub prefixes: Vec<Text>,
    pub suffixes: Vec<Text>,
    pub is_generated: bool,
    pub needs_hash: bool,
    pub is_from_helm: bool,
    /// The `vars` that take their value from this object.
    pub variables: Vec<Text>,
}

impl Object {
    pub fn new(body: Value) -> Object {
        Object { id: Id::of(&body), body, history: History::default(), links: 0, trace: None }
    }

    /// Declares the trace of the body as it is now.
    pub fn start_trace(&mut self, trace: Arc<FieldTrace>) {
        self.trace = Some(Box::new((self.body.clone(), trace)));
    }

    /// Credits what has changed since the last step to `editor`, and returns the trace if the object has one.
    pub fn note(&mut self, editor: Option<&Editor<'_>>) -> Option<Arc<FieldTrace>> {
        let (was, trace) = &mut **self.trace.as_mut()?;
        *trace = trace.follow(was, &self.body, editor);
        *was = self.body.clone();
        Some(trace.clone())
    }

    pub fn id(&self) -> &Id {
        &self.id
    }

    pub fn first_id(&self) -> &Id {
        self.history.earlier_ids.first().unwrap_or(&self.id)
    }

    /// Every id that the object has had, the current one last.
    pub fn ids(&self) -> impl Iterator<Item = &Id> + Clone {
        self.history.earlier_ids.iter().chain([&self.id])
    }

    /// Where the object was written.
    pub fn origin(&self) -> Span {
        self.body.as_map().map_or_else(Span::default, |map| map.origin("kind"))
    }

    /// For a kind that only a schema file knows to have no namespace.
    pub fn make_cluster_wide(&mut self) {
        self.id.is_cluster_wide = true;
    }

    /// Notes the current id, before a step that may change it.
    pub fn remember_id(&mut self) {
        let id = self.id.normalised();
        if self.history.earlier_ids.last() != Some(&id) {
            self.history.earlier_ids.push(id);
        }
    }

    /// Takes up the earlier ids that an object brings along in kustomize's own annotations.
    pub fn recall_history(&mut self) {
        let Some(names) = self.annotation(HISTORY_NOTE) else { return };
        let listed = |name: &str| self.annotation(&format!("internal.config.kubernetes.io/{name}")).unwrap_or_default();
        let [namespaces, kinds] = ["previousNamespaces", "previousKinds"].map(listed);
        for ((name, namespace), kind) in names.split_str(",").zip(namespaces.split_str(",")).zip(kinds.split_str(",")) {
            let gvk = Gvk { kind: kind.into(), ..self.id.gvk.clone() };
            let id = Id { is_cluster_wide: gvk.is_cluster_wide(), gvk, name: name.into(), namespace: namespace.into() };
            self.history.earlier_ids.push(id.normalised());
        }
    }

    /// Makes one map of a repeated `metadata.annotations`, in which the first wins.
    ///
    /// kustomize rewrites the annotations of every object. It removes the first map, and sets its keys in the next.
    pub fn join_repeated_annotations(&mut self) {
        const REPEATED: &[u8] = b"\xffannotations";
        const _: () = assert!(REPEATED[0] == REPEATED_KEY);
        let Some(Value::List(later)) = self.body.dig("metadata").get(REPEATED).cloned() else { return };
        let Some(metadata) = self.metadata_mut() else { return };

        let mut joined = Map::new();
        for map in later.iter().rev().chain(metadata.get("annotations")).filter_map(Value::as_map) {
            map.entries().for_each(|(key, value, origin)| joined.insert_at(key, value.clone(), origin));
        }
        metadata.remove(REPEATED);
        metadata.insert("annotations", joined);
    }

    /// Reads the id from the body again. True if it has changed.
    pub fn refresh_id(&mut self) -> bool {
        let (gvk, (name, namespace)) = (Gvk::of(&self.body), names_of(&self.body));
        let is_new_kind = gvk != self.id.gvk;
        let has_changed = is_new_kind || name != self.id.name || namespace != self.id.namespace;
        if is_new_kind {
            for earlier in &mut self.history.earlier_ids {
                (earlier.gvk.group, earlier.gvk.version) = (gvk.group.clone(), gvk.version.clone());
            }
            (self.id.is_cluster_wide, self.id.gvk) = (gvk.is_cluster_wide(), gvk);
        }
        (self.id.name, self.id.namespace) = (name, namespace);
        has_changed
    }

    /// `metadata.labels` or `metadata.annotations`.
    pub fn metadata_map(&self, key: &str) -> Option<&Map> {
        self.body.get("metadata")?.get(key)?.as_map()
    }

    pub fn annotation(&self, key: &str) -> Option<Text> {
        self.metadata_map("annotations")?.get(key).map(scalar::spelling)
    }

    pub fn metadata_mut(&mut self) -> Option<&mut Map> {
        map_at(self.body.as_map_mut()?, "metadata").as_map_mut()
    }

    pub fn annotate(&mut self, key: &str, text: impl Into<Text>) {
        let annotations = self.metadata_mut().and_then(|metadata| map_at(metadata, "annotations").as_map_mut());
        if let Some(annotations) = annotations {
            annotations.insert(key, scalar::string(text));
        }
    }

    /// Makes the labels or annotations strings, leaves out those that `is_kept` refuses, and drops an empty map.
    pub fn tidy_metadata(&mut self, key: &str, is_kept: impl Fn(&[u8]) -> bool) {
        let Some(found) = self.body.get("metadata").and_then(|metadata| metadata.get(key)) else { return };
        let mut strings = found.as_map().map(scalar::strings_of).unwrap_or_default();
        strings.retain(|key, _| is_kept(key));
        let Some(metadata) = self.metadata_mut() else { return };
        if strings.is_empty() {
            metadata.remove(key);
        } else {
            metadata.insert(key, strings);
        }
    }

    /// Runs a patch on the body, and tells whether the history is still there.
    ///
    /// kustomize keeps the history in annotations. So an object that has one always has `metadata.annotations`,
    /// and a patch that drops those drops the history.
    pub(super) fn with_history_note<T>(&mut self, patch: impl FnOnce(&mut Value) -> T) -> (T, bool) {
        let History { earlier_ids, is_generated, is_from_helm, .. } = &self.history;
        if earlier_ids.is_empty() && !is_generated && !is_from_helm {
            return (patch(&mut self.body), true);
        }
        self.annotate(HISTORY_NOTE, Text::EMPTY);
        let result = patch(&mut self.body);
        let metadata = self.body.as_map_mut().and_then(|body| body.get_mut("metadata")?.as_map_mut());
        let note = metadata.and_then(|metadata| metadata.get_mut("annotations")?.as_map_mut()?.remove(HISTORY_NOTE));
        (result, note.is_some())
    }

    /// Runs an edit that writes over scalars, and passes each change on to the entries linked with it.
    pub fn edit_in_place<T>(&mut self, edit: impl FnOnce(&mut Value) -> T) -> T {
        if self.links == 0 { edit(&mut self.body) } else { linked::follow_changes(&mut self.body, edit) }
    }

    /// The body as plain data.
    pub fn into_data(mut self) -> Result<Value> {
        scalar::resolve(&mut self.body).within(|| self.id.to_string())?;
        Ok(self.body)
    }
}

/// The key's value, after putting a map in the place of none or null.
fn map_at<'a>(map: &'a mut Map, key: &str) -> &'a mut Value {
    if map.get(key).is_none_or(scalar::is_blank) {
        map.insert(key, Map::new());
    }
    map.get_mut(key).expect("the key has just been set")
}

/// Fails unless the body has a kind and a name. Lists need no name.
pub fn check_identity(body: &Value) -> Result<()> {
    let kind = body.get("kind").map(scalar::text).unwrap_or_default();
    if kind.is_empty() {
        let found = if body.as_map().is_some() { "an object with no `kind`" } else { "a document that is no map" };
        return Err(error!("found {found}").hint("every object needs `apiVersion`, `kind` and `metadata.name`"));
    }
    if names_of(body).0.is_empty() && !kind.ends_with(b"List") {
        return Err(
            error!("found a {kind} with no `metadata.name`").hint("give it a name; `generateName` is not enough")
        );
    }
    Ok(())
}
