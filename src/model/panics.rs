//! Turns a panic, ours or a library's, into an error. One application then fails, and the run goes on with the others.

use std::any::Any;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use super::{Code, Error, Result, error, locked};

/// Where in the source code each panic happened, by its message. A panic can cross threads before it is caught, and
/// only its message travels with it.
static LOCATIONS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// Runs `work`, and gives an error with [`Code::Bug`] if it panics.
///
/// Whatever `work` was changing may be half done by then, so the caller treats it as it would after any other error.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(bug(message_of(&*payload))))
}

/// Stops Rust from printing panics, so that each is reported once, by whoever called [`catch`].
///
/// A panic's message can quote a secret, and only our own reports are cleaned of those. This is for the program to
/// call: the library leaves the hook to its user.
pub fn leave_reports_to_catch() {
    panic::set_hook(Box::new(|panic| {
        let mut location = panic.location().map(ToString::to_string).unwrap_or_default();
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            location = format!("{location}\n{backtrace}");
        }
        locked(&LOCATIONS).insert(message_of(panic.payload()).to_owned(), location);
    }));
}

fn message_of(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic with no message")
}

fn bug(message: &str) -> Error {
    let mut error = error!("internal error: {message}").with_code(Code::Bug);
    if let Some(location) = locked(&LOCATIONS).get(message) {
        error = error.note(format!("it happened at {location}"));
    }
    error.hint(format!(
        "this is a bug in pattern {}: please report it, with this message and the files that lead to it",
        env!("CARGO_PKG_VERSION")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::parallel;

    #[test]
    fn a_panic_becomes_an_error_that_asks_for_a_report() {
        let error = catch::<()>(|| panic!("index {} is out of range", std::hint::black_box(3))).unwrap_err();
        assert_eq!((error.code(), error.message()), (Code::Bug, "internal error: index 3 is out of range"));
        assert!(error.diagnostic().hints[0].contains("please report it"));
    }

    #[test]
    fn a_panic_in_a_nested_task_fails_only_the_task_around_it() {
        let numbers: Vec<usize> = (0..20).collect();
        let results = parallel::map(&numbers, |outer| {
            catch(|| Ok(parallel::map(&numbers, |inner| assert!((*outer, *inner) != (7, 13))).len()))
        });
        let failed: Vec<usize> = numbers.iter().copied().filter(|index| results[*index].is_err()).collect();
        assert_eq!(failed, [7]);
    }
}
