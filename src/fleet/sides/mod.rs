//! Two revisions of a fleet side by side: which applications can be compared, and what to say about the others.
//!
//! An application that is left out on either side cannot be compared. Whether that matters depends on whether the change
//! touches it, which `touches` works out.

mod touches;
mod undecided;
mod unread;

use std::sync::{Arc, Mutex};

use super::{App, AppRender, Cluster, ClusterRender, Fleet, LayoutKind, Member, Outcome, ROOTS, Role};
use crate::model::{Code, Error, FastMap, FastSet, MemoCell, OrderedMap, Result, error, other_side};

/// The old and the new side of a change.
pub struct Sides<'a> {
    /// `None` if the old revision has nothing to deploy. An error if it cannot even be opened.
    before: Result<Option<&'a Fleet>>,
    after: &'a Fleet,
    /// The paths of the files that differ, from the repository's root.
    changed_files: &'a [String],
    /// Those of them that objects could be made from.
    deployable_files: MemoCell<Vec<&'a str>>,
    /// The deployable ones that some application of the fleet reads.
    read_by_fleet: MemoCell<FastSet<&'a str>>,
    /// In a pattern: the changed files that are meant for clusters, and that none has read so far.
    unread_in_pattern: Mutex<Vec<&'a str>>,
}

/// One cluster on both sides.
pub struct ClusterPair {
    /// `None` if the cluster is not on that side.
    pub before: Option<ClusterRender>,
    pub after: Option<ClusterRender>,
    pub uncompared: Vec<Uncompared>,
    /// Sentences about changes that do not reach the cluster although they seem to.
    pub notes: Vec<String>,
    /// The applications on which the change has an effect that hangs on an encrypted value, each with a sentence.
    pub undecided: Vec<(String, String)>,
    /// A side lacks the cluster only because something that leads to it was left out.
    pub is_hidden_on_a_side: bool,
}

/// An application that is left out on one side or on both.
pub struct Uncompared {
    pub app: Arc<App>,
    /// Why it is left out on the new side, or else on the old one.
    pub outcome: Outcome,
    pub effect: Effect,
}

/// What a change does to an application that cannot be compared.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effect {
    /// It was not broken before.
    Breaks,
    /// Something that it reads has changed, and nobody knows to what effect. This says what.
    Touches(String),
    /// Two clusters are compared, and it is left out on one of them.
    Unknown,
    /// It was broken, and now renders or is gone.
    Repairs,
    /// Nothing that it reads has changed, or both sides skip it on purpose.
    None,
}

impl Effect {
    /// Whether the comparison must not pass.
    pub fn is_failure(&self) -> bool {
        matches!(self, Effect::Breaks | Effect::Touches(_) | Effect::Unknown)
    }
}

/// One side of one cluster.
struct Side<'a> {
    fleet: Option<&'a Fleet>,
    cluster: Option<&'a Cluster>,
    by_name: FastMap<&'a str, &'a AppRender>,
    /// What keeps this side from knowing any application of the cluster.
    total_failure: Option<Outcome>,
    gaps: Vec<Arc<AppRender>>,
}

impl<'a> Sides<'a> {
    pub fn new(before: Result<&'a Fleet>, after: &'a Fleet, changed_files: &'a [String]) -> Sides<'a> {
        // The clusters may be known only from a render. The new side goes first, so that the old one can take from it.
        _ = after.layout.names();
        let before = before.and_then(|fleet| fleet.layout.names().map(|_| Some(fleet)));
        let before =
            before.or_else(|failure| if failure.code() == Code::NothingFound { Ok(None) } else { Err(failure) });
        let mut sides = Sides {
            before,
            after,
            changed_files,
            deployable_files: MemoCell::default(),
            read_by_fleet: MemoCell::default(),
            unread_in_pattern: Mutex::default(),
        };
        if after.kind() == LayoutKind::Pattern {
            sides.unread_in_pattern = Mutex::new(sides.files_for_clusters());
        }
        sides
    }

    /// The fleets that have clusters, the new one first.
    pub fn fleets(&self) -> Vec<&'a Fleet> {
        std::iter::once(self.after).chain(self.old_fleet()).collect()
    }

