//! Remote charts, git repositories, files and images.
//!
//! Each is found in two steps. A question such as a range becomes a pin: from the lock, else from the server, else
//! from the cache's memory of the last answer. The pin names content, which the cache holds or a download brings.

mod cache;
mod chart_index;
mod charts;
mod credentials;
mod digest;
mod git_servers;
mod images;
mod lock;
mod mirrors;
mod registry;
mod repositories;
mod vendor;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;

pub use self::cache::{Cache, Shelf};
pub use self::credentials::{Credentials, Login, Repository, covers};
use self::digest::Digest;
pub use self::lock::{LOCK_FILE, Lock, Renewal};
use self::lock::{Pin, Section, Wanted};
use self::mirrors::Mirrors;
pub use self::mirrors::{EVERYTHING, Location};
pub use self::vendor::vendor;
use super::http::{Address, Client, Request, Response};
use super::{Host, ssh};
use crate::formats::repository_url::{redacted, ssh_as_https, without_credentials};
use crate::model::{Error, Memo, Result, TreePath, error, locked};

#[derive(Default)]
pub struct Sources {
    pub mirrors: Mirrors,
    pub credentials: Credentials,
    pub lock: Option<Lock>,
    /// The entries of the lock that are not obeyed.
    pub renewal: Renewal,
    /// The run looks for what is new, so the repository's own `*` mirror must not answer.
    pub passes_over_vendor: bool,
    /// Set while `lock` or `vendor` watch a render.
    used: Option<Mutex<Used>>,
    cache: OnceLock<Cache>,
    cache_warning: OnceLock<()>,
    pins: Memo<Wanted, Result<Pin>>,
    files: Memo<Wanted, Result<Bytes>>,
    /// By the address of their entry among Helm's repositories.
    clients: Memo<String, Result<Arc<Client>>>,
    charts: charts::Charts,
    repositories: repositories::Repositories,
    registries: registry::Registries,
}

/// The sources that a run asked for.
#[derive(Clone, Default)]
pub struct Used(BTreeMap<Wanted, (Pin, Content)>);

#[derive(Clone)]
enum Content {
    Bytes(Bytes),
    Tree(TreePath),
    Nothing,
}

impl Used {
    pub fn to_lock(&self) -> Lock {
        Lock(self.0.iter().map(|(wanted, (pin, _))| (wanted.clone(), pin.clone())).collect())
    }

    pub fn has_images_beyond(&self, lock: Option<&Lock>) -> bool {
        let is_image = |wanted: &&Wanted| matches!(wanted.section, Section::Images | Section::ImageTags);
        self.0.keys().filter(is_image).any(|wanted| lock.is_none_or(|lock| !lock.0.contains_key(wanted)))
    }
}

impl Sources {
    /// From now on, [`Sources::used`] learns of every source.
    pub fn start_recording(&mut self) {
        self.used = Some(Mutex::default());
    }

    pub fn used(&self) -> Used {
        self.used.as_ref().map(|used| locked(used).clone()).unwrap_or_default()
    }

    pub(super) fn is_recording(&self) -> bool {
        self.used.is_some()
    }

    fn pinned(&self, wanted: &Wanted) -> Option<&Pin> {
        self.lock.as_ref()?.0.get(wanted).filter(|_| !self.renewal.covers(wanted))
    }
}

impl Host {
    pub(super) fn find_file(&self, url: &str) -> Result<Bytes> {
        let wanted = Wanted::new(Section::Files, without_credentials(url), "");
        self.sources.files.get(wanted.clone(), || {
            let bytes = match self.sources.mirrors.of_file(url)? {
                Some(Location::Folder(file)) => {
                    let locked = self.locked(&wanted);
                    let bytes = vendor::as_locked(file, locked).read()?;
                    check_locked(&wanted, locked, &Digest::of(&bytes)).map(|()| bytes)
                }
                Some(Location::Url(mirror)) => self.file_on_server(&wanted, &mirror),
                None => self.file_on_server(&wanted, url).map_err(|error| {
                    self.advise_mirror(
                        error,
                        url.split('?').next().and_then(|path| path.rsplit_once('/')).map_or(url, |(base, _)| base),
                    )
                }),
            }?;
            self.record(&wanted, Pin::of("", Digest::of(&bytes)), Content::Bytes(bytes.clone()));
            Ok(bytes)
        })
    }

