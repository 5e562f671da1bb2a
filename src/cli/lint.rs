//! `pattern lint`: mistakes in a pattern, over its whole fleet.

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};

use super::fleet_args::with_progress;
use super::pattern_args::{ClusterArgs, PatternArgs};
use super::{Outcome, report};
use crate::formats::json;
use crate::inspect::lint::{Linter, Report, Rule, Tally};
use crate::model::{Annotate, Result, Warnings};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern lint\n  pattern lint --strict -o github\n  pattern lint --skip-rule floating-version"
)]
pub struct LintArgs {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Report nothing of this rule [setting: pattern.skipRules]
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = PossibleValuesParser::new(Rule::skippable()))]
    skip_rule: Vec<String>,
    /// `github` prints annotations for a GitHub Actions job
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Decrypt values and ask Vault, to check the objects with their real data
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Every cluster of the fleet, which is the default
    #[arg(long, conflicts_with_all = ["cluster", "cluster_group"])]
    all: bool,
    #[command(flatten)]
    pattern: PatternArgs,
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
        Ok(Outcome { output, status: u8::from(failing > 0) })
    }

    fn lint(&self, warnings: &mut Warnings) -> Result<Report> {
        let workspace = self.pattern.open_to_inspect(None, self.show_secrets, warnings)?;
        let repository = &workspace.repository;
        let setting = repository.pattern()?.global.origin_at("pattern.skipRules");
        let names = self.skip_rule.iter().chain(&workspace.settings.skipped_rules);
        let skipped = names.map(|name| name.parse()).collect::<Result<_>>().at_span(setting)?;
        let selection = self.cluster.selection(&*workspace.host)?;
        // A file of facts says more about each group, unless it names one or the fleet has files of its own.
        let has_own_facts = self.cluster.facts.is_some() && !repository.recorded_clusters()?.is_empty();
        let names_group = [&selection.stated, &selection.recorded, &selection.ambient]
            .iter()
            .any(|facts| facts.get("clusterGroup").is_some());
        let is_one = selection.cluster.is_some() || selection.group.is_some() || has_own_facts || names_group;
        let chosen = is_one.then(|| repository.cluster(&selection)).transpose()?;
        let linter = Linter::new(repository, selection, self.pattern.reading.scope(&workspace), skipped);
        let mut tally = if is_one { Tally::of_part() } else { Tally::default() };
        match (chosen, repository.fleet()) {
            (Some(cluster), _) => tally.add(&cluster.name, linter.survey(None)),
            (None, Ok(fleet)) => {
                let names: Vec<String> = fleet.iter().map(|member| member.name.clone()).collect();
                with_progress(
                    &names,
                    |name| Ok(linter.survey(Some(name))),
                    |name, survey| {
                        tally.add(name, survey);
                        Ok(())
                    },
                )?;
            }
            (None, Err(failure)) => tally.fail(failure),
        }
        linter.finish(tally, !is_one, warnings)
    }
}

fn as_text(found: &Report) -> String {
    let reports = found.findings.iter().map(|finding| {
        let error = found.reach(finding).into_iter().fold(finding.report.clone(), |error, reach| error.note(reach));
        (error, finding.rule.name())
    });
    format!("{}{}\n", report::findings(reports), found.summary())
}
