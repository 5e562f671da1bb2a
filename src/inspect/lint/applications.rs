//! `undeclared-project`, `undeclared-namespace` and `missing-sidecar`: what an Application needs and nothing provides.

use bstr::ByteSlice;

use super::places::View;
use super::{Finding, Rule};
use crate::fleet::{AppRender, PLUGIN_NAME, members};
use crate::kube::{ApiServer, Scope, group_of};
use crate::manifests::documents::Document;
use crate::model::{Error, FastSet, OrderedMap, Value, error, nearest};

const SIDECARS: &str = "clusterGroup.argoCD.configManagementPlugins";

/// Each missing project and namespace is one finding, however many applications need it.
pub fn check(view: &View<'_>) -> Vec<Finding> {
    let mut findings = projects(view);
    findings.extend(namespaces(view));
    if view.is_pattern() {
        findings.extend(view.children().filter_map(|child| sidecar(view, child)));
    }
    findings
}

/// The applications, by a name that each of them needs.
fn needing<'a>(
    view: &View<'a>,
    need: impl Fn(&'a AppRender) -> Option<&'a str>,
) -> OrderedMap<&'a str, Vec<&'a AppRender>> {
    let mut by_name = OrderedMap::<_, Vec<_>>::default();
    for app in view.children() {
        if let Some(name) = need(app) {
            by_name.entry(name).or_default().push(app);
        }
    }
    by_name
}

/// "the project `shop` is not declared", at the first application that needs it.
fn not_declared(view: &View<'_>, what: &str, applications: &[&AppRender], fields: &[&str]) -> Error {
    let names: Vec<&str> = applications.iter().map(|app| view.short_name(app)).collect();
    let verb = if names.len() == 1 { "needs" } else { "need" };
    error!("{what} is not declared")
        .at(view.declaration(applications[0], fields))
        .note(format!("`{}` {verb} it", names.join("`, `")))
}

/// Outside a pattern, much is applied by hand or comes from an application that was left out. So a name counts as
/// missing only if it looks misspelt, or if everything was rendered and no manifest in the repository has it.
fn may_exist(view: &View<'_>, kind: &str, name: &str, declared: &FastSet<&str>) -> bool {
    if view.is_pattern() {
        return false;
    }
    let everything = || view.linter.sources_below(&view.linter.repository.root);
    let is_in_a_file = || {
        let [kind, name] = [format!("kind: {kind}"), format!("name: {name}")];
        everything().iter().any(|source| source.bytes.contains_str(&kind) && source.bytes.contains_str(&name))
    };
    let has_gaps = view.render.on_argo_cd_cluster.iter().chain(&view.render.applications).any(|app| !app.is_rendered());
    let looks_misspelt = nearest(name, declared).is_some_and(|near| strsim::osa_distance(near, name) == 1);
    (has_gaps && !looks_misspelt) || is_in_a_file()
}

fn projects(view: &View<'_>) -> Vec<Finding> {
    let projects = view.render.argo_cd_documents().filter(|document| document.field("kind") == "AppProject");
    let declared: FastSet<&str> = projects.map(|document| document.field("metadata.name")).collect();
    let mut missing = needing(view, |app| Some(&app.application().project));
    missing.retain(|name, _| {
        !matches!(*name, "" | "default") && !declared.contains(name) && !may_exist(view, "AppProject", name, &declared)
    });

    let prefix = view.render.cluster.prefix();
    let short = |name: &str| name.strip_prefix(&prefix).unwrap_or(name).to_owned();
    let is_older =
        view.values.dig("clusterGroup.argoProjects").is_null() && !view.values.dig("clusterGroup.projects").is_null();
    let finding = |(name, applications): (&str, Vec<&AppRender>)| {
        let project = short(name);
        let hint = match (applications[0].entry.is_some(), is_older) {
            (true, true) => "add it to `clusterGroup.projects`",
            (true, false) => "add it to `clusterGroup.argoProjects`",
            (false, _) => "add an AppProject of that name; if it is made elsewhere, skip this rule",
        };
        let report =
            not_declared(view, &format!("the project `{project}`"), &applications, &["argoProject", "project"])
                .note("Argo CD does not sync an application whose project is missing")
                .suggest(&project, declared.iter().map(|name| short(name)));
        Rule::UndeclaredProject.warning(report.hint(hint))
    };
    missing.into_iter().map(finding).collect()
}

/// Whether the cluster has it before any application is synced.
fn is_there_already(view: &View<'_>, namespace: &str) -> bool {
    let is_argo_cds = |app: &AppRender| {
        let application = app.application();
        application.namespace == namespace
            || (app.app.parent.is_none() && application.destination.namespace == namespace)
    };
    matches!(namespace, "" | "default" | "openshift")
        || ["kube-", "openshift-"].iter().any(|start| namespace.starts_with(start))
        || view
            .render
            .applications
            .iter()
            .take(if view.is_pattern() { 1 } else { usize::MAX })
            .any(|app| is_argo_cds(app))
}

