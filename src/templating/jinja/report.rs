//! minijinja's errors as ours, and ours on their way through minijinja.

use std::error::Error as _;

use minijinja::ErrorKind;

use super::session::Session;
use super::{Jinja, fuel};
use crate::formats::unicode;
use crate::model::{Error, Place, error};

pub type Outcome<T = minijinja::Value> = Result<T, minijinja::Error>;

pub fn carry(error: Error) -> minijinja::Error {
    minijinja::Error::from(ErrorKind::InvalidOperation).with_source(error)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}

impl Jinja {
    pub(super) fn report(&self, failure: &minijinja::Error, session: &Session) -> Error {
        let place = self.place_of(failure);
        if let Some(inner) = failure.source().and_then(|source| source.downcast_ref::<minijinja::Error>()) {
            return self.report(inner, session).within_at("an included template", place);
        }
        match failure.source().and_then(|source| source.downcast_ref::<Error>()) {
            Some(ours) if ours.diagnostic().place.is_some() => ours.clone().within_at("a Go template", place),
            Some(ours) => ours.clone().at(place),
            None => {
                let error = self.describe(failure, place.as_ref(), session);
                match &place {
                    Some(place) if failure.kind() == ErrorKind::SyntaxError => {
                        unicode::note_lookalike(error, &place.source.bytes, place.range.start)
                    }
                    _ => error,
                }
                .at(place)
            }
        }
    }

    fn place_of(&self, failure: &minijinja::Error) -> Option<Place> {
        let file = self.files.get(failure.name()?)?;
        if let Some(range) = failure.range() {
            return Some(file.place(range));
        }
        let mut lines = file.source.bytes.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::len);
        let start: usize = lines.by_ref().take(failure.line()? - 1).sum();
        Some(file.source.place(start..start + lines.next()?.saturating_sub(1)))
    }

    fn describe(&self, failure: &minijinja::Error, place: Option<&Place>, session: &Session) -> Error {
        let (machine, detail) = (session.machine.borrow(), failure.detail().unwrap_or_default());
        let word = |position: usize| detail.split(' ').nth(position).unwrap_or_default();
        match failure.kind() {
            ErrorKind::UndefinedError => self.undefined(detail, place, session),
            ErrorKind::OutOfFuel => {
                let limits = machine.budget.limits();
                limits.exceeded(fuel(limits).1, "the work of a Jinja template grows")
            }
            ErrorKind::UnknownFilter => {
                error!("there is no filter `{}`", word(1)).suggest(word(1), machine.library.names())
            }
            ErrorKind::UnknownFunction => {
                let macros = self.files.values().flat_map(|file| file.text.split("macro ").skip(1));
                let names = macros.filter_map(|after| words(after).next()).filter(|name| *name != word(0));
                let functions = machine.library.names().map(|name| -> &str { name });
                error!("there is no function or macro `{}`", word(0)).suggest(word(0), names.chain(functions))
            }
            ErrorKind::TemplateNotFound => {
                let wanted = detail.split(['"', '\'']).nth(1).unwrap_or(detail);
                error!("there is no Jinja template `{wanted}`")
                    .suggest(wanted, self.files.keys())
                    .note("a name is the path of one of this chart's `.j2` files, from `templates/`")
            }
            _ if detail.starts_with("recursion limit") => error!("macros or includes are nested past Jinja's limit")
                .hint("give the recursion a condition that ends it"),
            kind if detail.is_empty() => error!("{kind}"),
            kind => error!("{kind}: {detail}"),
        }
    }

    fn undefined(&self, detail: &str, place: Option<&Place>, session: &Session) -> Error {
        let written = place.map(|place| String::from_utf8_lossy(&place.source.bytes[place.range.clone()]));
        let path = detail.split('`').nth(1).or(written.as_deref()).unwrap_or("a value");
        let error = error!("`{path}` is not defined");
        let is_name = words(path).next() == Some(path);
        let last = path.trim_end_matches([']', '"', '\'']);
        let misses = session.misses.borrow();
        let miss = misses.iter().find(|(key, _)| last.ends_with(key));
        let (name, keys) = match miss {
            Some((key, map)) => (key.as_str(), map.keys().filter_map(|key| key.as_str()).collect()),
            None => (words(path).last().unwrap_or(path), Vec::new()),
        };
        // The template's own variables are gone by now, but each is one of its words.
        let source = place.filter(|_| is_name).and_then(|place| std::str::from_utf8(&place.source.bytes).ok());
        let candidates = keys.into_iter().chain(words(source.unwrap_or_default())).filter(|other| *other != name);
        error.suggest(name, candidates).hint("if it may be absent, add `| default(…)` or test it with `is defined`")
    }
}
