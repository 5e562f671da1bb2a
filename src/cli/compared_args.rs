//! What `diff` and `test` have in common: renders that depend on no machine, clone or day.

use std::path::{Path, PathBuf};

use clap::Args;

use super::fleet_args::ShardArgs;
use super::pattern_args::{ClusterArgs, ReadingArgs};
use super::world_args::setting;
use crate::inspect::subject::Subject;
use crate::model::{Result, Warnings, error};
use crate::system::Host;
use crate::system::workspace::{self, Opening, Workspace};

#[derive(Args, Default)]
pub struct ComparedArgs {
    /// A pattern or a chart [default: the nearest pattern at or above the current folder, else the chart in it]
    #[arg(value_name = "REPO")]
    pub repo: Option<PathBuf>,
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
    pub cluster: ClusterArgs,
    /// Every cluster of the fleet, which is the default
    #[arg(long, conflicts_with_all = ["cluster", "cluster_group", "facts"])]
    all: bool,
    #[command(flatten)]
    shard: ShardArgs,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

impl ComparedArgs {
    pub fn folder(&self) -> Result<PathBuf> {
        self.repo.clone().map_or_else(workspace::nearest_pattern_or_chart, Ok)
    }

    /// Flags count, and the variables that would change the output do not.
    pub fn opening<'a>(&'a self, folder: &'a Path, warnings: &mut Warnings) -> Result<(Opening<'a>, Host)> {
        let engine = &self.reading.engine;
        let mut host = engine.world.repeatable_host()?;
        host.reveals_secrets = self.show_secrets;
        if engine.helm_version.is_none() && setting(&host, "PATTERN_HELM_VERSION").is_some() {
            let error = error!("`PATTERN_HELM_VERSION` does not count here, so that every machine gets one result");
            warnings.push(error.hint("set `pattern.helmVersion` in `values-global.yaml`, or pass `--helm-version`"));
        }
        let mut opening = self.reading.opening(&host, folder)?;
        opening.options.ignores_git = true;
        Ok((Opening { helm_version: engine.helm_version, ..opening }, host))
    }

    pub fn subject<'a>(&self, workspace: &'a Workspace) -> Result<Subject<'a>> {
        let mut scope = self.reading.scope(workspace);
        scope.app.clone_from(&self.app);
        Ok(Subject {
            repository: &workspace.repository,
            selection: self.cluster.stated_selection(&*workspace.host)?,
            scope,
        })
    }

    /// Those of `names` that `--cluster` and `--shard` leave.
    pub fn pick(&self, names: Vec<String>, noun: &str) -> Result<Vec<String>> {
        match (&self.cluster.cluster, self.shard.shard) {
            (Some(name), _) if names.contains(name) => Ok(vec![name.clone()]),
            (Some(name), _) => Err(error!("there is no {noun} `{name}`")
                .suggest(name, &names)
                .note(format!("the {noun}s are {}", names.join(", ")))),
            (None, Some(shard)) => Ok(shard.pick(names)),
            (None, None) => Ok(names),
        }
    }

    /// A misspelt `--app` must not pass for "nothing differs". Another shard may have the application, though.
    pub fn check_app(&self, is_found: bool) -> Result<()> {
        match &self.app {
            Some(name) if !is_found && self.shard.shard.is_none() => {
                Err(error!("no cluster has an application `{name}`"))
            }
            _ => Ok(()),
        }
    }
}
