//! Secrets that stand inside a string, as in a policy's `object-templates-raw`, a ConfigMap of manifests, or a script.
//!
//! Masking a text a second time changes nothing, so a golden file from before these were masked can be compared too.

use data_encoding::BASE64;

use super::{Reach, is_mask, mask_text, masked};
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::model::{FastSet, Limits, Value};

/// Text inside text inside text is masked as a whole from this depth on.
const DEEPEST: usize = 6;
/// Ends a text that was written anew, so that a change to its comments or its layout is still a change.
const TRAILER: &str = "# Rewritten to mask a Secret. The text as it is written: ";

/// The text with the data of its Secrets masked, or `None` if it has none.
pub fn masked_text(text: &str, depth: usize) -> Option<String> {
    if !may_hold_secret(text) {
        let decoded = BASE64.decode(text.trim().as_bytes()).ok()?;
        let decoded = str::from_utf8(&decoded).ok().filter(|decoded| may_hold_secret(decoded))?;
        return masked_text(decoded, depth + 1).map(|_| mask_text(text.as_bytes()));
    }
    if text.lines().next_back().and_then(|last| last.strip_prefix(TRAILER)).is_some_and(is_mask) {
        return None;
    }
    if depth >= DEEPEST {
        return Some(mask_text(text.as_bytes()));
    }
    match read_collections(text) {
        Some(documents) => rewritten(text, &documents, depth),
        None => Some(masked_by_lines(text)).filter(|masked| masked != text),
    }
}

fn may_hold_secret(text: &str) -> bool {
    has_field(text, "kind", "Secret") && (has_field(text, "data", "") || has_field(text, "stringData", ""))
}

/// Whether the text has `key: value` in any of the ways in which YAML and JSON write that, also inside quotes.
fn has_field(text: &str, key: &str, value: &str) -> bool {
    let is_filler = |character: char| character.is_whitespace() || matches!(character, '"' | '\'' | '\\');
    text.match_indices(key).any(|(at, _)| {
        let before = &text[..at];
        let is_word_start = !before.ends_with(char::is_alphanumeric) || before.ends_with("\\n");
        let rest = text[at + key.len()..].trim_start_matches(is_filler).strip_prefix(':');
        let rest = rest.and_then(|rest| rest.trim_start_matches(is_filler).strip_prefix(value));
        is_word_start && rest.is_some_and(|rest| value.is_empty() || !rest.starts_with(char::is_alphanumeric))
    })
}

/// The documents of a text that is plain YAML or JSON.
fn read_collections(text: &str) -> Option<Vec<Value>> {
    let documents = Reader::new(Dialect::Kubernetes, &Limits::DEFAULT).all(text.as_bytes()).ok()?;
    let values: Vec<Value> = documents.into_iter().map(|document| document.value).collect();
    values.iter().all(|value| matches!(value, Value::Map(_) | Value::List(_) | Value::Null)).then_some(values)
}

fn rewritten(text: &str, documents: &[Value], depth: usize) -> Option<String> {
    let replacements: Vec<_> = documents.iter().map(|document| masked(document, Reach::All, depth + 1)).collect();
    if replacements.iter().all(Option::is_none) {
        return None;
    }
    let whole = mask_text(text.as_bytes());
    let shown = replacements.iter().zip(documents).map(|(masked, plain)| masked.as_ref().unwrap_or(plain));
    match shown.map(|document| yaml::to_bytes(document, Emitter::Pretty)).collect::<Result<Vec<_>, _>>() {
        Ok(texts) => Some(format!("{}{TRAILER}{whole}\n", String::from_utf8_lossy(&bstr::join("---\n", texts)))),
        Err(_) => Some(whole),
    }
}

/// One line of a text that no parser reads, because it has template actions or shell commands in it.
struct Line<'a> {
    text: &'a str,
    /// Where the content starts, after the indentation and any `- `.
    column: usize,
    starts_item: bool,
}

impl<'a> Line<'a> {
    fn new(text: &'a str) -> Line<'a> {
        let mut content = text.trim_start();
        let indented = content.len();
        while let Some(rest) = content.strip_prefix("- ") {
            content = rest.trim_start();
        }
        Line { text, column: text.len() - content.len(), starts_item: content.len() < indented }
    }

    fn content(&self) -> &'a str {
        self.text[self.column..].trim_end()
    }

    /// Whether its indentation says nothing about the structure.
    fn is_aside(&self) -> bool {
        !self.starts_item
            && (self.content().is_empty() || ["#", "{{", "{%"].iter().any(|at| self.content().starts_with(at)))
    }

    /// The key without its quotes, and what follows the colon.
    fn entry(&self) -> Option<(&'a str, &'a str)> {
        let content = self.content();
        let (key, value) = content.split_once(": ").or_else(|| Some((content.strip_suffix(':')?, "")))?;
        let key = key.trim_matches(['"', '\'']);
        let is_key = key.chars().all(|character| character.is_alphanumeric() || matches!(character, '-' | '_' | '.'));
        is_key.then_some((key, value.trim_start()))
    }

