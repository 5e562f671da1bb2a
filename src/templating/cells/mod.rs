//! The values that templates work on, with the types that Go would give them.
//!
//! Go's maps have identity: `set` changes one in place, and every holder sees it, later files too. So a map is a
//! shared cell. It starts as a view of an immutable [`Value`] and is copied, one level, when first written.

mod dict;
mod freeze;
mod list;
mod object;

use std::cell::Cell;
use std::rc::Rc;

pub use dict::{Dict, DictKind};
pub use freeze::{Encoding, deep_copy, deep_equal, freeze};
pub use list::{DeferredStrings, List, ListKind};
pub use object::{Field, Object, Record};

use super::functions::Function;
use crate::formats::time::{RFC3339_NANO, Time, Zone};
use crate::formats::yaml;
use crate::model::{Tag, Text, Value, Written};

// With a tag of a whole word, a value is copied as it was written, in three words, and no load has to wait.
#[derive(Clone, Default)]
#[repr(u64)]
pub enum Val {
    /// Go's "no value": a nil that has passed through a pipe, parentheses or a variable. Its fields are missing too.
    #[default]
    Missing,
    /// A nil interface: a missing or null entry. Its fields are an error.
    Nil,
    Bool(bool),
    /// An unsigned integer is stored by its bits.
    Int(i64, &'static IntType),
    Float(f64),
    Str(Text),
    /// `[]byte`
    Bytes(Text),
    List(List),
    Dict(Dict),
    Object(Rc<dyn Object>),
}

/// One of Go's integer types. Compare them with `==`, which compares names.
pub struct IntType {
    pub name: &'static str,
    /// What `kindOf` says.
    pub kind: &'static str,
    /// The `String` method of a named type, such as `time.Month`.
    pub display: Option<fn(i64) -> String>,
    /// Each takes the receiver as its first argument.
    pub methods: &'static [Function],
}

pub static INT: IntType = IntType::basic("int");
pub static INT64: IntType = IntType::basic("int64");
pub static UINT8: IntType = IntType::basic("uint8");
pub static UINT64: IntType = IntType::basic("uint64");

impl IntType {
    const fn basic(name: &'static str) -> IntType {
        IntType { name, kind: name, display: None, methods: &[] }
    }

    pub fn is_unsigned(&self) -> bool {
        self.kind.starts_with('u')
    }

    /// The number that `bits` stand for in this type.
    pub fn widen(&self, bits: i64) -> i128 {
        if self.is_unsigned() { (bits as u64).into() } else { bits.into() }
    }
}

impl PartialEq for IntType {
    fn eq(&self, other: &IntType) -> bool {
        std::ptr::eq(self, other) || self.name == other.name
    }
}

impl Val {
    /// Go's `int`.
    pub fn int(value: i64) -> Val {
        Val::Int(value, &INT)
    }

    pub fn int64(value: i64) -> Val {
        Val::Int(value, &INT64)
    }

    pub fn object(object: impl Object) -> Val {
        Val::Object(Rc::new(object))
    }

    /// A view of immutable data. Integers are `int64`, as `--set` makes them.
    #[inline]
    pub fn thaw(value: &Value) -> Val {
        match value {
            Value::Null => Val::Nil,
            Value::Bool(flag) => Val::Bool(*flag),
            Value::Int(integer) => Val::int64(*integer),
            Value::Uint(integer) => Val::Int(*integer as i64, &UINT64),
            Value::Float(float) => Val::Float(*float),
            Value::Str(text) => Val::Str(text.clone()),
            Value::List(items) => items.iter().map(Val::thaw).collect::<Vec<_>>().into(),
            Value::Map(map) => Val::Dict(Dict::view(map.clone())),
            Value::Written(written) => Val::thaw_written(written),
        }
    }

