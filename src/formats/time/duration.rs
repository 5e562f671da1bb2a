//! Go's `time.Duration` and its notation, `1h30m0.5s`.

use std::fmt;

use crate::model::{Result, error};

/// Nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Duration(pub i64);

const UNITS: [(&str, i64); 8] = [
    ("h", Duration::HOUR.0),
    ("m", Duration::MINUTE.0),
    ("s", Duration::SECOND.0),
    ("ms", 1_000_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("us", 1_000),
    ("ns", 1),
];

impl Duration {
    pub const SECOND: Duration = Duration(1_000_000_000);
    pub const MINUTE: Duration = Duration(60 * Duration::SECOND.0);
    pub const HOUR: Duration = Duration(60 * Duration::MINUTE.0);

    pub fn saturating(nanos: i128) -> Duration {
        Duration(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    pub fn parse(text: &str) -> Result<Duration> {
        let invalid = || error!("time: invalid duration {text:?}");
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        if rest == "0" {
            return Ok(Duration(0));
        }
        let split_where = |text, ends: fn(char) -> bool| str::split_at(text, text.find(ends).unwrap_or(text.len()));
        let mut total: i128 = 0;
        loop {
            let (whole, after) = split_where(rest, |next| !next.is_ascii_digit());
            let (fraction, after) =
                after.strip_prefix('.').map_or(("", after), |after| split_where(after, |next| !next.is_ascii_digit()));
            if whole.is_empty() && fraction.is_empty() {
                return Err(invalid());
            }
            let unit;
            (unit, rest) = split_where(after, |next| next == '.' || next.is_ascii_digit());
            let (_, unit) = UNITS.into_iter().find(|(name, _)| *name == unit).ok_or_else(|| match unit {
                "" => error!("time: missing unit in duration {text:?}"),
                _ => error!("time: unknown unit {unit:?} in duration {text:?}"),
            })?;
            let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().map_err(|_| invalid())? };
            // Go takes the digits that fit 63 bits, and scales them as floats.
            let (mut digits, mut scale) = (0i64, 1.0);
            for digit in fraction.bytes() {
                let Some(more) = digits.checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into())) else {
                    break;
                };
                (digits, scale) = (more, scale * 10.0);
            }
            total += i128::from(whole) * i128::from(unit) + (digits as f64 * (unit as f64 / scale)) as i128;
            let signed = i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| invalid())?;
            if rest.is_empty() {
                return Ok(Duration(signed));
            }
        }
    }

    /// Towards zero.
    pub fn truncate(self, unit: Duration) -> Duration {
        if unit.0 > 0 { Duration(self.0 - self.0 % unit.0) } else { self }
    }

    /// Halves go away from zero.
    pub fn round(self, unit: Duration) -> Duration {
        if unit.0 <= 0 {
            return self;
        }
        let (nanos, unit) = (i128::from(self.0), i128::from(unit.0));
        Duration::saturating((nanos + nanos.signum() * (unit / 2)) / unit * unit)
    }

    pub fn in_units(self, unit: Duration) -> f64 {
        (self.0 / unit.0) as f64 + (self.0 % unit.0) as f64 / unit.0 as f64
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0.unsigned_abs();
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        let mut rest = total;
        for (name, unit) in [("h", Duration::HOUR.0 as u64), ("m", Duration::MINUTE.0 as u64)] {
            if total >= unit {
                write!(f, "{}{name}", rest / unit)?;
                rest %= unit;
            }
        }
        let (name, places) = match total {
            1..1_000 => ("ns", 0),
            1_000..1_000_000 => ("µs", 3),
            1_000_000..1_000_000_000 => ("ms", 6),
            _ => ("s", 9),
        };
        let unit = 10u64.pow(places as u32);
        let fraction = format!(".{:0places$}", rest % unit);
        write!(f, "{}{}{name}", rest / unit, fraction.trim_end_matches(['0', '.']))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_back() {
        for text in ["0s", "1ns", "1.5µs", "-20ms", "1m0s", "1h0m0.5s", "-2562047h47m16.854775808s"] {
            assert_eq!(Duration::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(Duration::parse("+.5h1.m").unwrap().to_string(), "31m0s");
        for text in ["", "-", "1", "1d", ".s", "1h 1m", "2562048h"] {
            assert!(Duration::parse(text).is_err(), "{text}");
        }
    }
}
