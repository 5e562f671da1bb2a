//! Finds the suites of a chart, of its subcharts, and of a chart of templated suites.

use std::rc::Rc;
use std::sync::Arc;

use super::suite::{Suite, SuiteReader};
use super::{Options, values};
use crate::formats::glob::{FileSearch, doublestar};
use crate::helm::{Chart, Helm, Release, Trial};
use crate::model::{Annotate, FastSet, Map, Result, Source, TreePath, Warnings, error, parallel, paths};
use crate::values::{go_data, merge};

/// The chart at `path` from `folder`, and all its suites in the order in which they run.
pub fn chart_with_suites(
    helm: &Helm,
    folder: &TreePath,
    path: &str,
    options: &Options,
    warnings: &mut Warnings,
) -> Result<(Arc<Chart>, Vec<Suite>)> {
    let chart = helm.chart(&folder.join(path)?)?;
    let mut finder = Finder { helm, folder, options, warnings, suites: Vec::new() };
    let route = &chart.metadata.name;
    finder.add_own_suites(path, route)?;

    if options.includes_subcharts && !chart.named_subcharts().is_empty() {
        let mut given = Map::new();
        for file in &options.values {
            merge(&mut given, &values::read_file(file, helm.world.limits())?);
        }
        // A subchart that is turned off has no part in the release, and so its suites are left out.
        for subfolder in helm.enabled_subcharts(&chart, &go_data::for_helm(&given)?)? {
            finder.add_own_suites(&format!("{path}/{subfolder}"), &format!("{route}/{subfolder}"))?;
        }
    }
    Ok((chart.clone(), finder.suites))
}

/// The files that the patterns match from a folder, each once. The folder's path starts at `from`.
pub fn files_matching(helm: &Helm, from: &TreePath, folder: &str, patterns: &[String]) -> Result<Vec<TreePath>> {
    let search = FileSearch::new(helm.world.limits());
    let mut files = Vec::new();
    for pattern in patterns {
        // The folder's own name is no pattern. If it is an archive, a pattern can still leave it by `..`.
        let pattern = paths::clean(pattern);
        let inner = pattern.trim_start_matches("../");
        let start = from.join(&paths::clean(&format!("{folder}/{}", &pattern[..pattern.len() - inner.len()])))?;
        let mut matches = doublestar::matches(&start, inner, &search)?;
        matches.sort_by(|a, b| a.path().cmp(b.path()));
        files.extend(matches);
    }
    let mut seen = FastSet::default();
    files.retain(|file| file.is_file() && seen.insert(file.clone()));
    Ok(files)
}

struct Finder<'a> {
    helm: &'a Helm,
    /// Where the paths of charts start.
    folder: &'a TreePath,
    options: &'a Options,
    warnings: &'a mut Warnings,
    suites: Vec<Suite>,
}

impl Finder<'_> {
    /// Adds the suites in one chart's folder.
    fn add_own_suites(&mut self, path: &str, route: &str) -> Result<()> {
        let limits = self.helm.world.limits();
        let is_strict = self.options.is_strict;
        let files = files_matching(self.helm, self.folder, path, &self.options.files)?;
        let read = |file: &TreePath| {
            let mut warnings = Warnings::new();
            let suites =
                SuiteReader { route, is_strict, limits, warnings: &mut warnings }.read(file, &file.source()?)?;
            if suites.is_empty() {
                return Err(error!("`{file}` holds no suite"));
            }
            Ok((suites, warnings))
        };
        for outcome in parallel::map(&files, read) {
            let (suites, warnings) = outcome?;
            self.suites.extend(suites);
            self.warnings.extend(warnings);
        }

        let Some(inner) = &self.options.templated_suites else { return Ok(()) };
        let folder = self.folder.join(&format!("{path}/{inner}"))?;
        if !folder.is_folder() {
            return Ok(());
        }
        self.add_templated_suites(&folder, route).within(|| format!("the suites of `{folder}`"))
    }

    /// Renders a chart each of whose templates writes suites.
    fn add_templated_suites(&mut self, folder: &TreePath, route: &str) -> Result<()> {
        let chart = self.helm.chart(folder)?;
        let release =
            Release { name: "TEST-SUITE-RELEASE".into(), namespace: "NAMESPACE".into(), ..Release::default() };
        let trial = Trial {
            renders: &|_| true,
            checks_name: false,
            chart_version: "",
            app_version: "",
            lookup: Rc::new(|_| Ok(Map::new())),
        };
        let mut outputs =
            self.helm.render_trial(&chart, &Map::new(), &release, &trial).map_err(|failure| failure.error)?;
        outputs.sort();

        let limits = self.helm.world.limits();
        let mut reader = SuiteReader { route, is_strict: self.options.is_strict, limits, warnings: self.warnings };
        for (name, text) in outputs {
            let file = folder.join(name.lossy().split_once('/').map_or("", |(_, inside)| inside))?;
            let mut suites = reader.read(&file, &Source::new(format!("the output of {file}"), text.to_vec()))?;
            if suites.is_empty() || suites.iter().any(|suite| suite.name.is_empty()) {
                return Err(error!("`{file}` must write at least one suite, and name each with `suite`"));
            }
            for (position, suite) in suites.iter_mut().enumerate().filter(|(_, suite)| suite.snapshot_id.is_empty()) {
                suite.snapshot_id = position.to_string();
            }
            self.suites.extend(suites);
        }
        Ok(())
    }
}
