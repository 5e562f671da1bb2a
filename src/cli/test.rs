//! `pattern test`: the fleet against its golden files.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use clap::Args;

use super::compared_args::ComparedArgs;
use super::fleet_args::with_progress;
use super::{Outcome, report, usage_error};
use crate::inspect::golden::{self, Mode, Results, Tester};
use crate::model::{FastSet, Result, Warnings, error, locked};
use crate::system::disk;
use crate::system::output_folder::{OutputFolder, Sweep};

/// What these flags describe is not in the repository, so it has no golden files.
const REFUSED: [&str; 5] = ["cluster_group", "facts", "live", "kubeconfig", "context"];

#[derive(Args, Default)]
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
}

impl TestArgs {
    /// `pattern test FOLDER`
    pub fn for_folder(folder: PathBuf) -> TestArgs {
        let mut args = TestArgs::default();
        args.compared.repo = Some(folder);
        args
    }

    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let (args, cluster) = (&self.compared, &self.compared.cluster);
        if cluster.cluster_group.is_some() || cluster.facts.is_some() || args.reading.engine.world.live {
            usage_error("golden files belong to the clusters of the fleet: choose one with `--cluster`");
        }
        if self.update && args.show_secrets {
            warnings.push(error!("the golden files now hold secrets in the clear").hint("do not commit real ones"));
        }
        let results = self.results(warnings)?;
        let text = if self.update { results.to_update_text(args.full) } else { results.to_text(args.full) };
        Ok(Outcome { output: report::for_stdout(&text), status: (!self.update && !results.all_match()).into() })
    }

    /// The JUnit file is written whatever goes wrong, or CI would read that of an earlier run.
    pub fn results(&self, warnings: &mut Warnings) -> Result<Results> {
        let (mut results, errors) = (Results::default(), Mutex::default());
        let outcome = self.test(&mut results, &errors, warnings);
        if let Some(file) = &self.junit {
            let mut errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
            if let (Err(error), true) = (&outcome, errors.is_empty()) {
                errors.push(("repository".into(), report::plain(error)));
            }
            errors.sort_unstable();
            disk::write_atomically(file, results.to_junit(&errors).as_bytes())?;
        }
        outcome.map(|()| results)
    }

    fn test(
        &self,
        results: &mut Results,
        errors: &Mutex<Vec<(String, String)>>,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let (args, folder) = (&self.compared, self.compared.folder()?);
        let (opening, host) = args.opening(&folder, warnings)?;
        let workspace = opening.open(host, warnings)?;
        let subject = args.subject(&workspace)?;
        let is_partial = args.app.is_some() || !args.reading.skip_app.is_empty();
        let tester =
            Tester::new(&subject, Mode { shows_secrets: args.show_secrets, is_partial, is_updating: self.update })?;
        let names = args.pick(tester.names()?, subject.noun())?;
        let output = self.update.then(|| OutputFolder::new(&folder.join(golden::FOLDER))).transpose()?;
        let output = output.map(|output| output.marked_with(golden::MARK));
        let task = |name: &str| {
            let (tested, files) = tester.test(name).inspect_err(|error| {
                let noted = self.junit.as_ref().map(|_| (name.to_owned(), report::plain(error)));
                locked(errors).extend(noted);
            })?;
            if let Some(output) = &output {
                files.iter().try_for_each(|(application, stream)| output.stage(name, application, stream))?;
            }
            Ok(tested)
        };
        let mut seen = FastSet::default();
        *results = Results::new(subject.noun());
        with_progress(&names, task, |name, mut tested| {
            warnings.extend(tested.warnings.drain(..).filter(|warning| seen.insert(warning.to_string())));
            results.add(name, tested);
            Ok(())
        })?;
        args.check_app(!results.is_empty())?;
        output.map_or(Ok(()), |output| output.commit(&Sweep::Files(&results.stale_files())))
    }
}
