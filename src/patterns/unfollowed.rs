//! The Applications of a pattern that deploy to another cluster than the one whose root leads to them.
//!
//! A cluster's render follows only what its own root sends to it. So nobody renders these, and the user must be told.

use std::sync::Arc;

use super::PatternLayout;
use crate::fleet::{App, AppRender, Cluster, ClusterRender, Outcome, counted, listed_with};
use crate::formats::repository_url::redacted;
use crate::model::{Diagnostic, FastSet, Result, error, warning};

/// A warning names this many applications.
const MOST_NAMED: usize = 10;

impl PatternLayout {
    /// Of the Applications that a cluster's walk has passed over, those that no other cluster's render has either.
    pub(super) fn unfollowed(&self, render: &ClusterRender, passed_over: Vec<App>) -> Result<Vec<Arc<AppRender>>> {
        let Some(root) = render.applications.first().filter(|_| !passed_over.is_empty()) else { return Ok(Vec::new()) };

        // The hub holds the root of each cluster that it serves, and that cluster's render starts from the same root.
        let served = if render.cluster.is_hub() { self.pattern.served_clusters()? } else { &[] };
        let served_roots: FastSet<String> = served.iter().map(Cluster::root_name).collect();
        let is_of_served_cluster =
            |app: &App| app.lineage().any(|above| above.parent.is_some() && served_roots.contains(&above.name));

        let mut taken: FastSet<String> = render.applications.iter().map(|app| app.name().to_owned()).collect();
        let left_out = |mut app: App| {
            let outcome = match self.skips.covers(&app, &render.cluster.prefix()) {
                true => Outcome::Skipped,
                false => Outcome::Unavailable(goes_elsewhere(&app)),
            };
            // Applications in different namespaces may have one name.
            while !taken.insert(app.name.clone()) {
                app.name.push('_');
            }
            Arc::new(AppRender::new(Arc::new(app), outcome, root.own.clone()))
        };
        Ok(passed_over.into_iter().filter(|app| !is_of_served_cluster(app)).map(left_out).collect())
    }
}

fn goes_elsewhere(app: &App) -> Diagnostic {
    let destination = &app.application.destination;
    let address = if destination.name.is_empty() { redacted(&destination.server) } else { destination.name.clone() };
    error!("it deploys to `{address}`, and a pattern's render follows only what a cluster's own root sends to it")
        .into_unavailable()
        .hint("to leave it unread on purpose, list it in the setting `skipApps`")
}

/// The warning about those that the user has not skipped.
pub(super) fn warning(unfollowed: &[Arc<AppRender>]) -> Option<Diagnostic> {
    let unread = unfollowed.iter().filter(|app| app.outcome.failure().is_some());
    let names: Vec<&str> = unread.map(|app| app.name()).collect();
    let shown = listed_with(&names, MOST_NAMED, |name| format!("`{name}`"));
    (!names.is_empty()).then(|| {
        warning!("the render leaves out {} for other clusters: {shown}", counted(names.len(), "Application"))
            .note("a pattern's render follows only what a cluster's own root sends to it")
            .hint("to leave them unread on purpose, list them in the setting `skipApps`")
    })
}
