//! Sprig's everyday string functions. Lengths and positions count bytes, as in Go.

use bstr::ByteSlice;

use super::{Function, Int, Rest, functions};
use crate::formats::unicode::{self, Charset};
use crate::model::{FastSet, Result, Text, bail, error};
use crate::templating::cells::{Dict, DictKind, List, ListKind, Val};
use crate::templating::{Budget, Machine, printf};

pub const FUNCTIONS: &[Function] = functions! {
    "hello" => || "Hello!",
    "toString" => |machine: &mut Machine, value: Val| printf::to_text(&value, &machine.budget),
    "toStrings" => |machine: &mut Machine, value: Val| strings_of(&value, &machine.budget),
    "quote" => |machine: &mut Machine, values: Rest<Val>| spaced(machine, values, quote),
    "squote" => |machine: &mut Machine, values: Rest<Val>| spaced(machine, values, single_quote),
    "cat" => |machine: &mut Machine, values: Rest<Val>| spaced(machine, values, printf::write_default),
    "indent" => |machine: &mut Machine, width: Int, text: Text| indent(machine, b"", width, &text),
    "nindent" => |machine: &mut Machine, width: Int, text: Text| indent(machine, b"\n", width, &text),
    "upper" => |text: Text| recase(&text, <[u8]>::to_ascii_uppercase, unicode::to_upper),
    "lower" => |text: Text| recase(&text, <[u8]>::to_ascii_lowercase, unicode::to_lower),
    "trim" => |text: Text| part_of(&text, unicode::trim(&text)),
    "trimAll" | "trimall" => trim_all,
    "trimPrefix" => |prefix: Text, text: Text| part_of(&text, text.strip_prefix(&*prefix).unwrap_or(&text)),
    "trimSuffix" => |suffix: Text, text: Text| part_of(&text, text.strip_suffix(&*suffix).unwrap_or(&text)),
    "contains" => |part: Text, text: Text| text.contains_str(&part),
    "hasPrefix" => |prefix: Text, text: Text| text.starts_with(&prefix),
    "hasSuffix" => |suffix: Text, text: Text| text.ends_with(&suffix),
    "trunc" => truncate,
    "substr" => substring,
    "repeat" => repeat,
    "replace" => replace,
    "plural" => |one: Text, many: Text, count: Int| if count.0 == 1 { one } else { many },
    "join" => join,
    "splitList" => |machine: &mut Machine, separator: Text, text: Text| split(machine, &separator, -1, &text).map(List::strings),
    "split" => |machine: &mut Machine, separator: Text, text: Text| split(machine, &separator, -1, &text).map(numbered),
    "splitn" => |machine: &mut Machine, separator: Text, most: Int, text: Text| split(machine, &separator, most.0, &text).map(numbered),
    "sortAlpha" => sort_alphabetically,
};

/// `part` of `whole`, without a copy if it is all of it.
fn part_of(whole: &Text, part: &[u8]) -> Text {
    if part.len() == whole.len() { whole.clone() } else { part.into() }
}

/// Writes each value that is not nil, with spaces between.
fn spaced(
    machine: &mut Machine,
    values: Rest<Val>,
    write: fn(&mut Vec<u8>, &Val, &Budget) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(64);
    for (index, value) in values.0.iter().filter(|value| !value.is_nil()).enumerate() {
        out.extend((index > 0).then_some(b' '));
        write(&mut out, value, &machine.budget)?;
    }
    Ok(out)
}

fn quote(out: &mut Vec<u8>, value: &Val, budget: &Budget) -> Result<()> {
    unicode::write_quoted(out, &printf::to_text(value, budget)?, b'"', Charset::Printable);
    budget.allow(out.len())
}

fn single_quote(out: &mut Vec<u8>, value: &Val, budget: &Budget) -> Result<()> {
    out.push(b'\'');
    printf::write_default(out, value, budget).map(|()| out.push(b'\''))
}

fn count_of(number: Int, function: &str) -> Result<usize> {
    usize::try_from(number.0).map_err(|_| error!("`{function}` cannot take the negative count {}", number.0))
}

/// Pads every line, the empty ones too, and what follows a final newline.
fn indent(machine: &mut Machine, lead: &[u8], width: Int, text: &[u8]) -> Result<Text> {
    const SPACES: &[u8] = &[b' '; 64];
    let width = count_of(width, "indent")?;
    let lines = memchr::memchr_iter(b'\n', text).count() + 1;
    let length = lines.saturating_mul(width).saturating_add(text.len() + lead.len());
    machine.budget.allow(length)?;
    Ok(Text::build(length, |out| {
        out.extend_from_slice(lead);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
            (0..width)
                .step_by(SPACES.len())
                .for_each(|done| out.extend_from_slice(&SPACES[..SPACES.len().min(width - done)]));
            out.extend_from_slice(&text[start..end]);
            start = end;
        }
    }))
}

