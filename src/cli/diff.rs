//! `pattern diff`: what a change does to every cluster.

use std::path::Path;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::cluster_args::with_progress;
use super::compared_args::ComparedArgs;
use super::{Outcome, report, usage_error};
use crate::argocd::WhatIf;
use crate::fleet::{ClusterFilter, Fleet, FleetLabels, LeftOut, Member, Selection, Sides, Skips};
use crate::inspect::cluster::Examiner;
use crate::inspect::diff::{ClusterDiff, EditedFiles, Ignored, Kind, Options, Report, Sample, Sharing, TracedChanges};
use crate::model::{Annotate, Code, Result, Warnings, error, other_side, parallel};
use crate::system::Host;
use crate::system::workspace::{Comparison, Opening, Workspace};

/// Both sides take the same branch, so that no object seems to come or go by chance. The report says that it is a guess.
const ENCRYPTED_BOOLEANS: Option<bool> = Some(true);

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern diff\n  pattern diff origin/main... -o markdown\n  \
    pattern diff v1.0..v1.1 -o html > diff.html\n  pattern diff --set storefront.replicas=5\n  \
    pattern diff --between prod-1 canary\n\n\
    The seed and the clock are fixed. No variable sets them, a fact or the Helm version here; flags do.\n\
    Exit status: 0 if nothing differs, 1 if something does, 2 if the change breaks an application\n\
    or touches one that could not be compared, or on any other failure, and 3 for a consequence\n\
    that --fail-on lists.")]
pub struct DiffArgs {
    /// What to compare the working tree with. A..B compares two revisions; A... starts where HEAD left A
    #[arg(value_name = "REV", default_value = "HEAD")]
    base: String,
    /// Compare two clusters of one revision, with their own facts set aside: what would make FROM like TO?
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], conflicts_with_all = ["cluster", "cluster_group", "selector", "facts", "all", "shard"])]
    between: Option<Vec<String>>,
    /// Markdown fits a pull-request comment; HTML is one page that needs nothing else
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with status 3 if the change has one of these consequences
    #[arg(long, conflicts_with = "between", value_name = "KIND", value_delimiter = ',', value_parser = PossibleValuesParser::new(Kind::NAMES).try_map(|name| name.parse::<Kind>()))]
    fail_on: Vec<Kind>,
    /// Print only the consequences, the images that change, and the numbers of objects
    #[arg(long)]
    stat: bool,
    /// Hide changes of a field, such as `helm.sh/chart` or `Deployment:spec.replicas` [setting: ignore]
    #[arg(long, value_name = "FIELD")]
    ignore: Vec<String>,
    /// Render every application on both sides, also where the change cannot reach it; the report is the same
    #[arg(long, conflicts_with = "between")]
    render_both: bool,
    #[command(flatten)]
    compared: ComparedArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
    Html,
}

/// The fleets of the two sides. The old one may be missing or broken.
struct Opened {
    before: Result<&'static Fleet>,
    after: &'static Fleet,
}

