//! `pattern render`: everything that a cluster, or the whole fleet, gets.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::cluster_args::{FleetArgs, with_progress};
use super::formats::DataFormat;
use super::workspace_args::{Secrets, WorkspaceArgs};
use super::{Outcome, usage_error};
use crate::argocd::Application;
use crate::argocd::output::admit_stream;
use crate::fleet::{Cause, ClusterRender, Fleet, LayoutKind, LeftOut, Member, Role};
use crate::formats::{json, yaml};
use crate::manifests::documents::{Document, to_stream};
use crate::manifests::trace::json::{Labelled, TraceFile};
use crate::model::{Code, Diagnostic, Error, FastSet, Result, Source, Warnings, error, warning};
use crate::system::output_folder::{OutputFolder, Sweep};
use crate::system::{changes, disk, workspace};

/// A fleet's output waits in a temporary file once it is larger than this.
const HELD_IN_MEMORY: usize = 16 << 20;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pattern render --cluster-group hub\n  pattern render --cluster edge-1 --app web\n  \
    pattern render --all --keep-going --output-dir rendered"
)]
pub struct RenderArgs {
    /// Only this application's own objects; <pattern>-<group> names a pattern's root
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Print what renders even if other applications do not; the exit status is then 1
    #[arg(long)]
    keep_going: bool,
    /// JSON is one document: a List, or for several clusters a List for each
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: DataFormat,
    /// Write CLUSTER/APP.yaml into this folder, and remove the stale files that an earlier run wrote
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    output_dir: Option<PathBuf>,
    /// Write where each field comes from to this file, as JSON
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

/// What is left of one cluster's render once its objects have been written.
struct Written {
    /// Empty if they went to the output folder.
    text: Vec<u8>,
    /// With `--trace`: each object, with the name of its application.
    traced: Vec<(String, Document)>,
    left_out: LeftOut,
    /// See [`crate::fleet::ClusterRender::check_no_stand_ins`].
    stand_ins: Option<Error>,
    warnings: Warnings,
    has_applications: bool,
}

/// What a run has gathered over its clusters.
#[derive(Default)]
struct Totals {
    left_out: LeftOut,
    /// The failure of the first cluster whose objects hold stand-ins.
    stand_ins: Option<Error>,
    /// The clusters of which no application failed.
    whole_clusters: Vec<String>,
    has_applications: bool,
}

impl RenderArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        if self.fleet.all && self.fleet.clusters.facts.facts.is_some() {
            usage_error("`--facts` describes one cluster, so it cannot be used with `--all`");
        }
        let open = if self.trace.is_some() { WorkspaceArgs::open_traced_fleet } else { WorkspaceArgs::open_fleet };
        // The process is about to end, and freeing every chart would take a tenth of its time.
        let fleet =
            Box::leak(Box::new(open(&self.workspace, &self.fleet.clusters.facts, Secrets::Revealed, warnings)?));
        let outcome = self.render(fleet, warnings);
        warnings.splice(0..0, fleet.remarks());
        outcome
    }

    fn render(&self, fleet: &Fleet, warnings: &mut Warnings) -> Result<Outcome> {
        let filter = self.fleet.filter();
        let is_for_several = self.is_for_several(fleet)?;
        let members = match is_for_several {
            true => filter.members(&[fleet], &[])?,
            false => vec![filter.one(fleet, self.app.as_deref(), warnings)?],
        };

        let folder = self.output_dir.as_deref().map(|folder| self.open_output(folder)).transpose()?;
        let mut spool = Spool::new(is_for_several && self.output == DataFormat::Json)?;
        let mut totals = Totals::default();
        let mut trace = self.trace.as_ref().map(|file| (file, TraceFile::new()));
        let task = |member: &Member| self.write(fleet, member, is_for_several, folder.as_ref());
        with_progress(&members, task, |member, written| {
            warnings.extend(written.warnings);
            totals.has_applications |= written.has_applications;
            if !written.left_out.has_failures() {
                totals.whole_clusters.push(member.name.clone());
            }
            totals.left_out.merge(written.left_out);
            totals.stand_ins = totals.stand_ins.take().or(written.stand_ins);
            if let Some((_, writer)) = &mut trace {
                let objects: Vec<Labelled<'_>> = written
                    .traced
                    .iter()
                    .map(|(name, document)| (document, vec![("cluster", &*member.name), ("application", &**name)]))
                    .collect();
                writer.add(&objects);
            }
            spool.add(written.text)
        })?;

        let failure =
            totals.left_out.check(is_for_several).err().map(|failure| self.with_summary(failure, &totals.left_out));
        match (&failure, &self.app) {
            (Some(failure), _) if !self.keep_going => return Err(failure.clone()),
            (None, Some(name)) if !totals.has_applications => self.check_app(fleet, name, &members, is_for_several)?,
            (None, None) if filter.takes_all() || !is_for_several => warnings.extend(fleet.skips.unmatched()),
            _ => {}
        }
        if !is_for_several && filter.takes_all() && self.app.is_none() {
            warnings.extend(other_clusters_warning(fleet, &members[0])?);
        }

        let stand_ins = totals.stand_ins.take();
        if let Some(stand_ins) = stand_ins.as_ref().filter(|_| folder.is_some() && !self.keep_going) {
            return Err(stand_ins.clone().hint("`--keep-going` writes the files as they are"));
        }
        let failure = failure.or(stand_ins);

        if let Some((file, writer)) = trace {
            changes::overwrite_file(file, &writer.finish())?;
        }
        let output = match folder {
            Some(folder) => {
                let mut sweep = self.sweep(&totals, is_for_several && filter.takes_all());
                if !matches!(sweep, Sweep::Nowhere)
                    && let Some(parent) = skipped_parent(&folder, &totals.left_out, fleet)?
                {
                    warnings.push(
                        warning!("no stale file is removed, since the skipped `{parent}` leads to other applications")
                            .note("their files cannot be told from stale ones"),
                    );
                    sweep = Sweep::Nowhere;
                }
                folder.commit(&sweep).map(|()| Vec::new())?
            }
            None => spool.finish()?,
        };
        Ok(Outcome { output, status: failure.is_some().into(), failure })
    }

    /// A root is known by its path in the repository, so that it is the same one from any current folder.
    fn open_output(&self, folder: &Path) -> Result<OutputFolder> {
        let repository = self.workspace.folder()?;
        let name = |root: &String| workspace::path_from(&repository, Path::new(root)).unwrap_or_else(|| root.clone());
        Ok(OutputFolder::new(folder)?.for_roots(self.workspace.reading.application.iter().map(name).collect()))
    }

    /// Whether the output may hold several clusters, and so says which is which.
    fn is_for_several(&self, fleet: &Fleet) -> Result<bool> {
        let filter = self.fleet.filter();
        if self.fleet.all || filter.may_take_several() {
            return Ok(true);
        }
        // A pattern has a hub to start with, and so have roots that the user names. Found ones may have none.
        let is_bare = filter.takes_all() && self.app.is_none() && !fleet.given.describes_a_cluster();
        let was_found = fleet.kind() == LayoutKind::Applications && self.workspace.reading.application.is_empty();
        Ok(is_bare && was_found && fleet.layout.names()?.len() > 1)
    }

    fn write(
        &self,
        fleet: &Fleet,
        member: &Member,
        is_for_several: bool,
        folder: Option<&OutputFolder>,
    ) -> Result<Written> {
        let render = fleet.render(member, self.app.as_deref());
        let name = &render.cluster.name;
        let mut text = Vec::new();
        match (folder, self.output) {
            (Some(folder), _) => stage(folder, member, &render)?,
            (None, DataFormat::Yaml) => text = render.to_yaml(is_for_several),
            (None, DataFormat::Json) if is_for_several => {
                let key = json::to_bytes(&name.into(), json::Formatting::RAW)?;
                text =
                    [key, b": ".into(), json::to_bytes(&render.to_list(fleet.limits())?, json::Formatting::READABLE)?]
                        .concat();
            }
            (None, DataFormat::Json) => text = json::to_document(&render.to_list(fleet.limits())?)?,
        }

        let has_applications = !render.applications.is_empty();
        let mut traced = Vec::new();
        for app in render.deployed().filter(|_| self.trace.is_some()) {
            traced.extend(app.documents().iter().map(|document| (app.name().to_owned(), document.clone())));
        }
        Ok(Written {
            text,
            traced,
            left_out: LeftOut::of(&render),
            stand_ins: render.check_no_stand_ins().err(),
            warnings: render.all_warnings(),
            has_applications,
        })
    }

    /// Ends the report with the count of what was left out, or with how to see the rest.
    fn with_summary(&self, failure: Error, left_out: &LeftOut) -> Error {
        let summary = error!("{}", left_out.summary().unwrap_or_default()).with_code(Code::Summary);
        let last = match (self.keep_going, &self.app) {
            (true, _) => summary,
            (false, None) if failure.all().count() > 1 => summary.hint("`--keep-going` prints the others"),
            _ => return failure,
        };
        Error::gather([failure, last]).expect_err("there are errors")
    }

    /// A misspelt `--app` must not pass for an application with no objects. Another shard may have it, though.
    fn check_app(&self, fleet: &Fleet, name: &str, members: &[Member], is_for_several: bool) -> Result<()> {
        match members {
            [only] if !is_for_several => Err(fleet.application_not_found(only, name)),
            _ if self.fleet.shard.is_some() => Ok(()),
            _ => Err(error!("no cluster has an application `{name}`")),
        }
    }

    /// Which files of earlier runs are stale. Where an application failed, those that it leads to may still be there.
    fn sweep<'a>(&self, totals: &'a Totals, is_whole_fleet: bool) -> Sweep<'a> {
        match (&self.app, totals.left_out.has_failures()) {
            (Some(_), _) | (None, true) => Sweep::Nowhere,
            (None, false) if is_whole_fleet => Sweep::Everywhere,
            (None, false) => Sweep::Clusters(&totals.whole_clusters),
        }
    }
}

