//! From an Argo CD Application to its objects, as argocd-repo-server 3.4 renders them.

mod application;
pub mod application_set;
mod chart;
pub mod directory;
mod helm_options;
mod jsonnet;
mod kube_version;
mod kustomization;
pub mod output;
mod plain_sources;
mod request;
mod server;
mod site;
mod standing;
mod stated_plugins;
mod types;
mod value_files;
mod variables;

pub use application::{Application, Destination, IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
pub use chart::{ChartJob, ChartUse};
pub use helm_options::{HelmOptions, ValueFile};
pub use output::{Output, Uses};
pub use plain_sources::PlainSources;
pub use request::Request;
pub use server::{RepoServer, Tool, source_folder};
pub use site::{SET_LAYER, Site, WhatIf};
pub use standing::Standing;
pub use stated_plugins::StatedPlugin;
pub use value_files::{Roots, twin_of};
pub use variables::Variables;
