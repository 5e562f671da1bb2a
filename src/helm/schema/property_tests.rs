//! The quick proof agrees with the full validator.

use jsonschema::{Retrieve, Uri};
use proptest::prelude::*;
use proptest::sample::select;

use super::{full, quick::Prover};
use crate::formats::json::{self, Formatting, Numbers};
use crate::model::seeded::config;
use crate::model::{Limits, Map, Value};

const KEYS: &[&str] = &["a", "b", "ab", "é"];
const DRAFTS: &str = "draft-04 draft-06 draft-07 draft/2019-09 draft/2020-12";
const SCALARS: &str = r#"null true false 0 1 2.5 -1 "" "a" "ab" "é1" "1.2.3.4""#;
/// Keywords with their arguments; some are malformed, and some are for the full validator alone.
const ASSERTIONS: &str = r##""type":"object" "type":"string" "type":"integer" "type":"number" "type":"array" "type":"boolean"
    "type":["null","string"] "type":"int" "required":["a"] "required":["a","b"] "required":true "enum":[1,"a",null]
    "enum":[[1],{"a":1}] "const":1.0 "const":"a" "const":[] "minimum":1 "maximum":1 "exclusiveMinimum":0 "exclusiveMaximum":2.5
    "exclusiveMinimum":true "minLength":2 "maxLength":1 "minItems":1 "maxItems":1 "minProperties":1 "maxProperties":1
    "pattern":"^a" "pattern":"\\d$" "pattern":"(" "uniqueItems":true "format":"ipv4" "format":"int32" "multipleOf":2
    "dependencies":{"a":["b"]} "contains":{"const":1} "default":3 "title":1 "nullable":true"##;

/// To a definition, to a place that no keyword marks as a schema, and to places that may hold none.
const REFERENCES: &str = r##""$ref":"#/definitions/shared" "$ref":"#/definitions/group/member"
    "$ref":"#/definitions/shared/not" "$ref":"#/definitions/shared/properties" "$ref":"#/definitions/shared/default""##;

struct NoDownloads;

impl Retrieve for NoDownloads {
    fn retrieve(&self, uri: &Uri<String>) -> Result<serde_json::Value, Box<dyn std::error::Error + Send + Sync>> {
        Err(format!("no schema here refers to {uri}").into())
    }
}

fn parse(text: &str) -> Value {
    json::read(text.as_bytes(), Numbers::Exact, &Limits::DEFAULT).unwrap()
}

fn one_of(words: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(words.split_whitespace().collect::<Vec<_>>())
}

fn map_of(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((select(KEYS), inner), 0..3).prop_map(|pairs| Map::from_iter(pairs).into())
}

fn values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![one_of(SCALARS).prop_map(parse), Just(Value::Float(1.0))];
    scalar.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), map_of(inner)]
    })
}

fn schemas(extra: &'static str) -> impl Strategy<Value = Value> {
    let keywords = prop::collection::vec(prop_oneof![8 => one_of(ASSERTIONS), 1 => one_of(extra)], 0..3);
    let leaf = prop_oneof![
        6 => keywords.prop_map(|keywords| parse(&format!("{{{}}}", keywords.join(",")))),
        1 => any::<bool>().prop_map(Value::Bool),
    ];
    leaf.prop_recursive(3, 10, 3, |inner| {
        let applicator = prop_oneof![
            (one_of("items additionalProperties propertyNames not if then else"), inner.clone()),
            (one_of("properties patternProperties"), map_of(inner.clone())),
            (one_of("allOf anyOf oneOf"), prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from)),
        ];
        (inner, prop::collection::vec(applicator, 1..4)).prop_map(|(base, more)| {
            let base = base.as_map().cloned().unwrap_or_default();
            more.into_iter().fold(base, |schema, (keyword, argument)| schema.with(keyword, argument)).into()
        })
    })
}

#[test]
fn what_is_proven_valid_is_valid() {
    let proofs = std::cell::Cell::new(0);
    let (root, shared) = (schemas(REFERENCES), schemas(r#""title":"t""#));
    proptest!(config(3000), |(root in root, shared in shared, draft in one_of(DRAFTS), values in prop::collection::vec(values(), 8))| {
        let schema: Value = (root.as_map().cloned().unwrap_or_default())
            .with("$schema", format!("http://json-schema.org/{draft}/schema#"))
            .with("definitions", Map::new().with("shared", shared.clone()).with("group", Map::new().with("member", shared)))
            .into();
        let shown = String::from_utf8(json::to_bytes(&schema, Formatting::GO).unwrap()).unwrap();
        let prover = Prover::new(schema.clone());
        let proven: Vec<_> = values.iter().filter(|value| prover.as_ref().is_some_and(|prover| prover.proves_valid(value))).collect();
        if !proven.is_empty() {
            let validator = full::compile_with(&schema, NoDownloads).map_err(|error| TestCaseError::fail(format!("{shown}: {error}")))?;
            proofs.set(proofs.get() + proven.len());
            for value in proven {
                prop_assert!(full::violations(&validator, value).is_empty(), "{} refuses {:?}", shown, value);
            }
        }
    });
    assert!(proofs.get() > 1500, "only {} values were proven", proofs.get());
}
