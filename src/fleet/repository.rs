//! One repository at one revision, with what the user asked of every render of it.

use std::sync::Arc;

use super::applications::{Content, Found, Scan};
use super::cluster_files::ClusterFile;
use super::facts::Facts;
use super::footprint::{Footprint, Overrides};
use super::kustomizations::Kustomization;
use super::reuse::Offers;
use super::{App, AppRender, Cluster, ROOTS, Role, Selection, Settings, ValuesFolder, assumed_apis, assumed_helm};
use crate::argocd::{ChartJob, HelmOptions, PlainSources, Roots, Site, ValueFile, Variables, WhatIf};
use crate::helm::{Chart, CoverageTally, Helm};
use crate::kustomize;
use crate::model::{
    Diagnostic, FastSet, GitState, HelmVersion, Limits, Map, Memo, MemoCell, OwnRepository, Result, Source, TreePath,
    warning,
};
use crate::values::{Stack, sops};

/// What Applications call our plugin.
pub const PLUGIN_NAME: &str = "pattern";
/// What Validated Patterns call the source that holds the values files.
pub const REFERENCE: &str = "patternref";

/// What flags and variables ask of every render.
#[derive(Default)]
pub struct Options {
    pub what_if: WhatIf,
    /// Other plugins' names that count as ours.
    pub plugin_aliases: Vec<String>,
    /// Argo CD's `kustomize.buildOptions`. It wins over the setting.
    pub build_options: Option<kustomize::Options>,
    /// It wins over the setting.
    pub helm_version: Option<HelmVersion>,
    /// No branch, remote or commit shows in the output, so that it is the same in every clone.
    pub ignores_git: bool,
    /// `--pin-images`, which wins over `pattern.pinImages`.
    pub pins_images: bool,
    /// Counts what runs of the templates.
    pub coverage: Option<CoverageTally>,
}

/// A repository's files and settings, and what has been read of them so far.
pub struct Repository {
    /// Helm at the version that the user states, else at the newest.
    pub helm: Arc<Helm>,
    pub root: TreePath,
    pub options: Arc<Options>,
    pub settings: Settings,
    /// `None` if the repository is no pattern.
    pub values: Option<ValuesFolder>,
    /// The addresses and branches that mean this checkout on every cluster.
    pub own: Arc<OwnRepository>,
    other_helms: Memo<HelmVersion, Arc<Helm>>,
    /// Whether a chart may notice Helm's version, by the chart's address. Each entry keeps its chart alive.
    pub(super) telling_charts: Memo<usize, (Arc<Chart>, bool)>,
    pub(super) default_apis: Memo<crate::kube::Minor, Arc<[String]>>,
    pub(super) cluster_files: MemoCell<Result<Vec<ClusterFile>>>,
    pub(super) found_build_options: MemoCell<kustomize::Options>,
    pub(super) kustomizations: Memo<TreePath, Option<Arc<Kustomization>>>,
    pub(super) chart_footprints: Memo<TreePath, Arc<Footprint>>,
    pub(super) overrides: Memo<TreePath, Overrides>,
    pub(super) scan: MemoCell<Result<Scan>>,
    /// What the scan has found in each file, by its path.
    pub(super) contents: Memo<String, Result<Content>>,
    /// The roots that the search has found, for the old side of a comparison to take.
    pub(super) found_roots: MemoCell<Result<Found>>,
    pub(super) plain_sources: PlainSources,
    pub(super) offers: Offers,
    /// See [`Repository::reuse_renders_of`].
    pub(super) new_side: MemoCell<Arc<Repository>>,
    /// See [`Repository::trace_from_now_on`].
    traced_applications: MemoCell<FastSet<String>>,
}

impl Repository {
    /// The repository whose files are those of `own`.
    pub fn new(
        helm: Arc<Helm>,
        own: OwnRepository,
        values: Option<ValuesFolder>,
        settings: Settings,
        options: Arc<Options>,
    ) -> Result<Repository> {
        let mut repository = Repository {
            helm,
            root: own.checkout.root.clone(),
            options,
            settings,
            values,
            own: Arc::new(own),
            other_helms: Memo::default(),
            telling_charts: Memo::default(),
            default_apis: Memo::default(),
            cluster_files: MemoCell::default(),
            found_build_options: MemoCell::default(),
            kustomizations: Memo::default(),
            chart_footprints: Memo::default(),
            overrides: Memo::default(),
            scan: MemoCell::default(),
            contents: Memo::default(),
            found_roots: MemoCell::default(),
            plain_sources: PlainSources::default(),
            offers: Offers::default(),
            new_side: MemoCell::default(),
            traced_applications: MemoCell::default(),
        };

        // The pattern's name may be encrypted, or in a template that has to make do with the default facts.
        let is_unread = |values: &&ValuesFolder| values.global.is_empty() || sops::is_encrypted(&values.global);
        if let Some(values) = repository.values.as_ref().filter(|values| !values.is_upstream).filter(is_unread) {
            let facts = repository.complete(Facts::default(), &Selection::default(), false)?;
            let global = repository.read_layers(&repository.site("", &facts), vec![values.global_file()])?.merged;
            repository.values.iter_mut().for_each(|values| values.global = global.clone());
        }
        Ok(repository)
    }

    pub fn limits(&self) -> &Limits {
        self.helm.world.limits()
    }

