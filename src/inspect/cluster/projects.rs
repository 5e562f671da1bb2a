//! What an AppProject forbids its applications: sources, destinations and kinds. This follows Argo CD's
//! `app_project_types.go`.

use bstr::ByteSlice;

use super::{Inventory, Item};
use crate::argocd::{Application, Destination, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use crate::fleet::{AppRender, Role};
use crate::formats::glob::{Glob, path_match};
use crate::kube::Scope;
use crate::model::{FastMap, Value};

/// Something that keeps Argo CD from syncing an application.
pub struct Breach<'a> {
    pub application: &'a AppRender,
    /// The object at fault, unless the Application is.
    pub item: Option<&'a Item<'a>>,
    /// The fields of the Application's declaration that are at fault.
    pub fields: &'static [&'static str],
    /// Continues "the project `shop` does not allow".
    pub what: String,
    /// The field of the AppProject that would allow it.
    pub list: &'static str,
}

/// Checks each application whose AppProject is in the render of its Argo CD.
pub fn breaches<'a>(inventory: &'a Inventory<'a>) -> Vec<Breach<'a>> {
    let render = inventory.render;
    let mut projects = FastMap::<&str, Vec<_>>::default();
    for document in render.argo_cd_documents().filter(|document| Application::is_kind(&document.head, "AppProject")) {
        projects
            .entry(document.field("metadata.name"))
            .or_default()
            .push((document, inventory.examiner.parse(document)));
    }
    let mut items_of = FastMap::<_, Vec<_>>::default();
    inventory.items.iter().for_each(|item| items_of.entry(std::ptr::from_ref(item.owner)).or_default().push(item));

    // Global projects are chosen by a project's labels, in settings that may be kept elsewhere.
    let sees_settings = render
        .argo_cd_documents()
        .any(|document| document.field("metadata.name") == "argocd-cm" || document.field("kind") == "ArgoCD");

    let mut found = Vec::new();
    for app in render.applications.iter().filter(|app| app.app.role == Role::Application) {
        let application = app.application();
        // Each Argo CD has projects of its own, which may have the same names.
        let mut candidates =
            projects.get(application.project.as_str()).into_iter().flatten().filter(|(document, _)| {
                let namespace = document.field("metadata.namespace");
                namespace.is_empty() || application.namespace.is_empty() || namespace == application.namespace
            });
        let Some((first, parsed)) = candidates.next() else { continue };
        let may_inherit = !sees_settings && has_own_labels(&parsed.object);
        if !may_inherit && candidates.all(|(other, _)| other.text == first.text) {
            let items = items_of.get(&std::ptr::from_ref(&**app)).map_or(&[][..], Vec::as_slice);
            check(app, items, parsed.object.dig("spec"), &mut found);
        }
    }

    // A global project adds to the lists of others, and so does a repository or cluster that is scoped to a project.
    let any_says = |words: &[&str]| {
        let mut settings =
            render.argo_cd_documents().filter(|document| document.field("kind") != "CustomResourceDefinition");
        settings.any(|document| words.iter().all(|word| document.text.contains_str(word)))
    };
    if !found.is_empty() && any_says(&["globalProjects"]) {
        found.clear();
    }
    if !found.is_empty() && any_says(&["argocd.argoproj.io/secret-type", " project: "]) {
        found.retain(|breach| !matches!(breach.list, "sourceRepos" | "destinations"));
    }
    found
}

/// Whether a project has labels beside those that tools add.
fn has_own_labels(project: &Value) -> bool {
    let is_of_a_tool = |key: &[u8]| {
        ["app.kubernetes.io/", "helm.sh/", "argocd.argoproj.io/"].iter().any(|start| key.starts_with_str(start))
    };
    project.dig("metadata.labels").as_map().is_some_and(|labels| !labels.keys().all(|key| is_of_a_tool(key)))
}

