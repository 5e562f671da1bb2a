//! YAML as go-yaml reads and writes it. That is libyaml's grammar, which is laxer than the YAML 1.2 standard in
//! some places and stricter in others; existing charts depend on both.

mod cursor;
mod encoding;
mod key_order;
mod parser;
mod properties;
#[cfg(test)]
mod property_tests;
mod resolve;
mod scalars;
mod split;
mod write_scalar;
mod writer;

use std::sync::Arc;

pub use encoding::{as_kubectl_reads, as_plain_utf8, to_utf8};
pub use resolve::{Resolved, Schema, resolve_plain, resolve_written};
pub use split::split_documents;
pub use write_scalar::{choose_style as string_style, write_double_quoted, write_inline_string};
pub use writer::{Emitter, to_bytes, write};

use crate::model::{Error, Limits, Result, Source, SourceId, Value, error};

/// How scalars get their types, and what a repeated key or `<<` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// YAML 1.1 through JSON into Go's `any`, as Helm reads values: `yes` is true and every number is a float.
    /// Keys are resolved and then made text; a repeated key wins; `<<` overwrites the keys above it.
    Helm,
    /// The same, but integers stay integers: how Kubernetes and Argo CD read objects.
    Kubernetes,
    /// The same, but `1.0` stays a float: how sigs.k8s.io/yaml fills a Go struct, whose string fields take numbers.
    Struct,
    /// go-yaml v3: `yes` is a string, a repeated key is an error, and a map's own keys beat `<<`.
    /// Every scalar is kept as [`Value::Written`], for the caller to type.
    Verbatim,
}

/// Chooses the map entries to build, from the number of collections around their map and their key.
/// The others are only checked, which is several times as fast.
pub type Filter<'a> = &'a dyn Fn(usize, &[u8]) -> bool;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    dialect: Dialect,
    limits: &'a Limits,
    filter: Option<Filter<'a>>,
    /// The registered source and the offset in it that the origins of keys refer to.
    origin: (SourceId, usize),
    as_kustomize: bool,
    notes_typed_keys: bool,
    keeps_merge_keys: bool,
    /// See [`Reader::of_ranges`].
    gives_ranges: bool,
}

/// In front of a key that its map repeats; the entry holds the last value. No key of a YAML text starts so.
pub const REPEATED_KEY: u8 = 0xff;
/// In front of a key that is not a string, such as `8080`.
pub const TYPED_KEY: u8 = 0xfe;

/// What is wrong with a text, and where.
#[derive(Debug)]
pub struct Fault(Box<FaultDetail>);

#[derive(Debug)]
struct FaultDetail {
    /// Worded as go-yaml words it, because `fromYaml` hands the text to templates.
    error: Error,
    offset: usize,
    /// Only faults of the grammar have a line in Go's message.
    line_in_go: Option<usize>,
}

type Parsed<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    fn new(error: Error, offset: usize) -> Fault {
        Fault(Box::new(FaultDetail { error, offset, line_in_go: None }))
    }

    pub fn offset(&self) -> usize {
        self.0.offset
    }

    pub fn is_limit(&self) -> bool {
        self.0.error.is_limit()
    }

    /// The message of sigs.k8s.io/yaml.
    pub fn go_message(&self) -> String {
        let line = self.0.line_in_go.filter(|line| *line > 0).map(|line| format!("line {line}: "));
        format!("error converting YAML to JSON: yaml: {}{}", line.unwrap_or_default(), self.0.error.message())
    }

    /// The error, with no place.
    pub fn into_error(self) -> Error {
        self.0.error.prefixed("invalid YAML")
    }

    /// The error in a source of which the text was the part from `start`.
    pub fn locate(self, source: &Arc<Source>, start: usize) -> Error {
        let offset = start + self.offset();
        self.into_error().at(source.place(offset..offset + 1))
    }
}

/// One document of a stream.
pub struct Document {
    pub value: Value,
    /// The offset of its first token.
    pub start: usize,
}

impl<'a> Reader<'a> {
    pub fn new(dialect: Dialect, limits: &'a Limits) -> Self {
        Reader {
            dialect,
            limits,
            filter: None,
            origin: (SourceId::default(), 0),
            as_kustomize: false,
            notes_typed_keys: false,
            keeps_merge_keys: false,
            gives_ranges: false,
        }
    }

