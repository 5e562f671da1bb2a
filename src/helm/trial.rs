//! Renders a release as helm-unittest does for one test. It calls Helm's engine directly, so nothing is sorted or
//! split, notes are kept, and a chart need not be fit to install.

use std::sync::Arc;

use super::engine::Engine;
use super::family::{Family, MemberId, ROOT};
use super::{Chart, Helm, Observed, Release, TrialFailure, schema};
use crate::formats::yaml::split_documents;
use crate::manifests::trace::{FieldTrace, Inner};
use crate::model::{FastMap, Map, Result, Text, Warnings};
use crate::templating::cells::Dict;
use crate::templating::{Lookup, Machine, Observer};

/// What a test sets beside the release and its values.
pub struct Trial<'a> {
    /// Whether the file of this name, such as `chart/templates/a.yaml`, takes part.
    pub renders: &'a dyn Fn(&str) -> bool,
    pub checks_name: bool,
    /// Unless they are empty, these replace the versions of the chart and of its direct subcharts.
    pub chart_version: &'a str,
    pub app_version: &'a str,
    pub lookup: Lookup,
}

impl Helm {
    /// Each file's name and output.
    pub fn render_trial(
        &self,
        chart: &Arc<Chart>,
        user: &Map,
        release: &Release,
        trial: &Trial<'_>,
    ) -> Result<Vec<(Text, Text)>, TrialFailure> {
        if trial.checks_name {
            release.check_name().map_err(TrialFailure::before_templates)?;
        }
        let (family, values, mut machine) =
            self.prepare_trial(chart, user, release, trial).map_err(TrialFailure::before_templates)?;
        if !release.skip_schema_validation
            && let Some(frozen) =
                schema::values_to_check(&family, &values, &machine).map_err(TrialFailure::before_templates)?
        {
            schema::check(&family, &frozen, user, self).map_err(TrialFailure::of_schema)?;
        }

        machine.observer = self.coverage.as_ref().map(|_| Box::new(Observer::new(self.world.limits())));
        let mut engine = Engine::new(machine, &family, &values, release);
        engine.keep_only(trial.renders);
        let outputs = engine.run_with_notes();
        // A test that expects a failure has covered the way to it.
        self.count_coverage(engine.machine());
        let mut files = outputs.map_err(|error| TrialFailure::in_template(error, engine.machine().running_file()))?;

        if release.include_crds {
            let mut crds = Vec::new();
            self.gather_crds(&family, ROOT, &mut crds).map_err(TrialFailure::before_templates)?;
            files.extend(crds.into_iter().map(|crd| (crd.name, crd.source.bytes[..].into())));
        }
        Ok(files)
    }

    /// Renders a trial again, for the trace of each document that has fields, by the name of its template.
    pub fn trace_trial(
        &self,
        chart: &Arc<Chart>,
        user: &Map,
        release: &Release,
        trial: &Trial<'_>,
    ) -> Result<FastMap<String, Vec<Arc<FieldTrace>>>> {
        let (family, values, mut machine) = self.prepare_trial(chart, user, release, trial)?;
        machine.observer = Some(Box::new(Observer::new(self.world.limits())));
        let mut engine = Engine::new(machine, &family, &values, release);
        engine.keep_only(trial.renders);
        let files = engine.run()?;

        let (observer, traces) = engine.into_observer().expect("the machine was given one");
        let observed = Observed::new(*observer, family, user, self.world.limits());
        let of_file = |(name, output): &(Text, Text)| {
            let ranges = split_documents(output).unwrap_or_default().into_iter();
            let documents = ranges.filter_map(|range| observed.trace_of(output, &traces[name], range));
            (name.to_string(), documents.filter(|document| matches!(document.inner, Inner::Map(_))).collect())
        };
        Ok(files.iter().map(of_file).collect())
    }

    fn prepare_trial(
        &self,
        chart: &Arc<Chart>,
        user: &Map,
        release: &Release,
        trial: &Trial<'_>,
    ) -> Result<(Family, Dict, Machine)> {
        let (mut family, values, mut machine) = self.prepare(chart, user, release, &mut Warnings::new())?;
        machine.lookup = Some(trial.lookup.clone());

        for id in [ROOT].into_iter().chain(family[ROOT].children.clone()) {
            if !trial.chart_version.is_empty() {
                family.change_metadata(id, |metadata| metadata.version = trial.chart_version.into());
            }
            if !trial.app_version.is_empty() {
                family.change_metadata(id, |metadata| metadata.app_version = trial.app_version.into());
            }
        }
        Ok((family, values, machine))
    }

    /// The subcharts that take part under these values, each as `charts/NAME/charts/NAME` by its own name.
    pub fn enabled_subcharts(&self, chart: &Arc<Chart>, user: &Map) -> Result<Vec<String>> {
        fn gather(family: &Family, id: MemberId, prefix: &str, found: &mut Vec<String>) {
            for &child in &family[id].children {
                let path = format!("{prefix}charts/{}", family[child].chart.metadata.name);
                if !found.contains(&path) {
                    found.push(path.clone());
                    gather(family, child, &format!("{path}/"), found);
                }
            }
        }

        let machine = Machine::new(self.world.clone(), self.version);
        let mut found = Vec::new();
        gather(&Family::settle(chart, user, &machine, &mut Warnings::new())?, ROOT, "", &mut found);
        Ok(found)
    }
}