/// The namespace of an application's destination, unless none of its objects goes there.
fn needed_namespace<'a>(view: &View<'_>, server: &ApiServer, app: &'a AppRender) -> Option<&'a str> {
    let namespace = app.application().destination.namespace.as_str();
    let lands_there = |document: &Document| match document.field("metadata.namespace") {
        "" => server.scope_of(group_of(document.field("apiVersion")), document.field("kind")) != Some(Scope::Cluster),
        written => written == namespace,
    };
    // In a pattern the entry is all that declares namespaces, so one counts even if its objects are not known.
    let is_unknown = app.documents().is_empty() && view.is_pattern();
    (is_unknown || app.documents().iter().any(lands_there)).then_some(namespace)
}

fn namespaces(view: &View<'_>) -> Vec<Finding> {
    let objects = view.of_kind("Namespace").chain(view.of_kind("Project"));
    let mut declared: FastSet<&str> = objects.map(|document| document.field("metadata.name")).collect();
    let creates_its_own = |app: &&AppRender| {
        let options = app.application().object.dig("spec.syncPolicy.syncOptions").items();
        options.iter().any(|option| option.as_str() == Some("CreateNamespace=true"))
    };
    declared
        .extend(view.children().filter(creates_its_own).map(|app| app.application().destination.namespace.as_str()));

    let server = view.linter.examiner.server_of(view.render);
    let mut missing = needing(view, |app| needed_namespace(view, &server, app));
    missing.retain(|name, _| {
        !declared.contains(name) && !is_there_already(view, name) && !may_exist(view, "Namespace", name, &declared)
    });

    let finding = |(name, applications): (&str, Vec<&AppRender>)| {
        let hint = match applications[0].entry.is_some() {
            true => "add it to `clusterGroup.namespaces`",
            false => "add a Namespace, or `CreateNamespace=true` to the Application's `syncPolicy.syncOptions`",
        };
        let report = not_declared(view, &format!("the namespace `{name}`"), &applications, &["namespace"]);
        Rule::UndeclaredNamespace.warning(report.suggest(name, &declared).hint(hint))
    };
    missing.into_iter().map(finding).collect()
}

/// Whether the word stands in any string below the value.
fn speaks_of(value: &Value, word: &str) -> bool {
    let is_edge = |character: char| !character.is_alphanumeric() && !matches!(character, '-' | '.');
    match value {
        Value::Map(map) => map.values().any(|inner| speaks_of(inner, word)),
        Value::List(items) => items.iter().any(|item| speaks_of(item, word)),
        scalar => scalar.as_str().is_some_and(|text| text.split(is_edge).any(|found| found == word)),
    }
}

fn sidecar(view: &View<'_>, application: &AppRender) -> Option<Finding> {
    let plugin =
        application.application().written_sources().iter().find_map(|source| source.dig("plugin.name").as_str())?;
    let is_upstream = view.linter.repository.is_upstream();
    // An own pattern's root is rendered by our sidecar, so without that there would be no such Application.
    if plugin == PLUGIN_NAME && !is_upstream {
        return None;
    }
    let entries = members(view.values.dig(SIDECARS));
    let is_listed = entries.iter().any(|(key, entry, _)| key == plugin || speaks_of(&(*entry).clone().into(), plugin));
    let objects = |kind| view.of_kind(kind).filter_map(|document| document.object(view.limits()).ok());
    let instances: Vec<Value> = objects("ArgoCD").collect();
    let is_set_up = |instance: &Value| {
        speaks_of(instance.dig("spec.repo.sidecarContainers"), plugin)
            || speaks_of(instance.dig("spec.configManagementPlugins"), plugin)
    };
    let tells_operator = |map: Value| {
        let custom = map.dig("data").get("gitops.customArgoYaml").unwrap_or(&Value::Null);
        speaks_of(custom, "sidecarContainers") && speaks_of(custom, plugin)
    };
    if (is_listed && (!is_upstream || !instances.is_empty()))
        || instances.iter().any(is_set_up)
        || objects("ConfigMap").any(tells_operator)
    {
        return None;
    }
    let report = error!(
        "the application `{}` names the plugin `{plugin}`, for which no sidecar is configured",
        view.short_name(application)
    )
    .at(view.declaration(application, &["plugin"]));
    let install = |target: &str| {
        if plugin == PLUGIN_NAME {
            format!(", as `pattern cmp install --for {target}` prints it")
        } else {
            String::new()
        }
    };
    let report = match is_upstream && instances.is_empty() {
        true => (report
            .note(format!("the cluster group chart sets up no Argo CD here, so `{SIDECARS}` adds no sidecar")))
        .hint(format!("configure it in the patterns operator{}; then skip this rule", install("patterns-operator"))),
        false => report.hint(format!("add it to `{SIDECARS}`{}", install("clustergroup"))),
    };
    Some(Rule::MissingSidecar.warning(report))
}
