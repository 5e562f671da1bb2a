//! The roots, then the Applications among their objects, level by level.
//!
//! This file decides *which* applications there are, what each is called and where it goes. The
//! [`Controller`](super::Controller) renders each one.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{App, AppRender, Destinations, Outcome, Role};
use crate::argocd::Application;
use crate::manifests::documents::Document;
use crate::model::{Code, Diagnostic, FastMap, FastSet, Limit, Limits, OrderedMap, Result, Value, parallel, warning};

/// The key of the cluster that Argo CD itself runs on.
pub const OWN_CLUSTER: &str = "";
/// The limit on applications is looked at each time that this many have been rendered.
const BETWEEN_CHECKS: usize = 128;
/// One Argo CD may have this many times the applications that the limit allows on one cluster.
const FULL_CLUSTERS: usize = 10;
/// Where Argo CD's manifests and OpenShift GitOps install it.
const USUAL_NAMESPACES: [&str; 2] = ["argocd", "openshift-gitops"];

/// How much of a tree of applications is needed.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    Everything,
    /// Up to the first application with one of these names.
    Until(&'a [String]),
    /// Roots, ApplicationSets and the applications that pass this test. The others count as skipped.
    Only(&'a (dyn Fn(&App) -> bool + Sync)),
}

/// An application that is about to be rendered.
pub(super) struct Pending {
    pub app: Arc<App>,
    /// The key of the cluster that its objects go to.
    pub cluster: String,
}

/// The Applications and ApplicationSets among an application's objects. Every walk that takes its render shares them.
pub(super) type Children = Arc<[App]>;

/// An application that has been rendered.
pub struct Visited {
    pub render: AppRender,
    /// The key of the cluster that its objects go to.
    pub cluster: String,
    pub(super) children: Children,
}

impl Visited {
    /// Whether there are Applications or ApplicationSets among its objects.
    pub(super) fn has_children(&self) -> bool {
        !self.children.is_empty()
    }
}

/// All that one walk met.
#[derive(Default)]
pub struct Walked {
    /// The roots first, then level by level.
    pub visited: Vec<Visited>,
    /// The Applications that go to a cluster where this walk does not.
    pub unfollowed: Vec<App>,
    /// The warnings about Applications that are defined twice.
    pub duplicates: Vec<Diagnostic>,
    /// Whether Helm's version was assumed, because neither the user nor the objects told it.
    pub assumes_helm_version: bool,
}

/// One pass over a tree of applications.
pub(super) struct Walk<'a> {
    destinations: &'a dyn Destinations,
    limits: &'a Limits,
    /// The `spec` of each Application so far, by the cluster that holds it, its namespace and its name. Each is
    /// rendered once, which ends a cycle.
    seen: FastMap<(String, String, String), Value>,
    /// The names that are taken, with the cluster that they are taken on.
    names: FastSet<(String, String)>,
    /// The namespaces that an Argo CD is known to run in.
    argo_namespaces: FastSet<String>,
    counts: FastMap<String, usize>,
    walked: Walked,
}

