//! JSON as Go's `encoding/json` reads and writes it. What Go accepts and serde_json does not (lone surrogates,
//! bytes that are not UTF-8), and the wording of Go's errors, can reach a chart's output.

use std::sync::Arc;

use super::number::{self, Digits};
use super::{scan, yaml};
use crate::model::{Limit, Limits, Map, Result, Source, Span, Text, Value, bail, error};

/// How to write JSON. A map's keys are always sorted by their bytes.
#[derive(Clone, Copy)]
pub struct Formatting {
    /// Write `<`, `>` and `&` as `\u` escapes, which is Go's default.
    pub escape_html: bool,
    /// One entry on a line, indented by two.
    pub pretty: bool,
}

impl Formatting {
    /// `json.Marshal`
    pub const GO: Formatting = Formatting { escape_html: true, pretty: false };
    pub const RAW: Formatting = Formatting { escape_html: false, pretty: false };
    pub const READABLE: Formatting = Formatting { escape_html: false, pretty: true };
}

/// Appends `value`. It fails on a float that is no number.
pub fn write(out: &mut Vec<u8>, value: &Value, formatting: Formatting) -> Result<()> {
    write_nested(out, value, formatting, 0)
}

pub fn to_bytes(value: &Value, formatting: Formatting) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    write(&mut out, value, formatting).map(|()| out)
}

/// A value for a message or a table, where JSON tells `"3"` from `3`. It is empty if JSON cannot hold the value.
pub fn on_one_line(value: &Value) -> String {
    String::from_utf8_lossy(&to_bytes(value, Formatting::RAW).unwrap_or_default()).into_owned()
}

/// A whole output for people and programs: indented, with a final newline.
pub fn to_document(value: &Value) -> Result<Vec<u8>> {
    Ok([to_bytes(value, Formatting::READABLE)?, b"\n".into()].concat())
}

fn write_nested(out: &mut Vec<u8>, value: &Value, formatting: Formatting, depth: usize) -> Result<()> {
    let new_line = |out: &mut Vec<u8>, depth: usize| {
        if formatting.pretty {
            out.push(b'\n');
            out.resize(out.len() + 2 * depth, b' ');
        }
    };
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
        Value::Int(integer) => number::write_integer(out, *integer),
        Value::Uint(integer) => number::write_integer(out, *integer),
        Value::Float(float) => out.extend_from_slice(format_float(*float)?.as_bytes()),
        Value::Str(text) => write_string(out, text, formatting.escape_html),
        Value::Written(written) => write_nested(out, &yaml::resolve_written(written)?, formatting, depth)?,
        Value::List(items) if items.is_empty() => out.extend_from_slice(b"[]"),
        Value::Map(map) if map.is_empty() => out.extend_from_slice(b"{}"),
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                out.push(if index == 0 { b'[' } else { b',' });
                new_line(out, depth + 1);
                write_nested(out, item, formatting, depth + 1)?;
            }
            new_line(out, depth);
            out.push(b']');
        }
        Value::Map(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            if !map.is_struct() {
                entries.sort_unstable_by_key(|(key, _)| *key);
            }
            for (index, (key, item)) in entries.into_iter().enumerate() {
                out.push(if index == 0 { b'{' } else { b',' });
                new_line(out, depth + 1);
                write_string(out, key, formatting.escape_html);
                out.extend_from_slice(if formatting.pretty { b": " } else { b":" });
                write_nested(out, item, formatting, depth + 1)?;
            }
            new_line(out, depth);
            out.push(b'}');
        }
    }
    Ok(())
}

/// With an exponent below 1e-6 and from 1e21.
pub fn format_float(float: f64) -> Result<String> {
    if let Some(name) = number::non_finite(float) {
        bail!("json: unsupported value: {name}");
    }
    if float == 0.0 || (1e-6..1e21).contains(&float.abs()) {
        return Ok(float.to_string());
    }
    Ok(Digits::shortest(float).scientific().replace("e-0", "e-"))
}

