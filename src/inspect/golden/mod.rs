//! Golden tests: what each cluster gets, against the files `tests/golden/CLUSTER/APP.yaml`.

mod file;
mod junit;
mod text;

use bytes::Bytes;

use self::file::GoldenFile;
pub use self::file::MARK;
use super::diff::{self, ApplicationDiff, ClusterDiff, Report, Sharing};
use super::subject::{Manifests, Subject};
use crate::formats::file_stem;
use crate::manifests::documents::{Document, to_stream};
use crate::model::{Annotate, Kind, Result, TreePath, Warnings};

pub const FOLDER: &str = "tests/golden";

pub struct Tester<'a> {
    subject: &'a Subject<'a>,
    mode: Mode,
    fleet: Vec<String>,
    folder: TreePath,
}

#[derive(Default)]
pub struct Mode {
    pub shows_secrets: bool,
    /// Some applications are left out on purpose, so a file that nothing renders proves nothing.
    pub is_partial: bool,
    /// The files are about to be replaced, so they need not be parsed.
    pub is_updating: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Matches,
    Differs,
    Missing,
    Stale,
}

/// One golden file, there or not.
struct Case {
    cluster: String,
    application: String,
    verdict: Verdict,
    /// The changes, as coloured text.
    details: String,
}

impl Case {
    fn new(cluster: &str, application: &str, verdict: Verdict) -> Case {
        Case { cluster: cluster.to_owned(), application: application.to_owned(), verdict, details: String::new() }
    }

    /// From [`FOLDER`].
    fn path(&self) -> String {
        file_stem::application_file(&self.cluster, &self.application)
    }
}

/// One cluster, tested.
#[derive(Default)]
pub struct Tested {
    cases: Vec<Case>,
    /// `None` for a cluster of which only golden files are left.
    diff: Option<ClusterDiff>,
    pub warnings: Warnings,
}

/// Each application, with what its file should hold below the [`MARK`].
type Streams = Vec<(String, Vec<u8>)>;

