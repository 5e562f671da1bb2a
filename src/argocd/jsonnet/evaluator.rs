//! Runs one program, and gives it the repository's files and no others.

use std::sync::Arc;

use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::InternedStr;
use rsjsonnet_lang::program::{
    Callbacks, EvalError, EvalStackTraceItem, ImportError, NativeError, Program as Machine, Thunk, Value,
};
use rsjsonnet_lang::span::{SpanContextId, SpanId};

use super::{Program, Variable, library, messages, nesting};
use crate::model::memory_gate::{self, MemoryGate};
use crate::model::{Error, FastMap, FastSet, OrderedMap, Place, Result, Source, TreePath, error};

/// go-jsonnet allows 500 frames, but makes none for some of what rsjsonnet counts.
const MOST_FRAMES: usize = 5_000;
const FRAMES_SHOWN: usize = 8;

/// What a program gave.
pub struct Evaluated {
    pub json: String,
    pub imports: FastSet<TreePath>,
}

pub fn run(program: Program, gate: &MemoryGate) -> Result<Evaluated> {
    let arena = Arena::new();
    let mut machine = Machine::new(&arena);
    machine.set_max_stack(MOST_FRAMES);
    library::register(&mut machine);

    let mut files = Files { libraries: program.libraries, ..Files::default() };
    for (name, thunk) in files.bind(&mut machine, "extVars", program.external)? {
        machine.add_ext_var(name, &thunk);
    }
    let arguments = files.bind(&mut machine, "tlas", program.arguments)?;
    let main = files.load_file(&mut machine, program.file)?;

    let evaluate = || {
        let mut value = machine.eval_value(&main, &mut files)?;
        if value.is_function() {
            value = machine.eval_call(&main, &[], &arguments, &mut files)?;
        }
        machine.manifest_json(&value, false)
    };
    let json = gate.guard(evaluate).map_err(|failure| files.report(&machine, &failure))?;
    Ok(Evaluated { json, imports: files.found })
}

/// A text that the machine has parsed.
struct Loaded {
    source: Arc<Source>,
    /// `None` for a variable's code.
    file: Option<TreePath>,
}

#[derive(Default)]
struct Files<'p> {
    /// Where an import is looked for after the importing file's folder, in order.
    libraries: Vec<TreePath>,
    /// The variables that are code, by the name under which they are imported.
    code: FastMap<String, String>,
    /// Each text is evaluated once, however often it is imported.
    imported: FastMap<String, Thunk<'p>>,
    loaded: FastMap<SpanContextId, Loaded>,
    /// The file behind each import so far, be it of code, text or bytes.
    found: FastSet<TreePath>,
    /// Why a callback failed, which the machine's own error has no room for.
    failure: Option<Error>,
}

impl<'p> Files<'p> {
    /// Of two variables with one name, the later counts. Code is parsed only if the program uses it.
    fn bind(
        &mut self,
        machine: &mut Machine<'p>,
        field: &str,
        variables: Vec<Variable>,
    ) -> Result<Vec<(InternedStr<'p>, Thunk<'p>)>> {
        let mut bound = OrderedMap::default();
        for Variable { name, value, is_code } in variables {
            let thunk = if is_code {
                let label = format!("<{field}: {name}>");
                let import = format!("import {}", serde_json::Value::from(label.as_str()));
                self.code.insert(label.clone(), value);
                self.parse(machine, Source::new(label, import), None)?
            } else {
                machine.value_to_thunk(&Value::string(&value))
            };
            bound.insert(name, thunk);
        }
        Ok(bound.into_iter().map(|(name, thunk)| (machine.intern_str(&name), thunk)).collect())
    }

