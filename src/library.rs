//! The public surface. Every type is opaque, so that the inside stays free to change.

use std::fmt;
use std::path::Path;

use anstream::adapter::strip_str;

use crate::cli::{PatternArgs, TestArgs, report};
use crate::model::{self, Warnings};
use crate::patterns::{Scope, Selection};
use crate::system::workspace::Workspace;

/// A pattern on disk. It keeps the charts that it has parsed, so open it again to see later edits.
///
/// It obeys the repository's settings, its lock and the `PATTERN_*` variables as the program does, except that facts
/// come from the repository alone. Threads may share it.
pub struct Pattern {
    workspace: Workspace,
    scope: Scope,
    warnings: Warnings,
}

impl Pattern {
    /// Opens the pattern whose root is `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Pattern, Error> {
        let args = PatternArgs { repo: Some(folder.as_ref().to_owned()), ..PatternArgs::default() };
        let mut warnings = Warnings::new();
        let workspace = args.open(&mut warnings).map_err(Error::of)?;
        workspace.repository.pattern().map_err(Error::of)?;
        Ok(Pattern { scope: args.reading.scope(&workspace), workspace, warnings })
    }

    /// What `pattern render --cluster-group GROUP` prints.
    pub fn render_group(&self, group: &str) -> Result<Manifests, Error> {
        self.render(&Selection { group: Some(group.to_owned()), ..Selection::default() })
    }

    /// What `pattern render --cluster NAME` prints.
    pub fn render_cluster(&self, name: &str) -> Result<Manifests, Error> {
        self.render(&Selection { cluster: Some(name.to_owned()), ..Selection::default() })
    }

    fn render(&self, selection: &Selection) -> Result<Manifests, Error> {
        let repository = &self.workspace.repository;
        let output = repository.cluster(selection).and_then(|cluster| repository.render(&cluster, &self.scope));
        let output = output.map_err(Error::of)?;
        Ok(Manifests {
            yaml: String::from_utf8(output.to_yaml(false)).map_err(|_| Error("the output is not UTF-8".into()))?,
            warnings: self.warnings.iter().chain(&output.warnings).map(report::plain).collect(),
        })
    }
}

/// Everything that one cluster gets.
pub struct Manifests {
    yaml: String,
    warnings: Vec<String>,
}

impl Manifests {
    /// The objects as one YAML stream. Secrets are not masked.
    pub fn yaml(&self) -> &str {
        &self.yaml
    }

    /// What the program would say on standard error. The wording may change.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

/// Runs `pattern test` on the pattern or chart in `folder`. The error shows what differs.
///
/// ```
/// # fn main() -> Result<(), pattern::Error> {
/// pattern::check_golden_files(env!("CARGO_MANIFEST_DIR"))
/// # }
/// ```
pub fn check_golden_files(folder: impl AsRef<Path>) -> Result<(), Error> {
    let results = TestArgs::for_folder(folder.as_ref().to_owned()).results(&mut Warnings::new()).map_err(Error::of)?;
    if results.all_match() {
        return Ok(());
    }
    Err(Error(format!("the golden files do not match\n\n{}", strip_str(&results.to_text(false)))))
}

/// A failure, as a report for a person: the message, the file and line, and hints. The wording may change.
pub struct Error(String);

impl Error {
    fn of(error: model::Error) -> Error {
        Error(report::plain(&error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, since this is what `unwrap`, a test and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
