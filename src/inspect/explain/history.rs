//! What each layer does to one key, and which of them decides.

use super::Subject;
use super::layers::{Kind, Layer};
use crate::inspect::key::{Key, Step, nearest_key};
use crate::inspect::mask;
use crate::model::{Error, Result, Span, Value, error};

/// What one layer's value does to the final value of a key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Influence {
    Overridden,
    /// Its map is one of several that make up the value.
    Merged,
    Wins,
    /// It decides that the key has no value.
    Deletes,
}

impl Influence {
    pub fn name(self) -> &'static str {
        ["overridden", "merged", "wins", "deletes"][self as usize]
    }
}

/// What one layer says about a key.
pub(super) struct Change<'a> {
    pub layer: &'a Layer,
    pub origin: Span,
    pub value: Value,
    /// Set if the layer does not reach the key, but replaces this one above it.
    pub above: Option<Key>,
    pub influence: Influence,
}

/// The answer of `explain KEY` for one subject.
pub struct Explanation<'a> {
    pub(super) subject: &'a Subject,
    pub(super) key: Key,
    pub(super) value: Option<&'a Value>,
    pub(super) changes: Vec<Change<'a>>,
    /// For a map: each value in it, with the change that decides it.
    pub(super) leaves: Vec<(Key, Change<'a>)>,
    /// The applications that see another value, each with what decides it.
    pub(super) differing: Vec<Differing>,
}

pub(super) struct Differing {
    pub application: String,
    pub value: Value,
    pub source: String,
}

impl Layer {
    fn change(&self, key: &Key) -> Option<Change<'_>> {
        let mut here = &self.values;
        let mut origin = self.origin;
        let change = |value: &Value, origin, above| {
            Some(Change { layer: self, origin, value: value.clone(), above, influence: Influence::Overridden })
        };
        // The first list on the way, which takes the place of the one below as a whole.
        let mut list = None;
        for (depth, step) in key.0.iter().enumerate() {
            let above = || Key(key.0[..depth].to_vec());
            if here.as_list().is_some() && list.is_none() {
                list = Some((here, origin, above()));
            }
            let is_padding = |next: &&Value| self.is_assignment && next.is_null() && matches!(step, Step::Index(_));
            let Some(next) = step.of(here).filter(|next| !is_padding(next)) else {
                return match list {
                    Some(_) if self.is_assignment => None,
                    Some((list, origin, above)) => change(list, origin, Some(above)),
                    None if here.as_map().is_some() => None,
                    None => change(here, origin, Some(above())),
                };
            };
            if let (Value::Map(map), Step::Key(name)) = (here, step) {
                origin = Some(map.origin(name)).filter(|own| own.is_in_file()).unwrap_or(origin);
            }
            here = next;
        }
        change(here, origin, None)
    }
}

impl Subject {
    fn is_subchart(&self, path: &[Step]) -> bool {
        self.subcharts.iter().any(|known| known.0 == path)
    }

    /// What each layer says about a key, lowest first. Layers that only clear a key which nothing below has set are left out.
    pub(super) fn changes(&self, key: &Key) -> Vec<Change<'_>> {
        // For a subchart's `global.x`, the top chart's `global.x` counts too, and beats it.
        let global = key.0.iter().rposition(|step| *step == Step::Key("global".into()));
        let inherited = global.filter(|at| self.is_subchart(&key.0[..*at])).map(|at| Key(key.0[at..].to_vec()));

        let keys = std::iter::once(key).chain(&inherited);
        let all = keys.flat_map(|key| self.layers.iter().filter_map(|layer| layer.change(key)));
        let mut changes: Vec<Change<'_>> = all.skip_while(|change| change.above.is_some()).collect();
        mark_the_deciding(&mut changes, key);

