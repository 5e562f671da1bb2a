//! A repository to the objects of its clusters: facts, value layers, the root Application, and what the plugin adds.
//!
//! Two kinds of pattern share this code. An *upstream* one is a Validated Pattern, whose operator and charts we
//! follow. An *own* one gets the built-in cluster group chart, and renders its applications through the plugin.

mod built_in;
mod cluster;
mod entry;
pub mod facts;
mod fleet;
mod given_values;
mod group;
pub mod install;
mod layout;
mod managed;
mod operator;
mod own_root;
mod parameters;
mod patches;
mod plugin;
mod printing;
mod registered;
mod render;
mod repository;
mod settings;
pub mod starter;
mod traps;

pub use cluster::{Cluster, Selection};
pub use entry::{Entry, members};
pub use fleet::{Shard, for_each_cluster};
pub use layout::{Layout, scalar_text};
pub use parameters::Parameters;
pub use patches::listed as listed_patches;
pub use plugin::{Defaults, ROOT_CONTEXT};
pub use render::{ClusterOutput, Scope};
pub use repository::{Options, PLUGIN_NAME, Repository};
pub use settings::Settings;
