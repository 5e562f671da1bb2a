//! Emptiness, fallbacks, and what a template can learn about a value's type.

use super::{Function, Rest, functions};
use crate::model::Text;
use crate::templating::cells::Val;

pub const FUNCTIONS: &[Function] = functions! {
    "default" => |fallback: Val, given: Rest<Val>| given.0.into_iter().next().filter(Val::is_true).unwrap_or(fallback),
    "empty" => |value: Val| !value.is_true(),
    "coalesce" => |values: Rest<Val>| values.0.into_iter().find(Val::is_true).unwrap_or(Val::Nil),
    "all" => |values: Rest<Val>| values.0.iter().all(Val::is_true),
    "any" => |values: Rest<Val>| values.0.iter().any(Val::is_true),
    "ternary" => |then: Val, otherwise: Val, condition: bool| if condition { then } else { otherwise },
    "typeOf" => |value: Val| value.type_name(),
    "typeIs" => |name: Text, value: Val| name == value.type_name(),
    "typeIsLike" => type_is_like,
    "kindOf" => |value: Val| value.kind_name(),
    "kindIs" => |name: Text, value: Val| name == value.kind_name(),
};

fn type_is_like(name: Text, value: Val) -> bool {
    name == value.type_name() || value.type_name().strip_prefix('*').is_some_and(|pointed_at| name == pointed_at)
}
