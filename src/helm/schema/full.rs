//! Full JSON Schema validation, set up to judge as Helm's validator does.

use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Retrieve, Uri};
use serde_json::Value as Json;

use super::formats::FORMATS;
use super::patterns::Respelled;
use super::{Draft, Violation, wording};
use crate::formats::pointer;
use crate::helm::Helm;
use crate::model::{HelmVersion, Result, Value, World, error};

pub struct Validator(jsonschema::Validator, Respelled);

pub fn compile(schema: &Value, helm: &Helm) -> Result<Validator> {
    compile_with(schema, Retriever { world: helm.world.clone(), helm: helm.version })
}

pub fn compile_with(schema: &Value, retriever: impl Retrieve + 'static) -> Result<Validator> {
    let (mut json, mut patterns) = (to_json(schema), Respelled::default());
    patterns.in_schema(&mut json);
    let mut options = jsonschema::options()
        .with_base_uri("file:///values.schema.json")
        .with_retriever(retriever)
        .without_content_media_type_support("application/json")
        .without_content_encoding_support("base64");
    for (name, check) in FORMATS {
        options = options.with_format(name, check);
    }
    if let Some(draft) = Draft::of(schema) {
        // Helm takes spellings of `$schema` that the library does not.
        json.as_object_mut().map(|object| object.remove("$schema"));
        options = options.should_validate_formats(draft < Draft::V2019).with_draft(match draft {
            Draft::V4 => jsonschema::Draft::Draft4,
            Draft::V6 => jsonschema::Draft::Draft6,
            Draft::V7 => jsonschema::Draft::Draft7,
            Draft::V2019 => jsonschema::Draft::Draft201909,
            Draft::V2020 => jsonschema::Draft::Draft202012,
        });
    }
    let compiled = options.build(&json).map_err(|cause| {
        let at =
            Some(cause.instance_path().as_str()).filter(|path| !path.is_empty()).map(|path| format!(" at `{path}`"));
        let problem = patterns.restore(format!("{}: {cause}", at.unwrap_or_default()));
        error!("the schema cannot be used{problem}").hint("mend it, or skip schema validation")
    })?;
    Ok(Validator(compiled, patterns))
}

/// The messages name keys and rules, never the values.
pub fn violations(Validator(validator, patterns): &Validator, values: &Value) -> Vec<Violation> {
    let values = to_json(values);
    let describe = |found: jsonschema::ValidationError<'_>| {
        let steps = found.instance_path().as_str().split('/').skip(1);
        let mut path: Vec<String> = steps.map(pointer::unescape).collect();
        let problem = match found.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } if unexpected.len() == 1 => {
                path.extend(unexpected.clone());
                "it allows no such key".into()
            }
            _ => patterns.restore(found.masked_with("the value").to_string()),
        };
        Violation { path, problem }
    };
    validator.iter_errors(&values).map(describe).collect()
}

/// The lines that Helm prints for the violations. Unlike our messages, they may hold values.
pub fn in_helms_words(Validator(validator, patterns): &Validator, values: &Value) -> String {
    validator.iter_errors(&to_json(values)).map(|found| wording::lines(&found, patterns)).collect()
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(integer) => (*integer).into(),
        Value::Uint(integer) => (*integer).into(),
        // Draft 4 takes `1.0` for no integer, but every number of a values file is a float.
        Value::Float(float) if *float as i64 as f64 == *float => (*float as i64).into(),
        Value::Float(float) => (*float).into(),
        Value::Str(_) | Value::Written(_) => value.as_text().map(ToString::to_string).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.iter().map(|(key, item)| (key.to_string(), to_json(item))).collect(),
    }
}

struct Retriever {
    world: Arc<dyn World>,
    helm: HelmVersion,
}

impl Retrieve for Retriever {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Json, Box<dyn std::error::Error + Send + Sync>> {
        match uri.scheme().as_str() {
            "urn" if self.helm.accepts_urn_references() => Ok(true.into()),
            "http" | "https" => Ok(serde_json::from_slice(&self.world.download(uri.as_str())?)?),
            scheme => Err(format!("references to `{scheme}:` are not supported").into()),
        }
    }
}