    fn old_fleet(&self) -> Option<&'a Fleet> {
        *self.before.as_ref().ok()?
    }

    /// Renders one cluster on both sides, or with `wanted` only that application. The old side comes first, and a side
    /// that lacks the cluster is `None`.
    pub fn renders(&self, member: &Member, wanted: Option<&str>) -> Result<[Option<ClusterRender>; 2]> {
        let render = |fleet: &Fleet| -> Result<Option<ClusterRender>> {
            let is_there = !member.is_in_fleet || fleet.layout.has(&member.name)?;
            let mut render = is_there.then(|| fleet.render(member, wanted));
            render.iter_mut().for_each(|render| render.applications.append(&mut render.unfollowed));
            Ok(render)
        };
        let watched = other_side::watch(|| render(self.after));
        let is_same_before =
            watched.holds_on_other_side() && self.old_fleet().is_some_and(|fleet| fleet.repository.reuses_renders());
        let after = watched.into_inner()?;
        let before = if is_same_before { after.clone() } else { self.old_fleet().map(render).transpose()?.flatten() };

        // Only a pattern's clusters are rendered one by one.
        if let Some(render) = after.as_ref().filter(|_| self.after.kind() == LayoutKind::Pattern) {
            self.after.repository.offers.release(&render.cluster.name);
        }
        Ok([before, after])
    }

    /// The [renders](Sides::renders) of one cluster, with what there is to say about those that cannot be compared.
    pub fn pair(&self, member: &Member, wanted: Option<&str>) -> Result<ClusterPair> {
        let [before, after] = self.renders(member, wanted)?;
        let old = Side::new(self.old_fleet(), before.as_ref(), self.before.clone().err());
        let new = Side::new(Some(self.after), after.as_ref(), None);
        self.note_files_read([&old, &new]);

        let mut applications = OrderedMap::<&str, &AppRender>::default();
        for app in after.iter().chain(&before).flat_map(|render| &render.applications) {
            applications.entry(app.name()).or_insert(app);
        }

        let prefix = after.as_ref().or(before.as_ref()).map(|render| render.cluster.prefix()).unwrap_or_default();
        let uncompared: Vec<Uncompared> =
            applications.values().filter_map(|app| self.uncompared(app, &prefix, &old, &new)).collect();
        let notes = after.iter().flat_map(|render| render.rendered()).filter_map(|app| self.pin_note(app)).collect();
        let compared = after.iter().flat_map(|render| render.rendered());
        let undecided = compared.flat_map(|app| self.undecided(app, &old, &new)).collect();

        let is_hidden_on_a_side = (before.is_none() || after.is_none()) && uncompared.len() == applications.len();
        Ok(ClusterPair { before, after, uncompared, notes, undecided, is_hidden_on_a_side })
    }

    fn uncompared(&self, app: &AppRender, prefix: &str, old: &Side<'_>, new: &Side<'_>) -> Option<Uncompared> {
        let was = old.outcome_of(app, new);
        let is = new.outcome_of(app, old);
        let is_left_out = |outcome: &&Outcome| outcome.reason().is_some();
        let outcome = is.as_ref().filter(is_left_out).or(was.as_ref().filter(is_left_out))?.clone();

        let is_new_failure =
            |failure: &Error| was.as_ref().and_then(Outcome::failure).is_none_or(|old| !is_same_failure(old, failure));
        let effect = match (&was, &is) {
            (Some(Outcome::Broken(_)), None | Some(Outcome::Rendered(_))) => Effect::Repairs,
            (None | Some(Outcome::Rendered(_)), Some(Outcome::Broken(_))) => Effect::Breaks,
            _ if matches!(outcome, Outcome::Skipped) && self.after.skips.covers_on_both_sides(&app.app, prefix) => {
                Effect::None
            }
            _ => match self.touched_by(app.name(), old, new) {
                Some(what) => Effect::Touches(what),
                None if matches!(&is, Some(Outcome::Broken(failure)) if is_new_failure(failure)) => Effect::Breaks,
                None => Effect::None,
            },
        };
        Some(Uncompared { app: app.app.clone(), outcome, effect })
    }
}

/// A message names files by their side, as in `HEAD:web`, so what it quotes is left out of the comparison.
fn is_same_failure(one: &Error, other: &Error) -> bool {
    let line = |failure: &Error| failure.diagnostic().place.as_ref().map(|place| place.line());
    one.message().split('`').step_by(2).eq(other.message().split('`').step_by(2)) && line(one) == line(other)
}

impl<'a> Side<'a> {
    fn new(fleet: Option<&'a Fleet>, render: Option<&'a ClusterRender>, failure: Option<Error>) -> Side<'a> {
        let of_cluster =
            render.filter(|render| render.has_failed()).map(|render| render.applications[0].outcome.clone());
        let applications = render.into_iter().flat_map(|render| &render.applications);
        Side {
            fleet,
            cluster: render.map(|render| &render.cluster),
            by_name: applications.map(|app| (app.name(), &**app)).collect(),
            total_failure: failure.map(Outcome::of_failure).or(of_cluster),
            gaps: fleet.map(|fleet| fleet.layout.gaps()).unwrap_or_default(),
        }
    }

    /// What became of an application on this side. `None` if it is really not there.
    ///
    /// If something that leads to it was left out here, nobody knows whether it is there, and it shares that outcome.
    fn outcome_of(&self, app: &AppRender, other_side: &Side<'_>) -> Option<Outcome> {
        // The objects of all roots stand together, so those of a root that fails on one side only would seem to be gone.
        let fails_only_here = |root: &&AppRender| other_side.failed_roots().all(|other| other.name() != root.name());
        let failed_root = self.failed_roots().find(fails_only_here).filter(|_| app.name() == ROOTS);
        let of_failed_root = failed_root.map(|root| root.outcome.clone());

        let Some(own) = self.by_name.get(app.name()) else {
            let inherited = || app.app.lineage().find_map(|above| self.left_out(above));
            return self.total_failure.clone().or(of_failed_root).or_else(inherited);
        };
        if own.is_empty_for_lack_of_clusters() {
            return Some(Outcome::Unavailable(lacks_clusters()));
        }
        if !own.is_rendered() {
            return Some(own.outcome.clone());
        }
        Some(of_failed_root.unwrap_or(Outcome::Rendered(Vec::new())))
    }

    fn failed_roots(&self) -> impl Iterator<Item = &AppRender> {
        self.gaps.iter().map(Arc::as_ref).filter(|gap| gap.app.role == Role::Root)
    }

    fn left_out(&self, wanted: &App) -> Option<Outcome> {
        let here = self.by_name.get(wanted.name.as_str()).copied();
        let anywhere = || {
            self.gaps
                .iter()
                .map(Arc::as_ref)
                .find(|gap| gap.name() == wanted.name && gap.app.top().name == wanted.top().name)
        };
        here.or_else(anywhere).filter(|app| !app.is_rendered()).map(|app| app.outcome.clone())
    }
}

fn lacks_clusters() -> Error {
    error!("its generator asks for Argo CD's clusters, and none is known here")
        .with_code(Code::Unavailable)
        .hint("state them under `clusters` in `pattern.yaml`")
}
