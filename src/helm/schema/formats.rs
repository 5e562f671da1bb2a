//! The values of `format`, as Helm's validator checks them in drafts before 2019.
//!
//! It is laxer than the standards in some (a `uri` is whatever Go's `url.Parse` takes), and knows some that no draft has.

use std::net::Ipv6Addr;

use crate::formats::regex;
use crate::formats::url::{Hosts, Url};

type Check = fn(&str) -> bool;

/// Each format with its check. Any other format passes, so those that only our library knows are listed as passing.
pub const FORMATS: [(&str, Check); 21] = [
    ("date", is_date),
    ("date-time", is_date_time),
    ("duration", is_duration),
    ("email", is_email),
    ("hostname", is_hostname),
    ("idn-email", |_| true),
    ("idn-hostname", |_| true),
    ("ipv4", is_ipv4),
    ("ipv6", is_ipv6),
    ("iri", is_uri),
    ("iri-reference", is_uri_reference),
    ("json-pointer", is_json_pointer),
    ("period", is_period),
    ("regex", |text| regex::compile(text).is_ok()),
    ("relative-json-pointer", is_relative_json_pointer),
    ("semver", is_semver),
    ("time", is_time),
    ("uri", is_uri),
    ("uri-reference", is_uri_reference),
    ("uri-template", is_uri_template),
    ("uuid", is_uuid),
];

/// Whether a text has the format of that name.
pub fn accepts(format: &str, text: &str) -> bool {
    FORMATS.iter().find(|(name, _)| *name == format).is_none_or(|(_, check)| check(text))
}

/// Whether the whole text matches one of the expressions of this module.
fn fits(text: &str, expression: &str) -> bool {
    regex::compile(&format!("^(?:{expression})$")).expect("the expression is valid").is_match(text.as_bytes())
}

fn is_date(text: &str) -> bool {
    fits(text, r"\d{4}-\d\d-\d\d") && text.parse::<jiff::civil::Date>().is_ok()
}

/// A sixtieth second must be the last of a day in UTC.
fn is_time(text: &str) -> bool {
    const CLOCK: &str = r"([01]\d|2[0-3]):[0-5]\d";
    const LAST_MINUTE: i32 = 24 * 60 - 1;
    if !fits(text, &format!(r"{CLOCK}:([0-5]\d|60)(\.\d+)?([zZ]|[+-]{CLOCK})")) {
        return false;
    }
    let minutes = |clock: &str| clock[..2].parse::<i32>().unwrap_or(0) * 60 + clock[3..5].parse::<i32>().unwrap_or(0);
    let in_utc = match (text.split_once('+'), text.split_once('-')) {
        (Some((_, offset)), _) => minutes(text) - minutes(offset),
        (_, Some((_, offset))) => minutes(text) + minutes(offset),
        _ => minutes(text),
    };
    &text[6..8] != "60" || in_utc == LAST_MINUTE || in_utc == -1
}

fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't']).is_some_and(|(date, time)| is_date(date) && is_time(time))
}

fn is_duration(text: &str) -> bool {
    text != "P" && !text.ends_with('T') && fits(text, r"P\d+W|P(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+S)?)?")
}

fn is_period(text: &str) -> bool {
    let Some((start, end)) = text.split_once('/') else { return false };
    if is_duration(start) { is_date_time(end) } else { is_date_time(start) && (is_duration(end) || is_date_time(end)) }
}

/// Each number is read by Go's `Atoi`, which takes a sign.
fn is_ipv4(text: &str) -> bool {
    let is_byte = |part: &str| (part == "0" || !part.starts_with('0')) && matches!(part.parse::<i64>(), Ok(0..=255));
    text.split('.').count() == 4 && text.split('.').all(is_byte)
}

fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}

fn is_hostname(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253 && name.split('.').all(|label| fits(label, "[[:alnum:]]([[:alnum:]-]{0,61}[[:alnum:]])?"))
}

fn is_email(text: &str) -> bool {
    const WORD: &str = "[[:alnum:]!#$%&'*+/=?^_`{|}~-]";
    let Some((local, domain)) = text.rsplit_once('@') else { return false };
    let is_local_part = match local.as_bytes() {
        // Helm's validator forgets to look at the closing quote.
        [b'"', inside @ .., _] => !inside.contains(&b'"') && !inside.contains(&b'\\'),
        [] => true,
        _ => local.split('.').all(|word| fits(word, &format!("{WORD}+"))),
    };
    let is_domain = match domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.strip_prefix("IPv6:").map_or_else(|| is_ipv4(address), is_ipv6),
        None => is_hostname(domain),
    };
    text.len() <= 254 && local.len() <= 64 && is_local_part && is_domain
}

/// What Go's `url.Parse` takes, if a colon in its host belongs to an IPv6 address in brackets.
fn parse_url(text: &str) -> Option<Url> {
    let url = Url::parse(text.as_bytes(), Hosts::Lenient).ok()?;
    let name = String::from_utf8_lossy(url.hostname());
    let is_sound = !name.contains(':') || (url.host.starts_with(b"[") && is_ipv6(&name));
    is_sound.then_some(url)
}

fn is_uri(text: &str) -> bool {
    parse_url(text).is_some_and(|url| !url.scheme.is_empty())
}

fn is_uri_reference(text: &str) -> bool {
    !text.contains('\\') && parse_url(text).is_some()
}

/// Only the braces of the path are looked at: within each of its parts they must pair up, and not nest.
fn is_uri_template(text: &str) -> bool {
    let has_pairs = |part: &str| fits(part, r"[^{}]*(\{[^{}]*\}[^{}]*)*");
    parse_url(text)
        .is_some_and(|url| !text.contains(['{', '}']) || String::from_utf8_lossy(&url.path).split('/').all(has_pairs))
}

fn is_json_pointer(text: &str) -> bool {
    fits(text, "(/([^~]|~[01])*)?")
}

fn is_relative_json_pointer(text: &str) -> bool {
    let pointer = text.trim_start_matches(|character: char| character.is_ascii_digit());
    fits(&text[..text.len() - pointer.len()], r"0|[1-9]\d*") && (pointer == "#" || is_json_pointer(pointer))
}

fn is_uuid(text: &str) -> bool {
    fits(text, "[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}")
}

/// Unlike a chart's version, its numbers may be of any size.
fn is_semver(text: &str) -> bool {
    const NUMBER: &str = r"(0|[1-9]\d*)";
    let word = format!(r"({NUMBER}|\d*[[:alpha:]-][[:alnum:]-]*)");
    fits(text, &format!(r"{NUMBER}(\.{NUMBER}){{2}}(-{word}(\.{word})*)?(\+[[:alnum:]-]+(\.[[:alnum:]-]+)*)?"))
}
