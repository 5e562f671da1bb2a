//! Mistakes in a pattern, over its whole fleet. `docs/lint.md` describes the rules.
//!
//! Each cluster is rendered and gives a [`Survey`]: its own findings, and what it uses of the repository. Only the
//! [`Tally`] of all of them can tell that a key, a file or a patch is used nowhere.

mod applications;
mod files;
mod keys;
mod mentions;
mod objects;
mod patches;
mod places;
mod print;
mod resources;
mod rule;
mod spelling;
mod stability;
mod versions;

use std::sync::Arc;

pub use rule::{Finding, Rule};

use self::places::View;
use crate::helm::Variation;
use crate::model::{Code, Error, Memo, OrderedMap, Result, Source, Text, TreePath, Warnings};
use crate::patterns::facts::Origin;
use crate::patterns::{Repository, Scope, Selection};

pub struct Linter<'a> {
    repository: &'a Repository,
    selection: Selection,
    scope: Scope,
    skipped: Vec<Rule>,
    /// By the address of a chart, which lives as long as the repository.
    mentions: Memo<usize, Arc<mentions::Mentions>>,
    /// By the text of a CustomResourceDefinition.
    definitions: Memo<Text, Option<Arc<resources::Definition>>>,
    /// The files at or below a folder that objects may come from.
    sources: Memo<TreePath, Arc<Vec<Arc<Source>>>>,
}

/// What one cluster tells.
#[derive(Default)]
pub struct Survey {
    findings: Vec<Finding>,
    warnings: Warnings,
    usage: Usage,
}

#[derive(Default)]
struct Usage {
    keys: keys::Usage,
    files: files::Usage,
    patches: patches::Usage,
    /// Something went unread, which may use what seems unused.
    has_gaps: bool,
}

#[derive(Default)]
pub struct Tally {
    findings: OrderedMap<(Rule, String), Finding>,
    warnings: OrderedMap<String, Error>,
    usage: Usage,
    clusters: Vec<String>,
}

pub struct Report {
    /// By file and line.
    pub findings: Vec<Finding>,
    pub clusters: Vec<String>,
    /// How many findings a comment silenced.
    pub silenced: usize,
    /// Whether the rules about what is used nowhere had to hold back.
    pub has_gaps: bool,
}

impl Tally {
    /// For a run over less than the fleet.
    pub fn of_part() -> Tally {
        Tally { usage: Usage { has_gaps: true, ..Usage::default() }, ..Tally::default() }
    }

    pub fn add(&mut self, cluster: &str, Survey { findings, warnings, usage }: Survey) {
        self.clusters.push(cluster.to_owned());
        for finding in findings {
            let clusters = &mut self.note(finding).clusters;
            clusters.extend(clusters.last().is_none_or(|last| last != cluster).then(|| cluster.to_owned()));
        }
        self.warnings.extend(warnings.into_iter().map(|warning| (warning.to_string(), warning)));
        self.usage.keys.add(usage.keys);
        self.usage.files.add(usage.files);
        self.usage.patches.add(usage.patches);
        self.usage.has_gaps |= usage.has_gaps;
    }

    /// For a failure that is no one cluster's.
    pub fn fail(&mut self, failure: Error) {
        self.usage.has_gaps = true;
        failure.into_parts().into_iter().for_each(|part| _ = self.note(Rule::RenderFailure.error(part)));
    }

    fn note(&mut self, finding: Finding) -> &mut Finding {
        let severity = finding.report.severity();
        let known = self.findings.entry((finding.rule, finding.report.to_string())).or_insert(finding);
        if severity > known.report.severity() {
            known.report = known.report.clone().with_severity(severity);
        }
        known
    }
}

impl<'a> Linter<'a> {
    pub fn new(repository: &'a Repository, selection: Selection, scope: Scope, skipped: Vec<Rule>) -> Self {
        let (mentions, definitions, sources) = Default::default();
        Linter { repository, selection, scope, skipped, mentions, definitions, sources }
    }

    fn checks(&self, rule: Rule) -> bool {
        !self.skipped.contains(&rule)
    }

    /// A cluster of the fleet or a group, or with `None` the one that the selection names.
    pub fn survey(&self, name: Option<&str>) -> Survey {
        self.survey_selected(&self.selection_of(name))
    }

