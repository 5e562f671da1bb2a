//! Errors and warnings as data. A function fails with a bare message; its callers add the place, the chain of
//! frames and hints on the way out. Only the command line turns them into a report.
//!
//! The wording is for people and may change. Code that must recognise a diagnostic asks for its [`Code`].

use std::fmt;

use super::{Place, Span};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error or a warning: what is wrong, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

/// A diagnostic that ends the work which met it.
pub type Error = Diagnostic;

/// Diagnostics that end nothing. Each parallel task collects its own, and they are merged in input order.
pub type Warnings = Vec<Diagnostic>;

/// What a diagnostic is about. A case gets a variant once some code needs to tell it from the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Code {
    #[default]
    General,
    /// A panic was caught, so the fault is ours and not the input's.
    Bug,
    /// A cluster's facts contradict each other, or the pattern.
    DoubtfulFacts,
    /// Two Applications of one Argo CD have the same name and namespace.
    DuplicateApplication,
    /// An ApplicationSet generates no Application.
    EmptySet,
    /// A file or a folder cannot be read or written.
    FileAccess,
    /// A values file has nearly the name that a cluster looks for, and is not read.
    FilePassedOver,
    /// Nothing told us, so we have assumed something that a setting can state.
    Guess,
    /// A pattern's `values-global.yaml` lacks what a render needs.
    IncompletePattern,
    /// A limit was passed. No template function may turn this into a value.
    LimitPassed,
    /// A cluster is rendered with facts that nobody stated.
    MadeUpFacts,
    /// A kustomization needs the build option `--enable-helm`.
    NeedsEnableHelm,
    /// A kustomization needs the build option `--load-restrictor LoadRestrictionsNone`.
    NeedsLoadRestrictor,
    /// An Application does not say which cluster it is for.
    NoDestination,
    /// A folder or a revision holds nothing to deploy.
    NothingFound,
    /// A server could not be asked, as opposed to having said no.
    Outage,
    /// Values do not fit their chart's schema.
    SchemaViolation,
    /// A file cannot be decrypted, or a secret cannot be had from its store.
    SecretUnavailable,
    /// It only counts the failures before it.
    Summary,
    /// Argo CD may well render this, but it needs a program, a service or a login that we lack.
    Unavailable,
    /// A key among the settings is none that we know.
    UnknownSetting,
    /// An Application has a field that Argo CD does not know.
    UnknownField,
    /// A version such as `4.20` lacks its quotes, and YAML reads it as another number.
    VersionReadAsNumber,
}

/// How bad a diagnostic is. An error compares as greater than a warning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Nothing is wrong. It tells the user what a result rests on.
    Note,
    Warning,
    #[default]
    Error,
}

impl Severity {
    /// The word that reports and JSON use.
    pub fn name(self) -> &'static str {
        match self {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

/// The parts of a [`Diagnostic`]. They are boxed so that a `Result` stays small.
#[derive(Clone, Debug, Default)]
pub(crate) struct Details {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub place: Option<Place>,
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub notes: Vec<String>,
    pub hints: Vec<String>,
    /// How Helm words the message, where that differs and a chart's tests can compare it. No report shows this.
    pub helms_wording: Option<String>,
    /// Further failures of the same run.
    pub others: Vec<Error>,
}

/// One step on the way to an error: an application, a chart, an `include`.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub what: String,
    pub place: Option<Place>,
}

/// An [`Error`] from a format string.
macro_rules! error {
    ($($format:tt)*) => { $crate::model::Error::new(format!($($format)*)) };
}

/// Returns an [`Error`] from a format string.
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::model::Error::new(format!($($format)*))) };
}

/// A [`Diagnostic`] with the severity of a warning, from a format string.
macro_rules! warning {
    ($($format:tt)*) => { $crate::model::Diagnostic::new(format!($($format)*)).into_warning() };
}
pub(crate) use {bail, error, warning};

