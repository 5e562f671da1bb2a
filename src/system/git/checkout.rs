//! What a clone knows about itself: the addresses and branches that mean it, its other revisions, and what has changed.

use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use git2::{DiffOptions, ErrorCode, Oid, Repository};

use crate::formats::semver::{Constraint, Version};
use crate::model::{Error, GitState, OwnRepository, Result, error, locked, short_branch};
use crate::system::file_names::with_slashes;

/// Without `origin/HEAD`, as in most CI checkouts, the default branch is taken to be one of these.
const USUAL_DEFAULT_BRANCHES: [&str; 2] = ["main", "master"];

/// The git checkout that a folder lies in.
pub struct Checkout {
    repository: Mutex<Repository>,
    /// The folder's path from the top of the checkout.
    pub(super) prefix: String,
}

/// The error for a failure of libgit2.
pub fn unreadable(folder: &Path, cause: &git2::Error) -> Error {
    let error = error!("cannot read the git repository at `{}`: {}", folder.display(), cause.message());
    match cause.code() {
        ErrorCode::Owner => error.hint("allow it with `git config --global --add safe.directory FOLDER`"),
        _ => error,
    }
}

impl Checkout {
    /// `None` if the folder, which must be absolute, is under no version control.
    pub fn around(folder: &Path) -> Result<Option<Checkout>> {
        let Some(top) = folder.ancestors().find(|above| super::is_checkout(above)) else { return Ok(None) };
        // Opened as bare, a checkout that another user owns can be read too, as a CI container needs.
        let as_bare = |first_failure: git2::Error| {
            let repository = Repository::open_bare(top.join(".git")).map_err(|_| first_failure)?;
            repository.set_workdir(top, false).map(|()| repository)
        };

        let prefix = with_slashes(folder.strip_prefix(top).unwrap_or(folder));
        match Repository::open(top).or_else(as_bare) {
            Ok(repository) => Ok(Some(Checkout { repository: Mutex::new(repository), prefix })),
            // Argo CD's advised `.git/*` exclusion leaves an empty folder behind.
            Err(cause) if cause.code() == ErrorCode::NotFound => Ok(None),
            Err(cause) => Err(unreadable(top, &cause)),
        }
    }

