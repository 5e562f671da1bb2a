//! What a Jinja template can call: Helm's functions, a few of Python's methods, and the hooks of the guard.

use std::sync::Arc;

use minijinja::value::{Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, ErrorKind, Output, State, Value as Jinja};

use super::data::{from_data, from_go, hold, snapshot, to_data, to_go};
use super::prepare::{GUARD_BLOCK, GUARD_MACRO, OPERAND, SNAPSHOT};
use super::report::{Outcome, carry};
use super::session::Session;
use super::{guard, print};
use crate::model::error;
use crate::templating::cells::Val;
use crate::templating::functions::{Args, Function, Library};

/// Filters that both languages have. Jinja's keep their meaning; Helm's are there as `helm.NAME(…)`.
const JINJA_FILTERS: &[&str] = &[
    "default", "first", "indent", "int", "join", "last", "list", "lower", "max", "min", "replace", "reverse", "round",
    "slice", "split", "title", "trim", "upper",
];
/// The functions whose result is YAML already.
const WRITE_YAML: &[&str] = &[
    "include",
    "indent",
    "mustToJson",
    "mustToPrettyJson",
    "mustToYaml",
    "nindent",
    "quote",
    "squote",
    "toJson",
    "toPrettyJson",
    "toRawJson",
    "toYaml",
    "toYamlPretty",
    "tpl",
];
/// The functions whose job is to deal with a value that is not there.
const TAKE_UNDEFINED: &[&str] = &["coalesce", "default", "empty", "required"];

/// Only the names in `called` become functions, so that a variable such as `date` or `title` can be undefined.
pub fn install<'a>(environment: &mut Environment<'static>, library: Library, called: impl Iterator<Item = &'a str>) {
    for name in library.names().filter(|name| !JINJA_FILTERS.contains(name)) {
        let Some(function) = library.find(name.as_bytes()) else { continue };
        environment.add_filter(name, move |state: &mut State<'_, '_>, piped: Jinja, args: Rest<Jinja>| {
            call(state, function, args.iter().chain([&piped]), false)
        });
    }
    for name in called.filter(|name| *name != "dict") {
        if let Some(function) = library.find(name.as_bytes()) {
            environment.add_function(name.to_owned(), move |state: &mut State<'_, '_>, args: Rest<Jinja>| {
                call(state, function, args.iter(), false)
            });
        }
    }
    environment.add_global("helm", Jinja::from_object(HelmNamespace));
    // It would print every value, secrets too.
    environment.remove_global("debug");

    environment.add_filter("string", |state: &mut State<'_, '_>, value: Jinja| text(state, &value));
    environment.add_filter("join", join);
    environment.add_filter("indent", indent);
    environment.set_unknown_method_callback(python_method);

    environment.set_formatter(print_placeholder);
    environment.add_filter(GUARD_MACRO, |inner: Jinja| Jinja::from_object(GuardedMacro(inner)));
    environment.add_filter(GUARD_BLOCK, |output: &str| guarded(output));
    environment.add_filter(SNAPSHOT, |value: Jinja| snapshot(value, 0, &mut 0));
    environment.add_filter(OPERAND, |state: &mut State<'_, '_>, value: Jinja| match value.kind() {
        ValueKind::Bool | ValueKind::None => text(state, &value).map(Jinja::from),
        _ => Ok(value),
    });
}

pub fn call<'a>(
    state: &mut State<'_, '_>,
    function: &Function,
    args: impl Iterator<Item = &'a Jinja>,
    has_receiver: bool,
) -> Outcome {
    let (session, name) = (Session::current(), function.name());
    let convert = |value: &Jinja| match value.as_str() {
        Some(output) if guard::placeholders(output).next().is_some() => Ok(guarded(output)?.into()),
        _ if value.is_undefined() && TAKE_UNDEFINED.contains(&name) => Ok(Val::Nil),
        _ => to_go(state, value),
    };
    let mut values = args.map(convert).collect::<Outcome<Vec<_>>>()?;
    if matches!(name, "include" | "tpl") && values.len() == 1 {
        values.push(session.dot.clone());
    }
    let watch = session.machine.borrow().watch.clone();
    if let Some(watch) = watch {
        watch.call(name, &values, &session.machine.borrow().file, None);
    }
    // Jinja has one type of integer, so each number takes the parameter's type, as a literal does in Go.
    let args = Args::new(&mut values, function).with_literals(u64::MAX).with_receiver(has_receiver);
    let result = function.call(&mut session.machine.borrow_mut(), args).map_err(carry)?;
    match result.as_text().and_then(|text| text.as_str()) {
        Some(yaml) if WRITE_YAML.contains(&name) => Ok(Jinja::from_safe_string(yaml.to_owned())),
        _ => from_go(result),
    }
}

/// `helm.NAME(…)` calls any function with Go's order of arguments, and `helm.dot` is Go's `.`.
#[derive(Debug)]
struct HelmNamespace;

impl Object for HelmNamespace {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        (key.as_str()? == "dot").then(|| hold(Session::current().dot.clone()))
    }

    fn call_method(self: &Arc<Self>, state: &mut State<'_, '_>, name: &str, args: &[Jinja]) -> Outcome {
        let library = Session::current().machine.borrow().library;
        let function = library.find(name.as_bytes()).ok_or_else(|| carry(library.unknown(name)))?;
        call(state, function, args.iter(), false)
    }
}

