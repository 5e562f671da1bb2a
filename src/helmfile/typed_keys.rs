//! helmfile refuses a key that is no string at the top of inline values, and takes one anywhere else.

use crate::formats::yaml::TYPED_KEY;
use crate::manifests::scalar::is_key_note;
use crate::model::{Map, Result, Value, error};

/// Checks a state's document that was read with notes on such keys, and gives it without the notes.
pub fn checked(mut state: Value, environment: &str) -> Result<Value> {
    let lists = [state.dig("releases"), state.dig("helmfiles")];
    let own_environment = state.dig("environments").get(environment);
    for owner in lists.into_iter().flat_map(Value::items).chain(own_environment).chain([&state]) {
        let mut entries = owner.dig("values").items().iter().filter_map(Value::as_map).flat_map(Map::entries);
        if let Some((note, _, origin)) = entries.find(|(key, ..)| key.first() == Some(&TYPED_KEY)) {
            let key = String::from_utf8_lossy(&note[1..]);
            return Err(error!("the key `{key}` of inline values is not a string")
                .at_span(origin)
                .hint(format!("write it in quotes: \"{key}\"")));
        }
    }
    remove_notes(&mut state);
    Ok(state)
}

fn remove_notes(value: &mut Value) {
    if let Value::Map(map) = value {
        map.retain(|key, inner| {
            remove_notes(inner);
            !is_key_note(key)
        });
    }
    value.as_list_mut().into_iter().flatten().for_each(remove_notes);
}
