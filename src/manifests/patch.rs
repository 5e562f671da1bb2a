//! A patch of either form with its target, and what applying it does to an object's name and history.

use std::sync::Arc;

use super::json_patch::JsonPatch;
use super::merge::{Directive, Outcome, directive_of, merge};
use super::target::note_nearest;
use super::trace::Editor;
use super::{Context, History, Id, Object, Objects, Target, linked, scalar, stream};
use crate::formats::json::{self, Numbers};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Error, Limits, Map, Result, Source, SourceId, Style, Tag, Value, bail, error};

#[derive(Clone)]
pub enum PatchBody {
    /// One strategic merge patch for each document.
    Merge(Vec<Value>),
    Json(JsonPatch),
}

#[derive(Clone, Copy, Default)]
pub struct PatchOptions {
    pub may_rename: bool,
    pub may_change_kind: bool,
}

#[derive(Clone)]
pub struct Patch {
    pub body: PatchBody,
    pub target: Option<Target>,
    pub options: PatchOptions,
    pub form: PatchForm,
}

/// Where a patch was given. kustomize's three fields differ in small ways.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PatchForm {
    Patches,
    PatchesStrategicMerge,
    PatchesJson6902,
    /// In a values file. As `Patches`, but null always deletes, and the object's id may be incomplete.
    Values,
}

impl PatchBody {
    /// A merge patch or a JSON patch, whichever the text is. `origins` is the source's id if it is a file.
    pub fn parse(source: &Arc<Source>, origins: SourceId, form: PatchForm, limits: &Limits) -> Result<PatchBody> {
        if opens_with_list(&source.bytes) {
            return PatchBody::parse_json(source, origins, limits);
        }
        let patches = if form == PatchForm::Values {
            let documents = stream::read_documents(source, origins, limits)?.into_iter().map(|(body, _)| body);
            documents.filter(|body| !scalar::is_blank(body)).collect()
        } else {
            stream::read(source, origins, limits)?.into_iter().map(|object| object.body).collect()
        };
        Ok(PatchBody::Merge(patches))
    }

    pub fn parse_json(source: &Arc<Source>, origins: SourceId, limits: &Limits) -> Result<PatchBody> {
        let operations = if source.bytes.starts_with(b"[") {
            json::read_file(source, Numbers::Exact, limits)
                .map_err(|error| error.hint("a patch that starts with `[` must be JSON, with every string in quotes"))?
        } else {
            let reader = Reader::new(Dialect::Kubernetes, limits).with_origins(origins, 0);
            reader.first(&source.bytes).map_err(|fault| fault.locate(source, 0))?
        };
        if operations.as_list().is_none() && !operations.is_null() {
            bail!("a JSON patch is a list of operations, but this is {}", operations.describe());
        }
        JsonPatch::new(operations.items()).map(PatchBody::Json)
    }

    /// From plain data: a map merges, and a list is a JSON patch.
    pub fn from_data(data: &Value) -> Result<PatchBody> {
        let (mut patch, merges) = (data.clone(), data.as_list().is_none());
        scalar::for_each(&mut patch, &|value| match *value {
            // Values files hold every number as a float, which would be spelled `1e+06`.
            Value::Float(float) if float.fract() == 0.0 && float.abs() < 2f64.powi(63) => {
                *value = Value::Int(float as i64)
            }
            Value::Str(ref text) if merges => *value = scalar::make(text.clone(), Tag::Str, Style::Plain),
            _ => {}
        });
        if merges { Ok(PatchBody::Merge(vec![patch])) } else { JsonPatch::new(patch.items()).map(PatchBody::Json) }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            PatchBody::Merge(patches) => patches.is_empty(),
            PatchBody::Json(patch) => patch.is_empty(),
        }
    }
}

fn opens_with_list(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !matches!(line, [] | [b'#', ..] | [b'-', b'-', b'-', ..]));
    matches!(first, Some([b'[', ..] | [b'-'] | [b'-', b' ' | b'\t', ..]))
}

