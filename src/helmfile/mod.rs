//! `helmfile template`, with the objects of helmfile 1.5.2 and no other program.
//!
//! [`state`] reads a state file with its parts and bases, [`release`] completes its releases and [`plan`] chooses
//! among them. Their values are then rendered in order, because a template can write to the state's values, and their
//! charts in parallel. Whatever would start a program is refused by name.

mod chart;
mod environment;
mod files;
mod functions;
mod helm_flags;
mod inputs;
mod plan;
mod references;
mod release;
mod rework;
mod schema;
mod state;
mod state_values;
mod templates;
mod typed_keys;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use helm_flags::HelmFlags;
pub use plan::{Needs, Selector};
pub use state_values::StateValues;

use self::environment::Environment;
use self::inputs::Job;
use self::schema::Spec;
use self::state::State;
use crate::helm::{Capabilities, Helm};
use crate::manifests::documents::Document;
use crate::model::{
    Annotate, Error, Limit, Map, Memo, Result, SharedSteps, Source, Text, TreePath, Value, Warnings, error, parallel,
};
use crate::templating::Template;

const DEFAULT_ENVIRONMENT: &str = "default";
pub const DEFAULT_FILES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];
const DEEPEST_NESTING: usize = 32;
/// Set to `false`, it makes helmfile read YAML as its 0.x versions did, where `off` is a boolean.
const YAML_SWITCH: &str = "HELMFILE_GO_YAML_V3";

/// What helmfile learns from its flags and variables.
#[derive(Clone, Default)]
pub struct Options {
    /// A state file or a folder of them. Empty for the usual names.
    pub file: String,
    /// `default` if empty.
    pub environment: String,
    /// A release is chosen if it meets one of them, or if there are none.
    pub selectors: Vec<Selector>,
    pub allows_no_release: bool,
    pub needs: Needs,
    /// These three replace those of every release, unless they are empty.
    pub namespace: String,
    pub kube_context: String,
    pub chart: String,
    pub state_values: StateValues,
    /// All that templates can see of the environment. Every value is a string.
    pub variables: Map,
    /// State files are templates even if their name does not end in `.gotmpl`.
    pub renders_plain_files: bool,
    /// A local chart's missing dependencies are an error, and are not fetched.
    pub skips_dependencies: bool,
    pub helm: HelmFlags,
    /// More flags for Helm, as words.
    pub helm_arguments: String,
    /// For a release that names no namespace.
    pub default_namespace: String,
    /// For what neither the state nor a flag says about the cluster.
    pub cluster: Capabilities,
    /// See [`Release::random_scope`](crate::helm::Release).
    pub random_scope: Vec<Text>,
}

/// The objects of the chosen releases. Paths in `options` start from `folder`.
pub fn render(helm: &Helm, folder: &TreePath, options: &Options, warnings: &mut Warnings) -> Result<Vec<Document>> {
    if options.variables.get(YAML_SWITCH).and_then(Value::as_str) == Some("false") {
        return Err(error!(
            "`{YAML_SWITCH}=false` is not supported: YAML is read only as helmfile 1.x reads it by default"
        )
        .hint("unset it, and write `true` and `false` where the files have `on`, `off`, `yes` or `no`"));
    }
    let run = Run::new(helm, options);
    let top = Visit {
        from: folder.clone(),
        path: options.file.clone(),
        selectors: &options.selectors,
        values: None,
        trail: Vec::new(),
    };
    let found = run.visit(&top)?;
    warnings.extend(found.warnings);
    if !found.has_match && !options.allows_no_release {
        return Err(run.no_match(&found.environments));
    }
    helm.world.limits().check(Limit::Applications, found.jobs.len(), "the number of releases grows")?;

    let mut documents = Vec::new();
    let mut errors = Vec::new();
    for (rendered, own_warnings) in parallel::map(&found.jobs, |job| run.render_job(job)) {
        warnings.extend(own_warnings);
        match rendered {
            Ok(rendered) => documents.extend(rendered),
            // The releases after it fail only for its sake, and which of them do depends on the threads.
            Err(error) if error.is_limit() => {
                errors.push(error);
                break;
            }
            Err(error) => errors.push(error),
        }
    }
    Error::gather(errors).map(|()| documents)
}

