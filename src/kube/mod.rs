//! What Kubernetes knows: its kinds, and the releases that serve them. Nothing is loaded before it is used.

#![allow(dead_code, unused_imports, reason = "the fleet and `validate` are about to use the catalogue")]

mod catalogue;
mod version;

pub use catalogue::{Provider, Scope, default_apis, group_of, scope_of};
pub use version::Minor;
