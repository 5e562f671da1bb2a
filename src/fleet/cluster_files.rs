//! The facts files in `clusters/` and the folders below it. Each describes the cluster that it is named after.

use super::facts::{Facts, NAMES};
use super::{Repository, Selection};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Error, Kind, Result, TreePath, error, nearest, parallel, paths};

/// A configuration file for a git generator may well have the keys `namespace` or `repoURL` alone. These are ours.
const TELLING_KEYS: [&str; 9] = [
    "clusterGroup",
    "localClusterDomain",
    "clusterPlatform",
    "clusterVersion",
    "kubeVersion",
    "apiVersions",
    "destination",
    "labels",
    "extra",
];
/// Fewer files are read sooner on one thread.
const FILES_WORTH_A_THREAD: usize = 64;

/// One cluster's file.
pub struct ClusterFile {
    pub name: String,
    pub file: TreePath,
    /// A file with a fault fails its own cluster, and not the fleet.
    pub facts: Result<Facts>,
}

impl Repository {
    /// The clusters that have a file, in the order of their names.
    pub fn cluster_files(&self) -> Result<&[ClusterFile]> {
        self.cluster_files.get_or_init(|| self.read_cluster_files()).as_deref().map_err(Clone::clone)
    }

    /// The file of the cluster with this name, if it has one.
    pub fn cluster_file(&self, name: &str) -> Result<Option<&ClusterFile>> {
        let files = self.cluster_files()?;
        Ok(files.binary_search_by(|file| file.name.as_str().cmp(name)).ok().map(|index| &files[index]))
    }

    /// The selection, with the facts from the file of the cluster that it names.
    pub fn with_cluster_file(&self, selection: &Selection) -> Result<Selection> {
        let Some(name) = &selection.cluster else { return Ok(selection.clone()) };
        match self.cluster_file(name)? {
            Some(file) => Ok(Selection { recorded: file.facts.clone()?, ..selection.clone() }),
            None => Err(no_such("cluster", name, self.cluster_files()?.iter().map(|file| &file.name))),
        }
    }

    fn read_cluster_files(&self) -> Result<Vec<ClusterFile>> {
        let folder = self.values.as_ref().map_or(&self.root, |values| &values.folder).join("clusters")?;
        let mut files = yaml_files_below(&folder)?;

        if self.values.is_some() {
            // A pattern may keep manifests in folders beside its facts files.
            files.retain(|(_, file)| file.parent().as_ref() == Some(&folder) || self.looks_like_facts(file));
        } else if !files.iter().all(|(_, file)| self.looks_like_facts(file)) {
            // Many repositories have a `clusters/` of their own, with overlays or a chart.
            return Ok(Vec::new());
        }

        files.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(name, one), (_, other)]) = files.array_windows().find(|[one, other]| one.0 == other.0) {
            // Files such as `prod/config.yaml` and `dev/config.yaml` are a git generator's.
            if self.values.is_none() && one.parent() != other.parent() {
                return Ok(Vec::new());
            }
            return Err(error!("both `{one}` and `{other}` describe the cluster `{name}`").hint("keep one of them"));
        }

        let read = |(name, file): &(String, TreePath)| ClusterFile {
            name: name.clone(),
            file: file.clone(),
            facts: file.source().and_then(|source| Facts::read(&source, self.limits())),
        };
        Ok(parallel::map_if(files.len() >= FILES_WORTH_A_THREAD, &files, read))
    }

    /// Whether every key of the file is a fact, or is likely meant to be one. A slip must be an error, and not make the
    /// file somebody else's.
    fn looks_like_facts(&self, file: &TreePath) -> bool {
        let text = file.read().unwrap_or_default();
        let document = Reader::new(Dialect::Verbatim, self.limits()).first(&text).unwrap_or_default();
        let Some(map) = document.as_map().filter(|map| !map.contains("apiVersion")) else { return false };

        let meant: Option<Vec<&str>> = map.keys().map(|key| nearest(&key.lossy(), NAMES)).collect();
        meant.is_some_and(|meant| meant.iter().any(|name| TELLING_KEYS.contains(name)))
    }
}

/// Each file with its name less the ending. Hidden files and folders are passed over.
fn yaml_files_below(top: &TreePath) -> Result<Vec<(String, TreePath)>> {
    let mut files = Vec::new();
    let mut waiting = Vec::from_iter(top.is_folder().then(|| top.clone()));
    while let Some(folder) = waiting.pop() {
        for (name, kind) in folder.list()?.into_iter().filter(|(name, _)| !name.starts_with('.')) {
            match paths::yaml_stem(&name) {
                _ if kind == Kind::Folder => waiting.push(folder.enter(&name, kind)?),
                Some(stem) => files.push((stem.to_owned(), folder.enter(&name, kind)?)),
                None => {}
            }
        }
    }
    Ok(files)
}

/// The error for a name that no cluster has. `noun` is what the fleet calls a cluster.
pub fn no_such<'a>(noun: &str, name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
    let known: Vec<&str> = known.into_iter().map(String::as_str).collect();
    let error = error!("there is no {noun} `{name}`").suggest(name, &known);
    match known.is_empty() {
        true => error.hint(format!("describe it in `clusters/{name}.yaml`")),
        false => error.note(format!("the {noun}s are {}", known.join(", "))),
    }
}
