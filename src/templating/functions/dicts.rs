//! Sprig's map functions. `set`, `unset` and the merges change their first argument in place.

use super::{Function, Rest, functions};
use crate::model::{Result, Text, bail, error};
use crate::templating::cells::{Dict, DictKind, List, Val, deep_copy};
use crate::templating::{Budget, Machine, printf};

pub const FUNCTIONS: &[Function] = functions! {
    "dict" => dict,
    "get" => |dict: Dict, key: Text| dict.get(key).unwrap_or(Val::Str(Text::EMPTY)),
    "set" => set,
    "unset" => |dict: Dict, key: Text| {
        dict.remove(&key);
        dict
    },
    "hasKey" => |dict: Dict, key: Text| dict.get(key).is_some(),
    "pluck" => |key: Text, dicts: Rest<Dict>| dicts.0.iter().filter_map(|dict| dict.get(&key)).collect::<Vec<_>>(),
    // Go gives these two in random order. We sort, so that output is repeatable.
    "keys" => keys,
    "values" => |dict: Dict| dict.sorted_entries().into_iter().map(|(_, value)| value).collect::<Vec<_>>(),
    "pick" => |dict: Dict, keys: Rest<Text>| keys.0.iter().filter_map(|key| Some((key, dict.get(key)?))).collect::<Dict>(),
    "omit" => |dict: Dict, keys: Rest<Text>| dict.entries().into_iter().filter(|(key, _)| !keys.0.contains(key)).collect::<Dict>(),
    "merge" | "mustMerge" => |machine: &mut Machine, into: Dict, from: Rest<Dict>| merge(machine, into, from, Winner::Target),
    "mergeOverwrite" | "mustMergeOverwrite" => |machine: &mut Machine, into: Dict, from: Rest<Dict>| merge(machine, into, from, Winner::Source),
    "deepCopy" | "mustDeepCopy" => copy,
    "dig" => dig,
};

fn dict(machine: &mut Machine, arguments: Rest<Val>) -> Result<Dict> {
    let dict = Dict::with_capacity(arguments.0.len().div_ceil(2));
    let mut arguments = arguments.0.into_iter();
    while let Some(key) = arguments.next() {
        let key = if let Val::Str(text) = key { text } else { printf::to_text(&key, &machine.budget)? };
        dict.insert(key, arguments.next().unwrap_or(Val::Str(Text::EMPTY)));
    }
    Ok(dict)
}

fn set(machine: &mut Machine, dict: Dict, key: Text, value: Val) -> Result<Dict> {
    if dict.kind().is_nil() {
        return Err(error!("`set` got no map to put `{key}` in").hint("start from one: `default dict VALUE`"));
    }
    machine.budget.allocated(2 * size_of::<Val>())?;
    dict.insert(key, value);
    Ok(dict)
}

fn keys(machine: &mut Machine, dicts: Rest<Dict>) -> Result<List> {
    machine.budget.allow(dicts.0.iter().map(Dict::len).sum::<usize>() * size_of::<Val>())?;
    Ok(List::strings(dicts.0.iter().flat_map(Dict::sorted_entries).map(|(key, _)| key)))
}

fn copy(machine: &mut Machine, value: Val) -> Result<Val> {
    if value.is_nil() {
        return Err(error!("`deepCopy` got no value").hint("set the value, or write `deepCopy (default dict VALUE)`"));
    }
    deep_copy(&value, &machine.budget)
}

#[derive(Clone, Copy, PartialEq)]
enum Winner {
    /// Only absent or empty entries are filled; `false` and `0` count as empty.
    Target,
    Source,
}

fn merge(machine: &mut Machine, mut target: Dict, sources: Rest<Dict>, winner: Winner) -> Result<Dict> {
    for (position, source) in (1..).zip(&sources.0).filter(|(_, source)| !source.kind().is_nil()) {
        if target.kind().is_nil() {
            target = Dict::new();
        }
        if let Some(observer) = &mut machine.observer {
            observer.note_merge(&target, source, position, winner == Winner::Source);
        }
        merge_into(&target, source, winner, 0, &machine.budget)?;
    }
    Ok(target)
}

/// Nested maps are taken by reference, as mergo takes them, so a later merge can write into an earlier source.
fn merge_into(target: &Dict, source: &Dict, winner: Winner, depth: usize, budget: &Budget) -> Result<()> {
    budget.visit(depth)?;
    budget.allocated(source.len() * 2 * size_of::<Val>())?;
    for (key, incoming) in source.entries() {
        let present = target.get(&key);
        if let (Some(Val::Dict(inner)), Val::Dict(from)) = (&present, &incoming)
            && !inner.kind().is_nil()
        {
            if inner.kind().zero().type_name() != from.kind().zero().type_name()
                && !inner.kind().zero().is_nil()
                && from.len() > 0
            {
                bail!("cannot merge {} into {}", incoming.describe(), Val::Dict(inner.clone()).describe());
            }
            merge_into(inner, from, winner, depth + 1, budget)?;
            if inner.len() > 0 {
                continue;
            }
        }
        if winner == Winner::Source || !(incoming.is_nil() || present.is_some_and(|present| present.is_true())) {
            target.insert(key, incoming);
        }
    }
    Ok(())
}

fn dig(arguments: Rest<Val>) -> Result<Val> {
    let [keys @ .., fallback, start] = &arguments.0[..] else { bail!("`dig` takes keys, a default and a map") };
    if keys.is_empty() {
        bail!("`dig` takes keys, a default and a map");
    }
    if let Some(key) = keys.iter().find(|key| key.as_text().is_none()) {
        bail!("`dig` wants strings as keys, but got {}", key.describe());
    }
    let mut here = start.clone();
    for key in keys.iter().filter_map(Val::as_text) {
        let found = match &here {
            Val::Dict(dict) if matches!(dict.kind(), DictKind::Any | DictKind::Nil) => dict.get(key),
            Val::Dict(dict) if matches!(dict.kind(), DictKind::Values(_)) => {
                return Err(error!("`dig` does not take `.Values` itself").hint("pass `.Values.AsMap`"));
            }
            other => bail!("`dig` cannot look for `{key}` in {}", other.describe()),
        };
        let Some(found) = found else { return Ok(fallback.clone()) };
        here = found;
    }
    Ok(here)
}
