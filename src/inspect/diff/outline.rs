//! A change to an object as lines of YAML: what differs, under the keys that lead to it.
//!
//! Unchanged fields are left out, so that clusters which differ in those still share one outline.

use std::collections::BTreeSet;

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};

use crate::formats::pointer;
use crate::formats::{json, yaml};
use crate::inspect::escape::visible;
use crate::model::{Map, Style, Text, Value};

/// Unchanged lines on each side of a change in embedded text, or in a list of scalars.
const CONTEXT: usize = 2;
/// These keys tell what a map is, so they come first.
const LEADING_KEYS: [&str; 4] = ["apiVersion", "kind", "name", "metadata"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    /// On the way to a change.
    Path,
    /// Unchanged, and only there to help the reader.
    Context,
    Removed,
    Added,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub sign: Sign,
    /// Indented, and without hidden characters.
    pub text: String,
}

/// A changed field, for programs.
#[derive(Clone, PartialEq)]
pub struct Field {
    /// A JSON pointer into the new object; for a removed field, its last step is that of the old.
    pub pointer: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Outline {
    pub lines: Vec<Line>,
    pub fields: Vec<Field>,
}

/// Where a value stands.
struct Slot {
    /// Its line up to the value: indentation, then `key:` or `-`. Empty for the object itself.
    lead: String,
    /// Of the lines below.
    indent: usize,
    pointer: String,
}

impl Slot {
    const TOP: Slot = Slot { lead: String::new(), indent: 0, pointer: String::new() };

    fn is_item(&self) -> bool {
        self.lead.ends_with('-')
    }

    fn below(&self, text: &str) -> String {
        " ".repeat(self.indent) + text
    }

    fn child(&self, label: &str, step: &str) -> Slot {
        Slot { lead: self.below(label), indent: self.indent + 2, pointer: format!("{}/{step}", self.pointer) }
    }

    fn entry(&self, key: &Text) -> Slot {
        self.child(&format!("{}:", inline(&key.into())), &pointer::escape(&key.lossy()))
    }

    fn item(&self, index: usize) -> Slot {
        self.child("-", &index.to_string())
    }
}

impl Outline {
    /// The two must differ.
    pub fn of(before: Option<&Value>, after: Option<&Value>) -> Outline {
        let mut outline = Outline::default();
        outline.compare(&Slot::TOP, before, after);
        outline
    }

    fn push(&mut self, sign: Sign, text: String) {
        self.lines.push(Line { sign, text });
    }

    fn compare(&mut self, slot: &Slot, before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            _ if before == after => return,
            (Some(Value::Map(old)), Some(Value::Map(new))) if !old.is_empty() && !new.is_empty() => {
                return self.maps(slot, old, new);
            }
            (Some(Value::List(old)), Some(Value::List(new))) if !old.is_empty() && !new.is_empty() => {
                return self.lists(slot, old, new);
            }
            (Some(Value::Str(old)), Some(Value::Str(new))) if is_block(old) && is_block(new) => {
                self.texts(slot, old, new);
            }
            _ => {
                before.into_iter().for_each(|value| self.whole(Sign::Removed, slot, value));
                after.into_iter().for_each(|value| self.whole(Sign::Added, slot, value));
            }
        }
        self.fields.push(Field { pointer: slot.pointer.clone(), before: before.cloned(), after: after.cloned() });
    }

    fn maps(&mut self, slot: &Slot, old: &Map, new: &Map) {
        // The title names the object itself.
        let mut landmarks = if matches!(&*slot.pointer, "" | "/metadata") { Vec::new() } else { landmarks(old, new) };
        if slot.is_item() && !landmarks.is_empty() {
            self.push(Sign::Path, format!("{} {}", slot.lead, landmarks.remove(0)));
        } else if slot.is_item() {
            let is_kept = |key: &&Text| old.get(key) == new.get(key) && new.get(key).is_some_and(is_short);
            let kept = sorted_keys(new.keys()).find(is_kept).and_then(|key| Some((key, new.get(key)?)));
            let label = kept.map(|(key, value)| format!("{}: {}", inline(&key.into()), inline(value)));
            self.push(Sign::Context, format!("{} {}", slot.lead, label.unwrap_or_else(|| "…".into())));
        } else if !slot.lead.is_empty() {
            self.push(Sign::Path, slot.lead.clone());
        }
        landmarks.iter().for_each(|landmark| self.push(Sign::Path, slot.below(landmark)));
        for key in sorted_keys(old.keys().chain(new.keys())) {
            self.compare(&slot.entry(key), old.get(key), new.get(key));
        }
    }

