//! Which changed files concern which application, where no render can tell. In doubt a file does.

use std::sync::Arc;

use super::{Side, Sides};
use crate::argocd::Standing;
use crate::fleet::footprint::Footprint;
use crate::fleet::{AppRender, Fleet, LayoutKind, Role, SETTINGS_FILE};
use crate::kustomize;
use crate::model::{FastSet, TreePath, Value, locked, other_side, paths};

/// The facts that reach an application without showing in its Application.
const FACTS_FOR_HELM: [&str; 2] = ["kubeVersion", "apiVersions"];
/// The endings of the files that Argo CD's tools make objects from.
const MANIFEST_ENDINGS: [&str; 8] = [".yaml", ".yml", ".json", ".tpl", ".gotmpl", ".j2", ".jsonnet", ".libsonnet"];

impl<'a> Sides<'a> {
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

        // Nobody knows which applications it leads to, so a manifest that no known one reads may be theirs.
        let mut manifests = self.changed_files.iter().filter(|path| is_manifest(path)).peekable();
        if manifests.peek().is_none() || !self.after.repository.may_lead_on(is) {
            return None;
        }
        manifests
            .find(|path| !self.is_read_by_any(path, [old, new]))
            .map(|path| format!("{path}, which it may lead to"))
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

    /// Whether the file lies in a chart or a kustomization, below the repository's top.
    fn lies_in_source(&self, path: &str) -> bool {
        let is_source = |folder: TreePath| {
            let mut marks = kustomize::FILE_NAMES.iter().chain(&["Chart.yaml"]);
            !folder.path().is_empty() && marks.any(|name| folder.join(name).is_ok_and(|file| file.exists()))
        };
        let folder = self.after.repository.root.join(&paths::dir(path)).ok();
        std::iter::successors(folder, TreePath::parent).any(is_source)
    }

    /// The changed files of a pattern that only some cluster can put to use: its values files, and those of its sources.
    pub(super) fn files_for_clusters(&self) -> Vec<&'a str> {
        let is_for_clusters = |path: &&str| paths::base(path).starts_with("values-") || self.lies_in_source(path);
        self.changed_files.iter().map(String::as_str).filter(|path| is_manifest(path)).filter(is_for_clusters).collect()
    }

    /// Strikes the files that one cluster of a pattern reads from those that none has read so far.
    pub(super) fn note_files_read(&self, sides: [&Side<'_>; 2]) {
        let mut unread = locked(&self.unread_in_pattern).clone();
        for (side, app) in sides.iter().flat_map(|side| side.by_name.values().map(move |app| (side, app))) {
            if unread.is_empty() {
                break;
            }
            let known = known_reads(app, side.footprint(app));
            unread.retain(|path| !known.covers(path));
        }
        locked(&self.unread_in_pattern).retain(|path| unread.contains(path));
    }

    /// A pattern's clusters are rendered one by one, so there only this cluster's applications are known.
    fn is_read_by_any(&self, path: &str, sides: [&Side<'_>; 2]) -> bool {
        if self.after.kind() == LayoutKind::Applications {
            return self.read_by_fleet.get_or_init(|| self.files_read_by_fleet()).contains(path);
        }
        sides.iter().any(|side| side.by_name.values().any(|app| known_reads(app, side.footprint(app)).covers(path)))
    }

    /// The changed manifests that an application on any cluster reads, or would read were it not pinned.
    fn files_read_by_fleet(&self) -> FastSet<&'a str> {
        let mut unread: Vec<&str> =
            self.changed_files.iter().map(String::as_str).filter(|path| is_manifest(path)).collect();
        let mut read = FastSet::default();
        for fleet in self.fleets() {
            let is_facts_file = |path: &mut &str| {
                fleet.repository.cluster_files().unwrap_or_default().iter().any(|one| one.file.path() == *path)
            };
            read.extend(unread.extract_if(.., is_facts_file));

            for app in applications_of(fleet) {
                if unread.is_empty() {
                    return read;
                }
                let footprint = |standing| fleet.repository.footprint(app.application(), &app.own, standing);
                let known = known_reads(&app, footprint(Standing::WorkingTree));
                let were_it_not_pinned = footprint(Standing::Pinned).without_guesses();
                read.extend(unread.extract_if(.., |path| known.covers(path) || were_it_not_pinned.covers(path)));
            }
        }
        read
    }

    /// The changed manifests that no application reads on either side. Such a file may belong to a root that was not
    /// found, or to a group that has no cluster. Ask once all clusters have been compared.
    pub fn unread_files(&self) -> Vec<&'a str> {
        if self.after.kind() != LayoutKind::Applications {
            return locked(&self.unread_in_pattern).clone();
        }
        let read = self.read_by_fleet.get_or_init(|| self.files_read_by_fleet());
        self.changed_files.iter().map(String::as_str).filter(|path| is_manifest(path) && !read.contains(path)).collect()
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

/// The files that an application accounts for, given its footprint. A change of any other file may be a hidden
/// application's, so a guess counts only where the application has failed, and is reported as touched by it.
fn known_reads(app: &AppRender, footprint: Footprint) -> Footprint {
    let mut known = match app.app.role {
        _ if app.outcome.failure().is_some() || app.is_empty_for_lack_of_clusters() => footprint,
        // What its template names is read by the Applications that it has generated, if there are any.
        Role::Set if app.is_rendered() => Footprint::default(),
        _ => footprint.without_guesses(),
    };
    let read = app.stacks().flat_map(|stack| stack.files()).chain(&app.uses.found_files);
    read.filter(|file| file.root() == app.own.checkout.root).for_each(|file| known.add_file(file));
    known
}

fn applications_of(fleet: &Fleet) -> impl Iterator<Item = Arc<AppRender>> {
    let clusters = fleet.all_members().unwrap_or_default().into_iter().filter_map(|member| fleet.cluster(&member).ok());
    clusters.filter_map(|cluster| fleet.layout.render(&cluster, None).ok()).flat_map(|render| render.applications)
}

fn uses_plugin(app: &AppRender) -> bool {
    app.application().written_sources().iter().any(|source| !source.dig("plugin").is_null())
}

pub(super) fn is_same_application(one: &AppRender, other: &AppRender) -> bool {
    let entry = |app: &AppRender| app.entry.as_ref().map(|entry| entry.fields.clone());
    one.application().object.dig("spec") == other.application().object.dig("spec") && entry(one) == entry(other)
}

/// Whether the file is of a kind that gets deployed, and is not hidden, our own or a well-known tool's.
fn is_manifest(path: &str) -> bool {
    let is_hidden = path.split('/').any(|part| part.starts_with('.'));
    let is_ours = path.starts_with("tests/golden/") || path == SETTINGS_FILE;
    let is_for_other_tool = matches!(paths::base(path), "package.json" | "package-lock.json" | "renovate.json");
    MANIFEST_ENDINGS.contains(&paths::extension(path)) && !is_hidden && !is_ours && !is_for_other_tool
}
