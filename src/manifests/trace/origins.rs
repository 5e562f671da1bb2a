//! Between traces and the origins that values carry for their keys, in both directions.

use std::collections::VecDeque;
use std::sync::Arc;

use bstr::ByteSlice;

use super::edits::own_entries;
use super::{Editor, FieldTrace, Inner, Step};
use crate::manifests::documents::Document;
use crate::manifests::scalar;
use crate::model::{FastMap, Limits, Map, Place, Source, SourceId, Span, Text, Value};

impl FieldTrace {
    /// The trace of a value by the origins of its keys. A field that has none is at `place`, or where its holder is.
    pub fn of_value(value: &Value, place: Option<&Place>) -> Arc<FieldTrace> {
        let first_key = |value: &Value| value.as_map()?.entries().next()?.2.place();
        let inner = match value {
            Value::Map(map) if !map.is_empty() => {
                let entry = |(name, value, origin): (&Text, &Value, Span)| {
                    (name.clone(), FieldTrace::of_value(value, origin.place().as_ref().or(place)))
                };
                Inner::Map(own_entries(map).map(entry).collect())
            }
            Value::List(items) if !items.is_empty() => Inner::List(
                items.iter().map(|item| FieldTrace::of_value(item, first_key(item).as_ref().or(place))).collect(),
            ),
            _ => Inner::Leaf,
        };
        Arc::new(FieldTrace { place: place.cloned(), inner, ..FieldTrace::default() })
    }

    /// The object with the origin of each key from its trace, so that what it passes on can be traced further.
    /// A field that is a copy of one value gets that value's origin.
    pub fn locate(&self, object: &Value) -> Value {
        self.locate_with(object, &mut FastMap::default())
    }

    fn locate_with(&self, value: &Value, ids: &mut FastMap<usize, SourceId>) -> Value {
        match (value, &self.inner) {
            (Value::Map(map), Inner::Map(fields)) => {
                let known: FastMap<&Text, &Arc<FieldTrace>> =
                    fields.iter().map(|(name, field)| (name, field)).collect();
                let entries = map.iter().map(|(name, value)| match known.get(name) {
                    Some(field) => (name.clone(), field.locate_with(value, ids), field.span(ids)),
                    None => (name.clone(), value.clone(), Span::default()),
                });
                Map::from_entries(entries).into()
            }
            (Value::List(items), Inner::List(fields)) if items.len() == fields.len() => {
                items.iter().zip(fields).map(|(item, field)| field.locate_with(item, ids)).collect()
            }
            _ => value.clone(),
        }
    }

    fn span(&self, ids: &mut FastMap<usize, SourceId>) -> Span {
        if let Some(only) = self.only_value().filter(|only| only.origin.is_in_file()) {
            return only.origin;
        }
        let Some(Place { source, range }) = self.last_written().filter(|place| !place.source.is_generated) else {
            return Span::default();
        };
        ids.entry(Arc::as_ptr(source).addr()).or_insert_with(|| source.register()).at(range.start)
    }
}

/// A copy of values that were written anew and read back. Each key has its origin in the first of `layers` that has it.
pub fn with_origins_of(values: &Map, layers: &[&Map]) -> Map {
    fn inside(value: &Value, layers: &[&Value]) -> Value {
        match value {
            Value::Map(map) => {
                with_origins_of(map, &layers.iter().filter_map(|layer| layer.as_map()).collect::<Vec<_>>()).into()
            }
            Value::List(items) => {
                let written = layers.first().map_or(&[][..], |layer| layer.items());
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| inside(item, &Vec::from_iter(written.get(index))))
                    .collect()
            }
            scalar => scalar.clone(),
        }
    }
    Map::from_entries(values.iter().map(|(name, value)| {
        let written: Vec<&Value> = layers.iter().filter_map(|layer| layer.get(name)).collect();
        let origin = layers.iter().find(|layer| layer.contains(name)).map(|layer| layer.origin(name));
        (name.clone(), inside(value, &written), origin.unwrap_or_default())
    }))
}

/// A YAML text that stands inside a file as a block scalar, as inline values and inline patches do.
pub struct BlockText<'a> {
    text: &'a [u8],
    /// Where the key above it is, or a key just before that one.
    key: Span,
    /// Where each line starts in the text, and where its content starts in the file.
    lines: Vec<(usize, usize)>,
}

impl<'a> BlockText<'a> {
    /// Other keys of the same entry, such as a patch's `target`, may stand between `key` and the text.
    const MOST_LINES_BETWEEN: usize = 32;

