//! An ApplicationSet to its Applications, as Argo CD 3.4's controller makes them.

mod generators;
mod git;
mod parameters;
mod substitute;

use std::sync::Arc;

use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Annotate, Checkout, FastSet, Map, Result, Source, Text, Value, World, error};
use crate::templating::cells::Dict;
use generators::Generators;
use substitute::Substituter;

const RESOURCES_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// What Argo CD would have in a cluster's Secret.
pub struct Registered {
    pub name: String,
    /// Empty if nobody has stated it.
    pub server: String,
    pub labels: Map,
    pub annotations: Map,
}

pub struct Inputs<'a> {
    pub world: &'a Arc<dyn World>,
    /// A repository by its URL and revision.
    pub git: &'a dyn Fn(&str, &str) -> Result<Checkout>,
    pub clusters: &'a dyn Fn() -> Result<Vec<Registered>>,
}

/// The Applications of `set`, in the order of its generators.
pub fn expand(set: &Value, namespace: &str, inputs: &Inputs<'_>) -> Result<Vec<Value>> {
    let spec = set.dig("spec");
    if spec.dig("generators").as_list().is_none() || spec.dig("template").as_map().is_none() {
        return Err(error!("it needs a list `spec.generators` and a map `spec.template`"));
    }
    let mut generators = Generators { inputs, substituter: Substituter::new(set, inputs.world)? };
    let (mut applications, mut names) = (Vec::new(), FastSet::default());
    for entry in spec.dig("generators").items() {
        for generated in generators.run(entry)? {
            let mut template = generated.template;
            fill_in(&mut template, spec.dig("template"));
            for parameters in &generated.parameters {
                let mut application = instantiate(set, &template, parameters, &mut generators.substituter)?;
                let name = application.dig("metadata.name").as_text().cloned().unwrap_or_default();
                check_name(&name, &mut names)?;
                check_destination(&name, application.dig("spec.destination"))?;
                set_field(
                    &mut application,
                    "metadata",
                    "namespace",
                    if namespace.is_empty() { Value::Null } else { namespace.into() },
                );
                applications.push(application.into());
            }
        }
    }
    Ok(applications)
}

fn check_name(name: &Text, taken: &mut FastSet<Text>) -> Result<()> {
    if !name.as_str().is_some_and(crate::manifests::is_dns_subdomain) {
        return Err(error!("`{name}` is not a valid name for an Application").hint(
            "check that the generator has each parameter in `template.metadata.name`; `normalize` mends a name",
        ));
    }
    if !taken.insert(name.clone()) {
        return Err(error!("two of its Applications are named `{name}`")
            .hint("put a parameter that tells them apart in `template.metadata.name`"));
    }
    Ok(())
}

fn check_destination(name: &Text, destination: &Value) -> Result<()> {
    if ["name", "server"].iter().all(|key| destination.dig(key).as_str().is_none_or(str::is_empty)) {
        return Err(error!("the destination of `{name}` has neither a `name` nor a `server`").hint(
            "the `clusters` generator knows a `server` only if the cluster's file has `destination: {server: URL}`",
        ));
    }
    Ok(())
}

/// Gives a generator's own template the set's values wherever it has Go's zero value.
fn fill_in(own: &mut Value, shared: &Value) {
    match (&mut *own, shared) {
        (Value::Map(own), Value::Map(shared)) => {
            for (key, value, origin) in shared.entries() {
                match own.get_mut(key) {
                    // Argo CD holds this field as bytes.
                    Some(Value::Map(_)) if *key == "valuesObject" => {}
                    Some(present) => fill_in(present, value),
                    None => own.insert_at(key, value.clone(), origin),
                }
            }
        }
        (Value::Null | Value::Bool(false) | Value::Int(0), _) => *own = shared.clone(),
        (Value::Str(text), _) if text.is_empty() => *own = shared.clone(),
        (Value::List(items), _) if items.is_empty() => *own = shared.clone(),
        _ => {}
    }
}

fn instantiate(set: &Value, template: &Value, parameters: &Dict, substituter: &mut Substituter) -> Result<Map> {
    let mut metadata = template.dig("metadata").as_map().cloned().unwrap_or_default();
    metadata.retain(|key, _| matches!(&**key, b"name" | b"labels" | b"annotations" | b"finalizers"));
    let mut spec = template.dig("spec").clone();
    // Argo CD takes the template as it is if there is nothing to put in.
    if parameters.len() > 0 {
        metadata = substituter.in_map(&metadata, parameters)?;
        spec = substituter.in_tree(&spec, parameters)?;
        let preserves = set.dig("spec.syncPolicy.preserveResourcesOnDeletion").as_bool() == Some(true);
        if !preserves && metadata.dig("finalizers").items().is_empty() {
            metadata.insert("finalizers", Value::from_iter([RESOURCES_FINALIZER]));
        }
    }
    let head = Map::new().with("apiVersion", "argoproj.io/v1alpha1").with("kind", "Application");
    let mut application = head.with("metadata", metadata).with("spec", spec);
    if let Some(patch) = set.dig("spec.templatePatch").as_text() {
        apply_template_patch(&mut application, patch, parameters, substituter).within(|| "`templatePatch`")?;
    }

    Ok(application)
}

/// Null removes the field.
fn set_field(application: &mut Map, part: &str, key: &str, value: Value) {
    match application.get_mut(part).and_then(Value::as_map_mut) {
        Some(map) if value.is_null() => drop(map.remove(key)),
        Some(map) => map.insert(key, value),
        None => {}
    }
}

fn apply_template_patch(
    application: &mut Map,
    patch: &Text,
    parameters: &Dict,
    substituter: &mut Substituter,
) -> Result<()> {
    let source = Source::generated("the patch with its parameters", substituter.in_text(patch, parameters)?.to_vec());
    let reader = Reader::new(Dialect::Kubernetes, substituter.budget().limits());
    let patch = match reader.first(&source.bytes).map_err(|fault| fault.locate(&source, 0))? {
        Value::Null => return Ok(()),
        Value::Map(patch) => patch,
        other => return Err(error!("the patch must be a map, not {}", other.describe())),
    };
    let before = application.clone();
    merge_patch(application, &patch)?;
    // The one list with a merge strategy.
    if let Some(added) = patch.dig("metadata.finalizers").as_list() {
        let kept = before.dig("metadata.finalizers").items().iter().filter(|name| !added.contains(name));
        set_field(application, "metadata", "finalizers", added.iter().chain(kept).cloned().collect());
    }
    // A patch may not move an Application to a project with other rights.
    set_field(application, "spec", "project", before.dig("spec.project").clone());
    Ok(())
}

fn merge_patch(target: &mut Map, patch: &Map) -> Result<()> {
    match patch.get("$patch").map(|directive| directive.as_str().unwrap_or_default()) {
        None => {}
        Some("replace") => *target = Map::new(),
        Some("delete") => {
            *target = Map::new();
            return Ok(());
        }
        Some(other) => return Err(error!("`$patch` must be `replace` or `delete`, not `{other}`")),
    }
    for (key, value) in patch.iter().filter(|(key, _)| **key != "$patch") {
        match value {
            Value::Null => drop(target.remove(key)),
            Value::Map(inner) => {
                let mut merged = target.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
                merge_patch(&mut merged, inner)?;
                target.insert(key, merged);
            }
            _ => target.insert(key, value.clone()),
        }
    }
    Ok(())
}
