//! What many reports write in the same way: a list that is cut short, and a place in JSON.

use crate::model::{Map, Place, Value};

/// The first `most` items with commas between them, and the number of the others: "a, b and 3 more".
pub fn listed<S: AsRef<str>>(items: &[S], most: usize) -> String {
    listed_with(items, most, str::to_owned)
}

/// The same, with each item written by `show`, which may quote or escape it.
pub fn listed_with<S: AsRef<str>>(items: &[S], most: usize, show: impl Fn(&str) -> String) -> String {
    let shown: Vec<String> = items.iter().take(most).map(|item| show(item.as_ref())).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Adds the keys `file` and `line`. They are null for something that stands in no file.
pub fn with_place(map: Map, place: Option<&Place>) -> Map {
    let file = place.map_or(Value::Null, |place| place.source.name.as_str().into());
    let line = place.map_or(Value::Null, |place| Value::Int(place.line() as i64));
    map.with("file", file).with("line", line)
}
