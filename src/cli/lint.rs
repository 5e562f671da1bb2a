//! `pattern lint`: mistakes in a repository, over its whole fleet.

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};

use super::cluster_args::{FleetArgs, with_progress};
use super::workspace_args::{Secrets, WorkspaceArgs};
use super::{Outcome, report};
use crate::fleet::{Fleet, Member};
use crate::formats::json;
use crate::inspect::cluster::Examiner;
use crate::inspect::lint::{Linter, Report, Rule, Tally};
use crate::model::{Annotate, Code, Result, Warnings};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern lint\n  pattern lint --strict -o github\n  pattern lint --skip-rule floating-version"
)]
pub struct LintArgs {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Report nothing of this rule [setting: skipRules]
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = PossibleValuesParser::new(Rule::skippable()))]
    skip_rule: Vec<String>,
    /// `github` prints annotations for a GitHub Actions job
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Decrypt values and ask Vault, to check the objects with their real data
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

impl LintArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let found = self.lint(warnings)?;
        let output = match self.output {
            Format::Text => report::for_stdout(&as_text(&found)),
            Format::Json => json::to_document(&found.to_json())?,
            Format::Github => format!("{}{}\n", found.to_github(), found.summary()).into(),
        };
        let failing = if self.strict { found.findings.len() } else { found.errors() };
        Ok(Outcome { output, status: u8::from(failing > 0), failure: None })
    }

    fn lint(&self, warnings: &mut Warnings) -> Result<Report> {
        let fleet = self.workspace.open_traced_fleet(
            &self.fleet.clusters.facts,
            Secrets::shown_if(self.show_secrets),
            warnings,
        )?;
        lint_fleet(&fleet, &self.fleet, &self.skip_rule, self.workspace.reading.engine.world.live, warnings)
    }
}

/// Checks the clusters that `args` choose, in a fleet that traces. With `is_live`, the cluster gives its definitions.
pub fn lint_fleet(
    fleet: &Fleet,
    args: &FleetArgs,
    skip_rule: &[String],
    is_live: bool,
    warnings: &mut Warnings,
) -> Result<Report> {
    let settings = &fleet.repository.settings;
    let names = skip_rule.iter().chain(&settings.skipped_rules);
    let skipped =
        names.map(|name| name.parse()).collect::<Result<_>>().at_span(settings.written.origin("skipRules"))?;
    let linter = Linter::new(fleet, Examiner::new(&fleet.repository, is_live)?, skipped);

    let mut tally = Tally::default();
    let mut is_whole_fleet = args.filter().takes_all();
    match members(fleet, args, warnings) {
        Ok(members) => {
            is_whole_fleet &= members.iter().all(|member| member.is_in_fleet);
            with_progress(
                &members,
                |member| Ok(linter.survey(member)),
                |member, survey| {
                    tally.add(&member.name, survey);
                    Ok(())
                },
            )?;
        }
        Err(failure) if is_whole_fleet && failure.code() != Code::NothingFound => tally.fail(failure),
        Err(failure) => return Err(failure),
    }

    let report = linter.finish(tally, is_whole_fleet, warnings);
    warnings.splice(0..0, fleet.remarks());
    report
}

fn members(fleet: &Fleet, args: &FleetArgs, warnings: &mut Warnings) -> Result<Vec<Member>> {
    let filter = args.filter();
    if filter.takes_all() && fleet.given.stated_group().is_some() {
        return Ok(vec![filter.one(fleet, None, warnings)?]);
    }
    // A file of facts says more about each group, unless the fleet has files of its own.
    if filter.group.is_none() && fleet.repository.cluster_files()?.is_empty() {
        return filter.in_fleet(&[fleet], &[]);
    }
    filter.members(&[fleet], &[])
}

fn as_text(found: &Report) -> String {
    let reports = found.findings.iter().map(|finding| {
        let error = found.reach(finding).into_iter().fold(finding.report.clone(), |error, reach| error.note(reach));
        (error, finding.rule.name())
    });
    let unchecked: String = found.unchecked_lines().iter().map(|line| format!("{line}\n")).collect();
    format!("{}{unchecked}{}\n", report::findings(reports), found.summary())
}
