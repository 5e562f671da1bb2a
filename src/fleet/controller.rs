//! One Argo CD: renders each application of a tree for the cluster that it goes to.
//!
//! Some of what a render needs is known only from the render itself: the version of Helm that this Argo CD ships, the
//! APIs that CustomResourceDefinitions add, and the clusters that Secrets register. So the tree is walked, those are
//! learned, and it is walked again while that changes anything. A later walk reuses what is still true.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};

use super::reuse::{self, Circumstances};
use super::walk::{self, Children, Pending, Visited, Walk};
use super::{App, AppRender, Cluster, Outcome, Reach, Repository, Role, Skips, Walked};
use super::{assumed_apis, assumed_helm, build_options, declaration};
use crate::argocd::application_set::{self, Inputs, Registered};
use crate::argocd::output::admit_stream;
use crate::argocd::{Destination, Output, RepoServer, Request, Site};
use crate::formats::json;
use crate::helm::Helm;
use crate::manifests::documents::{Document, comment};
use crate::manifests::trace;
use crate::model::{
    Code, Diagnostic, FastMap, FastSet, Memo, Result, SharedSteps, TreePath, Value, error, locked, other_side, panics,
    tracing, warning,
};

/// Each walk can reveal clusters whose applications register more clusters. No real repository goes this deep.
const MOST_WALKS: usize = 16;

/// Our plugin, as the sidecar of a cluster's Argo CD runs it.
pub trait Plugin: Send + Sync {
    /// Adds an Application's objects to `output`. The sidecar knows its cluster's group and facts.
    fn generate(&self, request: &Request, cluster: &Cluster, output: &mut Output) -> Result<()>;
}

/// The clusters that one Argo CD deploys to. Each has a key, which is empty for the one that it runs on.
pub trait Destinations: Sync {
    /// The key of the cluster that a destination means, or `None` if this walk does not go there. `home` is the key of
    /// the cluster that holds the Application.
    fn route(&self, home: &str, destination: &Destination) -> Option<String>;

    /// The cluster with a key that [`Destinations::route`] gave.
    fn cluster(&self, key: &str) -> Result<Cluster>;

    /// What an ApplicationSet's `clusters` generator sees.
    fn registered(&self) -> Result<Vec<Registered>>;

    /// Takes note of what a walk has shown about the clusters, and tells whether that is news.
    fn learn(&mut self, _walked: &Walked) -> bool {
        false
    }
}

/// Renders trees of applications.
#[derive(Clone, Copy)]
pub struct Controller<'a> {
    pub repository: &'a Repository,
    pub plugin: &'a dyn Plugin,
    pub skips: &'a Skips,
    /// More branches that mean the working tree, because changes are promoted to them.
    pub promoted: &'a [String],
}

/// What the earlier walks have shown.
struct Learned {
    helm: Arc<Helm>,
    /// By the key of a cluster.
    provided_apis: FastMap<String, Vec<String>>,
}

/// What all applications that go to one cluster have in common.
struct Target<'a> {
    circumstances: Arc<Circumstances>,
    site: Site<'a>,
    /// Keeps a chart that runs away from being tried once for each application that uses it.
    steps: SharedSteps,
}

/// The results of the last walk that are still true, by the namespace and name of their Application.
type Reusable = FastMap<(String, String), Vec<Visited>>;

