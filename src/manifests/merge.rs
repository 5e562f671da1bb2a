//! Strategic merge, with the results of kyaml's `merge2`.
//!
//! The whole object is visited, also where the patch is silent: there a key with no value is dropped, and so is a
//! repeat in a merged list.

use smallvec::SmallVec;

use super::schema::Node;
use super::{Schema, linked, scalar};
use crate::formats::yaml::REPEATED_KEY;
use crate::model::{Error, Map, Result, Span, Text, Value, error};

const DIRECTIVE: &str = "$patch";

/// What is merged into a node.
#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    Nothing,
    Patch(&'a Value),
    /// The node has been copied from the patch, and still holds its nulls and directives.
    Itself,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Directive {
    Merge,
    Replace,
    Delete,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Kept,
    Deleted,
}

pub(super) struct Merger<'a> {
    pub(super) schema: &'a Schema,
    /// The way to the fault, innermost first. It is filled while an error returns.
    trail: Vec<Text>,
    linked_changes: Vec<(Span, Value)>,
}

/// Merges `patch` into `body`.
pub fn merge(body: &mut Value, patch: &Value, schema: &Schema) -> Result<Outcome> {
    let mut merger = Merger { schema, trail: Vec::new(), linked_changes: Vec::new() };
    let outcome = merger.node(body, Change::Patch(patch), Node::Unknown).map_err(|error| {
        let path: Vec<_> = merger.trail.iter().rev().map(Text::lossy).collect();
        if path.is_empty() { error } else { error.prefixed(format_args!("cannot merge at `{}`", path.join("."))) }
    })?;
    linked::spread(body, &merger.linked_changes);
    Ok(outcome)
}

/// The directive of a map in a patch.
pub(super) fn directive_of(map: &Value) -> Result<Directive> {
    let Some(word) = map.get(DIRECTIVE).map(scalar::spelling) else { return Ok(Directive::Merge) };
    match &*word {
        b"merge" => Ok(Directive::Merge),
        b"replace" => Ok(Directive::Replace),
        b"delete" => Ok(Directive::Delete),
        _ => Err(error!("unknown directive `{DIRECTIVE}: {word}`").hint("use `delete`, `replace` or `merge`")),
    }
}

/// Takes a list's directive out of it. That is an item with no other key.
fn take_list_directive(items: &mut Vec<Value>) -> Result<Directive> {
    let first = items.iter().find(|item| item.get(DIRECTIVE).is_some());
    let Some(item) = first.filter(|item| item.as_map().is_some_and(|map| map.len() == 1)) else {
        return Ok(Directive::Merge);
    };
    let directive = directive_of(item)?;
    items.retain(|item| item.get(DIRECTIVE).is_none() || directive_of(item).ok() != Some(directive));
    Ok(directive)
}

impl<'a> Merger<'a> {
    pub(super) fn node(&mut self, node: &mut Value, change: Change<'_>, mut place: Node<'a>) -> Result<Outcome> {
        if let Change::Patch(patch) = change {
            if scalar::is_null(patch) {
                return Ok(Outcome::Deleted);
            }
            if scalar::is_scalar(node) && scalar::is_scalar(patch) {
                scalar::overwrite(node, scalar::spelling(patch), scalar::tag(patch));
                return Ok(Outcome::Kept);
            }
            if scalar::is_null(node) {
                *node = patch.clone();
                return self.added(node, place);
            }
            if std::mem::discriminant(node) != std::mem::discriminant(patch) {
                return Err(mismatch(node, patch));
            }
        }
        match node {
            Value::Map(_) => {
                if let Node::Unknown = place {
                    place = self.schema.of_object(node);
                }
                if let (Node::Unknown, Change::Patch(patch)) = (place, change) {
                    place = self.schema.of_object(patch);
                }
                self.map(node, change, place)
            }
            Value::List(_) => self.list(node, change, place),
            _ if scalar::is_null(node) => {
                let is_spelled_out = matches!(change, Change::Nothing) && !scalar::spelling(node).is_empty();
                Ok(if is_spelled_out { Outcome::Kept } else { Outcome::Deleted })
            }
            _ => {
                scalar::quote_if_ambiguous(node);
                Ok(Outcome::Kept)
            }
        }
    }

    /// Cleans a copy of the patch that stands where the object had nothing.
    pub(super) fn added(&mut self, node: &mut Value, place: Node<'a>) -> Result<Outcome> {
        if let (Value::List(_), Some(keys)) = (&*node, place.merge_keys()) {
            // kyaml looks for no directive in a list that is new.
            return self.join(node, None, true, &keys, place).map(|()| Outcome::Kept);
        }
        if directive_of(node).is_err() {
            return self.entries(node, Change::Itself, place).map(|()| Outcome::Kept);
        }
        self.node(node, Change::Itself, place)
    }

