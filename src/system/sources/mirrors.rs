//! Where an address really leads.

use super::lock::conceal_query;
use crate::formats::repository_url::{normalize, ssh_as_https, without_credentials};
use crate::model::{Result, TreePath};

/// As a mirror's address: every host, each in the folder of its name. `pattern vendor` writes that layout.
pub const EVERYTHING: &str = "*";

#[derive(Clone)]
pub enum Location {
    Folder(TreePath),
    Url(String),
}

/// By normalised address. Of equal ones, the first wins.
#[derive(Default)]
pub struct Mirrors(Vec<(String, Location)>);

impl Mirrors {
    pub fn add(&mut self, url: &str, mirror: Location) {
        self.0.push((repository_key(url), mirror));
    }

    /// The mirror of a chart or git repository: its own, or a place below that of the longest part of its address.
    pub fn of_repository(&self, url: &str) -> Result<Option<Location>> {
        self.find(&repository_key(url))
    }

    pub fn of_file(&self, url: &str) -> Result<Option<Location>> {
        self.find(&without_credentials(url))
    }

    /// Only a registry can stand in for a registry.
    pub fn of_image(&self, repository: &str) -> Option<String> {
        self.matching(repository).find_map(|(mirror, rest)| match mirror {
            Location::Url(url) => url.strip_prefix("oci://").map(|registry| below(registry, &rest)),
            Location::Folder(_) => None,
        })
    }

    fn find(&self, url: &str) -> Result<Option<Location>> {
        let place = |(mirror, rest): (&Location, String)| match mirror {
            Location::Folder(folder) => {
                // `vendor` conceals a query in a name. A folder that release 0.1.0 or a person made has it as written.
                let concealed = folder.join(&format!("./{}", conceal_query(&rest)))?;
                let as_written = || folder.join(&format!("./{rest}")).ok().filter(TreePath::exists);
                Ok(Location::Folder(if concealed.exists() { concealed } else { as_written().unwrap_or(concealed) }))
            }
            Location::Url(base) => Ok(Location::Url(below(base, &rest))),
        };
        self.matching(url).next().map(place).transpose()
    }

    /// The closest first, each with the rest of the address.
    fn matching(&self, url: &str) -> impl Iterator<Item = (&Location, String)> {
        let rest_after = |address: &str| {
            if address == EVERYTHING {
                return Some(path_in_vendor(url));
            }
            let (_, rest) =
                url.split_at_checked(address.len()).filter(|(start, _)| start.eq_ignore_ascii_case(address))?;
            rest.strip_prefix('/').or(rest.is_empty().then_some(rest)).map(String::from)
        };
        let mut found: Vec<_> =
            self.0.iter().filter_map(|(address, mirror)| Some((address.len(), mirror, rest_after(address)?))).collect();
        found.sort_by_key(|(length, ..)| std::cmp::Reverse(*length));
        found.into_iter().map(|(_, mirror, rest)| (mirror, rest))
    }
}

fn below(base: &str, rest: &str) -> String {
    if rest.is_empty() { base.to_owned() } else { format!("{}/{rest}", base.trim_end_matches('/')) }
}

/// The one spelling of a repository's address.
pub fn repository_key(url: &str) -> String {
    normalize(&without_credentials(ssh_as_https(url).as_deref().unwrap_or(url)))
}

/// `https://host:8443/a/b` lies at `host_8443/a/b`.
pub fn path_in_vendor(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    host.to_ascii_lowercase().replace(':', "_") + path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_mirror_answers() {
        let mut mirrors = Mirrors::default();
        for (url, mirror) in [("*", "all"), ("https://a.example", "host"), ("git@a.example:Team/x.git", "own")] {
            mirrors.add(url, Location::Url(mirror.into()));
        }
        for (url, expected) in [
            ("https://me:pw@a.example/team/x/", "own"),
            ("ssh://git@a.example:22/team/x.git", "own"),
            ("https://a.example/team/xy", "host/team/xy"),
            ("oci://a.example.org:5000/charts", "all/a.example.org_5000/charts"),
        ] {
            assert!(matches!(mirrors.of_repository(url), Ok(Some(Location::Url(found))) if found == expected), "{url}");
        }
    }
}
