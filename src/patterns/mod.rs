//! A pattern as a fleet: cluster groups, value layers, the root Application, and what our plugin adds.
//!
//! Two kinds of pattern share this code. An *upstream* one is a Validated Pattern, whose operator and charts we
//! follow. An *own* one gets the built-in cluster group chart, and renders its applications through the plugin.
//!
//! [`Pattern`] works out facts and values from the files alone, which is all that a sidecar can do. [`Plugin`] renders one
//! Application with those. [`PatternLayout`] renders whole clusters.

mod built_in;
mod clusters;
mod given_values;
mod group;
mod helm_block;
pub mod install;
mod layout;
mod managed;
mod operator;
mod own_root;
mod parameters;
mod patches;
mod plugin;
pub mod starter;
mod traps;
mod unfollowed;

use std::sync::Arc;

pub use layout::PatternLayout;
pub use parameters::Parameters;
pub use plugin::{Defaults, Plugin};

use crate::fleet::{Cluster, Repository, ValuesFolder};
use crate::helm::Chart;
use crate::model::{MemoCell, Result};

/// A repository with a `values-global.yaml`.
struct Pattern {
    repository: Arc<Repository>,
    values: ValuesFolder,
    cluster_names: MemoCell<Result<Vec<String>>>,
    served_clusters: MemoCell<Result<Vec<Cluster>>>,
    group_chart: MemoCell<Result<Arc<Chart>>>,
}

impl Pattern {
    /// `None` if the repository is no pattern.
    fn of(repository: &Arc<Repository>) -> Option<Pattern> {
        Some(Pattern {
            values: repository.values.clone()?,
            repository: repository.clone(),
            cluster_names: MemoCell::default(),
            served_clusters: MemoCell::default(),
            group_chart: MemoCell::default(),
        })
    }
}
