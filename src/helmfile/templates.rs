//! Runs helmfile's templates, and builds the data that they see.

use std::rc::Rc;
use std::sync::Arc;

use super::Run;
use super::environment::{Environment, Items, overlay};
use super::functions::{LIBRARY, Surroundings};
use super::schema::Spec;
use super::state::State;
use crate::model::{Error, Map, Place, Result, Source, Text, TreePath};
use crate::templating::cells::{Dict, DictKind, Field, Record, Val};
use crate::templating::{Machine, MissingKey, Template, Trace};

/// Where a template runs.
#[derive(Clone)]
pub struct Scene {
    /// Where its paths start and its `_*.tpl` files lie.
    pub folder: TreePath,
    /// See [`State::current`].
    pub current: TreePath,
}

/// What a template wrote.
pub struct Output {
    pub source: Arc<Source>,
    trace: Trace,
}

impl Output {
    /// For a text that no template wrote.
    pub fn plain(source: Arc<Source>) -> Output {
        Output { source, trace: Trace::default() }
    }

    pub fn origin(&self, offset: usize) -> Option<Place> {
        self.trace.origin(offset)
    }

    /// Moves an error in the output to the part of the template that wrote it.
    pub fn blame(&self, error: Error) -> Error {
        let place = error.diagnostic().place.as_ref().filter(|place| Arc::ptr_eq(&place.source, &self.source));
        match place.and_then(|place| Some((place.line(), self.origin(place.range.start)?))) {
            Some((line, origin)) => {
                error.moved_to(Some(origin)).note(format!("that is line {line} of what the template wrote"))
            }
            None => error,
        }
    }
}

impl Run<'_> {
    fn parse(&self, source: &Arc<Source>) -> Result<Arc<Template>> {
        Template::parse(source, LIBRARY, self.helm.world.limits())
    }

    pub fn template_file(&self, file: &TreePath) -> Result<Arc<Template>> {
        self.template_files.get(file.clone(), || self.parse(&self.source(file)?))
    }

    /// `scope` sets the template's random values apart from those of all others.
    pub fn machine(&self, scene: Scene, scope: &[&str]) -> Result<Machine> {
        let helpers = self.helpers.get(scene.folder.clone(), || {
            self.glob(&scene.folder, "_*.tpl")?.iter().map(|(_, file)| self.template_file(file)).collect()
        })?;
        let mut machine = Machine::new(self.helm.world.clone(), self.helm.version);
        (machine.library, machine.missing_key, machine.keeps_no_value) = (LIBRARY, MissingKey::Error, true);
        machine.random_scope =
            self.options.random_scope.iter().cloned().chain(scope.iter().map(|part| Text::from(*part))).collect();
        machine.surroundings = Some(Rc::new(Surroundings { scene, variables: self.options.variables.clone() }));
        helpers.iter().for_each(|helper| machine.add(Text::EMPTY, helper));
        Ok(machine)
    }

    pub fn render_file(&self, file: &TreePath, scene: Scene, scope: &[&str], data: Val) -> Result<Output> {
        self.execute(self.machine(scene, scope)?, &self.template_file(file)?, data)
    }

    pub fn render_source(&self, source: &Arc<Source>, scene: Scene, scope: &[&str], data: Val) -> Result<Output> {
        self.execute(self.machine(scene, scope)?, &self.parse(source)?, data)
    }

    /// [`execute`], on the account of the whole run.
    fn execute(&self, machine: Machine, template: &Arc<Template>, data: Val) -> Result<Output> {
        self.steps.run(self.helm.world.limits(), || execute(machine, template, data))
    }

    /// One field of a release.
    pub fn render_field(&self, text: &Text, state: &State, scope: &[&str], data: Val) -> Result<Text> {
        let template =
            self.template_fields.get(text.clone(), || self.parse(&Source::generated("the field", text.to_vec())))?;
        let output = self.execute(self.machine(state.scene(), scope)?, &template, data)?;
        Ok(output.source.bytes[..].into())
    }
}

pub fn execute(mut machine: Machine, template: &Arc<Template>, data: Val) -> Result<Output> {
    let (name, mut trace) = (Text::from("stringTemplate"), Trace::default());
    machine.add(name.clone(), template);
    let text = machine.render(&name, data, Some(&mut trace))?;
    Ok(Output { source: Source::generated(format!("the output of {}", template.source.name), text.to_vec()), trace })
}

impl State {
    pub fn scene(&self) -> Scene {
        Scene { folder: self.folder.clone(), current: self.current.clone() }
    }
}

fn record(type_name: &'static str, fields: impl IntoIterator<Item = (&'static str, Val)>) -> Val {
    Val::object(Record { type_name, fields: fields.into_iter().map(|(name, value)| Field::new(name, value)).collect() })
}

fn environment_data(run: &Run<'_>, environment: &Environment, values: Map) -> Val {
    let fields = [
        ("Name", run.environment_name().into()),
        ("KubeContext", (&environment.kube_context).into()),
        ("Values", Dict::view(values).into()),
        ("Defaults", Dict::view(environment.defaults.clone()).into()),
        ("CLIOverrides", Dict::view(environment.set.clone()).into()),
    ];
    record("environment.Environment", fields)
}

/// For the parts of a state and the files of an environment.
pub fn state_data(run: &Run<'_>, environment: &Environment, values: Map, namespace: &str) -> Val {
    let values = Val::from(Dict::view(values));
    let fields = [
        (
            "Environment",
            environment_data(run, environment, overlay(&environment.values, &environment.set, Items::ByIndex)),
        ),
        ("Namespace", namespace.into()),
        ("Values", values.clone()),
        ("StateValues", values),
    ];
    record("*state.EnvironmentTemplateData", fields)
}

/// What the templates of a state's releases share. One that writes to the values does so for all later ones.
pub struct Shared<'a> {
    pub state: &'a State,
    pub values: Dict,
    environment: Val,
}

impl<'a> Shared<'a> {
    pub fn new(run: &Run<'_>, state: &'a State) -> Shared<'a> {
        let environment = environment_data(run, &state.environment, state.environment.values.clone());
        Shared { state, values: Dict::view(state.environment.merged()), environment }
    }

    pub fn data_for(&self, release: &Spec) -> Val {
        let own = [
            ("Name", release.text("name").into()),
            ("Namespace", release.text("namespace").into()),
            ("Labels", Dict::view(release.map("labels")).as_kind(DictKind::Strings).into()),
            ("Chart", release.text("chart").into()),
            ("ChartVersion", release.text("version").into()),
            ("KubeContext", release.text("kubeContext").into()),
        ];
        let fields = [
            ("Environment", self.environment.clone()),
            ("Release", record("state.releaseTemplateDataRelease", own)),
            ("Values", self.values.clone().into()),
            ("StateValues", self.values.clone().into()),
            ("KubeContext", self.state.spec.text("kubeContext").into()),
            ("Namespace", self.state.spec.text("namespace").into()),
            ("Chart", self.state.spec.text("chart").into()),
        ];
        record("state.releaseTemplateData", fields)
    }
}
