//! From what the scan found to the candidates for roots: whatever yields an Application, and is no part of anything else.

use std::sync::Arc;

use bstr::ByteSlice;

use super::scan::{self, Scan};
use super::{Context, Root};
use crate::argocd::Application;
use crate::fleet::kustomizations::Kustomization;
use crate::fleet::walk::Children;
use crate::fleet::{App, AppRender, Outcome};
use crate::model::{Code, Diagnostic, FastSet, Map, Result, TreePath, Value, parallel, warning};

/// What a candidate is. That decides what happens if it does not render.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CandidateKind {
    File,
    Kustomization,
    Chart,
}

/// Something that may be a root.
pub(super) struct Candidate {
    pub root: Root,
    pub kind: CandidateKind,
    /// The file, or the folder of the kustomization or chart.
    pub place: TreePath,
    /// A kustomization lists other Application files of its folder, and not this one.
    pub is_switched_off: bool,
}

/// The candidates, and what was dropped on the way to them.
#[derive(Default)]
pub(super) struct Candidates {
    pub all: Vec<Candidate>,
    /// Those that did not render. One that did before a change is broken by it, and not removed.
    pub dropped: Vec<Arc<AppRender>>,
    /// Each with the names of the candidates that took the place of the one it is about.
    pub remarks: Vec<(Diagnostic, Vec<String>)>,
}

impl Candidates {
    pub fn find(context: &Context, scan: &Scan) -> Result<Candidates> {
        let repository = &context.repository;
        let read = |folder: &TreePath| Some((folder.clone(), repository.kustomization(folder)?));
        let kustomizations: Vec<_> = parallel::map(&scan.kustomizations, read).into_iter().flatten().collect();

        let mut candidates = Candidates::default();
        let mut waiting = top_kustomizations(context, scan, &kustomizations)?;
        waiting.extend(top_charts(context, scan, &kustomizations)?);
        waiting.extend(loose_files(scan, &kustomizations)?);

        // A kustomization that cannot be built gives way to its parts, which may be kustomizations too.
        let mut tried = FastSet::default();
        while !waiting.is_empty() {
            waiting.retain(|candidate| tried.insert(candidate.root.app.name.clone()));
            let renders = parallel::map(&waiting, |candidate| context.render_root(&candidate.root));
            let mut results: Vec<(Candidate, AppRender, Children)> = Vec::new();
            for (candidate, rendered) in waiting.drain(..).zip(renders) {
                let (render, applications) = rendered?;
                results.push((candidate, render, applications));
            }

            let rendering_charts: FastSet<TreePath> = results
                .iter()
                .filter(|(candidate, _, applications)| {
                    candidate.kind == CandidateKind::Chart && !applications.is_empty()
                })
                .map(|(candidate, ..)| candidate.place.clone())
                .collect();
            for (candidate, render, applications) in results {
                let has_rendering_sibling = rendering_charts.contains(&candidate.place);
                waiting.extend(candidates.judge(
                    context,
                    scan,
                    candidate,
                    render,
                    &applications,
                    has_rendering_sibling,
                )?);
            }
        }
        candidates.all.sort_by(|a, b| a.root.app.name.cmp(&b.root.app.name));
        Ok(candidates)
    }

    /// Keeps or drops a candidate by what it yields, and gives those that take its place.
    fn judge(
        &mut self,
        context: &Context,
        scan: &Scan,
        candidate: Candidate,
        render: AppRender,
        applications: &[App],
        has_rendering_sibling: bool,
    ) -> Result<Vec<Candidate>> {
        let Some(failure) = render.outcome.failure() else {
            // An Application with no source is a patch, and one with a variable in it is a template for a script.
            if applications.iter().any(|app| is_complete(&app.application)) {
                self.all.push(candidate);
            }
            return Ok(Vec::new());
        };

        let is_unavailable = matches!(render.outcome, Outcome::Unavailable(_));
        let (remark, parts) = match candidate.kind {
            CandidateKind::Kustomization if is_unavailable => (
                "cannot be built here, so its local parts count as roots",
                local_parts(context, scan, &candidate.place)?,
            ),
            CandidateKind::Chart if !has_rendering_sibling => {
                ("holds Applications but does not render, so it is no root", Vec::new())
            }
            CandidateKind::File if is_template(&candidate.root) => {
                ("is a template for another tool, so it is no root", Vec::new())
            }
            // It stays a root, and each command reports it as broken.
            _ => {
                self.all.push(candidate);
                return Ok(Vec::new());
            }
        };

        let remark = warning!("`{}` {remark}", candidate.place).with_code(Code::Guess).note(failure.to_string());
        let successors = parts.iter().map(|part| part.root.app.name.clone()).collect();
        self.remarks.push((remark.hint("state the roots in the setting `roots`"), successors));
        if parts.is_empty() {
            self.dropped.push(Arc::new(render));
        }
        Ok(parts)
    }
}

type Kustomizations = [(TreePath, Arc<Kustomization>)];

