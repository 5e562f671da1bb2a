//! Characters as Go's `unicode` and `strconv` packages see them.

use std::io::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

use crate::model::Error;

/// A letter, mark, number, punctuation, symbol or the ASCII space.
pub fn is_print(character: char) -> bool {
    use GeneralCategory::*;
    if character.is_ascii() {
        return matches!(character, ' '..='~');
    }
    !matches!(
        get_general_category(character),
        Control | Format | Surrogate | PrivateUse | Unassigned | SpaceSeparator | LineSeparator | ParagraphSeparator
    )
}

/// The characters of a text with their bytes. Each byte that is not UTF-8 is one `None`, as Go ranges over it.
pub fn runes(text: &[u8]) -> impl Iterator<Item = (Option<char>, &[u8])> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (character, length) = bstr::decode_utf8(rest);
        let bytes;
        (bytes, rest) = rest.split_at_checked(if character.is_some() { length } else { 1 })?;
        Some((character, bytes))
    })
}

/// Go maps one character to one, so `ß` has no upper case.
pub fn to_upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    match (mapped.len(), u32::from(character)) {
        (1, _) => mapped.next().unwrap_or(character),
        // Greek letters with an iota below have a one-character capital beside their two-character one.
        (_, code @ 0x1f80..=0x1faf) => char::from_u32(code | 8).unwrap_or(character),
        (_, code @ (0x1fb3 | 0x1fc3 | 0x1ff3)) => char::from_u32(code + 9).unwrap_or(character),
        _ => character,
    }
}

pub fn to_lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Which characters a Go literal may hold without an escape.
#[derive(Clone, Copy, PartialEq)]
pub enum Charset {
    Printable,
    Ascii,
}

/// Appends the text as a Go literal between `quote`s, as `%q` does.
pub fn write_quoted(out: &mut Vec<u8>, text: &[u8], quote: u8, charset: Charset) {
    out.push(quote);
    let plain =
        text.iter().take_while(|byte| matches!(byte, b' '..=b'~') && **byte != quote && **byte != b'\\').count();
    out.extend_from_slice(&text[..plain]);
    for (character, bytes) in runes(&text[plain..]) {
        let letter = match character {
            Some('\x07') => b'a',
            Some('\x08') => b'b',
            Some('\x0c') => b'f',
            Some('\n') => b'n',
            Some('\r') => b'r',
            Some('\t') => b't',
            Some('\x0b') => b'v',
            Some('\\') => b'\\',
            _ if bytes[0] == quote => quote,
            Some(shown) if is_print(shown) && (shown.is_ascii() || charset == Charset::Printable) => {
                out.extend_from_slice(bytes);
                continue;
            }
            _ => {
                match character.map(u32::from) {
                    None | Some(..0x80) => write!(out, "\\x{:02x}", bytes[0]),
                    Some(code @ ..0x10000) => write!(out, "\\u{code:04x}"),
                    Some(code) => write!(out, "\\U{code:08x}"),
                }
                .expect("a vector accepts any bytes");
                continue;
            }
        };
        out.extend_from_slice(&[b'\\', letter]);
    }
    out.push(quote);
}

/// The value of the escape after a backslash in a Go literal, and its length. `\x80` is a byte, not a character.
pub fn read_escape(text: &[u8], quote: u8) -> Option<(Escaped, usize)> {
    let number = |range: std::ops::Range<usize>, radix: u32| {
        text.get(range)?.iter().try_fold(0u32, |sum, digit| Some(sum * radix + char::from(*digit).to_digit(radix)?))
    };
    let byte = match *text.first()? {
        b'a' => 7,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        b'x' => return Some((Escaped::Byte(number(1..3, 16)? as u8), 3)),
        b'0'..=b'7' => return Some((Escaped::Byte(number(0..3, 8)?.try_into().ok()?), 3)),
        b'u' => return Some((Escaped::Character(char::from_u32(number(1..5, 16)?)?), 5)),
        b'U' => return Some((Escaped::Character(char::from_u32(number(1..9, 16)?)?), 9)),
        byte if byte == b'\\' || byte == quote => byte,
        _ => return None,
    };
    Some((Escaped::Byte(byte), 1))
}

pub enum Escaped {
    Byte(u8),
    Character(char),
}

/// The text without white space at its start, by Unicode's definition.
pub fn trim_start(text: &[u8]) -> &[u8] {
    match text.first() {
        Some(b'!'..=b'~') | None => text,
        _ => bstr::ByteSlice::trim_start_with(text, char::is_whitespace),
    }
}

pub fn trim_end(text: &[u8]) -> &[u8] {
    match text.last() {
        Some(b'!'..=b'~') | None => text,
        _ => bstr::ByteSlice::trim_end_with(text, char::is_whitespace),
    }
}

pub fn trim(text: &[u8]) -> &[u8] {
    trim_end(trim_start(text))
}
/// Characters that look like a space or like nothing, and that come with text copied from a page or a document.
const LOOKALIKES: [(char, &str); 9] = [
    ('\u{a0}', "a no-break space"),
    ('\u{2002}', "an en space"),
    ('\u{2003}', "an em space"),
    ('\u{2007}', "a figure space"),
    ('\u{2009}', "a thin space"),
    ('\u{200b}', "a zero-width space"),
    ('\u{202f}', "a narrow no-break space"),
    ('\u{2060}', "a word joiner"),
    ('\u{3000}', "an ideographic space"),
];

/// Adds to a syntax error at `offset` the name of a character that only looks like a space, if one stands in that line
/// or in the line before. A parser often notices such a fault one line late.
#[cold]
pub fn note_lookalike(error: Error, text: &[u8], offset: usize) -> Error {
    let start_of_last_line = |text: &[u8]| memchr::memrchr(b'\n', text).map_or(0, |at| at + 1);
    let (above, rest) = text.split_at(start_of_last_line(&text[..offset.min(text.len())]));
    let own_line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
    let line_before = &above[start_of_last_line(above.trim_ascii_end())..];

    for (line, which) in [(own_line, "this line"), (line_before, "the line before")] {
        let line = String::from_utf8_lossy(line);
        if let Some((character, name)) = LOOKALIKES.iter().find(|(character, _)| line.contains(*character)) {
            let code = u32::from(*character);
            return error.note(format!("{which} holds {name} (U+{code:04X}), which does not count as a space"));
        }
    }
    error
}
