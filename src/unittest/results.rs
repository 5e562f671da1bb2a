//! What a run found, chart by chart, suite by suite and test by test.

use std::time::Duration;

use super::suite::{Suite, Test};
use crate::model::{Error, Text, TreePath};

#[derive(Default)]
pub struct Results {
    pub charts: Vec<ChartResult>,
    pub snapshots: SnapshotCounts,
    /// The snapshot files that must change, with their new text.
    pub files_to_write: Vec<(TreePath, Vec<u8>)>,
}

#[derive(Clone, Copy, Default)]
pub struct SnapshotCounts {
    pub passed: usize,
    pub failed: usize,
    /// There was none to compare with.
    pub added: usize,
    pub updated: usize,
}

pub struct ChartResult {
    /// Empty if the chart could not be loaded.
    pub name: String,
    /// As the user wrote it.
    pub path: String,
    pub suites: Vec<SuiteResult>,
    /// Why none of its tests ran.
    pub error: Option<Error>,
}

pub struct SuiteResult {
    pub name: String,
    pub file: String,
    pub tests: Vec<TestResult>,
}

pub struct TestResult {
    pub name: String,
    pub duration: Duration,
    pub reason_to_skip: Option<String>,
    /// Why its assertions could not be judged.
    pub error: Option<Error>,
    /// Each way in which an assertion does not hold.
    pub failures: Vec<Error>,
    /// Each template's name and output, if the options ask for them.
    pub rendered_files: Vec<(Text, Text)>,
}

/// In an order in which the greatest of several is the verdict on all of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Skipped,
    Passed,
    Failed,
}

impl Results {
    /// The suites of all charts.
    pub fn suites(&self) -> impl Iterator<Item = &SuiteResult> {
        self.charts.iter().flat_map(|chart| &chart.suites)
    }

    /// The tests of all charts.
    pub fn tests(&self) -> impl Iterator<Item = &TestResult> {
        self.suites().flat_map(|suite| &suite.tests)
    }
}

impl ChartResult {
    /// A chart with no test counts as skipped.
    pub fn verdict(&self) -> Verdict {
        let of_suites = self.suites.iter().map(SuiteResult::verdict).max().unwrap_or(Verdict::Skipped);
        if self.error.is_some() { Verdict::Failed } else { of_suites }
    }
}

impl SuiteResult {
    pub(super) fn new(suite: &Suite, tests: Vec<TestResult>) -> SuiteResult {
        SuiteResult { name: suite.name.clone(), file: suite.file.to_string(), tests }
    }

    pub fn verdict(&self) -> Verdict {
        self.tests.iter().map(TestResult::verdict).max().unwrap_or(Verdict::Skipped)
    }
}

impl TestResult {
    pub(super) fn new(test: &Test) -> TestResult {
        TestResult {
            name: test.name.clone(),
            duration: Duration::ZERO,
            reason_to_skip: None,
            error: None,
            failures: Vec::new(),
            rendered_files: Vec::new(),
        }
    }

    /// Its error, or else its failures.
    pub fn problems(&self) -> impl Iterator<Item = &Error> {
        self.error.iter().chain(&self.failures)
    }

    pub fn verdict(&self) -> Verdict {
        match self.reason_to_skip {
            _ if self.problems().next().is_some() => Verdict::Failed,
            Some(_) => Verdict::Skipped,
            None => Verdict::Passed,
        }
    }
}
