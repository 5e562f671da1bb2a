//! Charts from mirror folders, `index.yaml` repositories and registries.

use std::sync::Arc;

use bytes::Bytes;

use super::cache::Shelf;
use super::chart_index::{Release, Releases, choose_version};
use super::digest::Digest;
use super::lock::{Pin, Section, Wanted};
use super::mirrors::{Location, repository_key};
use super::registry::Registry;
use super::{Content, check_locked, vendor};
use crate::formats::repository_url::redacted;
use crate::formats::semver::{Version, is_strict};
use crate::model::{ChartVersion, Error, Memo, MemoryTree, Result, Source, TreePath, bail, error, paths};
use crate::system::Host;
use crate::system::http::{Address, Request};

const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

#[derive(Default)]
pub struct Charts {
    in_folders: Memo<TreePath, Result<Arc<Source>>>,
    on_servers: Memo<String, Result<Arc<Source>>>,
    /// By the index's identity and the chart's name.
    releases: Memo<(usize, String), Result<Releases>>,
    /// One place for each archive, so that it is unpacked once.
    archives: Memo<(String, Digest), Result<TreePath>>,
    chosen: Memo<Wanted, Result<ChartVersion>>,
}

/// A repository on a server.
enum Server<'a> {
    Index {
        url: &'a str,
        is_mirror: bool,
    },
    /// `host/path`, with the chart's name.
    Registry(String, Tags),
}

/// Which of a registry's tags count as versions.
#[derive(Clone, Copy, PartialEq)]
enum Tags {
    /// Helm takes only the likes of `1.2.3`, so that a date or a short commit of digits is no version.
    Strict,
    /// Argo CD takes `v1.2` and `20260101` too, and any tag that is asked for by its name.
    Loose,
}

impl Host {
    pub(in crate::system) fn find_chart(&self, repository: &str, name: &str, range: &str) -> Result<ChartVersion> {
        let alias = repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:"));
        let named = alias.map(|alias| self.sources.credentials.url_named(alias)).transpose()?.flatten();
        let repository = named.as_deref().unwrap_or(repository).trim();
        let (name, range) = split_reference(name, range);
        let range = &*range;
        let wanted = Wanted::new(Section::Charts, format!("{}/{name}", repository_key(repository)), range);
        self.sources.charts.chosen.get(wanted.clone(), || match self.sources.mirrors.of_repository(repository)? {
            Some(Location::Folder(folder)) => self
                .chart_in_folder(&wanted, &folder, name)
                .map_err(|error| error.within(format!("`{folder}`, the mirror of `{}`", redacted(repository)))),
            Some(Location::Url(mirror)) => self.chart_on_server(&wanted, &mirror, true, name),
            None => self
                .chart_on_server(&wanted, repository, false, name)
                .map_err(|error| self.advise_mirror(error, repository)),
        })
    }

    fn releases(&self, index: &Arc<Source>, name: &str) -> Result<Releases> {
        let key = (Arc::as_ptr(index).addr(), name.to_owned());
        self.sources.charts.releases.get(key, || Releases::read(index, name, &self.limits))
    }

    fn chart_in_folder(&self, wanted: &Wanted, folder: &TreePath, name: &str) -> Result<ChartVersion> {
        let index = self.sources.charts.in_folders.get(folder.clone(), || folder.join("index.yaml")?.source())?;
        let (releases, locked) = (self.releases(&index, name)?, self.locked(wanted));
        let release = match locked {
            Some(pin) => {
                releases.choose(name, &pin.version).map_err(|error| error.note("`pattern.lock` names that version"))?
            }
            None => releases.choose(name, &wanted.selector)?,
        };
        let archive = vendor::as_locked(folder.join(paths::base(release.url))?, locked);
        if locked.is_some() || self.sources.is_recording() {
            let bytes = archive.read()?;
            let digest = Digest::of(&bytes);
            check_locked(wanted, locked, &digest)?;
            self.record(wanted, Pin::of(release.version, digest), Content::Bytes(bytes));
        }
        Ok(ChartVersion { archive, version: release.version.to_owned() })
    }

