//! The part of kubectl's JSONPath that picks values: keys, indexes and `*`, in braces between plain text.

use crate::formats::json::{self, Formatting};
use crate::model::{Error, Result, Value, error};

pub fn evaluate(template: &str, data: &Value) -> Result<Vec<u8>> {
    let (mut out, mut rest) = (Vec::new(), template);
    while let Some((text, after)) = rest.split_once('{') {
        let (path, after) = after.split_once('}').ok_or_else(|| error!("the JSONPath `{template}` lacks a `}}`"))?;
        let printed = select(path.trim(), data)?.into_iter().map(|value| match value {
            Value::Str(text) => Ok(text.to_vec()),
            other => json::to_bytes(other, Formatting::GO),
        });
        out.extend_from_slice(text.as_bytes());
        out.extend(printed.collect::<Result<Vec<_>>>()?.join(&b' '));
        rest = after;
    }
    out.extend_from_slice(rest.as_bytes());
    Ok(out)
}

enum Step {
    Key(String),
    Index(isize),
    All,
}

fn select<'a>(path: &str, data: &'a Value) -> Result<Vec<&'a Value>> {
    let (mut found, mut rest) = (vec![data], path.strip_prefix(['$', '@']).unwrap_or(path));
    while !matches!(rest, "" | ".") {
        let step = next_step(&mut rest).ok_or_else(|| unsupported(path))?;
        let children = |value: &'a Value| match (&step, value) {
            (Step::Key(key), _) => Vec::from_iter(value.get(key)),
            (Step::All, Value::Map(map)) => map.values().collect(),
            (Step::All, _) => value.items().iter().collect(),
            (Step::Index(index @ 0..), _) => Vec::from_iter(value.items().get(index.unsigned_abs())),
            (Step::Index(index), _) => Vec::from_iter(value.items().iter().nth_back(index.unsigned_abs() - 1)),
        };
        found = found.into_iter().flat_map(children).collect();
        if found.is_empty() && !matches!(step, Step::All) {
            return Err(error!("the secret has nothing at `{}`", &path[..path.len() - rest.len()]));
        }
    }
    Ok(found)
}

fn next_step(rest: &mut &str) -> Option<Step> {
    if let Some(after) = rest.strip_prefix(".[").or_else(|| rest.strip_prefix('[')) {
        let (inside, after) = after.split_once(']')?;
        *rest = after;
        return match inside.strip_prefix('\'').and_then(|quoted| quoted.strip_suffix('\'')) {
            Some(key) if !key.contains('\'') => Some(Step::Key(key.replace('\\', ""))),
            None if inside == "*" => Some(Step::All),
            _ => inside.parse().ok().map(Step::Index),
        };
    }
    let after = rest.strip_prefix('.')?;
    let mut ends = after.match_indices(['.', '[', ' ', ',']).map(|(at, _)| at);
    let (key, after) = after.split_at(ends.find(|at| !after[..*at].ends_with('\\')).unwrap_or(after.len()));
    *rest = after;
    match key {
        "" => None,
        "*" => Some(Step::All),
        _ => Some(Step::Key(key.replace('\\', ""))),
    }
}

fn unsupported(path: &str) -> Error {
    error!("the JSONPath `{path}` is not supported").hint("use only `.key`, `['key']`, `[INDEX]` and `[*]`")
}
