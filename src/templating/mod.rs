//! Go's `text/template` with Helm's functions, and Jinja over the same functions.
//!
//! Parsed templates are immutable and shared between threads. One [`Machine`] runs one release, on one thread,
//! over [`cells`] that templates may change in place.

mod budget;
pub mod cells;
pub mod functions;
mod go;
pub mod jinja;
mod machine;
pub mod observer;
pub mod printf;

pub use budget::Budget;
pub use go::{Syntax, Template};
pub use machine::{Lookup, Machine, MissingKey};
pub use observer::{Observer, Trace};
