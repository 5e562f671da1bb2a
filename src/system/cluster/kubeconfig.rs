//! How to reach a cluster, by kubectl's rules: from kubeconfig files, or else as the pod's service account.

use std::path::{Path, PathBuf};
use std::process::Command;

use data_encoding::BASE64;
use serde::Deserialize;
use serde_json::json;

use crate::model::{Annotate, Result, bail, error};
use crate::system::http::{Tls, basic};
use crate::system::{disk, helper, in_home, read_private_yaml, variable};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Default)]
pub struct Access {
    pub server: String,
    /// Where a command goes that names no namespace. It may be empty.
    pub namespace: String,
    pub tls: Tls,
    pub proxy: Option<String>,
    pub headers: Vec<(&'static str, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    current_context: Option<String>,
    clusters: Option<Vec<Named<ClusterEntry>>>,
    users: Option<Vec<Named<User>>>,
    contexts: Option<Vec<Named<Context>>>,
}

#[derive(Deserialize)]
struct Named<T> {
    name: String,
    #[serde(alias = "cluster", alias = "user", alias = "context", default = "Option::default")]
    entry: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct ClusterEntry {
    server: String,
    certificate_authority: String,
    certificate_authority_data: String,
    insecure_skip_tls_verify: bool,
    tls_server_name: String,
    proxy_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct User {
    token: String,
    #[serde(rename = "tokenFile")]
    token_file: String,
    client_certificate: String,
    client_certificate_data: String,
    client_key: String,
    client_key_data: String,
    username: String,
    password: String,
    #[serde(rename = "as")]
    as_user: String,
    as_groups: Vec<String>,
    exec: Option<Exec>,
    auth_provider: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Exec {
    api_version: String,
    command: String,
    args: Option<Vec<String>>,
    env: Option<Vec<ExecVariable>>,
    provide_cluster_info: bool,
    install_hint: Option<String>,
}

#[derive(Deserialize)]
struct ExecVariable {
    name: String,
    value: String,
}

/// Each file with its folder, from which its paths start.
struct Files(Vec<(PathBuf, File)>);

impl Files {
    /// The first file that has the name wins.
    fn find<T>(&self, what: &str, name: &str, list: impl Fn(&File) -> &Option<Vec<Named<T>>>) -> Result<(&Path, &T)> {
        let all = || {
            self.0.iter().flat_map(|(folder, file)| list(file).iter().flatten().map(move |named| (&**folder, named)))
        };
        let found = all()
            .find(|(_, named)| named.name == name)
            .and_then(|(folder, named)| Some((folder, named.entry.as_ref()?)));
        found.ok_or_else(|| {
            error!("the kubeconfig has no {what} `{name}`").suggest(name, all().map(|(_, named)| &named.name))
        })
    }
}

pub fn access(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Access> {
    let paths: Vec<PathBuf> = match (kubeconfig, variable("KUBECONFIG")) {
        (Some(path), _) if !path.exists() => bail!("`{}` does not exist", path.display()),
        (Some(path), _) => vec![path.to_owned()],
        (None, Some(list)) => std::env::split_paths(&list).collect(),
        (None, None) => in_home(".kube/config").into_iter().collect(),
    };
    let mut files = Files(Vec::new());
    for path in paths {
        let folder = path.parent().unwrap_or(&path).to_owned();
        files.0.extend(read_private_yaml::<File>(&path)?.map(|file| (folder, file)));
    }
    let current =
        || files.0.iter().find_map(|(_, file)| file.current_context.as_deref().filter(|name| !name.is_empty()));
    match (context.or_else(current), variable("KUBERNETES_SERVICE_HOST")) {
        (Some(name), _) => from_context(&files, name).within(|| format!("the context `{name}`")),
        (None, Some(host)) if files.0.is_empty() => in_pod(&host).within(|| "the pod's service account"),
        (None, _) if files.0.is_empty() => {
            Err(error!("`--live` finds no kubeconfig").hint("name one with `--kubeconfig` or `KUBECONFIG`"))
        }
        (None, _) => Err(error!("the kubeconfig has no current context").hint("choose one with `--context`")),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| disk::failure("read", path, &cause))
}

fn bearer(token: &[u8]) -> (&'static str, String) {
    ("authorization", format!("Bearer {}", String::from_utf8_lossy(token).trim()))
}

fn in_pod(host: &str) -> Result<Access> {
    let folder = PathBuf::from(variable("PATTERN_SERVICE_ACCOUNT_DIR").unwrap_or_else(|| SERVICE_ACCOUNT.into()));
    let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".into());
    let own_namespace = || Some(std::fs::read_to_string(folder.join("namespace")).ok()?.trim().to_owned());
    Ok(Access {
        namespace: variable("POD_NAMESPACE").or_else(own_namespace).unwrap_or_default(),
        server: if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") },
        headers: vec![bearer(&read(&folder.join("token"))?)],
        tls: Tls { authorities: read(&folder.join("ca.crt"))?, only_these: true, ..Tls::default() },
        proxy: None,
    })
}

/// A PEM text that is given in base64 or as a file.
fn data_or_file(what: &str, data: &str, folder: &Path, file: &str) -> Result<Option<Vec<u8>>> {
    if data.is_empty() {
        return (!file.is_empty()).then(|| read(&folder.join(file))).transpose();
    }
    let data: String = data.split_whitespace().collect();
    BASE64.decode(data.as_bytes()).map(Some).map_err(|_| error!("`{what}-data` is not base64"))
}

fn from_context(files: &Files, name: &str) -> Result<Access> {
    let (_, context) = files.find("context", name, |file| &file.contexts)?;
    let (folder, cluster) = files.find("cluster", &context.cluster, |file| &file.clusters)?;
    let scheme = if cluster.server.contains("://") { "" } else { "https://" };
    let server = format!("{scheme}{}", cluster.server.trim_end_matches('/'));
    let authorities = data_or_file(
        "certificate-authority",
        &cluster.certificate_authority_data,
        folder,
        &cluster.certificate_authority,
    )?;
    let tls = Tls {
        only_these: authorities.is_some(),
        authorities: authorities.unwrap_or_default(),
        identity: None,
        skip_verification: cluster.insecure_skip_tls_verify,
        server_name: Some(cluster.tls_server_name.clone()).filter(|name| !name.is_empty()),
    };
    let proxy = cluster.proxy_url.clone().filter(|url| !url.is_empty());
    let namespace = context.namespace.clone().unwrap_or_default();
    let mut access = Access { server, namespace, tls, proxy, headers: Vec::new() };
    if !context.user.is_empty() {
        let (folder, user) = files.find("user", &context.user, |file| &file.users)?;
        user.sign_in(folder, &mut access)?;
    }
    Ok(access)
}

impl User {
    fn sign_in(&self, folder: &Path, access: &mut Access) -> Result<()> {
        let certificate =
            data_or_file("client-certificate", &self.client_certificate_data, folder, &self.client_certificate)?;
        access.tls.identity =
            certificate.zip(data_or_file("client-key", &self.client_key_data, folder, &self.client_key)?);
        if !self.token_file.is_empty() {
            access.headers.push(bearer(&read(&folder.join(&self.token_file))?));
        } else if !self.token.is_empty() {
            access.headers.push(bearer(self.token.as_bytes()));
        } else if !self.username.is_empty() {
            access.headers.push(("authorization", basic(format!("{}:{}", self.username, self.password).as_bytes())));
        } else if let Some(exec) = &self.exec {
            exec.sign_in(folder, access)?;
        } else if self.auth_provider.is_some() {
            return Err(error!("`auth-provider` is not supported").hint("use an `exec` helper, such as kubelogin"));
        }
        access.headers.extend((!self.as_user.is_empty()).then(|| ("impersonate-user", self.as_user.clone())));
        access.headers.extend(self.as_groups.iter().map(|group| ("impersonate-group", group.clone())));
        Ok(())
    }
}

impl Exec {
    fn sign_in(&self, folder: &Path, access: &mut Access) -> Result<()> {
        #[derive(Deserialize)]
        struct Credential {
            status: Status,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            token: Option<String>,
            client_certificate_data: Option<String>,
            client_key_data: Option<String>,
        }
        let mut spec = json!({"interactive": false});
        if self.provide_cluster_info {
            let authorities = BASE64.encode(&access.tls.authorities);
            spec["cluster"] = json!({"server": access.server, "certificate-authority-data": authorities});
        }
        let request = json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec});
        let mut command = Command::new(if self.command.contains('/') {
            folder.join(&self.command)
        } else {
            self.command.clone().into()
        });
        command
            .args(self.args.iter().flatten())
            .envs(self.env.iter().flatten().map(|entry| (&entry.name, &entry.value)));
        let output = helper::run(command.env("KUBERNETES_EXEC_INFO", request.to_string()), None);
        let output = output.map_err(|error| self.install_hint.iter().fold(error, |error, hint| error.hint(hint)))?;
        let status = output.json::<Credential>()?.status;
        access.headers.extend(status.token.map(|token| bearer(token.as_bytes())));
        if let Some((certificate, key)) = status.client_certificate_data.zip(status.client_key_data) {
            access.tls.identity = Some((certificate.into(), key.into()));
        }
        Ok(())
    }
}
