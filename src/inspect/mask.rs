//! Keeps the data of Secrets out of reports and golden files. A mask changes when the data does.
//!
//! Encrypted values need nothing here: in a world that reveals no secrets they are never decrypted, and what stands
//! in for them derives from the ciphertext. So no mask can be used to test guesses about them.

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use crate::formats::json;
use crate::model::{Map, Value};

/// `kubectl apply` copies the whole object into this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Masks every Secret in `value`, also one inside another object, such as a policy. Returns whether it found any.
pub fn secrets_in(value: &mut Value) -> bool {
    if !holds_secret(value) {
        return false;
    }
    match value {
        Value::Map(map) if is_secret(map) => mask_secret(map),
        Value::Map(map) => map.iter_mut().for_each(|(_, inner)| _ = secrets_in(inner)),
        list => list.as_list_mut().into_iter().flatten().for_each(|item| _ = secrets_in(item)),
    }
    true
}

fn holds_secret(value: &Value) -> bool {
    match value {
        Value::Map(map) => is_secret(map) || map.values().any(holds_secret),
        other => other.items().iter().any(holds_secret),
    }
}

/// A reference to a Secret has its `kind` too, but no data.
fn is_secret(map: &Map) -> bool {
    map.dig("kind").as_str() == Some("Secret") && (map.contains("data") || map.contains("stringData"))
}

fn mask_secret(secret: &mut Map) {
    for field in ["data", "stringData"] {
        match secret.get_mut(field) {
            Some(Value::Map(entries)) => entries.iter_mut().for_each(|(_, data)| *data = mask(data)),
            Some(other) => *other = mask(other),
            None => {}
        }
    }
    let annotations = secret.get_mut("metadata").and_then(|metadata| metadata.as_map_mut()?.get_mut("annotations"));
    if let Some(copy) = annotations.and_then(|annotations| annotations.as_map_mut()?.get_mut(LAST_APPLIED)) {
        *copy = mask(copy);
    }
}

/// What stands in for one secret value. Golden files hold these, so the recipe must never change.
/// An empty value stays, since a reader should notice it.
pub fn mask(value: &Value) -> Value {
    let digest = match value.as_text() {
        _ if value.is_null() => return Value::Null,
        Some(text) if text.is_empty() => return value.clone(),
        Some(text) => Sha256::digest(&**text),
        None => Sha256::digest(json::to_bytes(value, json::Layout::RAW).unwrap_or_default()),
    };
    format!("masked-{}", HEXLOWER.encode(&digest[..6])).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::{Dialect, Reader};
    use crate::model::Limits;

    fn read(text: &str) -> Value {
        Reader::new(Dialect::Kubernetes, &Limits::DEFAULT).first(text.as_bytes()).unwrap()
    }

    #[test]
    fn secrets_are_masked_at_any_depth_and_references_are_not() {
        // The mask is the start of `printf hunter2 | sha256sum`.
        let policy = "spec: [{kind: Secret, stringData: {a: DATA, b: '', c: null}}, {kind: Secret, name: hunter2}]";
        let mut value = read(&policy.replace("DATA", "hunter2"));
        assert!(secrets_in(&mut value));
        assert_eq!(value, read(&policy.replace("DATA", "masked-f52fbd32b2b3")));
        assert!(!secrets_in(&mut read("{kind: ConfigMap, data: {a: hunter2}}")));
    }

    #[test]
    fn the_copy_that_kubectl_leaves_is_masked() {
        let secret = format!("{{kind: Secret, data: {{}}, metadata: {{annotations: {{{LAST_APPLIED}: DATA}}}}}}");
        let mut value = read(&secret.replace("DATA", "hunter2"));
        secrets_in(&mut value);
        assert_eq!(value, read(&secret.replace("DATA", "masked-f52fbd32b2b3")));
    }
}
