//! Custom resources, as `k8s.io/apiextensions-apiserver` handles them: prune, default, check the schema, run the rules.

mod constraints;
mod definition_rules;
mod formats;
mod prune;
mod rules;
mod schema;

use std::sync::OnceLock;

pub(super) use self::definition_rules::check_definition;
pub(super) use self::formats::is_valid as has_format;
use self::schema::Schema;
use super::catalogue::Scope;
use super::field::{Extent, Field, Judgement};
use super::server::Current;
use super::version::Minor;
use crate::model::Value;

/// A CustomResourceDefinition, ready to judge its objects.
pub struct Definition {
    pub(super) group: String,
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) scope: Scope,
    versions: Vec<Version>,
}

/// One version of a definition that is served.
pub(super) struct Version {
    name: String,
    written_schema: Value,
    schema: OnceLock<Schema>,
    /// With a status subresource, the server takes no `status` from a manifest.
    ignores_status: bool,
    /// The dotted path of the field that the scale subresource sets.
    replicas_path: Option<String>,
}

impl Definition {
    /// Reads an object, if it is a definition that names its group and kind. Its faults are for `ApiServer::judge`.
    pub fn read(object: &Value) -> Option<Definition> {
        let text = |path: &str| object.dig(path).as_str();
        if (text("apiVersion")?, text("kind")?) != ("apiextensions.k8s.io/v1", "CustomResourceDefinition") {
            return None;
        }
        let read_version = |version: &Value| {
            Some(Version {
                name: version.dig("name").as_str()?.to_owned(),
                written_schema: version.dig("schema.openAPIV3Schema").clone(),
                schema: OnceLock::new(),
                ignores_status: !version.dig("subresources.status").is_null(),
                replicas_path: version
                    .dig("subresources.scale.specReplicasPath")
                    .as_str()
                    .map(|path| path.trim_start_matches('.').to_owned()),
            })
        };
        let versions = object.dig("spec.versions").items().iter();
        Some(Definition {
            group: text("spec.group")?.to_owned(),
            kind: text("spec.names.kind")?.to_owned(),
            plural: text("spec.names.plural").unwrap_or_default().to_owned(),
            scope: if text("spec.scope") == Some("Cluster") { Scope::Cluster } else { Scope::Namespaced },
            versions: versions
                .filter(|one| one.dig("served").as_bool() == Some(true))
                .filter_map(read_version)
                .collect(),
        })
    }

    pub(super) fn version(&self, name: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.name == name)
    }

    pub(super) fn version_names(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().map(|version| version.name.as_str())
    }
}

impl Version {
    /// Whether the version has a schema. The server refuses a definition with one that has none.
    pub fn has_schema(&self) -> bool {
        self.written_schema.as_map().is_some()
    }

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| Schema::of_resource(&self.written_schema))
    }

    /// Judges an object, apart from its `metadata`, as a new one or as an update of `current`.
    pub fn check(&self, object: &Field<'_>, current: Option<Current<'_>>) {
        let applied = match current {
            Some(current) if current.is_applied_by_server => {
                prune::without_emptied(object.value, current.object, self.schema())
            }
            _ => None,
        };
        let settled = self.settle(&object.holding(applied.as_ref().unwrap_or(object.value)));
        let settled = object.holding(&settled);
        if let Some(path) = &self.replicas_path {
            settled.at(path).within(0..=i32::MAX.into());
        }
        let current = current.map(|current| self.stored(current.object, object.release()));
        if constraints::check(&settled, self.schema(), current.as_ref()) {
            rules::check(&settled, self.schema(), current.as_ref());
        }
    }

    /// The object as the server would store it.
    pub fn stored(&self, object: &Value, release: Minor) -> Value {
        self.settle(&Judgement::new(release, Extent::Whole).root(object))
    }

    fn settle(&self, object: &Field<'_>) -> Value {
        let mut settled = prune::settle(object, self.schema());
        if self.ignores_status
            && let Some(fields) = settled.as_map_mut()
        {
            fields.remove("status");
        }
        settled
    }
}
