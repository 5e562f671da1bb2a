//! Data as helm-unittest has it from go-yaml v3: `yes` is a string, and `1` and `1.0` are of different types.

use crate::formats::number::small_integer;
use crate::formats::yaml::{self, Emitter, Resolved, Schema, resolve_plain, resolve_written};
use crate::manifests::scalar;
use crate::model::{Map, Result, Span, Style, Tag, Text, Value, error};
use crate::values::go_data;

/// Types the scalars of a value that was read verbatim. Only a date stays as it is written, with its tag.
pub fn typed(verbatim: &Value) -> Result<Value> {
    go_data::map_scalars(verbatim, &type_scalar)
}

/// The same for a rendered document. helm-unittest writes that as YAML once more, where `1.0` loses its point.
pub fn typed_document(verbatim: &Value) -> Result<Value> {
    go_data::map_scalars(verbatim, &|scalar| {
        Ok(match type_scalar(scalar)? {
            Value::Float(float) => small_integer(float).map_or(Value::Float(float), Value::Int),
            other => other,
        })
    })
}

fn type_scalar(scalar: &Value) -> Result<Value> {
    let Value::Written(written) = scalar else { return Ok(scalar.clone()) };
    let is_bare = written.style == Style::Plain && written.tag == Tag::None;
    let is_date = is_bare && resolve_plain(&written.text, Schema::Yaml12) == Resolved::Timestamp;
    match is_date.then(|| go_data::time(&written.text)).flatten() {
        Some(date) => Ok(date),
        None => resolve_written(written),
    }
}

/// The name of the value's type in Go.
pub fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Uint(_) => "uint64",
        Value::Float(_) => "float64",
        Value::Str(_) => "string",
        Value::Written(_) => "time.Time",
        Value::List(_) => "[]interface {}",
        Value::Map(_) => "map[string]interface {}",
    }
}

/// The value as go-yaml v3 writes it. It cannot start a block with an empty line, so strings first lose those.
pub fn to_yaml(value: &Value) -> Result<String> {
    let mut value = value.clone();
    scalar::for_each(&mut value, &|scalar| {
        if let Value::Str(text) = scalar {
            *text = text[text.iter().take_while(|byte| **byte == b'\n').count()..].into();
        }
    });
    Ok(String::from_utf8_lossy(&yaml::to_bytes(&value, Emitter::Pretty)?).into_owned())
}

/// A text without the spaces before each line end, and without empty lines at its start.
pub fn tidied(text: &Text) -> Text {
    let text = text.lossy().replace("\r\n", "\n");
    let (lines, last) = text.rsplit_once('\n').map_or((None, &*text), |(lines, last)| (Some(lines), last));
    let ended =
        lines.into_iter().flat_map(|lines| lines.split('\n')).flat_map(|line| [line.trim_end_matches(' '), "\n"]);
    ended.chain([last]).collect::<String>().trim_start_matches('\n').into()
}

/// A map of a suite file, read verbatim. An absent key and a null are the same.
#[derive(Clone, Default)]
pub struct Record(pub Map);

impl Record {
    /// `what` names the value in the message if it is no map.
    pub fn of(value: &Value, what: &str, origin: Span) -> Result<Record> {
        match value {
            Value::Map(map) => Ok(Record(map.clone())),
            _ if scalar::is_null(value) => Ok(Record::default()),
            _ => Err(error!("{what} must be a map, not {}", value.describe()).at_span(origin)),
        }
    }

    /// Where the map starts.
    pub fn origin(&self) -> Span {
        self.0.entries().next().map_or_else(Span::default, |(.., origin)| origin)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !scalar::is_null(value))
    }

    /// The key's value through `convert`, which gives `None` if it is not what `wanted` says.
    fn read<'a, T>(
        &'a self,
        key: &str,
        wanted: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let mismatch = || error!("`{key}` must be {wanted}").at_span(self.0.origin(key));
        self.get(key).map(|value| convert(value).ok_or_else(mismatch)).transpose()
    }

    /// A scalar as it is spelled, so that `version: 1.10` keeps its zero.
    pub fn text(&self, key: &str) -> Result<String> {
        Ok(self.read(key, "a string", |value| Some(value.as_text()?.to_string()))?.unwrap_or_default())
    }

    pub fn texts(&self, key: &str) -> Result<Vec<String>> {
        let each = |value: &Value| value.as_list()?.iter().map(|item| Some(item.as_text()?.to_string())).collect();
        Ok(self.read(key, "a list of strings", each)?.unwrap_or_default())
    }

    /// go-yaml takes `yes` and `off` too, where it knows that a boolean belongs.
    pub fn flag(&self, key: &str) -> Result<bool> {
        let convert = |value: &Value| match resolve_plain(value.as_text()?, Schema::Yaml11) {
            Resolved::Bool(flag) => Some(flag),
            _ => None,
        };
        Ok(self.read(key, "`true` or `false`", convert)?.unwrap_or(false))
    }

    pub fn integer(&self, key: &str) -> Result<Option<i64>> {
        self.read(key, "an integer", |value| match typed(value) {
            Ok(Value::Int(integer)) => Some(integer),
            _ => None,
        })
    }

    pub fn list(&self, key: &str) -> Result<&[Value]> {
        Ok(self.read(key, "a list", Value::as_list)?.unwrap_or_default())
    }

    pub fn record(&self, key: &str) -> Result<Record> {
        Record::of(self.0.get(key).unwrap_or(&Value::Null), &format!("`{key}`"), self.0.origin(key))
    }

    /// Any value, with its scalars typed.
    pub fn data(&self, key: &str) -> Result<Value> {
        self.get(key).map_or(Ok(Value::Null), typed).map_err(|error| error.at_span(self.0.origin(key)))
    }
}
