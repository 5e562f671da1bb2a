//! `unused-key`: a key of a values file that no application which loads the file reads.

use std::sync::Arc;

use bstr::ByteSlice;

use super::mentions::{Chains, Mentions};
use super::overridden::{self, Reading};
use super::places::View;
use super::written::WrittenLayer;
use super::{Finding, Linter, Rule};
use crate::argocd::ChartUse;
use crate::fleet::AppRender;
use crate::inspect::key::{Key, KnownKeys};
use crate::model::{FastMap, FastSet, Map, OrderedMap, Source, Span, Text, TreePath, Value, error, locked};
use crate::templating::observer::{ITEM, Reads};
use crate::values::Stack;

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
    /// What the user has written, layer by layer. A template gives other values on each cluster, so a layer may have
    /// several versions.
    layers: OrderedMap<LayerId, Versions>,
    used: FastSet<Span>,
    /// Keys with a boolean or a number that a chart's default has too.
    typed: FastSet<Span>,
    /// Every key that the templates of each reader look up, for suggestions.
    known: FastMap<Reader, FastSet<Vec<Text>>>,
    pub overridden: overridden::Usage,
}

/// A file, or the keys of values inside an Application.
type LayerId = (Option<TreePath>, Vec<Span>);
/// The address of a chart, or [`NO_CHART`].
type Reader = usize;
const NO_CHART: Reader = 0;

#[derive(Default)]
struct Versions {
    all: Vec<Map>,
    /// Those that are given these values.
    readers: FastSet<Reader>,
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

impl Linter<'_> {
    fn is_first_use_of(&self, reader: Reader) -> bool {
        locked(&self.readers).insert(reader)
    }

    /// What `add` finds in a file's text. Most files serve many applications and clusters, so it is looked for once.
    fn mentions_in(&self, source: Arc<Source>, add: fn(&mut Mentions, &[u8])) -> Arc<Mentions> {
        let (_, mentions) = self.file_mentions.get(Arc::as_ptr(&source).addr(), || {
            let mut mentions = Mentions::default();
            add(&mut mentions, &source.bytes);
            (source.clone(), Arc::new(mentions))
        });
        mentions
    }
}

impl Usage {
    pub fn note_chart(&mut self, view: &View<'_>, rendered: &AppRender, used: &ChartUse, reads: Reads) {
        let of_chart = || Arc::new(Mentions::of_chart(&used.chart, view.limits()));
        let reader = Arc::as_ptr(&used.chart).addr();
        let mentions = view.linter.mentions.get(reader, of_chart);
        for layer in self.note(view, rendered, &used.values, reads, (reader, &mentions)) {
            self.note_typed(&layer.values, &used.chart.defaults);
        }
    }

    /// For a source that is no chart. Of those only a helmfile has templates, and their text has to do.
    pub fn note_other(&mut self, view: &View<'_>, rendered: &AppRender, values: &Stack) {
        let mut mentions = Mentions::default();
        for folder in view.own_folders(rendered) {
            view.linter.sources_below(&folder).iter().for_each(|source| mentions.add_text(&source.bytes, &[]));
        }
        self.note(view, rendered, values, Reads::default(), (NO_CHART, &mentions));
    }

    /// Marks what one source reads of the layers that the user has written, and gives those layers.
    fn note(
        &mut self,
        view: &View<'_>,
        rendered: &AppRender,
        stack: &Stack,
        mut reads: Reads,
        (reader, of_source): (Reader, &Mentions),
    ) -> Vec<WrittenLayer> {
        let linter = view.linter;
        let repository = view.linter.repository;
        let layers = view.written_layers(rendered, stack);

        // A value may be a template for `tpl`, and a whole file may be Jinja.
        let mut of_files = Vec::new();
        for WrittenLayer { values, .. } in &layers {
            let start = values.entries().next().and_then(|(.., origin)| origin.place());
            of_files
                .extend(start.map(|place| linter.mentions_in(place.source, |found, text| found.add_text(text, &[]))));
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
                of_files.push(linter.mentions_in(source, Mentions::add_playbook));
            }
        }
        let mentions: Vec<&Mentions> = std::iter::once(of_source).chain(of_files.iter().map(Arc::as_ref)).collect();
        let top =
            Reach { reads: Some(&reads), chains: mentions.iter().map(|one| &one.absolute).collect(), is_loose: false };

        let mut read = FastSet::default();
        for WrittenLayer { file, values } in &layers {
            match dumps_values && !(repository.is_upstream() && rendered.is_root_application()) {
                true => mark_all(&values.clone().into(), &mut read),
                false => Marker { mentions: &mentions, used: &mut read }.inside(&values.clone().into(), &top, 0),
            }
            let keys = if file.is_some() { Vec::new() } else { sorted_origins(values) };
            self.note_layer((file.clone(), keys), [values.clone()], [reader]);
        }
        if view.is_pattern() {
            self.overridden.note(&Reading { view, app: rendered, stack, read: &read }, &layers);
        }
        self.used.extend(read);

