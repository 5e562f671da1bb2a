//! One cluster's API server, as far as it judges objects: decode, default, validate, and compare with what exists.

use std::sync::Arc;

use super::catalogue::{self, Provider, Scope, group_of};
use super::custom::{Definition, Version};
use super::field::{Extent, Field, Judgement, alternatives};
use super::names::{DNS_SUBDOMAIN, PATH_SEGMENT, Syntax};
use super::served::{self, Availability};
use super::stored::{Quantities, Storing};
use super::types::Type;
use super::verdict::{Cause, Verdict};
use super::version::Minor;
use super::{builtin, decode, embedded, metadata, updates};
use crate::model::{FastMap, Value};

/// The object that an update meets.
#[derive(Clone, Copy)]
pub struct Current<'a> {
    pub object: &'a Value,
    /// The update is a server-side apply, where `kubectl apply` would compute a patch.
    pub is_applied_by_server: bool,
}

/// A server of one release, with the definitions that it has.
#[derive(Clone)]
pub struct ApiServer {
    release: Minor,
    /// By kind, which few groups share.
    definitions: FastMap<String, Vec<Arc<Definition>>>,
}

impl ApiServer {
    pub fn new(release: Minor) -> ApiServer {
        ApiServer { release, definitions: FastMap::default() }
    }

    /// A server with the same definitions, of another release.
    pub fn at_release(&self, release: Minor) -> ApiServer {
        ApiServer { release, ..self.clone() }
    }

    pub(super) fn release(&self) -> Minor {
        self.release
    }

    /// Adds a definition. It replaces an earlier one of the same group and kind.
    pub fn define(&mut self, definition: Arc<Definition>) {
        let namesakes = self.definitions.entry(definition.kind.clone()).or_default();
        namesakes.retain(|other| other.group != definition.group);
        namesakes.push(definition);
    }

    fn definition(&self, group: &str, kind: &str) -> Option<&Definition> {
        self.definitions.get(kind)?.iter().map(Arc::as_ref).find(|definition| definition.group == group)
    }

    /// The scope of a kind, from its definition or else from the catalogue.
    pub fn scope_of(&self, group: &str, kind: &str) -> Option<Scope> {
        self.definition(group, kind).map(|definition| definition.scope).or_else(|| catalogue::scope_of(group, kind))
    }

    /// The name of a kind in paths and rules.
    pub(super) fn plural_of(&self, group: &str, kind: &str) -> String {
        self.definition(group, kind).map_or_else(|| catalogue::plural_of(kind), |definition| definition.plural.clone())
    }

    /// The object with the namespace that it gets where `namespace` is the default: none if its kind has none.
    pub fn placed(&self, object: &Value, namespace: &str) -> Value {
        let is_cluster_wide =
            self.scope_of(group_of(object.str_at("apiVersion")), object.str_at("kind")) == Some(Scope::Cluster);
        let mut placed = object.clone();
        if let Some(metadata) = placed.as_map_mut().and_then(|fields| fields.get_mut("metadata")?.as_map_mut()) {
            if is_cluster_wide {
                metadata.remove("namespace");
            } else if object.str_at("metadata.namespace").is_empty() {
                metadata.insert("namespace", namespace);
            }
        }
        placed
    }

    /// The object as the server would store it, with its defaults. One of an unknown kind stays as it is.
    pub fn stored(&self, object: &Value) -> Value {
        let api_version = object.str_at("apiVersion");
        let kind = object.str_at("kind");
        let version = self.definition(group_of(api_version), kind).and_then(|one| version_of(one, api_version));
        match (version.filter(|version| version.has_schema()), Type::of_kind(api_version, kind)) {
            (Some(version), _) => version.stored(object, self.release),
            (None, Some(own_type)) => {
                Storing { release: self.release, quantities: Quantities::Canonical }.object(object, own_type)
            }
            (None, None) => object.clone(),
        }
    }

    /// Judges an object with strict field validation: as a new one, or as an update of `current`.
    pub fn judge(&self, object: &Value, current: Option<Current<'_>>) -> Verdict {
        let mut verdict = self.judge_alone(object, current, Extent::Whole);
        embedded::judge_within(self, object, &mut verdict);
        verdict
    }

