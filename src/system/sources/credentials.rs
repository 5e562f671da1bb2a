//! Logins, from variables and from the files of Helm, Docker and git. Each is read when it is first needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use data_encoding::BASE64;
use serde::Deserialize;

use crate::model::{Annotate, Result, error};
use crate::system::http::{Address, Tls, basic, is_docker_hub};
use crate::system::{disk, folders, helper, in_home, read_private_yaml, variable};

/// Docker's name for a user whose password is an OAuth refresh token.
const TOKEN_USER: &str = "<token>";
/// The name under which Docker keeps the login for Docker Hub.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub password: String,
}

impl Login {
    pub fn basic(&self) -> String {
        basic(format!("{}:{}", self.username, self.password).as_bytes())
    }

    pub fn refresh_token(&self) -> Option<&str> {
        (self.username == TOKEN_USER).then_some(&self.password)
    }

    pub(super) fn split(pair: &[u8]) -> Option<Login> {
        let (username, password) = str::from_utf8(pair).ok()?.split_once(':')?;
        Some(Login { username: username.into(), password: password.into() })
    }
}

/// An entry of Helm's `repositories.yaml`, or the same from flags.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub name: String,
    pub url: String,
    pub username: String,
    pub password: String,
    #[serde(rename = "caFile")]
    pub ca_file: String,
    #[serde(rename = "certFile")]
    pub cert_file: String,
    #[serde(rename = "keyFile")]
    pub key_file: String,
    pub insecure_skip_tls_verify: bool,
    /// The login also goes to other hosts that the index names.
    pub pass_credentials_all: bool,
}

impl Repository {
    pub(super) fn login(&self) -> Option<Login> {
        let Repository { username, password, .. } = self;
        (!username.is_empty() || !password.is_empty())
            .then(|| Login { username: username.clone(), password: password.clone() })
    }

    /// `None` if the usual settings do.
    pub(super) fn tls(&self) -> Result<Option<Tls>> {
        let read = |path: &String| (!path.is_empty()).then(|| disk::read_argument(path).map(Vec::from)).transpose();
        let (authorities, identity) = (read(&self.ca_file)?, read(&self.cert_file)?.zip(read(&self.key_file)?));
        let skip_verification = self.insecure_skip_tls_verify;
        let is_special = authorities.is_some() || identity.is_some() || skip_verification;
        let authorities = authorities.unwrap_or_default();
        Ok(is_special.then_some(Tls { authorities, identity, skip_verification, ..Tls::default() }))
    }
}

#[derive(Default)]
pub struct Credentials {
    /// These come before Helm's file.
    pub given: Vec<Repository>,
    pub repository_config: Option<PathBuf>,
    pub registry_config: Option<PathBuf>,
    in_helms_file: OnceLock<Result<Vec<Repository>>>,
}

impl Credentials {
    fn repositories(&self) -> Result<impl Iterator<Item = &Repository>> {
        #[derive(Default, Deserialize)]
        struct File {
            repositories: Option<Vec<Repository>>,
        }
        let listed = self.in_helms_file.get_or_init(|| {
            let path =
                self.repository_config.clone().or_else(|| helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml"));
            let file = path.map(|path| read_private_yaml::<File>(&path)).transpose()?;
            Ok(file.flatten().and_then(|file| file.repositories).unwrap_or_default())
        });
        Ok(self.given.iter().chain(listed.as_ref().map_err(Clone::clone)?))
    }

    /// The address of the repository that `helm repo add` gave this name.
    pub fn url_named(&self, name: &str) -> Result<Option<String>> {
        Ok(self.repositories()?.find(|entry| !name.is_empty() && entry.name == name).map(|entry| entry.url.clone()))
    }

    /// The entry that the address lies at or below.
    pub(super) fn repository(&self, address: &Address) -> Result<Option<&Repository>> {
        let covering = self.repositories()?.filter(|entry| covers(&entry.url, address));
        Ok(covering.min_by_key(|entry| std::cmp::Reverse(entry.url.trim_end_matches('/').len())))
    }

    /// For chart repositories, git and files.
    pub(super) fn login(&self, address: &Address) -> Result<Option<Login>> {
        let given = self.given.iter().filter(|entry| covers(&entry.url, address)).find_map(Repository::login);
        let known = given.or_else(|| from_variables("PATTERN_AUTH", address));
        Ok(known.or(self.repository(address)?.and_then(Repository::login)).or_else(|| stored_by_git(address)))
    }

    /// `address` is a registry's, with a repository as its path.
    pub(super) fn registry_login(&self, address: &Address) -> Result<Option<Login>> {
        let given = self.given.iter().filter(|entry| covers(&entry.url, address)).find_map(Repository::login);
        let in_variables =
            || ["PATTERN_AUTH", "KBLD_REGISTRY"].iter().find_map(|prefix| from_variables(prefix, address));
        if let Some(login) = given.or_else(in_variables) {
            return Ok(Some(login));
        }
        let in_folder = |name: &str, file: &str| variable(name).map(|folder| Path::new(&folder).join(file));
        let files = [
            self.registry_config.clone().or_else(|| helm_file("HELM_REGISTRY_CONFIG", "registry/config.json")),
            in_folder("DOCKER_CONFIG", "config.json").or_else(|| in_home(".docker/config.json")),
            variable("REGISTRY_AUTH_FILE").map(PathBuf::from),
            in_folder("XDG_RUNTIME_DIR", "containers/auth.json"),
        ];
        for path in files.into_iter().flatten() {
            let config = read_private_yaml::<DockerConfig>(&path)?.unwrap_or_default();
            if let Some(login) = config.login(address).within(|| format!("`{}`", path.display()))? {
                return Ok(Some(login));
            }
        }
        Ok(None)
    }
}

fn helm_file(own_variable: &str, name: &str) -> Option<PathBuf> {
    variable(own_variable).map(PathBuf::from).or_else(|| Some(folders::helm_configuration()?.join(name)))
}

/// Whether `address` lies at or below `scope`, which is a URL or `host[:port][/path]`.
pub fn covers(scope: &str, address: &Address) -> bool {
    let scope = scope.strip_prefix("oci://").unwrap_or(scope);
    let scheme = if address.origin.is_secure { "https://" } else { "http://" };
    let is_whole = scope.contains("://");
    let Ok(mut scope) = Address::parse(&format!("{}{scope}", if is_whole { "" } else { scheme })) else { return false };
    let mut path = scope.path().trim_end_matches('/').to_owned();
    if is_docker_hub(&scope.origin.host) && is_docker_hub(&address.origin.host) {
        scope.origin.host.clone_from(&address.origin.host);
        path = path.strip_suffix("/v1").unwrap_or(&path).to_owned();
    }
    let rest = address.path().strip_prefix(&path);
    let is_below = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || rest.starts_with(".git/"));
    scope.origin == address.origin && is_below
}

