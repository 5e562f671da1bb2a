//! The public surface. Every type is opaque, so that the inside stays free to change.

use std::fmt;
use std::path::{Path, PathBuf};

use anstream::adapter::strip_str;

use crate::cli::report;
use crate::fleet::{ClusterFilter, Fleet, LeftOut, Options, Selection};
use crate::inspect::golden::{Mode, Tester};
use crate::model::{self, Warnings, parallel, secrets, withholding};
use crate::system::workspace::Opening;
use crate::system::{Host, environment};

/// A pattern, or any other Argo CD repository, on disk. It keeps the charts that it has parsed, so open it again to see later edits.
///
/// It obeys the repository's settings, its lock and the `PATTERN_*` variables as the program does, except that facts
/// come from the repository alone. Threads may share it.
pub struct Pattern {
    folder: PathBuf,
    fleet: Fleet,
    warnings: Warnings,
}

impl Pattern {
    /// Opens the repository whose root is `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Pattern, Error> {
        let folder = folder.as_ref();
        parallel::on_own_thread(|| Pattern::open_with(folder, Host::from_environment()?)).map_err(Error::of)
    }

    fn open_with(folder: &Path, host: Host) -> model::Result<Pattern> {
        let mut warnings = Warnings::new();
        let options = Options { helm_version: environment::helm_version()?, ..Options::default() };
        let fleet = open_fleet(folder, host, options, &mut warnings)?;
        if fleet.repository.values.is_none() {
            fleet.layout.names()?;
        }
        Ok(Pattern { folder: folder.to_owned(), fleet, warnings })
    }

    /// What `pattern render --cluster-group GROUP` prints.
    pub fn render_group(&self, group: &str) -> Result<Manifests, Error> {
        self.render(&ClusterFilter { group: Some(group.to_owned()), ..ClusterFilter::default() })
    }

    /// What `pattern render --cluster NAME` prints.
    pub fn render_cluster(&self, name: &str) -> Result<Manifests, Error> {
        self.render(&ClusterFilter { names: vec![name.to_owned()], ..ClusterFilter::default() })
    }

    fn render(&self, filter: &ClusterFilter) -> Result<Manifests, Error> {
        let rendered = parallel::on_own_thread(|| self.manifests(filter));
        rendered.map_err(|failure| Error::of(self.without_secrets(failure, filter)))
    }

    fn manifests(&self, filter: &ClusterFilter) -> model::Result<Manifests> {
        let mut warnings = self.warnings.clone();
        let member = filter.one(&self.fleet, None, &mut warnings)?;
        let render = self.fleet.render(&member, None);
        LeftOut::of(&render).check(false)?;
        render.check_no_stand_ins()?;

        warnings.extend(self.fleet.remarks());
        warnings.extend(render.all_warnings());
        Ok(Manifests {
            yaml: String::from_utf8(render.to_yaml(false)).map_err(|_| model::error!("the output is not UTF-8"))?,
            warnings: warnings.iter().map(report::plain).collect(),
        })
    }

    /// The failure as it may be shown. If secrets are known, the render runs again with stand-ins for them.
    fn without_secrets(&self, failure: model::Error, filter: &ClusterFilter) -> model::Error {
        if !secrets::are_any_remembered() {
            return failure;
        }
        let rehearsed = parallel::on_own_thread(|| {
            let mut host = Host::from_environment()?;
            host.reveals_secrets = false;
            Pattern::open_with(&self.folder, host)?.manifests(filter)
        });
        withholding::safe_failure(failure, rehearsed.err())
    }
}

fn open_fleet(folder: &Path, mut host: Host, options: Options, warnings: &mut Warnings) -> model::Result<Fleet> {
    host.warn = |warning| report::warnings(&[warning]);
    let workspace = Opening::of(folder, options).open(host, warnings)?;
    workspace.fleet(Selection::default(), workspace.skips(&[])?, Vec::new())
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

/// Runs `pattern test` on the repository or chart in `folder`. The error shows what differs.
///
/// ```
/// # fn main() -> Result<(), pattern::Error> {
/// pattern::check_golden_files(env!("CARGO_MANIFEST_DIR"))
/// # }
/// ```
pub fn check_golden_files(folder: impl AsRef<Path>) -> Result<(), Error> {
    let folder = folder.as_ref();
    let test = || {
        let mut host = Host::from_environment()?;
        host.make_repeatable();
        host.reveals_secrets = false;
        let options = Options { ignores_git: true, ..Options::default() };
        let fleet = open_fleet(folder, host, options, &mut Warnings::new())?;

        let results = Tester::new(&fleet, Mode::default())?.test_all()?;
        results.left_out.check(true).map(|()| results)
    };
    let results = parallel::on_own_thread(test).map_err(Error::of)?;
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
