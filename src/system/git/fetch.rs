//! Git's smart HTTP protocol, as far as fetching one commit takes it: list the references, ask for a pack. It goes
//! through our own client, so that the rules on hosts and credentials hold; libgit2 reads the pack.

use bstr::ByteSlice;

use crate::formats::semver;
use crate::model::{Result, bail, error};
use crate::system::http::{Request, Response};

const LISTING: &str = "/info/refs?service=git-upload-pack";
/// Some servers speak the protocol only to a client that calls itself git.
const AGENT: &str = "git/2.0 (pattern)";
/// We ask for those that the server offers. Azure's insists on `multi_ack_detailed`.
const FEATURES: [&str; 4] = ["multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress"];

/// Sends a request with whatever credentials its address has.
pub type Send<'a> = &'a dyn Fn(Request) -> Result<Response>;

/// What a server says that it has.
pub struct Listing {
    /// The repository, after redirects.
    url: String,
    /// Name and commit. An annotated tag is listed with the commit that it names.
    references: Vec<(String, String)>,
    features: Vec<String>,
}

/// The next packet's content, which is empty for a flush; `None` at the end, or where no packet starts.
fn next_packet<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::from_str_radix(rest.get(..4)?.to_str().ok()?, 16).ok()?;
    let (packet, after) = rest.split_at_checked(length.max(4))?;
    *rest = after;
    Some(&packet[4..])
}

fn packet(line: &str) -> String {
    format!("{:04x}{line}\n", line.len() + 5)
}

impl Listing {
    pub fn of(url: &str, send: Send<'_>) -> Result<Listing> {
        let url = url.trim_end_matches('/');
        let request = Request::get(&format!("{url}{LISTING}"))?.header("user-agent", AGENT).compressed();
        let asked = request.address().full();
        let response = send(request)?;
        let mut rest = &response.body[..];
        if !next_packet(&mut rest).is_some_and(|first| first.starts_with(b"# service=git-upload-pack")) {
            bail!("`{}` does not answer as a git server", response.address);
        }
        let answered = response.address.full();
        let moved = answered.strip_suffix(LISTING).filter(|_| answered != asked);
        let mut listing = Listing { url: moved.unwrap_or(url).into(), references: Vec::new(), features: Vec::new() };
        while let Some(line) = next_packet(&mut rest) {
            let line = line.to_str_lossy();
            let (reference, features) = line.trim_end().split_once('\0').unwrap_or((line.trim_end(), ""));
            listing.features.extend(features.split_whitespace().map(String::from));
            let Some((commit, name)) = reference.split_once(' ').filter(|(id, _)| super::is_commit(id)) else {
                continue;
            };
            match (name.strip_suffix("^{}"), listing.references.last_mut()) {
                (Some(tag), Some(last)) if last.0 == tag => last.1 = commit.into(),
                (Some(_), _) => {}
                (None, _) => listing.references.push((name.into(), commit.into())),
            }
        }
        Ok(listing)
    }

    /// The commit that Argo CD takes: of the highest tag in a range, else of `HEAD`, a full name, a branch or a tag.
    pub fn commit_of(&self, revision: &str) -> Option<&str> {
        let tags = self.references.iter().filter_map(|(name, _)| name.strip_prefix("refs/tags/"));
        let found = match semver::highest_in_range(revision, tags) {
            Some(tag) => self.find(tag, &["refs/tags/"]),
            None => self.find(revision, &["", "refs/heads/", "refs/tags/", "refs/"]),
        };
        found.map(|(_, commit)| commit.as_str())
    }

    /// The full name and the commit of the reference that `git fetch` takes for a name.
    pub fn fetched_for(&self, name: &str) -> Option<&(String, String)> {
        self.find(name, &["", "refs/", "refs/tags/", "refs/heads/"])
    }

    /// The reference that has the name after the first of the prefixes that gives one.
    fn find(&self, name: &str, prefixes: &[&str]) -> Option<&(String, String)> {
        let under = |prefix: &&str| self.references.iter().find(|(full, _)| full.strip_prefix(prefix) == Some(name));
        prefixes.iter().find_map(under)
    }

    /// The names of the branches and tags.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.references.iter().map(|(name, _)| name);
        names.filter_map(|name| name.strip_prefix("refs/heads/").or_else(|| name.strip_prefix("refs/tags/")))
    }

    /// A pack with one commit and its files.
    pub fn pack_of(&self, commit: &str, send: Send<'_>) -> Result<Vec<u8>> {
        self.pack(&[commit], self.offers("shallow"), send)
    }

    /// A pack with the history of every branch and tag.
    pub fn whole_pack(&self, send: Send<'_>) -> Result<Vec<u8>> {
        let is_own = |name: &str| name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
        let mut tips: Vec<&str> =
            self.references.iter().filter(|(name, _)| is_own(name)).map(|(_, id)| &**id).collect();
        tips.sort_unstable();
        tips.dedup();
        self.pack(&tips, false, send)
    }

    fn offers(&self, feature: &str) -> bool {
        self.features.iter().any(|offered| offered == feature)
    }

    fn pack(&self, commits: &[&str], is_shallow: bool, send: Send<'_>) -> Result<Vec<u8>> {
        let mut features: String =
            FEATURES.iter().filter(|name| self.offers(name)).flat_map(|name| [" ", name]).collect();
        features += if is_shallow { " shallow" } else { "" };
        let mut body: String =
            commits.iter().map(|commit| packet(&format!("want {commit}{}", std::mem::take(&mut features)))).collect();
        body.extend(is_shallow.then(|| packet("deepen 1")));
        body.extend(["0000".into(), packet("done")]);
        let request = Request::get(&format!("{}/git-upload-pack", self.url))?
            .post("application/x-git-upload-pack-request", body)
            .header("accept", "application/x-git-upload-pack-result")
            .header("user-agent", AGENT);
        let response = send(request)?;
        let (mut rest, mut pack) = (&response.body[..], Vec::new());
        while let Some(packet) = next_packet(&mut rest) {
            match packet {
                [1, data @ ..] => pack.extend_from_slice(data),
                [3, why @ ..] | [b'E', b'R', b'R', b' ', why @ ..] => {
                    bail!("`{}` refused: {}", response.address, why.trim().as_bstr())
                }
                _ => {}
            }
        }
        // Without a side band the pack follows the packets as it is.
        pack.extend_from_slice(rest);
        pack.starts_with(b"PACK").then_some(pack).ok_or_else(|| error!("`{}` sent no commit", response.address))
    }
}
