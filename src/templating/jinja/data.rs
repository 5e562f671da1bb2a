//! Our data and Go's values as minijinja sees them, and the way back. Maps and lists are wrapped, not copied.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{ErrorKind, State, Value as Jinja};

use super::library::call;
use super::report::{Outcome, carry};
use super::session::Session;
use crate::formats::{number, yaml};
use crate::model::{Map, Text, Value, error};
use crate::templating::cells::{DictKind, Encoding, Val, freeze};
use crate::templating::functions::{encodable, methods};
use crate::templating::observer::{KeyId, Step};
use crate::templating::printf;

/// What an item of a collection takes in memory, roughly.
const ITEM_BYTES: usize = 64;

/// Helm reads every number as a float. A whole one is an integer here, so that it counts, indexes and prints as one.
pub fn from_data(value: &Value) -> Jinja {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(integer) => (*integer).into(),
        Value::Uint(integer) => (*integer).into(),
        Value::Float(float) if float.fract() == 0.0 && float.abs() <= EXACT => (*float as i64).into(),
        Value::Float(float) => (*float).into(),
        Value::Str(text) => from_text(text),
        Value::Written(written) => {
            yaml::resolve_written(written).map_or_else(|_| from_text(&written.text), |value| from_data(&value))
        }
        Value::List(items) => Jinja::from_object(DataList(items.clone(), None)),
        Value::Map(map) => Jinja::from_object(DataMap(map.clone(), None)),
    }
}

/// The same for the value at `key` of an observed release, whose maps and lists tell what is looked up in them.
pub fn from_observed(value: &Value, key: Option<KeyId>) -> Jinja {
    match value {
        Value::List(items) => Jinja::from_object(DataList(items.clone(), key)),
        Value::Map(map) => Jinja::from_object(DataMap(map.clone(), key)),
        scalar => from_data(scalar),
    }
}

/// The key of a map or a list of the observed values.
pub fn key_of(value: &Jinja) -> Option<KeyId> {
    let of_map = value.downcast_object_ref::<DataMap>().and_then(|map| map.1);
    of_map.or_else(|| value.downcast_object_ref::<DataList>()?.1)
}

/// The data behind a map or a list that no template has made.
pub fn data_of(value: &Jinja) -> Option<Value> {
    let of_map = value.downcast_object_ref::<DataMap>().map(|map| map.0.clone().into());
    of_map.or_else(|| Some(Value::List(value.downcast_object_ref::<DataList>()?.0.clone())))
}

/// What a look-up in the collection at `holder` has found, if anything.
fn looked_up(found: Option<&Value>, holder: Option<KeyId>, step: impl FnOnce() -> Step) -> Option<Jinja> {
    let observed = holder.and_then(|holder| {
        Session::current().observe(|observing, observer| {
            let lineage = observing.look_up(holder, step(), observer);
            let value = found.map(|found| from_observed(found, lineage.key));
            observing.add_input(value.clone().unwrap_or_default(), lineage);
            value
        })
    });
    observed.unwrap_or_else(|| found.map(from_data))
}

fn note_listed(holder: Option<KeyId>) {
    if let Some(key) = holder {
        Session::current().observe(|observing, observer| observing.note_listed(key, observer));
    }
}

fn from_text(text: &Text) -> Jinja {
    text.as_str().map_or_else(|| Jinja::from_bytes(text.to_vec()), Jinja::from)
}

#[derive(Debug)]
struct DataList(Arc<Vec<Value>>, Option<KeyId>);

impl Object for DataList {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let index = key.as_usize()?;
        looked_up(self.0.get(index), self.1, || Step::Index(index))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        note_listed(self.1);
        Enumerator::Seq(self.0.len())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.len())
    }
}

#[derive(Debug)]
struct DataMap(Map, Option<KeyId>);

impl Object for DataMap {
    /// YAML's keys all became strings, so `ports[80]` looks for `"80"`.
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        match key.as_str() {
            Some(key) => self.get_value_by_str(key),
            None => self.get_value_by_str(&key.as_i64()?.to_string()),
        }
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Jinja> {
        let found = looked_up(self.0.get(key), self.1, || Step::Key(key.into()));
        if found.is_none() {
            Session::current().missed(key, &self.0);
        }
        found
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        note_listed(self.1);
        Enumerator::Values(self.0.keys().map(from_text).collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.len())
    }
}

/// A value of Go's that has fields or methods: a time, a version, a certificate, the chart's files.
#[derive(Debug)]
struct Held(usize);

pub fn hold(value: Val) -> Jinja {
    let session = Session::current();
    let mut held = session.held.borrow_mut();
    held.push(value);
    Jinja::from_object(Held(held.len() - 1))
}

impl Held {
    fn value(&self) -> Val {
        Session::current().held.borrow()[self.0].clone()
    }

    fn text(&self) -> Outcome<Text> {
        printf::to_text(&self.value(), &Session::current().machine.borrow().budget).map_err(carry)
    }
}

