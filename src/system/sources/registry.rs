//! The pulling half of the OCI distribution API: tags, manifests and blobs, behind Basic or token authentication.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde::Deserialize;

use super::credentials::Login;
use super::digest::Digest;
use crate::formats::image_name::is_repository_path;
use crate::model::{FastMap, Memo, Result, bail, error, locked};
use crate::system::Host;
use crate::system::http::{Address, Client, DOCKER_HUB, Request, Response, escape};

/// Without the two kinds of index, a registry answers with one platform's image.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const MOST_PAGES: usize = 1000;

#[derive(Default)]
pub struct Registries {
    /// By host.
    schemes: Memo<String, Result<&'static str>>,
    /// The `Authorization` that each repository last accepted.
    passes: Mutex<FastMap<String, String>>,
}

#[derive(Deserialize)]
pub struct Manifest {
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    /// Only an index has them.
    pub manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
pub struct Descriptor {
    #[serde(default, rename = "mediaType")]
    pub media_type: String,
    digest: String,
    #[serde(default)]
    pub platform: FastMap<String, serde_json::Value>,
}

impl Descriptor {
    pub fn digest(&self) -> Result<Digest> {
        Digest::parse(&self.digest).ok_or_else(|| error!("the registry names a digest that is not SHA-256"))
    }
}

/// One repository of a registry.
pub struct Registry<'a> {
    host: &'a Host,
    client: Arc<Client>,
    /// The registry's origin, with the repository as its path.
    address: Address,
}

/// `docker.io` itself is a web site, and no registry.
fn contacted_name(server: &str) -> &str {
    if server == "docker.io" { DOCKER_HUB } else { server }
}

/// The server that holds `host/path`.
pub fn address_of_server(name: &str) -> Result<Address> {
    let authority = name.split('/').next().unwrap_or_default();
    Address::parse(&format!("https://{}", contacted_name(authority.rsplit('@').next().unwrap_or_default())))
}

impl<'a> Registry<'a> {
    /// `name` is `host/path`.
    pub fn open(host: &'a Host, name: &str) -> Result<Registry<'a>> {
        let Some((server, path)) = name.split_once('/').filter(|(_, path)| is_repository_path(path)) else {
            bail!(
                "`{}` is not a repository in a registry",
                crate::formats::repository_url::redacted(&format!("oci://{name}"))
            );
        };
        let (login, server) = server.split_at(server.rfind('@').map_or(0, |at| at + 1));
        let server = contacted_name(server);
        let secure = Address::parse(&format!("https://{server}/{path}"))?;
        let client = host.client_for(&secure)?;
        let scheme = host.sources.registries.schemes.get(server.to_owned(), || {
            if !secure.origin.is_loopback() && !host.plain_http {
                return Ok("https");
            }
            let ping = |scheme: &str| client.send(&Request::get(&format!("{scheme}://{server}/v2/"))?);
            // A server that does speak TLS answers plain HTTP with 400.
            let speaks_plain = || ping("http").is_ok_and(|response| response.status != 400);
            ping("https").map(|_| "https").or_else(|failure| if speaks_plain() { Ok("http") } else { Err(failure) })
        })?;
        Ok(Registry { host, client, address: Address::parse(&format!("{scheme}://{login}{server}/{path}"))? })
    }

    fn request(&self, rest: &str) -> Result<Request> {
        self.address.follow(&format!("/v2{}/{rest}", self.address.path())).map(Request::to)
    }

    fn manifest_request(&self, reference: &str) -> Result<Request> {
        let reference = Digest::parse(reference)
            .filter(|_| reference.contains(':'))
            .map_or_else(|| escape(reference), |digest| digest.to_string());
        Ok(self.request(&format!("manifests/{reference}"))?.header("accept", MANIFEST_TYPES))
    }

    /// A `HEAD` does not count against Docker Hub's limit on pulls.
    pub fn digest_of(&self, tag: &str) -> Result<Digest> {
        let request = self.manifest_request(tag)?;
        let head = self.send(request.clone().head())?;
        match head.header("docker-content-digest").and_then(Digest::parse).filter(|_| head.is_success()) {
            Some(digest) => Ok(digest),
            None => {
                let response = self.fetch(request)?;
                response.json::<Manifest>().map(|_| Digest::of(&response.body))
            }
        }
    }

    /// Fails if the tag exists and names another manifest. As in Helm, a tag that is gone does not matter.
    pub fn check_tag(&self, tag: &str, digest: &str) -> Result<()> {
        let response = self.send(self.manifest_request(tag)?)?;
        let found = Digest::of(&response.body);
        if response.is_success() && found.to_string() != digest {
            return Err(error!("the tag `{tag}` does not have the digest that is written beside it")
                .note(format!("written: {digest}"))
                .note(format!("found: {found}")));
        }
        Ok(())
    }

    /// By tag or by digest.
    pub fn manifest(&self, reference: &str) -> Result<Manifest> {
        let response = self.fetch(self.manifest_request(reference)?)?;
        if reference.contains(':') && Digest::of(&response.body).to_string() != reference {
            bail!("the manifest at `{}` does not have that digest", response.address);
        }
        response.json()
    }

    /// The caller checks it.
    pub fn blob(&self, digest: &Digest) -> Result<Bytes> {
        Ok(self.fetch(self.request(&format!("blobs/{digest}"))?)?.body)
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut request) = (Vec::new(), self.request("tags/list")?);
        for _ in 0..MOST_PAGES {
            let response = self.fetch(request)?;
            tags.extend(response.json::<Page>()?.tags.unwrap_or_default());
            let links = response.header("link").unwrap_or_default().split('<').filter_map(|link| link.split_once('>'));
            match links.into_iter().find(|(_, relation)| relation.contains("next")) {
                Some((next, _)) => request = Request::to(response.address.follow(next)?),
                None => return Ok(tags),
            }
        }
        bail!("the tags of `{}` fill more than {MOST_PAGES} pages", self.address)
    }

