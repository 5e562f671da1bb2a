//! Sprig's list functions. None changes its argument. A `must` twin differs only in how Go reports its failure.

use super::{Function, Int, Rest, cast, functions};
use crate::model::{FastSet, Result, bail};
use crate::templating::cells::{List, ListKind, Val, deep_equal};
use crate::templating::{Budget, Machine};

pub const FUNCTIONS: &[Function] = functions! {
    "list" | "tuple" => |items: Rest<Val>| items.0,
    "append" | "push" | "mustAppend" | "mustPush" => |list: List, item: Val| [&list.items()[..], &[item]].concat(),
    "prepend" | "mustPrepend" => |list: List, item: Val| [&[item], &list.items()[..]].concat(),
    "first" | "mustFirst" => |list: List| list.get(0).unwrap_or(Val::Nil),
    "last" | "mustLast" => |list: List| list.items().last().cloned().unwrap_or(Val::Nil),
    "rest" | "mustRest" => |list: List| part(list.items().split_first().map(|(_, rest)| rest)),
    "initial" | "mustInitial" => |list: List| part(list.items().split_last().map(|(_, initial)| initial)),
    "reverse" | "mustReverse" => |list: List| list.items().iter().rev().cloned().collect::<Vec<_>>(),
    "compact" | "mustCompact" => compact,
    "uniq" | "mustUniq" => unique,
    "without" | "mustWithout" => without,
    "has" | "mustHas" => has,
    "slice" | "mustSlice" => slice,
    "concat" => concat,
    "chunk" | "mustChunk" => chunk,
};

fn part(items: Option<&[Val]>) -> List {
    items.map_or_else(|| List::nil(ListKind::Any), |items| List::new(ListKind::Any, items.to_vec()))
}

fn contains(items: &[Val], wanted: &Val, budget: &Budget) -> Result<bool> {
    for item in items {
        if deep_equal(item, wanted, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn compact(machine: &mut Machine, list: List) -> Result<Vec<Val>> {
    machine.budget.spend(list.len())?;
    Ok(list.items().iter().filter(|item| item.is_true()).cloned().collect())
}

fn unique(machine: &mut Machine, list: List) -> Result<Vec<Val>> {
    let (mut kept, mut strings) = (Vec::new(), FastSet::default());
    for item in list.items().iter() {
        let is_new = match item {
            Val::Str(text) => machine.budget.scan(text.len() + 64).map(|()| strings.insert(text.clone()))?,
            _ => !contains(&kept, item, &machine.budget)?,
        };
        kept.extend(is_new.then(|| item.clone()));
    }
    Ok(kept)
}

fn without(machine: &mut Machine, list: List, unwanted: Rest<Val>) -> Result<Vec<Val>> {
    let mut kept = Vec::new();
    for item in list.items().iter() {
        if !contains(&unwanted.0, item, &machine.budget)? {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

fn has(machine: &mut Machine, wanted: Val, list: Val) -> Result<bool> {
    match &list {
        Val::Nil => Ok(false),
        Val::List(list) => contains(&list.items(), &wanted, &machine.budget),
        Val::Bytes(bytes) => {
            Ok(matches!(wanted, Val::Int(byte, of) if of.name == "uint8" && bytes.contains(&(byte as u8))))
        }
        other => bail!("`has` wants a list as argument 2, but got {}", other.describe()),
    }
}

/// Sprig's `slice` hides Go's, so it takes no string.
fn slice(list: Val, bounds: Rest<Val>) -> Result<Val> {
    let length = match &list {
        Val::List(list) => list.len(),
        Val::Bytes(bytes) => bytes.len(),
        other => bail!("`slice` wants a list as argument 1, but got {}", other.describe()),
    };
    let bound = |index: usize, default: usize| bounds.0.get(index).map_or(default as i64, cast::to_int64);
    let (start, end) = (bound(0, 0), bound(1, length));
    Ok(match list {
        _ if length == 0 => Val::Nil,
        _ if start < 0 || start > end || end > length as i64 => {
            bail!("cannot slice from {start} to {end} of {length} items")
        }
        Val::Bytes(bytes) => Val::Bytes(bytes[start as usize..end as usize].into()),
        Val::List(list) => List::new(list.kind(), list.items()[start as usize..end as usize].to_vec()).into(),
        _ => Val::Nil,
    })
}

fn concat(machine: &mut Machine, lists: Rest<List>) -> Result<List> {
    machine.budget.allow(lists.0.iter().map(List::len).sum::<usize>() * size_of::<Val>())?;
    Ok(List::or_nil(ListKind::Any, lists.0.iter().flat_map(|list| list.items().to_vec()).collect()))
}

fn chunk(machine: &mut Machine, size: Int, list: List) -> Result<List> {
    let Ok(size @ 1..) = usize::try_from(size.0) else { bail!("`chunk` needs a size of at least 1, not {}", size.0) };
    machine.budget.allocated((list.len() + 3 * list.len() / size) * size_of::<Val>())?;
    let chunks = list.items().chunks(size).map(|chunk| chunk.to_vec().into()).collect();
    Ok(List::new(ListKind::Of("[][]interface {}"), chunks))
}
