//! A GitOps renderer: Helm charts, kustomizations and Validated Patterns, with no other program.

mod argocd;
mod cli;
mod formats;
mod helm;
mod helmfile;
mod inspect;
mod kustomize;
mod manifests;
mod model;
mod patterns;
#[cfg(fuzzing)]
pub mod properties;
#[cfg(all(test, not(fuzzing)))]
mod properties;
mod system;
mod templating;
mod values;

#[doc(hidden)]
pub use cli::main;
