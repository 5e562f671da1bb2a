//! Names the edited lines behind a change: of all the lines that the traces of its fields lead to, those that differ
//! between the two sides.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::objects::{ApplicationDiff, Manifests};
use super::sharing::Shared;
use super::{Options, Report};
use crate::fleet::{App, Cluster, ClusterRender};
use crate::manifests::documents::Document;
use crate::manifests::trace::{FieldTrace, Inner, Step, ValueOrigin, match_items};
use crate::model::{FastMap, FastSet, Place, Result, Source, TreePath, Value};

/// A change names at most this many lines.
const MOST_LINES: usize = 8;
/// A change that more places share is traced in this many of them, evenly spread.
const MOST_TRACED: usize = 16;

/// A line that differs between the two sides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EditedLine {
    /// The line is gone, so its number is that of the old side.
    pub is_removed: bool,
    /// From the repository's root.
    pub file: String,
    pub line: usize,
}

/// The lines of the changed files that differ, by what each side calls those files.
#[derive(Default)]
pub struct EditedFiles {
    old: FastMap<String, Vec<Hunk>>,
    new: FastMap<String, Vec<Hunk>>,
}

/// Which places of the changes to trace.
#[derive(Clone, Copy)]
pub enum Sample<'a> {
    /// The first of each change.
    First,
    /// Further ones, for each change whose causes so far are not all the lines that were edited.
    Further(&'a EditedFiles),
}

/// One edited line, by its bytes on one side.
struct Hunk {
    bytes: Range<usize>,
    /// For an old line that was rewritten, this is the line that took its place.
    line: EditedLine,
}

impl EditedFiles {
    pub fn of(old_root: &TreePath, new_root: &TreePath, paths: &[String]) -> EditedFiles {
        let mut files = EditedFiles::default();
        for path in paths {
            let read = |root: &TreePath| root.join(path).and_then(|file| file.source());
            let [old, new] = [old_root, new_root].map(|root| read(root).unwrap_or_else(|_| Source::new("", "")));
            files.add(path, &old, &new);
        }
        files
    }

    /// Each line that can be named as a cause, once.
    fn lines(&self) -> BTreeSet<&EditedLine> {
        self.old.values().chain(self.new.values()).flatten().map(|hunk| &hunk.line).collect()
    }

    fn add(&mut self, path: &str, old: &Source, new: &Source) {
        let [old_lines, new_lines] = [old, new].map(|source| source.bytes.lines_with_terminator().collect::<Vec<_>>());
        let [old_contents, new_contents] =
            [&old_lines, &new_lines].map(|lines| lines.iter().map(|line| line.trim_ascii_end()).collect::<Vec<_>>());
        let hunk = |source: &Source, text: &[u8], is_removed: bool, line: usize| {
            let start = text.as_ptr().addr() - source.bytes.as_ptr().addr();
            let says_something = !matches!(text.trim_ascii(), [] | [b'#', ..]);
            says_something.then(|| Hunk {
                bytes: start..start + text.len(),
                line: EditedLine { is_removed, file: path.to_owned(), line: line + 1 },
            })
        };
        for (tag, olds, news) in
            capture_diff_slices(Algorithm::Myers, &old_contents, &new_contents).iter().map(|step| step.as_tag_tuple())
        {
            if tag == DiffTag::Equal {
                continue;
            }
            for (index, line) in olds.clone().enumerate() {
                let successor = news.clone().nth(index).filter(|_| olds.len() == news.len());
                let found = hunk(old, old_lines[line], successor.is_none(), successor.unwrap_or(line));
                self.old.entry(old.name.clone()).or_default().extend(found);
            }
            let added = news.filter_map(|line| hunk(new, new_lines[line], false, line));
            self.new.entry(new.name.clone()).or_default().extend(added);
        }
    }
}

/// One side of a cluster, as far as it tells which lines were edited.
#[derive(Clone, Copy)]
struct Side<'a> {
    files: &'a FastMap<String, Vec<Hunk>>,
    cluster: &'a Cluster,
}