impl<'a> Tester<'a> {
    pub fn new(subject: &'a Subject<'a>, mode: Mode) -> Result<Tester<'a>> {
        Ok(Tester { subject, mode, fleet: subject.names()?, folder: subject.repository.root.join(FOLDER)? })
    }

    /// The fleet, then the clusters of which only a folder of golden files is left.
    pub fn names(&self) -> Result<Vec<String>> {
        let folders = entries(&self.folder)?.into_iter().filter(|(_, kind)| *kind == Kind::Folder);
        let gone = folders.filter_map(|(stem, _)| file_stem::decode(&stem)).filter(|name| !self.is_in_fleet(name));
        Ok(self.fleet.iter().cloned().chain(gone).collect())
    }

    fn is_in_fleet(&self, cluster: &str) -> bool {
        self.fleet.binary_search_by(|name| name.as_str().cmp(cluster)).is_ok()
    }

    /// What the golden files should be, by their paths from the repository's root.
    pub fn all_files(&self) -> Result<Vec<(String, Bytes)>> {
        let mut files = Vec::new();
        for cluster in &self.fleet {
            for (application, stream) in self.test(cluster)?.1 {
                let path = format!("{FOLDER}/{}", file_stem::application_file(cluster, &application));
                files.push((path, [MARK.as_bytes(), b"\n", &stream].concat().into()));
            }
        }
        Ok(files)
    }

    /// Takes one of [`Tester::names`].
    pub fn test(&self, cluster: &str) -> Result<(Tested, Streams)> {
        let (mut tested, mut streams) = (Tested::default(), Streams::new());
        if self.is_in_fleet(cluster) {
            let (snapshot, mut differences) = (self.subject.render(Some(cluster))?, Vec::new());
            for manifests in &snapshot.applications {
                let (case, stream) = self.test_application(cluster, manifests, &mut differences)?;
                tested.cases.push(case);
                streams.push((manifests.application.clone(), stream));
            }
            tested.diff = Some(ClusterDiff::from_applications(differences, &snapshot.facts));
            tested.warnings = snapshot.warnings;
        }
        if !self.mode.is_partial {
            tested.cases.extend(self.stale_cases(cluster, &streams)?);
        }
        Ok((tested, streams))
    }

    fn test_application(
        &self,
        cluster: &str,
        manifests: &Manifests,
        differences: &mut Vec<ApplicationDiff>,
    ) -> Result<(Case, Vec<u8>)> {
        let canonical =
            |(document, _): &(Document, _)| file::canonical(document, self.mode.shows_secrets, self.subject.limits());
        let documents = manifests.documents.iter().map(canonical).collect::<Result<Vec<_>>>()?;
        let (mut case, stream) = (Case::new(cluster, &manifests.application, Verdict::Matches), to_stream(&documents));
        let path = self.folder.join(&case.path())?;
        match path.exists().then(|| GoldenFile::open(&path)).transpose()? {
            None => case.verdict = Verdict::Missing,
            Some(golden) if golden.is_exactly(&stream) => {}
            Some(_) if self.mode.is_updating => case.verdict = Verdict::Differs,
            Some(golden) => {
                for difference in self.compare(&golden, manifests, documents)? {
                    for change in &difference.changes {
                        case.verdict = Verdict::Differs;
                        diff::text::write_change(&mut case.details, change, false);
                    }
                    differences.push(difference);
                }
            }
        }
        Ok((case, stream))
    }

    fn compare(&self, golden: &GoldenFile, like: &Manifests, actual: Vec<Document>) -> Result<Vec<ApplicationDiff>> {
        let limits = self.subject.limits();
        let side = |documents: Vec<Document>| {
            let documents = documents.into_iter().map(|document| (document, String::new())).collect();
            [Manifests { application: like.application.clone(), column: like.column.clone(), documents }]
        };
        let expected = golden.documents(limits).hint("`pattern test --update` writes the file anew")?;
        diff::compare(&side(expected), &side(actual), &|document| document.object(limits))
    }

    /// Files that others put there are none of our business.
    fn stale_cases(&self, cluster: &str, current: &[(String, Vec<u8>)]) -> Result<Vec<Case>> {
        let (folder, mut cases) = (self.folder.join(&file_stem::encode(cluster))?, Vec::new());
        for (name, kind) in entries(&folder)?.into_iter().filter(|(_, kind)| *kind == Kind::File) {
            if let Some(application) = name.strip_suffix(".yaml").and_then(file_stem::decode)
                && current.iter().all(|(rendered, _)| *rendered != application)
                && GoldenFile::open(&folder.enter(&name, kind)?)?.is_ours()
            {
                cases.push(Case::new(cluster, &application, Verdict::Stale));
            }
        }
        Ok(cases)
    }
}

fn entries(folder: &TreePath) -> Result<Vec<(String, Kind)>> {
    if folder.exists() { folder.list() } else { Ok(Vec::new()) }
}

/// The results of a run.
#[derive(Default)]
pub struct Results {
    noun: &'static str,
    clusters: usize,
    cases: Vec<Case>,
    report: Report,
}

impl Results {
    pub fn new(noun: &'static str) -> Results {
        Results { noun, report: Report::new(Default::default(), noun, Sharing::Alike), ..Results::default() }
    }

    pub fn add(&mut self, cluster: &str, tested: Tested) {
        self.cases.extend(tested.cases);
        if let Some(diff) = tested.diff {
            self.clusters += 1;
            self.report.add(cluster, diff);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub fn all_match(&self) -> bool {
        self.cases.iter().all(|case| case.verdict == Verdict::Matches)
    }

    /// By their paths from [`FOLDER`].
    pub fn stale_files(&self) -> Vec<String> {
        self.with(Verdict::Stale).map(Case::path).collect()
    }

    fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.verdict == verdict)
    }
}
