//! Explanations as text for a person, with colours that the command line may strip, and as JSON.

use clap::builder::styling::{AnsiColor, Style};

use super::history::{Change, Influence};
use super::layers::{Kind, Layer};
use super::{Explanation, Subject};
use crate::fleet::counted;
use crate::formats::json::on_one_line;
use crate::inspect::escape::visible;
use crate::inspect::key::Key;
use crate::inspect::reporting::with_place;
use crate::model::{Map, Value};

const FORMAT_VERSION: i64 = 1;
/// A longer value is cut in a table.
const WIDEST_VALUE: usize = 48;

pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const PLAIN: Style = Style::new();
const WINNING: Style = AnsiColor::Green.on_default().bold();
const DELETING: Style = AnsiColor::Red.on_default().bold();

pub(super) fn brief(value: &Value) -> String {
    let text = on_one_line(value);

    match (text.char_indices().nth(WIDEST_VALUE), value) {
        (None, _) => text,
        (_, Value::Map(map)) => format!("{{{}}}", counted(map.len(), "key")),
        (_, Value::List(items)) => format!("[{}]", counted(items.len(), "item")),
        (Some((end, _)), _) => format!("{}…", &text[..end]),
    }
}

/// A file of a packaged chart from the archive's name on, since the way to a mirror or the cache tells nothing.
pub(super) fn short_path(path: &str) -> String {
    let start = path.find(".tgz/").and_then(|end| path[..end].rfind('/'));
    path[start.map_or(0, |slash| slash + 1)..].to_owned()
}

/// Appends a heading and aligned rows, if there are any rows.
pub(super) fn table(out: &mut String, heading: &str, rows: Vec<(Style, Vec<String>)>) {
    if rows.is_empty() {
        return;
    }
    *out += &format!("\n{heading}\n");
    let width = |column: usize| rows.iter().filter_map(|(_, row)| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    for (style, row) in &rows {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let line: String = cells.map(|(cell, width)| format!("  {:width$}", visible(cell))).collect();
        *out += &format!("{style}{}{style:#}\n", line.trim_end());
    }
}

impl Layer {
    /// The one key that a parameter sets, with its value.
    fn assigned(&self) -> Option<&Value> {
        Key::parse(&self.name).ok().filter(|_| self.is_parameter())?.find(&self.values)
    }

    fn to_json(&self) -> Map {
        Map::new().with("kind", self.kind.name()).with("name", &self.name)
    }
}

impl Change<'_> {
    /// `file:line`, or what else there is to say.
    pub(super) fn source(&self) -> String {
        match self.origin.place() {
            Some(place) => short_path(&place.to_string()),
            None if self.layer.is_parameter() => self.layer.remark.clone(),
            None => self.layer.name.clone(),
        }
    }

    pub(super) fn row(&self) -> (Style, Vec<String>) {
        let (style, marker, verdict) = match self.influence {
            Influence::Overridden => (FAINT, " ", ""),
            Influence::Merged => (PLAIN, "+", "merged"),
            Influence::Wins => (WINNING, ">", "wins"),
            Influence::Deletes => (DELETING, ">", "deletes it"),
        };
        let value = match &self.above {
            Some(above) => format!("{above} = {}", brief(&self.value)),
            None => brief(&self.value),
        };
        let remark = if self.origin.is_in_file() { self.layer.remark.as_str() } else { "" };
        let note = match (verdict, remark) {
            (only, "") | ("", only) => only.to_owned(),
            _ => format!("{verdict} ({remark})"),
        };
        (style, vec![format!("{marker} {}", self.source()), value, note])
    }

    pub(super) fn to_json(&self) -> Map {
        let above = self.above.as_ref().map_or(Value::Null, |above| above.to_string().into());
        let about = with_place(self.layer.to_json(), self.origin.place().as_ref()).with("value", self.value.clone());
        about.with("outcome", self.influence.name()).with("replaces", above)
    }
}

impl Subject {
    pub(super) fn title(&self) -> String {
        match &self.application {
            Some(name) => format!("the application `{name}` on the cluster `{}`", self.cluster),
            None => format!("the cluster `{}`", self.cluster),
        }
    }

    fn json_head(&self) -> Map {
        let application = self.application.as_ref().map_or(Value::Null, Value::from);
        Map::new().with("formatVersion", FORMAT_VERSION).with("cluster", &self.cluster).with("application", application)
    }

