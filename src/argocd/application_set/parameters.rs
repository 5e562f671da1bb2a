//! One Application's parameters. They are a template's own maps, because Go's types show: a missing key of a map of
//! strings is `""`, and of any other map `<no value>`.

use crate::manifests::{scalar, written_size};
use crate::model::{Map, Result, Text, Value, error};
use crate::templating::cells::{Dict, DictKind, Val};
use crate::templating::{Budget, printf};

/// Data as Go reads it from JSON, where every number is a float.
pub fn from_data(data: &Map, budget: &Budget) -> Result<Dict> {
    let mut data = Value::from(data.clone());
    // It is copied for each result of a matrix's first generator.
    budget.allocated(written_size(&data))?;
    scalar::for_each(&mut data, &|value| match *value {
        Value::Int(integer) => *value = Value::Float(integer as f64),
        Value::Uint(integer) => *value = Value::Float(integer as f64),
        _ => {}
    });
    Ok(Dict::view(data.as_map().cloned().unwrap_or_default()))
}

pub fn of_strings(pairs: Map) -> Dict {
    Dict::view(pairs).as_kind(DictKind::Strings)
}

/// Each scalar as text, under its dotted path.
pub fn flatten(parameters: &Dict, budget: &Budget) -> Result<Map> {
    fn add(path: Text, value: &Val, flat: &mut Map, depth: usize, budget: &Budget) -> Result<()> {
        budget.visit(depth)?;
        budget.allocated(path.len())?;
        let children = match value {
            Val::Dict(dict) => dict.entries(),
            Val::List(list) => {
                list.items().iter().enumerate().map(|(index, item)| (index.to_string().into(), item.clone())).collect()
            }
            scalar => {
                flat.insert(path, printf::to_text(scalar, budget)?);
                return Ok(());
            }
        };
        children.iter().try_for_each(|(key, child)| add(format!("{path}.{key}").into(), child, flat, depth + 1, budget))
    }
    let mut flat = Map::new();
    parameters.entries().into_iter().try_for_each(|(key, value)| add(key, &value, &mut flat, 0, budget))?;
    Ok(flat)
}

/// The path of a key inside the map at `path`.
fn path_to(path: &str, key: &Text, budget: &Budget) -> Result<String> {
    budget.visit(path.matches('.').count())?;
    Ok(if path.is_empty() { key.to_string() } else { format!("{path}.{key}") })
}

/// Merges as Argo CD does with mergo: maps key by key, and anything else of `over` wins.
///
/// The maps inside `under` are changed in place. A matrix gives the same ones to several results, which so all change.
pub fn merge_into(under: &Dict, over: &Dict, path: &str, budget: &Budget) -> Result<()> {
    if under.kind() == DictKind::Strings && over.kind() != DictKind::Strings && over.len() > 0 {
        return Err(error!(
            "Argo CD cannot merge a map of data into `{path}`, which a generator made as a map of strings"
        )
        .note("its controller panics on this, and creates no Application")
        .hint(format!("give the parameter another name than `{path}`, or let the two generators change places")));
    }
    for (key, value) in over.entries() {
        let path = path_to(path, &key, budget)?;
        match (under.get(&key), value) {
            (Some(Val::Dict(below)), Val::Dict(above)) => merge_into(&below, &above, &path, budget)?,
            (_, value) => under.insert(key, value),
        }
    }
    Ok(())
}

/// Fails if `merged` has lost a value of `over` to the merge of another entry, through a map that the two share.
/// Argo CD merges its entries in a random order, so either could win.
pub fn check_merged(merged: &Dict, over: &Dict, path: &str, budget: &Budget) -> Result<()> {
    for (key, wanted) in over.entries() {
        let path = path_to(path, &key, budget)?;
        match (merged.get(&key).unwrap_or(Val::Nil), wanted) {
            (Val::Dict(found), Val::Dict(wanted)) => check_merged(&found, &wanted, &path, budget)?,
            (found, wanted) if printf::to_text(&found, budget)? == printf::to_text(&wanted, budget)? => {}
            _ => {
                return Err(error!(
                    "two entries set `{path}` differently, and Argo CD gives both whichever it merges last"
                )
                .note("a matrix gives the same inner map to all its results, and a merge changes it in place")
                .hint("make it a parameter of its own, outside any map"));
            }
        }
    }
    Ok(())
}

/// A matrix's pair without Go templates: all text, and the two must agree.
pub fn united(first: &Dict, second: &Dict, budget: &Budget) -> Result<Dict> {
    let mut united = Map::new();
    for (key, value) in first.entries().into_iter().chain(second.entries()) {
        let text = Value::from(printf::to_text(&value, budget)?);
        if united.get(&key).is_some_and(|earlier| *earlier != text) {
            return Err(error!("both generators of a matrix set `{key}`, to different values")
                .hint("rename one; for two git generators, set `pathParamPrefix`"));
        }
        united.insert(key, text);
    }
    Ok(Dict::view(united))
}

/// Argo CD's `normalize`: the nearest DNS name.
pub fn normalize(name: &str) -> String {
    const LONGEST: usize = 253;
    let is_kept = |lower: &char| matches!(lower, 'a'..='z' | '0'..='9' | '.');
    let mend = |one: char| one.to_lowercase().next().filter(is_kept).unwrap_or('-');
    name.chars().map(mend).take(LONGEST).collect::<String>().trim_matches(['-', '.']).to_owned()
}