    fn lists(&mut self, slot: &Slot, old: &[Value], new: &[Value]) {
        self.push(Sign::Path, slot.lead.clone());
        let [old_tokens, new_tokens] = [old, new].map(|items| items.iter().map(token).collect::<Vec<_>>());
        let steps = capture_diff_slices(Algorithm::Myers, &old_tokens, &new_tokens);
        // A scalar, such as an argument, means little without its neighbours.
        let has_context = old.iter().chain(new).all(is_short);
        let hunks = if has_context { group_diff_ops(steps, CONTEXT) } else { vec![steps] };
        for (index, hunk) in hunks.iter().enumerate() {
            if index > 0 {
                self.push(Sign::Context, slot.below("…"));
            }
            for (tag, mut olds, mut news) in hunk.iter().map(|step| step.as_tag_tuple()) {
                while let (Some(from), Some(to)) = (olds.clone().next(), news.clone().next())
                    && (tag == DiffTag::Equal || may_be_one_item(&old[from], &new[to]))
                {
                    if has_context {
                        self.push(Sign::Context, slot.below(&format!("- {}", inline(&new[to]))));
                    }
                    self.compare(&slot.item(to), Some(&old[from]), Some(&new[to]));
                    (olds.start, news.start) = (from + 1, to + 1);
                }
                olds.for_each(|from| self.compare(&slot.item(from), Some(&old[from]), None));
                news.for_each(|to| self.compare(&slot.item(to), None, Some(&new[to])));
            }
        }
    }

    fn texts(&mut self, slot: &Slot, old: &Text, new: &Text) {
        let ((old_header, old), (new_header, new)) = (block(old), block(new));
        if old_header == new_header {
            self.push(Sign::Path, format!("{} {new_header}", slot.lead));
        } else {
            self.push(Sign::Removed, format!("{} {old_header}", slot.lead));
            self.push(Sign::Added, format!("{} {new_header}", slot.lead));
        }
        for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT) {
            if hunk.first().is_some_and(|step| step.new_range().start > 0) {
                self.push(Sign::Context, slot.below("…"));
            }
            for (tag, olds, news) in hunk.iter().map(|step| step.as_tag_tuple()) {
                if tag == DiffTag::Equal {
                    self.text_lines(Sign::Context, slot, &new[news]);
                } else {
                    self.text_lines(Sign::Removed, slot, &old[olds]);
                    self.text_lines(Sign::Added, slot, &new[news]);
                }
            }
        }
    }

    fn text_lines(&mut self, sign: Sign, slot: &Slot, lines: &[&[u8]]) {
        lines.iter().for_each(|line| self.push(sign, slot.below(&visible(line))));
    }

    fn whole(&mut self, sign: Sign, slot: &Slot, value: &Value) {
        let mut children: Vec<(Slot, &Value)> = match value {
            Value::Map(map) => {
                sorted_keys(map.keys()).filter_map(|key| Some((slot.entry(key), map.get(key)?))).collect()
            }
            Value::Str(text) if is_block(text) => {
                let (header, lines) = block(text);
                self.push(sign, format!("{} {header}", slot.lead));
                return self.text_lines(sign, slot, &lines);
            }
            other => other.items().iter().enumerate().map(|(index, item)| (slot.item(index), item)).collect(),
        };
        match children.first_mut() {
            None => self.push(sign, format!("{} {}", slot.lead, inline(value))),
            Some((first, _)) if slot.is_item() => first.lead = format!("{} {}", slot.lead, first.lead.trim_start()),
            Some(_) if slot.lead.is_empty() => {}
            Some(_) => self.push(sign, slot.lead.clone()),
        }
        children.iter().for_each(|(slot, child)| self.whole(sign, slot, child));
    }
}

fn sorted_keys<'a>(keys: impl Iterator<Item = &'a Text>) -> impl Iterator<Item = &'a Text> {
    let rank = |key: &Text| LEADING_KEYS.iter().position(|leading| key == leading).unwrap_or(LEADING_KEYS.len());
    keys.map(|key| (rank(key), key)).collect::<BTreeSet<_>>().into_iter().map(|(_, key)| key)
}

/// The unchanged entries by which a reader knows which of its kind a map is.
fn landmarks(old: &Map, new: &Map) -> Vec<String> {
    let kept =
        |path: &str| Some(new.dig(path)).filter(|value| !value.is_null() && is_short(value) && *value == old.dig(path));
    let own = ["kind", "name"].into_iter().filter_map(|key| Some(format!("{key}: {}", inline(kept(key)?))));
    let inner = kept("metadata.name").filter(|_| old.get("metadata") == new.get("metadata"));
    own.chain(inner.map(|name| format!("metadata: {{name: {}}}", inline(name)))).collect()
}

/// What tells an item of a list from the others, if it has a name.
fn name_of(item: &Value) -> Option<&Text> {
    ["name", "metadata.name", "objectDefinition.metadata.name"].iter().find_map(|path| item.dig(path).as_text())
}