    /// With go-yaml v3's types, where the tag asks for them.
    fn thaw_written(written: &Written) -> Val {
        let time = || Time::parse(RFC3339_NANO.as_bytes(), &written.text, Zone::Utc).map(Val::from);
        match (written.tag, yaml::resolve_written(written)) {
            (Tag::Int, Ok(Value::Int(integer))) => Val::int(integer),
            (Tag::Timestamp, Ok(text)) => time().unwrap_or_else(|_| Val::thaw(&text)),
            (_, Ok(resolved)) => Val::thaw(&resolved),
            (_, Err(_)) => Val::Str(written.text.clone()),
        }
    }

    #[inline]
    pub fn is_nil(&self) -> bool {
        matches!(self, Val::Missing | Val::Nil)
    }

    /// What `if` asks. Sprig's `empty` is the opposite.
    #[inline]
    pub fn is_true(&self) -> bool {
        match self {
            Val::Missing | Val::Nil => false,
            Val::Bool(flag) => *flag,
            Val::Int(integer, _) => *integer != 0,
            Val::Float(float) => *float != 0.0,
            Val::Str(text) | Val::Bytes(text) => !text.is_empty(),
            Val::List(list) => list.len() > 0,
            Val::Dict(dict) => dict.len() > 0,
            Val::Object(_) => true,
        }
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Val::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Dict> {
        if let Val::Dict(dict) = self { Some(dict) } else { None }
    }

    pub fn downcast<T: Object>(&self) -> Option<Rc<T>> {
        let Val::Object(object) = self else { return None };
        (object.clone() as Rc<dyn std::any::Any>).downcast().ok()
    }

    /// What `typeOf` and `%T` say.
    pub fn type_name(&self) -> &'static str {
        match self {
            Val::Missing | Val::Nil => "<nil>",
            Val::Int(_, int_type) => int_type.name,
            Val::Bytes(_) => "[]uint8",
            Val::List(list) => list.kind().type_name(),
            Val::Dict(dict) => dict.kind().type_name(),
            Val::Object(object) => object.type_name(),
            Val::Bool(_) | Val::Float(_) | Val::Str(_) => self.kind_name(),
        }
    }

    /// What `kindOf` says.
    pub fn kind_name(&self) -> &'static str {
        match self {
            Val::Missing | Val::Nil => "invalid",
            Val::Bool(_) => "bool",
            Val::Int(_, int_type) => int_type.kind,
            Val::Float(_) => "float64",
            Val::Str(_) => "string",
            Val::Bytes(_) | Val::List(_) => "slice",
            Val::Dict(_) => "map",
            Val::Object(object) if object.is_pointer() => "ptr",
            Val::Object(_) => "struct",
        }
    }

    /// What to call the value's type in a message.
    pub fn describe(&self) -> String {
        match self {
            Val::Missing | Val::Nil => "no value".into(),
            Val::Str(_) => "a string".into(),
            Val::Bool(_) => "a boolean".into(),
            Val::Int(..) | Val::Float(_) => format!("a number ({})", self.type_name()),
            Val::List(list) if list.kind() == ListKind::Any => "a list".into(),
            Val::Dict(dict) if dict.kind() == DictKind::Any => "a map".into(),
            _ => format!("a `{}`", self.type_name()),
        }
    }
}

macro_rules! val_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Val {
            #[inline]
            fn from(source: $source) -> Val {
                Val::$variant(source.into())
            }
        }
    )*};
}
val_from!(bool => Bool, f64 => Float, Dict => Dict, List => List);
val_from!(Text => Str, &str => Str, String => Str, &String => Str, &[u8] => Str, Vec<u8> => Str);

impl From<Vec<Val>> for Val {
    fn from(items: Vec<Val>) -> Val {
        Val::List(List::new(ListKind::Any, items))
    }
}

/// Frees the contents of a collection. A template can nest lists millions deep, so past some depth they are
/// leaked rather than overflow the stack; so are maps that hold themselves.
pub(super) fn drop_nested<T>(contents: T) {
    const DEEPEST: u32 = 1_000;
    thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
    let depth = DEPTH.get();
    if depth >= DEEPEST {
        return std::mem::forget(contents);
    }
    DEPTH.set(depth + 1);
    drop(contents);
    DEPTH.set(depth);
}
