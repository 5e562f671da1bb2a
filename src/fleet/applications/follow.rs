//! Follows each candidate, to learn which of the others it leads to. What another leads to is no root.

use super::candidates::{Candidate, CandidateKind};
use super::scan::{self, Scan};
use super::{Context, Root};
use crate::fleet::footprint::Footprint;
use crate::fleet::{App, Role, Walked};
use crate::formats::repository_url::is_commit;
use crate::formats::semver::Constraint;
use crate::model::{FastSet, OrderedMap, OwnRepository, Result, Value, short_branch};

/// One Application that names a branch may be pinned to it on purpose. This many make it a way of working.
const SEVERAL: usize = 2;

/// A root with all the Applications that it leads to.
pub(super) struct Followed {
    /// The branch to which changes are promoted for this root, if it tracks no other.
    pub promoted: Option<String>,
    /// Every Application and ApplicationSet, rendered or not.
    pub applications: Vec<App>,
    /// What their sources hold.
    pub reach: Footprint,
    /// Whether any of them has a source in this checkout.
    pub has_own_source: bool,
}

impl Context {
    /// Renders only those applications of a root whose files can hold more Applications.
    pub(super) fn follow(&self, root: &Root, scan: &Scan, promoted: Option<&str>) -> Result<Followed> {
        let promoted: Vec<String> = promoted.map(String::from).into_iter().collect();
        let mut own = self.own()?;
        promoted.iter().for_each(|branch| own.add_branch(branch));

        let may_lead_on = |app: &App| {
            let footprint = self.repository.source_footprint(&app.application, &own);
            let is_unsearched = footprint.paths().any(|path| scan::is_passed_over(path));
            is_unsearched || footprint.covers_any(&scan.telling_paths)
        };
        let walked = self.walk_part(root, &promoted, &may_lead_on)?;

        let applications = applications_of(&walked);
        let mut reach = Footprint::default();
        for app in applications.iter().filter(|app| app.role == Role::Application) {
            reach.merge(&self.repository.source_footprint(&app.application, &own).without_guesses());
        }
        // A plugin whose source is the top folder may read any file, but that does not make every other root a part of it.
        if reach.folders.remove("") {
            reach.files.insert("Chart.yaml".into());
        }
        let has_own_source = sources(&applications).any(|source| own.has_address(source.str_at("repoURL")));
        Ok(Followed { promoted: promoted.into_iter().next(), applications, reach, has_own_source })
    }

    /// The same, and with the branch that changes are promoted to, if there is one.
    ///
    /// Some teams merge into `main`, and let a job push that to `release`, which is all that Argo CD tracks. Read from
    /// git, such a branch would hide every change. `shared` is the branch that this holds for across all roots.
    pub(super) fn follow_with_promotion(&self, root: &Root, scan: &Scan, shared: Option<&str>) -> Result<Followed> {
        let (_, direct) = self.render_root(root)?;
        let Some((branch, _)) = self.most_named_branch(&direct)? else { return self.follow(root, scan, shared) };

        let followed = self.follow(root, scan, Some(&branch))?;
        let is_confirmed = self
            .most_named_branch(&followed.applications)?
            .is_some_and(|(named, count)| named == branch && count >= SEVERAL);
        if is_confirmed || shared == Some(&branch) { Ok(followed) } else { self.follow(root, scan, shared) }
    }

    /// The branch that several of all the roots' own Applications name, if none of them tracks the working tree.
    pub(super) fn branch_shared_by(&self, roots: &[&Root]) -> Result<Option<String>> {
        let mut direct = Vec::new();
        for root in roots {
            direct.extend_from_slice(&self.render_root(root)?.1);
        }
        Ok(self.most_named_branch(&direct)?.filter(|(_, count)| *count >= SEVERAL).map(|(branch, _)| branch))
    }

    /// The branch of this repository that the most sources name with a path that exists here, and how many do. `None` if
    /// any source tracks the working tree.
    pub(super) fn most_named_branch(&self, applications: &[App]) -> Result<Option<(String, usize)>> {
        let own = self.own()?;
        let mut counts = OrderedMap::<&str, usize>::default();
        for source in sources(applications).filter(|source| own.has_address(source.str_at("repoURL"))) {
            let revision = short_branch(source.str_at("targetRevision"));
            if own.tracks(revision) {
                return Ok(None);
            }
            let path = source.str_at("path");
            if path.contains("{{") || self.repository.root.join(path).is_ok_and(|folder| folder.is_folder()) {
                *counts.entry(revision).or_default() += 1;
            }
        }

        counts.retain(|revision, _| self.is_branch(revision, &own));
        Ok(counts.into_iter().rev().max_by_key(|(_, count)| *count).map(|(branch, count)| (branch.to_owned(), count)))
    }

    /// A shallow clone knows few names, so one is taken for a branch unless it is known, or looks, to be something else.
    fn is_branch(&self, revision: &str, own: &OwnRepository) -> bool {
        let is_short_commit = revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_tag = || {
            let found =
                self.repository.helm.world.pinned_revision(&own.checkout.root, &format!("refs/tags/{revision}"));
            found.is_ok_and(|found| found.is_some())
        };
        let is_other =
            is_commit(revision) || is_short_commit || revision.contains("{{") || revision.starts_with("refs/");
        !is_other && Constraint::parse(revision).is_err() && !is_tag()
    }
}

fn applications_of(walked: &Walked) -> Vec<App> {
    let apps = walked.visited.iter().map(|visited| &visited.render.app);
    apps.filter(|app| app.role != Role::Root).map(|app| App::clone(app)).collect()
}

fn sources(applications: &[App]) -> impl Iterator<Item = &Value> {
    applications.iter().flat_map(|app| app.application.written_sources())
}

/// The candidates that are roots, each with what it leads to.
pub(super) fn keep_roots(all: Vec<(Candidate, Followed)>, context: &Context) -> Vec<(Candidate, Followed)> {
    // A kustomization is reached through its file, and a chart through its `Chart.yaml`.
    let marks: Vec<String> = all.iter().map(|(candidate, _)| mark_of(candidate, context)).collect();
    let reaches = |from: usize, to: usize| all[from].1.reach.covers(&marks[to]);
    let reaching: Vec<usize> = (0..all.len()).filter(|index| all[*index].1.reach != Footprint::default()).collect();

    // Of those that reach each other, the first by path stays. But one may reach the other only through a source that
    // does not render here, so the one that leads to more Applications comes before that.
    let rank = |index: usize| (std::cmp::Reverse(all[index].1.applications.len()), all[index].0.place.path());
    let is_reached = |index: usize| {
        reaching.iter().copied().filter(|other| marks[*other] != marks[index] && reaches(*other, index)).any(|other| {
            match all[other].0.is_switched_off {
                // What manages itself is alive, whatever a file that is switched off says.
                true => !reaches(index, index),
                false => !reaches(index, other) || rank(other) < rank(index),
            }
        })
    };
    let dropped: FastSet<usize> =
        (0..all.len()).filter(|index| all[*index].0.is_switched_off || is_reached(*index)).collect();
    all.into_iter().enumerate().filter(|(index, _)| !dropped.contains(index)).map(|(_, kept)| kept).collect()
}

fn mark_of(candidate: &Candidate, context: &Context) -> String {
    match (candidate.kind, context.repository.kustomization(&candidate.place)) {
        (CandidateKind::Chart, _) => crate::model::paths::child(candidate.place.path(), "Chart.yaml"),
        (CandidateKind::Kustomization, Some(kustomization)) => kustomization.file.path().to_owned(),
        _ => candidate.place.path().to_owned(),
    }
}
