//! A golden file: one application's objects, with keys sorted and secrets masked.
//!
//! Files are compared as objects, so neither line ends nor a change to the way we write YAML can fail a test.
//! The first line names the format, which covers the masks, the seed and the clock.

use std::sync::Arc;

use bstr::ByteSlice;

use crate::argocd::output::admit_stream;
use crate::formats::json;
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::inspect::mask;
use crate::manifests::documents::Document;
use crate::model::{Limits, Result, Source, TreePath, Value, error};

/// The first line, up to the format's number.
const MARK_START: &str = "# A golden file of `pattern test`, format ";
pub const MARK: &str = "# A golden file of `pattern test`, format 1. Change it with `pattern test --update`.";

/// The document as a golden file holds it.
pub fn canonical(document: &Document, shows_secrets: bool, limits: &Limits) -> Result<Document> {
    let first_line = document.text.split_inclusive(|byte| *byte == b'\n').next();
    let source = first_line.filter(|line| line.starts_with(b"# Source: ")).unwrap_or_default();
    let mut object = document.object(limits)?;
    if !shows_secrets {
        mask::digests_in(&mut object);
    }
    let text = faithful_text(&object, limits)?;
    Ok(Document { text: [source, &text].concat().into(), ..document.clone() })
}

/// The most readable text that reads back as the object. Our layouts follow go-yaml, which writes some strings so
/// that it cannot read them, such as a block that starts with a tab.
fn faithful_text(object: &Value, limits: &Limits) -> Result<Vec<u8>> {
    let reads_back =
        |text: &Vec<u8>| Reader::new(Dialect::Kubernetes, limits).first(text).is_ok_and(|read| read == *object);
    let mut texts =
        [Emitter::Pretty, Emitter::Kubernetes].into_iter().filter_map(|layout| yaml::to_bytes(object, layout).ok());
    if let Some(text) = texts.find(reads_back) {
        return Ok(text);
    }
    // JSON is YAML too, once the characters that only YAML minds are escaped.
    let mut text = String::new();
    for character in String::from_utf8_lossy(&json::to_bytes(object, json::Formatting::READABLE)?).chars() {
        match character {
            '\u{7f}'..='\u{ffff}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    Ok((text + "\n").into())
}

pub struct GoldenFile(Arc<Source>);

impl GoldenFile {
    pub fn open(path: &TreePath) -> Result<GoldenFile> {
        let source = path.source()?;
        let text = yaml::to_utf8(&source.bytes).map_err(|fault| fault.locate(&source, 0))?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        if text.strip_prefix(MARK_START.as_bytes()).is_some_and(|rest| !rest.starts_with(b"1.")) {
            return Err(error!("`{path}` has a format that this version of pattern does not know")
                .hint("use the version that wrote it, or a later one"));
        }
        // We write no carriage return, so each is a line end.
        Ok(GoldenFile(Source::new(path.to_string(), text.replace("\r\n", "\n").replace("\r", "\n"))))
    }

    /// Whether `--update` may remove it.
    pub fn is_ours(&self) -> bool {
        self.0.bytes.starts_with(MARK_START.as_bytes())
    }

    /// Whether it is just what `--update` would write for this stream of documents.
    pub fn is_exactly(&self, stream: &[u8]) -> bool {
        self.0.bytes.strip_prefix(MARK.as_bytes()).and_then(|rest| rest.strip_prefix(b"\n")) == Some(stream)
    }

    pub fn documents(&self, limits: &Limits) -> Result<Vec<Document>> {
        let mut documents = Vec::new();
        admit_stream(&self.0, b"", &mut documents, limits).map(|()| documents)
    }
}
