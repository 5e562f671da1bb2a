//! A GitOps renderer: Helm charts, kustomizations and Validated Patterns, with no other program.

mod cli;
mod formats;
mod helm;
mod helmfile;
mod kustomize;
mod manifests;
mod model;
mod system;
mod templating;
mod values;

#[doc(hidden)]
pub use cli::main;
