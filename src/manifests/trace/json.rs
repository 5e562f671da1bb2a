//! Writes traces as the JSON of `--trace`, one field a line.
//!
//! A trace is many times as long as its objects, and most of it repeats. So it is written straight to bytes, and
//! what repeats is spelled once. Each core writes a part of it.

use std::sync::Arc;

use super::{FieldTrace, Inner, Reasons, Step, Test, ValueOrigin};
use crate::formats::json;
use crate::manifests::documents::Document;
use crate::model::secrets::{self, Scrubber};
use crate::model::{FastMap, Memo, Place, Source, parallel};
use crate::templating::observer::Coverage;

const FORMAT_VERSION: u32 = 1;
/// The objects that are added together are cut into about this many parts.
const PARTS: usize = 8;
/// No part is worth a thread of its own unless its objects take this much.
const FEWEST_BYTES_IN_PART: usize = 16 << 10;
/// How many times as long as its objects a trace mostly is.
const USUAL_GROWTH: usize = 6;

/// An object, with further keys for its entry, such as the application that it belongs to.
pub type Labelled<'a> = (&'a Document, Vec<(&'a str, &'a str)>);

/// The JSON of a trace, while objects are added to it.
pub struct TraceFile {
    /// They are never joined, since together they can be very large.
    parts: Vec<Vec<u8>>,
}

/// Where the lines of each file end, by the file's address. Holding each keeps its address its own.
type LineBreaks = Memo<usize, (Arc<Source>, Arc<[usize]>)>;

impl TraceFile {
    pub fn new() -> TraceFile {
        TraceFile { parts: vec![format!("{{\"formatVersion\":{FORMAT_VERSION},\"objects\":[").into_bytes()] }
    }

    /// Adds objects, in their order.
    pub fn add(&mut self, objects: &[Labelled<'_>]) {
        let line_breaks = LineBreaks::default();
        let write = |objects: &&[Labelled<'_>]| Writer::new(&line_breaks).objects(objects);
        self.append(parallel::map_largest_first(&in_parts(objects), |objects| bytes_of(objects), write));
    }

    fn append(&mut self, parts: Vec<Vec<u8>>) {
        for part in parts {
            if self.parts.len() > 1 {
                self.parts.push(b",".into());
            }
            self.parts.push(part);
        }
    }

    /// The whole JSON, in parts.
    pub fn finish(mut self) -> Vec<Vec<u8>> {
        self.parts.push(b"]}\n".into());
        self.parts
    }

    /// The whole JSON for a single chart, in parts. It also tells what ran of the chart's templates.
    pub fn of_chart(documents: &[Document], coverage: impl Fn() -> Vec<Coverage> + Sync) -> Vec<Vec<u8>> {
        enum Task<'a> {
            Objects(&'a [Labelled<'a>]),
            Templates,
        }

        let objects: Vec<Labelled<'_>> = documents.iter().map(|document| (document, Vec::new())).collect();
        let tasks: Vec<Task<'_>> = in_parts(&objects).into_iter().map(Task::Objects).chain([Task::Templates]).collect();
        let size_of = |task: &Task<'_>| if let Task::Objects(objects) = task { bytes_of(objects) } else { usize::MAX };
        let line_breaks = LineBreaks::default();
        let mut written = parallel::map_largest_first(&tasks, size_of, |task| match task {
            Task::Objects(objects) => Writer::new(&line_breaks).objects(objects),
            Task::Templates => Writer::new(&line_breaks).templates(&coverage()),
        });
        let templates = written.pop().expect("the last task has written them");

        let mut file = TraceFile::new();
        file.append(written);
        file.parts.extend([b"],\n\"templates\":".into(), templates, b"}\n".into()]);
        file.parts
    }
}

fn bytes_of(objects: &[Labelled<'_>]) -> usize {
    objects.iter().map(|(document, _)| document.text.len()).sum()
}

/// Cuts the objects into runs of about the same size.
fn in_parts<'a, 'o>(objects: &'a [Labelled<'o>]) -> Vec<&'a [Labelled<'o>]> {
    let bytes_in_part = (bytes_of(objects) / PARTS).max(FEWEST_BYTES_IN_PART);
    let mut bytes = 0;
    let fills_part = |(document, _): &Labelled<'_>| {
        bytes += document.text.len();
        let is_full = bytes >= bytes_in_part;
        bytes = if is_full { 0 } else { bytes };
        is_full
    };
    objects.split_inclusive(fills_part).collect()
}

/// Writes one part of a trace.
struct Writer<'a> {
    /// Names and keys may be made from secrets.
    scrubber: Option<Scrubber>,
    line_breaks: &'a LineBreaks,
    /// By their address, as are the next two.
    files: FastMap<usize, File>,
    origins: FastMap<usize, Written<Arc<ValueOrigin>>>,
    reasons: FastMap<[usize; 2], Written<[Arc<Reasons>; 2]>>,
}

