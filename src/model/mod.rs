//! The vocabulary of every other layer: values, errors, limits, and the two doors to the outside,
//! [`Tree`] and [`World`]. Nothing here knows a file format or a tool.

mod diagnostic;
mod helm_version;
mod keyed;
pub mod large_stacks;
mod limits;
mod memo;
pub mod memory_gate;
mod memory_tree;
pub mod other_side;
mod own_repository;
pub mod panics;
pub mod parallel;
pub mod paths;
mod recent;
mod secret_stores;
pub mod secrets;
#[cfg(test)]
pub mod seeded;
mod shared_steps;
mod source;
pub mod stand_ins;
pub mod submodules;
mod text;
pub mod tracing;
mod tree;
mod value;
pub mod withholding;
mod world;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use diagnostic::{Annotate, Code, Diagnostic, Error, Result, Severity, Warnings, nearest};
pub(crate) use diagnostic::{Frame, bail, error, warning};
pub use helm_version::HelmVersion;
pub use keyed::Keyed;
pub use limits::{Limit, Limits, with_stack};
pub use memo::{Memo, MemoCell};
pub use memory_tree::MemoryTree;
pub use own_repository::{OwnRepository, RepoUrl, short_branch};
pub use recent::Recent;
pub use secret_stores::{AwsAccess, AwsItem, KvEngine, SealedKey, SecretQuery};
pub use shared_steps::{SharedSteps, report_steps};
pub use source::{Place, Source, SourceId, Span};
pub use text::Text;
pub use tree::{Kind, ObjectId, Tree, TreePath};
pub use value::{Map, Style, Tag, Value, Written};
pub use world::{ChartVersion, Checkout, GitState, ImageQuery, ObjectQuery, World};

/// A hash map with a hasher that is quick on short keys.
pub type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
/// A hash set with a hasher that is quick on short keys.
pub type FastSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
/// A map that keeps the order in which its keys came.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// Takes the lock, also after another thread has panicked with it.
pub fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
