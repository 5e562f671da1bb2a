//! A cursor over an object that knows its own path, so that a rule can be one line. The path is built only for a fault.

use std::cell::RefCell;
use std::hash::Hash;
use std::ops::RangeInclusive;

use super::names::Syntax;
use super::verdict::{Cause, Fault, FieldPath, Step, Verdict, any_scalar};
use super::version::Minor;
use crate::model::{FastSet, Map, Text, Value};

/// Faults beyond this many in one object are not recorded.
const MOST_FAULTS: usize = 100;
/// A value that is longer is not quoted in a message.
const LONGEST_QUOTED: usize = 80;

/// How much of an object a text states.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    /// Some fields, to be merged into an object that we do not see. Each value can be judged only by itself.
    Part,
}

/// The state of judging one object, which ends in a [`Verdict`].
pub(super) struct Judgement {
    release: Minor,
    extent: Extent,
    /// The object that is being updated, or null for a new one.
    current: Value,
    verdict: RefCell<Verdict>,
}

impl Judgement {
    pub fn new(release: Minor, extent: Extent) -> Judgement {
        Judgement { release, extent, current: Value::Null, verdict: RefCell::default() }
    }

    /// The same, for an update of `current`.
    pub fn updating(self, current: Option<&Value>) -> Judgement {
        Judgement { current: current.cloned().unwrap_or(Value::Null), ..self }
    }

    /// The cursor at a whole object.
    pub fn root<'a>(&'a self, object: &'a Value) -> Field<'a> {
        Field { value: object, way: Way::Root, judgement: self }
    }

    pub fn into_verdict(self) -> Verdict {
        self.verdict.into_inner()
    }
}

/// How a field was reached from the one around it.
#[derive(Clone, Copy)]
enum Way<'a> {
    Root,
    Dotted(&'a Field<'a>, &'a str),
    Key(&'a Field<'a>, &'a Text),
    Index(&'a Field<'a>, usize),
}

/// A field of the object that is being judged. One that is absent has the value null.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub value: &'a Value,
    way: Way<'a>,
    judgement: &'a Judgement,
}

