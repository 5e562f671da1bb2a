//! `unused-key`: a key of a values file that no application which loads the file reads.

use std::sync::Arc;

use super::mentions::{Chains, Mentions};
use super::places::View;
use super::{Finding, Rule};
use crate::argocd::ChartUse;
use crate::fleet::AppRender;
use crate::inspect::key::{Key, nearest_key};
use crate::model::{FastSet, Map, OrderedMap, Span, Text, TreePath, Value, error};
use crate::templating::watch::{ITEM, Reads};
use crate::values::{Layer, Stack};

/// What this program reads itself beside `pattern`, each with all below it.
const OWN_KEYS: [&str; 6] = [
    "global.pattern",
    "global.extraValueFiles",
    "clusterGroup.name",
    "clusterGroup.sharedValueFiles",
    "clusterGroup.argoCD.namespace",
    "clusterGroup.argoCD.configManagementPlugins",
];
/// The same below `main`. In a Validated Pattern all of `main` is the installer's, whose chart is not at hand.
const MAIN_KEYS: [&str; 8] = [
    "clusterGroupName",
    "variant",
    "extraParameters",
    "experimentalCapabilities",
    "multiSourceConfig",
    "git",
    "tokenSecret",
    "tokenSecretNamespace",
];
/// The same in an entry of `clusterGroup.applications`.
const ENTRY_KEYS: [&str; 13] = [
    "patches",
    "plugin",
    "overrides",
    "fileParameters",
    "extraValueFiles",
    "kustomize",
    "disabled",
    "extraHubClusterDomainFields",
    "extraLocalClusterDomainFields",
    "extraRepoURLFields",
    "extraTargetRevisionFields",
    "extraNamespaceFields",
    "extraPatternNameFields",
];
/// The folders of a Validated Pattern's playbooks, whose jobs get all the values.
const PLAYBOOKS: [&str; 2] = ["ansible", "common/ansible"];

#[derive(Default)]
pub struct Usage {
    /// The values files of the repository. A template gives other values on each cluster, so a file may have several.
    files: OrderedMap<TreePath, Vec<Map>>,
    used: FastSet<Span>,
    /// Keys with a boolean or a number that a chart's default has too.
    typed: FastSet<Span>,
    /// Every key that a template looks up, for suggestions.
    known: FastSet<Vec<Text>>,
}

/// What the templates of one release may do with one value.
struct Reach<'a> {
    reads: Option<&'a Reads>,
    chains: Vec<&'a Chains>,
    /// The value may be in a variable, although no chain ends at it.
    is_loose: bool,
}

impl Reach<'_> {
    /// Whether all that lies below counts as read.
    fn takes_all(&self, value: &Value) -> bool {
        let any = |question: fn(&Chains) -> bool| self.chains.iter().any(|chain| question(chain));
        let is_listed = self.reads.is_some_and(|reads| reads.is_listed);
        let is_opened = is_listed || self.reads.is_some_and(|reads| !reads.keys.is_empty());
        self.reads.is_some_and(|reads| reads.is_whole)
            || any(|chain| chain.is_printed)
            || (any(|chain| chain.is_ranged) && !is_listed && value.as_map().is_some())
            // It went to code that did not run, or that we cannot follow.
            || (!is_opened && (self.is_loose || any(|chain| chain.is_held) || self.chains.is_empty()))
    }
}

struct Marker<'a> {
    mentions: &'a [&'a Mentions],
    used: &'a mut FastSet<Span>,
}

