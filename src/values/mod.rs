//! The values that a user gives: files and the `--set` family, layered as Helm layers them. Every key keeps the
//! place where it was written.

mod layers;
mod set;

pub use layers::{merge, read};
pub use set::{Assignments, SetKind, assign};
