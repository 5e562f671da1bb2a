//! Chooses objects by kind, name, namespace, labels and annotations.

use std::fmt;

use super::{Fields, Gvk, Id, NamePattern, Object, Objects, Selector};
use crate::model::{Annotate, Error, Result, Text};

const NEAREST_SHOWN: usize = 5;

#[derive(Clone)]
pub struct Target {
    group: NamePattern,
    version: NamePattern,
    kind: NamePattern,
    name: NamePattern,
    namespace: NamePattern,
    labels: Filter,
    annotations: Filter,
}

/// A selector and its text. kustomize minds a faulty one only once it has an object to test.
#[derive(Clone)]
struct Filter(String, Result<Selector>);

impl Filter {
    fn matches(&self, object: &Object, key: &str) -> Result<bool> {
        let selector = self.1.as_ref().map_err(Error::clone)?;
        Ok(selector.is_empty() || selector.matches(object.metadata_map(key)))
    }
}

impl Target {
    pub fn read(fields: &Fields<'_>) -> Result<Target> {
        let pattern = |key| NamePattern::new(fields.text(key)?).at_span(fields.origin_of(key));
        let filter = |key| {
            let text = fields.string(key)?;
            let selector = Selector::parse(&text).at_span(fields.origin_of(key));
            Ok(Filter(text, selector))
        };
        Ok(Target {
            group: pattern("group")?,
            version: pattern("version")?,
            kind: pattern("kind")?,
            name: pattern("name")?,
            namespace: pattern("namespace")?,
            labels: filter("labelSelector")?,
            annotations: filter("annotationSelector")?,
        })
    }

    pub fn name(&self) -> &Text {
        self.name.text()
    }

    fn patterns(&self) -> [(&'static str, &Text); 5] {
        let Target { group, version, kind, name, namespace, .. } = self;
        [("group", group), ("version", version), ("kind", kind), ("name", name), ("namespace", namespace)]
            .map(|(key, pattern)| (key, pattern.text()))
    }

    pub fn constrains_id(&self) -> bool {
        self.patterns().iter().any(|(_, text)| !text.is_empty())
    }

    pub fn constrains_metadata(&self) -> bool {
        !self.labels.0.is_empty() || !self.annotations.0.is_empty()
    }

    fn matches_kind(&self, gvk: &Gvk) -> bool {
        self.kind.matches(&gvk.kind) && self.group.matches(&gvk.group) && self.version.matches(&gvk.version)
    }

    /// Whether this very id matches, with its namespace as written.
    pub fn matches_id(&self, id: &Id) -> bool {
        self.name.matches(&id.name) && self.matches_kind(&id.gvk) && self.namespace.matches(&id.namespace)
    }

    pub fn matches_metadata(&self, object: &Object) -> Result<bool> {
        Ok(self.labels.matches(object, "labels")? && self.annotations.matches(object, "annotations")?)
    }

    /// The objects that are worth testing.
    pub fn candidates<'a>(&self, objects: &'a Objects) -> Box<dyn Iterator<Item = (usize, &'a Object)> + 'a> {
        match self.name.only_match() {
            Some(name) => Box::new(objects.once_named(name)),
            None => Box::new(objects.iter()),
        }
    }

    /// The positions of the objects that a patch applies to. Name and namespace may be the first or the current.
    pub fn select(&self, objects: &Objects) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for (position, object) in self.candidates(objects) {
            let ids = [object.id(), object.first_id()];
            if self.matches_kind(&object.id().gvk)
                && ids.iter().any(|id| self.name.matches(&id.name))
                && ids.iter().any(|id| self.namespace.matches(id.scope()))
                && self.matches_metadata(object)?
            {
                positions.push(position);
            }
        }
        Ok(positions)
    }

    /// Adds the objects that come closest to matching.
    pub fn note_nearest(&self, error: Error, objects: &Objects) -> Error {
        note_nearest(error, self.kind.text(), self.name.text(), objects)
    }
}

/// Adds the objects whose kind and name are most like the ones that were looked for.
#[cold]
pub fn note_nearest(error: Error, kind: &Text, name: &Text, objects: &Objects) -> Error {
    let unlikeness = |wanted: &Text, found: &Text| {
        let cut = |text: &Text| text.lossy().to_lowercase().chars().take(100).collect::<String>();
        if wanted.is_empty() { 0.0 } else { 1.0 - strsim::jaro_winkler(&cut(wanted), &cut(found)) }
    };
    let score = |id: &Id| unlikeness(kind, &id.gvk.kind) + unlikeness(name, &id.name);
    let mut scored: Vec<_> = objects.iter().map(|(_, object)| (score(object.id()), object.id())).collect();
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let shown: Vec<_> =
        scored.iter().take(NEAREST_SHOWN).map(|(_, id)| format!("{id} ({})", id.gvk.api_version())).collect();
    error.note(if shown.is_empty() {
        "there are no objects".into()
    } else {
        format!("the nearest are {}", shown.join(", "))
    })
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let patterns = self.patterns().map(|(key, text)| (key, text.to_string()));
        let filters = [("labelSelector", self.labels.0.clone()), ("annotationSelector", self.annotations.0.clone())];
        let given = patterns.iter().chain(&filters).filter(|(_, text)| !text.is_empty());
        write!(f, "`{{{}}}`", given.map(|(key, text)| format!("{key}: {text}")).collect::<Vec<_>>().join(", "))
    }
}
