//! A suite file: its suites, their tests, and what each says about the release to render.

use std::sync::Arc;

use super::assertion::Assertion;
use super::data::Record;
use super::provider::Provider;
use super::selection::DocumentSelector;
use crate::formats::semver::Version;
use crate::formats::yaml::{Dialect, Reader};
use crate::manifests::scalar;
use crate::model::{Limits, Map, Result, Source, Span, TreePath, Value, Warnings, error};

/// The release of helm-unittest that we stand in for, which `skip.minimumVersion` is compared with.
const PLUGIN_VERSION: &str = "1.1.0";

const SHARED_KEYS: [&str; 9] =
    ["values", "set", "templates", "release", "chart", "capabilities", "kubernetesProvider", "postRenderer", "skip"];
const SUITE_KEYS: [&str; 5] = ["suite", "tests", "excludeTemplates", "includeCrds", "snapshotId"];
const TEST_KEYS: [&str; 5] = ["it", "asserts", "template", "documentIndex", "documentSelector"];

pub struct Suite {
    pub name: String,
    /// Its paths start beside this file, and its snapshots are named after it.
    pub file: TreePath,
    /// The chart that it belongs to, as templates' names start: `top` or `top/charts/sub`.
    pub route: String,
    pub setup: Setup,
    pub excluded_templates: Vec<String>,
    pub includes_crds: bool,
    pub snapshot_id: String,
    pub tests: Vec<Test>,
}

pub struct Test {
    pub name: String,
    pub origin: Span,
    pub setup: Setup,
    pub document_index: Option<i64>,
    pub document_selector: Option<DocumentSelector>,
    pub assertions: Vec<Assertion>,
}

/// What both a suite and a test can say. An empty text, a zero and `false` leave the choice to the level above.
pub struct Setup {
    pub values_files: Vec<String>,
    /// From a path to a value, as they were written.
    pub set: Map,
    pub templates: Vec<String>,
    pub release_name: String,
    pub namespace: String,
    pub revision: i64,
    pub is_upgrade: bool,
    pub chart_version: String,
    pub app_version: String,
    pub kube_version: KubeVersion,
    /// `None` if the key is there and null, which in a test drops the suite's list.
    pub api_versions: Option<Vec<String>>,
    pub provider: Provider,
    pub post_renderer: String,
    pub reason_to_skip: String,
    /// The map that all this was read from, for the places of its keys.
    pub written: Record,
}

/// The two numbers of `capabilities`, each empty if it is not given.
#[derive(Clone)]
pub struct KubeVersion {
    pub major: String,
    pub minor: String,
}

impl KubeVersion {
    /// What Helm assumes when it is linked as a library.
    pub fn of_helm_library() -> KubeVersion {
        KubeVersion { major: "1".into(), minor: "20".into() }
    }

    /// Each number of this, or else of the other.
    pub fn or(&self, other: &KubeVersion) -> KubeVersion {
        KubeVersion { major: either(&self.major, &other.major).into(), minor: either(&self.minor, &other.minor).into() }
    }
}

/// The first text, unless it is empty.
pub fn either<'a>(first: &'a str, second: &'a str) -> &'a str {
    if first.is_empty() { second } else { first }
}

impl Suite {
    /// Why a test of this suite does not run, if it does not.
    pub fn reason_to_skip<'a>(&'a self, test: &'a Test) -> Option<&'a str> {
        Some(either(&test.setup.reason_to_skip, &self.setup.reason_to_skip)).filter(|reason| !reason.is_empty())
    }

    /// The folder that its paths start from.
    pub fn folder(&self) -> TreePath {
        self.file.parent().unwrap_or_else(|| self.file.root())
    }
}

/// Reads the suites of one chart.
pub struct SuiteReader<'a> {
    pub route: &'a str,
    pub is_strict: bool,
    pub limits: &'a Limits,
    pub warnings: &'a mut Warnings,
}