    fn fetch(&self, request: Request) -> Result<Response> {
        let response = self.send(request)?;
        match response.status {
            401 | 403 => Err(self.denied(&response)),
            404 => Err(response.refusal().hint("check the name and the tag")),
            _ => response.success(),
        }
    }

    fn denied(&self, response: &Response) -> crate::model::Error {
        response.refusal().into_unavailable().note("the repository is private, or does not exist").hint(format!(
            "run `docker login {0}`, or set `PATTERN_AUTH_HOSTNAME={0}`, `PATTERN_AUTH_USERNAME` and `PATTERN_AUTH_PASSWORD`",
            self.address.origin
        ))
    }

    fn send(&self, request: Request) -> Result<Response> {
        if request.address().origin != self.address.origin {
            return self.client.send(&request);
        }
        let passes = || locked(&self.host.sources.registries.passes);
        let pass = passes().get(&self.address.full()).cloned();
        let response = self.client.send(&pass.into_iter().fold(request.clone(), Request::authorization))?;
        // The storage that a blob is redirected to may not ask for the registry's login.
        let is_challenge = response.status == 401 && response.address.origin == self.address.origin;
        let Some(challenge) = response.header("www-authenticate").filter(|_| is_challenge) else { return Ok(response) };
        let Some(pass) = self.pass_for(challenge)? else { return Ok(response) };
        passes().insert(self.address.full(), pass.clone());
        self.client.send(&request.authorization(pass))
    }

    fn pass_for(&self, challenge: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let login = match self.address.login() {
            Some(written) => Login::split(written),
            None => self.host.sources.credentials.registry_login(&self.address)?,
        };
        let is_bearer = challenge.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer"));
        let Some(realm) = parameter(challenge, "realm").filter(|_| is_bearer) else {
            return Ok(login.map(|login| login.basic()));
        };
        let service = Address::parse(realm)?;
        if self.address.origin.is_secure && !service.origin.is_secure {
            bail!("the registry `{}` names the token service `{service}`, which has no TLS", self.address.origin);
        }
        // A registry behind a path, or one that mirrors another, knows the repository under a name of its own.
        let usual_scope = format!("repository:{}:pull", &self.address.path()[1..]);
        let scopes = parameter(challenge, "scope").filter(|scopes| !scopes.is_empty()).unwrap_or(&usual_scope);
        let mut query = format!("service={}", escape(parameter(challenge, "service").unwrap_or_default()));
        query.extend(scopes.split_whitespace().map(|scope| format!("&scope={}", escape(scope))));
        let request = match login.as_ref().and_then(|login| login.refresh_token()) {
            Some(token) => Request::to(service).post(
                "application/x-www-form-urlencoded",
                format!("{query}&client_id=pattern&grant_type=refresh_token&refresh_token={}", escape(token)),
            ),
            None => {
                let request = Request::get(&format!("{realm}{}{query}", if realm.contains('?') { '&' } else { '?' }))?;
                login.iter().map(|login| login.basic()).fold(request, Request::authorization)
            }
        };
        let response = self.client.send(&request);
        let response =
            response.map_err(|error| error.note(format!("it is the token service of `{}`", self.address.origin)))?;
        if matches!(response.status, 401 | 403) {
            return Err(self.denied(&response));
        }
        let grant: Grant = response.success()?.json()?;
        Ok(grant.token.filter(|token| !token.is_empty()).or(grant.access_token).map(|token| format!("Bearer {token}")))
    }
}

/// From `Bearer realm="…",service="…"`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let starts = challenge.match_indices(name).filter(|(at, _)| challenge[..*at].ends_with([' ', ',']));
    let value = starts.into_iter().find_map(|(at, _)| challenge[at + name.len()..].strip_prefix('='))?;
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(',').next(),
    }
}