/// The kustomizations that lead to an Application, and that no other includes.
fn top_kustomizations(context: &Context, scan: &Scan, all: &Kustomizations) -> Result<Vec<Candidate>> {
    let mut included = FastSet::default();
    for (folder, kustomization) in all {
        // One environment often builds on another, and is applied to a cluster of its own all the same.
        let is_sibling_environment = |part: &TreePath| {
            part.parent().is_some_and(|parent| scan::is_environments_folder(&parent) && folder.parent() == Some(parent))
        };
        let parts = kustomization.included_folders(&context.repository.own);
        included.extend(parts.into_iter().filter(|part| !is_sibling_environment(part)));
    }

    let is_top = |(folder, kustomization): &&(TreePath, Arc<Kustomization>)| {
        !kustomization.is_component && !included.contains(folder)
    };
    let tops = all.iter().filter(is_top).filter(|(folder, _)| leads_to_applications(context, scan, folder));
    tops.map(|(folder, _)| of_kustomization(folder)).collect()
}

fn leads_to_applications(context: &Context, scan: &Scan, folder: &TreePath) -> bool {
    let holds_applications =
        |file: &TreePath| scan.files.binary_search_by(|other| other.path().cmp(file.path())).is_ok();
    context.repository.kustomizations_from(folder, &context.repository.own).iter().any(|(_, kustomization)| {
        kustomization.resources.iter().any(holds_applications)
            || kustomization.charts.iter().any(|chart| scan.charts.contains(chart))
    })
}

fn of_kustomization(folder: &TreePath) -> Result<Candidate> {
    let root = Root::of_folder(folder, Map::new())?;
    Ok(Candidate { root, kind: CandidateKind::Kustomization, place: folder.clone(), is_switched_off: false })
}

fn of_file(file: &TreePath, is_switched_off: bool) -> Result<Candidate> {
    let root = Root::of_file(&file.source()?, Some(file.path()))?;
    Ok(Candidate { root, kind: CandidateKind::File, place: file.clone(), is_switched_off })
}

/// The resources of a kustomization that lie in this repository and lead to an Application.
fn local_parts(context: &Context, scan: &Scan, folder: &TreePath) -> Result<Vec<Candidate>> {
    let Some(kustomization) = context.repository.kustomization(folder) else { return Ok(Vec::new()) };
    let folders = kustomization.included_folders(&context.repository.own);

    let files =
        kustomization.resources.iter().filter(|file| scan.files.contains(file)).map(|file| of_file(file, false));
    let folders = folders.iter().filter(|part| leads_to_applications(context, scan, part)).map(of_kustomization);
    files.chain(folders).collect()
}

/// One candidate for each `values-NAME.yaml` of each chart that holds Applications and that nothing includes.
fn top_charts(context: &Context, scan: &Scan, kustomizations: &Kustomizations) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for chart in &scan.charts {
        let is_in_kustomization = kustomizations.iter().any(|(_, kustomization)| kustomization.charts.contains(chart));
        let depends_on_it = |other: &TreePath| other != chart && context.repository.depends_on(other, chart);
        if is_in_kustomization || scan.all_charts.iter().any(depends_on_it) {
            continue;
        }

        let mut add = |instance: &str, helm: Map| {
            let root = Root { instance: instance.to_owned(), ..Root::of_folder(chart, Map::new().with("helm", helm))? };
            candidates.push(Candidate {
                root,
                kind: CandidateKind::Chart,
                place: chart.clone(),
                is_switched_off: false,
            });
            Result::<()>::Ok(())
        };
        let names = chart.list()?.into_iter().map(|(name, _)| name);
        let files: Vec<String> = names.filter(|name| site_of_values_file(name).is_some()).collect();
        for file in &files {
            add(
                site_of_values_file(file).unwrap_or_default(),
                Map::new().with("valueFiles", Value::from_iter([file])),
            )?;
        }
        if files.is_empty() {
            add("", Map::new())?;
        }
    }
    Ok(candidates)
}

/// The NAME of `values-NAME.yaml`.
fn site_of_values_file(file_name: &str) -> Option<&str> {
    crate::model::paths::yaml_stem(file_name)?.strip_prefix("values-").filter(|name| !name.is_empty())
}

/// The files that no kustomization reads, as a resource or as a patch.
fn loose_files(scan: &Scan, kustomizations: &Kustomizations) -> Result<Vec<Candidate>> {
    let named =
        kustomizations.iter().flat_map(|(_, kustomization)| kustomization.named.iter().chain([&kustomization.file]));
    let named: FastSet<&TreePath> = named.collect();
    let listed: FastSet<&TreePath> =
        kustomizations.iter().flat_map(|(_, kustomization)| &kustomization.resources).collect();

    let folders_with_listed: FastSet<_> =
        scan.files.iter().filter(|file| listed.contains(file)).map(TreePath::parent).collect();
    let loose = scan.files.iter().filter(|file| !named.contains(file));
    loose.map(|file| of_file(file, folders_with_listed.contains(&file.parent()))).collect()
}

/// Whether it could be applied as it is: it has a source, and no `${variable}` is left in that one's address or path.
fn is_complete(application: &Application) -> bool {
    let is_filled_in = |source: &Value| {
        !source.str_at("repoURL").is_empty()
            && !source.str_at("repoURL").contains("${")
            && !source.str_at("path").contains("${")
    };
    let sources = application.written_sources();
    !sources.is_empty() && sources.iter().all(is_filled_in)
}

/// Whether a file that is not valid YAML has the marks of a template language.
fn is_template(root: &Root) -> bool {
    root.app.file.as_ref().is_some_and(|file| ["{{", "{%", "${", "%{"].iter().any(|mark| file.bytes.contains_str(mark)))
}