impl<'a> Marker<'a> {
    fn step(&self, from: &Reach<'a>, key: &[u8]) -> Reach<'a> {
        let is_held = from.is_loose || from.chains.iter().any(|chain| chain.is_held);
        let relative = self.mentions.iter().filter(|_| is_held).map(|mentions| &mentions.relative);
        Reach {
            reads: from.reads.and_then(|reads| reads.keys.get(key)),
            chains: from.chains.iter().copied().chain(relative).filter_map(|chain| chain.next.get(key)).collect(),
            is_loose: key == ITEM || from.reads.is_some_and(|reads| reads.is_listed),
        }
    }

    fn inside(&mut self, value: &Value, reach: &Reach<'a>, depth: usize) {
        if depth > 0 && reach.takes_all(value) {
            return mark_all(value, self.used);
        }
        value.items().iter().for_each(|item| self.inside(item, &self.step(reach, ITEM), depth + 1));
        for (key, inner, origin) in value.as_map().into_iter().flat_map(Map::entries) {
            let next = self.step(reach, key);
            // A subchart's `global` is watched as the top chart's.
            if depth > 0 && *key == "global" {
                self.used.insert(origin);
                mark_all(inner, self.used);
            } else if next.reads.is_some() || next.is_loose || !next.chains.is_empty() {
                self.used.insert(origin);
                self.inside(inner, &next, depth + 1);
            }
        }
    }
}

fn mark_all(value: &Value, used: &mut FastSet<Span>) {
    value.items().iter().for_each(|item| mark_all(item, used));
    for (_, inner, origin) in value.as_map().into_iter().flat_map(Map::entries) {
        used.insert(origin);
        mark_all(inner, used);
    }
}

/// Adds what this program reads itself to what the root's templates have read.
fn add_own_reads(reads: &mut Reads, view: &View<'_>) {
    let mut whole = |names: &mut dyn Iterator<Item = &[u8]>| {
        names.fold(&mut *reads, |node, name| node.keys.entry(name.into()).or_default()).is_whole = true;
    };
    let main = if view.linter.repository.is_upstream() {
        vec!["main".into()]
    } else {
        MAIN_KEYS.map(|key| format!("main.{key}")).into()
    };
    for path in OWN_KEYS.into_iter().chain(main.iter().map(String::as_str)) {
        whole(&mut path.split('.').map(str::as_bytes));
    }
    let names: Vec<&[u8]> = match view.values.dig("clusterGroup.applications") {
        Value::Map(entries) => entries.keys().map(|name| &**name).collect(),
        _ => vec![ITEM],
    };
    for (name, key) in names.into_iter().flat_map(|name| ENTRY_KEYS.map(|key| (name, key))) {
        whole(&mut [b"clusterGroup", &b"applications"[..], name, key.as_bytes()].into_iter());
    }
}

impl Usage {
    pub fn note_chart(&mut self, view: &View<'_>, rendered: &AppRender, used: &ChartUse, reads: Reads) {
        let of_chart = || Arc::new(Mentions::of_chart(&used.chart, view.limits()));
        let mentions = view.linter.mentions.get(Arc::as_ptr(&used.chart).addr(), of_chart);
        self.note(view, rendered, &used.values, reads, &mentions);
        for layer in &used.values.layers {
            if let Layer::File { values, .. } = layer {
                self.note_typed(values, &used.chart.defaults);
            }
        }
    }

    /// For a source that is no chart. Of those only a helmfile has templates, and their text has to do.
    pub fn note_other(&mut self, view: &View<'_>, rendered: &AppRender, values: &Stack) {
        let mut mentions = Mentions::default();
        for folder in view.own_folders(rendered) {
            view.linter.sources_below(&folder).iter().for_each(|source| mentions.add_text(&source.bytes, &[]));
        }
        self.note(view, rendered, values, Reads::default(), &mentions);
    }

    fn note(&mut self, view: &View<'_>, rendered: &AppRender, stack: &Stack, mut reads: Reads, of_source: &Mentions) {
        let (linter, repository) = (view.linter, view.linter.repository);
        let files = stack.layers.iter().filter_map(|layer| match layer {
            Layer::File { file, values } if file.below(&repository.root).is_some() => Some((file, values)),
            _ => None,
        });
        // A value may be a template for `tpl`, and a whole file may be Jinja.
        let mut of_files = Mentions::default();
        for (_, values) in files.clone() {
            let start = values.entries().next().and_then(|(.., origin)| origin.place());
            start.into_iter().for_each(|place| of_files.add_text(&place.source.bytes, &[]));
        }
        reads.keys.entry("pattern".into()).or_default().is_whole = true;
        if rendered.is_root_application() {
            add_own_reads(&mut reads, view);
        }
        let dumps_values = reads.is_whole;
        if repository.is_upstream() && rendered.is_root_application() {
            // That chart copies all values into a ConfigMap for the jobs. Their playbooks tell which of them count.
            let folders =
                PLAYBOOKS.iter().filter_map(|path| repository.root.join(path).ok()).filter(TreePath::is_folder);
            for source in folders.flat_map(|folder| linter.sources_below(&folder).to_vec()) {
                of_files.add_playbook(&source.bytes);
            }
        }
        let mentions = [of_source, &of_files];
        let top =
            Reach { reads: Some(&reads), chains: mentions.iter().map(|one| &one.absolute).collect(), is_loose: false };
        for (file, values) in files {
            match dumps_values && !(repository.is_upstream() && rendered.is_root_application()) {
                true => mark_all(&values.clone().into(), &mut self.used),
                false => Marker { mentions: &mentions, used: &mut self.used }.inside(&values.clone().into(), &top, 0),
            }
            self.note_file(file.clone(), values.clone());
        }
        self.note_known(&reads, |reads| &reads.keys, &mut Vec::new());
        self.note_known(&of_source.absolute, |chains| &chains.next, &mut Vec::new());
    }

