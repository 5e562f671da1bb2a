//! Proves values valid by walking a schema's JSON, for the keywords that charts commonly use.
//!
//! It never refuses anything: a schema or a value that it is unsure of goes to the full validator.

use std::cell::Cell;

use super::{Draft, formats};
use crate::formats::regex;
use crate::model::{FastSet, Map, Text, Value};

/// `$ref`s can loop and `anyOf`s multiply, so a proof gives up past these.
const DEEPEST: usize = 200;
const MOST_STEPS: usize = 2_000_000;

/// Keywords that can change a verdict, and that only the full validator knows.
const UNSUPPORTED: &str = "$schema $id id $anchor $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef $vocabulary \
    additionalItems prefixItems contains minContains maxContains dependencies dependentRequired dependentSchemas \
    unevaluatedItems unevaluatedProperties multipleOf contentSchema contentEncoding contentMediaType";
const TYPES: [&str; 7] = ["object", "string", "boolean", "array", "integer", "number", "null"];

pub struct Prover {
    root: Value,
    draft: Draft,
}

impl Prover {
    /// `None` unless the whole schema is well formed and within the keywords known here.
    pub fn new(root: Value) -> Option<Prover> {
        let mut bare = root.as_map()?.clone();
        let draft = Draft::of(&root).filter(|draft| *draft > Draft::V4)?;
        bare.remove("$schema");
        if bare.get("$id").and_then(Value::as_str).is_some_and(|id| !id.trim_end_matches('#').contains(['#', ' '])) {
            bare.remove("$id");
        }
        let prover = Prover { root: bare.into(), draft };
        prover.is_plain_throughout().then_some(prover)
    }

    pub fn proves_valid(&self, values: &Value) -> bool {
        Proof { prover: self, steps: Cell::new(0) }.judge(&self.root, values, 0) == Some(true)
    }

    /// A reference may lead anywhere, such as below a keyword that no draft knows, so each target is checked too.
    fn is_plain_throughout(&self) -> bool {
        let (mut waiting, mut seen) = (vec![&self.root], FastSet::default());
        while let Some(schema) = waiting.pop() {
            if seen.insert(std::ptr::from_ref(schema)) && !self.is_plain(schema, &mut waiting) {
                return false;
            }
        }
        true
    }

    /// Only through maps, and none that could give what lies below it another address or draft.
    fn resolve(&self, reference: &Value) -> Option<&Value> {
        let pointer = reference.as_str()?.strip_prefix("#/").filter(|pointer| !pointer.contains(['~', '%', ' ']))?;
        let is_rebased = |map: &Value| ["$id", "$schema"].iter().any(|keyword| map.get(keyword).is_some());
        pointer.split('/').try_fold(&self.root, |here, step| here.get(step).filter(|found| !is_rebased(found)))
    }

