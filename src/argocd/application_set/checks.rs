//! What the controller and the API server ask of a generated Application before it is created.

use crate::manifests::{is_dns_subdomain, is_label_key, is_label_value};
use crate::model::{FastSet, Map, Result, Text, Value, error};

/// What the keys and values of one object's annotations may take together.
const MOST_ANNOTATION_BYTES: usize = 256 << 10;
const KEY_RULE: &str = "a key is at most 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`";

/// Fails if Argo CD would not create the Application. `taken` has the names of the set's earlier ones.
pub fn check_application(application: &Map, taken: &mut FastSet<Text>) -> Result<()> {
    let name = application.dig("metadata.name").as_text().cloned().unwrap_or_default();
    check_name(&name, taken)?;
    check_destination(&name, application.dig("spec.destination"))?;
    check_labels(&name, application.dig("metadata.labels"))?;
    check_annotations(&name, application.dig("metadata.annotations"))?;
    check_finalizers(&name, application.dig("metadata.finalizers"))
}

fn check_name(name: &Text, taken: &mut FastSet<Text>) -> Result<()> {
    if !name.as_str().is_some_and(is_dns_subdomain) {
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
    let has = |key: &str| destination.dig(key).as_str().is_some_and(|text| !text.is_empty());
    match (has("name"), has("server")) {
        (false, false) => Err(error!("the destination of `{name}` has neither a `name` nor a `server`").hint(
            "the `clusters` generator knows a `server` only if the cluster's file has `destination: {server: URL}`",
        )),
        (true, true) => Err(error!("the destination of `{name}` has both a `name` and a `server`")
            .hint("keep one; in a `templatePatch`, set the other to null")),
        _ => Ok(()),
    }
}

fn check_labels(name: &Text, labels: &Value) -> Result<()> {
    for (key, value, origin) in labels.as_map().into_iter().flat_map(Map::entries) {
        if !is_label_key(&key.lossy()) {
            return Err(error!("`{name}` cannot have a label named `{key}`").at_span(origin).note(KEY_RULE));
        }
        let Some(value) = value.as_text() else {
            return Err(error!("the label `{key}` of `{name}` is {}", value.describe())
                .at_span(origin)
                .hint("put it in quotes"));
        };
        if !is_label_value(&value.lossy()) {
            return Err(error!("the label `{key}` of `{name}` cannot be `{value}`")
                .at_span(origin)
                .note("a label's value is at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end")
                .hint("pass it through `slugify`, or make it an annotation"));
        }
    }
    Ok(())
}

fn check_annotations(name: &Text, annotations: &Value) -> Result<()> {
    let mut bytes = 0;
    for (key, value, origin) in annotations.as_map().into_iter().flat_map(Map::entries) {
        // Unlike a label's, this key may have capitals in its domain.
        if !is_label_key(&key.lossy().to_lowercase()) {
            return Err(error!("`{name}` cannot have an annotation named `{key}`").at_span(origin).note(KEY_RULE));
        }
        bytes += key.len() + value.as_text().map_or(0, |text| text.len());
    }
    if bytes > MOST_ANNOTATION_BYTES {
        return Err(error!(
            "the annotations of `{name}` take {bytes} bytes, and Kubernetes allows {MOST_ANNOTATION_BYTES}"
        ));
    }
    Ok(())
}

fn check_finalizers(name: &Text, finalizers: &Value) -> Result<()> {
    match finalizers.items().iter().filter_map(Value::as_str).find(|finalizer| !is_label_key(finalizer)) {
        Some(finalizer) => Err(error!("`{name}` cannot have a finalizer named `{finalizer}`").note(KEY_RULE)),
        None => Ok(()),
    }
}
