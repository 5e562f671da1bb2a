//! A tree of files held in memory: an unpacked archive, or files embedded in the binary.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;

use super::{Kind, Result, Tree, TreePath, bail, error, paths};

pub struct MemoryTree {
    label: String,
    files: BTreeMap<String, Bytes>,
}

impl MemoryTree {
    /// The root of a tree of `files`, whose paths must be clean. Messages show them below `label`.
    pub fn root(label: impl Into<String>, files: impl IntoIterator<Item = (String, Bytes)>) -> TreePath {
        TreePath::root_of(Arc::new(MemoryTree { label: label.into(), files: files.into_iter().collect() }))
    }

    /// The paths of the files below a folder, from that folder.
    fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = paths::child(folder, "");
        let from = self.files.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.map_while(move |(path, _)| path.strip_prefix(prefix.as_str()))
    }
}

impl Tree for MemoryTree {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        if self.files.contains_key(path) {
            return Ok(Some(Kind::File));
        }
        Ok(self.below(path).next().map(|_| Kind::Folder))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        let mut entries: Vec<(String, Kind)> = Vec::new();
        for rest in self.below(path) {
            let (name, kind) = rest.split_once('/').map_or((rest, Kind::File), |(name, _)| (name, Kind::Folder));
            if entries.last().is_none_or(|last| last.0 != name) {
                entries.push((name.to_owned(), kind));
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        self.files.get(path).cloned().ok_or_else(|| error!("`{}` does not exist", self.label(path)))
    }

    fn link_target(&self, path: &str) -> Result<String> {
        bail!("`{}` is not a link", self.label(path))
    }

    fn label(&self, path: &str) -> String {
        if path.is_empty() { self.label.clone() } else { paths::child(&self.label, path) }
    }
}
