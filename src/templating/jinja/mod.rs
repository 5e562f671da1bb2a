//! Jinja templates that write YAML: minijinja, with Helm's functions and a guard on what expressions print.
//! `docs/jinja.md` states the rules.

mod data;
mod edits;
mod guard;
mod inputs;
mod instrument;
mod library;
mod observed;
mod prepare;
mod print;
mod report;
mod session;
mod tags;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::merge_maps;
use minijinja::{AutoEscape, Environment, OutputSpan, OutputSpanKind, UndefinedBehavior};

use self::edits::Offsets;
use self::instrument::Site;
use self::observed::Observing;
use self::report::{Outcome, carry};
use self::session::Session;
use super::cells::Val;
use super::functions::Library;
use super::observer::PieceKind;
use super::{Machine, Observer, Trace};
use crate::model::{Limit, Limits, Map, OrderedMap, Place, Result, Source, Text, error, large_stacks};

/// Templates that can import and include each other. Each is compiled when first used, once for all threads.
pub struct Jinja {
    environment: Environment<'static>,
    files: Files,
    /// Made when an observer first follows one of the templates.
    instrumented: OnceLock<Instrumented>,
}

type Files = Arc<OrderedMap<String, File>>;

/// The same templates in the version that tells an observer what it does.
struct Instrumented {
    environment: Environment<'static>,
    sites: Arc<[Site]>,
}

struct File {
    source: Arc<Source>,
    /// What minijinja gets.
    text: String,
    offsets: Offsets,
}

impl File {
    /// For a range of the text.
    fn place(&self, range: Range<usize>) -> Place {
        self.source.place(self.offsets.before(range.start)..self.offsets.before(range.end))
    }
}

/// minijinja has one budget for work and for memory, of which a unit buys one instruction or 64 bytes. Buffers that
/// double and copies in passing take a multiple of that.
fn fuel(limits: &Limits) -> (usize, Limit) {
    const BYTES_PER_UNIT: usize = 256;
    let (steps, memory) = (limits.get(Limit::Steps), limits.get(Limit::Memory) / BYTES_PER_UNIT);
    if steps < memory { (steps, Limit::Steps) } else { (memory, Limit::Memory) }
}

impl Jinja {
    /// Whether any of the templates holds this word.
    pub fn mentions(&self, word: &str) -> bool {
        self.files.values().any(|file| file.text.contains(word))
    }

    pub fn new(sources: &[(&str, Arc<Source>)], library: Library, limits: &Limits) -> Result<Jinja> {
        let (mut files, mut called) = (OrderedMap::default(), Vec::new());
        for (name, source) in sources {
            let text = std::str::from_utf8(&source.bytes).map_err(|fault| {
                let at = fault.valid_up_to();
                error!("a Jinja template must be UTF-8").at(source.place(at..at + 1)).hint("save it as UTF-8")
            })?;
            // A file with the line ends of the old Mac OS reads as any other. No offset moves.
            let text = if text.contains('\n') { text } else { &text.replace('\r', "\n") };
            let mut prepared = prepare::prepare(text);
            if let Some(alias) = prepared.bad_alias {
                return Err(error!("syntax error: what follows `as` must be a plain name")
                    .at(source.place(alias))
                    .hint("use only letters, digits and `_`, as in `as my_labels`"));
            }
            if text.starts_with('\u{feff}') {
                prepared.edits.replace(0..'\u{feff}'.len_utf8(), "");
            }
            called.extend(prepared.called.into_iter().map(String::from));
            let (text, offsets) = (prepared.edits.apply(text), prepared.edits.offsets());
            files.insert(name.to_string(), File { source: source.clone(), text, offsets });
        }
        let (files, mut environment) = (Arc::new(files), Environment::new());
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
        environment.set_syntax(syntax.expect("the delimiters are the default ones"));
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        // Only then does an undefined value remember where it came from.
        environment.set_debug(true);
        environment.set_fuel(Some(fuel(limits).0 as u64));
        let shared = files.clone();
        environment.set_loader(move |name| Ok(shared.get(name).map(|file| file.text.clone())));
        library::install(&mut environment, library, called.iter().map(String::as_str));
        Ok(Jinja { environment, files, instrumented: OnceLock::new() })
    }

    /// `dot` is what `include` and `tpl` pass to Go templates; its `Files` are `files`.
    pub fn render(
        &self,
        name: &str,
        machine: &mut Machine,
        variables: &Map,
        dot: Val,
        trace: Option<&mut Trace>,
    ) -> Result<Text> {
        let follows_values = machine.observer.as_ref().is_some_and(|observer| observer.follows_values);
        let run = |session: &Session| match trace {
            Some(trace) if follows_values => self.run_observed(name, variables, session, trace),
            trace => self.run_plain(name, variables, session, trace),
        };
        // minijinja frees and compares nested values by recursion, as deep as a template's text nests them.
        let output =
            large_stacks::with_room(|| stacker::grow(large_stacks::bytes(), || Session::run(machine, dot, run)));
        output.map_err(|error| error.at(self.files.get(name).map(|file| file.place(0..0))))
    }

