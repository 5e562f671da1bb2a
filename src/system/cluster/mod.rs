//! A cluster's API server, for `--live`. Only `GET` is ever sent, and only a 404 means that something is absent.

mod facts;
mod kubeconfig;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::Host;
use super::http::{Client, Request, escape};
use crate::formats::json::{self, Numbers};
use crate::model::{Error, Map, Memo, ObjectQuery, Result, Value, error};

/// The cluster that the user chose. Nothing is read or contacted before the first question.
pub struct Live {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    connection: OnceLock<Result<Arc<Connection>>>,
    facts: OnceLock<Result<Map>>,
    has_looked_up: AtomicBool,
}

struct Connection {
    client: Client,
    server: String,
    namespace: String,
    headers: Vec<(&'static str, String)>,
    /// By path, so that a whole run sees one state of each object.
    answers: Memo<String, Result<Option<Value>>>,
}

struct Cluster<'a> {
    host: &'a Host,
    connection: Arc<Connection>,
}

impl Live {
    pub fn new(kubeconfig: Option<PathBuf>, context: Option<String>) -> Live {
        Live { kubeconfig, context, connection: OnceLock::new(), facts: OnceLock::new(), has_looked_up: false.into() }
    }

    fn cluster<'a>(&self, host: &'a Host) -> Result<Cluster<'a>> {
        let connection = self.connection.get_or_init(|| {
            let access = kubeconfig::access(self.kubeconfig.as_deref(), self.context.as_deref())?;
            let client = host.service_client(&access.server, access.tls)?.through(access.proxy);
            Ok(Arc::new(Connection {
                client,
                server: access.server,
                namespace: access.namespace,
                headers: access.headers,
                answers: Memo::default(),
            }))
        });
        Ok(Cluster { host, connection: connection.clone()? })
    }

    /// The namespace of the kubeconfig's context, or of the pod. It may be empty.
    pub fn namespace(&self, host: &Host) -> Result<String> {
        Ok(self.cluster(host)?.connection.namespace.clone())
    }

    pub(super) fn facts(&self, host: &Host) -> Result<Map> {
        self.facts.get_or_init(|| facts::read(&self.cluster(host)?)).clone()
    }

    pub(super) fn has_looked_up(&self) -> bool {
        self.has_looked_up.load(Ordering::Relaxed)
    }

    /// As Helm's `lookup`: an unknown API is an error, and an unknown kind or object is nothing.
    pub(super) fn lookup(&self, host: &Host, query: ObjectQuery<'_>) -> Result<Map> {
        self.has_looked_up.store(true, Ordering::Relaxed);
        let cluster = self.cluster(host)?;
        if cluster.get(&api_path(query.api_version), None)?.is_none() {
            return Err(error!("the cluster has no API `{}`", query.api_version)
                .hint("ask `.Capabilities.APIVersions.Has` before the `lookup`"));
        }
        Ok(cluster.find(query, "")?.as_map().cloned().unwrap_or_default())
    }
}

fn api_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

/// A name from a template stays one step of the path.
fn segment(name: &str) -> String {
    if matches!(name, "" | "." | "..") { "%2F".into() } else { escape(name) }
}

/// What a role must allow for a request.
struct Permission<'a> {
    verb: &'a str,
    group: &'a str,
    resource: &'a str,
    namespace: &'a str,
}

impl Cluster<'_> {
    /// The kinds of an API, without subresources such as `pods/log`.
    fn resources(&self, api_version: &str) -> Result<Vec<Value>> {
        let listing = self.get(&api_path(api_version), None)?.unwrap_or(Value::Null);
        let is_whole = |resource: &&Value| !resource.str_at("name").contains('/');
        Ok(listing.dig("resources").items().iter().filter(is_whole).cloned().collect())
    }

    /// An object, or a list; null if it or its kind does not exist.
    fn find(&self, query: ObjectQuery<'_>, parameters: &str) -> Result<Value> {
        let resources = self.resources(query.api_version)?;
        let Some(found) = resources.iter().find(|resource| resource.str_at("kind") == query.kind) else {
            return Ok(Value::Null);
        };
        let namespace = if found.dig("namespaced").as_bool() == Some(true) { query.namespace } else { "" };
        let (resource, mut path) = (found.str_at("name"), api_path(query.api_version));
        let steps = [if namespace.is_empty() { "" } else { "namespaces" }, namespace, resource, query.name];
        path.extend(steps.iter().filter(|step| !step.is_empty()).map(|step| format!("/{}", segment(step))));
        let group = query.api_version.split_once('/').map_or("", |(group, _)| group);
        let verb = if query.name.is_empty() { "list" } else { "get" };
        let answer = self.get(&(path + parameters), Some(Permission { verb, group, resource, namespace }))?;
        let mut answer = answer.unwrap_or(Value::Null);
        // The server leaves the type out of a list's items, and Helm's client puts it back.
        let items =
            answer.as_map_mut().filter(|_| verb == "list").and_then(|list| list.get_mut("items")?.as_list_mut());
        for item in items.into_iter().flatten().filter_map(Value::as_map_mut) {
            item.insert("apiVersion", query.api_version);
            item.insert("kind", query.kind);
        }
        Ok(answer)
    }

    fn get(&self, path: &str, permission: Option<Permission<'_>>) -> Result<Option<Value>> {
        let Connection { client, server, headers, answers, .. } = &*self.connection;
        answers.get(path.to_owned(), || {
            let request = Request::get(&format!("{server}{path}"))?.header("accept", "application/json").compressed();
            let request = headers.iter().fold(request, |request, (name, value)| match *name {
                "authorization" => request.authorization(value),
                _ => request.header(name, value),
            });
            let response = client.send(&request)?;
            match (response.status, permission) {
                (404, _) => Ok(None),
                (401, _) => Err(response.refusal().hint("the credentials are wrong or have expired; log in again")),
                (403, Some(permission)) => Err(permission.denied(response.refusal())),
                _ => {
                    let response = response.success()?;
                    let read = json::read(&response.body, Numbers::Exact, &self.host.limits);
                    read.map(Some).map_err(|_| error!("`{}` did not answer with JSON", response.address))
                }
            }
        })
    }
}

impl Permission<'_> {
    fn denied(&self, refusal: Error) -> Error {
        let Permission { verb, group, resource, namespace } = self;
        let name = if group.is_empty() { resource.to_string() } else { format!("{resource}.{group}") };
        let role = if namespace.is_empty() { "a ClusterRole".into() } else { format!("a Role in `{namespace}`") };
        refusal.prefixed(format!("this user may not {verb} `{name}`")).hint(format!(
            "bind {role} with the rule {{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{verb}]}}"
        ))
    }
}
