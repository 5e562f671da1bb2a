//! Cuts a stream into documents by its lines, before any parsing, as Kubernetes' `YAMLReader` does.

use std::ops::Range;

use super::Fault;
use crate::model::error;

/// The stretches between the lines that start with `---`. Only a comment may follow those dashes.
pub fn split_documents(text: &[u8]) -> Result<Vec<Range<usize>>, Fault> {
    let separators = memchr::memmem::find_iter(text, b"\n---").map(|at| at + 1);
    let (mut documents, mut start) = (Vec::new(), 0);
    for line in text.starts_with(b"---").then_some(0).into_iter().chain(separators) {
        let end = memchr::memchr(b'\n', &text[line..]).map_or(text.len(), |length| line + length + 1);
        if text[line + 3..end].trim_ascii().first().is_some_and(|first| *first != b'#') {
            let error = error!("invalid document separator").hint("start the document on the line after `---`");
            return Err(Fault::new(error, line));
        }
        documents.push(start..line);
        start = end;
    }
    documents.push(start..text.len());
    documents.retain(|document| !document.is_empty());
    Ok(documents)
}
