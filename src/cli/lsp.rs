//! `pattern lsp`: the server for editors.

use std::path::Path;

use clap::Args;

use super::cluster_args::FleetArgs;
use super::lint::lint_fleet;
use super::workspace_args::ReadingArgs;
use crate::fleet::Fleet;
use crate::inspect::lint::Report;
use crate::lsp::{self, Project};
use crate::model::{Result, Warnings};
use crate::system::unsaved::Unsaved;

#[derive(Args)]
#[command(after_help = "An editor starts this command, and speaks to it over standard input and output.\n\
    The flags choose the clusters that it checks, and how it reads the repository.\n\n\
    Examples:\n  pattern lsp\n  pattern lsp --where stage=prod")]
pub struct LspArgs {
    /// Editors pass this by habit. There is no other way to talk to the server
    #[arg(long = "stdio", hide = true)]
    _stdio: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl LspArgs {
    pub fn run(&self) -> Result<Vec<u8>> {
        lsp::serve(self).map(|()| Vec::new())
    }
}

impl Project for LspArgs {
    fn open(&self, folder: &Path, unsaved: Unsaved) -> Result<Fleet> {
        let mut host = self.reading.engine.world.host()?;
        host.reveals_secrets = false;
        host.is_tracing = true;
        host.unsaved = unsaved;
        // The same warning would come again with each key that the user presses.
        host.warn = drop;

        let workspace = self.reading.opening(&host, folder)?.open(host, &mut Warnings::new())?;
        self.reading.fleet(&workspace, self.fleet.clusters.facts.with_ambient(&*workspace.host)?)
    }

    fn members(&self, fleet: &Fleet) -> Result<Vec<crate::fleet::Member>> {
        self.fleet.filter().members(&[fleet], &[])
    }

    fn lint(&self, fleet: &Fleet) -> Result<Report> {
        lint_fleet(fleet, &self.fleet, &[], false, &mut Warnings::new())
    }
}
