//! The APIs that a chart is told the cluster has.
//!
//! Argo CD passes Helm every group, version and kind that the cluster serves. With no cluster to ask, we pass those that
//! its Kubernetes serves by default, those of OpenShift for a Validated Pattern, those that the facts state, and those
//! that a CustomResourceDefinition of the cluster's own render provides.

use std::sync::Arc;

use bstr::ByteSlice;

use super::facts::{Facts, Origin};
use super::{AppRender, Repository, Walked};
use crate::helm::Chart;
use crate::kube;
use crate::manifests::documents::Document;
use crate::model::{FastMap, FastSet, Limits, Map, Memo, Source, Value};

/// What a template must name to learn anything about the cluster's APIs.
const CAPABILITY: &str = "APIVersions";

/// The APIs of a cluster, beyond those that Helm always lists.
pub(super) fn of_cluster(repository: &Repository, facts: &Facts) -> Vec<String> {
    let mut apis = facts.api_versions();
    let is_from_cluster =
        facts.get("apiVersions").is_some_and(|fact| matches!(fact.origin, Origin::Live | Origin::ArgoCd));
    if !is_from_cluster {
        let stated: FastSet<String> = apis.iter().cloned().collect();
        let served = repository.default_apis(facts.text("kubeVersion"));
        apis.extend(served.iter().filter(|api| !stated.contains(*api)).cloned());
    }
    apis
}

impl Repository {
    /// What a cluster with this version of Kubernetes serves before anything is installed.
    fn default_apis(&self, kube_version: &str) -> Arc<Vec<String>> {
        let minor = kube::Minor::parse(kube_version).unwrap_or(kube::Minor::NEWEST);
        self.default_apis.get(minor, || {
            let mut apis = kube::default_apis(kube::Provider::Kubernetes, minor);
            if self.is_upstream() {
                apis.extend(kube::default_apis(kube::Provider::OpenShift, minor));
            }
            Arc::new(apis)
        })
    }
}

/// The templates of a chart and its subcharts, to search for words.
pub(super) struct TemplateText {
    sources: Vec<Arc<Source>>,
    answers: Memo<String, bool>,
    /// Keeps the chart alive, since its address is the key under which this is remembered.
    _chart: Arc<Chart>,
}

impl TemplateText {
    pub fn of(chart: &Arc<Chart>, limits: &Limits) -> TemplateText {
        let mut sources = Vec::new();
        let mut waiting = vec![chart];
        while let Some(chart) = waiting.pop() {
            sources.extend(chart.template_sources(limits).unwrap_or_default());
            waiting.extend(chart.named_subcharts().into_iter().map(|(_, subchart)| subchart));
        }
        TemplateText { sources, answers: Memo::default(), _chart: chart.clone() }
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.answers.get(word.to_owned(), || self.sources.iter().any(|source| source.bytes.contains_str(word)))
    }
}

/// Whether the application's objects can depend on which APIs the cluster has.
pub fn asks_for_apis(repository: &Repository, app: &AppRender) -> bool {
    app.uses.may_inflate_charts
        || app.uses.charts.iter().any(|used| repository.template_text(&used.chart).mentions(CAPABILITY))
}

/// Adds the APIs that a walk's CustomResourceDefinitions provide, and gives the keys of the clusters that got new ones.
///
/// Definitions are large, and a second render takes time. So only those count whose group a chart may ask for.
pub(super) fn learn(
    walked: &Walked,
    provided: &mut FastMap<String, Vec<String>>,
    repository: &Repository,
) -> FastSet<String> {
    let mut on_cluster = FastMap::<&String, Vec<&AppRender>>::default();
    for visited in &walked.visited {
        on_cluster.entry(&visited.cluster).or_default().push(&visited.render);
    }

    let mut with_news = FastSet::default();
    for (cluster, applications) in on_cluster {
        let known = provided.entry(cluster.clone()).or_default();
        for api in wanted_apis(&applications, repository) {
            if !known.contains(&api) {
                known.push(api);
                with_news.insert(cluster.clone());
            }
        }
    }
    with_news
}

fn wanted_apis(applications: &[&AppRender], repository: &Repository) -> Vec<String> {
    let documents = applications.iter().flat_map(|app| app.documents());
    let definitions: Vec<&Document> = documents.filter(|one| one.field("kind") == "CustomResourceDefinition").collect();
    if definitions.is_empty() {
        return Vec::new();
    }
    let askers: Vec<&AppRender> = applications.iter().copied().filter(|app| asks_for_apis(repository, app)).collect();

    let mut is_wanted = FastMap::<&str, bool>::default();
    let mut apis = Vec::new();
    for definition in definitions {
        // A definition's name is `PLURAL.GROUP`.
        let Some((_, group)) = definition.field("metadata.name").split_once('.') else { continue };
        if *is_wanted.entry(group).or_insert_with(|| askers.iter().any(|app| may_ask_for(repository, app, group))) {
            apis.extend(apis_of(definition, repository.limits()));
        }
    }
    apis
}

fn may_ask_for(repository: &Repository, app: &AppRender, group: &str) -> bool {
    app.uses.may_inflate_charts
        || app.uses.charts.iter().any(|used| {
            let in_values = |values: &Map| values.values().any(|value| holds_word(value, group));
            repository.template_text(&used.chart).mentions(group)
                || in_values(&used.values.merged)
                || in_values(&used.chart.defaults)
        })
}

fn holds_word(value: &Value, word: &str) -> bool {
    match value {
        Value::Map(map) => map.values().any(|inner| holds_word(inner, word)),
        Value::List(items) => items.iter().any(|item| holds_word(item, word)),
        scalar => scalar.as_str().is_some_and(|text| text.contains(word)),
    }
}

/// `GROUP/VERSION` and `GROUP/VERSION/KIND` for each version that is served.
fn apis_of(definition: &Document, limits: &Limits) -> Vec<String> {
    let Ok(object) = definition.object(limits) else { return Vec::new() };
    let text = |path: &str| object.dig(path).as_str().unwrap_or_default();

    let mut apis = Vec::new();
    for version in object.dig("spec.versions").items() {
        if let (Some(name), Some(true)) = (version.dig("name").as_str(), version.dig("served").as_bool()) {
            apis.push(format!("{}/{name}", text("spec.group")));
            apis.push(format!("{}/{name}/{}", text("spec.group"), text("spec.names.kind")));
        }
    }
    apis
}