fn text(state: &mut State<'_, '_>, value: &Jinja) -> Outcome<String> {
    print::text(&to_data(state, value)?).map_err(carry)
}

/// Jinja's own, but the items print as values do elsewhere.
fn join(state: &mut State<'_, '_>, items: Jinja, separator: Option<&str>) -> Outcome<String> {
    let (items, separator) = (to_data(state, &items)?, separator.unwrap_or_default());
    let items = match from_data(&items) {
        items if items.is_none() => Vec::new(),
        items => items.try_iter()?.map(|item| text(state, &item)).collect::<Outcome<_>>()?,
    };
    allow(items.len().saturating_mul(separator.len()))?;
    Ok(items.join(separator))
}

/// Jinja's own, but the result counts as YAML.
fn indent(text: &str, args: Rest<ValueOrKwargs>) -> Outcome {
    let args: Vec<Jinja> = args.0.into_iter().map(Jinja::from).collect();
    let (width, first, blank, named): (Option<usize>, Option<bool>, Option<bool>, Kwargs) = from_args(&args)?;
    let width = width.or(named.get("width")?).unwrap_or(4);
    let (first, blank) = (first.or(named.get("first")?) == Some(true), blank.or(named.get("blank")?) == Some(true));
    named.assert_all_used()?;
    allow(width.saturating_mul(text.split('\n').count()))?;
    let (margin, mut out) = (" ".repeat(width), String::new());
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let is_indented = if index == 0 { first } else { blank || line != "\n" };
        out.extend([if is_indented { &margin } else { "" }, line]);
    }
    Ok(Jinja::from_safe_string(out))
}

fn allow(bytes: usize) -> Outcome<()> {
    Session::current().machine.borrow().budget.allow(bytes).map_err(carry)
}

/// The methods that templates written for Python's Jinja use most.
fn python_method(state: &mut State<'_, '_>, receiver: &Jinja, name: &str, args: &[Jinja]) -> Outcome {
    let with_receiver = || [std::slice::from_ref(receiver), args].concat();
    match (receiver.kind(), name, args) {
        (ValueKind::Map, "items", []) => state.apply_filter("items", &with_receiver()),
        (ValueKind::Map, "keys", []) => state.apply_filter("list", &with_receiver()),
        (ValueKind::Map, "values", []) => receiver.try_iter()?.map(|key| receiver.get_item(&key)).collect(),
        (ValueKind::Map, "get", [key] | [key, _]) => Ok(match receiver.get_item(key)? {
            found if found.is_undefined() => args.get(1).cloned().unwrap_or(().into()),
            found => found,
        }),
        (ValueKind::String, "lower" | "upper" | "replace" | "split", _) => state.apply_filter(name, &with_receiver()),
        (ValueKind::String, "strip", _) => state.apply_filter("trim", &with_receiver()),
        (ValueKind::String, "startswith", [_]) => state.perform_test("startingwith", &with_receiver()).map(Jinja::from),
        (ValueKind::String, "endswith", [_]) => state.perform_test("endingwith", &with_receiver()).map(Jinja::from),
        _ => Err(ErrorKind::UnknownMethod.into()),
    }
}

fn print_placeholder(out: &mut Output, state: &mut State<'_, '_>, value: &Jinja) -> Outcome<()> {
    match value.as_str() {
        _ if value.is_undefined() => Ok(()),
        // `super()` and a recursive loop hand back output that is still to be guarded.
        Some(text) if value.is_safe() || guard::placeholders(text).next().is_some() => Ok(out.write_str(text)?),
        None if value.kind() == ValueKind::Bytes => Err(carry(print::not_text())),
        _ => {
            let (value, session) = (to_data(state, value)?, Session::current());
            let mut printed = session.printed.borrow_mut();
            printed.push(value);
            Ok(out.write_str(&guard::placeholder(printed.len() - 1))?)
        }
    }
}

/// Captured output, with its values filled in as if it were a file of its own.
fn guarded(output: &str) -> Outcome<String> {
    let session = Session::current();
    let edits = guard::settle(output, &session.printed.borrow(), &session.machine.borrow().budget);
    Ok(edits.map_err(carry)?.apply(output))
}

/// A macro whose output counts as YAML, unless it is one expression and nothing else: then it is that value.
#[derive(Debug)]
struct GuardedMacro(Jinja);

impl Object for GuardedMacro {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, args: &[Jinja]) -> Outcome {
        let mut args = args.to_vec();
        if let Some(named) = args.last_mut().filter(|last| last.is_kwargs()) {
            let entry = |key: Jinja| match (key.to_string(), named.get_item(&key)?) {
                (key, body) if key == "caller" => Ok((key, Jinja::from_object(GuardedMacro(body)))),
                other => Ok(other),
            };
            *named = named.try_iter()?.map(entry).collect::<Outcome<Kwargs>>()?.into();
        }
        let output = self.0.call(state, &args)?;
        let output = output.as_str().ok_or_else(|| carry(error!("`caller` must be a macro")))?;
        let only = guard::placeholders(output).next().filter(|(range, _)| range.len() == output.len());
        match only.and_then(|(_, index)| Session::current().printed.borrow().get(index).cloned()) {
            Some(value) => Ok(from_data(&value)),
            None => guarded(output).map(Jinja::from_safe_string),
        }
    }
}
