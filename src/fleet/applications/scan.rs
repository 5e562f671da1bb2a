//! One pass over a repository, for the files, kustomizations and charts that may yield Applications.
//!
//! It only looks at text, which is quick. What a candidate really yields is found by rendering it.

use bstr::ByteSlice;

use crate::argocd::Standing;
use crate::fleet::{AppRender, Repository, Role};
use crate::formats::yaml;
use crate::kustomize;
use crate::model::{FastSet, Kind, Result, TreePath, Value, other_side, parallel, paths};

/// What lies in these is seldom deployed. This limits the search only: a source that names such a folder is followed.
const PASSED_OVER: [&str; 12] = [
    "test", "tests", "testdata", "e2e", "fixtures", "example", "examples", "samples", "doc", "docs", "hack", "exclude",
];
/// Below one of these, `test` is the name of an environment.
const ENVIRONMENT_FOLDERS: [&str; 4] = ["overlays", "envs", "environments", "clusters"];
/// Argo CD's own chart for Applications. A chart that depends on it has them in its values.
const APPS_CHART: &[u8] = b"name: argocd-apps";
/// The label of the Secrets that register clusters with Argo CD.
pub(super) const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

/// What the pass found. Each list is in the order of its paths.
#[derive(Default)]
pub(in crate::fleet) struct Scan {
    /// The files outside charts that hold an Application or an ApplicationSet.
    pub files: Vec<TreePath>,
    /// The charts whose templates hold one, and that lie in no other chart.
    pub charts: Vec<TreePath>,
    /// Every chart that lies in no other.
    pub all_charts: Vec<TreePath>,
    /// The folder of every kustomization.
    pub kustomizations: Vec<TreePath>,
    /// The paths of the files that hold an Application or register a cluster, in charts too.
    pub telling_paths: Vec<String>,
}

/// A file to read, with the outermost chart that it is a template of.
struct FileToRead {
    file: TreePath,
    chart: Option<TreePath>,
}

/// Whether the folders in this one each stand for an environment.
pub(super) fn is_environments_folder(folder: &TreePath) -> bool {
    ENVIRONMENT_FOLDERS.contains(&folder.name())
}

/// Whether the search does not go to this path.
pub(super) fn is_passed_over(path: &str) -> bool {
    let parents = std::iter::once("").chain(path.split('/'));
    parents
        .zip(path.split('/'))
        .any(|(parent, name)| PASSED_OVER.contains(&name) && !ENVIRONMENT_FOLDERS.contains(&parent))
}

impl Repository {
    /// What a pass over the repository finds.
    pub(super) fn scan(&self) -> Result<&Scan> {
        self.scan.get_or_init(|| Scan::of(self)).as_ref().map_err(Clone::clone)
    }

    /// What a file holds. The old side of a comparison does not unpack one that the new side has found to be the same.
    fn content_of(&self, file: &TreePath) -> Result<Content> {
        let on_new_side = other_side::watch(|| self.new_side.get()?.contents.peek(file.path()));
        let known = on_new_side.if_same_on_other_side().flatten();
        known.unwrap_or_else(|| self.contents.get_by(file.path(), || read_content(file)))
    }

    /// Whether there may be Applications among the objects of an application that was left out.
    pub(in crate::fleet) fn may_lead_on(&self, app: &AppRender) -> bool {
        let is_apps_chart = |source: &Value| source.dig("chart").as_str() == Some("argocd-apps");
        let reads_applications = || {
            let footprint = self.footprint(app.application(), &app.own, Standing::WorkingTree);
            self.scan().is_ok_and(|scan| footprint.covers_any(&scan.telling_paths))
        };
        app.app.parent.is_none()
            || app.app.role == Role::Set
            || app.application().written_sources().iter().any(is_apps_chart)
            || reads_applications()
    }

    /// Makes every chart of the repository count in the coverage, whether a cluster uses it or not.
    pub fn declare_charts_for_coverage(&self) -> Result<()> {
        let mut scan = Scan::default();
        scan.list_files(&self.root)?;
        scan.all_charts.iter().try_for_each(|folder| self.helm.declare_for_coverage(&*self.helm.chart(folder)?))
    }
}

