//! Streams of objects, read and written as kustomize does it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::{Object, check_identity, scalar};
use crate::formats::yaml::{self, Emitter, Reader};
use crate::model::{Annotate, Limits, Result, Source, SourceId, Style, Tag, Value, error, parallel};

/// Below this many bytes of YAML, starting a thread costs more than it saves.
pub const BYTES_WORTH_THREADS: usize = 128 << 10;

/// `work` on each item, on several threads if the items stand for enough `bytes`.
pub fn map_sized<T: Sync, R: Send>(items: &[T], bytes: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    parallel::map_if(bytes >= BYTES_WORTH_THREADS, items, work)
}

/// The objects of a stream, with lists unwrapped. `origins` is the source's id if it is a file.
pub fn read(source: &Arc<Source>, origins: SourceId, limits: &Limits) -> Result<Vec<Object>> {
    let documents = read_documents(source, origins, limits)?;
    let is_alone = documents.len() == 1;
    let (mut objects, mut nested) = (Vec::with_capacity(documents.len()), VecDeque::new());
    for (body, start) in documents {
        let is_wrapper = is_alone && matches!(body.dig("kind").as_str(), Some("List" | "ResourceList"));
        let bodies = match body.get("items") {
            Some(items) if is_wrapper => items.items().to_vec(),
            _ => vec![body],
        };
        for body in bodies {
            admit(body, start, &mut objects, &mut nested).map_err(|error| error.at(source.place(start..start + 1)))?;
        }
    }
    // The items of other lists go to the end.
    while let Some((body, start)) = nested.pop_front() {
        admit(body, start, &mut objects, &mut nested).map_err(|error| error.at(source.place(start..start + 1)))?;
    }
    Ok(objects)
}

/// Each document as it is written, the empty ones too, with its offset.
pub fn read_documents(source: &Arc<Source>, origins: SourceId, limits: &Limits) -> Result<Vec<(Value, usize)>> {
    let read = |range: &Range<usize>| {
        let (text, reader) = (&source.bytes[range.clone()], Reader::as_kustomize(limits));
        let value = reader.with_origins(origins, range.start).first(text);
        Ok((value.map_err(|fault| fault.locate(source, range.start))?, range.start))
    };
    map_sized(&split(source)?, source.bytes.len(), read).into_iter().collect()
}

fn split(source: &Arc<Source>) -> Result<Vec<Range<usize>>> {
    let text = &source.bytes;
    let (mut documents, mut start) = (Vec::new(), 0);
    for line in memchr::memmem::find_iter(text, b"\n---").map(|at| at + 1) {
        // A separator right after another one opens the next document.
        let Some(length) = memchr::memchr(b'\n', &text[line..]).filter(|_| line > start) else { continue };
        if text[line + 3..line + length].trim_ascii().first().is_some_and(|first| *first != b'#') {
            let error = error!("invalid document separator").hint("start the document on the line after `---`");
            return Err(error.at(source.place(line..line + length)));
        }
        documents.push(start..line);
        start = line + length + 1;
    }
    documents.push(start..text.len());
    Ok(documents)
}

fn admit(body: Value, start: usize, objects: &mut Vec<Object>, nested: &mut VecDeque<(Value, usize)>) -> Result<()> {
    if scalar::is_blank(&body) {
        return Ok(());
    }
    check_identity(&body)?;
    let object = Object::new(body);
    let Some(items) = object.body.get("items").filter(|_| object.id().gvk.kind.ends_with(b"List")) else {
        objects.push(object);
        return Ok(());
    };
    if items.as_list().is_none() && !scalar::is_null(items) {
        return Err(error!("the `items` of a {} must be a list", object.id().gvk.kind));
    }
    // These pass through JSON, so their strings end up in quotes.
    for mut item in items.items().iter().cloned() {
        scalar::resolve_as_read(&mut item)?;
        scalar::for_each(&mut item, &|value| {
            if let Value::Str(text) = value {
                *value = scalar::make(text.clone(), Tag::Str, Style::DoubleQuoted);
            }
        });
        nested.push_back((item, start));
    }
    Ok(())
}

/// One object as a YAML document.
pub fn to_yaml(object: Object) -> Result<Vec<u8>> {
    let id = object.id().clone();
    yaml::to_bytes(&object.into_data()?, Emitter::Kubernetes).within(|| id.to_string())
}

/// The objects with `---` between them. `bytes` is a guess at the size.
pub fn write(objects: Vec<Object>, bytes: usize) -> Result<Vec<u8>> {
    // Each task owns its object, so that typing the scalars copies nothing.
    let slots: Vec<_> = objects.into_iter().map(|object| std::sync::Mutex::new(Some(object))).collect();
    let documents = map_sized(&slots, bytes, |slot| slot.lock().ok().and_then(|mut slot| slot.take()).map(to_yaml));
    Ok(documents.into_iter().flatten().collect::<Result<Vec<_>>>()?.join(&b"---\n"[..]))
}
