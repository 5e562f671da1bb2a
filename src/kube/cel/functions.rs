//! Kubernetes' functions on strings and lists. Regular expressions have Go's syntax.

use std::cmp::Ordering;

use cel::common::functions::Function;
use cel::common::types::{CelBool, CelInt, CelString, DYN_TYPE, INT_TYPE, LIST_TYPE, STRING_TYPE, Type};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::Data;
use crate::formats::regex::{self, Regex};

pub(super) type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub(super) type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Declares a function that is called on its first argument.
pub(super) fn method(env: &mut Env, name: &str, types: &[&Type], function: Function) -> Result<(), DeclarationError> {
    let arguments: Vec<Type> = types[1..].iter().map(|one| (*one).to_owned()).collect();
    env.add_member_overload(name, &overload_id("method", name, types), types[0].to_owned(), arguments, function)
}

/// Declares a function that stands by itself.
pub(super) fn global(env: &mut Env, name: &str, types: &[&Type], function: Function) -> Result<(), DeclarationError> {
    let arguments: Vec<Type> = types.iter().map(|one| (*one).to_owned()).collect();
    env.add_overload(name, &overload_id("global", name, types), arguments, function)
}

fn overload_id(style: &str, name: &str, types: &[&Type]) -> String {
    [style, name].into_iter().chain(types.iter().map(|one| one.name())).collect::<Vec<_>>().join("_")
}

pub(super) fn text<'a>(argument: &'a CowVal<'_, '_>) -> &'a str {
    argument.downcast_ref::<CelString>().map_or("", CelString::inner)
}

pub(super) fn flag<'b, 'v>(flag: bool) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(flag)))
}

pub(super) fn whole<'b, 'v>(number: i64) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelInt::from(number)))
}

pub(super) fn data<'b, 'v>(data: Data) -> Outcome<'b, 'v> {
    Ok(CowVal::Owned(data.0))
}

pub(super) fn bad_argument(function: &str) -> ExecutionError {
    ExecutionError::function_error(function, "bad argument")
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let two_texts = [&STRING_TYPE, &STRING_TYPE];
    global(env, "matches", &two_texts, matches)?;
    method(env, "matches", &two_texts, matches)?;
    method(env, "find", &two_texts, |arguments| data(found(&arguments, 1)?.pop().unwrap_or_else(|| Data::text(""))))?;
    method(env, "findAll", &two_texts, |arguments| data(Data::list(found(&arguments, usize::MAX)?)))?;
    method(env, "findAll", &[&STRING_TYPE, &STRING_TYPE, &INT_TYPE], |arguments| {
        let most = arguments[2].downcast_ref::<CelInt>().and_then(|most| usize::try_from(*most.inner()).ok());
        data(Data::list(found(&arguments, most.unwrap_or(usize::MAX))?))
    })?;

    method(env, "isSorted", &[&LIST_TYPE], |arguments| {
        let orders: Result<Vec<_>, _> = items(&arguments[0]).windows(2).map(|pair| compare(pair[0], pair[1])).collect();
        flag(orders?.into_iter().all(Ordering::is_le))
    })?;
    method(env, "sum", &[&LIST_TYPE], sum)?;
    method(env, "min", &[&LIST_TYPE], |arguments| extreme(&arguments, "min", Ordering::Less))?;
    method(env, "max", &[&LIST_TYPE], |arguments| extreme(&arguments, "max", Ordering::Greater))?;
    method(env, "indexOf", &[&LIST_TYPE, &DYN_TYPE], |arguments| {
        whole(
            items(&arguments[0]).iter().position(|item| item.equals(arguments[1].as_ref())).map_or(-1, |at| at as i64),
        )
    })?;
    method(env, "lastIndexOf", &[&LIST_TYPE, &DYN_TYPE], |arguments| {
        whole(
            items(&arguments[0]).iter().rposition(|item| item.equals(arguments[1].as_ref())).map_or(-1, |at| at as i64),
        )
    })
}

fn pattern_of(arguments: &Arguments<'_, '_>) -> Result<Regex, ExecutionError> {
    regex::compile(text(&arguments[1])).map_err(|_| bad_argument("matches"))
}

fn matches<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    flag(pattern_of(&arguments)?.is_match(text(&arguments[0]).as_bytes()))
}

fn found(arguments: &Arguments<'_, '_>, most: usize) -> Result<Vec<Data>, ExecutionError> {
    let searched = text(&arguments[0]).as_bytes();
    let pattern = pattern_of(arguments)?;
    Ok(pattern
        .find_all(searched)
        .take(most)
        .map(|one| Data::text(String::from_utf8_lossy(&searched[one.range()])))
        .collect())
}

fn items<'a, 'v>(list: &'a CowVal<'_, 'v>) -> Vec<&'a (dyn Val + 'v)> {
    let Some(mut iterator) = list.as_ref().as_iterable().map(|iterable| iterable.iter()) else { return Vec::new() };
    std::iter::from_fn(|| iterator.next()).collect()
}

fn compare(one: &dyn Val, other: &dyn Val) -> Result<Ordering, ExecutionError> {
    one.as_comparer().ok_or(ExecutionError::MissingArgumentOrTarget)?.compare(other)
}

fn sum<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let all = items(&arguments[0]);
    let Some((first, others)) = all.split_first() else { return whole(0) };
    let mut total: Box<dyn Val + 'v> = first.clone_as_boxed();
    for item in others {
        let larger = total.as_adder().ok_or(ExecutionError::MissingArgumentOrTarget)?.add(*item)?.into_owned();
        total = larger;
    }
    Ok(CowVal::Owned(total))
}

fn extreme<'b, 'v>(arguments: &Arguments<'b, 'v>, name: &str, wanted: Ordering) -> Outcome<'b, 'v> {
    let all = items(&arguments[0]);
    let mut best = *all.first().ok_or_else(|| bad_argument(name))?;
    for item in all {
        if compare(item, best)? == wanted {
            best = item;
        }
    }
    Ok(CowVal::Owned(best.clone_as_boxed()))
}
