//! A GitOps renderer: Helm charts, kustomizations and Validated Patterns, with no other program.

mod cli;
mod formats;
mod model;
mod system;
mod templating;

#[doc(hidden)]
pub use cli::main;
