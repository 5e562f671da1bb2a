//! Scalars as kustomize holds them: a spelling, a style and a type, each of which an edit may keep or change.
//!
//! Most are [`Value::Written`] until output. A typed value stands for the scalar that go-yaml would write for it.

use crate::formats::number;
use crate::formats::yaml::{self, REPEATED_KEY, Resolved, Schema, TYPED_KEY, resolve_plain};
use crate::model::{Annotate, Map, Result, Style, Tag, Text, Value, Written, error};

pub fn is_scalar(value: &Value) -> bool {
    !matches!(value, Value::Map(_) | Value::List(_))
}

#[inline]
pub fn is_null(value: &Value) -> bool {
    match value {
        Value::Null | Value::Written(Written { tag: Tag::Null, .. }) => true,
        Value::Written(Written { text, style: Style::Plain, tag: Tag::None }) => {
            matches!(&**text, b"" | b"~" | b"null" | b"Null" | b"NULL")
        }
        _ => false,
    }
}

/// Null, or a collection with nothing in it.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Map(map) => map.is_empty(),
        Value::List(items) => items.is_empty(),
        scalar => is_null(scalar),
    }
}

/// The scalar as it is written, without quotes; nothing for a collection.
pub fn spelling(value: &Value) -> Text {
    match value {
        Value::Str(text) | Value::Written(Written { text, .. }) => text.clone(),
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string().into(),
        Value::Int(integer) => integer.to_string().into(),
        Value::Uint(integer) => integer.to_string().into(),
        Value::Float(float) => number::format_float(*float).into(),
        Value::List(_) | Value::Map(_) => Text::EMPTY,
    }
}

/// The spelling, but nothing for null.
pub fn text(value: &Value) -> Text {
    if is_null(value) { Text::EMPTY } else { spelling(value) }
}

/// The type that the scalar has now.
pub fn tag(value: &Value) -> Tag {
    match value {
        Value::Written(Written { text, style: Style::Plain, tag: Tag::None }) => tag_of_plain(text),
        Value::Str(_) | Value::Written(Written { tag: Tag::None, .. }) => Tag::Str,
        Value::Written(written) => written.tag,
        Value::Null => Tag::Null,
        Value::Bool(_) => Tag::Bool,
        Value::Int(_) | Value::Uint(_) => Tag::Int,
        Value::Float(_) => Tag::Float,
        Value::List(_) | Value::Map(_) => Tag::Other,
    }
}

fn tag_of_plain(text: &[u8]) -> Tag {
    match resolve_plain(text, Schema::Yaml12) {
        Resolved::Null => Tag::Null,
        Resolved::Bool(_) => Tag::Bool,
        Resolved::Int(_) | Resolved::Uint(_) => Tag::Int,
        Resolved::Float(_) => Tag::Float,
        Resolved::Timestamp => Tag::Timestamp,
        Resolved::Str => Tag::Str,
    }
}

pub fn is_string(value: &Value) -> bool {
    matches!(tag(value), Tag::Str | Tag::Undecided)
}

pub fn style(value: &Value) -> Style {
    match value {
        Value::Written(written) if written.tag != Tag::Null => written.style,
        Value::Str(text) => yaml::string_style(&text.lossy()),
        _ => Style::Plain,
    }
}

/// A scalar of that spelling and style. Quotes make a string of whatever needed no tag without them.
pub fn make(text: Text, tag: Tag, style: Style) -> Value {
    let is_string = style != Style::Plain && (tag == Tag::Undecided || tag == tag_of_plain(&text));
    Value::Written(Written { text, style, tag: if is_string { Tag::Str } else { tag } })
}

pub fn undecided(text: impl Into<Text>) -> Value {
    make(text.into(), Tag::Undecided, Style::Plain)
}

/// A string for a key that is new to its map.
pub fn string(text: impl Into<Text>) -> Value {
    let text = text.into();
    let style = if text.contains(&b'\n') { Style::Literal } else { Style::Plain };
    let mut value = make(text, Tag::Str, style);
    quote_if_ambiguous(&mut value);
    value
}

/// Writes over a scalar in the style that it had, which is how `2` over `"1"` becomes `"2"`.
pub fn overwrite(slot: &mut Value, text: Text, tag: Tag) {
    *slot = make(text, tag, style(slot));
}

