//! `pattern clusters`, `apps`, `images` and `get`: questions about the whole fleet.

use std::path::Path;

use clap::{Args, ValueEnum};

use super::Outcome;
use super::cluster_args::{FleetArgs, with_progress};
use super::report::for_stdout;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::fleet::{Fleet, Member};
use crate::formats::json;
use crate::inspect::questions::{Answers, Applications, Fields, Images, Lineage, Question, Reply, clusters};
use crate::model::{Code, Error, Result, Warnings, error, parallel};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

// What every question takes.
#[derive(Args)]
pub struct QuestionArgs {
    /// How to print the answer
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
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
        let fleet = self.question.open(None, Secrets::Masked, warnings)?;
        let members = self.question.fleet.filter().members(&[fleet], &[])?;

        let (mut found, mut failures) = (Vec::new(), Vec::new());
        for result in parallel::map(&members, |member| fleet.cluster(member)) {
            match result {
                Ok(cluster) => found.push(cluster),
                Err(failure) => failures.push(failure),
            }
        }
        warnings.extend(fleet.remarks());
        warnings.extend(found.iter().flat_map(|cluster| cluster.warnings.clone()));

        let output = match self.question.output {
            Format::Text => for_stdout(&clusters::to_text(&found, terminal_width())),
            Format::Json => json::to_document(&clusters::to_json(&found))?,
        };
        let failure = Error::gather(failures).err();
        Ok(Outcome { output, status: failure.is_some().into(), failure })
    }
}

impl AppsArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let fleet = self.question.open(None, Secrets::Masked, warnings)?;
        let Some(name) = &self.why else { return self.question.answer(&Applications, fleet, None, warnings) };

        let answers = self.question.gather(&Lineage(name), fleet, Some(name), warnings)?;
        let mut outcome = self.question.outcome(&Lineage(name), fleet, &answers, warnings)?;
        if self.question.output == Format::Text {
            outcome.output = Lineage::to_text(&answers).into();
        }
        Ok(outcome)
    }
}

impl ImagesArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let fleet = self.question.open(None, Secrets::Masked, warnings)?;
        self.question.answer(&Images, fleet, self.app.as_deref(), warnings)
    }
}

impl GetArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let repo = self.question.repository_in(self.field.as_deref());
        let field = self.field.as_deref().filter(|_| repo.is_none());
        let question = Fields::new(&self.objects, field, self.show_secrets)?;

        let fleet = self.question.open(repo, Secrets::shown_if(self.show_secrets), warnings)?;
        self.question.answer(&question, fleet, self.app.as_deref(), warnings)
    }
}

impl QuestionArgs {
    /// An optional argument in front of the repository may be the repository itself.
    pub fn repository_in<'a>(&self, argument: Option<&'a str>) -> Option<&'a Path> {
        let is_repository = |text: &&str| {
            let is_written_as_path = text.contains('/') || matches!(*text, "." | "..");
            crate::system::workspace::is_pattern(Path::new(text)) || (is_written_as_path && Path::new(text).is_dir())
        };
        argument.filter(|_| self.workspace.repo.is_none()).filter(is_repository).map(Path::new)
    }

    /// The process ends with the command, so the fleet is never freed. `repo` replaces the argument REPO.
    pub fn open(&self, repo: Option<&Path>, secrets: Secrets, warnings: &mut Warnings) -> Result<&'static Fleet> {
        let folder = repo.map_or_else(|| self.workspace.folder(), |repo| Ok(repo.to_owned()))?;
        let reading = &self.workspace.reading;
        let workspace = reading.open(&folder, secrets, warnings)?;
        let fleet = reading.fleet(&workspace, self.fleet.clusters.facts.with_ambient(&*workspace.host)?)?;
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
        self.outcome(question, fleet, &answers, warnings)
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

    fn outcome(
        &self,
        question: &dyn Question,
        fleet: &Fleet,
        answers: &Answers,
        warnings: &mut Warnings,
    ) -> Result<Outcome> {
        let output = match self.output {
            Format::Text => for_stdout(&answers.to_text(question, fleet, terminal_width())),
            Format::Json => json::to_document(&answers.to_json(question))?,
        };

        let doubt = answers.left_out.summary().map(|summary| {
            let notes = answers.left_out.causes().into_iter().map(|cause| cause.in_one_line());
            notes.fold(error!("the answer may be incomplete: {summary}"), Error::note)
        });
        let failure = doubt.clone().filter(|_| answers.left_out.has_failures());
        warnings.extend(doubt.filter(|_| failure.is_none()).map(Error::into_warning));
        Ok(Outcome { output, status: failure.is_some().into(), failure })
    }
}

/// `None` if standard output is a pipe or a file, where each row should stay one line.
fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into())
}