    /// A `trace` gets minijinja's own account of which part of a template wrote what.
    fn run_plain(&self, name: &str, variables: &Map, session: &Session, trace: Option<&mut Trace>) -> Result<Text> {
        let context = context(data::from_data(&variables.clone().into()), session);
        let ran = execute(&self.environment, name, context, session, trace.is_some());
        let (output, spans) = ran.map_err(|failure| self.report(&failure, session))?;
        let budget = &session.machine.borrow().budget;
        let edits = guard::settle(&output, &session.printed.borrow(), budget)?;
        if let Some(trace) = trace {
            let offsets = edits.offsets();
            for span in &spans {
                let kind = if span.kind() == OutputSpanKind::Raw { PieceKind::Copied } else { PieceKind::Printed };
                let place = self.files[span.name()].place(span.source_range());
                trace.mark(offsets.after(span.output_range().start), place, kind);
            }
        }
        let text = edits.apply(&output);
        budget.allocated(text.len()).map(|()| text.into())
    }

    fn run_observed(&self, name: &str, variables: &Map, session: &Session, trace: &mut Trace) -> Result<Text> {
        let Instrumented { environment, sites } = self.instrumented.get_or_init(|| self.instrument());
        let (observing, values_key) = {
            let mut machine = session.machine.borrow_mut();
            let observer = machine.observing();
            let key = observer.look_up(&session.dot, &Default::default(), b"Values").key;
            (Observing::new(&self.files, sites, observer), key)
        };
        session.observing.replace(Some(observing));
        let observed = variables.iter().map(|(name, value)| {
            (name.to_string(), data::from_observed(value, values_key.filter(|_| *name == "values")))
        });
        let ran = execute(environment, name, context(minijinja::Value::from_pairs(observed), session), session, false);
        let observing = session.observing.take();

        let (Ok((output, _)), Some(mut observing)) = (ran, observing) else {
            // The template as it was written tells what is wrong with it. If nothing is, the added calls have used
            // up its fuel; then each field keeps its line, and may depend on any value.
            session.machine.borrow_mut().restart_file();
            let text = self.run_plain(name, variables, session, Some(trace))?;
            session.machine.borrow_mut().observing().adopt(trace, values_key);
            return Ok(text);
        };
        let mut machine = session.machine.borrow_mut();
        let edits = guard::settle(&output, &session.printed.borrow(), &machine.budget)?;
        let text = edits.apply(&output);
        let observer = machine.observing();
        let pieces = observing.finish(&output, &edits, &text, observer);
        *trace = observer.end_file_with(pieces);
        machine.budget.allocated(text.len()).map(|()| text.into())
    }

    /// Tells an observer of all the templates, so that they count in its coverage even if none runs.
    pub fn declare_to(&self, observer: &mut Observer) {
        Observing::new(&self.files, &self.instrumented.get_or_init(|| self.instrument()).sites, observer);
    }

    fn instrument(&self) -> Instrumented {
        let mut sites = Vec::new();
        let instrumented = |(position, (name, file)): (usize, (&String, &File))| {
            (name.clone(), instrument::instrument(&file.text, position, &mut sites))
        };
        let texts: OrderedMap<String, String> = self.files.iter().enumerate().map(instrumented).collect();
        let mut environment = self.environment.clone();
        environment.clear_templates();
        environment.set_loader(move |name| Ok(texts.get(name).cloned()));
        library::install_hook(&mut environment);
        Instrumented { environment, sites: sites.into() }
    }
}

/// What a template sees: its variables, and the chart's files.
fn context(variables: minijinja::Value, session: &Session) -> minijinja::Value {
    let files = session.dot.as_dict().and_then(|dot| dot.get("Files")).map(|files| ("files", data::hold(files)));
    merge_maps([minijinja::Value::from_pairs(files), variables])
}

/// The output, with a placeholder for each value.
fn execute(
    environment: &Environment<'static>,
    name: &str,
    context: minijinja::Value,
    session: &Session,
    wants_spans: bool,
) -> Outcome<(String, Vec<OutputSpan>)> {
    let template = environment.get_template(name)?;
    if wants_spans {
        return template.render_with_spans(context);
    }
    let rendered = template.render_captured(context)?;
    let spent = rendered.state().fuel_levels().map_or(0, |(spent, _)| spent as usize);
    session.machine.borrow().budget.spend(spent).map_err(carry)?;
    Ok((rendered.into_output(), Vec::new()))
}
