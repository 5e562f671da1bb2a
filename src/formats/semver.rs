//! Versions and ranges as Masterminds/semver 3.5 reads them. These are not Cargo's rules: `v1.2` is a version,
//! a bare `1.2` means `1.2.x`, and a prerelease matches only a group of terms that names one.

use std::cmp::Ordering;
use std::fmt;

use crate::model::{Result, bail, error};

/// Equality and order ignore the metadata and the spelling.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    pub prerelease: String,
    pub metadata: String,
    /// As it was written.
    pub original: String,
}

/// The parts of a version as written. Those left out are empty.
#[derive(Default)]
struct Spelling<'a> {
    numbers: [&'a str; 3],
    prerelease: &'a str,
    metadata: &'a str,
    rest: &'a str,
}

/// The longest run of at most `most` dot-separated words, and the text after it.
fn dotted(text: &str, most: usize, in_word: fn(u8) -> bool) -> Option<(&str, &str)> {
    let (mut start, mut end) = (0, None);
    for _ in 0..most {
        let length = text[start..].bytes().take_while(|byte| in_word(*byte)).count();
        if length == 0 {
            break;
        }
        end = Some(start + length);
        if !text[start + length..].starts_with('.') {
            break;
        }
        start += length + 1;
    }
    end.map(|end| text.split_at(end))
}

