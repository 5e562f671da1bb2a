//! A directory source's `.jsonnet` files, through jrsonnet.
//!
//! jrsonnet counts no steps and cannot be interrupted. So it runs on a thread of its own, and the caller gives up on
//! it when time or memory runs out, which fails the render.

mod library;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::manifest::JsonFormat;
use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::{AsPathLike, IStr, ImportResolver, SourcePath, SourceVirtual, State, apply_tla};
use jrsonnet_gcmodule::{Acyclic, Trace};

use super::Variables;
use crate::formats::json::{self, Numbers};
use crate::model::{Annotate, Error, Limit, Place, Result, Source, TreePath, Value, World, error};
use library::Library;

/// go-jsonnet allows 500 frames, but makes none for some of what jrsonnet counts.
const MOST_FRAMES: usize = 5_000;
/// The parser recurses without a bound, so texts that nest deeper than this are kept from it.
const DEEPEST_BRACKETS: usize = 2_000;
/// Reserved and not used, unless the program nests deeply.
const STACK_BYTES: usize = 512 << 20;
const TICK: Duration = Duration::from_millis(20);
/// What a tick counts as against the limit `steps`, whose default so allows 20 seconds.
const STEPS_PER_TICK: usize = 100_000;
const FRAMES_SHOWN: usize = 8;

/// An entry of `extVars` or `tlas`.
struct Variable {
    name: String,
    value: String,
    is_code: bool,
}

struct Program {
    file: TreePath,
    /// Where an import is looked for after the importing file's folder, in order.
    libraries: Vec<TreePath>,
    external: Vec<Variable>,
    arguments: Vec<Variable>,
}

/// The objects of `file`. `options` is the source's `directory.jsonnet`, and `folder` its `path`.
pub fn evaluate(
    file: &TreePath,
    options: &Value,
    folder: &TreePath,
    build: &Variables,
    world: &dyn World,
) -> Result<Vec<Value>> {
    let variables = |key| {
        let variable = |entry: &Value| Variable {
            name: entry.dig("name").as_str().unwrap_or_default().into(),
            value: build.expand(entry.dig("value").as_str().unwrap_or_default()).into_owned(),
            is_code: entry.dig("code").as_bool() == Some(true),
        };
        options.dig(key).items().iter().map(variable).collect()
    };
    // As with `jsonnet -J`, the last library comes first.
    let libraries = options.dig("libs").items().iter().rev().filter_map(Value::as_str);
    let libraries = libraries.map(|path| folder.root().join(path.trim_start_matches('/'))).chain([Ok(folder.clone())]);
    let program = Program {
        file: file.clone(),
        libraries: libraries.collect::<Result<_>>()?,
        external: variables("extVars"),
        arguments: variables("tlas"),
    };
    let objects = || {
        let text = supervise(program, world)?;
        world.limits().check(Limit::Bytes, text.len(), "the output grows")?;
        let output = json::read(text.as_bytes(), Numbers::Exact, world.limits())?;
        let listed = output.as_list().unwrap_or(std::slice::from_ref(&output));
        let objects: Vec<Value> = listed.iter().filter(|object| !object.is_null()).cloned().collect();
        if objects.iter().any(|object| object.dig("kind").as_str().is_none_or(str::is_empty)) {
            return Err(error!("the result is neither an object with a `kind` nor a list of such objects")
                .hint("for a map of objects, end the file with `std.objectValues(…)`; name a library `.libsonnet`"));
        }
        Ok(objects)
    };
    objects().within(|| format!("`{file}`"))
}

fn supervise(program: Program, world: &dyn World) -> Result<String> {
    let (sender, receiver) = mpsc::channel();
    let work = move || drop(sender.send(program.run()));
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map_err(|cause| error!("cannot start Jsonnet: {cause}"))?;
    let mut steps = 0usize;
    loop {
        match receiver.recv_timeout(TICK) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(error!("the Jsonnet evaluator stopped without a result"));
            }
            Err(RecvTimeoutError::Timeout) => steps = steps.saturating_add(STEPS_PER_TICK),
        }
        world.limits().check(Limit::Steps, steps, "Jsonnet runs")?;
        world.limits().check(Limit::Memory, world.memory_in_use().unwrap_or(0), "the memory in use grows")?;
    }
}

