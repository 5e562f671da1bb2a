//! A chart repository's `index.yaml`: which archive answers a version range.

use std::sync::Arc;

use bstr::ByteSlice;

use crate::formats::semver::{Constraint, Version};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Limits, Result, Source, Value, error};

/// The releases of one chart.
#[derive(Clone)]
pub struct Releases(Value);

#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub version: &'a str,
    /// Absolute, or relative to the repository.
    pub url: &'a str,
    /// Empty if the index has none.
    pub digest: &'a str,
}

fn is_needed(key: &[u8]) -> bool {
    matches!(key, b"version" | b"urls" | b"digest")
}

impl Releases {
    /// Indexes reach tens of megabytes, so only the chart's own lines are parsed, where the layout allows that.
    pub fn read(index: &Arc<Source>, name: &str, limits: &Limits) -> Result<Releases> {
        let needed = |_: usize, key: &[u8]| is_needed(key);
        let own =
            lines_of(&index.bytes, name).map(|text| Reader::new(Dialect::Verbatim, limits).only(&needed).first(text));
        match own {
            Some(Ok(releases @ Value::List(_))) => Ok(Releases(releases)),
            _ => Releases::read_all(index, name, limits),
        }
    }

    fn read_all(index: &Arc<Source>, name: &str, limits: &Limits) -> Result<Releases> {
        let needed = |depth: usize, key: &[u8]| depth == 1 || key == b"entries" || is_needed(key);
        let whole = Reader::new(Dialect::Verbatim, limits).only(&needed).first(&index.bytes);
        let whole = whole.map_err(|fault| fault.locate(index, 0))?;
        let not_an_index = || error!("`{}` has no `entries`", index.name).hint("make it with `helm repo index`");
        let charts = whole.dig("entries").as_map().ok_or_else(not_an_index)?;
        let absent =
            || error!("there is no chart `{name}`").suggest(name, charts.keys().filter_map(|key| key.as_str()));
        charts.get(name).cloned().map(Releases).ok_or_else(absent)
    }

    pub fn choose(&self, name: &str, range: &str) -> Result<Release<'_>> {
        let releases: Vec<_> = self.0.items().iter().filter_map(release_of).collect();
        let versions: Vec<_> = releases.iter().map(|release| release.version).collect();
        Ok(releases[choose_version(&versions, &format!("chart `{name}`"), range)?])
    }
}

/// The position of the version that is spelled like `range`, or else of the highest that meets it.
pub fn choose_version(versions: &[&str], what: &str, range: &str) -> Result<usize> {
    if let Some(exact) = versions.iter().position(|version| *version == range) {
        return Ok(exact);
    }
    let constraint = Constraint::parse(if range.is_empty() { "*" } else { range })?;
    let mut parsed: Vec<_> =
        versions.iter().enumerate().filter_map(|(at, version)| Some((Version::parse(version).ok()?, at))).collect();
    parsed.sort_by(|a, b| b.0.cmp(&a.0));
    parsed.iter().find(|(version, _)| constraint.accepts(version)).map(|(_, at)| *at).ok_or_else(|| {
        let newest: Vec<&str> = parsed.iter().take(5).map(|(_, at)| versions[*at]).collect();
        let known =
            if newest.is_empty() { "it has none".into() } else { format!("the newest are {}", newest.join(", ")) };
        error!("no version of {what} matches `{range}`").note(known)
    })
}

fn release_of(entry: &Value) -> Option<Release<'_>> {
    Some(Release {
        version: entry.dig("version").as_str()?,
        url: entry.dig("urls").items().first()?.as_str()?,
        digest: entry.str_at("digest"),
    })
}

/// The lines below `name:` in a block of `entries:`, found by their indentation alone.
fn lines_of<'a>(index: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let entries = if index.starts_with(b"entries:") { 0 } else { index.find(b"\nentries:")? + 1 };
    let (mut key_indent, mut start) = (None, None);
    for at in memchr::memchr_iter(b'\n', &index[entries..]).map(|end| entries + end + 1) {
        let rest = &index[at..];
        let most = key_indent.map_or(usize::MAX, |indent: usize| indent + 1);
        let indent = rest.iter().take(most).take_while(|byte| **byte == b' ').count();
        let line = &rest[indent..];
        if indent == most || matches!(line, [] | [b'\n' | b'\r' | b'#', ..]) {
            continue;
        }
        let is_at_key = indent == *key_indent.get_or_insert(indent) && indent > 0;
        match (line, start) {
            ([b'-', b' ' | b'\n' | b'\r', ..], _) if is_at_key => {}
            (_, Some(start)) => return Some(&index[start..at]),
            _ if !is_at_key => return None,
            _ => {
                let after = line.strip_prefix(name.as_bytes());
                start = after
                    .filter(|after| after.starts_with(b":\n") || after.starts_with(b":\r\n"))
                    .map(|after| index.len() - after.len() + 1);
            }
        }
    }
    start.map(|start| &index[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_finds_what_the_parser_finds() {
        let usual = "apiVersion: v1\nentries:\n  ab:\n  - description: |\n      b:\n      - version: 9.0.0\n    version: 1.0.0\n    urls: [a]\n\
            \x20 b:\n  - version: 1.10\n    urls:\n    - x\n\n# note\n  - {version: 2.0.0, urls: [y], digest: d}\n  c: []\ngenerated: now\n";
        for (is_quick, text) in [
            (true, usual.to_owned()),
            (true, usual.replace('\n', "\r\n")),
            (true, "entries:\n    b:\n        - version: 1.0.0\n          urls: [z]".into()),
            (
                true,
                "entries:\n  a: &all\n  - {version: 1.0.0, urls: &u [z]}\n  b:\n  - {version: 2.0.0, urls: *u}\n"
                    .into(),
            ),
            (
                false,
                "entries:\n  \"b\":\n  - {version: 1.0.0, urls: [z]}\nother:\n  b:\n  - {version: 2.0.0, urls: [z]}\n"
                    .into(),
            ),
            (false, r#"{"entries": {"b": [{"version": "1.0.0", "urls": ["z"]}]}}"#.into()),
        ] {
            assert_eq!(lines_of(text.as_bytes(), "b").is_some(), is_quick, "{text}");
            let index = Source::new("index.yaml", text.clone());
            let [quick, plain] =
                [Releases::read, Releases::read_all].map(|read| read(&index, "b", &Limits::DEFAULT).unwrap().0);
            assert!(quick == plain && !quick.items().is_empty(), "{text}");
        }
    }
}