    fn names_secret_kind(&self) -> bool {
        let is_secret =
            |value: &str| value.split('#').next().is_some_and(|kind| kind.trim().trim_matches(['"', '\'']) == "Secret");
        self.entry().is_some_and(|(key, value)| key == "kind" && is_secret(value))
    }

    /// The line with a mask in place of `end`, which is the end of its content.
    fn with_masked(&self, end: &str) -> String {
        if matches!(end, "" | "|" | "|-" | ">" | ">-") || is_mask(end) {
            return self.text.to_owned();
        }
        let stop = self.column + self.content().len();
        [&self.text[..stop - end.len()], &mask_text(end.as_bytes()), &self.text[stop..]].concat()
    }
}

/// Finds Secrets by indentation alone. If one is written in another way, the whole text is masked.
fn masked_by_lines(text: &str) -> String {
    let lines: Vec<Line<'_>> = text.split_inclusive('\n').map(Line::new).collect();
    let maps = map_of_each(&lines);
    let secrets: FastSet<usize> =
        lines.iter().zip(&maps).filter(|(line, _)| line.names_secret_kind()).map(|(_, map)| *map).collect();

    let mut shown = String::with_capacity(text.len());
    // While inside a Secret's data: the column of the key `data`, and that of its entries.
    let mut data: Option<(usize, Option<usize>)> = None;
    for (line, map) in lines.iter().zip(&maps) {
        data = data.filter(|(column, _)| line.column > *column || line.is_aside());
        if let Some((_, entries)) = data.as_mut().filter(|_| line.entry().is_some()) {
            entries.get_or_insert(line.column);
        }
        match (data, line.entry()) {
            (Some((_, entries)), Some((_, value))) if entries == Some(line.column) => {
                shown += &line.with_masked(value);
            }
            (Some((column, _)), _) if line.column > column => shown += &line.with_masked(line.content()),
            (None, Some(("data" | "stringData", value))) if secrets.contains(map) => {
                data = Some((line.column, None));
                shown += &line.with_masked(value);
            }
            _ if has_field(line.text, "kind", "Secret") && !line.names_secret_kind() => {
                return mask_text(text.as_bytes());
            }
            _ => shown += line.text,
        }
    }
    shown
}

/// For each line, the map that it is an entry of, by the number of that map's first line.
fn map_of_each(lines: &[Line<'_>]) -> Vec<usize> {
    // The column and the first line of each map that is still open, innermost last.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut maps = Vec::with_capacity(lines.len());
    for (number, line) in lines.iter().enumerate() {
        if line.content() == "---" {
            open.retain(|(column, _)| *column < line.column);
        } else if !line.is_aside() {
            let is_ended = |(column, _): &mut (usize, usize)| {
                *column > line.column || (*column == line.column && line.starts_item)
            };
            while open.pop_if(is_ended).is_some() {}
            if open.last().is_none_or(|(column, _)| *column < line.column) {
                open.push((line.column, number));
            }
        }
        maps.push(open.last().map_or(number, |(_, first)| *first));
    }
    maps
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str =
        "- definition:\n    stringData:\n      key: hunter2\n    kind: Secret\n- kind: ConfigMap\n  data: {a: seen}\n";

    #[test]
    fn a_secret_is_masked_however_it_is_embedded() {
        let templated = format!("{{{{ range $a := .b }}}}\n{PLAIN}{{{{ end }}}}\n");
        let script = "oc apply -f - <<END\nkind: 'Secret' # a\n{{ if .a }}\ndata:\n  key: |\n    a: hunter2\n\n    hunter2\nseen: 1\nEND\n";
        let json = r#"{"kind":"Secret","metadata":{"name":"seen"},"stringData":{"key":"hunter2"}}"#;
        let alias = "seen: 1\nkind: Secret\ndata: {a: &a hunter2, b: *a}\n";
        let nested = serde_json::json!({"text": PLAIN}).to_string();
        let cases = [PLAIN, &templated, &templated.replace('\n', "\r\n"), script, json, alias, &nested];
        for text in cases {
            let masked = masked_text(text, 0).unwrap_or_else(|| panic!("{text}"));
            assert!(!masked.contains("hunter2") && masked.contains("seen"), "{masked}");
            assert_eq!(masked_text(&masked, 0), None, "{masked}");
            assert_ne!(masked_text(&text.replace("hunter2", "hunter3"), 0), Some(masked));
        }
    }

    #[test]
    fn a_text_whose_secret_cannot_be_told_apart_is_masked_whole() {
        let command = r#"echo '{"kind": "Secret", "data": {"key": "hunter2"}}' | oc apply -f -"#;
        for text in [command, &BASE64.encode(PLAIN.as_bytes())] {
            assert!(masked_text(text, 0).is_some_and(|masked| is_mask(&masked)), "{text}");
        }
    }

    #[test]
    fn a_reference_to_a_secret_stays_as_it_is() {
        for text in [
            "",
            "from: {kind: Secret, name: a}\ndata: b\n",
            "kind: SecretStore\ndata: b\n",
            "kind: Secret\nmetadata: a\n",
        ] {
            assert_eq!(masked_text(text, 0), None, "{text}");
        }
    }
}
