//! Remembers the documents that have been found to be YAML.
//!
//! A chart's CustomResourceDefinitions are most of its output, and are the same on every cluster, as many of its
//! other objects are. Checking them once saves more than any other step of a fleet's render.

use crate::formats::yaml::Fault;
use crate::manifests::documents::Document;
use crate::model::{Limits, Recent, Text};

/// What the head of a document is taken to need.
const BYTES_OF_HEAD: usize = 1 << 10;
/// All are forgotten when they together take this much.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct CheckedDocuments(Recent<Text, Document, MOST_BYTES>);

impl CheckedDocuments {
    /// What [`Document::read`] gives.
    pub fn read(&self, text: Text, limits: &Limits) -> Result<Document, Fault> {
        if let Some(known) = self.0.get(&text) {
            return Ok(known);
        }

        let document = Document::read(text, limits)?;
        self.0.insert(document.text.clone(), document.clone(), document.text.len() + BYTES_OF_HEAD);
        Ok(document)
    }
}
