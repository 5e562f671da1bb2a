//! What a change does to a fleet, object by object. Key order and formatting are no change.
//!
//! Each cluster is compared by itself, on any thread. A [`Report`] then keeps each distinct change once, and is
//! written as text, Markdown, JSON or HTML.

mod between;
mod columns;
mod consequences;
mod edited;
mod html;
mod ignore;
mod json;
mod left_out;
mod markdown;
mod objects;
mod outline;
mod overview;
mod sharing;
pub(super) mod text;
mod wording;

use std::cell::LazyCell;
use std::cmp::Reverse;

pub use consequences::Kind;
use consequences::{Consequence, Effects};
use edited::Causes;
pub use edited::{EditedFiles, Sample, TracedChanges};
pub use ignore::Ignored;
use left_out::Uncomparable;
use objects::Action;
use objects::read_object;
pub(super) use objects::{ApplicationDiff, Comparing, Manifests, compare};
pub use sharing::Sharing;
use sharing::{FactNames, GridPosition, Pool, Shared};

use crate::fleet::{
    Cluster, ClusterPair, ClusterRender, Effect, FleetLabels, Reason, Uncompared, counted, listed_with,
};
use crate::inspect::cluster::Examiner;
use crate::model::secrets::Scrubber;
use crate::model::{Code, Diagnostic, FastMap, FastSet, Limits, OrderedMap, Result};

/// Of the changed files that nothing reads, a note names this many.
const MOST_UNREAD_FILES: usize = 10;

/// One cluster, compared.
pub struct ClusterDiff {
    action: Action,
    applications: Vec<ApplicationDiff>,
    fact_names: FactNames,
    /// Each with its column.
    uncompared: Vec<(String, Uncompared)>,
    notes: Vec<String>,
    effects: Effects,
    /// The names of the applications whose traces can explain the changes.
    behind_changes: Vec<String>,
}

/// How two renders are compared.
pub struct Options<'a> {
    pub examiner: Examiner<'a>,
    pub ignored: Ignored,
    pub shows_secrets: bool,
    pub limits: &'a Limits,
}

impl Options<'_> {
    /// Compares two sets of applications. A kind has one scope on both sides: the first of `renders` that knows it decides.
    fn compare<'r>(
        &self,
        before: &[Manifests<'_>],
        after: &[Manifests<'_>],
        renders: impl IntoIterator<Item = &'r ClusterRender>,
        causes: Option<&Causes<'_>>,
    ) -> Result<Vec<ApplicationDiff>> {
        let servers =
            LazyCell::new(|| renders.into_iter().map(|render| self.examiner.server_of(render)).collect::<Vec<_>>());
        let comparing = Comparing {
            read: &|document| read_object(document, self.shows_secrets, self.limits),
            scope_of: &|group, kind| servers.iter().find_map(|server| server.scope_of(group, kind)),
            ignored: &self.ignored,
            causes,
        };
        compare(before, after, &comparing)
    }
}

impl ClusterDiff {
    /// Compares the applications that rendered on both sides, or that only one side has.
    pub fn of(pair: ClusterPair, options: &Options<'_>) -> Result<Self> {
        let ClusterPair { before, after, uncompared, notes, undecided, is_hidden_on_a_side } = pair;
        let left_out: FastSet<&str> = uncompared.iter().map(|one| one.app.name.as_str()).collect();
        let sides = [comparable(before.as_ref(), &left_out), comparable(after.as_ref(), &left_out)];
        let applications = options.compare(&sides[0], &sides[1], after.iter().chain(&before), None)?;

        let mut effects = Effects::default();
        let release = |render: &ClusterRender| render.cluster.facts.text("kubeVersion").to_owned();
        let differs = |one: &ApplicationDiff| !one.changes.is_empty() || one.hidden > 0;
        if let Some(new) = &after
            && (applications.iter().any(differs) || before.as_ref().map(release) != Some(release(new)))
        {
            let old = before.as_ref().map(|old| options.examiner.inventory(old));
            effects = consequences::effects(old.as_ref(), &options.examiner.inventory(new), &left_out);
        }
        for (application, detail) in undecided {
            effects.consequences.push((application, Consequence::of_application(Kind::Unknown, detail)));
        }
        for one in &uncompared {
            if let Effect::Touches(what) = &one.effect {
                let detail = format!("it could not be rendered, and the change touches {what}");
                effects.consequences.push((one.app.name.clone(), Consequence::of_application(Kind::Unknown, detail)));
            }
        }

        let oldest = before.as_ref().or(after.as_ref());
        let newest = after.as_ref().or(before.as_ref());
        let fact_names =
            oldest.zip(newest).map(|(old, new)| FactNames::of(&old.cluster, &new.cluster)).unwrap_or_default();

        let column_of = |name: &str| {
            let in_render = |render: &ClusterRender| Some(render.common_name(render.find(name)?).to_owned());
            after.iter().chain(&before).find_map(in_render).unwrap_or_else(|| name.to_owned())
        };
        let uncompared = uncompared.into_iter().map(|one| (column_of(&one.app.name), one)).collect();
        let action =
            if is_hidden_on_a_side { Action::Changed } else { Action::between(before.is_some(), after.is_some()) };

        let behind_changes = edited::behind_changes(&applications, before.as_ref(), after.as_ref());
        Ok(ClusterDiff { action, applications, fact_names, uncompared, notes, effects, behind_changes })
    }

