//! Git's transport over SSH, with no `ssh` program: russh speaks the protocol, and this module supplies what OpenSSH
//! would read from the user's files.
//!
//! Nothing is asked at a terminal and nothing is written. A host key that the user's files do not list is refused.

mod config;
mod known_hosts;
mod login;
mod session;

use std::path::PathBuf;

use self::config::Config;
pub use self::session::{Failure, upload_pack};
use super::http::{Origin, split_port};
use super::variable;
use crate::formats::url::unescape;
use crate::model::{Result, error};

const USUAL_PORT: u16 = 22;

/// A repository's address as it is written: `ssh://user@host:port/path`, or `user@host:path`.
#[derive(Debug, PartialEq)]
pub struct Address {
    user: Option<String>,
    host: String,
    port: Option<u16>,
    path: String,
}

impl Address {
    /// `None` if the text is no SSH address, or one that cannot be right.
    pub fn parse(url: &str) -> Option<Address> {
        let url = url.trim();
        let (authority, path) = match url.split_once("://") {
            Some(("ssh", rest)) => {
                let (authority, path) = rest.split_at(rest.find('/')?);
                let path = String::from_utf8(unescape(path.as_bytes()).ok()?).ok()?;
                (authority, path.strip_prefix("/~").map_or(path.clone(), |rest| format!("~{rest}")))
            }
            Some(_) => return None,
            None => {
                let after_ipv6 = url.find(']').unwrap_or(0);
                let (authority, path) = url.split_at(after_ipv6 + url[after_ipv6..].find(':')?);
                // Argo CD demands the user here too. Without one, `host:5000/charts` would be a registry.
                (Some(authority).filter(|authority| authority.contains('@'))?, path[1..].to_owned())
            }
        };

        let (user, authority) = authority.rsplit_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
        let (host, port) = split_port(authority)?;
        // The user's name can become a part of a key file's path, and the repository's path an argument on the server.
        let is_name = |user: &str| user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+@".contains(&byte));
        let is_path = !path.is_empty() && !path.starts_with('-') && !path.contains(char::is_control);
        (user.is_none_or(is_name) && is_path).then(|| Address { user: user.map(String::from), host, port, path })
    }
}

/// An address with all that the user's configuration says about its host.
pub struct Target {
    /// The host as the address names it, which may be an alias.
    alias: String,
    host: String,
    port: u16,
    user: String,
    path: String,
    config: Config,
}

impl Target {
    /// Reads `~/.ssh/config` for the address.
    pub fn of(address: Address) -> Result<Target> {
        let config = Config::for_host(&address.host)?;
        let host = config.host_name(&address.host);
        let port = match (address.port, config.first("port")) {
            (Some(port), _) => port,
            (None, Some(text)) => text.parse().map_err(|_| error!("`Port {text}` in `~/.ssh/config` is no port"))?,
            (None, None) => USUAL_PORT,
        };
        let user = address.user.or_else(|| config.first("user").map(String::from)).unwrap_or_else(local_user);
        Ok(Target { alias: address.host, host, port, user, path: address.path, config })
    }

    /// The server under both of its names. The operator may allow either, since the user's own file links them.
    pub fn origins(&self) -> [Origin; 2] {
        [&self.host, &self.alias].map(|host| Origin { is_secure: true, host: host.clone(), port: self.port })
    }

    /// A path from the configuration, with `~` and OpenSSH's `%` tokens put in.
    fn expand(&self, written: &str) -> PathBuf {
        let home = super::in_home("").unwrap_or_default();
        let mut pieces = written.split('%');
        let mut path = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (token, rest) = piece.split_at_checked(1).unwrap_or(("", piece));
            match token {
                "d" => path += &home.to_string_lossy(),
                "h" => path += &self.host,
                "n" => path += &self.alias,
                "p" => path += &self.port.to_string(),
                "r" => path += &self.user,
                "u" => path += &local_user(),
                other => path.extend(["%", other]),
            }
            path += rest;
        }
        path.strip_prefix("~/").map_or_else(|| PathBuf::from(&path), |rest| home.join(rest))
    }

    /// The command for the server's shell, quoted as git quotes it.
    fn command(&self) -> String {
        format!("git-upload-pack '{}'", self.path.replace('\'', r"'\''").replace('!', r"'\!'"))
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.user, self.host)?;
        if self.port == USUAL_PORT { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

fn local_user() -> String {
    ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(variable).unwrap_or_else(|| "git".into())
}

/// Whether a name fits a list of OpenSSH's patterns: one of them matches, and none that starts with `!` does.
fn fits<'a>(patterns: impl IntoIterator<Item = &'a str>, name: &str) -> bool {
    let mut has_match = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(excluded) if matches(excluded, name) => return false,
            Some(_) => {}
            None => has_match |= matches(pattern, name),
        }
    }
    has_match
}

/// `*` stands for any text and `?` for one character. Case does not count.
fn matches(pattern: &str, name: &str) -> bool {
    // Whether the pattern so far matches the start of the name, for each length of that start.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for wanted in pattern.bytes() {
        if wanted == b'*' {
            let first = reached.iter().position(|is_reached| *is_reached).unwrap_or(reached.len());
            reached[first..].fill(true);
            continue;
        }
        for (index, byte) in name.bytes().enumerate().rev() {
            reached[index + 1] = reached[index] && (wanted == b'?' || wanted.eq_ignore_ascii_case(&byte));
        }
        reached[0] = false;
    }
    reached[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_split_as_in_git() {
        for (url, user, host, port, path) in [
            ("git@A.example:team/app.git", Some("git"), "a.example", None, "team/app.git"),
            ("me@work:/srv/app", Some("me"), "work", None, "/srv/app"),
            ("git@[::1]:app", Some("git"), "::1", None, "app"),
            ("ssh://me@a.example:7999/my%20app", Some("me"), "a.example", Some(7999), "/my app"),
            ("ssh://a.example/~me/app", None, "a.example", None, "~me/app"),
        ] {
            let expected = Address { user: user.map(String::from), host: host.into(), port, path: path.into() };
            assert_eq!(Address::parse(url), Some(expected));
        }
        for url in [
            "https://a.example/app",
            "a.example/app",
            "a.example:5000/b",
            "git@a.example:-x",
            "../x@a:b",
            "ssh://a/b%0Ac",
        ] {
            assert_eq!(Address::parse(url), None, "{url}");
        }
    }

    #[test]
    fn patterns_match_as_in_openssh() {
        assert!(fits(["other", "*.Example"], "a.b.example") && fits(["git?"], "git1") && fits(["*"], ""));
        assert!(!fits(["*.example", "!a.*"], "a.example") && !fits(["!a"], "b") && !fits(["git?"], "git"));
    }
}