    fn load(&mut self, machine: &mut Machine<'p>, from: SpanId, path: &str) -> Result<Thunk<'p>> {
        if path != library::CHANGES_NAME && !self.code.contains_key(path) {
            let file = self.find(machine, from, path)?;
            return self.load_file(machine, file);
        }
        if let Some(thunk) = self.imported.get(path) {
            return Ok(thunk.clone());
        }

        let thunk = match self.code.get(path) {
            Some(code) => self.parse(machine, Source::new(path, code.clone()), None)?,
            None => {
                let (context, _) = machine.span_manager_mut().insert_source_context(library::CHANGES.len());
                machine.load_source(context, library::CHANGES.as_bytes(), true, path).expect("our own text is valid")
            }
        };
        self.imported.insert(path.to_owned(), thunk.clone());
        Ok(thunk)
    }

    fn load_file(&mut self, machine: &mut Machine<'p>, file: TreePath) -> Result<Thunk<'p>> {
        let name = file.to_string();
        if let Some(thunk) = self.imported.get(&name) {
            return Ok(thunk.clone());
        }
        let thunk = self.parse(machine, Source::new(name.clone(), file.read()?), Some(file))?;
        self.imported.insert(name, thunk.clone());
        Ok(thunk)
    }

    fn parse(&mut self, machine: &mut Machine<'p>, source: Arc<Source>, file: Option<TreePath>) -> Result<Thunk<'p>> {
        if let Some(offset) = nesting::excess(&source.bytes) {
            let most_brackets = nesting::DEEPEST / (nesting::BRACKET + 1);
            return Err(error!("the Jsonnet is nested too deeply").at(source.place(offset..offset + 1)).note(format!(
                "there is room for {most_brackets} brackets, or a chain of {} operators",
                nesting::DEEPEST
            )));
        }
        let text = [library::PRELUDE.as_bytes(), &source.bytes].concat();
        let (context, _) = machine.span_manager_mut().insert_source_context(text.len());
        self.loaded.insert(context, Loaded { source: source.clone(), file });

        machine.load_source(context, &text, true, &source.name).map_err(|failure| {
            let (message, span) = messages::of_syntax(&failure);
            error!("invalid Jsonnet: {message}").at(self.place(machine, span))
        })
    }

    fn find(&mut self, machine: &Machine<'p>, from: SpanId, path: &str) -> Result<TreePath> {
        let (context, ..) = machine.span_manager().get_span(from);
        let beside = self.loaded.get(&context).and_then(|importer| importer.file.as_ref()?.parent());
        let mut refusal = None;
        for folder in beside.iter().chain(&self.libraries).filter(|_| !path.starts_with('/')) {
            match folder.join(path) {
                Ok(found) if found.is_file() => {
                    self.found.insert(found.clone());
                    return Ok(found);
                }
                Ok(_) => {}
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(refusal
            .unwrap_or_else(|| error!("cannot import `{path}`: it is neither beside the file nor in `jsonnet.libs`")))
    }

    /// `None` for a span in the standard library or in the prelude.
    fn place(&self, machine: &Machine<'p>, span: SpanId) -> Option<Place> {
        let (context, start, end) = machine.span_manager().get_span(span);
        let skipped = library::PRELUDE.len();
        Some(self.loaded.get(&context)?.source.place(start.checked_sub(skipped)?..end - skipped))
    }

    fn report(&mut self, machine: &Machine<'p>, failure: &EvalError) -> Error {
        let (message, span) = messages::of_evaluation(&failure.kind);
        let place = |span: Option<SpanId>| self.place(machine, span?);
        let frames = failure.stack_trace.iter().rev().map(messages::of_frame);
        let frames: Vec<_> = frames.filter_map(|(what, span)| Some((what, place(span)?))).take(FRAMES_SHOWN).collect();
        let innermost = place(span).or_else(|| frames.first().map(|(_, place)| place.clone()));

        let error = self.failure.take().unwrap_or_else(|| Error::new(message)).at(innermost);
        frames.into_iter().fold(error, |error, (what, place)| error.within_at(what, place))
    }

    fn keep_failure<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failure = Some(error)).ok()
    }
}

impl<'p> Callbacks<'p> for Files<'p> {
    fn import(&mut self, machine: &mut Machine<'p>, from: SpanId, path: &str) -> Result<Thunk<'p>, ImportError> {
        let loaded = memory_gate::lifted(|| self.load(machine, from, path));
        self.keep_failure(loaded).ok_or(ImportError)
    }

    fn import_str(&mut self, machine: &mut Machine<'p>, from: SpanId, path: &str) -> Result<String, ImportError> {
        Ok(String::from_utf8_lossy(&self.import_bin(machine, from, path)?).into_owned())
    }

    fn import_bin(&mut self, machine: &mut Machine<'p>, from: SpanId, path: &str) -> Result<Vec<u8>, ImportError> {
        let bytes = memory_gate::lifted(|| self.find(machine, from, path)?.read());
        self.keep_failure(bytes).map(Vec::from).ok_or(ImportError)
    }

    /// `std.trace` writes to Argo CD's log, and has no part in the objects.
    fn trace(&mut self, _: &mut Machine<'p>, _: &str, _: &[EvalStackTraceItem]) {}

    fn native_call(
        &mut self,
        _: &mut Machine<'p>,
        name: InternedStr<'p>,
        arguments: &[Value<'p>],
    ) -> Result<Value<'p>, NativeError> {
        let result = memory_gate::lifted(|| library::call(name.value(), arguments));
        self.keep_failure(result).ok_or(NativeError)
    }
}
