//! What a change does to a fleet, object by object. Key order and formatting are no change.
//!
//! Each cluster is compared by itself, on any thread. A [`Report`] then keeps each distinct change once, and is
//! written as text, Markdown, JSON or HTML.

mod html;
mod json;
mod markdown;
mod objects;
mod outline;
mod sharing;
pub(super) mod text;
mod wording;

use std::cmp::Reverse;

use objects::Action;
pub(super) use objects::{ApplicationDiff, compare, read_object};
pub use sharing::Sharing;
use sharing::{Pool, Shared, StandIns};
pub use wording::counted;

use super::subject::{Manifests, Snapshot};
use crate::model::{Limits, OrderedMap, Result};
use crate::patterns::facts::Facts;

/// One cluster, compared.
pub struct ClusterDiff {
    action: Action,
    applications: Vec<ApplicationDiff>,
    stand_ins: StandIns,
}

impl ClusterDiff {
    /// A side is `None` if the cluster is not on it.
    pub fn of(
        before: Option<&Snapshot>,
        after: Option<&Snapshot>,
        shows_secrets: bool,
        limits: &Limits,
    ) -> Result<Self> {
        fn applications(side: Option<&Snapshot>) -> &[Manifests] {
            side.map_or(&[], |snapshot| &snapshot.applications)
        }
        let read = |document: &_| read_object(document, shows_secrets, limits);
        let sides = before.or(after).zip(after.or(before));
        Ok(ClusterDiff {
            action: Action::between(before.is_some(), after.is_some()),
            applications: compare(applications(before), applications(after), &read)?,
            stand_ins: sides.map(|(before, after)| StandIns::of(&before.facts, &after.facts)).unwrap_or_default(),
        })
    }

    /// For a cluster that is on both sides.
    pub(super) fn from_applications(applications: Vec<ApplicationDiff>, facts: &Facts) -> ClusterDiff {
        ClusterDiff { action: Action::Changed, applications, stand_ins: StandIns::of(facts, facts) }
    }
}

#[derive(Default)]
pub struct Report {
    /// What the two sides are called.
    sides: [String; 2],
    /// "cluster", or "case" for a chart.
    noun: &'static str,
    columns: OrderedMap<String, ()>,
    clusters: Vec<Row>,
    pool: Pool,
}

struct Row {
    name: String,
    /// `Changed` if it is on both sides, even with no changes.
    action: Action,
    cells: Vec<Cell>,
}

/// One application on one cluster.
struct Cell {
    column: usize,
    application: String,
    action: Action,
    counts: Counts,
}

/// Objects, by what happens to them.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts([usize; 3]);

impl Counts {
    fn of(self, action: Action) -> usize {
        self.0[action as usize]
    }

    fn is_zero(self) -> bool {
        self == Counts::default()
    }
}

impl FromIterator<(Action, usize)> for Counts {
    fn from_iter<I: IntoIterator<Item = (Action, usize)>>(parts: I) -> Counts {
        let mut counts = Counts::default();
        parts.into_iter().for_each(|(action, count)| counts.0[action as usize] += count);
        counts
    }
}

impl Row {
    fn is_affected(&self) -> bool {
        self.action != Action::Changed || self.cells.iter().any(|cell| !cell.counts.is_zero())
    }

    fn cell(&self, column: usize) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.column == column)
    }
}

/// The changes to one application that hit the same clusters.
struct Section<'a> {
    column: usize,
    clusters: &'a [usize],
    changes: Vec<&'a Shared>,
}

impl Section<'_> {
    fn counts(&self) -> Counts {
        self.changes.iter().map(|shared| (shared.change.action, 1)).collect()
    }
}

impl Report {
    pub fn new(sides: [String; 2], noun: &'static str, sharing: Sharing) -> Report {
        Report { sides, noun, columns: OrderedMap::default(), clusters: Vec::new(), pool: Pool::new(sharing) }
    }

    pub fn add(&mut self, name: &str, diff: ClusterDiff) {
        let mut cells = Vec::new();
        for ApplicationDiff { application, column, action, changes } in diff.applications {
            let (column, _) = self.columns.insert_full(column, ());
            let counts = changes.iter().map(|change| (change.action, 1)).collect();
            changes.into_iter().for_each(|change| self.pool.add(change, self.clusters.len(), column, &diff.stand_ins));
            cells.push(Cell { column, application, action, counts });
        }
        self.clusters.push(Row { name: name.to_owned(), action: diff.action, cells });
    }

    pub fn has_changes(&self) -> bool {
        self.clusters.iter().any(Row::is_affected)
    }

    pub fn has_applications(&self) -> bool {
        !self.columns.is_empty()
    }

    fn column_name(&self, column: usize) -> &str {
        self.columns.get_index(column).map_or("", |(name, ())| name)
    }

    /// Over all clusters.
    fn counts(&self) -> Counts {
        self.pool.changes.iter().map(|shared| (shared.change.action, shared.clusters.len())).collect()
    }

    /// Those that reach the most clusters first, so that they are the last to be cut.
    fn sections(&self) -> Vec<Section<'_>> {
        let mut changes: Vec<&Shared> = self.pool.changes.iter().collect();
        changes.sort_by_key(|shared| {
            let Shared { column, clusters, change, .. } = shared;
            (Reverse(clusters.len()), column, clusters, change.action, &change.kind, &change.namespace, &change.name)
        });
        let runs = changes.chunk_by(|a, b| a.column == b.column && a.clusters == b.clusters);
        runs.map(|run| Section { column: run[0].column, clusters: &run[0].clusters, changes: run.to_vec() }).collect()
    }
}
