//! Scans anchors, aliases and tags.

use super::Parsed;
use super::cursor::Cursor;
use crate::model::Tag;

const CORE_PREFIX: &[u8] = b"tag:yaml.org,2002:";

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

impl<'a> Cursor<'a> {
    fn take_while(&mut self, fits: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        while fits(self.peek()) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// The name after `&` or `*`.
    pub fn anchor_name(&mut self) -> Parsed<&'a [u8]> {
        self.fresh = false;
        self.at += 1;
        let name = self.take_while(is_name_byte);
        if name.is_empty() || !(self.is_separator(self.at) || b"?:,]}%@`".contains(&self.peek())) {
            return Err(self.bad_token("did not find expected alphabetic or numeric character"));
        }
        Ok(name)
    }

    /// A tag, given the handles that `%TAG` directives declared.
    pub fn tag(&mut self, handles: &[(&[u8], &[u8])]) -> Parsed<Tag> {
        let is_uri_byte = |byte: u8| is_name_byte(byte) || b";/?:@&=+$,.!~*'()[]%".contains(&byte);
        self.fresh = false;
        let full = if self.byte(self.at + 1) == b'<' {
            self.at += 2;
            let uri = self.take_while(is_uri_byte);
            if uri.is_empty() || self.peek() != b'>' {
                return Err(self.bad_token("did not find the expected '>'"));
            }
            self.at += 1;
            uri.to_vec()
        } else {
            let written = self.take_while(is_uri_byte);
            let name_end = 1 + written[1..].iter().take_while(|byte| is_name_byte(**byte)).count();
            let (handle, suffix) =
                written.split_at(if written.get(name_end) == Some(&b'!') { name_end + 1 } else { 1 });
            let prefix = match (handles.iter().find(|(declared, _)| *declared == handle), handle) {
                _ if suffix.is_empty() && handle != b"!" => return Err(self.bad_token("did not find expected tag URI")),
                (Some((_, prefix)), _) => *prefix,
                (None, b"!") => handle,
                (None, b"!!") => CORE_PREFIX,
                (None, _) => return Err(self.misplaced("found undefined tag handle")),
            };
            [prefix, suffix].concat()
        };
        if !self.is_separator(self.at) {
            return Err(self.bad_token("did not find expected whitespace or line break"));
        }
        Ok(match full.strip_prefix(CORE_PREFIX).unwrap_or_default() {
            b"str" => Tag::Str,
            b"bool" => Tag::Bool,
            b"int" => Tag::Int,
            b"float" => Tag::Float,
            b"null" => Tag::Null,
            b"timestamp" => Tag::Timestamp,
            b"binary" => Tag::Binary,
            b"merge" => Tag::Merge,
            _ => Tag::Other,
        })
    }
}
