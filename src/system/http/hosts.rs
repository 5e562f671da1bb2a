//! Lists of hosts: those that a run may contact, and those that it reaches without the proxy.

use std::net::IpAddr;

use super::address::{Origin, split_port};
use crate::model::{Result, error};

/// The host that Helm and Docker contact for Docker Hub.
pub const DOCKER_HUB: &str = "registry-1.docker.io";

/// Whether the host is one of Docker Hub's names, which all mean one registry.
pub fn is_docker_hub(host: &str) -> bool {
    matches!(host, "docker.io" | "index.docker.io" | DOCKER_HUB)
}

/// What `PATTERN_ALLOW_HOSTS` names. The default allows nothing.
#[derive(Clone, Default)]
pub struct AllowedHosts(Vec<(String, Option<u16>)>);

impl AllowedHosts {
    /// `host`, `host:port`, `*.domain` or `*`, between commas or spaces. A host without a port means any port.
    pub fn parse(list: &str) -> Result<AllowedHosts> {
        let entry = |text: &str| {
            let (wildcard, rest) = text.strip_prefix("*.").map_or(("", text), |domain| ("*.", domain));
            let parsed = if text == "*" { Some((text.to_owned(), None)) } else { split_port(rest) };
            parsed.map(|(host, port)| (format!("{wildcard}{host}"), port)).ok_or_else(|| {
                error!("`PATTERN_ALLOW_HOSTS` has an entry that is no host")
                    .hint("write `charts.example.com,registry.example.com:5000,*.example.org`, with no scheme or path")
            })
        };
        entries(list).map(entry).collect::<Result<_>>().map(AllowedHosts)
    }

    pub fn extend(&mut self, origins: impl IntoIterator<Item = Origin>) {
        self.0.extend(origins.into_iter().map(|origin| (origin.host, Some(origin.port))));
    }

    pub fn allows(&self, origin: &Origin) -> bool {
        self.0.iter().any(|(host, port)| {
            let matches = host.strip_prefix('*').map_or(*host == origin.host, |ending| origin.host.ends_with(ending));
            let is_other_name = is_docker_hub(host) && is_docker_hub(&origin.host);
            (matches || is_other_name) && port.is_none_or(|port| port == origin.port)
        })
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ', '\n', '\t']).filter(|entry| !entry.is_empty())
}

/// The proxy for `origin`, by the rules of Go's `httpproxy`, which helm and kubectl follow.
pub(super) fn proxy_for(origin: &Origin, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_ascii_lowercase()));
    let proxy = either_case(if origin.is_secure { "HTTPS_PROXY" } else { "HTTP_PROXY" })?;
    let exempt = either_case("NO_PROXY").unwrap_or_default();
    (!origin.is_loopback() && !entries(&exempt).any(|entry| exempts(entry, origin))).then_some(proxy)
}

fn exempts(entry: &str, origin: &Origin) -> bool {
    let (network, length) = entry.split_once('/').unwrap_or((entry, "128"));
    if let (Ok(network), Ok(length)) = (network.parse::<IpAddr>(), length.parse::<u32>()) {
        return match (network, origin.host.parse()) {
            (IpAddr::V4(a), Ok(IpAddr::V4(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= length.min(32),
            (IpAddr::V6(a), Ok(IpAddr::V6(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= length,
            _ => false,
        };
    }
    let Some((domain, port)) = split_port(entry.trim_start_matches('*')) else { return entry == "*" };
    let matches = origin.host == domain || origin.host.ends_with(&format!(".{}", domain.trim_start_matches('.')));
    matches && port.is_none_or(|port| port == origin.port)
}

#[cfg(test)]
mod tests {
    use super::super::Address;
    use super::*;

    fn origin(url: &str) -> Origin {
        Address::parse(url).unwrap().origin
    }

    #[test]
    fn only_listed_hosts_are_allowed() {
        let list = AllowedHosts::parse("a.example, B.example:5000,*.c.example [::1]").unwrap();
        for url in ["https://a.example:1", "http://b.example:5000", "https://x.y.c.example", "http://[::1]:8"] {
            assert!(list.allows(&origin(url)), "{url}");
        }
        for url in ["https://xa.example", "https://b.example", "https://c.example", "https://a.example@d.example"] {
            assert!(!list.allows(&origin(url)), "{url}");
        }
        assert!(!AllowedHosts::default().allows(&origin("http://localhost")));
        assert!(AllowedHosts::parse("*").unwrap().allows(&origin("http://localhost")));
        assert!(AllowedHosts::parse("registry-1.docker.io").unwrap().allows(&origin("https://index.docker.io")));
        assert!(!AllowedHosts::parse("docker.io").unwrap().allows(&origin("https://hub.docker.io")));
        assert!(AllowedHosts::parse("https://a.example").is_err());
    }

    #[test]
    fn the_proxy_is_chosen_as_go_does() {
        let variable = |name: &str| match name {
            "https_proxy" => Some("proxy".to_owned()),
            "NO_PROXY" => Some("a.example,.b.example,c.example:444,192.0.2.0/25".to_owned()),
            _ => None,
        };
        let is_proxied = |url: &str| proxy_for(&origin(url), variable).is_some();
        for url in ["https://xa.example", "https://b.example", "https://c.example", "https://192.0.2.200"] {
            assert!(is_proxied(url), "{url}");
        }
        for url in ["https://x.a.example", "https://x.b.example", "https://c.example:444", "https://192.0.2.9"] {
            assert!(!is_proxied(url), "{url}");
        }
        assert!(!is_proxied("https://127.0.0.1") && !is_proxied("http://d.example"));
    }
}
