//! Carries a trace through a step that changes its object. No transformer knows of traces: the object is compared
//! with what it was, and each field that differs names the step.

use std::sync::Arc;

use super::{BlockText, FieldTrace, Inner, Step};
use crate::formats::yaml::{REPEATED_KEY, TYPED_KEY};
use crate::manifests::json_patch::JsonPatch;
use crate::manifests::scalar;
use crate::model::{FastMap, FastSet, Map, Place, Span, Text, Value};

/// A patch or a transformer that touched a field.
#[derive(Clone, Debug)]
pub struct Edit {
    /// As in "the patch `replicas.yaml`".
    pub what: Arc<str>,
    pub place: Option<Place>,
    /// The field's content is now the edit's. A prefix, a suffix or a new tag keeps some of what was there.
    pub replaces: bool,
}

/// A step that may have changed objects.
#[derive(Clone)]
pub struct Editor<'a> {
    what: Arc<str>,
    origin: Span,
    replaces: bool,
    /// For a merge patch: its body, whose keys tell the line of each field that it sets.
    merged: Option<&'a Value>,
    operations: Option<&'a JsonPatch>,
    /// For a generator: the trace of the object that it made.
    made: Option<&'a Arc<FieldTrace>>,
    /// For a patch that is a text inside a file.
    inline: Option<&'a BlockText<'a>>,
}

impl<'a> Editor<'a> {
    /// A step that writes over fields.
    pub fn replacing(what: &str, origin: Span) -> Editor<'a> {
        Editor { what: what.into(), origin, replaces: true, merged: None, operations: None, made: None, inline: None }
    }

    /// A step that changes a part of a field's content.
    pub fn amending(what: &str, origin: Span) -> Editor<'a> {
        Editor { replaces: false, ..Editor::replacing(what, origin) }
    }

    /// A generator that merges into an object, or replaces it. `made` is the trace of what it made by itself.
    pub fn generating(made: &'a Arc<FieldTrace>) -> Editor<'a> {
        Editor { made: Some(made), ..Editor::replacing("a generator", Span::default()) }
    }

    pub fn with_text(self, inline: Option<&'a BlockText<'a>>) -> Editor<'a> {
        Editor { inline, ..self }
    }

    pub(in crate::manifests) fn with_merge(&self, merged: Option<&'a Value>) -> Editor<'a> {
        Editor { merged, ..self.clone() }
    }

    pub(in crate::manifests) fn with_operations(&self, operations: &'a JsonPatch) -> Editor<'a> {
        Editor { operations: Some(operations), ..self.clone() }
    }

    /// The edit of the field at `path`. `written` is the origin of the nearest key of the patch, if it has one.
    fn edit(&self, path: &[Step], written: Option<Span>) -> Edit {
        let written = written.or_else(|| self.operations?.origin_of_change(path));
        let in_text = |written: Span| self.inline?.span_at(written.offset()).place();
        let place = written.and_then(|written| written.place().or_else(|| in_text(written)));
        let place = place.or_else(|| self.made?.nearest(path).place.clone());
        Edit { what: self.what.clone(), place: place.or_else(|| self.origin.place()), replaces: self.replaces }
    }
}

/// The part of a merge patch that meets one field.
#[derive(Clone, Copy, Default)]
struct Patched<'a> {
    value: Option<&'a Value>,
    origin: Option<Span>,
}

impl<'a> Patched<'a> {
    fn entry(self, name: &Text) -> Patched<'a> {
        match self.value.and_then(Value::as_map).and_then(|map| Some((map.get(name)?, map.origin(name)))) {
            Some((value, origin)) => Patched { value: Some(value), origin: Some(origin) },
            None => Patched { value: None, ..self },
        }
    }

    fn item(self, item: &Value) -> Patched<'a> {
        let items = self.value.map_or(&[][..], Value::items);
        let is_it = |own: &&Value| is_same(own, item) || name_of(own).is_some_and(|name| Some(name) == name_of(item));
        Patched { value: items.iter().find(is_it), ..self }
    }
}

