//! How one of an Application's sources stands to the repository that the user has at hand.

use crate::model::{OwnRepository, Value};

/// Where a source's files come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    WorkingTree,
    /// Another revision of this repository.
    Pinned,
    /// A chart repository, or another git repository.
    Elsewhere,
}

impl Standing {
    /// For a source as it is written.
    pub fn of(source: &Value, own: &OwnRepository) -> Standing {
        let [chart, url, revision] = ["chart", "repoURL", "targetRevision"].map(|key| source.str_at(key));
        if !chart.is_empty() || !own.has_address(url) {
            Standing::Elsewhere
        } else if own.tracks(revision) {
            Standing::WorkingTree
        } else {
            Standing::Pinned
        }
    }
}
