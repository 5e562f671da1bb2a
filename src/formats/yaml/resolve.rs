//! Which type a scalar's spelling has.

use data_encoding::BASE64;

use crate::formats::{json, number};
use crate::model::{Result, Style, Tag, Value, Written, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    /// go-yaml v2: `y`, `yes` and `on` are booleans.
    Yaml11,
    /// go-yaml v3: only `true` and `false` are. Numbers are read as in 1.1.
    Yaml12,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolved {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Float(f64),
    Timestamp,
    Str,
}

#[inline(always)]
pub fn resolve_plain(text: &[u8], schema: Schema) -> Resolved {
    match text {
        [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => resolve_numeric(text),
        _ if text.len() > 5 => Resolved::Str,
        _ => resolve_word(text, schema),
    }
}

fn resolve_word(text: &[u8], schema: Schema) -> Resolved {
    match text {
        b"" | b"~" | b"null" | b"Null" | b"NULL" => Resolved::Null,
        b"true" | b"True" | b"TRUE" => Resolved::Bool(true),
        b"false" | b"False" | b"FALSE" => Resolved::Bool(false),
        _ if schema == Schema::Yaml12 => Resolved::Str,
        b"y" | b"Y" | b"yes" | b"Yes" | b"YES" | b"on" | b"On" | b"ON" => Resolved::Bool(true),
        b"n" | b"N" | b"no" | b"No" | b"NO" | b"off" | b"Off" | b"OFF" => Resolved::Bool(false),
        _ => Resolved::Str,
    }
}

fn resolve_numeric(text: &[u8]) -> Resolved {
    match text {
        b".nan" | b".NaN" | b".NAN" => return Resolved::Float(f64::NAN),
        b".inf" | b".Inf" | b".INF" | b"+.inf" | b"+.Inf" | b"+.INF" => return Resolved::Float(f64::INFINITY),
        b"-.inf" | b"-.Inf" | b"-.INF" => return Resolved::Float(f64::NEG_INFINITY),
        [b'.', ..] => return number::parse_float(text).map_or(Resolved::Str, Resolved::Float),
        [_, _, _, _, b'-', ..] if is_timestamp(text) => return Resolved::Timestamp,
        _ => {}
    }
    let stripped: Vec<u8>;
    let mut bare = text;
    if text.contains(&b'_') {
        stripped = text.iter().copied().filter(|byte| *byte != b'_').collect();
        bare = &stripped;
    }
    let integer = number::parse_integer(bare);
    if let Some(signed) = integer.and_then(|integer| i64::try_from(integer).ok()) {
        return Resolved::Int(signed);
    }
    if let Some(unsigned) = integer.and_then(|integer| u64::try_from(integer).ok()).filter(|_| bare[0] != b'+') {
        return Resolved::Uint(unsigned);
    }
    let is_decimal = bare.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
    is_decimal.then(|| number::parse_float(bare)).flatten().map_or(Resolved::Str, Resolved::Float)
}

/// A date, alone or with a time: after `T` with a zone, or after a space with none.
fn is_timestamp(text: &[u8]) -> bool {
    fn field(rest: &mut &[u8], digits: std::ops::RangeInclusive<usize>, then: &[u8]) -> Option<i16> {
        let count = rest.iter().take(*digits.end()).take_while(|byte| byte.is_ascii_digit()).count();
        let value = rest[..count].iter().fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0'));
        *rest = rest[count..].strip_prefix(then)?;
        digits.contains(&count).then_some(value)
    }
    let check = |mut rest: &[u8]| {
        let rest = &mut rest;
        let (year, month, day) = (field(rest, 4..=4, b"-")?, field(rest, 1..=2, b"-")?, field(rest, 1..=2, b"")?);
        jiff::civil::Date::new(year, month as i8, day as i8).ok()?;
        let Some((&separator, time)) = rest.split_first() else { return Some(true) };
        *rest = if separator == b' ' { time.trim_ascii_start() } else { time };
        let (hour, minute, second) = (field(rest, 1..=2, b":")?, field(rest, 1..=2, b":")?, field(rest, 1..=2, b"")?);
        if let [b'.' | b',', b'0'..=b'9', ..] = rest {
            *rest = &rest[1 + rest[1..].iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        }
        let zone_fits = match (separator, *rest) {
            (b' ', b"") | (b'T' | b't', b"Z") => true,
            (b'T' | b't', [b'+' | b'-', offset @ ..]) => {
                *rest = offset;
                field(rest, 2..=2, b":")? <= 24 && field(rest, 2..=2, b"")? <= 60 && rest.is_empty()
            }
            _ => false,
        };
        Some(zone_fits && hour < 24 && minute < 60 && second < 60)
    };
    check(text) == Some(true)
}

/// A scalar's value. Timestamps stay strings, as written.
#[inline]
pub fn resolve_scalar(text: &[u8], style: Style, tag: Tag, schema: Schema) -> Result<Value> {
    let resolved = match tag {
        Tag::None | Tag::Undecided if style == Style::Plain => resolve_plain(text, schema),
        Tag::None | Tag::Undecided | Tag::Str | Tag::Merge | Tag::Other => Resolved::Str,
        Tag::Binary => return decode_binary(text),
        _ => resolve_tagged(text, tag, schema)?,
    };
    Ok(match resolved {
        Resolved::Null => Value::Null,
        Resolved::Bool(flag) => Value::Bool(flag),
        Resolved::Int(integer) => Value::Int(integer),
        Resolved::Uint(integer) => Value::Uint(integer),
        Resolved::Float(float) => Value::Float(float),
        Resolved::Timestamp | Resolved::Str => Value::Str(text.into()),
    })
}

/// The value of a scalar that was read verbatim, as go-yaml v3 types it.
pub fn resolve_written(written: &Written) -> Result<Value> {
    resolve_scalar(&written.text, written.style, written.tag, Schema::Yaml12)
}

fn resolve_tagged(text: &[u8], tag: Tag, schema: Schema) -> Result<Resolved> {
    Ok(match (tag, resolve_plain(text, schema)) {
        (Tag::Float, Resolved::Int(integer)) => Resolved::Float(integer as f64),
        (Tag::Null, found @ Resolved::Null)
        | (Tag::Bool, found @ Resolved::Bool(_))
        | (Tag::Int, found @ (Resolved::Int(_) | Resolved::Uint(_)))
        | (Tag::Float, found @ Resolved::Float(_))
        | (Tag::Timestamp, found @ Resolved::Timestamp) => found,
        _ => bail!("the value does not fit its tag `!!{}`", format!("{tag:?}").to_lowercase()),
    })
}

fn decode_binary(text: &[u8]) -> Result<Value> {
    let joined: Vec<u8> = text.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r')).collect();
    let bytes = BASE64.decode(&joined).map_err(|_| error!("!!binary value contains invalid base64 data"))?;
    Ok(Value::Str(json::to_valid_utf8(&bytes).into()))
}
