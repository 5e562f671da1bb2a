//! The trace of an object: for each field, the text that wrote it, the values and conditions behind it, and the
//! patches that changed it. `docs/trace.md` describes it.
//!
//! A trace is a tree with the shape of its object. Steps that leave a part of the object alone share that part.

mod edits;
pub mod json;
mod origins;

use std::ops::{Deref, Range};
use std::sync::{Arc, LazyLock};

pub use edits::{Edit, Editor, match_items};
pub use origins::{BlockText, TraceIndex, through, trace_file, with_origins_of};

use super::documents::Document;
use crate::formats::yaml::split_documents;
use crate::model::{Limits, Place, Source, Span, Text};
pub use crate::templating::observer::{Inner, Step};
use crate::templating::observer::{WrittenField, layout_of_file};

/// A key of a release's values, which stands for all below it.
#[derive(Debug)]
pub struct ValueOrigin {
    /// From the root chart's values.
    pub key: Vec<Step>,
    /// Where the layer that wins sets it. Nowhere if it is not set, or set by no file.
    pub origin: Span,
}

/// One outcome of an `if`, a `with` or a loop, or the condition of a subchart.
#[derive(Debug)]
pub struct Test {
    /// A test inside a value that `tpl` runs has none.
    pub place: Option<Place>,
    pub holds: bool,
    pub reads: Vec<Arc<ValueOrigin>>,
}

/// A branch of a template that did not run, and that would have written more entries of a map.
#[derive(Clone, Debug)]
pub struct Omission {
    /// What the branch would have written, as its template has it.
    pub text: Place,
    /// The test that went the other way.
    pub test: Arc<Test>,
}

/// The omissions of one map. Only `why` asks for them, so they are worked out on first use.
pub type LazyOmissions = Arc<LazyLock<Vec<Omission>, Box<dyn FnOnce() -> Vec<Omission> + Send>>>;

/// What a field depends on.
#[derive(Debug, Default)]
pub struct Reasons {
    /// The keys that its content was made from.
    pub values: Vec<Arc<ValueOrigin>>,
    /// The keys that decided whether it is there, or which content it got.
    pub conditions: Vec<Arc<ValueOrigin>>,
    /// The tests that read those keys.
    pub tests: Vec<Arc<Test>>,
}

/// The trace of one field and of those below it. That of a whole object is the one of its `kind`.
#[derive(Clone, Debug, Default)]
pub struct FieldTrace {
    /// The text that wrote the field's key, or a list item's dash.
    pub place: Option<Place>,
    /// The action of the object's own template that brought that text in, if it stands in a definition.
    pub caller: Option<Place>,
    pub reasons: Arc<Reasons>,
    /// What decided about earlier items of the lists around it, and so about its position.
    pub shift: Arc<Reasons>,
    /// The patches and transformers that touched it since, in order. For a map or a list, those that took from it.
    pub edits: Vec<Edit>,
    /// For a map, the branches that would have given it more entries.
    pub omissions: Option<LazyOmissions>,
    pub inner: Inner<Arc<FieldTrace>>,
}

/// The trace of a whole object, which may be worked out only when it is first used.
#[derive(Clone, Debug)]
pub struct LazyTrace(Arc<LazyLock<Arc<FieldTrace>, MakeTrace>>);

type MakeTrace = Box<dyn FnOnce() -> Arc<FieldTrace> + Send>;

impl LazyTrace {
    pub fn new(make: impl FnOnce() -> Arc<FieldTrace> + Send + 'static) -> LazyTrace {
        LazyTrace(Arc::new(LazyLock::new(Box::new(make))))
    }

    /// Works it out now, if that has not happened yet.
    pub fn get(&self) -> &Arc<FieldTrace> {
        &self.0
    }
}

impl From<Arc<FieldTrace>> for LazyTrace {
    fn from(trace: Arc<FieldTrace>) -> LazyTrace {
        LazyTrace::new(|| trace)
    }
}

impl Deref for LazyTrace {
    type Target = Arc<FieldTrace>;

    fn deref(&self) -> &Arc<FieldTrace> {
        self.get()
    }
}

