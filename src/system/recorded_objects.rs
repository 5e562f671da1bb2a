//! A cluster's objects from files, for Helm's `lookup` to find.

use std::sync::Arc;

use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Limit, Limits, Map, ObjectQuery, Result, Source, TreePath, Value, error, paths};

#[derive(Default)]
pub struct RecordedObjects(Vec<Map>);

impl RecordedObjects {
    /// Adds the YAML and JSON files in and below a folder.
    pub fn add_folder(&mut self, folder: &TreePath, depth: usize, limits: &Limits) -> Result<()> {
        limits.check(Limit::Depth, depth, "folders are nested")?;
        for (name, kind) in folder.list()? {
            let entry = folder.enter(&name, kind)?;
            if entry.is_folder() {
                self.add_folder(&entry, depth + 1, limits)?;
            } else if matches!(paths::extension(&name), ".yaml" | ".yml" | ".json") {
                self.add_file(&entry.source()?, limits)?;
            }
        }
        Ok(())
    }

    /// Adds a stream of objects or lists, as `kubectl get -o yaml` prints them.
    pub fn add_file(&mut self, source: &Arc<Source>, limits: &Limits) -> Result<()> {
        // These files hold Secrets, so an error names the line and does not show it.
        let line = |offset: usize| source.place(offset..offset).to_string();
        let documents = Reader::new(Dialect::Kubernetes, limits).all(&source.bytes).map_err(|fault| {
            let place = line(fault.offset());
            fault.into_error().prefixed(place)
        })?;
        for document in documents.iter().filter(|document| !document.value.is_null()) {
            for object in document.value.dig("items").as_list().unwrap_or(std::slice::from_ref(&document.value)) {
                let is_whole =
                    ["apiVersion", "kind", "metadata.name"].iter().all(|path| object.dig(path).as_str().is_some());
                let incomplete = || {
                    error!(
                        "{}: an object for `--lookup` needs `apiVersion`, `kind` and `metadata.name`",
                        line(document.start)
                    )
                    .hint("save it with `kubectl get KIND NAME -o yaml`")
                };
                self.0.push(object.as_map().filter(|_| is_whole).ok_or_else(incomplete)?.clone());
            }
        }
        Ok(())
    }

    /// An object without a namespace is taken as cluster-wide, so any namespace finds it.
    pub fn find(&self, query: ObjectQuery<'_>) -> Map {
        let text = |object: &'_ Map, path: &str| object.str_at(path).to_owned();
        let mut found: Vec<&Map> = (self.0.iter())
            .filter(|object| text(object, "apiVersion") == query.api_version && text(object, "kind") == query.kind)
            .collect();
        let kind_is_known = !found.is_empty();
        found.retain(|object| {
            let namespace = text(object, "metadata.namespace");
            namespace.is_empty()
                || namespace == query.namespace
                || (query.namespace.is_empty() && query.name.is_empty())
        });
        if !query.name.is_empty() {
            let named = found.into_iter().rfind(|object| text(object, "metadata.name") == query.name);
            return named.cloned().unwrap_or_default();
        }
        if !kind_is_known {
            return Map::new();
        }
        found.sort_by_key(|object| (text(object, "metadata.namespace"), text(object, "metadata.name")));
        Map::new()
            .with("apiVersion", query.api_version)
            .with("kind", format!("{}List", query.kind))
            .with("metadata", Map::new())
            .with("items", found.into_iter().cloned().collect::<Value>())
    }
}
