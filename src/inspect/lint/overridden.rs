//! `overridden-key`: a key of a pattern that templates read, but to which a higher layer always gives another value.

use super::places::View;
use super::written::{WrittenLayer, override_origin};
use super::{Finding, Rule};
use crate::fleet::{AppRender, is_true};
use crate::inspect::key::Key;
use crate::model::{FastSet, Map, OrderedMap, Span, Text, Value, error};
use crate::values::{Layer, Stack};

#[derive(Default)]
pub struct Usage {
    /// The keys whose value has reached a template somewhere.
    effective: FastSet<Span>,
    /// Those that lost somewhere, each with the line that beat it there.
    beaten: OrderedMap<Span, (Key, Span)>,
}

/// One application's layers, and what its templates read of them.
pub struct Reading<'a> {
    pub view: &'a View<'a>,
    pub app: &'a AppRender,
    pub stack: &'a Stack,
    pub read: &'a FastSet<Span>,
}

impl Usage {
    /// Only where a key is read does it matter whether it wins.
    pub fn note(&mut self, reading: &Reading<'_>, layers: &[WrittenLayer]) {
        for layer in layers.iter().filter(|layer| layer.file.is_some()) {
            self.compare(reading, &layer.values, &reading.stack.merged, &mut Vec::new());
        }
    }

    fn compare(&mut self, reading: &Reading<'_>, written: &Map, merged: &Map, path: &mut Vec<Text>) {
        for (key, value, origin) in written.entries().filter(|(.., origin)| reading.read.contains(origin)) {
            path.push(key.clone());
            match (value.as_map(), merged.get(key)) {
                (Some(inner), Some(Value::Map(result))) => self.compare(reading, inner, result, path),
                // A blank is a placeholder, and is meant to be overridden.
                (_, result) if result == Some(value) || is_blank(value) => {
                    self.effective.insert(origin);
                }
                _ => {
                    let key_path = Key::of_names(path);
                    match winner(reading, &key_path, merged.origin(key)).filter(|winner| *winner != origin) {
                        Some(winner) => _ = self.beaten.entry(origin).or_insert((key_path, winner)),
                        None => _ = self.effective.insert(origin),
                    }
                }
            }
            path.pop();
        }
    }

    pub fn add(&mut self, other: Usage) {
        self.effective.extend(other.effective);
        for (origin, loss) in other.beaten {
            self.beaten.entry(origin).or_insert(loss);
        }
    }

    /// With gaps there are none, since a key may win where nobody has looked.
    pub fn findings(&self, has_gaps: bool) -> Vec<Finding> {
        let dead = self.beaten.iter().filter(|(origin, _)| !has_gaps && !self.effective.contains(origin));
        let finding = |(origin, (key, winner)): (&Span, &(Key, Span))| {
            let report = error!("`{key}` never counts here, because a higher layer always overrides it")
                .at_span(*origin)
                .note(format!("{} is one that does", winner.place()?))
                .hint("remove it, or move it to a higher layer; `pattern explain KEY --all` shows who decides");
            Some(Rule::OverriddenKey.warning(report))
        };
        dead.filter_map(finding).collect()
    }
}

/// `false` and 0 are values like any other.
fn is_blank(value: &Value) -> bool {
    !is_true(value) && !matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_))
}

/// The line that decides a key. `None` if that is a fact or a flag, or a file that only a made-up fact has chosen.
fn winner(reading: &Reading<'_>, key: &Key, merged_origin: Span) -> Option<Span> {
    let by_override = reading.stack.layers.iter().rev().find_map(|layer| match layer {
        Layer::Parameter(parameter) if parameter.key == key.to_string() => override_origin(reading.app, parameter),
        _ => None,
    });
    let origin = by_override.unwrap_or(merged_origin);

    let file = origin.place()?.source;
    let facts = &reading.view.render.cluster.facts;
    let is_by_chance = facts.made_up().into_iter().any(|name| file.name.contains(facts.text(name)));
    (!is_by_chance).then_some(origin)
}
