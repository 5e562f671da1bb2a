//! Remembers the large documents that have been found to be YAML.
//!
//! A chart's CustomResourceDefinitions are most of its output, and are the same on every cluster. Checking them once
//! saves more than any other step of a fleet's render, and the clusters then share one copy.

use crate::formats::yaml::Fault;
use crate::manifests::documents::Document;
use crate::model::{Limits, Recent, Text};

/// A shorter document often differs by cluster, and costs little.
const FEWEST_BYTES: usize = 2 << 10;
/// All are forgotten when their texts together take this much.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct CheckedDocuments(Recent<Text, Document, MOST_BYTES>);

impl CheckedDocuments {
    /// What [`Document::read`] gives.
    pub fn read(&self, text: Text, limits: &Limits) -> Result<Document, Fault> {
        if text.len() < FEWEST_BYTES {
            return Document::read(text, limits);
        }
        if let Some(known) = self.0.get(&text) {
            return Ok(known);
        }

        let document = Document::read(text, limits)?;
        self.0.insert(document.text.clone(), document.clone(), document.text.len());
        Ok(document)
    }
}
