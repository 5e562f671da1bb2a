//! What an application's sources gave, and how Argo CD cuts a tool's output into objects.

use std::sync::Arc;

use super::ChartUse;
use crate::formats::json::{self, Numbers};
use crate::formats::unicode;
use crate::formats::yaml::{Fault, split_documents};
use crate::helm::{Hooks, Manifest, Rendered};
use crate::kustomize::Built;
use crate::manifests::documents::{Document, comment};
use crate::manifests::trace::{Step, TraceIndex};
use crate::model::{Annotate, Limits, Result, Source, Span, Text, TreePath, Value, Warnings, error};
use crate::values::Stack;

/// What an application's sources gave.
#[derive(Default)]
pub struct Output {
    /// Each is one object with a `kind`.
    pub documents: Vec<Document>,
    pub uses: Uses,
    pub warnings: Warnings,
}

/// What went into an application's objects. It is filled as the render goes, so it tells something even after a failure.
#[derive(Clone, Default)]
pub struct Uses {
    pub charts: Vec<ChartUse>,
    /// The values that the plugin had for a source which is no chart.
    pub other_values: Vec<Stack>,
    /// The patches from values files that were tried: where each is written, and whether it matched an object.
    pub patches: Vec<(Span, bool)>,
    /// The files that it read although no field names them: the imports of Jsonnet, and the matches of a git generator.
    pub found_files: Vec<TreePath>,
    pub is_from_plugin: bool,
    /// Argo CD itself resolves a range, a branch or an address for it, and so knows nothing of our lock.
    pub floats: bool,
    /// The files of the source that was rendered last were found.
    pub has_found_source: bool,
    /// A kustomization was built with `--enable-helm`, so charts that `charts` lacks may have been rendered.
    pub may_inflate_charts: bool,
    /// It is an ApplicationSet that asked for Argo CD's clusters, and none was known.
    pub lacks_clusters: bool,
}

impl Uses {
    /// Whether Helm may have had a part in it.
    pub fn has_charts(&self) -> bool {
        !self.charts.is_empty() || self.may_inflate_charts
    }
}

/// Adds a document's objects: none for an empty one, and its items for a list.
pub fn admit(document: Document, objects: &mut Vec<Document>, limits: &Limits) -> Result<()> {
    if document.head.is_null() {
        return Ok(());
    }
    check_kind(&document.head)?;
    if document.head.get("items").is_none() {
        objects.push(document);
        return Ok(());
    }
    let object = document.object(limits)?;
    match object.dig("items") {
        Value::List(items) => {
            let traces = document.trace.as_ref().and_then(|trace| trace.child(&Step::Key("items".into())));
            for (index, item) in items.iter().enumerate() {
                check_kind(item).within(|| "the items of a list")?;
                let trace = traces.and_then(|traces| traces.child(&Step::Index(index))).cloned().map(Into::into);
                objects.push(Document { trace, ..Document::write(item)? });
            }
        }
        Value::Null if object.get("spec").or(object.get("status")).is_none() => {}
        _ => objects.push(document),
    }
    Ok(())
}

fn check_kind(object: &Value) -> Result<()> {
    if object.dig("kind").as_str().is_some_and(|kind| !kind.is_empty()) {
        return Ok(());
    }
    let error = match (object, object.dig("metadata.name").as_str()) {
        (Value::Map(_), Some(name)) => error!("the object `{name}` has no `kind`"),
        (Value::Map(_), None) => error!("an object has no `kind`"),
        _ => error!("found {} where an object with a `kind` belongs", object.describe()),
    };
    Err(error.hint("Argo CD needs `apiVersion` and `kind` in every document that is not empty"))
}

/// Adds the objects of a YAML stream, or of JSON objects that follow each other. `label` starts each document.
pub fn admit_stream(source: &Arc<Source>, label: &[u8], objects: &mut Vec<Document>, limits: &Limits) -> Result<()> {
    admit_stream_by(&|text| Document::read(text, limits), source, label, objects, limits)
}