impl Scan {
    fn of(repository: &Repository) -> Result<Scan> {
        let mut scan = Scan::default();
        let mut found = scan.list_files(&repository.root)?;
        found.sort_by(|a, b| a.file.path().cmp(b.file.path()));

        let contents = parallel::map(&found, |one| repository.content_of(&one.file));
        for (FileToRead { file, chart }, content) in found.iter().zip(contents) {
            let content = content?;
            if content != Content::Other {
                scan.telling_paths.push(file.path().to_owned());
            }
            match chart {
                _ if content != Content::Applications => {}
                None => scan.files.push(file.clone()),
                Some(chart) if scan.charts.last() != Some(chart) => scan.charts.push(chart.clone()),
                Some(_) => {}
            }
        }
        scan.kustomizations.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(scan)
    }

    /// Notes the charts and kustomizations, and gives the manifests and templates.
    fn list_files(&mut self, root: &TreePath) -> Result<Vec<FileToRead>> {
        let mut found = Vec::new();
        let mut seen = FastSet::default();
        let mut waiting: Vec<(TreePath, Option<TreePath>)> = vec![(root.clone(), None)];
        while let Some((folder, mut chart)) = waiting.pop() {
            // A submodule cannot be listed at a revision. A source that needs it will say so.
            let Ok(entries) = folder.list() else { continue };
            let has = |names: &[&str]| entries.iter().any(|(name, _)| names.contains(&name.as_str()));
            if chart.is_none() && has(&["Chart.yaml"]) {
                self.all_charts.push(folder.clone());
                chart = Some(folder.clone());
            }
            if has(&kustomize::FILE_NAMES) {
                self.kustomizations.push(folder.clone());
            }

            for (name, kind) in &entries {
                let is_left_out =
                    name == ".git" || (PASSED_OVER.contains(&name.as_str()) && !is_environments_folder(&folder));
                // A link that leads outside is nothing that Argo CD could read.
                let Some(entry) = folder.enter(name, *kind).ok().filter(|_| !is_left_out) else { continue };
                let is_wanted = match &chart {
                    _ if entry.is_folder() => true,
                    Some(_) => *kind == Kind::Link || name == "Chart.yaml" || entry.path().contains("templates/"),
                    None => matches!(paths::extension(name), ".yaml" | ".yml" | ".json"),
                };
                if !is_wanted || !seen.insert((entry.clone(), chart.clone())) {
                    continue;
                }
                if entry.is_folder() {
                    waiting.push((entry, chart.clone()));
                } else if entry.is_file() {
                    found.push(FileToRead { file: entry, chart: chart.clone() });
                }
            }
        }
        Ok(found)
    }
}

/// What a file holds, as far as the search cares.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::fleet) enum Content {
    Applications,
    ClusterSecret,
    Other,
}

fn read_content(file: &TreePath) -> Result<Content> {
    let bytes = file.read()?;
    let text = yaml::to_utf8(&bytes).unwrap_or_default();
    if file.name() == "Chart.yaml" {
        let is_dependency =
            |line: &[u8]| line.trim_start_with(|character| " -".contains(character)).trim_end() == APPS_CHART;
        return Ok(if text.lines().any(is_dependency) { Content::Applications } else { Content::Other });
    }

    let first_line = text.lines().next().unwrap_or_default();
    let is_ours =
        first_line.contains_str("is written by pattern.") || first_line.contains_str("A golden file of `pattern test`");
    if is_ours || !text.contains_str("argoproj.io") {
        return Ok(Content::Other);
    }

    Ok(if text.find_iter("kind").any(|at| names_application(&text[at + "kind".len()..])) {
        Content::Applications
    } else if text.contains_str(SECRET_TYPE) {
        Content::ClusterSecret
    } else {
        Content::Other
    })
}

/// Whether the text after a key `kind` says `Application` or `ApplicationSet`, in YAML or in JSON.
fn names_application(after_key: &[u8]) -> bool {
    let is_padding = |character: char| matches!(character, '"' | '\'' | ' ' | '\t');
    let Some(value) = after_key.trim_start_with(is_padding).strip_prefix(b":") else { return false };
    let value = value.trim_start_with(is_padding);
    let word_length = value.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    matches!(&value[..word_length], b"Application" | b"ApplicationSet")
}