fn check<'a>(app: &'a AppRender, items: &[&'a Item<'a>], project: &Value, found: &mut Vec<Breach<'a>>) {
    let application = app.application();
    let mut add = |item, fields, what, list| found.push(Breach { application: app, item, fields, what, list });
    for source in application.written_sources() {
        let url = source.str_at("repoURL");
        if !allows_source(project, url) {
            let url = crate::formats::repository_url::redacted(url);
            add(None, &["repoURL"][..], format!("the source `{url}`"), "sourceRepos");
        }
    }

    let destination = &application.destination;
    let mut allowed = FastMap::default();
    let mut allows = |namespace: &'a str| {
        *allowed.entry(namespace).or_insert_with(|| may_allow_destination(project, destination, namespace))
    };
    if !destination.namespace.is_empty() && !allows(&destination.namespace) {
        let cluster = if destination.name.is_empty() { &destination.server } else { &destination.name };
        add(
            None,
            &["namespace", "destination"],
            format!("the namespace `{}` of `{cluster}`", destination.namespace),
            "destinations",
        );
    }

    for item in items {
        let Some(scope) = item.scope else { continue };
        if let Some(list) = forbidding_list(project, item, scope) {
            let reach = if scope == Scope::Cluster { "cluster-wide " } else { "" };
            add(Some(item), &[], format!("the {reach}kind `{}`", item.kind), list);
        } else if !["", destination.namespace.as_str()].contains(&item.namespace) && !allows(item.namespace) {
            add(Some(item), &[], format!("the namespace `{}`", item.namespace), "destinations");
        }
    }
}

/// A pattern that starts with `!` matches what the rest of it does not.
fn matches(pattern: &str, text: &str, separator: Option<char>) -> bool {
    let plain = |pattern: &str| Glob::new(pattern, separator).is_ok_and(|glob| glob.matches(text));
    pattern.strip_prefix('!').map_or_else(|| pattern == "*" || plain(pattern), |rest| !plain(rest))
}

/// Argo CD's `NormalizeGitURL`.
fn normalized(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    match url.strip_prefix("ssh://") {
        Some(rest) => rest.to_owned(),
        None if url.contains('@') && !url.contains("://") => url.replacen(':', "/", 1),
        None => url.to_owned(),
    }
}

fn allows_source(project: &Value, url: &str) -> bool {
    let url = normalized(url);
    let mut is_allowed = false;
    for pattern in project.dig("sourceRepos").items().iter().filter_map(Value::as_str) {
        let denied = pattern.strip_prefix('!');
        let pattern = denied.map_or_else(|| normalized(pattern), |rest| format!("!{}", normalized(rest)));
        match matches(&pattern, &url, Some('/')) {
            true => is_allowed = true,
            false if denied.is_some() => return false,
            false => {}
        }
    }
    is_allowed
}

/// Argo CD knows both the name and the address of a cluster, where an Application states one. An entry that needs the
/// other is given the benefit of the doubt.
fn may_allow_destination(project: &Value, destination: &Destination, namespace: &str) -> bool {
    let server = if destination.name == IN_CLUSTER_NAME { IN_CLUSTER_SERVER } else { &destination.server };
    let mut is_allowed = false;
    for entry in project.dig("destinations").items() {
        let fits = |key: &str, own: &str| match entry.str_at(key) {
            "" => Some(false),
            _ if own.is_empty() => None,
            pattern => Some(matches(pattern.trim_end_matches('/'), own, None)),
        };
        let denies = |key: &str| entry.str_at(key).starts_with('!');
        let by_name = fits("name", &destination.name);
        let by_server = fits("server", server);
        let by_namespace = matches(entry.str_at("namespace"), namespace, None);

        if by_namespace && (by_name != Some(false) || by_server != Some(false)) {
            is_allowed = true;
        } else if (denies("name") && by_name == Some(false))
            || (denies("server") && by_server == Some(false) && by_namespace)
            || (denies("namespace") && !by_namespace && by_server == Some(true))
        {
            return false;
        }
    }
    is_allowed
}

/// The list of the project that keeps an object out, if one does.
fn forbidding_list(project: &Value, item: &Item<'_>, scope: Scope) -> Option<&'static str> {
    let has_it = |list: &str| {
        let fits = |entry: &Value, key: &str, own: &str| path_match(entry.str_at(key), own).unwrap_or(false);
        project.dig(list).items().iter().any(|entry| {
            fits(entry, "kind", item.kind)
                && fits(entry, "group", item.group)
                && (entry.str_at("name").is_empty() || fits(entry, "name", item.name))
        })
    };
    let (allowed, denied) = match scope {
        Scope::Cluster => ("clusterResourceWhitelist", "clusterResourceBlacklist"),
        Scope::Namespaced => ("namespaceResourceWhitelist", "namespaceResourceBlacklist"),
    };
    // With no list, a project allows every kind that has a namespace, and no other.
    let is_open = scope == Scope::Namespaced && project.dig(allowed).is_null();
    if has_it(denied) { Some(denied) } else { (!is_open && !has_it(allowed)).then_some(allowed) }
}
