//! `buildMetadata`: annotations that say where an object came from and which transformers saw it.

use super::remote::Remote;
use crate::formats::repository_url::without_credentials;
use crate::formats::yaml::{self, Dialect, Reader};
use crate::manifests::{Object, Objects, scalar};
use crate::model::{Limits, Result, paths};

const ORIGIN: &str = "config.kubernetes.io/origin";
const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";
const INTERNAL_PREFIX: &[u8] = b"internal.config.kubernetes.io/";
/// kustomize's own notes, which it removes even if a file set them.
#[rustfmt::skip]
const INTERNAL: &[&str] = &[
    "previousKinds", "previousNames", "previousNamespaces", "prefixes", "suffixes", "allowNameChange",
    "allowKindChange", "refBy", "generatorBehavior", "needsHashSuffix", "path", "index", "seqindent", "id",
    "annotations-migration-resource-id", "helm-generated",
];
const LEGACY: &[&str] = &["config.kubernetes.io/path", "config.kubernetes.io/index", "config.k8s.io/id"];

/// Which of the two annotations the output keeps.
#[derive(Clone, Copy)]
pub struct Provenance {
    shows_origin: bool,
    shows_transformations: bool,
}

impl Provenance {
    /// `None` if neither is wanted.
    pub fn new(shows_origin: bool, shows_transformations: bool) -> Option<Provenance> {
        (shows_origin || shows_transformations).then_some(Provenance { shows_origin, shows_transformations })
    }
}

/// Whether an annotation stays in the output.
pub fn is_shown(key: &[u8], provenance: Option<Provenance>) -> bool {
    let is_among = |key: &[u8], names: &[&str]| names.iter().any(|name| name.as_bytes() == key);
    match key.strip_prefix(INTERNAL_PREFIX) {
        Some(name) => !is_among(name, INTERNAL),
        None if key == ORIGIN.as_bytes() => provenance.is_some_and(|wanted| wanted.shows_origin),
        None if key == TRANSFORMATIONS.as_bytes() => provenance.is_some_and(|wanted| wanted.shows_transformations),
        None => !is_among(key, LEGACY),
    }
}

/// A file, or a plugin that is configured in one.
#[derive(Clone, Default)]
pub struct Origin {
    path: String,
    repository: String,
    revision: String,
    /// Its `apiVersion`, `kind`, `name` and `namespace`.
    plugin: Option<[String; 4]>,
}

impl Origin {
    pub fn join(&self, entry: &str) -> Origin {
        let join = |folder: &str, rest: &str| {
            if folder.is_empty() && rest.is_empty() { String::new() } else { paths::clean(&paths::child(folder, rest)) }
        };
        match Remote::parse(entry) {
            Some(Remote { repository, folder, revision, .. }) => {
                Origin { path: join("", &folder), repository: without_credentials(&repository), revision, plugin: None }
            }
            None => Origin { path: join(&self.path, entry), ..self.clone() },
        }
    }

    /// The builtin plugin behind a field of the kustomization in this folder.
    pub fn of_field(&self, file_name: &str, plugin: &str) -> Origin {
        Origin { plugin: Some(["builtin", plugin, "", ""].map(String::from)), ..self.join(file_name) }
    }

    /// The plugin that an object configures, if the object has been marked.
    pub fn of_plugin(plugin: &Object) -> Option<Origin> {
        let marked = Reader::new(Dialect::Verbatim, &Limits::DEFAULT).first(&plugin.annotation(ORIGIN)?).ok()?;
        let (field, id) = (|key| scalar::text(marked.dig(key)).to_string(), plugin.id());
        let names = [&id.gvk.api_version(), &id.gvk.kind, &id.name, &id.namespace].map(ToString::to_string);
        Some(Origin { path: field("path"), repository: field("repo"), revision: field("ref"), plugin: Some(names) })
    }

    /// As YAML, each line but the first after `indent`.
    fn describe(&self, indent: &str) -> Vec<u8> {
        let mut text = Vec::new();
        let mut line = |key: &str, value: &str| {
            if !value.is_empty() {
                text.extend([indent, key, ": "].concat().bytes());
                yaml::write_inline_string(&mut text, value);
                text.push(b'\n');
            }
        };
        line("path", if self.plugin.is_none() { &self.path } else { "" });
        line("repo", &self.repository);
        line("ref", &self.revision);
        if let Some([api_version, kind, name, namespace]) = &self.plugin {
            line("configuredIn", &self.path);
            line(&format!("configuredBy:\n{indent}  apiVersion"), api_version);
            line("  kind", kind);
            line("  name", name);
            line("  namespace", namespace);
        }
        text.split_off(indent.len().min(text.len()))
    }

    pub fn mark(&self, object: &mut Object) {
        if self.plugin.is_none() || object.annotation(ORIGIN).is_none() {
            object.annotate(ORIGIN, self.describe(""));
        }
    }

    /// Notes on every object that this plugin has run.
    pub fn credit(&self, objects: &mut Objects) -> Result<()> {
        let entry = self.describe("  ");
        objects.edit_each(|object| {
            if object.annotation(ORIGIN).is_some() {
                let earlier = object.annotation(TRANSFORMATIONS).unwrap_or_default();
                object.annotate(TRANSFORMATIONS, [&*earlier, b"- ", &entry].concat());
            }
            self.mark(object);
            Ok(())
        })
    }
}

/// Gives a merged object the origin of the one that it was merged into.
pub fn inherit_origin(merged: &mut Object, old: &Object) {
    if let Some(origin) = old.annotation(ORIGIN) {
        merged.annotate(ORIGIN, origin);
    }
}
