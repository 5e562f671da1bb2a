//! Turns traces on or off for a part of a run, such as the few applications in which `diff` looks for causes.

use std::cell::Cell;

thread_local! {
    static CHOICE: Cell<Option<bool>> = const { Cell::new(None) };
}

/// What the innermost [`with_traces`] has chosen. [`World::is_tracing`](super::World::is_tracing) obeys it.
pub fn choice() -> Option<bool> {
    CHOICE.get()
}

/// Runs `work` with or without traces, or with `None` as the world says. That also holds on the threads that
/// [`parallel`](super::parallel) gives it.
pub fn with_traces<T>(choice: Option<bool>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<bool>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CHOICE.set(self.0);
        }
    }

    let _restore = Restore(CHOICE.replace(choice));
    work()
}