impl Controller<'_> {
    /// Renders the roots and all that they lead to within `reach`.
    pub fn run(&self, roots: &[App], destinations: &mut dyn Destinations, reach: Reach<'_>) -> Result<Walked> {
        let mut learned = Learned { helm: self.repository.helm.clone(), provided_apis: FastMap::default() };
        let mut knows_helm_version = self.repository.states_helm_version();
        let mut reusable = Reusable::default();

        for _ in 0..MOST_WALKS {
            let mut walked = self.walk(roots, destinations, reach, &learned, reusable)?;

            let mut helm_has_changed = false;
            if !knows_helm_version && let Some(version) = assumed_helm::shipped_version(&walked, self.repository) {
                knows_helm_version = true;
                helm_has_changed = version != learned.helm.version;
                learned.helm = self.repository.helm_at(version);
            }
            let new_apis = assumed_apis::learn(&walked, &mut learned.provided_apis, self.repository);
            let lacked_an_api = |visited: &Visited| {
                new_apis.get(&visited.cluster).is_some_and(|apis| assumed_apis::may_notice(&visited.render, apis))
            };
            let knows_more_clusters = destinations.learn(&walked);

            if !helm_has_changed && !walked.visited.iter().any(lacked_an_api) && !knows_more_clusters {
                walked.assumes_helm_version = !knows_helm_version;
                return Ok(walked);
            }

            reusable = Reusable::default();
            for visited in walked.visited {
                let is_outdated = (helm_has_changed && visited.render.uses.has_charts()) || lacked_an_api(&visited);
                // A set is cheap to expand, and depends on the clusters.
                if !is_outdated && visited.render.app.role != Role::Set {
                    reusable.entry(reuse_key(&visited.render.app)).or_default().push(visited);
                }
            }
        }
        Err(error!("the clusters of this Argo CD do not settle: each render registers more of them")
            .hint("state them under `clusters` in `pattern.yaml`"))
    }

    fn walk(
        &self,
        roots: &[App],
        destinations: &dyn Destinations,
        reach: Reach<'_>,
        learned: &Learned,
        reusable: Reusable,
    ) -> Result<Walked> {
        let reusable = Mutex::new(reusable);
        let targets = Memo::<String, Result<Arc<Target<'_>>>>::default();

        let visit = |pending: &Pending| {
            if let Some(earlier) = take_reusable(&reusable, pending) {
                return earlier;
            }
            let make_target = || self.target(destinations, &pending.cluster, learned).map(Arc::new);
            let (render, children) = match targets.get(pending.cluster.clone(), make_target) {
                Ok(target) => self.visit(&pending.app, &target, destinations, reach),
                Err(failure) => (
                    AppRender::new(pending.app.clone(), Outcome::Broken(failure), self.repository.own.clone()),
                    Children::default(),
                ),
            };
            Visited { render, cluster: pending.cluster.clone(), children }
        };
        Walk::new(destinations, self.repository.limits()).run(roots, reach, visit)
    }

    fn target<'a>(&'a self, destinations: &dyn Destinations, key: &str, learned: &'a Learned) -> Result<Target<'a>> {
        let cluster = destinations.cluster(key)?;
        let mut site = Site { helm: &learned.helm, ..self.repository.site_of(&cluster) };
        let provided_apis = learned.provided_apis.get(key).cloned().unwrap_or_default();
        site.api_versions = assumed_apis::of_cluster(self.repository, &cluster.facts, &provided_apis);

        let mut own = self.repository.own_on(&cluster.facts);
        self.promoted.iter().for_each(|branch| own.add_branch(branch));
        let circumstances =
            Circumstances { cluster, helm_version: learned.helm.version, provided_apis, own: Arc::new(own) };
        Ok(Target { circumstances: Arc::new(circumstances), site, steps: SharedSteps::default() })
    }

    /// What becomes of one application, and the Applications among its objects.
    fn visit(
        &self,
        app: &Arc<App>,
        target: &Target<'_>,
        destinations: &dyn Destinations,
        reach: Reach<'_>,
    ) -> (AppRender, Children) {
        let repository = self.repository;
        let circumstances = &target.circumstances;
        let is_skipped = || self.skips.covers(app, &circumstances.cluster.prefix());
        let is_out_of_reach = match reach {
            Reach::Everything => is_skipped(),
            // Asking for an application by name beats skipping it.
            Reach::Until(names) => !names.contains(&app.name) && is_skipped(),
            Reach::Only(is_needed) => app.role == Role::Application && !is_needed(app),
        };
        if is_out_of_reach {
            return (AppRender::new(app.clone(), Outcome::Skipped, circumstances.own.clone()), Children::default());
        }

        let render_with_children = || {
            let mut render = self.render(app, target, destinations);
            let children = walk::children_of(&mut render, repository.limits()).unwrap_or_else(|failure| {
                render.outcome = Outcome::Broken(failure);
                Children::default()
            });
            (render, children)
        };
        tracing::with_traces(repository.traces(app).then_some(true).or(tracing::choice()), || {
            // A trace tells where the Application is written, which differs between two that render alike.
            if repository.helm.world.is_tracing() || !reuse::is_reusable(app) {
                return render_with_children();
            }
            let render_and_offer =
                || repository.offers.add(app, circumstances, other_side::watch(render_with_children));
            repository.reused(app, circumstances).unwrap_or_else(render_and_offer)
        })
    }

    fn render(&self, app: &Arc<App>, target: &Target<'_>, destinations: &dyn Destinations) -> AppRender {
        let mut output = Output::default();
        let result = panics::catch(|| match (&app.file, app.role) {
            (Some(file), _) => {
                let label = comment("Source", crate::model::paths::base(&file.name));
                admit_stream(file, label.as_bytes(), &mut output.documents, self.repository.limits())?;
                if self.repository.helm.world.is_tracing() {
                    trace::trace_file(&mut output.documents, file, self.repository.limits());
                }
                Ok(())
            }
            (None, Role::Set) => self.expand(app, target, destinations, &mut output),
            (None, _) => target.steps.run(self.repository.limits(), || self.render_sources(app, target, &mut output)),
        });

        let Output { documents, uses, mut warnings } = output;
        warnings.extend(unknown_field_warnings(app));
        let outcome = match result {
            Ok(()) => Outcome::Rendered(documents),
            Err(failure) => Outcome::of_failure(declaration::with_mistyped_layers(failure, &uses)),
        };
        AppRender { uses, warnings, ..AppRender::new(app.clone(), outcome, target.circumstances.own.clone()) }
    }

    fn render_sources(&self, app: &App, target: &Target<'_>, output: &mut Output) -> Result<()> {
        let doubt = match app.application.destination.check() {
            Err(failure) if !app.parent.as_ref().is_some_and(|parent| parent.is_named_by_flag) => return Err(failure),
            checked => checked.err().map(|failure| failure.with_code(Code::NoDestination).into_warning()),
        };

        let Circumstances { cluster, own, .. } = &*target.circumstances;
        let plugin = |request: &Request, output: &mut Output| self.plugin.generate(request, cluster, output);
        build_options::render_with(self.repository, output, |kustomize, output| {
            let server = RepoServer {
                site: &target.site,
                own,
                plain_sources: &self.repository.plain_sources,
                kustomize,
                plugin_names: &self.repository.plugin_names(),
                plugin: &plugin,
                stated_plugins: &self.repository.settings.plugins,
                has_helm_secrets: self.repository.settings.has_helm_secrets,
            };
            output.warnings.extend(doubt.clone());
            server.render(&app.application, output)
        })
    }

    fn expand(
        &self,
        set: &App,
        target: &Target<'_>,
        destinations: &dyn Destinations,
        output: &mut Output,
    ) -> Result<()> {
        let world = &self.repository.helm.world;
        let git = |url: &str, revision: &str| target.circumstances.own.resolve(url, revision, &**world);

        let knows_no_cluster = Cell::new(false);
        let clusters = || destinations.registered().inspect(|known| knows_no_cluster.set(known.is_empty()));

        // A matrix reads the same files again for each result of its first generator.
        let found_files = RefCell::new(FastSet::default());
        let on_file = |file: &TreePath| _ = found_files.borrow_mut().insert(file.clone());

        let inputs = Inputs { world, git: &git, clusters: &clusters, on_file: &on_file };
        for application in application_set::expand(&set.application.object, &set.application.namespace, &inputs)? {
            let trace =
                world.is_tracing().then(|| application_set::trace_of(&application, &set.application.object).into());
            output.documents.push(Document { trace, ..Document::write(&application)? });
        }

        output.uses.found_files.extend(found_files.take());
        output.uses.lacks_clusters = knows_no_cluster.get();
        if output.documents.is_empty() {
            output.warnings.push(empty_set_warning(set));
        }
        Ok(())
    }
}

