//! Walks over whole values: back to immutable data for the encoders, deep copies and deep comparison.
//!
//! Cells can hold themselves, or one part a million times over, so every walk pays for each node.

use data_encoding::BASE64;

use super::{Dict, List, Object, Val};
use crate::model::{Map, Result, Span, Style, Tag, Text, Value, Written};
use crate::templating::Budget;

/// Whose rules apply to structs, bytes and nil collections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// `encoding/json`, which `toYaml` goes through too.
    Json,
    /// go-yaml v3, behind `toYamlPretty`.
    Yaml,
}

/// What one entry of a collection takes in memory, roughly.
const ENTRY_BYTES: usize = 48;

/// The value as an encoder sees it. Parts that no template wrote to are shared, not copied.
pub fn freeze(value: &Val, encoding: Encoding, budget: &Budget) -> Result<Value> {
    Freezer { encoding, budget, bytes: 0 }.value(value, 0)
}

struct Freezer<'a> {
    encoding: Encoding,
    budget: &'a Budget,
    bytes: usize,
}

impl Freezer<'_> {
    fn value(&mut self, value: &Val, depth: usize) -> Result<Value> {
        self.budget.visit(depth)?;
        self.bytes += ENTRY_BYTES;
        self.budget.allow(self.bytes)?;
        let is_json = self.encoding == Encoding::Json;
        Ok(match value {
            Val::Missing | Val::Nil => Value::Null,
            Val::Bool(flag) => Value::Bool(*flag),
            Val::Int(bits, int_type) => match int_type.display {
                Some(display) if !is_json && int_type.name == "time.Duration" => display(*bits).into(),
                _ if int_type.is_unsigned() && *bits < 0 => Value::Uint(*bits as u64),
                _ => Value::Int(*bits),
            },
            Val::Float(float) => Value::Float(*float),
            Val::Str(text) => Value::Str(text.clone()),
            Val::Bytes(bytes) => {
                self.bytes += bytes.len() * if is_json { 2 } else { size_of::<Value>() };
                self.budget.allow(self.bytes)?;
                if is_json { BASE64.encode(bytes).into() } else { bytes.iter().map(|byte| i64::from(*byte)).collect() }
            }
            Val::List(list) if list.is_nil() && is_json => Value::Null,
            Val::List(list) => {
                list.items().iter().map(|item| self.value(item, depth + 1)).collect::<Result<Vec<_>>>()?.into()
            }
            Val::Dict(dict) if dict.kind().is_nil() && is_json => Value::Null,
            Val::Dict(dict) => self.dict(dict, depth)?.into(),
            Val::Object(object) => match object.encoded(self.encoding)? {
                Some(Val::Str(text)) if !is_json && object.type_name() == "time.Time" => {
                    Value::Written(Written { text, style: Style::Plain, tag: Tag::Timestamp })
                }
                Some(encoded) => self.value(&encoded, depth + 1)?,
                None => self.object(&**object, depth)?.into(),
            },
        })
    }

    fn dict(&mut self, dict: &Dict, depth: usize) -> Result<Map> {
        if let Some((mut base, handed_out)) = dict.backing() {
            for (key, child) in handed_out {
                let frozen = self.value(&child, depth + 1)?;
                if base.get(&key) != Some(&frozen) {
                    self.bytes += base.len() * ENTRY_BYTES;
                    base.insert(key, frozen);
                }
            }
            return Ok(base);
        }
        let entries =
            dict.entries().into_iter().map(|(key, item)| Ok((key, self.value(&item, depth + 1)?, Span::default())));
        Ok(Map::from_entries(entries.collect::<Result<Vec<_>>>()?.into_iter()))
    }

    fn object(&mut self, object: &dyn Object, depth: usize) -> Result<Map> {
        let mut map = Map::for_struct();
        for field in object.fields()?.iter().filter(|field| field.is_exported()) {
            let name = match (self.encoding, field.json.strip_suffix(",omitempty")) {
                (Encoding::Yaml, _) => Text::from(field.name.to_lowercase()),
                (_, Some(_)) if !field.value.is_true() => continue,
                (_, bare) => bare.unwrap_or(field.json).into(),
            };
            map.insert(name, self.value(&field.value, depth + 1)?);
        }
        Ok(map)
    }
}

