//! Which Helm a cluster's Argo CD has, when the user does not say, and whether that matters.
//!
//! The repository often installs Argo CD itself, and then its objects show the version. Otherwise we assume Helm 4, and
//! warn if Helm 3 would give another object.

use std::sync::Arc;

use bstr::ByteSlice;

use super::walk::OWN_CLUSTER;
use super::{AppRender, Repository, Walked};
use crate::argocd::ChartUse;
use crate::argocd::output::admit_release;
use crate::formats::semver::Version;
use crate::helm::{Chart, Helm, Hooks};
use crate::manifests::documents::Document;
use crate::model::{
    Code, Diagnostic, FastMap, HelmVersion, Limits, Map, Result, Value, Warnings, parallel, tracing, warning,
};
use crate::values::Layer;

/// The last version of Argo CD that ships Helm 3.
const LAST_ARGO_CD_WITH_HELM_3: (u64, u64) = (3, 4);
/// The last channel of OpenShift GitOps, `gitops-1.N`, that is known to bring such an Argo CD.
const LAST_GITOPS_WITH_HELM_3: u64 = 20;

/// A chart whose templates hold none of these words can notice the version only through nulls, aliases and APIs.
/// `model::HelmVersion` lists the differences.
const TELLING_WORDS: [&str; 10] =
    ["HelmVersion", "typeOf", "typeIs", "mustTo", "toToml", "urlParse", ".Chart ", ".Chart)", "|+", ">+"];

/// The Helm of the Argo CD that is among the objects of its own cluster, if one is.
pub(super) fn shipped_version(walked: &Walked, repository: &Repository) -> Option<HelmVersion> {
    let mut on_own_cluster = walked.visited.iter().filter(|visited| visited.cluster == OWN_CLUSTER);
    on_own_cluster.find_map(|visited| {
        let in_objects = visited.render.documents().iter().find_map(|one| version_in_object(one, repository.limits()));
        in_objects.or_else(|| visited.render.uses.charts.iter().find_map(|used| version_in_chart(&used.chart)))
    })
}

fn version_in_object(document: &Document, limits: &Limits) -> Option<HelmVersion> {
    let name = document.field("metadata.name");
    match document.field("kind") {
        "Deployment" if name.ends_with("repo-server") => {
            let object = document.object(limits).ok()?;
            object.dig("spec.template.spec.containers").items().iter().find_map(|container| {
                let image = container.dig("image").as_str()?.split('@').next()?;
                let (repository, tag) = image.rsplit_once(':')?;
                repository.ends_with("/argocd").then(|| helm_of_argo_cd(tag))?
            })
        }
        "ArgoCD" => helm_of_argo_cd(document.object(limits).ok()?.dig("spec.version").as_str()?),
        "Subscription" => {
            let object = document.object(limits).ok()?;
            let minor: u64 = object.dig("spec.channel").as_str()?.strip_prefix("gitops-1.")?.parse().ok()?;
            (minor <= LAST_GITOPS_WITH_HELM_3).then_some(HelmVersion::V3)
        }
        _ => None,
    }
}

fn version_in_chart(chart: &Chart) -> Option<HelmVersion> {
    if chart.metadata.name == "argo-cd"
        && let Some(version) = helm_of_argo_cd(&chart.metadata.app_version)
    {
        return Some(version);
    }
    chart.named_subcharts().into_iter().find_map(|(_, subchart)| version_in_chart(subchart))
}

fn helm_of_argo_cd(version: &str) -> Option<HelmVersion> {
    let version = Version::parse(version).ok()?;
    Some(if (version.major, version.minor) <= LAST_ARGO_CD_WITH_HELM_3 { HelmVersion::V3 } else { HelmVersion::V4 })
}

/// A warning about the first object that Helm 3 would render otherwise. Our plugin has its own Helm, so what that
/// renders is not in doubt.
pub fn warning(repository: &Repository, applications: &[Arc<AppRender>]) -> Option<Diagnostic> {
    let (app, object) = parallel::find_map(applications, |app| Some((app, decided_object(repository, app)?)))?;
    let warning = warning!("Helm 4 is assumed, and Helm 3 would render {object} of `{}` otherwise", app.name())
        .with_code(Code::Guess)
        .note("Argo CD ships Helm 3 up to its version 3.4")
        .hint("say which yours has, with the setting `helmVersion` or with `--helm-version`");
    Some(warning)
}

/// What to call the first object of the application that depends on Helm's version.
pub(super) fn decided_object(repository: &Repository, app: &AppRender) -> Option<String> {
    if app.uses.is_from_plugin || !app.is_rendered() {
        return None;
    }
    let helm_3 = repository.helm_at(HelmVersion::V3);
    if let Some(file) = file_read_otherwise(&helm_3, app) {
        return Some(format!("the values file `{file}`"));
    }

    // Helm 3 cuts the white space from the end of a document, where it can be part of a text.
    let ends_in_space =
        |document: &Document| document.text.strip_suffix(b"\n").is_some_and(|text| text.ends_with(b" "));
    let has_trailing_space = app.documents().iter().any(ends_in_space);
    let mut in_doubt = app.uses.charts.iter().filter(|used| has_trailing_space || may_notice_version(repository, used));
    in_doubt.find_map(|used| differing_object(repository, &helm_3, used, app))
}