impl FieldTrace {
    /// The trace of the document at `range` of a file that is no template. `reasons` are those of the whole file.
    fn of_file(
        source: &Arc<Source>,
        range: Range<usize>,
        reasons: &Arc<Reasons>,
        limits: &Limits,
    ) -> Option<Arc<Self>> {
        fn convert(layout: WrittenField, source: &Arc<Source>, whole: &FieldTrace) -> Arc<FieldTrace> {
            let inner = layout.inner.map(|inner| convert(inner, source, whole));
            Arc::new(whole.elsewhere(layout.spot.place(std::slice::from_ref(source)), inner))
        }
        let whole = FieldTrace { reasons: reasons.clone(), ..FieldTrace::default() };
        Some(convert(layout_of_file(&source.bytes, range, limits)?, source, &whole))
    }

    fn without_fields(&self) -> FieldTrace {
        self.elsewhere(self.place.clone(), Inner::Leaf)
    }

    /// The trace of a field that depends on the same as this one, at another place and with other fields below it.
    pub fn elsewhere(&self, place: Option<Place>, inner: Inner<Arc<FieldTrace>>) -> FieldTrace {
        FieldTrace {
            place,
            caller: self.caller.clone(),
            reasons: self.reasons.clone(),
            shift: self.shift.clone(),
            edits: self.edits.clone(),
            omissions: self.omissions.clone(),
            inner,
        }
    }

    /// The entries of a map, to change.
    pub fn entries_mut(&mut self) -> impl Iterator<Item = (&Text, &mut FieldTrace)> {
        let fields = if let Inner::Map(fields) = &mut self.inner { &mut fields[..] } else { &mut [] };
        fields.iter_mut().map(|(name, field)| (&*name, Arc::make_mut(field)))
    }

    /// The field one step below. An item of a list may also be named by its position as a key.
    pub fn child(&self, step: &Step) -> Option<&Arc<FieldTrace>> {
        match (&self.inner, step) {
            (Inner::Map(fields), Step::Key(name)) => fields.iter().find(|(own, _)| own == name).map(|(_, field)| field),
            (Inner::List(items), Step::Index(index)) => items.get(*index),
            (Inner::List(items), Step::Key(digits)) => items.get(digits.as_str()?.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// The field at a path, or the last one on the way to it that the object has.
    pub fn nearest<'a>(self: &'a Arc<Self>, path: &[Step]) -> &'a Arc<FieldTrace> {
        self.descend(path).0
    }

    /// The same, with the steps that are left from there.
    pub fn descend<'a, 'p>(self: &'a Arc<Self>, path: &'p [Step]) -> (&'a Arc<FieldTrace>, &'p [Step]) {
        match path.split_first().and_then(|(step, rest)| Some((self.child(step)?, rest))) {
            Some((field, rest)) => field.descend(rest),
            None => (self, path),
        }
    }

    fn last_replacement(&self) -> Option<&Edit> {
        self.edits.iter().rfind(|edit| edit.replaces)
    }

    /// The text that has the last word on the field: the patch that replaced it, or else what wrote it.
    pub fn last_written(&self) -> Option<&Place> {
        self.last_replacement().and_then(|edit| edit.place.as_ref()).or(self.place.as_ref())
    }

    /// The key that the content comes from, if there is just one and no patch has replaced it.
    pub fn only_value(&self) -> Option<&ValueOrigin> {
        match &self.reasons.values[..] {
            [only] if self.last_replacement().is_none() => Some(only),
            _ => None,
        }
    }

    /// Visits each leaf, and each empty map or list, with its path.
    pub fn for_each_leaf<'a>(&'a self, path: &mut Vec<Step>, visit: &mut impl FnMut(&[Step], &'a FieldTrace)) {
        let mut below = |step: Step, field: &'a FieldTrace| {
            path.push(step);
            field.for_each_leaf(path, visit);
            path.pop();
        };
        match &self.inner {
            Inner::Map(fields) => fields.iter().for_each(|(name, field)| below(Step::Key(name.clone()), field)),
            Inner::List(items) => items.iter().enumerate().for_each(|(index, item)| below(Step::Index(index), item)),
            Inner::Leaf => visit(path, self),
        }
    }
}

/// The documents of a file that is no template, each with its trace. Those that cannot be read are left out.
/// `reasons` are those of the whole file.
pub fn documents_of_file(source: &Arc<Source>, reasons: &Arc<Reasons>, limits: &Limits) -> Vec<Document> {
    let read = |range: Range<usize>| {
        let document = Document::read(Text::from(&source.bytes[range.clone()]), limits).ok()?;
        Some(Document { trace: Some(FieldTrace::of_file(source, range, reasons, limits)?.into()), ..document })
    };
    split_documents(&source.bytes).unwrap_or_default().into_iter().filter_map(read).collect()
}
