//! `floating-version`: a source that can change with no commit, and that Argo CD resolves by itself, which knows no
//! `pattern.lock`.

use super::places::View;
use super::{Finding, Rule};
use crate::fleet::{AppRender, counted};
use crate::formats::semver::is_exact;
use crate::model::{Error, OrderedMap, Place, RepoUrl, error};

pub fn check(view: &View<'_>) -> Vec<Finding> {
    let mut reports = Vec::new();
    let mut followers = OrderedMap::<_, Vec<&AppRender>>::default();
    for rendered in view.render.applications.iter().filter(|rendered| rendered.uses.floats) {
        let ranges: Vec<Error> = charts(view, rendered).into_iter().chain(dependencies(view, rendered)).collect();
        if ranges.is_empty() && view.is_pattern() {
            reports.push(other_source(view, rendered));
        } else if let Some(branch) = followed_branch(rendered).filter(|_| !view.is_pattern()) {
            followers.entry(branch).or_default().push(rendered);
        }
        reports.extend(ranges);
    }
    reports.extend(followers.iter().map(|((_, branch), applications)| shared_branch(view, branch, applications)));

    let cause = "Argo CD takes each new version with no commit here, and does not read `pattern.lock`";
    reports.into_iter().map(|report| Rule::FloatingVersion.warning(report.note(cause))).collect()
}

/// A git source elsewhere that names no version: its repository, and its branch. Outside a pattern there is no plugin
/// to lock a tag with, and naming one is all that a team can be asked for.
fn followed_branch(app: &AppRender) -> Option<(RepoUrl, &str)> {
    app.application().written_sources().iter().find_map(|source| {
        let [url, chart, revision] = ["repoURL", "chart", "targetRevision"].map(|key| source.str_at(key));
        let names_version = revision.contains(|character: char| character.is_ascii_digit());
        let follows = chart.is_empty() && !app.own.has_address(url) && !names_version;
        follows.then(|| (RepoUrl::parse(url), if revision.is_empty() { "HEAD" } else { revision }))
    })
}

/// One finding for all the applications that follow one branch.
fn shared_branch(view: &View<'_>, branch: &str, applications: &[&AppRender]) -> Error {
    let subject = match applications {
        [only] => format!("the application `{}` follows", only.name()),
        _ => {
            format!("`{}` and {} follow", applications[0].name(), counted(applications.len() - 1, "other application"))
        }
    };
    error!("{subject} `{branch}` of another repository")
        .at(view.declaration(applications[0], &["targetRevision", "repoURL"]))
        .hint("name a tag or a commit; if that repository is your own and is checked too, skip this rule")
}

/// `exact` is how to name one version. In a pattern, the plugin and the lock are another way.
fn advice(view: &View<'_>, exact: &str) -> String {
    match view.is_pattern() {
        true => format!("{exact}, or render the application through the plugin and run `pattern lock`"),
        false => exact.to_owned(),
    }
}

fn floats(chart: &str, range: &str, place: Option<Place>) -> Error {
    error!("the version `{}` of the chart `{chart}` floats", if range.is_empty() { "*" } else { range }).at(place)
}

fn root_place(view: &View<'_>, key: &str) -> Option<Place> {
    let config = "main.multiSourceConfig";
    view.values.origin_at(&format!("{config}.{key}")).place().or_else(|| view.values.origin_at(config).place())
}

fn charts(view: &View<'_>, rendered: &AppRender) -> Vec<Error> {
    let mut reports = Vec::new();
    for source in rendered.application().written_sources() {
        let [chart, range] = ["chart", "targetRevision"].map(|key| source.str_at(key));
        if chart.is_empty() || is_exact(range) {
            continue;
        }
        let found = rendered.uses.charts.iter().map(|used| &used.chart.metadata).find(|found| found.name == chart);
        let exact = found.map_or("one version".into(), |found| format!("`{}`", found.version));
        reports.push(match rendered.is_root_application() {
            true => floats(chart, range, root_place(view, "clusterGroupChartVersion"))
                .hint(format!("set `clusterGroupChartVersion` to {exact}")),
            false => floats(chart, range, view.declaration(rendered, &["chartVersion", "chart", "targetRevision"]))
                .hint(advice(view, &format!("write {exact}"))),
        });
    }
    reports
}

/// Those of the repository's own charts.
fn dependencies(view: &View<'_>, rendered: &AppRender) -> Vec<Error> {
    let folders = view.own_folders(rendered).into_iter();
    let hint = "write one version, or commit the `Chart.lock` that `helm dependency update` makes";
    let mut reports = Vec::new();
    for chart in folders.filter_map(|folder| view.linter.repository.helm.chart(&folder).ok()) {
        let floating = chart.floating_dependencies();
        reports.extend(floating.map(|entry| floats(&entry.name, &entry.version, entry.origin.place()).hint(hint)));
    }
    reports
}

/// A branch or a tag of another repository, a value file by its URL, or a remote base of a kustomization.
fn other_source(view: &View<'_>, rendered: &AppRender) -> Error {
    let place = match rendered.is_root_application() {
        true => root_place(view, "clusterGroupChartGitRevision"),
        false => view.declaration(rendered, &["chartVersion", "repoURL", "path", "targetRevision"]),
    };
    let subject = match rendered.is_root_application() {
        true => "the cluster group chart".into(),
        false => format!("the application `{}`", view.short_name(rendered)),
    };
    error!("{subject} follows a branch, a tag or an address outside this repository")
        .at(place)
        .hint(advice(view, "name a commit"))
}
