//! Go's number, character and string literals.

use super::syntax::{Flaw, TermKind};
use crate::formats::number::{parse_float, parse_integer};
use crate::formats::unicode::{Escaped, read_escape};

/// The length of the number at the start of `text`, by its look alone.
pub fn number_length(text: &[u8]) -> usize {
    let run = |at: usize, fits: &dyn Fn(u8) -> bool| at + text[at..].iter().take_while(|byte| fits(**byte)).count();
    let one = |at: usize, choices: &[u8]| at + usize::from(text.get(at).is_some_and(|byte| choices.contains(byte)));
    let start = one(0, b"+-");
    let (radix, start, exponent): (u32, usize, &[u8]) = match text[start..] {
        [b'0', b'x' | b'X', ..] => (16, start + 2, b"pP"),
        [b'0', b'o' | b'O', ..] => (8, start + 2, b""),
        [b'0', b'b' | b'B', ..] => (2, start + 2, b""),
        _ => (10, start, b"eE"),
    };
    let is_digit = |byte: u8| byte == b'_' || char::from(byte).is_digit(radix);
    let mut end = run(start, &is_digit);
    if text.get(end) == Some(&b'.') {
        end = run(end + 1, &is_digit);
    }
    if one(end, exponent) > end {
        end = run(one(end + 1, b"+-"), &|byte| byte == b'_' || byte.is_ascii_digit());
    }
    one(end, b"i")
}

pub fn number(text: &[u8]) -> Option<TermKind> {
    if let Some(imaginary) = text.strip_suffix(b"i") {
        return parse_float(imaginary).map(|_| TermKind::Invalid(Flaw::Complex));
    }
    if let Some(integer) = parse_integer(text) {
        return Some(i64::try_from(integer).map_or(TermKind::Invalid(Flaw::IntegerOverflow), TermKind::Int));
    }
    parse_float(text).filter(|_| text.iter().any(|byte| b".eEpP".contains(byte))).map(TermKind::Float)
}

/// The length of the literal at the start of `text`, with both quotes, if it ends.
pub fn quoted_length(text: &[u8]) -> Option<usize> {
    let quote = text[0];
    if quote == b'`' {
        return memchr::memchr(quote, &text[1..]).map(|inner| inner + 2);
    }
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' => return None,
            b'\\' if text.get(at + 1) != Some(&b'\n') => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// The value of what stands between double quotes.
pub fn unescape(mut inner: &[u8]) -> Option<Vec<u8>> {
    let mut value = Vec::with_capacity(inner.len());
    while let Some(at) = memchr::memchr(b'\\', inner) {
        value.extend_from_slice(&inner[..at]);
        let (escaped, length) = read_escape(&inner[at + 1..], b'"')?;
        match escaped {
            Escaped::Byte(byte) => value.push(byte),
            Escaped::Character(character) => value.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        inner = &inner[at + 1 + length..];
    }
    value.extend_from_slice(inner);
    Some(value)
}

/// The code of what stands between single quotes.
pub fn character(inner: &[u8]) -> Option<i64> {
    let (code, length) = match inner {
        [b'\\', escape @ ..] => match read_escape(escape, b'\'')? {
            (Escaped::Byte(byte), length) => (byte.into(), length + 1),
            (Escaped::Character(character), length) => (u32::from(character), length + 1),
        },
        _ => bstr::decode_utf8(inner).0.map(|character| (character.into(), character.len_utf8()))?,
    };
    (length == inner.len()).then_some(code.into())
}
