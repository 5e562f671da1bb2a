//! Most lines are `key: value` in plain ASCII words. These read such a key or value in one step.
//!
//! Each leaves the cursor alone unless it is sure, and the general way then decides. None applies to a text with odd
//! line breaks, so the tests get the general way's answer by claiming that there are some.

use std::borrow::Cow;

use super::{Content, LONGEST_KEY, NO_PROPERTIES, Parser, Scanned};
use crate::formats::scan;
use crate::formats::yaml::{Parsed, Resolved, Schema, resolve_plain};
use crate::model::{Style, Value};

impl<'a> Parser<'a> {
    /// The key that is next in a block, if it is one word that every dialect reads as a string.
    #[inline(always)]
    pub(super) fn simple_key(&self) -> Option<&'a [u8]> {
        let cursor = &self.cursor;
        if !cursor.peek().is_ascii_alphabetic() || cursor.odd_breaks {
            return None;
        }
        let end = scan::until(cursor.text, cursor.at, |block| block.is(b':') | block.is_between(0, b' '));
        let (key, after) = cursor.text[cursor.at..].split_at(end - cursor.at);
        let is_key = matches!(after, [b':', b' ' | b'\n', ..]) && key.len() <= LONGEST_KEY;
        (is_key && resolve_plain(key, Schema::Yaml11) == Resolved::Str).then_some(key)
    }

    /// Reads the entry of a map at `column` that starts with this [`Parser::simple_key`].
    #[inline(always)]
    pub(super) fn simple_entry(&mut self, key: &'a [u8], column: isize) -> Parsed<()> {
        let (start, building, wanted) = (self.cursor.at, self.building, self.is_wanted(key));
        self.cursor.at += key.len();
        self.pass_indicator(false);
        self.building = wanted;
        let value = self.inner_node(column, true)?;
        self.building = building;
        if wanted {
            self.keep_entry(key, value, start);
        }
        Ok(())
    }

    /// [`Parser::block_node`] for an item of a list or the value of a key.
    #[inline(always)]
    pub(super) fn inner_node(&mut self, indent: isize, in_map: bool) -> Parsed<Value> {
        let (start, column) = (self.cursor.at, self.cursor.column());
        if column > indent {
            if self.cursor.fresh && self.simple_key().is_some() {
                return self.collection(NO_PROPERTIES, |parser| parser.block_map(column, None));
            }
            if let Some(text) = self.simple_scalar(indent) {
                if !self.building {
                    self.nodes += 1;
                    return Ok(Value::Null);
                }
                let content = Content::Scalar(Cow::Borrowed(text), Style::Plain);
                return self.value_of(Scanned { start, properties: NO_PROPERTIES, content });
            }
        }
        self.block_node(indent, in_map, NO_PROPERTIES)
    }

    /// Takes a plain scalar that starts with a letter or a digit, fills the rest of its line and ends there.
    #[inline(always)]
    fn simple_scalar(&mut self, indent: isize) -> Option<&'a [u8]> {
        let cursor = &mut self.cursor;
        if !cursor.peek().is_ascii_alphanumeric() || cursor.odd_breaks {
            return None;
        }
        let (text, start) = (cursor.text, cursor.at);
        let mut end = start;
        loop {
            end = scan::until(text, end, |block| block.is(b':') | block.is(b'#') | block.is_between(0, b'\n'));
            match text[end..] {
                [b'\n', ..] if text[end - 1] != b' ' => break,
                [b':', b'!'..=b'~', ..] => end += 1,
                _ => return None,
            }
        }
        let (mut line, mut next) = (end, end);
        while text.get(next) == Some(&b'\n') {
            line = next + 1;
            next = scan::until(text, line, |block| !block.is(b' '));
        }
        let follower = cursor.byte(next);
        if follower == b'\t' || ((next - line) as isize > indent && follower != b'#') {
            return None;
        }
        (cursor.at, cursor.line_start, cursor.fresh) = (next, line, true);
        if follower == b'#' {
            cursor.skip_to_token();
        }
        Some(&text[start..end])
    }
}
