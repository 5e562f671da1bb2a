//! The world of a real run, put together from what the user asked for.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use sha2::Sha256;

use super::aws::Aws;
use super::cluster::Live;
use super::git::checkout::Checkout as GitCheckout;
use super::http::{Address, AllowedHosts, Client, Policy, Tls};
use super::recorded_objects::RecordedObjects;
use super::sources::{LOCK_FILE, Location, Lock, Sources};
use super::unsaved::{Unsaved, with_unsaved};
use super::vault::Vault;
use super::{compared_tree, disk, git};
use crate::formats::yaml;
use crate::model::{AwsAccess, AwsItem, SealedKey, Value};
use crate::model::{
    ChartVersion, Checkout, Code, Error, GitState, ImageQuery, Limits, Map, Memo, ObjectQuery, Result, SecretQuery,
    Source, TreePath, World, error, tracing,
};

pub struct Host {
    pub limits: Limits,
    /// Makes random values repeatable.
    pub seed: Option<String>,
    /// Stops the clock.
    pub now: Option<Timestamp>,
    pub offline: bool,
    /// Allows HTTP without TLS beyond loopback.
    pub plain_http: bool,
    /// `None` allows all. Like the other network settings, it must be set before the first request.
    pub allowed_hosts: Option<AllowedHosts>,
    /// How long a server may stay silent.
    pub timeout: Duration,
    /// Certificate authorities to trust beside the system's, as PEM.
    pub authorities: Vec<u8>,
    /// See [`World::reveals_secrets`].
    pub reveals_secrets: bool,
    /// See [`World::stand_in_for_booleans`].
    pub stand_in_for_booleans: Option<bool>,
    /// See [`World::makes_real_keys`].
    pub makes_real_keys: bool,
    /// See [`World::is_tracing`].
    pub is_tracing: bool,
    /// What an editor shows in place of files of the working tree.
    pub unsaved: Unsaved,
    pub(super) vault: Vault,
    pub(super) aws: Aws,
    data_keys: Memo<SealedKey, Result<Option<Vec<u8>>>>,
    pub sources: Sources,
    /// The cluster, with `--live`.
    pub live: Option<Live>,
    /// Shows a warning at once.
    pub warn: fn(Error),
    http: OnceLock<Arc<Client>>,
    /// Stands in for the seed within this process.
    run_key: Option<[u8; 32]>,
    objects: RecordedObjects,
    folders: Vec<Folder>,
    git_checkouts: Memo<PathBuf, Result<Option<Arc<GitCheckout>>>>,
    git_states: Memo<TreePath, Result<GitState>>,
    revisions: Memo<(TreePath, String), Result<Checkout>>,
    pinned_revisions: Memo<(TreePath, String), Result<Option<Checkout>>>,
}

/// A folder that the user named, which git may know more about.
struct Folder {
    root: TreePath,
    path: PathBuf,
    /// Set if `root` shows a revision and not the working tree.
    commit: Option<String>,
}

impl Host {
    pub fn new() -> Host {
        Host {
            limits: Limits::DEFAULT,
            seed: None,
            run_key: None,
            now: None,
            offline: false,
            plain_http: false,
            allowed_hosts: None,
            timeout: Duration::from_secs(30),
            authorities: Vec::new(),
            reveals_secrets: true,
            stand_in_for_booleans: None,
            makes_real_keys: true,
            is_tracing: false,
            unsaved: Unsaved::default(),
            vault: Vault::default(),
            aws: Aws::default(),
            data_keys: Memo::default(),
            http: OnceLock::new(),
            objects: RecordedObjects::default(),
            sources: Sources::default(),
            live: None,
            warn: drop,
            folders: Vec::new(),
            git_checkouts: Memo::default(),
            git_states: Memo::default(),
            revisions: Memo::default(),
            pinned_revisions: Memo::default(),
        }
    }

    /// Makes a second render in this process see the same clock and random values as the first.
    pub fn repeat_within_run(&mut self) -> Result<()> {
        (self.run_key, self.now) = (Some(self.random_key(&[])?), Some(self.now()));
        Ok(())
    }

    /// A folder as a tree of its own: its working tree, or a git revision of it.
    pub fn open(&mut self, folder: &Path, revision: Option<&str>) -> Result<TreePath> {
        let (root, path) = disk::confined(folder)?;
        let (root, commit) = match revision.map(|name| git::revision(&path, name)).transpose()? {
            Some(checkout) => (checkout.root, Some(checkout.commit)),
            None => (with_unsaved(root, &path, &self.unsaved), None),
        };
        self.folders.push(Folder { root: root.clone(), path, commit });
        Ok(root)
    }

