//! Reads settings out of a map as Go reads JSON into a struct: keys match in any case, and null is no value.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::scalar;
use crate::formats::number;
use crate::model::{Error, Map, Result, Span, Text, Value, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// An unknown key is an error, and so is a number where a string belongs.
    Exact,
    /// An unknown key is an error.
    KnownKeys,
    Lenient,
    /// As the API server reads an object: types are exact, and a key that is unknown or in another case is dropped.
    Pruned,
}

pub struct Fields<'a> {
    map: Option<&'a Map>,
    strictness: Strictness,
    asked: RefCell<SmallVec<[&'static str; 16]>>,
}

impl<'a> Fields<'a> {
    /// Runs `read`, and then objects to the keys that it did not ask for.
    pub fn read<T>(value: &'a Value, strictness: Strictness, read: impl FnOnce(&Fields<'a>) -> Result<T>) -> Result<T> {
        if !matches!(value, Value::Map(_) | Value::Null) {
            return Err(error!("found {} where a map belongs", value.describe()));
        }
        let fields = Fields { map: value.as_map(), strictness, asked: RefCell::default() };
        let result = read(&fields)?;
        let asked = fields.asked.borrow();
        let is_known = |key: &Text| asked.iter().any(|known| key.eq_ignore_ascii_case(known.as_bytes()));
        match fields
            .entries()
            .find(|(key, ..)| !matches!(strictness, Strictness::Lenient | Strictness::Pruned) && !is_known(key))
        {
            Some((key, _, origin)) => {
                Err(error!("unknown field `{key}`").at_span(origin).suggest(&key.lossy(), &*asked))
            }
            None => Ok(result),
        }
    }

    fn entries(&self) -> impl Iterator<Item = (&'a Text, &'a Value, Span)> + use<'a> {
        self.map.into_iter().flat_map(Map::entries)
    }

    /// Where the map starts.
    pub fn origin(&self) -> Span {
        self.entries().next().map_or_else(Span::default, |(.., origin)| origin)
    }

    pub fn origin_of(&self, key: &'static str) -> Span {
        self.find(key).map_or_else(|| self.origin(), |(_, origin)| origin)
    }

    fn find(&self, key: &'static str) -> Option<(&'a Value, Span)> {
        if self.strictness == Strictness::Pruned {
            let map = self.map?;
            return map.get(key).filter(|value| !value.is_null()).map(|value| (value, map.origin(key)));
        }
        self.asked.borrow_mut().push(key);
        // Go meets the keys in sorted order, and the last one wins.
        let spellings = self.entries().filter(|(found, ..)| found.eq_ignore_ascii_case(key.as_bytes()));
        let (_, value, origin) = spellings.max_by_key(|(found, ..)| *found)?;
        (!value.is_null()).then_some((value, origin))
    }

    pub fn value(&self, key: &'static str) -> Option<&'a Value> {
        self.find(key).map(|(value, _)| value)
    }

    /// The key's value through `convert`, whose errors get the key's name and place.
    fn with<T>(&self, key: &'static str, convert: impl FnOnce(&'a Value) -> Result<T>) -> Result<Option<T>> {
        let Some((value, origin)) = self.find(key) else { return Ok(None) };
        let locate = |error: Error| match error.diagnostic().place {
            Some(_) => error,
            None => error.prefixed(format_args!("`{key}`")).at_span(origin),
        };
        convert(value).map(Some).map_err(locate)
    }

    fn text_of(&self, value: &Value) -> Result<Text> {
        match value {
            Value::Str(text) => Ok(text.clone()),
            Value::Null => Ok(Text::EMPTY),
            Value::List(_) | Value::Map(_) => Err(mistyped(value, "a string")),
            _ if matches!(self.strictness, Strictness::Exact | Strictness::Pruned) => {
                Err(mistyped(value, "a string").hint("put it in quotes"))
            }
            Value::Float(float) if float.fract() == 0.0 => Ok(float.to_string().into()),
            Value::Float(float) => Ok(number::format_single(*float).into()),
            other => Ok(scalar::spelling(other)),
        }
    }

    pub fn optional_text(&self, key: &'static str) -> Result<Option<Text>> {
        self.with(key, |value| self.text_of(value))
    }

    pub fn text(&self, key: &'static str) -> Result<Text> {
        Ok(self.optional_text(key)?.unwrap_or_default())
    }

    pub fn string(&self, key: &'static str) -> Result<String> {
        Ok(self.text(key)?.lossy().into_owned())
    }

    pub fn flag(&self, key: &'static str) -> Result<bool> {
        Ok(self
            .with(key, |value| value.as_bool().ok_or_else(|| mistyped(value, "`true` or `false`")))?
            .unwrap_or(false))
    }

    pub fn integer(&self, key: &'static str) -> Result<i64> {
        let convert = |value: &Value| {
            if let Value::Int(integer) = value { Ok(*integer) } else { Err(mistyped(value, "an integer")) }
        };
        Ok(self.with(key, convert)?.unwrap_or(0))
    }

    pub fn strings(&self, key: &'static str) -> Result<Vec<String>> {
        self.items(key, |item| Ok(self.text_of(item)?.lossy().into_owned()))
    }

    pub fn map(&self, key: &'static str) -> Result<Map> {
        Ok(self.with(key, |value| value.as_map().cloned().ok_or_else(|| mistyped(value, "a map")))?.unwrap_or_default())
    }

    /// A map of strings, in the order of its keys.
    pub fn pairs(&self, key: &'static str) -> Result<Pairs> {
        let convert = |value: &Value| {
            let entries = value.as_map().ok_or_else(|| mistyped(value, "a map"))?.entries();
            let pair = |(name, item, origin): (&Text, &Value, Span)| {
                let text =
                    self.text_of(item).map_err(|error| error.prefixed(format_args!("`{key}.{name}`")).at_span(origin));
                Ok((name.clone(), text?))
            };
            entries.map(pair).collect()
        };
        Ok(self.with(key, convert)?.unwrap_or_default())
    }

    pub fn child<T>(&self, key: &'static str, read: impl FnOnce(&Fields<'a>) -> Result<T>) -> Result<Option<T>> {
        self.with(key, |value| Fields::read(value, self.strictness, read))
    }

    pub fn list<T>(&self, key: &'static str, read: impl Fn(&Fields<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.items(key, |item| Fields::read(item, self.strictness, &read))
    }

    fn items<T>(&self, key: &'static str, convert: impl Fn(&'a Value) -> Result<T>) -> Result<Vec<T>> {
        let all =
            |value: &'a Value| value.as_list().ok_or_else(|| mistyped(value, "a list"))?.iter().map(convert).collect();
        Ok(self.with(key, all)?.unwrap_or_default())
    }
}

/// Labels or annotations.
pub type Pairs = std::collections::BTreeMap<Text, Text>;

fn mistyped(value: &Value, wanted: &str) -> Error {
    error!("found {} where {wanted} belongs", value.describe())
}
