//! Calls typed Rust functions with a template's arguments, under Go's rules: nothing is converted, except that a
//! number written in the template takes the parameter's type.
//!
//! | Go | Parameter | Result |
//! |---|---|---|
//! | `string` | `Text`, or `String` (lossy) | `Text`, `String`, `&'static str`, `Vec<u8>` |
//! | `int`, `int64` | [`Int`], `i64` | the same |
//! | `float64`, `bool`, `any` | `f64`, `bool`, `Val` | the same |
//! | `map[string]any`, a slice | `Dict`; `List` (any slice) | `Dict`, `List`, `Vec<Val>` |
//! | a struct | `Rc<T>` | `Val` |
//! | `...T` | [`Rest<T>`] | |
//!
//! A function may take `&mut Machine` first, and may return a `Result`.

use std::rc::Rc;

use crate::model::{Error, Result, Text, error};
use crate::templating::Machine;
use crate::templating::cells::{Dict, DictKind, INT, INT64, IntType, List, ListKind, Object, UINT8, Val};

/// A table of functions: `"name" | "alias" => function,`.
macro_rules! functions {
    ($($($name:literal)|+ => $function:expr),* $(,)?) => {
        &[$($crate::templating::functions::Function {
            names: &[$($name),+],
            run: |machine, args| $crate::templating::functions::Callable::call($function, machine, args),
        }),*]
    };
}
pub(crate) use functions;

pub struct Function {
    pub names: &'static [&'static str],
    pub run: fn(&mut Machine, Args<'_>) -> Result<Val>,
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    #[inline]
    pub fn is_named(&self, name: &[u8]) -> bool {
        self.names
            .iter()
            .any(|own| own.len() == name.len() && own.as_bytes().first() == name.first() && own.as_bytes() == name)
    }

    /// Runs the function, and pays for the text that it reads and for its result. Work that grows with anything
    /// else is the function's own to pay for, before it does it.
    #[inline(always)]
    pub fn call(&self, machine: &mut Machine, args: Args<'_>) -> Result<Val> {
        const CALL_BYTES: usize = 64;
        let text_length = |value: &Val| value.as_text().map_or(0, |text| text.len());
        machine.budget.scan(CALL_BYTES + args.values.iter().map(text_length).sum::<usize>())?;
        let result = (self.run)(machine, args)?;
        machine.budget.allocated(match &result {
            Val::List(list) if list.is_unshared() => CALL_BYTES + list.len() * size_of::<Val>(),
            Val::Dict(dict) if dict.is_unshared() => CALL_BYTES + dict.len() * 2 * size_of::<Val>(),
            other => text_length(other),
        })?;
        Ok(result)
    }
}

/// The arguments of one call, which parameters take one by one.
pub struct Args<'a> {
    values: &'a mut [Val],
    taken: usize,
    /// A bit for each argument that is a number literal.
    literals: u64,
    function: &'a Function,
    has_receiver: bool,
}

impl<'a> Args<'a> {
    #[inline]
    pub fn new(values: &'a mut [Val], function: &'a Function) -> Self {
        Args { values, taken: 0, literals: 0, function, has_receiver: false }
    }

    #[inline]
    pub fn with_literals(self, literals: u64) -> Self {
        Args { literals, ..self }
    }

    #[inline]
    pub fn with_receiver(self, has_receiver: bool) -> Self {
        Args { has_receiver, ..self }
    }

    /// All the arguments, before any is taken.
    pub fn values(&self) -> &[Val] {
        self.values
    }

    #[inline(always)]
    fn take<T: FromVal>(&mut self) -> Result<T> {
        let is_literal = self.literals.unbounded_shr(self.taken as u32) & 1 == 1;
        let value = std::mem::take(&mut self.values[self.taken]);
        self.taken += 1;
        T::from_val(value, is_literal).map_err(|found| self.wrong_type(T::WANTED, &found))
    }

    #[cold]
    fn wrong_type(&self, wanted: &str, found: &Val) -> Error {
        let position = self.taken - usize::from(self.has_receiver);
        let error =
            error!("`{}` wants {wanted} as argument {position}, but got {}", self.function.name(), found.describe());
        match (wanted, found) {
            (_, Val::Missing | Val::Nil) => error.hint("set the value, or give a fallback with `default`"),
            (Text::WANTED, _) => error.hint("convert it with `toString`, or quote it in the values"),
            (Int::WANTED, _) => error.hint("convert it with `int`"),
            (i64::WANTED, _) => error.hint("convert it with `int64`"),
            _ => error,
        }
    }

    #[inline]
    fn check_count(&self, fixed: usize, is_variadic: bool) -> Result<()> {
        if self.values.len() == fixed || (is_variadic && self.values.len() > fixed) {
            Ok(())
        } else {
            Err(self.wrong_count(fixed, is_variadic))
        }
    }

    #[cold]
    fn wrong_count(&self, fixed: usize, is_variadic: bool) -> Error {
        let receiver = usize::from(self.has_receiver);
        let (wanted, got) = (fixed - receiver, self.values.len() - receiver);
        let (least, plural) = (if is_variadic { "at least " } else { "" }, if wanted == 1 { "" } else { "s" });
        error!("`{}` takes {least}{wanted} argument{plural}, but got {got}", self.function.name())
            .hint("a value before `|` counts as the last argument; put a nested call in parentheses")
    }
}

/// A type that one argument can have. A refused argument is handed back.
pub trait FromVal: Sized {
    const WANTED: &'static str;
    fn from_val(value: Val, is_literal: bool) -> Result<Self, Val>;
}

