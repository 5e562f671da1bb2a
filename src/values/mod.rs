//! The values that a user gives: files and the `--set` family, layered as Helm layers them. Every key keeps the
//! place where it was written.

pub mod go_data;
pub mod helm_secrets;
mod layers;
mod misread;
mod set;
pub mod sops;
mod stack;

pub use layers::{decrypt, decrypted, merge, read, read_decrypted, relocated};
pub use misread::misread_versions;
pub use set::{Assignments, SetKind, assign};
pub use stack::{Layer, Parameter, Stack};
