//! The paths of assertions, in the dialect of yaml-jsonpath 0.3.2: `spec.containers[?(@.name == "web")].ports[*]`.

use std::cmp::Ordering;

use crate::formats::regex::{self, Regex};
use crate::manifests::scalar;
use crate::manifests::trace::Step;
use crate::model::{Error, Limit, Limits, Result, Value, error};

/// Filters are read by recursion.
const DEEPEST_FILTER: usize = 50;

pub struct JsonPath {
    segments: Vec<Segment>,
    /// It ends in `~`, and so gives keys in place of their values.
    gives_keys: bool,
}

enum Segment {
    Children(Vec<String>),
    /// `*`
    Every,
    /// `..`: the node and all below it.
    Descendants,
    Items(Vec<Subscript>),
    Filter(Filter),
}

enum Subscript {
    Index(i64),
    Slice { from: Option<i64>, to: Option<i64>, step: i64 },
}

enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Term),
    /// With the orders of the two sides under which it holds, where `None` is for what cannot be compared.
    Compare(Term, &'static [Option<Ordering>], Term),
    Matches(Term, Regex),
}

enum Term {
    Literal(Value),
    /// From `@`.
    Own(JsonPath),
    /// From `$`.
    Root(JsonPath),
}

const COMPARISONS: [(&str, &[Option<Ordering>]); 6] = [
    ("==", &[Some(Ordering::Equal)]),
    ("!=", &[Some(Ordering::Less), Some(Ordering::Greater), None]),
    ("<=", &[Some(Ordering::Less), Some(Ordering::Equal)]),
    (">=", &[Some(Ordering::Greater), Some(Ordering::Equal)]),
    ("<", &[Some(Ordering::Less)]),
    (">", &[Some(Ordering::Greater)]),
];

/// A result of a path, with the steps that lead to it.
#[derive(Clone)]
pub struct Found {
    pub value: Value,
    pub steps: Vec<Step>,
}

impl Found {
    fn child(&self, step: Step, value: &Value) -> Found {
        Found { value: value.clone(), steps: self.steps.iter().cloned().chain([step]).collect() }
    }

    /// A map's values in the order of their keys, or a list's items.
    fn children(&self) -> Vec<Found> {
        let mut entries: Vec<_> = self.value.as_map().into_iter().flat_map(|map| map.iter()).collect();
        entries.sort_by_key(|(key, _)| *key);
        let members = entries.into_iter().map(|(key, value)| self.child(Step::Key(key.clone()), value));
        let items = self.value.items().iter().enumerate().map(|(index, item)| self.child(Step::Index(index), item));
        members.chain(items).collect()
    }
}

impl JsonPath {
    pub fn parse(text: &str) -> Result<JsonPath> {
        let mut parser = Parser { rest: text.strip_prefix('$').unwrap_or(text), depth: 0 };
        let starts_with_name = !text.is_empty() && !text.starts_with(['$', '.', '[']);
        let parsed = parser.path(starts_with_name).and_then(|path| match parser.rest {
            "" => Ok(path),
            _ => Err(parser.expected("`.` or `[`")),
        });
        parsed.map_err(|error| error.prefixed(format_args!("cannot read the path `{text}`")))
    }

    /// Every result in a document.
    pub fn find(&self, document: &Value, limits: &Limits) -> Result<Vec<Found>> {
        Search { root: document, limits, steps: 0 }.follow(self, document)
    }

    /// The steps to the deepest node that the start of the path still finds.
    pub fn nearest(&self, document: &Value, limits: &Limits) -> Result<Vec<Step>> {
        let mut search = Search { root: document, limits, steps: 0 };
        let mut nearest = Found { value: document.clone(), steps: Vec::new() };
        for segment in &self.segments {
            let mut next = Vec::new();
            search.apply(segment, nearest.clone(), &mut next)?;
            let Some(first) = next.into_iter().next() else { break };
            nearest = first;
        }
        Ok(nearest.steps)
    }
}

struct Search<'a> {
    root: &'a Value,
    limits: &'a Limits,
    steps: usize,
}