/// Something that many fields share, with its JSON. Holding it keeps its address its own.
type Written<T> = (T, Vec<u8>);

struct File {
    /// As a JSON string.
    name: Vec<u8>,
    line_breaks: Arc<[usize]>,
    /// How many of those come before the place that was asked for last.
    passed: usize,
}

impl File {
    /// The number of the line that holds an offset. Mostly that is the last one again, or one just below it.
    fn line_at(&mut self, offset: usize) -> usize {
        const NEAR: usize = 8;
        let ahead = &self.line_breaks[self.passed..];
        let is_ahead = self.line_breaks[..self.passed].last().is_none_or(|at| *at < offset);
        let near = ahead.iter().take(NEAR).position(|at| *at >= offset).filter(|_| is_ahead);

        self.passed =
            near.map_or_else(|| self.line_breaks.partition_point(|at| *at < offset), |more| self.passed + more);
        self.passed + 1
    }
}

fn number(out: &mut Vec<u8>, number: usize) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Writes the items with commas between them, in brackets.
fn list<T>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) {
    out.push(b'[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(b']');
}

impl<'a> Writer<'a> {
    fn new(line_breaks: &'a LineBreaks) -> Self {
        Writer {
            line_breaks,
            scrubber: (secrets::count() > 0).then(Scrubber::of_remembered),
            files: FastMap::default(),
            origins: FastMap::default(),
            reasons: FastMap::default(),
        }
    }

