//! `pattern facts`: what is known about a cluster, as a facts file.

use clap::Args;

use super::cluster_args::{ClusterArgs, live_facts};
use super::formats::DataFormat;
use super::usage_error;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::fleet::{Cluster, LayoutKind, Selection};
use crate::formats::json;
use crate::model::{Code, Result, Warnings};
use crate::system::workspace::Workspace;

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern facts --cluster edge-1\n  pattern facts --live > clusters/prod.yaml\n  \
    pattern facts --live --check --cluster prod")]
pub struct FactsArgs {
    /// Fail if the live cluster differs from the recorded facts
    #[arg(long)]
    check: bool,
    /// JSON holds every fact, and no origins
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: DataFormat,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl FactsArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let workspace = self.workspace.reading.open(&self.workspace.folder()?, Secrets::Revealed, warnings)?;
        let host = &*workspace.host;
        if self.check {
            let live = live_facts(host)?;
            let names_none = self.cluster.cluster.is_empty()
                && self.cluster.selector.is_none()
                && self.cluster.facts.facts.is_none();
            if live.is_empty() || names_none {
                usage_error("`--check` compares `--live` with `--cluster NAME` or `--facts FILE`");
            }
            let recorded = self.cluster(&workspace, self.cluster.facts.stated(host)?, warnings)?;
            return recorded.facts.check_against(&live).map(|()| Vec::new());
        }

        let cluster = self.cluster(&workspace, self.cluster.facts.with_ambient(host)?, warnings)?;
        warnings.extend(cluster.warnings);
        match self.output {
            DataFormat::Json => json::to_document(&cluster.facts.to_map().into()),
            DataFormat::Yaml => cluster.facts.to_file(),
        }
    }

    /// The cluster as a render would have it. Facts are also asked for before there is anything to render, and then
    /// they are those that were given.
    fn cluster(&self, workspace: &Workspace, given: Selection, warnings: &mut Warnings) -> Result<Cluster> {
        let filter = self.cluster.filter();
        let plain = Selection { group: filter.group.clone(), cluster: filter.names.first().cloned(), ..given.clone() };
        let fleet = self.workspace.reading.fleet(workspace, given)?;

        let is_unchosen = filter.names.is_empty() && filter.selector.is_none();
        if fleet.kind() == LayoutKind::Chart || (is_unchosen && fleet.kind() == LayoutKind::Applications) {
            return workspace.plugin.plain_cluster(&plain);
        }
        match filter.one(&fleet, None, warnings).and_then(|member| fleet.cluster(&member)) {
            Err(failure) if matches!(failure.code(), Code::NothingFound | Code::IncompletePattern) => {
                workspace.plugin.plain_cluster(&plain)
            }
            result => result,
        }
    }
}
