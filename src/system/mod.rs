//! The real [`World`](crate::model::World): disk, git, clock, variables. Only this layer and the command line
//! have effects.

#![expect(clippy::disallowed_methods, reason = "this layer is the door that the others must use")]

mod age_keys;
mod chart_index;
pub mod disk;
mod git;
mod host;
pub mod http;
mod recorded_objects;
mod vault;

pub use host::Host;

/// A variable of the process, unless it is empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// All variables of the process, for the command that stands in for helmfile.
pub fn variables() -> crate::model::Map {
    let text = |text: std::ffi::OsString| crate::model::Text::from(text.into_encoded_bytes());
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}
