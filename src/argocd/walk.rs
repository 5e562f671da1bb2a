//! An Application, then the Applications among its objects, level by level.

use super::application_set::{self, Inputs, Registered};
use super::{Application, Destination, Output, RepoServer};
use crate::manifests::documents::Document;
use crate::model::{Error, FastMap, Limit, Result, Value, error, panics, parallel};

pub struct Walk<'a> {
    pub server: &'a RepoServer<'a>,
    /// The walk ends at the first application with one of these names, if there are any.
    pub until: &'a [String],
    pub skipped: &'a [String],
    /// Applications that go here are followed, beside those that stay with Argo CD.
    pub destination: Option<&'a Destination>,
    /// The clusters that Argo CD knows, for an ApplicationSet that asks.
    pub clusters: &'a (dyn Fn() -> Result<Vec<Registered>> + Sync),
}

pub struct Rendered {
    pub application: Application,
    pub output: Output,
    /// Zero for a root.
    pub depth: usize,
    /// With it, the output has no documents.
    pub failure: Option<Error>,
}

#[derive(Default)]
pub struct Walked {
    pub rendered: Vec<Rendered>,
    /// The applications that go to other clusters.
    pub elsewhere: Vec<String>,
}

impl Walk<'_> {
    /// A failing application does not stop the others, so that one run can report them all.
    pub fn run(&self, roots: Vec<Application>) -> Result<Walked> {
        let (mut walked, mut level, mut seen) = (Walked::default(), roots, Seen::default());
        level.retain(|root| seen.meet(root) == Meeting::First);
        for depth in 0.. {
            let is_last = level.iter().any(|application| self.until.contains(&application.name));
            level.retain(|application| !is_last || self.until.contains(&application.name));
            level.retain(|application| !self.skips(application));
            let mut next = Vec::new();
            for (mut rendered, children) in
                parallel::map(&level, |application| self.render(application, depth, is_last))
            {
                for child in children {
                    if !self.follows(&child.destination) {
                        walked.elsewhere.push(child.name);
                        continue;
                    }
                    match seen.meet(&child) {
                        Meeting::First => next.push(child),
                        Meeting::Again => {}
                        Meeting::Namesake => rendered.output.warnings.push(namesake(&child, &rendered.application)),
                    }
                }
                walked.rendered.push(rendered);
            }
            if next.is_empty() {
                break;
            }
            self.server.site.helm.world.limits().check(
                Limit::Applications,
                seen.0.len(),
                "the applications multiply",
            )?;
            level = next;
        }
        Ok(walked)
    }

    fn skips(&self, application: &Application) -> bool {
        self.skipped.iter().any(|name| *name == application.name || application.set_name() == Some(name))
    }

    fn follows(&self, destination: &Destination) -> bool {
        destination.is_local() || self.destination.is_some_and(|ours| ours.is_same_cluster(destination))
    }

    fn render(&self, application: &Application, depth: usize, is_last: bool) -> (Rendered, Vec<Application>) {
        let mut output = Output::default();
        let children = panics::catch(|| {
            match application.set_name() {
                Some(_) => self.expand(application, &mut output)?,
                None => self.server.render(application, &mut output)?,
            }
            if is_last { Ok(Vec::new()) } else { self.children(application, &output) }
        });
        let frame = |error: Error| match application.set_name() {
            Some(name) => error.within(format!("the ApplicationSet `{name}`")),
            None => error.within(format!("application `{}`", application.name)),
        };
        output.warnings = output.warnings.into_iter().map(frame).collect();
        let (children, failure) = match children {
            Ok(children) => (children, None),
            Err(error) => {
                output.documents.clear();
                (Vec::new(), Some(frame(error)))
            }
        };
        (Rendered { application: application.clone(), output, depth, failure }, children)
    }

    fn expand(&self, set: &Application, output: &mut Output) -> Result<()> {
        let git = |url: &str, revision: &str| self.server.checkout(url, revision);
        let inputs = Inputs { world: &self.server.site.helm.world, git: &git, clusters: self.clusters };
        for application in application_set::expand(&set.object, &set.namespace, &inputs)? {
            output.documents.push(Document::write(&application)?);
        }
        Ok(())
    }

    fn children(&self, parent: &Application, output: &Output) -> Result<Vec<Application>> {
        let limits = self.server.site.helm.world.limits();
        let mut children: Vec<Application> = Vec::new();
        for document in output.documents.iter().filter(|document| Application::is_one(&document.head)) {
            let mut child = Application::read(document.object(limits)?)?;
            if child.namespace.is_empty() {
                child.namespace.clone_from(&parent.destination.namespace);
            }
            // Of two objects with one name, the cluster ends up with the later.
            match children.iter_mut().find(|other| other.name == child.name && other.namespace == child.namespace) {
                Some(earlier) => *earlier = child,
                None => children.push(child),
            }
        }
        Ok(children)
    }
}

/// The sources of the applications so far, by namespace and name. Each is rendered once, which ends a cycle.
#[derive(Default)]
struct Seen(FastMap<(String, String), [Value; 2]>);

#[derive(PartialEq)]
enum Meeting {
    First,
    Again,
    /// One of its name has other sources.
    Namesake,
}

impl Seen {
    fn meet(&mut self, application: &Application) -> Meeting {
        let sources = ["spec.source", "spec.sources"].map(|path| application.object.dig(path).clone());
        let key = |namespace: &str| (namespace.to_owned(), application.name.clone());
        // A root from a file may leave its namespace to `kubectl`.
        match self.0.get(&key(&application.namespace)).or_else(|| self.0.get(&key(""))) {
            Some(earlier) if *earlier == sources => Meeting::Again,
            Some(_) => Meeting::Namesake,
            None => {
                self.0.insert(key(&application.namespace), sources);
                Meeting::First
            }
        }
    }
}

fn namesake(child: &Application, parent: &Application) -> Error {
    error!(
        "`{}` defines the application `{}` again, with other sources, which are not rendered",
        parent.name, child.name
    )
    .hint("on a cluster each would overwrite the other: make them the same, or rename one")
}

impl Walked {
    /// Fails with every application's failure.
    pub fn check(&self) -> Result<()> {
        Error::gather(self.rendered.iter().filter_map(|rendered| rendered.failure.clone()))
    }

    /// The error for a name that the walk never met.
    pub fn not_found(&self, name: &str) -> Error {
        let names: Vec<&str> = self.rendered.iter().map(|rendered| rendered.application.name.as_str()).collect();
        let error = match self.elsewhere.iter().any(|other| other == name) {
            true => error!("the application `{name}` goes to another cluster").hint("choose that one with `--cluster`"),
            false => error!("there is no application `{name}`").suggest(name, &names),
        };
        error.note(format!("the applications are {}", names.join(", ")))
    }
}
