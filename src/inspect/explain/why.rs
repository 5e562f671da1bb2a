//! `why`: the story of one field, from the template's line to the patch that changed it last.

use std::sync::Arc;

use bstr::ByteSlice;

use super::print::{FAINT, PLAIN, STRONG, brief, short_path, table};
use super::{Inquiry, Subject};
use crate::fleet::{AppRender, ClusterRender, LeftOut, Outcome};
use crate::formats::json::on_one_line;
use crate::formats::pointer;
use crate::inspect::escape::visible;
use crate::inspect::key::{Key, Step};
use crate::inspect::mask;
use crate::inspect::reporting::with_place;
use crate::manifests::documents::Document;
use crate::manifests::trace::{Edit, FieldTrace, Inner, Omission, Test, ValueOrigin};
use crate::model::{Error, Map, Place, Result, Value, Warnings, error, warning};

/// The story fits a screen. `-o json` has everything.
const MOST_TESTS: usize = 6;
const MOST_KEYS_WITH_LAYERS: usize = 3;
const MOST_ROWS: usize = 12;
const WIDEST_LINE: usize = 90;

type Row = (clap::builder::styling::Style, Vec<String>);
type Rows = Vec<Row>;

/// What `why` is asked about.
pub struct WhyQuestion<'a> {
    /// `KIND/NAME`, or `KIND/NAMESPACE/NAME`.
    pub object: &'a str,
    /// `a.b[0].c` or a JSON pointer. `None` for the object as a whole.
    pub field: Option<&'a str>,
}

/// The answer for one object on one cluster.
pub struct Story {
    application: String,
    title: String,
    path: Key,
    /// `None` if the object lacks the field. The trace is then that of the nearest field above it.
    value: Option<Value>,
    trace: Arc<FieldTrace>,
    /// For a field that the object lacks: the branches that did not run, and may have written it.
    omissions: Vec<Omission>,
    /// The field is the data of a Secret, so neither the lines nor the values behind it are shown.
    is_masked: bool,
    /// The values of the application's chart, if it has one.
    subject: Option<Subject>,
}

impl WhyQuestion<'_> {
    fn is_about(&self, document: &Document, app: &AppRender) -> Result<bool> {
        let (kind, namespace, name) = match self.object.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace), name),
            _ => {
                return Err(error!("`{}` names no object", self.object).hint("write KIND/NAME, as in `Deployment/web`"));
            }
        };
        let own_namespace = match document.field("metadata.namespace") {
            "" => &app.application().destination.namespace,
            written => written,
        };
        Ok(document.field("kind").eq_ignore_ascii_case(kind)
            && document.field("metadata.name") == name
            && namespace.is_none_or(|namespace| namespace == own_namespace))
    }

    fn path_in(&self, object: &Value) -> Result<Key> {
        let written = match self.field {
            None => return Ok(Key::default()),
            Some(pointer) if pointer.starts_with('/') => {
                Key(pointer.split('/').skip(1).map(|name| Step::Key(pointer::unescape(name).into())).collect())
            }
            Some(key) => Key::parse(key)?,
        };
        Ok(written.fitted(object).unwrap_or(written))
    }

    /// The error for a cluster that has no such object. If an application is broken, that is the likely cause.
    pub fn not_found(&self, render: &ClusterRender) -> Error {
        for app in &render.applications {
            if let Outcome::Broken(failure) = &app.outcome {
                return failure.clone().note(format!("no application that renders has `{}`", self.object));
            }
        }
        let titles: Vec<String> = render.documents().map(title_of).collect();
        let error = error!("the cluster `{}` has no object `{}`", render.cluster.name, self.object)
            .suggest(self.object, &titles);
        match LeftOut::of(render).summary() {
            Some(summary) => error.note(format!("it may be in what was not read: {summary}")),
            None => error,
        }
    }
}

pub(super) fn title_of(document: &Document) -> String {
    format!("{}/{}", document.field("kind"), document.field("metadata.name"))
}

