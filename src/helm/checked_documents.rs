//! Remembers the large documents that have been found to be YAML.
//!
//! A chart's CustomResourceDefinitions are most of its output, and are the same on every cluster. Checking them once
//! saves more than any other step of a fleet's render, and the clusters then share one copy.

use std::sync::Mutex;

use crate::formats::yaml::Fault;
use crate::manifests::documents::Document;
use crate::model::{FastMap, Limits, Text, Value, locked};

/// A shorter document often differs by cluster, and costs little.
const FEWEST_BYTES: usize = 2 << 10;
/// All are forgotten when their texts together take this much.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct CheckedDocuments(Mutex<Checked>);

#[derive(Default)]
struct Checked {
    heads: FastMap<Text, Value>,
    bytes: usize,
}

impl CheckedDocuments {
    /// What [`Document::read`] gives.
    pub fn read(&self, text: Text, limits: &Limits) -> Result<Document, Fault> {
        if text.len() < FEWEST_BYTES {
            return Document::read(text, limits);
        }
        if let Some((known, head)) = locked(&self.0).heads.get_key_value(&text) {
            return Ok(Document { text: known.clone(), head: head.clone(), trace: None });
        }

        let document = Document::read(text, limits)?;
        let mut checked = locked(&self.0);
        if checked.bytes > MOST_BYTES {
            *checked = Checked::default();
        }
        checked.bytes += document.text.len();
        checked.heads.insert(document.text.clone(), document.head.clone());
        Ok(document)
    }
}
