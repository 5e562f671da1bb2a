//! Reads secrets from Vault's KV engines, and has its transit engine open the keys of sops files. The address, the login
//! and the allowed paths come from the process's own variables; nothing in a repository or an Application can change them.

mod login;

use std::sync::Arc;

use data_encoding::BASE64;

use self::login::{Convention, Login, required};
use super::http::{Client, Request, Response, Tls, escape};
use super::{Host, disk, read_file, variable};
use crate::formats::json::{self, Formatting, Numbers};
use crate::formats::{boolean, regex};
use crate::model::{Annotate, Error, KvEngine, Limits, Map, Memo, Result, SecretQuery, Value, error, secrets};

/// Reading below these would hand out the operator's own token, or what it can learn about Vault.
const NOT_SECRET_ENGINES: [&str; 3] = ["auth/", "sys/", "identity/"];

/// Nothing is contacted before the first question.
#[derive(Default)]
pub struct Vault {
    sessions: Memo<Convention, Result<Arc<Session>>>,
}

struct Session {
    client: Client,
    address: String,
    token: Option<String>,
    limits: Limits,
    /// What Vault says about the engine that a path lies in.
    mounts: Memo<String, Result<Value>>,
    /// By the API's path and the version.
    answers: Memo<(String, String), Result<Value>>,
}

impl Vault {
    /// The keys and values of a secret.
    pub fn read(&self, host: &Host, query: SecretQuery<'_>) -> Result<Map> {
        let given = query.path.trim_matches('/');
        check_shape(given)?;
        let convention = if query.engine == KvEngine::AsMounted { Convention::Vals } else { Convention::Plugin };
        let session = || self.session(host, convention);
        let (path, is_versioned) = match query.engine {
            KvEngine::Version1 => (given.to_owned(), false),
            KvEngine::Version2 => (given.to_owned(), true),
            KvEngine::AsMounted => match session()?.versioned_mount(given)? {
                Some(mount) => (with_data_segment(given, &mount), true),
                None => (given.to_owned(), false),
            },
        };
        check_allowed(&path)?;

        let data = session()?.data(&path, if is_versioned { query.version } else { "" })?;
        let pairs = if is_versioned { data.dig("data") } else { &data };
        let pairs = pairs.as_map().ok_or_else(|| {
            error!("`{path}` is no secret of a KV engine of version 2")
                .hint("for version 1, set `AVP_KV_VERSION=1` or the annotation `avp.kubernetes.io/kv-version: \"1\"`")
        })?;
        secrets::remember(&pairs.clone().into());
        Ok(pairs.clone())
    }

    /// What the transit engine at `engine` makes of a sealed data key. `None` if no Vault is set.
    pub fn decrypt(&self, host: &Host, engine: &str, key_name: &str, sealed: &str) -> Result<Option<Vec<u8>>> {
        if variable("VAULT_ADDR").is_none() {
            return Ok(None);
        }
        let path = format!("{}/decrypt/{key_name}", engine.trim_matches('/'));
        check_shape(&path)?;
        let session = self.session(host, Convention::Plugin)?;

        // The repository wrote the path, and to any other engine this request would be a write.
        let mount = session.mount(&path)?;
        let is_its_own =
            mount.dig("path").as_str().is_some_and(|top| engine.trim_matches('/').ends_with(top.trim_matches('/')));
        if mount.dig("type").as_str() != Some("transit") || !is_its_own {
            return Err(error!("`{engine}` is no transit engine of Vault"));
        }

        let response = session.post(&path, Map::new().with("ciphertext", sealed))?;
        let key = match response.status {
            200 => session.parse(&response)?.dig("data.plaintext").as_text().and_then(|text| BASE64.decode(text).ok()),
            400 => {
                return Err(error!("Vault's key `{key_name}` in `{engine}` is absent, or does not decrypt the file"));
            }
            403 => {
                return Err(error!("Vault denies using `{path}`").hint("a policy must give the token `update` there"));
            }
            _ => return Err(response.refusal()),
        };
        key.map(Some).ok_or_else(|| error!("Vault's answer for `{path}` holds no key"))
    }

    fn session(&self, host: &Host, preferred: Convention) -> Result<Arc<Session>> {
        let convention = preferred.or_other();
        self.sessions.get(convention, || Session::open(host, convention).map(Arc::new))
    }
}

fn check_shape(path: &str) -> Result<()> {
    if path.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(error!("`{path}` is not a path in Vault").hint("write it without `.`, `..` and doubled slashes"));
    }
    // A namespace can stand in front of the token's own endpoint.
    if NOT_SECRET_ENGINES.iter().any(|start| path.starts_with(start)) || path.contains("/auth/token/") {
        return Err(error!("`{path}` is not read: it is a part of Vault itself, and in no KV engine"));
    }
    Ok(())
}

/// Fails unless the operator allows reading this path, of Vault or of AWS.
pub(super) fn check_allowed(path: &str) -> Result<()> {
    let Some(rule) = variable("AVP_PATH_VALIDATION") else { return Ok(()) };
    if regex::compile(&rule).within(|| "`AVP_PATH_VALIDATION`")?.is_match(path.as_bytes()) {
        return Ok(());
    }
    Err(error!("the path `{path}` is not allowed").hint("the operator allows paths with `AVP_PATH_VALIDATION`"))
}

