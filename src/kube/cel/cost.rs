//! The cost limit. The library counts nothing but loops, so each operand of an expression is wrapped in a call that
//! charges for its size. A unit is about one value or ten bytes, as on the server.

use std::cell::Cell;

use cel::common::ast::{CallExpr, EntryExpr, Expr, operators};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use crate::model::{Result, error};

const FOR_AN_EXPRESSION: usize = 1_000_000;
const FOR_AN_OBJECT: usize = 10_000_000;
const BYTES_IN_A_UNIT: usize = 10;
/// The server's parser allows 250 levels, and chains of operators count there too.
const DEEPEST: usize = 250;

/// Charges for all of a value.
const BY_WEIGHT: &str = "@weigh";
/// Charges for each item of a collection, but not for what is inside them.
const BY_LENGTH: &str = "@count";
/// Charges for comparing each item of a list with every other.
const BY_PAIRS: &str = "@pair";
/// Charges for the operands of a function whose result can be as large as their product.
const BY_PRODUCT: [&str; 2] = ["@multiplicand", "@multiplier"];

/// Words before a dot that are part of a function's name, and no variable.
const NAMESPACES: [&str; 7] = ["format", "ip", "lists", "optional", "sets", "strings", "cidr"];

thread_local! {
    /// What the running expression may still spend; `None` once it has spent more.
    static REMAINING: Cell<Option<usize>> = const { Cell::new(None) };
    /// The weight of the last first operand of a function that is charged by product.
    static MULTIPLICAND: Cell<usize> = const { Cell::new(0) };
}

/// What the expressions for one object may cost together.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn for_object() -> Budget {
        Budget(Cell::new(FOR_AN_OBJECT))
    }

    /// Runs one expression. `None` if it passes a limit, also where `||` or a loop has swallowed the error.
    pub(super) fn spend_on<T>(&self, evaluate: impl FnOnce() -> T) -> Option<T> {
        let granted = self.0.get().min(FOR_AN_EXPRESSION);
        REMAINING.set(Some(granted));
        let outcome = evaluate();
        let remaining = REMAINING.get();
        self.0.set(self.0.get() - granted + remaining.unwrap_or(0));
        remaining.map(|_| outcome)
    }
}

/// Takes units from the running expression. Returns whether it could afford them.
pub(super) fn charge(units: usize) -> bool {
    let remaining = REMAINING.get().and_then(|remaining| remaining.checked_sub(units));
    REMAINING.set(remaining);
    remaining.is_some()
}

fn weight(value: &dyn Val) -> usize {
    let inside = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_IN_A_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, inner)| weight(key.inner()) + weight(inner.as_ref())).sum()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / BYTES_IN_A_UNIT
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, weight)
    };
    1 + inside
}

fn length(value: &dyn Val) -> usize {
    value.as_sizer().map_or(0, |sizer| sizer.size().into_inner().unsigned_abs() as usize)
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let mut declare_one = |name: &str, price: fn(&dyn Val) -> usize| {
        env.add_overload_with(name, name, vec![DYN_TYPE], move |mut arguments: Vec<CowVal<'_, '_>>| {
            let operand = arguments.pop().expect("the signature has one argument");
            let is_affordable = REMAINING.get().is_some() && charge(price(operand.as_ref()));
            if is_affordable { Ok(operand) } else { Err(ExecutionError::Interrupted) }
        })
    };
    declare_one(BY_WEIGHT, weight)?;
    declare_one(BY_LENGTH, |value| 1 + length(value))?;
    declare_one(BY_PAIRS, |value| weight(value).saturating_mul(1 + length(value) / 2))?;
    declare_one(BY_PRODUCT[0], |value| {
        MULTIPLICAND.set(weight(value));
        MULTIPLICAND.get()
    })?;
    declare_one(BY_PRODUCT[1], |value| weight(value).saturating_mul(MULTIPLICAND.get()))
}

/// Puts the charges into a parsed expression.
pub(super) fn instrument(tree: &mut IdedExpr) -> Result<()> {
    instrument_at(tree, 0)
}

fn instrument_at(tree: &mut IdedExpr, depth: usize) -> Result<()> {
    if depth > DEEPEST {
        return Err(error!("the expression is nested more than {DEEPEST} levels deep"));
    }
    let visit = |inner: &mut IdedExpr, charge: Option<&str>| {
        instrument_at(inner, depth + 1)?;
        charge.into_iter().for_each(|charge| wrap(inner, charge));
        Ok(())
    };
    match &mut tree.expr {
        Expr::Call(call) => {
            let is_namespace =
                |target: &IdedExpr| matches!(&target.expr, Expr::Ident(name) if NAMESPACES.contains(&name.as_str()));
            let is_in_namespace = call.target.as_deref().is_some_and(is_namespace);
            let [first, others] = charges_of(call, is_in_namespace);
            let target = call.target.as_deref_mut().filter(|_| !is_in_namespace);
            let mut operands = target.into_iter().chain(&mut call.args);
            operands.next().map_or(Ok(()), |operand| visit(operand, first))?;
            operands.try_for_each(|operand| visit(operand, others))
        }
        Expr::Comprehension(comprehension) => {
            visit(&mut comprehension.iter_range, Some(BY_LENGTH))?;
            visit(&mut comprehension.accu_init, None)?;
            visit(&mut comprehension.loop_step, None)?;
            visit(&mut comprehension.result, None)
        }
        Expr::List(list) => list.elements.iter_mut().try_for_each(|element| visit(element, Some(BY_WEIGHT))),
        Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
            EntryExpr::MapEntry(entry) => {
                visit(&mut entry.key, Some(BY_WEIGHT)).and(visit(&mut entry.value, Some(BY_WEIGHT)))
            }
            EntryExpr::StructField(field) => visit(&mut field.value, Some(BY_WEIGHT)),
        }),
        Expr::Select(select) => visit(&mut select.operand, None),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Ok(()),
    }
}

/// How a call's first operand is charged, and how the others are.
fn charges_of(call: &CallExpr, is_in_namespace: bool) -> [Option<&'static str>; 2] {
    use operators::{CONDITIONAL, INDEX, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, OPT_INDEX, OPT_SELECT};

    match call.func_name.as_str() {
        CONDITIONAL | INDEX | LOGICAL_AND | LOGICAL_NOT | LOGICAL_OR | OPT_INDEX | OPT_SELECT => [None, None],
        "size" | "hasValue" => [None, None],
        "distinct" => [Some(BY_PAIRS), None],
        "contains" | "equivalent" | "intersects" if is_in_namespace => BY_PRODUCT.map(Some),
        "join" | "replace" => BY_PRODUCT.map(Some),
        _ => [Some(BY_WEIGHT); 2],
    }
}

fn wrap(operand: &mut IdedExpr, charge: &str) {
    // The library finds a macro's accumulator, and the list that is added to it, by their form.
    let is_accumulator = matches!(&operand.expr, Expr::Ident(name) if name.starts_with('@'));
    let is_paid_for = charge == BY_WEIGHT && matches!(operand.expr, Expr::List(_) | Expr::Map(_));
    if !is_accumulator && !is_paid_for {
        let inner = std::mem::take(operand);
        operand.id = inner.id;
        operand.expr = Expr::Call(CallExpr { func_name: charge.to_owned(), target: None, args: vec![inner] });
    }
}
