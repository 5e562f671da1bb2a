//! Renders a folder of manifests or a kustomization once for all the Applications that name it with the same options.

use std::sync::Arc;

use super::{Output, RepoServer, Tool};
use crate::formats::json;
use crate::model::{Memo, OwnRepository, Result, TreePath, Value};

/// What such a source's objects follow from.
#[derive(PartialEq, Eq, Hash)]
struct Inputs {
    tool: Tool,
    folder: TreePath,
    /// The source's block for the tool, as JSON.
    options: Vec<u8>,
    /// A remote base may name it.
    own: Arc<OwnRepository>,
    is_unrestricted: bool,
}

/// The sources whose objects do not depend on their cluster or their Application's name, with what they gave.
#[derive(Default)]
pub struct PlainSources(Memo<Inputs, Arc<(Output, Result<()>)>>);

impl RepoServer<'_> {
    /// Adds what `render` gives to `output`. It runs only once for the same folder and the same `options`.
    pub(super) fn render_shared(
        &self,
        tool: Tool,
        folder: &TreePath,
        options: &Value,
        output: &mut Output,
        render: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<()> {
        // Overrides mostly differ by cluster, and they and Jsonnet's arguments may hold Argo CD's variables. A
        // kustomization's charts see the cluster's version, and draw their own random values.
        let is_plain = match tool {
            Tool::Kustomize => options.is_null() && self.kustomize.helm.is_none(),
            _ => options.dig("jsonnet").is_null(),
        };
        if !is_plain || self.site.helm.world.is_tracing() {
            return render(output);
        }

        let inputs = Inputs {
            tool,
            folder: folder.clone(),
            options: json::to_bytes(options, json::Formatting::RAW)?,
            own: self.own.clone(),
            is_unrestricted: self.kustomize.is_unrestricted,
        };
        let shared = self.plain_sources.0.get(inputs, || {
            let mut own_output = Output::default();
            let result = render(&mut own_output);
            Arc::new((own_output, result))
        });

        let (Output { documents, uses, warnings }, result) = &*shared;
        output.documents.extend_from_slice(documents);
        output.warnings.extend_from_slice(warnings);
        output.uses.floats |= uses.floats;
        output.uses.found_files.extend_from_slice(&uses.found_files);
        result.clone()
    }
}
