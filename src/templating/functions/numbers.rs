//! Conversions, arithmetic and ranges of numbers. Integers wrap, as in Go.

use std::num::IntErrorKind;

use super::cast::{to_float64, to_int64};
use super::decimal::Decimal;
use super::{Function, Int, Rest, functions};
use crate::formats::number::write_integer;
use crate::model::{Result, Text, bail};
use crate::templating::cells::{List, ListKind, Val};
use crate::templating::{Machine, printf};

pub const FUNCTIONS: &[Function] = functions! {
    "int" => |value: Val| Int(to_int64(&value)),
    "int64" => |value: Val| to_int64(&value),
    "float64" => |value: Val| to_float64(&value),
    "atoi" => |text: Text| Int(parse_decimal(&text)),
    "toDecimal" => from_octal,
    "add1" => |value: Val| to_int64(&value).wrapping_add(1),
    "add" => |values: Rest<Val>| integers(Val::Nil, values, i64::wrapping_add),
    "sub" => |a: Val, b: Val| to_int64(&a).wrapping_sub(to_int64(&b)),
    "mul" => |first: Val, rest: Rest<Val>| integers(first, rest, i64::wrapping_mul),
    "div" => |a: Val, b: Val| divide(a, b, i64::wrapping_div),
    "mod" => |a: Val, b: Val| divide(a, b, i64::wrapping_rem),
    "max" | "biggest" => |first: Val, rest: Rest<Val>| integers(first, rest, i64::max),
    "min" => |first: Val, rest: Rest<Val>| integers(first, rest, i64::min),
    "add1f" => |machine: &mut Machine, value: Val| decimals(machine, value, &[1.0.into()], Decimal::plus),
    "addf" => |machine: &mut Machine, values: Rest<Val>| decimals(machine, Val::Nil, &values.0, Decimal::plus),
    "subf" => |machine: &mut Machine, first: Val, rest: Rest<Val>| decimals(machine, first, &rest.0, Decimal::minus),
    "mulf" => |machine: &mut Machine, first: Val, rest: Rest<Val>| decimals(machine, first, &rest.0, Decimal::times),
    "divf" => |machine: &mut Machine, first: Val, rest: Rest<Val>| decimals(machine, first, &rest.0, Decimal::divided_by),
    "maxf" => |first: Val, rest: Rest<Val>| extreme(first, rest, 1.0),
    "minf" => |first: Val, rest: Rest<Val>| extreme(first, rest, -1.0),
    "floor" => |value: Val| to_float64(&value).floor(),
    "ceil" => |value: Val| to_float64(&value).ceil(),
    "round" => round,
    "until" => |machine: &mut Machine, count: Int| until_step(machine, Int(0), count, Int(count.0.signum())),
    "untilStep" => until_step,
    "seq" => sequence,
};

/// What `strconv.Atoi` returns beside its error: 0 for no number, and the nearest for one that is too large.
pub fn parse_decimal(text: &Text) -> i64 {
    let parsed = text.lossy().parse::<i128>();
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let digits = &digits[..digits.iter().take_while(|byte| byte.is_ascii_digit()).count()];
    // Go stops at the overflow of 64 bits, before it sees what follows.
    let overflows =
        || String::from_utf8_lossy(digits).parse::<u64>().is_err_and(|e| *e.kind() == IntErrorKind::PosOverflow);
    match parsed {
        Ok(wide) => wide.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
        Err(_) if !overflows() => 0,
        Err(_) if text[0] == b'-' => i64::MIN,
        Err(_) => i64::MAX,
    }
}

fn from_octal(machine: &mut Machine, value: Val) -> Result<i64> {
    let text = printf::sprint(&[value], &machine.budget)?;
    Ok(i64::from_str_radix(&String::from_utf8_lossy(&text), 8).unwrap_or(0))
}

fn integers(first: Val, rest: Rest<Val>, combine: fn(i64, i64) -> i64) -> i64 {
    rest.0.iter().map(to_int64).fold(to_int64(&first), combine)
}

fn divide(dividend: Val, divisor: Val, combine: fn(i64, i64) -> i64) -> Result<i64> {
    match to_int64(&divisor) {
        0 => bail!("integer divide by zero"),
        divisor => Ok(combine(to_int64(&dividend), divisor)),
    }
}

fn decimals(
    machine: &Machine,
    first: Val,
    rest: &[Val],
    combine: fn(Decimal, Decimal) -> Result<Decimal>,
) -> Result<f64> {
    let mut result = Decimal::new(to_float64(&first))?;
    for value in rest {
        let next = Decimal::new(to_float64(value))?;
        machine.budget.spend(16 + result.length() + next.length())?;
        result = combine(result, next)?;
    }
    Ok(result.to_float())
}

/// The value furthest in `direction`. As in Go, infinity beats NaN, which beats all else.
fn extreme(first: Val, rest: Rest<Val>, direction: f64) -> f64 {
    let rank = |float: f64| (float * direction == f64::INFINITY, float.is_nan());
    let beats = |a: f64, b: f64| rank(a).cmp(&rank(b)).then((a * direction).total_cmp(&(b * direction))).is_gt();
    rest.0.iter().map(to_float64).fold(to_float64(&first), |best, next| if beats(next, best) { next } else { best })
}

/// A negative number's fraction is below any threshold, so it always goes down.
fn round(value: Val, places: Int, threshold: Rest<f64>) -> f64 {
    let scale = power_of_ten(places.0);
    let scaled = scale * to_float64(&value);
    (if scaled.fract() >= threshold.0.first().copied().unwrap_or(0.5) { scaled.ceil() } else { scaled.floor() }) / scale
}

/// By repeated squaring, whose last bit can differ from that of the C library, and agrees with Go's.
fn power_of_ten(exponent: i64) -> f64 {
    // Powers of five stay finite where those of ten would not, and the powers of two are exact.
    let count = exponent.unsigned_abs().min(400) as u32;
    let squares = std::iter::successors(Some(5f64), |square| Some(square * square)).take(9);
    let fives: f64 = squares.enumerate().filter(|(bit, _)| count >> bit & 1 == 1).map(|(_, square)| square).product();
    let twos = f64::from_bits(u64::from(1023 + count) << 52);
    if exponent < 0 { 1.0 / fives / twos } else { fives * twos }
}

/// From `start` to just before `stop`; nothing if `step` leads away.
fn steps(machine: &Machine, start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64> + use<>> {
    let leads_there = step != 0 && (stop < start) == (step < 0);
    let count = if leads_there { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    machine.budget.allow((count as usize).saturating_mul(size_of::<Val>()))?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn until_step(machine: &mut Machine, start: Int, stop: Int, step: Int) -> Result<List> {
    Ok(List::new(ListKind::Of("[]int"), steps(machine, start.0, stop.0, step.0)?.map(Val::int).collect()))
}

fn sequence(machine: &mut Machine, bounds: Rest<Int>) -> Result<Vec<u8>> {
    let (first, step, last) = match bounds.0[..] {
        [Int(last)] => (1, None, last),
        [Int(first), Int(last)] => (first, None, last),
        [Int(first), Int(step), Int(last)] => (first, Some(step), last),
        _ => return Ok(Vec::new()),
    };
    let (direction, mut out) = (if last < first { -1 } else { 1 }, Vec::new());
    for number in steps(machine, first, last.wrapping_add(direction), step.unwrap_or(direction))? {
        write_integer(&mut out, number);
        out.push(b' ');
    }
    out.pop();
    Ok(out)
}
