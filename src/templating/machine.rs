//! The state of one release while its templates run: definitions, variables, output, budget and randomness.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use memchr::memmem;
use rand_chacha::ChaCha20Rng;
use rand_core::SeedableRng;

use super::cells::Val;
use super::functions::Library;
use super::go::Body;
use super::{Budget, Observer, Template, Trace};
use crate::model::{FastMap, HelmVersion, Map, ObjectQuery, Result, Source, Text, World, error};

const NO_VALUE: &[u8] = b"<no value>";
/// Helm's `include` fails at the next nested call of one name.
const MOST_NESTED_INCLUDES: usize = 1_001;

/// What `.a` gives when the map has no `a`: Go's `missingkey` option.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingKey {
    /// Helm's choice: nil, whose own fields are an error.
    Zero,
    /// Go's default: no value, whose fields are no value again.
    NoValue,
    Error,
}

/// Finds the object or the list that a template asks for.
pub type Lookup = Rc<dyn Fn(ObjectQuery<'_>) -> Result<Map>>;

/// The outer count is local, so that threads which share a template do not fight over its count.
type LocalTemplate = Rc<Arc<Template>>;

#[derive(Clone)]
struct Definition {
    template: LocalTemplate,
    body: Body,
}

pub struct Machine {
    pub world: Arc<dyn World>,
    pub helm: HelmVersion,
    pub budget: Budget,
    pub missing_key: MissingKey,
    /// The functions that `tpl` may name.
    pub library: Library,
    /// What sets this release's random values apart from those of others under one seed.
    pub random_scope: Vec<Text>,
    /// Helm deletes `<no value>` from what templates write. Go itself does not.
    pub keeps_no_value: bool,
    /// What the functions that `library` adds need to know.
    pub surroundings: Option<Rc<dyn Any>>,
    /// What answers `lookup` in place of the world's cluster.
    pub lookup: Option<Lookup>,
    /// Added to the time that templates see, in seconds.
    pub clock_shift: i64,
    /// A template has drawn random bytes or read the clock, so another run may give another output.
    pub is_unsettled: Cell<bool>,
    /// Set it before the first template is added.
    pub observer: Option<Box<Observer>>,
    definitions: FastMap<Text, Definition>,
    parsed_texts: FastMap<Text, Arc<Template>>,
    /// The file that is running, and its stream of random bytes once it has asked for one.
    pub(super) file: Text,
    random: Option<Box<ChaCha20Rng>>,
    includes: Vec<Text>,
    pub(super) out: Vec<u8>,
    /// The frames of all running bodies; the innermost starts at `frame`.
    pub(super) variables: Vec<Val>,
    pub(super) frame: usize,
    pub(super) calls: usize,
    pub(super) nesting: usize,
}

impl Machine {
    pub fn new(world: Arc<dyn World>, helm: HelmVersion) -> Machine {
        Machine {
            budget: Budget::new(world.clone()),
            world,
            helm,
            missing_key: MissingKey::Zero,
            library: Library::helm(helm),
            random_scope: Vec::new(),
            keeps_no_value: false,
            surroundings: None,
            lookup: None,
            clock_shift: 0,
            is_unsettled: Cell::new(false),
            observer: None,
            definitions: FastMap::default(),
            parsed_texts: FastMap::default(),
            file: Text::EMPTY,
            random: None,
            includes: Vec::new(),
            out: Vec::new(),
            variables: Vec::new(),
            frame: 0,
            calls: 0,
            nesting: 0,
        }
    }

    /// Adds a file under `name`, with its definitions. A later one wins, unless it is blank.
    pub fn add(&mut self, name: Text, template: &Arc<Template>) {
        if let Some(observer) = &mut self.observer {
            let file = template.clone();
            observer.add_file(&template.source, move || file.points());
        }
        let template = Rc::new(template.clone());
        self.define(name, &template, template.main);
        for (name, body) in &template.defines {
            self.define(name.clone(), &template, *body);
        }
    }

    /// Returns what it replaced, unless the name keeps its earlier body.
    fn define(&mut self, name: Text, template: &LocalTemplate, body: Body) -> Option<Option<Definition>> {
        let keeps_earlier = body.is_blank && self.definitions.contains_key(&name);
        (!keeps_earlier).then(|| self.definitions.insert(name, Definition { template: template.clone(), body }))
    }

    /// Starts the next file. Each has its own random stream, so that an edit to one changes no other's passwords.
    pub fn enter_file(&mut self, name: &Text) {
        (self.file, self.random) = (name.clone(), None);
    }

    /// The name of the file that is running, or that ran last. It is empty before the first.
    pub fn running_file(&self) -> &Text {
        &self.file
    }

    /// Makes the running file draw the same random values again.
    pub(super) fn restart_file(&mut self) {
        self.random = None;
    }

    /// The output of the file that was added under `name`. A `trace` learns which part of a template wrote what.
    pub fn render(&mut self, name: &Text, root: Val, trace: Option<&mut Trace>) -> Result<Text> {
        self.enter_file(name);
        self.out.clear();
        if trace.is_some() && self.observer.is_none() {
            self.observer = Some(Box::new(Observer::of_places(self.budget.limits())));
        }
        self.invoke(name, root)?;
        self.budget.allocated(self.out.len())?;

        if let Some(trace) = trace {
            let deleted = self.deletions(0);
            *trace = self.observing().end_file(&deleted);
        }
        Ok(self.finisher()(&self.out))
    }

    /// The observer, for code that runs only when there is one.
    #[inline]
    pub(super) fn observing(&mut self) -> &mut Observer {
        self.observer.as_mut().expect("the caller has seen that the machine is observed")
    }

    /// The ranges that [`Machine::finisher`] takes out of the output from `start` on, counted from there.
    fn deletions(&self, start: usize) -> Vec<Range<usize>> {
        let found = memmem::find_iter(&self.out[start..], NO_VALUE).filter(|_| !self.keeps_no_value);
        found.map(|at| at..at + NO_VALUE.len()).collect()
    }

    fn finisher(&self) -> fn(&[u8]) -> Text {
        if self.keeps_no_value { |text| text.into() } else { without_no_value }
    }

    /// The running file's stream of random bytes.
    pub fn random(&mut self) -> Result<&mut ChaCha20Rng> {
        self.is_unsettled.set(true);
        let stream = match self.random.take() {
            Some(stream) => stream,
            None => {
                let scope: Vec<&[u8]> = self.random_scope.iter().chain([&self.file]).map(|part| &**part).collect();
                Box::new(ChaCha20Rng::from_seed(self.world.random_key(&scope)?))
            }
        };
        Ok(self.random.insert(stream))
    }

    /// Appends the output of a definition.
    pub(super) fn invoke(&mut self, name: &[u8], argument: Val) -> Result<()> {
        let Some(Definition { template, body }) = self.definitions.get(name).cloned() else {
            let name = String::from_utf8_lossy(name);
            let mut known: Vec<&str> = self.definitions.keys().filter_map(Text::as_str).collect();
            known.sort_unstable();
            let error = error!("no template is named `{name}`").suggest(&name, known);
            let wording = format!("template: no template \"{name}\" associated with template \"gotpl\"");
            return Err(error
                .note("a subchart that is disabled brings no definitions")
                .worded_by_helm(format!("error calling include: {wording}")));
        };
        self.run_body(&template, body, argument)
    }

    /// Runs `work` and takes what it wrote back out of the one output buffer.
    fn capture(&mut self, finish: fn(&[u8]) -> Text, work: impl FnOnce(&mut Machine) -> Result<()>) -> Result<Text> {
        let start = self.out.len();
        let first_piece = self.observer.as_ref().map(|observer| observer.written());
        let text = work(self).map(|()| finish(&self.out[start..]));

        if let (Some(first), Ok(text)) = (first_piece, &text) {
            let deleted = if text.len() < self.out.len() - start { self.deletions(start) } else { Vec::new() };
            self.observing().capture(first, start, text, &deleted);
        }
        self.out.truncate(start);
        text
    }

    /// Helm's `include`. Unlike `tpl`, it leaves `<no value>` in.
    pub fn include(&mut self, name: Text, argument: Val) -> Result<Text> {
        let nested = || self.includes.iter().filter(|outer| **outer == name).count();
        if self.includes.len() >= MOST_NESTED_INCLUDES && nested() >= MOST_NESTED_INCLUDES {
            return Err(error!("`{name}` includes itself past Helm's limit of {MOST_NESTED_INCLUDES} nested calls")
                .hint("give the recursion a condition that ends it"));
        }
        self.includes.push(name.clone());
        let text = self.capture(|text| text.into(), |machine| machine.invoke(&name, as_dot(argument)));
        self.includes.pop();
        text
    }

    /// Helm's `tpl`. The text sees every definition, and its own last only for this call.
    pub fn tpl(&mut self, text: Text, argument: Val) -> Result<Text> {
        if memchr::memchr2(b'{', b'<', &text).is_none() {
            return Ok(text);
        }
        if memmem::find(&text, b"{{").is_none() {
            return Ok(self.finisher()(&text));
        }
        let template = Rc::new(self.parse_text(text)?);
        let replaced: Vec<_> =
            template.defines.iter().map(|(name, body)| self.define(name.clone(), &template, *body)).collect();
        if let Some(observer) = &mut self.observer {
            observer.enter_tpl(&template.source);
        }
        let output =
            self.capture(self.finisher(), |machine| machine.run_body(&template, template.main, as_dot(argument)));
        if let Some(observer) = &mut self.observer {
            observer.leave_tpl();
        }
        for ((name, _), earlier) in template.defines.iter().zip(replaced) {
            match earlier {
                Some(Some(definition)) => drop(self.definitions.insert(name.clone(), definition)),
                Some(None) => drop(self.definitions.remove(name)),
                None => {}
            }
        }
        output
    }

    fn parse_text(&mut self, text: Text) -> Result<Arc<Template>> {
        /// What a parsed template takes in memory for each byte of its text, at most.
        const GROWTH: usize = 16;
        if let Some(template) = self.parsed_texts.get(&text) {
            return Ok(template.clone());
        }
        (0..GROWTH).try_for_each(|_| self.budget.allocated(text.len()))?;
        let source = Source::generated("the text given to `tpl`", text.to_vec());
        let template = Template::parse(&source, self.library, self.budget.limits())?;
        self.parsed_texts.insert(text, template.clone());
        Ok(template)
    }
}

fn as_dot(argument: Val) -> Val {
    if argument.is_nil() { Val::Missing } else { argument }
}

fn without_no_value(text: &[u8]) -> Text {
    let mut found = memchr::memchr_iter(b'<', text).filter(|at| text[*at..].starts_with(NO_VALUE));
    if found.next().is_none() { text.into() } else { bstr::ByteSlice::replace(text, NO_VALUE, b"").into() }
}
