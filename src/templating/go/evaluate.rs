//! Evaluates terms: fields, variables, and calls of functions and methods.
//!
//! Where `OBSERVED` is set, each function leaves the lineage of its result as the observer's last.

use super::execute::called_from;
use super::syntax::{Arguments, Flaw, Stretch, Template, TermId, TermKind};
use crate::formats::scan;
use crate::model::{Error, Result, Text, error};
use crate::templating::cells::Val;
use crate::templating::functions::{self, Args, Function};
use crate::templating::observer::{Cause, Lineage};
use crate::templating::{Machine, MissingKey};

impl Machine {
    /// A pipeline's value. Go takes it out of its interface, which turns nil into "no value".
    #[inline(always)]
    pub(super) fn pipeline<const OBSERVED: bool>(
        &mut self,
        template: &Template,
        term: TermId,
        dot: &Val,
    ) -> Result<Val> {
        let mut result = self.evaluate::<OBSERVED>(template, term, dot);
        if let Ok(nil @ Val::Nil) = &mut result {
            *nil = Val::Missing;
        }
        result
    }

    /// Inlined, so that the commonest terms cost no call, or only one.
    #[inline(always)]
    fn evaluate<const OBSERVED: bool>(&mut self, template: &Template, id: TermId, dot: &Val) -> Result<Val> {
        match template.term(id).kind {
            TermKind::Fields { receiver, names, arguments } => {
                self.fields::<OBSERVED>(template, id, receiver, names, arguments, dot)
            }
            TermKind::Call { function, arguments } => {
                self.call::<OBSERVED>(template, id, function, None, arguments, dot)
            }
            _ => self.evaluate_other::<OBSERVED>(template, id, dot),
        }
    }

    #[inline(never)]
    fn evaluate_other<const OBSERVED: bool>(&mut self, template: &Template, id: TermId, dot: &Val) -> Result<Val> {
        let term = template.term(id);
        if OBSERVED {
            let frame = self.frame;
            let observer = self.observing();
            observer.last = match term.kind {
                TermKind::Dot => observer.dot.clone(),
                TermKind::Variable(slot) => observer.variables[frame + slot as usize].clone(),
                _ => Lineage::default(),
            };
        }
        Ok(match term.kind {
            TermKind::Dot => dot.clone(),
            TermKind::Nil => Val::Missing,
            TermKind::Bool(flag) => Val::Bool(flag),
            TermKind::Int(integer) => Val::int(integer),
            TermKind::Float(float) => Val::Float(float),
            TermKind::String => {
                Val::Str(template.text(Stretch { start: term.text.start + 1, end: term.text.end - 1 }).into())
            }
            TermKind::EscapedString(index) => Val::Str(template.strings[index as usize].clone()),
            TermKind::Variable(slot) => self.variables[self.frame + slot as usize].clone(),
            TermKind::Fields { .. } | TermKind::Call { .. } => unreachable!("`evaluate` takes these"),
            TermKind::ShortCircuit { until, arguments } => {
                return self.short_circuit::<OBSERVED>(template, id, until, arguments, dot);
            }
            TermKind::Group(inner) => return self.pipeline::<OBSERVED>(template, inner, dot),
            TermKind::Store { slot, value } => {
                let value = self.pipeline::<OBSERVED>(template, value, dot)?;
                self.variables[self.frame + slot as usize] = value.clone();
                if OBSERVED {
                    self.observe_store(template, id, slot);
                }
                value
            }
            TermKind::Invalid(flaw) => return Err(flaw_error(flaw, template.text(term.text)).at(template.place(id))),
        })
    }

