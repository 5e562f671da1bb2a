//! Chooses a string's style as go-yaml does, and writes it with go-yaml's folding.

use data_encoding::BASE64;

use super::{Emitter, Resolved, Schema, resolve_plain};
use crate::model::Style;

const LONGEST_SIMPLE_KEY: usize = 128;
const FOLD_COLUMN: usize = 80;
const BASE64_LINE: usize = 70;

#[derive(Clone, Copy)]
pub struct Position {
    /// Of the lines that continue the scalar.
    pub indent: usize,
    /// Where the scalar starts, in characters.
    pub column: usize,
}

pub struct ScalarWriter<'a> {
    out: &'a mut Vec<u8>,
    position: Position,
    fold_column: usize,
    emitter: Emitter,
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// What libyaml writes without an escape; tabs and emoji are not among it.
fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

/// `1:30`, which YAML 1.1 once read as a number.
fn is_base_60(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let Some((head, places)) = whole.split_once(':') else { return false };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let is_place = |place: &str| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    is_digits(head) && is_digits(fraction) && places.split(':').all(is_place)
}

/// Whether the text is one of the words that are written as they are, as a key or a value. Most strings are.
#[inline]
pub fn is_plain_word(text: &[u8]) -> bool {
    static IS_IN_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/' | b'_');
            byte += 1;
        }
        table
    };
    text.first().is_some_and(u8::is_ascii_alphanumeric)
        && text.len() <= LONGEST_SIMPLE_KEY
        && text.iter().all(|byte| IS_IN_WORD[usize::from(*byte)])
        && resolve_plain(text, Schema::Yaml11) == Resolved::Str
}

/// The style in which go-yaml writes a string.
pub fn choose_style(text: &str) -> Style {
    let bytes = text.as_bytes();
    if memchr::memchr(b'\n', bytes).is_some() {
        let fits_block = !text.ends_with(' ') && !needs_escapes(text);
        return if fits_block { Style::Literal } else { Style::DoubleQuoted };
    }
    if resolve_plain(bytes, Schema::Yaml11) != Resolved::Str {
        return Style::DoubleQuoted;
    }

    let has_breaks = !text.is_ascii() && text.contains(is_break);
    let space_after_break =
        || text.match_indices(is_break).any(|(at, found)| text[at + found.len()..].starts_with(' '));
    if is_base_60(text) || needs_escapes(text) || (has_breaks && space_after_break()) {
        return Style::DoubleQuoted;
    }
    let looks_like_syntax = match bytes {
        [b'#' | b',' | b'[' | b']' | b'{' | b'}' | b'&' | b'*' | b'!' | b'|' | b'>', ..] => true,
        [b'\'' | b'"' | b'%' | b'@' | b'`' | b' ', ..] | [.., b' ' | b':'] => true,
        [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] | [b'-' | b'?'] | [b'-' | b'?', b' ', ..] => true,
        _ => bytes.windows(2).any(|pair| matches!(pair, b": " | b" #")),
    };
    if looks_like_syntax || has_breaks { Style::SingleQuoted } else { Style::Plain }
}

/// Whether only double quotes can hold the text: for an odd character, or a space at the end of a line.
fn needs_escapes(text: &str) -> bool {
    if text.bytes().fold(true, |all, byte| all & ((byte.wrapping_sub(b' ') < 0x5f) | (byte == b'\n'))) {
        return memchr::memchr_iter(b'\n', text.as_bytes()).any(|at| text[..at].ends_with(' '));
    }
    !text.chars().all(is_printable) || text.match_indices(is_break).any(|(at, _)| text[..at].ends_with(' '))
}

/// Appends a string on one line, so that it reads back as that string in a block or in a flow collection.
pub fn write_inline_string(out: &mut Vec<u8>, text: &str) {
    let is_plain = choose_style(text) == Style::Plain && !text.contains([',', '?', '[', ']', '{', '}']);
    if is_plain && !text.starts_with(':') && !matches!(text, "<<" | "=") {
        out.extend_from_slice(text.as_bytes());
    } else {
        ScalarWriter::new(out, Emitter::Pretty).double_quoted(text);
    }
}

