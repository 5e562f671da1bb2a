//! Everything that one cluster gets.

use super::repository::PLUGIN_NAME;
use super::{Cluster, Defaults, Repository, Selection};
use crate::argocd::{Application, Output, OwnRepository, Rendered, RepoServer, Request, Walk, Walked};
use crate::model::{Checkout, Error, Result, Value, Warnings, error};

/// Which applications to render.
#[derive(Clone, Default)]
pub struct Scope {
    /// Only this one's own objects.
    pub app: Option<String>,
    /// It is no failure if the cluster has no such application.
    pub may_lack_app: bool,
    /// Their Application objects stay, but their sources are not read.
    pub skipped: Vec<String>,
    /// Start from these in place of the pattern's root.
    pub roots: Option<Vec<Value>>,
}

pub struct ClusterOutput {
    pub cluster: Cluster,
    /// The root first, then level by level.
    pub applications: Vec<Rendered>,
    pub warnings: Warnings,
    /// What went wrong. With any of these, the objects are not all that the cluster gets.
    pub failures: Vec<Error>,
}

impl Repository {
    /// Applications from a file need facts, but no cluster group.
    pub fn cluster_for(&self, selection: &Selection, scope: &Scope) -> Result<Cluster> {
        if scope.roots.is_some() { self.any_cluster(selection) } else { self.cluster(selection) }
    }

    /// All or nothing.
    pub fn render(&self, cluster: &Cluster, scope: &Scope) -> Result<ClusterOutput> {
        let mut output = self.render_what_works(cluster, scope)?;
        Error::gather(std::mem::take(&mut output.failures))?;
        Ok(output)
    }

    /// For looking into a pattern: applications that fail keep the values that they were given.
    pub fn render_what_works(&self, cluster: &Cluster, scope: &Scope) -> Result<ClusterOutput> {
        let (cluster, roots) = match &scope.roots {
            Some(roots) => (cluster.clone(), roots.clone()),
            None => self.root_application(cluster).map(|(cluster, root)| (cluster, vec![root]))?,
        };
        let prefix = cluster.prefix();
        let spellings = |name: &String| [name.clone(), format!("{prefix}{name}")];
        let until: Vec<String> = scope.app.iter().flat_map(spellings).collect();
        let skipped: Vec<String> =
            scope.skipped.iter().flat_map(spellings).filter(|name| !until.contains(name)).collect();
        let (destination, clusters) = (cluster.address(), || self.registered_clusters(&cluster));
        let mut walked = self.with_server(&cluster, |server| {
            let roots = roots.into_iter().map(Application::read).collect::<Result<_>>()?;
            Walk { server, until: &until, skipped: &skipped, destination: destination.as_ref(), clusters: &clusters }
                .run(roots)
        })?;

        let mut warnings = Warnings::from_iter(cluster.empty_file_warning());
        if scope.roots.is_none() {
            self.check_traps(&cluster, &mut walked.rendered, &mut warnings)?;
        }
        warnings.extend(self.lock_warning(&walked.rendered));
        warnings.extend(cluster.made_up_warning().filter(|_| self.layout.is_some()));
        warnings.extend(left_out(&walked).filter(|_| scope.roots.is_some() && scope.app.is_none()));
        walked.rendered.iter_mut().for_each(|rendered| warnings.append(&mut rendered.output.warnings));
        let mut failures: Vec<Error> = walked.rendered.iter().filter_map(|rendered| rendered.failure.clone()).collect();
        if let Some(name) = &scope.app {
            let is_wanted = |rendered: &Rendered| until.contains(&rendered.application.name);
            if failures.is_empty() && !scope.may_lack_app && !walked.rendered.iter().any(is_wanted) {
                failures.push(walked.not_found(name));
            }
            walked.rendered.retain(is_wanted);
        }
        Ok(ClusterOutput { cluster, applications: walked.rendered, warnings, failures })
    }

    /// The cluster's root Application. A group that the hub lists but places nothing on runs the operator itself,
    /// which changes its facts, so the cluster comes back too.
    pub fn root_application(&self, cluster: &Cluster) -> Result<(Cluster, Value)> {
        if !self.pattern()?.is_upstream {
            return Ok((cluster.clone(), self.own_root_application(cluster)?));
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
                None => self.unmanaged_cluster(cluster.selection.clone())?,
            },
        };
        let root = self.operator_application(&cluster.group, cluster.identity(), &cluster.facts)?;
        Ok((cluster, root))
    }

    /// Runs `work` with the repo-server of a cluster, whose sidecar knows the cluster's group and facts.
    pub(super) fn with_server<T>(
        &self,
        cluster: &Cluster,
        work: impl FnOnce(&RepoServer<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut defaults = Defaults { selection: cluster.selection.clone(), ..Defaults::default() };
        if defaults.selection.cluster.is_none() && !cluster.group.is_empty() && self.layout.is_some() {
            defaults.selection.group = Some(cluster.group.clone());
        }
        let plugin = |request: &Request, output: &mut Output| {
            let cluster = self.generate(request, &defaults, output)?;
            // A pattern's one warning is its cluster's. Elsewhere only Jinja sees facts.
            let sees_facts = self.layout.is_none() && output.charts.iter().any(|used| used.chart.has_jinja());
            output.warnings.extend(cluster.made_up_warning().filter(|_| sees_facts));
            Ok(())
        };
        let plugin_names = [&[PLUGIN_NAME.to_owned()], &self.options.plugin_aliases[..]].concat();
        let own = OwnRepository {
            url: cluster.facts.text("repoURL").to_owned(),
            revision: cluster.facts.text("targetRevision").to_owned(),
            checkout: Checkout { root: self.root.clone(), commit: self.git_state()?.commit.unwrap_or_default() },
        };
        let (site, kustomize) = (self.site_of(cluster), &self.options.kustomize);
        work(&RepoServer { site, own, kustomize, plugin_names: &plugin_names, plugin: &plugin })
    }
}

fn left_out(walked: &Walked) -> Option<Error> {
    let names = Some(walked.elsewhere.join("`, `")).filter(|names| !names.is_empty())?;
    Some(
        error!("these applications go to other clusters, so their sources are not rendered: `{names}`")
            .hint("choose such a cluster with `--fact destination=NAME_OR_SERVER`, or `--cluster`"),
    )
}
