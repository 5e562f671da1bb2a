//! A single chart as a fleet. As for chart-testing, each `ci/NAME-values.yaml` is a case, and takes a cluster's place.

use std::sync::Arc;

use super::cluster_files::no_such;
use super::{App, AppRender, Cluster, ClusterRender, Layout, LayoutKind, Outcome, Repository, Role, Selection};
use crate::argocd::output::admit_release;
use crate::argocd::{Application, HelmOptions, Output, ValueFile, Variables};
use crate::formats::file_stem;
use crate::helm::Versions;
use crate::model::{Map, OrderedMap, Result, error, panics, tracing};

const CASES_FOLDER: &str = "ci";
const CASE_ENDINGS: [&str; 2] = ["-values.yaml", "-values.yml"];
/// The one case of a chart that has no such files.
const DEFAULT_CASE: &str = "default";

/// The layout of a folder with a `Chart.yaml`.
pub struct ChartLayout {
    repository: Arc<Repository>,
    names: Vec<String>,
    /// The path of each case's values file.
    files: OrderedMap<String, String>,
}

impl ChartLayout {
    pub fn new(repository: Arc<Repository>) -> Result<ChartLayout> {
        let folder = repository.root.join(CASES_FOLDER)?;
        let listed = if folder.is_folder() { folder.list()? } else { Vec::new() };

        let mut files = OrderedMap::default();
        for (file, _) in listed {
            let name = CASE_ENDINGS.iter().find_map(|ending| file.strip_suffix(ending));
            if let Some(name) = name.filter(|name| !name.is_empty() && !name.starts_with('.'))
                && files.insert(name.to_owned(), format!("{CASES_FOLDER}/{file}")).is_some()
            {
                return Err(error!("`{folder}` has two files for the case `{name}`").hint("keep one of them"));
            }
        }

        let mut names: Vec<String> = files.keys().cloned().collect();
        if names.is_empty() {
            names.push(DEFAULT_CASE.to_owned());
        }
        names.sort_unstable();
        Ok(ChartLayout { repository, names, files })
    }

    /// Whether `pattern test` has stored golden files for its cases.
    pub fn has_golden_files(&self) -> Result<bool> {
        Ok(self.repository.root.join(&format!("tests/golden/{}", file_stem::encode(&self.names[0])))?.exists())
    }

    /// What `pattern template . --include-crds -f FILE` gives.
    fn render_case(&self, case: &Cluster, output: &mut Output) -> Result<()> {
        let repository = &self.repository;
        let file = self.files.get(&case.name).map(|path| ValueFile { path: path.clone(), is_optional: false });
        let options = HelmOptions {
            release_name: "release-name".into(),
            value_files: Vec::from_iter(file),
            ..HelmOptions::default()
        };

        let site = repository.site_of(case);
        repository.with_job(&site, (&Variables::default(), &repository.root), &options, Some(&Map::new()), |job| {
            let chart = repository.helm.chart_with_dependencies(&repository.root, Versions::Locked)?;
            let used = job.prepare(chart, job.values()?)?;
            output.uses.charts.push(used.clone());

            let (rendered, hooks) = job.render(&used, &mut output.warnings)?;
            admit_release(&rendered, hooks, &mut output.documents, repository.limits())
        })
    }
}

impl Layout for ChartLayout {
    fn kind(&self) -> LayoutKind {
        LayoutKind::Chart
    }

    fn names(&self) -> Result<&[String]> {
        Ok(&self.names)
    }

    /// A case has only the facts that are stated, so that the chart sees what it does under `helm template`.
    fn cluster(&self, selection: &Selection) -> Result<Cluster> {
        let name = selection.cluster.as_deref().unwrap_or(DEFAULT_CASE);
        if selection.cluster.is_some() && !self.has(name)? {
            return Err(no_such("case", name, &self.names));
        }
        let facts = selection.stated.clone().or(&selection.recorded);
        Ok(Cluster::with_facts(facts, Selection { cluster: Some(name.to_owned()), ..Selection::default() }))
    }

    fn render(&self, case: &Cluster, _wanted: Option<&str>) -> Result<ClusterRender> {
        let name = self.repository.helm.chart(&self.repository.root)?.metadata.name.clone();
        let app = App { role: Role::Chart, ..App::new(Application::named(&name)) };

        let mut output = Output::default();
        let render = || panics::catch(|| self.render_case(case, &mut output));
        let result = tracing::with_traces(self.repository.traces(&app).then_some(true), render);
        let outcome = result.map_or_else(Outcome::of_failure, |()| Outcome::Rendered(output.documents));

        let mut render = AppRender::new(Arc::new(app), outcome, self.repository.own.clone());
        render.uses = output.uses;
        render.warnings = output.warnings;
        Ok(ClusterRender::new(case.clone(), vec![Arc::new(render)]))
    }
}
