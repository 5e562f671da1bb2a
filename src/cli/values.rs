//! `pattern values`: the values that a chart's templates see.

use clap::Args;

use super::cluster_args::ClusterArgs;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::formats::json;
use crate::formats::yaml;
use crate::inspect::explain::Inquiry;
use crate::model::{Result, Warnings};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern values --cluster-group hub\n  pattern values --cluster edge-1 --app web -o json"
)]
pub struct ValuesCommand {
    /// Leave out the defaults of the chart, as a file for `helm template -f` would
    #[arg(long)]
    no_defaults: bool,
    /// How to print them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
    #[command(flatten)]
    subject: SubjectArgs,
}

// Whose values `values` and `explain` look at.
#[derive(Args)]
pub struct SubjectArgs {
    /// This application's values [default: those of the root's chart]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Decrypt values, and leave the data of Secrets unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

impl SubjectArgs {
    pub fn inquire<T>(
        &self,
        repo: Option<&std::path::Path>,
        warnings: &mut Warnings,
        ask: impl FnOnce(&Inquiry<'_>, &mut Warnings) -> Result<T>,
    ) -> Result<T> {
        let folder = repo.map_or_else(|| self.workspace.folder(), |repo| Ok(repo.to_owned()))?;
        let reading = &self.workspace.reading;
        let workspace = reading.open(&folder, Secrets::shown_if(self.show_secrets), warnings)?;
        let fleet = reading.fleet(&workspace, self.cluster.facts.with_ambient(&*workspace.host)?)?;

        let application = self.app.as_deref();
        let member = self.cluster.filter().one(&fleet, application, warnings)?;
        ask(&Inquiry { fleet: &fleet, member: &member, application }, warnings)
    }
}

impl ValuesCommand {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let subject = self.subject.inquire(None, warnings, |inquiry, warnings| inquiry.subject(warnings))?;
        let values = if self.no_defaults { &subject.given } else { &subject.values };
        if self.output == "json" { json::to_document(values) } else { yaml::to_bytes(values, yaml::Layout::Kubernetes) }
    }
}
