//! A GitOps renderer: Helm charts, kustomizations and Validated Patterns, with no other program.

mod formats;
mod model;