pub fn write_string(out: &mut Vec<u8>, text: &[u8], escape_html: bool) {
    let needs_a_look = |block: scan::Block| {
        let is_markup = block.is(b'<') | block.is(b'>') | block.is(b'&');
        !block.is_between(b' ', 0x7f) | block.is(b'"') | block.is(b'\\') | is_markup
    };
    out.push(b'"');
    let mut at = 0;
    while at < text.len() {
        let end = scan::until(text, at, needs_a_look);
        out.extend_from_slice(&text[at..end]);
        let (character, length) = bstr::decode_utf8(&text[end..]);
        // Go takes each byte that is not UTF-8 by itself.
        at = end + character.map_or(1, |_| length);
        match character {
            None if length == 0 => {}
            None => out.extend_from_slice(br"\ufffd"),
            Some('"' | '\\') => out.extend_from_slice(&[b'\\', text[end]]),
            Some('\n') => out.extend_from_slice(br"\n"),
            Some('\r') => out.extend_from_slice(br"\r"),
            Some('\t') => out.extend_from_slice(br"\t"),
            Some('\x08') => out.extend_from_slice(br"\b"),
            Some('\x0c') => out.extend_from_slice(br"\f"),
            Some('<' | '>' | '&') if !escape_html => out.push(text[end]),
            Some(odd @ ('\0'..='\x1f' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')) => {
                out.extend_from_slice(format!("\\u{:04x}", u32::from(odd)).as_bytes());
            }
            Some(_) => out.extend_from_slice(&text[end..at]),
        }
    }
    out.push(b'"');
}

/// What a number becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    /// Always a float, as in Go's `any`.
    Floats,
    /// An integer where it is written as one and fits, as Kubernetes reads objects.
    Exact,
}

/// Reads a text that holds one value. The messages are Go's.
pub fn read(text: &[u8], numbers: Numbers, limits: &Limits) -> Result<Value> {
    Reader::new(text, numbers, limits).whole()
}

/// The same for a file, so that an error points into it.
pub fn read_file(source: &Arc<Source>, numbers: Numbers, limits: &Limits) -> Result<Value> {
    let mut reader = Reader::new(&source.bytes, numbers, limits);
    reader.whole().map_err(|error| error.prefixed("invalid JSON").at(source.place(reader.at..reader.at + 1)))
}

