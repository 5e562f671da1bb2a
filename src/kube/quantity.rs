//! Quantities such as `500m` and `2Gi`, as `resource.ParseQuantity` reads them.

use crate::formats::json;
use crate::model::Value;

const NANO: i128 = 1_000_000_000;
/// From 10⁻⁹ upwards, in steps of a thousand.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// From 1 upwards, in steps of 1,024.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount in billionths. Finer ones are rounded up, as Kubernetes does, and ones beyond 10²⁹ are capped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Quantity(pub i128);

impl Quantity {
    pub const ZERO: Quantity = Quantity(0);

    pub fn from_whole(number: i64) -> Quantity {
        Quantity(i128::from(number) * NANO)
    }

    /// The quantity in a field, which may be a string or a number.
    pub fn of(value: &Value) -> Option<Quantity> {
        match value {
            Value::Int(number) => Some(Quantity::from_whole(*number)),
            Value::Uint(number) => Some(Quantity(i128::from(*number) * NANO)),
            Value::Float(number) => Quantity::parse(&json::format_float(*number).ok()?),
            other => Quantity::parse(other.as_str()?.trim()),
        }
    }

    pub fn parse(text: &str) -> Option<Quantity> {
        Notation::read(text).map(|notation| notation.amount())
    }

    /// The amount, if it is a whole number that fits.
    pub fn as_whole(self) -> Option<i64> {
        (self.0 % NANO == 0).then(|| i64::try_from(self.0 / NANO).ok())?
    }

    pub fn as_float(self) -> f64 {
        self.0 as f64 / NANO as f64
    }

    /// The shortest exact spelling, which is how a server hands a quantity back.
    pub fn canonical(self, is_binary: bool) -> String {
        let shortened = |mut amount: i128, base: i128, suffixes: &[&str]| {
            let mut step = 0;
            while amount % base == 0 && step + 1 < suffixes.len() {
                amount /= base;
                step += 1;
            }
            format!("{amount}{}", suffixes[step])
        };
        match self.as_whole() {
            Some(0) => "0".into(),
            Some(whole) if is_binary && whole.unsigned_abs() >= 1024 => shortened(whole.into(), 1024, &BINARY_SUFFIXES),
            _ => shortened(self.0, 1000, &DECIMAL_SUFFIXES),
        }
    }
}

/// The parts in which a quantity is written.
#[derive(Clone, Copy)]
pub(super) struct Notation<'a> {
    pub is_negative: bool,
    /// The digits before the point, and those after it. Either may be empty.
    pub whole: &'a str,
    pub fraction: &'a str,
    /// What the suffix multiplies by. At most one of the two is not zero.
    pub power_of_two: u32,
    pub power_of_ten: i64,
}

impl<'a> Notation<'a> {
    pub fn read(text: &'a str) -> Option<Notation<'a>> {
        if text.is_empty() {
            return None;
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (power_of_two, power_of_ten) = read_suffix(suffix)?;
        Some(Notation { is_negative: text.starts_with('-'), whole, fraction, power_of_two, power_of_ten })
    }

    pub fn amount(&self) -> Quantity {
        // Digits beyond the nineteenth count only by their number.
        let mut mantissa: i128 = 0;
        let mut exponent = self.power_of_ten + 9 - self.fraction.len() as i64;
        for digit in self.whole.bytes().chain(self.fraction.bytes()) {
            if mantissa < 10_i128.pow(18) {
                mantissa = mantissa * 10 + i128::from(digit - b'0');
            } else {
                exponent += 1;
            }
        }

        let scale = 10_i128.saturating_pow(exponent.unsigned_abs().min(40) as u32);
        let amount = mantissa.saturating_mul(1 << self.power_of_two);
        let nanos =
            if exponent >= 0 { amount.saturating_mul(scale) } else { amount / scale + i128::from(amount % scale > 0) };
        Quantity(if self.is_negative { -nanos } else { nanos })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// A suffix as a power of two and a power of ten.
fn read_suffix(suffix: &str) -> Option<(u32, i64)> {
    if let Some(step) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((0, 3 * step as i64 - 9));
    }
    if let Some(step) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((10 * step as u32, 0));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_by_value() {
        let same =
            [("1Gi", "1073741824"), ("0.5", "500m"), ("1e3", "1k"), ("1.5Ki", "1536"), ("0.1n", "1n"), ("+1E", "1e18")];
        for (one, other) in same {
            assert_eq!(Quantity::parse(one).unwrap(), Quantity::parse(other).unwrap(), "{one}");
        }
        assert!(Quantity::parse("1e2000000000") > Quantity::parse("8Ei"));
        for text in ["", "1K", "1GB", "1gi", "1.1.M", "1 Gi", "1e", "three"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn the_canonical_spelling_is_the_shortest() {
        let canonical = |text: &str| Quantity::parse(text).unwrap().canonical(text.ends_with('i'));
        assert_eq!(["1024Mi", "1.5Gi", "0.5", "2000m", "0Gi"].map(canonical), ["1Gi", "1536Mi", "500m", "2", "0"]);
    }
}