/// Items with equal tokens are taken for the same item.
fn token(item: &Value) -> (Option<&Text>, Vec<u8>) {
    match name_of(item) {
        Some(name) => (Some(name), Vec::new()),
        None => (None, json::to_bytes(item, json::Formatting::RAW).unwrap_or_default()),
    }
}

/// Whether an item that stands in another's place is better shown as an edit of it.
fn may_be_one_item(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Map(_), Value::Map(_)) => name_of(old).is_none() && name_of(new).is_none(),
        (Value::Str(old), Value::Str(new)) => is_block(old) && is_block(new),
        _ => false,
    }
}

fn is_block(text: &Text) -> bool {
    text.contains(&b'\n')
}

/// Whether it is a scalar of one line.
fn is_short(value: &Value) -> bool {
    !matches!(value, Value::Map(_) | Value::List(_)) && !value.as_text().is_some_and(is_block)
}

/// The header of a block scalar, and its lines.
fn block(text: &Text) -> (&'static str, Vec<&[u8]>) {
    let (header, body) = text.strip_suffix(b"\n").map_or(("|-", &**text), |body| ("|", body));
    (header, body.split(|byte| *byte == b'\n').collect())
}

/// A scalar or an empty collection. A string that would read as another type has quotes.
fn inline(value: &Value) -> String {
    match value.as_text() {
        Some(text) => match text.as_str() {
            Some(text) if yaml::string_style(text) != Style::Plain => {
                let mut quoted = Vec::new();
                json::write_string(&mut quoted, text.as_bytes(), false);
                let has_quotes = text.contains('"') && !text.contains(['\'', '\n']);
                if has_quotes { format!("'{}'", visible(text)) } else { visible(quoted) }
            }
            _ => visible(text),
        },
        None => visible(yaml::to_bytes(value, yaml::Emitter::Pretty).unwrap_or_default().trim_ascii_end()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::{Dialect, Reader};
    use crate::model::Limits;

    fn outline(before: &str, after: &str) -> Outline {
        let read = |text: &str| Reader::new(Dialect::Kubernetes, &Limits::DEFAULT).first(text.as_bytes()).unwrap();
        Outline::of(Some(&read(before)), Some(&read(after)))
    }

    #[track_caller]
    fn check(before: &str, after: &str, expected: &[&str]) {
        let lines = outline(before, after).lines;
        let shown: Vec<String> = lines.iter().map(|line| format!("{}{}", line.sign.symbol(), line.text)).collect();
        assert_eq!(shown, expected);
    }

    #[test]
    fn items_are_followed_by_name() {
        let (before, after) =
            ("c: [{name: a, v: 1}, {name: b, v: 1}]", "c: [{name: z, v: [0]}, {name: a, v: 1}, {v: 2, name: b}]");
        check(
            before,
            after,
            &[" c:", "+  - name: z", "+    v:", "+      - 0", "   - name: b", "-    v: 1", "+    v: 2"],
        );
        let pointers: Vec<String> = outline(before, after).fields.into_iter().map(|field| field.pointer).collect();
        assert_eq!(pointers, ["/c/0", "/c/2/v"]);
    }

    #[test]
    fn an_item_without_a_name_is_known_by_what_stays() {
        check(
            "r: [{host: h, port: 1}]",
            "r: [{host: h, port: 2}]",
            &[" r:", "   - host: h", "-    port: 1", "+    port: 2"],
        );
        check("r: [{port: 1}]", "r: [{port: 2}]", &[" r:", "   - …", "-    port: 1", "+    port: 2"]);
    }

    #[test]
    fn scalars_in_a_list_keep_their_neighbours_and_their_order_counts() {
        check("a: [p, q, r, s]", "a: [p, q, r, t]", &[" a:", "   - q", "   - r", "-  - s", "+  - t"]);
        assert_eq!(outline("a: [{name: p}, {name: q}]", "a: [{name: q}, {name: p}]").fields.len(), 2);
    }

    #[test]
    fn embedded_text_is_compared_by_line() {
        check(
            r#"t: "1\n2\n3\n4\n5 \n""#,
            r#"t: "1\n2\n3\n4\n5\r\n""#,
            &[" t: |", "   …", "   3", "   4", "-  5 ", "+  5\\r"],
        );
        check(r#"t: "1\n2\n""#, r#"t: "1\n2""#, &["-t: |", "+t: |-"]);
    }

    #[test]
    fn a_change_of_type_shows() {
        check(
            "{a: 1, b: null, c/~: {}}",
            "{a: '1', c/~: []}",
            &["-a: 1", "+a: \"1\"", "-b: null", "-c/~: {}", "+c/~: []"],
        );
        assert_eq!(outline("c/~: 1", "c/~: 2").fields[0].pointer, "/c~1~0");
    }
}
