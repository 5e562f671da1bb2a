//! The host keys that the user trusts for one server.

use std::path::PathBuf;

use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::{Algorithm, HashAlg, PublicKey};
use sha1::Sha1;

use super::session::Failure;
use super::{Target, USUAL_PORT, fits};
use crate::model::{Result, error};
use crate::system::{disk, variable};

const USER_FILES: [&str; 2] = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const GLOBAL_FILES: [&str; 1] = ["/etc/ssh/ssh_known_hosts"];

/// The lines of the `known_hosts` files that name one server.
pub(super) struct KnownKeys {
    /// As the files write it: `host`, or `[host]:port`.
    name: String,
    /// The command that prints the server's keys.
    scan_command: String,
    entries: Vec<Entry>,
}

struct Entry {
    marker: Marker,
    key: PublicKey,
    /// As `file:line`.
    place: String,
}

#[derive(PartialEq)]
enum Marker {
    None,
    Revoked,
    Authority,
}

impl KnownKeys {
    pub fn of(target: &Target) -> Result<KnownKeys> {
        let name = match (target.config.first("hostkeyalias"), target.port) {
            (Some(alias), _) => alias.to_lowercase(),
            (None, USUAL_PORT) => target.host.clone(),
            (None, port) => format!("[{}]:{port}", target.host),
        };

        let mut entries = Vec::new();
        for file in files(target).into_iter().filter(|file| file.is_file()) {
            let bytes = disk::read_if_present(&file)?.unwrap_or_default();
            for (index, line) in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().enumerate() {
                if let Some((marker, key)) = read_line(line, &name) {
                    entries.push(Entry { marker, key, place: format!("{}:{}", file.display(), index + 1) });
                }
            }
        }
        Ok(KnownKeys { name, scan_command: format!("ssh-keyscan -p {} {}", target.port, target.host), entries })
    }

    /// Whether a key of this kind is listed. A server has several, and must be asked for one that we can check.
    pub fn has_kind(&self, algorithm: &Algorithm) -> bool {
        let is_same_kind = |own: Algorithm| own == *algorithm || (own.is_rsa() && algorithm.clone().is_rsa());
        self.with(Marker::None).any(|entry| is_same_kind(entry.key.algorithm()))
    }

    /// Fails unless the server's key is listed, and not revoked.
    pub fn check(&self, presented: &PublicKey) -> Result<(), Failure> {
        let is_presented = |entry: &&Entry| entry.key.key_data() == presented.key_data();
        let shown =
            format!("the server showed the {} key {}", presented.algorithm(), presented.fingerprint(HashAlg::Sha256));
        let name = &self.name;

        if let Some(entry) = self.with(Marker::Revoked).find(is_presented) {
            return Err(Failure::Distrusted(
                error!("the host key of `{name}` is revoked in `{}`", entry.place).note(shown),
            ));
        }
        if self.with(Marker::None).any(|entry| is_presented(&entry)) {
            return Ok(());
        }
        if let Some(entry) = self.with(Marker::None).next() {
            let error = error!("the host key of `{name}` has changed: it is not the one in `{}`", entry.place);
            return Err(Failure::Distrusted(error.note(shown).hint(
                "someone may be intercepting the connection; replace that line only if the server's owner confirms the key",
            )));
        }

        let mut error = error!("the host key of `{name}` is unknown: no `known_hosts` file lists it").note(shown);
        if let Some(entry) = self.with(Marker::Authority).next() {
            error = error.note(format!("`@cert-authority` in `{}` is not supported", entry.place));
        }
        let advice =
            format!("if the server's owner confirms that key, run `{} >> ~/.ssh/known_hosts`", self.scan_command);
        Err(Failure::Other(error.into_unavailable().hint(advice)))
    }

    fn with(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.marker == marker)
    }
}

/// OpenSSH's files, and those in `SSH_KNOWN_HOSTS`, which Argo CD's git library reads.
fn files(target: &Target) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = variable("SSH_KNOWN_HOSTS").iter().flat_map(std::env::split_paths).collect();
    for (keyword, usual) in [("userknownhostsfile", &USER_FILES[..]), ("globalknownhostsfile", &GLOBAL_FILES)] {
        match target.config.words(keyword) {
            Some(named) => files.extend(named.iter().map(|path| target.expand(path))),
            None => files.extend(usual.iter().map(|path| target.expand(path))),
        }
    }
    files
}

/// The key of a line that is about this server. As in OpenSSH, a line that cannot be read is passed over.
fn read_line(line: &str, name: &str) -> Option<(Marker, PublicKey)> {
    let mut words = line.split_whitespace();
    let (marker, hosts) = match words.next()? {
        "@revoked" => (Marker::Revoked, words.next()?),
        "@cert-authority" => (Marker::Authority, words.next()?),
        comment if comment.starts_with('#') => return None,
        hosts => (Marker::None, hosts),
    };
    let is_about_server = match hosts.strip_prefix("|1|") {
        Some(hashed) => is_hash_of(hashed, name)?,
        None => fits(hosts.split(','), name),
    };
    if !is_about_server {
        return None;
    }
    let key = PublicKey::from_openssh(&format!("{} {}", words.next()?, words.next()?));
    Some((marker, key.ok()?))
}

/// `HashKnownHosts` writes a name as `SALT|HASH`.
fn is_hash_of(hashed: &str, name: &str) -> Option<bool> {
    let (salt, hash) = hashed.split_once('|')?;
    let mac = Hmac::<Sha1>::new_from_slice(&BASE64.decode(salt.as_bytes()).ok()?).ok()?;
    Some(mac.chain_update(name).verify_slice(&BASE64.decode(hash.as_bytes()).ok()?).is_ok())
}