    fn note_file(&mut self, file: TreePath, values: Map) {
        let versions = self.files.entry(file).or_default();
        let is_new = versions.iter().all(|known| !known.is_same(&values) && origins(known) != origins(&values));
        versions.extend(is_new.then_some(values));
    }

    fn note_typed(&mut self, values: &Map, defaults: &Map) {
        for (key, value, origin) in values.entries() {
            match (value, defaults.get(key)) {
                (Value::Map(inner), Some(Value::Map(default))) => self.note_typed(inner, default),
                (Value::Bool(_), Some(Value::Bool(_))) | (Value::Float(_), Some(Value::Float(_))) => {
                    self.typed.insert(origin);
                }
                _ => {}
            }
        }
    }

    fn note_known<T>(&mut self, node: &T, below: fn(&T) -> &OrderedMap<Text, T>, path: &mut Vec<Text>) {
        for (key, inner) in below(node) {
            path.push(key.clone());
            if !self.known.contains(path) {
                self.known.insert(path.clone());
            }
            self.note_known(inner, below, path);
            path.pop();
        }
    }

    pub fn add(&mut self, other: Usage) {
        for (file, versions) in other.files {
            versions.into_iter().for_each(|values| self.note_file(file.clone(), values));
        }
        self.used.extend(other.used);
        self.typed.extend(other.typed);
        self.known.extend(other.known);
    }

    /// Whether a chart's default shows that the key is meant to have the type which it has.
    pub fn is_typed(&self, key: Span) -> bool {
        self.typed.contains(&key)
    }

    /// With gaps, only keys that are close to a real one.
    pub fn unused(&self, has_gaps: bool) -> Vec<Finding> {
        let known: Vec<Key> = self.known.iter().map(|names| Key::of_names(names)).collect();
        let mut unread = Vec::new();
        for values in self.files.values().flatten() {
            self.find_unread(&values.clone().into(), &mut Vec::new(), &mut unread);
        }
        let finding = |(key, origin): (Key, Span)| {
            let report = error!("no template reads `{key}`").at_span(origin);
            let report = match nearest_key(&key, known.iter()) {
                Some(nearest) => report.hint(format!("did you mean `{nearest}`?")),
                None if has_gaps => return None,
                None if known.contains(&key) => {
                    report.hint("move it to a file that the application which reads it loads, or remove it")
                }
                None => report.hint("remove it"),
            };
            Some(Rule::UnusedKey.warning(report))
        };
        unread.into_iter().filter_map(finding).collect()
    }

    /// Only the topmost of them: below an unread key all are unread.
    fn find_unread(&self, value: &Value, path: &mut Vec<Text>, unread: &mut Vec<(Key, Span)>) {
        let items = value.items().iter().map(|item| (Text::from(ITEM), item, None));
        let entries = value.as_map().into_iter().flat_map(Map::entries);
        for (key, inner, origin) in items.chain(entries.map(|(key, inner, origin)| (key.clone(), inner, Some(origin))))
        {
            path.push(key);
            match origin.filter(|origin| !self.used.contains(origin)) {
                Some(origin) if holds_anchor(origin) => {}
                Some(origin) => unread.push((Key::of_names(path), origin)),
                None => self.find_unread(inner, path, unread),
            }
            path.pop();
        }
    }
}

fn origins(values: &Map) -> FastSet<Span> {
    let mut all = FastSet::default();
    mark_all(&values.clone().into(), &mut all);
    all
}

/// Whether the key's block defines a YAML anchor, and so may be there only for its aliases.
fn holds_anchor(origin: Span) -> bool {
    let Some(place) = origin.place() else { return false };
    let (before, rest) = place.source.bytes.split_at(place.range.start);
    let indent = before.iter().rev().take_while(|byte| **byte != b'\n').count();
    let rest = String::from_utf8_lossy(rest);
    let is_inside = |line: &&str| {
        line.trim().is_empty()
            || line.starts_with(&format!("{:indent$}- ", ""))
            || line.len() - line.trim_start().len() > indent
    };
    let mut block = rest.lines().take(1).chain(rest.lines().skip(1).take_while(is_inside));
    block.any(|line| line.contains(": &") || line.contains("- &"))
}