impl<'a> Walk<'a> {
    pub fn new(destinations: &'a dyn Destinations, limits: &'a Limits) -> Walk<'a> {
        Walk {
            destinations,
            limits,
            seen: FastMap::default(),
            names: FastSet::default(),
            argo_namespaces: USUAL_NAMESPACES.map(String::from).into_iter().collect(),
            counts: FastMap::default(),
            walked: Walked::default(),
        }
    }

    /// Visits every application within reach. One that fails does not stop the others.
    pub fn run(
        mut self,
        roots: &[App],
        reach: Reach<'_>,
        visit: impl Fn(&Pending) -> Visited + Sync,
    ) -> Result<Walked> {
        let mut level = Vec::new();
        for root in roots {
            self.admit(root.clone(), OWN_CLUSTER, &mut level)?;
        }

        while !level.is_empty() {
            let is_last = narrow_to_wanted(&mut level, reach);
            let mut next = Vec::new();
            for chunk in level.chunks(BETWEEN_CHECKS) {
                for visited in parallel::map(chunk, &visit) {
                    if !is_last {
                        self.admit_children(&visited, &mut next)?;
                    }
                    self.walked.visited.push(visited);
                }
            }
            level = next;
        }
        Ok(self.walked)
    }

    fn admit_children(&mut self, parent: &Visited, next: &mut Vec<Pending>) -> Result<()> {
        // AppProjects and an operator's `ArgoCD` object count only in the namespace of their Argo CD.
        for document in parent.render.documents() {
            if ["AppProject", "ArgoCD"].iter().any(|kind| Application::is_kind(&document.head, kind)) {
                let namespace = namespace_of(document, parent.render.application());
                self.argo_namespaces.insert(namespace.to_owned());
            }
        }

        for child in parent.children.iter() {
            let child = App { parent: Some(parent.render.app.clone()), ..child.clone() };
            self.admit(child, &parent.cluster, next)?;
        }
        Ok(())
    }

    /// Queues an application, unless it has been met before or goes where this walk does not. `home` is the cluster
    /// that holds the Application itself.
    fn admit(&mut self, mut app: App, home: &str, queue: &mut Vec<Pending>) -> Result<()> {
        let destination = &app.application.destination;
        // One with no valid destination is broken. It stays here, where its failure will be reported.
        let stays_home = app.role != Role::Application || destination.check().is_err();
        let cluster = if stays_home { Some(home.to_owned()) } else { self.destinations.route(home, destination) };
        let Some(cluster) = cluster else {
            self.walked.unfollowed.push(app);
            return Ok(());
        };

        if app.role != Role::Root {
            if !self.is_first_meeting(&app, home) {
                return Ok(());
            }
            self.settle_names(&mut app, &cluster);
        }

        let count = self.counts.entry(cluster.clone()).or_default();
        *count += 1;
        let count = (*count).max(self.seen.len() / FULL_CLUSTERS);
        self.limits.check(Limit::Applications, count, "the applications multiply")?;

        queue.push(Pending { app: Arc::new(app), cluster });
        Ok(())
    }

    fn is_first_meeting(&mut self, app: &App, home: &str) -> bool {
        let key = |namespace: &str| (home.to_owned(), namespace.to_owned(), app.name.clone());
        let namespace = app.application.namespace.as_str();
        let spec = app.application.object.dig("spec");

        // A root from a file may leave its namespace to `kubectl`.
        let Some(earlier) = self.seen.get(&key(namespace)).or_else(|| self.seen.get(&key(""))) else {
            self.seen.insert(key(namespace), spec.clone());
            return true;
        };
        if ["source", "sources"].iter().any(|key| earlier.dig(key) != spec.dig(key)) {
            let parent = app.parent.as_ref().map_or("a root", |parent| &parent.name);
            let message = format!("`{parent}` defines the application `{}` again, with other sources", app.name);
            self.walked.duplicates.push(defined_twice(format!("{message}, which are not rendered")));
        }
        false
    }

    /// Decides whether the Application lives outside its Argo CD's namespace, and keeps namesakes apart as Argo CD does.
    fn settle_names(&mut self, app: &mut App, cluster: &str) {
        let namespace = app.application.namespace.clone();
        let is_top = app.lineage().skip(1).all(|above| above.role == Role::Root);
        // A pattern's root sets up the Argo CD for its children, or is served by the same one.
        let is_under_pattern_root =
            app.parent.as_ref().is_some_and(|parent| parent.parent.is_none() && parent.role == Role::Application);
        if (is_top && self.seen.len() == 1) || is_under_pattern_root {
            self.argo_namespaces.insert(namespace.clone());
        }
        app.application.is_outside = !namespace.is_empty() && !self.argo_namespaces.contains(&namespace);

        let plain_name = app.name.clone();
        for attempt in 1.. {
            if self.names.insert((cluster.to_owned(), app.name.clone())) {
                break;
            }
            // Two Argo CDs can send applications with one namespace and one name to the same cluster.
            let number = if attempt == 1 { String::new() } else { format!("_{attempt}") };
            app.name = format!("{namespace}_{plain_name}{number}");
        }
    }
}

/// Drops the others from a level that holds the wanted application, and tells whether it does.
fn narrow_to_wanted(level: &mut Vec<Pending>, reach: Reach<'_>) -> bool {
    let Reach::Until(names) = reach else { return false };
    let is_wanted = |pending: &Pending| names.contains(&pending.app.name);
    let has_wanted = level.iter().any(is_wanted);
    if has_wanted {
        level.retain(is_wanted);
    }
    has_wanted
}

fn namespace_of<'a>(document: &'a Document, owner: &'a Application) -> &'a str {
    match document.field("metadata.namespace") {
        "" => &owner.destination.namespace,
        written => written,
    }
}

fn defined_twice(message: String) -> Diagnostic {
    warning!("{message}")
        .with_code(Code::DuplicateApplication)
        .hint("on a cluster each would overwrite the other: make them the same, or rename one")
}

/// The Applications and ApplicationSets among an application's objects. A name that stands twice earns a warning.
pub(super) fn children_of(parent: &mut AppRender, limits: &Limits) -> Result<Children> {
    let Outcome::Rendered(documents) = &parent.outcome else { return Ok(Children::default()) };
    let mut children = OrderedMap::<(String, String), App>::default();
    for document in documents.iter().filter(|document| Application::is_one(&document.head)) {
        let mut application = Application::read(document.located_object(limits)?)?;
        application.namespace = namespace_of(document, &parent.app.application).to_owned();

        let first_line = document.text.lines().next().unwrap_or_default();
        let written_in = first_line.strip_prefix(b"# Source: ").map(|name| name.to_str_lossy().into_owned());
        let child = App { written_in, ..App::new(application) };

        // Of two objects with one name, the cluster ends up with the later.
        let key = (child.application.namespace.clone(), child.name.clone());
        let spec = |app: &App| app.application.object.dig("spec").clone();
        if children.get(&key).is_some_and(|earlier| spec(earlier) != spec(&child)) {
            let message = format!("the application `{}` is defined twice, and only the later one counts", child.name);
            parent.warnings.push(defined_twice(message));
        }
        children.insert(key, child);
        limits.check(Limit::Applications, children.len() / FULL_CLUSTERS, "the applications multiply")?;
    }
    Ok(children.into_values().collect())
}
