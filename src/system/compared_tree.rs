//! The new side of a comparison. It answers as its files do, and notes each answer that the old side would not give.
//!
//! It compares what is really read, and asks git for no list of changes. So an empty folder, a file that git is told to
//! overlook, or other line endings in the checkout count too.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;

use super::git::blob_id;
use crate::model::{Kind, Memo, ObjectId, Result, Tree, TreePath, other_side};

struct ComparedTree {
    new: Arc<dyn Tree>,
    old: Arc<dyn Tree>,
    /// Each application on each cluster asks about the same few paths.
    kinds: Memo<String, Result<Option<Kind>>>,
    listings: Memo<String, Result<Vec<(String, Kind)>>>,
}

/// The tree of `new`, compared with that of `old`. Both are roots.
pub fn compared(new: &TreePath, old: &TreePath) -> TreePath {
    TreePath::root_of(Arc::new(ComparedTree {
        new: new.tree().clone(),
        old: old.tree().clone(),
        kinds: Memo::default(),
        listings: Memo::default(),
    }))
}

/// Gives the new side's answer. A failure on either side counts as a difference.
fn noting<T>(new: Result<T>, is_same: impl FnOnce(&T) -> Result<bool>) -> Result<T> {
    if !new.as_ref().is_ok_and(|answer| is_same(answer).unwrap_or(false)) {
        other_side::note_difference();
    }
    new
}

fn sorted(listing: Result<Vec<(String, Kind)>>) -> Result<Vec<(String, Kind)>> {
    let mut entries = listing?;
    entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

impl Tree for ComparedTree {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        self.kinds.get_by(path, || noting(self.new.kind(path), |kind| Ok(self.old.kind(path)? == *kind)))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        let compare = || noting(sorted(self.new.list(path)), |entries| Ok(sorted(self.old.list(path))? == *entries));
        self.listings.get_by(path, compare)
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        noting(self.new.read(path), |bytes| {
            let id = self.new.object_id(path).unwrap_or_else(|| blob_id(bytes));
            Ok(self.old.object_id(path) == Some(id))
        })
    }

    fn size(&self, path: &str) -> Result<usize> {
        noting(self.new.size(path), |size| Ok(self.old.size(path)? == *size))
    }

    fn link_target(&self, path: &str) -> Result<String> {
        noting(self.new.link_target(path), |target| Ok(self.old.link_target(path)? == *target))
    }

    fn object_id(&self, path: &str) -> Option<ObjectId> {
        self.new.object_id(path)
    }

    fn submodules(&self) -> Vec<String> {
        let [new, old] = [&self.new, &self.old].map(|side| BTreeSet::from_iter(side.submodules()));
        if new != old {
            other_side::note_difference();
        }
        new.into_iter().collect()
    }

    fn label(&self, path: &str) -> String {
        self.new.label(path)
    }
}
