//! Finds a repository on disk, opens it with its settings, and chooses its layout.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file_names::with_slashes;
use super::git::checkout::{self, Checkout as GitCheckout};
use super::sources::EVERYTHING;
use super::{Host, disk, git};
use crate::fleet::{
    ApplicationsLayout, ChartLayout, Fleet, Layout, Options, Repository, Root, Selection, Settings, Skips, ValuesFolder,
};
use crate::formats::repository_url::has_scheme;
use crate::helm::Helm;
use crate::model::{Annotate, Checkout, Map, OwnRepository, Result, Source, TreePath, Warnings, World, error, paths};
use crate::patterns::{PatternLayout, Plugin};

/// The folder in which Argo CD's plugin server unpacks each request's repository.
const UNPACK_FOLDER: &str = "_cmp_server";
/// What stands for the commit in output that must be the same in every clone.
pub const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

/// An open repository, with the world around it.
pub struct Workspace {
    pub repository: Arc<Repository>,
    pub plugin: Plugin,
    pub host: Arc<Host>,
    /// The repository's folder, absolute and without links.
    folder: PathBuf,
}

/// What to open, and how.
pub struct Opening<'a> {
    pub folder: &'a Path,
    pub revision: Option<&'a str>,
    /// More branches that mean the working tree.
    pub branches: &'a [String],
    /// The folder is what Argo CD has sent to a sidecar, so all of its files count.
    pub is_in_sidecar: bool,
    /// The old side of a comparison, from which the files are to note their differences.
    pub old_side: Option<&'a TreePath>,
    pub options: Options,
}

impl<'a> Opening<'a> {
    /// The working tree of a folder.
    pub fn of(folder: &'a Path, options: Options) -> Opening<'a> {
        Opening { folder, revision: None, branches: &[], is_in_sidecar: false, old_side: None, options }
    }

    pub fn open(self, mut host: Host, warnings: &mut Warnings) -> Result<Workspace> {
        let (_, folder) = disk::confined(self.folder)?;
        let mut all_files = host.open(self.folder, self.revision)?;
        let mut root = match self.revision.is_some() || self.is_in_sidecar {
            true => all_files.clone(),
            false => host.without_ignored(&all_files)?,
        };
        if let Some(old_side) = self.old_side {
            all_files = host.compared_with(&all_files, old_side);
            root = host.compared_with(&root, old_side);
        }

        let values = ValuesFolder::find(&root, &host.limits)?;
        let settings = Settings::read(&root, values.as_ref(), &host.limits, warnings)?;
        // A mirror is for us and not for Argo CD, so git may ignore it.
        add_mirrors(&mut host, &settings, &all_files)?;
        host.obey_lock_in(&root)?;

        let own = self.own_repository(&host, root, &folder, &settings)?;
        let host = Arc::new(host);
        let mut helm = Helm::new(host.clone(), self.options.helm_version.or(settings.helm_version).unwrap_or_default());
        helm.coverage.clone_from(&self.options.coverage);
        let repository = Arc::new(Repository::new(Arc::new(helm), own, values, settings, Arc::new(self.options))?);
        Ok(Workspace { plugin: Plugin::new(repository.clone()), repository, host, folder })
    }

    fn own_repository(&self, host: &Host, root: TreePath, folder: &Path, settings: &Settings) -> Result<OwnRepository> {
        if self.is_in_sidecar {
            return Ok(OwnRepository::new(Checkout { root, commit: String::new() }, false));
        }
        let commit = match self.options.ignores_git {
            true => NO_COMMIT.to_owned(),
            false => host.git_state(&root)?.commit.unwrap_or_default(),
        };
        let checkout = host.git_checkout_around(folder)?;
        let mut own =
            OwnRepository::new(Checkout { root, commit }, checkout.as_deref().is_some_and(GitCheckout::is_top));

        GitCheckout::identify(checkout.as_deref(), &mut own);
        settings.repo_urls.iter().for_each(|url| own.add_address(url));
        settings.revisions.iter().chain(self.branches).for_each(|branch| own.add_branch(branch));
        Ok(own)
    }
}

fn add_mirrors(host: &mut Host, settings: &Settings, root: &TreePath) -> Result<()> {
    for mirror in &settings.mirrors {
        match has_scheme(&mirror.target) {
            true => host.add_url_mirror(&mirror.url, &mirror.target),
            false if host.sources.passes_over_vendor && mirror.url == EVERYTHING => {}
            false => host.add_mirror(&mirror.url, mirror_folder(root, &mirror.target).at_span(mirror.origin)?),
        }
    }
    Ok(())
}

impl Workspace {
    /// The skips of the flags and of the repository's settings.
    pub fn skips(&self, flags: &[String]) -> Result<Arc<Skips>> {
        Skips::new(flags, &self.repository.settings.skipped_apps).map(Arc::new)
    }

