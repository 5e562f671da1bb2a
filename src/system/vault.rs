//! Reads secrets from Vault's KV engines. The address, the login and the allowed paths come from the process's own
//! variables, under argocd-vault-plugin's names; nothing in a repository or an Application can change them.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::http::{Client, Request, Response, Tls, escape};
use super::{Host, disk, variable};
use crate::formats::json::{self, Layout, Numbers};
use crate::formats::regex;
use crate::model::{Annotate, Error, KvEngine, Limits, Map, Memo, Result, SecretQuery, Value, error, secrets};

const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// Reading below these would hand out the operator's own token, or what it can learn about Vault.
const NOT_SECRET_ENGINES: [&str; 3] = ["auth/", "sys/", "identity/"];

#[derive(Default)]
pub struct Vault {
    session: OnceLock<Result<Arc<Session>>>,
    /// By a path: the path of its engine, if that is of version 2.
    mounts: Memo<String, Result<Option<String>>>,
    /// By the API's path and the version.
    answers: Memo<(String, String), Result<Value>>,
}

struct Session {
    client: Client,
    address: String,
    token: Option<String>,
    limits: Limits,
}

impl Vault {
    pub fn read(&self, host: &Host, query: SecretQuery<'_>) -> Result<Map> {
        let given = query.path.trim_matches('/');
        check_shape(given)?;
        let session = || self.session.get_or_init(|| Session::open(host).map(Arc::new)).clone();
        let (path, is_versioned) = match query.engine {
            KvEngine::Version1 => (given.to_owned(), false),
            KvEngine::Version2 => (given.to_owned(), true),
            KvEngine::AsMounted => match self.mounts.get(given.into(), || session()?.versioned_mount(given))? {
                Some(mount) => (with_data_segment(given, &mount), true),
                None => (given.to_owned(), false),
            },
        };
        check_allowed(&path)?;
        let version = if is_versioned { query.version } else { "" };
        let data = self.answers.get((path.clone(), version.into()), || session()?.data(&path, version))?;
        let pairs = if is_versioned { data.dig("data") } else { &data };
        let pairs = pairs.as_map().ok_or_else(|| {
            error!("`{path}` is no secret of a KV engine of version 2")
                .hint("for version 1, set `AVP_KV_VERSION=1` or the annotation `avp.kubernetes.io/kv-version: \"1\"`")
        })?;
        secrets::remember(&pairs.clone().into());
        Ok(pairs.clone())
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

fn check_allowed(path: &str) -> Result<()> {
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

fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| {
        error!("`{name}` is not set, and reading from Vault needs it")
            .hint("in Argo CD, set it on the plugin's sidecar")
    })
}

fn read_file(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| disk::failure("read", Path::new(path), &cause))
}

/// The token that the `vault` program left after a login.
fn saved_token() -> Option<String> {
    let saved = std::fs::read_to_string(super::in_home(".vault-token")?).ok()?;
    Some(saved.trim().to_owned())
}

impl Session {
    fn open(host: &Host) -> Result<Session> {
        let address = required("VAULT_ADDR")?.trim_end_matches('/').to_owned();
        let file_in =
            |name: &str| variable(name).map(|path| read_file(&path).within(|| format!("`{name}`"))).transpose();
        let tls = Tls {
            authorities: file_in("VAULT_CACERT")?.unwrap_or_default(),
            identity: file_in("VAULT_CLIENT_CERT")?.zip(file_in("VAULT_CLIENT_KEY")?),
            skip_verification: variable("VAULT_SKIP_VERIFY").is_some_and(|on| matches!(&*on, "1" | "true")),
            only_these: false,
        };
        let client = host.service_client(&address, tls).within(|| "`VAULT_ADDR`")?;
        let mut session = Session { client, address, token: None, limits: host.limits.clone() };
        let token = session.log_in()?;
        secrets::remember(&Value::from(&token));
        session.token = Some(token);
        Ok(session)
    }

    fn log_in(&self) -> Result<String> {
        let method = variable("AVP_AUTH_TYPE").unwrap_or_else(|| "token".into());
        let mount = |usual: &str| variable("AVP_MOUNT_PATH").unwrap_or_else(|| usual.into());
        let (mount, body) = match &*method {
            "token" => return required("VAULT_TOKEN").or_else(|unset| saved_token().ok_or(unset)),
            "approle" => {
                let (role, secret) = (required("AVP_ROLE_ID")?, required("AVP_SECRET_ID")?);
                (mount("auth/approle"), Map::new().with("role_id", role).with("secret_id", secret))
            }
            "k8s" => {
                let file = variable("AVP_K8S_TOKEN_PATH").unwrap_or_else(|| SERVICE_ACCOUNT_TOKEN.into());
                let token = String::from_utf8_lossy(&read_file(&file)?).trim().to_owned();
                let mount = variable("AVP_K8S_MOUNT_PATH").unwrap_or_else(|| mount("auth/kubernetes"));
                (mount, Map::new().with("role", required("AVP_K8S_ROLE")?).with("jwt", token))
            }
            other => {
                return Err(error!("`AVP_AUTH_TYPE={other}` is not supported").hint("use `token`, `approle` or `k8s`"));
            }
        };
        let request = self.request(&format!("{}/login", mount.trim_matches('/')), "")?;
        let response =
            self.client.send(&request.post("application/json", json::to_bytes(&body.into(), Layout::RAW)?))?;
        if !response.is_success() {
            return Err(response.refusal().prefixed(format!("Vault refuses the `{method}` login")));
        }
        let token = self.parse(&response)?.dig("auth.client_token").as_str().map(String::from);
        token.ok_or_else(|| error!("Vault's answer to the `{method}` login holds no token"))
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

    fn versioned_mount(&self, path: &str) -> Result<Option<String>> {
        let mount = self.get(&format!("sys/internal/ui/mounts/{path}"), "", path)?;
        Ok(mount.dig("path").as_str().filter(|_| mount.dig("options.version").as_str() == Some("2")).map(String::from))
    }

    fn data(&self, path: &str, version: &str) -> Result<Value> {
        match version {
            "" => self.get(path, "", path),
            _ => self.get(path, &format!("?version={}", escape(version)), &format!("{path}` at version `{version}")),
        }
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
