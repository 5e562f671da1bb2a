//! The flags that `diff` and `test` have in common.

use clap::Args;

use super::cluster_args::FleetArgs;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::model::{Result, error};

#[derive(Args, Default)]
pub struct ComparedArgs {
    /// Only this application's own objects
    #[arg(long, value_name = "NAME")]
    pub app: Option<String>,
    /// Cut nothing: whole added and removed objects, whole lines, every cluster's name
    #[arg(long)]
    pub full: bool,
    /// Decrypt values, ask Vault, and leave the data of Secrets unmasked
    #[arg(long)]
    pub show_secrets: bool,
    #[command(flatten)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

impl ComparedArgs {
    pub fn secrets(&self) -> Secrets {
        Secrets::shown_if(self.show_secrets)
    }

    /// A misspelt `--app` must not pass for "nothing differs". Another shard may have the application, though.
    pub fn check_app(&self, is_found: bool) -> Result<()> {
        match &self.app {
            Some(name) if !is_found && self.fleet.shard.is_none() => {
                Err(error!("no cluster has an application `{name}`"))
            }
            _ => Ok(()),
        }
    }
}