    /// Adds the targets of its references to `referred`.
    fn is_plain<'a>(&'a self, schema: &Value, referred: &mut Vec<&'a Value>) -> bool {
        match schema {
            Value::Bool(_) => true,
            Value::Map(keywords) => {
                keywords.iter().all(|(keyword, argument)| self.is_plain_keyword(keyword, argument, referred))
            }
            _ => false,
        }
    }

    fn is_plain_keyword<'a>(&'a self, keyword: &Text, argument: &Value, referred: &mut Vec<&'a Value>) -> bool {
        let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        let is_pattern = |text: &Text| text.as_str().is_some_and(|text| regex::compile(text).is_ok());
        let mut all_plain =
            || argument.as_map().is_some_and(|schemas| schemas.values().all(|schema| self.is_plain(schema, referred)));
        let items = argument.as_list();
        match &**keyword {
            b"description" | b"title" | b"$comment" | b"format" => argument.as_text().is_some(),
            b"type" => {
                is_type(argument)
                    || items.is_some_and(|all| !all.is_empty() && all.iter().all(is_type) && are_distinct(all))
            }
            b"default" | b"const" => true,
            b"properties" | b"definitions" | b"$defs" => all_plain(),
            b"patternProperties" => {
                all_plain() && argument.as_map().is_some_and(|schemas| schemas.keys().all(is_pattern))
            }
            b"items" | b"additionalProperties" | b"propertyNames" | b"not" => self.is_plain(argument, referred),
            b"if" | b"then" | b"else" => self.draft >= Draft::V7 && self.is_plain(argument, referred),
            b"allOf" | b"anyOf" | b"oneOf" => {
                items.is_some_and(|all| !all.is_empty() && all.iter().all(|one| self.is_plain(one, referred)))
            }
            b"required" => {
                items.is_some_and(|all| all.iter().all(|name| name.as_text().is_some()) && are_distinct(all))
            }
            b"enum" => items.is_some_and(|all| !all.is_empty() && are_distinct(all)),
            b"examples" => items.is_some(),
            b"$ref" => self.resolve(argument).map(|target| referred.push(target)).is_some(),
            b"pattern" => argument.as_text().is_some_and(is_pattern),
            b"minimum" | b"maximum" | b"exclusiveMinimum" | b"exclusiveMaximum" => number(argument).is_some(),
            b"minLength" | b"maxLength" | b"minItems" | b"maxItems" | b"minProperties" | b"maxProperties" => {
                matches!(argument, Value::Int(0..))
            }
            b"uniqueItems" | b"deprecated" | b"readOnly" | b"writeOnly" => argument.as_bool().is_some(),
            _ => !UNSUPPORTED.split(' ').any(|unsupported| *keyword == unsupported),
        }
    }
}

/// `None` for what is no number, or one that a float cannot hold exactly.
fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(integer) if integer.unsigned_abs() <= 1 << 53 => Some(*integer as f64),
        Value::Float(float) => Some(*float),
        _ => None,
    }
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Uint(_) | Value::Float(_))
}

fn same(a: &Value, b: &Value) -> Option<bool> {
    match (a, b) {
        _ if is_number(a) && is_number(b) => Some(number(a)? == number(b)?),
        (Value::List(_), Value::List(_)) | (Value::Map(_), Value::Map(_)) => (a == b).then_some(true),
        _ => Some(a == b),
    }
}

/// False also where it is unsure.
fn are_distinct(items: &[Value]) -> bool {
    const FEW: usize = 32;
    if items.len() > FEW {
        return items.iter().filter_map(Value::as_text).collect::<FastSet<_>>().len() == items.len();
    }
    items
        .iter()
        .enumerate()
        .all(|(index, item)| items[..index].iter().all(|earlier| same(item, earlier) == Some(false)))
}

fn has_type(value: &Value, name: &Value) -> bool {
    match (name.as_text().map_or(&[][..], |name| name), value) {
        (b"integer", Value::Float(float)) => float.fract() == 0.0,
        (b"integer" | b"number", _) => is_number(value),
        (b"object", Value::Map(_)) | (b"string", Value::Str(_)) | (b"boolean", Value::Bool(_)) => true,
        (b"array", Value::List(_)) | (b"null", Value::Null) => true,
        _ => false,
    }
}

fn matches(pattern: &Text, text: &[u8]) -> Option<bool> {
    Some(regex::compile(pattern.as_str()?).ok()?.is_match(text))
}

/// Stops at the first verdict that is not "valid".
fn all(mut verdicts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    verdicts.find(|verdict| *verdict != Some(true)).unwrap_or(Some(true))
}

struct Proof<'a> {
    prover: &'a Prover,
    steps: Cell<usize>,
}

