//! `namespace`.

use crate::kustomize::field_spec::{FieldSpec, Leaf};
use crate::manifests::{Fields, Object, Objects, scalar};
use crate::model::{Annotate, Map, Result, Tag, Text, Value, error};

/// Which subjects of a binding move along.
#[derive(Clone, Copy)]
enum Subjects {
    NamedDefault,
    ServiceAccounts,
    None,
}

pub struct NamespaceRule {
    namespace: Text,
    only_if_unset: bool,
    subjects: Subjects,
}

impl NamespaceRule {
    pub fn new(namespace: Text) -> NamespaceRule {
        NamespaceRule { namespace, only_if_unset: false, subjects: Subjects::NamedDefault }
    }

    /// From a `NamespaceTransformer`.
    pub fn read(fields: &Fields<'_>, namespace: Text) -> Result<NamespaceRule> {
        let subjects = match fields.string("setRoleBindingSubjects")?.as_str() {
            "" | "defaultOnly" => Subjects::NamedDefault,
            "allServiceAccounts" => Subjects::ServiceAccounts,
            "none" => Subjects::None,
            other => {
                return Err(error!("`setRoleBindingSubjects` cannot be `{other}`")
                    .hint("use `defaultOnly`, `allServiceAccounts` or `none`"));
            }
        };
        Ok(NamespaceRule { namespace, only_if_unset: fields.flag("unsetOnly")?, subjects })
    }

    pub fn apply(&self, objects: &mut Objects, specs: &[FieldSpec]) -> Result<()> {
        if self.namespace.is_empty() {
            return Ok(());
        }
        objects.edit_each(|object| {
            // Helm has been told the namespace, and a chart decides where it belongs.
            if object.history.is_from_helm {
                return Ok(());
            }
            object.remember_id();
            self.move_object(object, specs)
        })?;
        objects.check_unique().within(|| format!("the move to the namespace `{}`", self.namespace))
    }

    pub fn move_object(&self, object: &mut Object, specs: &[FieldSpec]) -> Result<()> {
        let is_binding = |kind: &Text| matches!(&**kind, b"RoleBinding" | b"ClusterRoleBinding");
        let gvk = object.id().gvk.clone();
        if !object.id().is_cluster_wide {
            self.set_in(object.metadata_mut().ok_or_else(|| error!("`metadata` must be a map"))?)?;
        }
        if is_binding(&gvk.kind) {
            self.move_subjects(&mut object.body)?;
        }
        for spec in specs.iter().filter(|spec| gvk.fits(&spec.kinds)) {
            let is_settled = match spec.path.as_str() {
                "metadata/namespace" => true,
                "metadata/name" => gvk.api_version() != "v1",
                path => path == "subjects/namespace" && is_binding(&spec.kinds.kind),
            };
            if !is_settled {
                spec.visit(&mut object.body, Leaf::Scalar, &mut |slot| self.set(slot))?;
            }
        }
        Ok(())
    }

    fn move_subjects(&self, body: &mut Value) -> Result<()> {
        let (key, wanted) = match self.subjects {
            Subjects::NamedDefault => ("name", "default"),
            Subjects::ServiceAccounts => ("kind", "ServiceAccount"),
            Subjects::None => return Ok(()),
        };
        let Some(subjects) =
            body.as_map_mut().and_then(|body| body.get_mut("subjects")).filter(|found| !scalar::is_null(found))
        else {
            return Ok(());
        };
        let subjects = subjects.as_list_mut().ok_or_else(|| error!("`subjects` must be a list"))?;
        let chosen = subjects.iter_mut().filter(|subject| subject.dig(key).as_str() == Some(wanted));
        chosen.filter_map(Value::as_map_mut).try_for_each(|subject| self.set_in(subject))
    }

    fn set_in(&self, map: &mut Map) -> Result<()> {
        if !map.contains("namespace") {
            map.insert("namespace", Value::Null);
        }
        map.get_mut("namespace").map_or(Ok(()), |slot| self.set(slot))
    }

    fn set(&self, slot: &mut Value) -> Result<()> {
        if self.only_if_unset && !scalar::text(slot).is_empty() {
            return Ok(());
        }
        scalar::set(slot, self.namespace.clone(), Tag::Str)
    }
}
