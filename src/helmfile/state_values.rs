//! `--state-values-file`, `--state-values-set` and `--state-values-set-string`. Their grammar is not Helm's: a comma
//! cannot be escaped, and there are no lists in braces.

use super::Run;
use super::environment::{Environment, Items, overlay};
use crate::formats::regex;
use crate::model::{Map, Result, TreePath, Value, bail, error};
use crate::values::go_data;

const LARGEST_INDEX: usize = 65_536;
const MOST_PARTS: usize = 100;

#[derive(Clone, Default)]
pub struct StateValues {
    /// Below the files.
    pub inline: Map,
    pub files: Vec<String>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
}

impl StateValues {
    pub(super) fn load(&self, run: &Run<'_>, from: &TreePath, scope: &str) -> Result<Option<Environment>> {
        let inline = (!self.inline.is_empty()).then(|| self.inline.clone().into());
        let entries: Vec<Value> = inline.into_iter().chain(self.files.iter().map(Value::from)).collect();
        run.given_values(&entries, self.assigned()?, from, scope)
    }

    fn assigned(&self) -> Result<Map> {
        let (mut strings, mut typed) = (Map::new(), Map::new());
        for line in &self.set_string {
            // Quotes protect commas, and stay in the value.
            let pairs = regex::compile(r#"(?:^|,)([^\s=]+)=(['"][^'"]*['"]|[^,]+)"#)?;
            for pair in pairs.captures_all(line.as_bytes()) {
                let part = |number| String::from_utf8_lossy(pair.group(number).unwrap_or_default());
                assign(&mut strings, &split_key(&part(1))?, (&*part(2)).into())?;
            }
        }
        for pair in self.set.iter().flat_map(|line| line.split(',')) {
            let Some((key, value)) = pair.split_once('=') else {
                return Err(error!("a part of `--state-values-set` has no `=`")
                    .hint("write `key=value`; a value with a comma belongs in `--state-values-file`"));
            };
            assign(&mut typed, &split_key(key)?, scalar(value))?;
        }
        Ok(overlay(&strings, &typed, Items::ByIndexIfSparse))
    }
}

fn scalar(text: &str) -> Value {
    match &*text.to_ascii_lowercase() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits == "0" || !digits.starts_with('0') => text.parse().map_or(text.into(), go_data::integer),
        _ => text.into(),
    }
}

/// At each dot that no backslash escapes.
fn split_key(key: &str) -> Result<Vec<String>> {
    let (mut parts, mut part, mut characters) = (Vec::new(), String::new(), key.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => part.extend(characters.next()),
            '.' => parts.push(std::mem::take(&mut part)),
            _ => part.push(character),
        }
    }
    parts.extend((!part.is_empty()).then_some(part));
    if parts.is_empty() || parts.len() > MOST_PARTS {
        bail!("the key of a state value is empty, or has more than {MOST_PARTS} parts");
    }
    Ok(parts)
}

fn assign(map: &mut Map, key: &[String], value: Value) -> Result<()> {
    let Some((part, rest)) = key.split_first() else { return Ok(()) };
    let indexed =
        part.split_once('[').and_then(|(name, rest)| Some((name, rest.split_once(']')?.0.parse::<usize>().ok()?)));
    let name = indexed.map_or(part.as_str(), |(name, _)| name);
    let clash = || error!("the state value `{name}` is set in two shapes");
    let mut present = map.get(name).cloned().unwrap_or_default();
    let slot = match indexed {
        None => &mut present,
        Some((_, index)) if index > LARGEST_INDEX => bail!("the index of `{name}` is above {LARGEST_INDEX}"),
        Some((_, index)) => {
            if present.is_null() {
                present = Vec::new().into();
            }
            let items = present.as_list_mut().ok_or_else(clash)?;
            items.resize(items.len().max(index + 1), Value::Null);
            &mut items[index]
        }
    };
    if rest.is_empty() {
        *slot = value;
    } else {
        if slot.is_null() {
            *slot = Map::new().into();
        }
        assign(slot.as_map_mut().ok_or_else(clash)?, rest, value)?;
    }
    map.insert(name, present);
    Ok(())
}