    pub fn new(text: &'a [u8], key: Span) -> BlockText<'a> {
        let content_lines = |text: &[u8], mut start: usize| {
            let lines = text.lines_with_terminator().map(|line| {
                start += line.len();
                (start - line.len(), start - line.trim_ascii_start().len(), Text::from(line.trim_ascii()))
            });
            lines.filter(|(.., content)| !content.is_empty()).collect::<Vec<_>>()
        };
        let own = content_lines(text, 0);
        let in_file = key.place().map_or_else(Vec::new, |Place { source, range }| {
            let lines =
                source.bytes[range.end..].lines_with_terminator().take(text.lines().count() + Self::MOST_LINES_BETWEEN);
            content_lines(&source.bytes[range.end..][..lines.map(<[u8]>::len).sum()], range.end)
        });

        let is_it = |window: &&[(usize, usize, Text)]| window.iter().zip(&own).all(|(one, other)| one.2 == other.2);
        let found = in_file.windows(own.len().max(1)).find(is_it).unwrap_or_default();
        BlockText { text, key, lines: own.iter().zip(found).map(|(own, found)| (own.0, found.1)).collect() }
    }

    /// The line of the file that holds an offset of the text. If the file spells the text otherwise, the key's.
    pub fn span_at(&self, offset: usize) -> Span {
        let before = &self.lines[..self.lines.partition_point(|(start, _)| *start <= offset.min(self.text.len()))];
        before.last().map_or(self.key, |(_, in_file)| self.key.moved_to(*in_file))
    }
}

/// The traces of objects, by the kind, namespace and name that they have.
#[derive(Default)]
pub struct TraceIndex(FastMap<[Text; 3], VecDeque<(Value, Arc<FieldTrace>)>>);

fn identity(object: &Value) -> [Text; 3] {
    ["kind", "metadata.namespace", "metadata.name"].map(|path| scalar::text(object.dig(path)))
}

impl TraceIndex {
    /// The documents that have a trace, and the items of those that are lists.
    pub fn of<'a>(documents: impl IntoIterator<Item = &'a Document>, limits: &Limits) -> TraceIndex {
        let mut index = TraceIndex::default();
        for document in documents {
            let Some((trace, Ok(object))) = document.trace.as_ref().map(|trace| (trace, document.object(limits)))
            else {
                continue;
            };
            let items = trace.child(&Step::Key("items".into()));
            for (position, item) in object.dig("items").items().iter().enumerate() {
                if let Some(trace) = items.and_then(|items| items.child(&Step::Index(position))) {
                    index.add(item, trace);
                }
            }
            index.add(&object, trace);
        }
        index
    }

    /// The objects of a file that is no template.
    pub fn of_file(source: &Arc<Source>, limits: &Limits) -> TraceIndex {
        TraceIndex::of(&super::documents_of_file(source, &Arc::default(), limits), limits)
    }

    fn add(&mut self, object: &Value, trace: &Arc<FieldTrace>) {
        self.0.entry(identity(object)).or_default().push_back((object.clone(), trace.clone()));
    }

    /// The trace of the next object that has this one's identity, carried over to it.
    pub fn take(&mut self, object: &Value, editor: Option<&Editor<'_>>) -> Option<Arc<FieldTrace>> {
        let (was, trace) = self.0.get_mut(&identity(object))?.pop_front()?;
        Some(trace.follow(&was, object, editor))
    }

    /// Gives a trace to each document that has none. One that is not in the index was written at `place`.
    pub fn attach(
        mut self,
        documents: &mut [Document],
        editor: Option<&Editor<'_>>,
        place: Option<&Place>,
        limits: &Limits,
    ) {
        for document in documents.iter_mut().filter(|document| document.trace.is_none()) {
            let Ok(object) = document.object(limits) else { continue };
            let trace = self.take(&object, editor).unwrap_or_else(|| FieldTrace::of_value(&object, place));
            document.trace = Some(trace.into());
        }
    }
}

/// Gives the documents that a file has yielded their traces. What a program in it made is all at its first line.
pub fn trace_file(documents: &mut [Document], source: &Arc<Source>, limits: &Limits) {
    TraceIndex::of_file(source, limits).attach(documents, None, Some(&source.place(0..source.bytes.len())), limits);
}

/// Runs a step that writes some documents anew, and carries their traces over. `what` names the step.
pub fn through<E>(
    documents: &mut Vec<Document>,
    what: &str,
    limits: &Limits,
    step: impl FnOnce(&mut Vec<Document>) -> Result<(), E>,
) -> Result<(), E> {
    let before: Vec<Document> = documents.iter().filter(|document| document.trace.is_some()).cloned().collect();
    step(documents)?;
    if !before.is_empty() && documents.iter().any(|document| document.trace.is_none()) {
        TraceIndex::of(&before, limits).attach(documents, Some(&Editor::amending(what, Span::default())), None, limits);
    }
    Ok(())
}
