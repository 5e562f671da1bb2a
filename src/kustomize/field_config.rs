//! The field specs in force: the defaults, and what `configurations` and `crds` add to them.

use super::build::Builder;
use super::default_fields;
use super::field_spec::{FieldSpec, merge_specs};
use super::kustomization::Listed;
use super::loader::Level;
use super::sort::sort_by_kind;
use crate::manifests::{Fields, Gvk, Strictness};
use crate::model::{Annotate, Result};

#[derive(Clone, Copy)]
pub enum Purpose {
    Prefix,
    Suffix,
    Namespace,
    CommonLabels,
    Labels,
    TemplateLabels,
    Annotations,
    Variables,
    Images,
    Replicas,
}

impl Purpose {
    /// Each with its key in a configuration file, in the order of the enum.
    pub const ALL: [(Purpose, &str); 10] = [
        (Purpose::Prefix, "namePrefix"),
        (Purpose::Suffix, "nameSuffix"),
        (Purpose::Namespace, "namespace"),
        (Purpose::CommonLabels, "commonLabels"),
        (Purpose::Labels, "labels"),
        (Purpose::TemplateLabels, "templateLabels"),
        (Purpose::Annotations, "commonAnnotations"),
        (Purpose::Variables, "varReference"),
        (Purpose::Images, "images"),
        (Purpose::Replicas, "replicas"),
    ];
}

/// The fields that hold the name of an object of some kind.
#[derive(Clone, PartialEq)]
pub struct References {
    pub target: Gvk,
    pub fields: Vec<FieldSpec>,
}

/// `None` stands for the default list, which most builds never need to copy.
#[derive(Clone, Default)]
pub struct FieldConfig {
    specs: [Option<Vec<FieldSpec>>; Purpose::ALL.len()],
    references: Option<Vec<References>>,
}

impl FieldConfig {
    /// With no specs, not even the defaults.
    pub fn empty() -> FieldConfig {
        FieldConfig { specs: std::array::from_fn(|_| Some(Vec::new())), references: Some(Vec::new()) }
    }

    /// The defaults with the specs of a kustomization's `configurations`.
    pub fn load(builder: &Builder<'_>, level: &Level, files: &[Listed]) -> Result<FieldConfig> {
        let mut added = FieldConfig::empty();
        for file in files {
            let mut add = || {
                added.merge(&Fields::read(
                    &builder.load_data(level, &file.path)?,
                    Strictness::KnownKeys,
                    FieldConfig::read,
                )?)
            };
            add().at_span(file.origin)?;
        }
        let mut config = FieldConfig::default();
        config.merge(&added).at_span(files.first().map(|file| file.origin).unwrap_or_default())?;
        Ok(config)
    }

    fn read(fields: &Fields<'_>) -> Result<FieldConfig> {
        let mut config = FieldConfig::default();
        for (purpose, key) in Purpose::ALL {
            let mut specs = fields.list(key, FieldSpec::read)?;
            sort_by_kind(&mut specs, |spec| &spec.kinds);
            config.specs[purpose as usize] = Some(specs);
        }
        let row = |row: &Fields<'_>| {
            Ok(References { target: Gvk::read(row)?, fields: row.list("fieldSpecs", FieldSpec::read)? })
        };
        config.references = Some(fields.list("nameReference", row)?);
        Ok(config)
    }

    pub fn specs(&self, purpose: Purpose) -> &[FieldSpec] {
        self.specs[purpose as usize].as_deref().unwrap_or_else(|| default_fields::specs(purpose))
    }

    pub fn references(&self) -> &[References] {
        self.references.as_deref().unwrap_or_else(|| default_fields::references())
    }

    pub fn add_specs(&mut self, purpose: Purpose, others: &[FieldSpec]) -> Result<()> {
        let specs = self.specs[purpose as usize].get_or_insert_with(|| default_fields::specs(purpose).to_vec());
        merge_specs(specs, others)?;
        sort_by_kind(specs, |spec| &spec.kinds);
        Ok(())
    }

    pub fn add_references(&mut self, others: &[References]) -> Result<()> {
        let rows = self.references.get_or_insert_with(|| default_fields::references().to_vec());
        for other in others {
            match rows.iter_mut().find(|row| row.target == other.target) {
                Some(row) if row == other => {}
                Some(row) => merge_specs(&mut row.fields, &other.fields)?,
                None => rows.push(other.clone()),
            }
        }
        sort_by_kind(rows, |row| &row.target);
        Ok(())
    }

    /// The order matters: a spec for one kind keeps out a later one with the same path for all kinds.
    pub fn merge(&mut self, other: &FieldConfig) -> Result<()> {
        for (purpose, _) in Purpose::ALL {
            if !merges_trivially(&mut self.specs[purpose as usize], &other.specs[purpose as usize]) {
                self.add_specs(purpose, other.specs(purpose))?;
            }
        }
        if !merges_trivially(&mut self.references, &other.references) {
            self.add_references(other.references())?;
        }
        Ok(())
    }
}

/// Handles the cases in which neither list needs to be looked at.
fn merges_trivially<T: PartialEq>(own: &mut Option<Vec<T>>, other: &Option<Vec<T>>) -> bool {
    if other.is_none() && own.as_ref().is_some_and(Vec::is_empty) {
        *own = None;
    }
    own == other || other.as_ref().is_some_and(Vec::is_empty)
}
