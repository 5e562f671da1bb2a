//! The files of the working tree that an application reads, worked out without rendering it.
//!
//! That is needed just where a render cannot tell: for an application that is broken or out of reach. Two questions are
//! asked of it, and doubt weighs differently in each:
//! - May the change touch this application? In doubt a file counts, since a file too few would let a change pass unseen.
//! - Is this file taken care of, so that it is no root and nobody else's? Then a guess must not count.

use std::sync::Arc;

use super::Repository;
use crate::argocd::{Application, Standing, StatedPlugin, Tool, directory};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{FastSet, Kind, OwnRepository, TreePath, Value, paths};
use crate::values::helm_secrets::SecretsFile;

/// The `.argocd-source` files of a folder, each by its path and with its tool blocks.
pub(super) type Overrides = Arc<[(String, Value)]>;

/// Paths from the repository's root.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Footprint {
    pub files: FastSet<String>,
    /// Everything at or below these counts. The root is the empty path.
    pub folders: FastSet<String>,
    /// The same, but only a part of each is read, and just a render tells which: by a glob, a template or an import.
    pub guessed_folders: FastSet<String>,
}

impl Footprint {
    /// Whether the file or folder is among those that are read.
    pub fn covers(&self, path: &str) -> bool {
        let mut at_and_above = std::iter::successors(Some(path), |path| {
            (!path.is_empty()).then(|| path.rsplit_once('/').map_or("", |(parent, _)| parent))
        });
        self.files.contains(path)
            || at_and_above.any(|folder| self.folders.contains(folder) || self.guessed_folders.contains(folder))
    }

    /// Whether it has that very path, and not only a folder above it.
    pub fn names(&self, path: &str) -> bool {
        self.files.contains(path) || self.folders.contains(path)
    }

    /// Whether it covers any of the files, which must be sorted.
    pub fn covers_any(&self, sorted_files: &[String]) -> bool {
        let has_file = |path: &String| sorted_files.binary_search(path).is_ok();
        let has_file_below = |folder: &String| {
            let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
            let first = sorted_files.partition_point(|file| *file < start);
            sorted_files.get(first).is_some_and(|file| file.starts_with(&start))
        };
        self.paths().any(has_file) || self.folders.iter().chain(&self.guessed_folders).any(has_file_below)
    }

    /// The same as [`Footprint::covers`], for a path that git lists as changed. That may be a submodule or a link, with
    /// files below it.
    pub fn is_touched_by(&self, changed: &str) -> bool {
        let is_below = |path: &String| path.strip_prefix(changed).is_some_and(|rest| rest.starts_with('/'));
        self.covers(changed) || self.paths().any(is_below)
    }

    /// Its files and its folders, the guessed ones too.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.folders).chain(&self.guessed_folders)
    }

    /// Only what the Application names for certain.
    pub fn without_guesses(self) -> Footprint {
        Footprint { guessed_folders: FastSet::default(), ..self }
    }

    pub fn add_file(&mut self, file: &TreePath) {
        self.files.insert(file.path().to_owned());
    }

    fn add_folder(&mut self, folder: &TreePath) {
        self.folders.insert(folder.path().to_owned());
    }

    pub fn merge(&mut self, other: &Footprint) {
        self.files.extend(other.files.iter().cloned());
        self.folders.extend(other.folders.iter().cloned());
        self.guessed_folders.extend(other.guessed_folders.iter().cloned());
    }

    /// Adds a path that may hold a glob, a variable or a template: then all below its last fixed folder counts.
    fn add_pattern(&mut self, base: &TreePath, pattern: &str) {
        let Some(open_from) = pattern.find(['*', '?', '[', '{', '$']) else {
            // Both the name and, for a link, where it leads.
            let from_root =
                if pattern.starts_with('/') { pattern.to_owned() } else { format!("/{}/{pattern}", base.path()) };
            self.folders.insert(paths::clean(&from_root)[1..].to_owned());
            self.folders.extend(base.join(pattern).map(|found| found.path().to_owned()));
            return;
        };
        let fixed_folder = &pattern[..pattern[..open_from].rfind('/').map_or(0, |slash| slash + 1)];
        self.guessed_folders.extend(base.join(fixed_folder).map(|folder| folder.path().to_owned()));
    }
}

impl Repository {
    /// What an Application's sources hold, beside their value files. A root is *reached* if it lies in there.
    pub(super) fn source_footprint(&self, application: &Application, own: &OwnRepository) -> Footprint {
        let mut footprint = Footprint::default();
        for source in application.written_sources() {
            if Standing::of(source, own) == Standing::WorkingTree {
                self.add_source_folder(&mut footprint, source, own);
            }
        }
        footprint
    }

