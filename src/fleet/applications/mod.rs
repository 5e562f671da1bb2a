//! Any Argo CD repository as a fleet.
//!
//! A *root* is what somebody applies by hand, an *instance* is one Argo CD with its roots, and a *cluster* is a
//! destination of an instance. The roots are searched for ([`search`]) unless the user names them. The clusters are known
//! only once an instance has been rendered, so each instance is rendered as a whole, once, and then handed out by cluster.

mod candidates;
mod follow;
mod instance;
mod registry;
mod remarks;
mod root;
mod scan;
mod search;

use std::sync::Arc;

pub use root::Root;
pub(super) use root::THIS_CHECKOUT;
pub(super) use scan::{Content, Scan};
pub(super) use search::Found;

use self::instance::{InstanceRender, with_own_argo_cds};
use self::registry::{Record, Registry};
use self::search::Instance;
use super::cluster_files::no_such;
use super::walk::{Children, OWN_CLUSTER};
use super::{
    App, AppRender, Cluster, ClusterRender, Controller, Layout, LayoutKind, Plugin, Reach, Repository, Role, Selection,
    Skips, Walked,
};
use crate::model::{FastMap, Memo, MemoCell, OwnRepository, Result, Warnings, parallel};

/// What every part of the search and of the render needs.
struct Context {
    repository: Arc<Repository>,
    plugin: Box<dyn Plugin>,
    skips: Arc<Skips>,
    /// The facts that hold for every cluster.
    given: Selection,
    /// Each root's own objects with the Applications among them, by the root's name.
    rendered_roots: Memo<String, Result<(AppRender, Children)>>,
}

/// The layout of a repository that holds Applications.
pub struct ApplicationsLayout {
    context: Context,
    /// Those from `--application`. They replace the setting `roots`, and the search.
    given_roots: Vec<Root>,
    found: MemoCell<Result<Found>>,
    /// By the position of an instance, and by whether some of its applications have their traces.
    renders: Memo<(usize, bool), Result<Arc<InstanceRender>>>,
    directory: MemoCell<Result<Directory>>,
}

/// The clusters of all instances.
struct Directory {
    names: Vec<String>,
    /// The position of each one's instance, and its key there.
    places: FastMap<String, (usize, String)>,
}

impl ApplicationsLayout {
    /// Nothing is read until a cluster is asked for.
    pub fn new(
        repository: Arc<Repository>,
        plugin: Box<dyn Plugin>,
        skips: Arc<Skips>,
        given: Selection,
        mut roots: Vec<Root>,
    ) -> Self {
        roots.iter_mut().for_each(|root| root.app.is_named_by_flag = true);
        ApplicationsLayout {
            context: Context { repository, plugin, skips, given, rendered_roots: Memo::default() },
            given_roots: roots,
            found: MemoCell::default(),
            renders: Memo::default(),
            directory: MemoCell::default(),
        }
    }

    /// Whether a search finds a root that deploys files of this checkout.
    pub fn deploys_own_files(&self) -> bool {
        self.found().is_ok_and(|found| found.has_own_source)
    }

    fn found(&self) -> Result<&Found> {
        self.found.get_or_init(|| self.find()).as_ref().map_err(Clone::clone)
    }

    fn find(&self) -> Result<Found> {
        let repository = &self.context.repository;
        let mut roots = self.given_roots.clone();
        if roots.is_empty() {
            roots = repository
                .settings
                .roots
                .iter()
                .map(|stated| Root::stated(stated, repository))
                .collect::<Result<_>>()?;
        }

        let found = if roots.is_empty() {
            search::search_or_reuse(&self.context)?
        } else {
            search::of_stated_roots(&self.context, &roots)?
        };
        Ok(Found { instances: with_own_argo_cds(&self.context, found.instances)?, ..found })
    }

    fn render_instance(&self, index: usize) -> Result<Arc<InstanceRender>> {
        let instances = &self.found()?.instances;
        let key = (index, self.context.repository.traces_some());
        self.renders.get(key, || InstanceRender::of(&self.context, &instances[index], instances).map(Arc::new))
    }

    fn directory(&self) -> Result<&Directory> {
        self.directory.get_or_init(|| self.list_clusters()).as_ref().map_err(Clone::clone)
    }