/// One call of helmfile, with what its states and releases share.
struct Run<'a> {
    helm: &'a Helm,
    options: &'a Options,
    states_read: AtomicUsize,
    /// The size of the objects of all releases so far.
    output_bytes: AtomicUsize,
    /// For the templates of all states and all releases.
    steps: SharedSteps,
    sources: Memo<TreePath, Result<Arc<Source>>>,
    template_files: Memo<TreePath, Result<Arc<Template>>>,
    template_fields: Memo<Text, Result<Arc<Template>>>,
    /// The `_*.tpl` files of a folder.
    helpers: Memo<TreePath, Result<Vec<Arc<Template>>>>,
    environment_files: Memo<TreePath, Result<Map>>,
    values_files: Memo<TreePath, Result<Map>>,
}

/// A path to read states from.
struct Visit<'a> {
    from: TreePath,
    path: String,
    selectors: &'a [Selector],
    /// The `values` of an entry of `helmfiles`. At the top, the flags take their place.
    values: Option<&'a [Value]>,
    /// The positions of the entries that led here.
    trail: Vec<usize>,
}

#[derive(Default)]
struct Found {
    jobs: Vec<Job>,
    /// A release met the selectors, even if it is not installed.
    has_match: bool,
    /// Those of the states that were passed over.
    environments: Vec<String>,
    warnings: Warnings,
}

impl Found {
    fn joined(parts: Vec<Result<Found>>) -> Result<Found> {
        parts.into_iter().try_fold(Found::default(), |mut all, part| {
            let part = part?;
            all.jobs.extend(part.jobs);
            all.has_match |= part.has_match;
            all.environments.extend(part.environments);
            all.warnings.extend(part.warnings);
            Ok(all)
        })
    }
}

