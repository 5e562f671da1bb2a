//! Keeps the data of Secrets out of reports and golden files.
//!
//! A golden file's mask is a plain digest of its value. A weak value could be guessed from that, so a report's masks
//! are keyed anew for each run, or numbered.
//!
//! Encrypted values need nothing here: in a world that reveals no secrets they are never decrypted, and what stands
//! in for them derives from the ciphertext.

mod embedded;

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use crate::formats::json;
use crate::model::{Map, OrderedMap, Value};

/// `kubectl apply` copies the whole object into this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MASK_START: &str = "masked-";
const DIGEST_DIGITS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    All,
    OnlyInText,
}

/// Masks every Secret in `value`, also one inside another object or inside a string. Tells whether there was any.
pub fn secrets_in(value: &mut Value) -> bool {
    let has_secrets = digests_in(value);
    if has_secrets {
        rekey(value);
    }
    has_secrets
}

/// The same for a golden file, whose masks must be the same on every run.
pub fn digests_in(value: &mut Value) -> bool {
    masked(value, Reach::All, 0).map(|masked| *value = masked).is_some()
}

/// Masks what an object of a golden file may still hold in the clear: release 0.1.0 did not look inside strings.
pub fn secrets_in_stored(value: &mut Value) {
    if let Some(masked) = masked(value, Reach::OnlyInText, 0) {
        *value = masked;
    }
}

/// The value with its Secrets masked, or `None` if it has none. `depth` counts the strings that it lies inside.
fn masked(value: &Value, reach: Reach, depth: usize) -> Option<Value> {
    match value {
        Value::Map(map) if is_secret(map) => {
            let mut secret = map.clone();
            (reach == Reach::All).then(|| {
                mask_secret(&mut secret);
                secret.into()
            })
        }
        Value::Map(_) | Value::List(_) => with_replaced_children(value, |inner| masked(inner, reach, depth)),
        scalar => embedded::masked_text(scalar.as_str()?, depth).map(Value::from),
    }
}

/// A copy of a map or a list with the children that `replace` gives, or `None` if it gives none.
fn with_replaced_children(value: &Value, mut replace: impl FnMut(&Value) -> Option<Value>) -> Option<Value> {
    let children = value.as_map().into_iter().flat_map(Map::values).chain(value.items());
    let replacements: Vec<Option<Value>> = children.map(&mut replace).collect();
    if replacements.iter().all(Option::is_none) {
        return None;
    }

    let mut copy = value.clone();
    let slots: Vec<&mut Value> = match &mut copy {
        Value::Map(map) => map.iter_mut().map(|(_, inner)| inner).collect(),
        list => list.as_list_mut().into_iter().flatten().collect(),
    };
    for (slot, replacement) in slots.into_iter().zip(replacements) {
        if let Some(replacement) = replacement {
            *slot = replacement;
        }
    }
    Some(copy)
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
    match value.as_text() {
        _ if value.is_null() => Value::Null,
        Some(text) if text.is_empty() => value.clone(),
        Some(text) => mask_text(text).into(),
        None => mask_text(&json::to_bytes(value, json::Formatting::RAW).unwrap_or_default()).into(),
    }
}

fn mask_text(text: &[u8]) -> String {
    format!("{MASK_START}{}", HEXLOWER.encode(&Sha256::digest(text)[..DIGEST_DIGITS / 2]))
}

/// The mask that a text starts with.
fn leading_mask(text: &str) -> Option<&str> {
    let digits = text.strip_prefix(MASK_START)?.get(..DIGEST_DIGITS)?;
    digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| &text[..MASK_START.len() + DIGEST_DIGITS])
}

/// Whether a text has the exact form of a mask.
pub fn is_mask(text: &str) -> bool {
    leading_mask(text) == Some(text)
}

/// Replaces the digests in these values by `masked-1`, `masked-2` and so on, which tell only what is equal among them.
pub fn number<'a>(values: impl IntoIterator<Item = &'a mut Value>) {
    let mut seen = OrderedMap::default();
    let mut numbered = |mask: &str| format!("{MASK_START}{}", seen.insert_full(mask.to_owned(), ()).0 + 1);
    for value in values {
        replace_masks(value, &mut numbered);
    }
}

/// Replaces each digest by one under a key that is drawn for this run. Equal values still have equal masks, even in
/// reports that are made apart from each other.
pub fn rekey(value: &mut Value) {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    replace_masks(value, &mut |mask| mask_text(&KEY.hash_one(mask).to_le_bytes()));
}

fn replace_masks(value: &mut Value, replace: &mut dyn FnMut(&str) -> String) {
    if let Some(replaced) = with_replaced_masks(value, replace) {
        *value = replaced;
    }
}

fn with_replaced_masks(value: &Value, replace: &mut dyn FnMut(&str) -> String) -> Option<Value> {
    let Some(text) = value.as_str() else {
        return with_replaced_children(value, |inner| with_replaced_masks(inner, replace));
    };
    let mut shown = String::new();
    let mut copied = 0;
    for (at, _) in text.match_indices(MASK_START) {
        if let Some(mask) = leading_mask(&text[at..]) {
            shown += &text[copied..at];
            shown += &replace(mask);
            copied = at + mask.len();
        }
    }
    (copied > 0).then(|| (shown + &text[copied..]).into())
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
        digests_in(&mut value);
        assert_eq!(value, read(&policy.replace("DATA", "masked-f52fbd32b2b3")));
        assert_eq!(masked(&read("{kind: ConfigMap, data: {a: hunter2}}"), Reach::All, 0), None);
    }

    #[test]
    fn the_copy_that_kubectl_leaves_is_masked() {
        let secret = format!("{{kind: Secret, data: {{}}, metadata: {{annotations: {{{LAST_APPLIED}: DATA}}}}}}");
        let mut value = read(&secret.replace("DATA", "hunter2"));
        digests_in(&mut value);
        assert_eq!(value, read(&secret.replace("DATA", "masked-f52fbd32b2b3")));
    }
}
