//! Reading files: from a folder, a git revision, an archive or the binary itself.
//!
//! A [`Tree`] only answers for clean paths without links. [`TreePath`] is the one place that cleans paths,
//! follows links and keeps them inside the root.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;

use super::{Result, Source, bail, error, paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// The name that git gives a file's content.
pub type ObjectId = [u8; 20];

/// Paths are relative to the root, which is the empty path, and none of their folders is a link.
pub trait Tree: Send + Sync {
    /// What is at the path, without following a link.
    fn kind(&self, path: &str) -> Result<Option<Kind>>;
    /// A folder's entries, in any order.
    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>>;
    fn read(&self, path: &str) -> Result<Bytes>;
    fn size(&self, path: &str) -> Result<usize> {
        Ok(self.read(path)?.len())
    }
    /// A link's target. An absolute one starts from the tree's root; one that leaves the tree is an error.
    fn link_target(&self, path: &str) -> Result<String>;
    /// The id of a file's content, if the tree knows it without reading the file.
    fn object_id(&self, _path: &str) -> Option<ObjectId> {
        None
    }
    /// The paths of the git submodules, if the tree knows of any.
    fn submodules(&self) -> Vec<String> {
        Vec::new()
    }
    /// What messages call the path.
    fn label(&self, path: &str) -> String;
}

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A place in a tree, with all links resolved. Nothing need exist there.
#[derive(Clone)]
pub struct TreePath {
    tree: Arc<dyn Tree>,
    path: String,
    kind: Option<Kind>,
}

impl TreePath {
    pub fn root_of(tree: Arc<dyn Tree>) -> TreePath {
        TreePath { tree, path: String::new(), kind: Some(Kind::Folder) }
    }

    /// A folder that the caller knows to exist, by a path without links.
    pub fn known_folder(tree: Arc<dyn Tree>, path: String) -> TreePath {
        TreePath { tree, path, kind: Some(Kind::Folder) }
    }

    pub fn tree(&self) -> &Arc<dyn Tree> {
        &self.tree
    }

    pub fn root(&self) -> TreePath {
        TreePath::root_of(self.tree.clone())
    }

    /// This folder as a tree of its own, which nothing can leave.
    pub fn as_root(&self) -> TreePath {
        if self.path.is_empty() { self.clone() } else { TreePath::root_of(Arc::new(Subtree(self.clone()))) }
    }

    /// From the tree's root, which is the empty path.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn exists(&self) -> bool {
        self.kind.is_some()
    }

    pub fn is_file(&self) -> bool {
        self.kind == Some(Kind::File)
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Some(Kind::Folder)
    }

    pub fn parent(&self) -> Option<TreePath> {
        let parent = self.path.rsplit_once('/').map_or("", |(parent, _)| parent);
        (!self.path.is_empty()).then(|| TreePath::known_folder(self.tree.clone(), parent.to_owned()))
    }

    /// The same place in the tree of `new_root`, if this lies in that of `old_root`. Both must have the same kind there.
    pub fn moved(&self, old_root: &TreePath, new_root: &TreePath) -> TreePath {
        let tree = if Arc::ptr_eq(&self.tree, &old_root.tree) { &new_root.tree } else { &self.tree };
        TreePath { tree: tree.clone(), ..self.clone() }
    }

    /// The rest of the path, if this lies at or below `folder`.
    pub fn below(&self, folder: &TreePath) -> Option<&str> {
        let rest = self.path.strip_prefix(&folder.path).filter(|_| Arc::ptr_eq(&self.tree, &folder.tree))?;
        if rest.is_empty() || folder.path.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// Follows `path` from here, or from the tree's root if it starts with a slash. Leaving the tree is an error.
    pub fn join(&self, path: &str) -> Result<TreePath> {
        let mut here = self.clone();
        let mut links = 0;
        if !here.follow(path, &mut links)? {
            return Err(error!("`{path}` leads outside the repository, from `{self}`")
                .hint("a repository can read only its own files; copy the file into it"));
        }
        Ok(here)
    }

    /// False if the path leaves the tree.
    fn follow(&mut self, path: &str, links: &mut usize) -> Result<bool> {
        if path.starts_with('/') {
            *self = self.root();
        }
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                let Some(mut parent) = self.parent() else { return Ok(false) };
                if !self.exists() {
                    parent.kind = self.tree.kind(&parent.path)?;
                }
                *self = parent;
                continue;
            }
            let next = paths::child(&self.path, part);
            let kind = if self.is_folder() { self.tree.kind(&next)? } else { None };
            if kind != Some(Kind::Link) {
                (self.path, self.kind) = (next, kind);
                continue;
            }
            *links += 1;
            if *links > MOST_LINKS {
                bail!("the link `{}` leads in a circle", self.tree.label(&next));
            }
            if !self.follow(&self.tree.link_target(&next)?, links)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A folder's entries in byte order of their names. Pass one to [`TreePath::enter`] to reach it.
    pub fn list(&self) -> Result<Vec<(String, Kind)>> {
        self.expect(Kind::Folder)?;
        let mut entries = self.tree.list(&self.path)?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// Like [`TreePath::join`], for an entry whose kind [`TreePath::list`] has told already.
    pub fn enter(&self, name: &str, kind: Kind) -> Result<TreePath> {
        if kind == Kind::Link {
            return self.join(name);
        }
        Ok(TreePath { tree: self.tree.clone(), path: paths::child(&self.path, name), kind: Some(kind) })
    }

    pub fn read(&self) -> Result<Bytes> {
        self.expect(Kind::File)?;
        self.tree.read(&self.path)
    }

    pub fn size(&self) -> Result<usize> {
        self.expect(Kind::File)?;
        self.tree.size(&self.path)
    }

    /// The file's text under its name, for errors to point into.
    pub fn source(&self) -> Result<Arc<Source>> {
        Ok(Source::new(self.to_string(), self.read()?))
    }

    fn expect(&self, wanted: Kind) -> Result<()> {
        match self.kind {
            Some(kind) if kind == wanted => Ok(()),
            None => bail!("`{self}` does not exist"),
            Some(Kind::Folder) => bail!("`{self}` is a folder, not a file"),
            Some(Kind::File) => bail!("`{self}` is a file, not a folder"),
            Some(_) => bail!("`{self}` is not a regular file"),
        }
    }
}

struct Subtree(TreePath);

impl Subtree {
    fn outer(&self, path: &str) -> String {
        if path.is_empty() { self.0.path.clone() } else { paths::child(&self.0.path, path) }
    }
}

impl Tree for Subtree {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        self.0.tree.kind(&self.outer(path))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        self.0.tree.list(&self.outer(path))
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        self.0.tree.read(&self.outer(path))
    }

    fn link_target(&self, path: &str) -> Result<String> {
        let target = self.0.tree.link_target(&self.outer(path))?;
        if target.starts_with('/') {
            bail!("the link `{}` leads outside the repository", self.label(path));
        }
        Ok(target)
    }

    fn label(&self, path: &str) -> String {
        self.0.tree.label(&self.outer(path))
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tree.label(&self.path))
    }
}

impl fmt::Debug for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for TreePath {
    fn eq(&self, other: &TreePath) -> bool {
        Arc::ptr_eq(&self.tree, &other.tree) && self.path == other.path
    }
}

impl Eq for TreePath {}

impl Hash for TreePath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}
