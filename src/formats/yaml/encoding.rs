//! The character set of a YAML text: UTF-8 or UTF-16, with no control characters.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Fault, Parsed};
use crate::model::{Result, Source, error};

/// Text that the parser may read.
pub struct Decoded<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Whether a line can end in something other than a line feed.
    pub odd_breaks: bool,
}

/// The text as it is, unless a byte order mark says that it is UTF-16.
pub fn to_utf8(text: &[u8]) -> Parsed<Cow<'_, [u8]>> {
    Ok(match text {
        [0xff, 0xfe, units @ ..] => from_utf16(units, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, units @ ..] => from_utf16(units, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(text),
    })
}

/// The file as UTF-8 with no byte order mark, however an editor or a shell saved it.
pub fn as_plain_utf8(saved: &Arc<Source>) -> Result<Arc<Source>> {
    let text = to_utf8(&saved.bytes).map_err(|fault| fault.locate(saved, 0))?;
    let bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec().into();
    Ok(Arc::new(Source { name: saved.name.clone(), bytes, is_generated: saved.is_generated }))
}

/// [`as_plain_utf8`], where each byte that is not UTF-8 becomes U+FFFD, as it does for kubectl and for a folder that
/// Argo CD renders. A file saved as Windows-1252 is so read, and its accents are lost.
pub fn as_kubectl_reads(saved: &Arc<Source>) -> Result<Arc<Source>> {
    let plain = as_plain_utf8(saved)?;
    let Cow::Owned(mended) = String::from_utf8_lossy(&plain.bytes) else { return Ok(plain) };
    Ok(Arc::new(Source { name: saved.name.clone(), bytes: mended.into(), is_generated: saved.is_generated }))
}

pub fn decode(text: &[u8]) -> Parsed<Decoded<'_>> {
    let bytes = to_utf8(text)?;
    let odd_breaks = check_characters(&bytes)?;
    Ok(Decoded { bytes, odd_breaks })
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Parsed<Vec<u8>> {
    let (pairs, odd) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect();
    let incomplete = || Fault::new(error!("incomplete UTF-16 character").hint("save the file as UTF-8"), 0);
    text.ok().filter(|_| odd.is_empty()).map(String::into_bytes).ok_or_else(incomplete)
}

/// Refuses what YAML forbids, and tells whether there are odd line breaks.
fn check_characters(text: &[u8]) -> Parsed<bool> {
    const BLOCK: usize = 64;
    let is_ordinary = |byte: &u8| (byte.wrapping_sub(b' ') < 0x5f) | (*byte == b'\n') | (*byte == b'\t');
    let (mut at, mut odd_breaks) = (0, false);
    while at < text.len() {
        let end = text.len().min(at + BLOCK);
        // With no early exit, this compiles to vector instructions.
        if text[at..end].iter().fold(true, |all, byte| all & is_ordinary(byte)) {
            at = end;
        }
        while at < end {
            let (character, length) = bstr::decode_utf8(&text[at..]);
            match character {
                Some('\r' | '\u{85}' | '\u{2028}' | '\u{2029}') => odd_breaks = true,
                Some('\t' | '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}' | '\u{10000}'..) => {}
                Some(_) => {
                    let hint = "write it as an escape inside double quotes";
                    return Err(Fault::new(error!("control characters are not allowed").hint(hint), at));
                }
                None => return Err(Fault::new(error!("invalid UTF-8").hint("save the file as UTF-8"), at)),
            }
            at += length;
        }
    }
    Ok(odd_breaks)
}