/// Moving about.
impl<'a> Field<'a> {
    /// The field at a dotted path below this one.
    pub fn at(&'a self, path: &'a str) -> Field<'a> {
        Field { value: self.value.dig(path), way: Way::Dotted(self, path), judgement: self.judgement }
    }

    /// The field with this very key, which may hold dots.
    pub fn key(&'a self, key: &'a Text) -> Field<'a> {
        Field {
            value: self.value.get(key).unwrap_or(&Value::Null),
            way: Way::Key(self, key),
            judgement: self.judgement,
        }
    }

    /// The field at a dotted path, unless it is absent or null.
    pub fn given(&'a self, path: &'a str) -> Option<Field<'a>> {
        Some(self.at(path)).filter(Field::is_set)
    }

    pub fn items(&'a self) -> impl Iterator<Item = Field<'a>> + Clone {
        let item = move |(index, value)| Field { value, way: Way::Index(self, index), judgement: self.judgement };
        self.value.items().iter().enumerate().map(item)
    }

    pub fn entries(&'a self) -> impl Iterator<Item = (&'a Text, Field<'a>)> {
        let entry = move |(key, value)| (key, Field { value, way: Way::Key(self, key), judgement: self.judgement });
        self.value.as_map().into_iter().flat_map(Map::iter).map(entry)
    }

    /// The same place with another value, such as the one that defaults make of it.
    pub fn holding(&self, value: &'a Value) -> Field<'a> {
        Field { value, ..*self }
    }

    pub fn path(&self) -> FieldPath {
        let (mut path, steps) = match self.way {
            Way::Root => return FieldPath::default(),
            Way::Dotted(parent, keys) => (parent.path(), keys.split('.').map(|key| Step::Key(key.into())).collect()),
            Way::Key(parent, key) => (parent.path(), vec![Step::Key(key.clone())]),
            Way::Index(parent, index) => (parent.path(), vec![Step::Index(index)]),
        };
        path.0.extend(steps);
        path
    }
}

/// Reading. A value of another type reads as absent, since decoding has reported it.
impl<'a> Field<'a> {
    pub fn release(&self) -> Minor {
        self.judgement.release
    }

    /// Whether the server is of the release 1.`minor` or a later one.
    pub fn since(&self, minor: u16) -> bool {
        self.judgement.release >= Minor(minor)
    }

    /// Whether the object that is being updated has this field's text already, in any place.
    pub fn was_stored(&self) -> bool {
        any_scalar(&self.judgement.current, &|text| text == self.text().as_bytes())
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Whether it is absent, or an empty string, list or map.
    pub fn is_empty(&self) -> bool {
        is_empty(self.value)
    }

    pub fn is_true(&self) -> bool {
        self.value.as_bool() == Some(true)
    }

    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    /// The text, or what the server fills in where there is none.
    pub fn text_or(&self, default: &'a str) -> &'a str {
        Some(self.text()).filter(|text| !text.is_empty()).unwrap_or(default)
    }

    pub fn integer(&self) -> Option<i64> {
        integer(self.value)
    }

    /// The number of items of a list.
    pub fn count(&self) -> usize {
        self.value.items().len()
    }

    /// The value for a message: in backticks if it is short, and otherwise only its length.
    pub fn quoted(&self) -> String {
        quoted(self.text())
    }
}

/// Recording.
impl Field<'_> {
    /// Records a fault that the field has whatever the rest of the object holds.
    pub fn report(&self, cause: Cause, problem: impl Into<String>, hint: Option<String>) {
        if self.has_room() {
            let fault = Fault { cause, path: self.path(), problem: problem.into(), hint };
            self.judgement.verdict.borrow_mut().faults.push(fault);
        }
    }

    /// Whether a further fault would still be recorded.
    pub fn has_room(&self) -> bool {
        self.faults_so_far() < MOST_FAULTS
    }

    pub fn faults_so_far(&self) -> usize {
        self.judgement.verdict.borrow().faults.len()
    }

    /// Records a fault that may depend on other fields, and so holds only for a whole object.
    pub fn refuse(&self, problem: impl Into<String>) {
        if self.judgement.extent == Extent::Whole {
            self.report(Cause::Invalid, problem, None);
        }
    }

    /// The same, with what to do about it.
    pub fn refuse_with_hint(&self, problem: impl Into<String>, hint: impl Into<String>) {
        if self.judgement.extent == Extent::Whole {
            self.report(Cause::Invalid, problem, Some(hint.into()));
        }
    }

    /// Records that the value is wrong in itself.
    pub fn reject(&self, problem: impl Into<String>) {
        self.report(Cause::Invalid, problem, None);
    }

    pub fn refuse_if(&self, is_wrong: bool, problem: &str) {
        if is_wrong {
            self.refuse(problem);
        }
    }

    /// Reports that the map around this field has no such key, with the likeliest of those that it has.
    pub fn report_unknown<S: AsRef<str>>(&self, key: &Text, known: impl IntoIterator<Item = S>) {
        if self.has_room() {
            let hint = match crate::model::nearest(&key.lossy(), known) {
                Some(nearest) => format!("did you mean `{}`?", nearest.as_ref()),
                None => "remove it, or check its indentation".into(),
            };
            self.report(Cause::UnknownField, "is not a known field", Some(hint));
        }
    }

    /// Notes why something was not judged.
    pub fn leave_unchecked(&self, reason: String) {
        let unchecked = &mut self.judgement.verdict.borrow_mut().unchecked;
        if unchecked.len() < MOST_FAULTS && !unchecked.contains(&reason) {
            unchecked.push(reason);
        }
    }

    /// Whether a check finds no fault. Nothing that it finds is kept.
    pub fn passes(&self, check: impl FnOnce(&Field<'_>)) -> bool {
        let trial = Judgement::new(self.release(), Extent::Whole);
        check(&trial.root(self.value));
        trial.into_verdict().faults.is_empty()
    }
}

/// The rules that recur. Except for `require`, each lets an absent value pass.
impl Field<'_> {
    /// It must be there, and not be empty.
    pub fn require(&self) -> &Self {
        self.refuse_if(self.is_empty(), "is required");
        self
    }

    /// It must be there, though it may be empty.
    pub fn require_set(&self) -> &Self {
        self.refuse_if(!self.is_set(), "is required");
        self
    }

    /// It must be absent or empty, for a reason such as "with `Recreate`".
    pub fn forbid(&self, when: &str) {
        if !self.is_empty() {
            self.refuse(format!("is not allowed {when}"));
        }
    }

    /// It must be one of these words, unless it is empty, which stands for a default.
    pub fn one_of(&self, words: &[&str]) {
        if !self.text().is_empty() {
            self.exactly_one_of(words);
        }
    }

    /// It must be one of these words, and an empty string is none.
    pub fn exactly_one_of(&self, words: &[&str]) {
        if self.value.as_text().is_some() && !words.contains(&self.text()) {
            self.reject(format!("must be {}, and is {}", alternatives(words), self.quoted()));
        }
    }

    /// It must have this syntax, unless it is empty.
    pub fn spelt(&self, syntax: Syntax) {
        if !self.text().is_empty() {
            self.exactly_spelt(syntax);
        }
    }

    /// It must have this syntax even if it is an empty string.
    pub fn exactly_spelt(&self, syntax: Syntax) {
        if self.value.as_text().is_some() && !syntax.accepts(self.text()) {
            let problem = format!("must be {}, and is {}", syntax.name, self.quoted());
            self.report(Cause::Invalid, problem, Some(syntax.rule.into()));
        }
    }

    /// The key under which it stands must have this syntax.
    pub fn keyed(&self, key: &Text, syntax: Syntax) {
        if !key.as_str().is_some_and(|key| syntax.accepts(key)) {
            self.report(Cause::Invalid, format!("has a key that is not {}", syntax.name), Some(syntax.rule.into()));
        }
    }

    pub fn within(&self, range: RangeInclusive<i64>) {
        match self.integer() {
            Some(number) if range.contains(&number) => {}
            Some(number) if *range.end() == i64::MAX => {
                self.reject(format!("must be at least {}, and is {number}", range.start()));
            }
            Some(number) => self.reject(format!("must be from {} to {}, and is {number}", range.start(), range.end())),
            None => {}
        }
    }

    pub fn at_least(&self, least: i64) {
        self.within(least..=i64::MAX);
    }

    /// Exactly one of these keys must be set in it.
    pub fn choose_one(&self, keys: &[&str]) {
        if keys.iter().filter(|key| self.at(key).is_set()).count() != 1 {
            self.refuse(format!("must have exactly one of {}", alternatives(keys)));
        }
    }

    /// No two items of the list may have the same key. Items with no key are left out.
    pub fn unique_by<'v, K: Hash + Eq>(&'v self, what: &str, key: impl Fn(&'v Value) -> Option<K>) {
        if self.count() < 2 {
            return;
        }
        let mut seen = FastSet::default();
        for (item, value) in self.items().zip(self.value.items()) {
            if key(value).is_some_and(|key| !seen.insert(key)) {
                item.refuse(format!("repeats the {what} of an earlier item"));
            }
        }
    }

    /// No two items of the list may have the same text in this field.
    pub fn unique(&self, field: &str) {
        if self.count() > 1 {
            self.unique_by(&format!("`{field}`"), |item| item.dig(field).as_text().filter(|text| !text.is_empty()));
        }
    }
}

/// Whether a value is null, or an empty string, list or map.
pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Str(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => false,
    }
}

/// A whole number, also one that is written as `3.0`.
pub(super) fn integer(value: &Value) -> Option<i64> {
    match *value {
        Value::Int(number) => Some(number),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => Some(number as i64),
        _ => None,
    }
}

pub(super) fn quoted(text: &str) -> String {
    match text.len() {
        0 => "empty".into(),
        1..=LONGEST_QUOTED => format!("`{text}`"),
        length => format!("a text of {length} bytes"),
    }
}

/// "`a`, `b` or `c`"
pub(super) fn alternatives<S: AsRef<str>>(words: &[S]) -> String {
    let quoted: Vec<String> = words.iter().map(|word| format!("`{}`", word.as_ref())).collect();
    match quoted.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}
