//! From what an observer saw of a release to the traces of its objects: keys get the place where they are set.

use std::ops::Range;
use std::sync::Arc;

use super::family::{Family, MemberId, ROOT};
use super::output::Manifest;
use crate::manifests::trace::{FieldTrace, Reasons, Step, Test, ValueOrigin};
use crate::model::{FastMap, Map, Place, Span, Text, Value};
use crate::templating::observer::{Atom, Call, Cause, Coverage, KeyId, Layout, Reads, TestId};
use crate::templating::{Observer, Trace};

/// What an observer saw of a release, beside the traces of its objects.
pub struct Observed {
    pub reads: Reads,
    pub calls: Vec<Call>,
    pub coverage: Vec<Coverage>,
}

impl Observed {
    pub(super) fn of(observer: &Observer) -> Observed {
        Observed { reads: observer.causes.keys.reads(), calls: observer.calls.clone(), coverage: observer.coverage() }
    }
}

/// Makes the traces of one release. Fields that depend on the same keys share their [`Reasons`].
pub(super) struct Tracer<'a> {
    observer: &'a mut Observer,
    family: &'a Family,
    /// What the release was given.
    user: &'a Map,
    origins: FastMap<KeyId, Vec<Arc<ValueOrigin>>>,
    tests: FastMap<TestId, Arc<Test>>,
    reasons: FastMap<Cause, Arc<Reasons>>,
}

/// The value at a path, and the origin of the last key on the way to it.
fn find<'a>(values: &'a Map, path: &[Step]) -> Option<(&'a Value, Span)> {
    let [Step::Key(first), rest @ ..] = path else { return None };
    rest.iter().try_fold((values.get(first)?, values.origin(first)), |(holder, origin), step| match step {
        Step::Key(name) => Some((holder.get(name)?, holder.as_map()?.origin(name))),
        Step::Index(index) => Some((holder.items().get(*index)?, origin)),
    })
}

impl<'a> Tracer<'a> {
    pub fn new(observer: &'a mut Observer, family: &'a Family, user: &'a Map) -> Tracer<'a> {
        Tracer {
            observer,
            family,
            user,
            origins: FastMap::default(),
            tests: FastMap::default(),
            reasons: FastMap::default(),
        }
    }

    /// Gives a manifest its trace. `output` is all that its file wrote.
    pub fn trace(&mut self, manifest: &mut Manifest, output: &Text, trace: &Trace) {
        let range = manifest.offset..manifest.offset + manifest.document.text.len();
        manifest.document.trace = self.of_document(output, trace, range);
    }

    /// The trace of the document at `range` of a file's output.
    pub fn of_document(&mut self, output: &Text, trace: &Trace, range: Range<usize>) -> Option<Arc<FieldTrace>> {
        let layout = self.observer.layout(output, trace, range)?;
        Some(self.field(layout, None))
    }

    fn field(&mut self, layout: Layout, above: Option<&Place>) -> Arc<FieldTrace> {
        let place = self.observer.place(layout.spot).or(above.cloned());
        Arc::new(FieldTrace {
            inner: layout.inner.map(|inner| self.field(inner, place.as_ref())),
            caller: self.observer.place(layout.caller),
            reasons: self.reasons(layout.cause),
            shift: self.reasons(layout.shift),
            edits: Vec::new(),
            place,
        })
    }

    fn reasons(&mut self, cause: Cause) -> Arc<Reasons> {
        if let Some(known) = self.reasons.get(&cause) {
            return known.clone();
        }
        let mut reasons = Reasons::default();
        for atom in self.observer.causes.atoms(cause).to_vec() {
            match atom {
                Atom::Value(key) => self.add_origins(key, &mut reasons.values),
                Atom::Condition(key) => self.add_origins(key, &mut reasons.conditions),
                Atom::Test(id) => reasons.tests.push(self.test(id)),
            }
        }
        self.reasons.entry(cause).or_insert(Arc::new(reasons)).clone()
    }

    fn test(&mut self, id: TestId) -> Arc<Test> {
        if let Some(known) = self.tests.get(&id) {
            return known.clone();
        }
        let test = self.observer.causes.test(id);
        let reads = self.reasons(test.reads).conditions.clone();
        let test = Test { place: self.observer.place(test.spot), holds: test.holds, reads };
        self.tests.entry(id).or_insert(Arc::new(test)).clone()
    }

    fn add_origins(&mut self, key: KeyId, list: &mut Vec<Arc<ValueOrigin>>) {
        if !self.origins.contains_key(&key) {
            let origins = self.paths_of(key).into_iter().map(|key| {
                let origin = self.setting(&key).map_or_else(Span::default, |(_, origin)| origin);
                Arc::new(ValueOrigin { key, origin })
            });
            self.origins.insert(key, origins.collect());
        }
        list.extend_from_slice(&self.origins[&key]);
    }

    /// The keys under which users set what a template finds at `key`. That is another only in a subchart's
    /// `global`, where the charts above it win.
    fn paths_of(&self, key: KeyId) -> Vec<Vec<Step>> {
        let keys = &self.observer.causes.keys;
        let path = keys.path(key);
        let Some(start) = keys.start_of_global(key) else { return vec![path] };

        let mut paths = Vec::new();
        for candidate in (0..=start).map(|depth| [&path[..depth], &path[start..]].concat()) {
            let Some((value, _)) = self.setting(&candidate) else { continue };
            paths.push(candidate);
            if value.as_map().is_none() {
                break;
            }
        }
        if paths.is_empty() { vec![path[start..].to_vec()] } else { paths }
    }

    /// The value that wins at a path, with its origin.
    fn setting(&self, path: &[Step]) -> Option<(&'a Value, Span)> {
        let family = self.family;
        let imported = || find(&family[ROOT].defaults, path).filter(|(_, origin)| origin.is_in_file());
        find(self.user, path).or_else(|| self.default(ROOT, path)).or_else(imported)
    }

    fn default(&self, id: MemberId, path: &[Step]) -> Option<(&'a Value, Span)> {
        let family = self.family;
        find(&family[id].chart.defaults, path).or_else(|| {
            let [Step::Key(name), rest @ ..] = path else { return None };
            self.default(*family[id].children.iter().find(|child| *name == *family[**child].name)?, rest)
        })
    }
}