impl Patch {
    /// Returns the positions of the objects that it applied to.
    pub fn apply(&self, objects: &mut Objects, context: &Context<'_>) -> Result<Vec<usize>> {
        match (&self.body, &self.target) {
            (body, _) if body.is_empty() => Ok(Vec::new()),
            (PatchBody::Json(_), None) => Err(error!("a JSON patch needs a `target`")
                .hint("add one, such as `target: {kind: Deployment, name: web}`")),
            (PatchBody::Json(patch), Some(target)) => {
                let positions = target.select(objects)?;
                for position in &positions {
                    objects.edit(*position, |object| self.apply_json(patch, object, context))?;
                }
                Ok(positions)
            }
            (PatchBody::Merge(patches), Some(target)) => {
                let [patch] = &patches[..] else {
                    return Err(error!("a patch with a `target` must be one document, but this has {}", patches.len())
                        .hint("give each document an entry of its own"));
                };
                let (positions, patch) = (target.select(objects)?, self.with_string_metadata(patch));
                positions.iter().try_for_each(|position| self.apply_merge(&patch, objects, *position, context))?;
                Ok(positions)
            }
            (PatchBody::Merge(patches), None) => {
                let mut positions = Vec::new();
                for patch in patches {
                    let Some(position) = self.find_own_target(patch, objects, context)? else { continue };
                    let patch =
                        if self.form == PatchForm::Patches { patch.clone() } else { self.with_string_metadata(patch) };
                    self.apply_merge(&patch, objects, position, context)?;
                    positions.push(position);
                }
                Ok(positions)
            }
        }
    }

    /// Tells the traces of the objects at `positions`, which [`Patch::apply`] returned, that `editor` is this patch.
    pub fn note(&self, objects: &mut Objects, positions: &[usize], editor: &Editor<'_>) {
        for (index, position) in positions.iter().enumerate() {
            let editor = match &self.body {
                PatchBody::Json(operations) => editor.with_operations(operations),
                // One document for all the objects, or one for each.
                PatchBody::Merge(patches) => editor.with_merge(patches.get(index).or(patches.first())),
            };
            objects.note_at(*position, &editor);
        }
    }

    /// The error for a patch that applied to no object.
    pub fn matches_nothing(&self, objects: &Objects) -> Error {
        match (&self.target, &self.body) {
            (Some(target), _) => target.note_nearest(error!("no object matches the target {target}"), objects),
            (None, PatchBody::Merge(patches)) if !patches.is_empty() => absent(&Id::of(&patches[0]), objects),
            _ => error!("the patch is empty"),
        }
    }

    /// The object that a patch with no `target` names.
    fn find_own_target(&self, patch: &Value, objects: &Objects, context: &Context<'_>) -> Result<Option<usize>> {
        let mut id = Id::of(patch);
        id.is_cluster_wide |= context.schema.declares_cluster_wide(&id.gvk);
        let positions = if self.form == PatchForm::Values {
            if id.gvk.kind.is_empty() || id.name.is_empty() {
                return Err(error!("the patch names no object").hint("add a `target`, or `kind` and `metadata.name`"));
            }
            // Charts differ in whether they write the namespace, so a patch need not.
            let fits = |had: &Id| {
                had.name == id.name
                    && had.gvk.fits(&id.gvk)
                    && (id.namespace.is_empty() || had.namespace == id.namespace)
            };
            objects
                .once_named(&id.name)
                .filter(|(_, object)| object.ids().any(fits))
                .map(|(position, _)| position)
                .collect()
        } else {
            objects.once_identified_as(&id)
        };
        match positions[..] {
            [position] => Ok(Some(position)),
            [] if self.form == PatchForm::Values && matches!(&self.body, PatchBody::Merge(all) if all.len() == 1) => {
                Ok(None)
            }
            [] => Err(absent(&id, objects)),
            _ => {
                Err(error!("the patch for {id} fits {} objects", positions.len())
                    .hint("choose among them with a `target`"))
            }
        }
    }