    /// All that an Application or an ApplicationSet reads of the working tree, or may lead to there. Only the sources
    /// with the standing `which` count, each as if it were read from the working tree.
    pub(super) fn footprint(&self, application: &Application, own: &OwnRepository, which: Standing) -> Footprint {
        let mut footprint = Footprint::default();
        if application.is_set() {
            if which == Standing::WorkingTree {
                self.add_set(&mut footprint, application.object.dig("spec"), own);
            }
            return footprint;
        }

        let sources = application.written_sources();
        for source in sources {
            // Every repository has a top folder, so that path says nothing of whether another one is like this.
            let is_untelling = which == Standing::Elsewhere && paths::clean(source.str_at("path")) == ".";
            let is_counted = Standing::of(source, own) == which && !is_untelling;
            if is_counted {
                self.add_source_folder(&mut footprint, source, own);
            }

            let folder = self.root.join(source.str_at("path")).ok().filter(|_| is_counted);
            let is_its_plugin =
                |plugin: &&StatedPlugin| source.get("plugin").is_some() && plugin.name == source.str_at("plugin.name");
            let stated = self.settings.plugins.iter().filter(is_its_plugin).map(|plugin| &plugin.blocks);
            let overrides = folder.as_ref().map(|folder| self.overrides_in(folder)).unwrap_or_default();
            let overriding = overrides.iter().map(|(_, blocks)| blocks);
            for path in stated.chain([source]).chain(overriding).flat_map(value_files) {
                let (first, rest) = path.split_once('/').unwrap_or((path, ""));
                let is_referred =
                    |other: &&Value| first.strip_prefix('$').is_some_and(|name| name == other.str_at("ref"));
                match (sources.iter().find(is_referred), &folder) {
                    (Some(referred), _) if Standing::of(referred, own) == which => {
                        footprint.add_pattern(&self.root, rest)
                    }
                    (None, Some(folder)) => footprint.add_pattern(folder, path),
                    _ => {}
                }
            }
        }
        footprint
    }

    fn add_source_folder(&self, footprint: &mut Footprint, source: &Value, own: &OwnRepository) {
        let is_only_referred_to = source.get("path").is_none() && source.get("ref").is_some();
        let Some(folder) = self.root.join(source.str_at("path")).ok().filter(|_| !is_only_referred_to) else { return };
        let tool = match Tool::detect(&folder) {
            Err(_) => return footprint.add_folder(&folder),
            Ok(_) if !source.dig("plugin").is_null() => Tool::Plugin,
            Ok(Tool::Kustomize) if !source.dig("helm").is_null() => Tool::Plugin,
            Ok(detected) => detected,
        };

        let overrides = self.overrides_in(&folder);
        if tool == Tool::Directory {
            self.add_directory(footprint, &folder, source.dig("directory"));
        }
        if matches!(tool, Tool::Helm | Tool::Plugin) {
            footprint.merge(&self.chart_footprint(&folder));
        }
        if matches!(tool, Tool::Kustomize | Tool::Plugin) {
            self.add_kustomizations(footprint, &folder, own);
            for blocks in overrides.iter().map(|(_, blocks)| blocks).chain([source]) {
                let components = blocks.dig("kustomize.components").items().iter().filter_map(Value::as_str);
                for component in components.filter_map(|path| folder.join(path).ok()) {
                    self.add_kustomizations(footprint, &component, own);
                }
                let patches = blocks.dig("kustomize.patches").items().iter();
                patches
                    .filter_map(|patch| patch.dig("path").as_str())
                    .for_each(|path| footprint.add_pattern(&folder, path));
            }
        }
        footprint.files.extend(overrides.iter().map(|(path, _)| path.clone()));
    }

    fn overrides_in(&self, folder: &TreePath) -> Overrides {
        self.overrides.get(folder.clone(), || {
            let names = folder.list().unwrap_or_default().into_iter().map(|(name, _)| name);
            let read = |name: String| {
                let text = folder.join(&name).and_then(|file| file.read()).unwrap_or_default();
                let blocks = Reader::new(Dialect::Kubernetes, self.limits()).first(&text).unwrap_or_default();
                (paths::child(folder.path(), &name), blocks)
            };
            names.filter(|name| name.starts_with(".argocd-source")).map(read).collect()
        })
    }

    fn add_directory(&self, footprint: &mut Footprint, folder: &TreePath, options: &Value) {
        let Ok(files) = directory::files(folder, options, self.limits()) else {
            return footprint.add_folder(folder);
        };
        for (name, file) in &files {
            footprint.add_file(file);
            footprint.files.insert(paths::child(folder.path(), name));
            // Jsonnet can import any file of the repository.
            if name.ends_with(".jsonnet") {
                footprint.guessed_folders.insert(String::new());
            }
        }
    }

    fn add_kustomizations(&self, footprint: &mut Footprint, start: &TreePath, own: &OwnRepository) {
        for (folder, kustomization) in self.kustomizations_from(start, own) {
            footprint.guessed_folders.extend(kustomization.has_built_plugin.then(|| folder.path().to_owned()));
            footprint.add_file(&kustomization.file);
            kustomization.named.iter().filter(|named| !named.is_folder()).for_each(|file| footprint.add_file(file));
            kustomization.charts.iter().for_each(|chart| footprint.merge(&self.chart_footprint(chart)));
        }
    }

