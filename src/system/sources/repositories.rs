//! Git sources: from a mirror folder, or one commit at a time from a server, with its submodules.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use super::cache::Shelf;
use super::git_servers::GitServer;
use super::lock::{Pin, Section, Wanted};
use super::mirrors::{Location, repository_key};
use super::{Content, key_at};
use crate::formats::repository_url::redacted;
use crate::formats::semver;
use crate::model::{Checkout, Memo, MemoryTree, Result, TreePath, error, submodules};
use crate::system::git::submodules::Submodule;
use crate::system::{Host, disk, git};

/// In a vendored repository, the commit of each revision. Each commit's files lie in the folder of its name.
pub const REVISIONS_FILE: &str = "pattern-revisions.json";
/// For one source, at all depths together.
const MOST_SUBMODULES: usize = 100;

/// A commit's own files, and the submodules whose files are missing among them.
type BareCommit = (Checkout, Vec<Submodule>);

#[derive(Default)]
pub struct Repositories {
    servers: Memo<String, Result<Arc<GitServer>>>,
    /// By address and commit.
    commits: Memo<(String, String), Result<BareCommit>>,
    /// The same, with the files of their submodules.
    whole_commits: Memo<(String, String), Result<Checkout>>,
    chosen: Memo<Wanted, Result<Checkout>>,
}

/// The commit of each revision, if the folder is a vendored repository.
fn vendored_revisions(folder: &TreePath) -> Result<Option<BTreeMap<String, String>>> {
    let listing = folder.join(REVISIONS_FILE)?;
    if !listing.exists() {
        return Ok(None);
    }
    Ok(Some(serde_json::from_slice(&listing.read()?).unwrap_or_default()))
}

impl Host {
    pub(in crate::system) fn find_revision(&self, url: &str, revision: &str) -> Result<Checkout> {
        let wanted =
            Wanted::new(Section::Git, repository_key(url), if revision.is_empty() { "HEAD" } else { revision });
        self.sources.repositories.chosen.get(wanted.clone(), || {
            let checkout = match self.sources.mirrors.of_repository(url)? {
                Some(Location::Folder(folder)) => self.revision_in_folder(&wanted, &folder)?,
                Some(Location::Url(mirror)) => self.revision_on_server(&wanted, &mirror)?,
                None => self.revision_on_server(&wanted, url).map_err(|error| self.advise_mirror(error, url))?,
            };
            // A plain folder has no commit to tell, so the lock keeps the one that it has.
            let pin = Some(Pin::of("", &checkout.commit)).filter(|pin| pin.is_valid(Section::Git));
            if let Some(pin) = pin.or_else(|| self.sources.lock.as_ref()?.0.get(&wanted).cloned()) {
                self.record(&wanted, pin, Content::Tree(checkout.root.clone()));
            } else if self.sources.is_recording() {
                let warning = error!("the {wanted} is left out, because its mirror has no commit");
                (self.warn)(warning.hint("let the mirror be a git checkout"));
            }
            Ok(checkout)
        })
    }

    /// A name for which [`Host::find_revision`] gives what `git fetch` gives for `name`.
    ///
    /// That is the name itself, unless Argo CD would read it otherwise. Then it is the reference's full name, so that
    /// the lock, a vendored copy and the cache keep the two readings apart.
    pub(in crate::system) fn unambiguous_name(&self, url: &str, name: &str) -> Result<String> {
        if matches!(name, "" | "HEAD") || git::is_commit(name) {
            return Ok(name.to_owned());
        }
        let wanted = |name: &str| Wanted::new(Section::Git, repository_key(url), name);
        // A branch needs its full name only where Argo CD would take the bare one for a range.
        let mut names = vec![format!("refs/tags/{name}"), name.to_owned()];
        if semver::is_range(name) {
            names.insert(1, format!("refs/heads/{name}"));
        }
        let first_known = |is_known: &dyn Fn(&str) -> bool| names.iter().find(|name| is_known(name)).cloned();
        if let Some(locked) = first_known(&|name| self.sources.pinned(&wanted(name)).is_some()) {
            return Ok(locked);
        }

        let address = match self.sources.mirrors.of_repository(url)? {
            Some(Location::Folder(folder)) => {
                let vendored = vendored_revisions(&folder)?.unwrap_or_default();
                return Ok(first_known(&|name| vendored.contains_key(name)).unwrap_or_else(|| name.to_owned()));
            }
            Some(Location::Url(mirror)) => mirror,
            None => url.to_owned(),
        };
        let Ok(server) = self.git_server(address.trim()) else {
            // `find_revision` meets the same failure, and then reports it or takes the last answer.
            let remembered = first_known(&|name| self.last_answer(&wanted(name), address.trim()).is_some());
            return Ok(remembered.unwrap_or_else(|| name.to_owned()));
        };
        match (server.listing.fetched_for(name), server.listing.commit_of(name)) {
            (Some((full_name, commit)), for_argo_cd) if for_argo_cd != Some(commit) => Ok(full_name.clone()),
            (None, Some(_)) => Err(error!("the {} has no branch or tag of that name", wanted(name))
                .hint("name one tag; only Argo CD's own `targetRevision` can be a range")),
            _ => Ok(name.to_owned()),
        }
    }