    /// The piped value if there is one, and the terms of the other arguments.
    #[inline(always)]
    fn piped<'t, const OBSERVED: bool>(
        &mut self,
        template: &'t Template,
        arguments: Arguments,
        dot: &Val,
    ) -> Result<(Option<Val>, &'t [TermId])> {
        Ok(match template.arguments(arguments) {
            [written @ .., last] if arguments.piped => {
                (Some(self.pipeline::<OBSERVED>(template, *last, dot)?), written)
            }
            written => (None, written),
        })
    }

    #[inline(never)]
    fn short_circuit<const OBSERVED: bool>(
        &mut self,
        template: &Template,
        id: TermId,
        until: bool,
        arguments: Arguments,
        dot: &Val,
    ) -> Result<Val> {
        let (piped, written) = self.piped::<OBSERVED>(template, arguments, dot)?;
        let of_piped = (OBSERVED && piped.is_some()).then(|| self.observing().last.clone());
        let mut passed = Cause::NONE;
        let mut last = None;
        for term in written {
            let value = self.evaluate::<OBSERVED>(template, *term, dot)?;
            if OBSERVED {
                // The operands that were passed over decided that this one is asked.
                let observer = self.observing();
                observer.last = observer.joined(observer.last.clone(), passed);
                passed = observer.choice(&value, &observer.last.clone());
            }
            if value.is_true() == until {
                return Ok(value);
            }
            last = Some(value);
        }
        if let Some(lineage) = of_piped {
            let observer = self.observing();
            observer.last = observer.joined(lineage, passed);
        }
        piped.or(last).ok_or_else(|| error!("`and` and `or` need at least one argument").at(template.place(id)))
    }

    fn call<const OBSERVED: bool>(
        &mut self,
        template: &Template,
        id: TermId,
        function: &Function,
        receiver: Option<Val>,
        arguments: Arguments,
        dot: &Val,
    ) -> Result<Val> {
        let has_receiver = receiver.is_some();
        let count = usize::from(has_receiver) + usize::from(arguments.count);
        let mut lineages = Vec::with_capacity(if OBSERVED { count } else { 0 });
        if OBSERVED && has_receiver {
            lineages.push(self.observing().last.clone());
        }
        let (piped, written) = self.piped::<OBSERVED>(template, arguments, dot)?;
        let of_piped = (OBSERVED && piped.is_some()).then(|| std::mem::take(&mut self.observing().last));

        let mut values = Vec::with_capacity(count);
        if let Some(receiver) = receiver {
            values.push(receiver);
        }
        let mut literals = 0;
        for term in written {
            let kind = template.term(*term).kind;
            if matches!(kind, TermKind::Int(_) | TermKind::Float(_)) {
                literals |= 1u64.unbounded_shl(values.len() as u32);
            }
            match kind {
                TermKind::Int(integer) if !OBSERVED => values.push(Val::int(integer)),
                TermKind::Dot if !OBSERVED => values.push(dot.clone()),
                _ => values.push(self.evaluate::<OBSERVED>(template, *term, dot)?),
            }
            if OBSERVED {
                lineages.push(std::mem::take(&mut self.observing().last));
            }
        }
        if let Some(piped) = piped {
            values.push(piped);
        }

        let args = Args::new(&mut values, function).with_literals(literals).with_receiver(has_receiver);
        let result = if OBSERVED {
            lineages.extend(of_piped);
            // These two write the keys of fields, whose line is that of the action.
            let writes_keys = matches!(function.name(), "dict" | "set");
            let range = if writes_keys { template.action(id) } else { template.term(id).text.range() };
            let spot = self.observing().spot(range);
            self.call_observed(function, args, lineages, spot)
        } else {
            function.call(self, args)
        };
        result.map_err(|error| {
            let name =
                written.first().and_then(|first| template.string(*first)).filter(|_| function.name() == "include");
            called_from(error, function.name(), name.unwrap_or_default(), template, id)
        })
    }

    /// Follows `.a.b.c` from `receiver`, or from dot.
    fn fields<const OBSERVED: bool>(
        &mut self,
        template: &Template,
        id: TermId,
        receiver: Option<TermId>,
        names: u32,
        arguments: Arguments,
        dot: &Val,
    ) -> Result<Val> {
        let mut receiver = receiver.map(|receiver| self.evaluate::<OBSERVED>(template, receiver, dot)).transpose()?;
        if OBSERVED && receiver.is_none() {
            let observer = self.observing();
            observer.last = observer.dot.clone();
        }
        let (source, text, mut start) = (&template.source.bytes[..], template.term(id).text, names as usize + 1);
        loop {
            let end = scan::until(source, start, ends_name);
            let (name, is_last) = (&source[start..end], end == text.end as usize);
            let arguments = if is_last { arguments } else { Arguments::default() };
            let current = receiver.as_ref().unwrap_or(dot);
            let value = match functions::method(current, name) {
                Some(method) => self.call::<OBSERVED>(template, id, method, Some(current.clone()), arguments, dot)?,
                None => match self.field(current, name, arguments.count > 0) {
                    Ok(Some(value)) => {
                        if OBSERVED {
                            let observer = self.observing();
                            let holder = std::mem::take(&mut observer.last);
                            observer.last = observer.look_up(current, &holder, name);
                        }
                        value
                    }
                    failed => {
                        let before = template.text(Stretch { start: text.start, end: start as u32 - 1 });
                        let error =
                            failed.err().unwrap_or_else(|| no_such_field(current, before, name, arguments.count > 0));
                        return Err(error.at(template.place(id)));
                    }
                },
            };
            if is_last {
                return Ok(value);
            }
            (receiver, start) = (Some(value), end + 1);
        }
    }

    #[inline]
    fn field(&self, receiver: &Val, name: &[u8], has_arguments: bool) -> Result<Option<Val>> {
        Ok(match receiver {
            Val::Missing => (self.missing_key != MissingKey::Error).then_some(Val::Missing),
            _ if has_arguments => None,
            Val::Dict(dict) => dict.get(name).or_else(|| match self.missing_key {
                MissingKey::Zero => Some(dict.kind().zero()),
                MissingKey::NoValue => Some(Val::Missing),
                MissingKey::Error => None,
            }),
            Val::Object(object) => return object.field(name),
            _ => None,
        })
    }
}

