//! `pattern render`: everything that a cluster, or the whole fleet, gets.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::fleet_args::{ShardArgs, with_progress};
use super::pattern_args::{ClusterArgs, PatternArgs};
use crate::argocd::Application;
use crate::argocd::output::admit_stream;
use crate::formats::{json, yaml};
use crate::model::{FastSet, Limits, Result, Source, Value, Warnings, error};
use crate::patterns::{ClusterOutput, Repository, Scope, Selection};
use crate::system::disk;
use crate::system::output_folder::{OutputFolder, Sweep};

/// A fleet's output waits in a temporary file once it is larger than this.
const HELD_IN_MEMORY: usize = 16 << 20;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern render --cluster-group hub\n  pattern render --cluster edge-1 --app web\n  \
    pattern render --all --output-dir rendered"
)]
pub struct RenderArgs {
    /// Only this application's own objects; <pattern>-<group> names the root
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Start from the Applications and ApplicationSets in this file, with no pattern layout
    #[arg(long, value_name = "FILE")]
    application: Option<String>,
    /// JSON is one document: a List, or with --all a List for each cluster
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    /// Write CLUSTER/APP.yaml into this folder, and remove the stale files that an earlier run wrote
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Every cluster of the fleet
    #[arg(long, conflicts_with_all = ["cluster", "cluster_group", "facts"])]
    all: bool,
    #[command(flatten)]
    shard: ShardArgs,
    #[command(flatten)]
    pattern: PatternArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

impl RenderArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        // The process is about to end, and freeing every chart would take a tenth of its time.
        let workspace = Box::leak(Box::new(self.pattern.open(warnings)?));
        let (repository, limits) = (&workspace.repository, &workspace.host.limits);
        let roots = self.application.as_deref().map(|file| read_roots(file, limits)).transpose()?;
        if roots.is_none() {
            repository.pattern()?;
        }
        let scope = Scope { app: self.app.clone(), roots, ..self.pattern.reading.scope(workspace) };
        let selection = self.cluster.selection(&*workspace.host)?;
        if self.all || self.shard.shard.is_some() {
            return self.run_fleet(repository, &selection, &scope, warnings).map(|()| Vec::new());
        }
        let rendered = Box::leak(Box::new(repository.render(&repository.cluster_for(&selection, &scope)?, &scope)?));
        warnings.append(&mut rendered.warnings);
        match (&self.output_dir, self.output) {
            (None, Format::Yaml) => Ok(rendered.to_yaml(false)),
            (None, Format::Json) => json::to_document(&rendered.to_list(limits)?),
            (Some(folder), _) => {
                let (folder, names) = (OutputFolder::new(folder)?, [rendered.cluster.name.clone()]);
                stage(&folder, rendered)?;
                folder
                    .commit(&if self.app.is_some() { Sweep::Nowhere } else { Sweep::Clusters(&names) })
                    .map(|()| Vec::new())
            }
        }
    }

    /// Prints by itself, and only once every cluster has rendered.
    fn run_fleet(
        &self,
        repository: &Repository,
        selection: &Selection,
        scope: &Scope,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let (names, limits) = (self.shard.clusters(repository)?, repository.helm.world.limits());
        let folder = self.output_dir.as_deref().map(OutputFolder::new).transpose()?;
        // An application need not be on every cluster.
        let scope = Scope { may_lack_app: true, ..scope.clone() };
        let task = |name: &str| {
            let selection = Selection { cluster: Some(name.into()), ..selection.clone() };
            let rendered = repository.render(&repository.cluster_for(&selection, &scope)?, &scope)?;
            let bytes = match (&folder, self.output) {
                (Some(folder), _) => stage(folder, &rendered).map(|()| Vec::new())?,
                (None, Format::Yaml) => rendered.to_yaml(true),
                (None, Format::Json) => {
                    let (name, list) = (json::to_bytes(&name.into(), json::Layout::RAW)?, rendered.to_list(limits)?);
                    [name, b": ".into(), json::to_bytes(&list, json::Layout::READABLE)?].concat()
                }
            };
            Ok((bytes, rendered.applications.len(), rendered.warnings))
        };
        let is_json = self.output == Format::Json;
        let mut spool = Spool(tempfile::SpooledTempFile::new(HELD_IN_MEMORY));
        let (mut seen, mut applications, mut separator) = (FastSet::default(), 0, "\n");
        spool.write(if is_json { b"{\"clusters\": {" } else { b"" })?;
        with_progress(&names, task, |_, (bytes, count, own_warnings)| {
            warnings.extend(own_warnings.into_iter().filter(|warning| seen.insert(warning.to_string())));
            applications += count;
            spool.write(if is_json { std::mem::replace(&mut separator, ",\n") } else { "" }.as_bytes())?;
            spool.write(&bytes)
        })?;
        spool.write(if is_json { b"\n}}\n" } else { b"" })?;
        match (folder, &self.app, self.shard.shard) {
            (_, Some(name), None) if applications == 0 => Err(error!("no cluster has an application `{name}`")),
            (None, ..) => spool.print(),
            (Some(folder), Some(_), _) => folder.commit(&Sweep::Nowhere),
            (Some(folder), None, Some(_)) => folder.commit(&Sweep::Clusters(&names)),
            (Some(folder), None, None) => folder.commit(&Sweep::Everywhere),
        }
    }
}

fn stage(folder: &OutputFolder, rendered: &ClusterOutput) -> Result<()> {
    rendered
        .files()
        .iter()
        .try_for_each(|(application, bytes)| folder.stage(&rendered.cluster.name, application, bytes))
}

pub(super) fn read_roots(file: &str, limits: &Limits) -> Result<Vec<Value>> {
    let mut documents = Vec::new();
    admit_stream(&yaml::as_plain_utf8(&Source::new(file, disk::read_argument(file)?))?, b"", &mut documents, limits)?;
    documents.retain(|document| Application::is_one(&document.head));
    if documents.is_empty() {
        return Err(error!("`{file}` holds no Application and no ApplicationSet of argoproj.io"));
    }
    documents.iter().map(|document| document.object(limits)).collect()
}

/// Output that is held back, so that a late failure prints nothing.
struct Spool(tempfile::SpooledTempFile);

impl Spool {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(|cause| disk::failure("write", Path::new("a temporary file"), &cause))
    }

    fn print(mut self) -> Result<()> {
        let unreadable = |cause| disk::failure("read", Path::new("a temporary file"), &cause);
        self.0.rewind().map_err(unreadable)?;
        let mut buffer = vec![0; 1 << 20];
        loop {
            match self.0.read(&mut buffer).map_err(unreadable)? {
                0 => return Ok(()),
                length => super::print(&buffer[..length])?,
            }
        }
    }
}
