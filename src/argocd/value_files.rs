//! Finds the files that an Application's `valueFiles` name: references to other sources, globs and repeats.

use super::{ValueFile, Variables};
use crate::formats::glob::Glob;
use crate::formats::repository_url::{has_scheme, redacted};
use crate::model::{Kind, MemoryTree, Result, TreePath, World, error, paths};

/// Where the paths of value files start.
pub struct Roots<'a> {
    /// For a relative path. An absolute one starts at the root of its tree.
    pub folder: &'a TreePath,
    /// The root of the source that `$name` refers to, if there is one.
    pub referred: &'a dyn Fn(&str) -> Option<Result<TreePath>>,
}

impl Roots<'_> {
    /// The folder that a path starts from, and the rest of it after substitution.
    fn split(&self, written: &str, variables: &Variables) -> Result<(TreePath, String)> {
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        if let Some(root) = first.strip_prefix('$').and_then(self.referred) {
            return Ok((root?, variables.expand(rest).into_owned()));
        }
        Ok((self.folder.clone(), variables.expand(written).into_owned()))
    }

    /// The one file that a path or a URL names, which need not exist.
    pub fn locate(&self, written: &str, variables: &Variables, world: &dyn World) -> Result<TreePath> {
        let (base, path) = self.split(written, variables)?;
        if has_scheme(&path) { download(&path, world) } else { base.join(&path) }
    }

    /// The files in the order of their layers, each once. Those that do not exist are optional.
    pub fn expand(&self, files: &[ValueFile], variables: &Variables, world: &dyn World) -> Result<Vec<Found>> {
        let mut listed = Vec::with_capacity(files.len());
        for file in files {
            let (base, path) = self.split(&file.path, variables)?;
            let found = |path: TreePath, is_match: bool| Found { path, is_optional: file.is_optional, is_match };
            if has_scheme(&path) {
                listed.push(found(download(&path, world)?, false));
            } else if path.contains(['*', '?', '[']) {
                let matches = matching(&base, &path)?;
                if matches.is_empty() && !file.is_optional {
                    return Err(error!("no value file matches `{path}` in `{base}`").hint(OPTIONAL_HINT));
                }
                listed.extend(matches.into_iter().map(|path| found(path, true)));
            } else {
                listed.push(found(base.join(&path)?, false));
            }
        }
        let is_named = |path: &TreePath| listed.iter().any(|other| !other.is_match && other.path == *path);
        let mut ordered: Vec<Found> = Vec::with_capacity(listed.len());
        for file in listed.iter().filter(|file| !file.is_match || !is_named(&file.path)) {
            if ordered.iter().all(|earlier| earlier.path != file.path) {
                ordered.push(file.clone());
            }
        }
        Ok(ordered)
    }
}

pub const OPTIONAL_HINT: &str = "correct the path, or set `ignoreMissingValueFiles: true`";

#[derive(Clone)]
pub struct Found {
    pub path: TreePath,
    pub is_optional: bool,
    is_match: bool,
}

/// The Jinja template that is applied right after a value file, or in its place. It need not exist.
pub fn twin_of(file: &TreePath) -> Result<TreePath> {
    file.root().join(&format!("{}.j2", file.path()))
}

fn download(url: &str, world: &dyn World) -> Result<TreePath> {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Err(error!("the value file `{}` needs a Helm plugin, which is not supported", redacted(url))
            .hint("name an encrypted file by its plain path, and render the application through the plugin"));
    }
    let shown = redacted(url);
    let (folder, name) =
        shown.rsplit_once('/').filter(|(_, name)| !matches!(*name, "" | "." | "..")).unwrap_or((&shown, "values"));
    MemoryTree::root(folder, [(name.to_owned(), world.download(url)?)]).join(name)
}

/// A folder's files come before those of its subfolders.
fn matching(base: &TreePath, pattern: &str) -> Result<Vec<TreePath>> {
    let mut places = vec![if pattern.starts_with('/') { base.root() } else { base.clone() }];
    let parts: Vec<&str> = pattern.split('/').filter(|part| !part.is_empty()).collect();
    let ends_open = parts.last() == Some(&"**");
    for part in parts.into_iter().chain(ends_open.then_some("*")) {
        let mut next = Vec::new();
        for place in places.iter().filter(|place| place.is_folder()) {
            match part {
                "**" => add_with_subfolders(place.clone(), &mut next)?,
                _ if part.contains(['*', '?', '[']) => {
                    let glob = Glob::for_paths(part)?;
                    for (name, kind) in place.list()?.into_iter().filter(|(name, _)| glob.matches(name)) {
                        next.push(place.enter(&name, kind)?);
                    }
                }
                _ => next.push(place.join(part)?),
            }
        }
        next.sort_by_cached_key(order_key);
        next.dedup();
        places = next;
    }
    places.retain(TreePath::is_file);
    Ok(places)
}

fn order_key(file: &TreePath) -> (Vec<String>, String) {
    let folder = paths::dir(file.path());
    (folder.split('/').filter(|part| *part != ".").map(String::from).collect(), file.name().to_owned())
}

fn add_with_subfolders(folder: TreePath, folders: &mut Vec<TreePath>) -> Result<()> {
    let mut waiting = vec![folder];
    while let Some(folder) = waiting.pop() {
        for (name, kind) in folder.list()?.into_iter().filter(|(_, kind)| *kind == Kind::Folder) {
            waiting.push(folder.enter(&name, kind)?);
        }
        folders.push(folder);
    }
    Ok(())
}