    fn list_clusters(&self) -> Result<Directory> {
        let instances = &self.found()?.instances;
        let positions: Vec<usize> = (0..instances.len()).collect();
        let renders =
            parallel::map(&positions, |index| self.render_instance(*index)).into_iter().collect::<Result<Vec<_>>>()?;

        let mut namesakes = FastMap::<&str, usize>::default();
        for part in renders.iter().flat_map(|render| render.clusters.values()) {
            *namesakes.entry(&part.cluster.name).or_default() += 1;
        }

        let mut places = FastMap::default();
        for (index, render) in renders.iter().enumerate() {
            for (key, part) in &render.clusters {
                let instance = &instances[index].name;
                let collides = namesakes[part.cluster.name.as_str()] > 1 && key != OWN_CLUSTER;
                let mut name = match collides && !instance.is_empty() {
                    true => format!("{instance}-{}", part.cluster.name),
                    false => part.cluster.name.clone(),
                };
                // Two servers can differ in their port alone.
                while places.contains_key(&name) {
                    name.push('_');
                }
                places.insert(name, (index, key.clone()));
            }
        }

        let mut names: Vec<String> = places.keys().cloned().collect();
        names.sort_unstable();
        Ok(Directory { names, places })
    }

    /// The instance and the key of a cluster. One that is named after its instance is found without rendering the others.
    fn place_of(&self, name: &str) -> Result<Option<(usize, String)>> {
        match self.found()?.instances.iter().position(|instance| instance.name == name && !name.is_empty()) {
            Some(index) => Ok(Some((index, OWN_CLUSTER.to_owned()))),
            None => Ok(self.directory()?.places.get(name).cloned()),
        }
    }

    /// The name of the cluster that facts describe: that of their `destination`, else the first Argo CD's own.
    fn described_name(&self, selection: &Selection) -> Result<String> {
        let wanted = [&selection.stated, &selection.recorded, &selection.ambient]
            .into_iter()
            .find_map(|facts| facts.destination());
        let instances = &self.found()?.instances;
        let in_group = |index: &usize| {
            let own = self.render_instance(*index).map(|render| render.clusters[OWN_CLUSTER].cluster.clone());
            own.is_ok_and(|own| selection.group.as_ref().map_or(own.is_hub(), |group| own.group == *group))
        };
        let index = (0..instances.len()).find(in_group).unwrap_or(0);

        let render = self.render_instance(index)?;
        let key = wanted.and_then(|destination| render.key_of(&destination)).unwrap_or(OWN_CLUSTER);
        if key == OWN_CLUSTER {
            return Ok(render.clusters[OWN_CLUSTER].cluster.name.clone());
        }
        let mut places = self.directory()?.places.iter();
        Ok(places
            .find(|(_, place)| place.0 == index && place.1 == key)
            .map(|(name, _)| name.clone())
            .unwrap_or_default())
    }

    /// The instances that have been rendered so far, each with its render.
    fn rendered_so_far(&self) -> Vec<(&Instance, Arc<InstanceRender>)> {
        let instances = self.found.get().into_iter().flatten().flat_map(|found| &found.instances);
        instances
            .enumerate()
            .filter_map(|(index, instance)| Some((instance, self.renders.peek(&(index, false))?.ok()?)))
            .collect()
    }
}

impl Layout for ApplicationsLayout {
    fn kind(&self) -> LayoutKind {
        LayoutKind::Applications
    }

    fn names(&self) -> Result<&[String]> {
        Ok(&self.directory()?.names)
    }

    fn has(&self, name: &str) -> Result<bool> {
        Ok(self.place_of(name)?.is_some())
    }

    fn cluster(&self, selection: &Selection) -> Result<Cluster> {
        let name = selection.cluster.clone().map_or_else(|| self.described_name(selection), Ok)?;
        let Some((index, key)) = self.place_of(&name)? else { return Err(no_such("cluster", &name, self.names()?)) };
        Ok(Cluster { name, ..self.render_instance(index)?.clusters[&key].cluster.clone() })
    }

    fn render(&self, cluster: &Cluster, _wanted: Option<&str>) -> Result<ClusterRender> {
        let Some((index, key)) = self.place_of(&cluster.name)? else {
            return Err(no_such("cluster", &cluster.name, self.names()?));
        };
        let instance = self.render_instance(index)?;

        let mut render = ClusterRender::new(cluster.clone(), instance.clusters[&key].applications.clone());
        if key != OWN_CLUSTER {
            render.on_argo_cd_cluster.clone_from(&instance.clusters[OWN_CLUSTER].applications);
        }
        render.assumes_helm_version = instance.assumes_helm_version;
        render.warnings.clone_from(&instance.duplicates);
        render.warnings.extend(self.context.repository.lock_warning(&render.applications));
        Ok(render)
    }

