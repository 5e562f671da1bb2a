//! `pattern diff`: what a change does to every cluster.

use clap::{Args, ValueEnum};

use super::compared_args::ComparedArgs;
use super::fleet_args::with_progress;
use super::{Outcome, report, usage_error};
use crate::argocd::WhatIf;
use crate::inspect::diff::{ClusterDiff, Report, Sharing};
use crate::inspect::subject::Subject;
use crate::model::{Annotate, FastSet, Result, Warnings};
use crate::system::workspace::Opening;

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern diff\n  pattern diff origin/main... -o markdown\n  \
    pattern diff v1.0..v1.1 -o html > diff.html\n  pattern diff --set storefront.replicas=5\n\n\
    The seed and the clock are fixed. No variable sets them, a fact or the Helm version here; flags do.\n\
    Exit status: 0 if nothing differs, 1 if something does, 2 on a failure.")]
pub struct DiffArgs {
    /// What to compare the working tree with. A..B compares two revisions; A... starts where HEAD left A
    #[arg(value_name = "REV", default_value = "HEAD")]
    base: String,
    /// Markdown fits a pull-request comment; HTML is one page that needs nothing else
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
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

impl DiffArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let (base, target) = self.revisions();
        let (folder, args) = (self.compared.folder()?, &self.compared);
        let (opening, host) = args.opening(&folder, warnings)?;
        let is_what_if = !opening.options.what_if.files.is_empty() || !opening.options.what_if.assignments.0.is_empty();
        let new = Opening { revision: target, ..opening }.open(host, warnings)?;
        let mut after = args.subject(&new)?;
        let new_names = after.names()?;

        // `-f` and `--set` ask what would change, so the old side goes without them. Its warnings are history.
        let (mut opening, host) = args.opening(&folder, &mut Warnings::new())?;
        opening.options.what_if = WhatIf::default();
        let old = Opening { revision: Some(&base), ..opening }.open(host, &mut Warnings::new())?;
        let mut before = Subject {
            repository: &old.repository,
            selection: after.selection.clone(),
            scope: args.reading.scope(&old),
        };
        // An application that only one side skips would seem to come or go.
        after.scope.skipped.append(&mut before.scope.skipped);
        before.scope = after.scope.clone();

        let what_if = if is_what_if { " with the given values" } else { "" };
        let sides = [base.trim_end_matches("...").to_owned(), format!("{}{what_if}", target.unwrap_or("working tree"))];
        let sharing = if self.output == Format::Json { Sharing::Identical } else { Sharing::Alike };
        let mut report = Report::new(sides, after.noun(), sharing);
        self.compare([&before, &after], new_names, &base, &mut report, warnings)?;
        args.check_app(report.has_applications())?;
        let output = match self.output {
            Format::Text => report::for_stdout(&report.to_text(args.full)),
            Format::Markdown => report.to_markdown(args.full).into(),
            Format::Json => report.to_json()?,
            Format::Html => report.to_html().into(),
        };
        Ok(Outcome { output, status: report.has_changes().into() })
    }

    /// The old side's revision, and the new side's unless that is the working tree.
    fn revisions(&self) -> (String, Option<&str>) {
        let given = self.compared.reading.rev.as_deref();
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
        let (from, target) =
            (if from.is_empty() { "HEAD" } else { from }, given.or(Some(to).filter(|to| !to.is_empty())));
        (if dots.is_empty() { from.to_owned() } else { format!("{from}...{}", target.unwrap_or_default()) }, target)
    }

    fn compare(
        &self,
        [before, after]: [&Subject<'_>; 2],
        new_names: Vec<String>,
        base: &str,
        report: &mut Report,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let at_base = || format!("the revision `{base}`");
        let described = after.described_cluster()?;
        let [old_names, new_names] = match &described {
            _ if !before.exists() => [Vec::new(), described.clone().map_or(new_names, |name| vec![name])],
            Some(name) => [vec![name.clone()], vec![name.clone()]],
            None => [before.names().within(at_base)?, new_names],
        };
        let mut names = [&old_names[..], &new_names].concat();
        names.sort_unstable();
        names.dedup();
        let task = |name: &str| {
            let render = |subject: &Subject<'_>, names: &[String]| {
                let is_there = names.binary_search_by(|other| other.as_str().cmp(name)).is_ok();
                is_there.then(|| subject.render(Some(name).filter(|_| described.is_none()))).transpose()
            };
            let (new, old) = (render(after, &new_names)?, render(before, &old_names).within(at_base)?);
            let diff = ClusterDiff::of(old.as_ref(), new.as_ref(), self.compared.show_secrets, after.limits())?;
            Ok((diff, new.map(|snapshot| snapshot.warnings).unwrap_or_default()))
        };
        let mut seen = FastSet::default();
        with_progress(&self.compared.pick(names, after.noun())?, task, |name, (diff, own_warnings)| {
            warnings.extend(own_warnings.into_iter().filter(|warning| seen.insert(warning.to_string())));
            report.add(name, diff);
            Ok(())
        })
    }
}