impl Side<'_> {
    /// The edited lines of a place, and with `has_block` of all that is indented below it.
    fn lines(&self, place: Option<&Place>, has_block: bool, found: &mut Vec<EditedLine>) {
        let Some((place, hunks)) = place.and_then(|place| Some((place, self.files.get(&place.source.name)?))) else {
            return;
        };
        let end = if has_block { end_of_block(place) } else { place.range.end.max(place.range.start + 1) };
        let first = hunks.partition_point(|hunk| hunk.bytes.end <= place.range.start);
        let inside = hunks[first..].iter().take_while(|hunk| hunk.bytes.start < end);
        found.extend(inside.take(MOST_LINES).map(|hunk| hunk.line.clone()));
    }

    fn lines_of_keys(&self, origins: &[Arc<ValueOrigin>], has_block: bool, found: &mut Vec<EditedLine>) {
        for ValueOrigin { key, origin } in origins.iter().map(Arc::as_ref) {
            let place = origin.place();
            self.lines(place.as_ref(), has_block, found);

            // A fact reaches a chart as a parameter, which no file holds, or through a templated values file.
            let line = place.as_ref().map(|place| &place.source.bytes[place.whole_line().range]).unwrap_or_default();
            for (name, fact) in self.cluster.facts.iter() {
                let is_parameter =
                    matches!(&key[..], [Step::Key(global), Step::Key(own)] if *global == "global" && *own == *name);
                if is_parameter || (line.contains_str("{{") && line.contains_str(name)) {
                    self.lines(fact.origin.span().place().as_ref(), true, found);
                }
            }
        }
    }

    /// The edited lines that gave a field its content.
    fn content(&self, field: &FieldTrace, found: &mut Vec<EditedLine>) {
        field.for_each_leaf(&mut Vec::new(), &mut |_, leaf| {
            self.lines(leaf.place.as_ref(), true, found);
            self.lines_of_keys(&leaf.reasons.values, true, found);
            leaf.edits.iter().for_each(|edit| self.lines(edit.place.as_ref(), true, found));
        });
    }

    /// The edited lines that decided about a field.
    fn conditions(&self, field: &FieldTrace, found: &mut Vec<EditedLine>) {
        self.lines(field.caller.as_ref(), false, found);
        field.reasons.tests.iter().for_each(|test| self.lines(test.place.as_ref(), false, found));
        self.lines_of_keys(&field.reasons.conditions, false, found);
    }
}

/// Where the lines end that are indented below the line of a place.
fn end_of_block(place: &Place) -> usize {
    let line = place.whole_line().range;
    let indent_of = |text: &[u8]| text.len() - text.trim_ascii_start().len();
    let own = &place.source.bytes[line.clone()];
    // A list may stand at the indentation of its key.
    let opens_list = own.trim_ascii_end().ends_with(b":") && !own.trim_ascii_start().starts_with(b"-");
    let is_inside = |text: &&[u8]| match text.trim_ascii_start() {
        [] => true,
        [b'-', b' ', ..] if opens_list => indent_of(text) >= indent_of(own),
        _ => indent_of(text) > indent_of(own),
    };
    let below = place.source.bytes[line.end..].lines_with_terminator().take_while(is_inside);
    (line.end + below.map(<[u8]>::len).sum::<usize>()).max(place.range.end)
}

/// Finds the edited lines behind the changes of one cluster.
pub struct Causes<'a> {
    old: Side<'a>,
    new: Side<'a>,
}

/// A field on one side: its value, and its trace.
type Traced<'a> = (&'a Value, &'a FieldTrace);

