//! Finds a repository's roots, and sorts them into the Argo CDs that they belong to. `docs/repositories.md` has the rules.

use std::sync::Arc;

use super::candidates::{Candidate, CandidateKind, Candidates};
use super::follow::{Followed, keep_roots};
use super::scan;
use super::{Context, Root};
use crate::fleet::settings::SETTINGS_FILE;
use crate::fleet::{AppRender, Role};
use crate::model::{
    Code, Error, FastMap, OrderedMap, Result, Value, Warnings, error, other_side, parallel, paths, warning,
};

/// One Argo CD, with what is applied to it by hand.
#[derive(Clone, Default)]
pub(super) struct Instance {
    /// Empty if the repository has no name for it.
    pub name: String,
    pub roots: Vec<Root>,
    /// More branches that mean the working tree for it.
    pub promoted: Vec<String>,
}

/// The result of a search.
#[derive(Clone, Default)]
pub(in crate::fleet) struct Found {
    pub(super) instances: Vec<Instance>,
    /// Candidates that did not render.
    pub dropped: Vec<Arc<AppRender>>,
    pub remarks: Warnings,
    /// Whether any root leads to a source in this checkout.
    pub has_own_source: bool,
}

/// The instances of roots that the user names.
pub(super) fn of_stated_roots(context: &Context, roots: &[Root]) -> Result<Found> {
    let shared = context.branch_shared_by(&roots.iter().collect::<Vec<_>>())?;
    let mut placed = Vec::new();
    for root in roots {
        let (render, applications) = context.render_root(root)?;
        if render.is_rendered() && applications.is_empty() && !root.may_hold_none {
            return Err(error!("`{}` holds no Application and no ApplicationSet of argoproj.io", root.app.name));
        }
        let promoted = context.promoted_branch(root, shared.as_deref())?;
        placed.push((root.instance.clone(), root.clone(), promoted));
    }
    Ok(Found { instances: into_instances(placed), ..Found::default() })
}

/// Searches the whole repository, unless this is the old side of a comparison and the new side's search holds here too.
pub(super) fn search_or_reuse(context: &Context) -> Result<Found> {
    let repository = &context.repository;
    let new_side = repository.new_side.get().filter(|new_side| new_side.own.has_same_names(&repository.own));
    let on_new_side = other_side::watch(|| new_side?.found_roots.get()).if_same_on_other_side().flatten();
    // A failure, and the render of a dropped candidate, point into the files of their own side.
    if let Some(Ok(found)) = on_new_side
        && found.dropped.is_empty()
    {
        return Ok(found.clone());
    }

    let found = other_side::watch(|| search(context));
    repository.found_roots.get_or_init(|| found.get().clone());
    found.into_inner()
}

fn search(context: &Context) -> Result<Found> {
    let scan = context.repository.scan()?;
    let Candidates { all, dropped, remarks: on_candidates } = Candidates::find(context, scan)?;

    let shared = context.branch_shared_by(&all.iter().map(|candidate| &candidate.root).collect::<Vec<_>>())?;
    let follow = |candidate: &Candidate| context.follow_with_promotion(&candidate.root, scan, shared.as_deref());
    let followed = parallel::map(&all, follow).into_iter().collect::<Result<Vec<_>>>()?;
    let mut all: Vec<(Candidate, Followed)> = all.into_iter().zip(followed).collect();

    let mut remarks = Warnings::new();
    drop_foreign_charts(&mut all, &mut remarks);
    let roots = keep_roots(all, context);

    // What took a candidate's place matters only if it has stayed a root.
    let is_root = |name: &String| roots.iter().any(|(candidate, _)| candidate.root.app.name == *name);
    let telling =
        on_candidates.into_iter().filter(|(_, successors)| successors.is_empty() || successors.iter().any(is_root));
    remarks.extend(telling.map(|(remark, _)| remark));
    if roots.is_empty() {
        return Err(nothing_found(context, &remarks));
    }

    let has_own_source = roots.iter().any(|(_, followed)| followed.has_own_source);
    let names = instance_names(&roots);
    let placed =
        roots.into_iter().zip(names).map(|((candidate, followed), name)| (name, candidate.root, followed.promoted));
    Ok(Found { instances: into_instances(placed.collect()), dropped, remarks, has_own_source })
}

/// Drops the charts whose Applications all come from elsewhere. Those are mostly vendored, and made for other people.
fn drop_foreign_charts(all: &mut Vec<(Candidate, Followed)>, remarks: &mut Warnings) {
    if !all.iter().any(|(_, followed)| followed.has_own_source) {
        return;
    }
    let places_with_own: Vec<_> =
        all.iter().filter(|(_, followed)| followed.has_own_source).map(|(one, _)| one.place.clone()).collect();
    all.retain(|(candidate, _)| {
        let is_foreign = candidate.kind == CandidateKind::Chart && !places_with_own.contains(&candidate.place);
        if is_foreign {
            let remark =
                warning!("the chart `{}` leads to no source in this repository, so it is no root", candidate.place);
            remarks.push(remark.with_code(Code::Guess).hint("state the roots in the setting `roots`"));
        }
        !is_foreign
    });
}

