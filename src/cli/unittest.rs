//! `pattern unittest`: the flags of `helm unittest`, and the report on the terminal.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{ArgAction, Args};

use super::coverage::CoverageArgs;
use super::world_args::{WorldArgs, helm_version};
use super::{Outcome, report};
use crate::helm::Helm;
use crate::inspect::escape::visible;
use crate::model::{HelmVersion, Result, TreePath, Warnings, error};
use crate::system::file_names::typed_path;
use crate::system::{changes, disk};
use crate::unittest::{self, ChartResult, Options, ReportFormat, Results, SuiteResult, TestResult, Verdict};

const DEBUG_FOLDER: &str = ".debug";

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern unittest charts/*\n  pattern unittest -u -f 'tests/**/*_test.yaml' .")]
pub struct UnittestArgs {
    /// The folders or archives of the charts
    #[arg(required = true, value_name = "CHART", value_parser = typed_path)]
    charts: Vec<String>,
    /// The suite files, from each chart's folder; repeats, and takes `**`
    #[arg(short, long, value_name = "GLOB", default_value = "tests/*_test.yaml", value_parser = typed_path)]
    file: Vec<String>,
    /// Values files for every suite, from the current folder; repeats
    #[arg(short, long, value_name = "GLOB", value_parser = typed_path)]
    values: Vec<String>,
    /// Accept the snapshots that differ, and rewrite their files
    #[arg(short, long)]
    update_snapshot: bool,
    /// Also run the suites of the subcharts under charts/
    #[arg(short = 's', long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    with_subchart: bool,
    /// A chart inside each chart whose templates write further suites
    #[arg(long, value_name = "DIR", value_parser = typed_path)]
    chart_tests_path: Option<String>,
    /// Refuse a suite or a test that has an unknown key
    #[arg(long)]
    strict: bool,
    /// Do not check the values against values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// Stop at the first test that fails
    #[arg(short = 'q', long)]
    failfast: bool,
    /// Colour the report even if it does not go to a terminal
    #[arg(long)]
    color: bool,
    /// Write what the tests render into .debug/
    #[arg(short, long = "debugPlugin")]
    debug_plugin: bool,
    /// Also write the results to this file, as XML
    #[arg(short, long, value_name = "FILE")]
    output_file: Option<PathBuf>,
    /// The format of that file
    #[arg(short = 't', long, value_name = "TYPE", default_value = "XUnit", ignore_case = true)]
    output_type: ReportFormat,
    /// Render as this major version of Helm does [env: PATTERN_HELM_VERSION] [default: 3, which helm-unittest links]
    #[arg(long, value_name = "3|4")]
    helm_version: Option<HelmVersion>,
    #[command(flatten)]
    coverage: CoverageArgs,
    #[command(flatten)]
    world: WorldArgs,
}

impl UnittestArgs {
    pub fn run(self, warnings: &mut Warnings) -> Result<Outcome> {
        let host = self.world.stand_in_host()?;
        let version = helm_version(self.helm_version)?.unwrap_or(HelmVersion::V3);
        let mut helm = Helm::new(Arc::new(host), version);
        helm.coverage = self.coverage.tally();
        let folder = disk::current_folder()?;
        let started = helm.world.now();
        let results = unittest::run(&helm, &folder, &self.charts, &self.options(&helm, &folder)?, warnings);

        // Even a run that found nothing replaces the file, or CI would read that of an earlier run.
        if let Some(file) = &self.output_file {
            changes::write_file(
                file,
                unittest::to_xml(&results, self.output_type, started, &report::plain).as_bytes(),
            )?;
        }
        if results.charts.iter().all(|chart| chart.suites.is_empty() && chart.error.is_none()) {
            let looked_at =
                self.charts.iter().flat_map(|chart| self.file.iter().map(move |glob| format!("`{chart}/{glob}`")));
            return Err(error!("there is no test to run")
                .note(format!("no file matches {}", looked_at.collect::<Vec<_>>().join(" or ")))
                .hint("name the suite files with `--file`"));
        }
        for (file, text) in &results.files_to_write {
            changes::write_file(Path::new(&file.to_string()), text)?;
        }
        for (name, text) in results.tests().flat_map(|test| &test.rendered_files) {
            write_debug_file(&folder, &name.lossy(), text)?;
        }

        let mut text = to_text(&results);
        self.coverage.report(helm.coverage.as_ref(), &mut text)?;
        let failure = self.coverage.check(helm.coverage.as_ref()).err();
        let has_failed = failure.is_some() || results.charts.iter().any(|chart| chart.verdict() == Verdict::Failed);
        Ok(Outcome {
            output: if self.color { text.into() } else { report::for_stdout(&text) },
            status: has_failed.into(),
            failure,
        })
    }

