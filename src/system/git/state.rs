//! A checkout's remote, branch and commit, read straight from `.git`. Starting libgit2 takes longer than many a
//! render, so it is asked only about layouts that are not plain.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::is_commit;
use crate::model::GitState;

/// `None` if anything is unusual.
pub fn read_plain(folder: &Path) -> Option<GitState> {
    let git = folder.join(".git");
    let head = fs::read_to_string(git.join("HEAD")).ok()?;
    let remote_url = origin_url(&fs::read_to_string(git.join("config")).ok()?)?;
    let (branch, commit) = match head.trim_end().strip_prefix("ref: refs/heads/") {
        Some(branch) => (Some(branch.to_owned()), branch_commit(&git, branch)?),
        None => (None, Some(head.trim_end().to_owned())),
    };
    let is_plain = commit.as_deref().is_none_or(is_commit) && git.join("objects").is_dir();
    is_plain.then_some(GitState { remote_url, branch, commit })
}

/// `Some(None)` for a branch with no commit yet.
fn branch_commit(git: &Path, branch: &str) -> Option<Option<String>> {
    if branch.contains("..") || branch.starts_with(['/', '.']) {
        return None;
    }
    let read = |name: &str| match fs::read_to_string(git.join(name)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Some(None),
        read => read.ok().map(Some),
    };
    let name = format!("refs/heads/{branch}");
    if let Some(loose) = read(&name)? {
        return Some(Some(loose.trim_end().to_owned()));
    }
    let packed = read("packed-refs")?.unwrap_or_default();
    Some(packed.lines().find_map(|line| Some(line.strip_suffix(&name)?.strip_suffix(' ')?.to_owned())))
}

/// `None` for a file with includes, extensions, escapes or quoted addresses.
fn origin_url(config: &str) -> Option<Option<String>> {
    let (mut is_origin, mut url) = (false, None);
    for line in config.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if line.ends_with('\\') {
            return None;
        }
        if let Some(header) = line.strip_prefix('[') {
            let header = header.strip_suffix(']')?;
            let (section, name) = header.split_once(' ').unwrap_or((header, ""));
            let is_word = section.bytes().all(|byte| byte.is_ascii_lowercase());
            let is_plain_name = !name.contains(['\\', ']', ' ']);
            if !is_word || !is_plain_name || matches!(section, "include" | "includeif" | "extensions") {
                return None;
            }
            is_origin = header == "remote \"origin\"";
        } else if let Some((key, value)) = line.split_once('=')
            && is_origin
            && key.trim().eq_ignore_ascii_case("url")
        {
            if value.contains(['"', '\\', '#', ';']) {
                return None;
            }
            url = Some(value.trim().to_owned());
        }
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMIT: &str = "0123456789012345678901234567890123456789";
    const ORIGIN: &str = "[remote \"origin\"]\n\turl = https://git.example/a\n";

    #[test]
    fn what_is_read_directly_is_what_libgit2_reads() {
        let packed = format!("# pack-refs with: peeled\n{COMMIT} refs/heads/a/b\n");
        let twice = format!("{ORIGIN}\tURL=b\n[remote \"other\"]\nurl = c\n; url = d\n");
        let cases: [(bool, &[(&str, &str)]); 9] = [
            (true, &[]),
            (true, &[("config", ORIGIN), ("refs/heads/main", COMMIT)]),
            (true, &[("config", &twice), ("HEAD", COMMIT)]),
            (true, &[("HEAD", "ref: refs/heads/a/b\n"), ("packed-refs", &packed)]),
            (false, &[("config", "[include]\npath = more\n"), ("more", ORIGIN)]),
            (false, &[("config", "[remote \"origin\"]\nurl = \"a b\" # c\n")]),
            (false, &[("config", "[remote.origin]\nurl = a\n")]),
            (false, &[("config", "[remote \"origin\"] url = a\n")]),
            (false, &[("refs/heads/main", "ref: refs/heads/other\n"), ("refs/heads/other", COMMIT)]),
        ];
        for (is_plain, files) in cases {
            let folder = tempfile::tempdir().unwrap();
            git2::Repository::init(folder.path()).unwrap();
            for (name, text) in [("HEAD", "ref: refs/heads/main\n")].iter().chain(files) {
                fs::write(folder.path().join(".git").join(name), text).unwrap();
            }
            let expected = is_plain.then(|| super::super::state_by_libgit2(folder.path()).unwrap());
            assert_eq!(format!("{:?}", read_plain(folder.path())), format!("{expected:?}"), "{files:?}");
        }
    }
}
