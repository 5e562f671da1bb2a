//! Adds to a failed assertion which template line wrote the field, and from which values.

use std::sync::Arc;

use crate::inspect::key::{self, Key};
use crate::manifests::trace::{FieldTrace, Inner, Step, ValueOrigin};
use crate::model::Error;

/// A note names this many keys.
const MOST_KEYS_SHOWN: usize = 6;

/// The field that a failure is about.
pub struct Culprit {
    /// The position of the failure among those of its test.
    pub failure: usize,
    pub template: String,
    pub document: usize,
    pub steps: Vec<Step>,
}

/// `document` is the trace of the document in which `steps` lead to the field.
pub fn explain(mut error: Error, document: &FieldTrace, steps: &[Step]) -> Error {
    let Some(field) = steps.iter().try_fold(document, child) else { return error };
    let Some(place) = &field.place else { return error };
    let subject = if steps.is_empty() { "the document".into() } else { format!("`{}`", dotted(steps)) };
    let caller = field.caller.as_ref().map(|caller| format!(", which {caller} includes")).unwrap_or_default();
    error = error.note(format!("{subject} is written at {place}{caller}"));

    let mut values = Vec::new();
    let mut conditions = Vec::new();
    if steps.is_empty() {
        conditions.extend(&field.reasons.conditions);
    } else {
        field.for_each_leaf(&mut Vec::new(), &mut |_, leaf| {
            values.extend(&leaf.reasons.values);
            conditions.extend(&leaf.reasons.conditions);
        });
    }
    conditions.retain(|condition| !values.iter().any(|value| value.key == condition.key));

    for (relation, keys) in [("is made from", values), ("depends on", conditions)] {
        if !keys.is_empty() {
            error = error.note(format!("it {relation} {}", listed(&keys)));
        }
    }
    error
}

fn child<'a>(field: &'a FieldTrace, step: &Step) -> Option<&'a FieldTrace> {
    match (&field.inner, step) {
        (Inner::Map(fields), Step::Key(key)) => fields.iter().find(|(name, _)| name == key).map(|(_, inner)| &**inner),
        (Inner::List(items), Step::Index(index)) => items.get(*index).map(Arc::as_ref),
        _ => None,
    }
}

fn dotted(steps: &[Step]) -> Key {
    let convert = |step: &Step| match step {
        Step::Key(name) => key::Step::Key(name.clone()),
        Step::Index(index) => key::Step::Index(*index),
    };
    Key(steps.iter().map(convert).collect())
}

/// Each key once, with the place that sets it.
fn listed(keys: &[&Arc<ValueOrigin>]) -> String {
    let describe = |value: &&Arc<ValueOrigin>| {
        let place = value.origin.place().map_or_else(|| "not set".into(), |place| place.to_string());
        format!("`{}` ({place})", dotted(&value.key))
    };
    let mut described: Vec<String> = keys.iter().map(describe).collect();
    described.sort();
    described.dedup();

    if let more @ 1.. = described.len().saturating_sub(MOST_KEYS_SHOWN) {
        described.truncate(MOST_KEYS_SHOWN);
        described.push(format!("and {more} more"));
    }
    described.join(", ")
}
