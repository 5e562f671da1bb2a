//! What the plugin prints for one Application. A sidecar and `render` run this same code.

use std::sync::Arc;

use super::group::GroupValues;
use super::helm_block::{not_declared, release_name};
use super::own_root::CLUSTER_PART;
use super::{Parameters, Pattern};
use crate::argocd::{HelmOptions, Output, Request, output};
use crate::fleet::facts::{Facts, Origin};
use crate::fleet::{self, Cluster, Repository, Selection, Settings, ValuesFolder, entry_named};
use crate::model::{Checkout, Error, Map, Memo, OwnRepository, Result, TreePath, Value, Warnings, error};
use crate::values::Layer;

mod application;
mod discovery;
mod helmfile;

/// What the sidecar's own flags and variables say. An Application's parameters win over them.
#[derive(Clone, Default)]
pub struct Defaults {
    pub selection: Selection,
    pub parameters: Parameters,
}

/// Our plugin, for the sources in one repository. A clone shares what that has read.
#[derive(Clone)]
pub struct Plugin {
    pub(super) repository: Arc<Repository>,
    /// `None` if the repository is no pattern.
    pub(super) pattern: Option<Arc<Pattern>>,
    /// The plugin for each other repository, or other revision of this one, that an Application has named.
    others: Arc<Memo<TreePath, Result<Plugin>>>,
}

impl fleet::Plugin for Plugin {
    fn generate(&self, request: &Request, cluster: &Cluster, output: &mut Output) -> Result<()> {
        let mut defaults = Defaults { selection: cluster.selection.clone(), ..Defaults::default() };
        if defaults.selection.cluster.is_none() && !cluster.group.is_empty() && self.pattern.is_some() {
            defaults.selection.group = Some(cluster.group.clone());
        }
        let cluster = self.generate_with(request, &defaults, output)?;

        // A pattern's one warning is its cluster's. Elsewhere only Jinja sees facts.
        if self.pattern.is_none() && output.uses.charts.iter().any(|used| used.chart.has_jinja()) {
            output.warnings.extend(cluster.made_up_warning());
        }
        Ok(())
    }
}

impl Plugin {
    pub fn new(repository: Arc<Repository>) -> Plugin {
        Plugin { pattern: Pattern::of(&repository).map(Arc::new), repository, others: Arc::default() }
    }

    /// The plugin for the files at another root, with their own settings.
    fn at(&self, root: &TreePath) -> Result<Plugin> {
        self.others.get(root.clone(), || {
            let Repository { helm, options, .. } = &*self.repository;
            let values = ValuesFolder::find(root, helm.world.limits())?;
            let settings = Settings::read(root, values.as_ref(), helm.world.limits(), &mut Warnings::new())?;
            let own = OwnRepository::new(Checkout { root: root.clone(), commit: String::new() }, false);
            Ok(Plugin::new(Arc::new(Repository::new(helm.clone(), own, values, settings, options.clone())?)))
        })
    }

