//! Finds the files that an Application's `valueFiles` name: references to other sources, globs and repeats.

use super::{ValueFile, Variables};
use crate::formats::glob::{FileSearch, doublestar};
use crate::formats::repository_url::{has_scheme, redacted};
use crate::model::{FastSet, MemoryTree, Result, TreePath, World, error};
use crate::values::helm_secrets::SecretsFile;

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
    pub fn locate(&self, written: &str, variables: &Variables, world: &dyn World) -> Result<Found> {
        let (base, path) = self.split(written, variables)?;
        if has_scheme(&path) { at_address(&base, &path, world) } else { Ok(Found::at(base.join(&path)?)) }
    }

    /// The files in the order of their layers, each once. Those that do not exist are optional.
    pub fn expand(&self, files: &[ValueFile], variables: &Variables, world: &dyn World) -> Result<Vec<Found>> {
        let search = FileSearch::new(world.limits());
        let mut listed = Vec::with_capacity(files.len());
        for file in files {
            let (base, path) = self.split(&file.path, variables)?;
            let found =
                |path: TreePath, is_match: bool| Found { is_optional: file.is_optional, is_match, ..Found::at(path) };
            if has_scheme(&path) {
                listed.push(at_address(&base, &path, world)?);
            } else if path.contains(['*', '?', '[']) {
                let matches = doublestar::matches(&base, &path, &search)?;
                if let Some(folder) = matches.iter().find(|found| found.is_folder()) {
                    return Err(error!("`{path}` matches `{folder}`, which is a folder, and Helm fails on that")
                        .hint("end the pattern with `.yaml`"));
                }
                if matches.is_empty() && !file.is_optional {
                    return Err(error!("no value file matches `{path}` in `{base}`").hint(OPTIONAL_HINT));
                }
                listed.extend(matches.into_iter().map(|path| found(path, true)));
            } else {
                listed.push(found(base.join(&path)?, false));
            }
        }

        // A file that is named by itself comes at that place, and not where a pattern matches it.
        let named: FastSet<&TreePath> = listed.iter().filter(|file| !file.is_match).map(|file| &file.path).collect();
        let mut seen = FastSet::default();
        let is_its_turn =
            |file: &&Found| !(file.is_match && named.contains(&file.path)) && seen.insert(file.path.clone());
        Ok(listed.iter().filter(is_its_turn).cloned().collect())
    }
}

pub const OPTIONAL_HINT: &str = "correct the path, or set `ignoreMissingValueFiles: true`";

#[derive(Clone)]
pub struct Found {
    pub path: TreePath,
    pub is_optional: bool,
    /// It is named by an address of helm-secrets, so Argo CD's own Helm decrypts it.
    pub is_for_helm_secrets: bool,
    pub(super) is_match: bool,
}

impl Found {
    fn at(path: TreePath) -> Found {
        Found { path, is_optional: false, is_for_helm_secrets: false, is_match: false }
    }
}

/// The file at a URL or at an address of helm-secrets. Argo CD hands both to Helm as they are, so neither is a glob, and
/// `ignoreMissingValueFiles` does not cover them.
fn at_address(folder: &TreePath, address: &str, world: &dyn World) -> Result<Found> {
    let Some(SecretsFile { path, is_optional }) = SecretsFile::parse(address)? else {
        return download(address, world).map(Found::at);
    };
    if path.starts_with('/') {
        return Err(
            error!("the value file `{path}` lies on Argo CD's own disk, and not in the repository").into_unavailable()
        );
    }
    let file = if has_scheme(path) { download(path, world)? } else { folder.join(path)? };
    if !file.exists() && !is_optional {
        return Err(
            error!("the value file `{file}` does not exist").hint("correct the path, or write `secrets://?FILE`")
        );
    }
    Ok(Found { is_optional, is_for_helm_secrets: true, ..Found::at(file) })
}

/// The Jinja template that is applied right after a value file, or in its place. It need not exist.
pub fn twin_of(file: &TreePath) -> Result<TreePath> {
    file.root().join(&format!("{}.j2", file.path()))
}

fn download(url: &str, world: &dyn World) -> Result<TreePath> {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Err(error!("the value file `{}` needs a Helm plugin, which is not supported", redacted(url))
            .into_unavailable()
            .hint("the supported ones are `https://`, and `secrets://` of helm-secrets"));
    }
    let shown = redacted(url);
    let (folder, name) =
        shown.rsplit_once('/').filter(|(_, name)| !matches!(*name, "" | "." | "..")).unwrap_or((&shown, "values"));
    MemoryTree::root(folder, [(name.to_owned(), world.download(url)?)]).join(name)
}