impl Proof<'_> {
    /// Whether the value is valid, or `None` if unsure.
    fn judge(&self, schema: &Value, value: &Value, depth: usize) -> Option<bool> {
        self.steps.set(self.steps.get() + 1);
        let Value::Map(keywords) = schema else { return schema.as_bool() };
        if depth > DEEPEST || self.steps.get() > MOST_STEPS {
            return None;
        }
        if let Some(reference) = keywords.get("$ref").filter(|_| self.prover.draft < Draft::V2019) {
            return self.judge(self.prover.resolve(reference)?, value, depth + 1);
        }
        all(keywords.iter().map(|(keyword, argument)| self.keyword(keywords, keyword, argument, value, depth + 1)))
    }

    fn keyword(&self, siblings: &Map, keyword: &[u8], argument: &Value, value: &Value, depth: usize) -> Option<bool> {
        let judge = |schema: &Value, value: &Value| self.judge(schema, value, depth);
        let count_valid =
            || argument.items().iter().try_fold(0, |count, schema| Some(count + usize::from(judge(schema, value)?)));
        let size = |size: usize| {
            Some(if keyword.starts_with(b"min") {
                size as f64 >= number(argument)?
            } else {
                size as f64 <= number(argument)?
            })
        };
        match (keyword, value) {
            (b"type", _) => {
                Some(has_type(value, argument) || argument.items().iter().any(|name| has_type(value, name)))
            }
            (b"properties", Value::Map(map)) => {
                all(map.iter().filter_map(|(key, item)| argument.get(key).map(|schema| judge(schema, item))))
            }
            (b"$ref", _) => judge(self.prover.resolve(argument)?, value),
            (b"required", Value::Map(map)) => {
                Some(argument.items().iter().filter_map(Value::as_text).all(|key| map.contains(key)))
            }
            (b"additionalProperties", Value::Map(map)) => {
                let patterns = || siblings.dig("patternProperties").as_map().into_iter().flat_map(Map::keys);
                let unlisted = map.iter().filter(|(key, _)| siblings.dig("properties").get(key).is_none());
                all(unlisted.map(|(key, item)| {
                    let is_additional = all(patterns().map(|pattern| matches(pattern, key).map(|found| !found)))?;
                    if is_additional { judge(argument, item) } else { Some(true) }
                }))
            }
            (b"patternProperties", Value::Map(map)) => all(argument.as_map()?.iter().flat_map(|(pattern, schema)| {
                map.iter().map(move |(key, item)| if matches(pattern, key)? { judge(schema, item) } else { Some(true) })
            })),
            (b"propertyNames", Value::Map(map)) => all(map.keys().map(|key| judge(argument, &key.into()))),
            (b"minProperties" | b"maxProperties", Value::Map(map)) => size(map.len()),
            (b"items", Value::List(items)) => all(items.iter().map(|item| judge(argument, item))),
            (b"minItems" | b"maxItems", Value::List(items)) => size(items.len()),
            (b"uniqueItems", Value::List(items)) => {
                (argument.as_bool() == Some(false) || are_distinct(items)).then_some(true)
            }
            (b"minLength" | b"maxLength", Value::Str(text)) => size(text.as_str()?.chars().count()),
            (b"pattern", Value::Str(text)) => matches(argument.as_text()?, text),
            (b"format", Value::Str(text)) if self.prover.draft < Draft::V2019 => {
                Some(formats::accepts(argument.as_str()?, text.as_str()?))
            }
            (b"minimum", _) if is_number(value) => Some(number(value)? >= number(argument)?),
            (b"maximum", _) if is_number(value) => Some(number(value)? <= number(argument)?),
            (b"exclusiveMinimum", _) if is_number(value) => Some(number(value)? > number(argument)?),
            (b"exclusiveMaximum", _) if is_number(value) => Some(number(value)? < number(argument)?),
            (b"const", _) => same(argument, value),
            (b"enum", _) => {
                all(argument.items().iter().map(|choice| same(choice, value).map(|same| !same))).map(|none| !none)
            }
            (b"allOf", _) => Some(count_valid()? == argument.items().len()),
            (b"anyOf", _) => Some(count_valid()? > 0),
            (b"oneOf", _) => Some(count_valid()? == 1),
            (b"not", _) => judge(argument, value).map(|valid| !valid),
            (b"if", _) => siblings
                .get(if judge(argument, value)? { "then" } else { "else" })
                .map_or(Some(true), |branch| judge(branch, value)),
            _ => Some(true),
        }
    }
}
