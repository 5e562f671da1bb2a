//! Texts that errors point into, and positions in them.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;

use super::{FastMap, locked};

/// A named text: a file, or something generated such as the argument of `tpl`.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub bytes: Bytes,
    /// The text was computed and may hold secrets, so a report shows only the part at fault.
    pub is_generated: bool,
}

impl Source {
    pub fn new(name: impl Into<String>, bytes: impl Into<Bytes>) -> Arc<Source> {
        Arc::new(Source { name: name.into(), bytes: bytes.into(), is_generated: false })
    }

    pub fn generated(name: impl Into<String>, bytes: impl Into<Bytes>) -> Arc<Source> {
        Arc::new(Source { name: name.into(), bytes: bytes.into(), is_generated: true })
    }

    pub fn place(self: &Arc<Self>, range: Range<usize>) -> Place {
        let end = self.bytes.len();
        Place { source: self.clone(), range: range.start.min(end)..range.end.max(range.start).min(end) }
    }

    /// The offset of the last byte of each line break.
    pub fn line_breaks(&self) -> impl Iterator<Item = usize> {
        let ends_line = |at: &usize| self.bytes[*at] == b'\n' || self.bytes.get(at + 1) != Some(&b'\n');
        memchr::memchr2_iter(b'\n', b'\r', &self.bytes).filter(ends_line)
    }

    /// Frees every registered source, for a server that reads its files again and again. No span that was made
    /// before may be used afterwards.
    pub fn forget_all() {
        *locked(&REGISTRY) = Registry::default();
    }

    /// An id for [`Span`]s. The source then lives until [`Source::forget_all`], so register files and not generated
    /// texts. Equal files share one id.
    pub fn register(self: &Arc<Self>) -> SourceId {
        let mut registry = locked(&REGISTRY);
        let Registry { sources, by_name } = &mut *registry;
        let namesakes = by_name.entry(self.name.clone()).or_default();
        if let Some(id) = namesakes.iter().find(|id| sources[id.0 as usize - 1].bytes == self.bytes) {
            return *id;
        }
        sources.push(self.clone());
        let id = SourceId(sources.len() as u32);
        namesakes.push(id);
        id
    }
}

#[derive(Default)]
struct Registry {
    sources: Vec<Arc<Source>>,
    by_name: FastMap<String, Vec<SourceId>>,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// A registered source. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceId(u32);

impl SourceId {
    pub fn at(self, offset: usize) -> Span {
        Span { source: self, offset: offset as u32 }
    }
}

/// Where a key was written: eight bytes, cheap enough for every entry of a map. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    source: SourceId,
    offset: u32,
}

impl Span {
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// Another offset of the same source.
    pub fn moved_to(self, offset: usize) -> Span {
        self.source.at(offset)
    }

    /// Whether the span lies in a registered source.
    pub fn is_in_file(self) -> bool {
        self.source != SourceId::default()
    }

    /// The text from the span to the end of its line, if the span lies in a file.
    pub fn place(self) -> Option<Place> {
        let index = (self.source.0 as usize).checked_sub(1)?;
        let source = locked(&REGISTRY).sources[index].clone();
        let start = (self.offset as usize).min(source.bytes.len());
        let rest = &source.bytes[start..];
        let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        Some(source.place(start..start + length))
    }
}

/// A stretch of a source, as an error shows it.
#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Place {
    /// From its start to the end of that line.
    pub fn rest_of_line(&self) -> Place {
        self.source.place(self.range.start..self.whole_line().range.end)
    }

    /// The line that it starts in, without the line break.
    pub fn whole_line(&self) -> Place {
        let (before, after) = self.source.bytes.split_at(self.range.start);
        let start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |line_break| line_break + 1);
        self.source.place(start..before.len() + memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len()))
    }

    /// Counted from one.
    pub fn line(&self) -> usize {
        self.source.line_breaks().take_while(|at| *at < self.range.start).count() + 1
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}
