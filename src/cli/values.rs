//! `pattern values`: the values that a chart's templates see.

use clap::Args;

use super::cluster_args::ClusterArgs;
use super::formats::DataFormat;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::formats::json;
use crate::formats::yaml;
use crate::inspect::explain::Inquiry;
use crate::model::{Result, Warnings};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern values --cluster-group hub\n  pattern values --cluster edge-1 --app web -o json"
)]
pub struct ValuesCommandArgs {
    /// Leave out the defaults of the chart, as a file for `helm template -f` would
    #[arg(long)]
    no_defaults: bool,
    /// How to print them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: DataFormat,
    /// This application's values [default: those of the root's chart]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Decrypt values, and leave the data of Secrets unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl ValuesCommandArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let fleet = self.workspace.open_fleet(&self.cluster.facts, Secrets::shown_if(self.show_secrets), warnings)?;
        let application = self.app.as_deref();
        let member = self.cluster.filter().one(&fleet, application, warnings)?;

        let subject = Inquiry { fleet: &fleet, member: &member, application }.subject(warnings)?;
        let values = if self.no_defaults { &subject.given } else { &subject.values };
        match self.output {
            DataFormat::Json => json::to_document(values),
            DataFormat::Yaml => yaml::to_bytes(values, yaml::Emitter::Kubernetes),
        }
    }
}