    fn chart_on_server(&self, wanted: &Wanted, url: &str, is_mirror: bool, name: &str) -> Result<ChartVersion> {
        let server = Server::at(url, is_mirror, name)?;
        let in_repository = |error: Error| error.within(format!("the chart repository `{}`", redacted(url)));
        let pin =
            self.pin(wanted, url, || self.resolve_chart(&server, name, &wanted.selector)).map_err(in_repository)?;
        let archive = self.sources.charts.archives.get((wanted.source.clone(), pin.content()), || {
            let bytes = self.content(wanted, url, &pin, || match &server {
                Server::Registry(repository, _) => Registry::open(self, repository)?.blob(&pin.content()),
                Server::Index { url, is_mirror } => {
                    let releases = self.releases(&self.index_at(url)?, name)?;
                    self.download_release(url, *is_mirror, releases.choose(name, &pin.version)?)
                }
            });
            let file = format!("{name}-{}.tgz", pin.version).replace('/', "_");
            MemoryTree::root(redacted(url).trim_end_matches('/'), [(file.clone(), bytes?)]).join(&file)
        });
        let archive = archive.map_err(in_repository)?;
        self.record(wanted, pin.clone(), Content::Bytes(archive.read()?));
        Ok(ChartVersion { archive, version: pin.version })
    }

    fn resolve_chart(&self, server: &Server<'_>, name: &str, range: &str) -> Result<Pin> {
        match server {
            Server::Index { .. } if range.contains("sha256:") => {
                Err(error!("only a chart in a registry can be named by its digest")
                    .hint("name its version, and run `pattern lock`"))
            }
            Server::Index { url, is_mirror } => {
                let releases = self.releases(&self.index_at(url)?, name)?;
                let release = releases.choose(name, range)?;
                let digest = match Digest::parse(release.digest) {
                    Some(digest) => digest,
                    None => self.keep(url, &self.download_release(url, *is_mirror, release)?),
                };
                Ok(Pin::of(release.version, digest))
            }
            Server::Registry(repository, counted) => {
                let registry = Registry::open(self, repository)?;
                // Even `1.2` is a tag here, and no range.
                let version = if Version::parse(range).is_ok() || range.contains("sha256:") {
                    range.to_owned()
                } else {
                    // A tag cannot hold a plus sign, so Helm writes an underscore.
                    let tags: Vec<String> = registry.tags()?.iter().map(|tag| tag.replace('_', "+")).collect();
                    let is_counted = |tag: &&str| *counted == Tags::Loose || is_strict(tag);
                    let tags: Vec<&str> = tags.iter().map(String::as_str).filter(is_counted).collect();
                    tags[choose_version(&tags, &format!("chart `{name}`"), range)?].to_owned()
                };
                let reference = version.replace('+', "_");
                let manifest = match reference.split_once('@') {
                    Some((tag, digest)) => registry.check_tag(tag, digest).and_then(|()| registry.manifest(digest))?,
                    None => registry.manifest(&reference)?,
                };
                let layer = manifest.layers.iter().find(|layer| CHART_LAYERS.contains(&&*layer.media_type));
                let layer = layer.ok_or_else(|| error!("`{name}:{version}` is not a Helm chart"))?;
                Ok(Pin::of(&version, layer.digest()?))
            }
        }
    }

    /// The server is asked once in a run, and sends the index only if it differs from the one in the cache.
    fn index_at(&self, repository: &str) -> Result<Arc<Source>> {
        let address = file_in(repository, "index.yaml")?;
        self.sources.charts.on_servers.get(address.full(), || {
            let key = Digest::of(address.full().as_bytes());
            let kept = self.cache().read(Shelf::Indexes, &key).and_then(|entry| {
                // The text, a line break, then its length and its entity tag.
                let end = memchr::memrchr(b'\n', &entry)?;
                let tag = str::from_utf8(&entry[end + 1..]).ok()?.strip_prefix(&format!("{end} "))?.to_owned();
                Some((entry.slice(..end), tag))
            });
            let request = Request::to(address.clone()).compressed();
            let response =
                self.send(kept.iter().fold(request, |request, (_, tag)| request.header("if-none-match", tag)))?;
            let text = match kept {
                Some((text, _)) if response.status == 304 => text,
                stale => {
                    drop(stale);
                    let response = self.expect_success(response)?;
                    if let Some(tag) = response.header("etag") {
                        let trailer = format!("\n{} {tag}", response.body.len());
                        self.store(Shelf::Indexes, &key, &[&response.body, trailer.as_bytes()]);
                    }
                    response.body
                }
            };
            Ok(Source::generated(address.to_string(), text))
        })
    }

