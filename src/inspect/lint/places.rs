//! One cluster's render as the rules see it, and the way back from an object to a line that the user can change.

use std::sync::Arc;

use bstr::ByteSlice;

use super::Linter;
use crate::argocd::{Application, Rendered};
use crate::formats::repository_url::normalize;
use crate::manifests::documents::Document;
use crate::model::{Kind, Limits, Map, Place, Result, Source, TreePath, Value, paths};
use crate::patterns::{ClusterOutput, Entry, ROOT_CONTEXT};
use crate::values::{Layer, Stack};

pub struct View<'a> {
    pub linter: &'a Linter<'a>,
    pub output: &'a ClusterOutput,
    /// What the root's chart was given.
    pub values: Map,
    /// The Applications among the objects that go to this cluster, rendered or not.
    pub children: Vec<Application>,
    /// An Application with value files goes to a cluster that is not rendered.
    sends_values_away: bool,
}

/// An object, with the application that it belongs to.
#[derive(Clone, Copy)]
pub struct Owned<'a> {
    pub owner: &'a Rendered,
    pub document: &'a Document,
}

pub fn sources_of(application: &Application) -> &[Value] {
    match application.object.dig("spec.sources").items() {
        [] => std::slice::from_ref(application.object.dig("spec.source")),
        several => several,
    }
}

pub fn stacks_of(rendered: &Rendered) -> impl Iterator<Item = &Stack> {
    rendered.output.charts.iter().map(|used| &used.values).chain(&rendered.output.other_values)
}

/// Argo CD runs a hook at each sync, and does not compare it.
pub fn is_hook(object: &Value) -> bool {
    let annotations = object.dig("metadata.annotations");
    ["helm.sh/hook", "argocd.argoproj.io/hook"].iter().any(|key| annotations.get(key).is_some())
}

/// As in "the ConfigMap `web`".
pub fn title(object: &Value) -> String {
    let text = |key| object.dig(key).as_str().unwrap_or_default();
    format!("the {} `{}`", text("kind"), text("metadata.name"))
}

impl<'a> View<'a> {
    pub fn new(linter: &'a Linter<'a>, output: &'a ClusterOutput) -> Result<View<'a>> {
        let root = output.applications.first().and_then(|root| root.output.charts.first());
        let values = root.map(|used| used.values.merged.clone()).unwrap_or_default();
        let mut view = View { linter, output, values, children: Vec::new(), sends_values_away: false };
        let destination = output.cluster.destination();
        for Owned { owner, document } in
            view.objects().filter(|owned| Application::is_kind(&owned.document.head, "Application"))
        {
            let child = Application::read(document.object(view.limits())?)?;
            let goes_here = match &destination {
                Some(ours) => ours.is_same_cluster(&child.destination),
                None => child.destination.is_local(),
            };
            // The children of a served cluster's root are checked with that cluster.
            let is_root = |layer: &Layer| matches!(layer, Layer::Inline { name, .. } if name == ROOT_CONTEXT);
            let is_served = stacks_of(owner).any(|stack| stack.layers.iter().any(is_root));
            let has_files = sources_of(&child).iter().any(|source| !source.dig("helm.valueFiles").is_null());
            view.sends_values_away |= !goes_here && !is_served && has_files;
            view.children.extend(goes_here.then_some(child));
        }
        Ok(view)
    }

    pub fn limits(&self) -> &'a Limits {
        self.linter.repository.helm.world.limits()
    }

    pub fn objects(&self) -> impl Iterator<Item = Owned<'a>> + use<'a> {
        let owned = |owner: &'a Rendered| owner.output.documents.iter().map(move |document| Owned { owner, document });
        self.output.applications.iter().flat_map(owned)
    }

    pub fn of_kind(&self, kind: &'a str) -> impl Iterator<Item = &'a Document> + use<'a> {
        self.output.documents().filter(move |document| document.field("kind") == kind)
    }

