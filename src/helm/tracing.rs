//! From what an observer saw of a release to the traces of its objects: keys get the place where they are set.
//!
//! Most commands look at the traces of a few objects. So each is worked out when it is first used.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use super::family::{Family, MemberId, ROOT};
use crate::manifests::trace::{FieldTrace, LazyOmissions, LazyTrace, Omission, Reasons, Step, Test, ValueOrigin};
use crate::model::{FastMap, Limits, Map, Place, Span, Text, Value, locked};
use crate::templating::observer::{
    Atom, Call, Cause, Coverage, KeyId, Omitted, Outline, Reads, Record, Runs, TestId, WrittenField,
};
use crate::templating::{Observer, Trace};

/// What an observer saw of a release.
pub struct Observed {
    pub calls: Vec<Call>,
    limits: Limits,
    runs: Runs,
    tracer: Mutex<Tracer>,
}

impl Observed {
    /// `user` is what the release was given.
    pub(super) fn new(observer: Observer, family: Family, user: &Map, limits: &Limits) -> Arc<Observed> {
        let (mut record, runs) = observer.into_record();
        let calls = std::mem::take(&mut record.calls);
        let tracer = Tracer {
            record,
            family,
            user: user.clone(),
            origins: FastMap::default(),
            tests: FastMap::default(),
            reasons: FastMap::default(),
        };
        Arc::new(Observed { calls, limits: limits.clone(), runs, tracer: Mutex::new(tracer) })
    }

    /// The keys that the templates have looked up.
    pub fn reads(&self) -> Reads {
        locked(&self.tracer).record.causes.keys.reads()
    }

    /// What ran of each template file.
    pub fn coverage(&self) -> Vec<Coverage> {
        // Other threads may be waiting for the tracer, so it is held only for this.
        let tracer = locked(&self.tracer);
        let paths: FastMap<Cause, _> =
            self.runs.reads().map(|reads| (reads, tracer.record.causes.paths_of_conditions(reads))).collect();
        drop(tracer);

        self.runs.coverage(&|reads| paths[&reads].clone())
    }

    /// The keys and tests that a cause stands for.
    pub(super) fn reasons_of(&self, cause: Cause) -> Arc<Reasons> {
        locked(&self.tracer).reasons(cause)
    }

    /// The trace of the document at `range` of a file's output, if that holds anything.
    pub(super) fn trace_of(
        self: &Arc<Self>,
        output: &Text,
        trace: &Trace,
        range: Range<usize>,
    ) -> Option<Arc<FieldTrace>> {
        let outline = Outline::read(output, range, &self.limits)?;
        let mut tracer = locked(&self.tracer);
        let layout = tracer.record.layout(&outline, trace);
        Some(tracer.field(layout, None, output, self))
    }

    fn lazy_omissions(self: &Arc<Self>, omitted: Box<[Omitted]>) -> LazyOmissions {
        let observed = self.clone();
        Arc::new(LazyLock::new(Box::new(move || {
            let mut tracer = locked(&observed.tracer);
            omitted.into_iter().filter_map(|one| tracer.omission(one)).collect()
        })))
    }

    /// The same, to be worked out on first use.
    pub(super) fn lazy_trace_of(self: &Arc<Self>, output: &Text, trace: &Arc<Trace>, range: Range<usize>) -> LazyTrace {
        let observed = self.clone();
        let output = output.clone();
        let trace = trace.clone();
        LazyTrace::new(move || observed.trace_of(&output, &trace, range).unwrap_or_default())
    }
}

/// Makes the traces of one release. Fields that depend on the same keys share their [`Reasons`].
struct Tracer {
    record: Record,
    family: Family,
    user: Map,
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

impl Tracer {
    /// `above` is the place of the field above, and `output` the text that both lie in.
    fn field(
        &mut self,
        layout: WrittenField,
        above: Option<&Place>,
        output: &[u8],
        observed: &Arc<Observed>,
    ) -> Arc<FieldTrace> {
        let place = self.record.place(layout.spot).or(above.cloned());
        let mut field = FieldTrace {
            inner: layout.inner.map(|inner| self.field(inner, place.as_ref(), output, observed)),
            caller: self.record.place(layout.caller),
            reasons: self.reasons(layout.cause),
            shift: self.reasons(layout.shift),
            omissions: (!layout.omitted.is_empty()).then(|| observed.lazy_omissions(layout.omitted)),
            edits: Vec::new(),
            place,
        };

        if let Some(verbatim) = layout.verbatim {
            let below = |spot, inner| {
                let place = self.record.place(spot).or_else(|| field.place.clone());
                Arc::new(field.elsewhere(place, inner))
            };
            field.inner = verbatim.fields(output, &below);
        }
        Arc::new(field)
    }

    /// `None` if no test decided about the branch, or no file holds its text.
    fn omission(&mut self, Omitted { text, cause }: Omitted) -> Option<Omission> {
        let Atom::Test(id) = self.record.causes.atoms(cause).next_back()? else { return None };
        Some(Omission { text: self.record.place(text)?, test: self.test(id) })
    }

    fn reasons(&mut self, cause: Cause) -> Arc<Reasons> {
        if let Some(known) = self.reasons.get(&cause) {
            return known.clone();
        }
        let atoms: Vec<Atom> = self.record.causes.atoms(cause).collect();
        let tests = atoms.iter().filter(|atom| matches!(atom, Atom::Test(_))).count();
        let mut reasons = Reasons {
            values: Vec::new(),
            conditions: Vec::with_capacity(atoms.len() - tests),
            tests: Vec::with_capacity(tests),
        };
        for atom in atoms {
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
        let test = self.record.causes.test(id);
        let reads = self.reasons(test.reads).conditions.clone();
        let test = Test { place: self.record.place(test.spot), holds: test.holds, reads };
        self.tests.entry(id).or_insert(Arc::new(test)).clone()
    }

    fn add_origins(&mut self, key: KeyId, list: &mut Vec<Arc<ValueOrigin>>) {
        if let Some(known) = self.origins.get(&key) {
            return list.extend_from_slice(known);
        }
        let origins = self.paths_of(key).into_iter().map(|key| {
            let origin = self.setting(&key).map_or_else(Span::default, |(_, origin)| origin);
            Arc::new(ValueOrigin { key, origin })
        });
        let origins: Vec<_> = origins.collect();
        list.extend_from_slice(&origins);
        self.origins.insert(key, origins);
    }

    /// The keys under which users set what a template finds at `key`. That is another only in a subchart's
    /// `global`, where the charts above it win.
    fn paths_of(&self, key: KeyId) -> Vec<Vec<Step>> {
        let keys = &self.record.causes.keys;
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
    fn setting(&self, path: &[Step]) -> Option<(&Value, Span)> {
        let family = &self.family;
        let imported = || find(&family[ROOT].defaults, path).filter(|(_, origin)| origin.is_in_file());
        find(&self.user, path).or_else(|| self.default(ROOT, path)).or_else(imported)
    }

    fn default(&self, id: MemberId, path: &[Step]) -> Option<(&Value, Span)> {
        let family = &self.family;
        find(&family[id].chart.defaults, path).or_else(|| {
            let [Step::Key(name), rest @ ..] = path else { return None };
            self.default(*family[id].children.iter().find(|child| *name == *family[**child].name)?, rest)
        })
    }
}
