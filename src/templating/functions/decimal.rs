//! The exact decimal arithmetic behind `addf` and its kin, with the results of shopspring/decimal.

use dashu_int::IBig;
use dashu_int::ops::{Abs, BitTest};

use crate::formats::number::{Digits, format_float};
use crate::model::{Result, bail};

const QUOTIENT_PLACES: i64 = 16;

/// `digits × 10^exponent`
pub struct Decimal {
    digits: IBig,
    exponent: i64,
}

impl Decimal {
    /// The shortest decimal that reads back as `float`.
    pub fn new(float: f64) -> Result<Decimal> {
        if !float.is_finite() {
            bail!("cannot calculate with {}", format_float(float));
        }
        let Digits { negative, digits, exponent } = Digits::shortest(float);
        let magnitude: i64 = digits.parse().expect("a float has at most 17 digits");
        let exponent = i64::from(exponent) + 1 - digits.len() as i64;
        Ok(Decimal { digits: if negative { -magnitude } else { magnitude }.into(), exponent })
    }

    /// About how many digits it takes to write the number out.
    pub fn length(&self) -> usize {
        self.digits.bit_len() / 3 + self.exponent.unsigned_abs() as usize
    }

    fn digits_at(&self, exponent: i64) -> IBig {
        &self.digits * IBig::from(10).pow((self.exponent - exponent) as usize)
    }

    pub fn plus(self, other: Decimal) -> Result<Decimal> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Decimal { digits: self.digits_at(exponent) + other.digits_at(exponent), exponent })
    }

    pub fn minus(self, other: Decimal) -> Result<Decimal> {
        self.plus(Decimal { digits: -other.digits, ..other })
    }

    pub fn times(self, other: Decimal) -> Result<Decimal> {
        Ok(Decimal { digits: self.digits * other.digits, exponent: self.exponent + other.exponent })
    }

    /// Halves in the last place go away from zero.
    pub fn divided_by(mut self, other: Decimal) -> Result<Decimal> {
        if other.digits.is_zero() {
            bail!("decimal division by 0");
        }
        self.exponent += QUOTIENT_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let (dividend, divisor) = (self.digits_at(exponent), other.digits_at(exponent));
        let (sign, divisor) = (dividend.signum() * divisor.signum(), divisor.abs());
        Ok(Decimal { digits: sign * ((dividend.abs() * 2 + &divisor) / (divisor * 2)), exponent: -QUOTIENT_PLACES })
    }

    pub fn to_float(&self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().expect("digits and an exponent")
    }
}
