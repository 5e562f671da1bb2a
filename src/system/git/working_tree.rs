//! A working tree as Argo CD will see it after the merge: without the files that git ignores.
//!
//! A chart archive that `helm dependency update` left, or a scratch manifest, is never pushed. Rendering it would show
//! something that no cluster gets, and can hide a change to the files that it was made from.

use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::checkout::Checkout;
use crate::model::{Diagnostic, FastSet, Kind, Memo, Recent, Result, Tree, TreePath, locked, paths, warning};

const SUBMODULE_MODE: u32 = 0o160_000;
/// The files that were read lately are forgotten when they together take this much.
const MOST_REMEMBERED_BYTES: usize = 16 << 20;

struct WorkingTree {
    files: Arc<dyn Tree>,
    checkout: Arc<Checkout>,
    /// The files in git's index, and the folders above them. A file that git tracks counts whatever the rules say.
    tracked: FastSet<String>,
    /// They have ignore rules of their own, so all that is in them counts.
    submodules: Vec<String>,
    /// Those of them that are not checked out, by their path in this tree. Argo CD fetches them, so they are not empty.
    absent_submodules: Vec<String>,
    /// The ignored files that the user has been told about.
    reported: Mutex<FastSet<String>>,
    /// The search for roots, each application and each comparison list the same folders.
    listings: Memo<String, Result<Vec<(String, Kind)>>>,
    /// The search for roots reads what applications read after it, and each release reads its chart's `.Files`.
    contents: Recent<String, Bytes, MOST_REMEMBERED_BYTES>,
    warn: fn(Diagnostic),
}

/// `root`, which shows `folder`, less what git ignores. It stays as it is if git does not keep the folder at all.
pub fn without_ignored(
    root: TreePath,
    folder: &Path,
    checkout: Arc<Checkout>,
    warn: fn(Diagnostic),
) -> Result<TreePath> {
    let index = checkout.repository().index().map_err(|cause| super::checkout::unreadable(folder, &cause))?;

    let mut tracked = FastSet::default();
    let mut submodules = Vec::new();
    for entry in index.iter() {
        let path = String::from_utf8_lossy(&entry.path);
        if entry.mode == SUBMODULE_MODE {
            submodules.push(format!("{path}/"));
        }
        let mut rest = Some(&*path);
        while let Some(path) = rest.filter(|path| !tracked.contains(*path)) {
            tracked.insert(path.to_owned());
            rest = path.rsplit_once('/').map(|(parent, _)| parent);
        }
    }

    let is_empty =
        |path: &String| std::fs::read_dir(folder.join(path)).is_ok_and(|mut entries| entries.next().is_none());
    let absent_submodules = paths_from(&checkout.prefix, &submodules).filter(is_empty).collect();

    let tree = WorkingTree {
        files: root.tree().clone(),
        checkout,
        tracked,
        submodules,
        absent_submodules,
        reported: Mutex::default(),
        listings: Memo::default(),
        contents: Recent::default(),
        warn,
    };
    let is_kept = tree.checkout.is_top() || !tree.is_ignored("", Kind::Folder);
    Ok(if is_kept { TreePath::root_of(Arc::new(tree)) } else { root })
}

/// The paths from a folder to those of the submodules that lie in it.
fn paths_from(folder: &str, submodules: &[String]) -> impl Iterator<Item = String> {
    let inside = submodules.iter().filter_map(move |path| Path::new(path).strip_prefix(folder).ok());
    inside.map(|path| path.to_string_lossy().into_owned())
}

impl WorkingTree {
    /// Fails if the folder is a submodule that is not checked out.
    fn check_present(&self, folder: &str) -> Result<()> {
        if self.absent_submodules.iter().any(|absent| absent == folder) {
            return Err(super::submodules::not_checked_out(&self.label(folder)));
        }
        Ok(())
    }

    fn is_ignored(&self, path: &str, kind: Kind) -> bool {
        let prefix = &self.checkout.prefix;
        let path = if path.is_empty() { prefix.clone() } else { paths::child(prefix, path) };
        if path.is_empty() || self.tracked.contains(&path) || self.submodules.iter().any(|one| path.starts_with(one)) {
            return false;
        }
        let path = if kind == Kind::Folder { path + "/" } else { path };
        self.checkout.repository().is_path_ignored(path).unwrap_or(false)
    }
}

impl Tree for WorkingTree {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        self.check_present(path.rsplit_once('/').map_or("", |(folder, _)| folder))?;
        let kind = self.files.kind(path)?;
        if !kind.is_some_and(|kind| self.is_ignored(path, kind)) {
            return Ok(kind);
        }

        // Something asks for it by name. "It does not exist" alone would puzzle whoever sees it on the disk.
        if paths::base(path) != ".git" && locked(&self.reported).insert(path.to_owned()) {
            let warning = warning!("git ignores `{}`, so Argo CD never sees it, and it is not read", self.label(path));
            (self.warn)(warning.hint("if it belongs to the repository, add it with `git add --force`"));
        }
        Ok(None)
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        self.check_present(path)?;
        self.listings.get_by(path, || {
            let mut entries = self.files.list(path)?;
            entries.retain(|(name, kind)| !self.is_ignored(&paths::child(path, name), *kind));
            Ok(entries)
        })
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        if let Some(bytes) = self.contents.get(path) {
            return Ok(bytes);
        }
        let bytes = self.files.read(path)?;
        self.contents.insert(path.to_owned(), bytes.clone(), path.len() + bytes.len());
        Ok(bytes)
    }

    fn size(&self, path: &str) -> Result<usize> {
        self.files.size(path)
    }

    fn link_target(&self, path: &str) -> Result<String> {
        self.files.link_target(path)
    }

    fn submodules(&self) -> Vec<String> {
        paths_from(&self.checkout.prefix, &self.submodules).collect()
    }

    fn label(&self, path: &str) -> String {
        self.files.label(path)
    }
}
