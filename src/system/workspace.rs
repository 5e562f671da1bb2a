//! Finds a repository on disk, and opens it with its settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sources::EVERYTHING;
use super::{Host, disk};
use crate::formats::repository_url::has_scheme;
use crate::helm::Helm;
use crate::model::{Annotate, HelmVersion, Result, TreePath, Warnings, error, paths};
use crate::patterns::{Layout, Options, Repository, Settings};

/// The folder in which Argo CD's plugin server unpacks each request's repository.
const UNPACK_FOLDER: &str = "_cmp_server";

pub struct Workspace {
    pub repository: Repository,
    pub host: Arc<Host>,
    pub settings: Settings,
}

/// What to open, and how.
pub struct Opening<'a> {
    pub folder: &'a Path,
    pub revision: Option<&'a str>,
    /// Wins over the repository's setting.
    pub helm_version: Option<HelmVersion>,
    pub options: Options,
}

impl Opening<'_> {
    pub fn open(self, mut host: Host, warnings: &mut Warnings) -> Result<Workspace> {
        let root = host.open(self.folder, self.revision)?;
        let layout = Layout::find(&root, &host.limits)?;
        let settings =
            layout.as_ref().map(|layout| Settings::read(&layout.global, warnings)).transpose()?.unwrap_or_default();
        for mirror in &settings.mirrors {
            match has_scheme(&mirror.target) {
                true => host.add_url_mirror(&mirror.url, &mirror.target),
                false if host.sources.passes_over_vendor && mirror.url == EVERYTHING => {}
                false => host.add_mirror(&mirror.url, mirror_folder(&root, &mirror.target).at_span(mirror.origin)?),
            }
        }
        host.obey_lock_in(&root)?;
        let host = Arc::new(host);
        let helm = Helm::new(host.clone(), self.helm_version.or(settings.helm_version).unwrap_or_default());
        Ok(Workspace {
            repository: Repository::new(Arc::new(helm), root, layout, Arc::new(self.options))?,
            host,
            settings,
        })
    }
}

fn mirror_folder(root: &TreePath, path: &str) -> Result<TreePath> {
    Some(root.join(path)?).filter(TreePath::is_folder).ok_or_else(|| {
        error!("the mirror `{path}` is not a folder of the repository")
            .hint("fill it with `pattern vendor`, or remove the setting")
    })
}

pub fn is_pattern(folder: &Path) -> bool {
    // A pattern's `values/` holds the same file as a pattern's root may.
    let is_values_folder = folder.ends_with("values") && !folder.join(".git").exists();
    !is_values_folder && Layout::marks().any(|mark| folder.join(mark).is_file())
}

/// The nearest pattern at or above the current folder, else the nearest git repository, else the current folder.
pub fn nearest_repository() -> Result<PathBuf> {
    let current = disk::current_path()?;
    let found = current.ancestors().find(|folder| is_pattern(folder));
    Ok(found.or_else(|| git_top(&current)).unwrap_or(&current).to_owned())
}

/// The same, but outside a pattern a chart in the current folder comes first.
pub fn nearest_pattern_or_chart() -> Result<PathBuf> {
    let (found, current) = (nearest_repository()?, disk::current_path()?);
    Ok(if !is_pattern(&found) && current.join("Chart.yaml").is_file() { current } else { found })
}

/// The root of the git working tree that holds an absolute path.
pub fn git_top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The repository's root, and the current folder's path from there. Argo CD may have left out `.git`, so the root is
/// found by taking the source's path off the end of the current folder.
pub fn plugin_root(source_path: Option<&str>) -> Result<(PathBuf, String)> {
    let current = disk::current_path()?;
    let from =
        |root: &Path| (root.to_owned(), current.strip_prefix(root).unwrap_or(&current).to_string_lossy().into_owned());
    let Some(path) = source_path.map(paths::clean) else { return Ok(from(&nearest_repository()?)) };
    let unpacked =
        current.ancestors().find(|folder| folder.parent().is_some_and(|parent| parent.ends_with(UNPACK_FOLDER)));
    let leads_here = |root: &&Path| std::fs::canonicalize(root.join(&path)).is_ok_and(|found| found == current);
    let root = unpacked.or_else(|| current.ancestors().nth(path.split('/').filter(|part| *part != ".").count()));
    root.filter(leads_here).map(from).ok_or_else(|| {
        error!("the repository's root is not among the files that Argo CD sent for `{path}`")
            .note("the annotation `argocd.argoproj.io/manifest-generate-paths` narrows them")
            .hint("add `/` or `/values-global.yaml` to that annotation, or remove it")
    })
}

/// The process's variables, without those that are no text.
pub fn process_variables() -> Vec<(String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