/// `PREFIX_HOSTNAME`, `PREFIX_USERNAME` and `PREFIX_PASSWORD`, each with any one suffix such as `_1`.
fn from_variables(prefix: &str, address: &Address) -> Option<Login> {
    let start = format!("{prefix}_HOSTNAME");
    let scopes = std::env::vars_os()
        .filter_map(|(name, scope)| Some((name.to_str()?.strip_prefix(&start)?.to_owned(), scope.into_string().ok()?)));
    let (suffix, _) = scopes.filter(|(_, scope)| covers(scope, address)).max_by_key(|(_, scope)| scope.len())?;
    let part = |name: &str| variable(&format!("{prefix}_{name}{suffix}")).unwrap_or_default();
    // A Secret made from a file ends in a line break.
    Some(Login { username: part("USERNAME"), password: part("PASSWORD").trim_end_matches('\n').into() })
}

/// The file of git's `store` helper: one URL with its login on each line.
fn stored_by_git(address: &Address) -> Option<Login> {
    let stored = std::fs::read_to_string(in_home(".git-credentials")?).ok()?;
    let line = stored.lines().find(|line| line.contains("://") && covers(line, address))?;
    Login::split(Address::parse(line).ok()?.login()?)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, DockerAuth>>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerAuth {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

impl DockerConfig {
    fn login(&self, address: &Address) -> Result<Option<Login>> {
        // Old clients wrote `https://host/v1/`, whatever the registry speaks.
        let applies = |key: &str| {
            let bare = key.split_once("://").and_then(|(_, rest)| rest.split('/').next());
            covers(bare.unwrap_or(key), address)
        };
        // An empty name means that this registry's login is in the file, whatever the store is.
        let own_helper = self.cred_helpers.iter().find(|(key, _)| applies(key));
        if let Some((key, program)) = own_helper.filter(|(_, program)| !program.is_empty()) {
            return ask_helper(program, key);
        }
        let store = Some(&self.creds_store).filter(|store| !store.is_empty() && own_helper.is_none());

        let entry = self.auths.iter().flatten().filter(|(key, _)| applies(key)).max_by_key(|(key, _)| key.len());
        let Some((key, entry)) = entry else {
            // The store is asked about every registry. A file that was copied from a desktop may name one that is not
            // installed, and a public registry needs none.
            let store = store.filter(|store| helper::is_installed(&helper_program(store)));
            let is_hub = is_docker_hub(&address.origin.host);
            let key = if is_hub { DOCKER_HUB_KEY.to_owned() } else { address.origin.to_string() };
            return store.map_or(Ok(None), |store| ask_helper(store, &key));
        };
        match entry {
            DockerAuth { identitytoken: token, .. } if !token.is_empty() => {
                Ok(Some(Login { username: TOKEN_USER.into(), password: token.clone() }))
            }
            DockerAuth { auth, .. } if !auth.is_empty() => {
                let login = BASE64.decode(auth.as_bytes()).ok().and_then(|pair| Login::split(&pair));
                login.map(Some).ok_or_else(|| error!("the `auth` of `{key}` is not the base64 of `user:password`"))
            }
            DockerAuth { username, password, .. } if !username.is_empty() => {
                Ok(Some(Login { username: username.clone(), password: password.clone() }))
            }
            _ => store.map_or(Ok(None), |store| ask_helper(store, key)),
        }
    }
}

fn helper_program(name: &str) -> String {
    format!("docker-credential-{name}")
}

fn ask_helper(name: &str, registry: &str) -> Result<Option<Login>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let mut command = std::process::Command::new(helper_program(name));
    let output = helper::run(command.arg("get"), Some(registry.as_bytes()))?;
    if !output.is_success && output.text.starts_with(b"credentials not found") {
        return Ok(None);
    }
    let Answer { username, secret } = output.json()?;
    Ok(Some(Login { username, password: secret }).filter(|login| !login.password.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_covers_only_its_own_origin_and_path() {
        let address = Address::parse("https://a.example/team/app.git/info/refs").unwrap();
        for scope in ["a.example", "A.example:443/team/", "https://me:pw@a.example/team/app", "oci://a.example"] {
            assert!(covers(scope, &address), "{scope}");
        }
        for scope in ["", "example", "a.example:444", "http://a.example", "a.example/tea", "a.example/other"] {
            assert!(!covers(scope, &address), "{scope}");
        }
        assert!(covers("docker.io", &Address::parse("https://index.docker.io/library/nginx").unwrap()));
    }
}
