//! Recognises the addresses of git repositories among a kustomization's paths.

use crate::formats::{boolean, url};

/// A folder of a git repository.
#[derive(Debug, PartialEq)]
pub struct Remote {
    pub repository: String,
    pub folder: String,
    /// Empty for the default branch.
    pub revision: String,
    /// `?submodules=false` turns this off.
    pub has_submodules: bool,
}

fn strip_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

pub fn is_web_address(path: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| strip_ignoring_case(path, scheme).is_some())
}

/// What a web address among `resources` leads to. Only an attempt tells for certain, but most addresses show it.
pub enum Target {
    File,
    Repository(Remote),
    Either,
}

impl Target {
    pub fn of(address: &str) -> Target {
        let is_file = [".yaml", ".yml", ".json"].iter().any(|ending| address.ends_with(ending));
        let is_repository =
            ["?ref=", "&ref=", ".git/"].iter().any(|mark| address.contains(mark)) || address.ends_with(".git");
        match Remote::parse(address).filter(|_| !is_file) {
            None => Target::File,
            Some(remote) if is_repository => Target::Repository(remote),
            Some(_) => Target::Either,
        }
    }
}

impl Remote {
    /// `None` for a local path.
    pub fn parse(entry: &str) -> Option<Remote> {
        let (address, query) = entry.split_once('?').unwrap_or((entry, ""));
        let (host, path) = split_host(strip_ignoring_case(address, "git::").unwrap_or(address))?;
        let (repository, folder) = split_repository(path, host == "file://")?;
        let parameter =
            |name| query.split('&').find_map(|pair| pair.strip_prefix(name)).filter(|value| !value.is_empty());
        let revision = parameter("ref=").or_else(|| parameter("version=")).unwrap_or_default();
        (!repository.is_empty()).then(|| Remote {
            repository: host + repository,
            folder: folder.trim_start_matches('/').to_owned(),
            revision: url::unescape(revision.as_bytes())
                .map_or_else(|_| revision.into(), |bytes| String::from_utf8_lossy(&bytes).into()),
            has_submodules: parameter("submodules=").and_then(boolean::parse).unwrap_or(true),
        })
    }
}

/// Everything up to the path, with its separator, and the path.
fn split_host(address: &str) -> Option<(String, &str)> {
    let mut schemes = ["ssh://", "https://", "http://", "file://"].into_iter();
    let with_scheme = schemes.find_map(|scheme| Some((scheme, strip_ignoring_case(address, scheme)?)));
    let (scheme, rest) = with_scheme.unwrap_or(("", address));
    if scheme == "file://" {
        return Some((scheme.into(), rest));
    }
    let is_user = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|one| one.is_ascii_alphanumeric() || one == '-')
    };
    let (user, rest) = rest.split_at(rest.find('@').filter(|at| is_user(&rest[..*at])).map_or(0, |at| at + 1));
    let is_github = ["github.com/", "github.com:"].iter().any(|host| strip_ignoring_case(rest, host).is_some());
    if scheme.is_empty() && user.is_empty() && !is_github {
        return None;
    }
    let (host, path) = rest.split_at(rest.find(|one| one == '/' || (one == ':' && scheme.is_empty()))? + 1);
    let host = match is_github {
        true if scheme == "ssh://" || !user.is_empty() => format!("{user}github.com:"),
        true => "https://github.com/".into(),
        false => [scheme, user, host].concat(),
    };
    Some((host, path))
}

/// The repository's path ends at a marker, or else after an owner and a name.
fn split_repository(path: &str, is_local: bool) -> Option<(&str, &str)> {
    let next_slash = |from: usize| path[from..].find('/').map_or(path.len(), |at| from + at);
    let end = match (path.find("_git/"), path.find("//"), path.find(".git")) {
        (Some(at), ..) => next_slash(at + "_git/".len()),
        (_, Some(at), _) => at,
        (.., Some(at)) => at + ".git".len(),
        _ if is_local => path.len(),
        _ => next_slash(path.find('/')? + 1),
    };
    Some(path.split_at(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_split_into_repository_folder_and_revision() {
        for (entry, parts) in [
            ("github.com/o/r/a/b?ref=v1%2Bx", ["https://github.com/o/r", "a/b", "v1+x"]),
            ("git::https://example.com/g/s/r.git/a?version=2", ["https://example.com/g/s/r.git", "a", "2"]),
            ("https://example.com/g/s/r//a?timeout=9&ref=main", ["https://example.com/g/s/r", "a", "main"]),
            ("git@example.com:o/r", ["git@example.com:o/r", "", ""]),
            ("ssh://git@github.com/o/r/a", ["git@github.com:o/r", "a", ""]),
            ("https://example.com/o/p/_git/r/a", ["https://example.com/o/p/_git/r", "a", ""]),
            ("file:///srv/r//a", ["file:///srv/r", "a", ""]),
        ] {
            let remote = Remote::parse(entry).unwrap();
            assert_eq!([remote.repository, remote.folder, remote.revision], parts, "{entry}");
        }
    }

    #[test]
    fn paths_are_not_addresses() {
        for entry in
            ["base", "../github.com/o/r", "a.git/b", "example.com/o/r", "user@file.yaml", "https://example.com/a"]
        {
            assert_eq!(Remote::parse(entry), None, "{entry}");
        }
    }
}