impl<'a> Causes<'a> {
    pub fn new(files: &'a EditedFiles, old: &'a Cluster, new: &'a Cluster) -> Causes<'a> {
        Causes { old: Side { files: &files.old, cluster: old }, new: Side { files: &files.new, cluster: new } }
    }

    /// The lines behind the change of one object, which is given with its document on each side that has it.
    pub fn of_object(&self, was: Option<(&Value, &Document)>, is: Option<(&Value, &Document)>) -> Vec<EditedLine> {
        let [was, is] =
            [was, is].map(|side| side.and_then(|(value, document)| Some((value, &**document.trace.as_deref()?))));
        let mut found = Vec::new();
        self.field(was, is, &mut found);
        let mut lines = settle(found);
        if was.is_none() || is.is_none() {
            // All the lines of an object that comes or goes say no more than its first.
            lines.dedup_by(|later, first| later.file == first.file);
        }
        lines
    }

    fn field(&self, was: Option<Traced<'_>>, is: Option<Traced<'_>>, found: &mut Vec<EditedLine>) {
        let (Some((old, old_trace)), Some((new, new_trace))) = (was, is) else { return self.whole(was, is, found) };
        match (old, new, &old_trace.inner, &new_trace.inner) {
            _ if old == new => {}
            (Value::Map(old), Value::Map(new), Inner::Map(old_fields), Inner::Map(new_fields)) => {
                let [olds, news] = [old_fields, new_fields]
                    .map(|fields| fields.iter().map(|(name, field)| (name, &**field)).collect::<FastMap<_, _>>());
                for name in new.keys().chain(old.keys().filter(|name| !new.contains(name))) {
                    let was = old.get(name).zip(olds.get(name).copied());
                    self.below(was, new.get(name).zip(news.get(name).copied()), new_trace, found);
                }
            }
            (Value::List(old), Value::List(new), Inner::List(old_fields), Inner::List(new_fields)) => {
                let matches = match_items(old, new);
                let old_item = |position: usize| Some((&old[position], &**old_fields.get(position)?));
                for ((item, trace), position) in new.iter().zip(new_fields).zip(&matches) {
                    self.below(position.and_then(old_item), Some((item, trace)), new_trace, found);
                }
                let kept: FastSet<usize> = matches.into_iter().flatten().collect();
                for position in (0..old.len()).filter(|position| !kept.contains(position)) {
                    self.below(old_item(position), None, new_trace, found);
                }
            }
            _ => self.whole(was, is, found),
        }
    }

    /// A field that is gone may have been removed by a patch, which its holder then names.
    fn below(&self, was: Option<Traced<'_>>, is: Option<Traced<'_>>, holder: &FieldTrace, found: &mut Vec<EditedLine>) {
        if is.is_none() {
            holder.edits.iter().for_each(|edit| self.new.lines(edit.place.as_ref(), true, found));
        }
        self.field(was, is, found);
    }

    /// For a field that comes, goes or gets another content. The new side's lines say more than the old one's.
    fn whole(&self, was: Option<Traced<'_>>, is: Option<Traced<'_>>, found: &mut Vec<EditedLine>) {
        let before = found.len();
        let sides = [(self.new, is), (self.old, was)];
        let sides = || sides.iter().filter_map(|(side, field)| Some((side, (*field)?.1)));
        let comes_or_goes = was.is_none() || is.is_none();
        for asks_conditions in [comes_or_goes, !comes_or_goes] {
            for (side, field) in sides() {
                if found.len() == before {
                    if asks_conditions { side.conditions(field, found) } else { side.content(field, found) }
                }
            }
        }
    }
}

/// The names of the applications whose traces can explain the changes of one cluster: those that change, and each
/// parent through which an edit has reached one of their Applications.
pub(super) fn behind_changes(
    applications: &[ApplicationDiff],
    before: Option<&ClusterRender>,
    after: Option<&ClusterRender>,
) -> Vec<String> {
    let changed: FastSet<&str> =
        applications.iter().filter(|one| !one.changes.is_empty()).map(|one| one.application.as_str()).collect();
    if changed.is_empty() {
        return Vec::new();
    }

    fn apps_of(side: Option<&ClusterRender>) -> impl Iterator<Item = &App> {
        side.into_iter().flat_map(|render| &render.applications).map(|render| &*render.app)
    }
    let mut names = Vec::new();
    for (side, other_side) in [(after, before), (before, after)] {
        let others: FastMap<&str, &App> =
            apps_of(other_side).flat_map(App::lineage).map(|app| (app.name.as_str(), app)).collect();
        let is_edited = |app: &App| {
            others.get(app.name.as_str()).is_none_or(|other| other.application.object != app.application.object)
        };
        for app in apps_of(side).filter(|app| changed.contains(app.name.as_str())) {
            let parents = app.lineage().take_while(|one| is_edited(one)).filter_map(|one| one.parent.as_deref());
            names.extend(std::iter::once(app).chain(parents).map(|one| one.name.clone()));
        }
    }
    names
}

/// The changes of one cluster, each with its causes.
pub struct TracedChanges(Vec<ApplicationDiff>);

impl TracedChanges {
    /// Compares the applications that are among `traced` once more. The old side comes first.
    pub fn of(
        [before, after]: &[Option<ClusterRender>; 2],
        traced: &FastSet<String>,
        edited: &EditedFiles,
        options: &Options<'_>,
    ) -> Result<TracedChanges> {
        let Some((old, new)) = before.as_ref().or(after.as_ref()).zip(after.as_ref().or(before.as_ref())) else {
            return Ok(TracedChanges(Vec::new()));
        };
        let [was, is] = [before, after].map(|side| {
            let manifests = side.iter().flat_map(|render| render.rendered().map(|app| Manifests::of(render, app)));
            manifests.filter(|one| traced.contains(one.application)).collect::<Vec<_>>()
        });
        let causes = Causes::new(edited, &old.cluster, &new.cluster);
        options.compare(&was, &is, [new, old], Some(&causes)).map(TracedChanges)
    }
}

impl Report {
    /// The names of the applications whose traces explain the changes, on all the clusters that may be traced.
    pub fn applications_to_trace(&self) -> FastSet<String> {
        let clusters: FastSet<usize> = self.pool.changes.iter().flat_map(spread_over_places).collect();
        clusters.into_iter().flat_map(|cluster| &self.clusters[cluster].behind_changes).cloned().collect()
    }

