//! Errors and warnings as data. A function fails with a bare message; its callers add the place, the chain of
//! frames and hints on the way out. Only the command line turns them into a report.

use std::fmt;

use super::{Place, Span};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error(Box<Diagnostic>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostic {
    pub message: String,
    pub place: Option<Place>,
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub notes: Vec<String>,
    pub hints: Vec<String>,
    /// A limit was passed, which no function may turn into a value.
    pub is_limit: bool,
    /// A server could not be asked, as opposed to having said no.
    pub is_outage: bool,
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
pub(crate) use {bail, error};

impl Error {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error(Box::new(Diagnostic { message: message.into(), ..Diagnostic::default() }))
    }

    pub(crate) fn diagnostic(&self) -> &Diagnostic {
        &self.0
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn is_limit(&self) -> bool {
        self.0.is_limit
    }

    pub(super) fn into_limit(mut self) -> Error {
        self.0.is_limit = true;
        self
    }

    pub(crate) fn is_outage(&self) -> bool {
        self.0.is_outage
    }

    pub(crate) fn into_outage(mut self) -> Error {
        self.0.is_outage = true;
        self
    }

    /// Sets the place, unless a more exact one is already known.
    pub(crate) fn at(mut self, place: impl Into<Option<Place>>) -> Error {
        if self.0.place.is_none() {
            self.0.place = place.into();
        }
        self
    }

    /// Replaces a place in generated text by the one that wrote it, if that is known.
    pub(crate) fn moved_to(mut self, place: Option<Place>) -> Error {
        self.0.place = place.or(self.0.place.take());
        self
    }

    pub(crate) fn at_span(self, span: Span) -> Error {
        self.at(span.place())
    }

    /// Adds a frame such as "application `vault`".
    pub(crate) fn within(self, what: impl Into<String>) -> Error {
        self.within_at(what, None)
    }

    pub(crate) fn within_at(mut self, what: impl Into<String>, place: impl Into<Option<Place>>) -> Error {
        let frame = Frame { what: what.into(), place: place.into() };
        for other in &mut self.0.others {
            other.0.frames.push(frame.clone());
        }
        self.0.frames.push(frame);
        self
    }

    /// Adds a fact that helps to understand the error.
    pub(crate) fn note(mut self, note: impl Into<String>) -> Error {
        self.0.notes.push(note.into());
        self
    }

    /// Adds what to do next.
    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Error {
        self.0.hints.push(hint.into());
        self
    }

    /// Hints at the candidate that `name` is most likely a misspelling of, if there is one.
    pub(crate) fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Error {
        match nearest(name, candidates) {
            Some(found) => self.hint(format!("did you mean `{}`?", found.as_ref())),
            None => self,
        }
    }

    /// Puts `context` in front of the message.
    pub(crate) fn prefixed(mut self, context: impl fmt::Display) -> Error {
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.0.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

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

/// Each parallel task collects its own, and they are merged in input order.
pub type Warnings = Vec<Error>;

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