impl Inquiry<'_> {
    /// One story for each object of the render that the question is about. The fleet must be one that traces.
    pub fn why(
        &self,
        render: &ClusterRender,
        question: &WhyQuestion<'_>,
        warnings: &mut Warnings,
    ) -> Result<Vec<Story>> {
        let mut stories = Vec::new();
        for app in render.rendered() {
            for document in app.documents() {
                if question.is_about(document, app)? {
                    stories.push(self.story(render, app, document, question)?);
                }
            }
        }
        if let Some(summary) = LeftOut::of(render).summary().filter(|_| !stories.is_empty()) {
            warnings.push(warning!("`{}` may have more such objects: {summary}", render.cluster.name));
        }
        Ok(stories)
    }

    fn story(
        &self,
        render: &ClusterRender,
        app: &AppRender,
        document: &Document,
        question: &WhyQuestion<'_>,
    ) -> Result<Story> {
        let unmasked = document.object(self.fleet.limits())?;
        let mut object = unmasked.clone();
        if !self.fleet.repository.helm.world.reveals_secrets() {
            mask::secrets_in(&mut object);
        }
        let path = question.path_in(&object)?;
        let value = path.find(&object);
        let has_chart = !app.uses.charts.is_empty();
        let whole = document.trace.as_deref().cloned().unwrap_or_default();
        let (trace, missing) = whole.descend(&path.0);
        let omissions = match (missing.first(), &trace.omissions) {
            (Some(Step::Key(name)), Some(all)) if value.is_none() => omissions_of(name, all),
            _ => Vec::new(),
        };
        Ok(Story {
            application: app.name().to_owned(),
            title: title_of(document),
            trace: trace.clone(),
            omissions,
            is_masked: value != path.find(&unmasked),
            value: value.cloned(),
            subject: has_chart.then(|| self.of_rendered(render, app, &mut Warnings::new())).transpose()?,
            path,
        })
    }
}

/// The branches that spell out an entry with this name. If none does, those whose entries an action would have made.
fn omissions_of(name: &[u8], all: &[Omission]) -> Vec<Omission> {
    let text_of = |omission: &Omission| omission.text.source.bytes.slice(omission.text.range.clone());
    let indent_of = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let spells_it_out = |omission: &&Omission| {
        let text = text_of(omission);
        // The first line that has content has the indentation of the map's entries.
        let mut lines = text.lines().filter(|line| !line.trim_ascii().is_empty()).peekable();
        let indent = lines.peek().map(|first| indent_of(first));
        let mut keys = lines.filter(|line| Some(indent_of(line)) == indent).filter_map(|line| line.split_once_str(":"));
        keys.any(|(key, _)| key.trim_with(|character| " \"'".contains(character)) == name)
    };
    let starts_with_action = |omission: &&Omission| text_of(omission).trim_ascii_start().starts_with(b"{{");

    let exact: Vec<Omission> = all.iter().filter(spells_it_out).cloned().collect();
    if exact.is_empty() { all.iter().filter(starts_with_action).cloned().collect() } else { exact }
}

/// The keys that a test read. Those that it names itself come before those that reach it through a variable.
fn reads_by_nearness(test: &Test) -> Vec<&ValueOrigin> {
    let text = test.place.as_ref().map_or(&[][..], |place| &place.source.bytes[place.whole_line().range]);
    let is_named = |origin: &ValueOrigin| matches!(origin.key.last(), Some(Step::Key(name)) if text.contains_str(name));

    let mut reads: Vec<&ValueOrigin> = test.reads.iter().map(Arc::as_ref).collect();
    reads.sort_by_key(|origin| !is_named(origin));
    reads
}

/// `file:line`, or a word for what no file holds.
pub(super) fn location(place: Option<&Place>) -> String {
    place.map_or_else(|| "(in no file)".into(), |place| short_path(&place.to_string()))
}

pub(super) fn edit_as_json(edit: &Edit) -> Map {
    with_place(Map::for_struct().with("what", &*edit.what), edit.place.as_ref()).with("replaces", edit.replaces)
}

fn row_for_the_rest(count: usize) -> Row {
    (FAINT, vec![format!("… and {count} more; `-o json` has them all")])
}

/// Cuts rows to what fits a screen, and says how many are left.
fn at_most(mut rows: Rows, most: usize) -> Rows {
    if rows.len() > most + 1 {
        let rest = rows.len() - most;
        rows.truncate(most);
        rows.push(row_for_the_rest(rest));
    }
    rows
}

impl Story {
    /// The line of a file, as it is written.
    fn line(&self, place: Option<&Place>) -> String {
        let Some(place) = place.filter(|place| !self.is_masked && !place.source.is_generated) else {
            return String::new();
        };
        let line = place.whole_line();
        let text = String::from_utf8_lossy(&line.source.bytes[line.range]).trim().to_owned();
        match text.char_indices().nth(WIDEST_LINE) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }

    fn shown(&self, value: &Value) -> Value {
        if self.is_masked && value.as_bool().is_none() { mask::mask(value) } else { value.clone() }
    }

    fn value_of(&self, origin: &ValueOrigin) -> Option<Value> {
        Key(origin.key.clone()).find(&self.subject.as_ref()?.values).map(|value| self.shown(value))
    }

