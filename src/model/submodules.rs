//! A git repository's tree with other trees in the places of its submodules.

use std::sync::Arc;

use bytes::Bytes;

use super::{Error, FastMap, Kind, MemoryTree, ObjectId, Result, Tree, TreePath};

/// `outer` with each submodule's files at its path. One that could not be had fails only whoever looks into it.
pub fn mounted(outer: TreePath, submodules: Vec<(String, Result<TreePath>)>) -> TreePath {
    if submodules.is_empty() {
        return outer;
    }
    TreePath::root_of(Arc::new(WithSubmodules { outer, submodules: submodules.into_iter().collect() }))
}

/// The tree of `root` as a clone without `git submodule update` has it: each submodule is an empty folder.
pub fn emptied(root: TreePath) -> TreePath {
    let as_empty = |path: String| {
        let nothing = MemoryTree::root(root.tree().label(&path), []);
        (path, Ok(nothing))
    };
    let submodules = root.tree().submodules().into_iter().map(as_empty).collect();
    mounted(root, submodules)
}

struct WithSubmodules {
    outer: TreePath,
    submodules: FastMap<String, Result<TreePath>>,
}

impl WithSubmodules {
    /// The tree that holds a path, and the path within it.
    fn locate<'a>(&self, path: &'a str) -> Result<(&dyn Tree, &'a str)> {
        let splits = path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
        for (folder, inner) in splits.chain([(path, "")]) {
            if let Some(files) = self.submodules.get(folder) {
                return Ok((&**files.as_ref().map_err(Error::clone)?.tree(), inner));
            }
        }
        Ok((&**self.outer.tree(), path))
    }
}

impl Tree for WithSubmodules {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        if self.submodules.contains_key(path) {
            return Ok(Some(Kind::Folder));
        }
        self.locate(path).and_then(|(tree, path)| tree.kind(path))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        self.locate(path).and_then(|(tree, path)| tree.list(path))
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        self.locate(path).and_then(|(tree, path)| tree.read(path))
    }

    fn size(&self, path: &str) -> Result<usize> {
        self.locate(path).and_then(|(tree, path)| tree.size(path))
    }

    fn object_id(&self, path: &str) -> Option<ObjectId> {
        self.locate(path).ok().and_then(|(tree, path)| tree.object_id(path))
    }

    fn link_target(&self, path: &str) -> Result<String> {
        self.locate(path).and_then(|(tree, path)| tree.link_target(path))
    }

    fn submodules(&self) -> Vec<String> {
        self.submodules.keys().cloned().collect()
    }

    fn label(&self, path: &str) -> String {
        self.outer.tree().label(path)
    }
}