    fn file_on_server(&self, wanted: &Wanted, url: &str) -> Result<Bytes> {
        let mut fresh = None;
        let pin = self.pin(wanted, url, || Ok(Pin::of("", self.keep(url, fresh.insert(self.fetch(url)?.body)))))?;
        fresh.map_or_else(|| self.content(wanted, url, &pin, || Ok(self.fetch(url)?.body)), Ok)
    }

    /// A successful answer straight from the server, with no mirror, lock or cache.
    pub fn fetch(&self, url: &str) -> Result<Response> {
        self.expect_success(self.send(Request::get(url)?)?)
    }

    /// With the login and the certificates that the user keeps for its address.
    fn send(&self, request: Request) -> Result<Response> {
        self.send_as(None, request)
    }

    /// The same, with those of another address on that origin.
    fn send_as(&self, address: Option<&Address>, request: Request) -> Result<Response> {
        let address = address.unwrap_or(request.address()).clone();
        self.http().permit(request.address())?;
        let login = if request.is_authorized() { None } else { self.authorization(&address)? };
        self.client_for(&address)?.send(&login.into_iter().fold(request, Request::authorization))
    }

    fn authorization(&self, address: &Address) -> Result<Option<String>> {
        Ok(self.sources.credentials.login(address)?.map(|login| login.basic()))
    }

    fn client_for(&self, address: &Address) -> Result<Arc<Client>> {
        let Some(entry) = self.sources.credentials.repository(address)? else { return Ok(self.http().clone()) };
        let own = || Ok(entry.tls()?.map_or_else(|| self.http().clone(), |tls| Arc::new(self.client(tls))));
        self.sources.clients.get(entry.url.clone(), own)
    }

    fn expect_success(&self, response: Response) -> Result<Response> {
        let origin = &response.address.origin;
        match response.status {
            401 | 403 => Err(response.refusal().into_unavailable().hint(format!(
                "give a login in `PATTERN_AUTH_HOSTNAME={origin}`, `PATTERN_AUTH_USERNAME` and `PATTERN_AUTH_PASSWORD`"
            ))),
            _ => response.success(),
        }
    }

    fn advise_mirror(&self, error: Error, url: &str) -> Error {
        let is_helpful = error.is_outage() || !url.contains("://") || !url.starts_with(['h', 'o']);
        if is_helpful {
            error.hint(format!("point to a local copy with `--mirror {}=FOLDER`", redacted(url)))
        } else {
            error
        }
    }

    /// The lock's answer. Where there is a lock, a source that it lacks earns a warning.
    fn locked(&self, wanted: &Wanted) -> Option<&Pin> {
        let pin = self.sources.pinned(wanted);
        if pin.is_none() && self.sources.lock.is_some() && !self.sources.is_recording() {
            (self.warn)(error!("the {wanted} is not in `{LOCK_FILE}`").hint("add it with `pattern lock`"));
        }
        pin
    }

    /// `resolve` asks the server `at`.
    fn pin(&self, wanted: &Wanted, at: &str, resolve: impl FnOnce() -> Result<Pin>) -> Result<Pin> {
        self.sources.pins.get(wanted.clone(), || {
            if let Some(pin) = self.locked(wanted) {
                return Ok(pin.clone());
            }
            match resolve() {
                Ok(pin) => {
                    let text = serde_json::to_vec(&pin).expect("strings can be written");
                    self.store(Shelf::Answers, &key_at(at, &wanted.to_string()), &[&text]);
                    Ok(pin)
                }
                // What goes into a lock must be fresh, unless the user chose to be offline.
                Err(failure) if failure.is_outage() && (self.offline || !self.sources.is_recording()) => {
                    let Some(pin) = self.last_answer(wanted, at) else { return Err(failure) };
                    if !self.offline {
                        (self.warn)(error!("the {wanted} is taken as it last was: {pin}").note(failure.message()));
                    }
                    Ok(pin)
                }
                Err(failure) => Err(failure),
            }
        })
    }

