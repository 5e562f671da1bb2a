//! Judges the objects of some files as one cluster's API server would, for `pattern validate`.

use std::sync::Arc;

use super::mask;
use crate::kube::{ApiServer, Cause, Current, Definition, Fault, Policies, Scope, group_of};
use crate::manifests::files::{self, Stretch};
use crate::model::{Diagnostic, FastMap, Limits, Map, OrderedMap, Place, Result, Source, Value, error, parallel};

const FORMAT_VERSION: i64 = 1;
/// A thread takes this many documents at a time.
const BATCH: usize = 64;
/// Where `kubectl` puts an object that names no namespace.
const DEFAULT_NAMESPACE: &str = "default";

/// A fault of one object.
pub struct Finding {
    pub report: Diagnostic,
    pub cause: Cause,
    /// Such as "Deployment `shop/web`".
    object: String,
    field: String,
}

/// The outcome for all objects.
#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub objects: usize,
    pub refused: usize,
    /// Those that were not refused, but not wholly judged either.
    pub unchecked: usize,
    /// Each reason, with the objects that it concerns.
    pub reasons: OrderedMap<String, Vec<String>>,
}

/// The group, kind, namespace and name of an object.
type Identity = [String; 4];

/// The server, with the policies and the objects that it has.
struct Validator<'a> {
    server: ApiServer,
    policies: Policies,
    current: FastMap<Identity, Value>,
    limits: &'a Limits,
}

