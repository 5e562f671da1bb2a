//! Keeps printed values from changing the YAML around them.
//!
//! While a template runs, each `{{ … }}` prints only a placeholder. The guard then follows the output's YAML far
//! enough to know where each one stands, and writes its value as that place needs it. Working on the output, not the
//! template, makes branches, loops and includes no special case.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use super::edits::Edits;
use super::print;
use crate::formats::yaml::{self, Resolved, Schema};
use crate::model::{Result, Style, Value};
use crate::templating::Budget;

/// A placeholder is this, an index and [`END`]. No filter changes its characters, and no input can guess them.
static START: LazyLock<String> =
    LazyLock::new(|| format!("\u{fdd0}{}\u{fdd0}", std::hash::RandomState::new().hash_one(0) >> 16));
const END: char = '\u{fdd1}';

pub fn placeholder(index: usize) -> String {
    format!("{}{index}{END}", *START)
}

/// Each placeholder's range and index.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    memchr::memchr_iter(START.as_bytes()[0], text.as_bytes()).filter_map(|at| {
        let (index, _) = text[at..].strip_prefix(&*START)?.split_once(END)?;
        Some((at..at + START.len() + index.len() + END.len_utf8(), index.parse().ok()?))
    })
}

/// What to put in the place of the placeholders in `text`.
pub fn settle(text: &str, values: &[Value], budget: &Budget) -> Result<Edits> {
    let mut guard = Guard {
        text,
        values,
        budget,
        edits: Edits::default(),
        written: 0,
        at: 0,
        line: 0,
        node: None,
        parent: None,
        flow: 0,
        expects: Expects::Entry,
    };
    while guard.at < text.len() {
        guard.token()?;
    }
    Ok(guard.edits)
}

#[derive(Clone, Copy, PartialEq)]
enum Expects {
    Entry,
    /// After `key:` or `-`.
    Value,
    /// After a plain value, which may go on in the next line.
    MoreText,
}

struct Guard<'a> {
    text: &'a str,
    values: &'a [Value],
    budget: &'a Budget,
    edits: Edits,
    written: usize,
    at: usize,
    /// Where the line starts.
    line: usize,
    /// The column of the node that a colon would make a key.
    node: Option<usize>,
    /// The column of the last key or dash.
    parent: Option<usize>,
    /// How many brackets are open.
    flow: usize,
    expects: Expects,
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

