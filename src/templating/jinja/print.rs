//! A value as the guard writes it: as text, or as YAML that reads back as that value.

use crate::formats::{json, yaml};
use crate::model::{Error, Result, Value, error};

/// YAML looks no further for the colon of a key.
const LONGEST_SIMPLE_KEY: usize = 1_000;

/// Null is nothing, as in Helm, and a collection is JSON.
pub fn text(value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::Str(text) => text.as_str().map(str::to_owned).ok_or_else(not_text),
        _ => Ok(into_string(json::to_bytes(value, json::Formatting::RAW)?)),
    }
}

pub fn not_text() -> Error {
    error!("bytes that are not UTF-8 cannot be printed").hint("encode them with `b64enc`")
}

pub fn into_string(written: Vec<u8>) -> String {
    String::from_utf8(written).expect("the writers were given UTF-8")
}

pub fn double_quoted(text: &str) -> String {
    let mut out = Vec::new();
    yaml::write_double_quoted(&mut out, text);
    into_string(out)
}

pub fn has_entries(value: &Value) -> bool {
    !value.items().is_empty() || value.as_map().is_some_and(|map| !map.is_empty())
}

/// On one line.
pub fn inline(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    match value {
        Value::Null => out.extend(b"null"),
        Value::Str(_) => yaml::write_inline_string(out, &text(value)?),
        Value::List(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                out.extend(if index > 0 { &b", "[..] } else { b"" });
                inline(out, item)?;
            }
            out.push(b']');
        }
        Value::Map(map) => {
            out.push(b'{');
            for (index, (name, item)) in map.iter().enumerate() {
                out.extend(if index > 0 { &b", "[..] } else { b"" });
                key(out, &name.into(), None)?;
                out.push(b' ');
                inline(out, item)?;
            }
            out.push(b'}');
        }
        _ => out.extend(text(value)?.bytes()),
    }
    Ok(())
}

/// An entry a line. The first goes where `out` ends, which must be the column `indent`; the last line stays open.
pub fn block(out: &mut Vec<u8>, value: &Value, indent: usize) -> Result<()> {
    if !has_entries(value) {
        return inline(out, value);
    }
    for (index, item) in value.items().iter().enumerate() {
        if index > 0 {
            new_line(out, indent);
        }
        out.extend(b"- ");
        block(out, item, indent + 2)?;
    }
    for (index, (name, item)) in value.as_map().into_iter().flat_map(|map| map.iter()).enumerate() {
        if index > 0 {
            new_line(out, indent);
        }
        key(out, &name.into(), Some(indent))?;
        if has_entries(item) {
            new_line(out, indent + 2)
        } else {
            out.push(b' ')
        }
        block(out, item, indent + 2)?;
    }
    Ok(())
}

/// With its colon. `indent` is the column of a block map.
fn key(out: &mut Vec<u8>, name: &Value, indent: Option<usize>) -> Result<()> {
    let start = out.len();
    inline(out, name)?;
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.splice(start..start, *b"? ");
        indent.inspect(|indent| new_line(out, *indent));
    }
    out.push(b':');
    Ok(())
}

pub fn new_line(out: &mut Vec<u8>, indent: usize) {
    out.push(b'\n');
    out.resize(out.len() + indent, b' ');
}