/// Reads the value at the start of a text, and tells how many bytes it took.
pub fn read_prefix(text: &[u8], numbers: Numbers, limits: &Limits) -> Result<(Value, usize)> {
    let mut reader = Reader::new(text, numbers, limits);
    Ok((reader.value(0)?, reader.at))
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    numbers: Numbers,
    limits: &'a Limits,
    /// The entries of the maps that are open, so that each map is allocated once, at its final size.
    entries: Vec<(Text, Value, Span)>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a [u8], numbers: Numbers, limits: &'a Limits) -> Self {
        Reader { text, at: 0, numbers, limits, entries: Vec::new() }
    }

    fn whole(&mut self) -> Result<Value> {
        let value = self.value(0)?;
        if self.next_token().is_some() { self.unexpected("after top-level value") } else { Ok(value) }
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline]
    fn next_token(&mut self) -> Option<u8> {
        if self.peek()? <= b' ' {
            self.at = scan::past_white_space(self.text, self.at);
        }
        self.peek()
    }

    #[inline]
    fn take(&mut self, token: u8) -> bool {
        let found = self.next_token() == Some(token);
        self.at += usize::from(found);
        found
    }

    #[cold]
    fn unexpected<T>(&self, context: &str) -> Result<T> {
        let shown = match self.peek() {
            // Go ends the input with a space, which is at fault inside a word, a number or an escape.
            None if ["numeric", "in literal", "escape"].iter().any(|word| context.contains(word)) => " ".to_owned(),
            None => bail!("unexpected end of JSON input"),
            Some(b'"') => "\"".to_owned(),
            Some(byte @ 0xa1..) => char::from(byte).to_string(),
            Some(byte) => byte.escape_ascii().to_string(),
        };
        bail!("invalid character '{shown}' {context}")
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        self.limits.check(Limit::Depth, depth, "JSON is nested")?;
        match self.next_token() {
            Some(b'{') => self.object(depth),
            Some(b'[') => self.array(depth),
            Some(b'"') => self.string().map(Value::Str),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word("true", Value::Bool(true)),
            Some(b'f') => self.word("false", Value::Bool(false)),
            Some(b'n') => self.word("null", Value::Null),
            _ => self.unexpected("looking for beginning of value"),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Value> {
        self.at += 1;
        let first = self.entries.len();
        while !self.take(b'}') {
            if self.entries.len() > first && !self.take(b',') {
                return self.unexpected("after object key:value pair");
            }
            if self.next_token() != Some(b'"') {
                return self.unexpected("looking for beginning of object key string");
            }
            let key = self.string()?;
            if !self.take(b':') {
                return self.unexpected("after object key");
            }
            let value = self.value(depth + 1)?;
            self.entries.push((key, value, Span::default()));
        }
        Ok(Map::from_entries(self.entries.drain(first..)).into())
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.take(b']') {
            if !items.is_empty() && !self.take(b',') {
                return self.unexpected("after array element");
            }
            items.push(self.value(depth + 1)?);
        }
        Ok(items.into())
    }

    fn word(&mut self, word: &str, value: Value) -> Result<Value> {
        for letter in word.bytes() {
            if self.peek() != Some(letter) {
                return self.unexpected(&format!("in literal {word} (expecting '{}')", char::from(letter)));
            }
            self.at += 1;
        }
        Ok(value)
    }

    fn digits(&mut self, context: &str) -> Result<()> {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { self.unexpected(context) } else { Ok(()) }
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.at;
        self.at += usize::from(self.peek() == Some(b'-'));
        match self.peek() {
            Some(b'0') => self.at += 1,
            _ => self.digits("in numeric literal")?,
        }
        if self.peek() == Some(b'.') {
            self.at += 1;
            self.digits("after decimal point in numeric literal")?;
        }
        if matches!(self.peek(), Some(b'e' | b'E')) {
            self.at += 1;
            self.at += usize::from(matches!(self.peek(), Some(b'+' | b'-')));
            self.digits("in exponent of numeric literal")?;
        }
        let spelling = String::from_utf8_lossy(&self.text[start..self.at]);
        if self.numbers == Numbers::Exact
            && let Ok(integer) = spelling.parse().map(Value::Int).or_else(|_| spelling.parse().map(Value::Uint))
        {
            return Ok(integer);
        }
        let float = spelling.parse().ok().filter(|float: &f64| float.is_finite());
        float
            .map(Value::Float)
            .ok_or_else(|| error!("json: cannot unmarshal number {spelling} into Go value of type float64"))
    }

    fn string(&mut self) -> Result<Text> {
        self.at += 1;
        let ends_run = |block: scan::Block| block.is(b'"') | block.is(b'\\') | block.is_between(0, 0x1f);
        let (start, end) =
            (self.at, scan::until(self.text, self.at, |block| ends_run(block) | block.is_between(0x80, 0xff)));
        if self.text.get(end) == Some(&b'"') {
            self.at = end + 1;
            return Ok(self.text[start..end].into());
        }
        let mut unescaped = Vec::new();
        loop {
            let run = &self.text[self.at..scan::until(self.text, self.at, ends_run)];
            self.at += run.len();
            unescaped.extend_from_slice(&to_valid_utf8(run));
            match self.peek() {
                Some(b'"') => break,
                Some(b'\\') => {
                    self.at += 1;
                    unescaped.extend_from_slice(self.escape()?.encode_utf8(&mut [0; 4]).as_bytes());
                }
                _ => return self.unexpected("in string literal"),
            }
        }
        self.at += 1;
        Ok(unescaped.into())
    }

    fn escape(&mut self) -> Result<char> {
        let character = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => return self.unicode_escape(),
            _ => return self.unexpected("in string escape code"),
        };
        self.at += 1;
        Ok(character)
    }

    fn unicode_escape(&mut self) -> Result<char> {
        let first = self.code_unit()?;
        if (0xd800..0xdc00).contains(&first) && self.text[self.at..].starts_with(b"\\u") {
            let before = self.at;
            self.at += 1;
            if let Some(Ok(character)) = char::decode_utf16([first, self.code_unit()?]).next() {
                return Ok(character);
            }
            self.at = before;
        }
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    /// Reads `u` and four hexadecimal digits.
    fn code_unit(&mut self) -> Result<u16> {
        let mut unit = 0;
        for _ in 0..4 {
            self.at += 1;
            match self.peek().and_then(|byte| char::from(byte).to_digit(16)) {
                Some(digit) => unit = unit * 16 + digit as u16,
                None => return self.unexpected("in \\u hexadecimal character escape"),
            }
        }
        self.at += 1;
        Ok(unit)
    }
}

/// Each byte that is not UTF-8 becomes one U+FFFD, as in Go; Rust's own conversion replaces whole runs.
pub fn to_valid_utf8(text: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    if std::str::from_utf8(text).is_ok() {
        return text.into();
    }
    let mut valid = Vec::with_capacity(text.len() + 2);
    for chunk in text.utf8_chunks() {
        valid.extend_from_slice(chunk.valid().as_bytes());
        valid.extend("\u{fffd}".repeat(chunk.invalid().len()).bytes());
    }
    valid.into()
}