    fn download_release(&self, repository: &str, is_mirror: bool, release: Release<'_>) -> Result<Bytes> {
        if let Some((name, tag)) = release.url.strip_prefix("oci://").and_then(|rest| rest.rsplit_once(':')) {
            let pin = self.resolve_chart(&Server::Registry(name.to_owned(), Tags::Loose), paths::base(name), tag)?;
            return Registry::open(self, name)?.blob(&pin.content());
        }
        let (index, listed) = (file_in(repository, "index.yaml")?, file_in(repository, release.url)?);
        let is_elsewhere = listed.origin != index.origin;
        if is_elsewhere && is_mirror {
            // A copied index still names the original's host.
            let copy = self.send(Request::to(file_in(repository, paths::base(listed.path()))?))?;
            if copy.status != 404 {
                return Ok(self.expect_success(copy)?.body);
            }
        }
        let shares_login = self.sources.credentials.repository(&index)?.is_some_and(|entry| entry.pass_credentials_all);
        let login = if is_elsewhere && !shares_login { None } else { self.authorization(&index)? };
        let request = login.into_iter().fold(Request::to(listed), Request::authorization);
        let response = self.send_as(if is_elsewhere { None } else { Some(&index) }, request)?;
        Ok(self.expect_success(response)?.body)
    }
}

impl<'a> Server<'a> {
    /// Helm writes a registry with `oci://`, and Argo CD without.
    fn at(url: &'a str, is_mirror: bool, name: &str) -> Result<Server<'a>> {
        let in_registry = |path: &str, tags| Server::Registry(format!("{}/{name}", path.trim_end_matches('/')), tags);
        let host = url.split('/').next().unwrap_or_default();
        match url.split_once("://") {
            Some(("oci", path)) => Ok(in_registry(path, Tags::Strict)),
            Some((scheme, _)) if matches!(&*scheme.to_ascii_lowercase(), "http" | "https") => {
                Ok(Server::Index { url, is_mirror })
            }
            Some((scheme, _)) => Err(error!("`{scheme}://` repositories need a Helm plugin, which is not supported")
                .into_unavailable()
                .hint(format!("point to a copy with `--mirror {}=FOLDER`", redacted(url)))),
            None if host.contains(['.', ':']) && !host.starts_with(['.', '@']) && !host.starts_with("alias:") => {
                Ok(in_registry(url, Tags::Loose))
            }
            None => bail!("`{url}` is neither the address of a chart repository nor a name from `helm repo add`"),
        }
    }
}

/// Moves the tag and the digest of `NAME:TAG@DIGEST` from a chart's name to its version. Either may be absent.
fn split_reference<'a>(written: &'a str, range: &str) -> (&'a str, String) {
    let (tagged, digest) = written.split_once('@').unwrap_or((written, ""));
    let (name, tag) = tagged.split_once(':').unwrap_or((tagged, range));
    let version = match (tag, digest) {
        (_, "") => tag.trim_start_matches('@').to_owned(),
        _ if Version::parse(tag).is_ok() => format!("{tag}@{digest}"),
        _ => digest.to_owned(),
    };
    (name, version)
}

/// As in Helm, a relative link keeps the repository's query, which may be its token.
fn file_in(repository: &str, link: &str) -> Result<Address> {
    let (base, query) = repository.split_at(repository.find('?').unwrap_or(repository.len()));
    let query = if link.contains("://") || link.contains('?') { "" } else { query };
    Address::parse(&format!("{}/", base.trim_end_matches('/')))?.follow(&format!("{link}{query}"))
}