    fn key_row(&self, indent: &str, origin: &ValueOrigin) -> Vec<String> {
        let key = Key(origin.key.clone());
        let decider = || Some(self.subject.as_ref()?.changes(&key).pop()?.source());
        let source = origin.origin.place().map(|place| location(Some(&place))).or_else(decider).unwrap_or_default();
        let name = if key.0.is_empty() { "(all values)".into() } else { key.to_string() };
        let verdict = match self.value_of(origin) {
            Some(value) => format!("{name} = {}", brief(&value)),
            None if source.is_empty() => format!("{name} is not set"),
            None => name,
        };
        vec![format!("{indent}{source}"), verdict]
    }

    /// Those that read a key come first, and one that ran several times comes once.
    fn tests(&self) -> Vec<&Test> {
        let mut tests: Vec<&Test> =
            self.trace.reasons.tests.iter().map(Arc::as_ref).filter(|test| test.place.is_some()).collect();
        let file = self.trace.caller.as_ref().or(self.trace.place.as_ref()).map(|place| &place.source.name);
        let position = |test: &Test| test.place.as_ref().map(|place| (place.source.name.clone(), place.range.start));
        tests.sort_by_key(|test| {
            (test.place.as_ref().map(|place| &place.source.name) != file, test.reads.is_empty(), position(test))
        });
        tests.dedup_by_key(|test| position(test));
        tests
    }

    /// The tests of the branches that may have written a field which is absent, each once.
    fn omitting_tests(&self) -> Vec<&Test> {
        let mut tests: Vec<&Test> = self.omissions.iter().map(|omission| &*omission.test).collect();
        tests.dedup_by_key(|test| test.place.as_ref().map(|place| (place.source.name.clone(), place.range.start)));
        tests
    }

    fn test_rows(&self, tests: &[&Test]) -> Rows {
        let mut rows = Rows::new();
        for test in tests.iter().take(MOST_TESTS) {
            let verdict = if test.holds { "holds" } else { "does not hold" };
            rows.push((PLAIN, vec![location(test.place.as_ref()), self.line(test.place.as_ref()), verdict.into()]));
            let keys = reads_by_nearness(test).into_iter().map(|origin| (FAINT, self.key_row("  ", origin)));
            rows.extend(at_most(keys.collect(), MOST_KEYS_WITH_LAYERS));
        }
        if tests.len() > MOST_TESTS {
            rows.push(row_for_the_rest(tests.len() - MOST_TESTS));
        }
        rows
    }

    fn condition_rows(&self) -> Rows {
        let tests = self.tests();
        let mut rows = self.test_rows(&tests);

        // `default` and its kin choose without a block.
        let is_tested =
            |origin: &Arc<ValueOrigin>| tests.iter().flat_map(|test| &test.reads).any(|read| read.key == origin.key);
        let others = self.trace.reasons.conditions.iter().filter(|origin| !is_tested(origin));
        rows.extend(at_most(others.map(|origin| (PLAIN, self.key_row("", origin))).collect(), MOST_TESTS));
        rows
    }

    fn write_values(&self, out: &mut String) {
        let values = &self.trace.reasons.values;
        let Some(subject) = self.subject.as_ref().filter(|_| values.len() <= MOST_KEYS_WITH_LAYERS) else {
            let rows = values.iter().map(|origin| (PLAIN, self.key_row("", origin))).collect();
            return table(out, "Made from:", at_most(rows, MOST_ROWS));
        };
        for origin in values {
            let key = Key(origin.key.clone());
            let mut changes = subject.changes(&key);
            changes.iter_mut().for_each(|change| change.value = self.shown(&change.value));
            match changes.is_empty() {
                true => table(out, "Made from:", vec![(PLAIN, self.key_row("", origin))]),
                false => {
                    let heading =
                        format!("Made from {STRONG}{}{STRONG:#}, lowest layer first:", visible(key.to_string()));
                    table(out, &heading, changes.iter().map(|change| change.row()).collect())
                }
            }
        }
    }

    /// Each field below this one that a value or a patch had a part in.
    fn leaf_rows(&self) -> Rows {
        let mut rows = Rows::new();
        self.trace.for_each_leaf(&mut Vec::new(), &mut |path, leaf| {
            let keys = leaf
                .reasons
                .values
                .iter()
                .take(MOST_KEYS_WITH_LAYERS)
                .map(|origin| Key(origin.key.clone()).to_string());
            let causes: Vec<String> = keys.chain(leaf.edits.iter().map(|edit| edit.what.to_string())).collect();
            if !causes.is_empty() {
                rows.push((
                    PLAIN,
                    vec![Key(path.to_vec()).to_string(), location(leaf.last_written()), causes.join(", ")],
                ));
            }
        });
        at_most(rows, 2 * MOST_ROWS)
    }

