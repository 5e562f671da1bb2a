//! Writes block YAML with the bytes that go-yaml gives. There are never anchors or comments.

use super::write_scalar::{Position, ScalarWriter, is_plain_word};
use super::{Dialect, Reader, Schema, key_order, resolve_written};
use crate::formats::{json, number};
use crate::model::{Limits, Map, Result, Tag, Text, Value, error};

/// Which of Go's YAML writers to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emitter {
    /// sigs.k8s.io/yaml, behind Helm's `toYaml` and kustomize's output: through JSON, then go-yaml v2.
    /// Lists in maps are not indented, long lines fold at 80 columns, and whole floats are integers.
    Kubernetes,
    /// go-yaml v3 at an indentation of two, behind `toYamlPretty`: lists are indented and nothing folds.
    Pretty,
}

impl Emitter {
    pub(super) fn schema(self) -> Schema {
        if self == Emitter::Kubernetes { Schema::Yaml11 } else { Schema::Yaml12 }
    }
}

/// Appends one document, with its final newline. It fails on what cannot pass through JSON, if the emitter goes that way.
pub fn write(out: &mut Vec<u8>, value: &Value, emitter: Emitter) -> Result<()> {
    let mut writer = Writer { out, emitter };
    match value {
        Value::Map(map) if !map.is_empty() => writer.map(map, 0, true),
        Value::List(items) if !items.is_empty() => writer.list(items, 0, true),
        scalar => writer.scalar(scalar, Position { indent: 2, column: 0 }),
    }
}

pub fn to_bytes(value: &Value, emitter: Emitter) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    write(&mut out, value, emitter).map(|()| out)
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    emitter: Emitter,
}

