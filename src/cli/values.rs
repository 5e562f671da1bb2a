//! `pattern values`: the values that a chart's templates see.

use clap::Args;

use super::pattern_args::{ClusterArgs, PatternArgs};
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

/// Whose values `values` and `explain` look at.
#[derive(Args)]
pub struct SubjectArgs {
    /// This application's values [default: those of the cluster group's chart]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Decrypt values, and leave the data of Secrets unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    pub pattern: PatternArgs,
}

impl SubjectArgs {
    pub fn inquire<T>(
        &self,
        repo: Option<&std::path::Path>,
        warnings: &mut Warnings,
        ask: impl FnOnce(&Inquiry<'_>, &mut Warnings) -> Result<T>,
    ) -> Result<T> {
        let workspace = self.pattern.open_to_inspect(repo, self.show_secrets, warnings)?;
        let repository = &workspace.repository;
        repository.pattern()?;
        let cluster = repository.cluster(&self.cluster.selection(&*workspace.host)?)?;
        let mut scope = self.pattern.reading.scope(&workspace);
        scope.app.clone_from(&self.app);
        ask(&Inquiry { repository, cluster: &cluster, scope }, warnings)
    }
}

impl ValuesCommand {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let subject = self.subject.inquire(None, warnings, |inquiry, warnings| inquiry.subject(warnings))?;
        let values = if self.no_defaults { &subject.given } else { &subject.values };
        if self.output == "json" { json::to_document(values) } else { yaml::to_bytes(values, yaml::Layout::Kubernetes) }
    }
}
