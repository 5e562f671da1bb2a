//! Why a test's chart did not render, in the words that helm-unittest compares: Helm 3's, without their first place.

use crate::model::{Error, Place, Text, paths};

const SCHEMA_HEADING: &str = "values don't meet the specifications of the schema(s) in the following chart(s):\n";

pub struct TrialFailure {
    pub error: Error,
    /// What a test's `errorMessage` is compared with.
    pub in_helms_words: String,
    /// The name of the template that the failure belongs to. With none, it belongs to all.
    pub template: Option<String>,
}

/// A place on the way to a failure that Go's message names: an `include`, a `tpl`, or the failing action.
struct Stop<'a> {
    place: &'a Place,
    /// The name of the definition that holds it.
    definition: &'a str,
}

fn helms_words(error: &Error) -> &str {
    error.diagnostic().helms_wording.as_deref().unwrap_or(error.message())
}

impl TrialFailure {
    pub(super) fn before_templates(error: Error) -> TrialFailure {
        TrialFailure { in_helms_words: helms_words(&error).into(), error, template: None }
    }

    pub(super) fn of_schema(error: Error) -> TrialFailure {
        let in_helms_words = std::iter::once(SCHEMA_HEADING).chain(error.all().map(helms_words)).collect();
        TrialFailure { error, in_helms_words, template: None }
    }

    /// `running` is the name of the template that was running, and empty if one could not be parsed.
    pub(super) fn in_template(error: Error, running: &Text) -> TrialFailure {
        let running = running.to_string();
        let stops = stops(&error);
        let is_in_partial = stops.first().is_some_and(|stop| paths::base(&stop.place.source.name).starts_with('_'));

        // Helm cuts the way out of a message that the chart wrote itself, with `fail` or `required`.
        let shown_stops = stops.iter().skip(1).filter(|_| error.diagnostic().helms_wording.is_some());
        let whole = shown_stops.map(|stop| stop.described(&running)).collect::<String>() + helms_words(&error);
        // helm-unittest takes the first line of several for Helm's own introduction.
        let in_helms_words = whole.split_once('\n').map_or(&*whole, |(_, rest)| rest).into();
        TrialFailure {
            error,
            in_helms_words,
            template: Some(running).filter(|name| !name.is_empty() && !is_in_partial),
        }
    }
}

/// Outermost first. A `template` action leaves no trace in Go's message.
fn stops(error: &Error) -> Vec<Stop<'_>> {
    let details = error.diagnostic();
    let mut stops = Vec::new();
    let mut definition = "";
    for frame in details.frames.iter().rev() {
        if !frame.what.starts_with("`template") {
            stops.extend(frame.place.as_ref().map(|place| Stop { place, definition }));
        }
        definition = frame.what.split('"').nth(1).unwrap_or("gotpl");
    }
    stops.extend(details.place.as_ref().map(|place| Stop { place, definition }));
    stops
}

impl Stop<'_> {
    fn described(&self, running: &str) -> String {
        let Place { source, range } = self.place;
        let chart = running.rsplit_once("/templates/").map_or("", |(chart, _)| chart);
        let file = source.name.rsplit_once("templates/").map_or(&*source.name, |(_, file)| file);
        let column = range.start - memchr::memrchr(b'\n', &source.bytes[..range.start]).map_or(0, |at| at + 1);
        format!(
            "error calling include: template: {chart}/templates/{file}:{}:{column}: executing \"{}\" at <{}>: ",
            self.place.line(),
            self.definition,
            String::from_utf8_lossy(&source.bytes[range.clone()]),
        )
    }
}