/// A copy that shares no map with the original, and keeps every type.
pub fn deep_copy(value: &Val, budget: &Budget) -> Result<Val> {
    copy_nested(value, 0, budget)
}

fn copy_nested(value: &Val, depth: usize, budget: &Budget) -> Result<Val> {
    budget.visit(depth)?;
    Ok(match value {
        Val::List(list) if !list.is_nil() => {
            budget.allocated((list.len() + 1) * ENTRY_BYTES)?;
            let items = list.items().iter().map(|item| copy_nested(item, depth + 1, budget)).collect::<Result<_>>()?;
            List::new(list.kind(), items).into()
        }
        Val::Dict(dict) => {
            let (copy, entries) = match dict.backing() {
                Some((base, handed_out)) => (Dict::view(base), handed_out),
                None => (Dict::with_capacity(dict.len()), dict.entries()),
            };
            budget.allocated((if entries.is_empty() { 1 } else { dict.len() + 1 }) * ENTRY_BYTES)?;
            for (key, item) in entries {
                copy.insert(key, copy_nested(&item, depth + 1, budget)?);
            }
            copy.as_kind(dict.kind()).into()
        }
        Val::Object(object) => object.deep_copy().unwrap_or_else(|| value.clone()),
        other => other.clone(),
    })
}

/// Go's `reflect.DeepEqual`: the types must be the same too, so `1` is not `1.0`.
pub fn deep_equal(a: &Val, b: &Val, budget: &Budget) -> Result<bool> {
    equal_nested(a, b, 0, budget)
}

fn equal_nested(a: &Val, b: &Val, depth: usize, budget: &Budget) -> Result<bool> {
    budget.visit(depth)?;
    let all_equal = |pairs: &mut dyn Iterator<Item = (Val, Option<Val>)>| {
        for (a, b) in pairs {
            if !b.map_or(Ok(false), |b| equal_nested(&a, &b, depth + 1, budget))? {
                return Ok(false);
            }
        }
        Ok(true)
    };
    match (a, b) {
        (Val::Missing | Val::Nil, Val::Missing | Val::Nil) => Ok(true),
        (Val::Bool(a), Val::Bool(b)) => Ok(a == b),
        (Val::Int(a, a_type), Val::Int(b, b_type)) => Ok(a == b && a_type == b_type),
        (Val::Float(a), Val::Float(b)) => Ok(a == b),
        (Val::Str(a), Val::Str(b)) | (Val::Bytes(a), Val::Bytes(b)) => budget.scan(a.len()).map(|()| a == b),
        (Val::List(a), Val::List(b)) if (a.kind(), a.is_nil(), a.len()) == (b.kind(), b.is_nil(), b.len()) => {
            all_equal(&mut a.items().iter().enumerate().map(|(index, item)| (item.clone(), b.get(index))))
        }
        (Val::Dict(a), Val::Dict(b)) if a.kind() == b.kind() && a.is_same(b) => Ok(true),
        (Val::Dict(a), Val::Dict(b)) if a.kind() == b.kind() && a.len() == b.len() => {
            budget.spend(a.len())?;
            all_equal(&mut a.entries().into_iter().map(|(key, item)| (item, b.get(key))))
        }
        (Val::Object(a), Val::Object(b)) if a.type_name() == b.type_name() && a.text() == b.text() => {
            all_equal(&mut a.fields()?.into_iter().zip(b.fields()?).map(|(a, b)| (a.value, Some(b.value))))
        }
        _ => Ok(false),
    }
}
