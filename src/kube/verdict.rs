//! What a server would say about one object: its faults, and what could not be judged.

use std::fmt;

use crate::formats::pointer;
use crate::model::{Span, Text, Value};

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Key(Text),
    Index(usize),
}

/// The way from an object to one of its fields. It prints as `spec.ports[0].name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(pub Vec<Step>);

impl Step {
    fn follow<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.items().get(*index),
        }
    }
}

impl FieldPath {
    /// The field's value, if the object has it.
    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, step| step.follow(value))
    }

    /// The same way as a JSON pointer.
    pub fn pointer(&self) -> String {
        let step = |step: &Step| match step {
            Step::Key(key) => format!("/{}", pointer::escape(&key.lossy())),
            Step::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(step).collect()
    }

    /// Where the field was written. For one that is absent, that is where the nearest field around it was.
    pub fn origin(&self, object: &Value) -> Span {
        let mut origin = object.as_map().map_or_else(Span::default, |map| map.origin("kind"));
        let mut value = object;
        for step in &self.0 {
            let Some(inner) = step.follow(value) else { break };
            let written = match (step, value.as_map(), inner.as_map()) {
                (Step::Key(key), Some(map), _) => Some(map.origin(key)),
                // A list's item has no place of its own, but its first key has.
                (_, _, Some(item)) => item.entries().next().map(|(.., origin)| origin),
                _ => None,
            };
            origin = written.unwrap_or(origin);
            value = inner;
        }
        origin
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word =
            |key: &Text| !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) if !is_word(key) => write!(f, "[{key:?}]")?,
                Step::Key(key) if position == 0 => write!(f, "{key}")?,
                Step::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// Why a server refuses an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// A value breaks the schema or a rule.
    Invalid,
    /// The kind has no such field. Strict validation refuses it; otherwise the server drops the field.
    UnknownField,
    /// The server does not have the kind at that API version, and no earlier release had.
    NotServed,
    /// The server no longer has the kind at that API version.
    Removed,
    /// The object is valid, but the one that exists cannot be changed into it.
    Immutable,
    /// A ValidatingAdmissionPolicy denies the object.
    Denied,
    /// A ValidatingAdmissionPolicy warns about the object, which is accepted all the same.
    Warned,
}

impl Cause {
    /// The word that JSON uses.
    pub fn name(self) -> &'static str {
        match self {
            Cause::Invalid => "invalid",
            Cause::UnknownField => "unknown-field",
            Cause::NotServed | Cause::Removed => "not-served",
            Cause::Immutable => "immutable",
            Cause::Denied | Cause::Warned => "admission-policy",
        }
    }
}

/// One reason to refuse an object. It never quotes the data of a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub cause: Cause,
    pub path: FieldPath,
    /// Continues a sentence that starts with the field: "must be a whole number".
    pub problem: String,
    pub hint: Option<String>,
}

impl Fault {
    /// The fault in words, where the object is already named.
    pub fn clause(&self) -> String {
        if self.path.0.is_empty() {
            format!("it {}", self.problem)
        } else {
            format!("`{}` {}", self.path, self.problem)
        }
    }

    /// The fault as a sentence about an object, such as "Deployment `web`".
    pub fn sentence(&self, object: &str) -> String {
        if self.path.0.is_empty() {
            format!("{object} {}", self.problem)
        } else {
            format!("`{}` of {object} {}", self.path, self.problem)
        }
    }
}

/// The judgement of one object. With no faults it is accepted, as far as it could be checked.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub faults: Vec<Fault>,
    /// Each reason why some or all of the object was not judged.
    pub unchecked: Vec<String>,
}

impl Verdict {
    pub fn is_refusal(&self) -> bool {
        self.faults.iter().any(|fault| fault.cause != Cause::Warned)
    }

    /// Counts as unchecked each fault of a field whose content is not known yet, because it is `what`.
    pub fn excuse(&mut self, object: &Value, is_unknown: &dyn Fn(&[u8]) -> bool, what: &str) {
        let is_excused = |fault: &mut Fault| {
            let has_unknown_key = fault.path.0.iter().any(|step| matches!(step, Step::Key(key) if is_unknown(key)));
            let has_unknown_value = || fault.path.find(object).is_some_and(|value| any_scalar(value, is_unknown));
            has_unknown_key || (fault.cause != Cause::UnknownField && has_unknown_value())
        };
        if self.faults.extract_if(.., is_excused).count() > 0 {
            self.unchecked.push(format!("a field holds {what}"));
        }
    }
}

/// Whether the text of any string or whole number in a value passes a test.
pub fn any_scalar(value: &Value, test: &dyn Fn(&[u8]) -> bool) -> bool {
    match value {
        Value::Str(text) => test(text),
        Value::Int(number) => test(itoa::Buffer::new().format(*number).as_bytes()),
        Value::Map(map) => map.values().any(|inner| any_scalar(inner, test)),
        other => other.items().iter().any(|item| any_scalar(item, test)),
    }
}
