//! A folder of `CLUSTER/APP.yaml` files. Nothing in it changes until every file is ready, and it loses only files
//! that we wrote: each says so, with its own path, in its first line.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::disk::{self, failure};
use crate::formats::{file_stem, yaml};
use crate::model::{FastSet, Result, error, locked};

pub struct OutputFolder {
    folder: PathBuf,
    staging: tempfile::TempDir,
    /// Each file's path from the folder, and whether it waits in `staging`.
    files: Mutex<Vec<(String, bool)>>,
    /// A first line in place of the usual one.
    mark: Option<&'static str>,
}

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
        let staging =
            fs::create_dir_all(folder).and_then(|()| tempfile::Builder::new().prefix(".pattern-").tempdir_in(folder));
        let staging = staging.map_err(|cause| failure("write", folder, &cause))?;
        Ok(OutputFolder { folder: folder.to_owned(), staging, files: Mutex::default(), mark: None })
    }

    /// For files with a first line of their own kind, which only [`Sweep::Files`] removes.
    pub fn marked_with(self, line: &'static str) -> OutputFolder {
        OutputFolder { mark: Some(line), ..self }
    }

    /// Makes an application's file ready. Any thread may do so.
    pub fn stage(&self, cluster: &str, application: &str, manifests: &[u8]) -> Result<()> {
        let path = file_stem::application_file(cluster, application);
        let (target, mark) = (self.folder.join(&path), self.mark.map_or_else(|| mark(&path), String::from));
        let bytes = [mark.as_bytes(), b"\n", manifests].concat();
        let present = disk::read_if_present(&target)?;
        if present.as_ref().is_some_and(|present| !present.is_empty() && !is_marked(present, &mark)) {
            return Err(error!("`{}` was not written by pattern", target.display())
                .hint("move it away, or choose another folder"));
        }
        let is_changed = present.as_ref() != Some(&bytes);
        if is_changed {
            fs::write(self.draft(&path), &bytes).map_err(|cause| failure("write", &target, &cause))?;
        }
        locked(&self.files).push((path, is_changed));
        Ok(())
    }

    /// No stem holds a `+`, so drafts cannot clash.
    fn draft(&self, path: &str) -> PathBuf {
        self.staging.path().join(path.replace('/', "+"))
    }

    /// Moves the files into place, and removes the stale ones.
    pub fn commit(self, sweep: &Sweep<'_>) -> Result<()> {
        let files = std::mem::take(&mut *locked(&self.files));
        for (path, _) in files.iter().filter(|(_, is_changed)| *is_changed) {
            let target = self.folder.join(path);
            let place = || fs::rename(self.draft(path), &target);
            let placed =
                place().or_else(|_| fs::create_dir_all(target.parent().unwrap_or(&self.folder)).and_then(|()| place()));
            placed.map_err(|cause| failure("write", &target, &cause))?;
        }
        for path in stale_files(&self.folder, &files.iter().map(|(path, _)| path.as_str()).collect(), sweep)? {
            let file = self.folder.join(path);
            disk::remove_file(&file)?;
            // This fails, as it should, while the folder holds anything else.
            let _ = file.parent().map(fs::remove_dir);
        }
        Ok(())
    }
}

fn is_marked(bytes: &[u8], mark: &str) -> bool {
    let text = yaml::to_utf8(bytes).unwrap_or_default();
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).starts_with(mark.as_bytes())
}

/// The files that we wrote earlier and that are not among `current`, by their paths from the folder.
fn stale_files(folder: &Path, current: &FastSet<&str>, sweep: &Sweep<'_>) -> Result<Vec<String>> {
    let clusters = match sweep {
        Sweep::Nowhere => Vec::new(),
        Sweep::Files(paths) => return Ok(paths.to_vec()),
        Sweep::Clusters(names) => names.iter().map(|name| file_stem::encode(name)).collect(),
        Sweep::Everywhere => names_in(folder, fs::FileType::is_dir)?,
    };
    let mut stale = Vec::new();
    for cluster in clusters {
        for name in names_in(&folder.join(&cluster), fs::FileType::is_file)? {
            let path = format!("{cluster}/{name}");
            if current.contains(path.as_str()) {
                continue;
            }
            let (file, mark, mut start) = (folder.join(&path), mark(&path), Vec::new());
            let read = fs::File::open(&file).and_then(|file| file.take(mark.len() as u64 + 3).read_to_end(&mut start));
            read.map_err(|cause| failure("read", &file, &cause))?;
            stale.extend(is_marked(&start, &mark).then_some(path));
        }
    }
    stale.sort_unstable();
    Ok(stale)
}

fn names_in(folder: &Path, is_wanted: fn(&fs::FileType) -> bool) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if folder.is_dir() {
        Some(fs::read_dir(folder).map_err(|cause| failure("read", folder, &cause))?)
    } else {
        None
    }
    .into_iter()
    .flatten()
    {
        let entry = entry.map_err(|cause| failure("read", folder, &cause))?;
        names.extend(
            entry.file_name().into_string().ok().filter(|_| entry.file_type().is_ok_and(|found| is_wanted(&found))),
        );
    }
    Ok(names)
}