impl Object for Held {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value().as_dict().is_some() { ObjectRepr::Map } else { ObjectRepr::Plain }
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let found = match self.value() {
            Val::Object(object) => object.field(key.as_bytes()?).map_err(carry).transpose()?,
            other => Ok(other.as_dict()?.get(key.as_bytes()?)?),
        };
        Some(found.and_then(from_go).unwrap_or_else(Jinja::from))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.value().as_dict().map_or(Enumerator::NonEnumerable, |dict| {
            Enumerator::Values(dict.sorted_entries().iter().map(|(key, _)| from_text(key)).collect())
        })
    }

    fn call_method(self: &Arc<Self>, state: &mut State<'_, '_>, name: &str, args: &[Jinja]) -> Outcome {
        let is_wanted = |names: &[&str]| names.iter().any(|own| own.eq_ignore_ascii_case(name));
        let method = methods(&self.value()).iter().find(|method| is_wanted(method.names));
        let receiver = Jinja::from_dyn_object(self.clone());
        call(state, method.ok_or(ErrorKind::UnknownMethod)?, std::iter::once(&receiver).chain(args), true)
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.text().unwrap_or_default())
    }
}

pub fn from_go(value: Val) -> Outcome {
    Ok(match &value {
        Val::Str(text) | Val::Bytes(text) => from_text(text),
        Val::Object(_) => hold(value),
        Val::Dict(dict) if dict.kind() == DictKind::Files => hold(value),
        _ => from_data(&freeze(&value, Encoding::Json, &Session::current().machine.borrow().budget).map_err(carry)?),
    })
}

/// Fails as printing would if the value is undefined. `a if b` with no `else` is the one kind that may be.
fn refuse_undefined(state: &mut State<'_, '_>, value: &Jinja) -> Outcome<()> {
    if value.is_undefined() { state.format(value.clone()).map(drop) } else { Ok(()) }
}

pub fn to_go(state: &mut State<'_, '_>, value: &Jinja) -> Outcome<Val> {
    convert(state, value, 0)
}

fn convert(state: &mut State<'_, '_>, value: &Jinja, depth: usize) -> Outcome<Val> {
    refuse_undefined(state, value)?;
    let bytes = value.as_bytes().map_or(0, <[u8]>::len) + ITEM_BYTES;
    let session = Session::current();
    session.machine.borrow().budget.visit(depth).map_err(carry)?;
    session.machine.borrow().budget.allocated(bytes).map_err(carry)?;
    state.consume_fuel((bytes / ITEM_BYTES) as u64)?;
    if let Some(held) = value.downcast_object_ref::<Held>() {
        return Ok(held.value());
    }
    if let Some(DataMap(map, _)) = value.downcast_object_ref() {
        return Ok(Val::thaw(&map.clone().into()));
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Val::Nil,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => match value.as_i64() {
            Some(integer) if value.is_integer() => Val::int(integer),
            _ => f64::try_from(value.clone())?.into(),
        },
        ValueKind::String | ValueKind::Bytes => value.as_bytes().unwrap_or_default().into(),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter()?.checked().map(|item| convert(state, &item?, depth + 1));
            items.collect::<Outcome<Vec<_>>>()?.into()
        }
        ValueKind::Map => {
            let entry = |key: Jinja| {
                let name = match convert(state, &key, depth + 1)? {
                    Val::Str(name) => name,
                    Val::Float(float) => number::format_float(float).into(),
                    _ => key.to_string().to_lowercase().into(),
                };
                Ok((name, convert(state, &value.get_item(&key)?, depth + 1)?))
            };
            Val::Dict(value.try_iter()?.map(entry).collect::<Outcome<_>>()?)
        }
        _ => return Err(carry(error!("a function or a macro is not a value").hint("call it: `name()`"))),
    })
}

/// A copy of the collections that a template made, in which a namespace is a plain map. `bytes` sums its size.
pub fn snapshot(value: Jinja, depth: usize, bytes: &mut usize) -> Outcome {
    *bytes += ITEM_BYTES;
    {
        let session = Session::current();
        let budget = &session.machine.borrow().budget;
        budget.visit(depth).and(budget.allow(*bytes)).and(budget.allocated(ITEM_BYTES)).map_err(carry)?;
    }
    let is_ours = value.downcast_object_ref::<DataMap>().is_some() || value.downcast_object_ref::<Held>().is_some();
    let mut copy = |item: Jinja| snapshot(item, depth + 1, bytes);
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.checked().map(|item| copy(item?)).collect(),
        ValueKind::Map if !is_ours => {
            let entries = value.try_iter()?.map(|key| Ok((copy(key.clone())?, copy(value.get_item(&key)?)?)));
            entries.collect::<Outcome<Vec<_>>>().map(Jinja::from_pairs)
        }
        _ => Ok(value),
    }
}

/// What printing a value writes.
pub fn to_data(state: &mut State<'_, '_>, value: &Jinja) -> Outcome<Value> {
    let value = to_go(state, value)?;
    let session = Session::current();
    let budget = &session.machine.borrow().budget;
    match &value {
        Val::Object(object) if let Some(text) = object.text_in_action() => Ok(text.into()),
        _ => encodable(&value, Encoding::Json, budget).map_err(carry),
    }
}
