//! The command line: arguments in; manifests on stdout, all else on stderr, and an exit status out.
//!
//! A command returns its whole output, so one that fails prints no manifest at all.

mod bootstrap;
mod cache;
mod cluster_args;
mod cmp;
mod compared_args;
mod coverage;
mod diff;
mod explain;
mod facts;
mod formats;
mod helm_flags;
mod helmfile;
mod image_args;
mod init;
mod install;
mod kustomize;
mod lint;
mod lock;
mod lsp;
mod questions;
mod render;
pub mod report;
mod repository_args;
mod service;
mod survey;
mod template;
mod test;
mod unittest;
mod validate;
mod values;
mod values_args;
mod why;
mod workspace_args;
mod world_args;

use std::io::{ErrorKind, Write};

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::{Error, Result, Warnings, error, large_stacks, panics, parallel, secrets, withholding};
use crate::system::rehearsal;

#[derive(Parser)]
#[command(name = "pattern", version, about, after_help = "Example:\n  pattern render --cluster-group hub")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

// Only the chosen command's flags are built: all of them would take longer than a small render.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Print everything that a cluster gets
    Render(Box<render::RenderArgs>),
    /// List the clusters of the fleet
    Clusters(Box<questions::ClustersArgs>),
    /// List the applications of the fleet, or show what leads to one
    Apps(Box<questions::AppsArgs>),
    /// Show which image runs where
    Images(Box<questions::ImagesArgs>),
    /// Show objects, or one of their fields, across the fleet
    Get(Box<questions::GetArgs>),
    /// Print a cluster's facts, and where each comes from
    Facts(Box<facts::FactsArgs>),
    /// Print the merged values of a cluster group or an application
    Values(Box<values::ValuesCommandArgs>),
    /// Show where a value comes from, layer by layer
    Explain(Box<explain::ExplainArgs>),
    /// Show the line, the conditions, the values and the patches behind a field
    Why(Box<why::WhyArgs>),
    /// Find mistakes in a repository, over its whole fleet
    Lint(Box<lint::LintArgs>),
    /// Judge manifests as a Kubernetes API server would
    Validate(Box<validate::ValidateArgs>),
    /// Show what a change does to every cluster
    Diff(Box<diff::DiffArgs>),
    /// Check the fleet, or a chart, against its golden files
    Test(Box<test::TestArgs>),
    /// Run the helm-unittest suites of charts, as `helm unittest` does
    Unittest(Box<unittest::UnittestArgs>),
    /// Start a pattern, with golden files and a GitHub workflow
    Init(init::InitArgs),
    /// Record what each remote chart, git source and pinned image stands for, in pattern.lock
    Lock(Box<lock::LockArgs>),
    /// Copy the remote charts, git sources and files into a mirror folder
    Vendor(Box<lock::VendorArgs>),
    /// Print a cluster's root Application
    Bootstrap(Box<bootstrap::BootstrapArgs>),
    /// Serve as Argo CD's Config Management Plugin
    #[command(subcommand)]
    Cmp(Box<cmp::CmpCommand>),
    /// Render a Helm chart, as `helm template` does
    Template(Box<template::TemplateArgs>),
    /// Build a kustomization, as `kustomize build` does
    Kustomize(Box<kustomize::KustomizeArgs>),
    /// Render the releases of a helmfile, as `helmfile template` does
    Helmfile(Box<helmfile::HelmfileArgs>),
    /// Serve an editor, by the Language Server Protocol
    Lsp(Box<lsp::LspArgs>),
    /// Show or clear the cache of downloads
    Cache(cache::CacheArgs),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(pattern completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// What a command that did its work prints, and its exit status.
pub struct Outcome {
    output: Vec<u8>,
    status: u8,
    /// What went wrong although there is output. It is printed last, so that it is what the user sees.
    failure: Option<Error>,
}

/// Runs the `pattern` program with the process's arguments, and gives its exit status.
pub fn main() -> u8 {
    let command = Arguments::parse().command;
    let mut warnings = Warnings::new();
    panics::leave_reports_to_catch();
    large_stacks::spare_address_space();

    // As with diff(1), 1 is taken: it says that something differs.
    let failure = if matches!(command, Command::Diff(_)) { 2 } else { 1 };
    let outcome = parallel::on_own_thread(|| run(command, &mut warnings)).map_err(without_secrets);
    report::warnings(&warnings);
    match outcome.and_then(|outcome| print(&outcome.output).map(|()| outcome)) {
        Ok(outcome) => {
            if let Some(failure) = outcome.failure {
                report::failure(&without_secrets(failure));
            }
            outcome.status
        }
        Err(error) => {
            report::failure(&error);
            failure
        }
    }
}

/// The failure as it may be shown. If the run knew secrets, the command runs again with stand-ins for them.
fn without_secrets(failure: Error) -> Error {
    if !secrets::are_any_remembered() {
        return failure;
    }
    rehearsal::begin();
    let rehearsed = parallel::on_own_thread(|| run(Arguments::parse().command, &mut Warnings::new()));
    withholding::safe_failure(failure, rehearsed.map_or_else(Some, |outcome| outcome.failure))
}

fn run(command: Command, warnings: &mut Warnings) -> Result<Outcome> {
    let output = match command {
        Command::Diff(args) => return args.run(warnings),
        Command::Test(args) => return args.run(warnings),
        Command::Unittest(args) => return args.run(warnings),
        Command::Init(args) => args.run(warnings),
        Command::Render(args) => return args.run(warnings),
        Command::Clusters(args) => return args.run(warnings),
        Command::Apps(args) => return args.run(warnings),
        Command::Images(args) => return args.run(warnings),
        Command::Get(args) => return args.run(warnings),
        Command::Facts(args) => args.run(warnings),
        Command::Values(args) => args.run(warnings),
        Command::Explain(args) => return args.run(warnings),
        Command::Why(args) => args.run(warnings),
        Command::Lsp(args) => args.run(),
        Command::Lint(args) => return args.run(warnings),
        Command::Validate(args) => return args.run(warnings),
        Command::Lock(args) => args.run(warnings),
        Command::Vendor(args) => args.run(warnings),
        Command::Bootstrap(args) => args.run(warnings),
        Command::Cmp(command) => command.run(warnings),
        Command::Template(args) => template::run(&args, warnings),
        Command::Kustomize(args) => args.run(warnings),
        Command::Helmfile(args) => args.run(warnings),
        Command::Cache(args) => args.run(),
        Command::Completions { shell } => Ok(completions(shell)),
    };
    output.map(|output| Outcome { output, status: 0, failure: None })
}

fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "pattern", &mut script);
    script
}

/// Ends the program with exit status 2, for wrong usage that the argument parser cannot see.
fn usage_error(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(output: &[u8]) -> Result<()> {
    if rehearsal::is_on() {
        return Ok(());
    }
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(output).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(error!("cannot write the output: {cause}")),
        _ => Ok(()),
    }
}
