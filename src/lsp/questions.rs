//! What the editor can ask about the key or the line at its cursor, answered from the traces of the whole fleet.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::Project;
use super::cursor::Cursor;
use super::protocol::file_of;
use crate::argocd::ChartUse;
use crate::fleet::{AppRender, ClusterRender, Fleet, Member, for_each_member};
use crate::helm::Chart;
use crate::inspect::escape::visible;
use crate::inspect::explain::{Inquiry, Setting, Use, uses_in};
use crate::inspect::key::{Key, Step};
use crate::model::{Map, OrderedMap, Place, Result, Text, TreePath, Value};
use crate::system::disk;
use crate::system::unsaved::Unsaved;
use crate::templating::observer::ITEM;

/// The requests that the server answers, after `textDocument/`.
pub const ALL: [&str; 4] = ["hover", "definition", "references", "completion"];

/// A hover lists this many of anything.
const MOST_LISTED: usize = 12;
/// The protocol's number for a completion that is a property.
const PROPERTY: u8 = 10;

/// Every cluster of a repository, rendered with its traces.
pub struct Analysis {
    fleet: Fleet,
    clusters: Vec<(Member, ClusterRender)>,
}

/// A release that an open file has a part in.
struct ReleaseOfFile<'a> {
    member: &'a Member,
    render: &'a ClusterRender,
    app: &'a AppRender,
    used: &'a ChartUse,
    /// Where the file's keys lie in the release's values: below a subchart's name, or below `global` for facts.
    prefix: Vec<Step>,
}

impl ReleaseOfFile<'_> {
    /// A key of the file, as the release's values have it. `global` is the same for every subchart.
    fn key(&self, in_file: &Key) -> Key {
        let is_global = matches!(in_file.0.first(), Some(Step::Key(name)) if *name == "global");
        if is_global { in_file.clone() } else { Key([&self.prefix[..], &in_file.0[..]].concat()) }
    }
}

fn is_file(path: &TreePath, file: &Path) -> bool {
    disk::current_path().is_ok_and(|current| current.join(path.to_string()) == file)
}

/// The names that lead to the chart or subchart whose `values.yaml` or template the file is.
fn prefix_in(chart: &Chart, file: &Path) -> Option<Vec<Step>> {
    let in_subchart = chart
        .named_subcharts()
        .into_iter()
        .find_map(|(name, subchart)| Some([vec![Step::Key(name.into())], prefix_in(subchart, file)?].concat()));
    in_subchart.or_else(|| {
        let described_in = file_of(&chart.metadata.written.origin("name").place()?)?;
        let inside = file.strip_prefix(described_in.parent()?).ok()?;
        (inside == Path::new("values.yaml") || inside.starts_with("templates")).then(Vec::new)
    })
}

/// Text as code in Markdown. Editors show no HTML, so a backtick in it becomes a quote.
fn code(text: &str) -> String {
    format!("`{}`", visible(text).replace('`', "'"))
}

/// Some of the items, and the number of the rest.
fn listed(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let rest = items.len().saturating_sub(MOST_LISTED);
    let more = (rest > 0).then(|| format!("and {rest} more"));
    items.take(MOST_LISTED).chain(more).collect::<Vec<_>>().join(separator)
}

impl Analysis {
    pub fn of(project: &dyn Project, folder: &Path, unsaved: Unsaved) -> Result<Analysis> {
        let fleet = project.open(folder, unsaved)?;
        let mut clusters = Vec::new();
        let keep = |member: &Member, render| {
            clusters.push((member.clone(), render));
            Ok(())
        };
        for_each_member(&project.members(&fleet)?, |member| Ok(fleet.render(member, None)), keep)?;
        Ok(Analysis { fleet, clusters })
    }