impl Diagnostic {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Diagnostic(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    pub(crate) fn diagnostic(&self) -> &Details {
        &self.0
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn code(&self) -> Code {
        self.0.code
    }

    /// Sets the code, unless the diagnostic has one already: the innermost cause is the most exact.
    pub(crate) fn with_code(mut self, code: Code) -> Self {
        if self.0.code == Code::General {
            self.0.code = code;
        }
        self.0.others = self.0.others.drain(..).map(|other| other.with_code(code)).collect();
        self
    }

    pub(crate) fn severity(&self) -> Severity {
        self.0.severity
    }

    pub(crate) fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    /// Turns a failure that the run can go on without into a warning.
    pub(crate) fn into_warning(self) -> Self {
        self.with_severity(Severity::Warning)
    }

    pub(crate) fn is_limit(&self) -> bool {
        self.code() == Code::LimitPassed
    }

    pub(crate) fn is_outage(&self) -> bool {
        self.code() == Code::Outage
    }

    pub(crate) fn into_outage(self) -> Self {
        self.with_code(Code::Outage)
    }

    /// Marks a failure that is ours to answer for, and that Argo CD need not have.
    pub(crate) fn into_unavailable(self) -> Self {
        self.with_code(Code::Unavailable)
    }

    /// Sets the place, unless a more exact one is already known.
    pub(crate) fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        if self.0.place.is_none() {
            self.0.place = place.into();
        }
        self
    }

    /// Replaces a place in generated text by the one that wrote it, if that is known.
    pub(crate) fn moved_to(mut self, place: Option<Place>) -> Self {
        self.0.place = place.or(self.0.place.take());
        self
    }

    pub(crate) fn at_span(self, span: Span) -> Self {
        self.at(span.place())
    }

    /// Adds a frame such as "application `vault`".
    pub(crate) fn within(self, what: impl Into<String>) -> Self {
        self.within_at(what, None)
    }

    pub(crate) fn within_at(mut self, what: impl Into<String>, place: impl Into<Option<Place>>) -> Self {
        let frame = Frame { what: what.into(), place: place.into() };
        for other in &mut self.0.others {
            other.0.frames.push(frame.clone());
        }
        self.0.frames.push(frame);
        self
    }

    /// Adds a fact that helps to understand the error.
    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Notes how Helm words the same message.
    pub(crate) fn worded_by_helm(mut self, wording: impl Into<String>) -> Self {
        self.0.helms_wording = Some(wording.into());
        self
    }

    /// Adds what to do next.
    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hints.push(hint.into());
        self
    }

    /// Hints at the candidate that `name` is most likely a misspelling of, if there is one.
    pub(crate) fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match nearest(name, candidates) {
            Some(found) => self.hint(format!("did you mean `{}`?", found.as_ref())),
            None => self,
        }
    }

    /// Puts `context` in front of the message.
    pub(crate) fn prefixed(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Fails with all of `errors`, if there are any.
    pub(crate) fn gather(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        let mut errors = errors.into_iter();
        let Some(mut first) = errors.next() else { return Ok(()) };
        for mut error in errors {
            let others = std::mem::take(&mut error.0.others);
            first.0.others.push(error);
            first.0.others.extend(others);
        }
        Err(first)
    }

    /// What [`Error::gather`] put together.
    pub(crate) fn into_parts(mut self) -> Vec<Error> {
        let others = std::mem::take(&mut self.0.others);
        std::iter::once(self).chain(others).collect()
    }

    /// This error, then the others that the same run met.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Error> {
        std::iter::once(self).chain(&self.0.others)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.0.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Diagnostic {}

/// Adds to the error of a `Result`; nothing is built on success.
pub trait Annotate<T> {
    fn at_span(self, span: Span) -> Result<T>;
    fn within<S: Into<String>>(self, what: impl FnOnce() -> S) -> Result<T>;
    fn hint(self, hint: &str) -> Result<T>;
}

impl<T> Annotate<T> for Result<T> {
    fn at_span(self, span: Span) -> Result<T> {
        self.map_err(|error| error.at_span(span))
    }

    fn within<S: Into<String>>(self, what: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|error| error.within(what()))
    }

    fn hint(self, hint: &str) -> Result<T> {
        self.map_err(|error| error.hint(hint))
    }
}

/// The candidate that is closest to `name`, if it is close enough to be a slip of the hand.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    const LONGEST_NAME: usize = 256;
    if name.len() > LONGEST_NAME {
        return None;
    }
    let wanted = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len() <= LONGEST_NAME)
        .map(|candidate| (strsim::osa_distance(&wanted, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= name.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
