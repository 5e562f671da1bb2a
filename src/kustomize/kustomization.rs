//! The kustomization file: finding it, and reading every field.

use super::field_spec::FieldSpec;
use super::generators::{Generator, GeneratorKind, GeneratorOptions};
use super::helm_charts::HelmChart;
use super::patches::PatchEntry;
use super::replacements::ReplacementEntry;
use super::sort::Order;
use super::transformers::{ImageRule, ReplicaRule};
use super::vars::Variable;
use crate::manifests::{Fields, Pairs, Strictness};
use crate::model::{Map, Result, Span, Text, TreePath, Value, error};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// An entry of a list of paths, with the place of the list.
#[derive(Clone)]
pub struct Listed {
    pub path: String,
    pub origin: Span,
}

pub struct Labels {
    pub pairs: Pairs,
    pub includes_selectors: bool,
    pub includes_templates: bool,
    pub fields: Vec<FieldSpec>,
}

pub struct Kustomization {
    pub file_name: &'static str,
    pub is_component: bool,
    /// Whether it sets nothing but its kind.
    pub is_empty: bool,
    /// The file's fields, for the places where they are written.
    pub written: Map,
    pub openapi: Pairs,
    pub resources: Vec<Listed>,
    pub components: Vec<Listed>,
    pub configurations: Vec<Listed>,
    pub crds: Vec<Listed>,
    pub data_generators: Vec<Generator>,
    pub helm_charts: Vec<HelmChart>,
    pub generators: Vec<Listed>,
    pub merge_patches: Vec<Listed>,
    pub patches: Vec<PatchEntry>,
    pub json_patches: Vec<PatchEntry>,
    pub namespace: Text,
    pub name_prefix: Text,
    pub name_suffix: Text,
    pub labels: Vec<Labels>,
    pub common_labels: Pairs,
    pub common_annotations: Pairs,
    pub replicas: Vec<ReplicaRule>,
    pub images: Vec<ImageRule>,
    pub replacements: Vec<ReplacementEntry>,
    pub transformers: Vec<Listed>,
    pub validators: Vec<Listed>,
    pub variables: Vec<Variable>,
    /// A fault in it matters only in the top kustomization.
    pub order: Option<Result<Order>>,
    pub build_metadata: Vec<String>,
}

fn files_in(folder: &TreePath) -> Result<Vec<(&'static str, TreePath)>> {
    let mut files = Vec::new();
    for name in FILE_NAMES {
        files.extend(Some(folder.join(name)?).filter(TreePath::is_file).map(|file| (name, file)));
    }
    Ok(files)
}

/// The folder's one kustomization file, with its name there.
pub fn find(folder: &TreePath) -> Result<(&'static str, TreePath)> {
    let mut files = files_in(folder)?;
    match files.pop() {
        Some((second, _)) if !files.is_empty() => {
            Err(error!("`{folder}` has both `{}` and `{second}`", files[0].0).hint("keep one kustomization file"))
        }
        Some(found) => Ok(found),
        None => Err(error!("`{folder}` has no kustomization file")
            .hint("add a `kustomization.yaml` that lists the folder's manifests under `resources`")),
    }
}

impl Kustomization {
    pub fn read(document: &Value) -> Result<Kustomization> {
        let sets_something = |(key, value): (&Text, &Value)| {
            let is = |names: &[&str]| names.iter().any(|name| key.eq_ignore_ascii_case(name.as_bytes()));
            // kustomize moves these lists into others, which leaves no trace of an empty one.
            let is_moved = is(&["bases", "imageTags", "helmChartInflationGenerator"]) && value.items().is_empty();
            !(is(&["kind", "apiVersion"]) || is_moved || value.is_null() || value.as_str() == Some(""))
        };
        let is_empty = !document.as_map().is_some_and(|map| map.iter().any(sets_something));
        let written = document.as_map().cloned().unwrap_or_default();
        Fields::read(document, Strictness::Exact, |fields| {
            Ok(Kustomization { is_empty, written, ..read_fields(fields)? })
        })
    }
}

fn read_fields(fields: &Fields<'_>) -> Result<Kustomization> {
    let listed = |key| -> Result<Vec<Listed>> {
        let paths = fields.strings(key)?.into_iter();
        Ok(paths.map(|path| Listed { path, origin: fields.origin_of(key) }).collect())
    };
    fields.child("metadata", |metadata| {
        Ok((
            metadata.text("name")?,
            metadata.text("namespace")?,
            metadata.pairs("labels")?,
            metadata.pairs("annotations")?,
        ))
    })?;
    let shared = fields.child("generatorOptions", GeneratorOptions::read)?.unwrap_or_default();
    let generators = |key, kind| fields.list(key, |entry| Generator::read(entry, kind, &shared));
    let mut data_generators = generators("configMapGenerator", GeneratorKind::ConfigMap)?;
    data_generators.extend(generators("secretGenerator", GeneratorKind::Secret)?);
    Ok(Kustomization {
        file_name: FILE_NAMES[0],
        is_component: read_kind(fields)?,
        is_empty: false,
        written: Map::new(),
        openapi: fields.pairs("openapi")?,
        resources: [listed("resources")?, listed("bases")?].concat(),
        components: listed("components")?,
        configurations: listed("configurations")?,
        crds: listed("crds")?,
        data_generators,
        helm_charts: HelmChart::read_all(fields)?,
        generators: listed("generators")?,
        merge_patches: listed("patchesStrategicMerge")?,
        patches: fields.list("patches", PatchEntry::read)?,
        json_patches: fields.list("patchesJson6902", PatchEntry::read)?,
        namespace: fields.text("namespace")?,
        name_prefix: fields.text("namePrefix")?,
        name_suffix: fields.text("nameSuffix")?,
        labels: fields.list("labels", |entry| {
            Ok(Labels {
                pairs: entry.pairs("pairs")?,
                includes_selectors: entry.flag("includeSelectors")?,
                includes_templates: entry.flag("includeTemplates")?,
                fields: entry.list("fields", FieldSpec::read)?,
            })
        })?,
        common_labels: fields.pairs("commonLabels")?,
        common_annotations: fields.pairs("commonAnnotations")?,
        replicas: fields.list("replicas", ReplicaRule::read)?,
        images: [fields.list("images", ImageRule::read)?, fields.list("imageTags", ImageRule::read)?].concat(),
        replacements: fields.list("replacements", ReplacementEntry::read)?,
        transformers: listed("transformers")?,
        validators: listed("validators")?,
        variables: fields.list("vars", Variable::read)?,
        order: fields.child("sortOptions", Order::read)?,
        build_metadata: fields.strings("buildMetadata")?,
    })
}

/// True for a component.
fn read_kind(fields: &Fields<'_>) -> Result<bool> {
    let (kind, given) = (fields.text("kind")?, fields.text("apiVersion")?);
    let (kind, version) = match &*kind {
        b"" | b"Kustomization" => ("Kustomization", "kustomize.config.k8s.io/v1beta1"),
        b"Component" => ("Component", "kustomize.config.k8s.io/v1alpha1"),
        _ => {
            let error = error!("the `kind` must be `Kustomization` or `Component`, not `{kind}`");
            return Err(error.at_span(fields.origin_of("kind")));
        }
    };
    if !given.is_empty() && given != version {
        let error = error!("the `apiVersion` of a {kind} must be `{version}`, not `{given}`");
        return Err(error.at_span(fields.origin_of("apiVersion")));
    }
    Ok(kind == "Component")
}