    /// Gives the applications with these names their traces in every later render. Only the first call has an effect.
    pub fn trace_from_now_on(&self, applications: &FastSet<String>) {
        self.traced_applications.get_or_init(|| applications.clone());
    }

    /// Whether [`Repository::trace_from_now_on`] has been called.
    pub(super) fn traces_some(&self) -> bool {
        self.traced_applications.get().is_some()
    }

    /// Whether [`Repository::trace_from_now_on`] has named the application.
    pub(super) fn traces(&self, app: &App) -> bool {
        let is_among =
            |names: &FastSet<String>| names.contains(&app.name) || (app.role == Role::Root && names.contains(ROOTS));
        self.traced_applications.get().is_some_and(is_among)
    }

    /// Whether a text is one of the repository's files, and not of an archive or of another repository.
    pub fn holds(&self, source: &Source) -> bool {
        // A name is a path with something in front: a folder, or a revision.
        let name = &source.name;
        let mut paths =
            [0].into_iter().chain(name.match_indices(['/', ':']).map(|(at, _)| at + 1)).map(|at| &name[at..]);
        paths.any(|path| self.root.join(path).is_ok_and(|file| file.is_file() && file.to_string() == *name))
    }

    /// Whether it is a Validated Pattern, which the patterns operator installs.
    pub fn is_upstream(&self) -> bool {
        self.values.as_ref().is_some_and(|values| values.is_upstream)
    }

    /// The names under which Applications mean our plugin.
    pub fn plugin_names(&self) -> Vec<String> {
        std::iter::once(PLUGIN_NAME.to_owned()).chain(self.options.plugin_aliases.iter().cloned()).collect()
    }

    /// Argo CD's `kustomize.buildOptions`, if a flag or a setting states them.
    pub fn stated_build_options(&self) -> Option<&kustomize::Options> {
        self.options.build_options.as_ref().or(self.settings.build_options.as_ref())
    }

    pub(super) fn states_helm_version(&self) -> bool {
        self.options.helm_version.or(self.settings.helm_version).is_some()
    }

    /// Helm at any version. Each version keeps the charts that it has parsed.
    pub(super) fn helm_at(&self, version: HelmVersion) -> Arc<Helm> {
        if version == self.helm.version {
            return self.helm.clone();
        }
        self.other_helms.get(version, || Arc::new(self.helm.at_version(version)))
    }

    /// What means this checkout on one cluster. A pattern's Applications name it by the cluster's facts.
    pub(super) fn own_on(&self, facts: &Facts) -> OwnRepository {
        let mut own = OwnRepository::clone(&self.own);
        own.add_address(super::applications::THIS_CHECKOUT);
        own.add_address(facts.text("repoURL"));
        own.add_branch(facts.text("targetRevision"));
        own
    }

    /// Whether the other applications of its cluster can change an application's objects: by the APIs that they
    /// provide, or by showing Helm's version.
    pub fn depends_on_others(&self, app: &AppRender, assumes_helm_version: bool) -> bool {
        assumed_apis::may_lack_one(app) || (assumes_helm_version && assumed_helm::decided_object(self, app).is_some())
    }

    /// Warns that the lock holds for every application here, while on the cluster only the plugin obeys it.
    pub fn lock_warning(&self, applications: &[Arc<AppRender>]) -> Option<Diagnostic> {
        let floating: Vec<&str> = applications.iter().filter(|app| app.uses.floats).map(|app| app.name()).collect();
        let warn = || {
            warning!("`pattern.lock` does not reach what Argo CD fetches itself")
                .note(format!("it does so for `{}`; `pattern lint` finds those of all clusters", floating.join("`, `")))
                .hint("name an exact version or a commit there, or let the plugin fetch the source")
        };
        (self.helm.world.has_lock() && !floating.is_empty()).then(warn)
    }

    /// What the output may show of git.
    pub(super) fn git_state(&self) -> Result<GitState> {
        match self.options.ignores_git {
            true => Ok(GitState::default()),
            false => self.helm.world.git_state(&self.root),
        }
    }

    /// What the applications of a cluster with these facts have in common. Random values derive from `name`.
    pub fn site(&self, name: &str, facts: &Facts) -> Site<'_> {
        Site {
            helm: &self.helm,
            what_if: &self.options.what_if,
            name: name.to_owned(),
            kube_version: facts.text("kubeVersion").to_owned(),
            api_versions: facts.api_versions().into(),
            facts: facts.to_map(),
        }
    }

    pub fn site_of(&self, cluster: &Cluster) -> Site<'_> {
        self.site(&cluster.identity, &cluster.facts)
    }

    /// Runs `work` on a job whose paths start at the repository's root, or at `folder` if they are relative.
    pub fn with_job<T>(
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
    pub fn read_layers(&self, site: &Site<'_>, files: Vec<String>) -> Result<Stack> {
        let value_files = files.into_iter().map(|path| ValueFile { path, is_optional: true }).collect();
        self.root_values(site, &HelmOptions { value_files, ..HelmOptions::default() })
    }

    /// The values that a root with these options gets. An upstream pattern's root is rendered without us, so it has no
    /// Jinja and no decryption.
    pub fn root_values(&self, site: &Site<'_>, options: &HelmOptions) -> Result<Stack> {
        let env = Some(Map::new()).filter(|_| !self.is_upstream());
        self.with_job(site, (&Variables::default(), &self.root), options, env.as_ref(), |job| job.values())
    }
}