    fn options(&self, helm: &Helm, folder: &TreePath) -> Result<Options> {
        let mut values = Vec::new();
        for pattern in &self.values {
            let files = unittest::files_matching(helm, folder, ".", std::slice::from_ref(pattern))?;
            if files.is_empty() {
                return Err(error!("no values file matches `{pattern}`"));
            }
            values.extend(files);
        }
        Ok(Options {
            files: self.file.clone(),
            values,
            updates_snapshots: self.update_snapshot,
            includes_subcharts: self.with_subchart,
            templated_suites: self.chart_tests_path.clone(),
            is_strict: self.strict,
            skips_schema_validation: self.skip_schema_validation,
            stops_at_first_failure: self.failfast,
            keeps_rendered_files: self.debug_plugin,
        })
    }
}

fn write_debug_file(folder: &TreePath, name: &str, text: &[u8]) -> Result<()> {
    let file = folder.join(&format!("{DEBUG_FOLDER}/{name}"))?;
    if !file.below(folder).is_some_and(|path| path.starts_with(&format!("{DEBUG_FOLDER}/"))) {
        return Err(error!("the output of `{name}` would lie in `{file}`, outside `{DEBUG_FOLDER}`"));
    }
    changes::write_file(Path::new(&file.to_string()), text)
}

fn label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "\x1b[32mPASS\x1b[0m",
        Verdict::Failed => "\x1b[1;31mFAIL\x1b[0m",
        Verdict::Skipped => "\x1b[33mSKIP\x1b[0m",
    }
}

/// A heading for each chart, a line for each suite, what went wrong, and the totals.
fn to_text(results: &Results) -> String {
    let mut text = String::new();
    for chart in &results.charts {
        text += &format!("### Chart [ {} ] {}\n\n", visible(&chart.name), visible(&chart.path));
        match &chart.error {
            Some(error) => text += &indented(&report::plain(error), 1),
            None if chart.suites.is_empty() => text += &format!(" {}  it has no suite\n", label(Verdict::Skipped)),
            None => chart.suites.iter().for_each(|suite| text += &suite_text(suite)),
        }
        text.push('\n');
    }

    text += &total_line("Charts:", results.charts.iter().map(ChartResult::verdict));
    text += &total_line("Test Suites:", results.suites().map(SuiteResult::verdict));
    text += &total_line("Tests:", results.tests().map(TestResult::verdict));
    let snapshots = results.snapshots;
    let counts = [
        ("failed", snapshots.failed),
        ("added", snapshots.added),
        ("updated", snapshots.updated),
        ("passed", snapshots.passed),
    ];
    text + &counts_line("Snapshot:", &counts)
}

fn suite_text(suite: &SuiteResult) -> String {
    let mut text = format!(" {}  {}\t{}\n", label(suite.verdict()), visible(&suite.name), visible(&suite.file));
    for test in &suite.tests {
        match (test.verdict(), &test.reason_to_skip) {
            (Verdict::Failed, _) => text += &format!("    - {}\n", visible(&test.name)),
            (_, Some(reason)) => text += &format!("    - {} is skipped: {}\n", visible(&test.name), visible(reason)),
            _ => {}
        }
        test.problems().for_each(|problem| text += &format!("{}\n", indented(&report::plain(problem), 6)));
    }
    text
}

fn indented(text: &str, spaces: usize) -> String {
    text.trim_end().lines().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}

fn total_line(title: &str, verdicts: impl Iterator<Item = Verdict>) -> String {
    let verdicts: Vec<Verdict> = verdicts.collect();
    let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    counts_line(
        title,
        &[("failed", count(Verdict::Failed)), ("skipped", count(Verdict::Skipped)), ("passed", count(Verdict::Passed))],
    )
}

/// `Tests:       1 failed, 7 passed, 8 total`. Of the counts that are zero, only that of the passed ones is shown.
fn counts_line(title: &str, counts: &[(&str, usize)]) -> String {
    let shown = counts.iter().filter(|(word, count)| *count > 0 || *word == "passed");
    let parts: String = shown.map(|(word, count)| format!("{count} {word}, ")).collect();
    format!("{title:13}{parts}{} total\n", counts.iter().map(|(_, count)| count).sum::<usize>())
}
