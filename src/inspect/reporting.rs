//! What many reports write in the same way: a place in JSON.

use crate::model::{Map, Place, Value};

/// Adds the keys `file` and `line`. They are null for something that stands in no file.
pub fn with_place(map: Map, place: Option<&Place>) -> Map {
    let file = place.map_or(Value::Null, |place| place.source.name.as_str().into());
    let line = place.map_or(Value::Null, |place| Value::Int(place.line() as i64));
    map.with("file", file).with("line", line)
}
