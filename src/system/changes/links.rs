//! Keeps writes where they belong. Names come from repositories and servers, and so may the links in a folder.

use std::fs;
use std::path::{self, Path, PathBuf};

use crate::model::{Code, Error, Result, error};
use crate::system::{file_names, git};

/// The real path of `path` below `root`, which is itself real. Messages call the root `named`.
pub fn resolve_inside(root: &Path, path: &str, named: &Path) -> Result<PathBuf> {
    let mut real = root.to_owned();
    let mut shown = named.to_owned();
    for part in path.split('/') {
        if !file_names::can_be_written(part) {
            return Err(error!("`{path}` cannot be a path in `{}`", named.display()));
        }
        if fs::metadata(&real).is_ok_and(|found| !found.is_dir()) {
            return Err(error!("`{}` is a file, where a folder is needed", file_names::with_slashes(&shown))
                .with_code(Code::FileAccess)
                .hint("move it away, or choose another folder"));
        }

        real.push(part);
        shown.push(part);
        if real.is_symlink() {
            real = target_inside(&real, root).ok_or_else(|| leads_outside(&shown, named))?;
        }
    }
    Ok(real)
}

/// Fails if a path that the user named goes through a link that a repository has committed, and that leads out of it.
///
/// The user's own links are followed. But a pull request must not choose where a CI job's `--junit results.xml` lands.
pub fn refuse_committed_exit(path: &Path) -> Result<()> {
    let absolute = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for link in absolute.ancestors().filter(|step| step.is_symlink()) {
        let real_place = link.parent().and_then(|folder| dunce::canonicalize(folder).ok()).zip(link.file_name());
        if let Some((folder, name)) = real_place
            && let Some(top) = git::checkout_that_tracks(&folder.join(name))
            && target_inside(link, &top).is_none()
        {
            return Err(leads_outside(link, &top));
        }
    }
    Ok(())
}

/// Where the link leads, if that exists inside `root` and outside any `.git`.
fn target_inside(link: &Path, root: &Path) -> Option<PathBuf> {
    let target = dunce::canonicalize(link).ok()?;
    let is_in_git = target.strip_prefix(root).ok()?.iter().any(|part| part.eq_ignore_ascii_case(".git"));
    (!is_in_git).then_some(target)
}

fn leads_outside(link: &Path, folder: &Path) -> Error {
    error!("the link `{}` leads outside `{}`, or to nothing, so it is not written", link.display(), folder.display())
        .with_code(Code::FileAccess)
        .hint("remove the link")
}