    /// The first line of the story.
    pub fn headline(&self) -> String {
        let verdict = match (&self.value, &self.trace.inner) {
            _ if self.path.0.is_empty() => String::new(),
            (None, _) => format!(" has no {}", self.path),
            (Some(value), Inner::Leaf) if on_one_line(value).len() <= WIDEST_LINE => {
                format!(" {} = {}", self.path, on_one_line(value))
            }
            (Some(value), _) => format!(" {} = {}", self.path, brief(value)),
        };
        format!(
            "{STRONG}{}{STRONG:#}\nin the application `{}`",
            visible(format!("{}{verdict}", self.title)),
            visible(&self.application)
        )
    }

    /// All of the story but its headline.
    pub fn body(&self) -> String {
        let trace = &self.trace;
        let mut out = String::new();
        table(&mut out, "These tests may have left it out:", self.test_rows(&self.omitting_tests()));

        // A field that a patch has added is written by that patch.
        let is_its_start =
            |edit: &&Edit| trace.place.is_some() && location(edit.place.as_ref()) == location(trace.place.as_ref());
        let adding_patch = trace.edits.first().filter(is_its_start);
        let mut first_row = vec![location(trace.place.as_ref()), self.line(trace.place.as_ref())];
        first_row.extend(adding_patch.map(|edit| edit.what.to_string()));
        let mut written = vec![(PLAIN, first_row)];
        if let Some(caller) = &trace.caller {
            written.push((FAINT, vec![location(Some(caller)), self.line(Some(caller)), "brings it in".into()]));
        }
        let heading = if self.value.is_some() { "Written by:" } else { "The nearest field above it is written by:" };
        table(&mut out, heading, written);
        table(&mut out, "Under these conditions:", self.condition_rows());
        self.write_values(&mut out);
        if self.value.is_some() && !matches!(trace.inner, Inner::Leaf) {
            table(&mut out, "Values and patches reach these fields:", self.leaf_rows());
        }

        let row = |edit: &Edit| {
            (PLAIN, vec![location(edit.place.as_ref()), self.line(edit.place.as_ref()), edit.what.to_string()])
        };
        table(
            &mut out,
            "Then changed by, in order:",
            trace.edits.iter().skip(adding_patch.iter().len()).map(row).collect(),
        );
        out
    }

    fn key_as_json(&self, origin: &ValueOrigin) -> Map {
        let key = Key(origin.key.clone());
        let mut changes = self.subject.as_ref().map(|subject| subject.changes(&key)).unwrap_or_default();
        changes.iter_mut().for_each(|change| change.value = self.shown(&change.value));
        with_place(Map::for_struct().with("key", key.to_string()), origin.origin.place().as_ref())
            .with("value", self.value_of(origin).unwrap_or_default())
            .with("layers", changes.iter().map(|change| change.to_json()).collect::<Value>())
    }

    pub fn to_json(&self) -> Map {
        let trace = &self.trace;
        let keys =
            |origins: &[Arc<ValueOrigin>]| origins.iter().map(|origin| self.key_as_json(origin)).collect::<Value>();
        let names = |origins: &[Arc<ValueOrigin>]| {
            origins.iter().map(|origin| Key(origin.key.clone()).to_string()).collect::<Value>()
        };
        let test = |test: &Test| {
            with_place(Map::for_struct(), test.place.as_ref())
                .with("holds", test.holds)
                .with("reads", names(&test.reads))
        };
        let mut fields = Vec::new();
        trace.for_each_leaf(&mut Vec::new(), &mut |path, leaf| {
            let own = with_place(Map::for_struct().with("field", Key(path.to_vec()).to_string()), leaf.place.as_ref());
            let patches: Value = leaf.edits.iter().map(edit_as_json).collect();
            fields.extend(
                (!path.is_empty()).then(|| own.with("values", names(&leaf.reasons.values)).with("patches", patches)),
            );
        });

        let head = Map::for_struct()
            .with("application", &self.application)
            .with("object", &self.title)
            .with("field", self.path.to_string())
            .with("isSet", self.value.is_some())
            .with("value", self.value.clone().unwrap_or_default());
        with_place(head, trace.place.as_ref())
            .with(
                "includedFrom",
                trace.caller.as_ref().map_or(Value::Null, |caller| with_place(Map::for_struct(), Some(caller)).into()),
            )
            .with("tests", self.tests().into_iter().map(test).collect::<Value>())
            .with("omittedBy", self.omitting_tests().into_iter().map(test).collect::<Value>())
            .with("conditions", keys(&trace.reasons.conditions))
            .with("values", keys(&trace.reasons.values))
            .with("patches", trace.edits.iter().map(edit_as_json).collect::<Value>())
            .with("fields", fields.into_iter().collect::<Value>())
    }
}