/// The entries of a map, without kustomize's notes about its keys.
pub(super) fn own_entries(map: &Map) -> impl Iterator<Item = (&Text, &Value, Span)> {
    map.entries().filter(|(name, ..)| !matches!(name.first(), Some(&(REPEATED_KEY | TYPED_KEY))))
}

/// What tells an item of a list from the others, by the keys that Kubernetes merges lists by.
fn name_of(item: &Value) -> Option<Text> {
    const MERGE_KEYS: [&str; 6] = ["mountPath", "name", "containerPort", "port", "ip", "type"];
    MERGE_KEYS.iter().find_map(|key| item.get(key)).map(scalar::spelling)
}

/// Steps change the type and the style of scalars on the way, so those are compared by their spelling.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Map(one), Value::Map(other)) => {
            let has_each =
                || own_entries(one).all(|(name, value, _)| other.get(name).is_some_and(|own| is_same(value, own)));
            one.is_same(other) || (own_entries(one).count() == own_entries(other).count() && has_each())
        }
        (Value::List(one), Value::List(other)) => {
            Arc::ptr_eq(one, other)
                || (one.len() == other.len() && one.iter().zip(other.iter()).all(|(a, b)| is_same(a, b)))
        }
        (Value::Map(_) | Value::List(_), _) | (_, Value::Map(_) | Value::List(_)) => false,
        _ if one == other || scalar::spelling(one) == scalar::spelling(other) => true,
        _ => typed(one) == typed(other),
    }
}

fn typed(value: &Value) -> Value {
    let mut value = value.clone();
    match (scalar::resolve(&mut value), value) {
        (Ok(()), Value::Int(integer)) => Value::Float(integer as f64),
        (_, value) => value,
    }
}

/// For each item of `new`, the position of the item of `old` that it was.
pub fn match_items(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let token = |item: &Value| name_of(item).unwrap_or_else(|| scalar::spelling(item));
    let mut waiting = FastMap::<Text, Vec<usize>>::default();
    for (position, item) in old.iter().enumerate().rev() {
        waiting.entry(token(item)).or_default().push(position);
    }
    let mut matches: Vec<Option<usize>> = new.iter().map(|item| waiting.get_mut(&token(item))?.pop()).collect();

    // An item that stands where one has gone is that one, changed.
    let mut is_taken = vec![false; old.len()];
    matches.iter().flatten().for_each(|position| is_taken[*position] = true);
    for (position, found) in matches.iter_mut().enumerate().filter(|_| old.len() == new.len()) {
        if found.is_none() && !is_taken[position] {
            *found = Some(position);
        }
    }
    matches
}

impl FieldTrace {
    /// The trace of `new`, which an `editor` made of `old`. Without an editor, a change is nobody's.
    pub fn follow(self: &Arc<Self>, old: &Value, new: &Value, editor: Option<&Editor<'_>>) -> Arc<FieldTrace> {
        let patched = Patched { value: editor.and_then(|editor| editor.merged), origin: None };
        Follower { editor, path: Vec::new() }.field(self, old, new, patched)
    }
}

struct Follower<'a> {
    editor: Option<&'a Editor<'a>>,
    path: Vec<Step>,
}

