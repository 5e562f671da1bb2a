//! Renders that are taken again in place of being repeated: by a later walk, or by the old side of a comparison.
//!
//! A render follows from its Application, from its [`Circumstances`] and from the files that it reads. The first two are
//! compared here, and [`other_side`](crate::model::other_side) knows about the files.

use std::sync::{Arc, Mutex, Weak};

use super::walk::Children;
use super::{App, AppRender, Cluster, Repository, Role};
use crate::argocd::Application;
use crate::model::other_side::Watched;
use crate::model::{FastMap, HelmVersion, OwnRepository, locked};

/// All that the renders for one cluster depend on, beside their Applications, the files and the run's flags.
pub(super) struct Circumstances {
    pub cluster: Cluster,
    pub helm_version: HelmVersion,
    /// Those that the cluster's own CustomResourceDefinitions add.
    pub provided_apis: Vec<String>,
    pub own: Arc<OwnRepository>,
}

impl Circumstances {
    fn is_like(&self, other: &Circumstances) -> bool {
        let Circumstances { cluster, helm_version, provided_apis, own } = self;
        cluster.is_like(&other.cluster)
            && *helm_version == other.helm_version
            && *provided_apis == other.provided_apis
            && own.has_same_names(&other.own)
    }
}

/// One render, as the controller made it. It stays on offer while an [`AppRender`] holds it.
pub(super) struct Offer {
    circumstances: Arc<Circumstances>,
    app: Arc<App>,
    /// With the Applications among its objects.
    result: Watched<(AppRender, Children)>,
}

/// The names of a cluster, of a root, and of an application that this leads to. While the roots are searched for, the
/// clusters of all Argo CDs have one name, and only the root keeps their applications apart.
type Names = [String; 3];

/// The renders of one repository that are on offer.
#[derive(Default)]
pub(super) struct Offers {
    by_name: Mutex<FastMap<Names, Vec<Weak<Offer>>>>,
    /// On the new side of a comparison: every offer, by the name of its cluster. The old side repeats all walks, so
    /// it needs the renders that a later walk has replaced too.
    held: Mutex<Option<FastMap<String, Vec<Arc<Offer>>>>>,
}

/// Whether a render of this application can serve again. What an ApplicationSet generates depends on all clusters, and a
/// root that is one file may have been read before anybody watched.
pub(super) fn is_reusable(app: &App) -> bool {
    app.role != Role::Set && app.file.is_none()
}

fn key(app: &App, circumstances: &Circumstances) -> Names {
    [&circumstances.cluster.name, &app.top().name, &app.name].map(String::clone)
}

/// Whether two applications render alike, wherever they are written.
fn is_like(one: &App, other: &App) -> bool {
    let Application { name, namespace, is_outside, project, destination, object } = &one.application;
    let theirs = &other.application;
    let of_parent = |app: &App| app.parent.as_ref().map(|parent| (parent.role, parent.is_named_by_flag));

    (name, namespace, is_outside) == (&theirs.name, &theirs.namespace, &theirs.is_outside)
        && (project, destination) == (&theirs.project, &theirs.destination)
        && (one.role, of_parent(one)) == (other.role, of_parent(other))
        && object.is_equal_in_order(&theirs.object)
}

impl Offers {
    /// Puts a render on offer, and gives it back with its hold on that offer.
    pub fn add(
        &self,
        app: &Arc<App>,
        circumstances: &Arc<Circumstances>,
        result: Watched<(AppRender, Children)>,
    ) -> (AppRender, Children) {
        let offer = Arc::new(Offer { circumstances: circumstances.clone(), app: app.clone(), result });

        let mut offers = locked(&self.by_name);
        let namesakes = offers.entry(key(app, circumstances)).or_default();
        namesakes.retain(|earlier| earlier.strong_count() > 0);
        namesakes.push(Arc::downgrade(&offer));
        drop(offers);

        if let Some(held) = &mut *locked(&self.held) {
            held.entry(circumstances.cluster.name.clone()).or_default().push(offer.clone());
        }
        offer.accept(app, circumstances)
    }

    /// Lets go of a cluster's renders, once both sides have been compared.
    pub fn release(&self, cluster: &str) {
        let released = locked(&self.held).as_mut().and_then(|held| held.remove(cluster));
        drop(released);
    }

    fn find(&self, app: &App, circumstances: &Circumstances) -> Option<Arc<Offer>> {
        let namesakes = locked(&self.by_name).get(&key(app, circumstances))?.clone();
        let fits = |offer: &Arc<Offer>| is_like(&offer.app, app) && offer.circumstances.is_like(circumstances);
        namesakes.iter().filter_map(Weak::upgrade).find(fits)
    }
}

impl Offer {
    fn accept(self: Arc<Self>, app: &Arc<App>, circumstances: &Circumstances) -> (AppRender, Children) {
        let (render, children) = self.result.get().clone();
        (AppRender { app: app.clone(), own: circumstances.own.clone(), offer: Some(self), ..render }, children)
    }
}

impl Repository {
    /// An earlier render of the same application: on this side, or on the new side if it read no difference there.
    pub(super) fn reused(&self, app: &Arc<App>, circumstances: &Circumstances) -> Option<(AppRender, Children)> {
        if let Some(offer) = self.offers.find(app, circumstances) {
            return Some(offer.accept(app, circumstances));
        }

        let new_side = self.new_side.get()?;
        let offer = new_side.offers.find(app, circumstances).filter(|offer| offer.result.holds_on_other_side())?;
        let (mut render, children) = offer.accept(app, circumstances);

        // Later checks look beside the values files, and must do that on this side.
        let stacks = render.uses.charts.iter_mut().map(|used| &mut used.values).chain(&mut render.uses.other_values);
        stacks.for_each(|stack| stack.move_files(&new_side.root, &self.root));
        render.uses.found_files.iter_mut().for_each(|file| *file = file.moved(&new_side.root, &self.root));
        Some((render, children))
    }

    /// Lets this old side of a comparison take the renders of the new one that read no difference. Both must have the
    /// same flags and settings, and the new one's tree must note its differences from this one's.
    pub fn reuse_renders_of(&self, new_side: &Arc<Repository>) {
        self.new_side.get_or_init(|| new_side.clone());
        locked(&new_side.offers.held).get_or_insert_default();
    }

    /// Whether [`Repository::reuse_renders_of`] has been called.
    pub(super) fn reuses_renders(&self) -> bool {
        self.new_side.get().is_some()
    }
}
