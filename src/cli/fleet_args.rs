//! Runs over many clusters: which of them, and how far along.

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::model::Result;
use crate::patterns::{Repository, Shard, for_each_cluster};

#[derive(Args, Default)]
#[command(next_help_heading = "The cluster")]
pub struct ShardArgs {
    /// Take only every Nth cluster of the fleet, from the Ith, to split it across CI jobs
    #[arg(long, value_name = "I/N", conflicts_with_all = ["cluster", "cluster_group", "facts"])]
    pub shard: Option<Shard>,
}

impl ShardArgs {
    pub fn clusters(&self, repository: &Repository) -> Result<Vec<String>> {
        let names = repository.fleet()?.iter().map(|member| member.name.clone()).collect();
        Ok(match self.shard {
            Some(shard) => shard.pick(names),
            None => names,
        })
    }
}

/// [`for_each_cluster`], with a progress bar if standard error is a terminal.
pub fn with_progress<T: Send>(
    names: &[String],
    task: impl Fn(&str) -> Result<T> + Sync,
    consume: impl FnMut(&str, T) -> Result<()>,
) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} clusters").expect("the template is valid");
    let bar = ProgressBar::new(names.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let counted = |name: &str| {
        let result = task(name);
        bar.inc(1);
        result
    };
    for_each_cluster(names, counted, consume)
}
