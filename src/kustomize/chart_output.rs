//! Kustomizations that were written for `helm template --post-renderer`: they list a file that a script fills with
//! the chart's output.

use std::sync::Arc;

use super::kustomization::{self, Kustomization};
use super::remote::{Remote, is_web_address};
use crate::formats::yaml::{Dialect, Reader};
use crate::helm::{Hooks, Rendered};
use crate::manifests::documents::Document;
use crate::model::{FastSet, Limits, Result, Source, TreePath, error};

/// The names that such scripts use. A file of one of these names is left over from an earlier run.
const CUSTOMARY_NAMES: [&str; 2] = ["helm.yaml", "all.yaml"];

pub struct ChartOutput {
    /// The resource that `manifests` stand in for.
    pub(super) file: TreePath,
    pub(super) manifests: Arc<Source>,
    /// The same objects with their traces, if the release was traced.
    pub(super) traced: Vec<Document>,
}

impl ChartOutput {
    pub fn new(file: TreePath, rendered: &Rendered, hooks: Hooks) -> ChartOutput {
        let manifests = Source::new(format!("{file} (the chart's output)"), rendered.to_stream(hooks));
        ChartOutput { manifests, traced: rendered.traced(hooks).cloned().collect(), file }
    }
}

/// The resource, in the folder's kustomization or in one of its bases, that is meant to hold a chart's output.
pub fn chart_output_file(folder: &TreePath, limits: &Limits) -> Result<Option<TreePath>> {
    let (mut missing, mut left_over) = (Vec::new(), Vec::new());
    let (mut waiting, mut seen) = (vec![folder.clone()], FastSet::default());
    while let Some(folder) = waiting.pop() {
        let document = Reader::new(Dialect::Kubernetes, limits).first_in(&kustomization::find(&folder)?.1.source()?)?;
        for entry in Kustomization::read(&document)?.resources {
            if is_web_address(&entry.path) || Remote::parse(&entry.path).is_some() {
                continue;
            }
            match folder.join(&entry.path)? {
                found if !seen.insert(found.clone()) => {}
                found if found.is_folder() => waiting.push(found),
                found if !found.exists() => missing.push((found, entry.origin)),
                found if CUSTOMARY_NAMES.contains(&found.name()) => left_over.push(found),
                _ => {}
            }
        }
    }
    if let [(first, _), (second, origin), ..] = &missing[..] {
        return Err(error!("neither `{first}` nor `{second}` exists, and only one can stand for the chart's output")
            .at_span(*origin)
            .hint("list one resource for the chart, such as `helm.yaml`, and check the other's name"));
    }
    Ok(missing.pop().map(|(file, _)| file).or_else(|| left_over.into_iter().next()))
}
