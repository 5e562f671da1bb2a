//! Jinja templates that write YAML: minijinja, with Helm's functions and a guard on what expressions print.
//! `docs/jinja.md` states the rules.

mod data;
mod edits;
mod guard;
mod library;
mod prepare;
mod print;
mod report;
mod session;
mod watched;

use std::ops::Range;
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::merge_maps;
use minijinja::{AutoEscape, Environment, OutputSpan, OutputSpanKind, UndefinedBehavior};

use self::edits::Offsets;
use self::report::{Outcome, carry};
use self::session::Session;
use super::cells::Val;
use super::functions::Library;
use super::{Machine, Trace};
use crate::model::{Limit, Limits, Map, OrderedMap, Place, Result, Source, Text, error};

/// minijinja frees and compares nested values by recursion, as deep as a template's text nests them.
/// Only the pages that are touched cost anything.
const STACK_BYTES: usize = 256 << 20;

/// Templates that can import and include each other. Each is compiled when first used, once for all threads.
pub struct Jinja {
    environment: Environment<'static>,
    files: Arc<OrderedMap<String, File>>,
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
        Ok(Jinja { environment, files })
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
        let run = |session: &Session| {
            let ran = self.run(name, variables, session, trace.is_some());
            let (output, spans) = ran.map_err(|failure| self.report(&failure, session))?;
            let budget = &session.machine.borrow().budget;
            let edits = guard::settle(&output, &session.printed.borrow(), budget)?;
            if let Some(trace) = trace {
                let offsets = edits.offsets();
                for span in &spans {
                    let place = self.files[span.name()].place(span.source_range());
                    trace.mark(offsets.after(span.output_range().start), place, span.kind() == OutputSpanKind::Raw);
                }
            }
            let text = edits.apply(&output);
            budget.allocated(text.len()).map(|()| text.into())
        };
        let output = stacker::grow(STACK_BYTES, || Session::run(machine, dot, run));
        output.map_err(|error| error.at(self.files.get(name).map(|file| file.place(0..0))))
    }

    fn run(&self, name: &str, variables: &Map, session: &Session, traces: bool) -> Outcome<(String, Vec<OutputSpan>)> {
        let files = session.dot.as_dict().and_then(|dot| dot.get("Files")).map(|files| ("files", data::hold(files)));
        let context = merge_maps([minijinja::Value::from_pairs(files), watched::variables(variables, session)]);
        let template = self.environment.get_template(name)?;
        if traces {
            return template.render_with_spans(context);
        }
        let rendered = template.render_captured(context)?;
        let spent = rendered.state().fuel_levels().map_or(0, |(spent, _)| spent as usize);
        session.machine.borrow().budget.spend(spent).map_err(carry)?;
        Ok((rendered.into_output(), Vec::new()))
    }
}
