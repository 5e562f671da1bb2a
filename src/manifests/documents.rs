//! One YAML document of a tool's output. Its text is kept as it is, and only its head is parsed into data.

use super::Object;
use super::trace::LazyTrace;
use crate::formats::yaml::{self, Dialect, Emitter, Fault, Reader};
use crate::model::{Limits, Result, Text, Value};

#[derive(Clone, Debug)]
pub struct Document {
    pub text: Text,
    /// `apiVersion`, `kind`, `items` and the name, namespace and annotations of `metadata`, in any case of letters.
    /// Null for a document of only comments.
    pub head: Value,
    /// Where its fields come from, if the render was asked to tell.
    pub trace: Option<LazyTrace>,
}

fn is_in_head(depth: usize, key: &[u8]) -> bool {
    let is_one_of = |names: &[&str]| names.iter().any(|name| key.eq_ignore_ascii_case(name.as_bytes()));
    match depth {
        0 => is_one_of(&["kind", "apiVersion", "metadata", "items"]),
        1 => is_one_of(&["name", "namespace", "annotations", "generateName"]),
        _ => depth == 2,
    }
}

impl Document {
    /// Checks the whole text, as Kubernetes would read it.
    pub fn read(text: Text, limits: &Limits) -> Result<Document, Fault> {
        let head = Reader::new(Dialect::Kubernetes, limits).only(&is_in_head).first(&text)?;
        Ok(Document { text, head, trace: None })
    }

    /// The document of an object that has no text of its own.
    pub fn write(object: &Value) -> Result<Document> {
        Ok(Document { text: yaml::to_bytes(object, Emitter::Kubernetes)?.into(), head: object.clone(), trace: None })
    }

    /// The document of an object that patches or transformers have worked on, with its trace.
    pub fn of_object(mut object: Object) -> Result<Document> {
        let trace = object.note(None).map(LazyTrace::from);
        Ok(Document { trace, ..Document::write(&object.into_data()?)? })
    }

    /// The whole object. If it has a trace, its keys have the origins that the trace tells.
    pub fn located_object(&self, limits: &Limits) -> Result<Value> {
        let object = self.object(limits)?;
        Ok(self.trace.as_ref().map(|trace| trace.locate(&object)).unwrap_or(object))
    }

    /// The whole object, as Kubernetes would read it.
    pub fn object(&self, limits: &Limits) -> Result<Value> {
        Reader::new(Dialect::Kubernetes, limits).first(&self.text).map_err(Fault::into_error)
    }

    /// Whether both have the same text. Two that share it, as those of a reused render do, are found equal at once.
    pub fn has_same_text(&self, other: &Document) -> bool {
        std::ptr::eq(&*self.text, &*other.text) || self.text == other.text
    }

    /// A string of the head, or nothing.
    pub fn field(&self, path: &str) -> &str {
        self.head.str_at(path)
    }
}

/// The documents of a stream, without those that hold nothing.
pub fn read_all(stream: &[u8], limits: &Limits) -> Result<Vec<Document>> {
    let ranges = yaml::split_documents(stream).map_err(Fault::into_error)?;
    let documents =
        ranges.into_iter().map(|range| Document::read(stream[range].into(), limits).map_err(Fault::into_error));
    documents.filter(|document| !document.as_ref().is_ok_and(|document| document.head.is_null())).collect()
}

/// A line of YAML comment. A name cannot end the line, whatever it holds.
pub fn comment(label: &str, name: &str) -> String {
    let is_safe = |character: char| {
        !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
    };
    ["# ", label, ": ", &name.replace(|character| !is_safe(character), "?"), "\n"].concat()
}

/// The documents as one YAML stream.
pub fn to_stream(documents: &[Document]) -> Vec<u8> {
    let mut stream = Vec::new();
    for document in documents {
        stream.extend_from_slice(b"---\n");
        write_text(&mut stream, document);
    }
    stream
}

/// Appends a document's text, with a final newline.
pub fn write_text(out: &mut Vec<u8>, document: &Document) {
    out.extend_from_slice(&document.text);
    out.extend((!document.text.ends_with(b"\n")).then_some(b'\n'));
}