    fn is_in_own_pattern(&self) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| !pattern.values.is_upstream)
    }

    /// The cluster that a selection names or describes, with no need for a cluster group.
    pub fn plain_cluster(&self, selection: &Selection) -> Result<Cluster> {
        self.repository.plain_cluster(match &self.pattern {
            Some(pattern) => pattern.with_fleet_file(selection)?,
            None => self.repository.with_cluster_file(selection)?,
        })
    }

    /// For a sidecar. It fails if the objects depend on a made-up fact, which nobody would be told of there.
    pub fn generate_with_real_facts(&self, request: &Request, defaults: &Defaults) -> Result<Output> {
        let mut output = Output::default();
        let cluster = self.generate_with(request, defaults, &mut output)?;
        if cluster.destination().is_some() && self.repository.helm.world.has_looked_into_cluster() {
            return Err(error!("`lookup` asked the sidecar's own cluster, but the objects go to `{}`", cluster.name)
                .hint("serve other clusters from a sidecar without `--live`, where `lookup` finds nothing"));
        }

        // The objects depend on facts if they come out otherwise when other values are made up for those.
        let made_up = cluster.facts.made_up();
        let texts = |output: &Output| output.documents.iter().map(|document| document.text.clone()).collect::<Vec<_>>();
        let depends_on = |varied: &[&'static str]| {
            let mut defaults = defaults.clone();
            defaults.selection.varied = varied.to_vec();
            let mut other = Output::default();
            self.generate_with(request, &defaults, &mut other).is_err() || texts(&other) != texts(&output)
        };
        if made_up.is_empty() || !depends_on(&made_up) {
            return Ok(output);
        }

        let culprits: Vec<&str> =
            made_up.iter().copied().filter(|name| made_up.len() == 1 || depends_on(&[name])).collect();
        let names = if culprits.is_empty() { made_up } else { culprits };
        Err(error!("the objects depend on `{}`, which nobody has stated for this cluster", names.join("`, `")).hint(
            "state it in the cluster's file, in the parameter `facts`, or with `--fact` on the sidecar's command",
        ))
    }

    /// Adds the Application's objects to `output`, and tells which cluster they are for.
    fn generate_with(&self, request: &Request, defaults: &Defaults, output: &mut Output) -> Result<Cluster> {
        let root = request.folder.root();
        if root != self.repository.root {
            return self.at(&root)?.generate_with(request, defaults, output);
        }

        let parameters = Parameters::read(&request.parameters)?.or(&defaults.parameters);
        let before = output.documents.len();
        let cluster = self.generate_objects(request, &parameters, &defaults.selection, output)?;
        parameters.check_count(output.documents.len() - before)?;
        Ok(cluster)
    }

    fn generate_objects(
        &self,
        request: &Request,
        parameters: &Parameters,
        defaults: &Selection,
        output: &mut Output,
    ) -> Result<Cluster> {
        let is_standalone = parameters.switch("standalone") == Some(true);
        let is_root = !is_standalone
            && self.is_in_own_pattern()
            && request.folder == self.repository.root
            && ["app", "chart"].iter().all(|name| parameters.text(name).is_none());
        let mut selection = self.selection_for(request, parameters, defaults, is_root)?;
        let stated_group = selection.stated_group().map(String::from);
        let Some(pattern) = self.pattern.as_ref().filter(|_| !is_standalone) else {
            if let Some(group) = stated_group.as_ref().filter(|_| !is_standalone) {
                return Err(not_in_a_pattern(group));
            }
            let cluster = self.plain_cluster(&selection)?;
            self.generate_application(request, parameters, &cluster, None, output)?;
            return Ok(cluster);
        };

        let name = parameters.text("app").unwrap_or(request.variables.application());
        if stated_group.is_none() && selection.cluster.is_none() {
            selection.group = pattern.only_group_with(name, is_root, &selection)?;
        }
        let cluster = pattern.cluster(&selection)?;
        self.repository.settings.dimensions.check(&cluster.name, &cluster.facts)?;
        let values = pattern.group_values(&cluster)?;

        let found = if is_root { None } else { entry_named(&values.all, name) };
        match found {
            Some(entry) => {
                self.generate_application(request, parameters, &cluster, Some((&entry, &values.all)), output)?
            }
            None if is_root || (name == CLUSTER_PART && cluster.destination().is_some()) => {
                pattern.generate_root(request, &cluster, values, !is_root, output)?
            }
            None => return Err(not_declared(name, &values.all, &cluster.group)),
        }
        Ok(cluster)
    }

    /// The cluster that an Application is for, from its parameters, the sidecar's defaults and what Argo CD tells.
    fn selection_for(
        &self,
        request: &Request,
        parameters: &Parameters,
        defaults: &Selection,
        is_root: bool,
    ) -> Result<Selection> {
        let mut selection = defaults.clone();
        if let Some(name) = parameters.text("cluster").filter(|name| defaults.cluster.as_deref() != Some(name)) {
            // What the sidecar says of its own cluster ranks below a file, and is not true of a served cluster.
            let own = defaults.stated.clone().or(&defaults.recorded).or(&defaults.ambient);
            selection = Selection { cluster: Some(name.into()), varied: selection.varied, ..Selection::default() };
            if defaults.cluster.is_none() && !self.is_served(&selection)? {
                selection.ambient = own;
            }
        }
        selection.group = parameters.text("clusterGroup").map(String::from).or(selection.group);
        selection.stated = parameters.facts(self.repository.limits())?.or(&selection.stated);

        let mut known = Map::new()
            .with("repoURL", &request.variables.url)
            .with("targetRevision", &request.variables.target_revision);
        // A served cluster's root goes to the hub, so Argo CD then speaks of the hub.
        if !(is_root && self.is_served(&selection)?) {
            known = known
                .with("kubeVersion", &request.kube_version)
                .with("apiVersions", request.api_versions.iter().collect::<Value>());
        }
        selection.known = Facts::from_map(&known, |_| Origin::ArgoCd)?;
        Ok(selection)
    }

    fn is_served(&self, selection: &Selection) -> Result<bool> {
        Ok(self.plain_cluster(selection)?.destination().is_some())
    }
}

