//! A folder of `CLUSTER/APP.yaml` files. Nothing in it changes until every file is ready, and it loses only files
//! that we wrote: each says so, with its own path, in its first line.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Mutex;

use super::changes::Changes;
use super::disk::failure;
use crate::formats::{file_stem, yaml};
use crate::model::{Code, FastSet, Result, error, locked};

pub struct OutputFolder {
    changes: Changes,
    /// The files that this run wrote or keeps, by their paths from the folder.
    current: Mutex<FastSet<String>>,
    /// A first line in place of the usual one.
    mark: Option<&'static str>,
    /// What ends the first line of each file. Only files with the same ending can be stale.
    selection: String,
}

/// In the first line of a file whose cluster is not of the fleet, so that a run over the fleet leaves it alone.
const OUTSIDE_THE_FLEET: &str = " The cluster is not in the fleet.";

/// Where files of an earlier run are stale if this one did not write them.
pub enum Sweep<'a> {
    Nowhere,
    Clusters(&'a [String]),
    Everywhere,
    /// The caller has found them: their paths from the folder.
    Files(&'a [String]),
}

fn mark(path: &str) -> String {
    format!("# {path} is written by pattern.")
}

impl OutputFolder {
    pub fn new(folder: &Path) -> Result<OutputFolder> {
        Ok(OutputFolder {
            changes: Changes::in_folder(folder)?,
            current: Mutex::default(),
            mark: None,
            selection: String::new(),
        })
    }

    /// For files with a first line of their own kind, which only [`Sweep::Files`] removes.
    pub fn marked_with(self, line: &'static str) -> OutputFolder {
        OutputFolder { mark: Some(line), ..self }
    }

    /// For a run from these roots alone. It leaves the files of runs from other roots in place, and they leave its own.
    pub fn for_roots(self, mut roots: Vec<String>) -> OutputFolder {
        roots.sort_unstable();
        roots.dedup();
        let selection = if roots.is_empty() { String::new() } else { format!(" Roots: {roots:?}") };
        OutputFolder { selection, ..self }
    }

    /// Makes an application's file ready. Any thread may do so.
    pub fn stage(&self, cluster: &str, application: &str, manifests: &[u8]) -> Result<()> {
        self.stage_noted(cluster, application, "", manifests)
    }

    /// The same for a cluster that was made up, or described by flags.
    pub fn stage_outside_the_fleet(&self, cluster: &str, application: &str, manifests: &[u8]) -> Result<()> {
        self.stage_noted(cluster, application, OUTSIDE_THE_FLEET, manifests)
    }

    /// Leaves the file of an application that was not read as it is.
    pub fn keep(&self, cluster: &str, application: &str) {
        locked(&self.current).insert(file_stem::application_file(cluster, application));
    }

    /// What earlier runs wrote for an application, on any cluster.
    pub fn earlier_files(&self, application: &str) -> Result<Vec<Vec<u8>>> {
        let clusters = names_in(&self.changes.label(""), fs::FileType::is_dir)?;
        let clusters = clusters.iter().filter_map(|stem| file_stem::decode(stem));
        let read = |cluster: String| self.changes.read(&file_stem::application_file(&cluster, application));
        clusters.filter_map(|cluster| read(cluster).transpose()).collect()
    }

    fn stage_noted(&self, cluster: &str, application: &str, note: &str, manifests: &[u8]) -> Result<()> {
        let path = file_stem::application_file(cluster, application);
        let mark = self.mark.map_or_else(|| mark(&path), String::from);
        if self
            .changes
            .read(&path)?
            .is_some_and(|present| !present.is_empty() && !first_line(&present).starts_with(&mark))
        {
            return Err(error!("`{}` was not written by pattern", self.changes.label(&path).display())
                .with_code(Code::FileAccess)
                .hint("move it away, or choose another folder"));
        }
        let first_line = format!("{mark}{note}{}\n", self.selection);
        self.changes.write(&path, &[first_line.as_bytes(), manifests].concat())?;
        locked(&self.current).insert(path);
        Ok(())
    }

    /// Moves the files into place, and removes the stale ones.
    pub fn commit(self, sweep: &Sweep<'_>) -> Result<()> {
        for path in self.stale_files(sweep)? {
            self.changes.remove(&path)?;
        }
        self.changes.commit()
    }

    /// The files that we wrote earlier and that this run did not, by their paths from the folder.
    fn stale_files(&self, sweep: &Sweep<'_>) -> Result<Vec<String>> {
        let clusters = match sweep {
            Sweep::Nowhere => Vec::new(),
            Sweep::Files(paths) => return Ok(paths.to_vec()),
            Sweep::Clusters(names) => names.iter().map(|name| file_stem::encode(name)).collect(),
            Sweep::Everywhere => names_in(&self.changes.label(""), fs::FileType::is_dir)?,
        };
        let current = locked(&self.current);
        let mut stale = Vec::new();
        for cluster in clusters {
            for name in names_in(&self.changes.label(&cluster), fs::FileType::is_file)? {
                let path = format!("{cluster}/{name}");
                if !current.contains(&path) && self.could_have_written(&path, sweep)? {
                    stale.push(path);
                }
            }
        }
        stale.sort_unstable();
        Ok(stale)
    }

    /// Whether an earlier run with the selection of this one wrote the file.
    fn could_have_written(&self, path: &str, sweep: &Sweep<'_>) -> Result<bool> {
        const LONGEST_FIRST_LINE: u64 = 64 << 10;
        let file = self.changes.label(path);
        let mut start = Vec::new();
        let read = fs::File::open(&file).and_then(|opened| opened.take(LONGEST_FIRST_LINE).read_to_end(&mut start));
        read.map_err(|cause| failure("read", &file, &cause))?;

        let line = first_line(&start);
        let Some(mut ending) = line.strip_prefix(&mark(path)) else { return Ok(false) };
        if matches!(sweep, Sweep::Clusters(_)) {
            ending = ending.strip_prefix(OUTSIDE_THE_FLEET).unwrap_or(ending);
        }
        Ok(ending == self.selection)
    }
}

/// An editor may have saved the file in another encoding, or with other line ends.
fn first_line(bytes: &[u8]) -> String {
    let text = yaml::to_utf8(bytes).unwrap_or_default();
    let line = text.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
    String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim_end().to_owned()
}

fn names_in(folder: &Path, is_wanted: fn(&fs::FileType) -> bool) -> Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let unreadable = |cause| failure("read", folder, &cause);
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if entry.file_type().is_ok_and(|found| is_wanted(&found)) {
            names.extend(entry.file_name().into_string().ok());
        }
    }
    Ok(names)
}
