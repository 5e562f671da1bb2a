//! The suffix that makes a generated object's name change with its data.

use sha2::{Digest, Sha256};

use crate::formats::json::{self, Formatting};
use crate::manifests::{Object, Objects, scalar};
use crate::model::{Map, Result, Tag, Text, Value, error};

/// Hexadecimal, without the letters and digits that could spell a word.
const DIGITS: &[u8; 16] = b"gh2k456789mbcdtf";
const LENGTH: usize = 10;

pub fn is_wanted(object: &Object) -> bool {
    object.history.needs_hash
        || object.annotation("internal.config.kubernetes.io/needsHashSuffix").is_some_and(|value| value == "enabled")
}

pub fn add_suffixes(objects: &mut Objects) -> Result<()> {
    let positions: Vec<usize> =
        objects.iter().filter(|(_, object)| is_wanted(object)).map(|(position, _)| position).collect();
    positions.into_iter().try_for_each(|position| {
        objects.edit(position, |object| {
            let name = Text::from([&*object.id().name, b"-", &suffix(object)?].concat());
            object.remember_id();
            let slot = object.metadata_mut().and_then(|metadata| metadata.get_mut("name"));
            slot.map_or(Ok(()), |slot| scalar::set(slot, name, Tag::Str))
        })
    })
}

fn suffix(object: &Object) -> Result<[u8; LENGTH]> {
    let kind = &object.id().gvk.kind;
    let (always, if_present): (&[&str], &str) = match &**kind {
        b"ConfigMap" => (&["data"], "binaryData"),
        b"Secret" => (&["data", "type"], "stringData"),
        _ => {
            return Err(error!("only a ConfigMap or a Secret can get a hash in its name")
                .hint("a patch has changed the kind; set `disableNameSuffixHash: true` on the generator"));
        }
    };
    // kustomize means to hash the name too, but looks for it in the wrong place.
    let mut hashed = Map::new().with("kind", kind).with("name", "");
    for key in always.iter().chain(object.body.dig(if_present).as_map().map(|_| &if_present)) {
        let mut value = match object.body.get(key) {
            Some(map @ Value::Map(_)) => map.clone(),
            Some(Value::List(_)) => Value::Null,
            other => other.map(scalar::spelling).unwrap_or_default().into(),
        };
        scalar::resolve(&mut value)?;
        hashed.insert(*key, value);
    }
    let digest = Sha256::digest(json::to_bytes(&hashed.into(), Formatting::GO)?);
    Ok(std::array::from_fn(|index| DIGITS[usize::from(digest[index / 2] >> (4 - index % 2 * 4) & 0xf)]))
}
