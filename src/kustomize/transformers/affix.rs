//! `namePrefix` and `nameSuffix`.

use crate::kustomize::field_spec::{FieldSpec, Leaf};
use crate::manifests::{Context, Gvk, Objects, scalar};
use crate::model::{Result, Tag, Text};

#[derive(Clone, Copy)]
pub enum Affix {
    Prefix,
    Suffix,
}

/// Kubernetes prescribes the names of these kinds, or other objects are put into them.
fn keeps_its_name(gvk: &Gvk) -> bool {
    matches!(&*gvk.kind, b"CustomResourceDefinition" | b"Namespace")
        || (gvk.kind == "APIService" && gvk.group == "apiregistration.k8s.io")
}

impl Affix {
    pub fn add(self, objects: &mut Objects, affix: &Text, specs: &[FieldSpec], context: &Context<'_>) -> Result<()> {
        objects.edit_each(|object| {
            let first_kind = object.first_id().gvk.clone();
            for spec in specs.iter().filter(|spec| !keeps_its_name(&first_kind) && first_kind.fits(&spec.kinds)) {
                if spec.path == "metadata/name" && !affix.is_empty() {
                    object.refresh_id();
                    object.remember_id();
                    match self {
                        Affix::Prefix => object.history.prefixes.push(affix.clone()),
                        Affix::Suffix => object.history.suffixes.push(affix.clone()),
                    }
                }
                spec.visit_in(object, Leaf::Scalar, &mut |slot| {
                    let name = scalar::spelling(slot);
                    context.charge(affix.len())?;
                    let parts: [&[u8]; 2] = match self {
                        Affix::Prefix => [affix, &name],
                        Affix::Suffix => [&name, affix],
                    };
                    scalar::set(slot, parts.concat().into(), Tag::Undecided)
                })?;
            }
            Ok(())
        })
    }
}
