//! What became of each application of one cluster.

use std::sync::Arc;

use super::reuse::Offer;
use super::{Cluster, Entry, Repository};
use crate::argocd::{Application, Uses};
use crate::manifests::documents::Document;
use crate::model::{Code, Error, OwnRepository, Result, Source, Warnings, error};
use crate::values::Stack;

/// The name of what is applied by hand. No Application can have it, because of the capital letter.
pub const ROOTS: &str = "Roots";
/// What the root Applications of a pattern's groups, whose names differ, are called when they stand side by side.
const ROOT_COLUMN: &str = "(root)";

/// What an entry of a render stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Application,
    /// An ApplicationSet, whose objects are the Applications that it generates.
    Set,
    /// Files that somebody applies by hand, described as if an Application had them as its source.
    Root,
    /// A chart that is tested by itself.
    Chart,
}

/// An application, with the way that leads to it from a root.
#[derive(Clone)]
pub struct App {
    /// What output and files call it. No other application of the same Argo CD has this name.
    pub name: String,
    pub role: Role,
    pub application: Application,
    /// The application or root among whose objects it is.
    pub parent: Option<Arc<App>>,
    /// The file in its parent's source that it came from, if the tool tells: a manifest, or a chart's template.
    pub written_in: Option<String>,
    /// For a root that is one file: its text.
    pub file: Option<Arc<Source>>,
    /// For a root: the user has named it to see what it renders, wherever its Applications would go.
    pub is_named_by_flag: bool,
}

impl App {
    /// An Application or ApplicationSet that no other one leads to.
    pub fn new(application: Application) -> App {
        let (name, role) = match application.is_set() {
            true => (format!("ApplicationSet-{}", application.name), Role::Set),
            false => (application.name.clone(), Role::Application),
        };
        App { name, role, application, parent: None, written_in: None, file: None, is_named_by_flag: false }
    }

    /// This application, then its parent, and so on up to the root.
    pub fn lineage(&self) -> impl Iterator<Item = &App> {
        std::iter::successors(Some(self), |app| app.parent.as_deref())
    }

    /// The root or root Application that leads to it.
    pub fn top(&self) -> &App {
        self.lineage().last().unwrap_or(self)
    }

    /// As in "application `web`".
    pub fn title(&self) -> String {
        match self.role {
            Role::Application => format!("application `{}`", self.name),
            Role::Set => format!("the ApplicationSet `{}`", self.application.name),
            Role::Root => format!("the root `{}`", self.name),
            Role::Chart => format!("the chart `{}`", self.name),
        }
    }
}

/// What became of an application.
#[derive(Clone)]
pub enum Outcome {
    /// Its objects. Each has a `kind`.
    Rendered(Vec<Document>),
    /// Argo CD would fail on it too.
    Broken(Error),
    /// Argo CD may well render it, but we cannot: it needs a server that is out of reach, or another program.
    Unavailable(Error),
    /// The user asked to leave it unread.
    Skipped,
}

/// Why an application has no objects in a render, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    Broken,
    Unavailable,
    Skipped,
}

impl Reason {
    /// The word that reports and JSON use.
    pub fn name(self) -> &'static str {
        match self {
            Reason::Broken => "broken",
            Reason::Unavailable => "unavailable",
            Reason::Skipped => "skipped",
        }
    }
}

impl Outcome {
    /// Sorts a failure by whose fault it is.
    pub fn of_failure(failure: Error) -> Outcome {
        match failure.code() {
            Code::Outage | Code::Unavailable => Outcome::Unavailable(failure),
            _ => Outcome::Broken(failure),
        }
    }

    /// `None` if the application was rendered.
    pub fn reason(&self) -> Option<Reason> {
        match self {
            Outcome::Rendered(_) => None,
            Outcome::Broken(_) => Some(Reason::Broken),
            Outcome::Unavailable(_) => Some(Reason::Unavailable),
            Outcome::Skipped => Some(Reason::Skipped),
        }
    }

    /// The error of an application that is broken or unavailable.
    pub fn failure(&self) -> Option<&Error> {
        match self {
            Outcome::Broken(failure) | Outcome::Unavailable(failure) => Some(failure),
            Outcome::Rendered(_) | Outcome::Skipped => None,
        }
    }
}

/// One application on one cluster.
#[derive(Clone)]
pub struct AppRender {
    pub app: Arc<App>,
    pub outcome: Outcome,
    /// The charts, values and patches that went into it. Those are known as far as it got, even if it then failed.
    pub uses: Uses,
    pub warnings: Warnings,
    /// What meant "this checkout" when it was rendered.
    pub own: Arc<OwnRepository>,
    /// In a pattern, its entry in `clusterGroup.applications`.
    pub entry: Option<Entry>,
    /// Keeps this render on offer for a later walk.
    pub(super) offer: Option<Arc<Offer>>,
}

impl AppRender {
    /// An application of which only the outcome is known.
    pub fn new(app: Arc<App>, outcome: Outcome, own: Arc<OwnRepository>) -> AppRender {
        AppRender { app, outcome, uses: Uses::default(), warnings: Warnings::new(), own, entry: None, offer: None }
    }

    pub fn name(&self) -> &str {
        &self.app.name
    }

    pub fn application(&self) -> &Application {
        &self.app.application
    }

    /// Its objects; none if it was left out.
    pub fn documents(&self) -> &[Document] {
        match &self.outcome {
            Outcome::Rendered(documents) => documents,
            _ => &[],
        }
    }

    /// Whether both are one render, which one side of a comparison has taken from the other.
    pub(super) fn is_same_render(&self, other: &AppRender) -> bool {
        self.offer.as_ref().zip(other.offer.as_ref()).is_some_and(|(one, other)| Arc::ptr_eq(one, other))
    }

