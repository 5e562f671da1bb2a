//! Numbers as Go's `strconv` reads and writes them.

use std::fmt::{LowerExp, Write};

/// `strconv.ParseInt(text, 0, ..)` without its range check: a sign, then `0x`, `0o`, `0b`, a leading zero for
/// octal, or decimal. Underscores may separate digits.
pub fn parse_integer(text: &[u8]) -> Option<i128> {
    let (negative, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned {
        [b'0', b'x' | b'X', rest @ ..] => (16, rest),
        [b'0', b'o' | b'O', rest @ ..] => (8, rest),
        [b'0', b'b' | b'B', rest @ ..] => (2, rest),
        [b'0', ..] => (8, unsigned),
        [b'_', ..] => return None,
        _ => (10, unsigned),
    };
    if digits.last().is_none_or(|last| *last == b'_') || digits.windows(2).any(|pair| pair == b"__") {
        return None;
    }
    let mut magnitude: u64 = 0;
    for digit in digits.iter().filter(|byte| **byte != b'_') {
        magnitude = magnitude.checked_mul(radix.into())?.checked_add(char::from(*digit).to_digit(radix)?.into())?;
    }
    Some(if negative { -i128::from(magnitude) } else { magnitude.into() })
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// `strconv.ParseFloat`: decimal or hexadecimal, `inf` and `nan`. A number too large for a float is refused.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let (negative, unsigned) = split_sign(text);
    let hexadecimal = matches!(unsigned, [b'0', b'x' | b'X', ..]);
    let is_digit = |at: Option<usize>| match at.and_then(|at| unsigned.get(at)) {
        Some(byte) if hexadecimal => byte.is_ascii_hexdigit() || at == Some(1),
        Some(byte) => byte.is_ascii_digit(),
        None => false,
    };
    if memchr::memchr_iter(b'_', unsigned).any(|at| !is_digit(at.checked_sub(1)) || !is_digit(Some(at + 1))) {
        return None;
    }
    let bare = std::str::from_utf8(unsigned).ok()?.replace('_', "");
    let magnitude = match bare.bytes().next()? {
        _ if hexadecimal => parse_hexadecimal(&bare[2..]).filter(|float| float.is_finite())?,
        b'i' | b'I' => bare.parse().ok()?,
        b'n' | b'N' if unsigned.len() == text.len() => bare.parse().ok()?,
        b'.' | b'0'..=b'9' => bare.parse::<f64>().ok().filter(|float| float.is_finite())?,
        _ => return None,
    };
    Some(if negative { -magnitude } else { magnitude })
}

fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = whole.chars().chain(fraction.chars());
    let value = digits.try_fold(0.0, |sum: f64, digit| Some(sum * 16.0 + f64::from(digit.to_digit(16)?)))?;
    let scale = exponent.parse::<i32>().ok()?.checked_sub(i32::try_from(fraction.len() * 4).ok()?)?;
    Some(value * 2f64.powi(scale))
}

/// Decimal digits, and the power of ten of the first: 1234.5 is `12345` and 3.
pub struct Digits {
    pub negative: bool,
    pub digits: String,
    pub exponent: i32,
}

impl Digits {
    /// The fewest digits that read back as the same finite number.
    pub fn shortest(float: impl LowerExp) -> Digits {
        Digits::read(&format!("{float:e}"))
    }

    /// A finite number rounded to `count` digits, which is at least one.
    pub fn rounded(float: f64, count: usize) -> Digits {
        // No float has more digits than this, and Rust's formatter takes only a 16-bit precision.
        const EXACT: usize = 800;
        let mut read = Digits::read(&format!("{float:.*e}", count.min(EXACT) - 1));
        read.digits.extend(std::iter::repeat_n('0', count.saturating_sub(EXACT)));
        read
    }

