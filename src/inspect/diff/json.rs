//! A report for programs. Fields may be added within a format version; none is removed or changes its meaning.

use super::edited::EditedLine;
use super::objects::Action;
use super::outline::Field;
use super::sharing::{GridPosition, Shared};
use super::{Cell, Counts, Report, Row};
use crate::fleet::{Cause, Effect};
use crate::formats::json;
use crate::model::{Map, Result, Value};

const FORMAT_VERSION: i64 = 1;

impl Report {
    pub fn to_json(&self) -> Result<Vec<u8>> {
        let changes = self.sections().into_iter().flat_map(|section| section.changes).filter(|_| !self.is_summary_only);
        let report = Map::for_struct()
            .with("formatVersion", FORMAT_VERSION)
            .with("from", &self.sides[0])
            .with("to", &self.sides[1])
            .with("objects", counts(self.counts()))
            .with("consequences", self.consequences_to_json())
            .with("unchecked", self.unchecked_to_json())
            .with("images", self.images_to_json())
            .with("hiddenFields", self.hidden as i64)
            .with("clusters", self.clusters.iter().map(cluster).collect::<Value>())
            .with("changes", changes.map(|shared| self.change(shared)).collect::<Value>())
            .with("isComplete", self.left_out.all.is_empty())
            .with("leftOut", self.left_out.causes().map(|(effect, cause)| left_out(effect, cause)).collect::<Value>())
            .with("notes", self.notes.keys().collect::<Value>());
        json::to_document(&report.into())
    }

    pub(super) fn places_to_json(&self, places: &[GridPosition]) -> Value {
        let place = |place: &GridPosition| {
            let row = &self.clusters[place.cluster];
            let application = row.cell(place.column).map_or(self.column_name(place.column), |cell| &cell.application);
            Map::for_struct().with("cluster", &row.name).with("application", application)
        };
        places.iter().map(place).collect()
    }

    fn change(&self, Shared { change, places, .. }: &Shared) -> Map {
        let lines = change.outline.lines.iter().map(|line| format!("{} {}\n", line.sign.symbol(), line.text));
        let entry = Map::for_struct()
            .with("action", change.action.word())
            .with("apiVersion", &change.api_version)
            .with("kind", &change.kind)
            .with("namespace", &change.namespace)
            .with("name", &change.name)
            .with("places", self.places_to_json(places))
            .with("fields", change.outline.fields.iter().map(field).collect::<Value>())
            .with("causes", change.causes.iter().map(cause).collect::<Value>())
            .with("diff", lines.collect::<String>());
        if change.unwatched.is_empty() {
            entry
        } else {
            entry.with("ignoreDifferences", change.unwatched.iter().collect::<Value>())
        }
    }
}

fn cause(EditedLine { is_removed, file, line }: &EditedLine) -> Map {
    Map::for_struct().with("file", file).with("line", *line as i64).with("isRemoved", *is_removed)
}

fn counts(counts: Counts) -> Map {
    Action::ALL.iter().fold(Map::for_struct(), |map, action| map.with(action.word(), counts.of(*action) as i64))
}

fn status(action: Action, is_affected: bool) -> &'static str {
    if action == Action::Changed && !is_affected { "unchanged" } else { action.word() }
}

fn cluster(row: &Row) -> Map {
    let application = |cell: &Cell| {
        let status = status(cell.action, !cell.counts.is_zero());
        Map::for_struct().with("name", &cell.application).with("status", status).with("objects", counts(cell.counts))
    };
    Map::for_struct()
        .with("name", &row.name)
        .with("status", status(row.action, row.is_affected()))
        .with("applications", row.cells.values().map(application).collect::<Value>())
        .with("leftOut", row.left_out.len() as i64)
}

fn left_out(effect: &Effect, cause: &Cause) -> Map {
    let touched = if let Effect::Touches(what) = effect { what.into() } else { Value::Null };
    cause.to_json().with("effect", effect.name()).with("touched", touched)
}

/// A side on which the field is absent has no key, since null is a value.
fn field(Field { pointer, before, after }: &Field) -> Map {
    let sides = [("before", before), ("after", after)].into_iter().filter_map(|(key, side)| Some((key, side.clone()?)));
    sides.fold(Map::for_struct().with("path", pointer), |map, (key, value)| map.with(key, value))
}