    /// A working tree from [`Host::open`], without the files that git ignores.
    pub fn without_ignored(&mut self, root: &TreePath) -> Result<TreePath> {
        let Some(path) = self.folders.iter().find(|folder| folder.root == *root).map(|folder| folder.path.clone())
        else {
            return Ok(root.clone());
        };
        let Some(checkout) = self.git_checkout_around(&path)? else { return Ok(root.clone()) };
        let root = git::working_tree::without_ignored(root.clone(), &path, checkout, self.warn)?;
        self.folders.push(Folder { root: root.clone(), path, commit: None });
        Ok(root)
    }

    /// The git checkout that an absolute folder lies in. It is opened once, since that reads all of git's settings.
    pub(super) fn git_checkout_around(&self, folder: &Path) -> Result<Option<Arc<GitCheckout>>> {
        self.git_checkouts.get_by(folder, || Ok(GitCheckout::around(folder)?.map(Arc::new)))
    }

    /// A root from [`Host::open`] or [`Host::without_ignored`], which now notes its differences from `old_side`.
    pub fn compared_with(&mut self, root: &TreePath, old_side: &TreePath) -> TreePath {
        let compared = compared_tree::compared(root, old_side);
        if let Some(Folder { path, commit, .. }) = self.folders.iter().find(|folder| folder.root == *root) {
            self.folders.push(Folder { root: compared.clone(), path: path.clone(), commit: commit.clone() });
        }
        compared
    }

    /// Another revision of the working tree at `root`; the folder as it is, if it is no checkout.
    pub(super) fn revision(&self, root: &TreePath, revision: &str) -> Result<Checkout> {
        match self.checkout_at(root).filter(|_| !matches!(revision, "" | "HEAD")) {
            Some((path, _)) => {
                self.revisions.get((root.clone(), revision.to_owned()), || git::revision(&path, revision))
            }
            None => Ok(Checkout { root: root.clone(), commit: self.git_state(root)?.commit.unwrap_or_default() }),
        }
    }

    /// Answers for a chart repository, a git repository or the files below an address from `folder`.
    pub fn add_mirror(&mut self, url: &str, folder: TreePath) {
        self.sources.mirrors.add(url, Location::Folder(folder));
    }

    /// The same, from another server.
    pub fn add_url_mirror(&mut self, url: &str, mirror: &str) {
        self.sources.mirrors.add(url, Location::Url(mirror.to_owned()));
    }

    /// Takes the `pattern.lock` in `folder`, if there is one.
    pub fn obey_lock_in(&mut self, folder: &TreePath) -> Result<()> {
        let file = folder.join(LOCK_FILE)?;
        self.sources.lock = file.exists().then(|| Lock::parse(&yaml::as_plain_utf8(&file.source()?)?)).transpose()?;
        Ok(())
    }

    /// Lets `lookup` find the objects in a file, or in a folder of files.
    pub fn add_objects(&mut self, path: &str) -> Result<()> {
        if Path::new(path).is_dir() {
            return self.objects.add_folder(&disk::current_folder()?.join(path)?, 0, &self.limits);
        }
        self.objects.add_file(&Source::new(path, disk::read_argument(path)?), &self.limits)
    }

    /// The client for addresses that a repository names.
    pub(super) fn http(&self) -> &Arc<Client> {
        self.http.get_or_init(|| Arc::new(self.client(Tls::default())))
    }

    /// A client for a service that the user or operator named, such as Vault or a cluster. Its origin need not be
    /// among the allowed hosts; where it redirects to must be.
    pub fn service_client(&self, url: &str, tls: Tls) -> Result<Client> {
        Ok(self.client(tls).for_service(Address::parse(url)?.origin))
    }

    pub(super) fn client(&self, mut tls: Tls) -> Client {
        if !tls.only_these && !self.authorities.is_empty() {
            tls.authorities = [&tls.authorities[..], &self.authorities].join(&b'\n');
        }
        let Host { offline, plain_http, timeout, .. } = *self;
        let (allowed_hosts, limits) = (self.allowed_hosts.clone(), self.limits.clone());
        Client::new(Policy { offline, plain_http, allowed_hosts, timeout, limits }, tls)
    }

    /// The path of the checkout at `root`, with the commit that `root` shows in place of its working tree.
    fn checkout_at(&self, root: &TreePath) -> Option<(PathBuf, Option<&String>)> {
        let (folder, rest) = self.folders.iter().find_map(|folder| Some((folder, root.below(&folder.root)?)))?;
        let path = if rest.is_empty() { folder.path.clone() } else { folder.path.join(rest) };
        ((rest.is_empty() || folder.commit.is_none()) && git::is_checkout(&path))
            .then_some((path, folder.commit.as_ref()))
    }
}