impl Follower<'_> {
    fn edit(&self, patched: Patched<'_>) -> Option<Edit> {
        Some(self.editor?.edit(&self.path, patched.origin))
    }

    /// A merge patch sets a field even to the value that it has, unless it only names the object or the item by it.
    fn is_set_again(&self, patched: Patched<'_>) -> bool {
        let is_name = |name: &Text| ["apiVersion", "kind", "name", "namespace"].iter().any(|own| name == own);
        patched.value.is_some() && !matches!(self.path.last(), Some(Step::Key(name)) if is_name(name))
    }

    fn field(&mut self, trace: &Arc<FieldTrace>, old: &Value, new: &Value, patched: Patched<'_>) -> Arc<FieldTrace> {
        if !self.is_set_again(patched) && is_same(old, new) {
            return trace.clone();
        }
        let mut followed = trace.without_fields();
        let lost: Vec<Step> = match (old, new, &trace.inner) {
            (Value::Map(old), Value::Map(new), Inner::Map(fields)) if !new.is_empty() => {
                let known: FastMap<&Text, &Arc<FieldTrace>> =
                    fields.iter().map(|(name, field)| (name, field)).collect();
                let entries = own_entries(new).map(|(name, value, _)| {
                    let was = old.get(name).map(|old| (old, known.get(name).copied()));
                    (name.clone(), self.below(Step::Key(name.clone()), trace, was, value, patched.entry(name)))
                });
                followed.inner = Inner::Map(entries.collect());
                own_entries(old)
                    .filter(|(name, ..)| !new.contains(name))
                    .map(|(name, ..)| Step::Key(name.clone()))
                    .collect()
            }
            (Value::List(old), Value::List(new), Inner::List(fields)) if !new.is_empty() => {
                let matches = match_items(old, new);
                let items = new.iter().zip(&matches).enumerate().map(|(index, (item, position))| {
                    let was = position.map(|position| (&old[position], fields.get(position)));
                    self.below(Step::Index(index), trace, was, item, patched.item(item))
                });
                followed.inner = Inner::List(items.collect());
                let kept: FastSet<&usize> = matches.iter().flatten().collect();
                (0..old.len()).filter(|position| !kept.contains(position)).map(Step::Index).collect()
            }
            _ => {
                followed.inner = self.added(trace, new, patched).inner.clone();
                followed.edits.extend(self.edit(patched).filter(|_| matches!(followed.inner, Inner::Leaf)));
                Vec::new()
            }
        };
        for step in lost {
            self.path.push(step);
            let edit = self.edit(patched).map(|edit| Edit { replaces: false, ..edit });
            self.path.pop();
            let position = |edit: &Edit| (edit.what.clone(), edit.place.as_ref().map(|place| place.range.start));
            let edit = edit.filter(|edit| followed.edits.last().map(position) != Some(position(edit)));
            followed.edits.extend(edit);
        }
        Arc::new(followed)
    }

    /// The trace of a field of `holder`. `was` is its earlier value and trace, if it was there.
    fn below(
        &mut self,
        step: Step,
        holder: &FieldTrace,
        was: Option<(&Value, Option<&Arc<FieldTrace>>)>,
        new: &Value,
        patched: Patched<'_>,
    ) -> Arc<FieldTrace> {
        self.path.push(step);
        let trace = match was {
            Some((old, Some(trace))) => self.field(trace, old, new, patched),
            // The trace knows the key in another spelling, as `true` for `on`.
            Some((old, None)) => self.field(&FieldTrace::of_value(old, holder.place.as_ref()), old, new, patched),
            None => self.added(holder, new, patched),
        };
        self.path.pop();
        trace
    }

    /// The trace of a field that the step has written.
    fn added(&mut self, holder: &FieldTrace, new: &Value, patched: Patched<'_>) -> Arc<FieldTrace> {
        let edit = self.edit(patched);
        let place = edit.as_ref().and_then(|edit| edit.place.clone()).or_else(|| holder.place.clone());
        let mut trace = FieldTrace { place, ..FieldTrace::default() };
        trace.inner = match new {
            Value::Map(map) if !map.is_empty() => {
                let entries = own_entries(map).map(|(name, value, _)| {
                    (name.clone(), self.below(Step::Key(name.clone()), &trace, None, value, patched.entry(name)))
                });
                Inner::Map(entries.collect())
            }
            Value::List(items) if !items.is_empty() => {
                let items = items.iter().enumerate();
                Inner::List(
                    items
                        .map(|(index, item)| self.below(Step::Index(index), &trace, None, item, patched.item(item)))
                        .collect(),
                )
            }
            _ => {
                trace.edits.extend(edit);
                Inner::Leaf
            }
        };
        Arc::new(trace)
    }
}
