//! `pattern bootstrap`: the one Application that sets a cluster going.

use clap::Args;

use super::pattern_args::{ClusterArgs, PatternArgs};
use crate::formats::yaml::{self, Layout};
use crate::model::{Result, Warnings, error};
use crate::patterns::facts::Origin;
use crate::system::{disk, workspace};

#[derive(Args)]
#[command(after_help = "Example:\n  pattern bootstrap --cluster hub | kubectl apply -f -")]
pub struct BootstrapArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    pattern: PatternArgs,
}

impl BootstrapArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let workspace = self.pattern.open(warnings)?;
        let repository = &workspace.repository;
        repository.pattern()?;
        let (cluster, root) =
            repository.root_application(&repository.cluster(&self.cluster.selection(&*workspace.host)?)?)?;
        warnings.extend(cluster.made_up_warning());
        if cluster.facts.get("repoURL").is_some_and(|fact| fact.origin == Origin::Default) {
            let error =
                error!("git knows no remote `origin`, so the Application names `{}`", cluster.facts.text("repoURL"));
            warnings.push(error.hint("pass `--fact repoURL=URL`"));
        }
        let (_, folder) = disk::confined(&self.pattern.folder()?)?;
        if workspace::git_top(&folder).is_some_and(|top| top != folder) {
            warnings.push(error!(
                "Argo CD will look for the pattern at its repository's root, but it is in a folder below"
            ));
        }
        yaml::to_bytes(&root, Layout::Kubernetes)
    }
}
