//! Git through libgit2: what a checkout knows about itself, and any revision as a tree, with no checkout.

pub mod bounds;
pub mod checkout;
pub mod credential_helpers;
pub mod fetch;
pub mod submodules;
pub mod working_tree;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use git2::{Indexer, Odb, Oid, Repository};
use sha1::{Digest, Sha1};

use self::submodules::Submodule;
pub use crate::formats::repository_url::is_commit;
use crate::model::submodules::mounted;
use crate::model::{
    Checkout, Code, Error, FastMap, Kind, Memo, MemoryTree, ObjectId, Result, Tree, TreePath, bail, error, locked,
};

const LINK_MODE: i32 = 0o120_000;
const FOLDER_MODE: i32 = 0o040_000;
const SUBMODULE_MODE: i32 = 0o160_000;

pub fn is_checkout(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// The id that git gives a file with this content.
pub fn blob_id(content: &[u8]) -> ObjectId {
    Sha1::new().chain_update(format!("blob {}\0", content.len())).chain_update(content).finalize().into()
}

/// The root of the working tree that has this file in its index, if there is one. The path has no link in its folders.
pub fn checkout_that_tracks(file: &Path) -> Option<PathBuf> {
    let top = file.ancestors().skip(1).find(|folder| is_checkout(folder))?;
    // Where git's records cannot be read, the file may well be among them.
    let index = open_for_anyone(top).and_then(|repository| repository.index());
    let is_tracked = |index: git2::Index| file.strip_prefix(top).is_ok_and(|path| index.get_path(path, 0).is_some());
    index.map_or(true, is_tracked).then(|| top.to_owned())
}

/// Opened as bare, a checkout that another user owns can be read too, as a CI container needs.
fn open_for_anyone(folder: &Path) -> Result<Repository, git2::Error> {
    Repository::open_bare(folder.join(".git")).or_else(|_| Repository::open(folder))
}

fn open(folder: &Path) -> Result<Repository> {
    Repository::discover(folder).map_err(|cause| checkout::unreadable(folder, &cause))
}

/// `folder` as it is at a revision that [`commit_named`] knows.
pub fn revision(folder: &Path, name: &str) -> Result<Checkout> {
    folder_at(folder, &commit_named(folder, name)?, name)
}

/// The commit that `name` means, or else `origin/name`. As in git, `A...B` is where the two forked.
pub fn commit_named(folder: &Path, name: &str) -> Result<String> {
    let repository = open(folder)?;
    let find = |name: &str| repository.revparse_single(name).and_then(|found| found.peel_to_commit());
    let named = |name: &str| {
        find(name).or_else(|_| find(&format!("origin/{name}"))).map(|commit| commit.id()).map_err(|_| {
            let is_unborn = repository.head().is_err();
            let hint = if is_unborn { "make the first commit" } else { "fetch it, or check its spelling" };
            error!("there is no revision `{name}` in `{}`", folder.display()).hint(hint)
        })
    };

    let Some((one, other)) = name.split_once("...") else { return named(name).map(|id| id.to_string()) };
    let other = if other.is_empty() { "HEAD" } else { other };
    repository.merge_base(named(one)?, named(other)?).map(|id| id.to_string()).map_err(|_| {
        error!("`{one}` and `{other}` have no commit in common").hint("in a shallow clone, run `git fetch --unshallow`")
    })
}

/// `folder` as it is in a commit. Messages call the commit `label`.
pub fn folder_at(folder: &Path, commit: &str, label: &str) -> Result<Checkout> {
    let repository = open(folder)?;
    let mut mounts = Vec::new();
    let tree = {
        let top = Oid::from_str(commit).and_then(|id| repository.find_commit(id)?.tree());
        let top = top.map_err(|cause| checkout::unreadable(folder, &cause))?;
        let inside = repository.workdir().and_then(|top| folder.strip_prefix(top).ok());
        for submodule in submodules::listed_in(&repository, &top) {
            if let Ok(path) = Path::new(&submodule.path).strip_prefix(inside.unwrap_or(Path::new(""))) {
                let files = submodule_in_clone(&folder.join(path), &submodule, label);
                mounts.push((path.to_string_lossy().into_owned(), files));
            }
        }
        match inside.filter(|inside| !inside.as_os_str().is_empty()) {
            None => top.id(),
            Some(inside) => {
                let absent = |_| error!("revision `{label}` has no folder `{}`", inside.display());
                top.get_path(inside).map_err(|cause| absent(cause).with_code(Code::NothingFound))?.id()
            }
        }
    };
    Ok(Checkout { root: mounted(Revision::root(repository, tree, label), mounts), commit: commit.to_owned() })
}

/// A submodule's files at the commit that a revision records, from its own clone in `folder`.
fn submodule_in_clone(folder: &Path, submodule: &Submodule, label: &str) -> Result<TreePath> {
    let label = format!("{label}:{}", submodule.path);
    if submodule.is_left_out {
        return Ok(MemoryTree::root(&label, []));
    }
    let found = is_checkout(folder).then(|| folder_at(folder, &submodule.commit, &label).ok()).flatten();
    found.map(|checkout| checkout.root).ok_or_else(|| submodules::not_checked_out(&label))
}

/// Makes `folder` a store of the pack's objects. Each object's name is computed from its content.
pub fn index_pack(folder: &Path, pack: &[u8]) -> Result<()> {
    let index = || -> Result<String, Box<dyn std::error::Error>> {
        std::fs::create_dir(folder.join("pack"))?;
        // The indexer does not start libgit2 by itself.
        Odb::new()?;
        let mut indexer = Indexer::new(None, &folder.join("pack"), 0, false)?;
        indexer.write_all(pack)?;
        Ok(indexer.commit()?)
    };
    index().map(drop).map_err(|cause| error!("cannot store what the git server sent: {cause}"))
}

/// A commit, by its name or the start of it, in a store from [`index_pack`]. Messages call it `label`.
///
/// The files of its submodules are not among its own.
pub fn commit_in_pack(folder: &Path, commit: &str, label: &str) -> Result<(Checkout, Vec<Submodule>)> {
    let open = || {
        let objects = Odb::new()?;
        objects.add_disk_alternate(&folder.to_string_lossy())?;
        let repository = Repository::from_odb(objects)?;
        let found = repository.find_commit_by_prefix(commit).and_then(|found| {
            let top = found.tree()?;
            Ok((found.id(), top.id(), submodules::listed_in(&repository, &top)))
        });
        found.map(|ids| (repository, ids))
    };
    let (repository, (id, tree, submodules)) =
        open().map_err(|_: git2::Error| error!("there is no commit `{commit}`"))?;
    Ok((Checkout { root: Revision::root(repository, tree, label), commit: id.to_string() }, submodules))
}

/// A folder's objects with their modes, by name.
type Entries = FastMap<String, (Oid, i32)>;

struct Revision {
    repository: Mutex<Repository>,
    tree: Oid,
    name: String,
    /// libgit2 keeps no large tree, and would unpack a fleet's folder again for each file in it.
    folders: Memo<String, Result<Option<Arc<Entries>>>>,
}

impl Revision {
    fn root(repository: Repository, tree: Oid, name: &str) -> TreePath {
        let (repository, name) = (Mutex::new(repository), name.to_owned());
        TreePath::root_of(Arc::new(Revision { repository, tree, name, folders: Memo::default() }))
    }

    fn lock(&self) -> MutexGuard<'_, Repository> {
        locked(&self.repository)
    }

    fn unreadable(&self, path: &str) -> impl Fn(git2::Error) -> Error {
        move |cause| error!("cannot read `{}`: {}", self.label(path), cause.message())
    }

    /// The object at a path, with its mode.
    fn find(&self, path: &str) -> Result<Option<(Oid, i32)>> {
        if path.is_empty() {
            return Ok(Some((self.tree, FOLDER_MODE)));
        }
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(self.folder(parent)?.and_then(|entries| entries.get(name).copied()))
    }

    /// Absence must be certain: a file behind a submodule or a missing object is not absent.
    fn folder(&self, path: &str) -> Result<Option<Arc<Entries>>> {
        self.folders.get_by(path, || match self.find(path)? {
            Some((id, FOLDER_MODE)) => {
                let repository = self.lock();
                let tree = repository.find_tree(id).map_err(self.unreadable(path))?;
                let name = |entry: &git2::TreeEntry<'_>| String::from_utf8_lossy(entry.name_bytes()).into_owned();
                Ok(Some(Arc::new(tree.iter().map(|entry| (name(&entry), (entry.id(), entry.filemode()))).collect())))
            }
            Some((_, SUBMODULE_MODE)) => {
                Err(error!("`{}` is a git submodule that `.gitmodules` does not list", self.label(path))
                    .hint("add it with `git submodule add`, or remove it"))
            }
            _ => Ok(None),
        })
    }
}

