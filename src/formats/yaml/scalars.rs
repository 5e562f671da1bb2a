//! Scans the five styles of scalar. The text is borrowed from the input unless folding or escapes change it.

use std::borrow::Cow;

use super::Parsed;
use super::cursor::Cursor;
use crate::formats::scan::{self, Block, Marks};

/// The line breaks between two lines of a scalar.
#[derive(Default)]
struct Gap<'a> {
    first: &'a [u8],
    further: Vec<u8>,
}

impl Gap<'_> {
    /// A lone line feed becomes a space; of several, the first is dropped.
    fn fold_into(&self, out: &mut Vec<u8>) {
        match self.first {
            b"\n" if self.further.is_empty() => out.push(b' '),
            b"\n" => {}
            kept => out.extend_from_slice(kept),
        }
        out.extend_from_slice(&self.further);
    }
}

/// The bytes with which a line break can start.
#[inline(always)]
fn may_break(block: Block) -> Marks {
    block.is(b'\n') | block.is(b'\r') | block.is(0xc2) | block.is(0xe2)
}

#[inline]
fn without_final_blanks(line: &[u8]) -> &[u8] {
    &line[..line.iter().rposition(|byte| !matches!(byte, b' ' | b'\t')).map_or(0, |last| last + 1)]
}

impl<'a> Cursor<'a> {
    pub fn at_plain_scalar(&self) -> bool {
        match self.peek() {
            b'-' => !self.is_separator(self.at + 1),
            b'?' | b':' => !self.in_flow && !self.is_separator(self.at + 1),
            b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>' => false,
            b'\'' | b'"' | b'%' | b'@' | b'`' => false,
            _ => !self.is_separator(self.at),
        }
    }

