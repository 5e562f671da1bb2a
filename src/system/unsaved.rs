//! A folder as an editor shows it: with the text of the files that are open, whether or not they are saved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::file_names::with_slashes;
use crate::model::{FastMap, Kind, Result, Tree, TreePath};

/// The text of each open file, by its absolute path without links.
pub type Unsaved = FastMap<PathBuf, Bytes>;

struct Edited {
    saved: Arc<dyn Tree>,
    /// By their paths from the root.
    files: FastMap<String, Bytes>,
}

/// `root`, which shows `folder`, with the unsaved files that lie in it.
pub fn with_unsaved(root: TreePath, folder: &Path, unsaved: &Unsaved) -> TreePath {
    let inside = |(path, text): (&PathBuf, &Bytes)| Some((with_slashes(path.strip_prefix(folder).ok()?), text.clone()));
    let files: FastMap<String, Bytes> = unsaved.iter().filter_map(inside).collect();
    if files.is_empty() { root } else { TreePath::root_of(Arc::new(Edited { saved: root.tree().clone(), files })) }
}

impl Tree for Edited {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        if self.files.contains_key(path) { Ok(Some(Kind::File)) } else { self.saved.kind(path) }
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        let mut entries = self.saved.list(path)?;
        for file in self.files.keys() {
            let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
            if folder == path && entries.iter().all(|(saved, _)| saved != name) {
                entries.push((name.to_owned(), Kind::File));
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        self.files.get(path).map_or_else(|| self.saved.read(path), |text| Ok(text.clone()))
    }

    fn size(&self, path: &str) -> Result<usize> {
        self.files.get(path).map_or_else(|| self.saved.size(path), |text| Ok(text.len()))
    }

    fn link_target(&self, path: &str) -> Result<String> {
        self.saved.link_target(path)
    }

    fn submodules(&self) -> Vec<String> {
        self.saved.submodules()
    }

    fn label(&self, path: &str) -> String {
        self.saved.label(path)
    }
}

/// A path without links. The file itself need not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || Some(dunce::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    dunce::canonicalize(path).ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

/// The repository of an open file: the nearest pattern above it, else the git repository, else the outermost chart.
pub fn repository_of(file: &Path) -> Option<&Path> {
    let folders = || file.ancestors().skip(1);
    let is_described = |folder: &&Path| super::workspace::is_pattern(folder) || folder.join(".git").exists();
    folders().find(is_described).or_else(|| folders().filter(|folder| folder.join("Chart.yaml").is_file()).last())
}
