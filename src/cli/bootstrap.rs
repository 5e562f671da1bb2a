//! `pattern bootstrap`: the one Application that sets a cluster going.

use clap::Args;

use super::cluster_args::ClusterArgs;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::fleet::facts::Origin;
use crate::formats::yaml::{self, Emitter};
use crate::model::{Result, Warnings, error, warning};
use crate::patterns::PatternLayout;
use crate::system::{disk, workspace};

#[derive(Args)]
#[command(after_help = "Example:\n  pattern bootstrap --cluster hub | kubectl apply -f -")]
pub struct BootstrapArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl BootstrapArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let workspace = self.workspace.reading.open(&self.workspace.folder()?, Secrets::Revealed, warnings)?;
        let Some(pattern) = PatternLayout::new(workspace.plugin.clone(), workspace.skips(&[])?) else {
            return Err(error!("`{}` is not a pattern: it has no `values-global.yaml`", workspace.repository.root)
                .hint("in any other repository the roots are applied as they are; `pattern apps` shows them"));
        };

        let fleet = self.workspace.reading.fleet(&workspace, self.cluster.facts.with_ambient(&*workspace.host)?)?;
        let member = self.cluster.filter().one(&fleet, None, warnings)?;
        let (cluster, root) = pattern.root_application(&fleet.cluster(&member)?)?;
        warnings.extend(cluster.warnings.iter().cloned());
        warnings.extend(cluster.made_up_warning());
        if cluster.facts.get("repoURL").is_some_and(|fact| fact.origin == Origin::Default) {
            let warning =
                warning!("git knows no remote `origin`, so the Application names `{}`", cluster.facts.text("repoURL"));
            warnings.push(warning.hint("pass `--fact repoURL=URL`"));
        }
        let (_, folder) = disk::confined(&self.workspace.folder()?)?;
        if workspace::git_top(&folder).is_some_and(|top| top != folder) {
            warnings.push(warning!(
                "Argo CD will look for the pattern at its repository's root, but it is in a folder below"
            ));
        }
        yaml::to_bytes(&root, Emitter::Kubernetes)
    }
}
