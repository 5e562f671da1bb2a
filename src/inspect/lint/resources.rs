//! `invalid-resource`: a custom resource that breaks a CustomResourceDefinition of the same cluster's render.
//!
//! As the API server does, it drops unknown fields and nulls, fills in defaults, and only then validates.

use std::sync::Arc;

use super::places::{Owned, View, title};
use super::{Finding, Rule};
use crate::formats::{json, regex};
use crate::helm::{Schema, Violation};
use crate::manifests::Gvk;
use crate::model::{Error, FastMap, Map, Source, Text, Value, Warnings, error, stand_ins};

/// Of one object's faults, this many are reported.
const MOST_REPORTED: usize = 10;
/// Every object has these, whatever its schema says.
const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

pub struct Definition {
    name: String,
    group: Text,
    kind: Text,
    is_cluster_wide: bool,
    /// The versions that are served, each with its schema as written and as JSON Schema.
    versions: Vec<(String, Value, Schema)>,
}

pub struct Definitions(FastMap<(Text, Text), Arc<Definition>>);

impl Definition {
    fn read(object: &Value) -> Option<Definition> {
        let name = object.dig("metadata.name").as_str()?;
        let version = |version: &Value| {
            let written = version.dig("schema.openAPIV3Schema");
            let standard = as_json_schema(written).with("$schema", "http://json-schema.org/draft-04/schema#");
            let source = Source::generated(name, json::to_bytes(&standard.into(), json::Layout::RAW).ok()?);
            Some((version.dig("name").as_str()?.to_owned(), written.clone(), Schema::new(source)))
        };
        let served =
            object.dig("spec.versions").items().iter().filter(|version| version.dig("served").as_bool() != Some(false));
        Some(Definition {
            name: name.to_owned(),
            group: object.dig("spec.group").as_text()?.clone(),
            kind: object.dig("spec.names.kind").as_text()?.clone(),
            is_cluster_wide: object.dig("spec.scope").as_str() == Some("Cluster"),
            versions: served.filter_map(version).collect(),
        })
    }
}

impl Definitions {
    pub fn of(view: &View<'_>) -> Definitions {
        let current =
            view.of_kind("CustomResourceDefinition").filter(|one| one.field("apiVersion") == "apiextensions.k8s.io/v1");
        let all = current.filter_map(|document| {
            let read = || Definition::read(&document.object(view.limits()).ok()?).map(Arc::new);
            view.linter.definitions.get(document.text.clone(), read)
        });
        Definitions(all.map(|one| ((one.group.clone(), one.kind.clone()), one)).collect())
    }

    fn get(&self, gvk: &Gvk) -> Option<&Arc<Definition>> {
        self.0.get(&(gvk.group.clone(), gvk.kind.clone()))
    }

    pub fn is_cluster_wide(&self, gvk: &Gvk) -> bool {
        self.get(gvk).is_some_and(|definition| definition.is_cluster_wide)
    }

    pub fn check(&self, view: &View<'_>, owned: Owned<'_>, warnings: &mut Warnings) -> Vec<Finding> {
        let (gvk, subject) = (Gvk::of(&owned.document.head), title(&owned.document.head));
        let Some(definition) = self.get(&gvk).filter(|_| view.linter.checks(Rule::InvalidResource)) else {
            return Vec::new();
        };
        let placed = |report: Error, path: &[String]| {
            let steps: Vec<&str> = path.iter().map(String::as_str).collect();
            report.at(view.place(owned, &steps)).note(format!("its definition is `{}`", definition.name))
        };
        let Some((_, written, schema)) = definition.versions.iter().find(|(name, ..)| gvk.version == name.as_str())
        else {
            let served: Vec<&str> = definition.versions.iter().map(|(name, ..)| name.as_str()).collect();
            let report = placed(
                error!("{subject} has the version `{}`, which is not served", gvk.version),
                &["apiVersion".into()],
            );
            return vec![Rule::InvalidResource.error(report.hint(format!("use `{}`", served.join("` or `"))))];
        };
        let (Ok(mut object), mut faults) = (owned.document.object(view.limits()), Faults::default()) else {
            return Vec::new();
        };
        // The server takes no status from a manifest.
        object.as_map_mut().map(|fields| fields.remove("status"));
        settle(&mut object, written, &mut Vec::new(), &mut faults);
        let violations = schema.violations(&object, &view.linter.repository.helm).unwrap_or_else(|failure| {
            warnings.push(error!("objects are not checked against `{}`", definition.name).note(failure.message()));
            Vec::new()
        });
        let refused = violations
            .into_iter()
            .chain(faults.unmatched)
            .filter(|one| !is_filled_in_later(&object, &one.path))
            .map(|one| {
                let field = if one.path.is_empty() { String::new() } else { format!("`{}` of ", one.path.join(".")) };
                let report = placed(error!("the cluster will refuse {field}{subject}: {}", one.problem), &one.path);
                Rule::InvalidResource.error(report.hint("change the object to fit its definition"))
            });
        let dropped = faults.unknown.into_iter().map(|Unknown { path, known }| {
            let report = placed(
                error!("the cluster will drop `{}` of {subject}, as it knows no such field", path.join(".")),
                &path,
            );
            Rule::InvalidResource.warning(match crate::model::nearest(path.last().map_or("", String::as_str), known) {
                Some(nearest) => report.hint(format!("did you mean `{nearest}`?")),
                None => report.hint("remove it, or move it to where the definition has it"),
            })
        });
        refused.chain(dropped).take(MOST_REPORTED).collect()
    }
}