    /// For a cluster that is on both sides.
    pub(super) fn from_applications(applications: Vec<ApplicationDiff>, cluster: &Cluster) -> ClusterDiff {
        let fact_names = FactNames::of(cluster, cluster);
        ClusterDiff {
            action: Action::Changed,
            applications,
            fact_names,
            uncompared: Vec::new(),
            notes: Vec::new(),
            effects: Effects::default(),
            behind_changes: Vec::new(),
        }
    }
}

fn comparable<'a>(side: Option<&'a ClusterRender>, left_out: &FastSet<&str>) -> Vec<Manifests<'a>> {
    let Some(render) = side else { return Vec::new() };
    render.rendered().filter(|app| !left_out.contains(app.name())).map(|app| Manifests::of(render, app)).collect()
}

/// What a change does to any number of clusters.
#[derive(Default)]
pub struct Report {
    /// What the two sides are called.
    sides: [String; 2],
    /// "cluster", or "case" for a chart.
    noun: &'static str,
    columns: OrderedMap<String, ()>,
    clusters: Vec<Row>,
    pool: Pool,
    left_out: Uncomparable,
    /// Sentences about what was guessed, and about changes that reach no cluster.
    notes: OrderedMap<String, ()>,
    effects: overview::Tally,
    /// How many changed fields the user asked to hide.
    hidden: usize,
    /// The report has no diffs of objects.
    pub is_summary_only: bool,
    /// For naming a set of clusters by its labels.
    pub labels: FleetLabels,
}

struct Row {
    name: String,
    /// `Changed` if it is on both sides, even with no changes.
    action: Action,
    /// By their columns.
    cells: OrderedMap<usize, Cell>,
    /// The applications that were not compared, by their columns.
    left_out: OrderedMap<usize, Reason>,
    /// See [`ClusterDiff::behind_changes`].
    behind_changes: Vec<String>,
}

/// One application on one cluster.
struct Cell {
    application: String,
    action: Action,
    counts: Counts,
    /// For each of its changes in order, the position in the pool.
    shared: Vec<usize>,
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
        self.action != Action::Changed || self.cells.values().any(|cell| !cell.counts.is_zero())
    }

    fn cell(&self, column: usize) -> Option<&Cell> {
        self.cells.get(&column)
    }
}

/// The changes that hit the same applications on the same clusters.
struct Section<'a> {
    places: &'a [GridPosition],
    /// Those of the places, each once and in order.
    columns: Vec<usize>,
    clusters: Vec<usize>,
    changes: Vec<&'a Shared>,
}

impl<'a> Section<'a> {
    fn of(changes: &[&'a Shared]) -> Section<'a> {
        Section::at(&changes[0].places, changes.to_vec())
    }

    fn at(places: &'a [GridPosition], changes: Vec<&'a Shared>) -> Section<'a> {
        let distinct = |part: fn(&GridPosition) -> usize| {
            let mut all: Vec<usize> = places.iter().map(part).collect();
            all.sort_unstable();
            all.dedup();
            all
        };
        Section { places, columns: distinct(|place| place.column), clusters: distinct(|place| place.cluster), changes }
    }

    fn counts(&self) -> Counts {
        self.changes.iter().map(|shared| (shared.change.action, 1)).collect()
    }
}

impl Report {
    pub fn new(sides: [String; 2], noun: &'static str, sharing: Sharing) -> Report {
        Report { sides, noun, pool: Pool::new(sharing), ..Report::default() }
    }