impl SuiteReader<'_> {
    /// The suites in `source`, which is the text of `file` or what that file wrote as a template.
    pub fn read(&mut self, file: &TreePath, source: &Arc<Source>) -> Result<Vec<Suite>> {
        let reader = Reader::new(Dialect::Verbatim, self.limits);
        // People write patterns such as "\." in double quotes, and helm-unittest then tries again with them mended.
        let mended = || Source::new(source.name.clone(), with_even_backslashes(&source.bytes));
        let documents = reader.all_in(source).or_else(|first| reader.all_in(&mended()).map_err(|_| first))?;

        let mut suites = Vec::new();
        for document in documents.iter().filter(|document| !scalar::is_null(&document.value)) {
            let start = || source.place(document.start..document.start + 1);
            suites.push(self.suite(file, &document.value).map_err(|error| error.at(start()))?);
        }
        Ok(suites)
    }

    fn suite(&mut self, file: &TreePath, value: &Value) -> Result<Suite> {
        let record = Record::of(value, "a suite", Span::default())?;
        self.check_keys(&record, &SUITE_KEYS, "suite")?;
        let tests = record.list("tests")?.iter().filter(|test| !scalar::is_null(test));
        let tests: Vec<Test> = tests.map(|test| self.test(test, record.0.origin("tests"))).collect::<Result<_>>()?;
        if tests.is_empty() {
            return Err(error!("the suite has no tests").hint("list them under `tests`, each with `it` and `asserts`"));
        }

        let mut setup = Setup::read(&record)?;
        let skip = record.record("skip")?;
        let needed = skip.text("minimumVersion")?;
        if !needed.is_empty() {
            let is_newer = Version::parse(&needed).ok() > Version::parse(PLUGIN_VERSION).ok();
            setup.reason_to_skip = if is_newer { format!("it needs helm-unittest {needed}") } else { String::new() };
        }
        Ok(Suite {
            name: record.text("suite")?,
            file: file.clone(),
            route: self.route.to_owned(),
            excluded_templates: record.texts("excludeTemplates")?,
            includes_crds: record.flag("includeCrds")?,
            snapshot_id: record.text("snapshotId")?,
            setup,
            tests,
        })
    }

    fn test(&mut self, value: &Value, list_origin: Span) -> Result<Test> {
        let record = Record::of(value, "a test", list_origin)?;
        self.check_keys(&record, &TEST_KEYS, "test")?;
        let name = record.text("it")?;
        let written = record.list("asserts")?.iter().filter(|assertion| !scalar::is_null(assertion));
        let read = |assertion| Assertion::read(&Record::of(assertion, "an assertion", record.0.origin("asserts"))?);
        let assertions: Vec<Assertion> = written.map(read).collect::<Result<_>>()?;
        if assertions.is_empty() {
            return Err(error!("the test `{name}` asserts nothing").at_span(record.origin()).hint("add `asserts`"));
        }

        let mut setup = Setup::read(&record)?;
        let template = record.text("template")?;
        if setup.templates.is_empty() && !template.is_empty() {
            setup.templates.push(template);
        }
        Ok(Test {
            name,
            origin: record.origin(),
            setup,
            document_index: record.integer("documentIndex")?,
            document_selector: DocumentSelector::read(&record)?,
            assertions,
        })
    }

    fn check_keys(&mut self, record: &Record, own_keys: &[&str], what: &str) -> Result<()> {
        let known = || own_keys.iter().chain(&SHARED_KEYS);
        for (key, _, origin) in record.0.entries().filter(|(key, ..)| !known().any(|known| *key == known)) {
            let error = error!("a {what} has no key `{key}`").at_span(origin).suggest(&key.lossy(), known());
            if self.is_strict {
                return Err(error);
            }
            self.warnings.push(error.into_warning());
        }
        Ok(())
    }
}

impl Setup {
    fn read(record: &Record) -> Result<Setup> {
        let release = record.record("release")?;
        let chart = record.record("chart")?;
        let capabilities = record.record("capabilities")?;
        let drops_apis = capabilities.0.get("apiVersions").is_some_and(scalar::is_null);
        Ok(Setup {
            values_files: record.texts("values")?,
            set: record.record("set")?.0,
            templates: record.texts("templates")?,
            release_name: release.text("name")?,
            namespace: release.text("namespace")?,
            revision: release.integer("revision")?.unwrap_or(0),
            is_upgrade: release.flag("upgrade")?,
            chart_version: chart.text("version")?,
            app_version: chart.text("appVersion")?,
            kube_version: KubeVersion {
                major: capabilities.text("majorVersion")?,
                minor: capabilities.text("minorVersion")?,
            },
            api_versions: if drops_apis { None } else { Some(capabilities.texts("apiVersions")?) },
            provider: Provider::read(&record.record("kubernetesProvider")?)?,
            post_renderer: record.record("postRenderer")?.text("cmd")?,
            reason_to_skip: record.record("skip")?.text("reason")?,
            written: record.clone(),
        })
    }
}

/// The text with one more backslash in each run of an odd length.
fn with_even_backslashes(text: &[u8]) -> Vec<u8> {
    let mut mended = Vec::with_capacity(text.len());
    for run in text.chunk_by(|a, b| *a == b'\\' && *b == b'\\') {
        mended.extend(run);
        if run[0] == b'\\' && run.len() % 2 == 1 {
            mended.push(b'\\');
        }
    }
    mended
}
