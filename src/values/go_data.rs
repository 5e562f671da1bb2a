//! Data as go-yaml v3 reads it into Go's `any`, which is how helmfile and sops see it: `yes` is a string, an integer
//! is an `int` and a date is a `time.Time`. Those last two stay [`Value::Written`] with their tag, which is how
//! templates get the same types.

use crate::formats::time::{RFC3339_NANO, Time, Zone};
use crate::formats::yaml::{Resolved, Schema, resolve_plain, resolve_written};
use crate::model::{Annotate, Map, Result, Style, Tag, Text, Value, Written, bail};

const TIME_LAYOUTS: [&str; 4] =
    ["2006-1-2T15:4:5.999999999Z07:00", "2006-1-2t15:4:5.999999999Z07:00", "2006-1-2 15:4:5.999999999", "2006-1-2"];

pub fn integer(value: i64) -> Value {
    Value::Written(Written { text: itoa::Buffer::new().format(value).into(), style: Style::Plain, tag: Tag::Int })
}

/// `None` if the text is no timestamp of YAML.
pub fn time(text: &[u8]) -> Option<Value> {
    let time = TIME_LAYOUTS.iter().find_map(|layout| Time::parse(layout.as_bytes(), text, Zone::Utc).ok())?;
    let text = time.format_str(RFC3339_NANO).into();
    Some(Value::Written(Written { text, style: Style::Plain, tag: Tag::Timestamp }))
}

/// Types the scalars of a value that was read verbatim.
pub fn typed(value: &Value) -> Result<Value> {
    map_scalars(value, &|scalar| {
        let Value::Written(written) = scalar else { return Ok(scalar.clone()) };
        let is_bare = (written.style, written.tag) == (Style::Plain, Tag::None);
        let is_time = written.tag == Tag::Timestamp
            || (is_bare && resolve_plain(&written.text, Schema::Yaml12) == Resolved::Timestamp);
        Ok(match is_time.then(|| time(&written.text)).flatten().map_or_else(|| resolve_written(written), Ok)? {
            Value::Int(value) => integer(value),
            other => other,
        })
    })
}

/// What Helm has once the data was written to a values file: every number is a float.
pub fn for_helm(values: &Map) -> Result<Map> {
    map_entries(values, &|scalar| {
        let resolved = if let Value::Written(written) = scalar { resolve_written(written)? } else { scalar.clone() };
        Ok(match resolved {
            Value::Int(integer) => Value::Float(integer as f64),
            Value::Uint(integer) => Value::Float(integer as f64),
            Value::Float(float) if !float.is_finite() => bail!("Helm's values have no infinity and no NaN"),
            other => other,
        })
    })
}

type Change<'a> = &'a dyn Fn(&Value) -> Result<Value>;

/// A copy with each scalar changed. An error gets the place of its key.
pub fn map_scalars(value: &Value, change: Change<'_>) -> Result<Value> {
    Ok(match value {
        Value::Map(map) => map_entries(map, change)?.into(),
        Value::List(items) => items.iter().map(|item| map_scalars(item, change)).collect::<Result<Vec<_>>>()?.into(),
        scalar => change(scalar)?,
    })
}

pub fn map_entries(map: &Map, change: Change<'_>) -> Result<Map> {
    let mut entries = Vec::with_capacity(map.len());
    for (key, value, origin) in map.entries() {
        entries.push((Text::clone(key), map_scalars(value, change).at_span(origin)?, origin));
    }
    Ok(Map::from_entries(entries.into_iter()))
}