/// Makes the files of one cluster ready. Those of applications that were left out stay as they are.
fn stage(folder: &OutputFolder, member: &Member, render: &ClusterRender) -> Result<()> {
    let cluster = &render.cluster.name;
    let stage = if member.is_in_fleet { OutputFolder::stage } else { OutputFolder::stage_outside_the_fleet };
    render.left_out().for_each(|app| folder.keep(cluster, app.name()));
    render.deployed().try_for_each(|app| stage(folder, cluster, app.name(), &to_stream(app.documents())))
}

/// An application that was left out, and whose file from an earlier run shows that it leads to others.
fn skipped_parent<'a>(folder: &OutputFolder, left_out: &'a LeftOut, fleet: &Fleet) -> Result<Option<&'a str>> {
    let leads_on = |file: Vec<u8>| {
        let mut objects = Vec::new();
        let read = yaml::as_plain_utf8(&Source::generated("", file))
            .and_then(|file| admit_stream(&file, b"", &mut objects, fleet.limits()));
        read.is_err() || objects.iter().any(|object| Application::is_one(&object.head))
    };

    let mut seen = FastSet::default();
    for (_, name) in left_out.causes().into_iter().flat_map(Cause::each_place) {
        if seen.insert(name) && folder.earlier_files(name)?.into_iter().any(leads_on) {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// Warns of the applications that go to other clusters than the one that was rendered for want of a choice.
fn other_clusters_warning(fleet: &Fleet, shown: &Member) -> Result<Option<Diagnostic>> {
    if fleet.kind() != LayoutKind::Applications || fleet.given.describes_a_cluster() {
        return Ok(None);
    }
    let mut warning = warning!("some applications go to other clusters than `{}`, and are not printed", shown.name);
    let mut has_others = false;
    for other in fleet.all_members()?.iter().filter(|other| other.name != shown.name) {
        let render = fleet.layout.render(&fleet.cluster(other)?, None)?;
        let names: Vec<&str> =
            render.applications.iter().filter(|app| app.app.role != Role::Root).map(|app| app.name()).collect();
        if !names.is_empty() {
            warning = warning.note(format!("`{}` gets `{}`", other.name, names.join("`, `")));
            has_others = true;
        }
    }
    Ok(has_others.then(|| warning.hint("choose one with `--cluster NAME`, or all with `--all`")))
}

/// Output that is held back, so that a late failure prints nothing.
struct Spool {
    /// The only cluster's text so far. Most runs have no second, and are spared a copy.
    first: Option<Vec<u8>>,
    file: tempfile::SpooledTempFile,
    /// The parts are entries of the JSON object `clusters`.
    is_json_object: bool,
    parts: usize,
}

impl Spool {
    fn new(is_json_object: bool) -> Result<Spool> {
        let file = tempfile::SpooledTempFile::new(HELD_IN_MEMORY);
        let mut spool = Spool { first: None, file, is_json_object, parts: 0 };
        if is_json_object {
            spool.write(b"{\"clusters\": {")?;
        }
        Ok(spool)
    }

    /// Adds one cluster's text.
    fn add(&mut self, text: Vec<u8>) -> Result<()> {
        self.parts += 1;
        if self.is_json_object {
            self.write(if self.parts == 1 { b"\n" } else { b",\n" })?;
        } else if self.parts == 1 {
            self.first = Some(text);
            return Ok(());
        } else if let Some(first) = self.first.take() {
            self.write(&first)?;
        }
        self.write(&text)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|cause| disk::failure("write", Path::new("a temporary file"), &cause))
    }

    /// Gives the output if it is one piece, and else prints it by itself.
    fn finish(mut self) -> Result<Vec<u8>> {
        if let Some(only) = self.first.take() {
            return Ok(only);
        }
        if self.is_json_object {
            self.write(b"\n}}\n")?;
        }

        let unreadable = |cause| disk::failure("read", Path::new("a temporary file"), &cause);
        self.file.rewind().map_err(unreadable)?;
        let mut buffer = vec![0; 1 << 20];
        loop {
            match self.file.read(&mut buffer).map_err(unreadable)? {
                0 => return Ok(Vec::new()),
                length => super::print(&buffer[..length])?,
            }
        }
    }
}
