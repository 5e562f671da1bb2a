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
        let (folder, limits) = (&request.folder, self.repository.helm.world.limits());
        let is_chart = folder.join("Chart.yaml")?.is_file();
        let is_own = self.is_in_own_pattern();
        // An own pattern's other folders may be applications that say `plugin: false`.
        Ok(
            if (is_own && (is_chart || *folder == self.repository.root)) || (has_plugin_block && self.pattern.is_some())
            {
                Some("a pattern")
            } else if !helmfile::states_in(folder)?.is_empty() {
                Some("a helmfile")
            } else if is_chart
                && Tool::detect(folder)? == Tool::Kustomize
                && chart_output_file(folder, limits)?.is_some()
            {
                Some("a chart with a kustomization")
            } else if is_chart && self.repository.helm.chart(folder)?.has_jinja() {
                Some("a chart with Jinja templates")
            } else if has_plugin_block && Parameters::read(&request.parameters).is_ok() {
                let is_for_us = !request.parameters.is_empty() || Tool::detect(folder)? != Tool::Directory;
                is_for_us.then_some("a source that asks for a plugin")
            } else {
                None
            },
        )
    }
}
