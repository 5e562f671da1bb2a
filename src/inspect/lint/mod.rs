//! Mistakes in a repository, over its whole fleet. `docs/lint.md` describes the rules.
//!
//! Each cluster is rendered and gives a [`Survey`]: its own findings, and what it uses of the repository. Only the
//! [`Tally`] of all of them can tell that a key, a file or a patch is used nowhere.

mod applications;
mod clusters;
mod files;
mod keys;
mod listed_files;
mod mentions;
mod objects;
mod overridden;
mod patches;
mod places;
mod print;
mod rule;
mod secrets;
mod settings;
mod spelling;
mod stability;
mod versions;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

pub use rule::{Finding, Rule};

use self::places::View;
use crate::fleet::facts::Origin;
use crate::fleet::{ClusterRender, Fleet, LayoutKind, LeftOut, Member, Reason, Repository};
use crate::helm::Variation;
use crate::inspect::cluster::Examiner;
use crate::inspect::cluster::rules::{self, TeamRule};
use crate::model::{Code, Error, FastSet, Memo, OrderedMap, Result, Source, TreePath, Warnings, parallel};

pub struct Linter<'a> {
    fleet: &'a Fleet,
    repository: &'a Repository,
    skipped: Vec<Rule>,
    /// By the address of a chart, which lives as long as the repository.
    mentions: Memo<usize, Arc<mentions::Mentions>>,
    /// The same for values files and playbooks, by the address of their text, which each entry keeps alive.
    file_mentions: Memo<usize, (Arc<Source>, Arc<mentions::Mentions>)>,
    /// The addresses of the charts whose keys some survey has listed.
    readers: Mutex<FastSet<usize>>,
    examiner: Examiner<'a>,
    team_rules: Vec<TeamRule>,
    /// What is wrong with the team's other rules.
    malformed_rules: Vec<Error>,
    /// The files at or below a folder that objects may come from.
    sources: Memo<TreePath, Arc<Vec<Arc<Source>>>>,
}

/// What one cluster tells.
#[derive(Default)]
pub struct Survey {
    findings: Vec<Finding>,
    warnings: Warnings,
    left_out: LeftOut,
    usage: Usage,
}

#[derive(Default)]
struct Usage {
    keys: keys::Usage,
    files: files::Usage,
    listed_files: listed_files::Listed,
    patches: patches::Usage,
    addresses: clusters::Addresses,
    objects: objects::Usage,
    /// Something went unread, which may use what seems unused.
    has_gaps: bool,
}

#[derive(Default)]
pub struct Tally {
    findings: OrderedMap<(Rule, String), Finding>,
    warnings: OrderedMap<String, Error>,
    left_out: LeftOut,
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
    /// The applications that were not checked.
    pub left_out: LeftOut,
    /// Each reason why objects could not be wholly judged, with those objects.
    pub unchecked: BTreeMap<String, BTreeSet<String>>,
}