fn identifiers(text: &str) -> Option<(&str, &str)> {
    dotted(text, usize::MAX, |byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl<'a> Spelling<'a> {
    fn read(text: &'a str, in_number: fn(u8) -> bool) -> Option<Spelling<'a>> {
        let (numbers, rest) = dotted(text.strip_prefix('v').unwrap_or(text), 3, in_number)?;
        let (prerelease, rest) = rest.strip_prefix('-').and_then(identifiers).unwrap_or(("", rest));
        let (metadata, rest) = rest.strip_prefix('+').and_then(identifiers).unwrap_or(("", rest));
        let mut numbers = numbers.split('.');
        Some(Spelling { numbers: [(); 3].map(|()| numbers.next().unwrap_or("")), prerelease, metadata, rest })
    }

    /// Masterminds' character class has a stray `|`, which decides where some ranges are cut.
    fn read_with_wildcards(text: &'a str) -> Option<Spelling<'a>> {
        Spelling::read(text, |byte| matches!(byte, b'0'..=b'9' | b'x' | b'X' | b'*' | b'|'))
    }

    fn version(&self, original: &str) -> Result<Version> {
        let number = |digits: &str| match digits {
            "" => Ok(0),
            _ => digits.parse().map_err(|_| error!("error parsing version segment `{digits}`")),
        };
        let [major, minor, patch] = self.numbers.map(number);
        check_prerelease(self.prerelease)?;
        Ok(Version {
            major: major?,
            minor: minor?,
            patch: patch?,
            prerelease: self.prerelease.to_owned(),
            metadata: self.metadata.to_owned(),
            original: original.to_owned(),
        })
    }
}

/// Whether `text` is empty or may follow the `-` of a version.
pub fn check_prerelease(text: &str) -> Result<()> {
    check_metadata(text).map_err(|_| error!("invalid prerelease string"))?;
    if text.split('.').any(|word| word.len() > 1 && word.starts_with('0') && word.bytes().all(|b| b.is_ascii_digit())) {
        bail!("version segment starts with 0");
    }
    Ok(())
}

/// Whether `text` is empty or may follow the `+` of a version.
pub fn check_metadata(text: &str) -> Result<()> {
    if !identifiers(text).map_or(text, |(_, rest)| rest).is_empty() {
        bail!("invalid metadata string");
    }
    Ok(())
}

/// Whether a range is one whole version, such as `1.2.3` but not `1.2`.
pub fn is_exact(range: &str) -> bool {
    let core = range.split(['-', '+']).next().unwrap_or_default();
    Version::parse(range).is_ok() && core.split('.').count() == 3
}

/// Whether the text is a version by the letter of semver.org: three numbers, with no `v` and no leading zero.
pub fn is_strict(text: &str) -> bool {
    Version::parse(text).is_ok_and(|version| version.to_string() == text)
}

/// Whether Argo CD takes a revision for a range. It takes a single version, even `1.2`, for a name.
pub fn is_range(revision: &str) -> bool {
    Version::parse(revision).is_err() && Constraint::parse(revision).is_ok()
}

/// The highest of the tags that meets `revision`, if that [is a range](is_range).
pub fn highest_in_range<'a>(revision: &str, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let range = Constraint::parse(revision).ok().filter(|_| is_range(revision))?;
    let versions = tags.filter_map(|tag| Some((Version::parse(tag).ok()?, tag)));
    // Of equal versions, such as `v1.0` and `1.0.0`, the first wins.
    versions.filter(|(version, _)| range.accepts(version)).min_by(|a, b| b.0.cmp(&a.0)).map(|(_, tag)| tag)
}

impl Version {
    /// Takes a leading `v`, leading zeros, and a missing minor or patch number.
    pub fn parse(text: &str) -> Result<Version> {
        let spelling = Spelling::read(text, |byte| byte.is_ascii_digit()).filter(|spelling| spelling.rest.is_empty());
        spelling.ok_or_else(|| error!("invalid semantic version"))?.version(text)
    }

    fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        for (mark, part) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !part.is_empty() {
                write!(f, "{mark}{part}")?;
            }
        }
        Ok(())
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Version) -> Ordering {
        // `Ok` sorts before `Err`, as numbers do before words.
        fn words(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|word| word.parse().map_err(|_| word))
        }
        let release = |version: &Version| (version.numbers(), version.prerelease.is_empty());
        release(self).cmp(&release(other)).then_with(|| words(self).cmp(words(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Version) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Version) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

#[derive(Clone, Debug)]
struct Term {
    operator: Operator,
    /// With zeros for the wildcards.
    bound: Version,
    /// How many numbers come before the first wildcard or the end.
    given: usize,
}

/// Groups of terms. A version must meet all terms of any one group.
#[derive(Clone, Debug)]
pub struct Constraint(Vec<Vec<Term>>);

const SPACE: [char; 5] = [' ', '\t', '\n', '\r', '\x0c'];

impl Constraint {
    pub fn parse(text: &str) -> Result<Constraint> {
        let group = |text| parse_group(text).ok_or_else(|| error!("improper constraint: {text:?}"));
        expand_ranges(text).split("||").map(group).collect::<Result<_>>().map(Constraint)
    }

    pub fn accepts(&self, version: &Version) -> bool {
        self.0.iter().any(|group| {
            (version.prerelease.is_empty() || group.iter().any(|term| !term.bound.prerelease.is_empty()))
                && group.iter().all(|term| term.accepts(version))
        })
    }
}

/// Turns each `a - b` into `>= a, <= b`, and drops the space before it.
fn expand_ranges(text: &str) -> String {
    fn range_at(text: &str) -> Option<(&str, &str, &str)> {
        let after_low = Spelling::read_with_wildcards(text)?.rest;
        let after_dash = after_low.strip_prefix(SPACE)?.trim_start_matches(SPACE).strip_prefix('-')?;
        let high = after_dash.strip_prefix(SPACE)?.trim_start_matches(SPACE);
        let rest = Spelling::read_with_wildcards(high)?.rest;
        Some((&text[..text.len() - after_low.len()], &high[..high.len() - rest.len()], rest))
    }
    /// No version is longer, and the search is quadratic in this.
    const LONGEST_VERSION: usize = 256;
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let ends_soon = || rest.bytes().take(LONGEST_VERSION).any(|byte| byte.is_ascii_whitespace());
        if let Some((low, high, after)) = ends_soon().then(|| range_at(rest)).flatten() {
            expanded.truncate(expanded.trim_end_matches(SPACE).len());
            expanded.extend([">= ", low, ", <= ", high, " "]);
            rest = after.trim_start_matches(SPACE);
        } else {
            expanded.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    expanded
}

fn parse_group(text: &str) -> Option<Vec<Term>> {
    let (mut terms, mut rest) = (Vec::new(), text.trim_matches(SPACE));
    loop {
        let known = OPERATORS.iter().find_map(|(spelling, operator)| Some((*operator, rest.strip_prefix(spelling)?)));
        let (operator, operand) = known.unwrap_or((Operator::Equal, rest));
        let mut spelling = Spelling::read_with_wildcards(operand.trim_start_matches(SPACE))?;
        let given = spelling.numbers.iter().take_while(|number| !matches!(**number, "" | "x" | "X" | "*")).count();
        spelling.numbers[given..].fill("");
        terms.push(Term { operator, bound: spelling.version("").ok()?, given });
        if spelling.rest.is_empty() {
            return Some(terms);
        }
        rest = spelling.rest.trim_start_matches(SPACE);
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(SPACE);
        if rest.len() == spelling.rest.len() {
            return None;
        }
    }
}

impl Term {
    fn accepts(&self, version: &Version) -> bool {
        let Term { operator, ref bound, given } = *self;
        let first = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        match (operator, given) {
            (Operator::Equal, 3) => version == bound,
            (Operator::NotEqual, 1) => first(1).is_ne(),
            (Operator::NotEqual, 2) => first(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => version != bound,
            (Operator::Greater, 1 | 2) => first(given).is_gt(),
            (Operator::Greater, _) => version > bound,
            (Operator::Less, _) => version < bound,
            (Operator::AtLeast, _) => version >= bound,
            (Operator::AtMost, 3) => version <= bound,
            // `<=*` is `<=0.0.x`.
            (Operator::AtMost, 1) => first(1).is_le(),
            (Operator::AtMost, _) => first(2).is_le(),
            _ if version < bound => false,
            (Operator::Equal | Operator::Tilde, 0 | 3) if bound.numbers() == [0; 3] => true,
            (Operator::Equal | Operator::Tilde, _) => first(given.min(2)).is_eq(),
            (Operator::Caret, _) if bound.major > 0 || given == 1 => first(1).is_eq(),
            (Operator::Caret, _) if bound.minor > 0 || given == 2 => first(2).is_eq(),
            (Operator::Caret, _) => first(3).is_eq(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_precedence() {
        let rising = ["v0.9", "1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "01+meta", "1.0.1"];
        assert!(rising.map(|text| Version::parse(text).unwrap()).is_sorted_by(|a, b| a < b));
        for text in ["", "1.", "1.2.3.4", "1.0.0-01", "V1", "1.0.0-", " 1", "99999999999999999999"] {
            assert!(Version::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ranges_follow_masterminds() {
        for (range, inside, outside) in [
            ("1.2", "1.2.9", "1.3.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1.2", "1.2.9", "1.3.0"),
            (">=1.20-0", "1.25.3-gke.1", "1.19.0"),
            (">= 1.20, <2", "1.25.3", "1.25.3-gke.1"),
            ("0.1 || 1.1 - 1.4", "1.4.7", "1.5.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("*", "7.0.0", "7.0.0-rc"),
        ] {
            let accepts = |text| Constraint::parse(range).unwrap().accepts(&Version::parse(text).unwrap());
            assert!(accepts(inside) && !accepts(outside), "{range}");
        }
        for range in ["", ">", "1,", "1>2", "==1", "1 ||", "latest"] {
            assert!(Constraint::parse(range).is_err(), "{range}");
        }
    }
}
