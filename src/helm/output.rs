//! From rendered files to Helm's output: split into documents, check each, set hooks apart, sort by kind.
//! The text itself is never written anew.

use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use super::api_versions::ApiQuestions;
use super::checked_documents::CheckedDocuments;
use super::metadata::{as_string_field, struct_field};
use super::{Helm, Observed};
use crate::formats::glob::path_match;
use crate::formats::unicode;
use crate::formats::yaml::Fault;
use crate::manifests::documents::Document;
use crate::manifests::stream::BYTES_WORTH_THREADS;
use crate::model::{Error, HelmVersion, Limits, Map, Result, Text, Value, Warnings, bail, error, parallel, warning};

const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList \
    RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment \
    HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";
const HOOK_EVENTS: &[&str] = &[
    "pre-install",
    "post-install",
    "pre-delete",
    "post-delete",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
];
const TEST_EVENTS: &[&str] = &["test", "test-success"];

pub struct Manifest {
    /// The template's name: `top/charts/sub/templates/a.yaml`.
    pub source: Text,
    pub document: Document,
    pub is_test: bool,
    /// Where it starts in what its template wrote.
    pub(super) offset: usize,
    /// For a file under `crds/` of a release that is traced: each of its documents, with its trace.
    pub(super) parts: Vec<Document>,
}

pub struct Rendered {
    /// Whole files, which nothing has parsed, so their heads are null.
    pub crds: Vec<Manifest>,
    pub manifests: Vec<Manifest>,
    pub hooks: Vec<Manifest>,
    /// Set if the release was traced.
    pub observed: Option<Arc<Observed>>,
    pub dependence: Arc<Dependence>,
    pub(super) helm: HelmVersion,
    pub(super) checked: Arc<CheckedDocuments>,
}