    /// Without those that set nothing, such as the empty inline values of a Validated Pattern.
    fn listed_layers(&self) -> impl Iterator<Item = &Layer> {
        let is_empty = |layer: &Layer| layer.values.as_map().is_some_and(|map| map.values().all(Value::is_null));
        self.layers.iter().filter(move |layer| layer.kind != Kind::Inline || !is_empty(layer) || layer.is_assignment)
    }

    pub fn layers_as_text(&self) -> String {
        let mut out = format!("{STRONG}The layers of {}{STRONG:#}\n", visible(self.title()));
        let whole = |layer: &Layer| match layer.kind {
            Kind::Absent => (FAINT, vec![layer.name.clone(), "absent".into()]),
            _ => (PLAIN, vec![short_path(&layer.name), layer.remark.replacen("default", "defaults", 1)]),
        };
        let single = |layer: &Layer| {
            let place = layer.origin.place().map(|place| format!(", {place}")).unwrap_or_default();
            let value = layer.assigned().map(brief).unwrap_or_default();
            (PLAIN, vec![layer.name.clone(), value, format!("{}{place}", layer.remark)])
        };
        let layers: Vec<&Layer> = self.listed_layers().collect();
        for (position, run) in layers.chunk_by(|a, b| a.is_parameter() == b.is_parameter()).enumerate() {
            let (heading, rows) = match (run[0].is_parameter(), position) {
                (true, _) => ("Then single keys:", run.iter().map(|layer| single(layer)).collect()),
                (false, 0) => ("Lowest first:", run.iter().map(|layer| whole(layer)).collect()),
                (false, _) => ("Then:", run.iter().map(|layer| whole(layer)).collect()),
            };
            table(&mut out, heading, rows);
        }
        out
    }

    pub fn layers_as_json(&self) -> Value {
        let layer = |layer: &Layer| match layer.assigned() {
            Some(value) => with_place(layer.to_json(), layer.origin.place().as_ref()).with("value", value.clone()),
            None => layer.to_json(),
        };
        self.json_head().with("layers", self.listed_layers().map(layer).collect::<Value>()).into()
    }
}

impl Explanation<'_> {
    pub fn to_text(&self) -> String {
        let verdict = match self.value {
            None => "is not set".into(),
            Some(Value::Map(_)) if !self.leaves.is_empty() => "is a map".into(),
            Some(value) => format!("= {}", on_one_line(value)),
        };
        let headline = visible(format!("{} {verdict}", self.key));
        let title = visible(self.subject.title());
        let mut out = format!("{STRONG}{headline}{STRONG:#}\nfor {title}\n");
        if self.value.is_some() && self.changes.is_empty() {
            out += "\nNo layer sets it: the chart takes it from a subchart, by `import-values`.\n";
        }
        table(&mut out, "Set by, lowest layer first:", self.changes.iter().map(Change::row).collect());
        let leaf = |(key, change): &(Key, Change<'_>)| {
            (PLAIN, vec![Key(key.0[self.key.0.len()..].to_vec()).to_string(), brief(&change.value), change.source()])
        };
        table(&mut out, "It holds:", self.leaves.iter().map(leaf).collect());
        let differing = self
            .differing
            .iter()
            .map(|one| (PLAIN, vec![one.application.clone(), brief(&one.value), one.source.clone()]));
        table(&mut out, "These applications see another value (ask with --app):", differing.collect());
        let absent = self.subject.absent.iter().map(|file| (FAINT, vec![file.to_string()]));
        table(&mut out, "Looked for, and absent:", absent.collect());
        out
    }

    pub fn to_json(&self) -> Value {
        let leaf = |(key, change): &(Key, Change<'_>)| {
            with_place(change.layer.to_json(), change.origin.place().as_ref())
                .with("key", key.to_string())
                .with("value", change.value.clone())
        };
        let differing =
            self.differing.iter().map(|one| Map::new().with("name", &one.application).with("value", one.value.clone()));
        (self.subject.json_head())
            .with("key", self.key.to_string())
            .with("isSet", self.value.is_some())
            .with("value", self.value.cloned().unwrap_or_default())
            .with("layers", self.changes.iter().map(Change::to_json).collect::<Value>())
            .with("leaves", self.leaves.iter().map(leaf).collect::<Value>())
            .with("differingApplications", differing.collect::<Value>())
            .with("absentFiles", self.subject.absent.iter().map(ToString::to_string).collect::<Value>())
            .into()
    }
}
