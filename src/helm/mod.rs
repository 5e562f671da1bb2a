//! The pipeline of `helm template`: load a chart, settle its dependencies, coalesce values, check schemas, run the
//! templates, then split and sort what they wrote. It follows Helm 4.2.0 and 3.19.0 to the byte.

mod api_versions;
mod archive;
mod capabilities;
mod chart;
mod chart_lock;
mod checked_documents;
mod coalesce;
mod copies;
mod coverage;
mod dependencies;
mod engine;
mod family;
mod ignore;
mod load;
mod metadata;
mod objects;
mod output;
mod release;
mod schema;
mod sharing;
mod templated_values;
mod tracing;
mod trial;
mod trial_failure;
mod watching;

use std::sync::Arc;

pub use capabilities::{Capabilities, KubeVersion};
pub use chart::Chart;
pub use coverage::{CoverageTally, FileCoverage};
pub use dependencies::Versions;
pub use output::{Dependence, Hooks, Manifest, Rendered};
pub use release::{JinjaScope, Release, name_from_template};

pub use tracing::Observed;
pub use trial::Trial;
pub use trial_failure::TrialFailure;
pub use watching::Variation;

use crate::model::{HelmVersion, Map, Memo, Result, TreePath, World};
use crate::values;

/// Helm at one version. It keeps what it has parsed, so applications and clusters that use one chart or one
/// values file share the work.
pub struct Helm {
    pub world: Arc<dyn World>,
    pub version: HelmVersion,
    /// Counts what runs of the templates, if that is asked for.
    pub coverage: Option<CoverageTally>,
    charts: Memo<TreePath, Result<Arc<Chart>>>,
    completed_charts: Memo<(TreePath, Versions), Result<Arc<Chart>>>,
    values_files: Memo<TreePath, Result<Map>>,
    copies: Arc<copies::Copies>,
    recent: sharing::RecentReleases,
    checked: Arc<checked_documents::CheckedDocuments>,
}

impl Helm {
    pub fn new(world: Arc<dyn World>, version: HelmVersion) -> Helm {
        Helm {
            world,
            version,
            coverage: None,
            charts: Memo::default(),
            completed_charts: Memo::default(),
            values_files: Memo::default(),
            copies: Arc::default(),
            recent: sharing::RecentReleases::default(),
            checked: Arc::default(),
        }
    }

    /// Another version of Helm for the same run.
    pub fn at_version(&self, version: HelmVersion) -> Helm {
        Helm {
            coverage: self.coverage.clone(),
            checked: self.checked.clone(),
            ..Helm::new(self.world.clone(), version)
        }
    }

    /// The chart in a folder or a `.tgz` file.
    pub fn chart(&self, path: &TreePath) -> Result<Arc<Chart>> {
        self.charts.get(path.clone(), || load::load(path, self))
    }

    /// The same, with its dependencies fetched if one is missing. Nothing is written to the chart's folder.
    pub fn chart_with_dependencies(&self, path: &TreePath, versions: Versions) -> Result<Arc<Chart>> {
        self.completed_charts.get((path.clone(), versions), || dependencies::complete(self, path, versions))
    }

    pub fn values_file(&self, path: &TreePath) -> Result<Map> {
        self.values_files.get(path.clone(), || values::read(&path.source()?, self.version, self.world.limits()))
    }
}