/// Helm 3 reads only the first document of a values file.
fn file_read_otherwise(helm_3: &Helm, app: &AppRender) -> Option<String> {
    app.stacks().flat_map(|stack| &stack.layers).find_map(|layer| {
        let Layer::File { file, values } = layer else { return None };
        let (.., first_origin) = values.entries().next()?;
        let has_separator = memchr::memmem::find(&first_origin.place()?.source.bytes, b"\n---").is_some();
        (has_separator && helm_3.values_file(file).is_ok_and(|read| read != *values)).then(|| file.to_string())
    })
}

fn may_notice_version(repository: &Repository, used: &ChartUse) -> bool {
    let is_telling = || has_nulls_or_aliases(&used.chart) || has_telling_word(&used.chart, repository.limits());
    let (_, is_chart_telling) =
        repository.telling_charts.get(Arc::as_ptr(&used.chart).addr(), || (used.chart.clone(), is_telling()));
    is_chart_telling
        || holds_null(&used.values.merged)
        || used.dependence.get().is_none_or(|dependence| dependence.apis.tell_helms_apart())
}

fn has_telling_word(chart: &Chart, limits: &Limits) -> bool {
    let sources = chart.template_sources(limits).unwrap_or_default();
    TELLING_WORDS.iter().any(|word| sources.iter().any(|source| source.bytes.contains_str(word)))
        || chart.named_subcharts().into_iter().any(|(_, subchart)| has_telling_word(subchart, limits))
}

fn has_nulls_or_aliases(chart: &Chart) -> bool {
    let is_telling =
        |(name, subchart): (&str, &Arc<Chart>)| name != subchart.metadata.name || has_nulls_or_aliases(subchart);
    holds_null(&chart.defaults) || chart.named_subcharts().into_iter().any(is_telling)
}

/// Helm does not look into lists when it merges values, so only a null in maps counts.
fn holds_null(values: &Map) -> bool {
    values.values().any(|value| value.is_null() || value.as_map().is_some_and(holds_null))
}

fn differing_object(repository: &Repository, helm_3: &Helm, used: &ChartUse, app: &AppRender) -> Option<String> {
    let limits = repository.limits();
    let rendered = app.documents();
    let Ok(by_helm_3) = objects_of(helm_3, used) else {
        return Some(format!("the chart `{}`", used.chart.metadata.name));
    };
    if by_helm_3.len() == rendered.len() {
        let is_settled = used.dependence.get().is_some_and(|dependence| !dependence.is_unsettled);
        let is_only_source =
            app.application().written_sources().iter().filter(|one| one.get("ref").is_none()).count() == 1;
        match differences(rendered, &by_helm_3, limits).first() {
            None => return None,
            Some((kind, name)) if is_settled && is_only_source => return Some(format!("the {kind} `{name}`")),
            Some(_) => {}
        }
    }

    // A password or a time differs between any two renders. A second one by Helm 4 shows which objects have those.
    let by_helm_4 = objects_of(&repository.helm, used).ok()?;
    let unsettled = differences(&by_helm_4, rendered, limits);
    let mut decided = differences(&by_helm_4, &by_helm_3, limits);
    if by_helm_3.len() > by_helm_4.len() {
        decided.extend(differences(&by_helm_3, &by_helm_4, limits));
    }
    let (kind, name) = decided.into_iter().find(|object| !unsettled.contains(object))?;
    Some(format!("the {kind} `{name}`"))
}

fn objects_of(helm: &Helm, used: &ChartUse) -> Result<Vec<Document>> {
    let render = || helm.render(&used.chart, &used.values.merged, &used.release, &mut Warnings::new());
    let rendered = tracing::with_traces(Some(false), render)?;
    let mut documents = Vec::new();
    admit_release(&rendered, Hooks::All, &mut documents, helm.world.limits())?;
    Ok(documents)
}

/// The kind and name of each object among `ours` that `theirs` lack, or have with other content.
fn differences<'a>(ours: &'a [Document], theirs: &[Document], limits: &Limits) -> Vec<(&'a str, &'a str)> {
    fn identity(document: &Document) -> (&str, &str) {
        (document.field("kind"), document.field("metadata.name"))
    }
    let mut namesakes = FastMap::<_, Vec<&Document>>::default();
    theirs.iter().for_each(|document| namesakes.entry(identity(document)).or_default().push(document));

    let content = |document: &Document| document.object(limits).unwrap_or(Value::Null);
    let is_matched = |document: &Document| {
        let candidates = namesakes.get(&identity(document)).map_or(&[][..], Vec::as_slice);
        candidates.iter().any(|other| other.text == document.text || content(other) == content(document))
    };
    ours.iter().filter(|document| !is_matched(document)).map(identity).collect()
}
