//! What each kind of assertion asks of a template's documents.
//!
//! Most must hold for every result of their path in every chosen document. Negation applies to each of those values, and
//! with no value at all the plain form fails and the negated one passes.

use std::cmp::Ordering;

use super::assertion::{Assertion, Check};
use super::data::{self, Record};
use super::json_path::JsonPath;
use super::selection::Target;
use crate::formats::regex::{self, Regex};
use crate::manifests::trace::Step;
use crate::model::{Error, Limits, Map, Result, Text, Value, error};

/// The key under which a text file's content stands in its one document.
pub const RAW: &str = "raw";
/// Of a long value, a message shows this many lines.
const MOST_LINES_SHOWN: usize = 40;

/// One way in which an assertion does not hold.
pub struct Miss {
    pub error: Error,
    /// The position of the document, if it is about one, and the steps to the field, or to what there is of it.
    pub field: Option<(usize, Vec<Step>)>,
}

/// A value to compare with its stored snapshot.
pub struct Snapshot {
    pub text: String,
    /// Patterns have judged it already, so it is only stored.
    pub is_judged: bool,
    pub document: usize,
}

/// What an assertion found in one template.
#[derive(Default)]
pub struct Findings {
    pub misses: Vec<Miss>,
    pub snapshots: Vec<Snapshot>,
}

/// Judges one assertion on one template. An error means that it fails whether it is negated or not.
pub fn judge(assertion: &Assertion, target: &Target<'_>, limits: &Limits) -> Result<Findings> {
    let mut judge = Judge { assertion, options: &assertion.options, target, limits, findings: Findings::default() };
    match assertion.check {
        Check::HasDocuments => judge.has_documents()?,
        Check::ContainsDocument => judge.contains_document()?,
        Check::LengthEqual => judge.length_equal()?,
        Check::MatchSnapshot | Check::MatchSnapshotRaw => judge.take_snapshots()?,
        _ => judge.each_value()?,
    }
    Ok(judge.findings)
}

struct Judge<'a> {
    assertion: &'a Assertion,
    options: &'a Record,
    target: &'a Target<'a>,
    limits: &'a Limits,
    findings: Findings,
}

/// Whether a value has what an assertion asks for, before any negation.
struct Outcome {
    holds: bool,
    /// What it is asked to do, to follow "should": "equal", "be a list that holds".
    asked: String,
    /// What follows that, if it is a value.
    expected: Option<Value>,
}

fn outcome(holds: bool, asked: impl Into<String>, expected: Option<&Value>) -> Result<Outcome> {
    Ok(Outcome { holds, asked: asked.into(), expected: expected.cloned() })
}

impl<'a> Judge<'a> {
    fn chosen_documents(&self) -> impl Iterator<Item = (usize, &'a Value)> + use<'a> {
        let documents = self.target.documents.unwrap_or_default();
        self.target.chosen.iter().map(move |position| (*position, &documents[*position]))
    }

    fn should(&self) -> &'static str {
        if self.assertion.is_negated { "should not" } else { "should" }
    }

    /// Notes a miss that is about no single field, unless the assertion holds.
    fn require(&mut self, holds: bool, error: impl FnOnce(&str) -> Error) {
        if holds == self.assertion.is_negated {
            self.findings.misses.push(Miss { error: error(self.should()), field: None });
        }
    }

    fn require_documents(&mut self) {
        if self.target.chosen.is_empty() {
            self.require(false, |_| error!("the template wrote no document"));
        }
    }

    /// The path of the values that the assertion is about.
    fn path(&self) -> Result<String> {
        match self.assertion.check {
            Check::IsKind => Ok("kind".into()),
            Check::IsApiVersion => Ok("apiVersion".into()),
            Check::EqualRaw | Check::MatchRegexRaw | Check::MatchSnapshotRaw => Ok(RAW.into()),
            _ => self.options.text("path"),
        }
    }