    /// Scans a plain scalar inside a block at `indent`, and the white space after it.
    #[inline]
    pub fn plain_scalar(&mut self, indent: isize) -> Parsed<Cow<'a, [u8]>> {
        self.fresh = false;
        let mut text = Cow::Borrowed(self.plain_line());
        while let Some(first) = self.take_break() {
            self.fresh = true;
            let mut gap = Gap { first, further: Vec::new() };
            loop {
                self.skip_spaces();
                if self.peek() == b'\t' && self.column() <= indent {
                    return Err(self.bad_token("found a tab character that violates indentation"));
                }
                self.skip_blanks();
                let Some(further) = self.take_break() else { break };
                gap.further.extend_from_slice(further);
            }
            if (!self.in_flow && self.column() <= indent) || self.peek() == b'#' || self.at_document_marker() {
                break;
            }
            let line = self.plain_line();
            if line.is_empty() {
                break;
            }
            self.fresh = false;
            gap.fold_into(text.to_mut());
            text.to_mut().extend_from_slice(line);
        }
        Ok(text)
    }

    /// The part of a plain scalar on this line. The cursor ends behind the blanks that follow it.
    #[inline]
    fn plain_line(&mut self) -> &'a [u8] {
        let may_end = |block: Block| block.is(b':') | block.is(b'#') | may_break(block);
        let is_flow_indicator = |block: Block| {
            block.is(b',') | block.is(b'?') | block.is(b'[') | block.is(b']') | block.is(b'{') | block.is(b'}')
        };
        let (text, start) = (self.text, self.at);
        let mut at = start;
        loop {
            at = match self.in_flow {
                true => scan::until(text, at, |block| may_end(block) | is_flow_indicator(block)),
                false => scan::until(text, at, may_end),
            };
            match self.byte(at) {
                b'#' if at == start || !matches!(text[at - 1], b' ' | b'\t') => at += 1,
                b':' if !self.is_separator(at + 1) => at += 1,
                0xc2 | 0xe2 if self.break_length(at) == 0 => at += 1,
                _ => break,
            }
        }
        self.at = at;
        without_final_blanks(&text[start..at])
    }

    /// Scans a scalar in single or double quotes. Its lines may have any indentation.
    pub fn quoted_scalar(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let (opening, quote) = (self.at, self.peek());
        self.fresh = false;
        self.at += 1;
        let mut text = Vec::new();
        loop {
            let start = self.at;
            self.at = scan::until(self.text, start, |block| block.is(quote) | block.is(b'\\') | may_break(block));
            while matches!(self.peek(), 0xc2 | 0xe2) && self.break_length(self.at) == 0 {
                self.at += 1;
            }
            let run = &self.text[start..self.at];
            let doubled = quote == b'\'' && self.byte(self.at + 1) == quote;
            if self.peek() == quote && !doubled {
                self.at += 1;
                return Ok(if start == opening + 1 { run.into() } else { [&text, run].concat().into() });
            }
            if let Some(first) = self.take_break() {
                text.extend_from_slice(without_final_blanks(run));
                self.quoted_gap(first, opening)?.fold_into(&mut text);
                continue;
            }
            text.extend_from_slice(run);
            match self.peek() {
                0 => return Err(self.bad_token_from(opening, "found unexpected end of stream")),
                b'\\' if quote == b'"' => self.escape(&mut text, opening)?,
                byte @ (b'\\' | b'\'') => {
                    text.push(byte);
                    self.at += if byte == quote { 2 } else { 1 };
                }
                _ => {}
            }
        }
    }

    fn quoted_gap(&mut self, first: &'a [u8], opening: usize) -> Parsed<Gap<'a>> {
        let mut gap = Gap { first, further: Vec::new() };
        loop {
            if self.at_document_marker() {
                return Err(self.bad_token_from(opening, "found unexpected document indicator"));
            }
            self.skip_blanks();
            let Some(further) = self.take_break() else { return Ok(gap) };
            gap.further.extend_from_slice(further);
        }
    }

    fn escape(&mut self, text: &mut Vec<u8>, opening: usize) -> Parsed<()> {
        self.at += 1;
        if self.take_break().is_some() {
            self.quoted_gap(b"", opening)?.fold_into(text);
            return Ok(());
        }
        let character = match self.peek() {
            b'0' => '\0',
            b'a' => '\x07',
            b'b' => '\x08',
            b't' | b'\t' => '\t',
            b'n' => '\n',
            b'v' => '\x0b',
            b'f' => '\x0c',
            b'r' => '\r',
            b'e' => '\x1b',
            b'N' => '\u{85}',
            b'_' => '\u{a0}',
            b'L' => '\u{2028}',
            b'P' => '\u{2029}',
            b'x' => self.code_point(2)?,
            b'u' => self.code_point(4)?,
            b'U' => self.code_point(8)?,
            // `\/` is missing on purpose: go-yaml refuses it.
            byte @ (b' ' | b'"' | b'\'' | b'\\') => char::from(byte),
            _ => return Err(self.bad_token("found unknown escape character")),
        };
        self.at += 1;
        text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        Ok(())
    }

    fn code_point(&mut self, digits: usize) -> Parsed<char> {
        let mut code = 0;
        for _ in 0..digits {
            self.at += 1;
            let digit = char::from(self.peek()).to_digit(16);
            code = code * 16 + digit.ok_or_else(|| self.bad_token("did not find expected hexdecimal number"))?;
        }
        char::from_u32(code).ok_or_else(|| self.bad_token("found invalid Unicode character escape code"))
    }

    /// Scans a `|` or `>` scalar inside a block at `parent` indentation. Unless `wanted`, its text is left out.
    pub fn block_scalar(&mut self, parent: isize, wanted: bool) -> Parsed<Vec<u8>> {
        let folded = self.peek() == b'>';
        let (chomping, increment) = self.block_header()?;
        let mut indent = increment.map(|increment| parent.max(0) + increment);
        let (mut text, mut gap) = (Vec::new(), Gap::default());
        let deepest = self.block_gap(indent, &mut gap.further)?;
        let indent = *indent.get_or_insert(deepest.max(parent + 1).max(1));
        let mut was_indented = false;
        while self.column() == indent && self.peek() != 0 {
            let is_indented = matches!(self.peek(), b' ' | b'\t');
            let line = self.rest_of_line();
            if wanted {
                if folded && !was_indented && !is_indented {
                    gap.fold_into(&mut text);
                } else {
                    text.extend_from_slice(gap.first);
                    text.extend_from_slice(&gap.further);
                }
                text.extend_from_slice(line);
            }
            was_indented = is_indented;
            gap.first = self.take_break().unwrap_or_default();
            gap.further.clear();
            if gap.first.is_empty() {
                // The text ends on this line.
                break;
            }
            self.block_gap(Some(indent), &mut gap.further)?;
        }
        if chomping != Some(b'-') {
            text.extend_from_slice(gap.first);
        }
        if chomping == Some(b'+') {
            text.extend_from_slice(&gap.further);
        }
        self.fresh = true;
        Ok(text)
    }

    /// The chomping indicator and the indentation indicator.
    fn block_header(&mut self) -> Parsed<(Option<u8>, Option<isize>)> {
        let (mut chomping, mut increment) = (None, None);
        loop {
            self.at += 1;
            match self.peek() {
                sign @ (b'+' | b'-') if chomping.is_none() => chomping = Some(sign),
                b'0' if increment.is_none() => return Err(self.bad_token("found an indentation indicator equal to 0")),
                digit @ b'1'..=b'9' if increment.is_none() => increment = Some(isize::from(digit - b'0')),
                _ => break,
            }
        }
        self.skip_blanks();
        if self.peek() == b'#' {
            self.rest_of_line();
        }
        if self.take_break().is_none() && self.peek() != 0 {
            return Err(self.bad_token("did not find expected comment or line break"));
        }
        Ok((chomping, increment))
    }

    /// Skips empty lines and the next line's indentation, and returns the deepest column that it met.
    #[inline(always)]
    fn block_gap(&mut self, indent: Option<isize>, breaks: &mut Vec<u8>) -> Parsed<isize> {
        let mut deepest = 0;
        loop {
            // A last line without a break leaves the cursor at its end, which is no indentation.
            let is_line_start = self.at == self.line_start;
            self.skip_spaces();
            if let Some(indent) = indent.filter(|indent| is_line_start && self.column() > *indent) {
                self.at = self.line_start + indent as usize;
            }
            deepest = deepest.max(self.column());
            if self.peek() == b'\t' && indent.is_none_or(|indent| self.column() < indent) {
                return Err(self.bad_token("found a tab character where an indentation space is expected"));
            }
            let Some(line_break) = self.take_break() else { return Ok(deepest) };
            breaks.extend_from_slice(line_break);
        }
    }
}
