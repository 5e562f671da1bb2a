//! Base64 and base32 as Go decodes them. `data-encoding` does the arithmetic; what is accepted, and the offset
//! in an error, which templates can see, are Go's.

use std::borrow::Cow;
use std::sync::OnceLock;

use data_encoding::{BASE32_NOPAD, BASE64, BASE64_NOPAD, Encoding};

use crate::model::{Result, error};

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn without_line_breaks(text: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr2(b'\r', b'\n', text) {
        None => text.into(),
        Some(_) => text.iter().copied().filter(|byte| !is_line_break(*byte)).collect(),
    }
}

/// Go does not mind spare bits in the last symbol.
fn decode_symbols(strict: &Encoding, lenient: &OnceLock<Encoding>, symbols: &[u8]) -> Vec<u8> {
    let lenient = lenient.get_or_init(|| {
        let mut rules = strict.specification();
        rules.check_trailing_bits = false;
        rules.encoding().expect("only a check was turned off")
    });
    lenient.decode(symbols).expect("the symbols and their count were checked")
}

pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>> {
    static LENIENT: OnceLock<Encoding> = OnceLock::new();
    // The strict reader also takes data after padding.
    if !text[..text.len().saturating_sub(2)].contains(&b'=')
        && let Ok(decoded) = BASE64.decode(text)
    {
        return Ok(decoded);
    }
    let is_symbol = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let end = text.iter().take_while(|byte| is_symbol(**byte) || is_line_break(**byte)).count();
    let symbols = without_line_breaks(&text[..end]);
    let mut tail = text.iter().zip(0..).skip(end).filter(|(byte, _)| !is_line_break(**byte));
    let fault = match (symbols.len() % 4, tail.next()) {
        (0, None) => None,
        (left_over, None) => Some(text.len() - left_over),
        (2, Some((b'=', _))) => match tail.next() {
            None => Some(text.len()),
            Some((b'=', _)) => tail.next().map(|(_, at)| at),
            Some((_, at)) => Some(at - 1),
        },
        (3, Some((b'=', _))) => tail.next().map(|(_, at)| at),
        (_, Some((_, at))) => Some(at),
    };
    match fault {
        Some(at) => Err(error!("illegal base64 data at input byte {at}")),
        None => Ok(decode_symbols(&BASE64_NOPAD, &LENIENT, &symbols)),
    }
}

pub fn decode_base32(text: &[u8]) -> Result<Vec<u8>> {
    static LENIENT: OnceLock<Encoding> = OnceLock::new();
    let text = without_line_breaks(text);
    let end = text.iter().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).count();
    let (symbols, tail) = text.split_at(end);
    let padding = 8 - end % 8;
    let fault = match (end % 8, tail) {
        (0, []) => None,
        (left_over, []) => Some(end - left_over),
        // Whatever follows the padding within these eight bytes is ignored.
        (left_over @ 2.., [b'=', ..]) if tail.len() <= 8 => match tail.get(..padding) {
            None => Some(text.len()),
            Some(pads) => match pads.iter().position(|byte| *byte != b'=') {
                Some(at) => Some(end + at - 1),
                None => matches!(left_over, 3 | 6).then_some(end),
            },
        },
        _ => Some(end),
    };
    match fault {
        Some(at) => Err(error!("illegal base32 data at input byte {at}")),
        None => Ok(decode_symbols(&BASE32_NOPAD, &LENIENT, symbols)),
    }
}