    pub fn rendered(&self, application: &Application) -> Option<&'a Rendered> {
        self.output.applications.iter().find(|rendered| rendered.application.name == application.name)
    }

    pub fn has_gaps(&self) -> bool {
        let is_skipped =
            |set: &Document| self.linter.scope.skipped.iter().any(|name| name == set.field("metadata.name"));
        self.sends_values_away
            || self.of_kind("ApplicationSet").any(is_skipped)
            || !self.output.failures.is_empty()
            || self.children.iter().any(|child| self.rendered(child).is_none())
    }

    /// The name that an application has on every cluster.
    pub fn short_name<'n>(&self, application: &'n Application) -> &'n str {
        application.name.strip_prefix(&self.output.cluster.prefix()).unwrap_or(&application.name)
    }

    pub fn entry(&self, application: &Application) -> Option<Entry> {
        self.output.cluster.entry(&self.values, &application.name)
    }

    /// Where an application is declared: at the first of `fields` that its entry has, or in the object that is it.
    pub fn declaration(&self, application: &Application, fields: &[&str]) -> Option<Place> {
        if let Some(entry) = self.entry(application) {
            return fields.iter().find_map(|field| entry.fields.origin(field).place()).or(entry.origin.place());
        }
        let is_it = |owned: &Owned<'_>| {
            Application::is_kind(&owned.document.head, "Application")
                && owned.document.field("metadata.name") == application.name
                && owned.owner.application.name != application.name
        };
        match self.objects().find(is_it) {
            Some(owned) => self.place(owned, &["spec", fields.last().copied().unwrap_or_default()]),
            None => self.values.origin_at("clusterGroup.name").place(),
        }
    }

    /// The folders of this repository that an application is rendered from.
    pub fn own_folders(&self, application: &Application) -> Vec<TreePath> {
        let own_url = normalize(self.output.cluster.facts.text("repoURL"));
        let folder = |source: &Value| {
            let path = source
                .dig("path")
                .as_str()
                .filter(|_| source.dig("repoURL").as_str().map(normalize).as_ref() == Some(&own_url));
            // At the root, the plugin renders the cluster group's chart or a remote one.
            self.linter
                .repository
                .root
                .join(path?)
                .ok()
                .filter(|folder| folder.is_folder() && !folder.path().is_empty())
        };
        sources_of(application).iter().filter_map(folder).collect()
    }

    /// Whether the text is the user's: it lies in one of the application's folders, and in no subchart there.
    pub fn is_own(&self, application: &Application, place: &Place) -> bool {
        let has_it = |folder: &TreePath| {
            let name = &place.source.name;
            !name.starts_with(&format!("{folder}/charts/"))
                && self.linter.sources_below(folder).iter().any(|own| own.name == *name)
        };
        self.own_folders(application).iter().any(has_it)
    }

    /// The line of an object's file that is nearest to `path`, else the declaration of its application.
    pub fn place(&self, owned: Owned<'_>, path: &[&str]) -> Option<Place> {
        self.place_in_file(owned, path).or_else(|| self.declaration(&owned.owner.application, &["chart", "path"]))
    }

    /// Templates and kustomizations keep no trail from an object to its text, so this looks for the likeliest.
    pub fn place_in_file(&self, Owned { owner, document }: Owned<'_>, path: &[&str]) -> Option<Place> {
        let named = document.text.lines().next().and_then(|line| line.strip_prefix(b"# Source: ")?.to_str().ok());
        let folders = self.own_folders(&owner.application);
        let named_file = |folder: &TreePath| {
            // A chart's files are named from the chart's name on.
            let paths = [named, named?.split_once('/').map(|(_, rest)| rest)];
            paths.into_iter().flatten().find_map(|path| folder.join(path).ok()?.source().ok())
        };
        let sources: Vec<Arc<Source>> = match named {
            Some(_) => folders.iter().filter_map(named_file).collect(),
            None => folders.iter().flat_map(|folder| self.linter.sources_below(folder).to_vec()).collect(),
        };
        let parts = sources.iter().flat_map(|source| parts_of(source).into_iter().map(move |part| (source, part)));
        let score = |part: &[Line<'_>]| {
            let has =
                |key: &str, field: &str| part.iter().any(|line| line.value_of(key) == Some(document.field(field)));
            4 * usize::from(has("kind", "kind"))
                + 2 * usize::from(has("name", "metadata.name"))
                + usize::from(has("apiVersion", "apiVersion"))
        };
        let scored = parts.map(|(source, part)| (score(&part), source, part));
        let fitting = scored.filter(|(score, ..)| named.is_some() || *score >= 4);
        let (_, source, part) = fitting.min_by_key(|(score, ..)| std::cmp::Reverse(*score))?;
        let mut found = part.iter().position(|line| line.value_of("kind").is_some()).unwrap_or(0);
        let (mut from, mut indent) = (0, None);
        for step in path {
            let fits = |line: &Line<'_>| {
                line.value_of(step).is_some() && indent.map_or(line.indent == 0, |outer| line.indent > outer)
            };
            if let Some(at) = part[from..].iter().position(fits) {
                (found, from, indent) = (from + at, from + at + 1, Some(part[from + at].indent));
            }
        }
        part.get(found).map(|line| source.place(line.start..line.start + line.text.len()))
    }
}

/// A line without its indentation and its list dashes.
struct Line<'a> {
    text: &'a str,
    start: usize,
    indent: usize,
}

impl Line<'_> {
    fn value_of(&self, key: &str) -> Option<&str> {
        let rest = self.text.trim_start_matches('"').strip_prefix(key)?.trim_start_matches('"').strip_prefix(':')?;
        Some(rest.trim().trim_matches(['"', '\'', ',']))
    }
}

/// The lines of each document.
fn parts_of(source: &Source) -> Vec<Vec<Line<'_>>> {
    let (mut parts, mut start) = (vec![Vec::new()], 0);
    for whole in std::str::from_utf8(&source.bytes).unwrap_or_default().split_inclusive('\n') {
        let text = whole.trim_start_matches([' ', '-', '\u{feff}']);
        match parts.last_mut() {
            Some(part) if !whole.starts_with("---") => {
                let indent = whole.len() - text.len();
                part.push(Line { text: text.trim_end(), start: start + indent, indent });
            }
            _ => parts.push(Vec::new()),
        }
        start += whole.len();
    }
    parts
}

impl Linter<'_> {
    pub(super) fn sources_below(&self, folder: &TreePath) -> Arc<Vec<Arc<Source>>> {
        self.sources.get(folder.clone(), || {
            let (mut sources, mut waiting) = (Vec::new(), vec![folder.clone()]);
            while let Some(folder) = waiting.pop() {
                for (name, kind) in folder.list().unwrap_or_default() {
                    let is_text =
                        [".yaml", ".yml", ".json", ".j2", ".gotmpl", ".tpl"].contains(&paths::extension(&name));
                    match (kind, folder.enter(&name, kind)) {
                        (Kind::Folder, Ok(inner)) => waiting.push(inner),
                        (_, Ok(file)) if is_text => sources.extend(file.source()),
                        _ => {}
                    }
                }
            }
            Arc::new(sources)
        })
    }
}
