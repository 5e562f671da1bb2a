//! What Helm's validator says about a violation. A chart's tests compare these words, and users see ours.

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError};
use serde_json::Value as Json;

use super::patterns::Respelled;

/// In the order in which Helm lists them.
const TYPES: [JsonType; 7] = [
    JsonType::Null,
    JsonType::Boolean,
    JsonType::Number,
    JsonType::Integer,
    JsonType::String,
    JsonType::Array,
    JsonType::Object,
];

/// The line for a violation, with those of its causes indented below it.
pub fn lines(found: &ValidationError<'_>, patterns: &Respelled) -> String {
    let mut text = format!("- at {}: {}\n", quoted(found.instance_path().as_str()), problem(found, patterns));
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = found.kind() {
        for cause in context.iter().flatten() {
            text.extend(lines(cause, patterns).lines().map(|line| format!("  {line}\n")));
        }
    }
    text
}

fn problem(found: &ValidationError<'_>, patterns: &Respelled) -> String {
    let value: &Json = found.instance();
    let keyword = found.kind().keyword();
    match found.kind() {
        Kind::Type { kind } => {
            let is_wanted = |candidate: &&JsonType| match kind {
                TypeKind::Single(wanted) => wanted == *candidate,
                TypeKind::Multiple(wanted) => wanted.contains(**candidate),
            };
            let wanted: Vec<String> = TYPES.iter().filter(is_wanted).map(ToString::to_string).collect();
            format!("got {}, want {}", type_name(value), wanted.join(" or "))
        }
        Kind::Required { property } => format!("missing property {}", shown(property)),
        Kind::AdditionalProperties { unexpected } => {
            let names: Vec<String> = unexpected.iter().map(|name| quoted(name)).collect();
            format!("additional properties {} not allowed", names.join(", "))
        }
        Kind::Enum { options } => one_of(options.as_array().map_or(&[], Vec::as_slice), keyword),
        Kind::Constant { expected_value } => one_of(std::slice::from_ref(expected_value), keyword),
        Kind::Pattern { pattern } => {
            format!("{} does not match pattern {}", shown(value), quoted(&patterns.restore(pattern.clone())))
        }
        Kind::Format { format } => format!("{} is not valid {format}", shown(value)),
        Kind::Minimum { limit }
        | Kind::Maximum { limit }
        | Kind::ExclusiveMinimum { limit }
        | Kind::ExclusiveMaximum { limit } => format!("{keyword}: got {}, want {}", grouped(value), grouped(limit)),
        Kind::MultipleOf { multiple_of } => format!("{keyword}: got {}, want {}", grouped(value), grouped(multiple_of)),
        Kind::MinLength { limit }
        | Kind::MaxLength { limit }
        | Kind::MinItems { limit }
        | Kind::MaxItems { limit }
        | Kind::MinProperties { limit }
        | Kind::MaxProperties { limit } => format!("{keyword}: got {}, want {}", grouped(size(value)), grouped(limit)),
        Kind::OneOfNotValid { .. } => "'oneOf' failed, none matched".into(),
        Kind::FalseSchema => "false schema".into(),
        _ => format!("'{keyword}' failed"),
    }
}

fn one_of(options: &[Json], keyword: &str) -> String {
    match options {
        _ if options.iter().any(|option| option.is_object() || option.is_array()) => format!("'{keyword}' failed"),
        [only] => format!("value must be {}", shown(only)),
        _ => format!("value must be one of {}", options.iter().map(shown).collect::<Vec<_>>().join(", ")),
    }
}

fn type_name(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

fn size(value: &Json) -> usize {
    match value {
        Json::String(text) => text.chars().count(),
        Json::Array(items) => items.len(),
        Json::Object(members) => members.len(),
        _ => 0,
    }
}

fn shown(value: &Json) -> String {
    match value {
        Json::Null => "<nil>".into(),
        Json::String(text) => quoted(text),
        other => other.to_string(),
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\t', r"\t"))
}

/// A number with a comma between its thousands.
fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    let mut group_start = text.find(['.', 'e']).unwrap_or(text.len());
    while group_start > first_digit + 3 {
        group_start -= 3;
        text.insert(group_start, ',');
    }
    text
}
