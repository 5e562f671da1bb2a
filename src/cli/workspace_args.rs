//! The flags that choose a repository and say how to read it. They mean the same in every command.

use std::path::{Path, PathBuf};

use clap::Args;

use super::cluster_args::FactArgs;
use super::values_args::ValuesArgs;
use super::world_args::{WorldArgs, helm_version};
use crate::fleet::{Fleet, Options, Root, Selection, parse_build_options};
use crate::kustomize;
use crate::model::{HelmVersion, Result, Warnings, warning};
use crate::system::workspace::{self, Opening, Workspace};
use crate::system::{Host, environment};

// How a repository is rendered.
#[derive(Args, Default)]
#[command(next_help_heading = "Argo CD")]
pub struct EngineArgs {
    /// Render as Helm 3.19 (Argo CD up to 3.4) or as Helm 4.2 [env: PATTERN_HELM_VERSION] [default: that of the
    /// repository's own Argo CD, else 4]
    #[arg(long, value_name = "3|4")]
    pub helm_version: Option<HelmVersion>,
    /// Argo CD's kustomize.buildOptions, such as '--enable-helm --load-restrictor LoadRestrictionsNone'
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, value_parser = parse_build_options)]
    kustomize_build_options: Option<kustomize::Options>,
    /// Let the plugin replace each image's tag by its digest, as kbld does
    #[arg(long)]
    pub pin_images: bool,
    #[command(flatten)]
    values: ValuesArgs,
    #[command(flatten)]
    pub world: WorldArgs,
}

impl EngineArgs {
    pub fn options(&self, host: &Host) -> Result<Options> {
        Ok(Options {
            what_if: self.values.what_if(host)?,
            build_options: self.kustomize_build_options.clone(),
            helm_version: helm_version(self.helm_version)?,
            pins_images: self.pin_images,
            ..Options::default()
        })
    }
}

#[derive(Args, Default)]
pub struct WorkspaceArgs {
    /// The repository [default: the nearest pattern at or above the current folder, else the git repository]
    #[arg(value_name = "REPO")]
    pub repo: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

// The same without the folder, for a command whose positional argument is something else.
#[derive(Args, Default)]
#[command(next_help_heading = "The repository")]
pub struct ReadingArgs {
    /// Start from the Applications in this file or folder, in place of the search for roots; it may be repeated
    #[arg(long, value_name = "FILE_OR_DIR")]
    pub application: Vec<String>,
    /// Read the repository at a git revision, with no checkout
    #[arg(long, value_name = "REV")]
    pub rev: Option<String>,
    /// Leave the applications with this name or glob unread; their Application objects stay
    #[arg(long, value_name = "NAME")]
    pub skip_app: Vec<String>,
    /// Let another plugin's name count as ours, to preview a migration
    #[arg(long, value_name = "NAME")]
    plugin_name: Vec<String>,
    #[command(flatten)]
    pub engine: EngineArgs,
}

/// Whether encrypted values and Vault's are used, or stand-ins for them.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Revealed,
    Masked,
}

impl Secrets {
    /// For output that people read, in which nothing is decrypted unless they ask.
    pub fn shown_if(is_asked_for: bool) -> Secrets {
        if is_asked_for { Secrets::Revealed } else { Secrets::Masked }
    }
}

impl WorkspaceArgs {
    pub fn folder(&self) -> Result<PathBuf> {
        self.repo.clone().map_or_else(workspace::nearest_repository, Ok)
    }

    /// The same for `diff` and `test`, to which a chart in the current folder comes before the git repository.
    pub fn folder_or_chart(&self) -> Result<PathBuf> {
        match self.reading.application.is_empty() {
            true => self.repo.clone().map_or_else(workspace::nearest_pattern_or_chart, Ok),
            false => self.folder(),
        }
    }

    /// The repository's fleet, with the facts of the flags, the variables and `--live`.
    pub fn open_fleet(&self, facts: &FactArgs, secrets: Secrets, warnings: &mut Warnings) -> Result<Fleet> {
        let workspace = self.reading.open(&self.folder()?, secrets, warnings)?;
        self.reading.fleet(&workspace, facts.with_ambient(&*workspace.host)?)
    }

    /// The same fleet, each of whose objects has its trace.
    pub fn open_traced_fleet(&self, facts: &FactArgs, secrets: Secrets, warnings: &mut Warnings) -> Result<Fleet> {
        self.reading.traced_fleet(&self.folder()?, facts, secrets, warnings)
    }
}

impl ReadingArgs {
    pub fn opening<'a>(&'a self, host: &Host, folder: &'a Path) -> Result<Opening<'a>> {
        let options = Options { plugin_aliases: self.plugin_name.clone(), ..self.engine.options(host)? };
        Ok(Opening { revision: self.rev.as_deref(), ..Opening::of(folder, options) })
    }

    fn host(&self, secrets: Secrets) -> Result<Host> {
        let mut host = self.engine.world.host()?;
        host.reveals_secrets = secrets == Secrets::Revealed;
        // Under a seed, the certificates and checksums outside of Secrets are those that the cluster gets.
        host.makes_real_keys = host.reveals_secrets || host.seed.is_some();
        Ok(host)
    }

    pub fn open(&self, folder: &Path, secrets: Secrets, warnings: &mut Warnings) -> Result<Workspace> {
        let host = self.host(secrets)?;
        self.opening(&host, folder)?.open(host, warnings)
    }

    /// The fleet in a folder, each of whose objects has its trace.
    pub fn traced_fleet(
        &self,
        folder: &Path,
        facts: &FactArgs,
        secrets: Secrets,
        warnings: &mut Warnings,
    ) -> Result<Fleet> {
        let mut host = self.host(secrets)?;
        host.is_tracing = true;
        let workspace = self.opening(&host, folder)?.open(host, warnings)?;
        self.fleet(&workspace, facts.with_ambient(&*workspace.host)?)
    }

    /// For renders that depend on no machine, clone or day. Flags count, and the variables that would change the
    /// output do not.
    pub fn repeatable_opening<'a>(
        &'a self,
        folder: &'a Path,
        secrets: Secrets,
        warnings: &mut Warnings,
    ) -> Result<(Opening<'a>, Host)> {
        let mut host = self.engine.world.repeatable_host()?;
        host.reveals_secrets = secrets == Secrets::Revealed;
        if self.engine.helm_version.is_none() && environment::helm_version()?.is_some() {
            let warning = warning!("`PATTERN_HELM_VERSION` does not count here, so that every machine gets one result");
            warnings.push(warning.hint("use the setting `helmVersion`, or pass `--helm-version`"));
        }

        let mut opening = self.opening(&host, folder)?;
        opening.options.ignores_git = true;
        opening.options.helm_version = self.engine.helm_version;
        Ok((opening, host))
    }

    /// The roots that `--application` names.
    pub fn roots(&self, workspace: &Workspace) -> Result<Vec<Root>> {
        self.application.iter().map(|argument| workspace.root_at(argument)).collect()
    }

    pub fn fleet(&self, workspace: &Workspace, given: Selection) -> Result<Fleet> {
        workspace.fleet(given, workspace.skips(&self.skip_app)?, self.roots(workspace)?)
    }
}