    fn remarks(&self) -> Warnings {
        let Some(Ok(found)) = self.found.get() else { return Warnings::new() };
        let was_searched = self.given_roots.is_empty() && self.context.repository.settings.roots.is_empty();
        remarks::about(&self.context, found, &self.rendered_so_far(), was_searched)
    }

    fn suggested_settings(&self) -> Option<String> {
        remarks::suggested_settings(&self.context, &self.rendered_so_far())
    }

    fn gaps_above(&self, cluster: &Cluster) -> Vec<Arc<AppRender>> {
        let Ok(Some((index, key))) = self.place_of(&cluster.name) else { return Vec::new() };
        let Ok(instance) = self.render_instance(index) else { return Vec::new() };

        let others = instance.clusters.iter().filter(|(other, _)| **other != key);
        let left_out = others.flat_map(|(_, part)| &part.applications).filter(|app| !app.is_rendered());
        left_out.filter(|app| self.context.repository.may_lead_on(app)).cloned().collect()
    }

    fn gaps(&self) -> Vec<Arc<AppRender>> {
        let dropped = self.found.get().into_iter().flatten().flat_map(|found| found.dropped.iter().cloned());
        dropped.chain(self.rendered_so_far().iter().flat_map(|(_, render)| render.gaps.iter().cloned())).collect()
    }
}

impl Context {
    fn controller<'a>(&'a self, promoted: &'a [String]) -> Controller<'a> {
        Controller { repository: &self.repository, plugin: &*self.plugin, skips: &self.skips, promoted }
    }

    /// What means this checkout before any root has been followed.
    fn own(&self) -> Result<OwnRepository> {
        Ok(self.repository.own_on(&self.repository.plain_cluster(self.given.clone())?.facts))
    }

    /// The clusters that the user has described: by flags, in files, and in the setting `clusters`.
    fn records(&self) -> Result<Vec<Record>> {
        let repository = &self.repository;
        let mut records = Vec::new();
        if !self.given.recorded.is_empty() {
            records.push(Record::of_facts(&repository.plain_cluster(self.given.clone())?));
        }
        for file in repository.cluster_files()? {
            let selection = Selection {
                cluster: Some(file.name.clone()),
                recorded: file.facts(repository.limits())?,
                ..Selection::default()
            };
            records.push(Record::of_facts(&repository.plain_cluster(selection)?));
        }
        records.extend(repository.settings.clusters.iter().map(Record::of_setting));
        Ok(records)
    }

    /// Walks from one root, and renders only the applications that `is_needed` picks.
    fn walk_part(&self, root: &Root, promoted: &[String], is_needed: &(dyn Fn(&App) -> bool + Sync)) -> Result<Walked> {
        let mut registry = Registry::new(&self.repository, &self.given, &root.instance, self.records()?);
        self.controller(promoted).run(std::slice::from_ref(&root.app), &mut registry, Reach::Only(is_needed))
    }

    /// A root's own objects, and the Applications and ApplicationSets among them.
    fn render_root(&self, root: &Root) -> Result<(AppRender, Children)> {
        self.rendered_roots.get(root.app.name.clone(), || {
            let mut registry = Registry::new(&self.repository, &self.given, &root.instance, Vec::new());
            let only_itself = [root.app.name.clone()];
            let walked =
                self.controller(&[]).run(std::slice::from_ref(&root.app), &mut registry, Reach::Until(&only_itself))?;
            let visited = walked.visited.into_iter().find(|visited| visited.render.app.role == Role::Root);
            Ok(visited.map(|visited| (visited.render, visited.children)).expect("a walk visits its root"))
        })
    }

    /// The branch that changes are promoted to for a root that the user names.
    fn promoted_branch(&self, root: &Root, shared: Option<&str>) -> Result<Option<String>> {
        let (_, direct) = self.render_root(root)?;
        if self.most_named_branch(&direct)?.is_none() {
            return Ok(shared.map(String::from));
        }
        Ok(self.follow_with_promotion(root, self.repository.scan()?, shared)?.promoted)
    }
}
