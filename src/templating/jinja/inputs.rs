//! What one tag of an observed template has read, and from that the lineage of a value that the tag made.
//!
//! minijinja does not tell how an expression combines its operands. So a result that equals one of the values read
//! is taken to be that value, chosen by the others; any other result is taken to be made of them all.

use minijinja::Value as Jinja;
use minijinja::value::ValueKind;

use super::data::key_of;
use crate::model::FastMap;
use crate::templating::Observer;
use crate::templating::cells::Val;
use crate::templating::observer::{Atom, Cause, KeyId, Lineage, reshaped};

/// A variable, an entry of the values, or the result of a function or a macro.
#[derive(Clone)]
pub struct Input {
    pub value: Jinja,
    pub lineage: Lineage,
    /// The tag names it only to look inside it.
    pub is_holder: bool,
}

#[derive(Default)]
pub struct Inputs {
    pub list: Vec<Input>,
    /// The tests inside the tag's expressions.
    pub tests: Cause,
    /// The maps and lists of the values that the tag went through.
    pub listed: Vec<KeyId>,
}

/// What tells one value from another without looking inside it.
#[derive(PartialEq, Eq, Hash)]
pub enum Identity {
    Collection(KeyId),
    /// Its kind's number, and its text.
    Scalar(u8, String),
}

/// None for what a template has put together.
pub fn identity(value: &Jinja) -> Option<Identity> {
    match value.kind() {
        kind @ (ValueKind::String | ValueKind::Number | ValueKind::Bool | ValueKind::None) => {
            Some(Identity::Scalar(kind as u8, value.to_string()))
        }
        _ => key_of(value).map(Identity::Collection),
    }
}

fn is_same(one: &Jinja, other: &Jinja) -> bool {
    match one.kind() {
        ValueKind::String | ValueKind::Number | ValueKind::Bool | ValueKind::None => {
            one.kind() == other.kind() && one == other
        }
        _ => key_of(one).is_some_and(|key| key_of(other) == Some(key)),
    }
}

impl Input {
    pub fn new(value: Jinja, lineage: Lineage) -> Input {
        Input { value, lineage, is_holder: false }
    }

    fn cause(&self, observer: &mut Observer) -> Cause {
        let is_passed_through = self.is_holder && key_of(&self.value).is_some();
        if is_passed_through { self.lineage.cause } else { observer.surface(&Val::Nil, &self.lineage) }
    }

    /// Whether it cannot have gone into the result, and so at most chose it.
    fn only_chooses(&self, result: &Jinja) -> bool {
        match self.value.kind() {
            ValueKind::Undefined | ValueKind::None => true,
            ValueKind::Bool => {
                let spelling = if self.value.is_true() { "true" } else { "false" };
                result.as_str().is_some_and(|text| !text.contains(spelling)) || result.kind() == ValueKind::Number
            }
            _ => false,
        }
    }
}

impl Inputs {
    /// Notes that the tag looks inside the collection at `holder`, and returns the conditions that chose it.
    pub fn open(&mut self, holder: KeyId) -> Cause {
        // Going through a long list leaves many inputs, and its holder is not among the recent ones.
        const RECENT: usize = 16;
        let mut recent = self.list.iter_mut().rev().take(RECENT);
        recent.find(|input| key_of(&input.value) == Some(holder)).map_or(Cause::NONE, |input| {
            input.is_holder = true;
            input.lineage.cause
        })
    }

    /// Everything that was read, as conditions.
    pub fn conditions(&self, observer: &mut Observer) -> Cause {
        self.conditions_of(self.list.iter(), observer)
    }

