//! Kubernetes versions, as far as they decide what a server accepts.

use std::fmt;

use crate::model::{Result, error};

/// A release of Kubernetes by its minor number: `Minor(34)` is 1.34.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minor(pub u16);

impl Minor {
    /// The first release whose schemas are built in.
    pub const OLDEST_WITH_SCHEMAS: Minor = Minor(25);
    /// The last release that the catalogue knows.
    pub const NEWEST: Minor = Minor(37);

    /// Reads `1.34`, `v1.34.3` or `v1.29.4-gke.7`.
    pub fn parse(text: &str) -> Result<Minor> {
        let trimmed = text.trim();
        let after_major = trimmed.strip_prefix('v').unwrap_or(trimmed).strip_prefix("1.");
        let digits = after_major.and_then(|rest| rest.split(|character: char| !character.is_ascii_digit()).next());
        let minor = digits.and_then(|digits| digits.parse().ok());
        minor
            .map(Minor)
            .ok_or_else(|| error!("`{text}` is not a Kubernetes version").hint("write it as `1.31` or `v1.31.4`"))
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// The releases that have a kind or a field, with both ends included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Releases {
    pub first: Minor,
    pub last: Minor,
}

impl Releases {
    pub const ALL: Releases = Releases { first: Minor(0), last: Minor(u16::MAX) };

    /// Reads `25-31` in one of our tables, where either end may be left open.
    pub fn parse(text: &str) -> Releases {
        let (first, last) = text.split_once('-').expect("our tables write releases with a hyphen");
        Releases {
            first: first.parse().map_or(Releases::ALL.first, Minor),
            last: last.parse().map_or(Releases::ALL.last, Minor),
        }
    }

    pub fn contains(self, release: Minor) -> bool {
        self.first <= release && release <= self.last
    }
}
