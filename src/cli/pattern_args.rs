//! The flags that choose a repository and a cluster. They mean the same in every command.

use std::path::{Path, PathBuf};

use clap::Args;

use super::values_args::ValuesArgs;
use super::world_args::{WorldArgs, helm_version};
use crate::kustomize;
use crate::model::{HelmVersion, Result, Source, Warnings, World};
use crate::patterns::facts::{Facts, Origin};
use crate::patterns::{Options, Scope, Selection};
use crate::system::workspace::{self, Opening, Workspace};
use crate::system::{Host, disk};

#[derive(Args, Default)]
#[command(next_help_heading = "The cluster")]
pub struct ClusterArgs {
    /// A cluster group [default: the hub's]
    #[arg(short = 'g', long, value_name = "GROUP", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub cluster_group: Option<String>,
    /// A cluster of the fleet, by the name of its file in clusters/
    #[arg(long, value_name = "NAME", conflicts_with = "facts")]
    pub cluster: Option<String>,
    /// A file of facts about the cluster
    #[arg(long, value_name = "FILE")]
    pub facts: Option<String>,
    /// One fact, above all others [env: PATTERN_FACT_<NAME>]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_fact)]
    pub fact: Vec<(String, String)>,
}

impl ClusterArgs {
    /// What the flags say, with nothing from the machine around them.
    pub fn stated_selection(&self, world: &dyn World) -> Result<Selection> {
        let mut selection =
            Selection { group: self.cluster_group.clone(), cluster: self.cluster.clone(), ..Selection::default() };
        for (name, text) in &self.fact {
            selection.stated.set_text(name, text, Origin::Flag, world.limits())?;
        }
        if let Some(file) = &self.facts {
            selection.recorded = Facts::read(&Source::new(file, disk::read_argument(file)?), world.limits())?;
        }
        Ok(selection)
    }

    /// With the facts from variables and from `--live` beneath.
    pub fn selection(&self, world: &dyn World) -> Result<Selection> {
        let ambient = Facts::from_variables(&workspace::process_variables(), world.limits())?.or(&live_facts(world)?);
        Ok(Selection { ambient, ..self.stated_selection(world)? })
    }
}

/// None without `--live`.
pub fn live_facts(world: &dyn World) -> Result<Facts> {
    Facts::from_map(&world.cluster_facts()?.unwrap_or_default(), |_| Origin::Live)
}

pub fn parse_fact(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

/// How a repository is rendered.
#[derive(Args, Default)]
#[command(next_help_heading = "Argo CD")]
pub struct EngineArgs {
    /// Render as Helm 3.19 (Argo CD up to 3.4) or as Helm 4.2 [env: PATTERN_HELM_VERSION] [default: 4]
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
    pub fn opening<'a>(&self, host: &Host, folder: &'a Path) -> Result<Opening<'a>> {
        let kustomize = self.kustomize_build_options.clone().unwrap_or_default();
        let options = Options {
            what_if: self.values.what_if(host)?,
            kustomize,
            pins_images: self.pin_images,
            ..Options::default()
        };
        Ok(Opening { folder, revision: None, helm_version: helm_version(self.helm_version, host)?, options })
    }
}

fn parse_build_options(text: &str) -> Result<kustomize::Options, String> {
    let mut options = kustomize::Options::default();
    for word in text.split([' ', '=']).filter(|word| !word.is_empty()) {
        match word {
            "--enable-helm" => options.helm = Some(kustomize::HelmOptions::default()),
            "LoadRestrictionsNone" => options.is_unrestricted = true,
            // These allow plugins, of which we have only built-in ones.
            "--load-restrictor" | "LoadRestrictionsRootOnly" | "--enable-alpha-plugins" | "--enable-exec" => {}
            _ => return Err(format!("`{word}` is not supported")),
        }
    }
    Ok(options)
}

#[derive(Args, Default)]
pub struct PatternArgs {
    /// The repository [default: the nearest pattern at or above the current folder]
    #[arg(value_name = "REPO")]
    pub repo: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

/// [`PatternArgs`] for a command whose positional argument is something else.
#[derive(Args, Default)]
#[command(next_help_heading = "The repository")]
pub struct ReadingArgs {
    /// Read the repository at a git revision, with no checkout
    #[arg(long, value_name = "REV")]
    pub rev: Option<String>,
    /// Leave an application's source unread; its Application object stays
    #[arg(long, value_name = "NAME")]
    pub skip_app: Vec<String>,
    /// Let another plugin's name count as ours, to preview a migration
    #[arg(long, value_name = "NAME")]
    plugin_name: Vec<String>,
    #[command(flatten)]
    pub engine: EngineArgs,
}

impl PatternArgs {
    pub fn folder(&self) -> Result<PathBuf> {
        self.repo.clone().map_or_else(workspace::nearest_repository, Ok)
    }

    pub fn open(&self, warnings: &mut Warnings) -> Result<Workspace> {
        let (folder, host) = (self.folder()?, self.reading.engine.world.host()?);
        self.reading.opening(&host, &folder)?.open(host, warnings)
    }

    /// For output that people read: nothing is decrypted unless they ask. `repo` takes the place of the argument.
    pub fn open_to_inspect(
        &self,
        repo: Option<&Path>,
        shows_secrets: bool,
        warnings: &mut Warnings,
    ) -> Result<Workspace> {
        let folder = repo.map_or_else(|| self.folder(), |repo| Ok(repo.to_owned()))?;
        let mut host = self.reading.engine.world.host()?;
        host.reveals_secrets = shows_secrets;
        self.reading.opening(&host, &folder)?.open(host, warnings)
    }
}

impl ReadingArgs {
    pub fn opening<'a>(&'a self, host: &Host, folder: &'a Path) -> Result<Opening<'a>> {
        let mut opening = self.engine.opening(host, folder)?;
        opening.options.plugin_aliases.clone_from(&self.plugin_name);
        Ok(Opening { revision: self.rev.as_deref(), ..opening })
    }

    /// Every application but those that the flags or the repository's settings skip.
    pub fn scope(&self, workspace: &Workspace) -> Scope {
        Scope { skipped: [&self.skip_app[..], &workspace.settings.skipped_apps].concat(), ..Scope::default() }
    }
}
