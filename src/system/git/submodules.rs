//! Submodules: which ones a commit has, and where their files come from.

use std::path::Path;

use git2::Repository;

use super::SUBMODULE_MODE;
use crate::model::{Error, Result, error};

/// One entry of `.gitmodules`, with the commit that the tree records for it.
#[derive(Clone, Default)]
pub struct Submodule {
    pub path: String,
    /// It may be relative to the address of the repository around it.
    url: String,
    pub commit: String,
    /// With `update = none`, git leaves its folder empty.
    pub is_left_out: bool,
}

/// The submodules of a commit whose top folder is `top`.
pub(super) fn listed_in(repository: &Repository, top: &git2::Tree<'_>) -> Vec<Submodule> {
    let file = top.get_name(".gitmodules").and_then(|entry| repository.find_blob(entry.id()).ok());
    let mut listed = file.map_or_else(Vec::new, |file| parse(&String::from_utf8_lossy(file.content())));
    listed.retain_mut(|submodule| {
        let entry = top.get_path(Path::new(&submodule.path)).ok().filter(|entry| entry.filemode() == SUBMODULE_MODE);
        entry.map(|entry| submodule.commit = entry.id().to_string()).is_some()
    });
    listed
}

/// Reads `.gitmodules`. libgit2 reads such a file only from a disk.
fn parse(text: &str) -> Vec<Submodule> {
    let mut listed: Vec<Submodule> = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if line.starts_with('[') {
            listed.push(Submodule::default());
        }
        let (Some((key, value)), Some(submodule)) = (line.split_once('='), listed.last_mut()) else { continue };
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        };
        let value = value.unwrap_or_default();
        match &*key.trim().to_ascii_lowercase() {
            "path" => submodule.path = value.trim_end_matches('/').to_owned(),
            "url" => submodule.url = value.to_owned(),
            "update" => submodule.is_left_out = value == "none",
            _ => {}
        }
    }
    listed
}

impl Submodule {
    /// Its address. A relative one starts at `parent`, and cannot leave that host.
    pub fn url_from(&self, parent: &str) -> Result<String> {
        if !self.url.starts_with("./") && !self.url.starts_with("../") {
            return Ok(self.url.clone());
        }
        let parent = parent.trim_end_matches('/');
        let path_start = match parent.find("://") {
            Some(scheme_end) => parent[scheme_end + 3..].find('/').map(|slash| scheme_end + 3 + slash + 1),
            None => parent.rfind(':').map(|colon| colon + 1),
        };
        let (host, path) = parent.split_at(path_start.unwrap_or(parent.len()));

        let mut parts: Vec<&str> = path.split('/').collect();
        for part in self.url.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop().ok_or_else(|| error!("its address `{}` leads above the host", self.url))?),
                name => parts.push(name),
            }
        }
        Ok(format!("{host}{}", parts.join("/")))
    }
}

/// The error for a submodule of the user's clone whose files are not at hand.
pub(super) fn not_checked_out(label: &str) -> Error {
    error!("the submodule `{label}` is not checked out, or lacks the commit that is asked for")
        .into_unavailable()
        .hint("run `git submodule update --init --recursive`, and in a shallow clone `git fetch --unshallow` inside it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_starts_at_the_parent_and_stays_on_its_host() {
        let from =
            |parent: &str, url: &str| Submodule { url: url.into(), ..Submodule::default() }.url_from(parent).ok();
        assert_eq!(from("https://a.example/team/app.git/", "../lib.git").unwrap(), "https://a.example/team/lib.git");
        assert_eq!(from("git@a.example:team/app", "../../other/lib").unwrap(), "git@a.example:other/lib");
        assert_eq!(from("ssh://a.example:2222/app", "./lib").unwrap(), "ssh://a.example:2222/app/lib");
        assert_eq!(from("https://me:pw@a.example/app", "../../b.example/lib"), None);
    }
}