    fn read(scientific: &str) -> Digits {
        let (mantissa, exponent) = scientific.split_once('e').expect("a finite float has an exponent");
        Digits {
            negative: mantissa.starts_with('-'),
            digits: mantissa.chars().filter(char::is_ascii_digit).collect(),
            exponent: exponent.parse().expect("an exponent is an integer"),
        }
    }

    /// `1.2345e+03`
    pub fn scientific(&self) -> String {
        let (first, rest) = self.digits.split_at(1);
        let mut text =
            [if self.negative { "-" } else { "" }, first, if rest.is_empty() { "" } else { "." }, rest].concat();
        write!(text, "e{:+03}", self.exponent).expect("a string accepts any text");
        text
    }

    /// `1234.5`
    pub fn positional(&self) -> String {
        let sign = if self.negative { "-" } else { "" };
        let zeros = |count: usize| "0".repeat(count);
        match usize::try_from(self.exponent + 1) {
            Ok(whole) if whole >= self.digits.len() => [sign, &self.digits, &zeros(whole - self.digits.len())].concat(),
            Ok(whole) if whole > 0 => [sign, &self.digits[..whole], ".", &self.digits[whole..]].concat(),
            _ => [sign, "0.", &zeros((-self.exponent - 1) as usize), &self.digits].concat(),
        }
    }

    /// Scientific below 1e-4 and from `10^limit`, as `%g` chooses.
    pub fn general(&self, limit: i32) -> String {
        if self.exponent < -4 || self.exponent >= limit { self.scientific() } else { self.positional() }
    }
}

/// Go's name for a float that is no number.
pub fn non_finite(float: f64) -> Option<&'static str> {
    match float {
        f64::INFINITY => Some("+Inf"),
        f64::NEG_INFINITY => Some("-Inf"),
        _ => float.is_nan().then_some("NaN"),
    }
}

/// The float as an integer, if it prints as one in every notation: whole, below a million, and not `-0`.
#[inline]
pub fn small_integer(float: f64) -> Option<i64> {
    let whole = float as i64;
    ((whole as f64).to_bits() == float.to_bits() && whole.unsigned_abs() < 1_000_000).then_some(whole)
}

/// A float as Go prints it by default: `999999`, `1e+06`, `1e-05`.
pub fn format_float(float: f64) -> String {
    match (small_integer(float), non_finite(float)) {
        (Some(whole), _) => itoa::Buffer::new().format(whole).to_owned(),
        (_, Some(name)) => name.to_owned(),
        _ => Digits::shortest(float).general(6),
    }
}

/// The same at single precision, which is how sigs.k8s.io/yaml turns a float into a key or a string field.
pub fn format_single(float: f64) -> String {
    let single = float as f32;
    non_finite(single.into()).map_or_else(|| Digits::shortest(single).general(6), str::to_owned)
}

pub fn write_integer(out: &mut Vec<u8>, integer: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_switch_to_an_exponent_at_a_million() {
        let printed = [999999.0, 1e6, 1234567.0, 0.0001, 0.00001, -0.0, 123456.7, 1e100].map(format_float);
        assert_eq!(printed, ["999999", "1e+06", "1.234567e+06", "0.0001", "1e-05", "-0", "123456.7", "1e+100"]);
    }

    #[test]
    fn integers_take_go_prefixes() {
        let read = |text: &str| parse_integer(text.as_bytes());
        assert_eq!(["0x1F", "-017", "0b11", "1_000", "0", "0_7"].map(read), [31, -15, 3, 1000, 0, 7].map(Some));
        assert_eq!(["", "08", "0x", "_1", "1_", "1__0", "1.0", "18446744073709551616"].map(read), [None; 8]);
    }

    #[test]
    fn floats_take_go_forms() {
        let read = |text: &str| parse_float(text.as_bytes());
        assert_eq!(["0x1p4", "1_0.2_5", ".5", "-Inf"].map(read), [16.0, 10.25, 0.5, f64::NEG_INFINITY].map(Some));
        assert_eq!(["0x10", "1e999", "+nan", "--1", "1_.0", ""].map(read), [None; 6]);
    }
}