impl Writer<'_> {
    fn indent(&mut self, indent: usize) {
        self.out.resize(self.out.len() + indent, b' ');
    }

    /// With `started`, the cursor already stands at `indent` on the first entry's line.
    fn map(&mut self, map: &Map, indent: usize, mut started: bool) -> Result<()> {
        let mut entries: Vec<(&Text, &Value)> = map.iter().collect();
        if !map.is_struct() || self.emitter == Emitter::Kubernetes {
            key_order::sort(&mut entries, &|entry| entry.0, self.emitter.schema());
        }
        for (key, value) in entries {
            if !std::mem::take(&mut started) {
                self.indent(indent);
            }
            let Some(width) = self.simple_key(key)? else {
                self.out.extend_from_slice(b"? ");
                self.after_indicator(&Value::Str(self.key_through_json(key)?), indent + 2)?;
                self.indent(indent);
                self.out.extend_from_slice(b": ");
                self.after_indicator(value, indent + 2)?;
                continue;
            };
            match value {
                Value::Map(inner) if !inner.is_empty() => {
                    self.out.extend_from_slice(b":\n");
                    self.map(inner, indent + 2, false)?;
                }
                Value::List(items) if !items.is_empty() => {
                    self.out.extend_from_slice(b":\n");
                    self.list(items, if self.emitter == Emitter::Pretty { indent + 2 } else { indent }, false)?;
                }
                scalar => {
                    self.out.extend_from_slice(b": ");
                    self.scalar(scalar, Position { indent: indent + 2, column: indent + width + 2 })?;
                }
            }
        }
        Ok(())
    }

    /// Writes a key and returns its width, unless it needs the `? ` form.
    #[inline]
    fn simple_key(&mut self, key: &Text) -> Result<Option<usize>> {
        if is_plain_word(key) {
            self.out.extend_from_slice(key);
            return Ok(Some(key.len()));
        }
        let key = self.key_through_json(key)?;
        Ok(ScalarWriter::new(self.out, self.emitter).simple_key(&key))
    }

    fn list(&mut self, items: &[Value], indent: usize, mut started: bool) -> Result<()> {
        for item in items {
            if !std::mem::take(&mut started) {
                self.indent(indent);
            }
            self.out.extend_from_slice(b"- ");
            self.after_indicator(item, indent + 2)?;
        }
        Ok(())
    }

    /// A node that starts on the line of its `-`, `?` or `:`.
    fn after_indicator(&mut self, value: &Value, indent: usize) -> Result<()> {
        match value {
            Value::Map(map) if !map.is_empty() => self.map(map, indent, true),
            Value::List(items) if !items.is_empty() => self.list(items, indent, true),
            scalar => self.scalar(scalar, Position { indent, column: indent }),
        }
    }

    /// A scalar or an empty collection, and the end of its line.
    fn scalar(&mut self, value: &Value, position: Position) -> Result<()> {
        match value {
            Value::Str(text) if is_plain_word(text) => self.out.extend_from_slice(text),
            Value::Str(text) => {
                let text = self.through_json(text)?;
                ScalarWriter::new(self.out, self.emitter).value(&text, position);
                return Ok(());
            }
            Value::Written(written) if written.tag == Tag::Timestamp && self.emitter == Emitter::Pretty => {
                self.out.extend_from_slice(&written.text);
            }
            Value::Written(written) => return self.scalar(&resolve_written(written)?, position),
            Value::Null => self.out.extend_from_slice(b"null"),
            Value::Bool(flag) => self.out.extend_from_slice(if *flag { b"true" } else { b"false" }),
            Value::Int(integer) => number::write_integer(self.out, *integer),
            Value::Uint(integer) => number::write_integer(self.out, *integer),
            Value::Float(float) => self.float(*float)?,
            Value::List(_) => self.out.extend_from_slice(b"[]"),
            Value::Map(_) => self.out.extend_from_slice(b"{}"),
        }
        self.out.push(b'\n');
        Ok(())
    }

    fn float(&mut self, float: f64) -> Result<()> {
        if let Some(whole) = number::small_integer(float) {
            number::write_integer(self.out, whole);
            return Ok(());
        }
        let in_json = if self.emitter == Emitter::Kubernetes { json::format_float(float)? } else { String::new() };
        let integer = in_json.parse::<i128>().ok().filter(|n| (i64::MIN.into()..=u64::MAX.into()).contains(n));
        let text = match (integer, number::non_finite(float)) {
            (Some(integer), _) => integer.to_string(),
            (_, Some(name)) => name.replace("+Inf", ".inf").replace("Inf", ".inf").replace("NaN", ".nan"),
            _ => number::format_float(float),
        };
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    /// Read as YAML, a JSON key must also fit on one line, in 1,024 characters.
    #[inline]
    fn key_through_json(&self, key: &Text) -> Result<Text> {
        const SURELY_SHORT: usize = 128;
        if self.emitter == Emitter::Kubernetes && (key.len() > SURELY_SHORT || !key.is_ascii()) {
            let object = json::to_bytes(&Map::new().with(key, Value::Null).into(), json::Formatting::GO)?;
            let read = Reader::new(Dialect::Kubernetes, &Limits::DEFAULT).first(&object);
            read.map_err(|_| error!("a key is too long for YAML, or holds a control character"))?;
        }
        self.through_json(key)
    }

    /// The string after sigs.k8s.io/yaml has written it as JSON and read that as YAML. JSON leaves DEL, the C1
    /// controls and U+FFFE unescaped, which YAML then refuses or takes for a line break.
    #[inline]
    fn through_json(&self, text: &Text) -> Result<Text> {
        if self.emitter == Emitter::Pretty || text.iter().fold(true, |all, byte| all & (*byte < 0x7f)) {
            return Ok(text.clone());
        }
        let mut quoted = Vec::new();
        json::write_string(&mut quoted, text, false);
        match Reader::new(Dialect::Kubernetes, &Limits::DEFAULT).first(&quoted) {
            Ok(Value::Str(text)) => Ok(text),
            _ => Err(error!("a string holds a control character that YAML does not allow")),
        }
    }
}
