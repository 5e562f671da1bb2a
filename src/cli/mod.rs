//! The command line: arguments in; manifests on stdout, all else on stderr, and an exit status out.
//!
//! A command returns its whole output, so one that fails prints no manifest at all.

mod bootstrap;
mod cache;
mod cmp;
mod facts;
mod fleet_args;
mod helm_flags;
mod helmfile;
mod image_args;
mod install;
mod kustomize;
mod lock;
mod pattern_args;
mod render;
mod report;
mod repository_args;
mod service;
mod survey;
mod template;
mod values_args;
mod world_args;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::{Result, Warnings, error};

#[derive(Parser)]
#[command(name = "pattern", version, about, after_help = "Example:\n  pattern render --cluster-group hub")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print everything that a cluster gets
    Render(Box<render::RenderArgs>),
    /// Print a cluster's facts, and where each comes from
    Facts(Box<facts::FactsArgs>),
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
    /// Show or clear the cache of downloads
    Cache(cache::CacheArgs),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(pattern completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Runs the `pattern` program with the process's arguments.
pub fn main() -> ExitCode {
    let mut warnings = Warnings::new();
    let output = run(Arguments::parse().command, &mut warnings);
    report::warnings(&warnings);
    match output.and_then(|output| print(&output)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report::failure(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, warnings: &mut Warnings) -> Result<Vec<u8>> {
    match command {
        Command::Render(args) => args.run(warnings),
        Command::Facts(args) => args.run(warnings),
        Command::Lock(args) => args.run(warnings),
        Command::Vendor(args) => args.run(warnings),
        Command::Bootstrap(args) => args.run(warnings),
        Command::Cmp(command) => command.run(warnings),
        Command::Template(args) => template::run(&args, warnings),
        Command::Kustomize(args) => args.run(warnings),
        Command::Helmfile(args) => args.run(warnings),
        Command::Cache(args) => args.run(),
        Command::Completions { shell } => Ok(completions(shell)),
    }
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
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(output).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(error!("cannot write the output: {cause}")),
        _ => Ok(()),
    }
}
