//! Files of plain manifests, read as `kubectl apply -f` reads them.

use std::ops::Range;
use std::sync::Arc;

use crate::formats::json::{self, Numbers};
use crate::formats::yaml::{self, Dialect, Reader};
use crate::kube::{Definition, FieldPath};
use crate::model::{Limit, Limits, ObjectQuery, Place, Result, Source, SourceId, TreePath, Value, World, error, paths};

const DEFINITIONS_API: &str = "apiextensions.k8s.io/v1";
const DEFINITION: &str = "CustomResourceDefinition";

/// One document of a file, not parsed yet.
pub struct Stretch {
    source: Arc<Source>,
    id: SourceId,
    range: Range<usize>,
}

/// A file, or the YAML and JSON files in and below a folder.
pub fn sources_at(path: &TreePath, limits: &Limits) -> Result<Vec<Arc<Source>>> {
    fn collect(folder: &TreePath, depth: usize, limits: &Limits, found: &mut Vec<Arc<Source>>) -> Result<()> {
        limits.check(Limit::Depth, depth, "folders are nested")?;
        for (name, kind) in folder.list()? {
            let entry = folder.enter(&name, kind)?;
            if entry.is_folder() {
                collect(&entry, depth + 1, limits, found)?;
            } else if matches!(paths::extension(&name), ".yaml" | ".yml" | ".json") {
                found.push(entry.source()?);
            }
        }
        Ok(())
    }

    if !path.is_folder() {
        return Ok(vec![path.source()?]);
    }
    let mut found = Vec::new();
    collect(path, 0, limits, &mut found)?;
    Ok(found)
}

/// Cuts a file into its documents, whatever encoding it was saved in.
pub fn split(saved: &Arc<Source>) -> Result<Vec<Stretch>> {
    let source = yaml::as_plain_utf8(saved)?;
    let id = source.register();
    let ranges = yaml::split_documents(&source.bytes).map_err(|fault| fault.locate(&source, 0))?;
    Ok(ranges.into_iter().map(|range| Stretch { source: source.clone(), id, range }).collect())
}

/// The CustomResourceDefinitions in the files of a folder or an address, which must have some.
pub fn definitions_among(sources: &[Arc<Source>], location: &str, limits: &Limits) -> Result<Vec<Arc<Definition>>> {
    let mut found = Vec::new();
    for source in sources {
        for stretch in split(source)?.iter().filter(|stretch| stretch.mentions(DEFINITION)) {
            for object in
                stretch.objects(limits)?.iter().filter(|object| object.dig("kind").as_str() == Some(DEFINITION))
            {
                let malformed = || {
                    error!("a {DEFINITION} needs `apiVersion: {DEFINITIONS_API}`, `spec.group` and `spec.names.kind`")
                        .at(FieldPath::default().origin(object).place().or_else(|| stretch.start()))
                        .hint("`pattern validate` shows what is wrong with it")
                };
                found.push(Arc::new(Definition::read(object).ok_or_else(malformed)?));
            }
        }
    }
    if found.is_empty() {
        return Err(error!("`{location}` holds no {DEFINITION}").hint("save some with `kubectl get crd -o yaml`"));
    }
    Ok(found)
}

/// The CustomResourceDefinitions of the cluster that `--live` asks.
pub fn definitions_in_cluster(world: &dyn World) -> Result<Vec<Arc<Definition>>> {
    let list = world.lookup(ObjectQuery { api_version: DEFINITIONS_API, kind: DEFINITION, namespace: "", name: "" })?;
    Ok(list.dig("items").items().iter().filter_map(Definition::read).map(Arc::new).collect())
}

impl Stretch {
    fn text(&self) -> &[u8] {
        &self.source.bytes[self.range.clone()]
    }

    /// Whether a word is in the text, which is a quick way to pass over documents of other kinds.
    pub fn mentions(&self, word: &str) -> bool {
        memchr::memmem::find(self.text(), word.as_bytes()).is_some()
    }

    /// Its first line.
    pub fn start(&self) -> Option<Place> {
        self.id.at(self.range.start).place()
    }

    /// The objects, with the origins of their keys. A list stands for its items, and comments alone for none.
    pub fn objects(&self, limits: &Limits) -> Result<Vec<Value>> {
        let reader = Reader::new(Dialect::Kubernetes, limits).with_origins(self.id, self.range.start);
        let documents = match reader.all(self.text()) {
            Ok(documents) => documents.into_iter().map(|document| document.value).collect(),
            Err(fault) => self.json_stream(limits).ok_or_else(|| fault.locate(&self.source, self.range.start))?,
        };
        let mut objects = Vec::new();
        documents.into_iter().for_each(|document| flatten(document, &mut objects));
        Ok(objects)
    }

    /// JSON values with only white space between them, as `jq` prints them.
    fn json_stream(&self, limits: &Limits) -> Option<Vec<Value>> {
        let mut values = Vec::new();
        let mut rest = self.text().trim_ascii();
        while rest.starts_with(b"{") {
            let (value, length) = json::read_prefix(rest, Numbers::Exact, limits).ok()?;
            values.push(value);
            rest = rest[length..].trim_ascii_start();
        }
        (rest.is_empty() && !values.is_empty()).then_some(values)
    }
}

/// Adds an object, or the items of a list such as `kubectl get -o yaml` prints.
pub fn flatten(document: Value, objects: &mut Vec<Value>) {
    let is_list = document.dig("kind").as_str().is_some_and(|kind| kind.ends_with("List"));
    match document.get("items") {
        Some(items @ (Value::List(_) | Value::Null)) if is_list => {
            items.items().iter().for_each(|item| flatten(item.clone(), objects));
        }
        _ if document.is_null() => {}
        _ => objects.push(document),
    }
}
