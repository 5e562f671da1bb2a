//! How to get a token from Vault, by the variables of argocd-vault-plugin or by those of helmfile's library `vals`.

use crate::model::{Map, Result, error};
use crate::system::{in_home, read_token, variable};

const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// Whose variables say how to log in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Convention {
    /// `AVP_AUTH_TYPE` and its neighbours.
    Plugin,
    /// `VAULT_AUTH_METHOD` and its neighbours.
    Vals,
}

pub(super) enum Login {
    Token(String),
    /// A request that Vault answers with a token.
    Request {
        method: String,
        path: String,
        body: Map,
    },
}

impl Convention {
    /// This one, unless only the other's variables name a method. So one login can serve a whole sidecar.
    pub fn or_other(self) -> Convention {
        match (variable("AVP_AUTH_TYPE"), of_vals("AUTH_METHOD")) {
            (Some(_), Some(_)) => self,
            (None, Some(_)) => Convention::Vals,
            (_, None) => Convention::Plugin,
        }
    }

    pub fn login(self) -> Result<Login> {
        match self {
            Convention::Plugin => as_plugin(variable("AVP_AUTH_TYPE").unwrap_or_else(|| "token".into())),
            Convention::Vals => as_vals(of_vals("AUTH_METHOD").unwrap_or_else(|| "token".into())),
        }
    }
}

fn as_plugin(method: String) -> Result<Login> {
    let mount = |usual: &str| variable("AVP_MOUNT_PATH").unwrap_or_else(|| format!("auth/{usual}"));
    let (mount, user, body) = match &*method {
        "token" => return token(),
        "approle" => {
            let body =
                Map::new().with("role_id", required("AVP_ROLE_ID")?).with("secret_id", required("AVP_SECRET_ID")?);
            (mount("approle"), None, body)
        }
        "k8s" => {
            let body = Map::new().with("role", required("AVP_K8S_ROLE")?).with("jwt", pod_token("AVP_K8S_TOKEN_PATH")?);
            (variable("AVP_K8S_MOUNT_PATH").unwrap_or_else(|| mount("kubernetes")), None, body)
        }
        "userpass" => {
            (mount("userpass"), Some(required("AVP_USERNAME")?), Map::new().with("password", required("AVP_PASSWORD")?))
        }
        other => {
            return Err(
                error!("`AVP_AUTH_TYPE={other}` is not supported").hint("use `token`, `approle`, `k8s` or `userpass`")
            );
        }
    };
    Ok(request(method, &mount, user, body))
}

fn as_vals(method: String) -> Result<Login> {
    let needed = |name: &str| of_vals(name).map_or_else(|| required(&format!("VAULT_{name}")), Ok);
    let (mount_variable, user, body) = match &*method {
        "token" => return token(),
        "approle" => {
            let body = Map::new()
                .with("role_id", needed("ROLE_ID")?)
                .with("secret_id", of_vals("SECRET_ID").unwrap_or_default());
            ("VAULT_LOGIN_MOUNT_POINT", None, body)
        }
        "kubernetes" => {
            let body =
                Map::new().with("role", needed("ROLE_ID")?).with("jwt", pod_token("VAULT_KUBERNETES_JWT_TOKEN_PATH")?);
            ("VAULT_KUBERNETES_MOUNT_POINT", None, body)
        }
        "userpass" => {
            let password = match of_vals("PASSWORD_ENV") {
                Some(name) => required(&name)?,
                None => read_token(&needed("PASSWORD_FILE")?)?,
            };
            ("VAULT_LOGIN_MOUNT_POINT", Some(needed("USERNAME")?), Map::new().with("password", password))
        }
        other => {
            return Err(error!("`VAULT_AUTH_METHOD={other}` is not supported")
                .hint("use `token`, `approle`, `kubernetes` or `userpass`"));
        }
    };
    let mount = format!("auth/{}", variable(mount_variable).as_deref().unwrap_or(&method).trim_matches('/'));
    Ok(request(method, &mount, user, body))
}

fn request(method: String, mount: &str, user: Option<String>, body: Map) -> Login {
    let user = user.map(|name| format!("/{name}")).unwrap_or_default();
    Login::Request { method, path: format!("{}/login{user}", mount.trim_matches('/')), body }
}

/// vals takes each setting from `VALS_NAME`, or else from `VAULT_NAME`.
fn of_vals(name: &str) -> Option<String> {
    variable(&format!("VALS_{name}")).or_else(|| variable(&format!("VAULT_{name}")))
}

/// The token in the variables, or the one that the `vault` program left after a login.
fn token() -> Result<Login> {
    let saved = || read_token(in_home(".vault-token")?.to_str()?).ok();
    let token = match (required("VAULT_TOKEN"), of_vals("TOKEN_FILE")) {
        (Ok(token), _) => token,
        (_, Some(file)) => read_token(&file)?,
        (Err(unset), None) => saved().ok_or(unset)?,
    };
    Ok(Login::Token(token.trim().to_owned()))
}

/// The token of the pod's service account, unless the variable names another file.
fn pod_token(file_variable: &str) -> Result<String> {
    read_token(variable(file_variable).as_deref().unwrap_or(SERVICE_ACCOUNT_TOKEN))
}

/// A variable without which Vault cannot be read.
pub(super) fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| {
        error!("`{name}` is not set, and reading from Vault needs it")
            .hint("in Argo CD, set it on the plugin's sidecar")
    })
}
