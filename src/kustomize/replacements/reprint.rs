//! Writes edited YAML as kyaml does: keys keep their order, scalars their quotes and lines their comments, but the
//! indentation becomes two spaces and empty lines go.
//!
//! The reader keeps no comments, so they are taken from the text, at the line of each key and item.

use bstr::ByteSlice;

use crate::formats::yaml::{self, Resolved, Schema, resolve_plain};
use crate::manifests::scalar;
use crate::model::{Map, Result, Style, Tag, Value, error};

/// `edited` is what has become of `original`, which was read from `text`.
pub fn yaml(edited: &Value, original: &Value, text: &[u8]) -> Result<Vec<u8>> {
    let mut printer = Printer { out: Vec::new(), text, cursor: 0, last_indent: 0 };
    printer.block(edited, Some(original), 0, false)?;
    printer.comments_before(text.len(), 0);
    Ok(printer.out.trim_ascii().to_vec())
}

struct Printer<'a> {
    out: Vec<u8>,
    text: &'a [u8],
    /// The start of the first line of the text that has not been passed.
    cursor: usize,
    last_indent: usize,
}

/// What follows a key's colon or an item's dash on its line.
#[derive(Clone, Copy, Default)]
struct Tail<'a> {
    is_flow: bool,
    comment: &'a [u8],
}

impl<'a> Printer<'a> {
    fn pad(&mut self, indent: usize) {
        self.out.resize(self.out.len() + indent, b' ');
    }

