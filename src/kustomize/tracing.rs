//! What a build that is traced notes on the way: where each object comes from, and which step changed it.

use super::build::Builder;
use super::kustomization::Kustomization;
use super::loader::Loaded;
use crate::manifests::trace::{Editor, FieldTrace, TraceIndex};
use crate::manifests::{Object, Objects};
use crate::model::Span;

/// The fields of a kustomization that keep a part of what they change.
const AMENDING_FIELDS: [&str; 3] = ["namePrefix", "nameSuffix", "images"];

impl Builder<'_> {
    pub fn is_tracing(&self) -> bool {
        self.run.helm.world.is_tracing()
    }

    /// Gives the objects of a file, or of a chart's output that stands in for one, their traces.
    pub fn trace_file(&self, objects: &mut [Object], Loaded { source, .. }: &Loaded) {
        if !self.is_tracing() {
            return;
        }
        let limits = self.context.limits;
        let index = match self.run.chart_output.filter(|output| std::sync::Arc::ptr_eq(&output.manifests, source)) {
            Some(output) => TraceIndex::of(&output.traced, limits),
            None => TraceIndex::of_file(source, limits),
        };
        trace_from(objects, index);
    }

    /// Gives an object that has no trace one by the origins of its keys, or else by `origin`.
    pub fn trace_made(&self, object: &mut Object, origin: Span) {
        if self.is_tracing() && object.trace.is_none() {
            let place = object.origin().place().or_else(|| origin.place());
            object.start_trace(FieldTrace::of_value(&object.body, place.as_ref()));
        }
    }

    /// Credits what has changed since the last step to a field of a kustomization.
    pub fn note_field(&self, objects: &mut Objects, file: &Kustomization, field: &str) {
        if self.is_tracing() {
            let (what, origin) = (format!("`{field}`"), file.written.origin(field));
            let editor = if AMENDING_FIELDS.contains(&field) { Editor::amending } else { Editor::replacing };
            objects.note(&editor(&what, origin));
        }
    }

    /// The same for a step that no field asks for.
    pub fn note_step(&self, objects: &mut Objects, what: &str, origin: Span) {
        if self.is_tracing() {
            objects.note(&Editor::amending(what, origin));
        }
    }
}

/// Gives each object the trace that the index has for it.
pub fn trace_from(objects: &mut [Object], mut index: TraceIndex) {
    for object in objects {
        if let Some(trace) = index.take(&object.body, None) {
            object.start_trace(trace);
        }
    }
}
