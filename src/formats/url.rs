//! URLs as Go's `net/url` splits and prints them. It normalises nothing but the scheme's case.

use bstr::ByteSlice;

use crate::model::{Result, bail, error};

/// The host, path and fragment are decoded; the other parts are as they would be printed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Url {
    pub scheme: Vec<u8>,
    /// What follows the scheme if no slash does, as in `mailto:a@b`.
    pub opaque: Vec<u8>,
    pub userinfo: Option<Vec<u8>>,
    /// With the port.
    pub host: Vec<u8>,
    pub path: Vec<u8>,
    pub query: Vec<u8>,
    pub fragment: Vec<u8>,
}

/// How closely a host is checked. Go 1.26 refuses some that 1.25.1 took.
#[derive(Clone, Copy, PartialEq)]
pub enum Hosts {
    Lenient,
    Strict,
}

/// The punctuation that each part holds unescaped, besides `-_.~`.
const IN_HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const IN_USERINFO: &[u8] = b"$&+,;=";
const IN_PATH: &[u8] = b"$&+,/:;=@";
const IN_FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

fn is_plain(byte: u8, kept: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || kept.contains(&byte)
}

pub fn escape(text: &[u8], kept: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for &byte in text {
        if is_plain(byte, kept) {
            out.push(byte);
        } else {
            let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
            out.extend_from_slice(&[b'%', digit(byte >> 4), digit(byte & 15)]);
        }
    }
    out
}

fn unescape_where(mut text: &[u8], may_be_escaped: impl Fn(u8) -> bool) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once_str("%") {
        let digit = |at: usize| Some(char::from(*after.get(at)?).to_digit(16)? as u8);
        let byte = digit(0).zip(digit(1)).map(|(high, low)| high << 4 | low).filter(|byte| may_be_escaped(*byte));
        out.extend_from_slice(before);
        out.push(byte.ok_or_else(|| error!("invalid URL escape"))?);
        text = &after[2..];
    }
    out.extend_from_slice(text);
    Ok(out)
}

/// `url.PathUnescape`
pub fn unescape(text: &[u8]) -> Result<Vec<u8>> {
    unescape_where(text, |_| true)
}

fn cut(text: &[u8], mark: u8) -> (&[u8], &[u8]) {
    text.split_once_str(&[mark]).unwrap_or((text, b""))
}

fn is_port(text: &[u8]) -> bool {
    text.is_empty() || text[0] == b':' && text[1..].iter().all(u8::is_ascii_digit)
}

impl Url {
    /// Errors do not repeat the text, which may hold a password.
    pub fn parse(text: &[u8], hosts: Hosts) -> Result<Url> {
        let (mut rest, fragment) = cut(text, b'#');
        if rest.iter().any(u8::is_ascii_control) {
            bail!("invalid control character in URL");
        }
        let mut url = Url { fragment: unescape(fragment)?, ..Url::default() };
        let name_length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        match rest.split_at(name_length) {
            ([], [b':', ..]) => bail!("missing protocol scheme"),
            (scheme, [b':', after @ ..]) if scheme[0].is_ascii_alphabetic() => {
                (url.scheme, rest) = (scheme.to_ascii_lowercase(), after);
            }
            _ => {}
        }
        let (mut rest, query) = cut(rest, b'?');
        url.query = query.to_vec();
        if !url.scheme.is_empty() && !rest.starts_with(b"/") {
            return Ok(Url { opaque: rest.to_vec(), ..url });
        }
        if cut(rest, b'/').0.contains(&b':') {
            bail!("first path segment in URL cannot contain colon");
        }
        if let Some(after) = rest.strip_prefix(b"//").filter(|after| !url.scheme.is_empty() || !after.starts_with(b"/"))
        {
            let mut authority;
            (authority, rest) = after.split_at(after.find_byte(b'/').unwrap_or(after.len()));
            if let Some((userinfo, host)) = authority.rsplit_once_str("@") {
                (url.userinfo, authority) = (Some(read_userinfo(userinfo)?), host);
            }
            url.host = read_host(authority, hosts, matches!(&*url.scheme, b"http" | b"https"))?;
        }
        Ok(Url { path: unescape(rest)?, ..url })
    }

