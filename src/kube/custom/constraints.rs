//! The keywords of a schema, as `kube-openapi` applies them. No message quotes a value, which may be a secret.

use super::formats;
use super::schema::{Counts, JsonType, ListType, Schema, number};
use crate::formats::{json, regex};
use crate::kube::field::{Field, alternatives, quoted};
use crate::kube::names::PATH_SEGMENT;
use crate::kube::types::Type;
use crate::kube::{decode, metadata};
use crate::model::Value;

/// An `enum` with more values is not spelt out in a message.
const MOST_LISTED: usize = 12;

/// Checks a value. Returns false after a fault that makes the server skip the CEL rules.
///
/// From 1.30 an update may keep a value that the schema no longer allows, which is called ratcheting.
pub fn check(field: &Field<'_>, schema: &Schema, old: Option<&Value>) -> bool {
    if old == Some(field.value) && field.since(30) {
        return true;
    }
    if !has_type(field, schema) {
        return false;
    }
    let is_sound = match field.value {
        Value::Null => return true,
        Value::Str(_) => check_string(field, schema),
        Value::List(_) => check_list(field, schema, old),
        Value::Map(_) => check_map(field, schema, old),
        other => {
            number(other).into_iter().for_each(|number| check_number(field, schema, number));
            true
        }
    };
    check_branches(field, schema);
    check_allowed(field, schema) && is_sound
}

fn has_type(field: &Field<'_>, schema: &Schema) -> bool {
    let is_text = field.value.as_text().is_some();
    let (fits, wanted) = match schema.json_type {
        JsonType::Any => return true,
        _ if !field.is_set() && schema.is_nullable => return true,
        JsonType::Array => (field.value.as_list().is_some(), "a list"),
        JsonType::Boolean => (field.value.as_bool().is_some(), "`true` or `false`"),
        JsonType::Integer => (field.integer().is_some(), "a whole number"),
        JsonType::IntOrString => (field.integer().is_some() || is_text, "a whole number or a string"),
        JsonType::Number => (number(field.value).is_some(), "a number"),
        JsonType::Object => (field.value.as_map().is_some(), "a map"),
        JsonType::String => (is_text, "a string"),
    };
    if !fits {
        field.reject(format!("must be {wanted}, and is {}", field.value.describe()));
    }
    fits
}

fn check_allowed(field: &Field<'_>, schema: &Schema) -> bool {
    let is_same = |one: &Value| one == field.value || number(one).is_some_and(|one| number(field.value) == Some(one));
    if schema.allowed.is_empty() || schema.allowed.iter().any(is_same) {
        return true;
    }
    let spelling = |one: &Value| match one.as_text() {
        Some(text) => text.to_string(),
        None => json::on_one_line(one),
    };
    if schema.allowed.len() > MOST_LISTED {
        field.reject(format!("must be one of the {} values that its definition lists", schema.allowed.len()));
    } else {
        field.reject(format!("must be {}", alternatives(&schema.allowed.iter().map(spelling).collect::<Vec<_>>())));
    }
    false
}

/// Returns false if there are too many.
fn check_count(field: &Field<'_>, counts: Counts, count: usize, unit: &str) -> bool {
    if let Some(least) = counts.least.filter(|least| count < *least) {
        field.refuse(format!("needs at least {least} {unit}{}, and has {count}", if least == 1 { "" } else { "s" }));
    }
    let Some(most) = counts.most.filter(|most| count > *most) else { return true };
    field.reject(format!("may have {most} {unit}{}, and has {count}", if most == 1 { "" } else { "s" }));
    false
}

fn check_string(field: &Field<'_>, schema: &Schema) -> bool {
    let text = field.text();
    if let Some(pattern) = &schema.pattern {
        match regex::compile(pattern) {
            Ok(regex) if regex.is_match(text.as_bytes()) => {}
            Ok(_) => field.reject(format!("must match its pattern, which is {}", quoted(pattern))),
            Err(_) => field.leave_unchecked("a pattern of its definition is not a regular expression".into()),
        }
    }
    if let Some(format) = schema.format.as_ref().filter(|format| !formats::is_valid(format, text, field.release())) {
        field.reject(format!("must have the format `{format}`"));
        return false;
    }
    check_count(field, schema.length, text.chars().count(), "character")
}

