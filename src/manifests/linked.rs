//! Entries of one object that share their value.
//!
//! When kustomize adds a label in several places (`filtersutil.SetEntry`) it puts one node in all of them. A later
//! edit of the label in `metadata` therefore changes the selector too. Such entries have the same made-up origin.

use crate::model::{SourceId, Span, Value};

/// No file is this long, so no real origin is mistaken for a link.
const FIRST_OFFSET: usize = 1 << 31;

/// The origin that marks the object's group of that number.
pub fn origin(group: u32) -> Span {
    SourceId::default().at(FIRST_OFFSET + group as usize)
}

pub fn is_link(origin: Span) -> bool {
    origin.offset() >= FIRST_OFFSET && !origin.is_in_file()
}

/// Gives every entry of a group the group's new value. Of several changes to one group the last counts.
pub fn spread(body: &mut Value, changes: &[(Span, Value)]) {
    match body {
        _ if changes.is_empty() => {}
        Value::List(_) => body.as_list_mut().into_iter().flatten().for_each(|item| spread(item, changes)),
        Value::Map(map) => {
            for (_, value, origin) in map.entries_mut() {
                match changes.iter().rfind(|(group, _)| *group == origin) {
                    Some((_, changed)) => *value = changed.clone(),
                    None => spread(value, changes),
                }
            }
        }
        _ => {}
    }
}

/// Runs `edit`, and spreads whatever it did to linked entries.
pub fn follow_changes<T>(body: &mut Value, edit: impl FnOnce(&mut Value) -> T) -> T {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    collect(body, &mut before);
    let result = edit(body);
    collect(body, &mut after);
    after.retain(|entry| !before.contains(entry));
    spread(body, &after);
    result
}

fn collect(value: &Value, found: &mut Vec<(Span, Value)>) {
    value.items().iter().for_each(|item| collect(item, found));
    for (_, item, origin) in value.as_map().into_iter().flat_map(|map| map.entries()) {
        if is_link(origin) { found.push((origin, item.clone())) } else { collect(item, found) }
    }
}

/// Makes each entry its own again, as a copy of the tree does.
pub fn sever(value: &mut Value) {
    match value {
        Value::List(_) => value.as_list_mut().into_iter().flatten().for_each(sever),
        Value::Map(map) => {
            map.iter_mut().for_each(|(_, item)| sever(item));
            let linked = map.entries().filter(|(.., origin)| is_link(*origin));
            for (key, item) in linked.map(|(key, item, _)| (key.clone(), item.clone())).collect::<Vec<_>>() {
                map.insert(key, item);
            }
        }
        _ => {}
    }
}
