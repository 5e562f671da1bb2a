//! Which leaves of a file are encrypted. That follows from its metadata and not from their look, or anybody could
//! add a value to a file whose MAC covers only the encrypted ones.

use crate::formats::regex::{self, Regex};
use crate::model::{Result, Text, Value};

enum Test {
    Suffix(String),
    Pattern(Regex),
    /// We keep no comments, so the look of a leaf has to decide.
    Comment,
}

pub struct Rule {
    test: Test,
    /// Whether the leaves that meet the test are the encrypted ones, or the others.
    picks_encrypted: bool,
}

impl Rule {
    pub fn read(metadata: &Value) -> Result<Rule> {
        for (start, picks_encrypted) in [("unencrypted", false), ("encrypted", true)] {
            let setting = |end: &str| metadata.get(format!("{start}_{end}"))?.as_str().filter(|text| !text.is_empty());
            let test = match (setting("suffix"), setting("regex"), setting("comment_regex")) {
                (Some(suffix), ..) => Test::Suffix(suffix.into()),
                (_, Some(pattern), _) => Test::Pattern(regex::compile(pattern)?),
                (_, _, Some(_)) => Test::Comment,
                _ => continue,
            };
            return Ok(Rule { test, picks_encrypted });
        }
        Ok(Rule { test: Test::Suffix("_unencrypted".into()), picks_encrypted: false })
    }

    /// Whether the leaf at `path` is encrypted, if the keys tell.
    pub fn covers(&self, path: &[Text]) -> Option<bool> {
        let is_picked = match &self.test {
            Test::Suffix(suffix) => path.iter().any(|key| key.ends_with(suffix.as_bytes())),
            Test::Pattern(pattern) => path.iter().any(|key| pattern.is_match(key)),
            Test::Comment => return None,
        };
        Some(is_picked == self.picks_encrypted)
    }
}