    /// The repository's clusters. `given` holds for all of them. Any `roots` replace the repository's own layout.
    pub fn fleet(&self, given: Selection, skips: Arc<Skips>, roots: Vec<Root>) -> Result<Fleet> {
        let repository = &self.repository;
        let has_roots = !roots.is_empty() || !repository.settings.roots.is_empty();
        let applications = ApplicationsLayout::new(
            repository.clone(),
            Box::new(self.plugin.clone()),
            skips.clone(),
            given.clone(),
            roots,
        );

        let layout: Box<dyn Layout> = if has_roots {
            Box::new(applications)
        } else if let Some(pattern) = PatternLayout::new(self.plugin.clone(), skips.clone()) {
            Box::new(pattern)
        } else if repository.root.join("Chart.yaml")?.is_file() {
            let chart = ChartLayout::new(repository.clone())?;
            let is_app_of_apps = !chart.has_golden_files()? && applications.deploys_own_files();
            if is_app_of_apps { Box::new(applications) } else { Box::new(chart) }
        } else {
            Box::new(applications)
        };
        Ok(Fleet::new(repository.clone(), layout, given, skips))
    }

    /// The root that `--application` names: a file, which may lie anywhere, or a folder of the repository.
    pub fn root_at(&self, argument: &str) -> Result<Root> {
        let inside = self.path_inside(Path::new(argument));
        let found = inside.as_deref().map(|path| self.repository.root.join(path)).transpose()?;
        match found {
            Some(folder) if folder.is_folder() => Root::of_folder(&folder, Map::new()),
            Some(file) if file.is_file() => Root::of_file(&file.source()?, Some(file.path())),
            _ if Path::new(argument).is_dir() => Err(error!("the folder `{argument}` is not part of the repository")
                .hint("name its files one by one, or name the repository that holds it")),
            _ => Root::of_file(&Source::new(argument, disk::read_argument(argument)?), None),
        }
    }

    /// Whether `--application` names something of the repository that this revision of it lacks.
    pub fn lacks(&self, argument: &str) -> bool {
        let inside = self.path_inside(Path::new(argument));
        inside.is_some_and(|path| self.repository.root.join(&path).is_ok_and(|found| !found.exists()))
    }

    /// A path from the current folder, as one from the repository's root.
    fn path_inside(&self, path: &Path) -> Option<String> {
        path_from(&self.folder, path)
    }
}

/// What git tells about a comparison of two revisions.
pub struct Comparison {
    /// The branch that the old side is named by, if it is. That is where the change will be merged, so an Application
    /// that tracks it reads each side's own files.
    pub branches: Vec<String>,
    folder: PathBuf,
    checkout: GitCheckout,
    from_commit: String,
    to_commit: Option<String>,
}

impl Comparison {
    /// Without `to`, the new side is the working tree. It fails if a revision does not exist.
    pub fn of(folder: &Path, from: &str, to: Option<&str>) -> Result<Comparison> {
        let (_, folder) = disk::confined(folder)?;
        let from_commit = git::commit_named(&folder, from)?;
        let to_commit = to.map(|name| git::commit_named(&folder, name)).transpose()?;

        let checkout =
            GitCheckout::around(&folder)?.ok_or_else(|| error!("`{}` is in no git checkout", folder.display()))?;
        let base = from.split("...").next().unwrap_or(from);
        let branches = checkout.branch_named(base).into_iter().collect();
        Ok(Comparison { branches, folder, checkout, from_commit, to_commit })
    }

    /// The paths of the files that differ. For a working tree, git looks at every file.
    pub fn changed_files(&self) -> Result<Vec<String>> {
        let found = self.checkout.changed_files(&self.from_commit, self.to_commit.as_deref());
        found.map_err(|cause| checkout::unreadable(&self.folder, &cause))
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
    !is_values_folder && ValuesFolder::marks().any(|mark| folder.join(mark).is_file())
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

/// A path from the current folder, as one from `folder`, if it exists there.
pub fn path_from(folder: &Path, path: &Path) -> Option<String> {
    let absolute = dunce::canonicalize(path).ok()?;
    absolute.strip_prefix(dunce::canonicalize(folder).ok()?).ok().map(with_slashes)
}

/// The root of the git working tree that holds an absolute path.
pub fn git_top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The repository's root, and the current folder's path from there. Argo CD may have left out `.git`, so the root is
/// found by taking the source's path off the end of the current folder.
pub fn plugin_root(source_path: Option<&str>) -> Result<(PathBuf, String)> {
    let current = disk::current_path()?;
    let from = |root: &Path| (root.to_owned(), with_slashes(current.strip_prefix(root).unwrap_or(&current)));
    let Some(path) = source_path.map(paths::clean) else { return Ok(from(&nearest_repository()?)) };
    let unpacked =
        current.ancestors().find(|folder| folder.parent().is_some_and(|parent| parent.ends_with(UNPACK_FOLDER)));
    let leads_here = |root: &&Path| dunce::canonicalize(root.join(&path)).is_ok_and(|found| found == current);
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
