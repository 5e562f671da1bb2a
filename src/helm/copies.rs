//! Does the work on a file once for all the charts that have a copy of it.
//!
//! Charts carry their library charts with them, so a repository often holds the same archive and the same definitions a
//! hundred times. Only what names no file is shared, so each copy keeps its own name in errors and traces.

use std::sync::Arc;

use bytes::Bytes;

use crate::model::{Limits, Memo, Result, Source};
use crate::templating::functions::Library;
use crate::templating::{Syntax, Template};

/// By the content of a file. `None` where the work has failed.
type ByContent<T> = Memo<Bytes, Option<T>>;

#[derive(Default)]
pub(super) struct Copies {
    unpacked: ByContent<Bytes>,
    parsed: ByContent<Arc<Syntax>>,
}

impl Copies {
    /// What `unpack` gives for an archive.
    pub fn unpacked(&self, packed: &Bytes, unpack: impl Fn() -> Result<Bytes>) -> Result<Bytes> {
        once_for_content(&self.unpacked, packed, unpack)
    }

    /// What [`Template::parse`] gives.
    pub fn parsed(&self, source: Arc<Source>, library: Library, limits: &Limits) -> Result<Arc<Template>> {
        let syntax = once_for_content(&self.parsed, &source.bytes, || Syntax::parse(&source, library, limits))?;
        Ok(Template::of(source, syntax))
    }
}

/// A failure names its file, so each copy repeats the work to get its own.
fn once_for_content<T: Clone>(memo: &ByContent<T>, content: &Bytes, work: impl Fn() -> Result<T>) -> Result<T> {
    let mut own_failure = None;
    let shared = memo.get(content.clone(), || work().map_err(|failure| own_failure = Some(failure)).ok());
    match (shared, own_failure) {
        (Some(value), _) => Ok(value),
        (None, Some(failure)) => Err(failure),
        (None, None) => work(),
    }
}