    /// The releases that read a file: as a values file, as a part of their chart, or as their cluster's facts.
    fn releases(&self, file: &Path) -> Vec<ReleaseOfFile<'_>> {
        let facts_files = self.fleet.repository.cluster_files().unwrap_or_default();
        let described = facts_files.iter().find(|facts| is_file(&facts.file, file)).map(|facts| &facts.name);

        let mut releases = Vec::new();
        for (member, render) in &self.clusters {
            for app in render.applications.iter().map(Arc::as_ref) {
                for used in &app.uses.charts {
                    let as_facts = || (described == Some(&member.name)).then(|| vec![Step::Key("global".into())]);
                    let as_layer = || used.values.files().any(|layer| is_file(layer, file)).then(Vec::new);
                    if let Some(prefix) = as_facts().or_else(as_layer).or_else(|| prefix_in(&used.chart, file)) {
                        releases.push(ReleaseOfFile { member, render, app, used, prefix });
                    }
                }
            }
        }
        releases
    }

    fn settings<'a>(&self, releases: &'a [ReleaseOfFile<'a>], key: &Key) -> Vec<(&'a ReleaseOfFile<'a>, Setting)> {
        let setting = |release: &'a ReleaseOfFile<'a>| {
            let inquiry = Inquiry { fleet: &self.fleet, member: release.member, application: None };
            Some((release, inquiry.setting(release.render, release.app, &release.key(key))?))
        };
        releases.iter().filter_map(setting).collect()
    }

    fn uses(releases: &[ReleaseOfFile<'_>], key: &Key) -> Vec<Use> {
        releases.iter().flat_map(|release| uses_in(release.app, &release.key(key))).collect()
    }

    pub fn hover(&self, cursor: &Cursor<'_>) -> Json {
        let releases = self.releases(cursor.file);
        let text = match cursor.key() {
            Some(key) if !releases.is_empty() => self.about_key(&releases, &key),
            _ => self.about_line(cursor),
        };
        if text.is_empty() { Json::Null } else { json!({"contents": {"kind": "markdown", "value": text}}) }
    }

    /// Which layer wins on which clusters, and which fields the key reaches.
    fn about_key(&self, releases: &[ReleaseOfFile<'_>], key: &Key) -> String {
        let uses = Analysis::uses(releases, key);
        // Every application of a pattern loads the same files. Those that use the key are the ones that matter.
        let is_user = |release: &ReleaseOfFile<'_>| uses.iter().any(|one| one.application == release.app.name());
        let mut winners = OrderedMap::<(String, String), OrderedMap<&str, ()>>::default();
        for (release, Setting { value, source, .. }) in self.settings(releases, key) {
            if uses.is_empty() || is_user(release) {
                winners.entry((value, source)).or_default().insert(&release.member.name, ());
            }
        }

        let mut text = format!("**{}**\n", code(&key.to_string()));
        let winner = |((value, source), clusters): (&(String, String), &OrderedMap<&str, ()>)| {
            let clusters = listed(clusters.keys().map(|name| code(name)), ", ");
            format!("{} from {} on {clusters}", code(value), code(source))
        };
        match winners.is_empty() {
            true => text += "\nNo layer sets it.\n",
            false => _ = writeln!(text, "\n- {}", listed(winners.iter().map(winner), "\n- ")),
        }

        let field = |one: &Use| match one.remark() {
            remark if remark.is_empty() => (code(&one.title()), ()),
            remark => (format!("{} ({})", code(&one.title()), code(&remark)), ()),
        };
        let fields: OrderedMap<String, ()> = uses.iter().map(field).collect();
        match fields.is_empty() {
            true => text + "\nIt reaches no field.",
            false => format!("{text}\nIt reaches:\n- {}", listed(fields.into_keys(), "\n- ")),
        }
    }

    /// The fields that the cursor's line writes or patches, and the keys that they are made from.
    fn about_line(&self, cursor: &Cursor<'_>) -> String {
        let name = cursor.file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_here = |place: &Place| {
            place.source.name.ends_with(name)
                && place.line() == cursor.line()
                && file_of(place).is_some_and(|file| file == cursor.file)
        };
        let mut fields = OrderedMap::<String, ()>::default();
        for document in self.clusters.iter().flat_map(|(_, render)| render.documents()) {
            let Some(trace) = &document.trace else { continue };
            trace.for_each_leaf(&mut Vec::new(), &mut |path, leaf| {
                let patches = leaf.edits.iter().flat_map(|edit| &edit.place);
                if leaf.place.iter().chain(&leaf.caller).chain(patches).any(is_here) {
                    let title = format!(
                        "{}/{} {}",
                        document.field("kind"),
                        document.field("metadata.name"),
                        Key(path.to_vec())
                    );
                    let keys = leaf.reasons.values.iter().map(|origin| code(&Key(origin.key.clone()).to_string()));
                    let from = if leaf.reasons.values.is_empty() { "" } else { " from " };
                    fields.insert(format!("{}{from}{}", code(&title), listed(keys, ", ")), ());
                }
            });
        }
        if fields.is_empty() {
            String::new()
        } else {
            format!("This line writes:\n- {}", listed(fields.into_keys(), "\n- "))
        }
    }

    /// The lines that set the key, those that win first.
    pub fn definitions(&self, cursor: &Cursor<'_>) -> Vec<Place> {
        let Some(key) = cursor.key() else { return Vec::new() };
        let releases = self.releases(cursor.file);
        let settings = self.settings(&releases, &key);
        let winning = settings.iter().flat_map(|(_, setting)| setting.origins.first());
        let origins = winning.chain(settings.iter().flat_map(|(_, setting)| &setting.origins));
        let is_elsewhere =
            |place: &Place| place.line() != cursor.line() || file_of(place).is_none_or(|file| file != cursor.file);
        origins.filter_map(|origin| origin.place()).filter(is_elsewhere).collect()
    }

    /// The lines of templates that write the key into a field, or test it.
    pub fn references(&self, cursor: &Cursor<'_>) -> Vec<Place> {
        let Some(key) = cursor.key() else { return Vec::new() };
        Analysis::uses(&self.releases(cursor.file), &key).into_iter().filter_map(|one| one.place).collect()
    }

    /// The keys that the charts have defaults for or look up, in the map where the cursor is.
    pub fn completion(&self, cursor: &Cursor<'_>) -> Json {
        let Some(holder) = cursor.holder() else { return Json::Null };
        let mut charts_by_name = OrderedMap::<Text, OrderedMap<String, ()>>::default();
        for release in self.releases(cursor.file) {
            let used = release.used;
            let holder = release.key(&holder);

            // A template can use any value. In a values file, only the keys that a chart has defaults for are offered.
            let given = if cursor.is_in_template() { &used.values.merged } else { &Map::new() };
            let known = self.fleet.repository.helm.final_values(&used.chart, given, &used.release).unwrap_or_default();
            let with_defaults = holder.find(&known).and_then(Value::as_map).into_iter().flat_map(|map| map.keys());

            let all_reads = used.observed.get().map(|observed| observed.reads()).unwrap_or_default();
            let reads = holder.0.iter().try_fold(&all_reads, |reads, step| match step {
                Step::Key(name) => reads.keys.get(name),
                Step::Index(_) => reads.keys.get(ITEM),
            });
            let looked_up = reads.into_iter().flat_map(|reads| reads.keys.keys().cloned());
            for name in with_defaults.cloned().chain(looked_up) {
                charts_by_name.entry(name).or_default().insert(used.chart.metadata.name.clone(), ());
            }
        }
        let item = |(name, charts): (Text, OrderedMap<String, ()>)| {
            Some(json!({"label": name.as_str()?, "kind": PROPERTY, "detail": listed(charts.into_keys(), ", ")}))
        };
        charts_by_name.into_iter().filter_map(item).collect()
    }
}