impl Pattern {
    /// The group of an Application that states none. Guessing among several would deploy the wrong values.
    fn only_group_with(&self, name: &str, is_root: bool, selection: &Selection) -> Result<Option<String>> {
        let mut fitting = Vec::new();
        for group in self.groups()? {
            let cluster = self.cluster(&Selection { group: Some(group.clone()), ..selection.clone() })?;
            let fits = match is_root {
                true => cluster.root_name() == name,
                false => entry_named(&self.group_values(&cluster)?.all, name).is_some(),
            };
            if fits {
                fitting.push(group);
            }
        }
        if fitting.len() > 1 {
            return Err(error!("the application `{name}` is in several cluster groups: {}", fitting.join(", "))
                .hint("name this cluster's in the parameter `clusterGroup`, or with `--cluster-group` on the sidecar's command"));
        }
        Ok(fitting.pop())
    }

    /// Renders the cluster group chart: for the root, or with `is_cluster_part` for a served cluster's own objects.
    fn generate_root(
        &self,
        request: &Request,
        cluster: &Cluster,
        values: GroupValues,
        is_cluster_part: bool,
        output: &mut Output,
    ) -> Result<()> {
        let site = self.repository.site_of(cluster);
        let limits = self.repository.limits();
        let env = request.template_env();
        let namespace = match request.variables.namespace.as_str() {
            "" => self.argo_namespace(cluster)?,
            given => given.to_owned(),
        };
        let context = self.root_context(
            cluster,
            &values.all,
            &namespace,
            is_cluster_part,
            &site.values_scope(&request.variables),
        )?;
        let mut stack = values.given;
        stack.push(Layer::RootContext(context), limits)?;
        let options =
            HelmOptions { release_name: release_name(&cluster.root_name()), namespace, ..HelmOptions::default() };
        self.repository.with_job(&site, (&request.variables, &self.repository.root), &options, Some(&env), |job| {
            let used = job.prepare(self.own_group_chart()?, stack)?;
            output.uses.charts.push(used.clone());
            let (rendered, hooks) = job.render(&used, &mut output.warnings)?;
            output::admit_release(&rendered, hooks, &mut output.documents, limits)
        })
    }
}

/// Whether the plugin pins the images of an application with these values, if its parameters do not say.
pub(super) fn pins_images(repository: &Repository, values: &Map) -> Result<bool> {
    match values.dig("pattern.pinImages") {
        Value::Null => Ok(repository.options.pins_images),
        Value::Bool(is_on) => Ok(*is_on || repository.options.pins_images),
        other => Err(error!("`pattern.pinImages` must be `true` or `false`, not {}", other.describe())
            .at_span(values.origin_at("pattern.pinImages"))),
    }
}

fn not_in_a_pattern(group: &str) -> Error {
    error!("the source is in no pattern, so it would be rendered without the values of the group `{group}`")
        .hint("if that is meant, set the plugin's parameter `standalone` to `true`")
        .hint("for a remote chart, use the pattern's repository with the parameters `chart`, `chartRepo` and `chartVersion`")
}