    /// The names of the clusters on which to look for causes.
    pub fn clusters_to_trace(&self, sample: Sample<'_>) -> FastSet<String> {
        let changes = self.pool.changes.iter();
        let clusters: FastSet<usize> = match sample {
            Sample::First => changes.map(|shared| shared.places[0].cluster).collect(),
            Sample::Further(edited) => {
                let edited_lines = edited.lines().len();
                changes
                    .filter(|shared| shared.change.causes.len() < edited_lines)
                    .flat_map(spread_over_places)
                    .collect()
            }
        };
        clusters.into_iter().map(|cluster| self.clusters[cluster].name.clone()).collect()
    }

    /// Takes the causes from a second comparison of a cluster, which was traced.
    pub fn add_causes(&mut self, name: &str, TracedChanges(applications): TracedChanges) {
        let Some(row) = self.clusters.iter().find(|row| row.name == name) else { return };
        for application in applications {
            let cell = row.cells.values().find(|cell| cell.application == application.application);
            let Some(cell) = cell.filter(|cell| cell.shared.len() == application.changes.len()) else { continue };
            for (position, mut traced) in cell.shared.iter().zip(application.changes) {
                let known = &mut self.pool.changes[*position].change.causes;
                traced.causes.append(known);
                *known = settle(traced.causes);
            }
        }
    }
}

/// The clusters of at most [`MOST_TRACED`] of a change's places, from the first on.
fn spread_over_places(shared: &Shared) -> impl Iterator<Item = usize> {
    shared.places.iter().step_by(shared.places.len().div_ceil(MOST_TRACED)).map(|place| place.cluster)
}

/// The first few of the lines, each once.
fn settle(mut lines: Vec<EditedLine>) -> Vec<EditedLine> {
    lines.sort();
    lines.dedup();
    lines.truncate(MOST_LINES);
    lines
}

/// The lines as a phrase, such as "a.yaml:1, values.yaml:3,4".
pub fn phrase(lines: &[EditedLine]) -> String {
    let of_file = |lines: &[EditedLine]| {
        let numbers: Vec<String> = lines.iter().map(|line| line.line.to_string()).collect();
        format!("{}:{}{}", lines[0].file, numbers.join(","), if lines[0].is_removed { " (removed)" } else { "" })
    };
    let files = lines.chunk_by(|one, other| one.file == other.file && one.is_removed == other.is_removed);
    files.map(of_file).collect::<Vec<_>>().join(", ")
}
