//! `pattern facts`: what is known about a cluster, as a facts file.

use clap::Args;

use super::pattern_args::{ClusterArgs, PatternArgs, live_facts};
use super::usage_error;
use crate::formats::json;
use crate::model::{Result, Warnings};

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern facts --cluster edge-1\n  pattern facts --live > clusters/prod.yaml\n  \
    pattern facts --live --check --cluster prod")]
pub struct FactsArgs {
    /// Fail if the live cluster differs from the recorded facts
    #[arg(long)]
    check: bool,
    /// JSON holds every fact, and no origins
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    pattern: PatternArgs,
}

impl FactsArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let workspace = self.pattern.open(warnings)?;
        let (repository, host) = (&workspace.repository, &*workspace.host);
        if self.check {
            let live = live_facts(host)?;
            if live.iter().next().is_none() || (self.cluster.cluster.is_none() && self.cluster.facts.is_none()) {
                usage_error("`--check` compares `--live` with `--cluster NAME` or `--facts FILE`");
            }
            let recorded = repository.any_cluster(&self.cluster.stated_selection(host)?)?;
            return recorded.facts.check_against(&live).map(|()| Vec::new());
        }
        let facts = repository.any_cluster(&self.cluster.selection(host)?)?.facts;
        match self.output.as_str() {
            "json" => json::to_document(&facts.to_map().into()),
            _ => facts.to_file(),
        }
    }
}