impl DiffArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let mut report = match self.between.as_deref() {
            Some([from, to]) => self.compare_clusters([from, to], warnings)?,
            _ => self.compare_revisions(warnings)?,
        };
        report.is_summary_only = self.stat;
        report.add_guesses(warnings.iter());
        warnings.extend(report.old_failures());

        let output = match self.output {
            Format::Text => report::for_stdout(&report.to_text(self.compared.full)),
            Format::Markdown => report.to_markdown(self.compared.full).into(),
            Format::Json => report.to_json()?,
            Format::Html => report.to_html().into(),
        };
        if let Err(failure) = report.check() {
            return Ok(Outcome { output, status: 2, failure: Some(failure) });
        }
        let forbidden: Vec<&str> = report.occurring(&self.fail_on).into_iter().map(Kind::name).collect();
        if !forbidden.is_empty() {
            let failure = error!("the change has consequences that `--fail-on` lists: {}", forbidden.join(", "));
            return Ok(Outcome { output, status: 3, failure: Some(failure) });
        }
        Ok(Outcome { output, status: report.has_changes().into(), failure: None })
    }

    /// How the flags and the settings of the new side want renders compared.
    fn options<'a>(&self, fleet: &'a Fleet) -> Result<Options<'a>> {
        let settings = &fleet.repository.settings;
        let mut ignored = Ignored::default();
        for field in &self.ignore {
            ignored.add(field)?;
        }
        for field in &settings.ignored_fields {
            ignored.add(field).at_span(settings.written.origin("ignore"))?;
        }
        let examiner = Examiner::new(&fleet.repository, self.compared.workspace.reading.engine.world.live)?;
        Ok(Options { examiner, ignored, shows_secrets: self.compared.show_secrets, limits: fleet.limits() })
    }

    /// The revision is the working tree, unless the argument or `--rev` names one.
    fn compare_clusters(&self, names: [&String; 2], warnings: &mut Warnings) -> Result<Report> {
        let args = &self.compared;
        let reading = &self.compared.workspace.reading;
        if self.base.contains("..") {
            usage_error("`--between` compares the clusters of one revision");
        }
        let folder = args.workspace.folder_or_chart()?;
        let (opening, mut host) = reading.repeatable_opening(&folder, args.secrets(), warnings)?;
        host.makes_real_keys = self.needs_real_keys();
        let revision = Some(self.base.as_str()).filter(|base| *base != "HEAD").or(opening.revision);
        let workspace = Opening { revision, ..opening }.open(host, warnings)?;
        let fleet = reading.fleet(&workspace, args.fleet.clusters.facts.stated(&*workspace.host)?)?;

        let mut render = |name: &String| {
            let member =
                ClusterFilter { names: vec![name.clone()], ..ClusterFilter::default() }.one(&fleet, None, warnings)?;
            let render = fleet.render(&member, args.app.as_deref());
            // With no application to set beside the other cluster's, each of those would seem to come or go.
            if render.has_failed() {
                LeftOut::of(&render).check(true)?;
            }
            warnings.extend(render.all_warnings());
            Result::<_>::Ok(render)
        };
        let from = render(names[0])?;
        let to = render(names[1])?;
        warnings.splice(0..0, fleet.remarks());

        let names = [&from, &to].map(|render| render.cluster.name.clone());
        let mut report = Report::new(names, fleet.noun(), Sharing::Identical);
        report.add(&from.cluster.name, ClusterDiff::between(&from, &to, &self.options(&fleet)?)?);
        args.check_app(report.has_applications()).map(|()| report)
    }

    fn compare_revisions(&self, warnings: &mut Warnings) -> Result<Report> {
        let args = &self.compared;
        let folder = args.workspace.folder_or_chart()?;
        let (base, target) = self.revisions();
        let comparison = Comparison::of(&folder, &base, target)?;

        // Each render inside watches for itself. This only gives the work between them somebody to tell.
        let compare = || {
            let (opened, changed_files) =
                parallel::beside(|| self.open(&folder, &comparison, warnings), || comparison.changed_files());
            let changed_files = changed_files?;
            self.compare_opened(&opened?, &changed_files, warnings)
        };
        other_side::watch(compare).ignoring_differences()
    }

    fn compare_opened(&self, opened: &Opened, changed_files: &[String], warnings: &mut Warnings) -> Result<Report> {
        let (base, target) = self.revisions();
        let after = opened.after;
        let sides = Sides::new(opened.before.clone(), after, changed_files);

        let what_if = if after.repository.options.what_if.is_empty() { "" } else { " with the given values" };
        let names = [base.trim_end_matches("...").to_owned(), format!("{}{what_if}", target.unwrap_or("working tree"))];
        let sharing = if self.output == Format::Json { Sharing::Identical } else { Sharing::Alike };
        let mut report = Report::new(names, after.noun(), sharing);

        let compared = self.compare(&sides, after, &mut report, warnings);
        warnings.splice(0..0, after.remarks());
        compared?;
        // The report is whole without the causes, so a failure to find them is none of the comparison.
        _ = self.add_causes(&sides, changed_files, &mut report);
        Ok(report)
    }

    fn open(&self, folder: &Path, comparison: &Comparison, warnings: &mut Warnings) -> Result<Opened> {
        let reading = &self.compared.workspace.reading;
        let old = self.open_old_side(folder, comparison);

        let open_new_side = || {
            let (opening, host) = self.opening(folder, warnings)?;
            let old_side = old.as_ref().ok().filter(|_| !self.render_both).map(|old| &old.repository.root);
            let opening = Opening { revision: self.revisions().1, branches: &comparison.branches, old_side, ..opening };
            let new = opening.open(host, warnings)?;

            let [old_skips, new_skips] =
                [old.as_ref().unwrap_or(&new), &new].map(|side| &side.repository.settings.skipped_apps);
            let skips = Arc::new(Skips::of_both_sides(&reading.skip_app, old_skips, new_skips)?);
            new.fleet(self.compared.fleet.clusters.facts.stated(&*new.host)?, skips, reading.roots(&new)?)
        };
        let new = other_side::watch(open_new_side);
        let has_same_settings = new.holds_on_other_side();
        let after = new.ignoring_differences()?;

        let before = old.and_then(|old| self.old_fleet(&old, after.given.clone(), after.skips.clone()));
        if let Ok(before) = &before
            && has_same_settings
            && !self.render_both
            && after.repository.options.what_if.is_empty()
        {
            before.repository.reuse_renders_of(&after.repository);
        }

        // Finding the clusters may render them all, and git lists the changed files meanwhile.
        _ = after.layout.names();

        // The process is about to end, and freeing two fleets would take a tenth of its time.
        let leak = |fleet: Fleet| &*Box::leak(Box::new(fleet));
        Ok(Opened { before: before.map(leak), after: leak(after) })
    }

    /// Only under the cluster's own seed, or if they are shown, do generated keys mean anything to the reader.
    fn needs_real_keys(&self) -> bool {
        self.compared.show_secrets || self.compared.workspace.reading.engine.world.has_seed()
    }

    /// What both sides are opened with.
    fn opening<'a>(&'a self, folder: &'a Path, warnings: &mut Warnings) -> Result<(Opening<'a>, Host)> {
        let reading = &self.compared.workspace.reading;
        let (opening, mut host) = reading.repeatable_opening(folder, self.compared.secrets(), warnings)?;
        host.stand_in_for_booleans = ENCRYPTED_BOOLEANS;
        host.makes_real_keys = self.needs_real_keys();
        Ok((opening, host))
    }

    /// Finds the edited lines behind the changes. That takes a render with traces, which is slower, so it is made
    /// only of the applications that have something to explain.
    fn add_causes(&self, sides: &Sides<'_>, changed_files: &[String], report: &mut Report) -> Result<()> {
        let applications = report.applications_to_trace();
        let fleets = sides.fleets();
        let [after, before] = fleets[..] else { return Ok(()) };
        if applications.is_empty() || changed_files.is_empty() {
            return Ok(());
        }
        fleets.iter().for_each(|fleet| fleet.repository.trace_from_now_on(&applications));

        let args = &self.compared;
        let edited = EditedFiles::of(&before.repository.root, &after.repository.root, changed_files);
        let options = self.options(after)?;
        let task = |member: &Member| {
            TracedChanges::of(&sides.renders(member, args.app.as_deref())?, &applications, &edited, &options)
        };

        let mut untraced = args.fleet.filter().members(&fleets, &[])?;
        for sample in [Sample::First, Sample::Further(&edited)] {
            let clusters = report.clusters_to_trace(sample);
            let members: Vec<Member> = untraced.extract_if(.., |member| clusters.contains(&member.name)).collect();
            with_progress(&members, task, |member, changes| {
                report.add_causes(&member.name, changes);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// `-f` and `--set` ask what would change, so the old side goes without them. Its warnings are history.
    fn open_old_side(&self, folder: &Path, comparison: &Comparison) -> Result<Workspace> {
        let mut history = Warnings::new();
        let (mut opening, host) = self.opening(folder, &mut history)?;
        opening.options.what_if = WhatIf::default();
        let (base, _) = self.revisions();
        Opening { revision: Some(&base), branches: &comparison.branches, ..opening }.open(host, &mut history)
    }

    /// A file that `--application` names may be new with the change.
    fn old_fleet(&self, old: &Workspace, given: Selection, skips: Arc<Skips>) -> Result<Fleet> {
        let named = &self.compared.workspace.reading.application;
        let present = named.iter().filter(|argument| !old.lacks(argument));
        let roots = present.map(|argument| old.root_at(argument)).collect::<Result<Vec<_>>>()?;
        if roots.is_empty() && !named.is_empty() {
            return Err(error!("the old side has none of the roots").with_code(Code::NothingFound));
        }
        let mut fleet = old.fleet(given, skips, roots)?;
        fleet.is_silent = true;
        Ok(fleet)
    }

    /// The old side's revision, and the new side's unless that is the working tree.
    fn revisions(&self) -> (String, Option<&str>) {
        let given = self.compared.workspace.reading.rev.as_deref();
        let (dots, (from, to)) = match (self.base.split_once("..."), self.base.split_once("..")) {
            (Some(range), _) => ("...", range),
            (_, Some(range)) => ("", range),
            _ => return (self.base.clone(), given),
        };
        if self.base.contains("../") || self.base == ".." {
            usage_error("the revision comes first: `pattern diff HEAD FOLDER`");
        }
        if given.is_some() && !to.is_empty() {
            usage_error("name the new side by `A..B` or by `--rev`, but not both");
        }
        let from = if from.is_empty() { "HEAD" } else { from };
        let target = given.or(Some(to).filter(|to| !to.is_empty()));
        (if dots.is_empty() { from.to_owned() } else { format!("{from}...{}", target.unwrap_or_default()) }, target)
    }

    fn compare(&self, sides: &Sides<'_>, after: &Fleet, report: &mut Report, warnings: &mut Warnings) -> Result<()> {
        let args = &self.compared;
        let filter = args.fleet.filter();
        let members = filter.members(&sides.fleets(), &[])?;

        let options = self.options(after)?;

        let task = |member: &Member| {
            let pair = sides.pair(member, args.app.as_deref())?;
            let warnings = pair.after.as_ref().map(|render| render.all_warnings()).unwrap_or_default();
            Ok((ClusterDiff::of(pair, &options)?, warnings))
        };
        with_progress(&members, task, |member, (diff, own_warnings)| {
            warnings.extend(own_warnings);
            report.add(&member.name, diff);
            Ok(())
        })?;

        if members.len() > 1 {
            report.labels = FleetLabels::of(&sides.fleets());
        }
        if filter.takes_all() && args.app.is_none() {
            report.add_unread_files(&sides.unread_files());
            warnings.extend(after.skips.unmatched());
        }
        args.check_app(report.has_applications())
    }
}
