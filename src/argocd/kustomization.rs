//! An Application's `kustomize` block.

use super::{Variables, kube_version};
use crate::kustomize::{Overrides, PatchEntry, VERSION};
use crate::manifests::{Fields, Pairs, Strictness};
use crate::model::{Result, Value, error};

pub fn overrides(block: &Value, variables: &Variables) -> Result<Overrides> {
    Fields::read(block, Strictness::Pruned, |fields| {
        let pairs = |key: &'static str, substitutes: bool| -> Result<Pairs> {
            let mut pairs = fields.pairs(key)?;
            for value in pairs.values_mut().filter(|_| substitutes) {
                *value = variables.expand(&value.lossy()).into_owned().into();
            }
            Ok(pairs)
        };
        check_version(fields)?;
        Ok(Overrides {
            kube_version: kube_version::read(fields)?,
            api_versions: fields.strings("apiVersions")?,
            written: block.as_map().cloned().unwrap_or_default(),
            name_prefix: fields.text("namePrefix")?,
            name_suffix: fields.text("nameSuffix")?,
            images: fields.strings("images")?.iter().map(|image| variables.expand(image).into_owned()).collect(),
            replicas: fields.list("replicas", |entry| Ok((entry.text("name")?, count(entry)?)))?,
            labels: pairs("commonLabels", true)?,
            forces_labels: fields.flag("forceCommonLabels")?,
            labels_skip_selectors: fields.flag("labelWithoutSelector")?,
            labels_include_templates: fields.flag("labelIncludeTemplates")?,
            annotations: pairs("commonAnnotations", fields.flag("commonAnnotationsEnvsubst")?)?,
            forces_annotations: fields.flag("forceCommonAnnotations")?,
            namespace: fields.text("namespace")?,
            patches: fields.list("patches", PatchEntry::read)?,
            components: fields.strings("components")?,
            ignores_missing_components: fields.flag("ignoreMissingComponents")?,
        })
    })
}

/// `version` names another kustomize program that the operator has put on the repo-server. We have only the one.
fn check_version(fields: &Fields<'_>) -> Result<()> {
    match fields.string("version")?.as_str() {
        "" | VERSION => Ok(()),
        other => {
            Err(error!("`kustomize.version` asks for kustomize `{other}`, and `pattern` builds as {VERSION} does")
                .at_span(fields.origin_of("version"))
                .hint("remove the field, or leave the application unread with `--skip-app`"))
        }
    }
}

/// The schema takes a number, or a string that holds one.
fn count(entry: &Fields<'_>) -> Result<i64> {
    match entry.value("count").and_then(Value::as_str) {
        Some(text) => text.parse().map_err(|_| error!("the replica count `{text}` is not a number")),
        None => entry.integer("count"),
    }
}
