//! The one answer to "is this our checkout?".
//!
//! An Application, a `$ref` source, a git generator and a remote base of a kustomization can each name the repository
//! that the user has at hand. They must then read its working tree, because that is what Argo CD will see after the
//! merge. Fetching the remote in its place would hide the change under review.

use super::{Checkout, Result, World};

/// The address of a git repository, in the form in which two spellings of it are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepoUrl {
    host: String,
    path: String,
}

/// Some hosts serve SSH, or the web, under another name. The repositories are the same.
const HOST_PREFIXES: [&str; 3] = ["ssh.", "altssh.", "www."];

impl RepoUrl {
    /// Ignores case, the scheme, the user, the port, a closing `.git` or `/`, and `:` against `/`.
    pub fn parse(text: &str) -> RepoUrl {
        let text = text.trim().to_lowercase();
        let (host, path) = RepoUrl::split(&text);

        let host = HOST_PREFIXES.iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host);
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
        RepoUrl { host: host.to_owned(), path: without_protocol_parts(host, path) }
    }

    /// The host and the path of a URL, or of an address such as `git@host:path`.
    pub fn split(address: &str) -> (&str, &str) {
        let scheme_and_rest = address.split_once("://");
        let rest = scheme_and_rest.map_or(address, |(_, rest)| rest);

        let authority_end = rest.find('/').unwrap_or(rest.len());
        let rest = rest[..authority_end].rfind('@').map_or(rest, |at| &rest[at + 1..]);

        // An IPv6 address has colons of its own.
        let search_from = if rest.starts_with('[') { rest.find(']').unwrap_or(0) } else { 0 };
        let host_end = rest[search_from..].find([':', '/']).map_or(rest.len(), |at| search_from + at);
        let (host, after_host) = rest.split_at(host_end);

        let Some(after_colon) = after_host.strip_prefix(':') else { return (host, after_host) };
        let (first, path) = after_colon.split_once('/').unwrap_or((after_colon, ""));
        let is_port = scheme_and_rest.is_some() && first.bytes().all(|byte| byte.is_ascii_digit());
        (host, if is_port { path } else { after_colon })
    }
}

/// Drops the parts that Azure DevOps and Bitbucket Server add to a repository's path for one protocol only.
fn without_protocol_parts(host: &str, path: &str) -> String {
    if host == "dev.azure.com" {
        return path.strip_prefix("v3/").unwrap_or(path).replace("/_git/", "/");
    }
    let in_bitbucket_project = path.strip_prefix("scm/").filter(|rest| rest.contains('/'));
    in_bitbucket_project.unwrap_or(path).to_owned()
}

/// The repository that the user has at hand, with the addresses and branches that mean its working tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnRepository {
    /// The working tree, or the side of a comparison that stands in for it.
    pub checkout: Checkout,
    addresses: Vec<RepoUrl>,
    branches: Vec<String>,
    /// Whether the folder is a git clone, in which other revisions can be looked up.
    is_clone: bool,
}

impl OwnRepository {
    /// A repository that no address names yet.
    pub fn new(checkout: Checkout, is_clone: bool) -> OwnRepository {
        OwnRepository { checkout, addresses: Vec::new(), branches: Vec::new(), is_clone }
    }

    /// Lets one more address mean this repository.
    pub fn add_address(&mut self, url: &str) {
        if !url.is_empty() {
            self.addresses.push(RepoUrl::parse(url));
        }
    }

    /// Lets one more branch mean the working tree.
    pub fn add_branch(&mut self, branch: &str) {
        self.branches.push(short_branch(branch).to_owned());
    }

    /// Whether the same addresses and branches mean both. Their files may differ.
    pub fn has_same_names(&self, other: &OwnRepository) -> bool {
        let OwnRepository { checkout, addresses, branches, is_clone } = self;
        (addresses, branches, is_clone) == (&other.addresses, &other.branches, &other.is_clone)
            && checkout.commit == other.checkout.commit
    }

    /// Whether the address names this repository. The path of a source never decides: others have the same folders.
    pub fn has_address(&self, url: &str) -> bool {
        self.addresses.contains(&RepoUrl::parse(url))
    }

    /// Whether a revision of this repository means the working tree. Any other one is pinned.
    pub fn tracks(&self, revision: &str) -> bool {
        let branch = short_branch(revision);
        matches!(branch, "" | "HEAD") || self.branches.iter().any(|own| own == branch)
    }

    /// Whether a source with this address and revision is read from the working tree.
    pub fn is_working_tree(&self, url: &str, revision: &str) -> bool {
        self.tracks(revision) && self.has_address(url)
    }

    /// The files of any git repository at a revision. A pinned one of this repository comes from the clone if that
    /// has it, and is fetched otherwise.
    pub fn resolve(&self, url: &str, revision: &str, world: &dyn World) -> Result<Checkout> {
        if !self.has_address(url) {
            return world.git(url, revision);
        }
        if self.tracks(revision) {
            return Ok(self.checkout.clone());
        }
        if self.is_clone
            && let Some(pinned) = world.pinned_revision(&self.checkout.root, revision)?
        {
            return Ok(pinned);
        }
        let not_in_clone = format!("this clone has no revision `{revision}`, so the remote was asked");
        world.git(url, revision).map_err(|error| error.note(not_in_clone))
    }
}

/// A branch's name without `refs/heads/`.
pub fn short_branch(revision: &str) -> &str {
    let revision = revision.trim();
    revision.strip_prefix("refs/heads/").unwrap_or(revision)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_is_equal() {
        let families: [&[&str]; 4] = [
            &[
                "https://git.example.com/team/repo",
                " HTTPS://me:p@ss@Git.Example.com:8443/Team/Repo.git/ ",
                "ssh://git@git.example.com:22/team/repo.git",
                "ssh://git@git.example.com:team/repo",
                "ssh://git@ssh.git.example.com:443/team/repo",
                "git@git.example.com:team/repo.git",
                "git@git.example.com:/team/repo",
                "git@git.example.com/team/repo",
                "git.example.com/team/repo",
                "https://git.example.com/scm/team/repo.git",
            ],
            &["https://org@dev.azure.com/org/project/_git/repo", "git@ssh.dev.azure.com:v3/org/project/repo"],
            &["file:///srv/repo.git", "/srv/repo"],
            &["http://[::1]:8080/repo", "ssh://git@[::1]/repo.git"],
        ];
        for family in families {
            family.iter().for_each(|url| assert_eq!(RepoUrl::parse(url), RepoUrl::parse(family[0]), "{url}"));
        }
    }

    #[test]
    fn another_host_or_path_is_another_repository() {
        let own = RepoUrl::parse("https://git.example.com/team/repo");
        for url in
            ["https://git.example.org/team/repo", "git@git.example.com:fork/repo", "git@git.example.com:22/team/repo"]
        {
            assert_ne!(RepoUrl::parse(url), own, "{url}");
        }
    }
}
