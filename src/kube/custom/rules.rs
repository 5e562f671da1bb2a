//! The CEL rules of a schema, `x-kubernetes-validations`.

use super::schema::{JsonType, ListType, Rule, Schema, number};
use crate::formats::time::{Duration, Time, Zone};
use crate::kube::cel::{Budget, Data, Failure, Variables, message_of};
use crate::kube::decode::{base64, parse_time};
use crate::kube::field::{Field, integer};
use crate::kube::verdict::Cause;
use crate::model::{Map, Text, Value};

/// A property with one of these names is written as `__name__`. Newer servers take it as it is, too.
const RESERVED_WORDS: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

/// Runs every rule whose value is there.
pub fn check(object: &Field<'_>, schema: &Schema, old: Option<&Value>) {
    check_within(object, schema, old, &Budget::for_object());
}

fn check_within(field: &Field<'_>, schema: &Schema, old: Option<&Value>, budget: &Budget) {
    if !schema.has_rules_within || !field.is_set() {
        return;
    }
    let old = old.filter(|old| !old.is_null());
    if !schema.rules.is_empty() {
        let mut variables = Variables::new();
        variables.set("self", to_data(field.value, schema));
        for rule in &schema.rules {
            check_rule(field, schema, rule, old, &mut variables, budget);
        }
    }

    for (key, inner) in field.entries() {
        if let Some(own) = schema.property(key) {
            check_within(&inner, own, old.and_then(|old| old.get(key)), budget);
        }
    }
    if let Some(items) = &schema.items {
        // A list that is unchanged keeps its faults forgiven, though its items have no earlier selves.
        let is_forgiven = old == Some(field.value) && field.since(30) && !matches!(schema.list_type, ListType::Map(_));
        for (item, earlier) in field.items().zip(schema.earlier_items(field.value, old)).filter(|_| !is_forgiven) {
            check_within(&item, items, earlier, budget);
        }
    }
}

fn check_rule(
    field: &Field<'_>,
    schema: &Schema,
    rule: &Rule,
    old: Option<&Value>,
    variables: &mut Variables,
    budget: &Budget,
) {
    let expression = match rule.expression() {
        Ok(expression) => expression,
        Err(error) => {
            return field.leave_unchecked(format!("a rule of its definition cannot be read: {}", error.message()));
        }
    };

    let is_transition = expression.mentions("oldSelf");
    if is_transition {
        let earlier = old.map(|old| to_data(old, schema));
        match earlier {
            _ if rule.written.dig("optionalOldSelf").as_bool() == Some(true) => {
                variables.set("oldSelf", Data::optional(earlier))
            }
            Some(earlier) => variables.set("oldSelf", earlier),
            None => return,
        }
    } else if old == Some(field.value) && field.since(30) {
        return;
    }

    let outcome = expression.test(variables, budget);
    if matches!(outcome, Ok(true)) {
        return;
    }
    let message = match expression.too_new_for(field.release()).map_or(outcome, Err) {
        Ok(_) => message_of(&rule.written, "rule", variables, budget),
        Err(Failure::Error(cause)) => format!("{cause}, in `{}`", expression.short_text()),
        Err(Failure::Unsupported(cause)) => {
            return field.leave_unchecked(format!("the rule `{}` was not evaluated: {cause}", expression.short_text()));
        }
    };

    // `fieldPath` moves the fault to a field inside. A path with brackets stays where the rule is.
    let inner_path = rule.written.dig("fieldPath").as_str().and_then(|path| path.strip_prefix('.'));
    let culprit = inner_path.filter(|path| !path.contains('[')).map_or(*field, |path| field.at(path));
    if is_transition && old.is_some() {
        culprit.report(Cause::Immutable, format!("cannot be changed so: {message}"), None);
    } else {
        culprit.refuse(format!("breaks a rule of its definition: {message}"));
    }
}

/// A value with the types that its schema gives it in CEL.
fn to_data(value: &Value, schema: &Schema) -> Data {
    let typed = match (value, schema.json_type) {
        (Value::Map(map), _) => Some(map_to_data(map, schema)),
        (Value::List(items), _) => schema.items.as_ref().map(|own| {
            let items = items.iter().map(|item| to_data(item, own));
            if matches!(schema.list_type, ListType::Atomic) { Data::list(items) } else { Data::unordered_list(items) }
        }),
        (_, JsonType::Number) => number(value).map(|number| Data::of(&number.into())),
        (_, JsonType::Integer | JsonType::IntOrString) => integer(value).map(|number| Data::of(&number.into())),
        (Value::Str(text), _) => match schema.format.as_deref() {
            Some("byte") => base64(text).map(Data::bytes),
            Some("date") => Time::parse(b"2006-01-02", text, Zone::Utc).ok().map(|time| Data::timestamp(&time)),
            Some("date-time") => parse_time(text).map(|time| Data::timestamp(&time)),
            Some("duration") => Duration::parse(&text.lossy()).ok().map(Data::duration),
            _ => None,
        },
        _ => None,
    };
    typed.unwrap_or_else(|| Data::of(value))
}

fn map_to_data(map: &Map, schema: &Schema) -> Data {
    let mut entries = Vec::new();
    for (key, value) in map.iter() {
        let name = key.to_string();
        match (schema.properties.get(key), &schema.other_properties) {
            _ if schema.is_resource && name == "metadata" => {
                let visible = ["name", "generateName"]
                    .into_iter()
                    .filter_map(|key| Some((key.into(), Data::of(value.get(key)?))));
                entries.push((name, Data::map(visible)));
            }
            // A field that is null counts as absent.
            (Some(_), _) if value.is_null() => {}
            (Some(own), _) if RESERVED_WORDS.contains(&name.as_str()) => {
                entries.push((format!("__{name}__"), to_data(value, own)));
                entries.push((name, to_data(value, own)));
            }
            (Some(own), _) => entries.push((escaped(key), to_data(value, own))),
            (None, Some(own)) => entries.push((name, to_data(value, own))),
            (None, None) => entries.push((name, Data::of(value))),
        }
    }
    Data::map(entries)
}

/// A property's name as a rule writes it.
fn escaped(key: &Text) -> String {
    let name = key.lossy();
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return name.into_owned();
    }
    name.replace("__", "__underscores__").replace('.', "__dot__").replace('-', "__dash__").replace('/', "__slash__")
}
