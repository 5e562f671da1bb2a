//! Looking at a repository before it ships. Nothing here is deployed, so secrets are masked.

pub mod cluster;
pub mod diff;
pub mod escape;
pub mod explain;
pub mod golden;
pub mod key;
pub mod lint;
pub mod mask;
pub mod questions;
pub mod reporting;
mod table;
pub mod validate;