/// The same where the path may have led to a map or a list.
pub fn set(slot: &mut Value, text: Text, tag: Tag) -> Result<()> {
    expect_scalar(slot)?;
    overwrite(slot, text, tag);
    Ok(())
}

pub fn expect_scalar(value: &Value) -> Result<()> {
    if is_scalar(value) { Ok(()) } else { Err(error!("found {} where a scalar belongs", value.describe())) }
}

/// Quotes a string such as `yes`, as kustomize does whenever it sets a field.
#[inline]
pub fn quote_if_ambiguous(value: &mut Value) {
    let Value::Written(written @ Written { style: Style::Plain, .. }) = value else { return };
    if written.text.is_empty()
        || matches!(resolve_plain(&written.text, Schema::Yaml11), Resolved::Str | Resolved::Timestamp)
    {
        return;
    }
    if matches!(written.tag, Tag::Str | Tag::Undecided)
        || (written.tag == Tag::None && tag_of_plain(&written.text) == Tag::Str)
    {
        (written.style, written.tag) = (Style::DoubleQuoted, Tag::Str);
    }
}

/// Whether the key is the reader's note about another key of its map.
pub fn is_key_note(key: &[u8]) -> bool {
    matches!(key.first(), Some(&(REPEATED_KEY | TYPED_KEY)))
}

/// Notes each key that would not be read back as a string. kustomize writes the keys that it sets without quotes.
pub fn note_typed_keys(map: &mut Map) {
    let typed: Vec<Text> =
        map.keys().filter(|key| !is_key_note(key) && tag_of_plain(key) != Tag::Str).cloned().collect();
    for key in typed {
        map.insert([&[TYPED_KEY], &*key].concat(), true);
    }
}

/// The map with each value's spelling as a string. Of a repeated key the last value counts.
pub fn strings_of(map: &Map) -> Map {
    let mut strings = Map::new();
    for (key, value, origin) in map.entries() {
        match key.split_first() {
            Some((&REPEATED_KEY, key)) => strings.insert_at(key, string(spelling(value)), origin),
            _ => strings.insert_at(key, string(spelling(value)), origin),
        }
    }
    strings
}

/// Gives every scalar its final type, as writing the tree as JSON does.
pub fn resolve(value: &mut Value) -> Result<()> {
    resolve_within(value, false)
}