/// What a release's output depends on, beside its chart and its values.
#[derive(Default)]
pub struct Dependence {
    pub apis: ApiQuestions,
    /// A template drew random values or read the clock, so the same inputs may give another output.
    pub is_unsettled: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hooks {
    All,
    WithoutTests,
    None,
}

/// A fault at an offset of one file's output.
pub(super) struct BadOutput {
    pub file: Text,
    pub offset: usize,
    pub error: Error,
}

/// The pieces between separators, which Helm finds with `(?:^|\s*\n)---\s*`: so `---x` is one too.
fn split(text: &[u8], helm: HelmVersion) -> Vec<Range<usize>> {
    let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b'\x0c');
    let past_dashes = |at: usize| at + 3 + text[at + 3..].iter().take_while(is_space).count();
    let mut start = text.len() - unicode::trim_start(text).len();
    if text[start..].starts_with(b"---") {
        start = past_dashes(start);
    }
    let mut pieces = Vec::new();
    while let Some(line_break) = text[start..].find(b"\n---").map(|at| start + at) {
        pieces.push(start..line_break - text[start..line_break].iter().rev().take_while(is_space).count());
        start = past_dashes(line_break + 1);
    }
    pieces.push(start..text.len());
    for piece in &mut pieces {
        piece.start = piece.end - unicode::trim_start(&text[piece.clone()]).len();
        if !helm.keeps_trailing_space() {
            piece.end = piece.start + unicode::trim_end(&text[piece.clone()]).len();
        }
    }
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

/// What Helm reads from a document.
struct Head {
    kind: Text,
    hook: Option<Text>,
}

impl Head {
    fn of(document: &Value) -> Result<Head> {
        let empty = Map::new();
        let as_map = |value: Option<&Value>, name: &str| match value {
            None | Some(Value::Null) => Ok(empty.clone()),
            Some(Value::Map(map)) => Ok(map.clone()),
            Some(other) => bail!("{name} must be a map, not {}", other.describe()),
        };
        let field = |map: &Map, name: &str| struct_field(map, name).map(|(value, _)| value.clone());
        let text = |value: &Value, name: &dyn std::fmt::Display| {
            as_string_field(value)
                .ok_or_else(|| error!("`{name}` must be a string, not {}", value.describe()).hint("quote it"))
        };
        let top = as_map(Some(document), "a manifest")?;
        let metadata = as_map(field(&top, "metadata").as_ref(), "`metadata`")?;
        text(&field(&top, "apiVersion").unwrap_or_default(), &"apiVersion")?;
        text(&field(&metadata, "name").unwrap_or_default(), &"metadata.name")?;
        let mut hook = None;
        for (key, value) in as_map(field(&metadata, "annotations").as_ref(), "`metadata.annotations`")?.iter() {
            let value = text(value, key)?;
            hook = hook.or((*key == "helm.sh/hook").then_some(value));
        }
        Ok(Head { kind: text(&field(&top, "kind").unwrap_or_default(), &"kind")?, hook })
    }
}

fn read_file(name: &Text, text: &Text, helm: &Helm) -> Result<Vec<(Head, Manifest)>, BadOutput> {
    let bad = |offset: usize, error: Error| {
        let offset = offset.min(unicode::trim_end(text).len().saturating_sub(1));
        let line = memchr::memchr_iter(b'\n', &text[..offset]).count();
        let shown = masked(text.lines().nth(line).unwrap_or_default());
        let error = error.note(format!("line {} of the output, with values hidden: `{shown}`", line + 1));
        BadOutput { file: name.clone(), offset, error: error.within(format!("the output of `{name}`")) }
    };
    let read = |piece: Range<usize>| {
        let own = if piece.len() == text.len() { text.clone() } else { text[piece.clone()].into() };
        let document = helm
            .checked
            .read(own, helm.world.limits())
            .map_err(|fault| bad(piece.start + fault.offset(), fault.into_error()))?;
        let head = Head::of(&document.head).map_err(|error| bad(piece.start, error))?;
        Ok((head, Manifest { offset: piece.start, ..Manifest::new(name.clone(), document) }))
    };
    split(text, helm.version).into_iter().map(read).collect()
}

/// A line's indentation, key and punctuation, which show a YAML fault. The rest may be a secret.
fn masked(line: &[u8]) -> String {
    let line: String = line.chars().take(100).collect();
    let key = line.find(": ").or(line.strip_suffix(':').map(str::len));
    let is_key = |end: &usize| {
        line[..*end].trim_start_matches([' ', '-']).chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let (kept, hidden) = line.split_at(key.filter(is_key).unwrap_or(0));
    kept.chars()
        .chain(hidden.chars().map(|character| if " \t:#-[]{},'\"|>".contains(character) { character } else { '*' }))
        .collect()
}

/// The manifests and the hooks of all files.
pub(super) fn sort(
    files: &[(Text, Text)],
    helm: &Helm,
    warnings: &mut Warnings,
) -> Result<(Vec<Manifest>, Vec<Manifest>), BadOutput> {
    let mut files: Vec<_> = files.iter().filter(|(_, text)| !unicode::trim_start(text).is_empty()).collect();
    files.sort_by_key(|(name, _)| name);
    let read = |(name, text): &&(Text, Text)| read_file(name, text, helm);
    let size_of = |(_, text): &&(Text, Text)| text.len();
    let documents = match files.iter().map(size_of).sum::<usize>() >= BYTES_WORTH_THREADS {
        true => parallel::map_largest_first(&files, size_of, read),
        false => files.iter().map(read).collect(),
    };

    let ranked: Vec<&str> =
        INSTALL_ORDER.split(' ').filter(|kind| helm.version.orders_webhooks() || !kind.contains("Webhook")).collect();
    let (mut manifests, mut hooks) = (Vec::new(), Vec::new());
    for ((name, _), documents) in files.into_iter().zip(documents) {
        for (head, mut manifest) in documents? {
            let order = (ranked.iter().position(|kind| head.kind == *kind).unwrap_or(ranked.len()), head.kind);
            let Some(hook) = head.hook else {
                manifests.push((order, manifest));
                continue;
            };
            let events: Vec<String> = hook.lossy().split(',').map(|event| event.trim().to_lowercase()).collect();
            match events
                .iter()
                .find(|event| !HOOK_EVENTS.contains(&event.as_str()) && !TEST_EVENTS.contains(&event.as_str()))
            {
                Some(unknown) => {
                    warnings.push(warning!("an object of `{name}` is left out, as Helm knows no hook `{unknown}`"))
                }
                None => {
                    manifest.is_test = events.iter().any(|event| TEST_EVENTS.contains(&event.as_str()));
                    hooks.push((order, manifest));
                }
            }
        }
    }
    let sorted = |mut all: Vec<((usize, Text), Manifest)>| {
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all.into_iter().map(|(_, manifest)| manifest).collect()
    };
    Ok((sorted(manifests), sorted(hooks)))
}

impl Manifest {
    pub(super) fn new(source: Text, document: Document) -> Manifest {
        Manifest { source, document, is_test: false, offset: 0, parts: Vec::new() }
    }

    /// A file that is copied as it is.
    pub(super) fn whole(source: Text, text: Text) -> Manifest {
        Manifest::new(source, Document { text, head: Value::Null, trace: None })
    }

    /// The objects in it, each with its trace, if the release was traced.
    pub fn traced(&self) -> &[Document] {
        if self.document.trace.is_some() { std::slice::from_ref(&self.document) } else { &self.parts }
    }

    pub fn write_entry(&self, out: &mut Vec<u8>) {
        for part in [b"---\n# Source: ", &*self.source, b"\n", &self.document.text, b"\n"] {
            out.extend_from_slice(part);
        }
    }
}

impl Rendered {
    /// [`Document::read`], for a document of one of the `crds`. Those are the same on every cluster, so each is read once.
    pub fn read_definition(&self, text: Text, limits: &Limits) -> Result<Document, Fault> {
        self.checked.read(text, limits)
    }

    pub fn chosen_hooks(&self, hooks: Hooks) -> impl Iterator<Item = &Manifest> {
        self.hooks.iter().filter(move |hook| hooks == Hooks::All || (hooks == Hooks::WithoutTests && !hook.is_test))
    }

    /// The manifests in the order of the output.
    pub fn in_order(&self, hooks: Hooks) -> impl Iterator<Item = &Manifest> {
        self.crds.iter().chain(&self.manifests).chain(self.chosen_hooks(hooks))
    }

    /// The objects in the order of the output, each with its trace. None if the release was not traced.
    pub fn traced(&self, hooks: Hooks) -> impl Iterator<Item = &Document> {
        self.in_order(hooks).flat_map(Manifest::traced)
    }

    /// The objects that [`Rendered::show_only`] prints, each with its trace.
    pub fn traced_only(&self, hooks: Hooks, globs: &[String]) -> Vec<Document> {
        let matches = |glob: &str, manifest: &Manifest| {
            let name = manifest.source.as_str().and_then(|source| source.split_once('/'));
            name.is_some_and(|(_, name)| path_match(glob, name).unwrap_or(false))
        };
        let shown = globs.iter().flat_map(|glob| self.in_order(hooks).filter(move |manifest| matches(glob, manifest)));
        // Of a file under `crds/` only the first document is shown, and not even that behind a `---`.
        let starts_at_once =
            |manifest: &&Manifest| manifest.parts.is_empty() || !manifest.document.text.starts_with(b"---");
        shown.filter(starts_at_once).filter_map(|manifest| manifest.traced().first().cloned()).collect()
    }

    /// An upper bound on the length of what `helm template` prints.
    pub(super) fn bytes(&self) -> usize {
        const AROUND_AN_ENTRY: usize = 16;
        self.in_order(Hooks::All).map(|entry| entry.source.len() + entry.document.text.len() + AROUND_AN_ENTRY).sum()
    }

    /// What `helm template` prints.
    pub fn to_stream(&self, hooks: Hooks) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.bytes() + 1);
        self.crds.iter().chain(&self.manifests).for_each(|manifest| manifest.write_entry(&mut out));
        out.truncate(unicode::trim_end(&out).len());
        out.push(b'\n');
        self.chosen_hooks(hooks).for_each(|hook| hook.write_entry(&mut out));
        out
    }

