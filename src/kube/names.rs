//! The syntax of names, labels, addresses and paths, as `k8s.io/apimachinery/pkg/util/validation` has it.

use std::net::IpAddr;

const LONGEST_LABEL: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;
const LONGEST_PORT_NAME: usize = 15;

/// One form of text, with the words that a message needs.
#[derive(Clone, Copy)]
pub struct Syntax {
    test: fn(&str) -> bool,
    /// What such a text is called.
    pub(super) name: &'static str,
    /// How to write one.
    pub(super) rule: &'static str,
}

impl Syntax {
    pub fn accepts(self, text: &str) -> bool {
        (self.test)(text)
    }
}

pub const DNS_LABEL: Syntax = Syntax {
    test: |text| text.len() <= LONGEST_LABEL && is_dns_word(text),
    name: "a DNS label",
    rule: "use up to 63 small letters, digits and `-`, with no `-` at either end",
};

pub const DNS_1035_LABEL: Syntax = Syntax {
    test: |text| DNS_LABEL.accepts(text) && text.starts_with(|first: char| first.is_ascii_lowercase()),
    name: "a DNS label that starts with a letter",
    rule: "use up to 63 small letters, digits and `-`; start with a letter, and end with a letter or a digit",
};

pub const DNS_SUBDOMAIN: Syntax = Syntax {
    test: |text| text.len() <= LONGEST_SUBDOMAIN && text.split('.').all(is_dns_word),
    name: "a DNS name",
    rule: "use up to 253 small letters, digits, `-` and `.`, with a letter or a digit at each end and beside each `.`",
};

pub const HOST_OR_WILDCARD: Syntax = Syntax {
    test: |text| text.len() <= LONGEST_SUBDOMAIN && DNS_SUBDOMAIN.accepts(text.strip_prefix("*.").unwrap_or(text)),
    name: "a host name",
    rule: "use small letters, digits, `-` and `.`, with no scheme or port; only the first part may be `*`",
};

pub const PATH_SEGMENT: Syntax = Syntax {
    test: |text| text != "." && text != ".." && !text.contains(['/', '%']),
    name: "a part of a URL's path",
    rule: "leave out `/` and `%`",
};

pub const QUALIFIED_NAME: Syntax = Syntax {
    test: |text| match text.split_once('/') {
        Some((prefix, name)) => DNS_SUBDOMAIN.accepts(prefix) && is_label_word(name),
        None => is_label_word(text),
    },
    name: "a qualified name",
    rule: "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end; a DNS name and `/` may come first",
};

pub const ANNOTATION_KEY: Syntax = Syntax {
    test: |text| QUALIFIED_NAME.accepts(text) || QUALIFIED_NAME.accepts(&text.to_ascii_lowercase()),
    ..QUALIFIED_NAME
};

pub const LABEL_VALUE: Syntax = Syntax {
    test: |text| text.is_empty() || is_label_word(text),
    name: "a label value",
    rule: "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end",
};

pub const PORT_NAME: Syntax = Syntax {
    test: |text| {
        let has_letter = text.bytes().any(|byte| byte.is_ascii_lowercase());
        text.len() <= LONGEST_PORT_NAME && is_dns_word(text) && has_letter && !text.contains("--")
    },
    name: "a port's name",
    rule: "use up to 15 small letters, digits and single `-`, with at least one letter; write a port's number without quotes",
};

pub const DATA_KEY: Syntax = Syntax {
    test: |text| (1..=LONGEST_SUBDOMAIN).contains(&text.len()) && is_file_name(text),
    name: "a valid key of data",
    rule: "use up to 253 letters, digits, `-`, `_` and `.`",
};

pub const STRICT_VARIABLE: Syntax = Syntax {
    test: |text| is_file_name(text) && text.starts_with(|first: char| !first.is_ascii_digit()),
    name: "a variable's name",
    rule: "use letters, digits, `-`, `_` and `.`, and do not start with a digit",
};

pub const RELAXED_VARIABLE: Syntax = Syntax {
    test: |text| text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'='),
    name: "a variable's name",
    rule: "use printable ASCII characters other than `=`",
};

pub const HEADER_NAME: Syntax = Syntax {
    test: |text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
    name: "an HTTP header's name",
    rule: "use letters, digits and `-`",
};

pub const RELATIVE_PATH: Syntax = Syntax {
    test: |text| !text.starts_with('/') && !climbs(text),
    name: "a relative path",
    rule: "leave out the leading `/` and any `..`",
};

pub const DESCENDING_PATH: Syntax =
    Syntax { test: |text| !climbs(text), name: "a path with no `..`", rule: "write the path that it leads to" };

pub const IP_ADDRESS: Syntax = Syntax {
    test: |text| parse_ip(text).is_some(),
    name: "an IP address",
    rule: "write it as `10.9.8.7` or `2001:db8::7`",
};

pub const CIDR: Syntax = Syntax {
    test: |text| parse_cidr(text).is_some(),
    name: "a range of addresses",
    rule: "write it as `10.9.8.0/24` or `2001:db8::/64`",
};

fn is_dns_word(text: &str) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_letter)
        && bytes.last().is_some_and(is_letter)
        && bytes.iter().all(|byte| is_letter(byte) || *byte == b'-')
}

fn is_label_word(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= LONGEST_LABEL
        && bytes.first().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.last().is_some_and(u8::is_ascii_alphanumeric)
        && has_only_word_characters(text)
}

fn has_only_word_characters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

fn is_file_name(text: &str) -> bool {
    has_only_word_characters(text) && text != "." && !text.starts_with("..")
}

fn climbs(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

/// Reads an address as Kubernetes does in its older fields, where a part of IPv4 may have leading zeros.
pub(super) fn parse_ip(text: &str) -> Option<IpAddr> {
    if let Ok(address) = text.parse() {
        return Some(address);
    }
    let parts: Option<Vec<u8>> = text.split('.').map(parse_digits::<u8>).collect();
    Some(IpAddr::from(<[u8; 4]>::try_from(parts?).ok()?))
}

/// The address and the length of its prefix.
pub(super) fn parse_cidr(text: &str) -> Option<(IpAddr, u8)> {
    let (address, length) = text.split_once('/')?;
    let address = parse_ip(address)?;
    let longest = if address.is_ipv4() { 32 } else { 128 };
    Some((address, parse_digits(length).filter(|length| *length <= longest)?))
}

/// A number of digits alone, where `parse` would take a sign too.
pub(super) fn parse_digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}