/// Judges each object of `inputs`. Their definitions and admission policies count, as do those of `current`.
pub fn validate(server: ApiServer, inputs: &[Arc<Source>], current: &[Arc<Source>], limits: &Limits) -> Result<Report> {
    let split = |sources: &[Arc<Source>]| -> Result<Vec<Stretch>> {
        Ok(sources.iter().map(files::split).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let inputs = split(inputs)?;
    let validator = Validator::new(server, &inputs, &split(current)?, limits)?;

    let batches: Vec<&[Stretch]> = inputs.chunks(BATCH).collect();
    let parts = parallel::map(&batches, |batch| {
        let mut part = Report::default();
        batch.iter().for_each(|stretch| validator.judge_stretch(stretch, &mut part));
        part
    });
    let mut report = Report::default();
    parts.into_iter().for_each(|part| report.absorb(part));
    if report.objects == 0 {
        return Err(
            error!("there is no object to validate").hint("check that the command before this one printed manifests")
        );
    }
    Ok(report)
}

impl<'a> Validator<'a> {
    fn new(server: ApiServer, inputs: &[Stretch], current: &[Stretch], limits: &'a Limits) -> Result<Validator<'a>> {
        let mut existing = Vec::new();
        for stretch in current {
            existing.extend(stretch.objects(limits).map_err(|error| hiding_secrets(error, stretch))?);
        }
        // A document that cannot be read is reported when its turn comes.
        let find = |api_version: &str, kind: &str| -> Vec<Value> {
            let candidates = inputs.iter().filter(|stretch| !kind.is_empty() && stretch.mentions(kind));
            let new = candidates.flat_map(|stretch| stretch.objects(limits).unwrap_or_default());
            let is_wanted =
                |object: &Value| object.str_at("kind") == kind && object.str_at("apiVersion") == api_version;
            existing.iter().filter(|object| is_wanted(object)).cloned().chain(new.filter(is_wanted)).collect()
        };

        let mut validator = Validator { server, policies: Policies::default(), current: FastMap::default(), limits };
        for definition in
            find("apiextensions.k8s.io/v1", "CustomResourceDefinition").iter().filter_map(Definition::read)
        {
            validator.server.define(Arc::new(definition));
        }
        validator.policies = Policies::gather(&|api_version, kind| {
            // An input takes the place of the object that it updates.
            let placed =
                find(api_version, kind).into_iter().map(|object| validator.server.placed(&object, DEFAULT_NAMESPACE));
            placed
                .map(|object| (validator.identity(&object), object))
                .collect::<OrderedMap<_, _>>()
                .into_values()
                .collect()
        });
        validator.current = existing.iter().map(|object| (validator.identity(object), object.clone())).collect();
        Ok(validator)
    }

    fn identity(&self, object: &Value) -> Identity {
        let group = group_of(object.str_at("apiVersion"));
        let kind = object.str_at("kind");
        let namespace = match object.str_at("metadata.namespace") {
            _ if self.server.scope_of(group, kind) == Some(Scope::Cluster) => "",
            "" => DEFAULT_NAMESPACE,
            written => written,
        };
        [group, kind, namespace, object.str_at("metadata.name")].map(str::to_owned)
    }

    fn judge_stretch(&self, stretch: &Stretch, report: &mut Report) {
        match stretch.objects(self.limits) {
            Ok(objects) => objects.iter().for_each(|object| self.judge(object, stretch, report)),
            Err(error) => {
                report.objects += 1;
                report.refused += 1;
                let error = hiding_secrets(error, stretch);
                report.findings.push(Finding {
                    report: error,
                    cause: Cause::Invalid,
                    object: String::new(),
                    field: String::new(),
                });
            }
        }
    }

    fn judge(&self, object: &Value, stretch: &Stretch, report: &mut Report) {
        let current = if self.current.is_empty() { None } else { self.current.get(&self.identity(object)) };
        let mut verdict =
            self.server.judge(object, current.map(|object| Current { object, is_applied_by_server: true }));
        if !verdict.is_refusal() && !self.policies.is_empty() {
            let placed = |object: &Value| self.server.placed(object, DEFAULT_NAMESPACE);
            self.policies.judge(&self.server, &placed(object), current.map(placed).as_ref(), &mut verdict);
        }

        report.objects += 1;
        if verdict.is_refusal() {
            report.refused += 1;
        } else if !verdict.unchecked.is_empty() {
            report.unchecked += 1;
            for reason in verdict.unchecked {
                report.reasons.entry(reason).or_default().push(title(object));
            }
        }
        report.findings.extend(verdict.faults.into_iter().map(|fault| finding(fault, object, stretch)));
    }
}

/// "Deployment `shop/web`"
fn title(object: &Value) -> String {
    let kind = Some(object.str_at("kind")).filter(|kind| !kind.is_empty());
    match (kind, object.str_at("metadata.namespace"), object.str_at("metadata.name")) {
        (None, ..) => "a document".into(),
        (Some(kind), _, "") => format!("a {kind}"),
        (Some(kind), "", name) => format!("{kind} `{name}`"),
        (Some(kind), namespace, name) => format!("{kind} `{namespace}/{name}`"),
    }
}

fn finding(fault: Fault, object: &Value, stretch: &Stretch) -> Finding {
    let title = title(object);
    let place = fault.path.origin(object).place().or_else(|| stretch.start());
    let place = if holds_secrets(object) { place.map(key_only) } else { place };
    let mut report = error!("{}", fault.sentence(&title)).at(place);
    if let Some(hint) = fault.hint {
        report = report.hint(hint);
    }
    if fault.cause == Cause::Warned {
        report = report.into_warning();
    }
    Finding { report, cause: fault.cause, object: title, field: fault.path.to_string() }
}

/// Whether an object is a Secret, even a malformed one, or holds one.
pub(super) fn holds_secrets(object: &Value) -> bool {
    object.str_at("kind") == "Secret" || mask::secrets_in(&mut object.clone())
}

/// The same line, of which a report shows only a key that starts there.
pub(super) fn key_only(place: Place) -> Place {
    let Place { source, range } = place;
    let key = memchr::memchr(b':', &source.bytes[range.clone()]).unwrap_or(0);
    Source::generated(source.name.clone(), source.bytes.clone()).place(range.start..range.start + key)
}

/// Keeps the line of a syntax error out of the report if it may hold a Secret's data.
fn hiding_secrets(error: Diagnostic, stretch: &Stretch) -> Diagnostic {
    let place = error.diagnostic().place.clone().filter(|_| stretch.mentions("Secret"));
    error.moved_to(place.map(key_only))
}

impl Report {
    fn absorb(&mut self, part: Report) {
        self.findings.extend(part.findings);
        self.objects += part.objects;
        self.refused += part.refused;
        self.unchecked += part.unchecked;
        for (reason, objects) in part.reasons {
            self.reasons.entry(reason).or_default().extend(objects);
        }
    }

    pub fn accepted(&self) -> usize {
        self.objects - self.refused - self.unchecked
    }

    pub fn to_json(&self) -> Map {
        let mut lines = LineCounter::default();
        let mut finding = |finding: &Finding| {
            let details = finding.report.diagnostic();
            let place = details.place.as_ref();
            Map::new()
                .with("cause", finding.cause.name())
                .with("severity", details.severity.name())
                .with("object", &finding.object)
                .with("field", &finding.field)
                .with("message", &details.message)
                .with("file", place.map_or(Value::Null, |place| place.source.name.as_str().into()))
                .with("line", place.map_or(Value::Null, |place| Value::Int(lines.line_of(place) as i64)))
                .with("fixes", details.hints.iter().collect::<Value>())
        };
        let reason = |(reason, objects): (&String, &Vec<String>)| {
            Map::new().with("reason", reason).with("objects", objects.iter().collect::<Value>())
        };
        let counts = [("accepted", self.accepted()), ("refused", self.refused), ("unchecked", self.unchecked)];
        Map::new()
            .with("formatVersion", FORMAT_VERSION)
            .with("summary", counts.into_iter().map(|(what, count)| (what, count as i64)).collect::<Map>())
            .with("findings", self.findings.iter().map(&mut finding).collect::<Value>())
            .with("unchecked", self.reasons.iter().map(reason).collect::<Value>())
    }
}

/// Finds the lines of places that lie near each other, without counting from the start of the file each time.
#[derive(Default)]
struct LineCounter {
    last: Option<(Place, usize)>,
}

impl LineCounter {
    fn line_of(&mut self, place: &Place) -> usize {
        let bytes = &place.source.bytes;
        let lines_in =
            |start: usize, end: usize| Source::new("", bytes.slice(start..)).place(end - start..end - start).line() - 1;
        let line = match &self.last {
            Some((last, line)) if last.source.bytes.as_ptr() == bytes.as_ptr() => {
                match (last.range.start, place.range.start) {
                    (from, to) if from <= to => line + lines_in(from, to),
                    (from, to) => line - lines_in(to, from),
                }
            }
            _ => place.line(),
        };
        self.last = Some((place.clone(), line));
        line
    }
}
