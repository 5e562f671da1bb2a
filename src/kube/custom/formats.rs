//! The string formats that the server knows, from `kube-openapi/pkg/validation/strfmt`. It ignores any other.

use crate::formats::regex;
use crate::formats::time::{Duration, Time, Zone};
use crate::formats::url::{Hosts, Url};
use crate::kube::decode::{base64, parse_time};
use crate::kube::names::{DNS_LABEL, DNS_SUBDOMAIN, parse_cidr, parse_ip};
use crate::kube::version::Minor;

/// Whether a text has a format. Hyphens in a format's name do not count.
pub fn is_valid(format: &str, text: &str, release: Minor) -> bool {
    let is_like = |pattern: &str| regex::compile(pattern).expect("our patterns are valid").is_match(text.as_bytes());
    let is_uuid = |version: &str, variant: &str| {
        is_like(&format!(
            "(?i)^[0-9a-f]{{8}}-?[0-9a-f]{{4}}-?{version}[0-9a-f]{{3}}-?{variant}[0-9a-f]{{3}}-?[0-9a-f]{{12}}$"
        ))
    };
    let digits = || text.chars().filter(|character| !character.is_whitespace() && *character != '-');

    match format.replace('-', "").as_str() {
        "bsonobjectid" => is_like("^[0-9a-fA-F]{24}$"),
        "byte" => base64(text.as_bytes()).is_some(),
        "cidr" => parse_cidr(text).is_some(),
        "creditcard" => has_luhn_checksum(text),
        "date" => Time::parse(b"2006-01-02", text.as_bytes(), Zone::Utc).is_ok(),
        "datetime" => parse_time(text.to_ascii_uppercase().as_bytes()).is_some(),
        "duration" => Duration::parse(text).is_ok() || is_like(r"(?i)\d\s*(n|u|µ|m|s|h|d|w)"),
        "email" => is_like(r"[^@\s]@[^@\s]"),
        "hexcolor" => is_like("^#?([0-9a-fA-F]{3}){1,2}$"),
        "hostname" => is_host_name(text),
        "ipv4" => text.contains('.') && parse_ip(text).is_some(),
        "ipv6" => text.contains(':') && parse_ip(text).is_some(),
        "isbn" => is_isbn10(digits()) || is_isbn13(digits()),
        "isbn10" => is_isbn10(digits()),
        "isbn13" => is_isbn13(digits()),
        "k8slongname" if release >= Minor(34) => DNS_SUBDOMAIN.accepts(text),
        "k8sshortname" if release >= Minor(34) => DNS_LABEL.accepts(text),
        "mac" => is_like(r"(?i)^[0-9a-f]{2}([:-]?[0-9a-f]{2}){5,19}$|^[0-9a-f]{4}(\.[0-9a-f]{4}){2,9}$"),
        "rgbcolor" => is_like(r"^rgb\((\s*(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\s*(,|\)$)){3}$"),
        "ssn" => is_like(r"^\d{3}[- ]\d{2}[- ]\d{4}$"),
        "uri" => {
            Url::parse(text.as_bytes(), Hosts::Lenient).is_ok_and(|url| !url.scheme.is_empty() || text.starts_with('/'))
        }
        "uuid" => is_uuid("[0-9a-f]", "[0-9a-f]"),
        "uuid3" => is_uuid("3", "[0-9a-f]"),
        "uuid4" => is_uuid("4", "[89ab]"),
        "uuid5" => is_uuid("5", "[89ab]"),
        _ => true,
    }
}

/// The server takes letters and symbols of any script.
fn is_host_name(text: &str) -> bool {
    let is_allowed =
        |character: char| !character.is_ascii() || character.is_alphanumeric() || "-$+<=>^`|~".contains(character);
    let is_part = |part: &str| (1..=63).contains(&part.len()) && !part.starts_with('-') && part.chars().all(is_allowed);
    text.len() <= 255 && text.split('.').all(is_part)
}

fn has_luhn_checksum(text: &str) -> bool {
    let digits: Vec<u32> = text.chars().rev().filter_map(|character| character.to_digit(10)).collect();
    let weighed =
        |(position, digit): (usize, &u32)| if position % 2 == 1 { digit * 2 / 10 + digit * 2 % 10 } else { *digit };
    (13..=19).contains(&digits.len()) && digits.iter().enumerate().map(weighed).sum::<u32>() % 10 == 0
}

fn is_isbn10(characters: impl Iterator<Item = char>) -> bool {
    let digits: Option<Vec<u32>> = characters.map(|one| if one == 'X' { Some(10) } else { one.to_digit(10) }).collect();
    let weighed_sum = |digits: Vec<u32>| digits.iter().zip(1..).map(|(digit, weight)| digit * weight).sum::<u32>();
    digits.filter(|digits| digits.len() == 10).is_some_and(|digits| weighed_sum(digits) % 11 == 0)
}

fn is_isbn13(characters: impl Iterator<Item = char>) -> bool {
    let digits: Option<Vec<u32>> = characters.map(|one| one.to_digit(10)).collect();
    let weighed_sum =
        |digits: Vec<u32>| digits.iter().zip([1, 3].iter().cycle()).map(|(digit, weight)| digit * weight).sum::<u32>();
    digits.filter(|digits| digits.len() == 13).is_some_and(|digits| weighed_sum(digits) % 10 == 0)
}
