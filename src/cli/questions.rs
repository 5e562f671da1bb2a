//! `pattern clusters`, `apps`, `images` and `get`: questions about the whole fleet.

use std::path::{Path, PathBuf, is_separator};

use clap::Args;

use super::Outcome;
use super::cluster_args::{FleetArgs, with_progress};
use super::formats::ReportFormat;
use super::report::for_stdout;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::fleet::{Fleet, LeftOut, Member};
use crate::formats::json;
use crate::inspect::questions::{Answers, Applications, Fields, Images, Lineage, Question, Reply, clusters};
use crate::model::{Code, Error, Result, Warnings, error, parallel};
use crate::system::{disk, workspace};

// What every question takes.
#[derive(Args)]
pub struct QuestionArgs {
    /// How to print the answer
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: ReportFormat,
    #[command(flatten)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern clusters\n  pattern clusters --where stage=prod -o json")]
pub struct ClustersArgs {
    #[command(flatten)]
    question: QuestionArgs,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern apps\n  pattern apps --cluster 'edge-*'\n  pattern apps --why storefront")]
pub struct AppsArgs {
    /// Show the chain from a root to this application
    #[arg(long, value_name = "NAME")]
    why: Option<String>,
    #[command(flatten)]
    question: QuestionArgs,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern images\n  pattern images --app storefront --where region=emea")]
pub struct ImagesArgs {
    /// Only this application's images
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    #[command(flatten)]
    question: QuestionArgs,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern get Deployment\n  pattern get deploy/storefront spec.replicas\n  \
    pattern get 'Deployment/web-*' 'spec.template.spec.containers[*].resources'")]
pub struct GetArgs {
    /// A kind, as kubectl takes it, and a name or a glob
    #[arg(value_name = "KIND[/NAME]")]
    objects: String,
    /// A field such as spec.ports[0].port; [*] stands for every item [default: list the objects]
    field: Option<String>,
    /// Only this application's objects
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Decrypt values, ask Vault, and leave the data of Secrets unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    question: QuestionArgs,
}

impl ClustersArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let fleet = self.question.open(Secrets::Masked, warnings)?;
        let members = self.question.fleet.filter().members(&[fleet], &[])?;

        let mut found = Vec::new();
        let mut failures = Vec::new();
        for result in parallel::map(&members, |member| fleet.cluster(member)) {
            match result {
                Ok(cluster) => found.push(cluster),
                Err(failure) => failures.push(failure),
            }
        }
        warnings.extend(fleet.remarks());
        warnings.extend(found.iter().flat_map(|cluster| cluster.warnings.clone()));

        let left_out = clusters::left_out(fleet)?;
        failures.extend(report_left_out(&left_out, warnings));
        let output = match self.question.output {
            ReportFormat::Text => for_stdout(&clusters::to_text(&found, terminal_width())),
            ReportFormat::Json => json::to_document(&clusters::to_json(&found, &left_out))?,
        };
        let failure = Error::gather(failures).err();
        Ok(Outcome { output, status: failure.is_some().into(), failure })
    }
}

impl AppsArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let fleet = self.question.open(Secrets::Masked, warnings)?;
        match &self.why {
            None => self.question.answer(&Applications, fleet, None, warnings),
            Some(name) => self.question.answer(&Lineage(name), fleet, Some(name), warnings),
        }
    }
}

impl ImagesArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let fleet = self.question.open(Secrets::Masked, warnings)?;
        self.question.answer(&Images, fleet, self.app.as_deref(), warnings)
    }
}

impl GetArgs {
    pub fn run(mut self, warnings: &mut Warnings) -> Result<Outcome> {
        self.question.take_repository_from(&mut self.field);
        let question = Fields::new(&self.objects, self.field.as_deref(), self.show_secrets)?;

        let fleet = self.question.open(Secrets::shown_if(self.show_secrets), warnings)?;
        self.question.answer(&question, fleet, self.app.as_deref(), warnings)
    }
}

impl QuestionArgs {
    /// Moves an optional argument that stands in front of REPO there, if it is a repository, as in `get Service ../shop`.
    pub fn take_repository_from(&mut self, argument: &mut Option<String>) {
        let is_repository = |text: &mut String| {
            let is_written_as_path = text.contains(is_separator) || matches!(text.as_str(), "." | "..");
            workspace::is_pattern(Path::new(text)) || (is_written_as_path && disk::is_folder(Path::new(text)))
        };
        if self.workspace.repo.is_none() {
            self.workspace.repo = argument.take_if(is_repository).map(PathBuf::from);
        }
    }

    /// Opens the fleet. It is never freed, since the process ends with the command.
    pub fn open(&self, secrets: Secrets, warnings: &mut Warnings) -> Result<&'static Fleet> {
        let fleet = self.workspace.open_fleet(&self.fleet.clusters.facts, secrets, warnings)?;
        Ok(Box::leak(Box::new(fleet)))
    }

    /// Asks each chosen cluster, or only its application `app`, and prints the answers.
    pub fn answer(
        &self,
        question: &dyn Question,
        fleet: &Fleet,
        app: Option<&str>,
        warnings: &mut Warnings,
    ) -> Result<Outcome> {
        let answers = self.gather(question, fleet, app, warnings)?;
        let output = match self.output {
            ReportFormat::Text => for_stdout(&question.to_text(&answers, fleet, terminal_width())),
            ReportFormat::Json => json::to_document(&answers.to_json(question))?,
        };
        let failure = report_left_out(&answers.left_out, warnings);
        Ok(Outcome { output, status: failure.is_some().into(), failure })
    }

    fn gather(
        &self,
        question: &dyn Question,
        fleet: &Fleet,
        app: Option<&str>,
        warnings: &mut Warnings,
    ) -> Result<Answers> {
        let members = self.fleet.filter().members(&[fleet], &[])?;
        let ask = |member: &Member| {
            let render = fleet.render(member, app);
            // The other warnings are about deploying, and `render` and `lint` give them.
            let mut doubts = render.all_warnings();
            doubts.retain(|warning| matches!(warning.code(), Code::Guess | Code::DoubtfulFacts | Code::EmptySet));
            Ok((Reply::of(question, fleet, &render)?, !render.applications.is_empty(), doubts))
        };

        let mut answers = Answers::default();
        let mut has_application = false;
        with_progress(&members, ask, |member, (reply, has_any, doubts)| {
            answers.add(member, reply);
            has_application |= has_any;
            warnings.extend(doubts);
            Ok(())
        })?;
        warnings.splice(0..0, fleet.layout.remarks());

        // Another shard may have what this one lacks.
        match (app, members.first()) {
            _ if self.fleet.shard.is_some() => {}
            (Some(name), Some(first)) if !has_application => return Err(fleet.application_not_found(first, name)),
            _ => question.check(&answers, fleet)?,
        }
        Ok(answers)
    }
}

/// Says that an answer may be incomplete, if anything was left out. That is a failure, which is returned, unless
/// everything was skipped on purpose. Then it is a warning.
fn report_left_out(left_out: &LeftOut, warnings: &mut Warnings) -> Option<Error> {
    let summary = left_out.summary()?;
    let notes = left_out.causes().into_iter().map(|cause| cause.in_one_line());
    let report = notes.fold(error!("the answer may be incomplete: {summary}"), Error::note);
    if left_out.has_failures() {
        return Some(report);
    }
    warnings.push(report.into_warning());
    None
}

/// `None` if standard output is a pipe or a file, where each row should stay one line.
fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into())
}
