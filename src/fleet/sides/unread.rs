//! The changed files that could be deployed, and that no known application reads.
//!
//! Such a file may belong to an application that nobody has seen, so `diff` must not pass over it in silence.

use std::sync::Arc;

use super::{Side, Sides};
use crate::argocd::Standing;
use crate::fleet::footprint::Footprint;
use crate::fleet::kustomizations::Kustomization;
use crate::fleet::{AppRender, Fleet, LayoutKind, Role, SETTINGS_FILE};
use crate::kustomize;
use crate::model::{FastSet, TreePath, locked, paths};

/// The endings of the files that Argo CD's tools make objects from.
const MANIFEST_ENDINGS: [&str; 8] = [".yaml", ".yml", ".json", ".tpl", ".gotmpl", ".j2", ".jsonnet", ".libsonnet"];

impl<'a> Sides<'a> {
    /// The changed files that objects are made from, if any application reads them.
    pub(super) fn deployable_files(&self) -> &[&'a str] {
        self.deployable_files.get_or_init(|| {
            let changed = self.changed_files.iter().map(String::as_str);
            changed.filter(|path| is_manifest(path) || self.is_embedded(path)).collect()
        })
    }

    /// Whether the file lies in a chart and is no documentation, or a kustomization above it names it.
    fn is_embedded(&self, path: &str) -> bool {
        let repository = &self.after.repository;
        let is_for_people = paths::extension(path) == ".md" || is_hidden(path);
        self.folders_above(path).any(|folder| {
            let names_it =
                |kustomization: Arc<Kustomization>| kustomization.named.iter().any(|file| file.path() == path);
            (!is_for_people && !folder.path().is_empty() && is_chart(&folder))
                || repository.kustomization(&folder).is_some_and(names_it)
        })
    }

    /// The folder of a file on the new side, then its parent, and so on up to the top.
    fn folders_above(&self, path: &str) -> impl Iterator<Item = TreePath> {
        std::iter::successors(self.after.repository.root.join(&paths::dir(path)).ok(), TreePath::parent)
    }

    /// Whether the file lies in a chart or a kustomization, below the repository's top.
    pub(super) fn lies_in_source(&self, path: &str) -> bool {
        let is_source = |folder: TreePath| {
            let mut marks = kustomize::FILE_NAMES.iter().chain(&["Chart.yaml"]);
            !folder.path().is_empty() && marks.any(|name| folder.join(name).is_ok_and(|file| file.exists()))
        };
        self.folders_above(path).any(is_source)
    }

    /// The changed files of a pattern that only some cluster can put to use: its values files, and those of its sources.
    pub(super) fn files_for_clusters(&self) -> Vec<&'a str> {
        let is_for_clusters = |path: &&str| paths::base(path).starts_with("values-") || self.lies_in_source(path);
        self.deployable_files().iter().copied().filter(is_for_clusters).collect()
    }

    /// Tells which files an application accounts for, given its footprint. A change of any other file may be a hidden
    /// application's, so a guess counts only where the application has failed, and is reported as touched by it.
    fn known_reads(&self, app: &AppRender, footprint: Footprint) -> impl Fn(&str) -> bool {
        let has_failed = app.outcome.failure().is_some() || app.is_empty_for_lack_of_clusters();
        let mut known = match app.app.role {
            _ if has_failed => footprint,
            // What its template names is read by the Applications that it has generated, if there are any.
            Role::Set if app.is_rendered() => Footprint::default(),
            _ => footprint.without_guesses(),
        };
        let read = app.stacks().flat_map(|stack| stack.files()).chain(&app.uses.found_files);
        read.filter(|file| file.root() == app.own.checkout.root).for_each(|file| known.add_file(file));

        move |path| known.covers(path) && (has_failed || known.names(path) || !self.is_optional_values_file(path))
    }

    /// Whether the file lies in a chart, but is a values file that only those releases get which name it.
    fn is_optional_values_file(&self, path: &str) -> bool {
        let Some(chart) = self.folders_above(path).find(is_chart) else { return false };
        let inside = path.strip_prefix(chart.path()).unwrap_or(path).trim_start_matches('/');
        let is_named_so =
            inside.split('/').any(|part| part.starts_with("values")) && paths::yaml_stem(inside).is_some();
        is_named_so && inside != "values.yaml" && !inside.starts_with("templates/")
    }

    /// Those of `paths` that no application of one cluster reads, on either side.
    fn unread_on_cluster(&self, mut paths: Vec<&'a str>, sides: [&Side<'_>; 2]) -> Vec<&'a str> {
        for (side, app) in sides.iter().flat_map(|side| side.by_name.values().map(move |app| (side, app))) {
            if paths.is_empty() {
                break;
            }
            let is_read = self.known_reads(app, side.footprint(app));
            paths.retain(|path| !is_read(path));
        }
        paths
    }

    /// Strikes the files that one cluster of a pattern reads from those that none has read so far.
    pub(super) fn note_files_read(&self, sides: [&Side<'_>; 2]) {
        let so_far = locked(&self.unread_in_pattern).clone();
        let unread = self.unread_on_cluster(so_far, sides);
        locked(&self.unread_in_pattern).retain(|path| unread.contains(path));
    }

    /// The first of `paths` that no known application reads. A pattern's clusters are rendered one by one, so there only
    /// this cluster's applications are known.
    pub(super) fn first_unread(&self, paths: Vec<&'a str>, sides: [&Side<'_>; 2]) -> Option<&'a str> {
        if self.after.kind() != LayoutKind::Applications {
            return self.unread_on_cluster(paths, sides).first().copied();
        }
        paths.into_iter().find(|path| !self.read_by_fleet.get_or_init(|| self.files_read_by_fleet()).contains(path))
    }

    /// The changed manifests that an application on any cluster reads, or would read were it not pinned.
    fn files_read_by_fleet(&self) -> FastSet<&'a str> {
        let mut unread = self.deployable_files().to_vec();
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
                let is_read = self.known_reads(&app, footprint(Standing::WorkingTree));
                let were_it_not_pinned = footprint(Standing::Pinned).without_guesses();
                read.extend(unread.extract_if(.., |path| is_read(path) || were_it_not_pinned.covers(path)));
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
        self.deployable_files().iter().copied().filter(|path| !read.contains(path)).collect()
    }
}

fn is_chart(folder: &TreePath) -> bool {
    folder.join("Chart.yaml").is_ok_and(|file| file.exists())
}

fn applications_of(fleet: &Fleet) -> impl Iterator<Item = Arc<AppRender>> {
    let clusters = fleet.all_members().unwrap_or_default().into_iter().filter_map(|member| fleet.cluster(&member).ok());
    clusters.filter_map(|cluster| fleet.layout.render(&cluster, None).ok()).flat_map(|render| render.applications)
}

/// Whether the file is of a kind that gets deployed, and is not hidden, our own or a well-known tool's.
pub(super) fn is_manifest(path: &str) -> bool {
    let is_ours = path.starts_with("tests/golden/") || path == SETTINGS_FILE;
    let is_for_other_tool = matches!(paths::base(path), "package.json" | "package-lock.json" | "renovate.json");
    MANIFEST_ENDINGS.contains(&paths::extension(path)) && !is_hidden(path) && !is_ours && !is_for_other_tool
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}
