//! The one integration binary. Each module drives the real program on files in a scratch folder.

#![expect(clippy::disallowed_methods, reason = "tests lay out files and start the program")]

mod app_of_apps;
mod argocd_sources;
mod bundle;
mod command_line;
mod diff;
mod explain;
mod facts;
mod fleet;
mod golden;
mod helm_probes;
mod helmfile;
mod helmfile_plugin;
mod init;
mod jinja;
mod kustomize;
mod layering;
mod library;
mod limits;
mod lint;
mod manual;
mod patches;
mod plugin;
mod real;
mod remote;
mod render;
mod sandbox;
mod sops;
mod template;
mod web;
