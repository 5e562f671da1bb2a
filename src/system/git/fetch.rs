//! Git's wire protocol, as far as fetching one commit takes it: read the list of references, ask for a pack, and take
//! it out of the answer. It is the same over HTTPS and SSH, and knows nothing of either; libgit2 reads the pack.

use std::fmt::Display;

use bstr::ByteSlice;

use crate::formats::semver;
use crate::model::{FastMap, Result, bail, error};

/// The packet that ends a list. As a whole request, it asks for nothing.
pub const FLUSH: &str = "0000";
/// What the first packet says over HTTP.
pub const HTTP_GREETING: &[u8] = b"# service=git-upload-pack";
/// We ask for those that the server offers. Azure's insists on `multi_ack_detailed`.
const FEATURES: [&str; 4] = ["multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress"];

/// What a server says that it has.
pub struct Listing {
    /// Name and commit. An annotated tag is listed with the commit that it names.
    references: Vec<(String, String)>,
    /// The objects of the annotated tags, by their commit. Over SSH a server hands out only what it lists first, which
    /// is the tag and not its commit.
    tag_objects: FastMap<String, String>,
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

/// Whether the bytes so far reach to the end of a list of references. Over SSH the server then waits for a request.
pub fn has_whole_listing(mut received: &[u8]) -> bool {
    received.ends_with(FLUSH.as_bytes()) && std::iter::from_fn(|| next_packet(&mut received)).any(<[u8]>::is_empty)
}

impl Listing {
    /// Reads what a server says first.
    pub fn read(mut rest: &[u8]) -> Result<Listing> {
        let mut listing = Listing { references: Vec::new(), tag_objects: FastMap::default(), features: Vec::new() };
        while let Some(line) = next_packet(&mut rest) {
            let line = line.to_str_lossy();
            if let Some(why) = line.strip_prefix("ERR ") {
                bail!("the git server refused: {}", why.trim());
            }
            let (reference, features) = line.trim_end().split_once('\0').unwrap_or((line.trim_end(), ""));
            listing.features.extend(features.split_whitespace().map(String::from));
            let Some((commit, name)) = reference.split_once(' ').filter(|(id, _)| super::is_commit(id)) else {
                continue;
            };
            match (name.strip_suffix("^{}"), listing.references.last_mut()) {
                (Some(tag), Some(last)) if last.0 == tag => {
                    listing.tag_objects.insert(commit.into(), std::mem::replace(&mut last.1, commit.into()));
                }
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

    /// The request for one commit and its files.
    pub fn request_for(&self, commit: &str) -> String {
        self.request(&[commit], self.offers("shallow"))
    }

    /// The request for the history of every branch and tag.
    pub fn request_for_all(&self) -> String {
        let is_own = |name: &str| name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
        let mut tips: Vec<&str> =
            self.references.iter().filter(|(name, _)| is_own(name)).map(|(_, id)| &**id).collect();
        tips.sort_unstable();
        tips.dedup();
        self.request(&tips, false)
    }

    fn offers(&self, feature: &str) -> bool {
        self.features.iter().any(|offered| offered == feature)
    }

    fn request(&self, commits: &[&str], is_shallow: bool) -> String {
        let mut features: String =
            FEATURES.iter().filter(|name| self.offers(name)).flat_map(|name| [" ", name]).collect();
        features += if is_shallow { " shallow" } else { "" };
        let wanted = commits.iter().map(|commit| self.tag_objects.get(*commit).map_or(*commit, String::as_str));
        let mut body: String =
            wanted.map(|object| packet(&format!("want {object}{}", std::mem::take(&mut features)))).collect();
        if is_shallow {
            body += &packet("deepen 1");
        }
        body + FLUSH + &packet("done")
    }
}

/// The pack in a server's answer to a request.
pub fn read_pack(mut rest: &[u8], server: &dyn Display) -> Result<Vec<u8>> {
    let mut pack = Vec::new();
    while let Some(packet) = next_packet(&mut rest) {
        match packet {
            [1, data @ ..] => pack.extend_from_slice(data),
            [3, why @ ..] | [b'E', b'R', b'R', b' ', why @ ..] => bail!("`{server}` refused: {}", why.trim().as_bstr()),
            _ => {}
        }
    }
    // Without a side band the pack follows the packets as it is.
    pack.extend_from_slice(rest);
    pack.starts_with(b"PACK").then_some(pack).ok_or_else(|| error!("`{server}` sent no commit"))
}