    /// The host without port and brackets.
    pub fn hostname(&self) -> &[u8] {
        let port = self.host.rfind_byte(b':').filter(|colon| is_port(&self.host[*colon..]));
        match &self.host[..port.unwrap_or(self.host.len())] {
            [b'[', address @ .., b']'] => address,
            name => name,
        }
    }

    /// The text of a URL with these parts. It may be escaped otherwise than the one they were read from.
    pub fn join(&self) -> Vec<u8> {
        let mut out = self.scheme.clone();
        if !out.is_empty() {
            out.push(b':');
        }
        if self.opaque.is_empty() {
            if !self.host.is_empty() || self.userinfo.is_some() || !self.scheme.is_empty() && !self.path.is_empty() {
                out.extend(b"//");
            }
            if let Some(userinfo) = &self.userinfo {
                out.extend(userinfo.iter().chain(b"@"));
            }
            out.extend(escape(&self.host, IN_HOST));
            match self.path.first() {
                Some(b'/') | None => {}
                _ if !self.host.is_empty() => out.push(b'/'),
                _ if out.is_empty() && cut(&self.path, b'/').0.contains(&b':') => out.extend(b"./"),
                _ => {}
            }
            out.extend(escape(&self.path, if self.path == b"*" { b"*" } else { IN_PATH }));
        }
        out.extend(&self.opaque);
        for (mark, part) in [(b'?', &self.query), (b'#', &escape(&self.fragment, IN_FRAGMENT))] {
            if !part.is_empty() {
                out.push(mark);
                out.extend(part);
            }
        }
        out
    }
}

fn read_userinfo(text: &[u8]) -> Result<Vec<u8>> {
    if !text.iter().all(|byte| is_plain(*byte, b":!$&'()*+,;=%@")) {
        bail!("invalid userinfo");
    }
    let parts = text.splitn_str(2, ":").map(|part| Ok(escape(&unescape(part)?, IN_USERINFO)));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(&b':'))
}

fn read_host(text: &[u8], hosts: Hosts, is_http: bool) -> Result<Vec<u8>> {
    let is_bracketed = text.starts_with(b"[");
    let port = if is_bracketed {
        text.rfind_byte(b']').ok_or_else(|| error!("missing ']' in host"))? + 1
    } else if hosts == Hosts::Strict && is_http {
        text.find_byte(b':').unwrap_or(text.len())
    } else {
        text.rfind_byte(b':').unwrap_or(text.len())
    };
    if !is_port(&text[port..]) {
        bail!("invalid port after host");
    }
    if !text.iter().all(|byte| !byte.is_ascii() || *byte == b'%' || is_plain(*byte, IN_HOST)) {
        bail!("invalid character in host name");
    }
    let (name, zone) = text.split_at(text.find("%25").filter(|_| is_bracketed).unwrap_or(text.len()));
    let mut host = unescape_where(name, |byte| !byte.is_ascii() || byte == b'%')?;
    host.extend(unescape_where(zone, |byte| matches!(byte, b'%' | b' ') || is_plain(byte, IN_HOST))?);
    let is_address = || {
        let address = &text[1..name.len().min(port - 1)];
        address.to_str().is_ok_and(|address| address.parse::<std::net::Ipv6Addr>().is_ok())
            && !zone.starts_with(b"%25]")
    };
    if hosts == Hosts::Strict && text.rfind_byte(b'[').is_some_and(|at| at > 0 || !is_address()) {
        bail!("invalid IP-literal");
    }
    Ok(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_read_back() {
        for text in
            ["https://u:p%40@[::1%25eth0]:80/a%20b?x=%zz#f%20", "mailto:a@b?x", "//h", "a/b:c", "file:///a", "*"]
        {
            assert_eq!(Url::parse(text.as_bytes(), Hosts::Strict).unwrap().join().as_bstr(), text);
        }
    }

    #[test]
    fn what_go_refuses() {
        for text in [":a", "1:2", "http://a b", "http://a:x", "/%z", "http://[::1", "http://a^@b", "http://[a]", "a\n"]
        {
            assert!(Url::parse(text.as_bytes(), Hosts::Strict).is_err(), "{text}");
        }
    }
}
