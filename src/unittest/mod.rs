//! Runs the suites of helm-unittest 1.1.0, which links Helm 3, with no other program.
//!
//! [`discover`] finds and reads a chart's suites. Their tests then run in parallel: [`job`] renders the chart for one,
//! and [`checks`] judges each assertion on the documents that [`selection`] chose. Last, [`snapshots`] are compared in
//! the order of the suites, because several of them can share a file. Nothing is written here.

mod assertion;
mod blame;
mod checks;
mod data;
mod discover;
mod job;
mod json_path;
mod provider;
mod results;
mod selection;
mod snapshots;
mod suite;
mod values;
mod xml;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use discover::files_matching;
pub use results::{ChartResult, Results, SuiteResult, TestResult, Verdict};
pub use xml::{ReportFormat, to_xml};

use self::job::Job;
use self::snapshots::Snapshots;
use self::suite::{KubeVersion, Suite};
use crate::helm::{Chart, Helm};
use crate::model::{Result, TreePath, Warnings, panics, parallel};

/// What the flags say.
pub struct Options {
    /// Globs of suite files, from each chart's folder.
    pub files: Vec<String>,
    /// Values for every suite, above the suite's own files.
    pub values: Vec<TreePath>,
    pub updates_snapshots: bool,
    pub includes_subcharts: bool,
    /// The folder, inside each chart, of a chart whose templates write further suites.
    pub templated_suites: Option<String>,
    /// An unknown key of a suite or a test is an error, and not only a warning.
    pub is_strict: bool,
    pub skips_schema_validation: bool,
    pub stops_at_first_failure: bool,
    /// Each test's result keeps the files that were rendered for it.
    pub keeps_rendered_files: bool,
}

/// Runs the suites of each chart. The charts' paths start at `folder`.
pub fn run(helm: &Helm, folder: &TreePath, charts: &[String], options: &Options, warnings: &mut Warnings) -> Results {
    let mut runner =
        Runner { helm, options, kube_version: KubeVersion::of_helm_library(), snapshots: Snapshots::default() };
    let mut results = Results::default();
    for path in charts {
        let mut result = ChartResult { name: String::new(), path: path.clone(), suites: Vec::new(), error: None };
        let found = discover::chart_with_suites(helm, folder, path, options, warnings);
        result.error = found
            .and_then(|(chart, suites)| {
                result.name.clone_from(&chart.metadata.name);
                helm.declare_for_coverage(&chart)?;
                result.suites = runner.run_suites(&chart, &suites, warnings)?;
                Ok(())
            })
            .err();

        let stops = options.stops_at_first_failure && result.verdict() == Verdict::Failed;
        results.charts.push(result);
        if stops {
            break;
        }
    }
    results.snapshots = runner.snapshots.counts;
    results.files_to_write = runner.snapshots.into_changed_files();
    results
}

/// What lasts from one chart to the next.
struct Runner<'a> {
    helm: &'a Helm,
    options: &'a Options,
    /// helm-unittest keeps the version in a global, so one that a test sets stays for the later tests that set none.
    kube_version: KubeVersion,
    snapshots: Snapshots,
}

impl Runner<'_> {
    fn run_suites(
        &mut self,
        chart: &Arc<Chart>,
        suites: &[Suite],
        warnings: &mut Warnings,
    ) -> Result<Vec<SuiteResult>> {
        let Runner { helm, options, .. } = *self;
        // A snapshot file that cannot be read stops the chart before any other one changes.
        suites.iter().try_for_each(|suite| self.snapshots.load(suite, helm.world.limits()))?;

        let mut jobs = Vec::new();
        for suite in suites {
            for test in &suite.tests {
                if suite.reason_to_skip(test).is_none() {
                    self.kube_version = test.setup.kube_version.or(&suite.setup.kube_version).or(&self.kube_version);
                }
                jobs.push((
                    jobs.len(),
                    Job { helm, options, chart, suite, test, kube_version: self.kube_version.clone() },
                ));
            }
        }

        let first_failure = AtomicUsize::new(usize::MAX);
        let outcomes = parallel::map(&jobs, |(index, job)| {
            if options.stops_at_first_failure && first_failure.load(Ordering::Relaxed) < *index {
                return None;
            }
            let outcome = panics::catch(|| Ok(job.run())).unwrap_or_else(|bug| job.broken(bug));
            if outcome.result.verdict() == Verdict::Failed {
                first_failure.fetch_min(*index, Ordering::Relaxed);
            }
            Some(outcome)
        });

        let mut outcomes = outcomes.into_iter().flatten();
        let mut results = Vec::new();
        for suite in suites {
            let own = outcomes.by_ref().take(suite.tests.len()).collect();
            let result = SuiteResult::new(suite, self.snapshots.compare(suite, own, options, warnings));
            let stops = options.stops_at_first_failure && result.verdict() == Verdict::Failed;
            results.push(result);
            if stops {
                break;
            }
        }
        Ok(results)
    }
}