    /// The verbatim dialect for objects that kustomize would write as YAML and read again before printing them.
    ///
    /// A bad key fails only if it is still there by then, so it gets a further entry that starts with
    /// [`REPEATED_KEY`] or [`TYPED_KEY`]. Inside braces, an absent value and a time come back as strings.
    pub fn as_kustomize(limits: &'a Limits) -> Self {
        Reader { as_kustomize: true, ..Reader::new(Dialect::Verbatim, limits).noting_typed_keys() }
    }

    /// Below the top level, a key that is no string gets a further entry that starts with [`TYPED_KEY`].
    pub fn noting_typed_keys(self) -> Self {
        Reader { notes_typed_keys: true, ..self }
    }

    /// Takes `<<` for a key like any other, as sops does.
    pub fn keeping_merge_keys(self) -> Self {
        Reader { keeps_merge_keys: true, ..self }
    }

    /// Reads the outline of an object: each scalar, and each empty map or list, gives way to its place in the text,
    /// which [`range_of`] tells. A scalar's place reaches to the next token.
    pub fn of_ranges(limits: &'a Limits) -> Self {
        Reader { gives_ranges: true, ..Reader::new(Dialect::Kubernetes, limits) }
    }

    pub fn only(self, filter: Filter<'a>) -> Self {
        Reader { filter: Some(filter), ..self }
    }

    /// Records the origin of each key, for a text that stands at `offset` in a registered source.
    pub fn with_origins(self, source: SourceId, offset: usize) -> Self {
        Reader { origin: (source, offset), ..self }
    }

    /// The first document, or null if there is none. Like Go's `Unmarshal`, it does not look at the rest.
    pub fn first(self, text: &[u8]) -> Result<Value, Fault> {
        let text = encoding::decode(text)?;
        Ok(parser::Parser::new(&text, self).document()?.map_or(Value::Null, |document| document.value))
    }

    /// Every document, the empty ones too.
    pub fn all(self, text: &[u8]) -> Result<Vec<Document>, Fault> {
        let text = encoding::decode(text)?;
        let mut parser = parser::Parser::new(&text, self);
        std::iter::from_fn(|| parser.document().transpose()).collect()
    }

    /// The first document of a file, with the origins of its keys.
    pub fn first_in(self, source: &Arc<Source>) -> Result<Value> {
        self.with_origins(source.register(), 0).first(&source.bytes).map_err(|fault| fault.locate(source, 0))
    }

    /// Every document of a file, with the origins of their keys.
    pub fn all_in(self, source: &Arc<Source>) -> Result<Vec<Document>> {
        self.with_origins(source.register(), 0).all(&source.bytes).map_err(|fault| fault.locate(source, 0))
    }
}

/// A leaf of an outline.
fn range_as_value(start: usize, end: usize) -> Value {
    Value::Uint((start as u64) << 32 | end.max(start) as u64)
}

/// The place of a leaf that [`Reader::of_ranges`] has read.
pub fn range_of(leaf: &Value) -> std::ops::Range<usize> {
    let Value::Uint(both) = *leaf else { return 0..0 };
    (both >> 32) as usize..both as u32 as usize
}

/// The error for a text that breaks the grammar, with a hint where the cause is a common slip.
#[cold]
fn grammar_error(problem: &str, found: u8) -> Error {
    let hint = match (problem, found) {
        (_, b'\t') => "indent with spaces, not tabs",
        ("mapping values are not allowed in this context", _) => {
            "check this line's indentation, and quote a value that holds `: `"
        }
        ("could not find expected ':'", _) => {
            "write `key: value` with a space, or indent the line if it continues a value"
        }
        ("did not find expected key" | "did not find expected '-' indicator", _) => {
            "check that this line is indented like its siblings"
        }
        ("found character that cannot start any token", _) => "quote a value that starts with this character",
        ("found unknown escape character", _) => "use single quotes, or double the backslash",
        ("found unexpected end of stream" | "found unexpected document indicator", _) => "close the quote",
        _ => return error!("{problem}"),
    };
    error!("{problem}").hint(hint)
}