    /// The repository, for one thread at a time.
    pub(super) fn repository(&self) -> MutexGuard<'_, Repository> {
        locked(&self.repository)
    }

    /// The address of `origin`, and the branch and the commit that are checked out.
    pub fn state(&self) -> GitState {
        let branch = self.branch_behind("HEAD", "refs/heads/");
        let repository = self.repository();
        GitState {
            remote_url: repository.config().and_then(|config| config.get_string("remote.origin.url")).ok(),
            branch,
            commit: repository.refname_to_id("HEAD").ok().map(|id| id.to_string()),
        }
    }

    /// Whether the folder is the top of the checkout, so that the paths of Applications start there.
    pub fn is_top(&self) -> bool {
        self.prefix.is_empty()
    }

    /// Adds the address of every remote, the current branch and the default branch.
    pub fn identify(checkout: Option<&Checkout>, own: &mut OwnRepository) {
        let default_branch =
            checkout.and_then(|found| found.branch_behind("refs/remotes/origin/HEAD", "refs/remotes/origin/"));
        match &default_branch {
            Some(branch) => own.add_branch(branch),
            None => USUAL_DEFAULT_BRANCHES.iter().for_each(|branch| own.add_branch(branch)),
        }

        let Some(checkout) = checkout else { return };
        checkout.branch_behind("HEAD", "refs/heads/").inspect(|branch| own.add_branch(branch));
        if checkout.is_top() {
            checkout.remote_addresses().iter().for_each(|url| own.add_address(url));
        }
    }

    /// The branch that a symbolic reference points to.
    fn branch_behind(&self, reference: &str, prefix: &str) -> Option<String> {
        let repository = self.repository();
        let reference = repository.find_reference(reference).ok()?;
        let branch = reference.symbolic_target_bytes()?.strip_prefix(prefix.as_bytes())?;
        Some(String::from_utf8_lossy(branch).into_owned())
    }

    /// Each remote's addresses, both as they are written and as `insteadOf` rewrites them.
    fn remote_addresses(&self) -> Vec<String> {
        let repository = self.repository();
        let Ok(names) = repository.remotes() else { return Vec::new() };

        let mut addresses = Vec::new();
        for name in names.iter_bytes().map(String::from_utf8_lossy) {
            let Ok(remote) = repository.find_remote(&name) else { continue };
            addresses.push(String::from_utf8_lossy(remote.url_bytes()).into_owned());
            for key in ["url", "pushurl"] {
                addresses
                    .extend(repository.config().and_then(|config| config.get_string(&format!("remote.{name}.{key}"))));
            }
        }
        addresses
    }

    /// The branch that a revision such as `origin/release` names, if it names one.
    pub fn branch_named(&self, revision: &str) -> Option<String> {
        let name_of = |found: git2::Reference<'_>| String::from_utf8_lossy(found.name_bytes()).into_owned();
        let name = self.repository().resolve_reference_from_short_name(revision).ok().map(name_of);
        let name = name.filter(|_| !revision.ends_with("HEAD"));
        let name = name.or_else(|| {
            self.commit_of(&format!("refs/remotes/origin/{revision}")).map(|_| format!("refs/heads/{revision}"))
        })?;

        let on_remote =
            name.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/')).map(|(_, branch)| branch);
        on_remote.or(name.strip_prefix("refs/heads/")).map(String::from)
    }

    fn commit_of(&self, name: &str) -> Option<Oid> {
        self.repository().revparse_single(name).and_then(|found| found.peel_to_commit()).ok().map(|commit| commit.id())
    }

    /// The commit that Argo CD would take for a `targetRevision`, if this clone can tell.
    ///
    /// For a branch that is the remote's, since a local one may be ahead of it or behind.
    pub fn pinned_commit(&self, revision: &str) -> Option<String> {
        let name = short_branch(revision);
        let as_range = Constraint::parse(name).ok().filter(|_| Version::parse(name).is_err());
        // A shallow clone may lack the highest tag.
        if as_range.is_some() && self.repository().is_shallow() {
            return None;
        }

        let highest = as_range.and_then(|range| self.highest_tag(&range));
        let is_abbreviation = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let as_it_is = (is_abbreviation || name.starts_with("refs/")).then(|| name.to_owned());

        let by_name = ["refs/tags/", "refs/remotes/origin/", "refs/heads/"].map(|prefix| format!("{prefix}{name}"));
        let is_branch = name.len() < revision.trim().len();
        let by_name = by_name.into_iter().skip(usize::from(is_branch));
        highest
            .into_iter()
            .chain(by_name)
            .chain(as_it_is)
            .find_map(|name| self.commit_of(&name))
            .map(|id| id.to_string())
    }

    fn highest_tag(&self, range: &Constraint) -> Option<String> {
        let tags = self.repository().tag_names(None).ok()?;
        let names = tags.iter_bytes().map(String::from_utf8_lossy);
        let versions = names.filter_map(|name| Some((Version::parse(&name).ok()?, name)));
        let (_, highest) = versions.filter(|(version, _)| range.accepts(version)).max()?;
        Some(format!("refs/tags/{highest}"))
    }

    /// The paths, from the folder, of the files that differ between two commits. Without `to`, the working tree counts.
    pub fn changed_files(&self, from: &str, to: Option<&str>) -> Result<Vec<String>, git2::Error> {
        let repository = self.repository();
        let tree_of = |commit: &str| repository.find_commit(Oid::from_str(commit)?)?.tree();
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true).skip_binary_check(true);

        let from = tree_of(from)?;
        let diff = match to {
            Some(to) => repository.diff_tree_to_tree(Some(&from), Some(&tree_of(to)?), Some(&mut options))?,
            None => repository.diff_tree_to_workdir_with_index(Some(&from), Some(&mut options))?,
        };

        let start = if self.is_top() { String::new() } else { format!("{}/", self.prefix) };
        let paths = diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(String::from_utf8_lossy));
        Ok(paths.filter_map(|path| path.strip_prefix(&start).map(String::from)).collect())
    }
}
