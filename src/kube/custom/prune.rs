//! The first step for a custom resource: unknown fields are reported and dropped, and defaults are filled in.

use super::schema::{ENVELOPE, ListType, Schema};
use crate::kube::field::{Extent, Field, Judgement};
use crate::model::{Map, Value};

/// The value as the server goes on to validate it.
pub fn settle(field: &Field<'_>, schema: &Schema) -> Value {
    settle_below(field, schema, false)
}

/// `keeps_unknown` reaches from a list to its items.
fn settle_below(field: &Field<'_>, schema: &Schema, keeps_unknown: bool) -> Value {
    let keeps_unknown = keeps_unknown || schema.keeps_unknown;
    match (field.value, &schema.items) {
        (Value::Map(_), _) => settle_map(field, schema, keeps_unknown).into(),
        (Value::List(_), Some(items)) => {
            let settle_item = |item: Field<'_>| match item.value {
                Value::Null if !items.is_nullable => default_of(&item, items).unwrap_or_default(),
                _ => settle_below(&item, items, keeps_unknown),
            };
            field.items().map(settle_item).collect()
        }
        (other, _) => other.clone(),
    }
}

fn settle_map(field: &Field<'_>, schema: &Schema, keeps_unknown: bool) -> Map {
    let mut settled = Map::new();
    for (key, inner) in field.entries() {
        match schema.property(key) {
            _ if schema.is_resource && ENVELOPE.iter().any(|name| key == name) => {
                settled.insert(key, inner.value.clone())
            }
            Some(own) if inner.is_set() || own.is_nullable => settled.insert(key, settle(&inner, own)),
            // A null that is not allowed counts as absent.
            Some(own) => default_of(&inner, own).into_iter().for_each(|default| settled.insert(key, default)),
            None if keeps_unknown => settled.insert(key, inner.value.clone()),
            None => inner.report_unknown(key, schema.properties.keys().map(|known| known.lossy())),
        }
    }
    for (key, own) in schema.properties.iter().filter(|(_, own)| own.default.is_some()) {
        if !settled.contains(key) {
            default_of(field, own).into_iter().for_each(|default| settled.insert(key, default));
        }
    }
    settled
}

/// A schema's default, with the defaults inside it. Its faults are the definition's, and are not reported here.
fn default_of(near: &Field<'_>, schema: &Schema) -> Option<Value> {
    let default = schema.default.as_ref()?;
    Some(settle(&Judgement::new(near.release(), Extent::Whole).root(default), schema))
}

/// What a server-side apply leaves of a value. A keyed list that loses its last item is removed, and so is each map
/// that has nothing else.
pub fn without_emptied(new: &Value, old: &Value, schema: &Schema) -> Option<Value> {
    match new {
        Value::List(items)
            if items.is_empty() && !old.items().is_empty() && !matches!(schema.list_type, ListType::Atomic) =>
        {
            None
        }
        Value::Map(map) if !map.is_empty() => {
            let left = |(key, value): (_, &Value)| match (schema.property(key), old.get(key)) {
                (Some(own), Some(earlier)) => Some((key, without_emptied(value, earlier, own)?)),
                _ => Some((key, value.clone())),
            };
            Some(map.iter().filter_map(left).collect::<Map>()).filter(|rest| !rest.is_empty()).map(Value::from)
        }
        _ => Some(new.clone()),
    }
}
