//! `pattern test`: the fleet against its golden files.

use std::path::PathBuf;

use clap::Args;

use super::cluster_args::with_progress;
use super::compared_args::ComparedArgs;
use super::coverage::CoverageArgs;
use super::{Outcome, report, usage_error};
use crate::fleet::{Fleet, Member, Reason};
use crate::helm::CoverageTally;
use crate::inspect::golden::{self, Mode, Results, Tester};
use crate::model::{Result, Warnings, error, warning};
use crate::system::changes;
use crate::system::output_folder::{OutputFolder, Sweep};

/// What these flags describe is not in the repository, so it has no golden files.
const REFUSED: [&str; 4] = ["facts", "live", "kubeconfig", "context"];

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern test\n  pattern test --update\n  pattern test charts/shop --junit results.xml\n\n\
    The seed and the clock are fixed. No variable sets them, a fact or the Helm version here; flags do.",
    mut_args(|flag| if REFUSED.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag })
)]
pub struct TestArgs {
    /// Write tests/golden/CLUSTER/APP.yaml anew, and remove the stale files
    #[arg(short, long, conflicts_with_all = ["rev", "junit"])]
    update: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    compared: ComparedArgs,
    #[command(flatten)]
    coverage: CoverageArgs,
}

impl TestArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let args = &self.compared;
        if args.fleet.clusters.facts.facts.is_some() || args.workspace.reading.engine.world.live {
            usage_error("golden files belong to the clusters of the fleet: choose one with `--cluster`");
        }
        if self.update && args.show_secrets {
            warnings.push(warning!("the golden files now hold secrets in the clear").hint("do not commit real ones"));
        }

        // The JUnit file is written whatever goes wrong, or CI would read that of an earlier run.
        let tally = self.coverage.tally();
        let results = self.test(tally.as_ref(), warnings);
        if let Some(file) = &self.junit {
            let xml = match &results {
                Ok(results) => results.to_junit(&report::plain),
                Err(failure) => golden::junit_of_failure(&report::plain(failure)),
            };
            changes::write_file(file, xml.as_bytes())?;
        }

        let results = results?;
        let mut text = if self.update { results.to_update_text(args.full) } else { results.to_text(args.full) };
        self.coverage.report(tally.as_ref(), &mut text)?;
        let failure = results.left_out.check(true).and_then(|()| self.coverage.check(tally.as_ref())).err();
        let has_failed = failure.is_some() || (!self.update && !results.all_match());
        Ok(Outcome { output: report::for_stdout(&text), status: has_failed.into(), failure })
    }

    fn test(&self, tally: Option<&CoverageTally>, warnings: &mut Warnings) -> Result<Results> {
        let args = &self.compared;
        let folder = args.workspace.folder_or_chart()?;
        let (mut opening, host) = args.workspace.reading.repeatable_opening(&folder, args.secrets(), warnings)?;
        opening.options.coverage = tally.cloned();
        let workspace = opening.open(host, warnings)?;
        if tally.is_some() {
            workspace.repository.declare_charts_for_coverage()?;
        }
        let fleet = args.workspace.reading.fleet(&workspace, args.fleet.clusters.facts.stated(&*workspace.host)?)?;

        let output = self.update.then(|| OutputFolder::new(&folder.join(golden::FOLDER))).transpose()?;
        let output = output.map(|output| output.marked_with(golden::MARK));
        let results = self.test_fleet(&fleet, output.as_ref(), warnings);
        warnings.splice(0..0, fleet.remarks());
        let results = results?;

        if let Some(output) = output {
            // What is out of reach stays as it is. But files written beside a broken application would pass for whole.
            if results.left_out.count(Reason::Broken) > 0 {
                results.left_out.check(true)?;
            }
            output.commit(&Sweep::Files(&results.stale_files()))?;
        }
        Ok(results)
    }

    fn test_fleet(&self, fleet: &Fleet, output: Option<&OutputFolder>, warnings: &mut Warnings) -> Result<Results> {
        let args = &self.compared;
        let mode = Mode { shows_secrets: args.show_secrets, is_updating: self.update, only: args.app.clone() };
        let tester = Tester::new(fleet, mode)?;

        let filter = args.fleet.filter();
        let members = filter.in_fleet(&[fleet], &tester.clusters_with_files()?)?;
        if let (Some(group), []) = (filter.group.as_ref().filter(|_| filter.shard.is_none()), &members[..]) {
            return Err(error!(
                "no cluster of the fleet is in the group `{group}`, so there are no golden files for it"
            ));
        }

        let task = |member: &Member| {
            let (tested, files) = tester.test(member)?;
            if let Some(output) = output {
                files.iter().try_for_each(|(application, stream)| output.stage(&member.name, application, stream))?;
            }
            Ok(tested)
        };
        let mut results = Results::new(fleet);
        with_progress(&members, task, |member, mut tested| {
            warnings.append(&mut tested.warnings);
            results.add(&member.name, tested);
            Ok(())
        })?;
        args.check_app(!results.is_empty())?;
        Ok(results)
    }
}