fn recase(text: &[u8], ascii: fn(&[u8]) -> Vec<u8>, any: fn(char) -> char) -> Vec<u8> {
    if text.is_ascii() {
        return ascii(text);
    }
    let characters = unicode::runes(text).map(|(character, _)| character.map_or(char::REPLACEMENT_CHARACTER, any));
    characters.collect::<String>().into_bytes()
}

fn trim_all(unwanted: Text, text: Text) -> Text {
    let unwanted: FastSet<char> = unwanted.chars().collect();
    part_of(&text, text.trim_with(|character| unwanted.contains(&character)))
}

fn truncate(count: Int, text: Text) -> Text {
    let kept = usize::try_from(count.0.unsigned_abs()).unwrap_or(usize::MAX).min(text.len());
    part_of(&text, if count.0 < 0 { &text[text.len() - kept..] } else { &text[..kept] })
}

fn substring(start: Int, end: Int, text: Text) -> Result<Text> {
    let range = match (usize::try_from(start.0), usize::try_from(end.0)) {
        (Err(_), end) => end.ok().map(|end| 0..end),
        (Ok(start), end) => Some(start..end.unwrap_or(usize::MAX).min(text.len())),
    };
    match range.and_then(|range| text.get(range)) {
        Some(part) => Ok(part.into()),
        None => bail!("`substr` cannot go from {} to {} in {} bytes", start.0, end.0, text.len()),
    }
}

fn repeat(machine: &mut Machine, count: Int, text: Text) -> Result<Vec<u8>> {
    let count = count_of(count, "repeat")?;
    machine.budget.allow(count.saturating_mul(text.len()))?;
    Ok(text.repeat(count))
}

fn replace(machine: &mut Machine, old: Text, new: Text, text: Text) -> Result<Text> {
    let count = if old.is_empty() { text.len() + 1 } else { text.find_iter(&old).count() };
    machine.budget.allow(count.saturating_mul(new.len()))?;
    Ok(match count {
        0 => text,
        _ if old.is_empty() => {
            let after_each = unicode::runes(&text).flat_map(|(_, bytes)| [bytes, &new]);
            bstr::concat(std::iter::once(&*new).chain(after_each)).into()
        }
        _ => text.replace(&old, &new).into(),
    })
}

/// A list's items as strings, less the nils; anything else as one string.
fn strings_of(value: &Val, budget: &Budget) -> Result<List> {
    let mut bytes = 0;
    let mut convert = |item: &Val| {
        let text = printf::to_text(item, budget)?;
        bytes += size_of::<Val>() + if item.as_text().is_some() { 0 } else { text.len() };
        budget.allow(bytes).map(|()| text)
    };
    let texts: Result<Vec<Text>> = match value {
        Val::List(list) if list.kind() == ListKind::Strings => return Ok(list.clone()),
        Val::List(list) => list.items().iter().filter(|item| !item.is_nil()).map(convert).collect(),
        Val::Bytes(items) => items.iter().map(|byte| convert(&Val::int((*byte).into()))).collect(),
        Val::Nil => Ok(Vec::new()),
        other => convert(other).map(|text| vec![text]),
    };
    budget.allocated(bytes).and(texts).map(List::strings)
}

fn join(machine: &mut Machine, separator: Text, value: Val) -> Result<Vec<u8>> {
    let list = strings_of(&value, &machine.budget)?;
    let items = list.items();
    let texts = items.iter().filter_map(Val::as_text);
    machine.budget.spend(items.len())?;
    machine.budget.allow(texts.clone().map(|text| text.len() + separator.len()).sum())?;
    Ok(bstr::join(&separator, texts))
}

/// Go's `strings.SplitN`: a negative `most` is no limit, and an empty separator splits between characters.
fn split(machine: &mut Machine, separator: &[u8], most: i64, text: &[u8]) -> Result<Vec<Text>> {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    let count = if separator.is_empty() { unicode::runes(text).count() } else { text.find_iter(separator).count() + 1 }
        .min(most);
    machine.budget.allow(count * size_of::<Val>())?;
    if !separator.is_empty() {
        return Ok(text.splitn_str(count, separator).map(Text::from).collect());
    }
    let mut parts: Vec<Text> =
        unicode::runes(text).take(count.saturating_sub(1)).map(|(_, bytes)| bytes.into()).collect();
    let used: usize = parts.iter().map(|part| part.len()).sum();
    parts.extend((count > 0).then(|| text[used..].into()));
    Ok(parts)
}

fn numbered(parts: Vec<Text>) -> Dict {
    parts
        .into_iter()
        .enumerate()
        .map(|(index, part)| (format!("_{index}"), part))
        .collect::<Dict>()
        .as_kind(DictKind::Strings)
}

/// A `[]string` is sorted in place, because Sprig does not copy one.
fn sort_alphabetically(machine: &mut Machine, value: Val) -> Result<List> {
    let list = match value {
        Val::Nil => List::strings(["<nil>"]),
        _ => strings_of(&value, &machine.budget)?,
    };
    machine.budget.spend(list.len() * (list.len().max(1).ilog2() as usize + 1))?;
    list.sort_as_strings();
    Ok(list)
}
