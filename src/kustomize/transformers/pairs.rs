//! Labels and annotations.

use crate::kustomize::field_spec::{FieldSpec, Leaf};
use crate::manifests::{Context, Objects, Pairs, linked, scalar};
use crate::model::{Result, Span, Tag, Value, error};

pub fn set_pairs(objects: &mut Objects, pairs: &Pairs, specs: &[FieldSpec], context: &Context<'_>) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let values: Vec<Value> = pairs.values().map(scalar::string).collect();
    let bytes = pairs.iter().map(|(key, text)| key.len() + text.len()).sum();
    objects.edit_each(|object| {
        // A pair that goes to one field has nothing to be linked with.
        let is_linked = specs
            .iter()
            .filter(|spec| object.id().gvk.fits(&spec.kinds))
            .any(|spec| !spec.path.starts_with("metadata/"));
        let first_group = object.links;
        let mut changes = Vec::new();
        for spec in specs {
            spec.visit_in(object, Leaf::Map, &mut |node| {
                let map = match node {
                    Value::Map(map) => map,
                    _ if scalar::is_null(node) => return Ok(()),
                    _ => return Err(error!("found {} where a map belongs", node.describe())),
                };
                for (((key, text), value), group) in pairs.iter().zip(&values).zip(first_group..) {
                    let origin = map.origin(key);
                    let Some(slot) = map.get_mut(key) else {
                        map.insert_at(
                            key,
                            value.clone(),
                            if is_linked { linked::origin(group) } else { Span::default() },
                        );
                        continue;
                    };
                    let has_changed = slot.as_text() != Some(text);
                    scalar::overwrite(slot, text.clone(), Tag::Str);
                    if has_changed && linked::is_link(origin) {
                        changes.push((origin, slot.clone()));
                    }
                }
                context.charge(bytes)
            })?;
        }
        if is_linked {
            object.links += pairs.len() as u32;
        }
        linked::spread(&mut object.body, &changes);
        Ok(())
    })
}