    fn revision_in_folder(&self, wanted: &Wanted, folder: &TreePath) -> Result<Checkout> {
        if !folder.is_folder() {
            return Err(error!("the {wanted} is not in its mirror: there is no folder `{folder}`"));
        }
        let locked = self.locked(wanted).map(|pin| &pin.digest);
        let Some(revisions) = vendored_revisions(folder)? else {
            let checkout = self.revision(folder, locked.unwrap_or(&wanted.selector))?;
            return Ok(Checkout { root: checkout.root.as_root(), ..checkout });
        };
        let commit = locked.or(revisions.get(&wanted.selector)).unwrap_or(&wanted.selector);
        let root = folder.join(commit).ok().filter(|root| git::is_commit(commit) && root.is_folder());
        let absent = || error!("the {wanted} is not in `{folder}`").hint("run `pattern vendor` again");
        Ok(Checkout { root: root.ok_or_else(absent)?.as_root(), commit: commit.clone() })
    }

    fn revision_on_server(&self, wanted: &Wanted, url: &str) -> Result<Checkout> {
        let url = url.trim();
        let pin = self.pin(wanted, url, || self.resolve_revision(url, &wanted.selector).map(|id| Pin::of("", id)));
        let check_out = |pin: Pin| {
            let whole = || self.with_submodules(url, &pin.digest, &Cell::new(0));
            self.sources.repositories.whole_commits.get((url.to_owned(), pin.digest.clone()), whole)
        };
        pin.and_then(check_out).map_err(|error| error.within(format!("the {wanted}")))
    }

    fn git_server(&self, url: &str) -> Result<Arc<GitServer>> {
        self.sources.repositories.servers.get(url.to_owned(), || GitServer::contact(self, url).map(Arc::new))
    }

    fn resolve_revision(&self, url: &str, revision: &str) -> Result<String> {
        if git::is_commit(revision) {
            return Ok(revision.to_ascii_lowercase());
        }
        let server = self.git_server(url)?;
        if let Some(commit) = server.listing.commit_of(revision) {
            return Ok(commit.to_owned());
        }
        if revision.len() < 7 || !revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(error!("there is no revision `{revision}`").suggest(revision, server.listing.names()));
        }
        // Only the history tells what an abbreviation stands for.
        self.shelve(url, &server.whole_pack(self)?, revision)
    }

    /// A commit with the files of its submodules, as Argo CD and kustomize check it out.
    ///
    /// The commit names the commit of each submodule, so those need no entry in the lock.
    fn with_submodules(&self, url: &str, commit: &str, fetched: &Cell<usize>) -> Result<Checkout> {
        let (checkout, listed) = self.commit(url, commit)?;
        let mount = |submodule: Submodule| {
            let files = self.submodule_files(url, &submodule, fetched);
            let files = files.map_err(|error| error.within(format!("the submodule `{}`", submodule.path)));
            (submodule.path, files)
        };
        Ok(Checkout { root: submodules::mounted(checkout.root, listed.into_iter().map(mount).collect()), ..checkout })
    }

    fn submodule_files(&self, parent: &str, submodule: &Submodule, fetched: &Cell<usize>) -> Result<TreePath> {
        if submodule.is_left_out {
            return Ok(MemoryTree::root(&submodule.path, []));
        }
        if fetched.replace(fetched.get() + 1) >= MOST_SUBMODULES {
            return Err(error!(
                "the repository has more than {MOST_SUBMODULES} submodules, and the rest are not fetched"
            ));
        }

        let url = submodule.url_from(parent)?;
        let checkout = match self.sources.mirrors.of_repository(&url)? {
            Some(Location::Folder(folder)) => self.revision(&folder, &submodule.commit),
            Some(Location::Url(mirror)) => self.with_submodules(&mirror, &submodule.commit, fetched),
            None => {
                self.with_submodules(&url, &submodule.commit, fetched).map_err(|error| self.advise_mirror(error, &url))
            }
        };
        Ok(checkout?.root.as_root())
    }

    fn commit(&self, url: &str, commit: &str) -> Result<BareCommit> {
        self.sources.repositories.commits.get((url.to_owned(), commit.to_owned()), || {
            let folder = self.cache().shelf(Shelf::Commits)?.join(key_at(url, commit).hex());
            let open = || git::commit_in_pack(&folder, commit, &format!("{}@{}", redacted(url), &commit[..7]));
            let cached = self.may_use_cache_for(url).then(|| open().ok()).flatten();
            cached.map(Ok).unwrap_or_else(|| {
                let server = self.git_server(url)?;
                // Some servers hand out only the commits that a reference names.
                let pack = server.pack_of(self, commit).or_else(|first| server.whole_pack(self).map_err(|_| first))?;
                self.shelve(url, &pack, commit).and_then(|_| open())
            })
        })
    }

    /// Puts the pack into the cache, for the address that it came from and a commit in it. Gives that commit's full name.
    fn shelve(&self, url: &str, pack: &[u8], commit: &str) -> Result<String> {
        let shelf = self.cache().open_shelf(Shelf::Commits)?;
        let draft = tempfile::Builder::new().prefix(".draft-").tempdir_in(&shelf);
        let draft = draft.map_err(|cause| disk::failure("write", &shelf, &cause))?;
        git::bounds::check_pack(pack, &self.limits)?;
        git::index_pack(draft.path(), pack)?;
        let (Checkout { commit, .. }, _) = git::commit_in_pack(draft.path(), commit, commit)?;
        let folder = shelf.join(key_at(url, &commit).hex());
        let is_sound = || git::commit_in_pack(&folder, &commit, &commit).is_ok();
        // Another process may have been quicker. If not, what is in the way is damaged.
        if fs::rename(draft.path(), &folder).is_err() && !is_sound() {
            let replaced = fs::remove_dir_all(&folder).and_then(|()| fs::rename(draft.path(), &folder));
            replaced.or_else(|cause| if is_sound() { Ok(()) } else { Err(disk::failure("write", &folder, &cause)) })?;
        }
        Ok(commit)
    }
}
