//! The lenient conversions of spf13/cast, which Sprig uses wherever it takes any number. They never fail.

use crate::formats::number::{parse_float, parse_integer};
use crate::templating::cells::Val;

pub fn to_int64(value: &Val) -> i64 {
    match value {
        Val::Bool(flag) => (*flag).into(),
        Val::Int(_, int_type) if int_type.name == "time.Duration" => 0,
        Val::Int(integer, _) => *integer,
        // What x86 gives for a float that does not fit, where Rust would saturate.
        Val::Float(float) if float.is_nan() || *float >= 2f64.powi(63) => i64::MIN,
        Val::Float(float) => *float as i64,
        Val::Str(text) => parse_integer(without_zero_decimals(text)).and_then(|wide| wide.try_into().ok()).unwrap_or(0),
        _ => 0,
    }
}

/// `1.00` gives `1`, and so does `1.0.`; `1.50` and `1.` stay.
fn without_zero_decimals(text: &[u8]) -> &[u8] {
    let before = |text: &[u8], end: u8| text.iter().rposition(|byte| *byte != end).map_or(0, |last| last + 1);
    let zeros_end = before(text, b'.');
    let zeros_start = before(&text[..zeros_end], b'0');
    text[..zeros_start].strip_suffix(b".").unwrap_or(text)
}

pub fn to_float64(value: &Val) -> f64 {
    match value {
        Val::Float(float) => *float,
        Val::Str(text) => parse_float(text).unwrap_or(0.0),
        Val::Int(bits, int_type) if int_type.is_unsigned() => *bits as u64 as f64,
        _ => to_int64(value) as f64,
    }
}