/// The same, with another way to `read` each document.
fn admit_stream_by(
    read: &dyn Fn(Text) -> Result<Document, Fault>,
    source: &Arc<Source>,
    label: &[u8],
    objects: &mut Vec<Document>,
    limits: &Limits,
) -> Result<()> {
    let text = &source.bytes[..];
    if let Some(values) = json_stream(text, limits) {
        return values.iter().try_for_each(|value| admit(Document::write(value)?, objects, limits));
    }
    for range in split_documents(text).map_err(|fault| fault.locate(source, 0))? {
        let Document { head, .. } =
            read(text[range.clone()].into()).map_err(|fault| fault.locate(source, range.start))?;
        let document = Document { text: joined(&[label, &text[range.clone()]]), head, trace: None };
        admit(document, objects, limits).map_err(|error| error.at(source.place(range.start..range.start + 1)))?;
    }
    Ok(())
}

fn json_stream(text: &[u8], limits: &Limits) -> Option<Vec<Value>> {
    let (mut values, mut rest) = (Vec::new(), text.trim_ascii());
    while !rest.is_empty() {
        let (value, length) =
            json::read_prefix(Some(rest).filter(|rest| rest[0] == b'{')?, Numbers::Exact, limits).ok()?;
        values.push(value);
        rest = rest[length..].trim_ascii_start();
    }
    Some(values)
}

/// Adds a chart's objects, each with the text that it has in Helm's output.
pub fn admit_release(rendered: &Rendered, hooks: Hooks, objects: &mut Vec<Document>, limits: &Limits) -> Result<()> {
    let last_before_hooks = (rendered.crds.len() + rendered.manifests.len()).checked_sub(1);
    let all = rendered.crds.iter().chain(&rendered.manifests).chain(rendered.chosen_hooks(hooks));
    for (index, manifest @ Manifest { source, document, .. }) in all.enumerate() {
        let text = if Some(index) == last_before_hooks { unicode::trim_end(&document.text) } else { &document.text };
        let label = source_comment(source);
        if index < rendered.crds.len() {
            let before = objects.len();
            let file = Source::new(source.lossy(), [text, b"\n"].concat());
            admit_stream_by(&|text| rendered.read_definition(text, limits), &file, &label, objects, limits)?;
            if rendered.observed.is_some() {
                TraceIndex::of(manifest.traced(), limits).attach(&mut objects[before..], None, None, limits);
            }
        } else if !document.head.is_null() {
            let ending = if text.ends_with(b"\n") && !may_keep_blank_lines(text) { "" } else { "\n" };
            let document = Document { text: joined(&[&label, text, ending.as_bytes()]), ..document.clone() };
            admit(document, objects, limits).within(|| format!("the output of `{source}`"))?;
        }
    }
    Ok(())
}

/// Whether a block scalar has the indicator `+`, under which the blank line that Helm adds is part of its value.
fn may_keep_blank_lines(text: &[u8]) -> bool {
    memchr::memchr_iter(b'+', text).any(|at| matches!(text[..at], [.., b'|' | b'>'] | [.., b'|' | b'>', b'1'..=b'9']))
}

pub fn admit_built(built: Built, objects: &mut Vec<Document>, limits: &Limits) -> Result<()> {
    built.objects.into_iter().try_for_each(|object| admit(Document::of_object(object)?, objects, limits))
}

/// The comment that says which file an object came from.
pub(super) fn source_comment(name: &[u8]) -> Vec<u8> {
    comment("Source", &String::from_utf8_lossy(name)).into_bytes()
}

fn joined(parts: &[&[u8]]) -> Text {
    let length = parts.iter().map(|part| part.len()).sum();
    Text::build(length, |text| parts.iter().for_each(|part| text.extend_from_slice(part)))
}
