//! A cluster's objects as text.

use super::{AppRender, ClusterRender, Role};
use crate::manifests::documents::{comment, write_text};
use crate::model::{Limits, Map, Result, Value};

impl ClusterRender {
    /// The applications whose objects Argo CD applies. What is applied by hand counts only if it alone was asked for.
    pub fn deployed(&self) -> impl Iterator<Item = &AppRender> {
        self.rendered().filter(|app| app.app.role != Role::Root || self.is_for_one_application)
    }

    /// One stream, in which a comment names each object's application, and its cluster if `names_cluster`.
    pub fn to_yaml(&self, names_cluster: bool) -> Vec<u8> {
        const ROOM_FOR_COMMENTS: usize = 128;
        let size = self.documents().map(|document| document.text.len() + ROOM_FOR_COMMENTS).sum();
        let mut out = Vec::with_capacity(size);

        let cluster = if names_cluster { comment("Cluster", &self.cluster.name) } else { String::new() };
        for app in self.deployed() {
            let start = format!("---\n{cluster}{}", comment("Application", app.name()));
            for document in app.documents() {
                out.extend_from_slice(start.as_bytes());
                write_text(&mut out, document);
            }
        }
        out
    }

    /// A Kubernetes `List`.
    pub fn to_list(&self, limits: &Limits) -> Result<Value> {
        let documents = self.deployed().flat_map(AppRender::documents);
        let items = documents.map(|document| document.object(limits)).collect::<Result<Vec<_>>>()?;
        Ok(Map::new().with("apiVersion", "v1").with("kind", "List").with("items", items).into())
    }
}
