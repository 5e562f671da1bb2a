//! `replicas`.

use crate::kustomize::field_spec::{FieldSpec, Leaf};
use crate::manifests::{Fields, Objects, note_nearest, scalar};
use crate::model::{Result, Span, Tag, Text, error};

#[derive(Clone, Default)]
pub struct ReplicaRule {
    pub name: Text,
    pub count: i64,
    pub origin: Span,
}

impl ReplicaRule {
    pub fn read(fields: &Fields<'_>) -> Result<ReplicaRule> {
        Ok(ReplicaRule { name: fields.text("name")?, count: fields.integer("count")?, origin: fields.origin() })
    }

    pub fn apply(&self, objects: &mut Objects, specs: &[FieldSpec]) -> Result<()> {
        let mut is_found = false;
        for spec in specs {
            let namesakes = objects.once_named(&self.name);
            let found =
                namesakes.filter(|(_, object)| object.ids().any(|id| id.name == self.name && id.gvk.fits(&spec.kinds)));
            for position in found.map(|(position, _)| position).collect::<Vec<_>>() {
                let set = &mut |slot: &mut _| scalar::set(slot, self.count.to_string().into(), Tag::Int);
                objects.edit(position, |object| spec.visit_in(object, Leaf::Scalar, set))?;
                is_found = true;
            }
        }
        if is_found {
            return Ok(());
        }
        let kinds: Vec<_> = specs.iter().map(|spec| spec.kinds.kind.lossy()).collect();
        let error = error!("`replicas` names `{}`, but no {} has that name", self.name, kinds.join(" or "));
        Err(note_nearest(error, &Text::EMPTY, &self.name, objects).at_span(self.origin))
    }
}
