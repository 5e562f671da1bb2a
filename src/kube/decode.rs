//! Decoding into a built-in type: every field must be known, and hold what Go's JSON decoder takes for it.

use std::borrow::Cow;

use data_encoding::BASE64_MIME_PERMISSIVE;

use super::field::{Extent, Field, Judgement};
use super::quantity::Quantity;
use super::types::{Shape, Type};
use super::verdict::{Cause, Fault};
use super::version::Minor;
use crate::formats::time::{Time, Zone};
use crate::model::{Text, Value};

/// Checks a value against a type. Returns false if a value has the wrong type, which makes further rules pointless.
pub(super) fn check(field: &Field<'_>, of: &'static Type) -> bool {
    check_shape(field, &Shape::Struct(of))
}

/// The fields in the `spec` of an Application or ApplicationSet that Argo CD does not have, and so never sees.
pub fn unknown_fields_of_application(object: &Value) -> Vec<Fault> {
    let name = if object.dig("kind").as_str() == Some("ApplicationSet") { "argo.Set" } else { "argo.Application" };
    let judgement = Judgement::new(Minor::NEWEST, Extent::Part);
    check(&judgement.root(object).at("spec"), Type::named(name).expect("the table has both"));
    judgement.into_verdict().faults.into_iter().filter(|fault| fault.cause == Cause::UnknownField).collect()
}

fn check_shape(field: &Field<'_>, shape: &Shape) -> bool {
    let is_int32 = || field.integer().is_some_and(|number| i32::try_from(number).is_ok());
    let fits = match (shape, field.value) {
        (_, Value::Null) | (Shape::Any, _) | (Shape::Bool, Value::Bool(_)) => true,
        (Shape::String | Shape::IntOrString, Value::Str(_)) => true,
        (Shape::Number, Value::Int(_) | Value::Uint(_) | Value::Float(_)) => true,
        (Shape::Int32 | Shape::IntOrString, _) => is_int32(),
        (Shape::Int64, _) => field.integer().is_some(),
        (Shape::Quantity, value) => Quantity::of(value).is_some(),
        (Shape::Bytes, Value::Str(text)) => base64(text).is_some(),
        // Go takes bytes as a list of numbers too.
        (Shape::Bytes, Value::List(_)) => {
            field.items().all(|item| !item.is_set() || matches!(item.integer(), Some(0..=255)))
        }
        (Shape::Time, Value::Str(text)) => parse_time(text).is_some(),
        (Shape::List(item), Value::List(_)) => return all(field.items().map(|one| check_shape(&one, item))),
        (Shape::Map(entry), Value::Map(_)) => return all(field.entries().map(|(_, one)| check_shape(&one, entry))),
        (Shape::Struct(of), Value::Map(_)) => return check_members(field, of),
        _ => false,
    };
    if !fits {
        report_mismatch(field, shape);
    }
    fits
}

/// `Iterator::all` that does not stop early, so that every fault is reported.
fn all(results: impl Iterator<Item = bool>) -> bool {
    results.filter(|fits| !fits).count() == 0
}

fn check_members(field: &Field<'_>, of: &'static Type) -> bool {
    for name in of.required() {
        field.at(name).require_set();
    }
    all(field.entries().map(|(key, inner)| match of.member(key, field.release()) {
        Some(member) => check_shape(&inner, &member.shape),
        None => {
            report_unknown(&inner, key, of);
            true
        }
    }))
}

#[cold]
fn report_unknown(field: &Field<'_>, key: &Text, of: &Type) {
    let Some(elsewhere) = of.versions_of(key).first() else { return field.report_unknown(key, of.names()) };
    let hint = if elsewhere.releases.first > field.release() {
        format!("`{}` arrived in Kubernetes {}", elsewhere.name, elsewhere.releases.first)
    } else {
        format!("Kubernetes {} was the last to have `{}`", elsewhere.releases.last, elsewhere.name)
    };
    field.report(Cause::UnknownField, format!("is not a field in Kubernetes {}", field.release()), Some(hint));
}

#[cold]
fn report_mismatch(field: &Field<'_>, shape: &Shape) {
    let is_text = field.value.as_text().is_some();
    let is_scalar = !matches!(field.value, Value::List(_) | Value::Map(_));
    let (wanted, hint) = match shape {
        Shape::Any => unreachable!("anything fits"),
        Shape::Bool => ("`true` or `false`", is_text.then_some("write it without quotes")),
        Shape::Bytes => ("base64", Some("encode it, as with `b64enc`; a Secret takes plain text under `stringData`")),
        Shape::Int32 | Shape::IntOrString if field.integer().is_some() => ("a number that fits in 32 bits", None),
        Shape::Int32 | Shape::Int64 => ("a whole number", is_text.then_some("write a number, without quotes")),
        Shape::IntOrString => ("a whole number or a string", None),
        Shape::Number => ("a number", None),
        Shape::Quantity => ("a quantity", Some("write it as `500m`, `2`, `512Mi` or `1G`")),
        Shape::String => ("a string", is_scalar.then_some("put it in quotes")),
        Shape::Time => ("a time", Some("write it as `2030-01-31T12:00:00Z`")),
        Shape::List(_) => ("a list", Some("start each item with `- `")),
        Shape::Map(_) | Shape::Struct(_) => ("a map", None),
    };
    let found = match (shape, field.value) {
        (Shape::Bytes, Value::Str(_)) => "some other text".into(),
        (Shape::Quantity | Shape::Time, Value::Str(_)) => field.quoted(),
        (Shape::Int32 | Shape::Int64 | Shape::IntOrString, Value::Int(number)) => number.to_string(),
        (Shape::Int32 | Shape::Int64 | Shape::IntOrString, Value::Float(number)) => number.to_string(),
        (_, value) => value.describe().into(),
    };
    field.report(Cause::Invalid, format!("must be {wanted}, and is {found}"), hint.map(str::to_owned));
}

/// Decodes as Go's `base64.StdEncoding` does, which skips line ends and does not mind spare bits.
pub(super) fn base64(text: &[u8]) -> Option<Vec<u8>> {
    let is_line_end = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let mut text = Cow::Borrowed(text);
    if text.iter().any(is_line_end) {
        text.to_mut().retain(|byte| !is_line_end(byte));
    }
    // The library takes several padded texts in a row, and Go does not.
    let after_padding = text.iter().skip_while(|byte| **byte != b'=').any(|byte| *byte != b'=');
    if after_padding { None } else { BASE64_MIME_PERMISSIVE.decode(&text).ok() }
}

/// Reads a time in the format of RFC 3339.
pub(super) fn parse_time(text: &[u8]) -> Option<Time> {
    Time::parse(b"2006-01-02T15:04:05Z07:00", text, Zone::Utc).ok()
}