    pub fn add(&mut self, name: &str, mut diff: ClusterDiff) {
        let compared = diff.applications.iter_mut().map(|application| &mut application.column);
        columns::drop_cluster_name(
            name,
            compared.chain(diff.uncompared.iter_mut().map(|(column, _)| column)).collect(),
        );

        let mut row = Row {
            name: name.to_owned(),
            action: diff.action,
            cells: OrderedMap::default(),
            left_out: OrderedMap::default(),
            behind_changes: diff.behind_changes,
        };
        let mut columns = FastMap::default();
        for ApplicationDiff { application, column, namespace, action, changes, hidden } in diff.applications {
            self.hidden += hidden;
            let (index, _) = self.columns.insert_full(column.clone(), ());
            let counts = changes.iter().map(|change| (change.action, 1)).collect();

            let place = GridPosition { cluster: self.clusters.len(), column: index };
            let add = |change| self.pool.add(change, place, &diff.fact_names, (&column, &namespace));
            let shared = changes.into_iter().map(add).collect();
            columns.insert(application.clone(), index);
            row.cells.insert(index, Cell { application, action, counts, shared });
        }

        for (column, uncompared) in diff.uncompared {
            let (column, _) = self.columns.insert_full(column, ());
            row.left_out.extend(uncompared.outcome.reason().map(|reason| (column, reason)));
            self.left_out.add(name, &uncompared);
            columns.insert(uncompared.app.name.clone(), column);
        }

        let place_of =
            |application: &str| Some(GridPosition { cluster: self.clusters.len(), column: *columns.get(application)? });
        for (application, consequence) in diff.effects.consequences {
            if let Some(place) = place_of(&application) {
                let column = self.columns.get_index(place.column).map_or("", |(name, ())| name);
                let fact_names = diff.fact_names.with_application(column, &consequence.namespace);
                self.effects.add(consequence, place, &fact_names, self.pool.sharing);
            }
        }
        for (application, image) in diff.effects.images {
            place_of(&application).into_iter().for_each(|place| self.effects.add_image(image.clone(), place));
        }
        diff.effects.unchecked.into_iter().for_each(|kind| self.effects.add_unchecked(kind));
        self.notes.extend(diff.notes.into_iter().map(|note| (note, ())));
        self.clusters.push(row);
    }

    /// Takes the guesses among a run's warnings into the report, whose reader may never see standard error.
    pub fn add_guesses<'a>(&mut self, warnings: impl Iterator<Item = &'a Diagnostic>) {
        let secrets = Scrubber::of_remembered();
        let guesses = warnings.filter(|warning| warning.code() == Code::Guess);
        self.notes.extend(guesses.map(|guess| (secrets.scrub(guess.message()), ())));
    }

    /// Notes the changed manifests that no application reads. One may belong to a root that was not found.
    pub fn add_unread_files(&mut self, paths: &[&str]) {
        if paths.is_empty() {
            return;
        }
        let named = listed_with(paths, MOST_UNREAD_FILES, |path| format!("`{path}`"));
        self.notes.insert(format!("no application reads {}: {named}", counted(paths.len(), "changed file")), ());
    }

    pub fn has_changes(&self) -> bool {
        self.clusters.iter().any(Row::is_affected) || self.left_out.has_repairs() || !self.effects.is_empty()
    }

    pub fn has_applications(&self) -> bool {
        !self.columns.is_empty()
    }

    fn column_name(&self, column: usize) -> &str {
        self.columns.get_index(column).map_or("", |(name, ())| name)
    }

    /// Over all clusters.
    fn counts(&self) -> Counts {
        self.pool.changes.iter().map(|shared| (shared.change.action, shared.places.len())).collect()
    }

    /// Those that reach the most places first, so that they are the last to be cut.
    fn sections(&self) -> Vec<Section<'_>> {
        let mut changes: Vec<&Shared> = self.pool.changes.iter().collect();
        changes.sort_by_key(|shared| {
            let Shared { places, change, .. } = shared;
            (
                Reverse(places.len()),
                places[0].column,
                places,
                change.action,
                &change.kind,
                &change.namespace,
                &change.name,
            )
        });
        changes.chunk_by(|a, b| a.places == b.places).map(Section::of).collect()
    }
}
