//! Paths such as `spec.containers.[name=web].ports.0`, as replacements and variables write them.

use std::borrow::Cow;

use bstr::ByteSlice;

use crate::formats::regex;
use crate::formats::yaml::Reader;
use crate::kustomize::field_spec::Visitor;
use crate::manifests::name_pattern::{is_simple, strip_simple};
use crate::manifests::scalar;
use crate::model::{Error, Limit, Limits, Map, Result, Style, Value, error};

#[derive(Clone)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, PartialEq)]
enum Step {
    Key(String),
    Index(usize),
    /// `[field=value]`, or `[=value]` for a list of scalars.
    Match {
        field: String,
        value: String,
    },
    /// `*`
    Every,
}

/// An empty value of the same shape.
pub fn empty_like(value: &Value) -> Value {
    match value {
        Value::Map(_) => Map::new().into(),
        Value::List(_) => Vec::new().into(),
        _ => scalar::undecided(""),
    }
}

/// Splits at dots, but not after a backslash or inside brackets. A bracketed key loses its brackets.
fn split(path: &str) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    let is_open = |step: &str| step.starts_with('[') && !step.ends_with(']');
    for part in path.strip_prefix('.').unwrap_or(path).split('.') {
        match steps.last_mut() {
            Some(last) if last.ends_with('\\') => *last = format!("{}.{part}", &last[..last.len() - 1]),
            Some(last) if is_open(last) => {
                *last = format!("{last}.{part}");
                if !is_open(last) && !last.contains('=') {
                    *last = last.trim_matches(['[', ']']).to_owned();
                }
            }
            _ => steps.push(part.to_owned()),
        }
    }
    steps
}

impl FieldPath {
    pub fn parse(path: &str) -> Result<FieldPath> {
        FieldPath::from_steps(split(path))
    }

    /// Also takes `ports[0]`.
    pub fn parse_with_indexes(path: &str) -> Result<FieldPath> {
        let parts = |step: String| match step.strip_suffix(']').and_then(|step| step.rsplit_once('[')) {
            Some((key, index)) if index.parse::<usize>().is_ok() => vec![key.to_owned(), index.to_owned()],
            _ => vec![step],
        };
        FieldPath::from_steps(split(path).into_iter().flat_map(parts).collect())
    }

    pub fn from_steps(steps: Vec<String>) -> Result<FieldPath> {
        Limits::DEFAULT.check(Limit::Depth, steps.len(), "a path is nested")?;
        let step = |text: String| match (text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')), text.parse())
        {
            (Some(inner), _) => match inner.split_once('=') {
                Some((field, value)) => Ok(Step::Match { field: field.into(), value: value.into() }),
                None => Err(error!("`{text}` is not of the form `[field=value]`")
                    .hint("write a key or an index without brackets")),
            },
            (_, Ok(index)) => Ok(Step::Index(index)),
            _ if text == "*" => Ok(Step::Every),
            _ => Ok(Step::Key(text)),
        };
        steps.into_iter().filter(|text| !text.trim().is_empty()).map(step).collect::<Result<_>>().map(FieldPath)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The one value that the path names. Here `[field=value]` must match exactly, and `-` is the last item.
    pub fn get<'a>(&self, mut node: &'a Value) -> Result<Option<&'a Value>> {
        for step in &self.0 {
            let Some(child) = step.get(node)? else { return Ok(None) };
            node = child;
        }
        Ok(Some(node))
    }

    /// The same, adding what is missing but for a numbered item.
    pub fn get_or_create<'a>(&self, mut node: &'a mut Value) -> Result<Option<&'a mut Value>> {
        for (index, step) in self.0.iter().enumerate() {
            if step.get(node)?.is_none() && !matches!(step, Step::Index(_)) {
                step.create(node, &self.0[index + 1..], &scalar::undecided(""));
            }
            let Some(child) = step.get_mut(node) else { return Ok(None) };
            node = child;
        }
        Ok(Some(node))
    }

    /// If the path goes on past a scalar: that scalar, and the rest.
    pub fn split_at_scalar<'a>(&self, body: &'a mut Value) -> Option<(&'a mut Value, FieldPath)> {
        let (mut node, mut length) = (&*body, 0);
        while !scalar::is_scalar(node) {
            node = self.0.get(length)?.get(node).ok()??;
            length += 1;
        }
        let (way, rest) = self.0.split_at(length);
        let found = way.iter().try_fold(body, |node, step| step.get_mut(node)).filter(|_| !rest.is_empty())?;
        Some((found, FieldPath(rest.to_vec())))
    }

    /// Visits every value that the path names, and counts them. Here the value in `[field=value]` is a regular
    /// expression that may match anywhere. With `fresh`, missing fields are added, and the last starts as that.
    pub fn visit(&self, node: &mut Value, fresh: Option<&Value>, visitor: Visitor<'_>) -> Result<usize> {
        visit(&self.0, node, fresh, visitor)
    }
}