fn with_data_segment(path: &str, mount: &str) -> String {
    let rest = path.strip_prefix(mount).unwrap_or_default();
    if rest.starts_with("data/") { path.to_owned() } else { format!("{mount}data/{rest}") }
}

/// The TLS settings, from the variables of Vault's own client.
fn tls() -> Result<Tls> {
    let file_in = |name: &str| variable(name).map(|path| read_file(&path).within(|| format!("`{name}`"))).transpose();
    let mut authorities = Vec::from_iter(file_in("VAULT_CACERT")?);
    authorities.extend(variable("VAULT_CACERT_BYTES").map(String::into_bytes));
    if let Some(folder) = variable("VAULT_CAPATH") {
        let entries = std::fs::read_dir(&folder).map_err(|cause| disk::failure("read", folder.as_ref(), &cause));
        for file in
            entries.within(|| "`VAULT_CAPATH`")?.flatten().map(|entry| entry.path()).filter(|path| path.is_file())
        {
            authorities.extend(disk::read_if_present(&file)?);
        }
    }

    let skip_verification = match variable("VAULT_SKIP_VERIFY").as_deref() {
        None => false,
        Some(text) => {
            boolean::parse(text).ok_or_else(|| error!("`VAULT_SKIP_VERIFY={text}` is neither `true` nor `false`"))?
        }
    };
    Ok(Tls {
        authorities: authorities.join(&b'\n'),
        only_these: false,
        identity: file_in("VAULT_CLIENT_CERT")?.zip(file_in("VAULT_CLIENT_KEY")?),
        skip_verification,
        server_name: variable("VAULT_TLS_SERVER_NAME"),
    })
}

impl Session {
    fn open(host: &Host, convention: Convention) -> Result<Session> {
        let address = required("VAULT_ADDR")?.trim_end_matches('/').to_owned();
        let proxy = variable("VAULT_PROXY_ADDR").or_else(|| variable("VAULT_HTTP_PROXY"));
        let client = host.service_client(&address, tls()?).within(|| "`VAULT_ADDR`")?;
        let mut session = Session {
            client: client.for_secret_store().through(proxy),
            address,
            token: None,
            limits: host.limits.clone(),
            mounts: Memo::default(),
            answers: Memo::default(),
        };

        let token = session.log_in(convention.login()?)?;
        secrets::remember(&Value::from(&token));
        session.token = Some(token);
        Ok(session)
    }

    fn log_in(&self, login: Login) -> Result<String> {
        let (method, response) = match login {
            Login::Token(token) => return Ok(token),
            Login::Request { method, path, body } => (method, self.post(&path, body)?),
        };
        if !response.is_success() {
            return Err(response.refusal().prefixed(format!("Vault refuses the `{method}` login")));
        }
        let token = self.parse(&response)?.dig("auth.client_token").as_str().map(String::from);
        token.ok_or_else(|| error!("Vault's answer to the `{method}` login holds no token"))
    }

    fn post(&self, path: &str, body: Map) -> Result<Response> {
        self.client
            .send(&self.request(path, "")?.post("application/json", json::to_bytes(&body.into(), Formatting::RAW)?))
    }

    fn request(&self, path: &str, query: &str) -> Result<Request> {
        let path = path.split('/').map(escape).collect::<Vec<_>>().join("/");
        let mut request = Request::get(&format!("{}/v1/{path}{query}", self.address))?;
        if let Some(token) = &self.token {
            request = request.secret_header("x-vault-token", token);
        }
        Ok(variable("VAULT_NAMESPACE")
            .into_iter()
            .fold(request, |request, name| request.header("x-vault-namespace", name)))
    }

    fn parse(&self, response: &Response) -> Result<Value> {
        json::read(&response.body, Numbers::Exact, &self.limits)
            .map_err(|_| error!("`{}` did not answer with JSON", response.address))
    }

    fn get(&self, path: &str, query: &str, about: &str) -> Result<Value> {
        let response = self.client.send(&self.request(path, query)?)?;
        match response.status {
            200 => Ok(self.parse(&response)?.dig("data").clone()),
            403 => Err(error!("Vault denies reading `{about}`")
                .hint("check the path, that the token is valid, and that a policy gives it `read` there")),
            404 => Err(missing(about)),
            _ => Err(response.refusal()),
        }
    }

    fn mount(&self, path: &str) -> Result<Value> {
        self.mounts.get(path.to_owned(), || self.get(&format!("sys/internal/ui/mounts/{path}"), "", path))
    }

    /// The path of the engine that a path lies in, if that is a KV engine of version 2.
    fn versioned_mount(&self, path: &str) -> Result<Option<String>> {
        let mount = self.mount(path)?;
        Ok(mount.dig("path").as_str().filter(|_| mount.dig("options.version").as_str() == Some("2")).map(String::from))
    }

    fn data(&self, path: &str, version: &str) -> Result<Value> {
        self.answers.get((path.to_owned(), version.to_owned()), || match version {
            "" => self.get(path, "", path),
            _ => self.get(path, &format!("?version={}", escape(version)), &format!("{path}` at version `{version}")),
        })
    }
}

fn missing(path: &str) -> Error {
    let error = error!("Vault has no secret `{path}`");
    if path.contains("/data/") {
        error
    } else {
        error.hint("in a KV engine of version 2 the path is `ENGINE/data/NAME`")
    }
}
