//! Adds up, over many releases, which lines and branches of the charts' templates ran.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::{Chart, Helm};
use crate::model::{Result, locked};
use crate::templating::observer::Coverage;
use crate::templating::{Machine, Observer};

/// The counts of each file that was declared, by its name. Files of other charts are not counted.
///
/// Its clones share the counts.
#[derive(Clone, Default)]
pub struct CoverageTally(Arc<Mutex<BTreeMap<String, FileCoverage>>>);

/// What ran of one template file.
#[derive(Clone)]
pub struct FileCoverage {
    /// For each line that holds text or an action: its number from one, and how often it ran.
    pub lines: Vec<(usize, u64)>,
    /// For each `if`, `with` and loop: its line, how often it held, and how often it did not.
    pub tests: Vec<(usize, [u64; 2])>,
}

impl FileCoverage {
    fn of(coverage: &Coverage) -> FileCoverage {
        FileCoverage {
            lines: coverage.lines.iter().map(|(line, runs)| (*line, u64::from(*runs))).collect(),
            tests: coverage.branches.iter().map(|test| (test.line, [test.held, test.failed].map(u64::from))).collect(),
        }
    }

    fn add(&mut self, run: &Coverage) {
        for ((_, total), (_, runs)) in self.lines.iter_mut().zip(&run.lines) {
            *total += u64::from(*runs);
        }
        for ((_, [held, failed]), test) in self.tests.iter_mut().zip(&run.branches) {
            *held += u64::from(test.held);
            *failed += u64::from(test.failed);
        }
    }
}

impl CoverageTally {
    /// The files that have anything to run, in the order of their names.
    pub fn files(&self) -> Vec<(String, FileCoverage)> {
        let files = locked(&self.0);
        files
            .iter()
            .filter(|(_, file)| !file.lines.is_empty())
            .map(|(name, file)| (name.clone(), file.clone()))
            .collect()
    }
}

impl Helm {
    /// Makes the templates of a chart count in the coverage, with those of its subcharts that are no archives.
    pub fn declare_for_coverage(&self, chart: &Chart) -> Result<()> {
        let Some(tally) = &self.coverage else { return Ok(()) };
        let limits = self.world.limits();
        let mut machine = Machine::new(self.world.clone(), self.version);
        let mut observer = Box::new(Observer::new(limits));
        if chart.templates.iter().any(|file| file.is_jinja()) {
            chart.jinja(machine.library, limits)?.declare_to(&mut observer);
        }
        machine.observer = Some(observer);
        for file in chart.templates.iter().filter(|file| !file.is_jinja()) {
            machine.add(file.file.name.as_str().into(), file.parsed(machine.library, limits)?);
        }

        for file in machine.observer.iter().flat_map(|observer| observer.coverage()) {
            locked(&tally.0).entry(file.source.name.to_string()).or_insert_with(|| FileCoverage::of(&file));
        }
        let mut unpacked = chart.subcharts.iter().filter(|subchart| !subchart.is_packaged);
        unpacked.try_for_each(|subchart| self.declare_for_coverage(subchart))
    }

    /// Adds what has run on a machine.
    pub(super) fn count_coverage(&self, machine: &Machine) {
        let (Some(tally), Some(observer)) = (&self.coverage, &machine.observer) else { return };
        let runs = observer.coverage();

        let mut files = locked(&tally.0);
        for run in &runs {
            if let Some(file) = files.get_mut(&*run.source.name) {
                file.add(run);
            }
        }
    }
}
