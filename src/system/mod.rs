//! The real [`World`](crate::model::World): disk, git, clock, variables. Only this layer and the command line
//! have effects.

#![expect(clippy::disallowed_methods, reason = "this layer is the door that the others must use")]

mod chart_index;
pub mod disk;
mod git;
mod host;
mod recorded_objects;

pub use host::Host;
