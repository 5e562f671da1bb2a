//! `repeated-key` and `unquoted-value`: YAML that is read otherwise than it looks.

use super::places::{View, title};
use super::{Finding, Rule, keys};
use crate::formats::number;
use crate::formats::yaml::{REPEATED_KEY, Reader, Resolved, Schema, TYPED_KEY, resolve_plain};
use crate::model::{Limits, Map, Place, Result, Span, Style, Tag, Text, TreePath, Value, Written, error};

/// Every entry below `value`, with the keys that lead to its map. The reader marks a repeated key.
fn for_each_entry(value: &Value, path: &mut Vec<Text>, visit: &mut impl FnMut(&[Text], &Map, &Text, &Value, Span)) {
    value.items().iter().for_each(|item| for_each_entry(item, path, visit));
    let Some(map) = value.as_map() else { return };
    for (key, inner, origin) in map.entries().filter(|(key, ..)| key.first() != Some(&TYPED_KEY)) {
        visit(path, map, key, inner, origin);
        path.push(repeated(key).unwrap_or(key.clone()));
        for_each_entry(inner, path, visit);
        path.pop();
    }
}

fn repeated(key: &Text) -> Option<Text> {
    key.strip_prefix(&[REPEATED_KEY]).map(Text::from)
}

pub fn check_file(file: &TreePath, keys: &keys::Usage, limits: &Limits) -> Result<Vec<Finding>> {
    let source = file.source()?;
    let mut findings = Vec::new();
    // A template is no YAML yet, and a broken file fails the render if any cluster loads it.
    let documents = Reader::as_kustomize(limits).all_in(&source).ok().filter(|_| !file.name().ends_with(".j2"));
    for document in documents.into_iter().flatten() {
        for_each_entry(&document.value, &mut Vec::new(), &mut |_, map, key, value, origin| {
            if let Some(name) = repeated(key) {
                let line = map.origin(&name).place().map_or(0, |first| first.line());
                let report = error!("the key `{name}` is repeated").at_span(origin);
                let report = report.note(format!("all that line {line} gives it is lost, as the two are not merged"));
                findings.push(Rule::RepeatedKey.warning(report.hint("put both under one key")));
            }
            let (key, Some(place)) = (repeated(key).unwrap_or(key.clone()), origin.place()) else { return };
            let is_bare = place.source.bytes[place.range.clone()].starts_with(&key);
            findings.extend(changed(&key).filter(|_| is_bare).map(|read| unquoted("key", &key, &read, place.clone())));
            // File modes are octal on purpose.
            if keys.is_typed(origin) || key.to_ascii_lowercase().ends_with(b"mode") && is_octal(value) {
                return;
            }
            let mut from = (place.range.start + key.len()).min(source.bytes.len());
            for scalar in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                let Value::Written(Written { text, style: Style::Plain, tag: Tag::None }) = scalar else { continue };
                // An alias has no text of its own here. Its anchor is reported.
                let Some(at) = find_word(&source.bytes[from..], text).map(|at| from + at) else { continue };
                if value.as_list().is_some() || !source.bytes[from..at].contains(&b'*') {
                    findings.extend(
                        changed(text).map(|read| unquoted("value", text, &read, source.place(at..at + text.len()))),
                    );
                }
                from = at + text.len();
            }
        });
    }
    Ok(findings)
}

fn is_octal(value: &Value) -> bool {
    value.as_text().is_some_and(|text| text.starts_with(b"0"))
}

fn find_word(text: &[u8], word: &[u8]) -> Option<usize> {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| b" \t\r\n[],}".contains(byte));
    let is_in_comment =
        |at: usize| text[..at].iter().rev().take_while(|byte| **byte != b'\n').any(|byte| *byte == b'#');
    memchr::memmem::find_iter(text, word)
        .find(|at| is_edge(text[..*at].last()) && is_edge(text.get(at + word.len())) && !is_in_comment(*at))
}

/// What Helm makes of a plain scalar, if that is neither text nor spelled the same.
fn changed(text: &[u8]) -> Option<String> {
    let number = match resolve_plain(text, Schema::Yaml11) {
        Resolved::Bool(flag) => {
            return (!text.eq_ignore_ascii_case(flag.to_string().as_bytes())).then(|| flag.to_string());
        }
        Resolved::Int(integer) => integer as f64,
        Resolved::Uint(integer) => integer as f64,
        Resolved::Float(float) if float.is_finite() => float,
        _ => return None,
    };
    let spelling = if number.abs() < 1e21 { number.to_string() } else { number::format_float(number) };
    (spelling.as_bytes() != text).then_some(spelling)
}

fn unquoted(what: &str, written: &Text, read: &str, place: Place) -> Finding {
    let kind = if read.parse::<bool>().is_ok() { "boolean" } else { "number" };
    let report = error!("the {what} `{written}` is read as the {kind} `{read}`").at(place);
    Rule::UnquotedValue
        .warning(report.hint(format!("write `\"{written}\"` to keep it as text, or `{read}` if the {kind} is meant")))
}

/// Repeated keys in the objects of the repository's own charts and folders.
pub fn check_objects(view: &View<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for owner in view.render.rendered().filter(|one| !view.own_folders(one).is_empty()) {
        for document in owner.documents() {
            let Ok(object) = Reader::as_kustomize(view.limits()).first(&document.text) else { continue };
            for_each_entry(&object, &mut Vec::new(), &mut |path, _, key, _, _| {
                let Some(name) = repeated(key) else { return };
                let steps: Vec<&str> = path.iter().chain([&name]).filter_map(Text::as_str).collect();
                let report = error!("{} repeats the key `{}`", title(&document.head), steps.join("."))
                    .at(view.place(super::places::Owned { owner, document }, &steps))
                    .note("the cluster gets only the last one");
                findings.push(Rule::RepeatedKey.warning(report.hint("keep one of them")));
            });
        }
    }
    findings
}