impl Tally {
    pub fn add(&mut self, cluster: &str, Survey { findings, warnings, left_out, usage }: Survey) {
        self.left_out.merge(left_out);
        self.clusters.push(cluster.to_owned());
        for finding in findings {
            let clusters = &mut self.note(finding).clusters;
            if clusters.last().is_none_or(|last| last != cluster) {
                clusters.push(cluster.to_owned());
            }
        }
        self.warnings.extend(warnings.into_iter().map(|warning| (warning.to_string(), warning)));
        self.usage.keys.add(usage.keys);
        self.usage.files.add(usage.files);
        self.usage.listed_files.add(usage.listed_files);
        self.usage.patches.add(usage.patches);
        self.usage.addresses.add(usage.addresses);
        self.usage.objects.add(usage.objects);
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
    pub fn new(fleet: &'a Fleet, examiner: Examiner<'a>, skipped: Vec<Rule>) -> Self {
        let repository = &*fleet.repository;
        let (team_rules, malformed_rules) = rules::read(&repository.settings.written);
        let (mentions, file_mentions, readers, sources) = Default::default();
        Linter {
            fleet,
            repository,
            skipped,
            mentions,
            file_mentions,
            readers,
            examiner,
            team_rules,
            malformed_rules,
            sources,
        }
    }

    fn checks(&self, rule: Rule) -> bool {
        !self.skipped.contains(&rule)
    }

    /// Renders one cluster, and checks it.
    pub fn survey(&self, member: &Member) -> Survey {
        self.survey_render(&self.fleet.render(member, None))
    }

    /// The same for a cluster that a file is there for, and that nobody has described.
    fn survey_possible(&self, possible: &files::PossibleCluster) -> Survey {
        let mut selection = Member::named(&possible.like).selection(&self.fleet.given);
        possible.facts.iter().for_each(|(name, text)| selection.stated.replace(name, text, Origin::Flag));
        let mut render = self.fleet.render_selected(&possible.like, &selection, None);

        let survey = self.survey_render(&render);
        render.cluster.name = possible.name();
        Survey { left_out: LeftOut::of(&render), ..survey }
    }

    fn survey_render(&self, render: &ClusterRender) -> Survey {
        let mut survey = Survey { left_out: LeftOut::of(render), ..Survey::default() };
        if let Err(failure) = self.fill(render, &mut survey) {
            survey.usage.has_gaps = true;
            survey.findings.extend(failure.into_parts().into_iter().map(|part| Rule::RenderFailure.error(part)));
        }
        survey
    }

    fn fill(&self, render: &ClusterRender, survey: &mut Survey) -> Result<()> {
        let Survey { findings, warnings, usage, .. } = survey;
        let view = View::new(self, render);
        usage.files.note_layers(self.repository, &render.cluster)?;

        for warning in render.all_warnings() {
            match warning.code() {
                // The rules `unused-file` and `unquoted-value` speak of the last two.
                Code::MadeUpFacts | Code::FilePassedOver | Code::VersionReadAsNumber => {}
                Code::NoDestination => findings.push(Rule::RenderFailure.error(warning)),
                // The rule `invalid-resource` has it.
                Code::UnknownField => {}
                Code::DuplicateApplication => findings.push(Rule::DuplicateApplication.error(warning)),
                Code::DoubtfulFacts => findings.push(Rule::DoubtfulCluster.warning(warning)),
                _ => warnings.push(warning),
            }
        }

        usage.has_gaps = view.has_gaps();
        usage.files.note(&view);
        usage.listed_files.note(&view);
        usage.patches.note(&view)?;
        usage.addresses.note(&view);
        for rendered in &render.applications {
            rendered.uses.other_values.iter().for_each(|values| usage.keys.note_other(&view, rendered, values));
            for used in &rendered.uses.charts {
                // A release that has failed is run again, for what it read up to there.
                let again =
                    || self.repository.helm.watch(&used.chart, &used.values.merged, &used.release, Variation::None);
                let observed = match used.observed.get() {
                    Some(observed) => {
                        findings.extend(stability::check(&view, rendered, used, &observed.calls)?);
                        Some(observed.reads())
                    }
                    None => again().ok().map(|watched| watched.reads),
                };
                if let Some(reads) = observed {
                    usage.keys.note_chart(&view, rendered, used, reads);
                }
            }
        }
        findings.extend(applications::check(&view));
        findings.extend(clusters::check(&view));
        findings.extend(versions::check(&view));
        findings.extend(objects::check(&view, &mut usage.objects)?);
        findings.extend(spelling::check_objects(&view));
        Ok(())
    }

    /// Adds the clusters that a file is there for and that nobody has described, then judges the whole.
    pub fn finish(&self, mut tally: Tally, is_whole_fleet: bool, warnings: &mut Warnings) -> Result<Report> {
        tally.usage.has_gaps |= !is_whole_fleet;
        let pattern = self.repository.values.as_ref().filter(|_| self.fleet.kind() == LayoutKind::Pattern);
        let candidates = pattern
            .map(|values| tally.usage.files.candidates(self.repository, values))
            .transpose()?
            .unwrap_or_default();
        if is_whole_fleet {
            let possible = tally.usage.files.possible_clusters(&candidates);
            let surveys = parallel::map(&possible, |one| self.survey_possible(one));
            possible.iter().zip(surveys).for_each(|(one, survey)| tally.add(&one.name(), survey));
        }

        // One cause is one finding, however many applications it leaves out.
        let left_out = std::mem::take(&mut tally.left_out);
        for cause in left_out.causes().into_iter().filter(|cause| cause.reason != Reason::Skipped) {
            let finding = Rule::RenderFailure.error(cause.to_diagnostic(false));
            tally.note(Finding { clusters: cause.places.keys().cloned().collect(), ..finding });
        }

        let Usage { keys, files, listed_files, patches, addresses, objects, has_gaps } = &tally.usage;
        let mut found = files.unused(self.repository, &candidates, *has_gaps);
        found.extend(keys.unused(*has_gaps));
        found.extend(keys.overridden.findings(*has_gaps));
        found.extend(listed_files.findings(&self.repository.root, |file| files.is_loaded(file)));
        found.extend(patches.unmatched(*has_gaps));
        found.extend(addresses.findings());
        found.extend(settings::check_kind(self.fleet));
        if let Some(folder) = pattern {
            found.extend(keys.files().flat_map(|(file, values)| settings::check(file, values, folder)));
            warnings.retain(|warning| warning.code() != Code::UnknownSetting);
        }
        found.extend(self.malformed_rules.iter().map(|fault| Rule::Team.error(fault.clone())));
        if !has_gaps {
            found.extend(objects.idle_rules(&self.team_rules));
        }
        let unchecked = objects.unchecked();
        for file in candidates.iter().chain(files.written()) {
            found.extend(spelling::check_file(file, keys, self.repository.helm.world.limits())?);
        }

        // Any other finding in such a file would show a line of it.
        let unencrypted = secrets::check(self.repository, files.written());
        let file_of = |finding: &Finding| finding.place().map(|place| place.source.name.clone());
        found.retain(|finding| unencrypted.iter().all(|other| file_of(other) != file_of(finding)));
        found.extend(unencrypted);

        let has_gaps = *has_gaps;
        found.into_iter().for_each(|finding| _ = tally.note(finding));
        warnings.extend(tally.warnings.into_values());

        let checked = tally.findings.into_values().filter(|finding| self.checks(finding.rule));
        let (silenced, mut findings): (Vec<_>, Vec<_>) = checked.partition(Finding::is_skipped_by_comment);
        findings.sort_by_cached_key(|finding| {
            (finding.place().map(|place| (place.source.name.clone(), place.range.start)), finding.rule)
        });
        Ok(Report { findings, clusters: tally.clusters, silenced: silenced.len(), has_gaps, left_out, unchecked })
    }
}
