//! Folders on disk as trees, and the files that the user names. [`changes`](super::changes) does the writing.

use std::collections::BTreeMap;
use std::fs::{self, File, FileType};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::file_names::{self, is_git_folder, with_slashes};
use super::rehearsal;
use crate::model::{Code, Error, Kind, Memo, Result, Tree, TreePath, error, locked, paths};

struct Disk {
    /// Absolute and without links.
    root: PathBuf,
    /// Messages name files from here.
    current: PathBuf,
    /// Each application on each cluster looks for the same few files.
    kinds: Memo<String, Result<Option<Kind>>>,
}

/// The current folder in a tree that spans the whole file system, for the commands that stand in for other tools.
/// On Windows the tree spans the current drive.
pub fn current_folder() -> Result<TreePath> {
    let current = current_path()?;
    let root = current.ancestors().last().unwrap_or(&current).to_owned();
    let path = text_of(&current)?[with_slashes(&root).len()..].trim_start_matches('/').to_owned();
    Ok(TreePath::known_folder(Arc::new(Disk { root, current, kinds: Memo::default() }), path))
}

/// The root of a tree that nothing can leave, with the folder's absolute path.
pub fn confined(folder: &Path) -> Result<(TreePath, PathBuf)> {
    let root = dunce::canonicalize(folder).map_err(|cause| failure("open", folder, &cause))?;
    if !root.is_dir() {
        return Err(error!("`{}` is a file, not a folder", folder.display()));
    }
    let disk = Disk { root: root.clone(), current: current_path()?, kinds: Memo::default() };
    Ok((TreePath::root_of(Arc::new(disk)), root))
}

pub fn current_path() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| error!("cannot find the current folder: {cause}"))
}

/// A file that the user named on the command line. It may be a pipe, and `-` is standard input.
pub fn read_argument(path: &str) -> Result<Bytes> {
    /// A pipe can be read only once, and a [rehearsal](super::rehearsal) asks for it again.
    static FROM_PIPES: Mutex<BTreeMap<String, Bytes>> = Mutex::new(BTreeMap::new());
    if let Some(bytes) = locked(&FROM_PIPES).get(path).filter(|_| rehearsal::is_on()) {
        return Ok(bytes.clone());
    }

    let is_stdin = path.trim() == "-";
    let mut bytes = Vec::new();
    let read = match is_stdin {
        true => io::stdin().read_to_end(&mut bytes),
        false => File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|cause| failure("read", Path::new(path), &cause))?;

    let bytes = Bytes::from(bytes);
    if is_stdin || !Path::new(path).is_file() {
        locked(&FROM_PIPES).entry(path.to_owned()).or_insert_with(|| bytes.clone());
    }
    Ok(bytes)
}

/// Whether anything is at the path, be it a broken link, or a file where one of its folders belongs.
pub fn is_taken(path: &Path) -> bool {
    // Windows says "not found" for a path below a file too.
    let is_absent = fs::symlink_metadata(path).is_err_and(|cause| cause.kind() == ErrorKind::NotFound);
    !is_absent || (cfg!(windows) && path.ancestors().any(Path::is_file))
}

/// The file's bytes, or `None` if there is no such file.
pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if is_absence(&cause) => Ok(None),
        read => read.map(Some).map_err(|cause| failure("read", path, &cause)),
    }
}

pub fn is_folder(path: &Path) -> bool {
    path.is_dir()
}

pub fn failure(verb: &str, path: &Path, cause: &io::Error) -> Error {
    let error = match cause.kind() {
        ErrorKind::NotFound if verb != "write" => error!("`{}` does not exist", path.display()),
        _ => error!("cannot {verb} `{}`: {cause}", path.display()),
    };
    error.with_code(Code::FileAccess)
}

fn is_absence(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename)
}

/// A path as a tree writes it.
fn text_of(path: &Path) -> Result<String> {
    match path.to_str() {
        Some(_) => Ok(with_slashes(path)),
        None => Err(error!("the name `{}` is not UTF-8", path.display()).hint("rename it")),
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        found if found.is_file() => Kind::File,
        found if found.is_dir() => Kind::Folder,
        found if found.is_symlink() => Kind::Link,
        _ => Kind::Special,
    }
}

impl Disk {
    fn unreadable(&self, path: &str) -> impl Fn(io::Error) -> Error {
        move |cause| failure("read", Path::new(&self.label(path)), &cause)
    }

    fn look_at(&self, path: &str) -> Result<Option<Kind>> {
        // To Argo CD, `..\secret` and `C:secret` are names of files, and on Windows no file can have them.
        if !path.is_empty() && !file_names::is_plain(paths::base(path)) {
            return Ok(None);
        }

        match fs::symlink_metadata(self.root.join(path)) {
            Ok(_) if is_git_folder(paths::base(path)) => {
                Err(error!("`{}` belongs to git, and a repository cannot read it", self.label(path))
                    .hint("remove the link or the path that leads there"))
            }
            Ok(found) => Ok(Some(kind_of(found.file_type()))),
            Err(cause) if is_absence(&cause) => Ok(None),
            Err(cause) => Err(self.unreadable(path)(cause)),
        }
    }
}

impl Tree for Disk {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        self.kinds.get_by(path, || self.look_at(path))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        let entries = fs::read_dir(self.root.join(path)).map_err(self.unreadable(path))?;
        entries
            .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_name().to_str().is_some_and(is_git_folder)))
            .map(|entry| {
                let entry = entry.map_err(self.unreadable(path))?;
                let kind = kind_of(entry.file_type().map_err(self.unreadable(path))?);
                let name = entry.file_name().into_string().or_else(|_| text_of(&entry.path()))?;
                Ok((name, kind))
            })
            .collect()
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        fs::read(self.root.join(path)).map(Bytes::from).map_err(self.unreadable(path))
    }

    fn size(&self, path: &str) -> Result<usize> {
        fs::metadata(self.root.join(path)).map(|found| found.len() as usize).map_err(self.unreadable(path))
    }

    fn link_target(&self, path: &str) -> Result<String> {
        let target = fs::read_link(self.root.join(path)).map_err(self.unreadable(path))?;
        if !target.has_root() {
            return text_of(&target);
        }
        let inside = dunce::simplified(&target).strip_prefix(&self.root).map_err(|_| {
            error!("the link `{}` leads outside the repository", self.label(path))
                .hint("copy the file into the repository")
        })?;
        Ok(format!("/{}", text_of(inside)?))
    }

    fn label(&self, path: &str) -> String {
        let root = with_slashes(&self.root);
        let current = with_slashes(&self.current);
        let full = [root.trim_end_matches('/'), "/", path].concat();
        let below =
            full.strip_prefix(current.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        paths::clean(below.map_or(&full, |rest| rest.trim_start_matches('/')))
    }
}
