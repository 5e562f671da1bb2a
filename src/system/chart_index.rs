//! A chart repository's `index.yaml`: which archive answers a version range.

use std::sync::Arc;

use crate::formats::semver::{Constraint, Version};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Limits, Map, Result, Source, Value, error};

#[derive(Clone)]
pub struct ChartIndex {
    charts: Map,
}

pub struct IndexEntry<'a> {
    pub version: &'a str,
    /// Absolute, or relative to the repository.
    pub url: &'a str,
}

impl ChartIndex {
    pub fn parse(source: &Arc<Source>, limits: &Limits) -> Result<ChartIndex> {
        let needed = |depth: usize, key: &[u8]| depth == 1 || matches!(key, b"entries" | b"version" | b"urls");
        let index = Reader::new(Dialect::Verbatim, limits).only(&needed).first(&source.bytes);
        let index = index.map_err(|fault| fault.locate(source, 0))?;
        let charts = index.dig("entries").as_map().cloned();
        let not_an_index = || error!("`{}` has no `entries`", source.name).hint("make it with `helm repo index`");
        Ok(ChartIndex { charts: charts.ok_or_else(not_an_index)? })
    }

    /// The entry whose version is spelled like `range`, or else the highest that meets it.
    pub fn choose(&self, name: &str, range: &str) -> Result<IndexEntry<'_>> {
        let names = || self.charts.keys().filter_map(|key| key.as_str());
        let entries =
            self.charts.get(name).ok_or_else(|| error!("there is no chart `{name}`").suggest(name, names()))?;
        let entries = entries.items().iter().filter_map(entry_of);
        if let Some(exact) = entries.clone().find(|entry| entry.version == range) {
            return Ok(exact);
        }
        let constraint = Constraint::parse(if range.is_empty() { "*" } else { range })?;
        let mut versions: Vec<_> =
            entries.filter_map(|entry| Some((Version::parse(entry.version).ok()?, entry))).collect();
        versions.sort_by(|a, b| b.0.cmp(&a.0));
        match versions.iter().position(|(version, _)| constraint.accepts(version)) {
            Some(best) => Ok(versions.swap_remove(best).1),
            None => {
                let newest: Vec<&str> = versions.iter().take(5).map(|(_, entry)| entry.version).collect();
                Err(error!("no version of chart `{name}` matches `{range}`")
                    .note(format!("the newest are {}", newest.join(", "))))
            }
        }
    }
}

fn entry_of(entry: &Value) -> Option<IndexEntry<'_>> {
    Some(IndexEntry { version: entry.dig("version").as_str()?, url: entry.dig("urls").items().first()?.as_str()? })
}
