//! Finds the files that a state names: by a path, a glob or an address.

use std::sync::Arc;

use super::Run;
use super::schema::Spec;
use crate::formats::glob::FileSearch;
use crate::formats::repository_url::{has_scheme, redacted};
use crate::model::{Annotate, MemoryTree, Result, Source, TreePath, Warnings, error, paths};

/// What `missingFileHandler` says.
#[derive(Clone, Copy, PartialEq)]
pub enum IfMissing {
    Fail,
    Warn,
    Ignore,
}

impl IfMissing {
    /// The word of the first of `specs` that has one.
    pub fn of(specs: &[&Spec]) -> Result<IfMissing> {
        const KEY: &str = "missingFileHandler";
        let Some(spec) = specs.iter().find(|spec| spec.has(KEY)) else { return Ok(IfMissing::Fail) };
        match spec.text(KEY) {
            "Error" => Ok(IfMissing::Fail),
            "Warn" => Ok(IfMissing::Warn),
            "Info" | "Debug" => Ok(IfMissing::Ignore),
            other => Err(error!("`{other}` is no `{KEY}`")
                .at_span(spec.origin(KEY))
                .hint("write `Error`, `Warn`, `Info` or `Debug`")),
        }
    }
}

pub fn is_remote(path: &str) -> bool {
    has_scheme(path.split_once("::").map_or(path, |(_, address)| address))
}

pub fn is_template(file: &TreePath) -> bool {
    file.name().ends_with(".gotmpl")
}

impl Run<'_> {
    pub fn source(&self, file: &TreePath) -> Result<Arc<Source>> {
        self.sources.get(file.clone(), || file.source())
    }

    /// What a pattern matches, with the path from `folder` to each.
    pub fn glob(&self, folder: &TreePath, pattern: &str) -> Result<Vec<(String, TreePath)>> {
        let search = FileSearch::new(self.helm.world.limits());
        search.glob(folder, pattern).within(|| format!("the path `{pattern}`"))
    }

    /// What is at a path from `folder`, or at an address.
    pub fn locate(&self, folder: &TreePath, path: &str) -> Result<TreePath> {
        if !is_remote(path) {
            return folder.join(&paths::clean(path));
        }
        if let Some(address) = path.strip_prefix("git::") {
            let (repository, inside, revision) = split_git_address(address);
            return self.helm.world.git_reference(repository, revision)?.root.join(inside);
        }
        if !path.starts_with("https://") && !path.starts_with("http://") {
            return Err(error!("`{}` cannot be fetched", redacted(path))
                .hint("only `https://`, `git::https://` and `git::ssh://` are supported"));
        }
        let name = paths::base(path.split(['?', '#']).next().unwrap_or(path));
        let label = redacted(path).rsplit_once('/').map(|(start, _)| start.to_owned()).unwrap_or_default();
        MemoryTree::root(label, [(name.to_owned(), self.helm.world.download(path)?)]).join(name)
    }

    /// What a path, a glob or an address names, with the path from `folder` to each.
    pub fn find(
        &self,
        folder: &TreePath,
        pattern: &str,
        if_missing: impl FnOnce() -> Result<IfMissing>,
        warnings: &mut Warnings,
    ) -> Result<Vec<(String, TreePath)>> {
        let mut found = if is_remote(pattern) {
            vec![(pattern.into(), self.locate(folder, pattern)?)]
        } else {
            self.glob(folder, pattern)?
        };
        found.retain(|(_, file)| file.exists());
        if found.is_empty() {
            let missing = error!("no file matches `{}` in `{folder}`", redacted(pattern));
            match if_missing()? {
                IfMissing::Fail => return Err(missing.hint("add the file, or set `missingFileHandler: Warn`")),
                IfMissing::Warn => warnings.push(missing),
                IfMissing::Ignore => {}
            }
        }
        Ok(found)
    }
}

/// `https://host/repository.git@folder/file?ref=v1` as its repository, the path in it and the revision.
fn split_git_address(address: &str) -> (&str, &str, &str) {
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let revision = query.split('&').find_map(|pair| pair.strip_prefix("ref=")).unwrap_or_default();
    // An `@` before the path belongs to a login.
    let path_start = address.match_indices('/').nth(2).map_or(address.len(), |(at, _)| at);
    match address[path_start..].find('@').map(|at| path_start + at) {
        Some(at) => (&address[..at], &address[at + 1..], revision),
        None => (address, "", revision),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_address_has_a_repository_a_path_and_a_revision() {
        let split = split_git_address("https://me@example.com/team/repo.git@apps/helmfile.yaml?depth=1&ref=v1");
        assert_eq!(split, ("https://me@example.com/team/repo.git", "apps/helmfile.yaml", "v1"));
        assert_eq!(split_git_address("https://example.com/repo"), ("https://example.com/repo", "", ""));
    }
}
