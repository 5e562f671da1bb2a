//! The cluster group chart of an own pattern: the repository's, else the one in the binary.

use std::sync::Arc;

use bytes::Bytes;

use super::Pattern;
use crate::helm::{Chart, Versions};
use crate::model::{MemoryTree, Result};

const FOLDER: &str = "charts/clustergroup";

/// Files of this project, each under its path from a folder.
macro_rules! embedded {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $path)))),*]
    };
}
pub(super) use embedded;

const FILES: &[(&str, &[u8])] = embedded![
    "charts/clustergroup":
    "Chart.yaml",
    "values.yaml",
    "templates/_shared.j2",
    "templates/applications.yaml.j2",
    "templates/clusters.yaml.j2",
    "templates/namespaces.yaml.j2",
    "templates/plugins.yaml.j2",
    "templates/projects.yaml.j2",
    "templates/subscriptions.yaml.j2",
];

impl Pattern {
    pub(super) fn own_group_chart(&self) -> Result<Arc<Chart>> {
        let load = || {
            let own = self.repository.root.join(FOLDER)?;
            if own.exists() {
                return self.repository.helm.chart_with_dependencies(&own, Versions::Locked);
            }
            let files = FILES.iter().map(|(name, bytes)| ((*name).to_owned(), Bytes::from_static(bytes)));
            self.repository.helm.chart(&MemoryTree::root(format!("built-in {FOLDER}"), files))
        };
        self.group_chart.get_or_init(load).clone()
    }
}
