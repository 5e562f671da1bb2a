//! An ApplicationSet to its Applications, as Argo CD 3.4's controller makes them.

mod checks;
mod generators;
mod git;
mod parameters;
mod substitute;
mod template_patch;

use std::sync::Arc;

use crate::manifests::trace::{Editor, FieldTrace};
use crate::model::{Annotate, Checkout, FastSet, Limit, Map, Result, TreePath, Value, World, error};
use crate::templating::cells::Dict;
use generators::Generators;
use substitute::Substituter;

const RESOURCES_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// What Argo CD would have in a cluster's Secret.
#[derive(Clone)]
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
    /// Is told of each file that a git generator reads.
    pub on_file: &'a dyn Fn(&TreePath),
}

/// The trace of an Application that a set has made: its fields are at the set's template, changed by the generators.
pub fn trace_of(application: &Value, set: &Value) -> std::sync::Arc<FieldTrace> {
    let origin_at = |path| set.as_map().map(|set| set.origin_at(path)).unwrap_or_default();
    let template = set.dig("spec.template");
    let generators = Editor::amending("the ApplicationSet's generators", origin_at("spec.generators"));
    FieldTrace::of_value(template, origin_at("spec.template").place().as_ref()).follow(
        template,
        application,
        Some(&generators),
    )
}

/// The Applications of `set`, in the order of its generators.
pub fn expand(set: &Value, namespace: &str, inputs: &Inputs<'_>) -> Result<Vec<Value>> {
    let spec = set.dig("spec");
    if spec.dig("generators").as_list().is_none() || spec.dig("template").as_map().is_none() {
        return Err(error!("it needs a list `spec.generators` and a map `spec.template`"));
    }
    let mut generators = Generators { inputs, substituter: Substituter::new(set, inputs.world)? };
    let mut applications = Vec::new();
    let mut names = FastSet::default();
    for entry in spec.dig("generators").items() {
        for generated in generators.run(entry)? {
            let mut template = generated.template;
            fill_in(&mut template, spec.dig("template"));
            for parameters in &generated.parameters {
                let mut application = instantiate(set, &template, parameters, &mut generators.substituter)?;
                checks::check_application(&application, &mut names)?;
                set_field(
                    &mut application,
                    "metadata",
                    "namespace",
                    if namespace.is_empty() { Value::Null } else { namespace.into() },
                );
                applications.push(application.into());
                inputs.world.limits().check(
                    Limit::Applications,
                    applications.len(),
                    "the generated Applications grow",
                )?;
            }
        }
    }
    Ok(applications)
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
        let patch = substituter.in_text(patch, parameters).within(|| "`templatePatch`")?;
        application = template_patch::apply(application, &patch, substituter.budget()).within(|| "`templatePatch`")?;
    }
    substituter.count_output(&application)?;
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
