//! Git sources: from a mirror folder, or one commit at a time over HTTPS.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use super::Content;
use super::cache::Shelf;
use super::lock::{Pin, Section, Wanted};
use super::mirrors::{Location, repository_key, ssh_as_https};
use crate::formats::repository_url::redacted;
use crate::model::{Checkout, Error, Memo, Result, TreePath, World, error};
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

    fn revision_in_folder(&self, wanted: &Wanted, folder: &TreePath) -> Result<Checkout> {
        if !folder.is_folder() {
            return Err(error!("the {wanted} is not in its mirror: there is no folder `{folder}`"));
        }
        let locked = self.locked(wanted).map(|pin| &pin.digest);
        let listing = folder.join(REVISIONS_FILE)?;
        if !listing.exists() {
            let checkout = self.revision(folder, locked.unwrap_or(&wanted.selector))?;
            return Ok(Checkout { root: checkout.root.as_root(), ..checkout });
        }
        let revisions: BTreeMap<String, String> = serde_json::from_slice(&listing.read()?).unwrap_or_default();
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
        self.shelve(&listing.whole_pack(&|request| self.send_to_git(request))?, revision)
    }

    fn commit(&self, url: &str, commit: &str) -> Result<Checkout> {
        self.sources.repositories.commits.get((url.to_owned(), commit.to_owned()), || {
            let folder = self.cache().shelf(Shelf::Commits)?.join(commit);
            let open = || git::commit_in_pack(&folder, commit, &format!("{}@{}", redacted(url), &commit[..7]));
            open().or_else(|_| {
                let (listing, send) = (self.listing(url)?, |request| self.send_to_git(request));
                // Some servers hand out only the commits that a reference names.
                let pack =
                    listing.pack_of(commit, &send).or_else(|first| listing.whole_pack(&send).map_err(|_| first))?;
                self.shelve(&pack, commit).and_then(|_| open())
            })
        })
    }

    /// Puts the pack into the cache, under the full name of a commit in it.
    fn shelve(&self, pack: &[u8], commit: &str) -> Result<String> {
        let shelf = self.cache().open_shelf(Shelf::Commits)?;
        let draft = tempfile::Builder::new().prefix(".draft-").tempdir_in(&shelf);
        let draft = draft.map_err(|cause| disk::failure("write", &shelf, &cause))?;
        git::index_pack(draft.path(), pack)?;
        let commit = git::commit_in_pack(draft.path(), commit, commit)?.commit;
        let folder = shelf.join(&commit);
        let is_sound = || git::commit_in_pack(&folder, &commit, &commit).is_ok();
        // Another process may have been quicker. If not, what is in the way is damaged.
        if fs::rename(draft.path(), &folder).is_err() && !is_sound() {
            let replaced = fs::remove_dir_all(&folder).and_then(|()| fs::rename(draft.path(), &folder));
            replaced.or_else(|cause| if is_sound() { Ok(()) } else { Err(disk::failure("write", &folder, &cause)) })?;
        }
        Ok(commit)
    }
}
