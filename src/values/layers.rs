//! Reads a values file, and lays one set of values over another.

use std::borrow::Cow;
use std::sync::Arc;

use super::go_data;
use super::sops::{self, Access, Merging};
use crate::formats::yaml::{Dialect, Reader, split_documents};
use crate::model::{HelmVersion, Limits, Map, Result, Source, SourceId, Span, Value, World, error};

pub fn read(source: &Arc<Source>, helm: HelmVersion, limits: &Limits) -> Result<Map> {
    let mut text = Cow::Borrowed(&source.bytes[..]);
    let documents = if helm.merges_values_documents() {
        // Helm 4 reads by lines and ends each, which a final block scalar shows, and which breaks UTF-16LE.
        if !text.ends_with(b"\n") {
            text.to_mut().push(b'\n');
        }
        split_documents(&text).map_err(|fault| fault.locate(source, 0))?
    } else {
        std::iter::once(0..text.len()).collect()
    };
    let id = if source.is_generated { SourceId::default() } else { source.register() };
    let mut values = Map::new();
    for range in documents {
        let reader = Reader::new(Dialect::Helm, limits).with_origins(id, range.start);
        match reader.first(&text[range.clone()]).map_err(|fault| fault.locate(source, range.start))? {
            Value::Null => {}
            Value::Map(document) => merge(&mut values, &document),
            other => {
                let error = error!("a values file must hold a map, not {}", other.describe());
                return Err(error.at(source.place(range.start..range.start + 1)).hint("write lines of `key: value`"));
            }
        }
    }
    Ok(values)
}

/// [`read`], for a file that sops may have encrypted.
pub fn read_decrypted(source: &Arc<Source>, helm: HelmVersion, world: &dyn World) -> Result<Map> {
    decrypted(read(source, helm, world.limits())?, source, helm, world)
}

/// `values`, which [`read`] gave for `source`; or its decrypted values, if sops encrypted it.
pub fn decrypted(values: Map, source: &Arc<Source>, helm: HelmVersion, world: &dyn World) -> Result<Map> {
    if !sops::is_encrypted(&values) {
        return Ok(values);
    }
    decrypt(source, Access::usual(world), helm, world)
}

/// The values of an encrypted file, as Helm reads its decrypted text.
pub fn decrypt(source: &Arc<Source>, access: Access, helm: HelmVersion, world: &dyn World) -> Result<Map> {
    let documents = sops::decrypt_values(source, access, Merging::InOrder, world)?;
    let mut plain = Map::new();
    for document in documents.iter().take(if helm.merges_values_documents() { usize::MAX } else { 1 }) {
        merge(&mut plain, &go_data::for_helm(document)?);
    }
    Ok(plain)
}

/// Maps merge key by key; anything else, null too, replaces.
pub fn merge(below: &mut Map, above: &Map) {
    if below.is_empty() {
        *below = above.clone();
        return;
    }
    for (key, value, origin) in above.entries() {
        match (below.get_mut(key), value) {
            (Some(Value::Map(inner)), Value::Map(over)) => merge(inner, over),
            _ => below.insert_at(key, value.clone(), origin),
        }
    }
}

/// The values with another origin for each key, for those that were read from a text which stands for a file.
pub fn relocated(map: &Map, origin: &dyn Fn(Span) -> Span) -> Map {
    fn inside(value: &Value, origin: &dyn Fn(Span) -> Span) -> Value {
        match value {
            Value::Map(map) => relocated(map, origin).into(),
            Value::List(items) => items.iter().map(|item| inside(item, origin)).collect(),
            scalar => scalar.clone(),
        }
    }
    Map::from_entries(map.entries().map(|(key, value, span)| (key.clone(), inside(value, origin), origin(span))))
}