/// Warns of each field that the cluster drops from an Application, as it does `valuesFiles`, so that Argo CD never sees it.
fn unknown_field_warnings(app: &App) -> impl Iterator<Item = Diagnostic> {
    // The Applications of a set have the faults of its template, which are reported for the set.
    let is_written = matches!(app.role, Role::Application | Role::Set)
        && app.parent.as_ref().is_none_or(|parent| parent.role != Role::Set);
    let object = &app.application.object;
    let faults = if is_written { crate::kube::unknown_fields_of_application(object) } else { Vec::new() };
    faults.into_iter().map(move |fault| {
        let warning = warning!("`{}` of {} is not a known field, and has no effect", fault.path, app.title());
        let warning = warning.with_code(Code::UnknownField).at_span(fault.path.origin(object));
        fault.hint.into_iter().fold(warning, Diagnostic::hint)
    })
}

fn reuse_key(app: &App) -> (String, String) {
    (app.application.namespace.clone(), app.name.clone())
}

/// The last walk's result for the same Application. If it now goes to another cluster, only plain files stay the same.
fn take_reusable(reusable: &Mutex<Reusable>, pending: &Pending) -> Option<Visited> {
    let is_same = |earlier: &Visited| {
        let was = earlier.render.application();
        let is = &pending.app.application;
        let depends_on_cluster = earlier.render.uses.has_charts() || earlier.render.uses.is_from_plugin;
        was.object == is.object
            && was.is_outside == is.is_outside
            && (earlier.cluster == pending.cluster || !depends_on_cluster)
    };

    let mut reusable = locked(reusable);
    let namesakes = reusable.get_mut(&reuse_key(&pending.app))?;
    let mut earlier = namesakes.swap_remove(namesakes.iter().position(is_same)?);
    earlier.render.app = pending.app.clone();
    earlier.cluster.clone_from(&pending.cluster);
    Some(earlier)
}

fn empty_set_warning(set: &App) -> Diagnostic {
    let mut selectors = Vec::new();
    gather_selectors(set.application.object.dig("spec.generators"), &mut selectors);

    let as_text = |selector: &&Value| json::to_bytes(selector, json::Formatting::RAW).unwrap_or_default();
    let selectors = selectors.iter().map(as_text).collect::<Vec<_>>().join(&b" and "[..]);
    let reason = if selectors.is_empty() { "" } else { ": it selects " };
    let name = &set.application.name;
    warning!("the ApplicationSet `{name}` generates no Application{reason}{}", String::from_utf8_lossy(&selectors))
        .with_code(Code::EmptySet)
}

/// What the generators choose by: their selectors, and the paths of git generators.
fn gather_selectors<'a>(generators: &'a Value, found: &mut Vec<&'a Value>) {
    generators.items().iter().for_each(|generator| gather_selectors(generator, found));
    for (key, inner) in generators.as_map().into_iter().flat_map(|map| map.iter()) {
        match &**key {
            b"selector" | b"directories" | b"files" => found.push(inner),
            b"template" | b"elements" => {}
            _ => gather_selectors(inner, found),
        }
    }
}