    /// The entries of some objects, with commas between them.
    fn objects(mut self, objects: &[Labelled<'_>]) -> Vec<u8> {
        let mut out = Vec::with_capacity(USUAL_GROWTH * bytes_of(objects));
        for (document, labels) in objects {
            out.extend_from_slice(if out.is_empty() { b"\n" } else { b",\n" });
            self.object(&mut out, document, labels);
        }
        out
    }

    fn object(&mut self, out: &mut Vec<u8>, document: &Document, labels: &[(&str, &str)]) {
        out.push(b'{');
        let names = [("kind", "kind"), ("name", "metadata.name"), ("namespace", "metadata.namespace")];
        for (key, text) in names.map(|(key, path)| (key, document.field(path))).iter().chain(labels) {
            json::write_string(out, key.as_bytes(), false);
            out.push(b':');
            self.string(out, text.as_bytes());
            out.push(b',');
        }

        let trace = document.trace.as_deref().cloned().unwrap_or_default();
        out.extend_from_slice(b"\"conditions\":");
        list(out, &trace.reasons.conditions, |out, origin| self.origin(out, origin));
        out.extend_from_slice(b",\"tests\":");
        list(out, &trace.reasons.tests, |out, test| self.test(out, test));
        out.extend_from_slice(b",\"fields\":[");
        self.fields(out, &mut Vec::new(), &trace);
        out.extend_from_slice(b"]}");
    }

    /// Writes each leaf at or below a field, whose JSON pointer is given. The top of an object is no field.
    fn fields(&mut self, out: &mut Vec<u8>, pointer: &mut Vec<u8>, field: &FieldTrace) {
        let length = pointer.len();
        match &field.inner {
            Inner::Map(fields) => {
                for (name, inner) in fields {
                    push_key(pointer, name);
                    self.fields(out, pointer, inner);
                    pointer.truncate(length);
                }
            }
            Inner::List(items) => {
                for (index, inner) in items.iter().enumerate() {
                    pointer.push(b'/');
                    number(pointer, index);
                    self.fields(out, pointer, inner);
                    pointer.truncate(length);
                }
            }
            Inner::Leaf if pointer.is_empty() => {}
            Inner::Leaf => {
                out.extend_from_slice(if out.ends_with(b"[") { b"\n" } else { b",\n" });
                self.field(out, pointer, field);
            }
        }
    }

    fn templates(&self, templates: &[Coverage]) -> Vec<u8> {
        let mut out = Vec::new();
        list(&mut out, templates, |out, template| {
            out.extend_from_slice(b"\n{\"file\":");
            json::write_string(out, template.source.name.as_bytes(), false);
            out.extend_from_slice(b",\"linesNotRun\":");
            list(out, template.lines.iter().filter(|(_, runs)| *runs == 0), |out, (line, _)| number(out, *line));
            out.extend_from_slice(b",\"tests\":");
            list(out, &template.branches, |out, branch| {
                let counts = [
                    (&b"{\"line\":"[..], branch.line),
                    (b",\"held\":", branch.held as usize),
                    (b",\"failed\":", branch.failed as usize),
                ];
                for (key, count) in counts {
                    out.extend_from_slice(key);
                    number(out, count);
                }
                out.extend_from_slice(b",\"reads\":");
                list(out, &branch.reads, |out, key| self.key(out, key));
                out.push(b'}');
            });
            out.push(b'}');
        });
        out
    }

    fn string(&self, out: &mut Vec<u8>, text: &[u8]) {
        match &self.scrubber {
            Some(scrubber) => json::write_string(out, scrubber.scrub(&String::from_utf8_lossy(text)).as_bytes(), false),
            None => json::write_string(out, text, false),
        }
    }

    fn key(&self, out: &mut Vec<u8>, key: &[Step]) {
        list(out, key, |out, step| match step {
            Step::Key(name) => self.string(out, name),
            Step::Index(index) => number(out, *index),
        });
    }

    fn place(&mut self, out: &mut Vec<u8>, place: Option<&Place>) {
        let Some(Place { source, range }) = place else { return out.extend_from_slice(b"\"file\":null,\"line\":null") };
        let address = Arc::as_ptr(source).addr();
        let file = self.files.entry(address).or_insert_with(|| {
            let mut name = Vec::new();
            json::write_string(&mut name, source.name.as_bytes(), false);
            let (_, line_breaks) = self.line_breaks.get(address, || (source.clone(), source.line_breaks().collect()));
            File { name, line_breaks, passed: 0 }
        });
        out.extend_from_slice(b"\"file\":");
        out.extend_from_slice(&file.name);
        out.extend_from_slice(b",\"line\":");
        number(out, file.line_at(range.start));
    }

    fn origin(&mut self, out: &mut Vec<u8>, origin: &Arc<ValueOrigin>) {
        let address = Arc::as_ptr(origin).addr();
        if let Some((_, known)) = self.origins.get(&address) {
            return out.extend_from_slice(known);
        }
        let start = out.len();
        out.extend_from_slice(b"{\"key\":");
        self.key(out, &origin.key);
        out.push(b',');
        self.place(out, origin.origin.place().as_ref());
        out.push(b'}');
        self.origins.insert(address, (origin.clone(), out[start..].to_vec()));
    }

    fn test(&mut self, out: &mut Vec<u8>, test: &Test) {
        out.push(b'{');
        self.place(out, test.place.as_ref());
        out.extend_from_slice(if test.holds { b",\"holds\":true,\"reads\":" } else { b",\"holds\":false,\"reads\":" });
        list(out, &test.reads, |out, origin| self.key(out, &origin.key));
        out.push(b'}');
    }

    fn field(&mut self, out: &mut Vec<u8>, pointer: &[u8], field: &FieldTrace) {
        out.extend_from_slice(b"{\"path\":");
        self.string(out, pointer);
        out.push(b',');
        self.place(out, field.place.as_ref());
        if let Some(caller) = &field.caller {
            out.extend_from_slice(b",\"includedFrom\":{");
            self.place(out, Some(caller));
            out.push(b'}');
        }
        self.reasons(out, field);
        out.extend_from_slice(b",\"patches\":");
        list(out, &field.edits, |out, edit| {
            out.extend_from_slice(b"{\"what\":");
            self.string(out, edit.what.as_bytes());
            out.push(b',');
            self.place(out, edit.place.as_ref());
            out.extend_from_slice(if edit.replaces { b",\"replaces\":true}" } else { b",\"replaces\":false}" });
        });
        out.push(b'}');
    }

    fn reasons(&mut self, out: &mut Vec<u8>, FieldTrace { reasons, shift, .. }: &FieldTrace) {
        let addresses = [reasons, shift].map(|part| Arc::as_ptr(part).addr());
        if let Some((_, known)) = self.reasons.get(&addresses) {
            return out.extend_from_slice(known);
        }
        let start = out.len();
        out.extend_from_slice(b",\"values\":");
        list(out, &reasons.values, |out, origin| self.origin(out, origin));
        out.extend_from_slice(b",\"conditions\":");
        let is_new = |origin: &&Arc<ValueOrigin>| !reasons.conditions.iter().any(|own| Arc::ptr_eq(own, origin));
        list(out, reasons.conditions.iter().chain(shift.conditions.iter().filter(is_new)), |out, origin| {
            self.origin(out, origin)
        });
        self.reasons.insert(addresses, ([reasons.clone(), shift.clone()], out[start..].to_vec()));
    }
}

/// Adds a key to a JSON pointer.
fn push_key(pointer: &mut Vec<u8>, name: &[u8]) {
    pointer.push(b'/');
    for byte in name {
        match byte {
            b'~' => pointer.extend_from_slice(b"~0"),
            b'/' => pointer.extend_from_slice(b"~1"),
            _ => pointer.push(*byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_found_from_wherever_the_last_one_was() {
        let source = Source::new("lines", "a\n\nbc\n".repeat(8));
        let line_breaks = source.line_breaks().collect();
        let mut file = File { name: Vec::new(), line_breaks, passed: 0 };
        for last in 0..=source.bytes.len() {
            for offset in 0..=source.bytes.len() {
                file.line_at(last);
                assert_eq!(file.line_at(offset), source.place(offset..offset).line(), "{offset} after {last}");
            }
        }
    }
}