    /// A folder with all that is below it, where its links lead, and the charts that it names by `file://`.
    pub(super) fn chart_footprint(&self, folder: &TreePath) -> Arc<Footprint> {
        self.chart_footprints.get(folder.clone(), || {
            let mut footprint = Footprint::default();
            let mut tops = vec![folder.clone()];
            while let Some(top) = tops.pop() {
                if !footprint.covers(top.path()) {
                    footprint.folders.insert(top.path().to_owned());
                    self.add_ways_out(&top, &mut tops);
                }
            }
            Arc::new(footprint)
        })
    }

    /// Adds the targets of the links below a folder, and the folders that its charts depend on.
    fn add_ways_out(&self, top: &TreePath, found: &mut Vec<TreePath>) {
        let mut waiting = vec![top.clone()];
        while let Some(folder) = waiting.pop() {
            for (name, kind) in folder.list().unwrap_or_default() {
                let Ok(entry) = folder.enter(&name, kind) else { continue };
                match kind {
                    Kind::Folder if name != ".git" => waiting.push(entry),
                    Kind::Link => found.push(entry),
                    _ if matches!(name.as_str(), "Chart.yaml" | "requirements.yaml") => {
                        found.extend(self.local_dependencies(&folder, &entry));
                    }
                    _ => {}
                }
            }
        }
    }

    /// Whether a chart names another among its dependencies, by `file://`.
    pub(super) fn depends_on(&self, chart: &TreePath, other: &TreePath) -> bool {
        let files = ["Chart.yaml", "requirements.yaml"].iter().filter_map(|name| chart.join(name).ok());
        files.filter(TreePath::is_file).any(|file| self.local_dependencies(chart, &file).contains(other))
    }

    fn local_dependencies(&self, chart: &TreePath, file: &TreePath) -> Vec<TreePath> {
        let text = file.read().unwrap_or_default();
        let metadata = Reader::new(Dialect::Helm, self.limits()).first(&text).unwrap_or_default();
        let repositories = metadata.dig("dependencies").items().iter().filter_map(|one| one.dig("repository").as_str());
        repositories.filter_map(|repository| chart.join(repository.strip_prefix("file://")?).ok()).collect()
    }

    /// The files that a set's git generators look at, and those that the Applications of its templates could read.
    fn add_set(&self, footprint: &mut Footprint, part: &Value, own: &OwnRepository) {
        part.items().iter().for_each(|item| self.add_set(footprint, item, own));
        let Some(map) = part.as_map() else { return };
        map.values().for_each(|inner| self.add_set(footprint, inner, own));

        let url = part.str_at("repoURL");
        if !url.contains("{{") && !own.has_address(url) {
            return;
        }
        let generator_paths = ["directories", "files"].iter().flat_map(|key| part.dig(key).items());
        for path in generator_paths.chain([part]).filter_map(|item| item.dig("path").as_str()) {
            footprint.add_pattern(&self.root, path);
        }
        if map.contains("path") && !part.str_at("path").contains("{{") {
            self.add_source_folder(footprint, part, own);
        }
        for file in value_files(part) {
            // To `..`, a template in the path counts as one folder.
            let folder = if file.starts_with('/') { "" } else { part.str_at("path") };
            footprint.add_pattern(&self.root, &paths::clean(&format!("/{folder}/{file}")));
        }
        // Value files can come from anywhere in a source that is referred to.
        if map.contains("ref") {
            footprint.guessed_folders.insert(String::new());
        }
    }
}

/// The paths of the value files and file parameters, without a scheme such as helm-secrets' in front.
fn value_files(source: &Value) -> impl Iterator<Item = &str> {
    let parameters = source.dig("helm.fileParameters").items().iter().map(|parameter| parameter.dig("path"));
    let paths = source.dig("helm.valueFiles").items().iter().chain(parameters).filter_map(Value::as_str);
    let paths = paths.map(|path| SecretsFile::parse(path).ok().flatten().map_or(path, |file| file.path));
    paths.filter(|path| !path.starts_with("http")).map(|path| path.rsplit("://").next().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_among_sorted_files_agrees_with_asking_for_each() {
        let paths = ["", "a", "a-b/c", "a.yaml", "a/b", "a/b/c", "a0", "b/a"].map(String::from);
        for chosen in 0..1 << paths.len() {
            let is_chosen = |index: &usize| chosen >> index & 1 == 1;
            let files: Vec<String> = (1..paths.len()).filter(is_chosen).map(|index| paths[index].clone()).collect();
            for path in &paths {
                let only = FastSet::from_iter([path.clone()]);
                let as_file = Footprint { files: only.clone(), ..Footprint::default() };
                let as_folder = Footprint { folders: only.clone(), ..Footprint::default() };
                let as_guess = Footprint { guessed_folders: only, ..Footprint::default() };
                for footprint in [as_file, as_folder, as_guess] {
                    let expected = files.iter().any(|file| footprint.covers(file));
                    assert_eq!(footprint.covers_any(&files), expected, "{path} among {files:?}");
                }
            }
        }
    }
}