impl<'a> Run<'a> {
    fn new(helm: &'a Helm, options: &'a Options) -> Run<'a> {
        Run {
            helm,
            options,
            states_read: AtomicUsize::new(0),
            output_bytes: AtomicUsize::new(0),
            steps: SharedSteps::default(),
            sources: Memo::default(),
            template_files: Memo::default(),
            template_fields: Memo::default(),
            helpers: Memo::default(),
            environment_files: Memo::default(),
            values_files: Memo::default(),
        }
    }

    fn environment_name(&self) -> &str {
        if self.options.environment.is_empty() { DEFAULT_ENVIRONMENT } else { &self.options.environment }
    }

    fn visit(&self, visit: &Visit<'_>) -> Result<Found> {
        let files = self.state_files(&visit.from, &visit.path)?;
        let numbered: Vec<_> = files.iter().enumerate().collect();
        Found::joined(parallel::map(&numbered, |(index, file)| {
            // helmfile changes into the folder of a state file, unless it reads several at once.
            let own_folder = file.parent().filter(|_| files.len() == 1);
            let trail = [&visit.trail[..], &[*index]].concat();
            self.visit_file(visit, file, own_folder.unwrap_or_else(|| visit.from.clone()), trail)
        }))
    }

    fn visit_file(&self, visit: &Visit<'_>, file: &TreePath, current: TreePath, trail: Vec<usize>) -> Result<Found> {
        if trail.len() > 2 * DEEPEST_NESTING {
            return Err(error!("`{file}` is nested more than {DEEPEST_NESTING} deep")
                .hint("look for an entry of `helmfiles` that leads back to its own file"));
        }
        let count = self.states_read.fetch_add(1, Ordering::Relaxed);
        self.helm.world.limits().check(Limit::Applications, count, "the number of state files grows")?;

        let mut found = Found::default();
        let scope = format!("{trail:?}");
        let given = match visit.values {
            Some(entries) => self.given_values(entries, Map::new(), &visit.from, &scope)?,
            None => self.options.state_values.load(self, &current, &scope)?,
        };
        let state = match self.load_state(file, current, scope, given, &mut found.warnings)? {
            Ok(state) => Arc::new(state),
            Err(environments) => return Ok(Found { environments, ..found }),
        };
        let entries = self.nested_entries(&state, &mut found.warnings)?;
        let numbered: Vec<_> = entries.iter().enumerate().collect();
        let mut parts = parallel::map(&numbered, |(index, (path, entry))| {
            self.visit_nested(&state, path, entry, visit.selectors, [&trail[..], &[*index]].concat())
                .map_err(|error| error.within_at(format!("the helmfile `{path}`"), entry.origin("path").place()))
        });
        parts.push(self.jobs_of(&state, visit.selectors, &mut found).map(|()| found));
        Found::joined(parts)
    }

    fn visit_nested(
        &self,
        parent: &State,
        path: &str,
        entry: &Spec,
        inherited: &[Selector],
        trail: Vec<usize>,
    ) -> Result<Found> {
        let own = entry.texts("selectors").map(Selector::parse).collect::<Result<Vec<_>>>();
        let own = own.at_span(entry.origin("selectors"))?;
        let inherits = entry.is_on("selectorsInherited") || !entry.has("selectors");
        if inherits && !own.is_empty() {
            return Err(error!("an entry has both `selectors` and `selectorsInherited`").hint("keep one of them"));
        }
        if Selector::exclude_each_other(&self.options.selectors, &own) {
            return Ok(Found::default());
        }
        let (selectors, values) = (if inherits { inherited } else { &own }, Some(entry.list("values")));
        self.visit(&Visit { from: parent.folder.clone(), path: path.into(), selectors, values, trail })
    }

    /// The values that a state gets from outside, if any were given.
    fn given_values(&self, entries: &[Value], set: Map, from: &TreePath, scope: &str) -> Result<Option<Environment>> {
        if entries.is_empty() && set.is_empty() {
            return Ok(None);
        }
        let empty = Environment::default();
        let loader = environment::Loader { run: self, folder: from, current: from, scope, context: &empty };
        let values = loader.values(entries, files::IfMissing::Fail, environment::Winner::Last, &mut Warnings::new())?;
        Ok(Some(Environment { values, set, ..Environment::default() }))
    }

    fn state_files(&self, from: &TreePath, path: &str) -> Result<Vec<TreePath>> {
        let found = if path.is_empty() { default_state(from)? } else { self.locate(from, path)? };
        if !found.exists() {
            return Err(error!("the state file `{found}` does not exist"));
        }
        if !found.is_folder() {
            return Ok(vec![found]);
        }
        let mut names = [self.glob(&found, "*.y*ml")?, self.glob(&found, "*.y*ml.gotmpl")?].concat();
        names.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(names.into_iter().map(|(_, file)| file).collect())
    }

    fn no_match(&self, environments: &[String]) -> Error {
        let name = self.environment_name();
        if !environments.is_empty() || (self.options.selectors.is_empty() && name != DEFAULT_ENVIRONMENT) {
            let error = error!("no release is defined for the environment `{name}`").suggest(name, environments);
            return error.note("a state file that does not list the environment under `environments` is passed over");
        }
        let selectors: Vec<String> = self.options.selectors.iter().map(|selector| format!("`{selector}`")).collect();
        match &selectors[..] {
            [] => error!("the helmfile has no release"),
            _ => error!("no release matches {} in the environment `{name}`", selectors.join(" or ")),
        }
        .hint("pass `--allow-no-matching-release` if that is expected")
    }
}

fn default_state(folder: &TreePath) -> Result<TreePath> {
    let mut present = DEFAULT_FILES.iter().map(|name| folder.join(name)).collect::<Result<Vec<_>>>()?;
    present.retain(TreePath::exists);
    match &present[..] {
        [only] => Ok(only.clone()),
        [] => Err(error!("`{folder}` has no `helmfile.yaml`, `helmfile.yaml.gotmpl` or `helmfile.d`")
            .hint("name the state file with `--file`")),
        [first, second, ..] => {
            Err(error!("both `{first}` and `{second}` exist").hint("remove one, or choose with `--file`"))
        }
    }
}