    fn each_value(&mut self) -> Result<()> {
        let written = self.path()?;
        let path = JsonPath::parse(&written)?;
        let subject = match self.assertion.check {
            Check::EqualRaw | Check::MatchRegexRaw => "the text".into(),
            _ if written.is_empty() => "the document".into(),
            _ => format!("`{written}`"),
        };
        self.require_documents();

        for (position, document) in self.chosen_documents() {
            let results = path.find(document, self.limits)?;
            if results.is_empty() && !self.assertion.is_negated {
                let error = error!("{subject} does not exist");
                let nearest = path.nearest(document, self.limits)?;
                self.findings.misses.push(Miss { error, field: Some((position, nearest)) });
            }
            for found in results {
                let actual = self.prepared(found.value).map_err(|error| error.prefixed(&subject))?;
                let outcome = self.test(&actual).map_err(|error| error.prefixed(&subject))?;
                if outcome.holds == self.assertion.is_negated {
                    let error = self.describe(&subject, &outcome, &actual)?;
                    self.findings.misses.push(Miss { error, field: Some((position, found.steps)) });
                }
            }
        }
        Ok(())
    }

    /// A string, decoded and tidied as far as the check does that.
    fn prepared(&self, value: Value) -> Result<Value> {
        let Value::Str(mut text) = value else { return Ok(value) };
        let check = self.assertion.check;
        if matches!(check, Check::Equal | Check::MatchRegex) && self.options.flag("decodeBase64")? {
            let letters: Vec<u8> = text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect();
            text = data_encoding::BASE64.decode(&letters).map_err(|_| error!("it is not base64"))?.into();
        }
        let is_tidied =
            matches!(check, Check::Equal | Check::EqualRaw | Check::MatchRegexRaw | Check::MatchSnapshotRaw);
        Ok(if is_tidied { data::tidied(&text) } else { text }.into())
    }

    fn test(&self, actual: &Value) -> Result<Outcome> {
        let options = self.options;
        let equal_to = |expected: Value| outcome(*actual == expected, "equal", Some(&expected));
        match self.assertion.check {
            Check::Equal => equal_to(options.data("value")?),
            Check::EqualRaw => equal_to(options.text("value")?.into()),
            Check::IsKind | Check::IsApiVersion => equal_to(options.text("of")?.into()),
            Check::IsEmpty => outcome(is_empty(actual), "be empty", None),
            Check::IsType => {
                let wanted = options.text("type")?;
                outcome(data::go_type(actual) == wanted, format!("be of the type `{wanted}`"), None)
            }
            Check::MatchRegex | Check::MatchRegexRaw => {
                let Value::Str(text) = actual else { return Err(error!("it is {}, not a string", actual.describe())) };
                outcome(pattern_of(options)?.is_match(text), format!("match `{}`", options.text("pattern")?), None)
            }
            Check::Contains => self.contains(actual),
            Check::IsSubset => {
                let map = actual.as_map().ok_or_else(|| error!("it is {}, not a map", actual.describe()))?;
                let content = options.data("content")?;
                outcome(has_all(map, &content), "have these keys and values", Some(&content))
            }
            Check::GreaterOrEqual | Check::LessOrEqual => self.compare(actual),
            _ => outcome(true, "exist", None),
        }
    }

    fn contains(&self, actual: &Value) -> Result<Outcome> {
        let items = actual.as_list().ok_or_else(|| error!("it is {}, not a list", actual.describe()))?;
        let content = self.options.data("content")?;
        let takes_supersets = self.options.flag("any")? && content.as_map().is_some();
        let matches = |item: &&Value| match item {
            Value::Map(map) if takes_supersets => has_all(map, &content),
            _ => **item == content,
        };
        let found = items.iter().filter(matches).count() as i64;
        match self.options.integer("count")? {
            Some(count) => {
                outcome(found > 0 && found == count, format!("hold this item {count} times"), Some(&content))
            }
            None => outcome(found > 0, "hold this item", Some(&content)),
        }
    }

