//! Quantities in CEL, where more shows than their amount.
//!
//! The server holds a quantity as 64-bit digits and a power of ten where it can, and as a large decimal number otherwise.
//! `isInteger` and `asInteger` look at that form and not at the amount, so `1000m`, `1.0` and `1.5Gi` are no integers.

use crate::kube::quantity::{Notation, Quantity};

/// A quantity as `resource.Quantity` holds it. Two are equal if their amounts are.
#[derive(Clone, Copy, Debug)]
pub(super) struct CelQuantity {
    pub amount: Quantity,
    /// `None` for one that the server holds as a large number.
    compact: Option<Compact>,
}

/// `digits` times ten to the power of `scale`.
#[derive(Clone, Copy, Debug)]
struct Compact {
    digits: i64,
    scale: i64,
}

impl PartialEq for CelQuantity {
    fn eq(&self, other: &CelQuantity) -> bool {
        self.amount == other.amount
    }
}

impl CelQuantity {
    pub fn from_whole(number: i64) -> CelQuantity {
        CelQuantity { amount: Quantity::from_whole(number), compact: Some(Compact { digits: number, scale: 0 }) }
    }

    pub fn parse(text: &str) -> Option<CelQuantity> {
        let notation = Notation::read(text)?;
        Some(CelQuantity { amount: notation.amount(), compact: Compact::of(&notation) })
    }

    pub fn plus(self, other: CelQuantity) -> CelQuantity {
        let compact = self.compact.zip(other.compact).and_then(|(own, other)| own.plus(other));
        CelQuantity { amount: Quantity(self.amount.0.saturating_add(other.amount.0)), compact }
    }

    pub fn negated(self) -> CelQuantity {
        let compact = self.compact.and_then(|own| Some(Compact { digits: own.digits.checked_neg()?, ..own }));
        CelQuantity { amount: Quantity(self.amount.0.saturating_neg()), compact }
    }

    /// The number that `Quantity.AsInt64` gives.
    pub fn as_integer(self) -> Option<i64> {
        self.compact?.digits_at_scale(0)
    }
}

impl Compact {
    /// `ParseQuantity` chooses this form by counting digits, and is cautious with binary suffixes: `1Pi` does not get it.
    fn of(notation: &Notation<'_>) -> Option<Compact> {
        let Notation { is_negative, whole, fraction, power_of_two, power_of_ten } = *notation;
        let is_binary = power_of_two > 0;
        let whole = whole.trim_start_matches('0');
        let length = whole.len().max(1) + fraction.len();
        let fits =
            if is_binary { fraction.is_empty() && length + power_of_two as usize * 3 / 10 <= 14 } else { length <= 18 };
        let scale = power_of_ten - fraction.len() as i64;
        if !fits || scale < -9 {
            return None;
        }

        let digits = format!("0{whole}{fraction}").parse::<i64>().ok()?.checked_mul(1 << power_of_two)?;
        Some(Compact { digits: if is_negative { -digits } else { digits }, scale })
    }

    /// The sum has the finer scale of the two, unless one of them is zero.
    fn plus(self, other: Compact) -> Option<Compact> {
        match (self.digits, other.digits) {
            (_, 0) => Some(self),
            (0, _) => Some(other),
            _ => {
                let scale = self.scale.min(other.scale);
                Some(Compact {
                    digits: self.digits_at_scale(scale)?.checked_add(other.digits_at_scale(scale)?)?,
                    scale,
                })
            }
        }
    }

    /// `None` if that scale is coarser than its own, or the digits overflow.
    fn digits_at_scale(self, scale: i64) -> Option<i64> {
        let steps = u32::try_from(self.scale - scale).ok()?;
        if self.digits == 0 { Some(0) } else { self.digits.checked_mul(10_i64.checked_pow(steps)?) }
    }
}
