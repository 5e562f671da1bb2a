//! Reads a state file: its parts one after the other, each with the values of those before it, and each over its bases.

use std::sync::Arc;

use bstr::ByteSlice;

use super::environment::{Environment, Loader};
use super::files::{IfMissing, is_template};
use super::schema::{Lists, Spec};
use super::templates::{self, Scene};
use super::{DEFAULT_ENVIRONMENT, Run, typed_keys};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Annotate, Error, Map, Result, Source, Span, TreePath, Value, Warnings, error};

const SEPARATOR: &[u8] = b"\n---\n";
/// Keys that lie deeper than this in a state are inside values, and no message points at them.
const DEEPEST_FIELD: usize = 6;

pub struct State {
    pub file: TreePath,
    /// Where its paths start.
    pub folder: TreePath,
    /// The folder that helmfile's process would be in.
    pub current: TreePath,
    /// Sets its random values apart from those of other states.
    pub scope: String,
    pub spec: Spec,
    pub environment: Environment,
}

/// The names of the environments that a state has, where it lacks the chosen one.
type PassedOver = Vec<String>;

struct Reading<'a> {
    run: &'a Run<'a>,
    folder: &'a TreePath,
    current: &'a TreePath,
    scope: &'a str,
}

impl Run<'_> {
    pub(super) fn load_state(
        &self,
        file: &TreePath,
        current: TreePath,
        scope: String,
        given: Option<Environment>,
        warnings: &mut Warnings,
    ) -> Result<Result<State, PassedOver>> {
        let folder = file.parent().unwrap_or_else(|| file.root());
        let reading = Reading { run: self, folder: &folder, current: &current, scope: &scope };
        let (mut spec, mut environment) = (Spec::default(), Environment::default());
        let name = self.environment_name();
        for part in parts(&self.source(file)?)? {
            let context = environment.under(given.as_ref());
            let own = reading.over_bases(reading.part(file, &part, &context)?, &context, warnings)?;
            environment = reading.environment(&own, &context, warnings)?;
            spec.merge(&own, Lists::Replace);
            let known = spec.map("environments");
            if !known.is_empty() && !known.contains(name) && name != DEFAULT_ENVIRONMENT {
                return Ok(Err(known.keys().map(ToString::to_string).collect()));
            }
        }
        if spec.map("environments").is_empty() && given.is_none() && name != DEFAULT_ENVIRONMENT {
            return Ok(Err(Vec::new()));
        }
        self.apply_flags(&mut spec)?;
        Ok(Ok(State { file: file.clone(), folder, current, scope, spec, environment }))
    }

    fn apply_flags(&self, spec: &mut Spec) -> Result<()> {
        let options = self.options;
        let flags = [
            ("namespace", "--namespace", &options.namespace),
            ("kubeContext", "--kube-context", &options.kube_context),
            ("chart", "--chart", &options.chart),
        ];
        for (key, flag, value) in flags.into_iter().filter(|(.., value)| !value.is_empty()) {
            if !spec.text(key).is_empty() {
                return Err(error!("`{flag}` cannot be used with a state that sets `{key}`").at_span(spec.origin(key)));
            }
            spec.set(key, value);
        }
        Ok(())
    }

    /// The entries of `helmfiles`, one for each file that a glob finds.
    pub(super) fn nested_entries(&self, state: &State, warnings: &mut Warnings) -> Result<Vec<(String, Spec)>> {
        let mut entries = Vec::new();
        for entry in state.spec.records("helmfiles") {
            let (path, origin) = (entry.text("path"), entry.origin("path"));
            if path.is_empty() {
                return Err(error!("an entry of `helmfiles` has no `path`").at_span(state.spec.origin("helmfiles")));
            }
            let found = self.find(&state.folder, path, || IfMissing::of(&[&state.spec]), warnings).at_span(origin)?;
            if found.iter().any(|(_, file)| *file == state.file || *file == state.folder) {
                return Err(error!("`{path}` leads back to `{}`", state.file).at_span(origin));
            }
            entries.extend(found.into_iter().map(|(path, _)| (path, entry.clone())));
        }
        Ok(entries)
    }
}