        // A layer may set a Secret's data without saying that it is a Secret's.
        if key.find(&self.values) != key.find(&self.unmasked) {
            for change in changes.iter_mut().filter(|one| !one.value.as_str().is_some_and(mask::is_mask)) {
                change.value = mask::mask(&change.value);
                mask::rekey(&mut change.value);
            }
        }
        changes
    }

    pub(super) fn explain(&self, key: Key, applications: &[Subject]) -> Result<Explanation<'_>> {
        let value = key.find(&self.values);
        let mut changes = self.changes(&key);
        // The defaults of a disabled subchart never arrive.
        let is_default = |change: &Change<'_>| change.layer.kind == Kind::ChartDefaults && !change.value.is_null();
        if value.is_none() && changes.iter().all(is_default) {
            changes.clear();
        }
        let differs = |other: &Subject| {
            let theirs = key.find(&other.values).filter(|theirs| Some(*theirs) != value);
            let decider = other.changes(&key).pop();
            let deleted = decider.as_ref().filter(|last| last.influence == Influence::Deletes && value.is_some());
            let theirs = theirs.or(deleted.map(|_| &Value::Null))?.clone();
            let source = decider.map(|change| change.source()).unwrap_or_default();
            Some(Differing { application: other.application.clone()?, value: theirs, source })
        };
        let differing: Vec<Differing> = applications.iter().filter_map(differs).collect();
        if value.is_none() && changes.is_empty() && differing.is_empty() {
            return Err(self.unknown(&key, applications));
        }
        let mut inside = Vec::new();
        if let Some(map) = value.filter(|value| value.as_map().is_some()) {
            keys_below(map, &key, &mut inside);
        }
        let leaf = |(key, value): (Key, &Value)| {
            let change = self.changes(&key).pop().filter(|_| value.as_map().is_none_or(|map| map.is_empty()))?;
            Some((key, Change { value: value.clone(), ..change }))
        };
        let leaves = inside.into_iter().filter_map(leaf).collect();
        Ok(Explanation { subject: self, key, value, changes, leaves, differing })
    }

    fn unknown(&self, key: &Key, applications: &[Subject]) -> Error {
        let mut known = Vec::new();
        std::iter::once(self).chain(applications).for_each(|one| keys_below(&one.values, &Key::default(), &mut known));
        let error = error!("no layer sets `{key}` for {}", self.title());
        if let Some(nearest) = nearest_key(key, known.iter().map(|(key, _)| key)) {
            return error.hint(format!("did you mean `{nearest}`?"));
        }
        let starts = (1..key.0.len()).rev().map(|length| Key(key.0[..length].to_vec()));
        let error = match starts.filter_map(|start| Some((start.find(&self.values)?, start))).next() {
            Some((Value::Map(map), start)) if !map.is_empty() => {
                let names: Vec<_> = map.keys().map(|name| name.lossy()).collect();
                error.note(format!("`{start}` has the keys {}", names.join(", ")))
            }
            Some((Value::List(items), start)) => error.note(format!("`{start}` is a list of {}", items.len())),
            Some((other, start)) => error.note(format!("`{start}` is {}", other.describe())),
            None => error,
        };
        error.hint("`pattern values` prints all the values")
    }
}

/// Gives the last changes, which make up the final value, their influence. All others stay overridden.
fn mark_the_deciding(changes: &mut [Change<'_>], key: &Key) {
    // A map merges with what lies below it, except inside a list. A list does only if `--set a[0]=…` changes one item.
    let is_in_list = key.0.iter().any(|step| matches!(step, Step::Index(_)));
    let merges = |change: &Change<'_>| match (&change.above, &change.value) {
        (None, Value::Map(_)) => !is_in_list || change.layer.is_assignment,
        (None, Value::List(_)) => {
            change.layer.is_parameter() && Key::parse(&change.layer.name).is_ok_and(|own| own.0.len() > key.0.len())
        }
        _ => false,
    };
    let merging = changes.iter().rev().take_while(|change| merges(change)).count();

    // The change below those counts too if they merge into it, which takes a value of the same type.
    let base = changes.iter().rev().nth(merging).filter(|base| base.above.is_none());
    let counts_too =
        base.zip(changes.last()).is_some_and(|(base, last)| last.value.describe() == base.value.describe());
    let deciding = (merging + usize::from(counts_too)).max(1);

    let had_value = changes.iter().rev().skip(1).any(|change| !change.value.is_null());
    for change in changes.iter_mut().rev().take(deciding) {
        change.influence = match deciding {
            1 if change.above.is_some() || (change.value.is_null() && had_value) => Influence::Deletes,
            1 => Influence::Wins,
            _ => Influence::Merged,
        };
    }
}

/// Every key in the maps below `value`, which is at `start`.
fn keys_below<'a>(value: &'a Value, start: &Key, keys: &mut Vec<(Key, &'a Value)>) {
    for (name, inner) in value.as_map().into_iter().flat_map(|map| map.iter()) {
        let key = start.with(Step::Key(name.clone()));
        keys.push((key.clone(), inner));
        keys_below(inner, &key, keys);
    }
}