    fn compare(&self, actual: &Value) -> Result<Outcome> {
        let bound = self.options.data("value")?;
        let order = match (actual, &bound) {
            (Value::Int(actual), Value::Int(bound)) => Some(actual.cmp(bound)),
            (Value::Float(actual), Value::Float(bound)) => actual.partial_cmp(bound),
            (Value::Str(actual), Value::Str(bound)) => Some(actual.cmp(bound)),
            _ => {
                let [actual, bound] = [actual, &bound].map(data::go_type);
                return Err(error!("its type `{actual}` cannot be compared with the type `{bound}` of `value`"));
            }
        };
        match self.assertion.check {
            Check::LessOrEqual => outcome(order.is_some_and(Ordering::is_le), "be at most", Some(&bound)),
            // helm-unittest's negated form passes whatever the order, and suites that pass there must pass here.
            _ => outcome(order.is_some_and(Ordering::is_ge) && !self.assertion.is_negated, "be at least", Some(&bound)),
        }
    }

    fn describe(&self, subject: &str, outcome: &Outcome, actual: &Value) -> Result<Error> {
        let error = error!("{subject} {} {}", self.should(), outcome.asked);
        let found = data::to_yaml(actual)?;
        let Some(expected) = &outcome.expected else { return Ok(error.note(shown("found", &found))) };
        let expected = data::to_yaml(expected)?;

        let is_long = expected.lines().count() > 1 && found.lines().count() > 1;
        Ok(match self.assertion.check {
            Check::Equal | Check::EqualRaw if is_long && expected != found => error.note(difference(&expected, &found)),
            _ => error.note(shown("expected", &expected)).note(shown("found", &found)),
        })
    }

    fn has_documents(&mut self) -> Result<()> {
        let wanted = self.options.integer("count")?.unwrap_or(0);
        let all = self.target.documents.unwrap_or_default();
        let count = if self.options.flag("filterAware")? { self.target.chosen.len() } else { all.len() };
        self.require(count as i64 == wanted, |should| {
            error!("the number of documents {should} be {wanted}, and is {count}")
        });
        Ok(())
    }

    fn contains_document(&mut self) -> Result<()> {
        let mut wanted = Vec::new();
        for (option, path) in [
            ("kind", "kind"),
            ("apiVersion", "apiVersion"),
            ("name", "metadata.name"),
            ("namespace", "metadata.namespace"),
        ] {
            let text = self.options.text(option)?;
            if !text.is_empty() || option == path {
                wanted.push((path, text));
            }
        }
        let matches = |(_, document): (usize, &Value)| wanted.iter().all(|(path, text)| document.str_at(path) == text);
        let (holds, which) = match self.options.flag("any")? {
            true => (self.chosen_documents().any(matches), "some document"),
            false => (!self.target.chosen.is_empty() && self.chosen_documents().all(matches), "every document"),
        };

        let fields: Vec<String> = wanted.iter().map(|(path, text)| format!("`{path}: {text}`")).collect();
        let name =
            |(_, document): (usize, &Value)| ["kind", "metadata.name"].map(|path| document.str_at(path)).join("/");
        let names: Vec<String> = self.chosen_documents().map(name).collect();
        self.require(holds, |should| {
            error!("{which} {should} have {}", fields.join(", ")).note(format!("found: [{}]", names.join(", ")))
        });
        Ok(())
    }