/// Go's `int`, which is another type than `int64`.
#[derive(Clone, Copy)]
pub struct Int(pub i64);

/// The remaining arguments of a variadic function.
pub struct Rest<T>(pub Vec<T>);

macro_rules! from_val {
    ($target:ty, $wanted:literal, |$value:ident, $is_literal:pat_param| $body:expr) => {
        impl FromVal for $target {
            const WANTED: &'static str = $wanted;

            #[inline]
            fn from_val($value: Val, $is_literal: bool) -> Result<Self, Val> {
                $body
            }
        }
    };
}

from_val!(Val, "a value", |value, _| Ok(if matches!(value, Val::Missing) { Val::Nil } else { value }));
from_val!(Text, "a string", |value, _| if let Val::Str(text) = value { Ok(text) } else { Err(value) });
from_val!(String, "a string", |value, _| Text::from_val(value, false).map(|text| text.lossy().into_owned()));
from_val!(bool, "a boolean", |value, _| if let Val::Bool(flag) = value { Ok(flag) } else { Err(value) });
from_val!(Int, "an integer (int)", |value, is_literal| integer(value, &INT, is_literal).map(Int));
from_val!(i64, "an integer (int64)", |value, is_literal| integer(value, &INT64, is_literal));
from_val!(f64, "a number (float64)", |value, is_literal| match value {
    Val::Float(float) => Ok(float),
    Val::Int(integer, _) if is_literal => Ok(integer as f64),
    _ => Err(value),
});
from_val!(Dict, "a map", |value, _| match value {
    Val::Dict(dict) if matches!(dict.kind(), DictKind::Any | DictKind::Nil) => Ok(dict),
    Val::Dict(dict) if matches!(dict.kind(), DictKind::Values(_)) => Ok(dict.as_kind(DictKind::Any)),
    Val::Missing => Ok(Dict::new().as_kind(DictKind::Nil)),
    _ => Err(value),
});
from_val!(List, "a list", |value, _| match value {
    Val::List(list) => Ok(list),
    Val::Bytes(bytes) =>
        Ok(List::new(ListKind::Of("[]uint8"), bytes.iter().map(|byte| Val::Int((*byte).into(), &UINT8)).collect())),
    _ => Err(value),
});

/// An argument for a parameter of one integer type.
pub fn integer(value: Val, wanted: &IntType, is_literal: bool) -> Result<i64, Val> {
    match value {
        Val::Int(integer, int_type) if is_literal || int_type == wanted => Ok(integer),
        Val::Float(float) if is_literal && float as i64 as f64 == float => Ok(float as i64),
        _ => Err(value),
    }
}

impl<T: Object> FromVal for Rc<T> {
    const WANTED: &'static str = "an object of another type";

    fn from_val(value: Val, _: bool) -> Result<Self, Val> {
        value.downcast().ok_or(value)
    }
}

/// A parameter: one argument, or all that remain.
pub trait Parameter: Sized {
    const IS_REST: bool;
    fn take(args: &mut Args<'_>) -> Result<Self>;
}

impl<T: FromVal> Parameter for T {
    const IS_REST: bool = false;

    #[inline]
    fn take(args: &mut Args<'_>) -> Result<T> {
        args.take()
    }
}

impl<T: FromVal> Parameter for Rest<T> {
    const IS_REST: bool = true;

    #[inline]
    fn take(args: &mut Args<'_>) -> Result<Self> {
        let mut rest = Vec::with_capacity(args.values.len() - args.taken);
        while args.taken < args.values.len() {
            rest.push(args.take()?);
        }
        Ok(Rest(rest))
    }
}

impl From<Int> for Val {
    fn from(integer: Int) -> Val {
        Val::int(integer.0)
    }
}

impl From<i64> for Val {
    fn from(integer: i64) -> Val {
        Val::int64(integer)
    }
}

pub trait Outcome {
    fn into_val(self) -> Result<Val>;
}

impl<T: Into<Val>> Outcome for T {
    #[inline]
    fn into_val(self) -> Result<Val> {
        Ok(self.into())
    }
}

impl<T: Into<Val>> Outcome for Result<T> {
    #[inline]
    fn into_val(self) -> Result<Val> {
        self.map(Into::into)
    }
}

/// A function that templates can call. `Shape` only keeps the implementations apart.
pub trait Callable<Shape> {
    fn call(self, machine: &mut Machine, args: Args<'_>) -> Result<Val>;
}

macro_rules! callable {
    ($($parameter:ident),*) => {
        callable!(@with (), |_| (), [$($parameter),*]);
        callable!(@with Machine, |machine| (&mut Machine, machine), [$($parameter),*]);
    };
    (@with $marker:ty, |$machine:pat_param| ($($first:ty, $passed:ident)?), [$($parameter:ident),*]) => {
        impl<Func, Out: Outcome, $($parameter: Parameter),*> Callable<($marker, $($parameter,)*)> for Func
        where
            Func: FnOnce($($first,)? $($parameter),*) -> Out,
        {
            #[inline]
            fn call(self, $machine: &mut Machine, mut args: Args<'_>) -> Result<Val> {
                let args = &mut args;
                args.check_count(0 $(+ usize::from(!$parameter::IS_REST))*, false $(|| $parameter::IS_REST)*)?;
                self($($passed,)? $($parameter::take(args)?),*).into_val()
            }
        }
    };
}
callable!();
callable!(A);
callable!(A, B);
callable!(A, B, C);
callable!(A, B, C, D);
callable!(A, B, C, D, E);
callable!(A, B, C, D, E, F);
