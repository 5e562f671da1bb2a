//! An HTTP address, split once, so that the host that is checked is the host that is contacted.

use std::fmt;
use std::net::IpAddr;

use ureq::http::Uri;

use crate::formats::repository_url::redacted;
use crate::formats::url::unescape;
use crate::model::{Result, error};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub is_secure: bool,
    /// In lower case; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
}

impl Origin {
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

/// The host, with its port unless that is the usual one.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') { write!(f, "[{}]", self.host) } else { f.write_str(&self.host) }?;
        if self.port == usual_port(self.is_secure) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

fn usual_port(is_secure: bool) -> u16 {
    if is_secure { 443 } else { 80 }
}

#[derive(Clone)]
pub struct Address {
    pub origin: Origin,
    /// The path and query, escaped.
    target: String,
    /// The `user:password` that was written before the host.
    login: Option<Vec<u8>>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Address> {
        let invalid = |why: &str| error!("`{}` is not an HTTP address: {why}", redacted(url));
        let (is_secure, rest) = match url.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            _ => return Err(invalid("it does not start with `https://`")),
        };
        let (authority, target) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, authority) = match authority.rsplit_once('@') {
            Some((login, authority)) => (Some(unescape(login.as_bytes())?), authority),
            None => (None, authority),
        };
        let (host, port) = split_port(authority).ok_or_else(|| invalid("its host or port is invalid"))?;
        let origin = Origin { is_secure, host, port: port.unwrap_or(usual_port(is_secure)) };
        Ok(Address { origin, target: clean_target(target), login })
    }

    /// Where a link or a redirect leads from here.
    pub fn follow(&self, link: &str) -> Result<Address> {
        if crate::formats::repository_url::has_scheme(link) {
            return Address::parse(link);
        }
        if link.starts_with("//") {
            return Address::parse(&format!("{}:{link}", self.scheme()));
        }
        let path = self.path();
        let target = match link.bytes().next() {
            Some(b'/') => link.to_owned(),
            Some(b'?') => format!("{path}{link}"),
            _ => format!("{}{link}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)]),
        };
        Ok(Address { target: clean_target(&target), ..self.clone() })
    }

    pub fn login(&self) -> Option<&[u8]> {
        self.login.as_deref()
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    fn scheme(&self) -> &'static str {
        if self.origin.is_secure { "https" } else { "http" }
    }

    /// With the query, which may hold a token: not for messages.
    pub fn full(&self) -> String {
        format!("{}://{}{}", self.scheme(), self.origin, self.target)
    }

    pub(super) fn uri(&self) -> Result<Uri> {
        self.full().parse().map_err(|cause| error!("`{self}` is not an HTTP address: {cause}"))
    }
}

/// Without credentials and query.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redacted(&self.full()))
    }
}

/// `host`, `host:port` or `[v6]:port`.
pub fn split_port(authority: &str) -> Option<(String, Option<u16>)> {
    let (host, port) = match authority.strip_prefix('[') {
        Some(rest) => rest.split_once(']').filter(|(host, _)| host.parse::<std::net::Ipv6Addr>().is_ok())?,
        None => Some(authority.split_at(authority.find(':').unwrap_or(authority.len()))).filter(|(host, _)| {
            !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        })?,
    };
    let port = if port.is_empty() { None } else { Some(port.strip_prefix(':')?.parse().ok()?) };
    Some((host.to_ascii_lowercase(), port))
}

/// Drops the fragment, resolves `.` and `..`, and escapes what a request line cannot hold.
fn clean_target(target: &str) -> String {
    let target = target.split('#').next().unwrap_or_default();
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let mut parts = Vec::new();
    for part in path.split('/').skip(1) {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    escape_unless(&format!("/{}{query}", parts.join("/")), b"%/?:@!$&'()*+,;=[]")
}

/// Text as one segment of a path, or as one value of a query.
pub fn escape(text: &str) -> String {
    escape_unless(text, b"")
}

fn escape_unless(text: &str, kept: &[u8]) -> String {
    String::from_utf8(crate::formats::url::escape(text.as_bytes(), kept)).expect("escaped text is ASCII")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_resolve_as_in_a_browser() {
        let base = Address::parse("HTTPS://me:pw@Example.com:443/a/b/index.yaml?k=1#top").unwrap();
        for (link, expected) in [
            ("x 1.tgz", "https://example.com/a/b/x%201.tgz"),
            ("../x?y=/../z", "https://example.com/a/x?y=/../z"),
            ("/x", "https://example.com/x"),
            ("?n=2", "https://example.com/a/b/index.yaml?n=2"),
            ("//other:8443", "https://other:8443/"),
            ("http://[::1]:81/x", "http://[::1]:81/x"),
        ] {
            assert_eq!(base.follow(link).unwrap().full(), expected);
        }
        assert_eq!(base.to_string(), "https://example.com/a/b/index.yaml?…");
    }

    #[test]
    fn odd_hosts_are_refused() {
        for url in ["ftp://a", "https://", "https://a b", "https://a:x", "https://a:99999", "https://a\\b", "a/b"] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }
}
