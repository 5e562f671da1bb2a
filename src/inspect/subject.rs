//! What `diff` and `test` look at: the clusters of a pattern, or the cases of a plain chart.

use crate::argocd::output::admit_release;
use crate::argocd::{ChartJob, HelmOptions, Roots, Site, ValueFile, Variables};
use crate::helm::Versions;
use crate::manifests::documents::Document;
use crate::model::{Limits, Map, OrderedMap, Result, Warnings, error};
use crate::patterns::facts::Facts;
use crate::patterns::{ClusterOutput, Repository, Scope, Selection};

/// What the root Applications of all groups have in common for a name.
pub const ROOT: &str = "(root)";
/// The folder and the endings of chart-testing's values files.
const CASES: &str = "ci";
const CASE_ENDINGS: [&str; 2] = ["-values.yaml", "-values.yml"];
/// The one case of a chart that has no such files.
const DEFAULT_CASE: &str = "default";

pub struct Subject<'a> {
    pub repository: &'a Repository,
    pub selection: Selection,
    pub scope: Scope,
}

/// The objects of one cluster, or of one case.
pub struct Snapshot {
    pub facts: Facts,
    pub applications: Vec<Manifests>,
    pub warnings: Warnings,
}

/// The objects of one application.
pub struct Manifests {
    pub application: String,
    /// The application's name without what the cluster adds to it, so that clusters can be set side by side.
    pub column: String,
    /// Each with the namespace that it goes to if it names none.
    pub documents: Vec<(Document, String)>,
}

impl Subject<'_> {
    pub fn limits(&self) -> &Limits {
        self.repository.helm.world.limits()
    }

    pub fn is_chart(&self) -> bool {
        self.repository.layout.is_none() && self.repository.root.join("Chart.yaml").is_ok_and(|file| file.is_file())
    }

    /// What reports call one of [`Subject::names`].
    pub fn noun(&self) -> &'static str {
        if self.is_chart() { "case" } else { "cluster" }
    }

    /// Whether the folder is a pattern or a chart.
    pub fn exists(&self) -> bool {
        self.repository.layout.is_some() || self.is_chart()
    }

    /// The clusters or the cases, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        if self.is_chart() {
            return Ok(self.cases()?.into_keys().collect());
        }
        if !self.exists() {
            return Err(error!("`{}` is neither a pattern nor a chart", self.repository.root)
                .note("it has no `values-global.yaml`, no `values/values-global.yaml` and no `Chart.yaml`")
                .hint("name such a folder, or start a pattern with `pattern init`"));
        }
        Ok(self.repository.fleet()?.iter().map(|member| member.name.clone()).collect())
    }

    /// The name of the cluster that the selection describes by a group or by facts, in place of the fleet.
    pub fn described_cluster(&self) -> Result<Option<String>> {
        let Selection { cluster, group, recorded, .. } = &self.selection;
        let is_described = cluster.is_none() && (group.is_some() || recorded.iter().next().is_some());
        (is_described && !self.is_chart()).then(|| Ok(self.repository.cluster(&self.selection)?.name)).transpose()
    }

    /// One of [`Subject::names`]; with `None`, the cluster that the selection describes.
    pub fn render(&self, name: Option<&str>) -> Result<Snapshot> {
        if self.is_chart() {
            return self.render_case(name);
        }
        let selection = Selection { cluster: name.map(String::from), ..self.selection.clone() };
        let scope = Scope { may_lack_app: true, ..self.scope.clone() };
        self.repository.render(&self.repository.cluster(&selection)?, &scope).map(snapshot_of)
    }

    /// Each with the path of its values file.
    fn cases(&self) -> Result<OrderedMap<String, Option<String>>> {
        let (folder, mut cases) = (self.repository.root.join(CASES)?, OrderedMap::default());
        for (file, _) in if folder.is_folder() { folder.list()? } else { Vec::new() } {
            let name = CASE_ENDINGS.iter().find_map(|ending| file.strip_suffix(ending));
            if let Some(name) = name.filter(|name| !name.is_empty() && !name.starts_with('.'))
                && cases.insert(name.to_owned(), Some(format!("{CASES}/{file}"))).is_some()
            {
                return Err(error!("`{folder}` has two files for the case `{name}`").hint("keep one of them"));
            }
        }
        if cases.is_empty() {
            cases.insert(DEFAULT_CASE.to_owned(), None);
        }
        cases.sort_unstable_keys();
        Ok(cases)
    }

    /// What `pattern template . --include-crds -f FILE` gives.
    fn render_case(&self, name: Option<&str>) -> Result<Snapshot> {
        let Repository { helm, root, options, .. } = self.repository;
        let facts = self.selection.stated.clone().or(&self.selection.recorded);
        let site = Site {
            helm,
            what_if: &options.what_if,
            name: name.unwrap_or(DEFAULT_CASE).to_owned(),
            kube_version: facts.text("kubeVersion").to_owned(),
            api_versions: facts.api_versions(),
            facts: facts.to_map(),
        };
        let file = self.cases()?.swap_remove(name.unwrap_or_default()).flatten();
        let value_files = file.into_iter().map(|path| ValueFile { path, is_optional: false }).collect();
        let job = ChartJob {
            site: &site,
            variables: &Variables::default(),
            options: &HelmOptions { release_name: "release-name".into(), value_files, ..HelmOptions::default() },
            roots: Roots { folder: root, referred: &|_| None },
            plugin_env: Some(&Map::new()),
        };
        let used = job.prepare(helm.chart_with_dependencies(root, Versions::Locked)?, job.values()?)?;
        let (mut warnings, mut documents) = (Warnings::new(), Vec::new());
        let (rendered, hooks) = job.render(&used, &mut warnings)?;
        admit_release(&rendered, hooks, &mut documents, self.limits())?;
        let chart = used.chart.metadata.name.to_string();
        let documents = documents.into_iter().map(|document| (document, String::new())).collect();
        let applications = vec![Manifests { application: chart.clone(), column: chart, documents }];
        Ok(Snapshot { facts, applications, warnings })
    }
}

/// Namesakes in different namespaces count as one application.
fn snapshot_of(output: ClusterOutput) -> Snapshot {
    let (prefix, mut applications) = (output.cluster.prefix(), OrderedMap::<String, Manifests>::default());
    for rendered in output.applications {
        let (name, namespace) = (rendered.application.name, rendered.application.destination.namespace);
        let column = if rendered.depth == 0 { ROOT } else { name.strip_prefix(&prefix).unwrap_or(&name) }.to_owned();
        let manifests =
            applications.entry(name.clone()).or_insert(Manifests { application: name, column, documents: Vec::new() });
        manifests.documents.extend(rendered.output.documents.into_iter().map(|document| (document, namespace.clone())));
    }
    let applications = applications.into_values().collect();
    Snapshot { facts: output.cluster.facts, applications, warnings: output.warnings }
}