    /// `--show-only`. Helm splits its own output again, so a CRD file's later documents are lost.
    pub fn show_only(&self, hooks: Hooks, globs: &[String]) -> Result<Vec<u8>> {
        let stream = self.to_stream(hooks);
        let pieces = split(&stream, self.helm).into_iter().map(|piece| &stream[piece]);
        let named: Vec<(&str, &[u8])> = pieces.filter_map(|piece| Some((source_in(piece)?, piece))).collect();
        let mut out = Vec::new();
        for glob in globs {
            let matching = named.iter().filter(|(name, _)| path_match(glob, name).unwrap_or(false));
            let shown = bstr::concat(matching.flat_map(|(_, piece)| [b"---\n", *piece, b"\n"]));
            if shown.is_empty() {
                let error = error!("no template that matches `{glob}` rendered anything");
                return Err(error
                    .suggest(glob, named.iter().map(|(name, _)| name))
                    .note("paths start inside the chart: `templates/a.yaml`"));
            }
            out.extend(shown);
        }
        Ok(out)
    }
}

/// The path after the chart's name in the first `# Source:` comment.
fn source_in(piece: &[u8]) -> Option<&str> {
    let after = &piece[piece.find("# Source: ")?..];
    after[after.find_byte(b'/')? + 1..].split(|byte| *byte == b'\n').next()?.to_str().ok()
}
