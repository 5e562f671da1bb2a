//! A pattern as a fleet: each cluster starts from one root Application.

use std::sync::Arc;

use super::{Pattern, Plugin, patches, unfollowed};
use crate::argocd::application_set::Registered;
use crate::argocd::{Application, Destination};
use crate::fleet::{
    App, AppRender, Cluster, ClusterRender, Controller, DeclaredPatch, Destinations, Layout, LayoutKind, Reach,
    Selection, Skips, Walked, entry_named,
};
use crate::model::{Map, Memo, Result, Value, error};
use crate::values::Stack;

/// The layout of a repository with a `values-global.yaml`.
pub struct PatternLayout {
    pub(super) pattern: Arc<Pattern>,
    plugin: Plugin,
    pub(super) skips: Arc<Skips>,
    /// The Applications in the hub's policies, by the hub's facts.
    pub(super) placed: Memo<Vec<u8>, Result<Arc<Vec<Value>>>>,
}

/// The one cluster that a pattern's walk is about. A served cluster's Applications lie on the hub, and count as its own.
struct OneCluster<'a> {
    pattern: &'a Pattern,
    cluster: &'a Cluster,
    address: Option<Destination>,
}

impl Destinations for OneCluster<'_> {
    fn route(&self, home: &str, destination: &Destination) -> Option<String> {
        let is_ours = self.address.as_ref().is_some_and(|ours| ours.is_same_cluster(destination));
        (destination.is_local() || is_ours).then(|| home.to_owned())
    }

    fn cluster(&self, _key: &str) -> Result<Cluster> {
        Ok(self.cluster.clone())
    }

    fn registered(&self) -> Result<Vec<Registered>> {
        self.pattern.registered_clusters(self.cluster)
    }
}

impl PatternLayout {
    /// `None` if the plugin's repository is no pattern.
    pub fn new(plugin: Plugin, skips: Arc<Skips>) -> Option<PatternLayout> {
        Some(PatternLayout { pattern: plugin.pattern.clone()?, plugin, skips, placed: Memo::default() })
    }

    /// The cluster's root Application. A group that the hub lists but places nothing on runs the operator itself,
    /// which changes its facts, so the cluster comes back too.
    pub fn root_application(&self, cluster: &Cluster) -> Result<(Cluster, Value)> {
        let pattern = &self.pattern;
        if !pattern.values.is_upstream {
            return Ok((cluster.clone(), pattern.own_root_application(cluster)?));
        }
        if let Some(fact) = cluster.facts.get("destination").filter(|_| cluster.destination().is_some()) {
            return Err(error!("in a Validated Pattern each cluster runs its own Argo CD, so it has no `destination`")
                .at_span(fact.origin.span())
                .hint("remove the fact"));
        }

        let cluster = match cluster.management {
            None => cluster.clone(),
            Some(_) => match self.placed_application(cluster)? {
                Some(root) => return Ok((cluster.clone(), root)),
                None => pattern.unmanaged_cluster(cluster.selection.clone())?,
            },
        };
        let root = pattern.operator_application(&cluster)?;
        Ok((cluster, root))
    }

    /// Renders a cluster from its root Application.
    pub(super) fn walk(&self, cluster: &Cluster, root: &Value, skips: &Skips, reach: Reach<'_>) -> Result<Walked> {
        let controller =
            Controller { repository: &self.pattern.repository, plugin: &self.plugin, skips, promoted: &[] };
        let mut destinations = OneCluster { pattern: &self.pattern, cluster, address: cluster.address() };
        controller.run(&[App::new(Application::read(root.clone())?)], &mut destinations, reach)
    }