    pub fn is_rendered(&self) -> bool {
        self.outcome.reason().is_none()
    }

    /// Whether it is a set that generated nothing, only because no cluster is known.
    pub fn is_empty_for_lack_of_clusters(&self) -> bool {
        self.uses.lacks_clusters && self.is_rendered() && self.documents().is_empty()
    }

    /// Whether it is the Application from which a pattern's cluster starts.
    pub fn is_root_application(&self) -> bool {
        self.app.parent.is_none() && self.app.role == Role::Application
    }

    /// The values of each of its sources that gets any.
    pub fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.uses.charts.iter().map(|used| &used.values).chain(&self.uses.other_values)
    }
}

/// Everything that one cluster gets.
#[derive(Clone)]
pub struct ClusterRender {
    pub cluster: Cluster,
    /// The roots first, then level by level.
    pub applications: Vec<Arc<AppRender>>,
    /// If another cluster's Argo CD serves this one: the applications on that cluster, among which are the AppProjects.
    pub on_argo_cd_cluster: Vec<Arc<AppRender>>,
    /// In a pattern: the Applications among its objects that deploy to another cluster, and that no render of the fleet
    /// follows. Each is unavailable or skipped. They are no part of this cluster, but `diff` must not pass over them.
    pub unfollowed: Vec<Arc<AppRender>>,
    /// Those about the cluster as a whole. Each application has its own.
    pub warnings: Warnings,
    /// Neither the user nor the repository said which Helm this cluster's Argo CD has.
    pub assumes_helm_version: bool,
    /// The other applications were dropped, because the user asked for one.
    pub is_for_one_application: bool,
}

impl ClusterRender {
    /// A render with no warnings of its own, and in which nothing was assumed.
    pub fn new(cluster: Cluster, applications: Vec<Arc<AppRender>>) -> ClusterRender {
        ClusterRender {
            cluster,
            applications,
            on_argo_cd_cluster: Vec::new(),
            unfollowed: Vec::new(),
            warnings: Warnings::new(),
            assumes_helm_version: false,
            is_for_one_application: false,
        }
    }

    /// The render of a cluster that could not even start.
    pub(super) fn failed(cluster: Cluster, failure: Error, repository: &Repository) -> ClusterRender {
        let root = App { role: Role::Root, ..App::new(Application::named(ROOTS)) };
        let root = AppRender::new(Arc::new(root), Outcome::of_failure(failure), repository.own.clone());
        ClusterRender::new(cluster, vec![Arc::new(root)])
    }

    /// Whether the cluster could not even start, so that nothing is known about any of its applications.
    pub fn has_failed(&self) -> bool {
        matches!(&self.applications[..], [only] if only.name() == ROOTS && !only.is_rendered())
    }

    /// The application with this name. On a cluster that a hub serves, the cluster's prefix may be left out.
    pub fn find(&self, name: &str) -> Option<&Arc<AppRender>> {
        let with_prefix = format!("{}{name}", self.cluster.prefix());
        let named = |wanted: &str| self.applications.iter().find(|app| app.name() == wanted);
        named(name).or_else(|| named(&with_prefix))
    }

    /// Drops all applications but one. If that is not there, those that failed stay, since one of them may lead to it.
    pub(super) fn keep_only(&mut self, name: &str) {
        self.is_for_one_application = true;
        match self.find(name).cloned() {
            Some(wanted) => self.applications = vec![wanted],
            None => self.applications.retain(|app| app.outcome.failure().is_some()),
        }
    }

    /// The name that an application has on every cluster, so that clusters can be set side by side.
    pub fn common_name<'a>(&self, app: &'a AppRender) -> &'a str {
        if app.is_root_application() {
            return ROOT_COLUMN;
        }
        app.name().strip_prefix(&self.cluster.prefix()).unwrap_or(app.name())
    }

    /// The applications that have objects.
    pub fn rendered(&self) -> impl Iterator<Item = &AppRender> {
        self.applications.iter().map(Arc::as_ref).filter(|app| app.is_rendered())
    }

    /// The applications that are broken, unavailable or skipped.
    pub fn left_out(&self) -> impl Iterator<Item = &AppRender> {
        self.applications.iter().map(Arc::as_ref).filter(|app| !app.is_rendered())
    }

    /// The objects that may lie on the cluster that Argo CD runs on, which is often this one.
    pub fn argo_cd_documents(&self) -> impl Iterator<Item = &Document> {
        self.on_argo_cd_cluster.iter().flat_map(|app| app.documents()).chain(self.documents())
    }

    /// The objects of all applications.
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.applications.iter().flat_map(|app| app.documents())
    }

    /// Fails if an object was made from stand-ins, because an encrypted file had no key. Such objects are a preview:
    /// applied to a cluster, they would overwrite real secrets.
    pub fn check_no_stand_ins(&self) -> Result<()> {
        if self.rendered().flat_map(|app| &app.warnings).any(|warning| warning.code() == Code::SecretUnavailable) {
            return Err(error!("the output holds stand-ins for encrypted values")
                .hint("give the key to get output for deploying"));
        }
        Ok(())
    }

    /// The cluster's own warnings, then those of each application.
    pub fn all_warnings(&self) -> Warnings {
        let mut warnings = self.warnings.clone();
        for app in &self.applications {
            let with_owner = |warning: &Error| match warning.code() {
                Code::EmptySet => warning.clone(),
                _ => warning.clone().within(app.app.title()),
            };
            warnings.extend(app.warnings.iter().map(with_owner));
        }
        warnings
    }
}