    /// What the server `at` last answered, if the cache remembers.
    fn last_answer(&self, wanted: &Wanted, at: &str) -> Option<Pin> {
        let answer = self.cache().read(Shelf::Answers, &key_at(at, &wanted.to_string()));
        let pin: Pin = serde_json::from_slice(&answer.filter(|_| self.may_use_cache_for(at))?).ok()?;
        pin.is_valid(wanted.section).then_some(pin)
    }

    /// What a pin names, from the server `at`. Nothing enters the cache or a render unchecked.
    fn content(&self, wanted: &Wanted, at: &str, pin: &Pin, download: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let expected = pin.content();
        let has_receipt = || self.cache().read(Shelf::Answers, &key_at(at, expected.hex())).is_some();
        if self.may_use_cache_for(at)
            && has_receipt()
            && let Some(bytes) = self.cache().content(&expected)
        {
            return Ok(bytes);
        }
        let bytes = download()?;
        let found = Digest::of(&bytes);
        check_locked(wanted, self.sources.pinned(wanted), &found)?;
        if found != expected {
            return Err(error!("the {wanted} does not have the digest that its repository lists")
                .note(format!("listed: {expected}"))
                .note(format!("found: {found}, in {} bytes", bytes.len()))
                .hint("the file is damaged, or was replaced without a new index; tell the repository's owner"));
        }
        self.keep(at, &bytes);
        Ok(bytes)
    }

    /// Puts a download into the cache, with a receipt which shows that the server `at` has handed it out.
    fn keep(&self, at: &str, bytes: &[u8]) -> Digest {
        let digest = Digest::of(bytes);
        self.store(Shelf::Content, &digest, &[bytes]);
        self.store(Shelf::Answers, &key_at(at, digest.hex()), &[]);
        digest
    }

    /// Whether the operator allows the server `at`. What it once sent is otherwise as far out of reach as it is.
    fn may_use_cache_for(&self, at: &str) -> bool {
        let Some(allowed) = &self.allowed_hosts else { return true };
        let over_https = ssh_as_https(at);
        let target = ssh::Address::parse(at).and_then(|address| ssh::Target::of(address).ok());
        if target.is_some_and(|target| target.origins().iter().any(|origin| allowed.allows(origin))) {
            return true;
        }

        let at = over_https.as_deref().unwrap_or(at);
        let address = match at.split_once("://") {
            Some(("oci", repository)) => registry::address_of_server(repository),
            Some(_) => Address::parse(at),
            None => registry::address_of_server(at),
        };
        address.is_ok_and(|address| allowed.allows(&address.origin))
    }

    fn cache(&self) -> &Cache {
        self.sources.cache.get_or_init(Cache::find)
    }

    /// A cache that cannot be written costs time, not the render.
    fn store(&self, shelf: Shelf, key: &Digest, parts: &[&[u8]]) {
        if let Err(failure) = self.cache().write(shelf, key, parts) {
            self.sources.cache_warning.get_or_init(|| (self.warn)(failure.prefixed("downloads are not kept")));
        }
    }

    fn record(&self, wanted: &Wanted, pin: Pin, content: Content) {
        if let Some(used) = &self.sources.used {
            locked(used).0.insert(wanted.clone(), (pin, content));
        }
    }
}

/// The cache's key for something that came from the address `at`, with the login or token that is written in it.
///
/// One sidecar serves many repositories. To know a digest or a commit must not be enough to get what another fetched.
fn key_at(at: &str, what: &str) -> Digest {
    let address = at.trim().trim_start_matches("oci://").trim_end_matches('/').trim_end_matches(".git");
    Digest::of(format!("{what}\n{address}").as_bytes())
}

fn check_locked(wanted: &Wanted, locked: Option<&Pin>, found: &Digest) -> Result<()> {
    let Some(pin) = locked.filter(|pin| pin.content() != *found) else { return Ok(()) };
    Err(error!("the {wanted} does not have the digest in `{LOCK_FILE}`")
        .note(format!("locked: {}", pin.digest))
        .note(format!("found: {found}"))
        .hint(format!("if you trust the change, run `pattern lock --update {}`", wanted.name())))
}