impl Reading<'_> {
    fn environment(&self, part: &Spec, context: &Environment, warnings: &mut Warnings) -> Result<Environment> {
        let Reading { run, folder, current, scope } = *self;
        Loader { run, folder, current, scope, context }.environment(part, warnings)
    }

    fn part(&self, file: &TreePath, part: &Arc<Source>, context: &Environment) -> Result<Spec> {
        let reader = Reader::new(Dialect::Verbatim, self.run.helm.world.limits()).noting_typed_keys();
        let environment = self.run.environment_name();
        if !is_template(file) && !self.run.options.renders_plain_files {
            let read =
                reader.all_in(part).and_then(|documents| joined(documents.into_iter().map(|it| it.value), environment));
            return read.map_err(|error| explain_plain_file(error, file, part));
        }
        let data = templates::state_data(self.run, context, context.merged(), &self.run.options.namespace);
        let scene = Scene { folder: self.folder.clone(), current: self.current.clone() };
        let first_line = part.bytes.iter().take_while(|byte| **byte == b'\n').count().to_string();
        let output = self.run.render_source(part, scene, &[self.scope, file.name(), &first_line], data)?;
        let documents =
            reader.all(&output.source.bytes).map_err(|fault| output.blame(fault.locate(&output.source, 0)))?;
        let id = part.register();
        let origin = |span: Span| {
            let place = output.origin(span.offset()).filter(|place| Arc::ptr_eq(&place.source, part));
            id.at(place.map_or(0, |place| place.range.start))
        };
        joined(documents.iter().map(|document| with_origins(&document.value, &origin, 0)), environment)
    }

    /// A base's paths start from the file that names it, not from its own folder.
    fn over_bases(&self, own: Spec, context: &Environment, warnings: &mut Warnings) -> Result<Spec> {
        let mut layered = Spec::default();
        for path in own.texts("bases") {
            let in_base = |error: Error| error.within_at(format!("the base `{path}`"), own.origin("bases").place());
            add_layer(&mut layered, &self.base(path, context, warnings).map_err(in_base)?);
        }
        add_layer(&mut layered, &own);
        Ok(layered)
    }

    fn base(&self, path: &str, context: &Environment, warnings: &mut Warnings) -> Result<Spec> {
        let file = self.run.locate(self.folder, path)?;
        let (mut spec, mut context, parts) = (Spec::default(), context.clone(), parts(&self.run.source(&file)?)?);
        for (index, part) in parts.iter().enumerate() {
            let own = self.part(&file, part, &context)?;
            if !own.list("bases").is_empty() {
                return Err(error!("a base cannot have `bases`")
                    .at_span(own.origin("bases"))
                    .hint("list them all in the state file"));
            }
            // Only later parts see these values. The state that names the base loads them again.
            if index + 1 < parts.len() {
                context = self.environment(&own, &context, warnings)?;
            }
            spec.merge(&own, Lists::Replace);
        }
        Ok(spec)
    }
}

/// Lists are joined, those of environments too.
fn add_layer(layered: &mut Spec, above: &Spec) {
    let mut environments = layered.map("environments");
    for (name, own, origin) in above.map("environments").entries() {
        let (below, own) = (environments.get(name).map(Spec::of).unwrap_or_default(), Spec::of(own));
        let mut merged = below.clone();
        merged.merge(&own, Lists::Join);
        if merged.text("mergeStrategy") == "fallback" {
            merged.set("values", [own.list("values"), below.list("values")].concat());
        }
        environments.insert_at(name, merged.0, origin);
    }
    layered.merge(above, Lists::Join);
    layered.set("environments", environments);
}

/// A part can render to several documents.
fn joined(mut documents: impl Iterator<Item = Value>, environment: &str) -> Result<Spec> {
    documents.try_fold(Spec::default(), |mut all, document| {
        all.merge(&Spec::of_state(&typed_keys::checked(document, environment)?)?, Lists::Join);
        Ok(all)
    })
}

fn with_origins(value: &Value, origin: &dyn Fn(Span) -> Span, depth: usize) -> Value {
    match value {
        Value::Map(map) if depth <= DEEPEST_FIELD => {
            let entries = map.entries().map(|(key, value, span)| {
                let is_data = *key == "values" || *key == "valuesTemplate";
                (
                    key.clone(),
                    if is_data { value.clone() } else { with_origins(value, origin, depth + 1) },
                    origin(span),
                )
            });
            Map::from_entries(entries).into()
        }
        Value::List(items) => items.iter().map(|item| with_origins(item, origin, depth + 1)).collect(),
        other => other.clone(),
    }
}

fn explain_plain_file(error: Error, file: &TreePath, part: &Source) -> Error {
    if !part.bytes.contains_str("{{") {
        return error;
    }
    error
        .note("the file holds `{{`, but since helmfile 1.0 only a name that ends in `.gotmpl` makes a template")
        .hint(format!("rename it to `{}.gotmpl`, or set `HELMFILE_RENDER_YAML=true`", file.name()))
}

/// Each part stands behind as many empty lines as the file has before it, so that messages name the right line.
fn parts(source: &Arc<Source>) -> Result<Vec<Arc<Source>>> {
    let source = Source::new(source.name.clone(), source.bytes.replace("\r\n", "\n"));
    check_order(&source)?;
    let mut lines = 0;
    let padded = source.bytes.split_str(SEPARATOR).map(|part| {
        let text = [&b"\n".repeat(lines), part].concat();
        lines += memchr::memchr_iter(b'\n', part).count() + 2;
        Source::new(source.name.clone(), text)
    });
    Ok(padded.collect())
}

/// helmfile looks at the lines before any rendering, so these rules hold for keys inside conditions too.
fn check_order(source: &Arc<Source>) -> Result<()> {
    let (mut has_key, mut has_releases, mut part_has_environments, mut start) = (false, false, false, 0);
    for line in source.bytes.lines_with_terminator() {
        let place = || source.place(start..start + line.len());
        let key = line.split_once_str(":").map(|(key, _)| key).filter(|key| key.iter().all(u8::is_ascii_alphabetic));
        has_key |= key.is_some_and(|key| !key.is_empty());
        match key.unwrap_or(line.trim_ascii_end()) {
            b"---" => part_has_environments = false,
            _ if key.is_none() => {}
            late @ (b"environments" | b"bases") if has_releases => {
                return Err(error!("`{}` must come before `releases`", late.as_bstr()).at(place()));
            }
            b"environments" => part_has_environments = true,
            b"releases" if part_has_environments && !has_releases => {
                let error = error!("`environments` and `releases` cannot be in one part").at(place());
                return Err(error.hint("put a line of `---` between them"));
            }
            b"releases" => has_releases = true,
            _ => {}
        }
        start += line.len();
    }
    if has_key {
        return Ok(());
    }
    Err(error!("`{}` has no top-level key", source.name).hint("start a line with `releases:` or `helmfiles:`"))
}
