//! Data formats and notations, read and written as the Go libraries behind Helm and kustomize do it.

pub mod boolean;
pub mod file_stem;
pub mod glob;
pub mod image_name;
pub mod json;
pub mod number;
pub mod pointer;
pub mod radix;
pub mod regex;
pub mod repository_url;
pub mod scan;
pub mod semver;
pub mod time;
pub mod toml;
pub mod unicode;
pub mod url;
pub mod yaml;