    /// The tag's tests, the collections that it went through, and these inputs, all as conditions.
    fn conditions_of<'a>(&self, inputs: impl Iterator<Item = &'a Input>, observer: &mut Observer) -> Cause {
        let mut causes = vec![self.tests];
        for input in inputs {
            if !self.is_member(input, observer) {
                causes.push(input.cause(observer));
            }
        }
        causes.extend(self.listed.iter().map(|key| observer.causes.of(Atom::Condition(*key))));
        let all = observer.causes.union_of(causes);
        observer.causes.as_condition(all)
    }

    fn is_member(&self, input: &Input, observer: &Observer) -> bool {
        input.lineage.key.is_some_and(|key| self.listed.contains(&observer.causes.keys.parent(key)))
    }

    pub fn lineage_of(&self, result: &Jinja, observer: &mut Observer) -> Lineage {
        self.lineage_among(result, &[], observer)
    }

    /// The lineage of one argument of a call. What its `siblings` are is no part of it, unless it shows in its text.
    pub fn lineage_among(&self, result: &Jinja, siblings: &[Jinja], observer: &mut Observer) -> Lineage {
        let shows = |input: &Input| match (identity(&input.value), result.as_str()) {
            (Some(Identity::Scalar(_, own)), Some(text)) => text.contains(&own),
            _ => false,
        };
        let (same, mut others): (Vec<&Input>, Vec<&Input>) =
            self.list.iter().partition(|input| is_same(&input.value, result));
        let is_sibling = |other: &&Input| siblings.iter().any(|sibling| is_same(sibling, &other.value));

        if let Some((last, equal)) = same.split_last() {
            // A macro's output knows which of its arguments each part came from.
            let is_text = !last.lineage.pieces().is_empty();
            others.retain(|other| !(is_sibling(other) || (is_text && other.value.is_true())));
            let mut cause = self.conditions_of(others.into_iter(), observer);
            for input in equal.iter().filter(|_| !is_text) {
                let own =
                    if input.lineage.key == last.lineage.key { input.lineage.cause } else { input.cause(observer) };
                cause = observer.causes.union(cause, own);
            }
            return observer.joined(last.lineage.clone(), cause);
        }
        if let Some(key) = key_of(result) {
            let chosen = self.conditions_of(others.into_iter(), observer);
            return observer.joined(Lineage::of_key(key), chosen);
        }
        if let Some(text) = self.reshaped_text(result, observer) {
            return text;
        }

        // A sibling may still have gone into it, as in `f(a, a | upper)`.
        let chooses = |input: &&Input| input.only_chooses(result) || (is_sibling(input) && !shows(input));
        let (choosing, making): (Vec<&Input>, Vec<&Input>) = others.into_iter().partition(chooses);
        let mut causes: Vec<Cause> = making.iter().map(|input| input.cause(observer)).collect();
        causes.push(self.conditions_of(choosing.into_iter(), observer));
        Lineage::of_cause(observer.causes.union_of(causes))
    }

    /// For a result that is the latest text with pieces, indented or trimmed.
    fn reshaped_text(&self, result: &Jinja, observer: &mut Observer) -> Option<Lineage> {
        let position = self.list.iter().rposition(|input| !input.lineage.pieces().is_empty())?;
        let Input { value, lineage, .. } = &self.list[position];
        let (old, new) = (value.as_str()?, result.as_str()?);
        if !old.split_whitespace().eq(new.split_whitespace()) {
            return None;
        }
        let pieces = reshaped(old.as_bytes(), lineage.pieces(), new.as_bytes(), &mut observer.causes)?;
        let later = self.conditions_of(self.list[position + 1..].iter(), observer);
        Some(Lineage::of_pieces(pieces, observer.causes.union(lineage.cause, later)))
    }

    /// What a loop over the tag's result needs to tell the lineage of its items.
    pub fn into_loop(self, observer: &mut Observer) -> Looped {
        let conditions = self.conditions(observer);
        let made = if self.listed.is_empty() { self.lineage_of(&Jinja::UNDEFINED, observer).cause } else { conditions };
        let mut known = FastMap::<Identity, Lineage>::default();
        for input in self.list {
            let Some(identity) = identity(&input.value) else { continue };
            let earlier = known.remove(&identity).filter(|earlier| earlier.key != input.lineage.key);
            let earlier = earlier.map_or(Cause::NONE, |earlier| observer.surface(&Val::Nil, &earlier));
            known.insert(identity, observer.joined(input.lineage, earlier));
        }
        Looped { conditions, made, known }
    }
}

/// What the tag of a loop that is running has read.
pub struct Looped {
    pub conditions: Cause,
    /// For an item that is none of the values which were read.
    made: Cause,
    known: FastMap<Identity, Lineage>,
}

impl Looped {
    /// `fetched` is what was read since the last round, as a loop that fetches its items one by one does.
    pub fn lineage_of(&self, item: &Jinja, fetched: &Inputs) -> Lineage {
        let latest = fetched.list.iter().rfind(|input| is_same(&input.value, item)).map(|input| &input.lineage);
        let found = latest.or_else(|| self.known.get(&identity(item)?)).cloned();
        found.unwrap_or_else(|| match key_of(item) {
            Some(key) => Lineage::of_key(key),
            None => Lineage::of_cause(self.made),
        })
    }
}
