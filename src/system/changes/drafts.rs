//! Where files wait until they are moved into place: a hidden folder inside the one that is being changed.
//!
//! A run holds a lock on its drafts. The system lets go of that when the run is killed, which is how a later run knows
//! which drafts it may remove.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

const PREFIX: &str = ".pattern-drafts-";
/// It keeps the drafts out of `git add`. It is written once the lock is held, so it also marks them as in use or abandoned.
const IGNORE_FILE: &str = ".gitignore";
/// The lock is on a file, since Windows cannot lock a folder.
const LOCK_FILE: &str = ".lock";

pub struct Drafts {
    folder: PathBuf,
    count: AtomicUsize,
    /// The folders that had to be made for the drafts, outermost first.
    made: Vec<PathBuf>,
    lock: Option<File>,
}

impl Drafts {
    /// Also makes `parent` if need be, and removes the drafts that killed runs left in it.
    pub fn in_folder(parent: &Path) -> io::Result<Drafts> {
        let made = missing_folders(parent);
        fs::create_dir_all(parent)?;
        remove_abandoned(parent);

        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?.keep();
        // Where the file system has no locks, no other run can take one either, and so none removes these drafts.
        let lock = File::create_new(folder.join(LOCK_FILE)).ok().filter(|opened| opened.lock().is_ok());
        let drafts = Drafts { folder, count: AtomicUsize::new(0), made, lock };
        fs::write(drafts.folder.join(IGNORE_FILE), "*\n")?;
        Ok(drafts)
    }

    /// A path that nothing has yet. It has no ending, so no tool takes a draft for a manifest.
    pub fn new_path(&self) -> PathBuf {
        self.folder.join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// Lets the parent stay even if it is new and empty.
    pub fn keep_folder(&mut self) {
        self.made.clear();
    }
}

impl Drop for Drafts {
    /// What cannot be removed now is left to a later run.
    fn drop(&mut self) {
        drop(self.lock.take());
        let _ = fs::remove_dir_all(&self.folder);
        for folder in self.made.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// The folder and those above it, as far as they do not exist, outermost first.
pub fn missing_folders(folder: &Path) -> Vec<PathBuf> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let mut missing: Vec<PathBuf> = folder.ancestors().take_while(is_missing).map(Path::to_owned).collect();
    missing.reverse();
    missing
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_drafts = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|found| found.is_dir())
            && entry.path().join(IGNORE_FILE).exists();
        if is_drafts && is_unlocked(&entry.path().join(LOCK_FILE)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Drafts that were being removed when their run was killed may have lost the file already.
fn is_unlocked(lock: &Path) -> bool {
    match fs::symlink_metadata(lock) {
        Ok(found) => found.is_file() && File::open(lock).is_ok_and(|opened| opened.try_lock().is_ok()),
        Err(cause) => cause.kind() == io::ErrorKind::NotFound,
    }
}
