//! `kubernetesProvider`: the objects that a test's `lookup` finds.

use super::data::{self, Record};
use crate::model::{Map, ObjectQuery, Result, Value, error};

#[derive(Clone, Default)]
pub struct Provider {
    /// From `apiVersion/Kind` to its `gvr`, and whether it is `namespaced`.
    scheme: Map,
    objects: Vec<Value>,
}

impl Provider {
    pub fn read(record: &Record) -> Result<Provider> {
        let scheme = data::typed(&record.record("scheme")?.0.into())?.as_map().cloned().unwrap_or_default();
        Ok(Provider { scheme, objects: record.list("objects")?.iter().map(data::typed).collect::<Result<_>>()? })
    }

    /// A test's provider together with its suite's, whose scheme wins.
    pub fn with(&self, of_suite: &Provider) -> Provider {
        let scheme = self.scheme.iter().chain(of_suite.scheme.iter()).map(|(kind, entry)| (kind, entry.clone()));
        Provider { scheme: scheme.collect(), objects: [&self.objects[..], &of_suite.objects].concat() }
    }

    /// What `lookup` gives.
    pub fn find(&self, query: ObjectQuery<'_>) -> Result<Map> {
        if self.objects.is_empty() {
            return Ok(Map::new());
        }
        let kind = format!("{}/{}", query.api_version, query.kind);
        let entry = self.scheme.get(&kind);
        if entry.is_none() && query.name.is_empty() {
            return Err(error!("`lookup` lists `{kind}`, which is not in the `scheme` of `kubernetesProvider`")
                .suggest(&kind, self.scheme.keys().map(ToString::to_string)));
        }
        let Some(entry) = entry else { return Ok(Map::new()) };

        let namespace = if entry.dig("namespaced").as_bool() == Some(true) { query.namespace } else { "" };
        let mut served = self.objects.iter().filter(|object| is_served_as(object, entry.dig("gvr")));
        if !query.name.is_empty() {
            let found = served.find(|object| {
                object.str_at("metadata.name") == query.name && object.str_at("metadata.namespace") == namespace
            });
            return Ok(found.and_then(Value::as_map).cloned().unwrap_or_default());
        }
        let items: Value = served
            .filter(|object| namespace.is_empty() || object.str_at("metadata.namespace") == namespace)
            .cloned()
            .collect();
        let list = Map::new().with("apiVersion", query.api_version).with("kind", format!("{}List", query.kind));
        Ok(list.with("metadata", Map::new().with("continue", "").with("resourceVersion", "")).with("items", items))
    }
}

/// Kubernetes' fake client files an object under a guess at its kind's plural.
fn is_served_as(object: &Value, resource: &Value) -> bool {
    let (group, version) = object.str_at("apiVersion").split_once('/').unwrap_or(("", object.str_at("apiVersion")));
    let kind = object.str_at("kind").to_lowercase();
    let plural = match kind.strip_suffix('y') {
        _ if kind.ends_with("endpoints") => kind,
        _ if kind.ends_with('s') => format!("{kind}es"),
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}s"),
    };
    [group, version, &plural] == ["group", "version", "resource"].map(|key| resource.str_at(key))
}