fn check_number(field: &Field<'_>, schema: &Schema, number: f64) {
    if let Some(bound) =
        schema.minimum.filter(|bound| number < bound.limit || (bound.is_exclusive && number == bound.limit))
    {
        field.reject(format!("must be {} {}", if bound.is_exclusive { "above" } else { "at least" }, bound.limit));
    }
    if let Some(bound) =
        schema.maximum.filter(|bound| number > bound.limit || (bound.is_exclusive && number == bound.limit))
    {
        field.reject(format!("must be {} {}", if bound.is_exclusive { "below" } else { "at most" }, bound.limit));
    }
    if let Some(factor) = schema.multiple_of {
        let times = number / factor;
        if (times - times.round()).abs() > 1e-9 * times.abs().max(1.0) {
            field.reject(format!("must be a multiple of {factor}"));
        }
    }
}

fn check_list(field: &Field<'_>, schema: &Schema, old: Option<&Value>) -> bool {
    let mut is_sound = check_count(field, schema.item_count, field.count(), "item");
    if let Some(items) = &schema.items {
        for (item, earlier) in field.items().zip(schema.earlier_items(field.value, old)) {
            is_sound &= check(&item, items, earlier);
        }
    }

    let check_unique = |list: &Field<'_>| match &schema.list_type {
        ListType::Atomic => {}
        ListType::Set => list.unique_by("value", |item| schema.identity(item)),
        ListType::Map(keys) => {
            let names: Vec<String> = keys.iter().map(|key| format!("`{key}`")).collect();
            list.unique_by(&names.join(" and "), |item| schema.identity(item));
        }
    };
    // Repeats are forgiven where there were some before.
    if field.count() > 1 && old.is_none_or(|old| field.holding(old).passes(check_unique)) {
        check_unique(field);
    }
    is_sound
}

fn check_map(field: &Field<'_>, schema: &Schema, old: Option<&Value>) -> bool {
    let key_count = field.value.as_map().map_or(0, |map| map.len());
    let mut is_sound = check_count(field, schema.key_count, key_count, "key");
    for key in schema.required.iter().filter(|key| field.value.get(key).is_none()) {
        field.key(key).refuse("is required");
        is_sound = false;
    }
    for (key, inner) in field.entries() {
        if let Some(own) = schema.property(key) {
            is_sound &= check(&inner, own, old.and_then(|old| old.get(key)));
        }
    }

    if schema.is_embedded {
        field.at("apiVersion").require();
        field.at("kind").require();
        let own_metadata = field.at("metadata");
        if decode::check(&own_metadata, Type::metadata()) {
            own_metadata.at("name").spelt(PATH_SEGMENT);
            metadata::check_labels_and_annotations(&own_metadata);
        }
    }
    is_sound
}

fn check_branches(field: &Field<'_>, schema: &Schema) {
    let fits = |branch: &&Schema| field.passes(|value| _ = check(value, branch, None));
    for branch in &schema.all_of {
        check(field, branch, None);
    }
    if !schema.any_of.is_empty() && !schema.any_of.iter().any(|branch| fits(&branch)) {
        field.refuse("fits none of the forms that its definition allows");
    }
    if !schema.one_of.is_empty() {
        match schema.one_of.iter().filter(fits).count() {
            0 => field.refuse("fits none of the forms that its definition allows"),
            1 => {}
            several => field.refuse(format!("must fit exactly one form of its definition, and fits {several}")),
        }
    }
    field
        .refuse_if(schema.not.as_deref().is_some_and(|branch| fits(&branch)), "has a form that its definition forbids");
}
