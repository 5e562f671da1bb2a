//! Data formats and notations, read and written as the Go libraries behind Helm and kustomize do it.

pub mod glob;
pub mod json;
pub mod number;
<<<<<<< HEAD
pub mod regex;
pub mod semver;
pub mod time;
pub mod toml;
pub mod url;
=======
pub mod repository_url;
pub mod unicode;
>>>>>>> 625ec85 (Add Go's character classes and repository addresses)
pub mod yaml;