impl Program {
    fn run(self) -> Result<String> {
        let mut importer = Importer { libraries: self.libraries, files: RefCell::default(), code: HashMap::new() };
        let mut bind = |field: &str, variables: Vec<Variable>| -> HashMap<IStr, TlaArg> {
            let bound = |Variable { name, value, is_code }| {
                let label = format!("<{field}: {name}>");
                if !is_code {
                    return (name.into(), TlaArg::String(value.into()));
                }
                importer.code.insert(label.clone(), value);
                (name.into(), TlaArg::Import(label))
            };
            variables.into_iter().map(bound).collect()
        };
        let (external, arguments) = (bind("extVars", self.external), bind("tlas", self.arguments));
        let main = importer.admit(self.file);

        let mut builder = State::builder();
        builder.import_resolver(importer).context_initializer(Library::new(external));
        let state = builder.build();
        let (_entered, _frames) = (state.enter(), jrsonnet_evaluator::stack::limit_stack_depth(MOST_FRAMES));
        let value = state.import_resolved(main).and_then(|value| apply_tla(&arguments, value));
        value.and_then(|value| value.manifest(JsonFormat::minify())).map_err(|error| convert(&error))
    }
}

/// Gives jrsonnet the repository's files, and no others.
struct Importer {
    libraries: Vec<TreePath>,
    /// By the names that jrsonnet knows them under.
    files: RefCell<HashMap<String, TreePath>>,
    /// The variables that are code, which are imported like files.
    code: HashMap<String, String>,
}

impl Trace for Importer {
    fn is_type_tracked() -> bool {
        false
    }
}

// SAFETY: it holds none of jrsonnet's values, so it can be no part of a cycle of them.
unsafe impl Acyclic for Importer {}

impl Importer {
    fn admit(&self, file: TreePath) -> SourcePath {
        let name = file.to_string();
        self.files.borrow_mut().insert(name.clone(), file);
        SourcePath::new(SourceVirtual(name.into()))
    }

    fn file(&self, path: &SourcePath) -> Option<TreePath> {
        self.files.borrow().get(&name_of(path)).cloned()
    }

    fn find(&self, from: &SourcePath, path: &str) -> Result<TreePath> {
        let beside = self.file(from).and_then(|file| file.parent());
        let mut refusal = None;
        for folder in beside.iter().chain(&self.libraries).filter(|_| !path.starts_with('/')) {
            match folder.join(path) {
                Ok(found) if found.is_file() => return Ok(found),
                Ok(_) => {}
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(refusal
            .unwrap_or_else(|| error!("cannot import `{path}`: it is neither beside the file nor in `jsonnet.libs`")))
    }
}

fn into_jsonnet(error: Error) -> jrsonnet_evaluator::Error {
    ErrorKind::RuntimeError(error.message().into()).into()
}

impl ImportResolver for Importer {
    fn resolve_from(&self, from: &SourcePath, path: &dyn AsPathLike) -> jrsonnet_evaluator::Result<SourcePath> {
        let path = path.as_path().to_owned().to_string();
        if self.code.contains_key(&path) {
            return Ok(SourcePath::new(SourceVirtual(path.into())));
        }
        self.find(from, &path).map(|file| self.admit(file)).map_err(into_jsonnet)
    }

    fn load_file_contents(&self, path: &SourcePath) -> jrsonnet_evaluator::Result<Vec<u8>> {
        let bytes = match (self.file(path), self.code.get(&name_of(path))) {
            (Some(file), _) => file.read().map_err(into_jsonnet)?.to_vec(),
            (None, Some(code)) => code.clone().into_bytes(),
            (None, None) => return Err(into_jsonnet(error!("`{path}` is not a file of the repository"))),
        };
        if nesting(&bytes) > DEEPEST_BRACKETS {
            return Err(into_jsonnet(error!("brackets are nested more than {DEEPEST_BRACKETS} deep")));
        }
        Ok(bytes)
    }
}

fn nesting(text: &[u8]) -> usize {
    let depths = text.iter().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(byte))).saturating_sub(usize::from(b")]}".contains(byte)));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn name_of(path: &SourcePath) -> String {
    path.downcast_ref::<SourceVirtual>().map(|name| name.0.to_string()).unwrap_or_default()
}

fn place_of(span: &jrsonnet_evaluator::Span) -> Place {
    Source::new(name_of(span.0.source_path()), span.0.code().to_owned()).place(span.1 as usize..span.2 as usize)
}

fn convert(error: &jrsonnet_evaluator::Error) -> Error {
    let frames = &error.trace().0;
    let (message, span) = match error.error() {
        ErrorKind::ImportSyntaxError { error, .. } => {
            (format!("invalid Jsonnet: {}", error.message), Some(&error.location))
        }
        kind @ ErrorKind::StaticAnalysisError(found) => {
            (kind.to_string(), found.iter().find_map(|one| one.span.as_ref()))
        }
        ErrorKind::RuntimeError(message) => (message.to_string(), None),
        kind => (kind.to_string(), None),
    };
    let span = span.or_else(|| frames.iter().find_map(|frame| frame.location.as_ref()));
    let converted = Error::new(message).at(span.map(place_of));
    let frames = frames.iter().take(FRAMES_SHOWN);
    frames.fold(converted, |error, frame| error.within_at(frame.desc.clone(), frame.location.as_ref().map(place_of)))
}
