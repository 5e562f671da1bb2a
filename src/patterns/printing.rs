//! A cluster's objects as text.

use super::ClusterOutput;
use crate::argocd::output::comment;
use crate::manifests::documents::{Document, write_text};
use crate::model::{Limits, Map, OrderedMap, Result, Value};

impl ClusterOutput {
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.applications.iter().flat_map(|rendered| &rendered.output.documents)
    }

    /// One stream, in which a comment names each object's application, and its cluster if `names_cluster`.
    pub fn to_yaml(&self, names_cluster: bool) -> Vec<u8> {
        const ROOM_FOR_COMMENTS: usize = 128;
        let mut out =
            Vec::with_capacity(self.documents().map(|document| document.text.len() + ROOM_FOR_COMMENTS).sum());
        let cluster = if names_cluster { comment("Cluster", &self.cluster.name) } else { String::new() };
        for rendered in &self.applications {
            let start = format!("---\n{cluster}{}", comment("Application", &rendered.application.name));
            for document in &rendered.output.documents {
                out.extend_from_slice(start.as_bytes());
                write_text(&mut out, document);
            }
        }
        out
    }

    /// A stream for each application, by its name. Namesakes in different namespaces share one.
    pub fn files(&self) -> OrderedMap<&str, Vec<u8>> {
        let mut files = OrderedMap::<&str, Vec<u8>>::default();
        for rendered in &self.applications {
            let stream = crate::manifests::documents::to_stream(&rendered.output.documents);
            files.entry(&rendered.application.name).or_default().extend(stream);
        }
        files
    }

    /// A Kubernetes `List`.
    pub fn to_list(&self, limits: &Limits) -> Result<Value> {
        let items = self.documents().map(|document| document.object(limits)).collect::<Result<Vec<_>>>()?;
        Ok(Map::new().with("apiVersion", "v1").with("kind", "List").with("items", items).into())
    }
}