    /// The same, without the objects inside it.
    pub(super) fn judge_alone(&self, object: &Value, current: Option<Current<'_>>, extent: Extent) -> Verdict {
        let judgement = Judgement::new(self.release, extent).updating(current.map(|current| current.object));
        self.check(&judgement.root(object), current);
        let mut verdict = judgement.into_verdict();

        // A server that is newer than our tables may know more fields.
        let has_definition = || self.definition(group_of(object.str_at("apiVersion")), object.str_at("kind")).is_some();
        if self.release > Minor::NEWEST && !has_definition() {
            for fault in verdict.faults.extract_if(.., |fault| fault.cause == Cause::UnknownField) {
                verdict.unchecked.push(format!(
                    "`{}` is not a field in Kubernetes {}, the newest known",
                    fault.path,
                    Minor::NEWEST
                ));
            }
        }
        verdict
    }

    fn check(&self, object: &Field<'_>, current: Option<Current<'_>>) {
        if object.value.as_map().is_none() {
            return object.reject(format!("must be a map, and is {}", object.value.describe()));
        }
        let api_version = object.value.str_at("apiVersion");
        let kind = object.value.str_at("kind");
        for (key, _) in [("apiVersion", api_version), ("kind", kind)].into_iter().filter(|(_, text)| text.is_empty()) {
            object.at(key).reject(if object.at(key).is_empty() { "is required" } else { "must be a string" });
        }
        if object.faults_so_far() > 0 {
            return;
        }

        if let Some(definition) = self.definition(group_of(api_version), kind) {
            return check_custom(object, current, definition, api_version);
        }
        let scope = catalogue::scope_of(group_of(api_version), kind);
        let provider = match served::check(object, api_version, kind) {
            Availability::Refused => return,
            Availability::Served(entry) => entry.provider,
            Availability::Unknown => Provider::Operator,
        };
        let names = match provider {
            Provider::Kubernetes => metadata::name_syntax(kind, self.release),
            // OpenShift's own server, and any other that is aggregated, has rules of its own for names.
            _ if api_version.contains(".openshift.io/") && kind != "Route" => PATH_SEGMENT,
            _ => DNS_SUBDOMAIN,
        };

        let has_schemas = provider != Provider::Kubernetes || self.release >= Minor::OLDEST_WITH_SCHEMAS;
        let Some(own_type) = Type::of_kind(api_version, kind).filter(|_| has_schemas) else {
            object.leave_unchecked(match provider {
                Provider::Kubernetes => format!("the schemas of Kubernetes {} are not built in", self.release),
                _ => "no definition of the kind is known".into(),
            });
            return check_metadata(object, names, scope);
        };
        if decode::check(object, own_type) {
            metadata::check(&object.at("metadata"), names, scope == Some(Scope::Namespaced));
            builtin::check(object, api_version, kind);
            match current {
                Some(current) => self.check_update(object, current.object, own_type),
                None => builtin::check_new(object, api_version, kind),
            }
        }
    }

    fn check_update(&self, object: &Field<'_>, current: &Value, own_type: &'static Type) {
        let storing = Storing { release: self.release, quantities: Quantities::Comparable };
        updates::check_as_written(object, current);
        let new = storing.object(&updates::with_kept_account(object.value, current), own_type);
        updates::check(&object.holding(&new), &storing.object(current, own_type), object.value.str_at("kind"));
    }
}

fn check_metadata(object: &Field<'_>, names: Syntax, scope: Option<Scope>) {
    let own = object.at("metadata");
    if decode::check(&own, Type::metadata()) {
        metadata::check(&own, names, scope == Some(Scope::Namespaced));
    }
}

fn version_of<'a>(definition: &'a Definition, api_version: &str) -> Option<&'a Version> {
    definition.version(api_version.rsplit('/').next()?)
}

fn check_custom(object: &Field<'_>, current: Option<Current<'_>>, definition: &Definition, api_version: &str) {
    let Some(version) = version_of(definition, api_version) else {
        let served: Vec<&str> = definition.version_names().collect();
        let hint = (!served.is_empty()).then(|| format!("use the version {}", alternatives(&served)));
        let problem = format!("is `{api_version}`, which its definition does not serve");
        return object.at("apiVersion").report(Cause::Invalid, problem, hint);
    };
    check_metadata(object, DNS_SUBDOMAIN, Some(definition.scope));
    if version.has_schema() {
        // An object of another version would first be converted, perhaps by a webhook.
        version.check(object, current.filter(|current| current.object.str_at("apiVersion") == api_version));
    } else {
        object.leave_unchecked(format!("the definition of `{}` has no schema", definition.kind));
    }
}
