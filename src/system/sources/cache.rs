//! What was downloaded, kept under the name of its content.
//!
//! Every entry appears by one rename and is checked when it is read, so processes share the folder without locks,
//! and one that is killed leaves nothing that another would trust.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::digest::Digest;
use crate::model::{Result, error};
use crate::system::{disk, folders, variable};

/// The folder's name holds the version of its layout.
const LAYOUT: &str = "sources-v1";

#[derive(Clone, Copy)]
pub enum Shelf {
    /// Chart archives and files, by digest.
    Content,
    /// One pack for each commit, and each address that it came from.
    Commits,
    /// Each repository's last `index.yaml`, to ask the server only whether it has changed.
    Indexes,
    /// What each range, branch and tag last resolved to, and which address handed out which content.
    Answers,
}

impl Shelf {
    pub const ALL: [Shelf; 4] = [Shelf::Content, Shelf::Commits, Shelf::Indexes, Shelf::Answers];

    pub fn name(self) -> &'static str {
        ["content", "commits", "indexes", "answers"][self as usize]
    }
}

pub struct Cache {
    /// `None` where nothing can be written.
    folder: Option<PathBuf>,
}

impl Cache {
    /// `PATTERN_CACHE_DIR`, or else the first usual place that can be written.
    pub fn find() -> Cache {
        if let Some(named) = variable("PATTERN_CACHE_DIR") {
            return Cache { folder: Some(Path::new(&named).join(LAYOUT)) };
        }
        let usual = folders::caches().filter(|base| base.is_absolute());
        let usual = usual.map(|base| base.join("pattern").join(LAYOUT));
        let usual = usual.filter(|folder| make_private(folder).and_then(|()| tempfile::tempfile_in(folder)).is_ok());
        Cache { folder: usual.or_else(among_temporary_files) }
    }

    pub fn folder(&self) -> Result<&Path> {
        self.folder.as_deref().ok_or_else(|| {
            error!("there is no folder that the cache can write to").hint("name one in `PATTERN_CACHE_DIR`")
        })
    }

    pub fn shelf(&self, shelf: Shelf) -> Result<PathBuf> {
        Ok(self.folder()?.join(shelf.name()))
    }

    /// The shelf's folder, made if need be.
    pub fn open_shelf(&self, shelf: Shelf) -> Result<PathBuf> {
        let folder = self.shelf(shelf)?;
        make_private(&folder).map_err(|cause| disk::failure("write", &folder, &cause))?;
        Ok(folder)
    }

    pub fn read(&self, shelf: Shelf, key: &Digest) -> Option<Bytes> {
        fs::read(self.shelf(shelf).ok()?.join(key.hex())).ok().map(Bytes::from)
    }

    pub fn write(&self, shelf: Shelf, key: &Digest, parts: &[&[u8]]) -> Result<()> {
        let folder = self.open_shelf(shelf)?;
        let entry = folder.join(key.hex());
        let write = || {
            let mut draft = tempfile::Builder::new().prefix(".draft-").tempfile_in(&folder)?;
            parts.iter().try_for_each(|part| draft.write_all(part))?;
            draft.persist(&entry).map(drop).map_err(io::Error::from)
        };
        write().map_err(|cause| disk::failure("write", &entry, &cause))
    }

    /// A damaged entry counts as absent.
    pub fn content(&self, digest: &Digest) -> Option<Bytes> {
        self.read(Shelf::Content, digest).filter(|bytes| Digest::of(bytes) == *digest)
    }

    /// How many entries the shelf holds, and their bytes.
    pub fn measure(&self, shelf: Shelf) -> Result<(usize, u64)> {
        let entries = entries(&self.shelf(shelf)?);
        Ok((entries.len(), entries.iter().map(|entry| size(entry)).sum()))
    }

    /// Removes only our own folder, whatever else lies in `PATTERN_CACHE_DIR`.
    pub fn clear(&self) -> Result<()> {
        let folder = self.folder()?;
        match fs::remove_dir_all(folder) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(disk::failure("remove", folder, &cause)),
            _ => Ok(()),
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn size(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => entries(path).iter().map(|entry| size(entry)).sum(),
        found => found.map_or(0, |found| found.len()),
    }
}

/// Private charts and values end up here.
fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A sidecar has no home and a read-only root. Others can write here too, so the folder must be our own.
#[cfg(unix)]
fn among_temporary_files() -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let user = tempfile::tempfile().ok()?.metadata().ok()?.uid();
    let folder = std::env::temp_dir().join(format!("pattern-cache-{user}"));
    make_private(&folder).ok()?;
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o002 == 0).then(|| folder.join(LAYOUT))
}

#[cfg(not(unix))]
fn among_temporary_files() -> Option<PathBuf> {
    Some(std::env::temp_dir().join("pattern-cache").join(LAYOUT))
}