    fn selection_of(&self, name: Option<&str>) -> Selection {
        let (name, selection) = (name.map(String::from), self.selection.clone());
        match self.repository.fleet().unwrap_or_default().iter().any(|member| Some(&member.name) == name.as_ref()) {
            true => Selection { cluster: name, ..selection },
            false => Selection { group: name.or(selection.group), ..selection },
        }
    }

    fn survey_selected(&self, selection: &Selection) -> Survey {
        let mut survey = Survey::default();
        if let Err(failure) = self.fill(selection, &mut survey) {
            survey.usage.has_gaps = true;
            survey.findings.extend(failure.into_parts().into_iter().map(|part| Rule::RenderFailure.error(part)));
        }
        survey
    }

    fn fill(&self, selection: &Selection, survey: &mut Survey) -> Result<()> {
        let Survey { findings, warnings, usage } = survey;
        let cluster = self.repository.cluster(selection)?;
        usage.files.note_layers(self.repository, &cluster)?;
        let output = self.repository.render_what_works(&cluster, &self.scope)?;
        let view = View::new(self, &output)?;
        let failures = output.failures.iter().cloned().flat_map(Error::into_parts);
        findings.extend(failures.map(|failure| Rule::RenderFailure.error(failure)));
        // The rules `unused-file` and `unquoted-value` speak of these.
        let is_covered = |warning: &Error| {
            matches!(warning.code(), Code::MadeUpFacts | Code::FilePassedOver | Code::VersionReadAsNumber)
        };
        warnings.extend(output.warnings.iter().filter(|warning| !is_covered(warning)).cloned());

        usage.has_gaps = view.has_gaps();
        usage.files.note(&view);
        usage.patches.note(&view)?;
        for rendered in &output.applications {
            rendered.output.other_values.iter().for_each(|values| usage.keys.note_other(&view, rendered, values));
            for used in &rendered.output.charts {
                let helm = &self.repository.helm;
                // What stops this has stopped the render too, and is reported as that.
                let Ok(watched) = helm.watch(&used.chart, &used.values.merged, &used.release, Variation::None) else {
                    continue;
                };
                findings.extend(stability::check(&view, rendered, used, &watched)?);
                usage.keys.note_chart(&view, rendered, used, watched.reads);
            }
        }
        findings.extend(applications::check(&view));
        findings.extend(versions::check(&view));
        findings.extend(objects::check(&view, warnings));
        findings.extend(spelling::check_objects(&view));
        Ok(())
    }

    /// Adds the clusters that a file is there for and that nobody has described, then judges the whole.
    pub fn finish(&self, mut tally: Tally, is_whole_fleet: bool, warnings: &mut Warnings) -> Result<Report> {
        if is_whole_fleet && self.repository.recorded_clusters().is_ok_and(|recorded| recorded.is_empty()) {
            for group in tally.usage.files.managed_groups_left_out() {
                tally.add(&group, self.survey(Some(&group)));
            }
        }
        let candidates = tally.usage.files.candidates(self.repository)?;
        for possible in tally.usage.files.possible_clusters(&candidates).into_iter().filter(|_| is_whole_fleet) {
            let mut selection = self.selection_of(Some(&possible.like));
            possible.facts.iter().for_each(|(name, text)| selection.stated.replace(name, text, Origin::Flag));
            tally.add(&possible.name(), self.survey_selected(&selection));
        }
        let Usage { keys, files, patches, has_gaps } = &tally.usage;
        let mut found = files.unused(self.repository, &candidates, *has_gaps);
        found.extend(keys.unused(*has_gaps));
        found.extend(patches.unmatched(*has_gaps));
        for file in candidates.iter().chain(files.written()) {
            found.extend(spelling::check_file(file, keys, self.repository.helm.world.limits())?);
        }
        let has_gaps = *has_gaps;
        found.into_iter().for_each(|finding| _ = tally.note(finding));
        warnings.extend(tally.warnings.into_values());

        let checked = tally.findings.into_values().filter(|finding| self.checks(finding.rule));
        let (silenced, mut findings): (Vec<_>, Vec<_>) = checked.partition(Finding::is_skipped_by_comment);
        findings.sort_by_cached_key(|finding| {
            (finding.place().map(|place| (place.source.name.clone(), place.range.start)), finding.rule)
        });
        Ok(Report { findings, clusters: tally.clusters, silenced: silenced.len(), has_gaps })
    }
}
