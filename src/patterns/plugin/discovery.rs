//! Which sources the plugin claims, where an operator has asked for a discovery rule.
//!
//! A match takes the source away from Argo CD's own tools, so we claim only what those cannot render.

use super::{Plugin, helmfile};
use crate::argocd::{Request, Tool};
use crate::kustomize::chart_output_file;
use crate::model::Result;
use crate::patterns::Parameters;

impl Plugin {
    /// Why the source needs us, if it does. Argo CD asks even if the Application names us, and tells only whether it
    /// has a `plugin` block.
    pub fn claim(&self, request: &Request, has_plugin_block: bool) -> Result<Option<&'static str>> {
        let folder = &request.folder;
        let is_chart = folder.join("Chart.yaml")?.is_file();

        // An own pattern's other folders may be applications that say `plugin: false`.
        let is_part_of_own_pattern = self.is_in_own_pattern() && (is_chart || *folder == self.repository.root);
        if is_part_of_own_pattern || (has_plugin_block && self.pattern.is_some()) {
            return Ok(Some("a pattern"));
        }
        if !helmfile::states_in(folder)?.is_empty() {
            return Ok(Some("a helmfile"));
        }

        if is_chart {
            let limits = self.repository.limits();
            if Tool::detect(folder)? == Tool::Kustomize && chart_output_file(folder, limits)?.is_some() {
                return Ok(Some("a chart with a kustomization"));
            }
            if self.repository.helm.chart(folder)?.has_jinja() {
                return Ok(Some("a chart with Jinja templates"));
            }
        }

        // Parameters that we do not know, or a plain folder with none, are likely meant for another plugin.
        let is_for_us = has_plugin_block
            && Parameters::read(&request.parameters).is_ok()
            && (!request.parameters.is_empty() || Tool::detect(folder)? != Tool::Directory);
        Ok(is_for_us.then_some("a source that asks for a plugin"))
    }
}
