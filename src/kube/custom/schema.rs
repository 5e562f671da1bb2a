//! A definition's OpenAPI schema, read once into a form that is quick to apply.

use std::sync::OnceLock;

use crate::kube::cel::Expression;
use crate::kube::field::integer;
use crate::model::{Map, OrderedMap, Result, Text, Value};

/// The fields that every resource has, whatever its schema says.
pub const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum JsonType {
    #[default]
    Any,
    Array,
    Boolean,
    Integer,
    IntOrString,
    Number,
    Object,
    String,
}

/// What makes two items of a list the same item.
#[derive(Default)]
pub enum ListType {
    /// Nothing does, and the order counts.
    #[default]
    Atomic,
    Set,
    /// The values under these keys.
    Map(Vec<Text>),
}

#[derive(Clone, Copy)]
pub struct Bound {
    pub limit: f64,
    pub is_exclusive: bool,
}

/// One of the `x-kubernetes-validations`.
pub struct Rule {
    pub written: Value,
    compiled: OnceLock<Result<Expression>>,
}

#[derive(Default)]
pub struct Schema {
    pub json_type: JsonType,
    pub is_nullable: bool,
    pub default: Option<Value>,
    /// It has `apiVersion`, `kind` and `metadata`: the whole object, or one that is embedded.
    pub is_resource: bool,
    pub is_embedded: bool,
    pub keeps_unknown: bool,

    pub properties: OrderedMap<Text, Schema>,
    pub other_properties: Option<Box<Schema>>,
    pub required: Vec<Text>,
    pub items: Option<Box<Schema>>,
    pub list_type: ListType,

    pub allowed: Vec<Value>,
    pub format: Option<String>,
    pub pattern: Option<String>,
    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<f64>,
    /// Of a string's characters, a list's items and a map's keys.
    pub length: Counts,
    pub item_count: Counts,
    pub key_count: Counts,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,

    pub rules: Vec<Rule>,
    /// Whether it or any schema inside it has rules.
    pub has_rules_within: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub least: Option<usize>,
    pub most: Option<usize>,
}

pub fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Int(number) => Some(number as f64),
        Value::Uint(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        _ => None,
    }
}

impl Rule {
    pub fn expression(&self) -> &Result<Expression> {
        self.compiled.get_or_init(|| Expression::compile(self.written.str_at("rule")))
    }
}

impl Schema {
    /// The schema of a whole object.
    pub fn of_resource(written: &Value) -> Schema {
        Schema { is_resource: true, ..Schema::read(written) }
    }

    /// Reads a schema. A keyword with a value of the wrong type is left out.
    pub fn read(written: &Value) -> Schema {
        let is_on = |key: &str| written.dig(key).as_bool() == Some(true);
        let text = |key: &str| written.dig(key).as_str().filter(|text| !text.is_empty());
        let texts = |key: &str| written.dig(key).items().iter().filter_map(Value::as_text).cloned().collect();
        let inner =
            |key: &str| written.get(key).filter(|inner| inner.as_map().is_some()).map(Schema::read).map(Box::new);
        let several = |key: &str| written.dig(key).items().iter().map(Schema::read).collect();
        let bound =
            |key: &str, flag: &str| number(written.dig(key)).map(|limit| Bound { limit, is_exclusive: is_on(flag) });
        let count = |key: &str| integer(written.dig(key)).and_then(|count| usize::try_from(count).ok());
        let counts = |least: &str, most: &str| Counts { least: count(least), most: count(most) };

        let json_type = match text("type") {
            _ if is_on("x-kubernetes-int-or-string") => JsonType::IntOrString,
            Some("array") => JsonType::Array,
            Some("boolean") => JsonType::Boolean,
            Some("integer") => JsonType::Integer,
            Some("number") => JsonType::Number,
            Some("object") => JsonType::Object,
            Some("string") => JsonType::String,
            _ => JsonType::Any,
        };
        let list_type = match text("x-kubernetes-list-type") {
            Some("set") => ListType::Set,
            Some("map") => ListType::Map(texts("x-kubernetes-list-map-keys")),
            _ => ListType::Atomic,
        };
        let anything = || Box::new(Schema { keeps_unknown: true, is_nullable: true, ..Schema::default() });
        let properties = written.dig("properties").as_map().into_iter().flat_map(Map::iter);
        let rules = written.dig("x-kubernetes-validations").items().iter();

        let mut schema = Schema {
            json_type,
            is_nullable: is_on("nullable"),
            default: written.get("default").filter(|default| !default.is_null()).cloned(),
            is_resource: is_on("x-kubernetes-embedded-resource"),
            is_embedded: is_on("x-kubernetes-embedded-resource"),
            keeps_unknown: is_on("x-kubernetes-preserve-unknown-fields"),
            properties: properties.map(|(name, property)| (name.clone(), Schema::read(property))).collect(),
            other_properties: inner("additionalProperties").or_else(|| is_on("additionalProperties").then(anything)),
            required: texts("required"),
            items: inner("items"),
            list_type,
            allowed: written.dig("enum").items().to_vec(),
            format: text("format").map(str::to_owned),
            pattern: text("pattern").map(str::to_owned),
            minimum: bound("minimum", "exclusiveMinimum"),
            maximum: bound("maximum", "exclusiveMaximum"),
            multiple_of: number(written.dig("multipleOf")).filter(|factor| *factor > 0.0),
            length: counts("minLength", "maxLength"),
            item_count: counts("minItems", "maxItems"),
            key_count: counts("minProperties", "maxProperties"),
            all_of: several("allOf"),
            any_of: several("anyOf"),
            one_of: several("oneOf"),
            not: inner("not"),
            rules: rules.map(|rule| Rule { written: rule.clone(), compiled: OnceLock::new() }).collect(),
            has_rules_within: false,
        };
        let mut inside =
            schema.properties.values().chain(schema.other_properties.as_deref()).chain(schema.items.as_deref());
        let has_rules_within = !schema.rules.is_empty() || inside.any(|inner| inner.has_rules_within);
        schema.has_rules_within = has_rules_within;
        schema
    }

    /// The schema of the value under a key.
    pub fn property(&self, key: &Text) -> Option<&Schema> {
        self.properties.get(key).or(self.other_properties.as_deref())
    }

    /// The text that identifies an item of a set or of a keyed list. Items of any other list have no identity.
    pub fn identity(&self, item: &Value) -> Option<Vec<u8>> {
        let mut identity = Vec::new();
        match &self.list_type {
            ListType::Atomic => return None,
            ListType::Set => write_identity(&mut identity, item),
            ListType::Map(keys) => {
                keys.iter().for_each(|key| write_identity(&mut identity, item.get(key).unwrap_or(&Value::Null)))
            }
        }
        Some(identity)
    }

    /// For each item of a list, the item of the old list that it continues. Only a keyed list has such pairs.
    pub fn earlier_items<'a>(&self, list: &Value, old: Option<&'a Value>) -> Vec<Option<&'a Value>> {
        let mut earlier = OrderedMap::default();
        if let (ListType::Map(_), Some(old)) = (&self.list_type, old) {
            earlier.extend(old.items().iter().map(|item| (self.identity(item), item)));
        }
        let find = |item| if earlier.is_empty() { None } else { earlier.get(&self.identity(item)).copied() };
        list.items().iter().map(find).collect()
    }
}

fn write_identity(out: &mut Vec<u8>, value: &Value) {
    use crate::formats::json::{self, Formatting};

    // Only a number that is not finite fails, and no server gets to see one.
    let _ = json::write(out, value, Formatting::RAW);
    out.push(b',');
}
