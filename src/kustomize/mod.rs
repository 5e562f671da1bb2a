//! `kustomize build`, with the bytes of kustomize 5.8.1 and in time that grows linearly with the objects.
//!
//! [`build`] holds the order of operations. Each transformer is a function over one list of objects, and the fields
//! that it touches are a table in [`default_fields`].

mod build;
mod builtin;
mod chart_output;
mod crds;
mod default_fields;
mod field_config;
mod field_spec;
mod generators;
mod hash;
mod helm_charts;
mod ksops;
mod kustomization;
mod loader;
mod name_references;
mod overrides;
mod patches;
mod policies;
mod provenance;
mod remote;
mod replacements;
mod sort;
mod tracing;
mod transformers;
mod vars;

use std::sync::Arc;

pub use chart_output::{ChartOutput, chart_output_file};
pub use kustomization::FILE_NAMES;
pub use overrides::Overrides;
pub use patches::PatchEntry;
pub use remote::Remote;

use crate::helm::Helm;
use crate::manifests::{Object, Objects, stream};
use crate::model::{OwnRepository, Result, Source, SourceId, Text, TreePath, Value, Warnings};
use build::Builder;
use loader::Level;

/// The kustomize whose output this module gives.
pub const VERSION: &str = "v5.8.1";

/// The flags of `kustomize build`.
#[derive(Clone, Default)]
pub struct Options {
    /// A kustomization may read files outside its folder. It can never leave its tree.
    pub is_unrestricted: bool,
    /// Unless the kustomization has `sortOptions`.
    pub keeps_order: bool,
    pub adds_managed_by_label: bool,
    /// `helmCharts` is refused without this.
    pub helm: Option<HelmOptions>,
    /// A remote base that names this repository is read from the working tree.
    pub own: Option<Arc<OwnRepository>>,
    /// The build shows what Argo CD's own kustomize will make, so a file of ksops that the user has no key for gets
    /// stand-ins. Without this, that is an error.
    pub is_preview: bool,
}

/// What a chart gets where its entry in `helmCharts` is silent.
#[derive(Clone, Default)]
pub struct HelmOptions {
    pub kube_version: String,
    pub api_versions: Vec<String>,
    /// See [`Release::random_scope`](crate::helm::Release).
    pub random_scope: Vec<Text>,
}

/// One build.
#[derive(Clone, Copy)]
pub struct Kustomize<'a> {
    helm: &'a Helm,
    options: &'a Options,
    overrides: Option<&'a Overrides>,
    chart_output: Option<&'a ChartOutput>,
    /// A PolicyGenerator reads the result.
    is_for_policy: bool,
}

/// Finished objects, in the order of the output.
pub struct Built {
    pub objects: Vec<Object>,
    /// It read a branch, an address or a range of versions, which may hold something else tomorrow.
    pub floats: bool,
    bytes: usize,
}

impl Built {
    pub fn into_yaml(self) -> Result<Vec<u8>> {
        stream::write(self.objects, self.bytes)
    }
}

impl<'a> Kustomize<'a> {
    pub fn new(helm: &'a Helm, options: &'a Options) -> Self {
        Kustomize { helm, options, overrides: None, chart_output: None, is_for_policy: false }
    }

    /// Builds as if `kustomize edit` had made these changes to the top kustomization.
    pub fn with_overrides(self, overrides: &'a Overrides) -> Self {
        Kustomize { overrides: Some(overrides), ..self }
    }

    /// Builds as if a file held a chart's output.
    pub fn with_chart_output(self, output: &'a ChartOutput) -> Self {
        Kustomize { chart_output: Some(output), ..self }
    }

    /// Builds the kustomization at `target`, which is a path from `base` or the address of a git repository.
    pub fn build(self, base: &TreePath, target: &str, warnings: &mut Warnings) -> Result<Built> {
        let builder = Builder::new(self, warnings);
        let level = builder.top_level(base, target)?;
        let kustomization = builder.read_kustomization(&level.folder, self.overrides)?;
        builder.build(level, &kustomization)
    }

    /// Builds an overlay that is in no file, whose one base is the kustomization in `folder`.
    pub fn build_under(self, folder: &TreePath, overlay: &Value, warnings: &mut Warnings) -> Result<Built> {
        let overlay = kustomization::Kustomization::read(overlay)?;
        Builder::new(self, warnings).build_under(Level::top(folder.clone(), self.options), &overlay)
    }

    /// Builds a kustomization that is in no file, as if it lay in `folder` and its resources began with `manifests`.
    /// Its `transformers` may be the text of builtin ones.
    pub fn transform(
        self,
        folder: &TreePath,
        kustomization: &Value,
        manifests: &Arc<Source>,
        warnings: &mut Warnings,
    ) -> Result<Built> {
        let builder = Builder::new(self, warnings);
        let kustomization = kustomization::Kustomization::read(kustomization)?;
        let mut objects = Objects::default();
        builder.context.charge(manifests.bytes.len())?;
        let given = stream::read(manifests, SourceId::default(), self.helm.world.limits())?;
        given.into_iter().try_for_each(|object| objects.push(object))?;
        builder.build_on(objects, Level::top(folder.clone(), self.options), &kustomization)
    }
}