    fn map(&mut self, node: &mut Value, mut change: Change<'_>, place: Node<'a>) -> Result<Outcome> {
        let directive = match change {
            Change::Nothing => Directive::Merge,
            Change::Patch(patch) => directive_of(patch)?,
            Change::Itself => directive_of(node)?,
        };
        match (directive, change) {
            (Directive::Delete, _) => return Ok(Outcome::Deleted),
            (Directive::Replace, Change::Patch(patch)) => (*node, change) = (patch.clone(), Change::Itself),
            _ => {}
        }
        if let (Change::Itself, Value::Map(map)) = (change, &mut *node) {
            map.remove(DIRECTIVE);
        }
        self.entries(node, change, place).map(|()| Outcome::Kept)
    }

    fn entries(&mut self, node: &mut Value, change: Change<'_>, place: Node<'a>) -> Result<()> {
        let Value::Map(map) = node else { return Ok(()) };
        let (patch, for_others) = match change {
            Change::Patch(patch) => (patch.as_map(), Change::Nothing),
            other => (None, other),
        };
        let mut deleted = SmallVec::<[Text; 2]>::new();
        for (key, value) in map.iter_mut().filter(|(key, _)| !patch.is_some_and(|patch| patch.contains(key))) {
            let place = if scalar::is_scalar(value) { Node::Unknown } else { self.schema.field(place, key) };
            if self.node(value, for_others, place).inspect_err(|_| self.trail.push(key.clone()))? == Outcome::Deleted
                && !scalar::is_key_note(key)
            {
                deleted.push(key.clone());
            }
        }
        if !deleted.is_empty() {
            deleted.sort_unstable();
            map.retain(|key, _| deleted.binary_search(key).is_err());
        }
        patch.map_or(Ok(()), |patch| self.patched_entries(map, patch, place))
    }

    fn patched_entries(&mut self, map: &mut Map, patch: &Map, place: Node<'a>) -> Result<()> {
        // Of a patch's repeated key the first value counts, and a key that the object has keeps its quotes.
        let is_moot = |key: &Text| scalar::is_key_note(key) && (key[0] == REPEATED_KEY || map.contains(&key[1..]));
        let mut entries: Vec<_> = patch.entries().filter(|(key, ..)| **key != DIRECTIVE && !is_moot(key)).collect();
        entries.sort_unstable_by_key(|(key, ..)| *key);
        for (key, value, written_at) in entries {
            let (place, origin) = (self.schema.field(place, key), map.origin(key));
            let outcome = if let Some(node) = map.get_mut(key) {
                let outcome = self.node(node, Change::Patch(value), place);
                if linked::is_link(origin) && matches!(outcome, Ok(Outcome::Kept)) {
                    self.linked_changes.push((origin, node.clone()));
                }
                outcome
            } else {
                let mut node = value.clone();
                let outcome = self.added(&mut node, place);
                map.insert_at(key, node, written_at);
                outcome
            };
            if outcome.inspect_err(|_| self.trail.push(key.clone()))? == Outcome::Deleted {
                map.remove(key);
            }
        }
        Ok(())
    }

    fn list(&mut self, node: &mut Value, change: Change<'_>, place: Node<'a>) -> Result<Outcome> {
        let Some(keys) = place.merge_keys() else {
            if let Change::Patch(patch) = change {
                *node = patch.clone();
            }
            return Ok(Outcome::Kept);
        };
        let mut patch = match change {
            Change::Nothing => return self.join(node, None, false, &keys, place).map(|()| Outcome::Kept),
            Change::Patch(patch) => patch.items().to_vec(),
            Change::Itself => node.items().to_vec(),
        };
        match (take_list_directive(&mut patch)?, change) {
            (Directive::Delete, _) => return Ok(Outcome::Deleted),
            (Directive::Merge, Change::Patch(_)) => self.join(node, Some(&patch), false, &keys, place)?,
            _ => {
                *node = patch.into();
                self.join(node, None, true, &keys, place)?;
            }
        }
        Ok(Outcome::Kept)
    }

    pub(super) fn note_item(&mut self, keys: &[Text], values: &[Text]) {
        if let (Some(key), Some(value)) = (keys.first(), values.first()) {
            self.trail.push(format!("[{key}={value}]").into());
        }
    }
}

#[cold]
fn mismatch(node: &Value, patch: &Value) -> Error {
    error!("the patch has {}, but the object has {}", patch.describe(), node.describe())
        .hint("to change a field's type, use a JSON patch with `op: replace`")
}
