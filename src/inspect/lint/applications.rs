//! `undeclared-project`, `undeclared-namespace` and `missing-sidecar`: what an Application needs and nothing provides.

use super::places::{View, sources_of};
use super::{Finding, Rule};
use crate::argocd::Application;
use crate::manifests::Gvk;
use crate::manifests::documents::Document;
use crate::model::{Value, error};
use crate::patterns::{PLUGIN_NAME, members};

const SIDECARS: &str = "clusterGroup.argoCD.configManagementPlugins";

pub fn check(view: &View<'_>) -> Vec<Finding> {
    let names = |kind| view.of_kind(kind).map(|document| document.field("metadata.name")).collect::<Vec<_>>();
    let (projects, namespaces) = (names("AppProject"), [names("Namespace"), names("Project")].concat());
    let each = |child| [project(view, child, &projects), namespace(view, child, &namespaces), sidecar(view, child)];
    view.children.iter().flat_map(each).flatten().collect()
}

fn project(view: &View<'_>, application: &Application, declared: &[&str]) -> Option<Finding> {
    if matches!(application.project.as_str(), "" | "default") || declared.contains(&application.project.as_str()) {
        return None;
    }
    let prefix = view.output.cluster.prefix();
    let short = |name: &str| name.strip_prefix(&prefix).unwrap_or(name).to_owned();
    let project = short(&application.project);
    let is_older =
        view.values.dig("clusterGroup.argoProjects").is_null() && !view.values.dig("clusterGroup.projects").is_null();
    let report =
        error!("the project `{project}` of the application `{}` is not declared", view.short_name(application))
            .at(view.declaration(application, &["argoProject", "project"]))
            .note("Argo CD does not sync an application whose project is missing")
            .suggest(&project, declared.iter().map(|name| short(name)))
            .hint(format!("add it to `clusterGroup.{}`", if is_older { "projects" } else { "argoProjects" }));
    Some(Rule::UndeclaredProject.warning(report))
}

/// Whether the cluster has it before any application is synced.
fn is_there_already(view: &View<'_>, namespace: &str) -> bool {
    let is_root_s =
        |root: &Application| [&root.namespace, &root.destination.namespace].iter().any(|own| *own == namespace);
    matches!(namespace, "" | "default" | "openshift")
        || ["kube-", "openshift-"].iter().any(|start| namespace.starts_with(start))
        || view.output.applications.first().is_some_and(|root| is_root_s(&root.application))
}

fn namespace(view: &View<'_>, application: &Application, declared: &[&str]) -> Option<Finding> {
    let namespace = application.destination.namespace.as_str();
    let creates = |other: &Application| {
        let options = other.object.dig("spec.syncPolicy.syncOptions").items();
        other.destination.namespace == namespace
            && options.iter().any(|option| option.as_str() == Some("CreateNamespace=true"))
    };
    let lands_there = |document: &Document| match document.field("metadata.namespace") {
        "" => !Gvk::of(&document.head).is_cluster_wide(),
        written => written == namespace,
    };
    let objects = view.rendered(application).map_or(&[][..], |rendered| &rendered.output.documents);
    let is_unneeded = !objects.is_empty() && !objects.iter().any(lands_there);
    if is_unneeded
        || declared.contains(&namespace)
        || is_there_already(view, namespace)
        || view.children.iter().any(creates)
    {
        return None;
    }
    let report =
        error!("the namespace `{namespace}` of the application `{}` is not declared", view.short_name(application))
            .at(view.declaration(application, &["namespace"]))
            .suggest(namespace, declared)
            .hint("add it to `clusterGroup.namespaces`");
    Some(Rule::UndeclaredNamespace.warning(report))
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

fn sidecar(view: &View<'_>, application: &Application) -> Option<Finding> {
    let plugin = sources_of(application).iter().find_map(|source| source.dig("plugin.name").as_str())?;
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
