//! `floating-version`: a source that can change with no commit, and that Argo CD resolves by itself, which knows no
//! `pattern.lock`.

use super::places::{View, sources_of};
use super::{Finding, Rule};
use crate::argocd::Rendered;
use crate::formats::semver::is_exact;
use crate::model::{Error, Place, error};

pub fn check(view: &View<'_>) -> Vec<Finding> {
    let mut reports = Vec::new();
    for rendered in view.output.applications.iter().filter(|rendered| rendered.output.floats) {
        let ranges: Vec<Error> = charts(view, rendered).into_iter().chain(dependencies(view, rendered)).collect();
        reports.extend(ranges.is_empty().then(|| other_source(view, rendered)));
        reports.extend(ranges);
    }
    let cause = "Argo CD takes each new version with no commit here, and does not read `pattern.lock`";
    reports.into_iter().map(|report| Rule::FloatingVersion.warning(report.note(cause))).collect()
}

fn floats(chart: &str, range: &str, place: Option<Place>) -> Error {
    error!("the version `{}` of the chart `{chart}` floats", if range.is_empty() { "*" } else { range }).at(place)
}

fn root_place(view: &View<'_>, key: &str) -> Option<Place> {
    let config = "main.multiSourceConfig";
    view.values.origin_at(&format!("{config}.{key}")).place().or_else(|| view.values.origin_at(config).place())
}

fn charts(view: &View<'_>, rendered: &Rendered) -> Vec<Error> {
    let mut reports = Vec::new();
    for source in sources_of(&rendered.application) {
        let [chart, range] = ["chart", "targetRevision"].map(|key| source.dig(key).as_str().unwrap_or_default());
        if chart.is_empty() || is_exact(range) {
            continue;
        }
        let found = rendered.output.charts.iter().map(|used| &used.chart.metadata).find(|found| found.name == chart);
        let exact = found.map_or("one version".into(), |found| format!("`{}`", found.version));
        reports.push(match rendered.depth {
            0 => floats(chart, range, root_place(view, "clusterGroupChartVersion"))
                .hint(format!("set `clusterGroupChartVersion` to {exact}")),
            _ => floats(
                chart,
                range,
                view.declaration(&rendered.application, &["chartVersion", "chart", "targetRevision"]),
            )
            .hint(format!("write {exact}, or render the application through the plugin and run `pattern lock`")),
        });
    }
    reports
}

/// Those of the repository's own charts.
fn dependencies(view: &View<'_>, rendered: &Rendered) -> Vec<Error> {
    let folders = view.own_folders(&rendered.application).into_iter();
    let hint = "write one version, or commit the `Chart.lock` that `helm dependency update` makes";
    let mut reports = Vec::new();
    for chart in folders.filter_map(|folder| view.linter.repository.helm.chart(&folder).ok()) {
        let floating = chart.floating_dependencies();
        reports.extend(floating.map(|entry| floats(&entry.name, &entry.version, entry.origin.place()).hint(hint)));
    }
    reports
}

/// A branch or a tag of another repository, a value file by its URL, or a remote base of a kustomization.
fn other_source(view: &View<'_>, rendered: &Rendered) -> Error {
    let application = &rendered.application;
    let place = match rendered.depth {
        0 => root_place(view, "clusterGroupChartGitRevision"),
        _ => view.declaration(application, &["chartVersion", "repoURL", "path", "targetRevision"]),
    };
    let subject = match rendered.depth {
        0 => "the cluster group chart".into(),
        _ => format!("the application `{}`", view.short_name(application)),
    };
    error!("{subject} follows a branch, a tag or an address outside this repository")
        .at(place)
        .hint("name a commit, or render it through the plugin and run `pattern lock`")
}
