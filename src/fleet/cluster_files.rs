//! The facts files in `clusters/` and the folders below it. Each describes the cluster that it is named after.

use bstr::ByteSlice;

use super::facts::{Facts, NAMES};
use super::{Repository, Selection};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Error, FastSet, Kind, Limits, MemoCell, Result, TreePath, error, nearest, paths};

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

/// What a YAML file in `clusters/` seems to be.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    /// Each key is a fact, or is likely meant to be one.
    Facts,
    /// It is empty, or no map.
    Unreadable,
    /// It is certainly another tool's: an object, a template, a kustomization or a values file.
    Manifest,
    Other,
}

/// One cluster's file.
pub struct ClusterFile {
    pub name: String,
    pub file: TreePath,
    facts: MemoCell<Result<Facts>>,
}

impl ClusterFile {
    /// What the file states. One with a fault fails its own cluster, and not the fleet.
    pub fn facts(&self, limits: &Limits) -> Result<Facts> {
        self.facts.get_or_init(|| Facts::read(&self.file.source()?, limits)).clone()
    }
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
            Some(file) => Ok(Selection { recorded: file.facts(self.limits())?, ..selection.clone() }),
            None => Err(no_such("cluster", name, self.cluster_files()?.iter().map(|file| &file.name))),
        }
    }

    fn read_cluster_files(&self) -> Result<Vec<ClusterFile>> {
        let folder = self.values.as_ref().map_or(&self.root, |values| &values.folder).join("clusters")?;
        let mut files = yaml_files_below(&folder)?;

        if self.values.is_some() {
            files = self.without_manifests(files, &folder);
        } else {
            // Many repositories have a `clusters/` of their own, with overlays or a chart.
            let looks: Vec<Look> = files.iter().map(|(_, file)| self.look_of(file)).collect();
            if !looks.contains(&Look::Facts) || looks.iter().any(|look| matches!(look, Look::Manifest | Look::Other)) {
                return Ok(Vec::new());
            }
        }

        files.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(name, one), (_, other)]) = files.array_windows().find(|[one, other]| one.0 == other.0) {
            // Files such as `prod/config.yaml` and `dev/config.yaml` are a git generator's.
            if self.values.is_none() && one.parent() != other.parent() {
                return Ok(Vec::new());
            }
            return Err(error!("both `{one}` and `{other}` describe the cluster `{name}`").hint("keep one of them"));
        }

        Ok(files.into_iter().map(|(name, file)| ClusterFile { name, file, facts: MemoCell::default() }).collect())
    }

    /// A pattern may keep other things in the folders below `top`. A folder is for facts if one of its files names a
    /// group or a domain. Then all of its files count but manifests, so that a slip cannot drop a cluster in silence.
    fn without_manifests(&self, files: Vec<(String, TreePath)>, top: &TreePath) -> Vec<(String, TreePath)> {
        let look = |(_, file): &(String, TreePath)| {
            if file.parent().as_ref() == Some(top) { Look::Facts } else { self.look_of(file) }
        };
        let looks: Vec<Look> = files.iter().map(look).collect();

        let tells = |((_, file), look): &(&(String, TreePath), &Look)| {
            **look == Look::Facts || (**look != Look::Manifest && names_a_cluster(file))
        };
        let for_facts: FastSet<Option<TreePath>> =
            files.iter().zip(&looks).filter(tells).map(|((_, file), _)| file.parent()).collect();
        let is_kept = |((_, file), look): &((String, TreePath), Look)| {
            *look != Look::Manifest && for_facts.contains(&file.parent())
        };
        files.into_iter().zip(looks).filter(is_kept).map(|(file, _)| file).collect()
    }

    fn look_of(&self, file: &TreePath) -> Look {
        let text = file.read().unwrap_or_default();
        let document = Reader::new(Dialect::Verbatim, self.limits()).first(&text).unwrap_or_default();
        let Some(map) = document.as_map() else {
            return if text.contains_str("apiVersion:") || text.contains_str("{{") {
                Look::Manifest
            } else {
                Look::Unreadable
            };
        };
        // A values file's `clusterGroup` is a map.
        if map.contains("apiVersion")
            || file.name().starts_with("kustomization.")
            || map.dig("clusterGroup").as_map().is_some()
        {
            return Look::Manifest;
        }

        let meant: Option<Vec<&str>> = map.keys().map(|key| nearest(&key.lossy(), NAMES)).collect();
        if meant.is_some_and(|meant| meant.iter().any(|name| TELLING_KEYS.contains(name))) {
            Look::Facts
        } else {
            Look::Other
        }
    }
}

/// Whether a line starts with a key that only a facts file has. That shows even in a file which is no valid YAML.
fn names_a_cluster(file: &TreePath) -> bool {
    let text = file.read().unwrap_or_default();
    text.lines().any(|line| line.starts_with(b"clusterGroup:") || line.starts_with(b"localClusterDomain:"))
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
