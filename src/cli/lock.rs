//! `pattern lock` and `pattern vendor`: keep what the remote sources are now.

use std::path::PathBuf;

use clap::Args;

use super::survey::{Survey, SurveyArgs};
use super::usage_error;
use crate::model::{Result, Warnings, error, warning};
use crate::system::sources::{LOCK_FILE, Renewal, vendor};
use crate::system::{changes, disk};

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern lock\n  pattern lock --update vault\n  pattern lock --check")]
pub struct LockArgs {
    /// Write nothing, and fail if the file would change
    #[arg(long)]
    check: bool,
    /// Resolve the entries of this name anew; with no name, all of them
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "")]
    update: Vec<String>,
    #[command(flatten)]
    survey: SurveyArgs,
}

impl LockArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let args = &self.survey.workspace;
        if args.reading.rev.is_some() && !self.check {
            usage_error("`lock` writes into the working tree, so `--rev` needs `--check`");
        }
        let mut host = self.survey.host()?;
        host.sources.renewal = Renewal::named(&self.update);
        // A mirror holds only what was locked before, so the real servers are asked wherever that may change the lock.
        host.sources.passes_over_vendor = !host.offline && (!self.check || !self.update.is_empty());
        let Survey { workspace, used, has_gaps } = self.survey.run(host, warnings)?;

        let sources = &workspace.host.sources;
        let mut new = used.to_lock();
        let old = sources.lock.clone().unwrap_or_default();
        sources.renewal.check_names(&[&old, &new])?;
        if has_gaps {
            // An entry that looks unused may be that of an application which was left out.
            new.keep_others_of(&old);
        }

        let changes = old.changes_to(&new);
        if self.check && !changes.is_empty() {
            let state = if sources.lock.is_some() { "is out of date" } else { "does not exist" };
            let failure = changes.iter().fold(error!("`{LOCK_FILE}` {state}"), |failure, change| failure.note(change));
            return Err(failure.hint("run this command without `--check`, and commit the file"));
        }
        if !self.check && (sources.lock.is_none() || !changes.is_empty() || new.has_queries()) {
            changes::write_file(&args.folder()?.join(LOCK_FILE), new.to_text().as_bytes())?;
        }
        Ok(lines(&changes))
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  pattern vendor vendor\n  pattern render --offline --mirror '*=vendor'")]
pub struct VendorArgs {
    /// The mirror folder; what it holds already stays
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    survey: SurveyArgs,
}

impl VendorArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let mut host = self.survey.host()?;
        host.sources.passes_over_vendor = !host.offline || !disk::is_folder(&self.folder);
        let Survey { workspace, used, .. } = self.survey.run(host, warnings)?;
        if used.has_images_beyond(workspace.host.sources.lock.as_ref()) {
            let warning = warning!("a mirror holds no image digests, so pinning them still needs the registry");
            warnings.push(warning.hint("record them with `pattern lock`"));
        }
        vendor(&used, &self.folder, &workspace.host.limits, warnings).map(|copied| lines(&copied))
    }
}

fn lines(report: &[String]) -> Vec<u8> {
    report.iter().flat_map(|line| line.bytes().chain([b'\n'])).collect()
}
