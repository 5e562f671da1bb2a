//! The one integration binary. Each module drives the real program on files in a scratch folder.

#![expect(clippy::disallowed_methods, reason = "tests lay out files and start the program")]

mod app_of_apps;
mod argocd_sources;
mod bundle;
mod command_line;
mod diff;
mod diff_causes;
mod dimensions;
mod explain;
mod facts;
mod fleet;
mod golden;
mod helm_probes;
mod helmfile;
mod helmfile_plugin;
mod help;
mod init;
mod jinja;
mod kustomize;
mod layering;
mod leaks;
mod library;
mod limits;
mod lint;
mod lint_fleet;
mod lsp;
mod manual;
mod patches;
mod plugin;
mod questions;
mod real;
mod remote;
mod render;
mod repositories;
mod sandbox;
mod sops;
mod stack;
mod template;
mod trace;
mod trace_patches;
mod unittest;
mod web;
mod why;
mod writing;
