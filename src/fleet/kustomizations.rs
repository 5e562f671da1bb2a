//! What a kustomization names, read without building it. That works also for one that cannot be built.

use std::sync::Arc;

use super::Repository;
use crate::formats::yaml::{Dialect, Reader};
use crate::kustomize::{FILE_NAMES, Remote};
use crate::model::{FastSet, Limits, OwnRepository, TreePath, Value};

/// The lists whose entries are files of objects, or other kustomizations.
const PART_KEYS: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];
/// Those of them whose entries configure plugins, built-in ones too.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
/// The keys under which nothing is a path.
const KEYS_WITHOUT_PATHS: [&str; 9] = [
    "apiVersion",
    "kind",
    "namespace",
    "target",
    "images",
    "literals",
    "commonLabels",
    "commonAnnotations",
    "valuesInline",
];
const LONGEST_PATH: usize = 1024;

/// The files and folders that one kustomization names itself.
pub(super) struct Kustomization {
    pub file: TreePath,
    pub is_component: bool,
    /// What `resources` and `bases` list in this repository.
    pub resources: Vec<TreePath>,
    /// Every file or folder in this repository that it names, in whatever field. Not all need exist.
    pub named: Vec<TreePath>,
    /// The folders of the charts that `helmCharts` finds in this repository.
    pub charts: Vec<TreePath>,
    /// A plugin is configured by another kustomization's output, which may name any file of this one's folder.
    pub has_built_plugin: bool,
    /// The git repositories that it names. Whether one is this repository depends on who asks.
    remotes: Vec<Remote>,
}

impl Repository {
    /// The kustomization in a folder of the working tree, if there is one.
    pub(super) fn kustomization(&self, folder: &TreePath) -> Option<Arc<Kustomization>> {
        self.kustomizations.get(folder.clone(), || {
            let file = FILE_NAMES.iter().filter_map(|name| folder.join(name).ok()).find(TreePath::is_file)?;
            // One that is not even YAML names nothing. Building it will report that.
            let text = file.read().unwrap_or_default();
            let document = Reader::new(Dialect::Kubernetes, self.limits()).first(&text).unwrap_or_default();
            Some(Arc::new(Kustomization::read(folder, file, &document, self.limits())))
        })
    }

    /// The kustomization in a folder and all that it includes, directly or not, each once and with its folder.
    pub(super) fn kustomizations_from(
        &self,
        folder: &TreePath,
        own: &OwnRepository,
    ) -> Vec<(TreePath, Arc<Kustomization>)> {
        let mut found = Vec::new();
        let mut seen = FastSet::default();
        let mut waiting = vec![folder.clone()];
        while let Some(folder) = waiting.pop() {
            if seen.insert(folder.clone())
                && let Some(kustomization) = self.kustomization(&folder)
            {
                waiting.extend(kustomization.included_folders(own));
                found.push((folder, kustomization));
            }
        }
        found
    }
}

impl Kustomization {
    fn read(folder: &TreePath, file: TreePath, document: &Value, limits: &Limits) -> Kustomization {
        let mut kustomization = Kustomization {
            file,
            is_component: document.dig("kind").as_str() == Some("Component"),
            resources: Vec::new(),
            named: Vec::new(),
            charts: Vec::new(),
            has_built_plugin: false,
            remotes: Vec::new(),
        };

        for (key, value) in document.as_map().into_iter().flat_map(|map| map.iter()) {
            let key = key.lossy();
            if PART_KEYS.contains(&&*key) {
                let is_resource = matches!(&*key, "resources" | "bases");
                for entry in value.items().iter().filter_map(Value::as_str) {
                    kustomization.add_part(folder, entry, is_resource);
                    if PLUGIN_KEYS.contains(&&*key) {
                        kustomization.add_files_of_plugin(folder, entry, limits);
                    }
                }
            } else if !KEYS_WITHOUT_PATHS.contains(&&*key) {
                add_existing_files(folder, value, &mut kustomization.named);
            }
        }

        let chart_home = document.dig("helmGlobals.chartHome").as_str().unwrap_or("charts");
        for chart in document.dig("helmCharts").items() {
            for name in
                [chart.str_at("name").to_owned(), format!("{}-{}", chart.str_at("name"), chart.str_at("version"))]
            {
                kustomization
                    .charts
                    .extend(folder.join(&format!("{chart_home}/{name}")).ok().filter(TreePath::is_folder));
            }
        }
        kustomization
    }

    fn add_part(&mut self, folder: &TreePath, entry: &str, is_resource: bool) {
        if let Some(remote) = Remote::parse(entry) {
            self.remotes.push(remote);
        } else if !entry.contains("://")
            && !entry.contains('\n')
            && let Ok(part) = folder.join(entry)
        {
            if is_resource {
                self.resources.push(part.clone());
            }
            self.named.push(part);
        }
    }

    /// A plugin such as ksops or `PatchTransformer` names files of its own, by their paths from the kustomization.
    /// It may stand inline.
    fn add_files_of_plugin(&mut self, folder: &TreePath, entry: &str, limits: &Limits) {
        let found = folder.join(entry);
        self.has_built_plugin |= found.as_ref().is_ok_and(TreePath::is_folder);
        let in_file = found.and_then(|file| file.read());
        let documents = Reader::new(Dialect::Kubernetes, limits).all(in_file.as_deref().unwrap_or(entry.as_bytes()));
        for document in documents.unwrap_or_default().iter().filter(|document| document.value.as_map().is_some()) {
            add_existing_files(folder, &document.value, &mut self.named);
        }
    }

    /// The folders of the working tree that it includes, be it by a path or by this repository's address.
    pub fn included_folders(&self, own: &OwnRepository) -> Vec<TreePath> {
        let in_working_tree =
            self.remotes.iter().filter(|remote| own.is_working_tree(&remote.repository, &remote.revision));
        let by_address = in_working_tree.filter_map(|remote| own.checkout.root.join(&remote.folder).ok());
        self.named.iter().cloned().chain(by_address).filter(TreePath::is_folder).collect()
    }
}

/// Takes every string below `value` that names a file. Knowing each field that can hold a path would be more exact, but
/// a field that we forgot would hide a change, while a string too many does no harm.
fn add_existing_files(folder: &TreePath, value: &Value, files: &mut Vec<TreePath>) {
    match value {
        Value::List(items) => items.iter().for_each(|item| add_existing_files(folder, item, files)),
        Value::Map(map) => {
            let with_paths = map.iter().filter(|(key, _)| !KEYS_WITHOUT_PATHS.iter().any(|known| *key == known));
            with_paths.for_each(|(_, inner)| add_existing_files(folder, inner, files));
        }
        scalar => {
            let Some(text) = scalar.as_str().filter(|text| text.len() < LONGEST_PATH && !text.contains('\n')) else {
                return;
            };
            // A generator's file may have its key in front: `KEY=PATH`.
            let path = text.split_once('=').map_or(text, |(_, path)| path);
            files.extend(folder.join(path).ok().filter(TreePath::is_file));
        }
    }
}
