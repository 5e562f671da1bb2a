//! The one integration binary. Each module drives the real program on files in a scratch folder.

#![expect(clippy::disallowed_methods, reason = "tests lay out files and start the program")]

mod app_of_apps;
mod argocd_sources;
mod bundle;
mod command_line;
mod consequences;
mod diff;
mod diff_causes;
mod dimensions;
mod encrypted_branches;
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
mod lint_cluster;
mod lint_fleet;
mod lsp;
#[cfg(unix)]
mod manual;
mod other_systems;
mod patches;
mod plugin;
mod questions;
#[cfg(unix)]
mod real;
mod remote;
mod render;
mod repositories;
mod reuse;
mod sandbox;
mod sops;
#[cfg(unix)]
mod stack;
mod template;
mod trace;
mod trace_patches;
mod unittest;
mod validate;
mod web;
mod why;
mod writing;
