//! What a Jinja template can call: Helm's functions, a few of Python's methods, and the hooks of the guard.

use std::borrow::Cow;
use std::sync::Arc;

use minijinja::value::{Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, ErrorKind, Output, State, Value as Jinja};

use super::data::{from_data, from_go, hold, snapshot, to_data, to_go};
use super::inputs::Input;
use super::instrument::{HOOK, Hook};
use super::prepare::{GUARD_BLOCK, GUARD_MACRO, OPERAND, SNAPSHOT};
use super::report::{Outcome, carry};
use super::session::Session;
use super::{guard, print};
use crate::model::error;
use crate::templating::cells::Val;
use crate::templating::functions::{Args, Function, Library};
use crate::templating::observer::Lineage;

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
    environment.add_filter(GUARD_BLOCK, |output: &str| captured(output, Jinja::from));
    environment.add_filter(SNAPSHOT, |value: Jinja| snapshot(value, 0, &mut 0));
    environment.add_filter(OPERAND, |state: &mut State<'_, '_>, value: Jinja| match value.kind() {
        ValueKind::Bool | ValueKind::None => text(state, &value).map(Jinja::from),
        _ => Ok(value),
    });
}

/// Adds the function that an instrumented template calls.
pub fn install_hook(environment: &mut Environment<'static>) {
    environment.add_function(HOOK, |hook: usize, site: usize, arguments: Rest<Jinja>| {
        let hook = *Hook::ALL.get(hook).ok_or(ErrorKind::InvalidOperation)?;
        let result = Session::current().observe(|observing, observer| observing.hook(hook, site, &arguments, observer));
        Outcome::Ok(result.flatten().ok_or(ErrorKind::InvalidOperation)?)
    });
}

pub fn call<'a>(
    state: &mut State<'_, '_>,
    function: &Function,
    args: impl Iterator<Item = &'a Jinja> + Clone,
    has_receiver: bool,
) -> Outcome {
    let (session, name) = (Session::current(), function.name());
    let convert = |value: &Jinja| match value.as_str() {
        Some(output) if guard::placeholders(output).next().is_some() => Ok(guarded(output)?.into()),
        _ if value.is_undefined() && TAKE_UNDEFINED.contains(&name) => Ok(Val::Nil),
        _ => to_go(state, value),
    };
    let lineages = session
        .observe(|observing, observer| observing.arguments(&args.clone().cloned().collect::<Vec<_>>(), observer));
    let mut values = args.map(convert).collect::<Outcome<Vec<_>>>()?;
    if matches!(name, "include" | "tpl") && values.len() == 1 {
        values.push(session.dot.clone());
    }
    // Jinja has one type of integer, so each number takes the parameter's type, as a literal does in Go.
    let args = Args::new(&mut values, function).with_literals(u64::MAX).with_receiver(has_receiver);
    let position = session.observe(|observing, _| observing.position());
    let result = match (lineages, position) {
        (Some(mut lineages), Some((spot, guard))) => {
            let mut machine = session.machine.borrow_mut();
            lineages.resize(args.values().len(), Default::default());
            machine.observing().guard = guard;
            machine.call_observed(function, args, lineages, spot)
        }
        _ => function.call(&mut session.machine.borrow_mut(), args),
    };
    let result = result.map_err(carry)?;

    let converted = match result.as_text().and_then(|text| text.as_str()) {
        Some(yaml) if WRITE_YAML.contains(&name) => Jinja::from_safe_string(yaml.to_owned()),
        _ => from_go(result.clone())?,
    };
    session.observe(|observing, observer| {
        // Jinja gets a copy of a collection, in which the entries are no longer told apart.
        let mut lineage = std::mem::take(&mut observer.last);
        if result.as_text().is_none() {
            lineage = Lineage::of_cause(observer.whole(&result, &lineage));
        }
        observing.add_input(converted.clone(), lineage);
    });
    Ok(converted)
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
    let session = Session::current();
    let lineage = session.observe(|observing, observer| observing.lineage_of(value, observer));
    let text = match value.as_str() {
        _ if value.is_undefined() => Cow::Borrowed(""),
        // `super()` and a recursive loop hand back output that is still to be guarded.
        Some(text) if value.is_safe() || guard::placeholders(text).next().is_some() => Cow::Borrowed(text),
        None if value.kind() == ValueKind::Bytes => return Err(carry(print::not_text())),
        _ => {
            let data = to_data(state, value)?;
            let mut printed = session.printed.borrow_mut();
            printed.push(data);
            Cow::Owned(guard::placeholder(printed.len() - 1))
        }
    };
    if let Some(lineage) = lineage {
        session.observe(|observing, _| observing.print(&text, value, lineage));
    }
    Ok(out.write_str(&text)?)
}

/// Ends a macro or a block whose output was captured. `as_value` gets that output with its values filled in.
fn captured(output: &str, as_value: impl FnOnce(String) -> Jinja) -> Outcome {
    let session = Session::current();
    let edits = guard::settle(output, &session.printed.borrow(), &session.machine.borrow().budget).map_err(carry)?;
    let result = as_value(edits.apply(output));
    session.observe(|observing, observer| observing.finish_capture(output, &edits, &result, observer));
    Ok(result)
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
        let session = Session::current();
        if session.observing.borrow().is_some() {
            let given = with_named_arguments(&args);
            session.observe(|observing, observer| {
                let lineages = observing.arguments(&given, observer);
                observing.enter(
                    given.into_iter().zip(lineages).map(|(value, lineage)| Input::new(value, lineage)).collect(),
                );
            });
        }

        let output = self.0.call(state, &args)?;
        let output = output.as_str().ok_or_else(|| carry(error!("`caller` must be a macro")))?;
        let only = guard::placeholders(output).next().filter(|(range, _)| range.len() == output.len());
        match only.and_then(|(_, index)| session.printed.borrow().get(index).cloned()) {
            Some(value) => {
                let value = from_data(&value);
                session.observe(|observing, observer| observing.finish_expression(&value, observer));
                Ok(value)
            }
            None => captured(output, Jinja::from_safe_string),
        }
    }
}

/// The arguments of a call, with the values of the named ones in the place of their map.
fn with_named_arguments(args: &[Jinja]) -> Vec<Jinja> {
    let named = args.iter().filter(|argument| argument.is_kwargs());
    let values =
        named.flat_map(|named| named.try_iter().into_iter().flatten().filter_map(|key| named.get_item(&key).ok()));
    args.iter().filter(|argument| !argument.is_kwargs()).cloned().chain(values).collect()
}
