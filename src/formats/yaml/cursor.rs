//! A position in a YAML text, and the moves between tokens.

use super::encoding::Decoded;
use super::{Fault, grammar_error};
use crate::formats::{scan, unicode};

pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
    pub line_start: usize,
    /// Whether a key or a `-` may start here: at the start of a line, or after `-` or `?`.
    pub fresh: bool,
    pub in_flow: bool,
    pub odd_breaks: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(decoded: &'a Decoded<'a>) -> Self {
        let at = if decoded.bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        Cursor { text: &decoded.bytes, at, line_start: at, fresh: true, in_flow: false, odd_breaks: decoded.odd_breaks }
    }

    /// Zero past the end; the text itself holds no zero.
    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    /// In bytes, which is right for indentation: only ASCII can precede a block's first token.
    #[inline]
    pub fn column(&self) -> isize {
        (self.at - self.line_start) as isize
    }

    /// The length of the line break at `at`, or zero.
    #[inline]
    pub fn break_length(&self, at: usize) -> usize {
        match self.byte(at) {
            b'\n' => 1,
            _ if !self.odd_breaks => 0,
            b'\r' => 1 + usize::from(self.byte(at + 1) == b'\n'),
            0xc2 if self.byte(at + 1) == 0x85 => 2,
            0xe2 if self.byte(at + 1) == 0x80 && matches!(self.byte(at + 2), 0xa8 | 0xa9) => 3,
            _ => 0,
        }
    }

    /// Whether a space, a tab, a line break or the end is at `at`.
    #[inline]
    pub fn is_separator(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\t' | 0) || self.break_length(at) > 0
    }

    /// Whether `indicator` is next, on its own.
    #[inline]
    pub fn at_indicator(&self, indicator: u8) -> bool {
        self.peek() == indicator && self.is_separator(self.at + 1)
    }

    #[inline]
    pub fn at_marker(&self, marker: &[u8; 3]) -> bool {
        self.at == self.line_start && self.text[self.at..].starts_with(marker) && self.is_separator(self.at + 3)
    }

    #[inline]
    pub fn at_document_marker(&self) -> bool {
        self.at_marker(b"---") || self.at_marker(b"...")
    }

    /// Whether the next token closes every open block.
    #[inline]
    pub fn at_document_end(&self) -> bool {
        self.at >= self.text.len() || (self.at == self.line_start && (self.peek() == b'%' || self.at_document_marker()))
    }

    /// Steps over a line break, if one is next, and returns it as a scalar would hold it.
    #[inline]
    pub fn take_break(&mut self) -> Option<&'a [u8]> {
        let length = self.break_length(self.at);
        if length == 0 {
            return None;
        }
        self.at += length;
        self.line_start = self.at;
        // Only the Unicode line and paragraph separators are kept as they are.
        Some(if length == 3 { &self.text[self.at - 3..self.at] } else { b"\n" })
    }

    /// Moves to the line break, and returns what it passed.
    #[inline]
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let start = self.at;
        self.at = match self.odd_breaks {
            true => self.next_odd_break(),
            false => scan::until(self.text, start, |block| block.is(b'\n')),
        };
        &self.text[start..self.at]
    }

    #[cold]
    fn next_odd_break(&self) -> usize {
        (self.at..self.text.len()).find(|at| self.break_length(*at) > 0).unwrap_or(self.text.len())
    }

    #[inline(always)]
    pub fn skip_spaces(&mut self) {
        self.at = scan::until(self.text, self.at, |block| !block.is(b' '));
    }

    #[inline]
    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), b' ' | b'\t') {
            self.at += 1;
        }
    }

    /// Moves to the next token. A tab is left in place where it would be indentation.
    #[inline(always)]
    pub fn skip_to_token(&mut self) {
        match self.text[self.at..] {
            [b' ', b'$'..=b'~' | b'"', ..] => self.at += 1,
            [b'$'..=b'~' | b'"', ..] => {}
            _ => self.skip_gap(),
        }
    }

    fn skip_gap(&mut self) {
        loop {
            self.skip_spaces();
            match self.peek() {
                b'\t' if self.in_flow || !self.fresh => self.at += 1,
                b'#' => drop(self.rest_of_line()),
                _ if self.take_break().is_some() => self.fresh = true,
                _ => return,
            }
        }
    }

    /// A fault in a token's spelling, here.
    #[cold]
    pub fn bad_token(&self, problem: &str) -> Fault {
        self.fault(problem, self.at, 1)
    }

    /// A token that the grammar does not allow here. go-yaml counts the lines of these from zero.
    #[cold]
    pub fn misplaced(&self, problem: &str) -> Fault {
        self.fault(problem, self.at, 0)
    }

    /// A fault in the token that started at `start`, noticed here.
    #[cold]
    pub fn bad_token_from(&self, start: usize, problem: &str) -> Fault {
        self.fault(problem, start, 1)
    }

    fn fault(&self, problem: &str, offset: usize, first_line: usize) -> Fault {
        let error = unicode::note_lookalike(grammar_error(problem, self.byte(offset)), self.text, offset);
        let mut fault = Fault::new(error, offset);
        let open_last_line = self.at >= self.text.len() && self.at > self.line_start && first_line == 0;
        let line = memchr::memchr_iter(b'\n', &self.text[..self.at.min(self.text.len())]).count()
            + usize::from(open_last_line);
        fault.0.line_in_go = Some(if line == 0 { 0 } else { line + first_line });
        fault
    }
}
