//! What all applications of one cluster have in common.

use std::sync::Arc;

use bytes::Bytes;

use super::Variables;
use crate::helm::{Helm, JinjaScope};
use crate::kustomize;
use crate::model::{FastMap, Map, Result, Source, Text, error};
use crate::values::{self, Assignments, Layer, Stack};

/// The layer that holds what the `--set` family alone gives.
pub const SET_LAYER: &str = "`--set`";

#[derive(Clone)]
pub struct Site<'a> {
    pub helm: &'a Helm,
    pub what_if: &'a WhatIf,
    /// Sets this cluster's random values apart from those of other clusters.
    pub name: String,
    /// Empty for Helm's default.
    pub kube_version: String,
    pub api_versions: Arc<[String]>,
    /// What Jinja templates see.
    pub facts: Map,
}

impl Site<'_> {
    pub fn random_scope(&self, variables: &Variables) -> Vec<Text> {
        vec![(&self.name).into(), (&variables.project).into(), variables.application().into()]
    }

    /// For templates in values, which have no release to add its namespace. With any less, the author of one
    /// Application could work out the passwords of another.
    pub fn values_scope(&self, variables: &Variables) -> Vec<Text> {
        [self.random_scope(variables), vec![(&variables.namespace).into()]].concat()
    }

    /// For the charts of a kustomization.
    pub fn for_kustomize(&self, variables: &Variables) -> kustomize::HelmOptions {
        kustomize::HelmOptions {
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.to_vec(),
            random_scope: self.random_scope(variables),
        }
    }

    pub fn jinja_scope(&self, env: &Map) -> JinjaScope {
        JinjaScope { facts: self.facts.clone(), env: env.clone() }
    }
}

/// `-f` and the `--set` family: what the user lays over the values of every application.
#[derive(Default)]
pub struct WhatIf {
    pub files: Vec<Arc<Source>>,
    pub assignments: Assignments,
    /// The files that `--set-file` names.
    pub texts: FastMap<String, Bytes>,
    /// They are a sidecar's defaults, and so lie below what an Application says.
    pub is_default: bool,
}

impl WhatIf {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.assignments.0.is_empty()
    }

    /// The files go above all other files, and below an Application's parameters.
    pub fn push_files(&self, stack: &mut Stack, site: &Site<'_>, scope: &[Text]) -> Result<()> {
        let helm = site.helm;
        for source in &self.files {
            let values = match source.name.ends_with(".j2") {
                true => helm.templated_values(source, &stack.merged, &site.jinja_scope(&Map::new()), scope)?,
                false => values::read_decrypted(source, helm.version, &*helm.world)?,
            };
            stack.push(Layer::Inline { name: format!("`-f {}`", source.name), values }, helm.world.limits())?;
        }
        Ok(())
    }

    pub fn push_assignments(&self, stack: &mut Stack, helm: &Helm) -> Result<()> {
        if self.assignments.0.is_empty() {
            return Ok(());
        }
        let read = |path: &str| self.texts.get(path).cloned().ok_or_else(|| error!("`{path}` does not exist"));
        let mut alone = Map::new();
        // An index changes one item of the list below it, which merging the layer would not.
        for values in [&mut stack.merged, &mut alone] {
            self.assignments.apply(values, helm.version, helm.world.limits(), &read)?;
        }
        stack.layers.push(Layer::Inline { name: SET_LAYER.into(), values: alone });
        Ok(())
    }
}
