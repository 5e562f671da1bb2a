//! One cluster's render as the rules see it, and the way back from an object to a line that the user can change.

use std::sync::Arc;

use bstr::ByteSlice;

use super::Linter;
use crate::argocd::Application;
use crate::fleet::{AppRender, ClusterRender, LayoutKind, Role};
use crate::manifests::documents::Document;
use crate::manifests::trace::{FieldTrace, Step};
use crate::model::{Kind, Limits, Map, Place, Source, TreePath, Value, paths};
use crate::values::Layer;

pub struct View<'a> {
    pub linter: &'a Linter<'a>,
    pub render: &'a ClusterRender,
    /// What the chart of a pattern's root was given. Empty in any other repository.
    pub values: Map,
}

/// An object, with the application that it belongs to.
#[derive(Clone, Copy)]
pub struct Owned<'a> {
    pub owner: &'a AppRender,
    pub document: &'a Document,
}

/// As in "the ConfigMap `web`".
pub fn title(object: &Value) -> String {
    format!("the {} `{}`", object.str_at("kind"), object.str_at("metadata.name"))
}

impl<'a> View<'a> {
    pub fn new(linter: &'a Linter<'a>, render: &'a ClusterRender) -> View<'a> {
        let root = render.applications.first().filter(|root| root.is_root_application());
        let values = root.and_then(|root| root.uses.charts.first()).map(|used| used.values.merged.clone());
        View { linter, render, values: values.unwrap_or_default() }
    }

    pub fn limits(&self) -> &'a Limits {
        self.linter.repository.limits()
    }

    pub fn is_pattern(&self) -> bool {
        self.linter.fleet.kind() == LayoutKind::Pattern
    }

    /// The Applications that go to this cluster, rendered or not, without a pattern's root.
    pub fn children(&self) -> impl Iterator<Item = &'a AppRender> + use<'a> {
        let all = self.render.applications.iter().map(Arc::as_ref);
        all.filter(|app| app.app.role == Role::Application && !app.is_root_application())
    }

    pub fn objects(&self) -> impl Iterator<Item = Owned<'a>> + use<'a> {
        let owned = |owner: &'a AppRender| owner.documents().iter().map(move |document| Owned { owner, document });
        self.render.rendered().flat_map(owned)
    }

    pub fn of_kind(&self, kind: &'a str) -> impl Iterator<Item = &'a Document> + use<'a> {
        self.render.documents().filter(move |document| document.field("kind") == kind)
    }

    /// Whether something went unread that may use the repository's values.
    pub fn has_gaps(&self) -> bool {
        let is_in_doubt = |app: &Arc<AppRender>| !app.is_rendered() || app.uses.lacks_clusters;
        self.render.applications.iter().any(is_in_doubt) || (self.is_pattern() && self.sends_values_away())
    }

    /// Whether an Application with value files goes to a cluster that a pattern's fleet does not have.
    fn sends_values_away(&self) -> bool {
        let ours = self.render.cluster.address();
        // The children of a served cluster's root are checked with that cluster.
        let is_ours = |owner: &AppRender| {
            owner.stacks().flat_map(|stack| &stack.layers).any(|layer| matches!(layer, Layer::RootContext(_)))
        };
        let applications = self
            .objects()
            .filter(|owned| Application::is_kind(&owned.document.head, "Application") && !is_ours(owned.owner));

        applications.filter_map(|owned| Application::read(owned.document.object(self.limits()).ok()?).ok()).any(
            |child| {
                let goes_here = child.destination.is_local()
                    || ours.as_ref().is_some_and(|ours| ours.is_same_cluster(&child.destination));
                !goes_here && child.written_sources().iter().any(|source| !source.dig("helm.valueFiles").is_null())
            },
        )
    }

    /// The name that an application has on every cluster.
    pub fn short_name<'n>(&self, app: &'n AppRender) -> &'n str {
        app.name().strip_prefix(&self.render.cluster.prefix()).unwrap_or(app.name())
    }

    /// Where an application is declared: at the first of `fields` that it has.
    pub fn declaration(&self, app: &AppRender, fields: &[&str]) -> Option<Place> {
        self.linter.repository.declared_at(app, fields).or_else(|| self.values.origin_at("clusterGroup.name").place())
    }

    /// The folders of this repository that an application is rendered from.
    pub fn own_folders(&self, app: &AppRender) -> Vec<TreePath> {
        if app.app.role == Role::Chart {
            return vec![self.linter.repository.root.clone()];
        }
        let folder = |source: &Value| {
            let path = source.dig("path").as_str().filter(|_| app.own.has_address(source.str_at("repoURL")))?;
            // At a pattern's root, the plugin renders the cluster group's chart or a remote one.
            let folder = self.linter.repository.root.join(path).ok()?;
            (folder.is_folder() && !(folder.path().is_empty() && self.is_pattern())).then_some(folder)
        };
        let mut folders: Vec<TreePath> = app.application().written_sources().iter().filter_map(folder).collect();
        folders.dedup();
        folders
    }

    /// Whether the text is the user's: it lies in one of the application's folders, and in no subchart there.
    pub fn is_own(&self, app: &AppRender, place: &Place) -> bool {
        let has_it = |folder: &TreePath| {
            let name = &place.source.name;
            !name.starts_with(&format!("{folder}/charts/"))
                && self.linter.sources_below(folder).iter().any(|own| own.name == *name)
        };
        self.own_folders(app).iter().any(has_it)
    }

    /// The line that wrote the field at `path`, or the nearest field above it. If that is in no file of the
    /// repository, the declaration of its application.
    pub fn place(&self, owned: Owned<'_>, path: &[&str]) -> Option<Place> {
        self.place_in_file(owned, path).or_else(|| self.declaration(owned.owner, &["chart", "path"]))
    }

    /// The same without the declaration. A field that `toYaml` has copied from the values, or that a chart from
    /// elsewhere has made of one, is at that value's line.
    pub fn place_in_file(&self, owned: Owned<'_>, path: &[&str]) -> Option<Place> {
        let steps: Vec<Step> = path.iter().map(|name| Step::Key((*name).into())).collect();
        let field = owned.document.trace.as_ref()?.nearest(&steps);
        let is_own = |place: &Place| self.linter.repository.holds(&place.source);

        let written = field.last_written().filter(|place| is_own(place)).map(Place::rest_of_line);
        let is_spelled_out = |place: &Place| {
            path.last().is_none_or(|name| place.source.bytes[place.whole_line().range].contains_str(name))
        };
        let value = value_place(field).filter(is_own);
        let caller = field.caller.clone().filter(is_own);
        written.clone().filter(is_spelled_out).or(value).or(written).or(caller)
    }
}

/// The line of the value that a field is a copy of. For a map or a list, that of its first leaf.
fn value_place(field: &FieldTrace) -> Option<Place> {
    let mut first = None;
    field.for_each_leaf(&mut Vec::new(), &mut |_, leaf| _ = first.get_or_insert(leaf));
    first?.only_value()?.origin.place()
}

impl Linter<'_> {
    pub(super) fn sources_below(&self, folder: &TreePath) -> Arc<Vec<Arc<Source>>> {
        self.sources.get(folder.clone(), || {
            let mut sources = Vec::new();
            let mut waiting = vec![folder.clone()];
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
