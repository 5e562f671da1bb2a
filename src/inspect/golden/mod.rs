//! Golden tests: what each cluster gets, against the files `tests/golden/CLUSTER/APP.yaml`.

mod file;
mod junit;
mod text;

use bytes::Bytes;

use self::file::GoldenFile;
use super::diff::{self, ApplicationDiff, ClusterDiff, Comparing, Ignored, Manifests, Report, Sharing};
use crate::fleet::{ClusterFilter, ClusterRender, Fleet, FleetLabels, LeftOut, Member, for_each_member};
use crate::formats::file_stem;
use crate::inspect::mask;
use crate::kube;
use crate::manifests::documents::{Document, to_stream};
use crate::model::{Annotate, FastSet, Kind, Result, TreePath, Warnings};

pub use self::file::MARK;
pub use self::junit::junit_of_failure;

pub const FOLDER: &str = "tests/golden";

/// Tests the clusters of one fleet.
pub struct Tester<'a> {
    fleet: &'a Fleet,
    mode: Mode,
    folder: TreePath,
}

#[derive(Default)]
pub struct Mode {
    pub shows_secrets: bool,
    /// Test only this application.
    pub only: Option<String>,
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
    left_out: LeftOut,
    pub warnings: Warnings,
}

/// Each application, with what its file should hold below the [`MARK`].
type Streams = Vec<(String, Vec<u8>)>;

impl<'a> Tester<'a> {
    pub fn new(fleet: &'a Fleet, mode: Mode) -> Result<Tester<'a>> {
        Ok(Tester { fleet, mode, folder: fleet.repository.root.join(FOLDER)? })
    }

    /// The clusters that have a folder of golden files. Those that have left the fleet are tested too, for stale files.
    pub fn clusters_with_files(&self) -> Result<Vec<String>> {
        let folders = entries(&self.folder)?.into_iter().filter(|(_, kind)| *kind == Kind::Folder);
        Ok(folders.filter_map(|(stem, _)| file_stem::decode(&stem)).collect())
    }

    /// Tests the whole fleet.
    pub fn test_all(&self) -> Result<Results> {
        let members = ClusterFilter::default().in_fleet(&[self.fleet], &self.clusters_with_files()?)?;
        let mut results = Results::new(self.fleet);
        for_each_member(
            &members,
            |member| self.test(member),
            |member, (tested, _)| {
                results.add(&member.name, tested);
                Ok(())
            },
        )?;
        Ok(results)
    }

    /// What the golden files should be, by their paths from the repository's root.
    pub fn all_files(&self) -> Result<Vec<(String, Bytes)>> {
        let mut files = Vec::new();
        for member in self.fleet.all_members()? {
            let (tested, streams) = self.test(&member)?;
            tested.left_out.check(true)?;
            for (application, stream) in streams {
                let path = format!("{FOLDER}/{}", file_stem::application_file(&member.name, &application));
                files.push((path, [MARK.as_bytes(), b"\n", &stream].concat().into()));
            }
        }
        Ok(files)
    }

    /// Tests one cluster of the fleet, or one of [`Tester::clusters_with_files`].
    pub fn test(&self, member: &Member) -> Result<(Tested, Streams)> {
        let mut tested = Tested::default();
        let mut streams = Streams::new();

        let render = self.fleet.layout.has(&member.name)?.then(|| self.fleet.render(member, self.mode.only.as_deref()));
        if let Some(render) = &render {
            let mut differences = Vec::new();
            for app in render.rendered() {
                let (case, stream) =
                    self.test_application(&member.name, Manifests::of(render, app), &mut differences)?;
                tested.cases.push(case);
                streams.push((app.name().to_owned(), stream));
            }
            tested.diff = Some(ClusterDiff::from_applications(differences, &render.cluster));
            tested.left_out = LeftOut::of(render);
            tested.warnings = render.all_warnings();
        }

        if self.has_seen_everything(render.as_ref()) {
            tested.cases.extend(self.stale_cases(&member.name, &streams)?);
        }
        Ok((tested, streams))
    }

    /// Whether a file that nothing renders is stale. It is not if its application, or one that leads to it, went unread.
    fn has_seen_everything(&self, render: Option<&ClusterRender>) -> bool {
        let gaps = self.fleet.layout.gaps();
        let mut left_out = gaps.iter().chain(render.into_iter().flat_map(|render| &render.applications));
        self.mode.only.is_none() && !self.fleet.skips.has_flags() && left_out.all(|app| app.outcome.failure().is_none())
    }

    fn test_application(
        &self,
        cluster: &str,
        manifests: Manifests<'_>,
        differences: &mut Vec<ApplicationDiff>,
    ) -> Result<(Case, Vec<u8>)> {
        let canonical = |document: &Document| file::canonical(document, self.mode.shows_secrets, self.fleet.limits());
        let documents = manifests.documents.iter().map(canonical).collect::<Result<Vec<_>>>()?;
        let mut case = Case::new(cluster, manifests.application, Verdict::Matches);
        let stream = to_stream(&documents);
        let path = self.folder.join(&case.path())?;
        match path.exists().then(|| GoldenFile::open(&path)).transpose()? {
            None => case.verdict = Verdict::Missing,
            Some(golden) if golden.is_exactly(&stream) => {}
            Some(_) if self.mode.is_updating => case.verdict = Verdict::Differs,
            Some(golden) => {
                for difference in self.compare(&golden, manifests, &documents)? {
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

    fn compare(&self, golden: &GoldenFile, like: Manifests<'_>, actual: &[Document]) -> Result<Vec<ApplicationDiff>> {
        let limits = self.fleet.limits();
        let expected = golden.documents(limits).hint("`pattern test --update` writes the file anew")?;
        let side = |documents| [Manifests { namespace: "", documents, ..like }];
        let read = |document: &Document| {
            let mut object = document.object(limits)?;
            if !self.mode.shows_secrets {
                mask::secrets_in_stored(&mut object);
            }
            Ok(object)
        };
        let comparing =
            Comparing { read: &read, scope_of: &kube::scope_of, ignored: &Ignored::default(), causes: None };
        diff::compare(&side(&expected), &side(actual), &comparing)
    }

    /// The golden files of a cluster that nothing renders any more. A file that somebody else put there does not count.
    fn stale_cases(&self, cluster: &str, current: &[(String, Vec<u8>)]) -> Result<Vec<Case>> {
        let folder = self.folder.join(&file_stem::encode(cluster))?;
        let mut cases = Vec::new();
        let current: FastSet<&String> = current.iter().map(|(application, _)| application).collect();
        for (name, kind) in entries(&folder)?.into_iter().filter(|(_, kind)| *kind == Kind::File) {
            if let Some(application) = name.strip_suffix(".yaml").and_then(file_stem::decode)
                && !current.contains(&application)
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
    /// The applications that were not tested.
    pub left_out: LeftOut,
}

impl Results {
    pub fn new(fleet: &Fleet) -> Results {
        let mut report = Report::new(Default::default(), fleet.noun(), Sharing::Alike);
        if !fleet.repository.settings.dimensions.is_empty() {
            report.labels = FleetLabels::of(&[fleet]);
        }
        Results { noun: fleet.noun(), report, ..Results::default() }
    }

    pub fn add(&mut self, cluster: &str, tested: Tested) {
        self.cases.extend(tested.cases);
        self.left_out.merge(tested.left_out);
        if let Some(diff) = tested.diff {
            self.clusters += 1;
            self.report.add(cluster, diff);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty() && self.left_out.is_empty()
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
