//! `templatePatch`: a strategic merge patch over Go's type of an Application.

use super::set_field;
use crate::argocd::types::{APPLICATION, Type};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Map, Result, Source, Text, Value, Warnings, error};
use crate::templating::Budget;

/// The Application after `patch`, whose parameters have been put in.
pub fn apply(before: Map, patch: &Text, budget: &Budget) -> Result<Map> {
    budget.spend(patch.len())?;
    let source = Source::generated("the patch with its parameters", patch.to_vec());
    let reader = Reader::new(Dialect::Kubernetes, budget.limits());
    let patch = match reader.first(&source.bytes).map_err(|fault| fault.locate(&source, 0))? {
        Value::Null => return Ok(before),
        Value::Map(patch) => patch,
        other => return Err(error!("the patch must be a map, not {}", other.describe())),
    };

    let mut patched = before.clone();
    merge(&mut patched, &patch, Some(APPLICATION), "")?;
    // The one list with a merge strategy.
    if let Some(added) = patch.dig("metadata.finalizers").as_list() {
        let kept = before.dig("metadata.finalizers").items().iter().filter(|name| !added.contains(name));
        set_field(&mut patched, "metadata", "finalizers", added.iter().chain(kept).cloned().collect());
    }

    let typed = APPLICATION.read_over(&Value::Null, &patched.into(), &mut Warnings::new())?;
    let mut application = typed.as_map().cloned().unwrap_or_default();
    // A patch may not move an Application to a project with other rights.
    set_field(&mut application, "spec", "project", before.dig("spec.project").clone());
    Ok(application)
}

/// Merges a patch into the map at `path`, whose Go type is `known` if we have it.
fn merge(target: &mut Map, patch: &Map, known: Option<&Type>, path: &str) -> Result<()> {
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
        let path = if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
        if key.starts_with(b"$") && matches!(known, Some(Type::Struct(_))) {
            return Err(error!("the directive `{path}` is not supported")
                .into_unavailable()
                .hint("write the whole list in the patch"));
        }
        // Go looks up how to merge two maps or two lists, and finds no field to ask inside raw data.
        let meets_its_like = matches!(
            (target.get(key), value),
            (Some(Value::Map(_)), Value::Map(_)) | (Some(Value::List(_)), Value::List(_))
        );
        if meets_its_like && matches!(known, Some(Type::Raw)) {
            return Err(error!("Argo CD cannot patch `{path}`, because the template has it too")
                .note("inside `valuesObject`, it can add keys and replace scalars, but cannot merge maps or lists")
                .hint("set that key only in the patch, or only in the template"));
        }

        match value {
            Value::Null => drop(target.remove(key)),
            Value::Map(inner) => {
                let field = known.and_then(|known| known.field(key)).filter(|(name, _)| *name != "sourceHydrator");
                let mut merged = target.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
                merge(&mut merged, inner, field.map(|(_, field_type)| field_type), &path)?;
                target.insert(key, merged);
            }
            _ => target.insert(key, value.clone()),
        }
    }
    Ok(())
}
