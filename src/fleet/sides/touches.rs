//! Which changed files concern which application, where no render can tell. In doubt a file does.

use super::unread::is_manifest;
use super::{Side, Sides};
use crate::argocd::Standing;
use crate::fleet::footprint::Footprint;
use crate::fleet::{AppRender, Role, SETTINGS_FILE};
use crate::model::{Value, other_side};

/// The facts that reach an application without showing in its Application.
const FACTS_FOR_HELM: [&str; 2] = ["kubeVersion", "apiVersions"];

impl Sides<'_> {
    /// What has changed of all that a left-out application reads, if anything has.
    pub(super) fn touched_by(&self, name: &str, old: &Side<'_>, new: &Side<'_>) -> Option<String> {
        let both = old.by_name.get(name).zip(new.by_name.get(name));
        let Some((was, is)) = both.filter(|(was, is)| is_same_application(was, is)) else {
            return Some("its Application".into());
        };
        if !self.after.repository.options.what_if.is_empty() {
            return Some("its values, by `-f` or `--set`".into());
        }
        if let Some(fact) = FACTS_FOR_HELM.iter().find(|fact| old.fact(fact) != new.fact(fact)) {
            return Some(format!("its cluster's `{fact}`"));
        }

        // Both sides have one footprint if they share the Application, and if working it out meets no difference.
        let on_new_side = other_side::watch(|| new.footprint(is));
        let on_old_side = (!was.is_same_render(is) || !on_new_side.holds_on_other_side()).then(|| old.footprint(was));
        let footprints: Vec<Footprint> = on_old_side.into_iter().chain([on_new_side.into_inner()]).collect();
        let is_read = |path: &&String| {
            footprints.iter().any(|footprint| footprint.is_touched_by(path)) || self.may_be_read_by_plugin(is, path)
        };
        if let Some(file) = self.changed_files.iter().find(is_read) {
            return Some(file.clone());
        }

        // No path into a submodule that is not checked out can be followed, so any application may have one.
        let is_unread_submodule = |path: &&String| {
            self.after.repository.root.join(path).is_ok_and(|found| found.is_folder() && found.list().is_err())
        };
        if let Some(submodule) = self.changed_files.iter().find(is_unread_submodule) {
            return Some(format!("the submodule {submodule}, which it may read"));
        }

        let deployable = self.deployable_files();
        if deployable.is_empty() {
            return None;
        }
        let first_unread = |paths| self.first_unread(paths, [old, new]);

        // Nobody knows which applications it leads to, so a file that no known one reads may be theirs.
        let repository = &self.after.repository;
        if repository.may_lead_on(is) {
            return first_unread(deployable.to_vec()).map(|path| format!("{path}, which it may lead to"));
        }
        if self.has_foreign_plugin(is) {
            return first_unread(deployable.to_vec()).map(|path| format!("{path}, which its plugin may read"));
        }
        // This clone may be a fork or a mirror of the repository that it names.
        let were_it_ours = repository.footprint(is.application(), &is.own, Standing::Elsewhere).without_guesses();
        first_unread(deployable.iter().copied().filter(|path| were_it_ours.covers(path)).collect())
            .map(|path| format!("{path}, if its address means this repository"))
    }

    /// Whether a source in the working tree is for a plugin that the user has told us nothing about.
    fn has_foreign_plugin(&self, app: &AppRender) -> bool {
        let repository = &self.after.repository;
        let is_known = |name: &str| {
            repository.plugin_names().iter().any(|ours| ours == name)
                || repository.settings.plugins.iter().any(|stated| stated.name == name)
        };
        app.application().written_sources().iter().any(|source| {
            !source.dig("plugin").is_null()
                && !is_known(source.str_at("plugin.name"))
                && Standing::of(source, &app.own) == Standing::WorkingTree
        })
    }

    /// In a pattern our plugin reads the layers, the patches and the lock, which are in no source. Any of those lies
    /// outside the charts and kustomizations, unless the application's own layers say otherwise.
    fn may_be_read_by_plugin(&self, app: &AppRender, path: &str) -> bool {
        let repository = &self.after.repository;
        if repository.values.is_none() || !(uses_plugin(app) || app.app.role == Role::Root) {
            return false;
        }

        let is_layer = app.stacks().flat_map(|stack| stack.files()).any(|file| file.path() == path);
        let is_shared =
            (is_manifest(path) || matches!(path, SETTINGS_FILE | "pattern.lock")) && !self.lies_in_source(path);
        is_layer || is_shared
    }

    /// Tells of an application that would read a changed file, were it not pinned to another revision.
    pub(super) fn pin_note(&self, app: &AppRender) -> Option<String> {
        let mut sources = app.application().written_sources().iter();
        let pinned = sources.find(|source| Standing::of(source, &app.own) == Standing::Pinned)?;

        let footprint = self.after.repository.footprint(app.application(), &app.own, Standing::Pinned);
        let file = self.changed_files.iter().find(|path| footprint.covers(path))?;
        let revision = pinned.dig("targetRevision").as_str()?;
        Some(format!("`{}` is pinned to `{revision}`, so the change of `{file}` does not reach it", app.name()))
    }
}

impl Side<'_> {
    pub(super) fn footprint(&self, app: &AppRender) -> Footprint {
        let Some(fleet) = self.fleet else { return Footprint::default() };
        let mut footprint = fleet.repository.footprint(app.application(), &app.own, Standing::WorkingTree);

        // At a pattern's top folder our plugin renders the cluster group's chart or a remote one, and not that folder.
        if fleet.repository.values.is_some() && uses_plugin(app) && footprint.folders.remove("") {
            footprint.folders.extend(app.is_root_application().then(|| "charts/clustergroup".to_owned()));
        }
        footprint
    }

    fn fact(&self, name: &str) -> Option<&Value> {
        Some(&self.cluster?.facts.get(name)?.value)
    }
}

fn uses_plugin(app: &AppRender) -> bool {
    app.application().written_sources().iter().any(|source| !source.dig("plugin").is_null())
}

pub(super) fn is_same_application(one: &AppRender, other: &AppRender) -> bool {
    let entry = |app: &AppRender| app.entry.as_ref().map(|entry| entry.fields.clone());
    one.application().object.dig("spec") == other.application().object.dig("spec") && entry(one) == entry(other)
}