impl Step {
    fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Step::Index(index) => Some(*index).filter(|index| *index < items.len()),
            Step::Match { field, value } => {
                items.iter().position(|item| part_of(item, field).is_some_and(|part| scalar::spelling(part) == **value))
            }
            _ => items.len().checked_sub(1),
        }
    }

    fn get<'a>(&self, node: &'a Value) -> Result<Option<&'a Value>> {
        match (self, node) {
            (Step::Every, _) => Err(error!("`*` works only in a replacement's target")),
            (Step::Key(key), Value::Map(map)) => Ok(map.get(key.trim())),
            (Step::Key(key), Value::List(_)) if key != "-" => Err(self.misfit(node)),
            (_, Value::List(items)) => Ok(self.position(items).map(|position| &items[position])),
            _ if scalar::is_null(node) => Ok(None),
            _ => Err(self.misfit(node)),
        }
    }

    fn get_mut<'a>(&self, node: &'a mut Value) -> Option<&'a mut Value> {
        match (self, node) {
            (Step::Key(key), Value::Map(map)) => map.get_mut(key.trim()),
            (_, node) => {
                let position = self.position(node.as_list()?)?;
                node.as_list_mut()?.get_mut(position)
            }
        }
    }

    /// Adds what this step names, in the shape that the `rest` of the path needs.
    fn create(&self, node: &mut Value, rest: &[Step], fresh: &Value) {
        let child = match (self, rest.first()) {
            (Step::Match { field, value }, _) if field.is_empty() => scalar::undecided(value),
            (Step::Match { field, value }, _) => Map::new().with(field, scalar::undecided(value)).into(),
            (_, None) => fresh.clone(),
            (_, Some(Step::Index(_) | Step::Match { .. })) => Vec::new().into(),
            (_, Some(_)) => Map::new().into(),
        };
        match (self, node) {
            (Step::Key(key), Value::Map(map)) => map.insert(key, child),
            (_, node) => node.as_list_mut().into_iter().for_each(|items| items.push(child.clone())),
        }
    }

    #[cold]
    fn misfit(&self, node: &Value) -> Error {
        match self {
            Step::Key(key) => error!("`{key}` needs a map, but there is {}", node.describe()),
            _ => error!("the path names an item of a list, but there is {}", node.describe()),
        }
    }
}

fn part_of<'a>(item: &'a Value, field: &str) -> Option<&'a Value> {
    if field.is_empty() { Some(item) } else { item.get(field) }
}

/// Whether the expression matches somewhere in the value as YAML shows it, quotes included.
fn shows(value: &Value, expression: &str) -> Result<bool> {
    let (text, wanted) = (scalar::spelling(value), expression.as_bytes());
    let shown: Cow<'_, [u8]> = match scalar::style(value) {
        Style::SingleQuoted => [b"'", &*text, b"'"].concat().into(),
        Style::DoubleQuoted => [b"\"", &*text, b"\""].concat().into(),
        _ => (&*text).into(),
    };
    if is_simple(wanted) {
        return Ok(wanted.is_empty()
            || shown.char_indices().any(|(start, ..)| strip_simple(wanted, &shown[start..]).is_some()));
    }
    Ok(regex::compile(expression)?.is_match(&shown))
}

fn visit(steps: &[Step], node: &mut Value, fresh: Option<&Value>, visitor: Visitor<'_>) -> Result<usize> {
    let Some((step, rest)) = steps.split_first() else { return visitor(node).map(|()| 1) };
    if scalar::is_null(node) {
        // kustomize creates the field inside the null, where it is never printed.
        return Ok(usize::from(fresh.is_some()));
    }
    if let Step::Key(key) = step {
        if node.as_map().is_none() {
            return Err(step.misfit(node));
        }
        if let (Some(fresh), None) = (fresh, node.get(key)) {
            step.create(node, rest, fresh);
        }
        return match node.as_map_mut().and_then(|map| map.get_mut(key)) {
            Some(child) if scalar::is_scalar(child) && !rest.is_empty() => {
                // After `*` or a loose match, kustomize edits a string's contents and forgets to store them.
                let parsed = Reader::as_kustomize(&Limits::DEFAULT).first(&scalar::spelling(child));
                let mut contents = parsed.map_err(|fault| fault.into_error())?;
                if scalar::spelling(child).is_empty() { Ok(0) } else { visit(rest, &mut contents, fresh, visitor) }
            }
            Some(child) => visit(rest, child, fresh, visitor),
            None => Ok(0),
        };
    }
    let length = node.as_list().ok_or_else(|| step.misfit(node))?.len();
    let mut count = visit_items(step, rest, node, fresh, visitor)?;
    let may_add = match step {
        Step::Index(index) => *index == length,
        other => count == 0 && *other != Step::Every,
    };
    if let Some(fresh) = fresh.filter(|_| may_add) {
        step.create(node, rest, fresh);
        count = visit_items(step, rest, node, Some(fresh), visitor)?;
    }
    match step {
        Step::Index(index) if *index >= node.items().len() => {
            Err(error!("the list has no item {index}; its length is {length}"))
        }
        _ => Ok(count),
    }
}

fn visit_items(
    step: &Step,
    rest: &[Step],
    list: &mut Value,
    fresh: Option<&Value>,
    visitor: Visitor<'_>,
) -> Result<usize> {
    let mut count = 0;
    for (position, item) in list.as_list_mut().into_iter().flatten().enumerate() {
        count += match step {
            Step::Index(index) if *index != position => 0,
            Step::Match { field, value } if !part_of(item, field).map_or(Ok(false), |part| shows(part, value))? => 0,
            Step::Match { field, .. } if field.is_empty() => visit(&[], item, fresh, visitor)?,
            _ => visit(rest, item, fresh, visitor)?,
        };
    }
    Ok(count)
}
