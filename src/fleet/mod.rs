//! From a repository to its clusters and their applications, whatever the repository's layout.
//!
//! A [`Layout`] knows which clusters there are and where each one starts. There are three: any Argo CD repository
//! ([`ApplicationsLayout`]), a single chart ([`ChartLayout`]), and a pattern (in the layer above). Every command asks a
//! [`Fleet`] for a [`ClusterRender`], in which each application has an [`Outcome`]. A failure is one of those outcomes,
//! so no command can lose one.

mod applications;
mod assumed_apis;
mod assumed_helm;
mod build_options;
mod chart;
mod cluster;
mod cluster_files;
mod controller;
mod declaration;
mod dimensions;
mod encrypted;
mod entry;
pub mod facts;
mod filter;
mod footprint;
mod kustomizations;
mod labels;
mod left_out;
mod printing;
mod render;
mod repository;
mod reuse;
mod settings;
mod sides;
mod skips;
mod values_folder;
mod walk;
mod wording;

use std::sync::{Arc, Mutex};

pub use applications::{ApplicationsLayout, Root};
pub use build_options::parse as parse_build_options;
pub use chart::ChartLayout;
pub use cluster::{Cluster, Selection};
pub use cluster_files::no_such;
pub use controller::{Controller, Destinations, Plugin};
pub use declaration::Declaration;
pub use entry::{Entry, entries, entry_named, members};
pub use filter::{ClusterFilter, Member, Shard};
pub use labels::FleetLabels;
pub use left_out::{Cause, LeftOut};
pub use render::{App, AppRender, ClusterRender, Outcome, ROOTS, Reason, Role};
pub use repository::{Options, PLUGIN_NAME, REFERENCE, Repository};
pub use settings::{KEYS_OF_ANY_LAYER, SETTINGS_FILE, Settings, check_setting};
pub use sides::{ClusterPair, Effect, Sides, Uncompared};
pub use skips::Skips;
pub use values_folder::{LayerNames, ValuesFolder, is_true, scalar_text};
pub use walk::{Reach, Walked};
pub use wording::{counted, listed, listed_with};

use crate::model::{Diagnostic, Limits, Map, Result, Span, Warnings, error, locked, parallel};
use crate::values::Stack;

/// Clusters are rendered this many at a time, which bounds the output that is held in memory.
const BATCH: usize = 32;

/// Which of the three layouts a repository has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LayoutKind {
    Applications,
    Pattern,
    Chart,
}

/// How a repository says which clusters there are, and what each of them gets.
pub trait Layout: Send + Sync {
    fn kind(&self) -> LayoutKind;

    /// The names of the clusters, sorted.
    fn names(&self) -> Result<&[String]>;

    /// Whether a cluster has this name. A layout may know that sooner than all the names.
    fn has(&self, name: &str) -> Result<bool> {
        Ok(self.names()?.binary_search_by(|other| other.as_str().cmp(name)).is_ok())
    }

    /// The cluster that the selection names or describes, with its complete facts.
    fn cluster(&self, selection: &Selection) -> Result<Cluster>;

    /// What the cluster gets. With `wanted`, the layout may stop once it has rendered that application.
    fn render(&self, cluster: &Cluster, wanted: Option<&str>) -> Result<ClusterRender>;

    /// What the user should be told about the fleet as a whole: its roots, and what was guessed.
    fn remarks(&self) -> Warnings {
        Warnings::new()
    }

    /// The text of a `pattern.yaml` that states what had to be guessed, if anything had.
    fn suggested_settings(&self) -> Option<String> {
        None
    }

    /// The roots and applications that were left out, and that may lead to applications on any cluster.
    fn gaps(&self) -> Vec<Arc<AppRender>> {
        Vec::new()
    }

    /// Those among the gaps that lie on another cluster, and may lead to applications on this one.
    fn gaps_above(&self, _cluster: &Cluster) -> Vec<Arc<AppRender>> {
        Vec::new()
    }

    /// The values of the cluster's root, with its chart's defaults, as far as the files alone tell them.
    fn root_values(&self, _cluster: &Cluster) -> Result<Map> {
        Ok(Map::new())
    }

    /// The layers of an application, or of the root, as far as the files alone tell them. That needs no chart.
    fn layers_without_chart(&self, _cluster: &Cluster, _application: Option<&str>) -> Result<Option<Stack>> {
        Ok(None)
    }

    /// The patches that values files hold for an application, whether or not they were applied.
    fn declared_patches(&self, _app: &AppRender) -> Result<Vec<DeclaredPatch>> {
        Ok(Vec::new())
    }
}

/// A patch in a values file.
pub struct DeclaredPatch {
    pub name: String,
    pub origin: Span,
    /// It stands under `pattern.patches`, and not in one application's entry.
    pub is_shared: bool,
}

