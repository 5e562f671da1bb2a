//! The flags that choose clusters and state their facts. They mean the same in every command.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::fleet::facts::{Facts, Origin};
use crate::fleet::{ClusterFilter, Member, Selection, Shard, for_each_member};
use crate::model::{Result, Source, World};
use crate::system::{disk, workspace};

// What is stated about a cluster, whichever it is.
#[derive(Args, Default)]
#[command(next_help_heading = "The cluster")]
pub struct FactArgs {
    /// A cluster group [default: the hub's, or in a command over the fleet all of them]
    #[arg(short = 'g', long, value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    pub cluster_group: Option<String>,
    /// A file of facts about the cluster
    #[arg(long, value_name = "FILE")]
    pub facts: Option<String>,
    /// One fact, above all others [env: PATTERN_FACT_<NAME>]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_fact)]
    pub fact: Vec<(String, String)>,
}

impl FactArgs {
    /// The facts that the flags state, with nothing from the machine around them.
    pub fn stated(&self, world: &dyn World) -> Result<Selection> {
        let mut selection = Selection::default();
        for (name, text) in &self.fact {
            selection.stated.set_text(name, text, Origin::Flag, world.limits())?;
        }
        if let Some(file) = &self.facts {
            selection.recorded = Facts::read(&Source::new(file, disk::read_argument(file)?), world.limits())?;
        }
        Ok(selection)
    }

    /// The same, with the facts from variables and from `--live` beneath.
    pub fn with_ambient(&self, world: &dyn World) -> Result<Selection> {
        let ambient = Facts::from_variables(&workspace::process_variables(), world.limits())?.or(&live_facts(world)?);
        Ok(Selection { ambient, ..self.stated(world)? })
    }
}

// The one cluster that a sidecar runs on.
#[derive(Args, Default)]
#[command(next_help_heading = "The cluster")]
pub struct SidecarClusterArgs {
    /// A cluster of the fleet, by the name of its file in clusters/
    #[arg(long, value_name = "NAME", conflicts_with = "facts")]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub facts: FactArgs,
}

impl SidecarClusterArgs {
    /// `given`, for the cluster and the group that the flags name.
    pub fn select(&self, given: Selection) -> Selection {
        Selection { group: self.facts.cluster_group.clone(), cluster: self.cluster.clone(), ..given }
    }
}

// Any clusters of the fleet.
#[derive(Args, Default)]
#[command(next_help_heading = "The cluster")]
pub struct ClusterArgs {
    /// A cluster of the fleet, by its name or a glob; it may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "facts")]
    pub cluster: Vec<String>,
    /// The clusters whose labels and facts match a selector, such as 'stage=prod,region in (emea,apac)'
    #[arg(long = "where", value_name = "SELECTOR", conflicts_with = "facts", value_parser = NonEmptyStringValueParser::new())]
    pub selector: Option<String>,
    #[command(flatten)]
    pub facts: FactArgs,
}

impl ClusterArgs {
    pub fn filter(&self) -> ClusterFilter {
        let group = self.facts.cluster_group.clone();
        ClusterFilter { names: self.cluster.clone(), group, selector: self.selector.clone(), shard: None }
    }
}

// The same, for a command that can go through the whole fleet.
#[derive(Args, Default)]
#[command(next_help_heading = "The cluster")]
pub struct FleetArgs {
    #[command(flatten)]
    pub clusters: ClusterArgs,
    /// Every cluster of the fleet
    #[arg(long, conflicts_with_all = ["cluster", "cluster_group", "selector"])]
    pub all: bool,
    /// Take only every Nth of the clusters, from the Ith, to split them across CI jobs
    #[arg(long, value_name = "I/N", conflicts_with = "facts")]
    pub shard: Option<Shard>,
}

impl FleetArgs {
    pub fn filter(&self) -> ClusterFilter {
        ClusterFilter { shard: self.shard, ..self.clusters.filter() }
    }
}

/// The facts that the cluster tells. There are none without `--live`.
pub fn live_facts(world: &dyn World) -> Result<Facts> {
    Facts::from_map(&world.cluster_facts()?.unwrap_or_default(), |_| Origin::Live)
}

pub fn parse_fact(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

/// [`for_each_member`], with a progress bar if standard error is a terminal.
pub fn with_progress<T: Send>(
    members: &[Member],
    task: impl Fn(&Member) -> Result<T> + Sync,
    consume: impl FnMut(&Member, T) -> Result<()>,
) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} clusters").expect("the template is valid");
    let bar = ProgressBar::new(members.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let counted = |member: &Member| {
        let result = task(member);
        bar.inc(1);
        result
    };
    for_each_member(members, counted, consume)
}
