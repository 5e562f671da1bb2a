//! Shows which values are encrypted. What stands in for an encrypted number or boolean would pass for the real one.

use crate::helm::Helm;
use crate::inspect::mask::mask;
use crate::model::{FastMap, Map, Result, Span, Value};
use crate::values::{Layer, Stack, sops};

/// Replaces each encrypted value by a text that says so, and that changes with the ciphertext.
pub fn mark(stack: &mut Stack, helm: &Helm) -> Result<()> {
    let mut marks = FastMap::default();
    for layer in &mut stack.layers {
        let Layer::File { file, values } = layer else { continue };
        if !file.name().ends_with(".j2") {
            let written = helm.values_file(file)?;
            if sops::is_encrypted(&written) {
                gather(&written, &mut marks);
                apply(values, &marks);
            }
        }
    }
    if !marks.is_empty() {
        apply(&mut stack.merged, &marks);
    }
    Ok(())
}

/// Notes the text for each value of an encrypted file, by the place where the value is written.
fn gather(written: &Map, marks: &mut FastMap<Span, Value>) {
    for (_, value, origin) in written.entries() {
        match value {
            Value::Map(inner) => gather(inner, marks),
            _ => drop(marks.insert(origin, marked(value))),
        }
    }
}

fn marked(value: &Value) -> Value {
    let sealed = |value: &Value| value.as_str().filter(|text| text.starts_with("ENC[")).map(String::from);
    match value {
        Value::Map(map) => {
            Map::from_entries(map.entries().map(|(key, inner, origin)| (key.clone(), marked(inner), origin))).into()
        }
        Value::List(items) => {
            let is_comment = |item: &&Value| sealed(item).is_some_and(|text| text.ends_with("type:comment]"));
            items.iter().filter(|item| !is_comment(item)).map(marked).collect()
        }
        _ if sealed(value).is_some() => mask(value).as_str().unwrap_or_default().replace("masked", "encrypted").into(),
        _ => value.clone(),
    }
}

/// Replaces each value that comes from one of those places.
fn apply(values: &mut Map, marks: &FastMap<Span, Value>) {
    for (_, value, origin) in values.entries_mut() {
        match (value, marks.get(&origin)) {
            (Value::Map(inner), _) => apply(inner, marks),
            (value, Some(mark)) => *value = mark.clone(),
            _ => {}
        }
    }
}
