//! The one way in which commands write files. The changes to a folder are drafted first, and then all take place or
//! none does. None of them reaches outside the folder.

mod drafts;
mod interrupts;
mod links;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use self::drafts::Drafts;
use super::disk::{self, failure};
use super::rehearsal;
use crate::model::{OrderedMap, Result, locked};

/// The changes to one folder. If this is dropped before [`Changes::commit`], the folder is as it was.
pub struct Changes {
    /// The folder as the user named it, for messages.
    named: PathBuf,
    /// The same folder, absolute and without links.
    root: PathBuf,
    /// By the real path of each target.
    steps: Mutex<OrderedMap<PathBuf, Step>>,
    drafts: Drafts,
}

#[derive(Clone)]
enum Step {
    /// The file already holds what was to be written.
    Keep,
    /// This draft, a file or a folder, takes the target's place.
    Place(PathBuf),
    Remove,
}

/// How to take back one thing that a commit did.
enum Undo {
    RemoveFolder(PathBuf),
    Rename { from: PathBuf, to: PathBuf },
}

impl Changes {
    /// Starts to change a folder that the user named. It need not exist yet.
    pub fn in_folder(folder: &Path) -> Result<Changes> {
        links::refuse_committed_exit(folder)?;
        let unwritable = |cause| failure("write", folder, &cause);
        let drafts = Drafts::in_folder(folder).map_err(unwritable)?;
        let root = dunce::canonicalize(folder).map_err(unwritable)?;
        Ok(Changes { named: folder.to_owned(), root, steps: Mutex::default(), drafts })
    }

    /// What messages call a path in the folder.
    pub fn label(&self, path: &str) -> PathBuf {
        self.named.join(path)
    }

    fn target(&self, path: &str) -> Result<PathBuf> {
        links::resolve_inside(&self.root, path, &self.named)
    }

    /// What the file at `path` will hold if nothing more is changed.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.read_target(&self.target(path)?, path)
    }

    fn read_target(&self, target: &Path, path: &str) -> Result<Option<Vec<u8>>> {
        let step = locked(&self.steps).get(target).cloned();
        match step {
            Some(Step::Remove) => Ok(None),
            Some(Step::Place(draft)) => disk::read_if_present(&draft),
            Some(Step::Keep) | None => {
                if fs::metadata(target).is_ok_and(|found| !found.is_file()) {
                    let cause = io::Error::other("something other than a file has that name");
                    return Err(failure("write", &self.label(path), &cause));
                }
                disk::read_if_present(target)
            }
        }
    }

    /// Drafts the file at `path`. One that already holds these bytes will be left untouched. Any thread may call this.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let target = self.target(path)?;
        if self.read_target(&target, path)?.is_some_and(|present| present == bytes) {
            locked(&self.steps).entry(target).or_insert(Step::Keep);
            return Ok(());
        }

        let draft = self.drafts.new_path();
        let write_draft = || {
            fs::write(&draft, bytes)?;
            fs::metadata(&target).map_or(Ok(()), |earlier| fs::set_permissions(&draft, earlier.permissions()))
        };
        write_draft().map_err(|cause| failure("write", &self.label(path), &cause))?;
        locked(&self.steps).insert(target, Step::Place(draft));
        Ok(())
    }

    /// Drafts a whole folder at `path`, unless one is there. `fill` makes it, at the path that it is given.
    pub fn add_folder(&self, path: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let target = self.target(path)?;
        if !target.is_dir() && !locked(&self.steps).contains_key(&target) {
            let draft = self.drafts.new_path();
            fill(&draft)?;
            locked(&self.steps).insert(target, Step::Place(draft));
        }
        Ok(())
    }

    /// Plans to remove the file at `path`, and its folder too if that is empty then.
    pub fn remove(&self, path: &str) -> Result<()> {
        let target = self.target(path)?;
        locked(&self.steps).entry(target).or_insert(Step::Remove);
        Ok(())
    }

    /// Makes all the changes. If one fails, those before it are taken back.
    ///
    /// A template can put a secret into any file in any form. So once this process has decrypted or fetched one,
    /// every file is made readable by its owner alone.
    pub fn commit(mut self) -> Result<()> {
        if rehearsal::is_on() {
            return Ok(());
        }
        let steps = std::mem::take(&mut *locked(&self.steps));
        let held_back = interrupts::hold_back();

        let mut undo = Vec::new();
        let outcome = steps.iter().try_for_each(|(target, step)| {
            let label = || self.named.join(target.strip_prefix(&self.root).unwrap_or(target));
            self.apply(target, step, &mut undo).map_err(|cause| failure("write", &label(), &cause))
        });
        if outcome.is_ok() {
            self.drafts.keep_folder();
            self.remove_emptied_folders(&steps);
        } else {
            take_back(undo);
        }

        drop(self);
        drop(held_back);
        outcome
    }

    fn apply(&self, target: &Path, step: &Step, undo: &mut Vec<Undo>) -> io::Result<()> {
        let earlier = self.drafts.new_path();
        match step {
            Step::Keep => protect_secrets(target),
            Step::Remove => {
                fs::rename(target, &earlier)?;
                undo.push(Undo::Rename { from: earlier, to: target.to_owned() });
                Ok(())
            }
            Step::Place(draft) => {
                protect_secrets(draft)?;
                for folder in drafts::missing_folders(target.parent().unwrap_or(&self.root)) {
                    fs::create_dir_all(&folder)?;
                    undo.push(Undo::RemoveFolder(folder));
                }

                // The earlier file gets a second name and is not moved, so that a reader never finds it missing.
                let is_replaced = target.is_file();
                if is_replaced {
                    fs::hard_link(target, &earlier).or_else(|_| fs::copy(target, &earlier).map(drop))?;
                }
                fs::rename(draft, target)?;
                undo.push(match is_replaced {
                    true => Undo::Rename { from: earlier, to: target.to_owned() },
                    false => Undo::Rename { from: target.to_owned(), to: draft.clone() },
                });
                Ok(())
            }
        }
    }

    fn remove_emptied_folders(&self, steps: &OrderedMap<PathBuf, Step>) {
        let removed = steps.iter().filter(|(_, step)| matches!(step, Step::Remove));
        for folder in removed.filter_map(|(file, _)| file.parent()).filter(|folder| *folder != self.root) {
            // This fails, as it should, while the folder holds anything else.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// The failure that led here is the one to report, so this goes on past any of its own.
fn take_back(undo: Vec<Undo>) {
    for step in undo.into_iter().rev() {
        let _ = match step {
            Undo::RemoveFolder(folder) => fs::remove_dir(folder),
            Undo::Rename { from, to } => fs::rename(from, to),
        };
    }
}

/// Takes all rights from the group and from others, if this process knows a secret.
#[cfg(unix)]
fn protect_secrets(file: &Path) -> io::Result<()> {
    if crate::model::secrets::are_any_remembered() {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(file)?.permissions().mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(file, fs::Permissions::from_mode(mode & 0o700))?;
        }
    }
    Ok(())
}

/// On Windows a file has the rights of its folder.
#[cfg(not(unix))]
fn protect_secrets(_file: &Path) -> io::Result<()> {
    Ok(())
}

/// Writes one file that the user named. A link is followed, and a pipe or a device is written to and not replaced.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    links::refuse_committed_exit(path)?;
    let real = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let is_stream = is_stream(path);
    let name = real.file_name().and_then(|name| name.to_str());
    let (Some(name), false) = (name, is_stream || real.is_symlink()) else {
        return write_in_place(path, &[bytes], is_stream);
    };

    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if real.is_file() && !can_be_replaced(&real, folder) {
        return write_in_place(path, &[bytes], false);
    }
    let changes = Changes::in_folder(folder)?;
    changes.write(name, bytes)?;
    changes.commit()
}