impl<'a> ScalarWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>, emitter: Emitter) -> Self {
        let fold_column = if emitter == Emitter::Kubernetes { FOLD_COLUMN } else { usize::MAX };
        ScalarWriter { out, position: Position { indent: 0, column: 0 }, fold_column, emitter }
    }

    /// go-yaml v3 lets a block hold tabs.
    fn style_of(&self, text: &str) -> Style {
        let is_block_with_tabs = self.emitter == Emitter::Pretty && text.contains('\t') && text.contains('\n');
        if is_block_with_tabs { choose_style(&text.replace('\t', "t")) } else { choose_style(text) }
    }

    /// Writes a key and returns its width, unless it needs the `? ` form.
    pub fn simple_key(mut self, key: &[u8]) -> Option<usize> {
        let key = match std::str::from_utf8(key) {
            Ok(key) if key.len() <= LONGEST_SIMPLE_KEY => key,
            Err(_) if BASE64.encode_len(key.len()) < BASE64_LINE => {
                self.binary(key);
                return Some(self.position.column);
            }
            _ => return None,
        };
        let style = self.style_of(key);
        if style != Style::Plain && key.contains(is_break) {
            return None;
        }
        self.fold_column = usize::MAX;
        self.styled(key, style);
        Some(self.position.column)
    }

    /// Writes a string and ends its line.
    pub fn value(mut self, text: &[u8], position: Position) {
        self.position = position;
        match std::str::from_utf8(text) {
            Ok(text) => self.styled(text, self.style_of(text)),
            Err(_) => self.binary(text),
        }
        if self.position.column > 0 {
            self.out.push(b'\n');
        }
    }

    fn binary(&mut self, bytes: &[u8]) {
        self.put("!!binary ");
        let encoded = BASE64.encode(bytes);
        if encoded.len() < BASE64_LINE {
            return self.put(&encoded);
        }
        let lines = encoded.as_bytes().chunks(BASE64_LINE).map(|line| String::from_utf8_lossy(line) + "\n");
        self.literal(&lines.collect::<String>());
    }

    fn styled(&mut self, text: &str, style: Style) {
        match style {
            Style::Plain => self.folding(text),
            Style::SingleQuoted => {
                self.put("'");
                self.single_quoted(&text.replace('\'', "''"));
                self.put("'");
            }
            Style::DoubleQuoted => self.double_quoted(text),
            Style::Literal | Style::Folded => self.literal(text),
        }
    }

    #[inline]
    fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
        self.position.column += if text.is_ascii() { text.len() } else { text.chars().count() };
    }

    fn pad(&mut self) {
        self.out.resize(self.out.len() + self.position.indent, b' ');
        self.position.column = self.position.indent;
    }

    fn new_line(&mut self) {
        self.out.push(b'\n');
        self.pad();
    }

    /// Writes text without breaks, turning a lone inner space into a new line once the line is full.
    fn folding(&mut self, text: &str) {
        let mut written = 0;
        if self.position.column + text.len() > self.fold_column {
            let bytes = text.as_bytes();
            for at in memchr::memchr_iter(b' ', bytes) {
                self.put(&text[written..at]);
                written = at;
                let is_lone = at > 0 && bytes[at - 1] != b' ' && bytes.get(at + 1).is_some_and(|next| *next != b' ');
                if is_lone && self.position.column > self.fold_column {
                    self.new_line();
                    written += 1;
                }
            }
        }
        self.put(&text[written..]);
    }

    /// The only breaks that come here are U+2028 and U+2029.
    fn single_quoted(&mut self, text: &str) {
        for (index, line) in text.split_inclusive(is_break).enumerate() {
            if index > 0 && !line.starts_with(is_break) {
                self.pad();
            }
            self.folding(line);
        }
        if text.ends_with(is_break) {
            self.position.column = 0;
        }
    }

    fn double_quoted(&mut self, text: &str) {
        self.put("\"");
        // libyaml means to look for a byte order mark at each character, but looks at the first each time.
        let escape_all = text.starts_with('\u{feff}');
        for (at, character) in text.char_indices() {
            if escape_all || !is_printable(character) || is_break(character) || matches!(character, '"' | '\\') {
                self.escape(character);
            } else if character == ' ' && self.position.column > self.fold_column && folds_at(text.as_bytes(), at) {
                self.new_line();
                if text[at + 1..].starts_with(' ') {
                    self.put("\\");
                }
            } else {
                self.put(character.encode_utf8(&mut [0; 4]));
            }
        }
        self.put("\"");
    }

    fn escape(&mut self, character: char) {
        let short = match character {
            '\0' => "\\0",
            '\x07' => "\\a",
            '\x08' => "\\b",
            '\t' => "\\t",
            '\n' => "\\n",
            '\x0b' => "\\v",
            '\x0c' => "\\f",
            '\r' => "\\r",
            '\x1b' => "\\e",
            '"' => "\\\"",
            '\\' => "\\\\",
            '\u{85}' => "\\N",
            '\u{a0}' => "\\_",
            '\u{2028}' => "\\L",
            '\u{2029}' => "\\P",
            ..='\u{ff}' => &format!("\\x{:02X}", u32::from(character)),
            '\u{100}'..='\u{ffff}' => &format!("\\u{:04X}", u32::from(character)),
            _ => &format!("\\U{:08X}", u32::from(character)),
        };
        self.put(short);
    }

    fn literal(&mut self, text: &str) {
        self.put(if text.starts_with(|first| first == ' ' || is_break(first)) { "|2" } else { "|" });
        self.put(match text.strip_suffix(is_break) {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+\n",
            Some(_) => "\n",
        });
        let mut put_line = |line: &str| {
            if !line.starts_with(is_break) {
                self.pad();
            }
            self.out.extend_from_slice(line.as_bytes());
        };
        if text.is_ascii() {
            text.split_inclusive('\n').for_each(&mut put_line);
        } else {
            text.split_inclusive(is_break).for_each(&mut put_line);
        }
        self.position.column = usize::from(!text.ends_with(is_break));
    }
}

/// In double quotes the first space of an inner run may become a new line.
fn folds_at(text: &[u8], at: usize) -> bool {
    at > 0 && at + 1 < text.len() && text[at - 1] != b' '
}

/// Appends a string in double quotes, on one line.
pub fn write_double_quoted(out: &mut Vec<u8>, text: &str) {
    ScalarWriter::new(out, Emitter::Pretty).double_quoted(text);
}