/// `in_braces` tells whether a map around the value was written as `{…}`. All that is added to it is then written so too.
fn resolve_within(value: &mut Value, in_braces: bool) -> Result<()> {
    match value {
        Value::Written(Written { text, style: Style::Plain, tag: Tag::Undecided }) if in_braces && text.is_empty() => {
            // Between braces go-yaml puts an empty scalar in quotes, so it comes back as a string and not as null.
            *value = Value::Str(Text::EMPTY);
        }
        Value::Written(written) => *value = resolve_written(written)?,
        Value::List(_) => {
            value.as_list_mut().into_iter().flatten().try_for_each(|item| resolve_within(item, in_braces))?;
        }
        Value::Map(map) => {
            let in_braces = in_braces || map.is_in_braces();
            let mut has_notes = false;
            for (key, item) in map.iter_mut() {
                has_notes |= is_key_note(key);
                resolve_within(item, in_braces).map_err(|error| error.within(format!("`{key}`")))?;
            }
            if has_notes {
                refuse_bad_keys(map)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The same for a tree that is not written as YAML first, so that the writer's habits play no part.
pub fn resolve_as_read(value: &mut Value) -> Result<()> {
    for_each(value, &|value| match value {
        _ if is_null(value) => *value = Value::Null,
        Value::Written(written) if written.style == Style::Folded => written.style = Style::Literal,
        _ => {}
    });
    resolve(value)
}

#[inline]
fn resolve_written(written: &mut Written) -> Result<Value> {
    let implied = match (written.style, written.tag) {
        (Style::Plain, Tag::None | Tag::Undecided) => tag_of_plain(&written.text),
        (_, Tag::None | Tag::Undecided) => Tag::Str,
        (Style::SingleQuoted, Tag::Null) if written.text.is_empty() => Tag::Str,
        (_, given) => given,
    };
    match implied {
        Tag::Str
            if written.text.starts_with(b"\t")
                && written.style == Style::Literal
                && fits_block(&written.text.lossy()) =>
        {
            Err(error!("kustomize cannot write a text of several lines that starts with a tab")
                .hint("start it with another line"))
        }
        Tag::Str if written.style == Style::Folded => Ok(Value::Str(refolded(&written.text))),
        Tag::Str => Ok(Value::Str(std::mem::take(&mut written.text))),
        Tag::Timestamp if tag_of_plain(&written.text) == Tag::Timestamp => {
            Ok(in_rfc_3339(&written.text.lossy()).into())
        }
        _ => yaml::resolve_written(written)
            .hint("a replacement keeps its target's type; quote the target to get a string"),
    }
}

/// A `>` scalar after go-yaml has written it and read it again.
///
/// A break between two flush lines needs an empty line to survive folding. To see whether the next line is flush,
/// `yaml_emitter_write_folded_scalar` looks at the first line instead, so breaks are gained or lost.
fn refolded(text: &Text) -> Text {
    let Some(string) = text.as_str().filter(|string| fits_block(string)) else { return text.clone() };
    let is_flush = |line: &str| !line.is_empty() && !line.starts_with([' ', '\t', '\n']);
    let adds_breaks = is_flush(string.trim_start_matches('\n'));
    let (mut result, mut rest) = (String::new(), string);
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after.trim_start_matches('\n');
        let breaks = after.len() - rest.len() + 1;
        // A single break at the end is clipped to one again.
        let is_gained = is_flush(line) && adds_breaks && !is_flush(rest) && (!rest.is_empty() || breaks > 1);
        let is_lost = is_flush(line) && !adds_breaks && is_flush(rest);
        result += line;
        result += &match breaks + usize::from(is_gained) - usize::from(is_lost) {
            0 => " ".to_owned(),
            count => "\n".repeat(count),
        };
    }
    (result + rest).into()
}

/// Whether go-yaml v3 writes the text as a block, if asked to.
fn fits_block(text: &str) -> bool {
    let is_printable = |one| matches!(one, '\t' | '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}');
    !text.ends_with(' ') && !text.contains(" \n") && text.chars().all(is_printable)
}

/// A YAML timestamp as Go's `time.Time` prints in JSON.
fn in_rfc_3339(timestamp: &str) -> String {
    let (date, rest) = timestamp.split_once(['T', 't', ' ']).unwrap_or((timestamp, "0:0:0"));
    let rest = rest.trim_start();
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (time, fraction) = time.split_once(['.', ',']).unwrap_or((time, ""));
    let padded = |text: &str, separator: &str| {
        text.split(separator).map(|number| format!("{number:0>2}")).collect::<Vec<_>>().join(separator)
    };
    let fraction = fraction[..fraction.len().min(9)].trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if matches!(zone, "" | "+00:00" | "-00:00") { "Z" } else { zone };
    format!("{}T{}{point}{fraction}{zone}", padded(date, "-"), padded(time, ":"))
}

#[cold]
fn refuse_bad_keys(map: &mut Map) -> Result<()> {
    if let Some((note, _, origin)) = map.entries().find(|(key, ..)| is_key_note(key) && map.contains(&key[1..])) {
        let key = Text::from(&note[1..]);
        let error = match note[0] {
            REPEATED_KEY => error!("the key `{key}` is repeated").hint("keep one of the two"),
            _ => error!("the key `{key}` is not a string")
                .hint(format!("write it in quotes: \"{key}\"; a generator cannot make or merge such a key")),
        };
        // A frame and not a place, because the line may hold a secret.
        return Err(error.within_at(format!("`{key}`"), origin.place()));
    }
    map.retain(|key, _| !is_key_note(key));
    Ok(())
}

/// Changes every scalar of a tree.
pub fn for_each(value: &mut Value, change: &impl Fn(&mut Value)) {
    match value {
        Value::List(_) => value.as_list_mut().into_iter().flatten().for_each(|item| for_each(item, change)),
        Value::Map(map) => map.iter_mut().for_each(|(_, item)| for_each(item, change)),
        scalar => change(scalar),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_print_as_go_prints_them() {
        assert_eq!(in_rfc_3339("2024-1-2"), "2024-01-02T00:00:00Z");
        assert_eq!(in_rfc_3339("2024-01-02  3:04:05.10"), "2024-01-02T03:04:05.1Z");
        assert_eq!(in_rfc_3339("2024-01-02t03:04:05-05:00"), "2024-01-02T03:04:05-05:00");
    }
}