/// Marks all that the parser lets follow a name.
#[inline(always)]
fn ends_name(block: scan::Block) -> scan::Marks {
    block.is_between(0, b'.') | block.is(b':') | block.is_between(b'|', b'}')
}

#[cold]
fn no_such_field(receiver: &Val, path: &[u8], name: &[u8], has_arguments: bool) -> Error {
    let (path, name) =
        (if path.is_empty() { ".".into() } else { String::from_utf8_lossy(path) }, String::from_utf8_lossy(name));
    let methods = functions::methods(receiver).iter().map(|method| method.name().to_owned());
    match receiver {
        Val::Missing | Val::Nil => error!("`{path}` is not set, so it has no `{name}`")
            .hint(format!("set it in the values, or write `({path}).{name}` to allow for its absence"))
            .worded_by_helm(format!("nil pointer evaluating interface {{}}.{name}")),
        Val::Dict(_) | Val::Object(_) if has_arguments => {
            error!("`{name}` is not a method, so it takes no arguments").suggest(&name, methods)
        }
        Val::Dict(dict) => {
            let keys = dict.entries().into_iter().map(|(key, _): (Text, _)| key.to_string());
            error!("`{path}` has no key `{name}`").suggest(&name, keys)
        }
        Val::Object(object) => {
            let fields = object.fields().unwrap_or_default().into_iter().filter(|field| field.is_exported());
            error!("`{path}` has no field `{name}`")
                .suggest(&name, fields.map(|field| field.name.to_owned()).chain(methods))
                .worded_by_helm(format!("can't evaluate field {name} in type interface {{}}"))
        }
        other => {
            // What was taken out of a map has the type of the map's values.
            let held_as = if path == "." { other.type_name() } else { "interface {}" };
            let error = error!("`{path}` is {}, so it has no `{name}`", other.describe())
                .worded_by_helm(format!("can't evaluate field {name} in type {held_as}"));
            match &*path {
                "." => error.hint(format!("`range` and `with` change the dot; `$.{name}` starts from the top")),
                _ => error.hint("give it a map in the values, or change the template to use it as it is"),
            }
        }
    }
}

#[cold]
fn flaw_error(flaw: Flaw, text: &[u8]) -> Error {
    let text = String::from_utf8_lossy(text);
    match flaw {
        Flaw::UndefinedVariable => {
            error!("the variable `{text}` is not defined here").hint("declare it first, with `:=`")
        }
        Flaw::NotAFunction => error!("`{text}` is not a function, so it takes no arguments"),
        Flaw::NilCommand => error!("`nil` can only be an argument"),
        Flaw::IntegerOverflow => error!("`{text}` is too large for an integer"),
        Flaw::Complex => error!("complex numbers such as `{text}` are not supported"),
    }
}
