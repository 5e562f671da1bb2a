//! Makes the failure of a run that knew secrets safe to show.
//!
//! A template can put a secret into a message in any form, such as in upper case or in base32, and no search would
//! find them all. So the run is repeated with stand-ins, and its message is shown in place of the first one.

use bstr::ByteSlice;

use super::{Code, Error, Place, error};

/// `failure` is from the run with secrets, and `rehearsed` from the same run with stand-ins, if that failed too.
pub fn safe_failure(failure: Error, rehearsed: Option<Error>) -> Error {
    let rehearsed = rehearsed.map(Error::into_parts).unwrap_or_default();
    let parts = failure.into_parts().into_iter().map(|part| safe_part(part, &rehearsed));
    Error::gather(parts).expect_err("a failure has at least one part")
}

fn safe_part(real: Error, rehearsed: &[Error]) -> Error {
    let mut at_same_spot = rehearsed.iter().filter(|other| is_at_same_spot(&real, other));
    if let Some(same) = at_same_spot.clone().find(|other| other.message() == real.message()) {
        return same.clone();
    }
    if quotes_nothing_computed(&real) {
        return real;
    }
    match at_same_spot.next().filter(|_| written_place(&real).is_some()) {
        Some(twin) => twin.clone().note("so that no secret shows, this message is from a run with stand-ins for them"),
        None => withheld(&real),
    }
}

/// The innermost place that lies in a file, and not in computed text.
fn written_place(error: &Error) -> Option<&Place> {
    let details = error.diagnostic();
    let places = details.place.iter().chain(details.frames.iter().filter_map(|frame| frame.place.as_ref()));
    places.into_iter().find(|place| !place.source.is_generated)
}

/// The frames that say which application, chart or cluster it is. Those inside a template have a place.
fn outer_frames(error: &Error) -> impl Iterator<Item = &str> {
    error.diagnostic().frames.iter().filter(|frame| frame.place.is_none()).map(|frame| frame.what.as_str())
}

fn is_at_same_spot(one: &Error, other: &Error) -> bool {
    let line = |error| written_place(error).map(Place::to_string);
    line(one) == line(other) && outer_frames(one).eq(outer_frames(other))
}

/// These can quote a secret only as it was decrypted, and reports are cleaned of that.
fn quotes_nothing_computed(error: &Error) -> bool {
    let is_about_inputs = matches!(
        error.code(),
        Code::FileAccess
            | Code::LimitPassed
            | Code::Outage
            | Code::SchemaViolation
            | Code::SecretUnavailable
            | Code::Summary
            | Code::Unavailable
    );
    is_about_inputs && error.diagnostic().place.as_ref().is_none_or(|place| !place.source.is_generated)
}

fn withheld(real: &Error) -> Error {
    let place = written_place(real);
    // The text of a `fail` or a `required` is no secret if it stands in the template word for word.
    let safe = if place.is_some_and(|place| place.source.bytes.contains_str(real.message())) {
        Error::new(real.message())
    } else {
        error!("this fails only with the real secrets, and its message is withheld, since it could show one")
            .hint("to see the message, run it on your own machine with a decrypted copy of the values")
    };
    outer_frames(real).fold(safe.with_code(real.code()).at(place.cloned()), Error::within)
}