impl Search<'_> {
    fn follow(&mut self, path: &JsonPath, start: &Value) -> Result<Vec<Found>> {
        let mut found = vec![Found { value: start.clone(), steps: Vec::new() }];
        for segment in &path.segments {
            let mut next = Vec::new();
            for node in found {
                let before = next.len();
                self.apply(segment, node, &mut next)?;
                // Descendants of descendants multiply. A result is about as much work as a hundred steps.
                self.steps += 100 * (1 + next.len() - before);
                self.limits.check(Limit::Steps, self.steps, "the search for a path runs")?;
            }
            found = next;
        }
        if path.gives_keys {
            found.retain_mut(|result| {
                let Some(Step::Key(key)) = result.steps.last() else { return false };
                result.value = key.into();
                true
            });
        }
        Ok(found)
    }

    fn apply(&mut self, segment: &Segment, node: Found, next: &mut Vec<Found>) -> Result<()> {
        match segment {
            Segment::Children(names) => {
                next.extend(
                    names.iter().filter_map(|name| Some(node.child(Step::Key(name.into()), node.value.get(name)?))),
                );
            }
            Segment::Every => next.extend(node.children()),
            Segment::Descendants => {
                let mut waiting = vec![node];
                while let Some(node) = waiting.pop() {
                    waiting.extend(node.children().into_iter().rev());
                    next.push(node);
                }
            }
            Segment::Items(subscripts) => {
                let items = node.value.items();
                let indexes = subscripts.iter().flat_map(|subscript| subscript.indexes(items.len() as i64));
                next.extend(indexes.map(|index| node.child(Step::Index(index), &items[index])));
            }
            Segment::Filter(filter) => {
                // On anything but a list, a filter tests the node itself.
                let candidates = if node.value.as_list().is_some() { node.children() } else { vec![node] };
                for candidate in candidates {
                    if self.holds(filter, &candidate.value)? {
                        next.push(candidate);
                    }
                }
            }
        }
        Ok(())
    }

    fn holds(&mut self, filter: &Filter, node: &Value) -> Result<bool> {
        Ok(match filter {
            Filter::Any(parts) => {
                parts.iter().try_fold(false, |any, part| Ok::<_, Error>(any || self.holds(part, node)?))?
            }
            Filter::All(parts) => {
                parts.iter().try_fold(true, |all, part| Ok::<_, Error>(all && self.holds(part, node)?))?
            }
            Filter::Not(inner) => !self.holds(inner, node)?,
            Filter::Exists(Term::Literal(literal)) => *literal == Value::Bool(true),
            Filter::Exists(term) => !self.values(term, node)?.is_empty(),
            Filter::Compare(left, orders, right) => {
                let lefts = self.values(left, node)?;
                let rights = self.values(right, node)?;
                let holds_for = |left: &Value| rights.iter().all(|right| orders.contains(&compare(left, right)));
                !lefts.is_empty() && !rights.is_empty() && lefts.iter().all(holds_for)
            }
            Filter::Matches(term, pattern) => {
                let values = self.values(term, node)?;
                !values.is_empty()
                    && values.iter().all(|value| matches!(value, Value::Str(text) if pattern.is_match(text)))
            }
        })
    }

    fn values(&mut self, term: &Term, node: &Value) -> Result<Vec<Value>> {
        let found = match term {
            Term::Literal(literal) => return Ok(vec![literal.clone()]),
            Term::Own(path) => self.follow(path, node)?,
            Term::Root(path) => self.follow(path, self.root)?,
        };
        Ok(found.into_iter().map(|result| result.value).collect())
    }
}

/// Only numbers have an order. Other scalars are equal, or cannot be compared.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    let number = |value: &Value| match *value {
        Value::Int(integer) => Some(integer as f64),
        Value::Float(float) => Some(float),
        _ => None,
    };
    match (number(left), number(right)) {
        (Some(left), Some(right)) => left.partial_cmp(&right),
        _ => (scalar::is_scalar(left) && left == right).then_some(Ordering::Equal),
    }
}

