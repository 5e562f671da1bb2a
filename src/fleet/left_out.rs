//! The applications that a run left out, grouped by cause, so that one cause is told once and none is forgotten.

use super::{App, AppRender, ClusterRender, Outcome, Reason, Role, counted};
use crate::model::secrets::Scrubber;
use crate::model::{Error, Map, OrderedMap, Result, Value, error};

/// A note lists at most this many applications, so that no report cuts it short.
const NAMES_IN_A_NOTE: usize = 30;

const REASONS: [Reason; 3] = [Reason::Broken, Reason::Unavailable, Reason::Skipped];

/// What was left out on any number of clusters.
#[derive(Default)]
pub struct LeftOut {
    /// By the reason, and the text of the failure.
    causes: OrderedMap<(Reason, String), Cause>,
}

/// One reason for leaving applications out, with those that it hits.
pub struct Cause {
    pub reason: Reason,
    /// The first application's. `None` for those that are skipped.
    failure: Option<Error>,
    /// What a message calls the first application, unless that is the cluster's start as a whole.
    first_title: Option<String>,
    /// The names of the applications, by cluster.
    pub places: OrderedMap<String, Vec<String>>,
}

impl LeftOut {
    /// What one cluster's render left out.
    pub fn of(render: &ClusterRender) -> LeftOut {
        let mut left_out = LeftOut::default();
        render.left_out().for_each(|app| left_out.add(&render.cluster.name, app));
        left_out
    }

    /// Notes an application, unless it was rendered.
    pub fn add(&mut self, cluster: &str, app: &AppRender) {
        self.add_outcome(cluster, &app.app, &app.outcome);
    }

    /// The same for an application that shares the outcome of another, as it does that of a parent which failed.
    pub fn add_outcome(&mut self, cluster: &str, app: &App, outcome: &Outcome) {
        let Some(reason) = outcome.reason() else { return };
        let failures = match outcome.failure() {
            Some(failure) => failure.clone().into_parts().into_iter().map(Some).collect(),
            None => vec![None],
        };

        let is_whole_cluster = app.role == Role::Root && app.name == super::render::ROOTS;
        for failure in failures {
            let key = (reason, failure.as_ref().map(Error::to_string).unwrap_or_default());
            let first_title = (!is_whole_cluster).then(|| app.title());
            let cause =
                self.causes.entry(key).or_insert(Cause { reason, failure, first_title, places: OrderedMap::default() });
            cause.places.entry(cluster.to_owned()).or_default().push(app.name.clone());
        }
    }

    /// Adds what other clusters left out.
    pub fn merge(&mut self, other: LeftOut) {
        for (key, cause) in other.causes {
            match self.causes.get_mut(&key) {
                Some(known) => known.places.extend(cause.places),
                None => _ = self.causes.insert(key, cause),
            }
        }
    }

    /// The worst first.
    pub fn causes(&self) -> Vec<&Cause> {
        let mut causes: Vec<&Cause> = self.causes.values().collect();
        causes.sort_by_key(|cause| cause.reason);
        causes
    }

    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    /// How many applications were left out for this reason, each counted once on each of its clusters.
    pub fn count(&self, reason: Reason) -> usize {
        let causes = self.causes.values().filter(|cause| cause.reason == reason);
        let mut places: Vec<_> = causes.flat_map(Cause::each_place).collect();
        places.sort_unstable();
        places.dedup();
        places.len()
    }

    /// The same for all reasons together.
    pub fn total(&self) -> usize {
        REASONS.iter().map(|reason| self.count(*reason)).sum()
    }

    /// Whether anything is broken or unavailable, as opposed to skipped on purpose.
    pub fn has_failures(&self) -> bool {
        self.causes.values().any(|cause| cause.failure.is_some())
    }

    /// As in "3 applications left out (1 broken, 2 unavailable)". `None` if nothing was.
    pub fn summary(&self) -> Option<String> {
        let counts = REASONS.map(|reason| (reason, self.count(reason)));
        let total = self.total();

        let present = counts.iter().filter(|(_, count)| *count > 0);
        let parts: Vec<String> = present.map(|(reason, count)| format!("{count} {}", reason.name())).collect();
        (total > 0).then(|| format!("{} left out ({})", counted(total, "application"), parts.join(", ")))
    }

    /// Fails with each cause but skipping. A run over one cluster has no need to name it.
    pub fn check(&self, names_clusters: bool) -> Result<()> {
        let failed = self.causes().into_iter().filter(|cause| cause.failure.is_some());
        Error::gather(failed.map(|cause| cause.to_diagnostic(names_clusters)))
    }
}

impl Cause {
    /// Each cluster and application.
    pub fn each_place(&self) -> impl Iterator<Item = (&str, &str)> {
        self.places.iter().flat_map(|(cluster, names)| names.iter().map(move |name| (cluster.as_str(), name.as_str())))
    }

    /// The failure, if the applications were not just skipped.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// The cause in one line that holds no secret, with its file and line if those are known.
    pub fn message(&self) -> String {
        let Some(failure) = &self.failure else { return "`--skip-app` or the setting `skipApps` names it".into() };
        Scrubber::of_remembered().scrub(&failure.to_string())
    }

    /// The applications with their clusters. Clusters that have the same applications share an item.
    pub fn grouped_places(&self) -> Vec<(&[String], Vec<&str>)> {
        let mut clusters_of = OrderedMap::<&[String], Vec<&str>>::default();
        for (cluster, names) in &self.places {
            clusters_of.entry(names).or_default().push(cluster);
        }
        clusters_of.into_iter().collect()
    }

    /// As in "`web` on `prod` is unavailable: …". Of many clusters only the number is told.
    pub fn in_one_line(&self) -> String {
        let place = |(applications, clusters): (&[String], Vec<&str>)| match clusters[..] {
            [only] => format!("`{}` on `{only}`", applications.join("`, `")),
            _ => format!("`{}` on {} clusters", applications.join("`, `"), clusters.len()),
        };
        let places: Vec<String> = self.grouped_places().into_iter().map(place).collect();
        format!("{}: {} ({})", self.reason.name(), places.join("; "), self.message())
    }

    /// The cause and its places, as reports for programs have them.
    pub fn to_json(&self) -> Map {
        let place = |(cluster, application): (&str, &str)| {
            Map::for_struct().with("cluster", cluster).with("application", application)
        };
        let places: Value = self.each_place().map(place).collect();
        Map::for_struct().with("reason", self.reason.name()).with("message", self.message()).with("places", places)
    }

    /// The failure with the names of all that it hits.
    pub fn to_diagnostic(&self, names_clusters: bool) -> Error {
        let mut report = self.failure.clone().unwrap_or_else(|| error!("{}", self.message()));
        if let Some(title) = &self.first_title {
            report = report.within(title);
        }

        let groups = self.grouped_places();
        if let [([_], clusters)] = &groups[..] {
            return match clusters[..] {
                _ if !names_clusters => report,
                [only] => report.within(format!("cluster `{only}`")),
                _ => report.within(format!("{} clusters: `{}`", clusters.len(), clusters.join("`, `"))),
            };
        }

        for (names, clusters) in &groups {
            let on = if names_clusters { format!(" on `{}`", clusters.join("`, `")) } else { String::new() };
            for names in names.chunks(NAMES_IN_A_NOTE) {
                report = report.note(format!("it leaves out `{}`{on}", names.join("`, `")));
            }
        }
        report
    }
}