    fn line_at(&self, start: usize) -> &'a [u8] {
        self.text[start..].lines_with_terminator().next().unwrap_or_default()
    }

    /// Copies the comment lines from the cursor to the line that holds `offset`.
    fn comments_before(&mut self, offset: usize, indent: usize) {
        let (start, mut lines) = (self.cursor, Vec::new());
        while self.cursor < self.text.len() && self.cursor + self.line_at(self.cursor).len() <= offset {
            lines.push(self.line_at(self.cursor));
            self.cursor += self.line_at(self.cursor).len();
        }
        let is_comment = |line: &&[u8]| line.trim_ascii().starts_with(b"#");
        let mut rest = &lines[..];
        // Comments right below a deeper line, with an empty line after them, close the deeper block.
        let closing = lines
            .iter()
            .take_while(|line| is_comment(line) && depth_of(line) > depth_of(self.line_at(self.cursor)))
            .count();
        if start > 0 && lines.get(closing).is_none_or(|line| line.trim_ascii().is_empty()) && self.cursor > start {
            for line in rest.split_off(..closing).unwrap_or_default() {
                self.comment(line, self.last_indent);
            }
        }
        for (index, line) in rest.iter().enumerate() {
            if is_comment(line) {
                self.comment(line, indent);
            } else if line.trim_ascii().is_empty() && index > 0 && is_comment(&rest[index - 1]) {
                self.out.push(b'\n');
            }
        }
        self.last_indent = indent;
    }

    fn comment(&mut self, line: &[u8], indent: usize) {
        self.pad(indent);
        self.out.extend([line.trim_ascii(), b"\n"].concat());
    }

    /// Where the next item of a list starts, after its dash.
    fn next_item(&self) -> Option<usize> {
        let mut start = self.cursor;
        for line in self.text[start..].lines_with_terminator() {
            if let [b'-', b' ' | b'\t' | b'\r' | b'\n', ..] = line.trim_ascii_start() {
                return Some(start + depth_of(line) + 1);
            }
            start += line.len();
        }
        None
    }

    /// Reads the rest of the line from `offset`, and moves the cursor past it and past a block scalar's lines.
    fn pass(&mut self, offset: usize, is_key: bool, original: &Value) -> Result<Tail<'a>> {
        let line = self.line_at(offset);
        let mut rest = line.trim_ascii();
        if is_key {
            let key = &rest[quoted_length(rest)..];
            let colon =
                (0..key.len()).find(|at| key[*at] == b':' && key.get(at + 1).is_none_or(u8::is_ascii_whitespace));
            rest = key[colon.map_or(key.len(), |at| at + 1)..].trim_ascii();
        }
        if matches!(rest, [b'&' | b'*', ..] | [b'!', ..]) {
            return Err(error!("the YAML in the string has anchors or tags, which a replacement here would lose")
                .hint("write the values out, or replace the whole string"));
        }
        let bare = &rest[quoted_length(rest)..];
        let hash = if rest.starts_with(b"#") { Some(0) } else { bare.find(" #").map(|at| at + 1) };
        self.cursor = self.cursor.max(offset + line.len());
        if matches!(scalar::style(original), Style::Literal | Style::Folded) {
            let column = offset - self.text[..offset].rfind_byte(b'\n').map_or(0, |at| at + 1) - usize::from(!is_key);
            let is_inside = |line: &&[u8]| line.trim_ascii().is_empty() || depth_of(line) > column;
            self.cursor +=
                self.text[self.cursor..].lines_with_terminator().take_while(is_inside).map(<[u8]>::len).sum::<usize>();
        }
        Ok(Tail { is_flow: matches!(rest, [b'[' | b'{', ..]), comment: hash.map_or(&[], |at| &bare[at..]) })
    }

    /// With `is_started`, the first line has its indentation already.
    fn block(&mut self, value: &Value, original: Option<&Value>, indent: usize, mut is_started: bool) -> Result<()> {
        let before = original.and_then(Value::as_map);
        if before.is_some_and(|map| map.entries().any(|(.., origin)| origin.offset() < self.cursor && !is_started)) {
            return Err(error!("the YAML in the string has a `<<` or a layout that a replacement here would lose"));
        }
        for (key, item) in value.as_map().into_iter().flat_map(Map::iter).filter(|(key, _)| !scalar::is_key_note(key)) {
            let known = before.and_then(|map| Some((map.get(key)?, map.origin(key).offset())));
            if !std::mem::take(&mut is_started) {
                self.comments_before(known.map_or(0, |(_, offset)| offset), indent);
                self.pad(indent);
            }
            let written = known.map(|(_, offset)| self.line_at(offset)).unwrap_or_default();
            self.out.extend_from_slice(if quoted_length(written) > 0 {
                &written[..quoted_length(written)]
            } else {
                key
            });
            self.out.push(b':');
            let tail = known.map(|(was, offset)| self.pass(offset, true, was)).transpose()?.unwrap_or_default();
            if scalar::is_scalar(item) || scalar::is_blank(item) || tail.is_flow {
                self.inline(item, tail, indent + 2);
            } else {
                self.end_line(tail);
                self.block(
                    item,
                    known.map(|(was, _)| was),
                    if item.as_list().is_some() { indent } else { indent + 2 },
                    false,
                )?;
            }
        }
        for (position, item) in value.items().iter().enumerate() {
            let was = original.and_then(|list| list.items().get(position));
            let offset = was.and_then(|_| self.next_item());
            if !std::mem::take(&mut is_started) {
                self.comments_before(offset.unwrap_or(0), indent);
                self.pad(indent);
            }
            self.out.push(b'-');
            let is_flow = offset.is_some_and(|offset| matches!(self.line_at(offset).trim_ascii(), [b'[' | b'{', ..]));
            if scalar::is_scalar(item) || scalar::is_blank(item) || is_flow {
                let tail = offset.zip(was).map(|(offset, was)| self.pass(offset, false, was)).transpose()?;
                self.inline(item, tail.unwrap_or_default(), indent + 2);
            } else {
                self.out.push(b' ');
                self.block(item, was, indent + 2, true)?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self, tail: Tail<'_>) {
        if !tail.comment.is_empty() {
            self.out.push(b' ');
            self.out.extend_from_slice(tail.comment);
        }
        self.out.push(b'\n');
    }

    fn inline(&mut self, value: &Value, tail: Tail<'_>, indent: usize) {
        let (text, style) = (scalar::spelling(value), scalar::style(value));
        let is_block =
            matches!(style, Style::Literal | Style::Folded) || (style == Style::Plain && text.contains(&b'\n'));
        if !is_block || text.is_empty() {
            if !scalar::is_null(value) || !text.is_empty() {
                self.out.push(b' ');
                self.flow(value, false);
            }
            return self.end_line(tail);
        }
        let is_folded = style == Style::Folded && !text.trim_ascii_end().contains(&b'\n');
        self.out.extend_from_slice(if is_folded { b" >" } else { b" |" });
        self.out.extend(text.starts_with(b" ").then_some(b'2'));
        self.out.extend(if text.ends_with(b"\n\n") { Some(b'+') } else { (!text.ends_with(b"\n")).then_some(b'-') });
        self.end_line(tail);
        for line in text.lines() {
            self.pad(if line.is_empty() { 0 } else { indent });
            self.out.extend([line, b"\n"].concat());
        }
    }

    fn flow(&mut self, value: &Value, is_nested: bool) {
        let (opening, closing) = match value {
            Value::Map(_) => (b'{', b'}'),
            Value::List(_) => (b'[', b']'),
            _ => return self.scalar(value, is_nested),
        };
        self.out.push(opening);
        let entries = value.as_map().into_iter().flat_map(Map::iter).filter(|(key, _)| !scalar::is_key_note(key));
        let all = entries.map(|(key, item)| (Some(key), item)).chain(value.items().iter().map(|item| (None, item)));
        for (position, (key, item)) in all.enumerate() {
            self.out.extend_from_slice(if position == 0 { b"" } else { b", " });
            if let Some(key) = key {
                self.scalar(&scalar::undecided(key), true);
                self.out.extend_from_slice(b": ");
            }
            self.flow(item, true);
        }
        self.out.push(closing);
    }

    fn scalar(&mut self, value: &Value, is_in_flow: bool) {
        let (text, tag) = (scalar::spelling(value), scalar::tag(value));
        let (string, reads_as) = (text.lossy(), scalar::tag(&scalar::make(text.clone(), Tag::None, Style::Plain)));
        if !matches!(tag, Tag::Str | Tag::Undecided) && tag != reads_as {
            self.out.extend(format!("!!{} ", format!("{tag:?}").to_lowercase()).bytes());
        }
        let needed = if resolve_plain(&text, Schema::Yaml11) == Resolved::Str {
            yaml::string_style(&string)
        } else {
            Style::Plain
        };
        let breaks_flow = is_in_flow && (text.is_empty() || string.contains([',', '?', '[', ']', '{', '}', ':']));
        match (scalar::style(value), needed) {
            (Style::Plain, _) if tag == Tag::Str && reads_as != Tag::Str => {
                yaml::write_double_quoted(&mut self.out, &string)
            }
            (Style::Plain, Style::Plain) if !breaks_flow => self.out.extend_from_slice(&text),
            (Style::Plain | Style::SingleQuoted, Style::Plain | Style::SingleQuoted) => {
                self.out.extend(format!("'{}'", string.replace('\'', "''")).bytes());
            }
            _ => yaml::write_double_quoted(&mut self.out, &string),
        }
    }
}

fn depth_of(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// The length of the quoted scalar that the text starts with; zero if there is none.
fn quoted_length(text: &[u8]) -> usize {
    let Some(quote @ (b'"' | b'\'')) = text.first().copied() else { return 0 };
    let mut at = 1;
    while at < text.len() {
        at += match text[at..] {
            [b'\\', ..] if quote == b'"' => 2,
            [b'\'', b'\'', ..] if quote == b'\'' => 2,
            [first, ..] if first == quote => return at + 1,
            _ => 1,
        };
    }
    text.len()
}
