//! Looking at a repository before it ships. Nothing here is deployed, so secrets are masked.

pub mod diff;
mod escape;
pub mod golden;
pub mod mask;
pub mod subject;