/// Whether the value only stands in for one from Vault or an encrypted file.
fn is_filled_in_later(object: &Value, path: &[String]) -> bool {
    let value = path
        .iter()
        .try_fold(object, |here, step| here.get(step).or_else(|| here.items().get(step.parse::<usize>().ok()?)));
    value.is_some_and(|value| match value {
        Value::Map(_) | Value::List(_) => false,
        scalar => stand_ins::appear_in(scalar) || scalar.as_str().is_some_and(|text| text.contains("<path:")),
    })
}

#[derive(Default)]
struct Faults {
    unknown: Vec<Unknown>,
    /// Strings that miss their `pattern`.
    unmatched: Vec<Violation>,
}

struct Unknown {
    path: Vec<String>,
    known: Vec<String>,
}

fn is_on(schema: &Value, key: &str) -> bool {
    schema.get(key).and_then(Value::as_bool) == Some(true)
}

/// Makes the value what the API server validates, and checks its patterns, which are Go's and not JSON Schema's.
fn settle(value: &mut Value, schema: &Value, path: &mut Vec<String>, faults: &mut Faults) {
    if let (Some(text), Some(pattern)) = (value.as_text(), schema.dig("pattern").as_str())
        && regex::compile(pattern).is_ok_and(|regex| !regex.is_match(text))
    {
        faults
            .unmatched
            .push(Violation { path: path.clone(), problem: format!("the value does not match `{pattern}`") });
    }
    for (index, item) in value.as_list_mut().into_iter().flatten().enumerate() {
        path.push(index.to_string());
        settle(item, schema.dig("items"), path, faults);
        path.pop();
    }
    let Some(map) = value.as_map_mut().filter(|_| schema.dig("type").as_str() == Some("object")) else { return };
    let (properties, others) =
        (schema.dig("properties").as_map().cloned().unwrap_or_default(), schema.dig("additionalProperties"));
    let has_envelope = path.is_empty() || is_on(schema, "x-kubernetes-embedded-resource");
    let keeps_unknown = is_on(schema, "x-kubernetes-preserve-unknown-fields") || others.as_bool() == Some(true);
    map.retain(|key, inner| {
        path.push(key.to_string());
        let is_kept = match properties.get(key).or(others.as_map().map(|_| others)) {
            _ if has_envelope && ENVELOPE.iter().any(|field| key == field) => true,
            Some(own) => {
                settle(inner, own, path, faults);
                !inner.is_null() || is_on(own, "nullable")
            }
            None if keeps_unknown => true,
            None => {
                let known = properties.keys().map(Text::to_string).collect();
                faults.unknown.extend((!inner.is_null()).then(|| Unknown { path: path.clone(), known }));
                false
            }
        };
        path.pop();
        is_kept
    });
    for (key, own) in properties.iter() {
        if let Some(mut default) = own.get("default").filter(|_| !map.contains(key)).cloned() {
            settle(&mut default, own, &mut vec![String::new()], &mut Faults::default());
            map.insert(key, default);
        }
    }
}

fn constrains_text(schema: &Value) -> bool {
    let mut entries = schema.as_map().into_iter().flat_map(Map::iter);
    schema.items().iter().any(constrains_text)
        || entries.any(|(key, inner)| *key == "pattern" || *key == "format" || constrains_text(inner))
}

/// OpenAPI 3.0 is draft 4 with `nullable`. Formats and patterns are left out, since Kubernetes has its own.
fn as_json_schema(schema: &Value) -> Map {
    let mut standard = Map::new();
    for (key, value) in schema.as_map().into_iter().flat_map(Map::iter) {
        let converted = match (key.as_str().unwrap_or_default(), value) {
            // Without a part of their branches, these would refuse more and not less.
            ("oneOf" | "not", _) if constrains_text(value) => continue,
            ("format" | "pattern" | "description" | "default" | "example" | "$schema" | "id", _) => continue,
            ("properties", Value::Map(all)) => {
                all.iter().map(|(name, one)| (name, as_json_schema(one))).collect::<Map>().into()
            }
            ("items" | "additionalProperties" | "not", Value::Map(_)) => as_json_schema(value).into(),
            ("allOf" | "anyOf" | "oneOf", _) => value.items().iter().map(as_json_schema).collect(),
            ("type", _) if is_on(schema, "nullable") => vec![value.clone(), "null".into()].into(),
            ("required" | "enum", _) if value.items().is_empty() => continue,
            _ => value.clone(),
        };
        standard.insert(key, converted);
    }
    standard
}
