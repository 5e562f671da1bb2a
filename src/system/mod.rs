//! The real [`World`](crate::model::World): disk, git, clock, variables. Only this layer and the command line
//! have effects.

#![expect(clippy::disallowed_methods, reason = "this layer is the door that the others must use")]

mod aws;
pub mod changes;
mod cluster;
mod compared_tree;
mod data_keys;
pub mod disk;
pub mod environment;
pub mod file_names;
mod folders;
mod git;
mod helper;
mod host;
pub mod http;
mod memory;
pub mod output_folder;
mod recorded_objects;
pub mod rehearsal;
mod resolver;
pub mod sources;
mod ssh;
pub mod unsaved;
mod vault;
pub mod workspace;

use std::path::Path;

pub use cluster::Live;
use folders::in_home;
pub use host::Host;

use crate::model::{Result, Source, error};

/// A variable of the process, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// All variables of the process, for the command that stands in for helmfile.
pub fn variables() -> crate::model::Map {
    let text = |text: std::ffi::OsString| crate::model::Text::from(text.into_encoded_bytes());
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}

/// A file that one of the operator's variables names.
fn read_file(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| disk::failure("read", Path::new(path), &cause))
}

/// A token or a password that is kept in a file, without the line break after it.
fn read_token(path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_file(path)?).trim().to_owned())
}

/// A YAML or JSON file that holds secrets, so that an error names only the line. `None` if it is absent or empty.
fn read_private_yaml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    // A home that is someone else's is as good as none.
    let Some(text) = path.is_file().then(|| disk::read_if_present(path)).transpose()?.flatten() else {
        return Ok(None);
    };
    let file = crate::formats::yaml::as_plain_utf8(&Source::generated(path.display().to_string(), text))?;
    serde_yaml::from_slice(&file.bytes).map_err(|cause| {
        error!(
            "`{}` is not as expected in line {}",
            path.display(),
            cause.location().map_or(1, |location| location.line())
        )
    })
}
