//! Go's comparisons. Any two integer types compare; an integer and a float do not.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Function, Rest, functions};
use crate::model::{Error, Result, bail, error};
use crate::templating::Machine;
use crate::templating::cells::{Val, deep_equal};

pub const FUNCTIONS: &[Function] = functions! {
    "eq" => equals_any,
    "ne" => |machine: &mut Machine, a: Val, b: Val| equal(machine, &a, &b).map(|equal| !equal),
    "lt" => |a: Val, b: Val| order(&a, &b).map(|order| order == Some(Ordering::Less)),
    "le" => |a: Val, b: Val| order(&a, &b).map(|order| order.is_some_and(Ordering::is_le)),
    // Go defines these two by negation, which makes them true for NaN.
    "gt" => |a: Val, b: Val| order(&a, &b).map(|order| !order.is_some_and(Ordering::is_le)),
    "ge" => |a: Val, b: Val| order(&a, &b).map(|order| order != Some(Ordering::Less)),
    "deepEqual" => |machine: &mut Machine, a: Val, b: Val| deep_equal(&a, &b, &machine.budget),
};

fn equals_any(machine: &mut Machine, first: Val, others: Rest<Val>) -> Result<bool> {
    if others.0.is_empty() {
        bail!("`eq` takes at least 2 arguments, but got 1");
    }
    for other in &others.0 {
        if equal(machine, &first, other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn equal(machine: &Machine, a: &Val, b: &Val) -> Result<bool> {
    let is_nil = |value: &Val| match value {
        Val::List(list) => list.is_nil(),
        Val::Dict(dict) => dict.kind().is_nil(),
        other => other.is_nil(),
    };
    match (a, b) {
        (Val::Str(a), Val::Str(b)) => Ok(a == b),
        (Val::Bool(a), Val::Bool(b)) => Ok(a == b),
        (Val::Int(..), Val::Int(..)) | (Val::Float(_), Val::Float(_)) => Ok(order(a, b)? == Some(Ordering::Equal)),
        _ if a.is_nil() || b.is_nil() => Ok(is_nil(a) && is_nil(b)),
        _ if a.kind_name() != b.kind_name() => Err(mismatch(a, b)),
        _ if is_nil(a) || is_nil(b) => Ok(is_nil(a) && is_nil(b)),
        (Val::Object(x), Val::Object(y)) if x.is_pointer() => Ok(Rc::ptr_eq(x, y)),
        (Val::Object(_), Val::Object(_)) => deep_equal(a, b, &machine.budget),
        _ => Err(mismatch(a, b).hint("compare lists and maps with `deepEqual`")),
    }
}

fn order(a: &Val, b: &Val) -> Result<Option<Ordering>> {
    match (a, b) {
        (Val::Int(a, a_type), Val::Int(b, b_type)) => Ok(Some(a_type.widen(*a).cmp(&b_type.widen(*b)))),
        (Val::Float(a), Val::Float(b)) => Ok(a.partial_cmp(b)),
        (Val::Str(a), Val::Str(b)) => Ok(Some(a.cmp(b))),
        _ => Err(mismatch(a, b)),
    }
}

#[cold]
fn mismatch(a: &Val, b: &Val) -> Error {
    let error = error!("cannot compare {} with {}", a.describe(), b.describe());
    match (a, b) {
        (Val::Float(_), Val::Int(..)) | (Val::Int(..), Val::Float(_)) => {
            error.hint("a number from a values file is a float64: convert it with `int`")
        }
        (Val::Nil, _) | (_, Val::Nil) => error.hint("set the value, or give a fallback with `default`"),
        (Val::Str(_), _) | (_, Val::Str(_)) => error.hint("convert the other with `toString`"),
        _ => error,
    }
}
