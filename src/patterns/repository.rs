//! One repository at one revision, with what the user asked of every render of it.

use std::sync::{Arc, OnceLock};

use super::facts::Facts;
use super::fleet::Member;
use super::{Cluster, Layout, Selection};
use crate::argocd::{ChartJob, HelmOptions, Roots, Site, ValueFile, Variables, WhatIf};
use crate::helm::{Chart, Helm};
use crate::kustomize;
use crate::model::{GitState, Map, Memo, Result, TreePath, Value, error};
use crate::values::{Stack, sops};

/// What Applications call our plugin.
pub const PLUGIN_NAME: &str = "pattern";
/// What Validated Patterns call the source that holds the values files.
pub(super) const REFERENCE: &str = "patternref";

#[derive(Default)]
pub struct Options {
    pub what_if: WhatIf,
    /// Other plugins' names that count as ours.
    pub plugin_aliases: Vec<String>,
    /// Argo CD's `kustomize.buildOptions`.
    pub kustomize: kustomize::Options,
    /// No branch, remote or commit shows in the output, so that it is the same in every clone.
    pub ignores_git: bool,
    /// `--pin-images`, which wins over `pattern.pinImages`.
    pub pins_images: bool,
}

pub struct Repository {
    pub helm: Arc<Helm>,
    pub root: TreePath,
    pub options: Arc<Options>,
    /// `None` if the repository is no pattern.
    pub layout: Option<Layout>,
    pub(super) fleet: OnceLock<Result<Vec<Member>>>,
    pub(super) group_chart: OnceLock<Result<Arc<Chart>>>,
    /// The Applications in the hub's policies, by the hub's facts.
    pub(super) placed: Memo<Vec<u8>, Result<Arc<Vec<Value>>>>,
}

impl Repository {
    pub fn new(helm: Arc<Helm>, root: TreePath, layout: Option<Layout>, options: Arc<Options>) -> Result<Repository> {
        let (fleet, group_chart, placed) = Default::default();
        let mut repository = Repository { helm, root, options, layout, fleet, group_chart, placed };
        if let Some(layout) = repository
            .layout
            .as_ref()
            .filter(|layout| !layout.is_upstream && (layout.global.is_empty() || sops::is_encrypted(&layout.global)))
        {
            // The pattern's name is then encrypted, or in a template that has to make do with the default facts.
            let facts = repository.complete(Facts::default(), &Selection::default(), false)?;
            let global = repository.read_layers(&repository.site("", &facts), vec![layout.global_file()])?.merged;
            repository.layout = Some(Layout { global, ..layout.clone() });
        }
        Ok(repository)
    }

    pub fn pattern(&self) -> Result<&Layout> {
        self.layout.as_ref().ok_or_else(|| Layout::missing(&self.root))
    }

    pub fn is_upstream(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.is_upstream)
    }

    /// Whether the plugin pins the images of an application with these values, if its parameters do not say.
    pub(super) fn pins_images(&self, values: &Map) -> Result<bool> {
        match values.dig("pattern.pinImages") {
            Value::Null => Ok(self.options.pins_images),
            Value::Bool(is_on) => Ok(*is_on || self.options.pins_images),
            other => Err(error!("`pattern.pinImages` must be `true` or `false`, not {}", other.describe())
                .at_span(values.origin_at("pattern.pinImages"))),
        }
    }

    pub(super) fn git_state(&self) -> Result<GitState> {
        match self.options.ignores_git {
            true => Ok(GitState { commit: Some("0".repeat(40)), ..GitState::default() }),
            false => self.helm.world.git_state(&self.root),
        }
    }

    pub(super) fn site(&self, name: &str, facts: &Facts) -> Site<'_> {
        Site {
            helm: &self.helm,
            what_if: &self.options.what_if,
            name: name.to_owned(),
            kube_version: facts.text("kubeVersion").to_owned(),
            api_versions: facts.api_versions(),
            facts: facts.to_map(),
        }
    }

    pub(super) fn site_of(&self, cluster: &Cluster) -> Site<'_> {
        self.site(cluster.identity(), &cluster.facts)
    }

    /// Runs `work` on a job whose paths start at the repository's root, or at `folder` if they are relative.
    pub(super) fn with_job<T>(
        &self,
        site: &Site<'_>,
        (variables, folder): (&Variables, &TreePath),
        options: &HelmOptions,
        plugin_env: Option<&Map>,
        work: impl FnOnce(&ChartJob<'_>) -> Result<T>,
    ) -> Result<T> {
        let referred = |name: &str| (name == REFERENCE).then(|| Ok(self.root.clone()));
        work(&ChartJob { site, variables, options, roots: Roots { folder, referred: &referred }, plugin_env })
    }

    /// The files, merged as the root of this kind of pattern sees them, with the user's `-f` and `--set` on top.
    pub(super) fn read_layers(&self, site: &Site<'_>, files: Vec<String>) -> Result<Stack> {
        let value_files = files.into_iter().map(|path| ValueFile { path, is_optional: true }).collect();
        self.root_values(site, &Variables::default(), &HelmOptions { value_files, ..HelmOptions::default() })
    }

    /// An upstream pattern's root is rendered without us, so it has no Jinja and no decryption.
    pub(super) fn root_values(&self, site: &Site<'_>, variables: &Variables, options: &HelmOptions) -> Result<Stack> {
        let env = Some(Map::new()).filter(|_| !self.is_upstream());
        self.with_job(site, (variables, &self.root), options, env.as_ref(), |job| job.values())
    }
}