    /// Renders no further than to the wanted application, unless the others can change its objects.
    fn walk_to(&self, cluster: &Cluster, root: &Value, wanted: Option<&str>) -> Result<Walked> {
        if let Some(name) = wanted {
            let names = [name.to_owned(), format!("{}{name}", cluster.prefix())];
            let walked = self.walk(cluster, root, &self.skips, Reach::Until(&names))?;

            let found = walked.visited.iter().map(|visited| &visited.render).find(|app| names.contains(&app.app.name));
            let is_affected =
                |app: &AppRender| self.pattern.repository.depends_on_others(app, walked.assumes_helm_version);
            if found.is_none_or(|app| self.skips.covers(&app.app, &cluster.prefix()) || !is_affected(app)) {
                return Ok(walked);
            }
        }
        self.walk(cluster, root, &self.skips, Reach::Everything)
    }
}

impl Layout for PatternLayout {
    fn kind(&self) -> LayoutKind {
        LayoutKind::Pattern
    }

    fn names(&self) -> Result<&[String]> {
        self.pattern.cluster_names()
    }

    fn cluster(&self, selection: &Selection) -> Result<Cluster> {
        self.pattern.cluster(selection)
    }

    fn render(&self, cluster: &Cluster, wanted: Option<&str>) -> Result<ClusterRender> {
        let repository = &self.pattern.repository;
        repository.settings.dimensions.check(&cluster.name, &cluster.facts)?;
        let (cluster, root) = self.root_application(cluster)?;
        let walked = self.walk_to(&cluster, &root, wanted)?;

        let mut applications: Vec<AppRender> = walked.visited.into_iter().map(|visited| visited.render).collect();
        attach_entries(&cluster, &mut applications);

        let mut warnings = cluster.warnings.clone();
        self.pattern.check_traps(&cluster, &mut applications, &mut warnings)?;
        applications.iter_mut().for_each(|app| repository.locate_failure(app));

        let mut render = ClusterRender::new(cluster, applications.into_iter().map(Arc::new).collect());
        warnings.extend(repository.lock_warning(&render.applications));
        warnings.extend(render.cluster.made_up_warning());
        warnings.extend(walked.duplicates);
        if wanted.is_none() {
            render.unfollowed = self.unfollowed(&render, walked.unfollowed)?;
            warnings.extend(unfollowed::warning(&render.unfollowed));
        }
        render.warnings = warnings;
        render.assumes_helm_version = walked.assumes_helm_version;
        Ok(render)
    }

    fn root_values(&self, cluster: &Cluster) -> Result<Map> {
        Ok(self.pattern.group_values(cluster)?.all)
    }

    fn layers_without_chart(&self, cluster: &Cluster, application: Option<&str>) -> Result<Option<Stack>> {
        let group = self.pattern.group_values(cluster)?;
        let Some(name) = application else { return Ok(Some(group.given)) };
        cluster
            .entry(&group.all, name)
            .map(|entry| self.pattern.values_of_entry(cluster, &group.all, &entry))
            .transpose()
    }

    fn declared_patches(&self, app: &AppRender) -> Result<Vec<DeclaredPatch>> {
        let mut declared = Vec::new();
        if let Some(entry) = app.entry.as_ref().filter(|_| app.is_rendered()) {
            declared.extend(patches::listed(&entry.fields, "patches")?.iter().map(|patch| patch.declared(false)));
        }
        for stack in app.stacks() {
            let values = self.pattern.repository.settings.beneath(&stack.merged);
            declared.extend(patches::listed(&values, "pattern.patches")?.iter().map(|patch| patch.declared(true)));
        }
        Ok(declared)
    }
}

/// Gives each child of the root its entry among the root's values. The first of `applications` is the root.
fn attach_entries(cluster: &Cluster, applications: &mut [AppRender]) {
    let Some((root, others)) = applications.split_first_mut() else { return };
    let Some(used) = root.uses.charts.first() else { return };

    let prefix = cluster.prefix();
    for child in others.iter_mut().filter(|app| app.app.parent.as_ref().is_some_and(|parent| parent.parent.is_none())) {
        child.entry =
            child.app.application.name.strip_prefix(&prefix).and_then(|name| entry_named(&used.values.merged, name));
    }
}