    fn length_equal(&mut self) -> Result<()> {
        let count = self.options.integer("count")?;
        let paths = match (self.options.text("path")?, self.options.texts("paths")?) {
            (path, paths) if path.is_empty() && !paths.is_empty() => paths,
            (path, paths) if paths.is_empty() && count.is_some() => vec![path],
            _ => return Err(error!("`lengthEqual` needs `path` with `count`, or else `paths`")),
        };
        self.require_documents();

        for (position, document) in self.chosen_documents() {
            let mut lengths = Vec::new();
            for path in &paths {
                let results = JsonPath::parse(path)?.find(document, self.limits)?;
                if results.is_empty() {
                    self.require(false, |_| error!("`{path}` does not exist"));
                }
                lengths.extend(results.into_iter().map(|found| (path, found.value.items().len() as i64, found.steps)));
            }
            let Some(wanted) = count.or(lengths.first().map(|(_, length, _)| *length)) else { continue };

            // Without a count the lists are judged together, by one that differs if there is any.
            if count.is_none() {
                let judged = lengths.iter().position(|(_, length, _)| *length != wanted).unwrap_or(0);
                lengths = vec![lengths.swap_remove(judged)];
            }
            for (path, length, steps) in lengths {
                if (length == wanted) == self.assertion.is_negated {
                    let error = error!("the length of `{path}` {} be {wanted}, and is {length}", self.should());
                    self.findings.misses.push(Miss { error, field: Some((position, steps)) });
                }
            }
        }
        Ok(())
    }

    fn take_snapshots(&mut self) -> Result<()> {
        let written = self.path()?;
        let path = JsonPath::parse(&written)?;
        let mut patterns = Vec::new();
        for (option, must_match) in [("matchRegex", true), ("notMatchRegex", false)] {
            let record = self.options.record(option)?;
            if record.get("pattern").is_some() {
                patterns.push((record.text("pattern")?, pattern_of(&record)?, must_match));
            }
        }

        for (position, document) in self.chosen_documents() {
            let results = path.find(document, self.limits)?;
            if results.is_empty() {
                self.require(false, |_| error!("`{written}` does not exist"));
            }
            for found in results {
                let text = data::to_yaml(&self.prepared(found.value)?)?;
                let broken =
                    patterns.iter().find(|(_, pattern, must_match)| pattern.is_match(text.as_bytes()) != *must_match);
                if !patterns.is_empty() {
                    self.require(broken.is_none(), |should| {
                        let (pattern, _, must_match) = broken.unwrap_or(&patterns[0]);
                        let verb = if *must_match { "match" } else { "avoid" };
                        error!("the snapshot {should} {verb} `{pattern}`").note(shown("found", &text))
                    });
                }
                self.findings.snapshots.push(Snapshot { text, is_judged: !patterns.is_empty(), document: position });
            }
        }
        Ok(())
    }
}

fn pattern_of(options: &Record) -> Result<Regex> {
    match options.text("pattern")?.as_str() {
        "" => Err(error!("the assertion has no `pattern`")),
        pattern => regex::compile(pattern),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Int(0) | Value::Float(0.0) => true,
        Value::Str(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => false,
    }
}

/// Whether the map has each top-level key of `content` with an equal value. An absent key counts as null.
fn has_all(map: &Map, content: &Value) -> bool {
    let has = |(key, value): (&Text, &Value)| map.get(key).unwrap_or(&Value::Null) == value;
    content.as_map().is_some_and(|content| content.iter().all(has))
}

/// A note that shows a text after its label, on lines of its own if it has several.
pub fn shown(label: &str, text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    match lines[..] {
        [only] => format!("{label}: {only}"),
        _ => {
            let mut note = format!("{label}:");
            lines.iter().take(MOST_LINES_SHOWN).for_each(|line| note.extend(["\n  ", line]));
            if lines.len() > MOST_LINES_SHOWN {
                note += &format!("\n  and {} more lines", lines.len() - MOST_LINES_SHOWN);
            }
            note
        }
    }
}

/// A note with the lines in which two texts differ.
pub fn difference(expected: &str, found: &str) -> String {
    let diff = similar::TextDiff::from_lines(expected, found).unified_diff().context_radius(2).to_string();
    shown("- expected, + found", &diff)
}
