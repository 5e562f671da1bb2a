//! A GitOps renderer: Helm charts, kustomizations and Validated Patterns, with no other program.

mod cli;
mod formats;
mod helm;
mod helmfile;
mod kustomize;
mod manifests;
mod model;
#[cfg(fuzzing)]
pub mod properties;
#[cfg(all(test, not(fuzzing)))]
mod properties;
mod system;
mod templating;
mod values;

#[doc(hidden)]
pub use cli::main;
