//! Looking at a repository before it ships. Nothing here is deployed, so secrets are masked.

#[allow(dead_code)]
pub mod mask;
