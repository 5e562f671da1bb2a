//! What `helm dependency build` and `update` do, in memory: fetch the dependencies that a chart lists.

use std::sync::Arc;

use super::family::fits;
use super::metadata::Requirement;
use super::{Chart, Helm};
use crate::formats::repository_url::has_scheme;
use crate::formats::semver::is_exact;
use crate::model::{Annotate, Result, TreePath, error, parallel};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Versions {
    /// Those of `Chart.lock`, if there is one. Argo CD does this.
    Locked,
    /// The same, but a lock that is out of sync counts as none. helmfile does this for a chart that it changes.
    LockedIfInSync,
    /// The highest that `Chart.yaml` allows.
    Newest,
}

pub fn complete(helm: &Helm, path: &TreePath, versions: Versions) -> Result<Arc<Chart>> {
    let chart = helm.chart(path)?;
    if chart.missing_dependencies().next().is_none() || !path.is_folder() {
        return Ok(chart);
    }
    let lock = match (versions, &chart.locked) {
        (Versions::Locked, Some(lock)) => lock.check(&chart.metadata).map(|()| Some(lock))?,
        (Versions::LockedIfInSync, Some(lock)) => lock.check(&chart.metadata).is_ok().then_some(lock),
        _ => None,
    };
    let listed = lock.map(|lock| &lock.dependencies).or(chart.metadata.dependencies.as_ref());
    let is_unpacked =
        |name: &str| chart.subcharts.iter().any(|subchart| !subchart.is_packaged && subchart.metadata.name == name);
    let wanted: Vec<_> = listed
        .into_iter()
        .flatten()
        .filter(|entry| !entry.repository.is_empty() && !is_unpacked(&entry.name))
        .collect();
    let fetched = parallel::map(&wanted, |entry| {
        fetch(helm, path, entry)
            .at_span(entry.origin)
            .within(|| format!("the dependency `{}` of `{}`", entry.name, chart.metadata.name))
    });
    let mut completed = Chart::clone(&chart);
    completed.subcharts.retain(|subchart| wanted.iter().all(|entry| entry.name != subchart.metadata.name));
    for subchart in fetched {
        let subchart = subchart?;
        if !completed.subcharts.iter().any(|present| Arc::ptr_eq(present, &subchart)) {
            completed.subcharts.push(subchart);
        }
    }
    Ok(Arc::new(completed))
}

impl Chart {
    /// Whether `helm dependency build` could fetch other versions tomorrow.
    pub fn floating_dependencies(&self) -> impl Iterator<Item = &Requirement> {
        let floats = |entry: &&Requirement| {
            !entry.repository.is_empty() && !entry.repository.starts_with("file://") && !is_exact(&entry.version)
        };
        let is_built = self.locked.is_none() && self.missing_dependencies().next().is_some();
        self.metadata.dependencies.iter().flatten().filter(move |_| is_built).filter(floats)
    }
}

fn fetch(helm: &Helm, folder: &TreePath, entry: &Requirement) -> Result<Arc<Chart>> {
    if let Some(relative) = entry.repository.strip_prefix("file://") {
        let chart = helm.chart(&folder.join(relative)?)?;
        if !fits(&entry.version, &chart.metadata.version) {
            let error =
                error!("the chart at `{relative}` has version {}, not `{}`", chart.metadata.version, entry.version);
            return Err(error.hint("correct the version, and run `helm dependency update` if there is a `Chart.lock`"));
        }
        return Ok(chart);
    }
    let found = helm.world.chart(&entry.repository, &entry.name, &entry.version);
    let found = if has_scheme(&entry.repository) {
        found
    } else {
        found.hint("write the repository's URL in place of its alias")
    };
    helm.chart(&found?.archive)
}
