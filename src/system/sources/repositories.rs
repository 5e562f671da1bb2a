//! Git sources: from a mirror folder, or one commit at a time over HTTPS.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use super::cache::Shelf;
use super::lock::{Pin, Section, Wanted};
use super::mirrors::{Location, repository_key};
use super::{Content, key_at};
use crate::formats::repository_url::redacted;
use crate::formats::repository_url::ssh_as_https;
use crate::formats::semver;
use crate::model::{Checkout, Error, Memo, Result, TreePath, error};
use crate::system::git::fetch::Listing;
use crate::system::http::{Request, Response};
use crate::system::{Host, disk, git};

/// In a vendored repository, the commit of each revision. Each commit's files lie in the folder of its name.
pub const REVISIONS_FILE: &str = "pattern-revisions.json";

#[derive(Default)]
pub struct Repositories {
    listings: Memo<String, Result<Arc<Listing>>>,
    /// By address and commit.
    commits: Memo<(String, String), Result<Checkout>>,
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
        let address = ssh_as_https(&address).unwrap_or(address);
        let Ok(listing) = self.listing(address.trim()) else {
            // `find_revision` meets the same failure, and then reports it or takes the last answer.
            let remembered = first_known(&|name| self.last_answer(&wanted(name), address.trim()).is_some());
            return Ok(remembered.unwrap_or_else(|| name.to_owned()));
        };
        match (listing.fetched_for(name), listing.commit_of(name)) {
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

    fn revision_on_server(&self, wanted: &Wanted, written: &str) -> Result<Checkout> {
        let over_https = ssh_as_https(written);
        let url = over_https.as_deref().unwrap_or(written).trim();
        let explain = |error: Error| match over_https {
            Some(_) => error.note("SSH is not supported, so HTTPS was tried"),
            None => error,
        };
        let checkout = self.pin(wanted, url, || self.resolve_revision(url, &wanted.selector).map(|id| Pin::of("", id)));
        let checkout = checkout.and_then(|pin| self.commit(url, &pin.digest));
        checkout.map_err(|error| explain(error).within(format!("the {wanted}")))
    }

    fn send_to_git(&self, request: Request) -> Result<Response> {
        self.expect_success(self.send(request)?)
    }

    fn listing(&self, url: &str) -> Result<Arc<Listing>> {
        let list = || Listing::of(url, &|request| self.send_to_git(request)).map(Arc::new);
        self.sources.repositories.listings.get(url.to_owned(), list)
    }

    fn resolve_revision(&self, url: &str, revision: &str) -> Result<String> {
        if git::is_commit(revision) {
            return Ok(revision.to_ascii_lowercase());
        }
        let listing = self.listing(url)?;
        if let Some(commit) = listing.commit_of(revision) {
            return Ok(commit.to_owned());
        }
        if revision.len() < 7 || !revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(error!("there is no revision `{revision}`").suggest(revision, listing.names()));
        }
        // Only the history tells what an abbreviation stands for.
        self.shelve(url, &listing.whole_pack(&|request| self.send_to_git(request))?, revision)
    }

    fn commit(&self, url: &str, commit: &str) -> Result<Checkout> {
        self.sources.repositories.commits.get((url.to_owned(), commit.to_owned()), || {
            let folder = self.cache().shelf(Shelf::Commits)?.join(key_at(url, commit).hex());
            let open = || git::commit_in_pack(&folder, commit, &format!("{}@{}", redacted(url), &commit[..7]));
            let cached = self.may_use_cache_for(url).then(|| open().ok()).flatten();
            cached.map(Ok).unwrap_or_else(|| {
                let (listing, send) = (self.listing(url)?, |request| self.send_to_git(request));
                // Some servers hand out only the commits that a reference names.
                let pack =
                    listing.pack_of(commit, &send).or_else(|first| listing.whole_pack(&send).map_err(|_| first))?;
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
        let commit = git::commit_in_pack(draft.path(), commit, commit)?.commit;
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
