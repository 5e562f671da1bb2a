//! The applications that the user leaves out on purpose, by `--skip-app` or the setting `skipApps`.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{App, Role};
use crate::formats::glob::Glob;
use crate::model::{Result, Warnings, warning};

/// Names and globs of applications.
#[derive(Default)]
pub struct Skips(Vec<Skip>);

struct Skip {
    written: String,
    glob: Glob,
    stated_by: StatedBy,
    has_matched: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum StatedBy {
    Flag,
    Setting,
    /// The setting of only one side of a comparison.
    OneSide,
}

impl Skips {
    pub fn new(flags: &[String], settings: &[String]) -> Result<Skips> {
        Skips::of_both_sides(flags, settings, settings)
    }

    /// The skips for both sides of a comparison. An application that only one side skipped would seem to come or go.
    pub fn of_both_sides(flags: &[String], before: &[String], after: &[String]) -> Result<Skips> {
        let who_states = |name: &String| {
            if before.contains(name) && after.contains(name) { StatedBy::Setting } else { StatedBy::OneSide }
        };
        let from_settings = before.iter().chain(after).map(|name| (name, who_states(name)));
        let from_flags = flags.iter().map(|name| (name, StatedBy::Flag));

        let compile = |(written, stated_by): (&String, StatedBy)| {
            let glob =
                Glob::new(written, None).map_err(|error| error.within(format!("the skipped name `{written}`")))?;
            Ok(Skip { written: written.clone(), glob, stated_by, has_matched: AtomicBool::new(false) })
        };
        from_flags.chain(from_settings).map(compile).collect::<Result<_>>().map(Skips)
    }

    /// `prefix` is what the application's cluster puts in front of names, and may be left out. A root is never skipped.
    fn matching(&self, app: &App, prefix: &str) -> Vec<&Skip> {
        let names = [&app.name, &app.application.name, app.name.strip_prefix(prefix).unwrap_or(&app.name)];
        let matches = |skip: &&Skip| app.role != Role::Root && names.iter().any(|name| skip.glob.matches(name));
        self.0.iter().filter(matches).collect()
    }

    /// Whether an application is skipped.
    pub fn covers(&self, app: &App, prefix: &str) -> bool {
        let matching = self.matching(app, prefix);
        matching.iter().for_each(|skip| skip.has_matched.store(true, Ordering::Relaxed));
        !matching.is_empty()
    }

    /// Whether both sides of a comparison would skip it by themselves.
    pub(super) fn covers_on_both_sides(&self, app: &App, prefix: &str) -> bool {
        self.matching(app, prefix).iter().any(|skip| skip.stated_by != StatedBy::OneSide)
    }

    /// Whether a flag skips anything, so that this run covers less than the repository's own settings do.
    pub fn has_flags(&self) -> bool {
        self.0.iter().any(|skip| skip.stated_by == StatedBy::Flag)
    }

    /// A warning for each `--skip-app` that has matched nothing so far.
    pub fn unmatched(&self) -> Warnings {
        let unmatched =
            self.0.iter().filter(|skip| skip.stated_by == StatedBy::Flag && !skip.has_matched.load(Ordering::Relaxed));
        let warn = |skip: &Skip| {
            warning!("`--skip-app {}` matches no application", skip.written).hint("`pattern apps` lists their names")
        };
        unmatched.map(warn).collect()
    }
}
