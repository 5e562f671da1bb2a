//! One Application's parameters. They are a template's own maps, because Go's types show: a missing key of a map of
//! strings is `""`, and of any other map `<no value>`.

use crate::manifests::scalar;
use crate::model::{Map, Result, Text, Value, error};
use crate::templating::cells::{Dict, DictKind, Val};
use crate::templating::{Budget, printf};

/// Data as Go reads it from JSON, where every number is a float.
pub fn from_data(data: &Map) -> Dict {
    let mut data = Value::from(data.clone());
    scalar::for_each(&mut data, &|value| match *value {
        Value::Int(integer) => *value = Value::Float(integer as f64),
        Value::Uint(integer) => *value = Value::Float(integer as f64),
        _ => {}
    });
    Dict::view(data.as_map().cloned().unwrap_or_default())
}

pub fn of_strings(pairs: Map) -> Dict {
    Dict::view(pairs).as_kind(DictKind::Strings)
}

/// Each scalar as text, under its dotted path.
pub fn flatten(parameters: &Dict, budget: &Budget) -> Result<Map> {
    fn add(path: Text, value: &Val, flat: &mut Map, depth: usize, budget: &Budget) -> Result<()> {
        budget.visit(depth)?;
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

/// Maps merge key by key, and anything else of `over` wins. Neither is changed.
pub fn overlaid(under: &Dict, over: &Dict, depth: usize, budget: &Budget) -> Result<Dict> {
    budget.visit(depth)?;
    let merged = Dict::from_iter(under.entries());
    for (key, value) in over.entries() {
        match (merged.get(&key), value) {
            (Some(Val::Dict(below)), Val::Dict(above)) => {
                merged.insert(key, overlaid(&below, &above, depth + 1, budget)?)
            }
            (_, value) => merged.insert(key, value),
        }
    }
    Ok(if under.kind() == over.kind() { merged.as_kind(under.kind()) } else { merged })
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