impl Subscript {
    /// The indexes that it selects in a list of that length, as in Python.
    fn indexes(&self, length: i64) -> Vec<usize> {
        let from_start = |index: i64| if index < 0 { index + length } else { index };
        let chosen: Vec<i64> = match *self {
            Subscript::Index(index) => vec![from_start(index)],
            Subscript::Slice { from, to, step } if step > 0 => {
                let range = from.map_or(0, from_start).max(0)..to.map_or(length, from_start).min(length);
                range.step_by(step as usize).collect()
            }
            Subscript::Slice { from, to, step } => {
                let range =
                    to.map_or(-1, from_start).clamp(-1, length) + 1..=from.map_or(length, from_start).min(length - 1);
                range.rev().step_by(step.unsigned_abs() as usize).collect()
            }
        };
        chosen.into_iter().filter(|index| (0..length).contains(index)).map(|index| index as usize).collect()
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// How many filters and brackets are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, wanted: &str) -> Error {
        match self.rest {
            "" => error!("it ends where {wanted} belongs"),
            rest => error!("found `{rest}` where {wanted} belongs"),
        }
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    /// The same inside brackets, where spaces may come first.
    fn take_spaced(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.take(token)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take_spaced(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn path(&mut self, starts_with_name: bool) -> Result<JsonPath> {
        let mut segments = Vec::new();
        if starts_with_name {
            segments.push(self.name()?);
        }
        loop {
            if self.take("..") {
                segments.push(Segment::Descendants);
                if !self.rest.starts_with('[') {
                    segments.push(self.name()?);
                }
            } else if self.take(".") {
                segments.push(self.name()?);
            } else if self.take("[") {
                segments.push(self.brackets()?);
            } else {
                return Ok(JsonPath { segments, gives_keys: self.take("~") });
            }
        }
    }

    fn name(&mut self) -> Result<Segment> {
        let ends = if self.depth > 0 { ".[~) &|=!<>" } else { ".[~" };
        match self.take_until(|next| ends.contains(next)) {
            "" => Err(self
                .expected("a name")
                .hint("write a key with dots as `[\"example.com/name\"]`, with no dot before it")),
            "*" => Ok(Segment::Every),
            name => Ok(Segment::Children(vec![name.to_owned()])),
        }
    }

    /// What follows a `[`, with the `]`.
    fn brackets(&mut self) -> Result<Segment> {
        let segment = if self.take("?(") {
            let filter = self.alternatives()?;
            self.expect(")")?;
            Segment::Filter(filter)
        } else if self.take_spaced("*") {
            Segment::Every
        } else if self.rest.starts_with(['"', '\'']) {
            Segment::Children(self.separated(",", Parser::quoted)?)
        } else {
            Segment::Items(self.separated(",", Parser::subscript)?)
        };
        self.expect("]")?;
        Ok(segment)
    }

    fn separated<T>(&mut self, separator: &str, read: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![read(self)?];
        while self.take_spaced(separator) {
            all.push(read(self)?);
        }
        Ok(all)
    }

    /// A text between quotes or slashes. A backslash escapes the closing one, and in quotes itself too.
    fn quoted(&mut self) -> Result<String> {
        self.rest = self.rest.trim_start();
        let mut characters = self.rest.chars();
        let quote =
            characters.next().filter(|first| "\"'/".contains(*first)).ok_or_else(|| self.expected("a quote"))?;
        let mut text = String::new();
        while let Some(next) = characters.next() {
            match (next, characters.clone().next()) {
                _ if next == quote => {
                    self.rest = characters.as_str();
                    return Ok(text);
                }
                ('\\', Some(escaped)) if escaped == quote || (escaped == '\\' && quote != '/') => {
                    text.extend(characters.next())
                }
                _ => text.push(next),
            }
        }
        Err(error!("a `{quote}` is not closed"))
    }

    fn subscript(&mut self) -> Result<Subscript> {
        let written = self.take_until(|next| matches!(next, ',' | ']'));
        let invalid = || error!("`{written}` is no index").hint("put a key in quotes");
        let number = |part: &str| {
            if part.trim().is_empty() { Ok(None) } else { part.trim().parse::<i32>().map(|number| Some(number.into())) }
        };
        let parts: Vec<Option<i64>> =
            written.split(':').map(number).collect::<Result<_, _>>().map_err(|_| invalid())?;
        match parts[..] {
            [Some(index)] => Ok(Subscript::Index(index)),
            [from, to] => Ok(Subscript::Slice { from, to, step: 1 }),
            [from, to, step] if step != Some(0) => Ok(Subscript::Slice { from, to, step: step.unwrap_or(1) }),
            _ => Err(invalid()),
        }
    }

    fn alternatives(&mut self) -> Result<Filter> {
        Ok(Filter::Any(self.separated("||", |parser| Ok(Filter::All(parser.separated("&&", Parser::test)?)))?))
    }

    fn test(&mut self) -> Result<Filter> {
        self.depth += 1;
        if self.depth > DEEPEST_FILTER {
            return Err(error!("filters are nested more than {DEEPEST_FILTER} deep"));
        }
        let filter = if self.take_spaced("!") {
            Filter::Not(Box::new(self.test()?))
        } else if self.take("(") {
            let inner = self.alternatives()?;
            self.expect(")")?;
            inner
        } else {
            let left = self.term()?;
            match COMPARISONS.iter().find(|(operator, _)| self.take_spaced(operator)) {
                Some((_, orders)) => Filter::Compare(left, orders, self.term()?),
                None if self.take("=~") => Filter::Matches(left, regex::compile(&self.quoted()?)?),
                None => Filter::Exists(left),
            }
        };
        self.depth -= 1;
        Ok(filter)
    }

    fn term(&mut self) -> Result<Term> {
        if self.take_spaced("@") {
            return self.path(false).map(Term::Own);
        }
        if self.take("$") {
            return self.path(false).map(Term::Root);
        }
        if self.rest.starts_with(['"', '\'']) {
            return Ok(Term::Literal(self.quoted()?.into()));
        }
        let word = self.take_until(|next| ") &|=!<>".contains(next));
        Ok(Term::Literal(match word {
            "true" | "false" => Value::Bool(word == "true"),
            "null" => Value::Null,
            _ => Value::Float(word.parse().map_err(|_| error!("`{word}` is no value").hint("put a text in quotes"))?),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::json::{self, Formatting, Numbers};

    const DOCUMENT: &str = r#"{"a b": 1, "x.y/z": null, "limit": 80, "spec": {"name": "top", "ports": [
        {"name": "web", "port": 80}, {"name": "tls", "port": 443, "open": true}, {"port": 22.5}]}}"#;

    fn results(path: &str) -> String {
        let document = json::read(DOCUMENT.as_bytes(), Numbers::Exact, &Limits::DEFAULT).unwrap();
        let found = JsonPath::parse(path).unwrap().find(&document, &Limits::DEFAULT).unwrap();
        String::from_utf8(json::to_bytes(&found.into_iter().map(|one| one.value).collect(), Formatting::RAW).unwrap())
            .unwrap()
    }

    #[test]
    fn each_form_selects_what_it_should() {
        for (path, expected) in [
            ("a b", "[1]"),
            ("$.spec.name", r#"["top"]"#),
            ("['x.y/z', \"limit\"]", "[null,80]"),
            ("spec.absent.name", "[]"),
            ("spec.ports[*].port", "[80,443,22.5]"),
            ("spec.ports[-1].*", "[22.5]"),
            ("spec.ports[0,2,7].port", "[80,22.5]"),
            ("spec.ports[1:].port", "[443,22.5]"),
            ("spec.ports[::-2].port", "[22.5,80]"),
            ("..name", r#"["top","web","tls"]"#),
            ("spec.*~", r#"["name","ports"]"#),
            ("spec.ports[?(@.name == 'tls')].port", "[443]"),
            ("spec.ports[?(@.name != 'tls')].port", "[80]"),
            ("spec.ports[?(!@.name || @.open == true)].port", "[443,22.5]"),
            ("spec.ports[?(@.port>=$.limit && (@.name =~ /^w/))].port", "[80]"),
            ("spec[?(@.name == \"top\")].name", r#"["top"]"#),
        ] {
            assert_eq!(results(path), expected, "{path}");
        }
    }

    #[test]
    fn bad_paths_are_refused() {
        let nested = format!("a[?({}@.b)]", "!".repeat(100_000));
        for path in ["a.", "a.[b]", "a[b]", "a['b", "a[::0]", "a[?(@.b == c)]", "a[?(@.b", "a~.b", &nested] {
            assert!(JsonPath::parse(path).is_err(), "{path}");
        }
    }
}