impl World for Host {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }

    /// With a fixed clock it is UTC, so that the output is the same on every machine.
    fn time_zone(&self) -> TimeZone {
        let zone = match self.variable("TZ") {
            _ if self.now.is_some() => None,
            Some(name) => TimeZone::get(name.trim_start_matches(':')).ok(),
            None => std::fs::read("/etc/localtime").ok().and_then(|data| TimeZone::tzif("Local", &data).ok()),
        };
        zone.unwrap_or(TimeZone::UTC)
    }

    fn stand_in_for_booleans(&self) -> Option<bool> {
        self.stand_in_for_booleans
    }

    fn makes_real_keys(&self) -> bool {
        self.makes_real_keys
    }

    fn is_tracing(&self) -> bool {
        tracing::choice().unwrap_or(self.is_tracing)
    }

    fn reveals_secrets(&self) -> bool {
        self.reveals_secrets && !super::rehearsal::is_on()
    }

    fn unwrap_data_key(&self, copy: &SealedKey) -> Result<Option<Vec<u8>>> {
        self.data_keys.get(copy.clone(), || super::data_keys::unwrap(self, copy))
    }

    fn aws_secret(&self, item: &AwsItem, access: &AwsAccess) -> Result<Value> {
        self.aws.read(self, item, access).map_err(|failure| failure.with_code(Code::SecretUnavailable))
    }

    fn vault_secret(&self, query: SecretQuery<'_>) -> Result<Map> {
        self.vault.read(self, query).map_err(|failure| failure.with_code(Code::SecretUnavailable))
    }

    fn is_seeded(&self) -> bool {
        self.seed.is_some()
    }

    fn random_key(&self, scope: &[&[u8]]) -> Result<[u8; 32]> {
        let Some(seed) = self.seed.as_ref().map(String::as_bytes).or(self.run_key.as_ref().map(|key| &key[..])) else {
            let mut key = [0; 32];
            getrandom::fill(&mut key).map_err(|cause| error!("the system gives no random bytes: {cause}"))?;
            return Ok(key);
        };
        let mut mac = Hmac::<Sha256>::new_from_slice(seed).expect("HMAC takes a key of any length");
        for part in scope {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        Ok(mac.finalize().into_bytes().into())
    }

    fn memory_in_use(&self) -> Option<usize> {
        super::memory::in_use()
    }

    fn lookup(&self, query: ObjectQuery<'_>) -> Result<Map> {
        match (self.objects.find(query), &self.live) {
            (recorded, Some(live)) if recorded.is_empty() => live.lookup(self, query),
            (recorded, _) => Ok(recorded),
        }
    }

    fn has_looked_into_cluster(&self) -> bool {
        self.live.as_ref().is_some_and(Live::has_looked_up)
    }

    fn cluster_facts(&self) -> Result<Option<Map>> {
        self.live.as_ref().map(|live| live.facts(self)).transpose()
    }

    fn has_lock(&self) -> bool {
        self.sources.lock.is_some() || self.sources.is_recording()
    }

    fn chart(&self, repository: &str, name: &str, constraint: &str) -> Result<ChartVersion> {
        self.find_chart(repository, name, constraint)
    }

    fn image(&self, repository: &str, query: ImageQuery<'_>) -> Result<String> {
        self.find_image(repository, query)
    }

    fn git(&self, url: &str, revision: &str) -> Result<Checkout> {
        self.find_revision(url, revision)
    }

    fn git_reference(&self, url: &str, reference: &str) -> Result<Checkout> {
        self.find_revision(url, &self.unambiguous_name(url, reference)?)
    }

    fn git_state(&self, root: &TreePath) -> Result<GitState> {
        self.git_states.get(root.clone(), || {
            let Some((path, commit)) = self.checkout_at(root) else { return Ok(GitState::default()) };
            let state = self.git_checkout_around(&path)?.map(|checkout| checkout.state()).unwrap_or_default();
            Ok(GitState { commit: commit.cloned().or(state.commit), ..state })
        })
    }

    fn pinned_revision(&self, root: &TreePath, revision: &str) -> Result<Option<Checkout>> {
        self.pinned_revisions.get((root.clone(), revision.to_owned()), || {
            let Some((path, _)) = self.checkout_at(root) else { return Ok(None) };
            let commit = self.git_checkout_around(&path)?.and_then(|clone| clone.pinned_commit(revision));
            commit.map(|commit| git::folder_at(&path, &commit, revision)).transpose()
        })
    }

    fn download(&self, url: &str) -> Result<Bytes> {
        self.find_file(url)
    }
}
