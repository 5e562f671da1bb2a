//! A directory source's `.jsonnet` files, through rsjsonnet.
//!
//! rsjsonnet counts no steps and cannot be interrupted. So it runs on a thread of its own, and the caller gives up on
//! it when time or memory runs out, which fails the render. A [`MemoryGate`] stops the thread from growing any further.

mod evaluator;
mod library;
mod messages;
mod nesting;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use self::evaluator::Evaluated;
use super::Variables;
use crate::formats::json::{self, Numbers};
use crate::model::memory_gate::MemoryGate;
use crate::model::{Annotate, Limit, Result, TreePath, Value, World, error, large_stacks, panics, report_steps};

const TICK: Duration = Duration::from_millis(20);
/// What a tick counts as against the limit `steps`, whose default so allows 20 seconds.
const STEPS_PER_TICK: usize = 100_000;

/// One request may take this part of the limit `memory`. A text that doubles holds about four times its last request.
const LARGEST_SHARE: usize = 4;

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

/// The objects of `file`. `options` is the source's `directory.jsonnet`, and `folder` its `path`. The files
/// that it imports are added to `imports`.
pub fn evaluate(
    file: &TreePath,
    options: &Value,
    folder: &TreePath,
    build: &Variables,
    world: &dyn World,
    imports: &mut Vec<TreePath>,
) -> Result<Vec<Value>> {
    let variables = |key| {
        let variable = |entry: &Value| Variable {
            name: entry.str_at("name").into(),
            value: build.expand(entry.str_at("value")).into_owned(),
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
        let Evaluated { json: text, imports: own_imports } = large_stacks::with_room(|| supervise(program, world))?;
        imports.extend(own_imports);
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

fn supervise(program: Program, world: &dyn World) -> Result<Evaluated> {
    let (sender, receiver) = mpsc::channel();
    let gate = Arc::new(MemoryGate::new(world.limits().get(Limit::Memory) / LARGEST_SHARE));
    let own_gate = gate.clone();
    let work = move || drop(sender.send(panics::catch(|| evaluator::run(program, &own_gate))));
    // The evaluator keeps its frames on the heap, but the parser recurses.
    thread::Builder::new()
        .stack_size(large_stacks::bytes())
        .spawn(work)
        .map_err(|cause| error!("cannot start Jsonnet: {cause}"))?;

    let result = wait(&receiver, &gate, world);
    gate.close();
    result
}

fn wait(receiver: &Receiver<Result<Evaluated>>, gate: &MemoryGate, world: &dyn World) -> Result<Evaluated> {
    let limits = world.limits();
    let mut steps = 0usize;
    loop {
        match receiver.recv_timeout(TICK) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(error!("the Jsonnet evaluator stopped without a result"));
            }
            Err(RecvTimeoutError::Timeout) => steps = steps.saturating_add(STEPS_PER_TICK),
        }
        report_steps(STEPS_PER_TICK);

        if gate.has_stopped_its_thread() {
            return Err(limits.exceeded(Limit::Memory, "one value of the Jsonnet would take the memory"));
        }
        limits.check(Limit::Steps, steps, "Jsonnet runs")?;
        limits.check(Limit::Memory, world.memory_in_use().unwrap_or(0), "the memory in use grows")?;
    }
}