    /// The patch with its labels and annotations as strings. In kustomize that makes a string even of `null`.
    fn with_string_metadata(&self, patch: &Value) -> Value {
        let mut patch = Object::new(patch.clone());
        for key in ["labels", "annotations"] {
            if self.form != PatchForm::Values {
                patch.tidy_metadata(key, |_| true);
            } else if let Some(map) = patch.metadata_map(key) {
                let as_string = |value: &Value| {
                    if scalar::is_null(value) { Value::Null } else { scalar::string(scalar::spelling(value)) }
                };
                let strings: Map = map.iter().map(|(key, value)| (key, as_string(value))).collect();
                patch.metadata_mut().into_iter().for_each(|metadata| metadata.insert(key, strings.clone()));
            }
        }
        patch.body
    }

    fn apply_merge(&self, patch: &Value, objects: &mut Objects, position: usize, context: &Context<'_>) -> Result<()> {
        if self.form != PatchForm::Values && directive_of(patch)? == Directive::Replace {
            // kustomize makes the replacement for a whole object, and then keeps the old one.
            return Ok(());
        }
        let mut outcome = Outcome::Kept;
        objects.edit(position, |object| {
            let PatchOptions { may_rename, may_change_kind } = self.options;
            if may_rename || may_change_kind {
                object.remember_id();
            }
            let keep = |path, may_change: bool| Some(object.body.dig(path).clone()).filter(|_| !may_change);
            let (kind, name) = (keep("kind", may_change_kind), keep("metadata.name", may_rename));
            let namespace = keep("metadata.namespace", object.id().namespace.is_empty());
            let mut patch = context.placed(patch.clone(), 0)?;
            // The object's version stays. Where it has none, kustomize's copy of the patch gives it an empty one.
            let is_copied = self.form != PatchForm::Patches || self.target.is_some();
            if let Some(patch) = patch.as_map_mut().filter(|_| is_copied) {
                patch.insert("apiVersion", scalar::undecided(object.id().gvk.api_version()));
            }
            let (merged, has_history) = object.with_history_note(|body| merge(body, &patch, &context.schema));
            outcome = merged?;
            if !has_history {
                object.history =
                    History { variables: std::mem::take(&mut object.history.variables), ..History::default() };
            }
            if let (Some(body), Some(kind)) = (object.body.as_map_mut(), kind) {
                restore(body, "kind", kind);
            }
            let metadata = object.metadata_mut().ok_or_else(|| error!("`metadata` must be a map"))?;
            name.into_iter().for_each(|name| restore(metadata, "name", name));
            match namespace {
                Some(namespace) => restore(metadata, "namespace", namespace),
                None => drop(metadata.remove("namespace")),
            }
            Ok(())
        })?;
        if outcome == Outcome::Deleted {
            objects.remove(position);
        }
        Ok(())
    }

    fn apply_json(&self, patch: &JsonPatch, object: &mut Object, context: &Context<'_>) -> Result<()> {
        if self.form != PatchForm::PatchesJson6902 {
            object.remember_id();
        }
        if std::mem::take(&mut object.links) > 0 {
            linked::sever(&mut object.body);
        }
        object.with_history_note(|body| patch.apply(body, context)).0?;
        object.tidy_metadata("annotations", |_| true);
        Ok(())
    }
}

/// Sets a key back to what it was, keeping its origin.
fn restore(map: &mut Map, key: &str, value: Value) {
    map.insert_at(key, value, map.origin(key));
}

#[cold]
fn absent(id: &Id, objects: &Objects) -> Error {
    let error = error!("there is no {id} ({}) to patch", id.gvk.api_version());
    note_nearest(error, &id.gvk.kind, &id.name, objects)
        .hint("with no `target`, the patch's `apiVersion`, `kind`, name and namespace must be those of one object")
}