/// The same for a file that the caller of this program may hold open, and that must therefore stay the same file.
pub fn overwrite_file(path: &Path, parts: &[Vec<u8>]) -> Result<()> {
    links::refuse_committed_exit(path)?;
    write_in_place(path, parts, is_stream(path))
}

/// Whether it is a pipe, a device, or whatever one of this process's descriptors leads to.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
        || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Not if its folder is read-only, or if it is mounted by itself, as a container's files often are.
fn can_be_replaced(file: &Path, folder: &Path) -> bool {
    Drafts::in_folder(folder).is_ok_and(|drafts| {
        !fs::hard_link(file, drafts.new_path()).is_err_and(|cause| cause.kind() == ErrorKind::CrossesDevices)
    })
}

fn write_in_place(path: &Path, parts: &[impl AsRef<[u8]>], is_stream: bool) -> Result<()> {
    if rehearsal::is_on() {
        return Ok(());
    }
    let write = || {
        let mut file = fs::File::create(path)?;
        if !is_stream {
            protect_secrets(path)?;
        }
        parts.iter().try_for_each(|part| file.write_all(part.as_ref()))
    };
    write().map_err(|cause| failure("write", path, &cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(folder: &Path) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_commit_that_fails_halfway_is_taken_back() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        fs::write(folder.join("replaced"), "old").unwrap();
        fs::write(folder.join("removed"), "old").unwrap();

        let changes = Changes::in_folder(folder).unwrap();
        changes.write("replaced", b"new").unwrap();
        changes.remove("removed").unwrap();
        changes.write("new/folder/added", b"new").unwrap();
        changes.write("blocked/file", b"new").unwrap();
        fs::write(folder.join("blocked"), "came between").unwrap();

        assert!(changes.commit().is_err());
        assert_eq!(names_in(folder), ["blocked", "removed", "replaced"]);
        assert_eq!(fs::read_to_string(folder.join("replaced")).unwrap(), "old");
    }

    #[test]
    fn the_drafts_of_a_run_that_is_still_at_work_stay() {
        let folder = tempfile::tempdir().unwrap();
        let slow = Changes::in_folder(folder.path()).unwrap();
        slow.write("slow", b"1").unwrap();

        let quick = Changes::in_folder(folder.path()).unwrap();
        quick.write("quick", b"2").unwrap();
        quick.commit().unwrap();
        slow.commit().unwrap();
        assert_eq!(names_in(folder.path()), ["quick", "slow"]);
    }
}