fn kind_of(mode: i32) -> Kind {
    match mode {
        FOLDER_MODE | SUBMODULE_MODE => Kind::Folder,
        LINK_MODE => Kind::Link,
        _ => Kind::File,
    }
}

impl Tree for Revision {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(self.find(path)?.map(|(_, mode)| kind_of(mode)))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>> {
        let Some(entries) = self.folder(path)? else { bail!("`{}` is not a folder", self.label(path)) };
        Ok(entries.iter().map(|(name, (_, mode))| (name.clone(), kind_of(*mode))).collect())
    }

    fn read(&self, path: &str) -> Result<Bytes> {
        let Some((id, _)) = self.find(path)? else { bail!("`{}` does not exist", self.label(path)) };
        Ok(Bytes::copy_from_slice(self.lock().find_blob(id).map_err(self.unreadable(path))?.content()))
    }

    fn size(&self, path: &str) -> Result<usize> {
        let Some((id, _)) = self.find(path)? else { bail!("`{}` does not exist", self.label(path)) };
        let (size, _) = self.lock().odb().and_then(|objects| objects.read_header(id)).map_err(self.unreadable(path))?;
        Ok(size)
    }

    fn object_id(&self, path: &str) -> Option<ObjectId> {
        let (id, _) = self.find(path).ok()?.filter(|(_, mode)| kind_of(*mode) == Kind::File)?;
        id.as_bytes().try_into().ok()
    }

    fn link_target(&self, path: &str) -> Result<String> {
        let target = String::from_utf8_lossy(&self.read(path)?).into_owned();
        if target.starts_with('/') {
            bail!("the link `{}` leads outside the repository", self.label(path));
        }
        Ok(target)
    }

    fn label(&self, path: &str) -> String {
        format!("{}:{path}", self.name)
    }
}
