//! Looks through folders for what a pattern names, within the limit `files`.
//!
//! Links can make a few folders look like any number of them, so a search counts what it looks at.

use std::cell::Cell;

use super::Glob;
use crate::model::{Kind, Limit, Limits, Result, TreePath, paths};

/// Listing a folder or following a path asks the system, and so counts as this many entries.
const COST_OF_A_LOOKUP: usize = 10;

/// One search, with the count of what it has looked at.
pub struct FileSearch<'a> {
    limits: &'a Limits,
    looked_at: Cell<usize>,
}

impl<'a> FileSearch<'a> {
    /// A search that has looked at nothing yet.
    pub fn new(limits: &'a Limits) -> Self {
        FileSearch { limits, looked_at: Cell::new(0) }
    }

    /// How many entries it has counted so far.
    pub fn looked_at(&self) -> usize {
        self.looked_at.get()
    }

    /// Counts further entries, or work that is worth as much.
    pub fn count(&self, entries: usize) -> Result<()> {
        self.looked_at.update(|so_far| so_far + entries);
        self.limits.check(Limit::Files, self.looked_at.get(), "the search for files goes")
    }

    /// [`TreePath::list`], counted.
    pub fn list(&self, folder: &TreePath) -> Result<Vec<(String, Kind)>> {
        let entries = folder.list()?;
        self.count(COST_OF_A_LOOKUP + entries.len())?;
        Ok(entries)
    }

    /// [`TreePath::enter`], counted.
    pub fn enter(&self, folder: &TreePath, name: &str, kind: Kind) -> Result<TreePath> {
        if kind == Kind::Link { self.join(folder, name) } else { folder.enter(name, kind) }
    }

    /// [`TreePath::join`], counted.
    pub fn join(&self, folder: &TreePath, path: &str) -> Result<TreePath> {
        self.count(COST_OF_A_LOOKUP)?;
        folder.join(path)
    }

    /// Go's `filepath.Glob`: each match with the path that leads to it, in byte order of those paths.
    ///
    /// A last part with no wildcard is taken as it is, so its file need not exist.
    pub fn glob(&self, folder: &TreePath, pattern: &str) -> Result<Vec<(String, TreePath)>> {
        let pattern = paths::clean(pattern);
        let start =
            if pattern.starts_with('/') { ("/".into(), folder.root()) } else { (String::new(), folder.clone()) };
        let below = |path: &str, name: &str| if path == "/" { format!("/{name}") } else { paths::child(path, name) };

        let mut found: Vec<(String, TreePath)> = vec![start];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            let matcher = part.contains(['*', '?', '[', '\\']).then(|| Glob::for_paths(part)).transpose()?;
            let mut next = Vec::new();
            for (path, folder) in found.iter().filter(|(_, place)| place.is_folder()) {
                let Some(matcher) = &matcher else {
                    next.push((below(path, part), self.join(folder, part)?));
                    continue;
                };
                for (name, kind) in self.list(folder)?.into_iter().filter(|(name, _)| matcher.matches(name)) {
                    next.push((below(path, &name), self.enter(folder, &name, kind)?));
                }
            }
            found = next;
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }
}