/// The name of each root's instance. Roots that cannot be meant for one Argo CD get different names.
fn instance_names(roots: &[(Candidate, Followed)]) -> Vec<String> {
    let mut names: Vec<String> = roots.iter().map(|(candidate, _)| candidate.root.instance.clone()).collect();
    for clashing in clashing_sets(roots) {
        let parts_of = |index: &usize| {
            let path = roots[*index].0.root.path.as_str();
            paths::yaml_stem(path).unwrap_or(path).split('/').collect::<Vec<_>>()
        };
        let all_parts: Vec<Vec<&str>> = clashing.iter().map(parts_of).collect();

        for (index, parts) in clashing.iter().zip(&all_parts) {
            let own: Vec<&str> =
                parts.iter().copied().filter(|part| !all_parts.iter().all(|other| other.contains(part))).collect();
            // One path can consist of shared parts alone, as `a` does beside `a/b`.
            names[*index] = if own.is_empty() { parts.join("-") } else { own.join("-") };
        }
    }
    names
}

/// The sets of roots that clash with one another, directly or through a third.
fn clashing_sets(roots: &[(Candidate, Followed)]) -> Vec<Vec<usize>> {
    let mut set_of: Vec<usize> = (0..roots.len()).collect();
    let mut join = |one: usize, other: usize| {
        let kept = set_of[one];
        let merged = set_of[other];
        set_of.iter_mut().filter(|set| **set == merged).for_each(|set| *set = kept);
    };

    let mut first_in_folder = FastMap::default();
    let mut definitions = FastMap::<(&str, &str), Vec<(usize, &Value)>>::default();
    for (index, (candidate, followed)) in roots.iter().enumerate().filter(|(_, (one, _))| one.root.instance.is_empty())
    {
        let folder = candidate.place.parent().filter(scan::is_environments_folder);
        if let Some(folder) = folder.filter(|_| candidate.kind == CandidateKind::Kustomization) {
            join(*first_in_folder.entry(folder).or_insert(index), index);
        }
        for app in followed.applications.iter().filter(|app| app.role != Role::Root) {
            let key = (app.application.namespace.as_str(), app.name.as_str());
            definitions.entry(key).or_default().push((index, app.application.object.dig("spec")));
        }
    }
    for namesakes in definitions.values().filter(|all| all.iter().any(|(_, spec)| *spec != all[0].1)) {
        namesakes.iter().for_each(|(index, _)| join(namesakes[0].0, *index));
    }

    let mut sets = OrderedMap::<usize, Vec<usize>>::default();
    set_of.iter().enumerate().for_each(|(index, set)| sets.entry(*set).or_default().push(index));
    sets.into_values().filter(|set| set.len() > 1).collect()
}

/// Each root comes with the name of its instance, and the branch that changes are promoted to for it.
fn into_instances(placed: Vec<(String, Root, Option<String>)>) -> Vec<Instance> {
    let mut instances = OrderedMap::<String, Instance>::default();
    for (name, root, promoted) in placed {
        let instance = instances.entry(name.clone()).or_insert_with(|| Instance { name, ..Instance::default() });
        instance.roots.push(root);
        instance.promoted.extend(promoted.filter(|branch| !instance.promoted.contains(branch)));
    }
    instances.sort_keys();
    instances.into_values().collect()
}

fn nothing_found(context: &Context, remarks: &Warnings) -> Error {
    let root = &context.repository.root;
    let mut error = error!("found no Argo CD Application in `{root}`, which is neither a pattern nor a chart")
        .note("a pattern has a `values-global.yaml`, and a chart has a `Chart.yaml`")
        .with_code(Code::NothingFound);
    for remark in remarks {
        error = remark.diagnostic().notes.iter().fold(error.note(remark.message()), Error::note);
    }
    if ["values-global.yml", "values/values-global.yml"]
        .iter()
        .any(|path| root.join(path).is_ok_and(|file| file.exists()))
    {
        return error.hint("rename `values-global.yml`: Argo CD looks only for the ending `.yaml`");
    }
    error
        .hint(format!(
            "say in a `{SETTINGS_FILE}` what is applied by hand:\n\
             roots:\n  - bootstrap/root.yaml   # a file, a folder, a kustomization or a chart\n  \
             - name: staging\n    path: charts/apps\n    helm: {{valueFiles: [values-staging.yaml]}}"
        ))
        .hint("or pass `--application FILE`, or start a new pattern with `pattern init`")
}
