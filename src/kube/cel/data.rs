//! Values on their way into an expression.

use std::collections::HashMap;

use cel::common::traits::{Adder, Container, Indexer, Iterable, Sizer};
use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, CelUInt, Type,
};
use cel::common::value::{BuiltinRef, Val};

use super::special::Special;
use crate::formats::time::{Duration, Time};
use crate::model::Value;

/// A value of CEL.
#[derive(Clone)]
pub struct Data(pub(super) Box<dyn Val>);

impl Data {
    /// A value with no schema, whose types are those of JSON.
    pub fn of(value: &Value) -> Data {
        match value {
            Value::Null => Data(Box::new(CelNull)),
            Value::Bool(flag) => Data(Box::new(CelBool::from(*flag))),
            Value::Int(number) => Data(Box::new(CelInt::from(*number))),
            Value::Uint(number) => Data(Box::new(CelUInt::from(*number))),
            Value::Float(number) => Data(Box::new(CelDouble::from(*number))),
            Value::Str(text) => Data::text(text.to_string()),
            Value::Written(written) => Data::text(written.text.to_string()),
            Value::List(items) => Data::list(items.iter().map(Data::of)),
            Value::Map(map) => Data::map(map.iter().map(|(key, inner)| (key.to_string(), Data::of(inner)))),
        }
    }

    pub fn text(text: impl Into<String>) -> Data {
        Data(Box::new(CelString::from(text.into())))
    }

    pub fn bytes(bytes: Vec<u8>) -> Data {
        Data(Box::new(CelBytes::from(bytes)))
    }

    pub fn duration(duration: Duration) -> Data {
        Data(Box::new(Special::Duration(duration.0)))
    }

    pub fn timestamp(time: &Time) -> Data {
        Data(Box::new(Special::Timestamp(time.unix_nanos())))
    }

    pub fn optional(content: Option<Data>) -> Data {
        Data(Box::new(CelOptional::from(content.map(|data| data.0))))
    }

    pub fn list(items: impl IntoIterator<Item = Data>) -> Data {
        Data(Box::new(plain_list(items)))
    }

    /// A list that equals any with the same items, as one of the type `set` or `map` does.
    pub fn unordered_list(items: impl IntoIterator<Item = Data>) -> Data {
        Data(Box::new(Unordered(plain_list(items))))
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Data)>) -> Data {
        let entries: HashMap<_, _> = entries.into_iter().map(|(key, data)| (CelMapKey::from(key), data.0)).collect();
        Data(Box::new(CelMap::from(entries)))
    }
}

fn plain_list(items: impl IntoIterator<Item = Data>) -> CelList<'static> {
    CelList::from(items.into_iter().map(|item| item.0).collect::<Vec<_>>())
}

/// A list in all but its equality.
#[derive(Debug)]
struct Unordered(CelList<'static>);

impl Val for Unordered {
    fn get_type(&self) -> &Type {
        self.0.get_type()
    }

    fn cel_type() -> &'static Type {
        CelList::cel_type()
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        self.0.as_adder()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.0.as_container()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        self.0.as_indexer()
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Box::new(self.0).into_indexer()
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.0.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.0.as_builtin()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let Some(other) = other.downcast_ref::<CelList>() else { return false };
        let own = self.0.inner();
        let is_among = |wanted: &dyn Val| own.iter().any(|item| item.equals(wanted));
        self.0.equals(other)
            || (own.len() == other.inner().len()
                && super::cost::charge(own.len() * own.len())
                && other.inner().iter().all(|item| is_among(item.as_ref())))
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(Unordered(CelList::from(self.0.inner().to_vec())))
    }
}
