//! The immutable data tree: values files, manifests, facts. Clones share their subtrees, and a change copies
//! only the path to it.

use std::sync::Arc;

use super::{Keyed, Span, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Only for integers above `i64::MAX`.
    Uint(u64),
    Float(f64),
    Str(Text),
    /// A scalar whose type is not decided yet. Only YAML's verbatim dialect makes these.
    Written(Written),
    List(Arc<Vec<Value>>),
    Map(Map),
}

/// A scalar with its spelling and style, which kustomize's merges depend on.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub text: Text,
    pub style: Style,
    pub tag: Tag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    None,
    Str,
    Bool,
    Int,
    Float,
    Null,
    Timestamp,
    Binary,
    Merge,
    /// Any tag outside YAML's own.
    Other,
    /// Made by a transformer: the spelling that it has in the end decides its type.
    Undecided,
}

static NULL: Value = Value::Null;

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// A string, or the spelling of a scalar that was read verbatim.
    pub fn as_text(&self) -> Option<&Text> {
        match self {
            Value::Str(text) | Value::Written(Written { text, .. }) => Some(text),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_text()?.as_str()
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Value::List(items) = self { Some(items) } else { None }
    }

    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Value>> {
        if let Value::List(items) = self { Some(Arc::make_mut(items)) } else { None }
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> &[Value] {
        self.as_list().unwrap_or_default()
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The value at a dotted path of map keys; null if there is none.
    pub fn dig(&self, path: &str) -> &Value {
        self.as_map().map_or(&NULL, |map| map.dig(path))
    }

    /// The string at a dotted path of map keys; empty if there is none.
    pub fn str_at(&self, path: &str) -> &str {
        self.dig(path).as_str().unwrap_or_default()
    }

    /// Whether both are equal, and all their maps have their keys in the same order. Jinja can see that order.
    pub fn is_equal_in_order(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Map(one), Value::Map(other)) => one.is_equal_in_order(other),
            (Value::List(one), Value::List(other)) => {
                one.len() == other.len()
                    && one.iter().zip(other.iter()).all(|(one, other)| one.is_equal_in_order(other))
            }
            // `0.0` and `-0.0` are equal, and print differently.
            (Value::Float(one), Value::Float(other)) => one.to_bits() == other.to_bits(),
            _ => self == other,
        }
    }

    /// What to call the value's type in a message.
    pub fn describe(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Uint(_) | Value::Float(_) => "a number",
            Value::Str(_) => "a string",
            Value::Written(_) => "a scalar",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Value {
                Value::$variant(source.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i64 => Int, f64 => Float, Map => Map, Vec<Value> => List);
value_from!(Text => Str, &Text => Str, &str => Str, String => Str, &String => Str);

impl<V: Into<Value>> FromIterator<V> for Value {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Value {
        Value::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}

#[derive(Clone, Debug)]
struct Entry {
    value: Value,
    origin: Span,
}

/// Keys in the order they came, each with the place where it was written. Equality ignores both.
#[derive(Clone, Debug, Default)]
pub struct Map(Arc<Keyed<Entry>>, Shape);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Shape {
    #[default]
    Keys,
    Fields,
    KeysInBraces,
}

impl Map {
    pub fn new() -> Map {
        Map::default()
    }

    /// For the fields of a Go struct, which encoders write in order where they sort a map's keys.
    pub fn for_struct() -> Map {
        Map(Arc::default(), Shape::Fields)
    }

    pub fn is_struct(&self) -> bool {
        self.1 == Shape::Fields
    }

    /// The same map, marked as one that was written between braces. kustomize keeps that style, and types by it.
    pub fn into_braces(self) -> Map {
        Map(self.0, Shape::KeysInBraces)
    }

    /// See [`Map::into_braces`].
    pub fn is_in_braces(&self) -> bool {
        self.1 == Shape::KeysInBraces
    }

    /// A repeated key keeps its first position and its last value.
    pub fn from_entries(entries: impl ExactSizeIterator<Item = (Text, Value, Span)>) -> Map {
        Map(Arc::new(entries.map(|(key, value, origin)| (key, Entry { value, origin })).collect()), Shape::Keys)
    }

    pub fn len(&self) -> usize {
        self.0.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether both are the very same map, which implies that they are equal.
    pub fn is_same(&self, other: &Map) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// See [`Value::is_equal_in_order`].
    pub fn is_equal_in_order(&self, other: &Map) -> bool {
        let is_equal =
            |(one, other): ((&Text, &Value), (&Text, &Value))| one.0 == other.0 && one.1.is_equal_in_order(other.1);
        self.is_same(other) || (self.len() == other.len() && self.iter().zip(other.iter()).all(is_equal))
    }

    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.get(key).is_some()
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&Value> {
        self.get_indexed(key.as_ref()).map(|(_, value)| value)
    }

    /// The value of a key, with the key's position.
    pub fn get_indexed(&self, key: &[u8]) -> Option<(usize, &Value)> {
        self.0.position(key).map(|index| (index, &self.0.entries()[index].1.value))
    }

    pub fn get_mut(&mut self, key: impl AsRef<[u8]>) -> Option<&mut Value> {
        let (index, _) = self.get_indexed(key.as_ref())?;
        Some(&mut Arc::make_mut(&mut self.0).value_mut(index).value)
    }

    /// The value at a dotted path of keys; null if there is none.
    pub fn dig(&self, path: &str) -> &Value {
        // The paths are a few bytes long, and looking at each is quicker than starting a search for a character.
        let mut keys = path.as_bytes().split(|byte| *byte == b'.');
        let top = keys.next().and_then(|key| self.get(key));
        top.and_then(|top| keys.try_fold(top, Value::get)).unwrap_or(&NULL)
    }

    /// The string at a dotted path of keys; empty if there is none.
    pub fn str_at(&self, path: &str) -> &str {
        self.dig(path).as_str().unwrap_or_default()
    }

    /// Where the last key of a dotted path was written.
    pub fn origin_at(&self, path: &str) -> Span {
        match path.rsplit_once('.') {
            Some((parent, key)) => self.dig(parent).as_map().map_or_else(Span::default, |map| map.origin(key)),
            None => self.origin(path),
        }
    }

    pub fn origin(&self, key: impl AsRef<[u8]>) -> Span {
        self.0.get(key.as_ref()).map_or_else(Span::default, |entry| entry.origin)
    }

    /// Sets a key that no file wrote. An existing key keeps its position.
    pub fn insert(&mut self, key: impl Into<Text>, value: impl Into<Value>) {
        self.insert_at(key, value, Span::default());
    }

    pub fn insert_at(&mut self, key: impl Into<Text>, value: impl Into<Value>, origin: Span) {
        Arc::make_mut(&mut self.0).insert(key.into(), Entry { value: value.into(), origin });
    }

    /// The map with one more key, for building one in an expression.
    pub fn with(mut self, key: impl Into<Text>, value: impl Into<Value>) -> Map {
        self.insert(key, value);
        self
    }

    /// Keeps the order of the other keys.
    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> Option<Value> {
        let (index, _) = self.get_indexed(key.as_ref())?;
        Some(Arc::make_mut(&mut self.0).remove(index).value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut Value) -> bool) {
        Arc::make_mut(&mut self.0).retain(|key, entry| keep(key, &mut entry.value));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Value)> + DoubleEndedIterator + Clone {
        self.0.entries().iter().map(|(key, entry)| (key, &entry.value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Value)> {
        Arc::make_mut(&mut self.0).iter_mut().map(|(key, entry)| (key, &mut entry.value))
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&Text, &Value, Span)> {
        self.0.entries().iter().map(|(key, entry)| (key, &entry.value, entry.origin))
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Value, Span)> {
        Arc::make_mut(&mut self.0).iter_mut().map(|(key, entry)| (key, &mut entry.value, entry.origin))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.0.entries().iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.0.entries().iter().map(|(_, entry)| &entry.value)
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        self.is_same(other)
            || (self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value)))
    }
}

impl<K: Into<Text>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Map {
        let entry = |(key, value): (K, V)| (key.into(), Entry { value: value.into(), origin: Span::default() });
        Map(Arc::new(pairs.into_iter().map(entry).collect()), Shape::Keys)
    }
}