        let known = self.known.entry(reader).or_default();
        note_known(&reads, |reads| &reads.keys, &mut Vec::new(), known);
        // What a chart's text names is the same on every cluster.
        if reader == NO_CHART || linter.is_first_use_of(reader) {
            note_known(&of_source.absolute, |chains| &chains.next, &mut Vec::new(), known);
        }
        layers
    }

    fn note_layer(
        &mut self,
        id: LayerId,
        all: impl IntoIterator<Item = Map>,
        readers: impl IntoIterator<Item = Reader>,
    ) {
        let versions = self.layers.entry(id).or_default();
        versions.readers.extend(readers);
        for values in all {
            let is_new = versions.all.iter().all(|known| !known.is_same(&values) && origins(known) != origins(&values));
            if is_new {
                versions.all.push(values);
            }
        }
    }

    /// Each version of each values file that was loaded.
    pub fn files(&self) -> impl Iterator<Item = (&TreePath, &Map)> {
        let files = self.layers.iter().filter_map(|((file, _), versions)| Some((file.as_ref()?, versions)));
        files.flat_map(|(file, versions)| versions.all.iter().map(move |values| (file, values)))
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

    pub fn add(&mut self, other: Usage) {
        for (id, Versions { all, readers }) in other.layers {
            self.note_layer(id, all, readers);
        }
        self.used.extend(other.used);
        self.typed.extend(other.typed);
        other.known.into_iter().for_each(|(reader, keys)| self.known.entry(reader).or_default().extend(keys));
        self.overridden.add(other.overridden);
    }

    /// Whether a chart's default shows that the key is meant to have the type which it has.
    pub fn is_typed(&self, key: Span) -> bool {
        self.typed.contains(&key)
    }

    /// With gaps, only keys that are close to a real one.
    pub fn unused(&self, has_gaps: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for ((file, _), versions) in &self.layers {
            let mut unread = Vec::new();
            for values in &versions.all {
                self.find_unread(&values.clone().into(), &mut Vec::new(), &mut unread);
            }
            if unread.is_empty() {
                continue;
            }

            // Only a key of a chart that is given this layer can have been meant.
            let of_readers = versions.readers.iter().filter_map(|reader| self.known.get(reader)).flatten();
            let distinct: FastSet<&Vec<Text>> = of_readers.collect();
            let keys: Vec<Key> = distinct.into_iter().map(|names| Key::of_names(names)).collect();
            let known = KnownKeys::new(&keys);
            for (path, origin) in unread {
                let key = Key::of_names(&path);
                let is_read_elsewhere = || file.is_some() && self.known.values().any(|keys| keys.contains(&path));
                let hint = match known.nearest(&key) {
                    Some(nearest) => format!("did you mean `{nearest}`?"),
                    None if has_gaps && file.is_some() => continue,
                    None if is_read_elsewhere() => {
                        "move it to a file that the application which reads it loads, or remove it".into()
                    }
                    None => "remove it".into(),
                };
                findings.push(Rule::UnusedKey.warning(error!("no template reads `{key}`").at_span(origin).hint(hint)));
            }
        }
        findings
    }

    /// Only the topmost of them: below an unread key all are unread.
    fn find_unread(&self, value: &Value, path: &mut Vec<Text>, unread: &mut Vec<(Vec<Text>, Span)>) {
        let items = value.items().iter().map(|item| (Text::from(ITEM), item, None));
        let entries = value.as_map().into_iter().flat_map(Map::entries);
        for (key, inner, origin) in items.chain(entries.map(|(key, inner, origin)| (key.clone(), inner, Some(origin))))
        {
            path.push(key);
            match origin.filter(|origin| origin.is_in_file() && !self.used.contains(origin)) {
                Some(origin) if holds_anchor(origin) => {}
                Some(origin) => unread.push((path.clone(), origin)),
                None => self.find_unread(inner, path, unread),
            }
            path.pop();
        }
    }
}

fn note_known<T>(
    node: &T,
    below: fn(&T) -> &OrderedMap<Text, T>,
    path: &mut Vec<Text>,
    known: &mut FastSet<Vec<Text>>,
) {
    for (key, inner) in below(node) {
        path.push(key.clone());
        if !known.contains(path) {
            known.insert(path.clone());
        }
        note_known(inner, below, path, known);
        path.pop();
    }
}

fn sorted_origins(values: &Map) -> Vec<Span> {
    let mut all: Vec<Span> = origins(values).into_iter().collect();
    all.sort_unstable_by_key(|origin| origin.offset());
    all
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
    let item_start = format!("{:indent$}- ", "");
    let is_inside = |line: &&[u8]| {
        let text = line.trim_ascii_start();
        text.is_empty() || line.starts_with_str(&item_start) || line.len() - text.len() > indent
    };
    let mut block = rest.lines().take(1).chain(rest.lines().skip(1).take_while(is_inside));
    block.any(|line| line.contains_str(": &") || line.contains_str("- &"))
}