/// One repository at one revision, as a set of clusters.
pub struct Fleet {
    pub repository: Arc<Repository>,
    pub layout: Box<dyn Layout>,
    /// The facts that flags and variables state for every cluster.
    pub given: Selection,
    pub skips: Arc<Skips>,
    /// Nobody will ask for its remarks, as for those of a comparison's old side.
    pub is_silent: bool,
    /// The first cluster, by name, on which the assumed Helm version decides an object, with the warning about that.
    helm_warning: Mutex<Option<(String, Diagnostic)>>,
}

impl Fleet {
    pub fn new(repository: Arc<Repository>, layout: Box<dyn Layout>, given: Selection, skips: Arc<Skips>) -> Fleet {
        Fleet { repository, layout, given, skips, is_silent: false, helm_warning: Mutex::default() }
    }

    pub fn kind(&self) -> LayoutKind {
        self.layout.kind()
    }

    pub fn limits(&self) -> &Limits {
        self.repository.limits()
    }

    /// What reports call one member of the fleet.
    pub fn noun(&self) -> &'static str {
        if self.kind() == LayoutKind::Chart { "case" } else { "cluster" }
    }

    /// A member with its complete facts.
    pub fn cluster(&self, member: &Member) -> Result<Cluster> {
        self.layout.cluster(&member.selection(&self.given))
    }

    /// Everything that a member gets, or with `wanted` only that application.
    ///
    /// This cannot fail: a cluster that cannot even start has one broken application, which says why.
    pub fn render(&self, member: &Member, wanted: Option<&str>) -> ClusterRender {
        let mut render = self.render_selected(&member.name, &member.selection(&self.given), wanted);
        if member.is_taken_apart && wanted.is_none_or(|name| render.find(name).is_none()) {
            let gaps = self.layout.gaps_above(&render.cluster);
            // An application that is only skipped hides none that was asked for by name.
            let counts = |gap: &Arc<AppRender>| wanted.is_none() || gap.outcome.failure().is_some();
            render.applications.extend(gaps.into_iter().filter(counts));
        }
        render
    }

    /// The same for a cluster that the caller describes, and calls `name`.
    pub fn render_selected(&self, name: &str, selection: &Selection, wanted: Option<&str>) -> ClusterRender {
        let mut render = match self.layout.cluster(selection) {
            Err(failure) => ClusterRender::failed(Cluster::unknown(name), failure, &self.repository),
            Ok(cluster) => match self.layout.render(&cluster, wanted) {
                Ok(render) => render,
                Err(failure) => ClusterRender::failed(cluster, failure, &self.repository),
            },
        };
        if let Some(wanted) = wanted {
            render.keep_only(wanted);
        }
        self.check_helm_version(&render);
        render
    }

    /// One warning is enough, and looking costs a second render. So only a cluster whose name comes earlier than that
    /// of the last finding is looked at, which gives the same warning at any number of threads.
    fn check_helm_version(&self, render: &ClusterRender) {
        let name = &render.cluster.name;
        let comes_first = |known: &Option<(String, Diagnostic)>| known.as_ref().is_none_or(|(other, _)| name < other);
        // A render with traces repeats an earlier one.
        let is_wanted = render.assumes_helm_version && !self.is_silent && !self.repository.traces_some();
        if !is_wanted || !comes_first(&locked(&self.helm_warning)) {
            return;
        }

        let Some(warning) = assumed_helm::warning(&self.repository, &render.applications) else { return };
        let mut known = locked(&self.helm_warning);
        if comes_first(&known) {
            *known = Some((name.clone(), warning));
        }
    }

    /// What the user should be told about the fleet as a whole. Ask once the clusters have been rendered.
    pub fn remarks(&self) -> Warnings {
        let mut remarks = self.layout.remarks();
        remarks.extend(locked(&self.helm_warning).iter().map(|(_, warning)| warning.clone()));
        remarks
    }

    /// The error for an application that a member does not have. It names the clusters that do have it.
    pub fn application_not_found(&self, member: &Member, name: &str) -> Diagnostic {
        let here = self.render(member, None);
        let names: Vec<&str> = here.applications.iter().map(|app| app.name()).collect();

        let others: Vec<Member> = self.all_members().unwrap_or_default();
        let has_it = |other: &Member| other.name != member.name && self.render(other, Some(name)).find(name).is_some();
        let elsewhere = parallel::find(&others, has_it);

        let error = match elsewhere {
            Some(other) => error!("the application `{name}` goes to another cluster than `{}`", member.name)
                .hint(format!("`{0}` has it: pass `--cluster {0}`", other.name)),
            None => error!("there is no application `{name}`").suggest(name, &names),
        };
        error.note(format!("the applications of `{}` are {}", member.name, names.join(", ")))
    }
}

/// Runs `task` for each member on all cores, and hands the results to `consume` in the members' order.
pub fn for_each_member<T: Send>(
    members: &[Member],
    task: impl Fn(&Member) -> Result<T> + Sync,
    mut consume: impl FnMut(&Member, T) -> Result<()>,
) -> Result<()> {
    for batch in members.chunks(BATCH) {
        for (member, result) in batch.iter().zip(parallel::map(batch, &task)) {
            consume(member, result?)?;
        }
    }
    Ok(())
}