impl<'a> Guard<'a> {
    /// The text ends with a line break, as far as this is concerned.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    fn is_blank(&self, at: usize) -> bool {
        self.byte(at).is_ascii_whitespace()
    }

    fn first(&self, from: usize, stops: impl Fn(usize) -> bool) -> usize {
        (from..self.text.len()).find(|at| stops(*at)).unwrap_or(self.text.len())
    }

    fn line_end(&self, from: usize) -> usize {
        self.first(from, |at| self.byte(at) == b'\n')
    }

    fn is_inside_parent(&self) -> bool {
        self.parent.is_none_or(|parent| self.at - self.line > parent)
    }

    fn token(&mut self) -> Result<()> {
        let (at, column, in_block) = (self.at, self.at - self.line, self.flow == 0);
        match self.byte(at) {
            b'\n' => (self.at, self.line, self.node) = (at + 1, at + 1, None),
            b' ' | b'\t' | b'\r' => self.at += 1,
            b'#' => self.fill(self.line_end(at), |text| text.replace(is_line_break, " "))?,
            b'-' if column == 0 && self.text[at..].starts_with("---") && self.is_blank(at + 3) => {
                (self.at, self.flow, self.parent, self.expects) = (at + 3, 0, None, Expects::Entry);
            }
            _ if in_block && self.expects == Expects::MoreText && self.node.is_none() && self.is_inside_parent() => {
                self.fill(self.plain_end(), |text| text)?;
                self.node = Some(column);
            }
            sign @ (b'-' | b'?' | b':') if in_block && self.is_blank(at + 1) => {
                self.parent = self.node.take().filter(|_| sign == b':').or(Some(column));
                (self.at, self.expects) = (at + 1, Expects::Value);
            }
            b',' | b':' | b'?' if !in_block => self.at += 1,
            b']' | b'}' if !in_block => (self.at, self.flow, self.expects) = (at + 1, self.flow - 1, Expects::Entry),
            b'|' | b'>' if in_block && self.expects == Expects::Value => self.block_scalar()?,
            first => {
                self.node.get_or_insert(column);
                match first {
                    b'[' | b'{' => (self.at, self.flow) = (at + 1, self.flow + 1),
                    b'&' | b'!' | b'*' => {
                        let ends = |at| self.is_blank(at) || (!in_block && b",]}".contains(&self.byte(at)));
                        self.fill(self.first(at, ends), |text| text)?
                    }
                    b'"' | b'\'' => self.quoted(first)?,
                    _ => self.plain()?,
                }
            }
        }
        Ok(())
    }

    /// The placeholders from here to `end`.
    fn holes(&self, end: usize) -> impl Iterator<Item = (Range<usize>, &'a Value)> + use<'a> {
        let (start, values) = (self.at, self.values);
        placeholders(&self.text[start..end])
            .filter_map(move |(range, index)| Some((start + range.start..start + range.end, values.get(index)?)))
    }

    fn replace(&mut self, range: Range<usize>, text: String) -> Result<()> {
        self.written += text.len();
        self.budget.allow(self.written)?;
        self.edits.replace(range, text);
        Ok(())
    }

    /// Moves to `end`, writing each value on the way as text.
    fn fill(&mut self, end: usize, escape: impl Fn(String) -> String) -> Result<()> {
        for (range, value) in self.holes(end) {
            self.replace(range, escape(print::text(value)?))?;
        }
        self.at = end;
        Ok(())
    }

    /// The text from here to `end`, with the template's own parts and the values each passed through a function.
    fn joined(&self, end: usize, own: fn(&str) -> String, escape: fn(String) -> String) -> Result<String> {
        let (mut out, mut copied) = (String::new(), self.at);
        for (range, value) in self.holes(end) {
            out.extend([own(&self.text[copied..range.start]), escape(print::text(value)?)]);
            self.budget.allow(out.len())?;
            copied = range.end;
        }
        Ok(out + &own(&self.text[copied..end]))
    }

    fn quoted(&mut self, quote: u8) -> Result<()> {
        let (start, mut end) = (self.at, self.at + 1);
        while end < self.text.len() && (self.byte(end) != quote || (quote == b'\'' && self.byte(end + 1) == quote)) {
            end += if self.byte(end) == if quote == b'"' { b'\\' } else { quote } { 2 } else { 1 };
        }
        (self.at, end, self.expects) = (start + 1, end.min(self.text.len()), Expects::Entry);
        let escape = |text: String| {
            let quoted = print::double_quoted(&text);
            quoted[1..quoted.len() - 1].to_owned()
        };
        let needs_escapes = |(_, value): (_, &Value)| {
            print::text(value).is_ok_and(|text| escape(text.replace(['"', '\\'], "")).contains('\\'))
        };
        if quote == b'"' {
            self.fill(end, escape)?;
        } else if end < self.text.len() && self.holes(end).any(needs_escapes) {
            let own = |part: &str| part.replace("''", "'").replace('\\', "\\\\").replace('"', "\\\"");
            self.replace(start..end + 1, format!("\"{}\"", self.joined(end, own, escape)?))?;
        } else {
            self.fill(end, |text| text.replace('\'', "''"))?;
        }
        self.at = end + 1;
        Ok(())
    }

    fn block_scalar(&mut self) -> Result<()> {
        let (header, least) = (self.at, self.parent.map_or(1, |parent| parent + 1));
        let stated = self.text[header + 1..].bytes().take_while(|byte| b"+-123456789".contains(byte));
        let mut indent = stated.filter(u8::is_ascii_digit).map(|digit| least + usize::from(digit - b'1')).next();
        self.fill(self.line_end(header), |text| text.replace(is_line_break, " "))?;
        self.expects = Expects::Entry;
        while self.at < self.text.len() {
            let (start, end) = (self.at + 1, self.line_end(self.at + 1));
            let content = self.first(start, |at| self.byte(at) != b' ');
            if !self.text[content..end].trim_end_matches('\r').is_empty() {
                if content - start < indent.unwrap_or(least) {
                    break;
                }
                // A value's own leading spaces must not count as the block's indentation.
                let starts_blank = |(range, value): (Range<usize>, &Value)| {
                    range.start == content
                        && value.as_text().is_some_and(|text| text.first().is_none_or(|byte| *byte <= b' '))
                };
                if indent.is_none() && content - start - least < 9 && self.holes(end).next().is_some_and(starts_blank) {
                    self.edits.insert(header + 1, (content - start - least + 1).to_string());
                }
                indent.get_or_insert(content - start);
            }
            let margin = " ".repeat(indent.unwrap_or(0));
            self.fill(end, |text| {
                let lines = text.replace("\r\n", "\n");
                lines
                    .split_inclusive(is_line_break)
                    .flat_map(|line| [line, if line.ends_with(is_line_break) { &margin } else { "" }])
                    .collect()
            })?;
        }
        Ok(())
    }

    /// Where a plain scalar stops in this line, with the spaces that follow it.
    fn plain_end(&self) -> usize {
        self.first(self.at + 1, |at| match self.byte(at) {
            b'\n' => true,
            b':' => self.is_blank(at + 1),
            b'#' => self.is_blank(at - 1),
            b',' | b'[' | b']' | b'{' | b'}' => self.flow > 0,
            _ => false,
        })
    }

    fn plain(&mut self) -> Result<()> {
        let (start, stop) = (self.at, self.plain_end());
        let end = start + self.text[start..stop].trim_ascii_end().len();
        let is_value = self.expects == Expects::Value && self.is_inside_parent();
        let is_node = is_value || self.flow > 0 || self.byte(stop) == b':';
        self.expects = if is_value { Expects::MoreText } else { Expects::Entry };
        match self.holes(end).next() {
            None => {}
            Some((range, value)) if range == (start..end) => self.whole(range, value, is_node, stop)?,
            Some(_) if is_node => {
                let text = self.joined(end, str::to_owned, |text| text)?;
                let is_typed =
                    !text.is_empty() && yaml::resolve_plain(text.as_bytes(), Schema::Yaml11) != Resolved::Str;
                let breaks_flow =
                    self.flow > 0 && (text.starts_with(':') || text.contains([',', '?', '[', ']', '{', '}']));
                let stays_plain =
                    is_typed || (yaml::string_style(&text) == Style::Plain && !breaks_flow && text != "<<");
                self.replace(start..end, if stays_plain { text } else { print::double_quoted(&text) })?;
            }
            Some(_) => self.fill(end, |text| text)?,
        }
        self.at = stop;
        Ok(())
    }

    /// A value that stands alone. Where YAML expects no node, a collection adds its entries and a string is text.
    fn whole(&mut self, mut range: Range<usize>, value: &Value, is_node: bool, stop: usize) -> Result<()> {
        let ends_line = self.flow == 0 && self.text.as_bytes().get(stop) == Some(&b'\n');
        let mut out = Vec::new();
        if ends_line && print::has_entries(value) {
            let (before, mut indent) = (&self.text[self.line..range.start], range.start - self.line);
            if !before.bytes().all(|byte| matches!(byte, b' ' | b'-')) || before.starts_with("---") {
                indent = self.parent.map_or(0, |parent| parent + 2);
                range.start = self.line + before.trim_ascii_end().len();
                print::new_line(&mut out, indent);
            }
            print::block(&mut out, value, indent)?;
        } else if is_node || print::has_entries(value) {
            print::inline(&mut out, value)?;
        } else if !matches!(value, Value::Map(_) | Value::List(_)) {
            out = print::text(value)?.into();
        }
        self.expects = Expects::Entry;
        self.replace(range, print::into_string(out))
    }
}
